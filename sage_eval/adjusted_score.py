"""The adjusted score W = V · f(n, h, ξ).

V is a score earned in n interactions, by one of h agents, at complexity ξ. Its source asks only
that f fall with n and rise with h and ξ, so `factor` is this project's choice and can be replaced.
"""

import math
from collections.abc import Callable

from sage_core.errors import ConfigError, InputError
from sage_core.user_code import describe_exception, load_function

Factor = Callable[[float, int, float], float]


def factor(interactions: float, agents: int, complexity: float) -> float:
    return agents * math.log2(1 + complexity) / math.log2(2 + interactions)


def load_factor(reference: str | None) -> Factor:
    """The usual factor, or the user's `file.py:function`, whose faults become InputErrors."""
    if reference is None:
        return factor
    if ":" not in reference:
        raise InputError(f'--factor is file.py:function or module:function, not "{reference}"')
    try:
        function = load_function(reference)
    except ConfigError as problem:
        raise InputError(f"--factor: {problem}") from None

    def checked(interactions: float, agents: int, complexity: float) -> float:
        call = f"{reference}({interactions:g}, {agents}, {complexity:g})"
        try:
            value = float(function(interactions, agents, complexity))
        except Exception as error:
            raise InputError(f"--factor: {call} failed: {describe_exception(error)}") from None
        if not math.isfinite(value):
            raise InputError(f"--factor: {call} gave {value}")
        return value

    checked(100, 1, 10.0)
    return checked
