"""The changes to a trial's world, and how its agent answered each."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sage_core.journal import Event
from sage_eval.adaptation import (
    Adaptation,
    Detection,
    adaptation,
    detection,
    without_split_episodes,
)
from sage_eval.study.results import TrialResult

MOST_CHANGES = 12
_FROM_THE_START = ""


@dataclass(frozen=True)
class WorldChange:
    """All that happened on one tick. `label` is the same in every trial that it happened in."""

    label: str
    event: Event
    fired: frozenset[int | None]
    undone: frozenset[int | None]


@dataclass(frozen=True)
class ChangeResponse:
    """One trial's adaptation to a change, and its detection of it.

    `adaptation` is None where it is undefined.
    """

    change: str
    seed: int
    adaptation: Adaptation | None
    detection: Detection


def changes_of(trial: TrialResult, most: int = MOST_CHANGES) -> list[WorldChange]:
    """The first of them only, since an entry may repeat thousands of times."""
    changes, times = [], Counter[str]()
    by_tick = itertools.groupby(trial.changes, key=lambda event: event.tick)
    for _, group in itertools.islice(by_tick, most):
        events = list(group)
        label = "; ".join(f"end of {e.text}" if e.kind == "undone" else e.text for e in events)
        times[label] += 1
        label += f", time {times[label]}" if times[label] > 1 else ""
        fired = frozenset(e.number for e in events if e.kind != "undone")
        undone = frozenset(e.number for e in events if e.kind == "undone")
        changes.append(WorldChange(label, events[0], fired, undone))
    return changes


def random_levels(trials: Iterable[TrialResult]) -> dict[str, float]:
    """The random agent's mean return in the stretch before each change, by the change's label."""
    stretches: dict[str, list[float]] = {}
    for trial in trials:
        changes = changes_of(trial)
        ends = [change.event.episode for change in changes]
        for change, start, end in zip(changes, [0, *ends], ends, strict=False):
            stretches.setdefault(change.label, []).extend(trial.returns[start:end])
        first = trial.returns[: max(1, ends[0])] if ends else trial.returns
        stretches.setdefault(_FROM_THE_START, []).extend(first)
    return {label: float(np.mean(returns)) for label, returns in stretches.items() if returns}


def responses(trial: TrialResult, levels: dict[str, float]) -> list[ChangeResponse]:
    """One for each change that began something. It lasts until the next change of any kind."""
    changes = changes_of(trial, MOST_CHANGES + 2)
    ticks, reports = trial.by_episode("ticks"), trial.novelty_reports
    events = [change.event for change in changes]
    kept, places = without_split_episodes(trial.by_episode("tick"), ticks, events)
    found = []
    for index, change in enumerate(changes[:MOST_CHANGES]):
        following = changes[index + 1] if index + 1 < len(changes) else None
        if not change.fired or _only_undoes(trial, change):
            continue
        # A change that waits on a good score never comes to the random agent.
        level = levels.get(change.label, levels.get(_FROM_THE_START))
        measured = None
        if level is not None:
            end = places[index + 1] if following else None
            others = places[:index] + places[index + 2 :]
            undone = following is not None and change.fired <= following.undone
            measured = adaptation(
                trial.returns[kept], ticks[kept], level, places[index], end, undone, others
            )
        # After an earlier change, a report is no false alarm: that change may have caused it.
        fair = [r for r in reports if index == 0 or r.tick > change.event.tick]
        detected = detection(fair, change.event, following.event.tick if following else math.inf)
        found.append(ChangeResponse(change.label, trial.seed, measured, detected))
    return found


def _only_undoes(trial: TrialResult, change: WorldChange) -> bool:
    schedule = trial.arm.parsed_setup.experiment.schedule
    known = [n for n in change.fired if n is not None and n < len(schedule)]
    return len(known) == len(change.fired) and all(schedule[n].undo is not None for n in known)
