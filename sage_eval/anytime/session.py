"""One subject's test: which exercise comes next, and what those so far add up to.

It follows the anytime intelligence test of Hernández-Orallo and Dowe (2010).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from msgspec import Struct

from model_node.loading.experiments import Sources, resolve
from sage_core.schema.entry import TaskChoice
from sage_core.schema.experiment import Agent, Clock, Experiment
from sage_core.setup import Setup
from sage_core.streams import derived_seed
from sage_eval.adjusted_score import Factor, factor
from sage_eval.files import write_json
from sage_eval.payoffs import diminishing_history
from sage_eval.statistics import Estimate, mean_estimate, rounded, t_quantile

RESULT_FILE = "anytime.json"
RESULT_VERSION = 1
LOWEST_COMPLEXITY = 4.0
HIGHEST_COMPLEXITY = 1e6
LONGER_EACH_TIME = 1.5
FEWEST_EXERCISES = 3
# Few environments are as simple as the simplest, so each that was seen raises the aim a little.
_NUDGE = 1.05
# The first exercises are easy, and equal scores there prove little. So the spread of the scores
# counts one imagined exercise, this far from their mean.
_DOUBT = 0.5


@dataclass(frozen=True)
class Exercise:
    """An environment near the complexity `aim`, to be played for `seconds`."""

    number: int
    aim: float
    seconds: float
    setup: Setup


class ExerciseResult(Struct, frozen=True):
    """A finished exercise. `score` is V, by diminishing history, and `adjusted` is W."""

    task: dict[str, object]
    seed: int
    complexity: float
    cells: int
    seconds: float
    interactions: int
    score: float
    adjusted: float


class AnytimeResult(Struct, kw_only=True):
    """What anytime.json holds. `aim` is the complexity that the test has reached."""

    version: int = RESULT_VERSION
    subject: str
    seed: int
    privileged: bool
    aim: float = LOWEST_COMPLEXITY
    marks: list[ExerciseResult] = []

    def estimate(self, exercises: int | None = None) -> Estimate:
        """The mean score of the first so many. It has no interval until there are three."""
        scores = [played.score for played in self.marks[:exercises]]
        plain, n = _mean(scores), len(scores)
        if n < FEWEST_EXERCISES:
            return plain
        spread = math.sqrt((n * float(np.var(scores)) + _DOUBT**2) / n)
        half = float(t_quantile(n)) * spread / math.sqrt(n)
        return Estimate(plain.value, max(plain.value - half, -1.0), min(plain.value + half, 1.0), n)

    @property
    def adjusted(self) -> Estimate:
        return _mean([played.adjusted for played in self.marks])

    def in_words(self) -> str:
        who, done = self.subject + " (privileged)" * self.privileged, len(self.marks)
        if done < FEWEST_EXERCISES:
            return f"{who} is undecided: it takes {FEWEST_EXERCISES} exercises, and had {done}."
        estimate = self.estimate()
        side = {1: "above chance", 0: "not told apart from chance", -1: "below chance"}
        return (
            f"{who} scores V = {estimate} over {done} exercises, which is {side[estimate.side()]}. "
            f"Adjusted, W = {self.adjusted}. It reached complexity {rounded(self.aim)}."
        )

    def write(self, folder: Path) -> None:
        write_json(folder / RESULT_FILE, self)


class AnytimeSession:
    """One subject's test, which draws each exercise and scores it.

    The first exercise lasts `seconds`. With `neutral`, symbols are shuffled, as people need.
    """

    def __init__(
        self, result: AnytimeResult, seconds: float, neutral: bool = False, adjust: Factor = factor
    ) -> None:
        self.result, self._seconds, self._neutral, self._adjust = result, seconds, neutral, adjust
        self._seen: set[tuple[object, object]] = set()

    @property
    def next_seconds(self) -> float:
        return self._seconds * LONGER_EACH_TIME ** len(self.result.marks)

    def next_exercise(self) -> Exercise:
        """In an environment that this subject has not met."""
        result, number = self.result, len(self.result.marks) + 1
        for attempt in count():
            seed = derived_seed(result.seed, f"anytime/{number}/{attempt}")
            aim = min(result.aim * _NUDGE**attempt, HIGHEST_COMPLEXITY)
            # The clock ends an exercise, and the episode must outlast it.
            params = {"seed": seed, "complexity": aim, "steps": 10**15}
            params |= {"neutral": self._neutral, "privileged": result.privileged}
            experiment = Experiment(
                task=TaskChoice(name="lambda", params=params),
                seed=seed,
                clock=Clock(mode="lockstep"),
                agents=(Agent(name="subject", external=True),),
            )
            setup = resolve(experiment, Path(), Sources())
            facts = setup.task.spec.facts
            if (identity := (facts["space"], facts["pattern"])) not in self._seen:
                break
        self._seen.add(identity)
        return Exercise(number, result.aim, self.next_seconds, setup)

    def finish(
        self, exercise: Exercise, rewards: Sequence[float], last_action: float
    ) -> ExerciseResult:
        """One reward for each action, the last of them made `last_action` seconds in."""
        score = diminishing_history(rewards, last_action, exercise.seconds)
        facts, experiment = exercise.setup.task.spec.facts, exercise.setup.experiment
        complexity, cells = float(facts["complexity"]), int(facts["cells"])
        played = ExerciseResult(
            task=experiment.task.plain(),
            seed=experiment.seed,
            complexity=complexity,
            cells=cells,
            seconds=exercise.seconds,
            interactions=len(rewards),
            score=score,
            adjusted=score * self._adjust(len(rewards), 1, complexity),
        )
        self.result.marks.append(played)
        aim = exercise.aim * (1 + score / 2)
        self.result.aim = min(max(aim, LOWEST_COMPLEXITY), HIGHEST_COMPLEXITY)
        return played


def _mean(values: list[float]) -> Estimate:
    estimate = mean_estimate(values)
    enough = len(values) >= FEWEST_EXERCISES
    return estimate if enough else Estimate(estimate.value, math.nan, math.nan, estimate.n)
