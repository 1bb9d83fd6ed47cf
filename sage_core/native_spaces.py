"""An environment's own spaces, divided into parts that are a task's variables."""

import keyword
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from sage_core.agent_messages import Actuator
from sage_core.packing import pack, unpack
from sage_core.space_data import space_as_data, space_from_data
from sage_core.variable_names import BUILT_IN_NAMES, INFO_PREFIX, OUTCOMES, as_name

# A part with more numbers stays one array, as an image does.
MOST_NUMBERS_APART = 2048
MOST_CHOICES = 10_000
# Environments often write the largest float32 where they mean "unbounded".
UNBOUNDED = 1e30
_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

Span = tuple[float, float]


def space_ends(space: spaces.Space[Any]) -> tuple[Any, Any]:
    """The lowest and the highest value of a numeric space. Any other raises TypeError."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, int(space.start) + int(space.n) - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    raise TypeError(space)


def bounded_span(low: float, high: float) -> Span | None:
    return (low, high) if -UNBOUNDED < low < high < UNBOUNDED else None


class Part:
    """A space that is neither a Dict nor a Tuple, at `path` within those.

    Its `kind` is "numbers" (a variable for each), "array" (one variable, as an image is) or "other"
    (no variable: it passes through).
    """

    def __init__(
        self, name: str, path: tuple[Any, ...], space: spaces.Space[Any], is_action: bool
    ) -> None:
        self.name, self.path, self.space = name, path, space
        self.shape: tuple[int, ...] = space.shape or ()
        self.size = int(np.prod(self.shape))
        self.kind: Literal["numbers", "array", "other"] = "numbers"
        if not isinstance(space, _NUMERIC) or not self.size:
            self.kind = "other"
        elif self.size > MOST_NUMBERS_APART or (not is_action and _is_picture(space)):
            self.kind = "other" if is_action else "array"
        self.is_whole = self.kind != "other" and np.dtype(space.dtype).kind != "f"
        self.scalars: list[str] = []
        if self.kind == "numbers":
            self.scalars = [f"{name}[{n}]" for n in range(self.size)] if self.shape else [name]

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest value of each of its numbers."""
        low, high = (np.ravel(end).astype(float) for end in space_ends(self.space))
        return low, high

    def of(self, whole: Any) -> Any:
        for key in self.path:
            whole = whole[key]
        return whole

    def numbers(self, leaf: Any) -> list[float]:
        """ValueError or TypeError if it is not as many numbers as the space has."""
        array = np.asarray(leaf)
        if array.dtype.kind not in "biuf" or array.size != self.size:
            given = f"the shape {array.shape}" if array.dtype.kind in "biuf" else repr(leaf)[:60]
            raise ValueError(f"{self.name} is numbers in the shape {self.shape}, not {given}")
        return array.astype(float).ravel().tolist()  # type: ignore[no-any-return]

    def array(self, whole: Any) -> np.ndarray:
        """A copy of this part, for an environment may draw each frame into one buffer."""
        try:
            return np.array(self.of(whole), self.space.dtype, order="C").reshape(self.shape)
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"{self.name} is an array of the shape {self.shape}: {error}"
            ) from None

    def like(self, model: Any, numbers: Sequence[float]) -> Any:
        """The numbers in the type and shape of `model`, if that holds them, else in the space's.

        Whole numbers are rounded, and kept within the space.
        """
        if type(model) is np.ndarray and model.dtype.kind == "f" and not self.is_whole:
            return np.array(numbers, model.dtype).reshape(model.shape)
        exact, example = np.array(numbers, float), np.asarray(model)
        if self.is_whole:
            exact = np.nan_to_num(exact).round().clip(*self.ends)
        with np.errstate(invalid="ignore"):
            array = exact.astype(example.dtype)
        if example.dtype.kind != "f" and not (array == exact).all():
            array = exact.astype(self.space.dtype)
        array = array.reshape(example.shape)
        if isinstance(model, list | tuple | int | float) and not isinstance(model, np.generic):
            return tuple(array.tolist()) if isinstance(model, tuple) else array.tolist()
        return array[()] if isinstance(model, np.generic) else array


class Parts:
    """The parts of one space. They are called `stem`, or by a Dict's keys, avoiding `taken`."""

    def __init__(self, space: spaces.Space[Any], stem: str, taken: set[str]) -> None:
        self.space = space
        self.all: list[Part] = []
        for path, leaf in _leaves(space, ()):
            words = path if isinstance(space, spaces.Dict) else (stem, *path)
            name = as_name("_".join(map(str, words)))
            while name in taken or not name[:1].isalpha() or name.startswith(INFO_PREFIX):
                name = f"{stem}_{name}"
            taken.add(name)
            self.all.append(Part(name, path, leaf, is_action=stem == "action"))
        self.numeric = [part for part in self.all if part.kind == "numbers"]
        self.arrays = [part for part in self.all if part.kind == "array"]
        self.scalars = [scalar for part in self.numeric for scalar in part.scalars]

    def numbers(self, whole: Any) -> list[float]:
        """The values of `scalars`. ValueError says why it has none."""
        numbers: list[float] = []
        for part in self.numeric:
            try:
                leaf = part.of(whole)
            except (LookupError, TypeError):
                raise ValueError(f"{repr(whole)[:60]} has no {part.name}") from None
            numbers += part.numbers(leaf)
        return numbers

    def divided(self, numbers: Sequence[float]) -> Iterator[tuple[Part, Sequence[float]]]:
        """Each numeric part, with its share of the values of `scalars`."""
        start = 0
        for part in self.numeric:
            yield part, numbers[start : start + part.size]
            start += part.size

    def filled(self, form: Any, numbers: Sequence[float]) -> Any:
        """A value like `form`, with these numbers in place of its own."""
        for part, own in self.divided(numbers):
            form = replaced(form, part.path, part.like(part.of(form), own))
        return form


