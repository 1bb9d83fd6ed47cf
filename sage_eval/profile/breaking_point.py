"""At which of a range of doses an agent loses half of its margin, and how surely.

Scores are shares of the clean margin over random, by rung: the index of a dose, from 0 for the
mildest. The only thing assumed of the curve is that a harsher dose never helps. So a rung has held
if the trials on some stretch from it towards harsher doses are significantly above a half, and has
broken if those on a stretch from it towards milder ones are significantly below.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

HALF = 0.5
# One-sided, and stricter than 2.5%, since many stretches are looked at, and looked at often.
# benchmarks/profile_search.py measures what the intervals then cover.
LEVEL = 0.005
# A few trials that happen to agree prove little, so each stretch's own spread is pooled with
# this many imagined trials at a spread of at least this.
PRIOR_TRIALS = 3
LEAST_SPREAD = 0.25

Shares = Mapping[int, Sequence[float]]


@dataclass(frozen=True)
class Uncertainty:
    """How noisy the clean trials are.

    In shares of the margin: the spread of clean trials, and the standard error of the half.
    """

    spread: float = 0.0
    half_error: float = 0.0

    @property
    def prior_spread(self) -> float:
        return max(LEAST_SPREAD, self.spread)


@dataclass(frozen=True)
class Bracket:
    """The interval of rungs that holds the breaking point.

    The agent holds up to the rung `held`, and is broken from `broken` on.

    With no evidence these are -1 and `rungs`, just outside the range. `crossing` is the best guess,
    in fractional rungs, or None without trials on both sides. `uneven` means that it held at a
    harsher rung than one at which it broke: the bracket then spans both.
    """

    rungs: int
    held: int
    broken: int
    crossing: float | None
    uneven: bool = False

    @property
    def width(self) -> int:
        return self.broken - self.held

    @property
    def never_broke(self) -> bool:
        return self.held == self.rungs - 1


def bracket(rungs: int, shares: Shares, uncertainty: Uncertainty) -> Bracket:
    tried = sorted(rung for rung in shares if len(shares[rung]))
    if not tried:
        return Bracket(rungs, -1, rungs, None)
    above, below = _significant_stretches([shares[rung] for rung in tried], uncertainty)
    holding = [tried[index] for index in np.flatnonzero(above.any(axis=1))]
    breaking = [tried[index] for index in np.flatnonzero(below.any(axis=0))]
    held, broken = max(holding, default=-1), min(breaking, default=rungs)
    uneven = held >= broken
    if uneven:
        held, broken = (
            max((rung for rung in holding if rung < broken), default=-1),
            min((rung for rung in breaking if rung > held), default=rungs),
        )
    crossing = _crossing(*falling_fit(shares))
    if crossing is not None:
        crossing = min(max(crossing, held), broken)
    return Bracket(rungs, held, broken, crossing, uneven)


def falling_fit(shares: Shares) -> tuple[list[float], list[float]]:
    """The nearest curve that never rises, as points (rung, share).

    Neighbours that rise are pooled at their weighted centre: this is Oron and Flournoy's centred
    isotonic regression.
    """
    blocks: list[tuple[int, float, float]] = []
    for rung in sorted(rung for rung in shares if len(shares[rung])):
        count, place, level = len(shares[rung]), float(rung), float(np.mean(shares[rung]))
        while blocks and blocks[-1][2] < level:
            other_count, other_place, other_level = blocks.pop()
            weight = other_count / (other_count + count)
            place += weight * (other_place - place)
            level += weight * (other_level - level)
            count += other_count
        blocks.append((count, place, level))
    return [place for _, place, _ in blocks], [level for _, _, level in blocks]


def dose_at(doses: Sequence[float], rung: float) -> float:
    """Between rungs, at equal ratios if the doses allow it."""
    if min(doses) > 0:
        return math.exp(np.interp(rung, range(len(doses)), np.log(doses)))
    return float(np.interp(rung, range(len(doses)), doses))


def _crossing(places: list[float], levels: list[float]) -> float | None:
    if not levels[0] > HALF >= levels[-1]:
        return None
    after = next(index for index, level in enumerate(levels) if level <= HALF)
    part = (levels[after - 1] - HALF) / (levels[after - 1] - levels[after])
    return places[after - 1] + part * (places[after] - places[after - 1])


def _significant_stretches(
    groups: Sequence[Sequence[float]], uncertainty: Uncertainty
) -> tuple[np.ndarray, np.ndarray]:
    """Whether the groups from i to j, pooled, are above a half; and whether below. By t-test."""
    excess = [np.asarray(group, dtype=float) - HALF for group in groups]
    totals = np.cumsum([[0, 0, 0], *([e.size, e.sum(), e @ e] for e in excess)], axis=0)
    count, total, squares = np.moveaxis(totals[None, 1:] - totals[:-1, None], -1, 0)
    exists = count > 0
    count = np.maximum(count, 1)
    freedom = count - 1 + PRIOR_TRIALS
    scatter = np.maximum(0, squares - total**2 / count)
    variance = (scatter + PRIOR_TRIALS * uncertainty.prior_spread**2) / freedom
    t = total / count / np.sqrt(variance / count + uncertainty.half_error**2)
    sure = exists & (stdtr(freedom, -np.abs(t)) < LEVEL)
    return sure & (t > 0), sure & (t < 0)
