"""Choose the dose of the next trial: bisect to the crossing, then close in on it from each side."""

from collections import Counter

import numpy as np

from sage_eval.profile.breaking_point import HALF, Bracket, Shares, Uncertainty, falling_fit

# About how many standard errors from a half it takes to settle a rung.
_ERRORS_NEEDED = 2.5
_FEWEST_TRIALS = 6
_LEAST_SPREAD = 0.3
_NEAREST_TO_HALF = 0.02


def next_rung(
    found: Bracket, shares: Shares, running: Counter[int], uncertainty: Uncertainty
) -> int | None:
    """The rung that should narrow `found` most for the trials it takes, if any is left to settle.

    `running` counts the trials under way, so that parallel workers spread out.
    """
    inside = range(found.held + 1, found.broken)
    if not inside:
        return None
    fitted = _expected_shares(found.rungs, shares)
    tried = [rung for rung in inside if len(shares.get(rung, ()))]
    last_high = max((rung for rung in tried if fitted[rung] > HALF), default=found.held)
    first_low = min((rung for rung in tried if fitted[rung] <= HALF), default=found.broken)
    if unseen := [rung for rung in range(last_high + 1, first_low) if not running[rung]]:
        return unseen[len(unseen) // 2]

    spread = max(_LEAST_SPREAD, uncertainty.spread, _scatter(shares, tried, fitted))

    def worth(rung: int) -> float:
        distance = max(abs(fitted[rung] - HALF), _NEAREST_TO_HALF)
        # More trials here do nothing about the error in the half itself.
        room = max((distance / _ERRORS_NEEDED) ** 2 - uncertainty.half_error**2, 1e-5)
        needed = max(_FEWEST_TRIALS, spread**2 / room)
        had = len(shares.get(rung, ())) + running[rung]
        gain = rung - found.held if fitted[rung] > HALF else found.broken - rung
        return float(gain / max(needed - had, had / 4, 1) / (1 + running[rung]))

    return max(inside, key=worth)


def _expected_shares(rungs: int, shares: Shares) -> np.ndarray:
    """Beyond the trials it runs on to all and to nothing, which draws the search out there."""
    places, levels = falling_fit(shares)
    ends = max([1.0, *levels]), min([0.0, *levels])
    return np.asarray(np.interp(range(rungs), [-1, *places, rungs], [ends[0], *levels, ends[1]]))


def _scatter(shares: Shares, tried: list[int], fitted: np.ndarray) -> float:
    misses = [share - fitted[rung] for rung in tried for share in shares[rung]]
    return float(np.sqrt(np.mean(np.square(misses)))) if misses else 0.0
