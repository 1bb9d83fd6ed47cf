"""The adjusted score W = V · f(n, h, ξ).

V is a lead over the random agent, earned in n interactions, by one of h agents, at complexity ξ.
Its source asks only that f fall with n and rise with h and ξ, so `factor` is this project's choice
and can be replaced.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from sage_core.errors import ConfigError, InputError
from sage_core.user_code import describe_exception, load_function
from sage_eval.statistics import Estimate, mean_estimate

Factor = Callable[[float, int, float], float]


def factor(interactions: float, agents: int, complexity: float) -> float:
    return agents * math.log2(1 + complexity) / math.log2(2 + interactions)


def adjusted(lead: float, weight: float) -> float:
    """W, for a V of `lead` and an f of `weight`.

    A negative V is divided by f, so that a higher f never lowers W.
    """
    if lead < 0:
        return lead / weight if weight else -math.inf
    return lead * weight


def adjusted_estimate(lead: Estimate, weights: Sequence[float]) -> Estimate:
    """W for a mean V, at the mean f. Adjusting each V first would put the random agent below 0."""
    weight = mean_estimate(weights).value
    value, low, high = (adjusted(each, weight) for each in (lead.value, lead.low, lead.high))
    return replace(lead, value=value, low=low, high=high)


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
        if not 0 <= value < math.inf:
            raise InputError(
                f"--factor: {call} gave {value}, and f must be finite and not negative"
            )
        return value

    checked(100, 1, 10.0)
    return checked
