"""Interventions that put a stage into the observation, action or dynamics channel."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from model_node.interventions.base import Intervention, manipulables
from model_node.language.laws import Laws
from model_node.world import stages
from model_node.world.slots import Slots
from model_node.world.stages import Column, Stage
from model_node.world.world import World
from sage_core.errors import ConfigError, in_words, under
from sage_core.schema.entry import Entry
from sage_core.variable_names import title_of


class InChannel(Intervention):
    """A stage in a channel. By default the entry's own keys give the channel and variables."""

    columns: dict[str, Column] = {}

    @cached_property
    def stages(self) -> dict[int, Stage]:
        return {}

    def channel(self, laws: Laws) -> str:
        return str(getattr(self.entry, self.entry.kind).channel)

    def names(self) -> Sequence[str] | None:
        names: Sequence[str] | None = getattr(self.entry, self.entry.kind).variables
        return names

    def needs_range(self) -> bool:
        return False

    @property
    def ranges(self) -> Mapping[str, tuple[float, float]]:
        """They stand in for the variables' own, in this entry alone."""
        return getattr(getattr(self.entry, self.entry.kind), "ranges", {})

    def given_range(self, scalar: str) -> tuple[float, float] | None:
        return self.ranges.get(scalar) or self.ranges.get(title_of(scalar))

    def blurs(self) -> bool:
        """Whether it turns an exact value, such as a yes or a no, into one nearby."""
        return False

    def touches_laws(self, laws: Laws) -> bool:
        return self.channel(laws) in ("action", "dynamics")

    def redraw(self, entry: Entry) -> None:
        self.entry = entry
        self.stages.clear()

    def new_stage(self, world: World, stream: str) -> Stage:
        raise NotImplementedError

    def fit(self, stage: Stage, laws: Laws, columns: Sequence[Column]) -> None:
        """Give the stage its columns, and what it needs to know of them."""
        stage.bind(columns)

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        channel, names = self.channel(laws), self.names()
        with under("variables"):
            scalars = _members(laws, slots, channel, names)
        with under("ranges"):
            laws.scalars(self.ranges)
        if channel == "dynamics" and self.blurs():
            if names and (discrete := laws.discrete_states.intersection(scalars)):
                name, hint = min(discrete), "It can take dropout or stuck noise, or be set."
                cause = f'"{name}" is discrete, so the least blur would change its meaning'
                raise ConfigError(cause, ("variables",), title_of(name), hint)
            scalars = [name for name in scalars if name not in laws.discrete_states]
        if not self.needs_range():
            return
        for scalar in scalars:
            law = laws.variables.get(scalar) or laws.images.get(scalar)
            if law and law.range is None and not self.given_range(scalar):
                hint = "Give it one under ranges, or name only the variables that have one."
                cause = f'this needs a range, and "{scalar}" has none'
                raise ConfigError(cause, ("variables",), scalar, hint)

    def install(self, world: World) -> None:
        laws, names, self.columns = world.laws, self.names(), {}
        channel = self.channel(laws)
        chosen = None if names is None else set(laws.existing(names))
        if channel == "observation":
            for seat in self.seats(world):
                stage = self.bound(world, seat.number, seat.columns(laws), chosen)
                seat.stages.append(stage)
                seat.image_stages += [
                    (stage, replace(image, range=self.given_range(name) or image.range))
                    for name, image in laws.images.items()
                    if chosen is None or name in chosen
                ]
            return
        if chosen is None and channel == "dynamics":
            chosen = {name for name, law in laws.variables.items() if law.physical}
        if chosen is not None and channel == "dynamics" and self.blurs():
            chosen -= laws.discrete_states
        chain = world.action_stages if channel == "action" else world.dynamics_stages
        chain.append(self.bound(world, 0, world.columns(channel), chosen))
        if channel == "action" and self.blurs():
            if advised := _advised_ranges(laws):
                chain[-1] = stages.WithinRange(chain[-1], advised)
            if exact := self.exact_choices(laws):
                chain.append(stages.Snap(exact))

    def why_no_effect(self, world: World) -> str | None:
        laws, channel, names = world.laws, self.channel(world.laws), set(self.columns)
        if channel == "observation":
            names |= laws.images.keys() & (self.names() or laws.images)
            if not any(seat.visible & names for seat in self.seats(world)):
                return "no agent senses what it changes"
        elif channel == "action":
            return _why_idle(world, names)
        elif not names:
            return "the task has no continuous state for it to change"
        elif all(laws.variables[name].manipulable for name in names):
            return "an agent sets what it changes again every tick"
        return None

    def misses(self, world: World) -> str | None:
        if not self.needs_range() or self.channel(world.laws) != "observation":
            return None
        visible = set[str]().union(*(seat.visible for seat in self.seats(world)))
        unranged = [name for _, name, span in self.columns.values() if not span and name in visible]
        return f"{in_words(unranged)}, which has no range" if unranged else None

    def exact_choices(self, laws: Laws) -> dict[int, tuple[float, ...]]:
        """By place, the values of its actuators whose choices the laws test exactly."""
        return {
            place: (*law.choices, law.default)
            for place, law in enumerate(laws.manipulables)
            if law.choices and law.name in self.columns and law.name in laws.tested_exactly
        }

    def advance(self, world: World, progress: float) -> None:
        for stage in self.stages.values():
            stage.strength = progress

    def bound(
        self, world: World, seat: int, columns: list[Column], chosen: set[str] | None
    ) -> Stage:
        if seat not in self.stages:
            self.stages[seat] = self.new_stage(world, f"{self.stream}/{seat}")
        columns = [c._replace(range=self.given_range(c.name) or c.range) for c in columns]
        own = [column for column in columns if chosen is None or column.name in chosen]
        self.columns = self.columns | {column.name: column for column in own}
        self.fit(self.stages[seat], world.laws, own)
        return self.stages[seat]


