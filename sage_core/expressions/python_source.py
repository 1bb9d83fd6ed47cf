"""Write a checked tree as Python source. No text from a user's file reaches that source."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sage_core.expressions.tree import Node
from sage_core.streams import quantile


def _normal(mean: float, std: float, draw: float) -> float:
    if std < 0:
        raise ValueError("normal was given a negative std")
    return mean + std * quantile(draw, 0.0, 1.0)


def _pick(index: float, elements: Sequence[float]) -> float:
    if index % 1 or not -len(elements) <= index < len(elements):
        raise ValueError(f"a vector of {len(elements)} has no element {index:g}")
    return elements[int(index)]


_FROM_MATH = "sin cos tan asin acos atan atan2 tanh exp log sqrt floor ceil fsum pow"
# Everything that the written source can call.
RUNTIME: dict[str, Any] = {name: getattr(math, name) for name in _FROM_MATH.split()} | {
    "__builtins__": {},
    "abs": abs,
    "min": min,
    "max": max,
    "float": float,
    "round": lambda x, digits=0.0: round(x, max(-400, min(400, int(digits)))),
    "sign": lambda x: 1.0 if x > 0 else -1.0 if x < 0 else x - x,
    "clip": lambda x, low, high: min(max(x, low), high),
    "uniform": lambda low, high, draw: low + (high - low) * draw,
    "normal": _normal,
    "bernoulli": lambda chance, draw: 1.0 if draw < chance else 0.0,
    "pick": _pick,
}


class Writer:
    """A writer of expressions as Python source.

    `names` gives the source for each name, and `draw` that of a stream's number in (0, 1).

    `known` gives the source for trees that have been computed already.
    """

    def __init__(self, names: Mapping[str, str], draw: Callable[[str], str] = str) -> None:
        self._names, self._draw = names, draw
        self.known: dict[Node, str] = {}

    def number(self, node: Node) -> str:
        """Source whose value is a float."""
        op = node.op
        if op == "number":
            return f"({node.value!r})" if math.copysign(1, node.value) < 0 else repr(node.value)
        if op == "name":
            return self._names[node.value]
        if op in ("compare", "not"):
            return f"(1.0 if {self.truth(node)} else 0.0)"
        if op == "if":
            test, then, otherwise = node.args
            return f"({self.number(then)} if {self.truth(test)} else {self.number(otherwise)})"
        if op == "mean_return":
            return f"mean_return({node.value})"
        if self.known and node in self.known:
            return self.known[node]
        args = [self.number(arg) for arg in node.args]
        listed = ", ".join(args)
        match op:
            case "chain":
                return _joined(args, node.value)
            case "and" | "or":
                return f"({f' {op} '.join(args)})"
            case "neg":
                return f"(-{args[0]})"
            case "**":
                # Python's ** turns complex on a negative base, unless the power is whole.
                power = node.args[1]
                whole = power.op == "number" and power.value.is_integer()
                return f"({args[0]} ** {args[1]})" if whole else f"pow({listed})"
            case "floor" | "ceil":
                return f"float({op}({listed}))"
            case "sum":
                return f"fsum(({listed},))"
            case "mean":
                return f"(fsum(({listed},)) / {len(args)})"
            case "pick":
                return f"pick({args[0]}, ({', '.join(args[1:])},))"
            case "draw":
                return f"{node.value[0]}({listed}, {self._draw(node.value[1])})"
        return f"{op}({listed})"

    def truth(self, node: Node) -> str:
        """Source that is only tested, so that a comparison need not become a float."""
        if node.op == "compare":
            return _joined([self.number(arg) for arg in node.args], node.value)
        if node.op == "not":
            return f"(not {self.truth(node.args[0])})"
        if node.op in ("and", "or"):
            return f"({f' {node.op} '.join(map(self.truth, node.args))})"
        return self.number(node)


def _joined(operands: list[str], operators: Sequence[str]) -> str:
    rest = "".join(f" {op} {operand}" for op, operand in zip(operators, operands[1:], strict=True))
    return f"({operands[0]}{rest})"


def evaluator(node: Node) -> Callable[..., float]:
    """A function of a mapping from names to values, and optionally of `mean_return`.

    For a tree with no draws. It raises ArithmeticError or ValueError as Python would.
    """
    reads = node.reads()
    writer = Writer({name: f"values[names[{index}]]" for index, name in enumerate(reads)})
    source = f"lambda values, mean_return=None: {writer.number(node)}"
    function: Callable[..., float] = eval(source, RUNTIME | {"names": reads})
    return function
