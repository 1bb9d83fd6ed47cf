"""The trials that measure transfer, and running them."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from model_node.loading.experiments import Sources, resolve
from model_node.simulation.checked_setup import validate
from sage_core.errors import ConfigError, InputError
from sage_core.schema.entry import TaskChoice
from sage_core.schema.experiment import Agent, Experiment
from sage_core.setup import Setup
from sage_core.trouble import Trouble
from sage_eval.adaptation import WINDOW
from sage_eval.batch import Batch, Job, Outcome
from sage_eval.complexity.measure import Complexity, complexity_if_known
from sage_eval.study.agent_check import check_agents

MOST_TASKS = 8
_EVERY_ORDER_UP_TO = 3

TaskOrder = tuple[int, ...]


@dataclass(frozen=True)
class TaskSequence:
    """The tasks in `order`, and then a few episodes of the task `revisit`.

    Each earlier task is revisited in a trial of its own, or one visit would teach the next.
    """

    order: TaskOrder
    revisit: int


@dataclass
class TransferTrials:
    """One agent's trials over several tasks, and their results.

    `returns` and `random` fill as trials finish: each episode's return, by sequence and seed.
    `failures` are counted by cause, and `logs` has what the first trial of each printed.
    """

    agent: Agent
    tasks: Sequence[TaskChoice]
    episodes: int
    files: Sequence[str] = ()
    clip_actions: bool = False
    returns: dict[TaskSequence, dict[int, np.ndarray]] = field(default_factory=dict)
    random: dict[int, dict[int, np.ndarray]] = field(default_factory=dict)
    failures: Counter[str] = field(default_factory=Counter)
    logs: dict[str, str] = field(default_factory=dict)
    trouble: Trouble = field(default_factory=Trouble)

    def __post_init__(self) -> None:
        if not 2 <= len(self.tasks) <= MOST_TASKS:
            raise InputError(f"transfer takes from 2 to {MOST_TASKS} tasks, not {len(self.tasks)}")
        for name in self.names:
            if self.names.count(name) > 1:
                raise InputError(f"{name} is given twice")
        sources = Sources()
        self._jobs: list[tuple[TaskSequence | int, Job]] = []
        self._alone: list[Setup] = []
        for number, task in enumerate(self.tasks):
            alone = self._checked(self.names[number], Agent(use="random"), [task], sources)
            self._alone.append(alone)
            self._jobs.append((number, Job.of(alone, data_files=self.files)))
        for order in orders(len(self.tasks)):
            for revisit in order[:-1]:
                visits = [self.tasks[number] for number in (*order, revisit)]
                setup = self._checked(self.path(order), self.agent, visits, sources)
                self._jobs.append(
                    (TaskSequence(order, revisit), Job.of(setup, data_files=self.files))
                )

    @property
    def names(self) -> list[str]:
        return [task.title for task in self.tasks]

    def complexities(self) -> list[Complexity | None]:
        return [complexity_if_known(setup)[0] for setup in self._alone]

    def path(self, order: TaskOrder) -> str:
        return " → ".join(self.names[number] for number in order)

    def count(self, seeds: int) -> int:
        return seeds * len(self._jobs)

    def trouble_in_words(self) -> list[str]:
        """Sentences to show beside the measures."""
        said = [f"Trouble: {'; '.join(self.trouble.phrases())}."] if self.trouble else []
        if self.trouble.refused_actions:
            said.append("A refused action has no effect. --clip-actions brings it into range.")
        return said

    def run(self, batch: Batch, seeds: int, deadline: float = math.inf) -> Iterator[int]:
        """Seed by seed, so that stopping early leaves whole seeds. Yields the failures so far."""
        waiting = (
            ((tag, seed), job.with_seed(seed)) for seed in range(seeds) for tag, job in self._jobs
        )
        for (tag, seed), outcome, _ in batch.run(waiting, deadline):
            self._note(tag, seed, outcome)
            yield self.failures.total()

    def _note(self, tag: TaskSequence | int, seed: int, outcome: Outcome) -> None:
        returns, error = [end.score for end in outcome.counted().episodes], outcome.error
        if isinstance(tag, TaskSequence):
            self.trouble += outcome.trouble
        if isinstance(tag, TaskSequence) and len(returns) < self.episodes * len(tag.order) + WINDOW:
            error = error or "the agent returned before the last task"
        if error:
            self.failures[error] += 1
            self.logs.setdefault(error, outcome.log)
        elif isinstance(tag, TaskSequence):
            self.returns.setdefault(tag, {})[seed] = np.array(returns)
        else:
            self.random.setdefault(tag, {})[seed] = np.array(returns)

    def _checked(
        self, title: str, agent: Agent, visits: list[TaskChoice], sources: Sources
    ) -> Setup:
        schedule = [
            {"at": {"episode": place * self.episodes}, "task": task}
            for place, task in enumerate(visits)
        ]
        length = self.episodes * (len(visits) - 1) + WINDOW if visits[1:] else self.episodes
        keys: dict[str, Any] = {
            "task": visits[0],
            "schedule": schedule[1:],
            "stop": {"episodes": length},
        }
        if self.clip_actions:
            keys["clip_actions"] = True
        agents = [agent.model_copy(update={"name": "agent"})]
        try:
            with sources.locate():
                experiment = Experiment.parse(keys | {"clock": "lockstep", "agents": agents})
                setup = resolve(experiment, Path(), sources)
                if len(setup.task.spec.roles) > 1:
                    raise ConfigError("it has several roles, and transfer is of one agent")
                validate(setup)
                check_agents(setup)
        except ConfigError as problem:
            culprit = agent.name if problem.path[:1] == ("agents",) else title
            raise InputError(f"{culprit}: {problem}") from None
        return setup


def orders(tasks: int) -> list[TaskOrder]:
    """All of them or, for many tasks, each rotation and its reverse. Each task is first in some."""
    if tasks <= _EVERY_ORDER_UP_TO:
        return list(itertools.permutations(range(tasks)))
    rotations = [tuple((start + step) % tasks for step in range(tasks)) for start in range(tasks)]
    return rotations + [order[::-1] for order in rotations]