def _advised_ranges(laws: Laws) -> dict[int, tuple[float, float]]:
    """By place. An environment may fail on an action that noise has taken out of its space."""
    laws_by_place = enumerate(laws.manipulables)
    return {n: law.range for n, law in laws_by_place if law.range and law.bounds == "advised"}


def _why_idle(world: World, actuators: Collection[str]) -> str | None:
    if not actuators:
        return "its actuators are gone"
    if all(name in world.locked for name in actuators):
        return "its actuators are locked"
    return None


def _members(
    laws: Laws, slots: Sequence[Slots], channel: str, names: Sequence[str] | None
) -> list[str]:
    """The variables meant, which the channel must carry."""
    if channel == "action":
        usual = carried = [law.name for law in laws.manipulables]
    elif channel == "dynamics":
        usual = [name for name, law in laws.variables.items() if law.physical]
        states = (name for name, law in laws.variables.items() if law.kind == "state")
        carried = [n for n in states if n not in laws.engine_owned and not n.startswith("_")]
    else:
        carried = laws.existing(name for seat in slots for name in seat.sensor_names if name)
        images = (seat.image_in(slot, laws) for seat in slots for slot in seat.images)
        carried += dict.fromkeys(image.name for image in images if image)
        usual = [
            name for name in carried if name not in laws.variables or laws.law(name).observable
        ]
    if names is None:
        if not usual:
            raise ConfigError(f"the {channel} channel of {laws.task.name} carries no variable")
        return usual
    scalars = laws.scalars(names)
    if missing := set(scalars).difference(carried):
        scalar = min(missing)
        cause = f'the {channel} channel does not carry "{scalar}"'
        raise ConfigError(cause, token=title_of(scalar), hint=f"It carries {in_words(carried)}.")
    return scalars


class Discretize(InChannel):
    """`discretize`: a stage that rounds to bins."""

    def needs_range(self) -> bool:
        return True

    def blurs(self) -> bool:
        return True

    def new_stage(self, world: World, stream: str) -> Stage:
        assert self.entry.discretize
        return stages.Quantize(self.entry.discretize.bins)

    def why_no_effect(self, world: World) -> str | None:
        is_drawn = self.entry is not self.written
        if self.channel(world.laws) == "action" and not is_drawn and self._keeps_choices(world):
            return "each choice has a bin of its own"
        return super().why_no_effect(world)

    def _keeps_choices(self, world: World) -> bool:
        exact = self.exact_choices(world.laws)
        if not exact or len(exact) < len(self.columns):
            return False
        for place, choices in exact.items():
            for choice in choices:
                values = [choice] * len(world.held)
                for stage in (self.stages[0], stages.Snap(exact)):
                    stage.apply(values, 0, 0)
                if values[place] != choice:
                    return False
        return True


