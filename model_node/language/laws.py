"""A checked task, reduced to scalar variables and expression trees."""

import math
import operator
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Literal

from model_node.language import discrete
from sage_core.agent_messages import Actuator
from sage_core.errors import ConfigError, KeyPath
from sage_core.expressions.checker import no_such_variable
from sage_core.expressions.tree import Node, constant
from sage_core.native_spaces import NativeSpaces
from sage_core.schema.task import Manipulable, Role, Task, Variable
from sage_core.setup import RULES

# As the least value of something that cannot be 0, such as a mass.
ABOVE_ZERO = 1e-15
# The first release's rules under Python 3.12 or later, whose `sum` compensates its rounding.
COMPENSATED_RULES = 0
FALSE = constant(0)


def why_too_low(name: str, value: float, least: float) -> str | None:
    if value >= least:
        return None
    bound = "more than 0" if least == ABOVE_ZERO else f"{least:g} or more"
    return f'"{name}" must be {bound}, not {value:g}'


def size_of(variable: Variable) -> int | None:
    """None for one number."""
    given = (variable.parameter, variable.init, variable.next, variable.value, variable.image)
    return variable.size or next((len(each) for each in given if isinstance(each, tuple)), None)


def scalar_names(title: str, size: int | None) -> tuple[str, ...]:
    return tuple(f"{title}[{element}]" for element in range(size)) if size else (title,)


@dataclass(frozen=True)
class SeatedTask:
    """A task as the interventions so far have rewritten it, with each seat's part in it."""

    key: str
    task: Task
    parts: tuple[Role, ...]
    teachers: frozenset[int]
    engine_reads: tuple[str, ...] = ()
    engine_writes: tuple[str, ...] = ()
    engine_parameters: tuple[str, ...] = ()
    rules: int = RULES
    native: NativeSpaces | None = None
    engine_least: Mapping[str, float] = field(default_factory=dict)
    engine_fixed: Mapping[str, str] = field(default_factory=dict)
    engine_actuators: Mapping[str, Actuator] = field(default_factory=dict)
    engine_whole: frozenset[str] = frozenset()
    engine_sizes: Mapping[str, int | None] = field(default_factory=dict)
    engine_returns_floats: bool = False

    def with_task(self, **keys: Any) -> "SeatedTask":
        """The same, with these keys of its task replaced."""
        return replace(self, task=self.task.model_copy(update=keys))

    def __deepcopy__(self, memo: Any) -> "SeatedTask":
        return self


@dataclass(frozen=True)
class Law:
    """One scalar variable.

    A state's `rule` is its next value. A value's is computed whenever it is read. An outcome's is
    computed once a tick on the new state, may read its own old value, and is stored.
    """

    name: str
    kind: Literal["parameter", "state", "value", "outcome"]
    path: KeyPath
    init: Node | None = None
    rule: Node | None = None
    constant: float = 0.0
    range: tuple[float, float] | None = None
    unit: str = ""
    observable: bool = False
    manipulable: Manipulable | None = None
    sense_period: int = 1
    physical: bool = False  # dynamics noise reaches it by default
    bounds: Literal["kept", "advised", "none"] = "kept"  # as an Actuator's
    least: float = -math.inf  # an engine takes no lower value

    @property
    def trees(self) -> list[Node]:
        return [tree for tree in (self.init, self.rule) if tree]

    @property
    def choices(self) -> tuple[float, ...]:
        """Empty unless it is a manipulable that has some."""
        return (self.manipulable.choices or ()) if self.manipulable else ()

    @property
    def default(self) -> float:
        return (self.manipulable.default or 0.0) if self.manipulable else 0.0


@dataclass(frozen=True)
class Image:
    """A variable that is a picture, or another large array. An engine writes it."""

    name: str
    shape: tuple[int, ...]
    observable: bool
    dtype: str = "uint8"
    range: tuple[float, float] | None = (0.0, 255.0)
    sense_period: int = 1


@dataclass(frozen=True)
class EnergyMeter:
    """A seat's energy: `due` collects its costs between ticks, and `spent` is the episode's."""

    due: str
    spent: str
    thinking: float
    sensing: Mapping[str, float]
    locks_at: float | None


