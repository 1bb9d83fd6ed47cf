"""One subject's test: which exercise comes next, and what those so far add up to.

It follows the anytime intelligence test of Hernández-Orallo and Dowe (2010).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from msgspec import Struct, field

from model_node.loading.experiments import Sources, resolve
from sage_core.schema.entry import TaskChoice
from sage_core.schema.experiment import Agent, Clock, Experiment, marked
from sage_core.setup import Setup
from sage_core.streams import derived_seed
from sage_core.trouble import Trouble
from sage_eval.adjusted_score import Factor, adjusted, adjusted_estimate, factor
from sage_eval.files import read_json, write_json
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
# Rewards come in runs, so stopping at a good moment can win a part of one reward. A quota of at
# least this many actions, times the exercise's number, makes that too little to matter.
_LEAST_QUOTA = 10


@dataclass(frozen=True)
class Exercise:
    """An environment to be played for `seconds`, or with None, for `quota` moves at any pace.

    Its score is the sum of the first `quota` rewards, over `quota`. That is fixed beforehand, so
    neither stopping nor a change of pace can choose which rewards count, or by how much.
    """

    number: int
    seconds: float | None
    quota: int
    setup: Setup


class ExerciseResult(Struct, frozen=True):
    """A finished exercise. `score` is V, `factor` is f, and `adjusted` is W.

    In a fixed set, `seconds` is the wall-clock time to the last move.
    A result of 0.1.0 has no `quota`, `factor` or `trouble`, and its V is by diminishing history.
    """

    task: dict[str, object]
    seed: int
    complexity: float
    cells: int
    seconds: float
    interactions: int
    score: float
    adjusted: float
    quota: int = 0
    factor: float = 1.0
    trouble: Trouble = field(default_factory=Trouble)


class AnytimeResult(Struct, kw_only=True):
    """What anytime.json holds. `aim` is the complexity that the next exercise would have.

    A `fixed` result is of the fixed set that `seed` picks, and its `aim` means nothing.
    """

    version: int = RESULT_VERSION
    subject: str
    seed: int
    privileged: bool
    fixed: bool = False
    aim: float = LOWEST_COMPLEXITY
    marks: list[ExerciseResult] = []

    @classmethod
    def read(cls, folder: Path) -> "AnytimeResult":
        missing = f"{folder}: this is no test's folder, since it has no {RESULT_FILE}"
        return read_json(folder / RESULT_FILE, cls, RESULT_VERSION, missing)

    def estimate(self, exercises: int | None = None) -> Estimate:
        """The mean score of the first so many. It has no interval until there are three.

        A subject that never acted, as when it always crashes, has no score.
        """
        if not any(played.interactions for played in self.marks[:exercises]):
            return mean_estimate([])
        scores = [played.score for played in self.marks[:exercises]]
        mean, n = mean_estimate(scores).value, len(scores)
        if n < FEWEST_EXERCISES:
            return Estimate(mean, math.nan, math.nan, n)
        spread = math.sqrt((n * float(np.var(scores)) + _DOUBT**2) / n)
        half = float(t_quantile(n)) * spread / math.sqrt(n)
        return Estimate(mean, max(mean - half, -1.0), min(mean + half, 1.0), n)

    @property
    def adjusted(self) -> Estimate:
        return adjusted_estimate(self.estimate(), [played.factor for played in self.marks])

    @property
    def complexity(self) -> float:
        """The highest in which the subject acted, or 0."""
        return max((each.complexity for each in self.marks if each.interactions), default=0.0)

    @property
    def trouble(self) -> Trouble:
        return sum((played.trouble for played in self.marks), Trouble())

    def in_words(self) -> str:
        who, done = marked(self.subject, self.privileged), len(self.marks)
        trouble = f" Trouble: {', '.join(self.trouble.phrases())}." if self.trouble else ""
        if done < FEWEST_EXERCISES:
            why = f"it takes {FEWEST_EXERCISES} exercises, and had {done}"
            return f"{who} is undecided: {why}.{trouble}"
        estimate = self.estimate()
        if not estimate.n:
            return f"{who} has no score: it made no action in {done} exercises.{trouble}"
        side = {1: "above chance", 0: "not told apart from chance", -1: "below chance"}
        reached = f"It reached complexity {rounded(self.complexity)}."
        if self.fixed:
            reached = f"The exercises are of fixed set {self.seed}."
        return (
            f"{who} scores V = {estimate} over {done} exercises, which is {side[estimate.side()]}. "
            f"Adjusted, W = {self.adjusted}. {reached}{trouble}"
        )

    def write(self, folder: Path) -> None:
        write_json(folder / RESULT_FILE, self)


class Session(ABC):
    """One subject's test, which gives each exercise and scores it into `result`."""

    def __init__(self, result: AnytimeResult, adjust: Factor) -> None:
        self.result, self._adjust = result, adjust

    @abstractmethod
    def next_exercise(self) -> Exercise: ...

    @abstractmethod
    def coming_lengths(self, exercises: int) -> list[float]:
        """Of those still to play in a test of so many: seconds, or in a fixed set, moves."""

    def finish(
        self, exercise: Exercise, rewards: Sequence[float], last_action: float, trouble: Trouble
    ) -> ExerciseResult:
        """One reward for each action, the last of them made `last_action` seconds in."""
        score = math.fsum(rewards[: exercise.quota]) / exercise.quota
        facts, experiment = exercise.setup.task.spec.facts, exercise.setup.experiment
        complexity, cells = float(facts["complexity"]), int(facts["cells"])
        weight = self._adjust(len(rewards), 1, complexity)
        played = ExerciseResult(
            task=experiment.task.plain(),
            seed=experiment.seed,
            complexity=complexity,
            cells=cells,
            seconds=last_action if exercise.seconds is None else exercise.seconds,
            interactions=len(rewards),
            score=score,
            adjusted=adjusted(score, weight),
            quota=exercise.quota,
            factor=weight,
            trouble=trouble,
        )
        self.result.marks.append(played)
        return played


