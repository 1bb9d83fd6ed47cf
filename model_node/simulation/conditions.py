"""Where a run has got to, and whether a moment or a condition has come."""

import math
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from model_node.language.laws import Laws
from model_node.simulation.dry_run import condition_tree
from model_node.world.world import NEVER, World
from sage_core.errors import ConfigError
from sage_core.expressions.checker import MAX_RETURNS_KEPT
from sage_core.expressions.python_source import evaluator

SLACK = 1e-9


class Now(NamedTuple):
    """A point in a run, in each of the units of a Moment."""

    episode: int
    tick: int
    time: float

    def has_reached(self, unit: str, amount: float) -> bool:
        """A point of every episode is always still to come."""
        return bool(getattr(self, unit, -1) >= amount - SLACK)

    def tick_of(self, unit: str, amount: float, dt: float) -> int:
        """The tick at which a moment comes, if it can come within an episode."""
        if unit == "time":
            return self.tick + math.ceil(min((amount - self.time - SLACK) / dt, NEVER))
        return int(amount) if unit == "tick" else NEVER


class Returns:
    """The newest episodes' returns, for `mean_return`."""

    def __init__(self) -> None:
        self._returns: deque[float] = deque(maxlen=MAX_RETURNS_KEPT)
        self._means: dict[int, float] = {}

    def add(self, value: float) -> None:
        self._returns.append(value)
        self._means.clear()

    def mean(self, count: int) -> float:
        if count not in self._means:
            if len(self._returns) < count:
                raise ValueError("too few episodes so far")
            self._means[count] = math.fsum(islice(reversed(self._returns), count)) / count
        return self._means[count]


class Condition:
    """A `when` of the schedule.

    It does not hold while it is undefined: a variable is missing, or episodes are too few.
    """

    def __init__(self, formula: float | str) -> None:
        self._formula = formula
        self._laws: Laws | None = None
        self._evaluate: Callable[..., float] | None = None
        self._reads: list[str] = []

    def __reduce__(self) -> tuple[type, tuple[float | str]]:
        return Condition, (self._formula,)

    def holds(self, world: World, returns: Returns) -> bool:
        laws = world.laws
        reads = self.reads(laws)
        if self._evaluate is None:
            return False
        true = world.values() if reads else []
        values = {name: true[laws.index[name]] for name in reads}
        dt = laws.task.dt
        values |= {"dt": dt, "tick": world.step, "time": world.step * dt, "episode": world.episode}
        try:
            return bool(self._evaluate({k: float(v) for k, v in values.items()}, returns.mean))
        except (ArithmeticError, ValueError):
            return False

    @property
    def reads_returns(self) -> bool:
        return "mean_return" in str(self._formula)

    def reads(self, laws: Laws) -> list[str]:
        if laws is not self._laws:
            self._compile(laws)
        return self._reads

    def _compile(self, laws: Laws) -> None:
        self._laws, self._evaluate = laws, None
        try:
            tree = condition_tree(self._formula, laws)
        except ConfigError:
            return
        self._evaluate = evaluator(tree)
        self._reads = [name for name in tree.reads() if name in laws.index]
