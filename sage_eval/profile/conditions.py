"""Turn a suite into the experiments of one agent's trials."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from model_node.loading.experiments import Sources, load, resolve
from model_node.loading.library import library_tasks, moved_environment
from model_node.simulation.checked_setup import CheckedSetup, validate
from sage_core.document import Document
from sage_core.errors import ConfigError, InputError, in_words, suggestion, under
from sage_core.schema.entry import Entry, TaskChoice
from sage_core.schema.experiment import Agent, Experiment
from sage_core.schema.fields import Interval
from sage_core.schema.record import Record
from sage_core.setup import Setup
from sage_eval.batch.code_files import matching_files
from sage_eval.profile.placeholders import filled, meanings
from sage_eval.profile.suite import Suite, load_suite

SENSORS = "sensors"
MOST_SENSORS = 16
RANDOM = Agent(use="random")
# A sensor is hidden, and retention is watched, for this share of a trial's usual length.
_SHORT_PHASE = 0.25
_OWN_TIMING = ("at", "when", "until", "every")
_LATER_ENTRY_KEYS = ("ranges", "cancel")
_INHERITED = ("task", "energy", "spare_slots", "measures", "info")


class _Thinking(Record):
    think: Interval


@dataclass(frozen=True)
class Choices:
    """What replaces the suite's own task and length, and which of its parts are wanted.

    `files` are added to the suite's. `measure` is judged in place of the return.
    """

    task: str | None = None
    ticks: int | None = None
    only: Sequence[str] = ()
    files: Sequence[str] = ()
    measure: str | None = None


class Conditions:
    """A suite fitted to a task: the source of every trial's experiment.

    Every part of the suite is checked on building. A part that does not fit is an error,
    unless the suite's task was replaced: then `skipped` has it, with the reason.

    `doses` has the doses of each dimension that fits, and `files` the suite's, as paths from here.
    """

    def __init__(self, suite: str | Path, choices: Choices) -> None:
        self.suite, self._document, self._folder = load_suite(suite)
        self.files = [*self._listed_files(), *choices.files]
        for pattern in choices.files:
            matching_files(pattern, Path())
        self.ticks = choices.ticks or self.suite.ticks
        self._base = _base(self.suite, self._document, self._folder, choices.task)
        self._laws = CheckedSetup(self._base).laws
        self.task, self.dt = self._base.task.spec.name, self._base.task.spec.dt
        self.measure, measures = choices.measure, self._laws.task.measures
        if self.measure is not None and self.measure not in measures:
            hint = suggestion(self.measure, ["return", *measures], "The scores are")
            raise InputError(f'{self.task} has no measure "{self.measure}". {hint}')
        self.doses: dict[str, tuple[float, ...]] = {}
        self.novelties: list[str] = []
        self.skipped: dict[str, str] = {}
        self._tasks = dict(self._base.tasks)
        self._lenient = choices.task is not None or self.measure is not None
        wanted = self._wanted(choices.only)
        for name in self.suite.dimensions:
            if name in wanted:
                with self._fitting("dimensions", name):
                    self.doses[name] = self._checked_doses(name)
        for name in self.suite.novelties:
            if name in wanted:
                with self._fitting("novelties", name):
                    validate(self.novel(RANDOM, name))
                    self.novelties.append(name)
        self.sensors = self._sensor_names() if SENSORS in wanted else []

    @property
    def world(self) -> dict[str, Any]:
        """All that makes the clean task what it is, to tell whether two profiles shared it."""
        left_out = {"scene", "description", "measures"}
        spec = self._base.task.spec.model_dump(mode="json", exclude=left_out)
        kept = self._base.experiment.model_dump(mode="json", include={"schedule", "energy"})
        clips = {"clip_actions": True} if self._clips_actions else {}
        if self.measure:
            kept["measure"] = self._laws.task.measures[self.measure].plain()
        return _as_first_released({"task": spec, **kept, **clips})

    def describe(self) -> str:
        suite = self.suite
        lines = [
            f"Suite {suite.name}, edition {suite.edition}: {self.ticks:,} ticks of {self.task}."
        ]
        lines += [
            f"  {name}: from {self.label(name, doses[0])} to {self.label(name, doses[-1])}"
            for name, doses in self.doses.items()
        ]
        lines += [f"Novelties: {in_words(self.novelties)}.", f"Sensors: {in_words(self.sensors)}."]
        return "\n".join(lines)

    def label(self, name: str, dose: float) -> str:
        with under("label"):
            return str(filled(self.suite.dimensions[name].label, meanings(self._laws, dose)))

    def has_own_task(self, name: str) -> bool:
        return self.suite.dimensions[name].task is not None

    def varies_with_seed(self, name: str) -> bool:
        return self.suite.dimensions[name].mentions("$some_sensors")

    def clean(self, agent: Agent, name: str | None = None) -> Setup:
        """The unharmed task: the profile's, or that of the dimension called `name`."""
        if name is None:
            return self._setup(agent, {}, self.ticks)
        return self.dosed(agent, name, self.suite.dimensions[name].clean or 0.0)

    def dosed(self, agent: Agent, name: str, dose: float, seed: int = 0) -> Setup:
        dimension = self.suite.dimensions[name]
        given = dimension.model_fields_set - {"doses", "label", "clean"}
        template = {key: getattr(dimension, key) for key in sorted(given)}
        return self._setup(agent, filled(template, meanings(self._laws, dose, seed)), self.ticks)

    def novel(self, agent: Agent, name: str) -> Setup:
        """It learns in peace, has as long again with the novelty, and then a while without."""
        entries = filled(self.suite.novelties[name], meanings(self._laws))
        timing = {"at": {"tick": self.ticks}, "until": {"tick": 2 * self.ticks}}
        for index, entry in enumerate(entries):
            if not isinstance(entry, dict):
                raise ConfigError("a novelty is a schedule entry, or a list of them", (index,))
            for key in _OWN_TIMING:
                if key in entry:
                    cause = "the profile times a novelty itself"
                    raise ConfigError(cause, (index, key), on_key=True)
        schedule = [entry | timing for entry in entries]
        return self._setup(agent, {"schedule": schedule}, round((2 + _SHORT_PHASE) * self.ticks))

    def blinded(self, agent: Agent, sensor: str) -> Setup:
        """It learns with every sensor, and then loses this one."""
        schedule = [{"at": {"tick": self.ticks}, "hide": [sensor]}]
        return self._setup(agent, {"schedule": schedule}, round((1 + _SHORT_PHASE) * self.ticks))

    def _setup(self, agent: Agent, keys: dict[str, Any], ticks: int) -> Setup:
        base, think = self._base.experiment, keys.pop("think", None)
        fixed: dict[str, Any] = {"clock": "lockstep", "stop": {"ticks": ticks}}
        if "task" not in keys:
            fixed |= {key: value for key, value in base.plain().items() if key in _INHERITED}
        if self._clips_actions:
            fixed["clip_actions"] = True
        experiment = Experiment.parse(fixed | keys)
        task, schedule = experiment.task, _scheduled_from(self._folder, experiment.schedule)
        other_tasks = "task" in keys or any(entry.task for entry in schedule)
        if self.measure and other_tasks:
            raise ConfigError(f"it has a task of its own, and {self.measure} is of {self.task}")
        if "task" in keys:
            task = _from(self._folder, task)
        else:
            schedule = _scheduled_from(self._base.base, base.schedule) + schedule
        experiment = experiment.model_copy(
            update={"task": task} | ({"schedule": schedule} if schedule else {})
        )
        setup = resolve(experiment, Path(), Sources(), self._tasks)
        self._tasks |= setup.tasks
        named = {experiment.task.key, *(e.task.key for e in experiment.schedule if e.task)}
        setup = setup.model_copy(update={"tasks": {k: setup.tasks[k] for k in sorted(named)}})
        seat: dict[str, Any] = {"name": "agent", "role": setup.experiment.agents[0].role}
        if think is not None:
            period = _Thinking.parse({"think": think}).think
            seat["think"] = period.amount * (setup.task.spec.dt if period.in_ticks else 1)
        return setup.changed(agents=(agent.model_copy(update=seat),))

    @property
    def _clips_actions(self) -> bool:
        return self.suite.clip_actions or self._base.experiment.clip_actions

    def _listed_files(self) -> list[str]:
        files: list[Path] = []
        with self._document.locate():
            for index, pattern in enumerate(self.suite.files):
                with under("files", index):
                    files += matching_files(pattern, self._folder)
        return [os.path.relpath(file) for file in files]

    def _wanted(self, only: Sequence[str]) -> set[str]:
        known = [*self.suite.dimensions, *self.suite.novelties, *[SENSORS] * self.suite.sensors]
        for name in only:
            if name not in known:
                hint = suggestion(name, known, "It has")
                raise InputError(f'the suite {self.suite.name} has no "{name}". {hint}')
        return set(only or known)

    def _checked_doses(self, name: str) -> tuple[float, ...]:
        doses = self.suite.dimensions[name].doses
        if self.varies_with_seed(name):
            doses = tuple(dict.fromkeys(min(dose, len(self._laws.senses(0))) for dose in doses))
        self.label(name, doses[0])
        if self.has_own_task(name):
            validate(self.clean(RANDOM, name))
        setups = [self.dosed(RANDOM, name, dose) for dose in doses]
        validate(setups[0])
        validate(setups[-1])
        return doses

    def _sensor_names(self) -> list[str]:
        """Each one or, if they are many, each vector as a whole."""
        names = self._laws.senses(0)
        if len(names) > MOST_SENSORS:
            names = list(dict.fromkeys(name.partition("[")[0] for name in names))
        if len(names) > MOST_SENSORS:
            reason = f"only the first {MOST_SENSORS} of {len(names)} were tried"
            self.skipped["the other sensors"] = reason
        return names[:MOST_SENSORS]

    @contextmanager
    def _fitting(self, section: str, name: str) -> Iterator[None]:
        with self._document.locate():
            try:
                yield
            except ConfigError as problem:
                if self._lenient and not problem.token.startswith("$"):
                    self.skipped[name] = problem.cause
                    return
                inner = problem.path
                if section == "novelties" and inner[:1] == ("schedule",):
                    inner = inner[1:]
                problem.path = (section, name, *inner)
                raise


