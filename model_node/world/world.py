"""The state of a task, moved on a tick at a time through whatever interventions are in force."""

import copy
import math
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, Protocol

from model_node.engines.interface import UNSEEDED, Diverged, Engine
from model_node.language.cache import LawsCache
from model_node.language.compiler import CompiledLaws
from model_node.language.laws import Laws, SeatedTask
from model_node.world.seat import Seat
from model_node.world.slots import as_actuator
from model_node.world.stages import Column, Limit, Lock, Pixels, Stage, why_unfit
from sage_core.agent_messages import Actuator
from sage_core.errors import RunError
from sage_core.journal import TRUNCATED
from sage_core.streams import STRIDE, derived_seed, episode_start, stream_key

# Not math.inf: comparing a tick with an int is faster, and this one is out of any run's reach.
NEVER = 2**60


class Change(Protocol):
    """An intervention in force, as the world needs to know it."""

    rewrites_laws: bool
    only_pins: bool

    def amend(self, seated: SeatedTask) -> SeatedTask: ...

    def install(self, world: "World") -> None: ...

    def pin(self, world: "World") -> None: ...


class World:
    """A task's state, with its sense and actuator channels.

    The laws and channels are always rebuilt from `changes`, so any one can be taken away.
    """

    def __init__(
        self,
        laws: Laws,
        cache: LawsCache,
        seats: list[Seat],
        engines: Mapping[str, Engine],
        seed: int,
        dt: float,
    ) -> None:
        self._cache = cache
        self.seats, self.engines, self.seed, self.dt = seats, engines, seed, dt
        self.changes: list[Change] = []
        # How often the channels have been built.
        self.builds = 0
        self.episode, self.step, self.position = -1, 0, 0
        self.last_step = NEVER
        self.running = False
        # Whether `last_step` cut the episode off before the task would have ended it.
        self.stopped_short = False
        self.images: dict[str, Pixels] = {}
        # The tasks whose native engines have had their one seed.
        self.seeded: set[str] = set()
        # A parameter's value: the task's, under `overrides`, under the `pins` of interventions.
        self.overrides: dict[str, float] = {}
        self.pins: dict[str, float] = {}
        self.action_stages: list[Stage] = []
        self.dynamics_stages: list[Stage] = []
        self.locked: dict[str, float] = {}
        self.inverted: set[str] = set()
        self._base = self.laws = laws
        self._busy_seats: list[Seat] = []
        # Values for states, which wait for the next episode.
        self.at_start: dict[str, float] = {}
        self.state = [0.0] * len(laws.variables)
        self.held = [law.default for law in laws.manipulables]
        # Actions on slots whose variables are not manipulable yet, in case they become so.
        self.early: dict[str, float] = {}
        # The values of its parameters that the engine was last given.
        self.passed: tuple[float, ...] = ()
        self._load(laws)
        self.install_changes()

    @property
    def changes_only_senses(self) -> bool:
        """Whether all that is in force, if anything, is in the channels of sensed numbers."""
        moves_otherwise = self.action_stages or self.dynamics_stages or self.pins
        is_as_built = self.laws is self._base and not moves_otherwise
        return not self.changes or (is_as_built and all(seat.only_numbers for seat in self.seats))

    def begin(self, episode: int, state: Mapping[str, float]) -> None:
        """Every variable takes its first value. `sense` must follow."""
        self.episode, self.step, self.position = episode, 0, episode_start(episode)
        self.reset_actuators()
        for stage in self.action_stages + self.dynamics_stages:
            stage.restart()
            stage.prime(self.defaults)
        for seat in self.seats:
            seat.restart()
        self.running, self.stopped_short = True, False
        keep: Container[int] = ()
        if state or self.at_start:
            given, self.at_start = self.at_start | {**state}, {}
            keep = {self.laws.index[name] for name in given if name in self.laws.index}
            self.write(given)
        self._initialise(keep, self.engine is not None)

    def reset_actuators(self) -> None:
        """Every actuator goes back to its default."""
        self.held, self.early = self.defaults[:], {}

    def sense(self) -> None:
        """The senses at an episode's start; `tick` takes care of the later ones."""
        for seat in self._busy_seats:
            seat.filter(self.images, self.position, 0, 0)

    def tick(self) -> int:
        """Returns the TERMINATED and TRUNCATED bits."""
        actions, step, advance = self.held, self.step, self.compiled.advance
        self.position += STRIDE
        if self.action_stages:
            actions = actions[:]
            for stage in self.action_stages:
                stage.apply(actions, self.position, step)
        try:
            ended = advance(self, self.state, actions, step + 0.0)
        except Exception as error:
            raise self._failure(error, step + 1) from error
        self.step = step = step + 1
        if step >= self.last_step or step >= self.max_steps:
            self.stopped_short = not ended and step < self.max_steps
            ended |= TRUNCATED
        for seat in self._busy_seats:
            seat.filter(self.images, self.position, step, ended)
        return ended

    def skip(self, ticks: int) -> None:
        """So many ticks have gone by in the engine alone."""
        self.step += ticks
        self.position += ticks * STRIDE

    @contextmanager
    def senses_kept(self) -> Iterator[None]:
        """Meanwhile nothing goes through the seats' channels, and they keep what they sense."""
        sensed, busy, self._busy_seats = [seat.sensed for seat in self.seats], self._busy_seats, []
        try:
            yield
        finally:
            self._busy_seats = busy
            for seat, values in zip(self.seats, sensed, strict=True):
                seat.sensed = values

    def fail_tick(self) -> int:
        """In place of a tick that has no value: nothing moves, and the episode is over."""
        self.step += 1
        for seat in self.seats:
            seat.reward = seat.feedback = 0.0
        return TRUNCATED

    def copy(self, engines: Mapping[str, Engine], *others: Any) -> tuple["World", Any]:
        """A copy that runs on these engines, with copies of `others` that point into it."""
        replaced: dict[int, Any] = {id(own): engines[key] for key, own in self.engines.items()}
        return copy.deepcopy((self, others), replaced)

    def fork(self, seed: int) -> "World":
        """A copy with draws of its own, in which nobody senses and nothing more can be changed."""
        twin = copy.copy(self)
        # Every draw is a hash of its position, so another position has other draws.
        twin.seed, twin.position, twin.last_step = seed, seed, NEVER
        twin.state, twin.held, twin.images = self.state[:], self.held[:], dict(self.images)
        twin.seats, twin._busy_seats = [copy.copy(seat) for seat in self.seats], []
        twin.changes, twin.engines, twin.at_start, twin._cache = [], {}, {}, LawsCache()
        twin.action_stages, twin.dynamics_stages = [], []
        if self.action_stages or self.dynamics_stages:
            stages = copy.deepcopy((self.action_stages, self.dynamics_stages))
            twin.action_stages, twin.dynamics_stages = stages
        twin.engine = self.engine.fork(derived_seed(seed, "engine")) if self.engine else None
        return twin

    def charge(self, seat: Seat, thought: float) -> None:
        """The energy for one decision's sensing and thinking, which the next tick pays."""
        if meter := self.laws.meters.get(seat.number):
            cost = self.laws.decision_cost(meter, seat.visible, thought)
            self.state[self.laws.index[meter.due]] += cost

    def disturb(self, values: list[float]) -> list[float]:
        for stage in self.dynamics_stages:
            stage.apply(values, self.position, self.step)
        return values

    def values(self) -> list[float]:
        """The true values, in the order of `laws.variables`. One that is undefined is NaN."""
        return self.compiled.reveal(self, self.state, self.step + 0.0)

    def true_state(self) -> dict[str, float]:
        values = self.values()
        return {name: values[place] for name, place in self.laws.public_index.items()}

    def energy_spent(self, seat: int) -> float:
        meter = self.laws.meters.get(seat)
        return self.state[self.laws.index[meter.spent]] if meter else 0.0

    def write(self, values: Mapping[str, float]) -> None:
        """Set variables once. Between episodes, a state's value waits for the next one."""
        for name, value in values.items():
            law = self.laws.variables.get(name)
            if law and (self.running or law.kind == "parameter"):
                self.state[self.laws.index[name]] = value
            elif law:
                self.at_start[name] = value
        if self.running and not self.laws.engine_writes.isdisjoint(values):
            self._recompute(range(len(self.state)), False)

    def pass_parameters(self, values: tuple[float, ...]) -> None:
        """Tell the engine of those that have changed since it was last told."""
        assert self.engine
        names = self.laws.seated.engine_parameters
        pairs = zip_longest(names, values, self.passed)
        self.engine.set_parameters({name: new for name, new, old in pairs if new != old})
        self.passed = values

    def override(self, parameters: Mapping[str, float]) -> None:
        self.overrides = {**parameters}
        self._set_parameters()

    def laws_under(self, changes: Sequence[Change]) -> Laws:
        """The laws as they would be with exactly these in force. May raise a ConfigError."""
        rewrites = [change for change in changes if change.rewrites_laws]
        if rewrites == [change for change in self.changes if change.rewrites_laws]:
            return self.laws
        seated = self._base.seated
        for change in rewrites:
            seated = change.amend(seated)
        return self._cache.of(seated) if rewrites else self._base

    def apply(self, changes: Sequence[Change]) -> None:
        """Put exactly these in force. After a ConfigError or a RunError, nothing has changed."""
        differing = set(changes).symmetric_difference(self.changes)
        if self.laws.corrected and all(change.only_pins for change in differing):
            self.changes = list(changes)  # A shove must fit within a real-time tick.
            self._pin_parameters()
            return
        before, true_values, laws = self.laws, self.values(), self.laws_under(changes)
        as_it_was = self.changes, self.state[:], self.held[:], self.early
        self.changes = list(changes)
        same_task = laws.seated.key == before.seated.key
        keep = set(range(len(self.state)))
        if laws is not before:
            old = dict(zip(before.variables, true_values, strict=True)) if same_task else {}
            old = {name: value for name, value in old.items() if math.isfinite(value)}
            held = dict(zip((law.name for law in before.manipulables), self.held, strict=True))
            held, self.early = held | self.early, {}
            self.state = [old.get(name, 0.0) for name in laws.variables]
            self.held = [held.get(law.name, law.default) for law in laws.manipulables]
            keep = {index for name, index in laws.index.items() if name in old}
        self._load(laws)
        self.install_changes()
        if self.running:
            try:
                self._recompute(keep, not same_task and self.engine is not None)
            except RunError:
                self.changes, self.state, self.held, self.early = as_it_was
                self._load(before)
                self.install_changes()
                raise
            applied = [self.state[laws.index[law.name]] for law in laws.manipulables]
            for stage in self.action_stages:
                stage.prime(applied)

    def refresh_senses(self) -> None:
        self._initialise(set(range(len(self.state))), False)

    def columns(self, channel: str) -> list[Column]:
        """Those of the action or the dynamics channel."""
        if channel == "action":
            laws = self.laws.manipulables
        else:
            laws = [self.laws.variables[name] for name in self.compiled.disturbed]
        return [Column(place, law.name, law.range) for place, law in enumerate(laws)]

    def _load(self, laws: Laws) -> None:
        self.laws = laws
        self.compiled = CompiledLaws.of(laws, tuple(seat.slots.sensor_names for seat in self.seats))
        self.keys = [stream_key(self.seed, stream) for stream in self.compiled.streams]
        self.engine = self.engines.get(laws.seated.key)
        self.passed = ()
        self.defaults = [law.default for law in laws.manipulables]
        self.max_steps = laws.task.max_steps or NEVER

    def install_changes(self) -> None:
        """Build the channels again from the `changes`."""
        self.action_stages, self.dynamics_stages = [], []
        self.builds += 1
        self.locked, self.inverted = {}, set()
        for seat in self.seats:
            seat.clear_channels(self.laws)
        if narrowed := self._narrowed_actuators():
            self.action_stages.append(Limit(narrowed))
        for change in self.changes:
            change.install(self)
        if self.locked:
            places = {
                c.place: self.locked[c.name]
                for c in self.columns("action")
                if c.name in self.locked
            }
            self.action_stages.append(Lock(places))
        self._busy_seats = [seat for seat in self.seats if seat.finish_channels(self.laws)]
        self._pin_parameters()

    def _pin_parameters(self) -> None:
        self.pins = {}
        for change in self.changes:
            change.pin(self)
        self._set_parameters()

    def _narrowed_actuators(self) -> dict[int, Actuator]:
        """By place, those that no longer take all that an agent's action space offers."""
        if self.laws is self._base or not self.laws.corrected:
            return {}
        offered = {actuator for seat in self.seats for actuator in seat.slots.actuators}
        actuators = enumerate(map(as_actuator, self.laws.manipulables))
        return {place: each for place, each in actuators if each not in offered}

    def _set_parameters(self) -> None:
        given = self.overrides | self.pins
        for index, (name, law) in enumerate(self.laws.variables.items()):
            if law.kind == "parameter":
                self.state[index] = given.get(name, law.constant)

    def _recompute(self, keep: Container[int], start_engine: bool) -> None:
        """Within an episode, where no agent may sense what has not been through its channels."""
        with self.senses_kept():
            self._initialise(keep, start_engine)

    def _initialise(self, keep: Container[int], start_engine: bool) -> None:
        seed = self._engine_seed() if start_engine else None
        try:
            self.compiled.begin(self, self.state, keep, self.step + 0.0, seed)
        except Exception as error:
            raise self._failure(error, self.step) from error
        if start_engine and self.laws.corrected and not self.laws.seated.native:
            for name, image in self.laws.images.items():
                if cause := why_unfit(self.images.get(name), image):
                    raise self._failure(RunError(cause), self.step)

    def _engine_seed(self) -> int:
        seated = self.laws.seated
        if seated.native:
            if seated.key in self.seeded:
                return UNSEEDED
            self.seeded.add(seated.key)
            if self.episode == 0:
                return self.seed
        return derived_seed(self.seed, f"engine/{self.episode}")

    def _failure(self, error: Exception, step: int) -> RunError:
        where = f"{self.laws.task.name}, tick {step} of episode {self.episode}"
        kind = Diverged if isinstance(error, Diverged) else RunError
        return kind(f"{where}: {self.compiled.explain(error)}")
