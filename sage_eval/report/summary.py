"""Reduce each arm of a study to the little that a report needs, one arm at a time."""

import math
from dataclasses import dataclass, field

import numpy as np

from sage_eval.batch.inputs import MISSING
from sage_eval.report.changes import (
    ChangeResponse,
    WorldChange,
    changes_of,
    random_levels,
    responses,
)
from sage_eval.statistics import mean_band, running_mean
from sage_eval.study.manifest import Arm
from sage_eval.study.results import Results, TrialResult
from sage_eval.study.troubles import StudyTrouble

_CURVE_POINTS = 500
_SMOOTHING = 10
_TROUBLING_EVENTS = ("refused", "no effect", "fault", "timeout")
# Fields of Trouble that no event tells of, with what each means.
_TROUBLES = (
    ("refused_actions", "actions refused", "they were out of range, or no actions at all"),
    ("dropped_actions", "actions dropped", "they came too late, or a newer one replaced them"),
    ("cut_episodes", "episode cut short", "it is in no return or curve"),
    ("abandoned_episodes", "episodes abandoned", "each is scored as played out with no action"),
)


@dataclass(frozen=True)
class MeanCurve:
    """The mean over seeds of the smoothed return, with the ends of its interval."""

    episodes: np.ndarray
    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass
class ArmSummary:
    """What a report needs of one arm.

    `measures` has each score and cost by seed. `troubles` has the seeds to which each
    (what, cause) happened, and `logs` what the first of them printed. `files` has the hashes
    under which its trials found each file that they read."""

    arm: Arm
    done: int = 0
    measures: dict[str, dict[int, float]] = field(default_factory=dict)
    curve: MeanCurve | None = None
    changes: list[WorldChange] = field(default_factory=list)
    responses: list[ChangeResponse] = field(default_factory=list)
    troubles: dict[tuple[str, str], list[int]] = field(default_factory=dict)
    logs: dict[str, str] = field(default_factory=dict)
    files: dict[str, set[str]] = field(default_factory=dict)
    of_first_release: bool = False

    def add_inputs(self, trial: TrialResult) -> None:
        inputs = trial.outcome.inputs
        if inputs is None:
            self.of_first_release |= not trial.outcome.failed
            return
        for key, state in (inputs.states | inputs.remote).items():
            if key.startswith("read ") and not state.startswith((MISSING, "names")):
                self.files.setdefault(inputs.in_words(key), set()).add(state)

    def by_seed(self, measure: str) -> dict[int, float]:
        return self.measures.get(measure, {})

    def values(self, measure: str) -> np.ndarray:
        return np.array(list(self.by_seed(measure).values()))

    def count(self, trouble: str) -> int:
        return len(
            {s for (what, _), seeds in self.troubles.items() if what == trouble for s in seeds}
        )


@dataclass(frozen=True)
class StudySummary:
    """What a report needs of a whole study.

    `random` is the random agent's mean `score` under each condition where that is known."""

    results: Results
    score: str
    arms: dict[tuple[str, str], ArmSummary]
    random: dict[str, float]
    trouble: StudyTrouble

    @property
    def agents(self) -> list[str]:
        return self.results.agents

    @property
    def conditions(self) -> list[str]:
        return self.results.conditions

    @property
    def score_name(self) -> str:
        name = self.score.replace("_", " ")
        return name if self.score.endswith("return") else f"{name} payoff"

    @property
    def has_one_task(self) -> bool:
        """Whether scores under different conditions can share a scale."""
        return len({arm.parsed_setup.task.spec.name for arm in self.results.manifest.arms}) == 1

    @property
    def swept(self) -> list[str]:
        return list(dict.fromkeys(name for arm in self.results.manifest.arms for name in arm.swept))

    def scores(self, agent: str, condition: str) -> np.ndarray:
        return self.arms[agent, condition].values(self.score)

    def count(self, trouble: str) -> int:
        return sum(arm.count(trouble) for arm in self.arms.values())


