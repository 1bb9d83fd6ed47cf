"""Interventions that change a switch or a value, and leave the laws alone."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from model_node.interventions.base import Intervention, manipulables, why_unused
from model_node.interventions.faults import check_length
from model_node.language.laws import Laws, why_too_low
from model_node.world.seat import RewardDelay
from model_node.world.slots import Slots
from model_node.world.world import World
from sage_core.errors import ConfigError, under
from sage_core.schema.draws import Drawn, could_give, lowest
from sage_core.schema.entry import Entry
from sage_core.variable_names import title_of


class Hide(Intervention):
    """`hide`: senses that read 0."""

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        laws.scalars(self.entry.hide or ())

    def install(self, world: World) -> None:
        names = set(world.laws.existing(self.entry.hide or ()))
        self._hides = any(seat.visible & names for seat in self.seats(world))
        for seat in self.seats(world):
            seat.visible -= names

    def touches_laws(self, laws: Laws) -> bool:
        return False

    def why_no_effect(self, world: World) -> str | None:
        return None if self._hides else "no agent senses that"


class Reveal(Intervention):
    """`reveal`: hidden variables that become senses."""

    def reveals(self, laws: Laws) -> list[str]:
        return laws.scalars(self.entry.reveal or ())

    def install(self, world: World) -> None:
        names = set(world.laws.existing(self.entry.reveal or ()))
        self._reveals = any(names - seat.visible for seat in self.seats(world))
        for seat in self.seats(world):
            seat.visible |= names

    def why_no_effect(self, world: World) -> str | None:
        return None if self._reveals else "that is sensed already"


class LockActuators(Intervention):
    """`lock`: actuators held at their defaults."""

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        manipulables(laws, self.entry.lock or ())

    def install(self, world: World) -> None:
        chosen = world.laws.existing(self.entry.lock or ())
        own = {law.name: law.default for law in world.laws.manipulables if law.name in chosen}
        self._locks = bool(own.keys() - world.locked.keys())
        world.locked |= own

    def why_no_effect(self, world: World) -> str | None:
        return None if self._locks else "that is locked already"


class ShapeFeedback(Intervention):
    """`feedback`: reward that the agent is told late, or never."""

    @cached_property
    def _reward_delays(self) -> dict[int, RewardDelay]:
        return {}

    def touches_laws(self, laws: Laws) -> bool:
        return False

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        assert self.entry.feedback
        check_length(self.entry.feedback.delay, laws, "delay")

    def redraw(self, entry: Entry) -> None:
        self.entry = entry
        self._reward_delays.clear()

    def install(self, world: World) -> None:
        feedback = self.entry.feedback
        assert feedback
        # Nothing can make later what is paid only at the end, or never.
        latest = {"none"} if feedback.mode == "none" else {"none", "episode"}
        self._is_covered = feedback.mode != "dense" and all(
            any(earlier.mode in latest for earlier in seat.reward_delays)
            for seat in self.seats(world)
        )
        for seat in self.seats(world):
            if feedback.mode == "dense":
                seat.reward_delays.clear()
            else:
                new = RewardDelay(feedback, world.dt, world.laws)
                seat.reward_delays.append(self._reward_delays.setdefault(seat.number, new))

    def why_no_effect(self, world: World) -> str | None:
        return "an earlier entry holds the feedback back already" if self._is_covered else None


def settable(laws: Laws, given: Mapping[str, float | Sequence[float]]) -> dict[str, float]:
    """Values by scalar name, for variables that can be given one."""
    values: dict[str, float] = {}
    for name, value in given.items():
        with under(name):
            try:
                scalars = laws.scalars([name])
            except ConfigError as problem:
                problem.on_key = True
                raise
            numbers = value if isinstance(value, Sequence) else [value] * len(scalars)
            if len(numbers) != len(scalars):
                raise ConfigError(f'"{name}" has {len(scalars)} values, not {len(numbers)}')
            law = laws.law(scalars[0])
            if law.kind == "value":
                hint = "Set what it reads, or give it a new law with define."
                raise ConfigError(
                    f'"{name}" is computed, so it cannot be set', hint=hint, on_key=True
                )
            if reason := laws.seated.engine_fixed.get(scalars[0]):
                hint = "Give it among the task's params."
                raise ConfigError(f'"{name}" cannot change: {reason}', hint=hint, on_key=True)
            if scalars[0] in laws.engine_owned:
                raise ConfigError(f'only the task\'s engine can move "{name}"', on_key=True)
            for scalar, number in zip(scalars, numbers, strict=True):
                if cause := why_too_low(scalar, lowest(number), laws.variables[scalar].least):
                    if isinstance(number, Drawn):
                        cause = could_give(number.draw, lowest(number), cause)
                    raise ConfigError(cause)
            values |= dict(zip(scalars, numbers, strict=True))
    return values


class SetValues(Intervention):
    """`set`: new values.

    A parameter stays pinned while this is in force. A state is written, and then moves on. One
    that is drawn is written again as each episode begins, unless the entry has a moment of its own.
    """

    only_pins = True
    _laws: Laws | None = None
    _redrawn: frozenset[str] = frozenset()
    _start: Mapping[str, float] = {}
    _target: Mapping[str, float] = {}
    _now: Mapping[str, float] = {}

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        for scalar in settable(laws, self.entry.set or {}):
            if laws.variables[scalar].manipulable:
                hint = "To hold it still, lock it."
                cause = f'an agent sets "{scalar}" every tick'
                raise ConfigError(cause, (title_of(scalar),), hint=hint, on_key=True)

    def prepare(self, world: World) -> None:
        self._target = settable(world.laws, self.entry.set or {})
        self._start = {name: world.state[world.laws.index[name]] for name in self._target}
        self._now = self._start if self.entry.ramp else self._target
        self._laws, entry = world.laws, self.written
        has_moment = (
            entry.every or entry.when is not None or (entry.at and entry.at.unit != "episode")
        )
        if entry is not self.entry and not has_moment:
            written = settable(world.laws, entry.set or {}).items()
            self._redrawn = frozenset(n for n, v in written if isinstance(v, Drawn))

    def redraw(self, entry: Entry) -> None:
        self.entry = entry
        if self._laws:
            self._target = settable(self._laws, entry.set or {})

    def pin(self, world: World) -> None:
        world.pins |= self._now

    def advance(self, world: World, progress: float) -> None:
        world.write(self._moved_on(world, progress))

    def resume(self, world: World, progress: float) -> None:
        # An entry that has just fired has the last word on a state.
        states = self._redrawn - world.at_start.keys()
        values = self._moved_on(world, progress).items()
        world.write({n: v for n, v in values if n in states or _is_parameter(world.laws, n)})

    def _moved_on(self, world: World, progress: float) -> dict[str, float]:
        """The values that it has now, but for those that a later entry has taken over."""
        self._now = {
            name: target if progress >= 1 else start + (target - start) * progress
            for (name, target), start in zip(
                self._target.items(), self._start.values(), strict=True
            )
        }
        taken: set[str] = set()
        if self in world.changes:
            later = world.changes[world.changes.index(self) + 1 :]
            taken = {name for other in later if isinstance(other, SetValues) for name in other._now}
        elif world.laws.corrected:
            # It was a set of states, and could not be undone if one has since become a parameter.
            taken = {name for name in self._now if _is_parameter(world.laws, name)}
        mine = {name: value for name, value in self._now.items() if name not in taken}
        world.pins |= mine
        return mine

    def why_no_effect(self, world: World) -> str | None:
        return why_unused(world, self._target)

    def lasts(self, laws: Laws) -> bool:
        return bool(self._redrawn) or any(_is_parameter(laws, n) for n in self._target)


def _is_parameter(laws: Laws, name: str) -> bool:
    return name in laws.variables and laws.variables[name].kind == "parameter"