def _as_first_released(world: dict[str, Any]) -> dict[str, Any]:
    """Without the unused keys that came after 0.1.0, so that its profiles stay comparable."""

    def pruned(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        unused = [key for key in _LATER_ENTRY_KEYS if value.get(key) in (None, {})]
        return {key: pruned(inner) for key, inner in value.items() if key not in unused}

    task = dict(world["task"])
    task["gazebo"] = engine = task.pop("engine")
    if engine and engine["name"] == "gazebo":
        unmapped = dict.fromkeys(("position", "velocity", "force"))
        joints = {name: unmapped | joint for name, joint in engine["joints"].items()}
        task["gazebo"] = {"world": engine.get("world"), "sdf": engine.get("sdf"), "joints": joints}
    return world | {"task": task, "schedule": [pruned(entry) for entry in world["schedule"]]}


def _base(suite: Suite, document: Document, folder: Path, task: str | None) -> Setup:
    """The clean task. An experiment may stand for it, and gives its schedule and energy too."""
    if task is None:
        sources = Sources(document)
        with sources.locate():
            setup = resolve(Experiment(task=_from(folder, suite.task)), Path(), sources)
    else:
        setup, sources = load(task)
        if setup.base != Path.cwd():
            choice = _from(setup.base, setup.experiment.task)
            tasks = setup.tasks | {choice.key: setup.task}
            setup = setup.changed(task=choice).model_copy(update={"tasks": tasks})
    if len(roles := setup.task.spec.roles) > 1:
        cause = f"{setup.task.spec.name} has {len(roles)} roles, and a profile is of one agent"
        raise InputError(f"{cause}. Give a task with one, or compare teams with a study.")
    role = next(iter(roles), None)
    setup = setup.changed(agents=(RANDOM.model_copy(update={"role": role}),))
    with sources.locate():
        validate(setup)
    return setup


def moved_task(name: str, folder: Path, move: Callable[[str], str]) -> str:
    """With another path for its file, if it has one."""
    is_file = os.path.isfile(folder / name) and name not in library_tasks()
    return move(name) if is_file else moved_environment(name, move)


def _from(folder: Path, choice: TaskChoice) -> TaskChoice:
    """The same task, found from any folder."""
    name = moved_task(choice.name, folder, lambda file: str((folder / file).resolve()))
    return choice if name == choice.name else choice.model_copy(update={"name": name})


def _scheduled_from(folder: Path, schedule: tuple[Entry, ...]) -> tuple[Entry, ...]:
    return tuple(
        entry.model_copy(update={"task": _from(folder, entry.task)}) if entry.task else entry
        for entry in schedule
    )