class AnytimeSession(Session):
    """The adaptive test, in which each score sets the next exercise's complexity.

    The first exercise lasts `seconds`. With `neutral`, symbols are shuffled, as people need.
    `pace` is the actions a second that the first exercise expects. Unless it is `declared`, each
    later one expects the pace that the subject kept in the one before.
    """

    def __init__(
        self,
        result: AnytimeResult,
        seconds: float,
        pace: float,
        *,
        declared: bool = False,
        neutral: bool = False,
        adjust: Factor = factor,
    ) -> None:
        super().__init__(result, adjust)
        self._seconds, self._neutral = seconds, neutral
        self._pace, self._declared = pace, declared
        self._seen: set[tuple[object, object]] = set()

    def next_exercise(self) -> Exercise:
        """In an environment that this subject has not met."""
        result, number = self.result, len(self.result.marks) + 1
        for attempt in count():
            seed = derived_seed(result.seed, f"anytime/{number}/{attempt}")
            aim = min(result.aim * _NUDGE**attempt, HIGHEST_COMPLEXITY)
            setup = lambda_setup(seed, {"complexity": aim}, self._neutral, result.privileged)
            facts = setup.task.spec.facts
            if (identity := (facts["space"], facts["pattern"])) not in self._seen:
                break
        self._seen.add(identity)
        (seconds,) = self.coming_lengths(number)
        expected = math.floor(self._pace * seconds + 1e-6)
        quota = max(expected, 1 if self._declared else _LEAST_QUOTA * number)
        return Exercise(number, seconds, quota, setup)

    def coming_lengths(self, exercises: int) -> list[float]:
        coming = range(len(self.result.marks), exercises)
        return [self._seconds * LONGER_EACH_TIME**earlier for earlier in coming]

    def finish(
        self, exercise: Exercise, rewards: Sequence[float], last_action: float, trouble: Trouble
    ) -> ExerciseResult:
        played = super().finish(exercise, rewards, last_action, trouble)
        if last_action > 0 and not self._declared:
            self._pace = len(rewards) / last_action
        aim = self.result.aim * (1 + played.score / 2)
        self.result.aim = min(max(aim, LOWEST_COMPLEXITY), HIGHEST_COMPLEXITY)
        return played


def lambda_setup(seed: int, size: Mapping[str, float], neutral: bool, privileged: bool) -> Setup:
    """An exercise's Λ environment, drawn by `seed` and the task parameters in `size`."""
    # The test ends an exercise, and the episode must outlast it.
    params = {"seed": seed, **size, "steps": 10**15, "neutral": neutral, "privileged": privileged}
    experiment = Experiment(
        task=TaskChoice(name="lambda", params=params),
        seed=seed,
        clock=Clock(mode="lockstep"),
        agents=(Agent(name="subject", external=True),),
    )
    return resolve(experiment, Path(), Sources())
