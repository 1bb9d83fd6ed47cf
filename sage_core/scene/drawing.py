"""From a scene's expressions to plain figures, which the page, RViz and `render` all draw."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from msgspec import Struct

from sage_core.errors import ConfigError, KeyPath, under
from sage_core.expressions.checker import Scope, check, no_such_variable
from sage_core.expressions.python_source import evaluator
from sage_core.expressions.tree import Node
from sage_core.schema.scene import COLOURS, MAX_FIGURES, Kind, Picture, Scene, Shape
from sage_core.variable_names import title_of

Values = Mapping[str, float]
_FORMULAS = (
    *("x", "y", "x2", "y2", "width", "height", "angle", "radius", "thickness"),
    *("value", "size", "pick", "opacity", "visible"),
)


class Figure(Struct, frozen=True, omit_defaults=True, gc=False):
    """One shape with numbers for its expressions, in the scene's units, y upwards.

    A circle's `width` and `height` are its diameter, and a text's `height` is its font size.
    `angle` is in radians, anticlockwise. `key` is the same from one frame to the next.
    """

    key: int
    shape: Kind
    x: float
    y: float
    colour: str
    x2: float = 0.0
    y2: float = 0.0
    width: float = 0.0
    height: float = 0.0
    angle: float = 0.0
    thickness: float = 0.0
    filled: bool = True
    opacity: float = 1.0
    text: str = ""

    @property
    def rgb(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(COLOURS.get(self.colour, self.colour)[1:])
        return red, green, blue


def clock_values(dt: float, tick: int, episode: int) -> dict[str, float]:
    """What a scene may read beside the variables. `tick` is within the episode."""
    return {"dt": dt, "tick": float(tick), "time": tick * dt, "episode": float(episode)}


def check_scene(scene: Scene, scope: Scope) -> None:
    """Raise a ConfigError, with its path within the scene, for the first thing wrong in it."""
    _check_picture(scene, scope)
    for seat, picture in scene.seats.items():
        with under("seats", seat):
            _check_picture(picture, scope)
    named: list[tuple[KeyPath, str]] = [(("assume",), name) for name in scene.assume]
    named += [(("keys", key), name) for key, action in scene.keys.items() for name in action]
    for path, name in named:
        if title_of(name) not in scope.variables:
            problem = no_such_variable(name, scope.owner, scope.variables)
            raise ConfigError(problem.cause, (*path, name), hint=problem.hint, on_key=True)


def _check_picture(picture: Picture, scope: Scope) -> None:
    total = 0
    for index, shape in enumerate(picture.shapes):
        with under("shapes", index):
            for inner in _copies(shape, scope):
                total += 1
                if total > MAX_FIGURES:
                    raise ConfigError(f"the scene passes the limit of {MAX_FIGURES:,} shapes")
                _trees(shape, inner)


def _copies(shape: Shape, scope: Scope) -> Iterator[Scope]:
    """The scope of each copy of the shape."""
    scope = replace(scope, stream=None, history=False, element=None)
    if shape.repeat is None:
        yield scope
        return
    with under("repeat"):
        count = _count(shape.repeat, scope)
    for index in range(count):
        yield replace(scope, element=(index, count))


def _count(repeat: float | str, scope: Scope) -> int:
    if isinstance(repeat, str):
        scalars = scope.variables.get(repeat)
        if scalars is None:
            raise no_such_variable(repeat, scope.owner, scope.variables)
        if scalars and scalars[0] != repeat:
            return len(scalars)
    elif repeat.is_integer() and repeat >= 0:
        return int(repeat)
    raise ConfigError("repeat must be a whole number, or the name of a vector")


def _trees(shape: Shape, scope: Scope) -> dict[str, Node]:
    trees = {}
    for key in _FORMULAS:
        if (formula := getattr(shape, key)) is not None:
            with under(key):
                trees[key] = check(formula, scope)
    return trees


def _vectors(names: Iterable[str]) -> dict[str, list[str]]:
    """Each variable's scalars. Gaps in a partly known vector are named, so that indices hold."""
    variables: dict[str, list[str]] = {}
    for name in names:
        variable, bracket, index = name.partition("[")
        if not bracket:
            variables[name] = [name]
        elif index[:-1].isdecimal():
            scalars = variables.setdefault(variable, [])
            scalars += [f"{variable}[{i}]" for i in range(len(scalars), int(index[:-1]) + 1)]
    return variables