class InvertActions(Intervention):
    """`invert`: actions mirrored within their ranges."""

    alternates = True

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        manipulables(laws, self.entry.invert or ())

    def install(self, world: World) -> None:
        chosen = set(world.laws.existing(self.entry.invert or ()))
        stage = stages.Invert()
        stage.bind(
            [
                Column(place, law.name, law.manipulable.span)
                for place, law in enumerate(world.laws.manipulables)
                if law.manipulable and law.name in chosen
            ]
        )
        world.action_stages.append(stage)
        world.inverted ^= {column.name for column in stage.columns}

    def why_no_effect(self, world: World) -> str | None:
        actuators = {law.name for law in world.laws.manipulables}
        return _why_idle(
            world, actuators.intersection(world.laws.existing(self.entry.invert or ()))
        )


class Remap(InChannel):
    """`remap`: a permutation of actuators, of sensors, or of one actuator's choices."""

    alternates = True

    @cached_property
    def _destinations(self) -> dict[str, str]:
        moves = {a: b for a, b in (self.entry.remap or {}).items() if isinstance(b, str)}
        # {a: b} alone is a swap.
        return {b: a for a, b in moves.items() if b not in moves} | moves

    def names(self) -> Sequence[str]:
        return list(self._destinations) or list(self.entry.remap or ())

    def channel(self, laws: Laws) -> str:
        actuators = {law.name for law in laws.manipulables}
        return "action" if actuators.issuperset(self.names()) else "observation"

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        given = self.entry.remap or {}
        for scalar in laws.scalars(self.names()):
            laws.law(scalar)
        if laws.scalars(self.names()) != self.names():
            raise ConfigError("remap takes a vector's elements one by one, as in x[0]")
        for name, order in given.items():
            if isinstance(order, tuple):
                choices = self._choices(laws, name)
                if len(given) > 1 or not choices or sorted(order) != sorted(choices):
                    cause = "a list must reorder the choices of one manipulable, in its own entry"
                    raise ConfigError(cause, (name,))
        if sorted(self._destinations) != sorted(self._destinations.values()):
            raise ConfigError("remap must give each name exactly one other's value")
        if self.entry.agents and self.channel(laws) == "action":
            raise ConfigError("actuators cannot be remapped for only some agents")
        _members(laws, slots, self.channel(laws), self.names())

    def install(self, world: World) -> None:
        if world.laws.corrected:
            self.stages.clear()  # Another entry may have changed the actuator's choices.
        super().install(world)

    def new_stage(self, world: World, stream: str) -> Stage:
        name, order = next(iter((self.entry.remap or {}).items()))
        if isinstance(order, str):
            return stages.Permute(self._destinations)
        choices = self._choices(world.laws, name)
        table = dict(zip(choices, order, strict=False))
        if not world.laws.corrected:
            return stages.Substitute(table, nearest=False)
        if sorted(choices) != sorted(order):
            return stages.Substitute({}, nearest=False)
        default = world.laws.variables[name].default
        return stages.Substitute({default: default} | table, nearest=True)

    def why_no_effect(self, world: World) -> str | None:
        orders = (self.entry.remap or {}).items()
        if all(order in (name, self._choices(world.laws, name)) for name, order in orders):
            return "it leaves everything in its place"
        permutations = [each for each in self.stages.values() if isinstance(each, stages.Permute)]
        if permutations and not any(each.moves for each in permutations):
            return "no one agent has all that it names"
        return super().why_no_effect(world)

    @staticmethod
    def _choices(laws: Laws, name: str) -> tuple[float, ...]:
        return laws.variables[name].choices if name in laws.variables else ()