@dataclass
class Laws:
    """A task in scalar form, never changed once built. `groups` has each name's scalars."""

    seated: SeatedTask
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    variables: dict[str, Law] = field(default_factory=dict)
    images: dict[str, Image] = field(default_factory=dict)
    rewards: list[Node] = field(default_factory=list)
    terminate: Node = FALSE
    truncate: Node = FALSE
    goals: dict[str, str] = field(default_factory=dict)
    meters: dict[int, EnergyMeter] = field(default_factory=dict)
    computed_order: list[str] = field(default_factory=list)
    start_order: list[str] = field(default_factory=list)
    compiled: dict[Any, Any] = field(default_factory=dict)

    def __deepcopy__(self, memo: Any) -> "Laws":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"compiled": {}}

    @property
    def task(self) -> Task:
        return self.seated.task

    @property
    def corrected(self) -> bool:
        """False only under the first release's rules, which its recordings keep."""
        return self.seated.rules > 1

    @property
    def add_up(self) -> Callable[[Iterable[float]], float]:
        """Never the built-in `sum`, whose rounding depends on the version of Python."""
        return math.fsum if self.seated.rules == COMPENSATED_RULES else _add_in_order

    @property
    def can_end(self) -> bool:
        """False for a continuing task, whose one episode only a stop or a reset ends."""
        return bool(self.task.max_steps) or self.terminate != FALSE or self.truncate != FALSE

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.variables)}

    @cached_property
    def public_index(self) -> dict[str, int]:
        """Without the bookkeeping variables of goals, energy and measures."""
        return {name: place for name, place in self.index.items() if not name.startswith("_")}

    @cached_property
    def manipulables(self) -> list[Law]:
        return [law for law in self.variables.values() if law.manipulable]

    @cached_property
    def stored_places(self) -> list[int]:
        """Of the variables that one tick hands to the next, without actuators and bookkeeping."""
        return [
            place
            for place, (name, law) in enumerate(self.variables.items())
            if law.kind in ("state", "outcome") and not (law.manipulable or name.startswith("_"))
        ]

    @cached_property
    def engine_reads(self) -> list[str]:
        return self.existing(self.seated.engine_reads + self.seated.engine_parameters)

    @cached_property
    def engine_writes(self) -> set[str]:
        return set(self.existing(self.seated.engine_writes))

    @cached_property
    def engine_owned(self) -> set[str]:
        """Written by the engine and never read back, so that changing them would do nothing."""
        return self.engine_writes.difference(self.engine_reads)

    @cached_property
    def tested_exactly(self) -> set[str]:
        return discrete.tested_exactly(self) if self.corrected else set()

    @cached_property
    def discrete_states(self) -> set[str]:
        return discrete.discrete_states(self) if self.corrected else set()

    @cached_property
    def discrete_variables(self) -> set[str]:
        return discrete.discrete_variables(self)

    @cached_property
    def angles(self) -> dict[str, float]:
        """The readings in rad whose range is one turn, each with the lower end of that range."""
        return {
            name: law.range[0]
            for name, law in self.variables.items()
            if law.unit == "rad" and law.range and not law.manipulable
            if math.isclose(law.range[1] - law.range[0], math.tau, rel_tol=0.01)
        }

    @cached_property
    def read(self) -> set[str]:
        """The variables that any law, or the engine, reads."""
        return self.read_by_laws.union(self.engine_reads)

    @cached_property
    def read_by_laws(self) -> set[str]:
        return {name for tree in self.trees for name in tree.reads()}

    @property
    def trees(self) -> list[Node]:
        """Every expression of the task."""
        own = (tree for law in self.variables.values() for tree in law.trees)
        return [*own, *self.rewards, self.terminate, self.truncate]

    def decision_cost(self, meter: EnergyMeter, visible: Container[str], thought: float) -> float:
        """The energy for sensing these, and for so many seconds of thinking."""
        sensing = self.add_up(cost for name, cost in meter.sensing.items() if name in visible)
        return sensing + meter.thinking * thought

    def existing(self, names: Iterable[str]) -> list[str]:
        """The scalars of those names that exist; an image stands for itself."""
        found: list[str] = []
        for name in names:
            if name in self.groups:
                found += self.groups[name] or [name]
            elif name in self.variables:
                found.append(name)
        return list(dict.fromkeys(found))

    def scalars(self, names: Iterable[str]) -> list[str]:
        """As `existing`, with a ConfigError for a name that does not exist."""
        names = list(names)
        for name in names:
            if name.startswith("_") or not (name in self.groups or name in self.variables):
                raise no_such_variable(name, self.task.name, self.groups)
        return self.existing(names)

    def law(self, name: str) -> Law:
        if name not in self.variables:
            raise ConfigError(f'"{name}" is an image, which cannot take this', token=name)
        return self.variables[name]

    def senses(self, seat: int) -> list[str]:
        """What a seat senses before any hiding. A teacher senses what it is granted."""
        granted = self.seated.parts[seat].senses
        names = [name for name, law in self.variables.items() if law.observable]
        names += [name for name, image in self.images.items() if image.observable]
        if granted is None:
            return names
        if seat in self.seated.teachers:
            return self.existing(granted)
        allowed = set(self.existing(granted))
        return [name for name in names if name in allowed]

    def actuators(self, seat: int) -> list[Law]:
        granted = self.seated.parts[seat].actuators
        allowed = None if granted is None else set(self.existing(granted))
        return [law for law in self.manipulables if allowed is None or law.name in allowed]


def _add_in_order(values: Iterable[float]) -> float:
    return reduce(operator.add, values, 0.0)
