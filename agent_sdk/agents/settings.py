"""What a reference agent reads before it starts: its seed, and whether its settings make sense."""

import math
from collections.abc import Sequence

import gymnasium

from sage_core.errors import InputError


def seed_of(env: gymnasium.Env) -> int:
    """The agent's own seed. On a plain Gymnasium environment it comes from the action space's."""
    seed = getattr(env.unwrapped, "agent_seed", None)
    return int(env.action_space.np_random.integers(2**63) if seed is None else seed)


def check_flag(name: str, value: bool) -> None:
    """Refuse what only looks like a truth value, such as the text "no"."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")


def check_layers(hidden: Sequence[int]) -> None:
    """Refuse a `hidden` that is not a list of a network's layer sizes."""
    if not isinstance(hidden, (list, tuple)):
        raise InputError(f"hidden must be a list of layer sizes, such as [64], not {hidden!r}")
    for size in hidden:
        check_range("each size in hidden", size, 1)


def check_shares(**shares: float) -> None:
    """Refuse any of these parameters that is not from 0 to 1."""
    for name, share in shares.items():
        check_range(name, share, 0.0, 1.0)


def check_range(name: str, value: float, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse a parameter outside [low, high]. An integer `low` asks for a whole number."""
    whole = isinstance(low, int)
    is_number = isinstance(value, int if whole else (int, float)) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and math.isfinite(value)):
        wanted = "a whole number" if whole else "a number"
        if high < math.inf:
            wanted += f" from {low:g} to {high:g}"
        elif low > -math.inf:
            wanted += f" of at least {low:g}"
        raise InputError(f"{name} must be {wanted}, not {value!r}")
