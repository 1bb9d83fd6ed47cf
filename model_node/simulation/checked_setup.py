"""Everything about a run that is settled before its seed matters: laws, seats and spaces."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from model_node.engines.engine_set import EngineSet
from model_node.engines.interface import Engine, Robot
from model_node.engines.parameter_names import nearest_name, sizes_of
from model_node.interventions import KINDS
from model_node.interventions.base import Intervention
from model_node.interventions.settings import settable
from model_node.language.cache import LawsCache
from model_node.language.compiler import CompiledLaws
from model_node.language.laws import Laws, SeatedTask
from model_node.language.lowering import lower
from model_node.loading.library import library_tasks
from model_node.loading.tasks import new_engine, resolve_task
from model_node.simulation.dry_run import DryRun
from model_node.world.seat import Seat
from model_node.world.slots import Slots
from model_node.world.world import World
from sage_core.agent_messages import OBSERVATION_AGE
from sage_core.errors import ConfigError, KeyPath, suggestion, under
from sage_core.expressions.checker import Scope, no_such_variable
from sage_core.native_spaces import NativeSpaces
from sage_core.scene import check_scene
from sage_core.schema.entry import Entry, TaskChoice
from sage_core.schema.experiment import Agent
from sage_core.schema.task import Measure, Role, Task
from sage_core.setup import ResolvedTask, Setup
from sage_core.variable_names import title_of

_PLANT_STAYS = "a run cannot switch to or from an outside plant"


class CheckedSetup:
    """A Setup that has been checked against its tasks. `Sources.locate` places its errors.

    From an `earlier` one of the same tasks, it takes what the engines said and the compiled laws.
    Without `must_run`, an engine need not be able to start here.
    """

    def __init__(
        self, setup: Setup, earlier: "CheckedSetup | None" = None, must_run: bool = True
    ) -> None:
        self._must_run = must_run
        self.setup, self.experiment = setup, setup.experiment
        self.agents = self.experiment.agents
        self.dt = setup.task.spec.dt
        # For environments in the caller's process, until a reset gives one.
        self.world_seed = self.experiment.seed
        if earlier and earlier.setup.tasks != setup.tasks:
            earlier = None
        # These only describe, though the first simulation takes them over if they are its own.
        engines = earlier._described_engines if earlier else self._build_engines()
        self._described_engines: dict[str, Engine] = engines
        self._unused_engines = None if earlier else engines
        self.has_engines = bool(engines)
        self.has_plant = any(engine.plant for engine in engines.values())
        if self.has_plant:
            self._check_plant()
        self.cannot = {k: why for e in engines.values() for k, why in e.cannot.items()}
        # By task, why its engine's outputs are recorded.
        self.unrepeatable = {
            key: engine.cannot.get("repeat", "the experiment has record_outputs")
            for key, engine in engines.items()
            if "repeat" in engine.cannot or self.experiment.record_outputs
        }
        # The tasks whose engines draw their own pictures.
        self.drawn_tasks = {
            key
            for key, engine in engines.items()
            if engine.can_draw and not engine.cannot.keys() & {"snapshot", "run on trial"}
        }
        key = self.experiment.task.key
        first = None if key in self.unrepeatable else engines.get(key)
        # The first task's engine parameters as built, if that engine can be run on trial.
        self.probed: dict[str, float] | None = (
            None if not first or "run on trial" in first.cannot else {**first.parameters}
        )
        if earlier and earlier.probed is not None and self.probed is not None:
            self.probed = earlier.probed  # Its engine may have run since.
        self.first_engine = first
        self.uses_threads = first is not None and first.uses_threads
        self.has_batch = first is not None and type(first).batch is not Engine.batch
        self.effects: dict[str, bool] = {}  # What those trials have found.
        self.task_warnings: list[str] | None = None
        self.not_carried: list[str] = []
        self._seated_tasks: dict[str, SeatedTask] = {}
        self.cache = LawsCache()
        self.cache.planned = [earlier.laws] if earlier else []
        by_task = {key: self._check_task(key, task) for key, task in setup.tasks.items()}
        self.laws: Laws = by_task[self.experiment.task.key]
        self.facts = [self._facts(seat, agent) for seat, agent in enumerate(self.agents)]
        self.slots = [Slots(native=self._native_spaces(agent)) for agent in self.agents]
        for seat, slots in enumerate(self.slots):
            slots.keep_for(self.laws, self.laws.senses(seat), self.laws.actuators(seat))
        # The laws at the start, and after each entry that rewrites them.
        self.versions = self.cache.planned = self._dry_run_schedule()
        for slots in self.slots:
            slots.fix(self.experiment.spare_slots, self.laws.corrected)
        self._check_phases()
        self._check_keys_apply()
        self._check_metrics()
        self._check_privileged()

    @property
    def robot(self) -> Robot | None:
        engine = self._described_engines.get(self.experiment.task.key)
        return engine.robot() if engine else None

    def __deepcopy__(self, memo: Any) -> "CheckedSetup":
        return self

    def dry_run(self, laws: Laws, slots: list[Slots], names: set[str]) -> DryRun:
        return DryRun(laws, slots, [agent.name for agent in self.agents], names, self.cache)

    def intervention(self, entry: Entry, stream: str = "") -> Intervention:
        return KINDS[entry.kind](entry, stream, self.find_task)

    def find_task(self, choice: TaskChoice) -> SeatedTask:
        """A task that the experiment names, or a YAML task of the library.

        A live entry can reach nothing else, so that no message can name code to run.
        """
        if self.has_plant:
            raise ConfigError(_PLANT_STAYS)
        if choice.key not in self._seated_tasks:
            known = [n for n, where in library_tasks().items() if str(where).endswith(".yaml")]
            if choice.name not in known:
                options = dict.fromkeys([*known, *self.setup.tasks])
                hint = suggestion(choice.name, options, "It can switch to")
                raise ConfigError(
                    f'a live entry cannot load the task "{choice.name[:60]}"', hint=hint
                )
            task, _ = resolve_task(choice, self.setup.base)
            if task.spec.engine or task.code:
                raise ConfigError(
                    f"{choice.name} has an engine, so only the schedule can switch to it"
                )
            self._check_task(choice.key, task)
        return self._seated_tasks[choice.key]

    def new_engines(self) -> EngineSet:
        """Engines that no other simulation has, not yet started."""
        # Building one can take a while, so the first caller gets those that were checked.
        built, self._unused_engines = self._unused_engines, None
        engines = self._build_engines() if built is None else built
        for key, engine in engines.items():
            versions = (laws for laws in self.versions if laws.seated.key == key)
            images = (
                s.image_in(slot, v) for v in versions for s in self.slots for slot in s.images
            )
            engine.sensed_images = {image.name for image in images if image}
        return EngineSet(engines)

    def new_world(self, engines: Mapping[str, Engine], seed: int) -> World:
        seats = [Seat(n, agent.name, self.slots[n].copy()) for n, agent in enumerate(self.agents)]
        return World(self.laws, self.cache, seats, engines, seed, self.dt)

    def compile(self) -> None:
        """Compile every version of the laws now, so that no tick has to."""
        for laws in self.versions:
            CompiledLaws.of(laws, tuple(slots.sensor_names for slots in self.slots))

    def _build_engines(self) -> dict[str, Engine]:
        engines = {}
        for key, task in self.setup.tasks.items():
            with under("tasks", key):
                if engine := new_engine(task, self.setup.base):
                    engine.rules = self.setup.rules
                    if self._must_run:
                        engine.check()
                    engines[key] = engine
        return engines

    def _check_task(self, key: str, task: ResolvedTask) -> Laws:
        engine = self._described_engines.get(key)
        is_first = key == self.experiment.task.key
        seated = SeatedTask(
            key,
            task.spec,
            tuple(self._part(agent, task.spec, is_first) for agent in self.agents),
            frozenset(seat for seat, agent in enumerate(self.agents) if agent.teaches),
            rules=self.setup.rules,
        )
        if engine:
            seated = _with_engine(seated, engine)
        if is_first:
            seated = _with_measures(seated, self.experiment.measures)
        elif self.setup.rules > 1:
            seated = self._with_own_measures(self._with_own_keys(seated))
        with self._placed(key, task.spec):
            laws = self.cache.of(seated)
            if engine:
                _check_unused(laws, engine)
            if task.spec.scene:
                with under("scene"):
                    check_scene(task.spec.scene, Scope(task.spec.name, laws.groups))
        self._seated_tasks[key] = seated
        return laws

    def _native_spaces(self, agent: Agent) -> NativeSpaces | None:
        """An agent that lists its senses or its actuators gets those, as in any other task."""
        is_plain = agent.teaches or agent.senses is not None or agent.actuators is not None
        return None if is_plain else self.laws.seated.native

    def _check_plant(self) -> None:
        clock, cause = self.experiment.clock, "an outside plant moves by itself, in real time"
        if clock.mode != "realtime":
            cause += f", so the clock cannot be {clock.mode}"
            raise ConfigError(cause, ("clock", "mode"), hint="It needs clock: realtime.")
        if clock.speed != 1:
            raise ConfigError(
                f"{cause}, so the speed cannot be {clock.speed:g}", ("clock", "speed")
            )
        if len(self.setup.tasks) > 1:
            raise ConfigError(_PLANT_STAYS, ("schedule",), on_key=True)

    def _check_keys_apply(self) -> None:
        experiment, slots = self.experiment, self.slots
        for key, is_idle, reason in (
            ("info", not any(each.native for each in slots), "no agent gets an env: task's info"),
            ("record_images", not any(each.images for each in slots), "no agent senses an image"),
            ("record_outputs", not self.has_engines, "the task has no engine"),
        ):
            if is_idle and getattr(experiment, key) not in (None, False):
                raise ConfigError(f"{key} would do nothing: {reason}", (key,), on_key=True)

    def _check_privileged(self) -> None:
        for seat, agent in enumerate(self.agents):
            if not agent.is_privileged:
                continue
            for key, engine in self._described_engines.items():
                if reason := engine.why_no_fork():
                    task = self.setup.tasks[key].spec.name
                    cause = f"a privileged agent needs a copy of the world, and {task} has none"
                    raise ConfigError(f"{cause}: {reason}", ("agents", seat))
            meters = (laws.meters.get(seat) for laws in self.versions)
            is_free = agent.step_cost is None and agent.think is None
            is_lockstep = self.experiment.clock.mode == "lockstep"
            if is_free and is_lockstep and any(meter and meter.thinking for meter in meters):
                cause = "thinking costs energy here, and the lockstep clock does not measure it"
                raise ConfigError(cause, ("agents", seat), hint="Give the agent a step_cost.")

    def _check_metrics(self) -> None:
        """Each must be a variable, or an element of one, at some point of the schedule."""
        groups = {name: each for laws in self.versions for name, each in laws.groups.items()}
        known = {*groups, *(name for laws in self.versions for name in laws.variables)}
        for index, name in enumerate(self.experiment.metrics):
            with under("metrics", index):
                if name not in known or name.startswith("_"):
                    raise no_such_variable(name, self.laws.task.name, groups)

    def _with_own_keys(self, seated: SeatedTask) -> SeatedTask:
        """The agents' own keys are written for the first task. They hold in any that they suit."""
        parts = tuple(self._part(agent, seated.task, True) for agent in self.agents)
        if parts == seated.parts:
            return seated
        try:
            return lower(replace(seated, parts=parts)).seated
        except ConfigError as error:
            self.not_carried.append(
                f"what the experiment gives its agents (senses, actuators, reward, energy) has no "
                f"effect in {seated.task.name}: {error.cause}"
            )
            return seated

    def _with_own_measures(self, seated: SeatedTask) -> SeatedTask:
        """A later task, with those of the experiment's measures that fit it."""
        for title, measure in self.experiment.measures.items():
            try:
                seated = lower(_with_measures(seated, {title: measure})).seated
            except ConfigError as error:
                where = f"the measure {title} has no value in {seated.task.name}"
                self.not_carried.append(f"{where}: {error.cause}")
        return seated

    def _part(self, agent: Agent, task: Task, with_own_keys: bool) -> Role:
        """Its role's keys, under its own."""
        own: Role = agent if with_own_keys else Role()
        if agent.teaches:
            return Role(senses=own.senses, actuators=(), reward=own.reward or 0.0)
        role = task.roles.get(agent.role or agent.name, Role())
        keys = {k: getattr(role if getattr(own, k) is None else own, k) for k in Role.model_fields}
        shared = self.experiment.energy if own is agent else None
        keys["energy"] = own.energy or shared or role.energy or task.energy
        return Role().model_copy(update=keys)

    @contextmanager
    def _placed(self, key: str, task: Task) -> Iterator[None]:
        """Point a ConfigError in a seat's part at wherever that part was written."""
        try:
            yield
        except ConfigError as problem:
            start: KeyPath = ("tasks", key)
            if problem.path[:1] == ("measures",) and problem.path[1] in self.experiment.measures:
                start = ()
            elif problem.path[:1] == ("seats",):
                seat, field = int(problem.path[1]), str(problem.path[2])
                agent, problem.path = self.agents[seat], problem.path[2:]
                role = agent.role or agent.name
                if getattr(agent, field) is not None:
                    start = ("agents", seat)
                elif field == "energy" and self.experiment.energy:
                    start = ()
                elif role in task.roles and getattr(task.roles[role], field) is not None:
                    start = (*start, "roles", role)
            problem.path = (*start, *problem.path)
            raise

    def _facts(self, seat: int, agent: Agent) -> dict[str, float | str]:
        laws = self.laws.variables.values()
        parameters = {law.name: law.constant for law in laws if law.kind == "parameter"}
        known = parameters | self.laws.task.facts
        told = [name for name in agent.told if name != OBSERVATION_AGE]
        for name in told:
            if name not in known:
                hint = suggestion(name, [OBSERVATION_AGE, *known], "It can be told")
                cause = f'{self.laws.task.name} has no fact "{name}"'
                raise ConfigError(cause, ("agents", seat, "told"), name, hint)
        return {name: known[name] for name in told}

    def _dry_run_schedule(self) -> list[Laws]:
        """Entries may be written in any order, so one that fails is tried again after the rest."""
        schedule = self.experiment.schedule
        for number, entry in enumerate(schedule):
            if entry.cancel is not None:
                hint = "Give the other entry a name, and write undo: NAME."
                cause, path = "only a live entry can cancel", ("schedule", number, "cancel")
                raise ConfigError(cause, path, hint=hint, on_key=True)
        dry_run = self.dry_run(self.laws, self.slots, {e.name for e in schedule if e.name})
        waiting: Sequence[tuple[int, Entry]] = list(enumerate(schedule))
        while waiting:
            failed = dict(waiting)
            for number, entry in waiting:
                with suppress(ConfigError):
                    dry_run.admit(self.intervention(entry))
                    del failed[number]
            if len(failed) == len(waiting):
                number, entry = waiting[0]
                with under("schedule", number):
                    dry_run.admit(self.intervention(entry))
            waiting = list(failed.items())
        return dry_run.versions

    def _check_phases(self) -> None:
        phases = self.experiment.phases
        if phases is None:
            return
        seen: dict[frozenset[tuple[str, float]], str] = {}
        for phase in ("train", "test"):
            for number, variant in enumerate(getattr(phases, phase)):
                with under("phases", phase, number):
                    values = settable(self.laws, variant)
                    for name in values:
                        if self.laws.variables[name].kind != "parameter":
                            raise ConfigError(f'a variant sets parameters, and "{name}" is not one')
                    usual = self.laws.variables
                    changes = frozenset((n, v) for n, v in values.items() if v != usual[n].constant)
                    if seen.setdefault(changes, phase) != phase:
                        raise ConfigError("this test variant is also a training variant")


