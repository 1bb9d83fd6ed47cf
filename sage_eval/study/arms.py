"""Put one agent under one condition, as an experiment whose faults point into the study file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from model_node.loading.experiments import Sources, resolve
from model_node.loading.tasks import resolve_task
from model_node.simulation.checked_setup import validate
from sage_core.errors import ConfigError, KeyPath, under
from sage_core.schema.experiment import Agent, Experiment
from sage_core.setup import ResolvedTask, Setup
from sage_eval.study.agent_check import check_agents
from sage_eval.study.schema import Condition, Setting, StudyAgent
from sage_eval.study.sweeps import Label, Variant

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Choice(Generic[Parsed]):
    """A record, parsed from one variant of what the file has at `path`."""

    record: Parsed
    variant: Variant
    path: KeyPath


class ArmBuilder:
    """Builds the arms of one condition. All share `environments`, so that each is tried once."""

    def __init__(
        self,
        shared: Choice[Setting],
        condition: Choice[Condition],
        folder: Path,
        sources: Sources,
        environments: dict[str, ResolvedTask],
    ) -> None:
        self._environments = environments
        self._shared, self._condition = shared, condition
        self._folder, self._sources = folder, sources
        keys: dict[str, Any] = {"clock": shared.record.clock}
        for record in (shared.record, condition.record):
            keys |= {key: getattr(record, key) for key in record.model_fields_set}
        keys["schedule"] = shared.record.schedule + condition.record.schedule
        self._others: tuple[StudyAgent, ...] = keys.pop("others", ())
        self._keys = keys

    @property
    def task(self) -> str:
        return self._keys["task"].key if self._keys.get("task") else ""

    @property
    def labels(self) -> dict[str, Label]:
        return self._shared.variant.labels | self._condition.variant.labels

    def build(self, agent: Choice[StudyAgent], try_agent: bool) -> tuple[Setup, tuple[str, ...]]:
        """The checked setup, and the names under which the agent plays in it."""
        with self._placed(agent, 1):
            copies = self._copies(agent.record)
        with self._placed(agent, len(copies)):
            agents = [Agent.parse(each.plain()) for each in (*copies, *self._others)]
            experiment = Experiment.parse(self._keys | {"agents": agents})
            _refuse_endless(experiment)
            setup = resolve(experiment, self._folder, self._sources, self._tried(experiment))
            validate(setup)
            check_agents(setup, try_agent)
        return setup, tuple(each.name for each in copies)

    def _tried(self, experiment: Experiment) -> dict[str, ResolvedTask]:
        key = experiment.task.key
        return {key: self._environments[key]} if key in self._environments else {}

    def _copies(self, agent: StudyAgent) -> list[StudyAgent]:
        """In a task with roles, an agent that names none plays each that the others leave free."""
        if self._keys.get("task") is None:
            raise ConfigError('"task" is missing')
        choice = self._keys["task"]
        with under("task"):
            task = self._environments.get(choice.key) or resolve_task(choice, self._folder)[0]
        if task.found is not None:
            self._environments[choice.key] = task
        roles = task.spec.roles
        if agent.role is not None:
            return [agent]
        rivals = [other for other in self._others if not other.teaches]
        claimed = {other.role or other.name for other in rivals}
        free = [role for role in roles if role not in claimed]
        free = free[: len(free) - sum((each.role or each.name) not in roles for each in rivals)]
        if len(free) < 2:
            return [agent.model_copy(update={"role": free[0]}) if free else agent]
        return [agent.model_copy(update={"name": role, "role": role}) for role in free]

    @contextmanager
    def _placed(self, agent: Choice[StudyAgent], copies: int) -> Iterator[None]:
        try:
            yield
        except ConfigError as problem:
            if problem.path[:1] != ("tasks",):
                problem.path = self._in_study(problem.path, agent, copies)
                for choice in (agent, self._condition, self._shared):
                    problem.path = choice.variant.in_file(problem.path)
            raise

    def _in_study(self, path: KeyPath, agent: Choice[StudyAgent], copies: int) -> KeyPath:
        key, index = (*path, None, None)[:2]
        if key == "agents" and isinstance(index, int):
            if index < copies:
                return (*agent.path, *path[2:])
            key, path = "others", ("others", index - copies, *path[2:])
        if key == "schedule" and isinstance(index, int):
            if (index := index - len(self._shared.record.schedule)) < 0:
                return path
            written = self._condition.variant.data
            if isinstance(written, dict) and "schedule" in written:
                return (*self._condition.path, "schedule", index, *path[2:])
            place = (index,) if isinstance(written, list) else ()
            return (*self._condition.path, *place, *path[2:])
        own = key in self._condition.record.model_fields_set
        return (*self._condition.path, *path) if own else path


def may_change(setup: Setup) -> bool:
    """Whether the world is set to change after the run has begun."""
    experiment = setup.experiment
    timed = (e.at or e.every or e.when is not None for e in experiment.schedule)
    return experiment.phases is not None or any(timed)


def _refuse_endless(experiment: Experiment) -> None:
    if not experiment.has_end:
        hint = "Give episodes, ticks or seconds, as in stop: {episodes: 300}."
        raise ConfigError(
            "a study needs a stop, or its first trial would never end", ("stop",), "", hint
        )
