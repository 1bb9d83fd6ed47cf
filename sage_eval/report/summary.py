"""Reduce each arm of a study to the little that a report needs, one arm at a time."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sage_core.errors import InputError, suggestion
from sage_core.measure_totals import MeasureTotal
from sage_eval.batch.inputs import MISSING
from sage_eval.report.changes import (
    ChangeResponse,
    WorldChange,
    changes_of,
    random_levels,
    responses,
)
from sage_eval.statistics import Estimate, iqm_estimate, mean_band, running_mean, share_estimate
from sage_eval.study.manifest import Arm
from sage_eval.study.results import SCORES, Results, TrialResult, mean_of
from sage_eval.study.troubles import StudyTrouble, has_privileged_senses

_CURVE_POINTS = 500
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

    `seeds` are those that it needs: fewer than the study's if its requirements were decided.
    `figures` has each score and cost by seed, and `measures` each measure over all its episodes.
    `troubles` has the seeds to which each (what, cause) happened, and `logs` what the first of
    them printed. `files` has the hashes under which its trials found each file that they read."""

    arm: Arm
    seeds: tuple[int, ...]
    done: int = 0
    figures: dict[str, dict[int, float]] = field(default_factory=dict)
    measures: dict[str, MeasureTotal] = field(default_factory=dict)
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

    def by_seed(self, figure: str) -> dict[int, float]:
        return self.figures.get(figure, {})

    def values(self, figure: str) -> np.ndarray:
        return np.array(list(self.by_seed(figure).values()))

    def count(self, trouble: str) -> int:
        return len(
            {s for (what, _), seeds in self.troubles.items() if what == trouble for s in seeds}
        )


@dataclass(frozen=True)
class StudySummary:
    """What a report needs of a whole study.

    `random` is the random agent's mean `score` under each condition where that is known.
    `measure` is the one whose mean is the score, if any."""

    results: Results
    score: str
    arms: dict[tuple[str, str], ArmSummary]
    random: dict[str, float]
    trouble: StudyTrouble
    measure: str | None

    @cached_property
    def rates(self) -> set[str]:
        """The measures that were 0 or 1 in every episode."""
        totals = [pair for arm in self.arms.values() for pair in arm.measures.items()]
        return {name for name, _ in totals} - {name for name, each in totals if not each.is_rate}

    @property
    def by_rate(self) -> bool:
        return self.measure in self.rates

    @property
    def centre_name(self) -> str:
        """A rate's interquartile mean would hide the rare failures that it is there to count."""
        return "mean" if self.by_rate else "interquartile mean"

    def centre(self, agent: str, condition: str) -> Estimate:
        return (share_estimate if self.by_rate else iqm_estimate)(self.scores(agent, condition))

    @property
    def agents(self) -> list[str]:
        return self.results.agents

    @property
    def conditions(self) -> list[str]:
        return self.results.conditions

    @cached_property
    def shared_seeds(self) -> tuple[int, ...]:
        """Those that no arm stopped before. Over more, the longest arms would weigh the most."""
        return min((arm.seeds for arm in self.arms.values()), key=len)

    @property
    def score_name(self) -> str:
        if self.measure:
            return f"{self.measure} rate" if self.by_rate else f"mean {self.measure}"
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
    measure = _measure_meant(score, results.manifest.measures)
    score = mean_of(measure) if measure else score
    arms, random, trouble = {}, {}, StudyTrouble()
    for condition in results.conditions:
        levels = random_levels(t.scored_by(measure) for t in results.random_trials(condition))
        at_random = [t.scores().get(score, math.nan) for t in results.random_trials(condition)]
        if at_random and math.isfinite(level := float(np.mean(at_random))):
            random[condition] = level
        for agent in results.agents:
            arm = results.arm(agent, condition)
            arms[agent, condition] = _summarise_arm(results, arm, measure, levels, trouble)
    in_order = {(a.agent, a.condition): arms[a.agent, a.condition] for a in results.manifest.arms}
    return StudySummary(results, score, in_order, random, trouble, measure)


def _measure_meant(score: str, measures: list[str]) -> str | None:
    """A measure goes by its own name, or by its column's. One of SCORES gives None."""
    known = {mean_of(name): name for name in measures} | {name: name for name in measures}
    if score not in (*SCORES, *known):
        hint = suggestion(score, [*measures, *SCORES], "The scores are")
        raise InputError(f'there is no score "{score}". {hint}')
    return known.get(score)


def _summarise_arm(
    results: Results, arm: Arm, measure: str | None, levels: dict[str, float], total: StudyTrouble
) -> ArmSummary:
    summary = ArmSummary(arm, results.seeds(arm.agent, arm.condition))
    smoothed = []
    for trial in results.trials(arm.agent, arm.condition, failed_too=True):
        total.add(trial)
        summary.add_inputs(trial)
        for trouble in dict.fromkeys(_troubles(trial, measure)):
            summary.troubles.setdefault(trouble, []).append(trial.seed)
            summary.logs.setdefault(trouble[1], trial.outcome.log)
        if trial.outcome.failed:
            continue
        summary.done += 1
        for name, value in (trial.scores() | _tallies(trial)).items():
            if math.isfinite(value):
                summary.figures.setdefault(name, {})[trial.seed] = value
        for name, values in trial.measures.items():
            for value in values.tolist():
                summary.measures.setdefault(name, MeasureTotal()).add(value)
        judged = trial.scored_by(measure)
        smoothed.append(running_mean(judged.returns))
        summary.changes += changes_of(judged)
        summary.responses += responses(judged, levels)
    summary.curve = _curve(smoothed)
    return summary


def _troubles(trial: TrialResult, measure: str | None) -> list[tuple[str, str]]:
    outcome = trial.outcome
    if outcome.error is not None:
        return [("failed", outcome.error)]
    found = [(e.kind, e.text) for e in outcome.events if e.kind in _TROUBLING_EVENTS]
    counts = outcome.trouble
    found += [(what, cause) for name, what, cause in _TROUBLES if getattr(counts, name)]
    if measure and len(trial.measures.get(measure, ())) < trial.returns.size:
        found.append((f"episodes with no {measure}", "they are in no score or curve"))
    if has_privileged_senses(trial):
        found.append(("privileged senses", "the task told it what a learner cannot sense"))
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