class _CompiledShape:
    """One copy of a shape, compiled."""

    def __init__(self, key: int, shape: Shape, scope: Scope, extent: float) -> None:
        self._key, self._shape = key, shape
        self._fixed = {"thickness": extent / 300, "size": extent / 28, "pick": 0.0}
        self._moving: dict[str, Callable[[Values], float]] = {}
        self.reads: set[str] = set()
        for name, tree in _trees(shape, scope).items():
            self.reads.update(tree.reads())
            if tree.op == "number":
                self._fixed[name] = tree.value
            elif tree.reads():
                self._moving[name] = evaluator(tree)
            else:
                self._fixed[name] = evaluator(tree)({})
        self._still = None if self._moving else self._figure(self._fixed)

    def figure(self, values: Values) -> Figure | None:
        if not self._moving:
            return self._still
        try:
            return self._figure(self._fixed | {k: f(values) for k, f in self._moving.items()})
        except (KeyError, ArithmeticError, ValueError):
            return None

    def _figure(self, numbers: dict[str, float]) -> Figure | None:
        shape = self._shape
        if not numbers["visible"] or numbers["opacity"] <= 0:
            return None
        if not math.isfinite(sum(numbers.values())):
            return None
        pick = max(0, round(numbers["pick"]))
        width = height = 0.0
        text = ""
        if shape.shape == "box":
            width, height = abs(numbers["width"]), abs(numbers["height"])
        elif shape.shape == "circle":
            width = height = 2 * abs(numbers["radius"])
        elif shape.shape == "text":
            height = abs(numbers["size"])
            words = [shape.text[min(pick, len(shape.text) - 1)]] if shape.text else []
            words += [f"{numbers['value']:.{shape.digits}f}"] if "value" in numbers else []
            text = " ".join(words)
        return Figure(
            self._key,
            shape.shape,
            numbers["x"],
            numbers["y"],
            shape.colour[min(pick, len(shape.colour) - 1)],
            numbers["x2"],
            numbers["y2"],
            width,
            height,
            numbers["angle"],
            abs(numbers["thickness"]),
            shape.filled,
            min(1.0, numbers["opacity"]),
            text,
        )


class Drawing:
    """A picture compiled for a world that has these scalar names.

    A shape is left out if it reads a variable that is absent (removed in mid-run, or not among
    a seat's senses), and from any frame in which it does not come to finite numbers.
    """

    def __init__(self, picture: Picture, names: Iterable[str]) -> None:
        self.view = left, right, bottom, top = picture.view
        self.grid = picture.grid
        scope = Scope("the scene", _vectors(names))
        extent = max(right - left, top - bottom)
        self._compiled_shapes: list[_CompiledShape] = []
        for shape in picture.shapes:
            with suppress(ConfigError):
                for inner in _copies(shape, scope):
                    if len(self._compiled_shapes) >= MAX_FIGURES:
                        return
                    with suppress(ArithmeticError, ValueError):
                        self._compiled_shapes.append(
                            _CompiledShape(len(self._compiled_shapes), shape, inner, extent)
                        )

    @cached_property
    def reads(self) -> set[str]:
        """The names that the picture depends on."""
        return {name for compiled_shape in self._compiled_shapes for name in compiled_shape.reads}

    def figures(self, values: Values) -> list[Figure]:
        """From back to front, without a grid's `rules`. `values` includes the `clock_values`."""
        figures = (compiled_shape.figure(values) for compiled_shape in self._compiled_shapes)
        return [figure for figure in figures if figure is not None]

    def rules(self) -> list[Figure]:
        """The lines between a grid's cells, which lie behind the figures."""
        if self.grid is None:
            return []
        left, right, bottom, top = self.view
        ends = [(left + i, bottom, left + i, top) for i in range(self.grid[0] + 1)]
        ends += [(left, bottom + i, right, bottom + i) for i in range(self.grid[1] + 1)]
        return [
            Figure(MAX_FIGURES + index, "line", x, y, "faint", x2, y2, thickness=0.03)
            for index, (x, y, x2, y2) in enumerate(ends)
        ]