def summarise(results: Results, score: str) -> StudySummary:
    arms, random, trouble = {}, {}, StudyTrouble()
    for condition in results.conditions:
        levels = random_levels(results.random_trials(condition))
        at_random = [trial.scores()[score] for trial in results.random_trials(condition)]
        if at_random and math.isfinite(level := float(np.mean(at_random))):
            random[condition] = level
        for agent in results.agents:
            arms[agent, condition] = _summarise_arm(results, agent, condition, levels, trouble)
    in_order = {(arm.agent, arm.condition): None for arm in results.manifest.arms}
    return StudySummary(results, score, {key: arms[key] for key in in_order}, random, trouble)


def _summarise_arm(
    results: Results, agent: str, condition: str, levels: dict[str, float], total: StudyTrouble
) -> ArmSummary:
    summary = ArmSummary(results.arm(agent, condition))
    smoothed = []
    for trial in results.trials(agent, condition, failed_too=True):
        total.add(trial)
        summary.add_inputs(trial)
        for trouble in dict.fromkeys(_troubles(trial)):
            summary.troubles.setdefault(trouble, []).append(trial.seed)
            summary.logs.setdefault(trouble[1], trial.outcome.log)
        if trial.outcome.failed:
            continue
        summary.done += 1
        for name, value in (trial.scores() | _tallies(trial)).items():
            if math.isfinite(value):
                summary.measures.setdefault(name, {})[trial.seed] = value
        smoothed.append(running_mean(trial.returns, _SMOOTHING))
        summary.changes += changes_of(trial)
        summary.responses += responses(trial, levels)
    summary.curve = _curve(smoothed)
    return summary


def _troubles(trial: TrialResult) -> list[tuple[str, str]]:
    outcome = trial.outcome
    if outcome.error is not None:
        return [("failed", outcome.error)]
    found = [(e.kind, e.text) for e in outcome.events if e.kind in _TROUBLING_EVENTS]
    counts = outcome.trouble
    found += [(what, cause) for name, what, cause in _TROUBLES if getattr(counts, name)]
    if outcome.unrepeatable:
        found.append(("cannot be repeated", outcome.unrepeatable))
    if not outcome.held_rate:
        found.append(("missed its rate", "the world could not keep to real time"))
    experiment = trial.arm.parsed_setup.experiment
    by_episodes_alone = len(experiment.stop.limits) == 1 and not experiment.phases
    due = (experiment.stop.episodes or 0) if by_episodes_alone else 0
    if not trial.returns.size:
        found.append(("has no score", "it finished no episode"))
    elif trial.returns.size < due:
        found.append(("ended early", f"the agent left before episode {due}"))
    elif outcome.left_early:
        found.append(("ended early", "the agent left before the stop"))
    return found


def _tallies(trial: TrialResult) -> dict[str, float]:
    outcome, decisions = trial.outcome, trial.total("decisions")
    energy = trial.by_episode("energy")
    return {
        "cpu_seconds": outcome.cpu_seconds,
        "wall_seconds": outcome.wall_seconds,
        "cpu_us_per_decision": 1e6 * outcome.cpu_seconds / decisions if decisions else math.nan,
        "memory_mb": outcome.peak_memory / 1e6,
        "novelty_reports": len(trial.novelty_reports),
        "energy_per_episode": float(energy.mean()) if energy.size else math.nan,
    }


def _curve(runs: list[np.ndarray]) -> MeanCurve | None:
    """It ends where fewer than half of the runs go on, since those are not a fair sample."""
    lengths = sorted(run.size for run in runs)
    if not lengths or not (length := lengths[len(lengths) // 2]):
        return None
    episodes = np.unique(np.linspace(0, length - 1, _CURVE_POINTS).round().astype(int))
    table = np.full((len(runs), episodes.size), np.nan)
    for row, run in zip(table, runs, strict=True):
        reached = episodes[episodes < run.size]
        row[: reached.size] = run[reached]
    return MeanCurve(episodes, *mean_band(table))