class NativeSpaces:
    """An environment's observation and action spaces, from their packed `data`.

    An action's *form* is any action with its types, its shapes and its parts that are not numeric.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        observation, action, self.usual_form = unpack(data)
        taken = {*BUILT_IN_NAMES, *keyword.kwlist, *OUTCOMES}
        self.action = Parts(space_from_data(action), "action", taken)
        self.observation = Parts(space_from_data(observation), "obs", taken)
        self.taken = frozenset(taken)

    @classmethod
    def of(cls, observation: spaces.Space[Any], action: spaces.Space[Any]) -> "NativeSpaces":
        described = space_as_data(observation), space_as_data(action)
        return cls(pack([*described, resting_value(space_from_data(described[1]))]))

    def __deepcopy__(self, memo: Any) -> "NativeSpaces":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return NativeSpaces, (self.data,)

    @cached_property
    def ranges(self) -> dict[str, Span | None]:
        """Of each scalar and array, where the space bounds it."""
        ranges: dict[str, Span | None] = {}
        for part in (*self.action.numeric, *self.observation.numeric):
            low, high = (end.tolist() for end in part.ends)
            ranges |= dict(zip(part.scalars, map(bounded_span, low, high), strict=True))
        for part in self.observation.arrays:
            low, high = space_ends(part.space)
            ranges[part.name] = bounded_span(float(np.min(low)), float(np.max(high)))
        return ranges

    @cached_property
    def actuators(self) -> dict[str, Actuator]:
        return {
            scalar: _actuator(scalar, float(low), float(high), part.is_whole)
            for part in self.action.numeric
            for scalar, low, high in zip(part.scalars, *part.ends, strict=True)
        }

    def variables(self) -> dict[str, Any]:
        """As a task file has them. `ranges` and `actuators` refine them, number by number."""
        variables: dict[str, Any] = {}
        for part in self.action.numeric:
            variables[part.name] = _sized(part) | {"manipulable": self.declared(part.scalars[0])}
        for part in self.observation.all:
            if part.kind != "other":
                own = {"image": part.shape} if part.kind == "array" else _sized(part)
                variables[part.name] = own | {"observable": True}
        return variables

    def declared(self, scalar: str) -> dict[str, Any]:
        """An actuator, as a task file's `manipulable`."""
        actuator = self.actuators[scalar]
        kind = {"choices": actuator.choices} if actuator.choices else {"range": actuator.range}
        return kind | {"default": actuator.default}

    def action_values(self, action: Any) -> dict[str, float]:
        """ValueError says why it has none."""
        for part in self.action.all:
            try:
                part.of(action)
            except (LookupError, TypeError):
                raise ValueError(f"{repr(action)[:60]} has no {part.name}") from None
        return dict(zip(self.action.scalars, self.action.numbers(action), strict=True))

    def packed_form(self, action: Any) -> bytes:
        """The same for all actions that differ only in their numbers."""
        for part in self.action.numeric:
            leaf = part.of(action)
            blank: Any = np.zeros_like(np.asarray(leaf))
            if isinstance(leaf, np.generic):
                blank = blank[()]
            elif isinstance(leaf, list | tuple | int | float):
                blank = tuple(blank.tolist()) if isinstance(leaf, tuple) else blank.tolist()
            action = replaced(action, part.path, blank)
        return pack(action)


def replaced(whole: Any, path: Sequence[Any], leaf: Any) -> Any:
    """A copy of the Dict or Tuple value, as far down as the path goes, with a new leaf there."""
    if not path:
        return leaf
    copy: Any = dict(whole) if isinstance(whole, Mapping) else list(whole)
    copy[path[0]] = replaced(whole[path[0]], path[1:], leaf)
    return copy if isinstance(whole, Mapping | list) else tuple(copy)


def _leaves(
    space: spaces.Space[Any], path: tuple[Any, ...]
) -> Iterator[tuple[tuple[Any, ...], spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(inner, (*path, key))
    else:
        yield path, space


def _is_picture(space: spaces.Space[Any]) -> bool:
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) > 1
    return is_bytes and bool(np.all(space_ends(space)[1] == 255))


def _sized(part: Part) -> dict[str, Any]:
    return {"size": part.size} if part.shape else {}


def _actuator(name: str, low: float, high: float, is_whole: bool) -> Actuator:
    default = min(max(0.0, low), high)
    if is_whole and high - low < MOST_CHOICES:
        return Actuator(name, tuple(map(float, range(int(low), int(high) + 1))), None, default)
    if span := bounded_span(low, high):
        return Actuator(name, None, span, default, "kept" if is_whole else "advised")
    # Keys, sliders and `invert` need some range.
    nominal = max(low, default - 1), min(high, default + 1)
    return Actuator(name, None, nominal if low < high else (low - 1, low + 1), default, "none")


def resting_value(space: spaces.Space[Any]) -> Any:
    """Zeros, and a sample of whatever is not numeric. It may seed the space."""
    if isinstance(space, spaces.Dict):
        return {key: resting_value(inner) for key, inner in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(resting_value, space))
    if isinstance(space, spaces.Discrete):
        return 0
    if isinstance(space, _NUMERIC):
        return np.zeros(space.shape or (), space.dtype)
    try:
        space.seed(0)
        return space.sample()
    except NotImplementedError:
        return None
