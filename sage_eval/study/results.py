"""Read a study's folder, finished or not."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sage_core.errors import InputError, suggestion
from sage_core.journal import EpisodeEnd, Event
from sage_eval.batch.job import fingerprint
from sage_eval.batch.outcome import Outcome
from sage_eval.batch.store import STORE_FILE, Store
from sage_eval.payoffs import Payoffs
from sage_eval.study.arm_judge import ArmJudge
from sage_eval.study.manifest import Arm, Manifest
from sage_eval.study.verdicts import Verdict

SCORES = ("mean_return", "final_return", "test_return", *Payoffs.__struct_fields__)


@dataclass(frozen=True)
class TrialResult:
    """One trial. Where the agent played several seats, its figures are their mean.

    Episodes that were cut short are in `outcome` and in the totals, and in nothing else.
    """

    arm: Arm
    seed: int
    outcome: Outcome

    @property
    def name(self) -> str:
        return trial_name(self.arm, self.seed)

    @cached_property
    def returns(self) -> np.ndarray:
        return self.by_episode("score")

    @property
    def changes(self) -> list[Event]:
        """What was fired or undone, and the start of a test phase, after the run's first tick."""
        kinds = ("fired", "undone", "phase")
        return [event for event in self._counted.events if event.kind in kinds and event.tick > 0]

    @property
    def novelty_reports(self) -> list[Event]:
        seats = self.arm.seats
        return [e for e in self._counted.events if e.kind == "novelty" and e.agent in seats]

    def by_episode(self, field: str) -> np.ndarray:
        """A field of `EpisodeEnd`, such as ticks, decisions or energy."""
        return self._by_episode(self._counted, field)

    def total(self, field: str) -> float:
        """The sum of such a field over all that was played."""
        return float(self._by_episode(self.outcome, field).sum())

    @cached_property
    def measures(self) -> dict[str, np.ndarray]:
        """The values of each measure, in the episodes that have it."""
        found: dict[str, list[float]] = {}
        for end in self._first_seats_episodes:
            for name, value in end.measures.items():
                found.setdefault(name, []).append(value)
        return {name: np.array(values) for name, values in found.items()}

    def scored_by(self, measure: str | None) -> "TrialResult":
        """The same trial, whose `returns` are that measure's values."""
        return replace(self, outcome=self.outcome.scored_by(measure)) if measure else self

    def scores(self) -> dict[str, float]:
        """Each of SCORES, or NaN where there is none, and `mean_NAME` for each of its measures.

        The final return is the last tenth's.
        """
        returns, tested = self.returns, [end.phase == "test" for end in self._first_seats_episodes]
        paid = [each for name, each in self.outcome.payoffs.items() if name in self.arm.seats]
        scores = {
            "mean_return": _mean(returns),
            "final_return": _mean(returns[-math.ceil(returns.size / 10) :]),
            "test_return": _mean(returns[np.array(tested, dtype=bool)]),
        } | {name: _mean([getattr(p, name) for p in paid]) for name in Payoffs.__struct_fields__}
        return scores | {mean_of(name): _mean(values) for name, values in self.measures.items()}

    @cached_property
    def _counted(self) -> Outcome:
        return self.outcome.counted()

    @property
    def _first_seats_episodes(self) -> list[EpisodeEnd]:
        return [end for end in self._counted.episodes if end.agent == self.arm.seats[0]]

    def _by_episode(self, outcome: Outcome, field: str) -> np.ndarray:
        seats = self.arm.seats
        values = [getattr(end, field) for end in outcome.episodes if end.agent in seats]
        return np.asarray(np.array(values, dtype=float).reshape(-1, len(seats)).mean(axis=1))


class Results:
    """The trials of the study last run in `folder`. Each is read when asked for, and not kept.

    An arm ends at the trial that decided its requirements. Later ones may be in the store, by the
    chance of how many ran at once, and are left out.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.manifest = Manifest.read(self.folder)
        if not (self.folder / STORE_FILE).is_file():
            raise InputError(f"{self.folder / STORE_FILE} is missing, and the trials with it")
        self._store = Store(self.folder)
        self._arms = {(arm.agent, arm.condition): arm for arm in self.manifest.arms}
        self._judges: dict[tuple[str, str], ArmJudge] = {}
        self.agents = list(dict.fromkeys(agent for agent, _ in self._arms))
        self.conditions = list(dict.fromkeys(condition for _, condition in self._arms))

    def __enter__(self) -> "Results":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def __iter__(self) -> Iterator[TrialResult]:
        """Every trial that has run, failed ones too, by agent, condition and seed."""
        for agent, condition in self._arms:
            yield from self.trials(agent, condition, failed_too=True)

    def arm(self, agent: str, condition: str) -> Arm:
        if (agent, condition) not in self._arms:
            _check_known("agent", agent, self.agents)
            _check_known("condition", condition, self.conditions)
        return self._arms[agent, condition]

    def seeds(self, agent: str, condition: str) -> tuple[int, ...]:
        """The study's, or the first of them if those decided the arm's requirements."""
        return self._judge(agent, condition).seeds

    def verdicts(self) -> list[Verdict]:
        """One for each arm and requirement."""
        return [verdict for arm in self._arms for verdict in self._judge(*arm).verdicts()]

    def trials(self, agent: str, condition: str, failed_too: bool = False) -> Iterator[TrialResult]:
        """The stored trials of one arm, without the failed ones unless they are asked for."""
        arm = self.arm(agent, condition)
        for seed in self.seeds(agent, condition):
            outcome = self._store.get(fingerprint(arm.family, seed))
            if outcome and (failed_too or not outcome.failed):
                yield TrialResult(arm, seed, outcome)

    def returns(self, agent: str, condition: str) -> np.ndarray:
        """A row for each of the study's seeds, and a column an episode. NaN where there is none."""
        runs = {trial.seed: trial.returns for trial in self.trials(agent, condition)}
        longest = max(map(len, runs.values()), default=0)
        table = np.full((len(self.manifest.seeds), longest), np.nan)
        for row, seed in zip(table, self.manifest.seeds, strict=True):
            row[: len(runs.get(seed, ()))] = runs.get(seed, ())
        return table

    def random_trials(self, condition: str) -> Iterator[TrialResult]:
        """The random agent under this condition, if the study has it or needed it for a floor."""
        if floor := self.manifest.floors.get(condition):
            arms = [self._arms[agent, condition] for agent in self.agents]
            arm = next((arm for arm in arms if arm.family == floor.family), arms[-1])
            seeds = self.seeds(arm.agent, condition) if arm.family == floor.family else floor.seeds
            for seed in seeds:
                outcome = self._store.get(fingerprint(floor.family, seed))
                if outcome and outcome.counted().episodes:
                    yield TrialResult(arm, seed, outcome)

    def _judge(self, agent: str, condition: str) -> ArmJudge:
        arm = self.arm(agent, condition)
        if (agent, condition) not in self._judges:
            judge = self._judges[agent, condition] = ArmJudge(self.manifest, arm)
            judge.catch_up(lambda seed: self._store.get(fingerprint(arm.family, seed)))
        return self._judges[agent, condition]


def mean_of(measure: str) -> str:
    """The name of a measure's score, and of its column in results.csv."""
    return f"mean_{measure}"


def trial_name(arm: Arm, seed: int) -> str:
    return f"{arm.agent}/{arm.condition}/{seed}"


def _check_known(kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise InputError(f'no {kind} is called "{name}". {suggestion(name, known, "It has")}')


def _mean(values: np.ndarray | list[float]) -> float:
    return float(np.mean(values)) if len(values) else math.nan
