import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sage_core.errors import ConfigError
from sage_core.expressions.checker import Scope, check
from sage_core.expressions.python_source import evaluator
from sage_core.variable_names import BUILT_IN_NAMES

SCOPE = Scope("task", {"a": ("a",), "b": ("b",)})
UNARY = ["sin", "cos", "tan", "asin", "acos", "atan", "tanh", "exp", "log", "sqrt"]
PYTHON = {name: getattr(math, name) for name in [*UNARY, "atan2", "pi"]} | {
    "floor": lambda x: float(math.floor(x)),
    "ceil": lambda x: float(math.ceil(x)),
    "round": lambda x: float(round(x)),
    "sign": lambda x: float((x > 0) - (x < 0)),
    "clip": lambda x, low, high: min(max(x, low), high),
}
NUMBERS = st.floats(-50, 50).map(lambda x: round(x, 2))


def combined(inner):
    operators = st.sampled_from("+ - * / // % ** < <= > >= == != and or".split(" "))  # noqa: SIM905
    return st.one_of(
        st.builds("{} {} {}".format, inner, operators, inner),
        st.builds("({})".format, inner),
        st.builds("(-{})".format, inner),
        st.builds("(not {})".format, inner),
        st.builds("({} if {} else {})".format, inner, inner, inner),
        st.builds("{}({})".format, st.sampled_from([*UNARY, "abs", "floor", "ceil"]), inner),
        st.builds("{}({})".format, st.sampled_from(["round", "sign"]), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max", "atan2"]), inner, inner),
        st.builds("clip({}, {}, {})".format, inner, inner, inner),
    )


EXPRESSIONS = st.recursive(NUMBERS.map(repr) | st.sampled_from(["a", "b", "pi"]), combined)


def outcome(compute):
    try:
        return compute()
    except (ArithmeticError, ValueError, TypeError):
        return "undefined"


@settings(max_examples=1000)
@given(EXPRESSIONS, NUMBERS, NUMBERS)
@example("-a ** 2.0 - b // 3.0 % 2.0", 3.0, -7.5)
@example("a - b - 1.0 + a / b * 2.0", 3.0, -7.5)
@example("a < b < 2.0 or a and b", 3.0, -7.5)
def test_an_expression_means_what_it_does_in_python(text, a, b):
    values = {"a": a, "b": b}
    theirs = outcome(lambda: eval(text, PYTHON | values))
    ours = outcome(lambda: evaluator(check(text, SCOPE))(values))
    if ours == "undefined" and "**" in text and theirs != "undefined":
        # Python carries on in complex numbers, where we stop.
        with pytest.raises(ValueError, match="math domain"):
            evaluator(check(text, SCOPE))(values)
    elif theirs == theirs and ours == ours:
        assert ours == theirs
        assert ours == "undefined" or type(ours) is float


@settings(max_examples=500)
@given(st.text("ab019.,+-*/%^<>=!()[]{}:'\"_ \nifelsnotdrmx@~&|\\#\0é", max_size=25))
@example("time")
def test_any_text_gives_a_number_or_a_clear_refusal(text):
    try:
        tree = check(text, SCOPE)
    except ConfigError as problem:
        assert problem.cause
    else:
        values = dict.fromkeys(BUILT_IN_NAMES, 0.5) | {"a": 1.0, "b": 2.0}
        result = outcome(lambda: evaluator(tree)(values))
        assert result == "undefined" or type(result) is float


@pytest.mark.parametrize(
    "text",
    [
        *("a.real", "a.__class__", "().__class__", "open('x')", "(lambda: 1)()", "[a][0]", "a[0]"),
        *("'a' * 9", "f'{a}'", "(c := 1)", "[x for x in (1,)]", "a @ b", "a << 99", "a is b"),
        *("sin", "sin(x=1)", "sin(*a)", "min(1)", "1j", "None", "uniform(0, 1)", "1e999"),
        "(" * 150 + "-a" + ")**2" * 150,
        "-" * 10_000 + "1",
        "+".join(["a"] * 5000),
    ],
    ids=lambda text: text[:20],
)
def test_nothing_else_runs(text):
    with pytest.raises(ConfigError):
        check(text, SCOPE)


@pytest.mark.parametrize(
    "text", ["9**9**9", "((1<2)+(1<2))**floor(9e9)", "round(9**99)**round(9e9)"]
)
def test_a_huge_power_overflows_and_does_not_hang(text):
    with pytest.raises(OverflowError):
        evaluator(check(text, SCOPE))({})
