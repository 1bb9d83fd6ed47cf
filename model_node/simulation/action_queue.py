"""How many ticks go by while an agent thinks. Every clock and environment counts them here."""

import math


def ticks_missed(thought: float, dt: float) -> int:
    """An action that arrives exactly on a deadline has missed it."""
    return math.floor(thought / dt + 1e-9)
