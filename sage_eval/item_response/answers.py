"""A study's trials as right and wrong answers, with each one's score V and adjusted score W."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from sage_eval.adjusted_score import Factor, factor
from sage_eval.study.results import Results, TrialResult

# For a task that states none. It leaves log₂(1 + ξ) at 1.
USUAL_COMPLEXITY = 1.0

Pair = tuple[str, str]


@dataclass(frozen=True)
class Answers:
    """A study's trials, counted as passed or failed.

    `passed` and `asked` have a row an agent and a column a condition. `marks` are by condition,
    and `scores` and `adjusted` by (agent, condition), of the trials that have a score.
    """

    agents: list[str]
    conditions: list[str]
    marks: dict[str, float]
    passed: np.ndarray
    asked: np.ndarray
    scores: dict[Pair, list[float]]
    adjusted: dict[Pair, list[float]]


def answers(
    results: Results, score: str, mark: float | None = None, adjust: Factor = factor
) -> Answers:
    """A trial passes if its score reaches the mark; one that crashed or has no score does not."""
    agents, conditions = results.agents, results.conditions
    asked = np.zeros((len(agents), len(conditions)), int)
    scores: dict[Pair, list[float]] = defaultdict(list)
    adjusted: dict[Pair, list[float]] = defaultdict(list)
    for trial in results:
        pair = trial.arm.agent, trial.arm.condition
        asked[agents.index(pair[0]), conditions.index(pair[1])] += 1
        if not trial.outcome.failed and math.isfinite(value := trial.scores()[score]):
            scores[pair].append(value)
            adjusted[pair].append(value * _factor_of(trial, adjust))
    marks = (
        _usual_marks(results, score, scores) if mark is None else dict.fromkeys(conditions, mark)
    )
    passed = [[sum(v >= marks[c] for v in scores[a, c]) for c in conditions] for a in agents]
    return Answers(agents, conditions, marks, np.array(passed), asked, scores, adjusted)


def _usual_marks(results: Results, score: str, scores: dict[Pair, list[float]]) -> dict[str, float]:
    """Halfway between the worst and the best mean on the task, the random agent's among them.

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


def _factor_of(trial: TrialResult, adjust: Factor) -> float:
    setup = trial.arm.parsed_setup
    learners = [agent for agent in setup.experiment.agents if not agent.teaches]
    stated = setup.task.spec.facts.get("complexity")
    complexity = stated if isinstance(stated, int | float) and stated >= 0 else USUAL_COMPLEXITY
    return adjust(float(trial.by_episode("decisions").sum()), len(learners), complexity)
