"""Turn an expression's text into a tree, refusing whatever the language does not have."""

import ast
import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import add, floordiv, mod, mul, sub, truediv

from sage_core.errors import ConfigError, suggestion
from sage_core.expressions.tree import Node, constant, name
from sage_core.schema.quantities import DECIMAL_COMMA_HINT
from sage_core.variable_names import BUILT_IN_NAMES

MAX_LENGTH = 20_000
MAX_NESTING = 40
MAX_TERMS = 500
MAX_RETURNS_KEPT = 10_000

_MANY = 10**9
_UNARY = "sin cos tan asin acos atan tanh exp sqrt abs floor ceil sign".split()  # noqa: SIM905
# The fewest and most arguments that each takes.
FUNCTIONS = dict.fromkeys(_UNARY, (1, 1)) | {
    "atan2": (2, 2),
    "log": (1, 2),
    "round": (1, 2),
    "clip": (3, 3),
    "min": (2, _MANY),
    "max": (2, _MANY),
}
DRAWS = {"uniform": (2, 2), "normal": (2, 2), "bernoulli": (1, 1)}
_REDUCTIONS = ("sum", "mean", "min", "max")
_ARITHMETIC = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
}  # fmt: skip
_OPERATIONS = {"+": add, "-": sub, "*": mul, "/": truediv, "//": floordiv, "%": mod}
_COMPARISONS = {
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
_FORBIDDEN = {
    ast.Attribute: "reach an attribute",
    ast.Lambda: "define a function",
    ast.NamedExpr: "assign",
    ast.List: "hold a list",
    ast.JoinedStr: "hold text",
}
_TYPING_HINTS = (
    (r"&&|\|\||!(?!=)", 'Write "and", "or" and "not".'),
    (r"(?<![<>=!])=(?!=)", 'Compare with "==".'),
    (r"\d,\d", DECIMAL_COMMA_HINT),
    (r"\?", 'Write "a if condition else b".'),
)


@dataclass(frozen=True)
class Scope:
    """What an expression may read.

    `variables` gives each variable's scalar names. Within a vector's own law, `element` is the
    index being computed and the vector's size. `stream` prefixes the names of random draws;
    None forbids them. `history` allows `mean_return`.
    """

    owner: str
    variables: Mapping[str, Sequence[str]]
    stream: str | None = None
    element: tuple[int, int] | None = None
    history: bool = False


def check(formula: float | str, scope: Scope) -> Node:
    """The formula's tree. A ConfigError says what is wrong with it."""
    if not isinstance(formula, str):
        return constant(formula)
    return _Checker(scope).visit(_syntax(formula), 0)


def no_such_variable(variable: str, owner: str, known: Mapping[str, object]) -> ConfigError:
    public = (each for each in known if not each.startswith("_"))
    hint = suggestion(variable, public, "Its variables are")
    return ConfigError(f'{owner} has no variable "{variable[:60]}"', token=variable, hint=hint)


@lru_cache(maxsize=4096)
def _syntax(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise ConfigError(f"the expression is longer than the limit of {MAX_LENGTH:,} characters")
    line = " ".join(part for row in text.split("\n") for part in row.partition("#")[0].split())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(line, mode="eval").body
    except (SyntaxError, ValueError) as error:
        hint = next((hint for pattern, hint in _TYPING_HINTS if re.search(pattern, line)), "")
        why = getattr(error, "msg", error) if line else "it is empty"
        raise ConfigError(f"cannot read the expression: {why}", hint=hint) from None
    except (RecursionError, MemoryError):
        raise ConfigError(f"the expression nests deeper than the limit of {MAX_NESTING}") from None


class _Checker:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._draws = 0
        self._terms = 0

    def visit(self, node: ast.expr, depth: int) -> Node:
        if depth > MAX_NESTING:
            raise ConfigError(f"the expression nests deeper than the limit of {MAX_NESTING}")
        match node:
            case ast.Constant(value=int() | float() as value):
                if not abs(value) < 1e308:
                    raise ConfigError("a number in the expression is too large for float64")
                return constant(value)
            case ast.Name(id=text):
                return self._name(text)
            case ast.BinOp(op=ast.Pow()):
                return Node("**", self._all([node.left, node.right], depth))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                return self._chain(node, depth)
            case ast.BinOp(op=ast.BitXor()):
                raise ConfigError('"^" is not a power', token="^", hint="Write x**2 for x squared.")
            case ast.UnaryOp(op=ast.UAdd()):
                return self.visit(node.operand, depth + 1)
            case ast.UnaryOp(op=ast.USub() | ast.Not()):
                op = "neg" if isinstance(node.op, ast.USub) else "not"
                return Node(op, self._all([node.operand], depth))
            case ast.BoolOp():
                op = "and" if isinstance(node.op, ast.And) else "or"
                return Node(op, self._all(node.values, depth))
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                operators = tuple(_COMPARISONS[type(op)] for op in node.ops)
                return Node("compare", self._all([node.left, *node.comparators], depth), operators)
            case ast.IfExp():
                return Node("if", self._all([node.test, node.body, node.orelse], depth))
            case ast.Subscript(value=ast.Name(id=vector)):
                return self._element(vector, self.visit(node.slice, depth + 1))
            case ast.Call(func=ast.Name(id=function), keywords=[]):
                return self._call(function, node.args, depth)
            case ast.Call(func=ast.Name(id=function)):
                raise ConfigError(f"{function} takes its arguments by position", token=function)
            case ast.Call():
                self.visit(node.func, depth + 1)
            case ast.Tuple():
                raise ConfigError("an expression cannot hold a comma here", hint=DECIMAL_COMMA_HINT)
            case ast.Constant():
                raise ConfigError("an expression holds numbers only, and no text")
        what = _FORBIDDEN.get(type(node), "use this operator or construct")
        hint = "It has + - * / // % **, comparisons, and, or, not, if-else and the functions."
        raise ConfigError(f"an expression cannot {what}", hint=hint)

    def _all(self, nodes: Sequence[ast.expr], depth: int) -> tuple[Node, ...]:
        return tuple(self.visit(node, depth + 1) for node in nodes)

    def _chain(self, node: ast.expr, depth: int) -> Node:
        """Flatten a + b - c ..., so that a long sum does not count as deep nesting."""
        operands: list[ast.expr] = []
        operators: list[str] = []
        while isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            operator = _ARITHMETIC[type(node.op)]
            if operators and (operator in "+-") != (operators[0] in "+-"):
                break
            operands.append(node.right)
            operators.append(operator)
            node = node.left
        self._terms += len(operands)
        if self._terms > MAX_TERMS:
            cause = f"the expression passes the limit of {MAX_TERMS} arithmetic operators"
            raise ConfigError(cause, hint="Split it, or use sum() on a vector.")
        return Node("chain", self._all([node, *operands[::-1]], depth), tuple(operators[::-1]))

    def _name(self, text: str) -> Node:
        scope = self._scope
        if text in BUILT_IN_NAMES:
            return constant(math.pi) if text == "pi" else name(text)
        scalars = scope.variables.get(text)
        if scalars is None:
            if text == "i" and scope.element:
                return constant(scope.element[0])
            if text in ("true", "false"):
                return constant(text == "true")
            raise no_such_variable(text, scope.owner, scope.variables)
        if not scalars:
            raise ConfigError(f'"{text}" is an image, which an expression cannot read', token=text)
        if scalars[0] == text:
            return name(text)
        if scope.element and scope.element[1] == len(scalars):
            return name(scalars[scope.element[0]])
        hint = f"Pick one, as in {text}[0], or use sum, mean, min or max."
        raise ConfigError(f'"{text}" has {len(scalars)} elements', token=text, hint=hint)

    def _vector(self, text: str) -> tuple[Node, ...] | None:
        scalars = self._scope.variables.get(text)
        return tuple(map(name, scalars)) if scalars and scalars[0] != text else None

    def _element(self, vector: str, index: Node) -> Node:
        scalars = self._scope.variables.get(vector)
        if not scalars or scalars[0] == vector:
            self._name(vector)
            raise ConfigError(f'"{vector}" is not a vector, so it takes no index', token=vector)
        fixed = _fixed_index(index)
        if fixed is None:
            return Node("pick", (index, *map(name, scalars)))
        if not fixed.is_integer() or not -len(scalars) <= fixed < len(scalars):
            hint = f"Its indices are 0 to {len(scalars) - 1}; % wraps an index round."
            raise ConfigError(f'"{vector}" has no element {fixed:g}', token=vector, hint=hint)
        return name(scalars[int(fixed)])

    def _call(self, function: str, args: list[ast.expr], depth: int) -> Node:
        first = args[0] if len(args) == 1 else None
        if function in _REDUCTIONS and isinstance(first, ast.Name):
            if elements := self._vector(first.id):
                return Node(function, elements) if len(elements) > 1 else elements[0]
            self._name(first.id)
        if function in ("sum", "mean"):
            raise ConfigError(f"{function} takes one vector variable", token=function)
        if function == "mean_return":
            return self._mean_return(first)
        known = FUNCTIONS | DRAWS
        if function not in known:
            hint = suggestion(function, known, "The functions are")
            raise ConfigError(f'there is no function "{function}"', token=function, hint=hint)
        fewest, most = known[function]
        if not fewest <= len(args) <= most:
            wanted = f"{fewest}"
            if most > fewest:
                wanted += " or more" if most == _MANY else f" or {most}"
            raise ConfigError(
                f"{function} takes {wanted} arguments, not {len(args)}", token=function
            )
        if function not in DRAWS:
            return Node(function, self._all(args, depth))
        if self._scope.stream is None:
            hint = "Draw it in a variable, and read that."
            raise ConfigError(f"{function} cannot be drawn here", token=function, hint=hint)
        self._draws += 1
        stream = f"{self._scope.stream}/{self._draws}"
        return Node("draw", self._all(args, depth), (function, stream))

    def _mean_return(self, episodes: ast.expr | None) -> Node:
        if not self._scope.history:
            raise ConfigError("only when and until can call mean_return", token="mean_return")
        count = episodes.value if isinstance(episodes, ast.Constant) else None
        if not isinstance(count, int) or not 1 <= count <= MAX_RETURNS_KEPT:
            cause = f"mean_return takes a number of episodes, from 1 to {MAX_RETURNS_KEPT:,}"
            raise ConfigError(cause, token="mean_return")
        return Node("mean_return", value=count)


def _fixed_index(node: Node) -> float | None:
    """The value of an index that is arithmetic on numbers and `i`, else None."""
    if node.op == "number":
        return float(node.value)
    parts = [_fixed_index(arg) for arg in node.args]
    values = [part for part in parts if part is not None]
    if not values or len(values) < len(parts):
        return None
    if node.op == "neg":
        return -values[0]
    if node.op in ("min", "max"):
        return min(values) if node.op == "min" else max(values)
    if node.op != "chain":
        return None
    total = values[0]
    for operator, value in zip(node.value, values[1:], strict=True):
        if operator in ("/", "//", "%") and value == 0:
            raise ConfigError("the index divides by zero")
        total = _OPERATIONS[operator](total, value)
    return total
