"""How one run's returns answer a change to its world.

Returns are rescaled into levels: the random agent is 0, and the agent's plateau before the change
is 1. A level is reached at the first episode from which the mean level never falls below it
again. So smoothing adds no lag, and a lucky stretch is no recovery.

These rules are the project's own. A change is whatever the schedule fires on one tick after the
first, or the start of a test phase. Its phase lasts until the next change, and a trial's first 12
changes are measured. No window reaches past another change, and an episode in which a change falls
is left out.

The plateau is the last 10 episodes, extended to at most the last third while the older ones are not
significantly different. If a study has no `random` agent, the batch adds 3 trials of it for each
condition that needs them, outside the tables. The measures are undefined if the plateau is under 3
episodes long, or not significantly above the random agent's mean.

- Drop: 1 minus the mean level of the first 10 episodes.
- Recovery: the episodes, and the ticks, until the level 0.9 is reached.
- Relearning ratio: recovery over the episodes that the first learning took, by the same rule,
  before the trial's first change.
- Final level: the mean of the phase's last tenth.
- Retention: the mean of the 10 episodes after the change is undone.
- Detection: the delay until the agent's first `report_novelty()` in the phase. A report before any
  change is a false alarm.

A recovery must last 10 episodes, must be more than noise explains, and must not end in a last tenth
that is significantly below 0.9. The plateau may be one good or bad stretch, so a verdict must also
hold against the usual level: that of all episodes from the first good window to the change. A good
window has 0.9 of the top decile of windows. The test is Welch's, on five batch means a side.

- Recovered: the episodes since are significantly above 0.8 of the usual level. If the learner had
  collapsed before, by 30% or more, its two times are those to its first good window.
- Not recovered: the phase's last half is significantly below 0.9 of the usual level, and no equally
  long stretch of the phase has that much. It counts as an endless wait.

Any other trial is undecided. Recovery and the ratio are each given as a median, beside the number
that recovered. The median is "not within N" if more than half never recovered, and "undecided"
unless more than half did.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sage_core.journal import Event
from sage_core.measure_totals import NORMAL_QUANTILE
from sage_eval.statistics import mean_estimate, t_quantile, unpaired_difference

WINDOW = 10
RECOVERED = 0.9
# Noise puts a level this far from RECOVERED on the wrong side of it in _ERRORS of all runs.
_RESOLUTION, _ERRORS = 1 - RECOVERED, 0.025
# Runs of good and bad episodes are taken to raise the variance of a mean at most this many times.
_MOST_INFLATION = 5
_FEWEST_BLOCKS = 20
# A learner's good level is this quantile of its windows' means.
_GOOD_QUANTILE = 0.9
# A collapse loses this share of the good level, and more than this many standard errors.
_COLLAPSE, _COLLAPSE_ERRORS = 0.3, 6
# So few batches are long, and so hold whole runs of good and bad episodes.
_BATCHES = 5


@dataclass(frozen=True)
class Adaptation:
    """The measures of one run's answer to one change, whose phase lasted `episodes` and `ticks`.

    If the agent did not recover within them, the recoveries and `relearning_ratio` are infinite,
    so that no mean can leave the run out. They are NaN if its returns are too noisy to tell.
    `relearning_ratio` is also NaN if the agent began at its level, and never had to learn.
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

    @property
    def has_ratio(self) -> bool:
        """Whether it belongs in a median of relearning ratios."""
        return self.first_learning_episodes > 0 or math.isinf(self.relearning_ratio)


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
    others: Sequence[int] = (),
) -> Adaptation | None:
    """Measure a change that held from episode `change` until episode `end`, or the run's end.

    `undone` says that at `end` the world went back, and did not change anew. `others` are the
    episodes of the run's earlier and later changes, which no window crosses. The answer is None
    if the phase has no episode, or if the episodes before it were not significantly better than
    `random_return`.
    """
    gains, lengths = np.asarray(returns, dtype=float) - random_return, np.asarray(ticks)
    end = gains.size if end is None else min(end, gains.size)
    earlier = [episode for episode in others if episode <= change]
    before = slice(max(earlier, default=0), change)
    plateau = _plateau(gains[before])
    if not 0 < change < end or mean_estimate(plateau).side() <= 0:
        return None
    levels = gains / plateau.mean()
    last = min([end + WINDOW, *(episode for episode in others if episode >= end)])
    phase, afterwards = levels[change:end], levels[end:last]
    recovery = _recovery(phase, plateau, _SinceLearning(levels[before]))
    first_learning = _first_learning(gains[: min(earlier, default=change)])
    if math.isfinite(recovery):
        recovery_ticks = float(lengths[change : change + int(recovery)].sum())
        ratio = recovery / first_learning if first_learning else math.nan
    else:
        recovery_ticks = ratio = recovery
    return Adaptation(
        drop=1 - float(phase[:WINDOW].mean()),
        recovery_episodes=recovery,
        recovery_ticks=recovery_ticks,
        first_learning_episodes=first_learning,
        relearning_ratio=ratio,
        final_level=float(_last_tenth(phase).mean()),
        retention=float(afterwards.mean()) if undone and afterwards.size else math.nan,
        episodes=phase.size,
        ticks=int(lengths[change:end].sum()),
    )


