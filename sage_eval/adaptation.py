"""How one run's returns answer a change to its world.

Returns are rescaled into levels: the random agent is 0, and the mean of the WINDOW episodes before
the change is 1. A level is reached within the first WINDOW episodes that average it, at the first
of them that is itself so high. So smoothing adds no lag, and an untouched agent recovers in 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sage_core.journal import Event
from sage_eval.statistics import mean_estimate

WINDOW = 10
RECOVERED = 0.9


@dataclass(frozen=True)
class Adaptation:
    """The measures of one run's answer to one change.

    The changed phase lasted `episodes` and `ticks`. If the agent did not recover within them,
    the recoveries and `relearning_ratio` are infinite, so that no mean can leave the run out.

    Otherwise `relearning_ratio` is NaN if the agent began at its level, and never had to learn.
    `retention` is NaN unless the change was undone.
    """

    drop: float
    recovery_episodes: float
    recovery_ticks: float
    first_learning_episodes: float
    relearning_ratio: float
    final_level: float
    retention: float
    episodes: int
    ticks: int


@dataclass(frozen=True)
class Detection:
    """How soon an agent reported a change, and how often it reported one that had not come.

    Delays are infinite if the agent never reported the change.
    """

    delay_ticks: float
    delay_episodes: float
    false_alarms: int


def adaptation(
    returns: ArrayLike,
    ticks: ArrayLike,
    random_return: float,
    change: int,
    end: int | None = None,
    undone: bool = True,
) -> Adaptation | None:
    """Measure a change that held from episode `change` until episode `end`, or the run's end.

    `undone` says that at `end` the world went back, and did not change anew. The answer is None
    if either side of the change has no episode, or if the episodes before it were not
    significantly better than `random_return`.
    """
    scores, lengths = np.asarray(returns, dtype=float), np.asarray(ticks)
    end = scores.size if end is None else min(end, scores.size)
    before = mean_estimate(scores[max(0, change - WINDOW) : change])
    if not 0 < change < end or before.side(random_return) <= 0:
        return None
    levels = (scores - random_return) / (before.value - random_return)
    phase, afterwards = levels[change:end], levels[end : end + WINDOW]
    recovery, first_learning = _episodes_to_level(phase), _episodes_to_level(levels[:change])
    recovered = math.isfinite(recovery)
    ratio = recovery / first_learning if first_learning else math.nan
    return Adaptation(
        drop=1 - float(phase[:WINDOW].mean()),
        recovery_episodes=recovery,
        recovery_ticks=float(lengths[change:][: int(recovery)].sum()) if recovered else math.inf,
        first_learning_episodes=first_learning,
        relearning_ratio=ratio if recovered else math.inf,
        final_level=float(phase[-math.ceil(phase.size / 10) :].mean()),
        retention=float(afterwards.mean()) if undone and afterwards.size else math.nan,
        episodes=phase.size,
        ticks=int(lengths[change:end].sum()),
    )


def detection(reports: Sequence[Event], change: Event, until_tick: float = math.inf) -> Detection:
    """Judge an agent's novelty reports: the first between the change and `until_tick` detects it,
    and any that came before the change is a false alarm."""
    # A report on the change's own tick was made before the agent could sense it.
    false_alarms = sum(report.tick <= change.tick for report in reports)
    hits = [report for report in reports if change.tick < report.tick <= until_tick]
    if not hits:
        return Detection(math.inf, math.inf, false_alarms)
    return Detection(hits[0].tick - change.tick, hits[0].episode - change.episode, false_alarms)


def _episodes_to_level(levels: np.ndarray) -> float:
    window, wanted = min(WINDOW, levels.size), RECOVERED - 1e-12
    reached = np.flatnonzero(np.convolve(levels, np.ones(window), "valid") / window >= wanted)
    if not reached.size:
        return math.inf
    return float(reached[0] + np.argmax(levels[reached[0] :] >= wanted))
