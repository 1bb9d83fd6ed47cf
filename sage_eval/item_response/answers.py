"""A study's trials as right and wrong answers, with each one's score V and adjusted score W."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from sage_core.trouble import Trouble
from sage_eval.adjusted_score import Factor, adjusted_estimate, factor
from sage_eval.complexity.measure import DIFFERENT_SCALES, Complexity, complexity_if_known
from sage_eval.item_response.random_scores import random_scores
from sage_eval.statistics import Estimate, share_estimate, unpaired_difference
from sage_eval.study.results import Results, TrialResult

Pair = tuple[str, str]


@dataclass(frozen=True)
class Answers:
    """A study's trials, counted as passed or failed.

    `passes` has an axis each for agents, conditions and seeds: 1 for a pass, 0 for a failure, and
    NaN for a trial that has not run. `marks`, `random` and `complexities` are by condition. The
    rest are by (agent, condition): `scores` and `factors` of the trials that have a score, and
    `trouble` of all. `remarks` are on the complexities.
    """

    agents: list[str]
    conditions: list[str]
    marks: dict[str, float]
    passes: np.ndarray
    scores: dict[Pair, list[float]]
    factors: dict[Pair, list[float]]
    random: dict[str, list[float]]
    trouble: dict[Pair, Trouble]
    complexities: dict[str, float]
    remarks: list[str]

    @property
    def passed(self) -> np.ndarray:
        return np.asarray((self.passes == 1).sum(axis=2))

    @property
    def asked(self) -> np.ndarray:
        return np.asarray(np.isfinite(self.passes).sum(axis=2))

    def pass_rate(self, agent: int) -> Estimate:
        """Over all conditions. A seed counts once, since its trials share their luck."""
        by_seed = [seed[np.isfinite(seed)] for seed in self.passes[agent].T]
        return share_estimate([seed.mean() for seed in by_seed if seed.size])

    def adjusted(self, agent: str, condition: str) -> Estimate:
        """W, from the lead over the random agent."""
        lead = unpaired_difference(self.scores[agent, condition], self.random[condition])
        return adjusted_estimate(lead, self.factors[agent, condition])


def answers(
    results: Results, score: str, mark: float | None = None, adjust: Factor = factor
) -> Answers:
    """A trial passes if its score reaches the mark; one that crashed or has no score does not."""
    agents, conditions, seeds = results.agents, results.conditions, results.manifest.seeds
    values = np.full((len(agents), len(conditions), len(seeds)), np.nan)
    scores: dict[Pair, list[float]] = defaultdict(list)
    factors: dict[Pair, list[float]] = defaultdict(list)
    trouble: dict[Pair, Trouble] = defaultdict(Trouble)
    complexities, remarks = _complexities(results)
    for trial in results:
        pair = trial.arm.agent, trial.arm.condition
        place = agents.index(pair[0]), conditions.index(pair[1]), seeds.index(trial.seed)
        values[place] = -math.inf
        trouble[pair] += trial.outcome.trouble
        if not trial.outcome.failed and math.isfinite(value := trial.scores()[score]):
            values[place] = value
            scores[pair].append(value)
            factors[pair].append(_factor_of(trial, adjust, complexities[pair[1]]))
    marks = (
        _usual_marks(results, score, scores) if mark is None else dict.fromkeys(conditions, mark)
    )
    reached = values >= np.array([marks[each] for each in conditions])[:, None]
    passes = np.where(np.isnan(values), np.nan, reached)
    random = random_scores(results, score)
    return Answers(
        agents, conditions, marks, passes, scores, factors, random, trouble, complexities, remarks
    )


def _complexities(results: Results) -> tuple[dict[str, float], list[str]]:
    by_task: dict[str, Complexity | None] = {}
    by_condition, remarks = {}, []
    for arm in results.manifest.arms:
        setup = arm.parsed_setup
        if (key := setup.experiment.task.key) not in by_task:
            by_task[key], reason = complexity_if_known(setup)
            if reason:
                title = setup.experiment.task.title
                remarks.append(f"{title} has no complexity here, and so no W: {reason}")
        found = by_task[key]
        by_condition[arm.condition] = found.value if found else math.nan
    if len({each.counted for each in by_task.values() if each}) > 1:
        remarks.append(f"Do not compare W between these tasks: in complexity, {DIFFERENT_SCALES}.")
    return by_condition, remarks


def _usual_marks(results: Results, score: str, scores: dict[Pair, list[float]]) -> dict[str, float]:
    """Halfway between the worst and the best mean on the task, with the study's random trials.

    Conditions of one task share a mark, or the hard ones would get an easy mark and look alike.
    """
    task_of = {arm.condition: arm.parsed_setup.task.spec.name for arm in results.manifest.arms}
    means: dict[str, list[float]] = defaultdict(list)
    for condition, task in task_of.items():
        groups = [scores[agent, condition] for agent in results.agents]
        groups.append([trial.scores()[score] for trial in results.random_trials(condition)])
        means[task] += [
            mean for each in groups if each and math.isfinite(mean := float(np.mean(each)))
        ]
    return {
        condition: float(min(means[task]) + max(means[task])) / 2 if means[task] else math.nan
        for condition, task in task_of.items()
    }


def _factor_of(trial: TrialResult, adjust: Factor, complexity: float) -> float:
    if math.isnan(complexity):
        return math.nan
    setup = trial.arm.parsed_setup
    learners = [agent for agent in setup.experiment.agents if not agent.teaches]
    return adjust(float(trial.by_episode("decisions").sum()), len(learners), complexity)