def without_split_episodes(
    last_ticks: ArrayLike, lengths: ArrayLike, changes: Sequence[Event]
) -> tuple[np.ndarray, list[int]]:
    """The indices of the episodes that no change falls within, and each change's place among them.

    An episode in which a change falls is part of neither side, and would blur both.
    """
    starts = np.asarray(last_ticks) - np.asarray(lengths)
    split = [e.episode for e in changes if e.episode < starts.size and starts[e.episode] < e.tick]
    kept = np.setdiff1d(np.arange(starts.size), split)
    return kept, np.searchsorted(kept, [event.episode for event in changes]).tolist()


def detection(reports: Sequence[Event], change: Event, until_tick: float = math.inf) -> Detection:
    """Judge an agent's novelty reports: the first between the change and `until_tick` detects it,
    and any that came before the change is a false alarm."""
    # A report on the change's own tick was made before the agent could sense it.
    false_alarms = sum(report.tick <= change.tick for report in reports)
    hits = [report for report in reports if change.tick < report.tick <= until_tick]
    if not hits:
        return Detection(math.inf, math.inf, false_alarms)
    return Detection(hits[0].tick - change.tick, hits[0].episode - change.episode, false_alarms)


def _plateau(values: np.ndarray) -> np.ndarray:
    """The last WINDOW values, or up to the last third if the older ones are no different.

    Every level is a share of their mean, so its noise is worth reducing.
    """
    size = WINDOW
    while (longer := min(2 * size, values.size // 3)) > size:
        recent, older = values[-size:], values[-longer:-size]
        error = recent.std(ddof=1) * math.sqrt(1 / recent.size + 1 / older.size)
        if abs(recent.mean() - older.mean()) > t_quantile(size - 1, 0.99) * error:
            break
        size = longer
    return values[-size:]


def _last_tenth(levels: np.ndarray, fewest: int = 1) -> np.ndarray:
    return levels[-max(fewest, math.ceil(levels.size / 10)) :]


def _crossing(levels: np.ndarray) -> tuple[int, float, float]:
    """The episode at which RECOVERED is reached, the total shortfall before, and the excess
    after."""
    totals = np.r_[0, np.cumsum(levels - (RECOVERED - 1e-9))]
    episode = int(totals.argmin())
    return episode, -totals[episode], totals[-1] - totals[episode]


def _by_luck(variance: float) -> float:
    """The largest total shortfall or excess that noise explains (Wald's bound for a random
    walk)."""
    return variance * math.log(1 / _ERRORS) / (2 * _RESOLUTION)


def _step_variance(levels: np.ndarray) -> float:
    """The variance of a level, from the steps between neighbours, which a trend hardly changes."""
    return float(np.mean(np.diff(levels) ** 2) / 2) if levels.size > 1 else 0.0


def _noise(levels: np.ndarray) -> float:
    """The variance that an episode adds to a sum of levels, apart from their trend."""
    variance, blocks = _step_variance(levels), levels.size // WINDOW
    if blocks < _FEWEST_BLOCKS:
        return variance
    # A learner's good and bad episodes come in runs, which only sums of several show.
    sums = levels[: blocks * WINDOW].reshape(blocks, WINDOW).sum(axis=1)
    deviation = np.median(np.abs(np.diff(sums, 2))) / 0.6745  # a normal's median deviation
    return max(variance, float(deviation**2) / 6 / WINDOW)


def _errors(levels: np.ndarray, plateau: np.ndarray) -> tuple[float, float]:
    """The variance of the levels, and the share by which the plateau's mean may be wrong."""
    own = float(plateau.var(ddof=1) / plateau.mean() ** 2)
    variance = max(_noise(levels), own)
    return variance, NORMAL_QUANTILE * math.sqrt(
        min(variance, _MOST_INFLATION * own) / plateau.size
    )


def _fell_short(levels: np.ndarray, plateau: np.ndarray) -> bool:
    """Whether the levels before the crossing are lower than noise, or a lucky plateau, explains."""
    episode, shortfall, _ = _crossing(levels)
    variance, scale_error = _errors(levels, plateau)
    return shortfall > _by_luck(variance) + episode * max(0.0, scale_error - _RESOLUTION)


def _window_means(levels: np.ndarray, size: int = WINDOW) -> np.ndarray:
    size, totals = min(size, levels.size), np.r_[0, np.cumsum(levels)]
    return np.asarray((totals[size:] - totals[:-size]) / size)


def _batch_means(levels: np.ndarray) -> np.ndarray:
    return np.array([each.mean() for each in np.array_split(levels, min(_BATCHES, levels.size))])


class _SinceLearning:
    """The `levels` before a change, from the episode `start` at which they were first good.

    The plateau may be one good or bad stretch of these.
    """

    def __init__(self, before: np.ndarray) -> None:
        self._good = max(1.0, float(np.quantile(_window_means(before), _GOOD_QUANTILE)))
        self.start = self.first_good(before) or 0
        self.levels = before[self.start :]

    @property
    def has_collapsed(self) -> bool:
        depth = self._good - _window_means(self.levels).min()
        error = math.sqrt(_step_variance(self.levels) / WINDOW)
        return bool(depth > max(_COLLAPSE * self._good, _COLLAPSE_ERRORS * error))

    def first_good(self, levels: np.ndarray) -> int | None:
        is_good = _window_means(levels) >= RECOVERED * self._good
        return int(is_good.argmax()) if is_good.any() else None

    def is_matched_in(self, levels: np.ndarray) -> bool:
        """Whether those have a stretch that is as long, and about as good."""
        if levels.size < self.levels.size:
            return False
        return bool(_window_means(levels, self.levels.size).max() >= RECOVERED * self.levels.mean())

    def side(self, levels: np.ndarray, share: float) -> int:
        """1 if those are significantly above this share of its mean, -1 if below, or else 0."""
        return unpaired_difference(_batch_means(levels), share * _batch_means(self.levels)).side()


def _recovery(phase: np.ndarray, plateau: np.ndarray, usual: _SinceLearning) -> float:
    wait = _recovery_to_plateau(phase, plateau)
    is_lower = usual.side(phase[phase.size // 2 :], RECOVERED) < 0
    if math.isinf(wait) and is_lower and not usual.is_matched_in(phase):
        return math.inf
    if usual.has_collapsed:
        first = usual.first_good(phase)
    elif math.isfinite(wait) and not usual.is_matched_in(phase[: int(wait)]):
        first = int(wait)
    else:
        first = None
    if first is None or usual.side(phase[first:], RECOVERED - _RESOLUTION) <= 0:
        return math.nan
    return float(first)


def _recovery_to_plateau(phase: np.ndarray, plateau: np.ndarray) -> float:
    episode, shortfall, excess = _crossing(phase)
    variance, scale_error = _errors(phase, plateau)
    rest, ending = phase[episode:], _last_tenth(phase, WINDOW)
    if rest.size < min(WINDOW, phase.size):
        return math.inf if _fell_short(phase, plateau) else math.nan
    ending_error = math.hypot(NORMAL_QUANTILE * math.sqrt(variance / ending.size), scale_error)
    if ending.mean() + ending_error < RECOVERED - 1e-9:
        return math.inf
    if excess < _by_luck(variance) or rest.mean() <= (RECOVERED - _RESOLUTION) * (1 + scale_error):
        return math.nan
    usual_dip = _by_luck(float(plateau.var(ddof=1) / plateau.mean() ** 2))
    return float(episode) if shortfall > usual_dip else 0.0


def _first_learning(gains: np.ndarray) -> float:
    """The episodes to the plateau at their end, or NaN if that is no better than random."""
    plateau = _plateau(gains)
    if mean_estimate(plateau).side() <= 0:
        return math.nan
    levels = gains / plateau.mean()
    if (usual := _SinceLearning(levels)).has_collapsed:
        return float(usual.start)
    return float(_crossing(levels)[0]) if _fell_short(levels, plateau) else 0.0