def _with_engine(seated: SeatedTask, engine: Engine) -> SeatedTask:
    # A task that an earlier release stored may lack some.
    parameters = (name for name in engine.parameters if title_of(name) in seated.task.variables)
    return replace(
        seated,
        engine_reads=tuple(engine.reads),
        engine_writes=tuple(engine.writes),
        engine_parameters=tuple(parameters),
        native=engine.native.spaces if engine.native else None,
        engine_least=engine.least,
        engine_fixed=engine.fixed,
        engine_actuators=engine.actuators,
        engine_whole=engine.whole,
        engine_sizes=sizes_of(engine.parameters) | {**engine.sizes},
        engine_returns_floats=engine.returns_floats,
    )


def _check_unused(laws: Laws, engine: Engine) -> None:
    """A variable with a law may be there only to be plotted, so its name must be a near miss."""
    used = laws.read | laws.engine_writes
    for title, variable in laws.task.variables.items():
        if variable.observable or variable.image or not used.isdisjoint(laws.groups[title]):
            continue
        if variable.parameter is not None or nearest_name(title, engine.parameters):
            with under("variables", title):
                engine.check_unused(title)


def _with_measures(seated: SeatedTask, measures: Mapping[str, Measure]) -> SeatedTask:
    if not measures:
        return seated
    return seated.with_task(measures={**seated.task.measures, **measures})


def validate(setup: Setup) -> None:
    """Raise a ConfigError, for `Sources.locate` to place, if the experiment cannot run."""
    CheckedSetup(setup)
