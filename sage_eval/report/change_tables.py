"""The tables of how agents adapted to each change, and whether they noticed it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from numpy.typing import ArrayLike

from sage_eval.adaptation import Adaptation
from sage_eval.pages.table import Cell, Table
from sage_eval.report.changes import ChangeResponse
from sage_eval.report.summary import ArmSummary, StudySummary
from sage_eval.statistics import Estimate, MedianWait, mean_estimate

_MEASURES = (
    *("drop", "recovered", "recovery, episodes", "recovery, ticks"),
    *("relearning ratio", "final level", "retention"),
)


def adaptations(study: StudySummary) -> Table:
    rows: list[list[Cell]] = []
    for arm, change, answers in _by_change(study):
        runs = [answer.adaptation for answer in answers if answer.adaptation]
        measures = _measures(runs) if runs else [mean_estimate([]), *[None] * 6]
        defined = f"{len(runs)} of {len(answers)}"
        rows.append([arm.arm.condition, change, arm.arm.agent, defined, *measures])
    return Table(["condition", "change", "agent", "defined", *_MEASURES], rows)


def detections(study: StudySummary) -> Table:
    """For the agents that reported novelty in any trial."""
    reporting = {a.arm.agent for a in study.arms.values() if a.values("novelty_reports").any()}
    rows: list[list[Cell]] = []
    for arm, change, answers in _by_change(study):
        if arm.arm.agent in reporting:
            found = [answer.detection for answer in answers]
            first = change == arm.responses[0].change
            rows.append(
                [
                    *(arm.arm.condition, change, arm.arm.agent),
                    f"{sum(math.isfinite(each.delay_ticks) for each in found)} of {len(found)}",
                    MedianWait.of([each.delay_ticks for each in found], "not detected"),
                    MedianWait.of([each.delay_episodes for each in found], "not detected"),
                    _mean_count([each.false_alarms for each in found]) if first else None,
                ]
            )
    for arm in study.arms.values():
        if arm.arm.agent in reporting and not arm.changes:
            alarms = _mean_count(arm.values("novelty_reports"))
            rows.append([arm.arm.condition, "no change", arm.arm.agent, None, None, None, alarms])
    measures = ["detected", "delay, ticks", "delay, episodes", "false alarms a trial"]
    return Table(["condition", "change", "agent", *measures], rows)


def _mean_count(counts: ArrayLike) -> Estimate:
    estimate = mean_estimate(counts)
    return replace(estimate, low=0.0) if estimate.low < 0 else estimate


def _measures(runs: list[Adaptation]) -> list[Cell]:
    episodes, ticks = min(run.episodes for run in runs), min(run.ticks for run in runs)
    recovered = sum(math.isfinite(run.recovery_episodes) for run in runs)
    undecided = sum(math.isnan(run.recovery_episodes) for run in runs)
    retained = [run.retention for run in runs if not math.isnan(run.retention)]
    return [
        mean_estimate([run.drop for run in runs]),
        f"{recovered} of {len(runs)}" + (f", {undecided} undecided" if undecided else ""),
        MedianWait.of([run.recovery_episodes for run in runs], f"not within {episodes:,}"),
        MedianWait.of([run.recovery_ticks for run in runs], f"not within {ticks:,}"),
        MedianWait.of([run.relearning_ratio for run in runs if run.has_ratio], "not recovered"),
        mean_estimate([run.final_level for run in runs]),
        mean_estimate(retained) if retained else None,
    ]


def _by_change(study: StudySummary) -> Iterator[tuple[ArmSummary, str, list[ChangeResponse]]]:
    for condition in study.conditions:
        grouped: dict[str, dict[str, list[ChangeResponse]]] = {}
        for agent in study.agents:
            for response in study.arms[agent, condition].responses:
                grouped.setdefault(response.change, {}).setdefault(agent, []).append(response)
        for change, by_agent in grouped.items():
            for agent, answers in by_agent.items():
                yield study.arms[agent, condition], change, answers
