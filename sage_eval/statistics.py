"""Estimates with 95% intervals.

The aggregates and the stratified bootstrap are those of Agarwal and others, "Deep reinforcement
learning at the edge of the statistical precipice" (2021). Resampling is seeded, so the same data
always gives the same interval. From a single value there is no interval: its ends are NaN.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95
RESAMPLES = 10_000
_VALUES_AT_ONCE = 2_000_000

# Reduces the last axis, so that it is applied to many resamples at once.
Statistic = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Estimate:
    """A value, its interval, and the number of samples behind them."""

    value: float
    low: float
    high: float
    n: int

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def side(self, value: float = 0.0) -> int:
        """1 if the whole interval is above `value`, -1 if it is below, and 0 if undecided."""
        return int(self.low > value) - int(self.high < value)

    def __str__(self) -> str:
        if math.isnan(self.low):
            return rounded(self.value)
        apart = (d for d in (3, 4, 5) if rounded(self.low, d) != rounded(self.high, d))
        digits = next(apart, 3)
        # What is left of a sum that cancels is not worth showing.
        value = 0.0 if abs(self.value) < 1e-9 * (self.high - self.low) < math.inf else self.value
        low, high = rounded(self.low, digits), rounded(self.high, digits)
        return f"{rounded(value, digits)} [{low}, {high}]"


@dataclass(frozen=True)
class MedianWait(Estimate):
    """A median of waits. Those that did not end in time are infinite, and shown as `unended`."""

    unended: str

    @classmethod
    def of(cls, waits: Sequence[float], unended: str) -> "MedianWait":
        median = median_estimate([wait for wait in waits if not math.isnan(wait)])
        return cls(median.value, median.low, median.high, median.n, unended)

    def __str__(self) -> str:
        value, low, high = (
            self.unended if math.isinf(each) else rounded(each)
            for each in (self.value, self.low, self.high)
        )
        return f"{value} [{low}, {high}]" if math.isfinite(self.low) else value


def rounded(value: float, digits: int = 3) -> str:
    """So many significant digits, or all of those before the point."""
    if math.isnan(value):
        return "undefined"
    whole = 10 ** (digits - 1) <= abs(value) < 1e12
    return f"{value:,.0f}" if whole else f"{value + 0.0:.{digits}g}"


def iqm(values: ArrayLike) -> np.ndarray:
    """The interquartile mean along the last axis: the mean of what is left of it, a quarter
    (rounded down) having been dropped from each end."""
    ordered = np.sort(np.asarray(values, dtype=float), axis=-1)
    cut = ordered.shape[-1] // 4
    return np.asarray(ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1))


def t_quantile(freedom: ArrayLike, probability: float = (1 + CONFIDENCE) / 2) -> Any:
    """Of Student's t. By default, the standard errors from an estimate to its interval's end."""
    from scipy.special import stdtrit  # slow to import

    return stdtrit(freedom, probability)


def welch(first: list[float], second: list[float]) -> tuple[float, float]:
    """The standard error of the difference of two means, and its degrees of freedom."""
    parts = [(float(np.var(each, ddof=1)) / len(each), len(each) - 1) for each in (first, second)]
    variance = sum(part for part, _ in parts)
    if variance < 1e-100:
        return 0.0, len(first) + len(second) - 2
    return math.sqrt(variance), variance**2 / sum(part**2 / freedom for part, freedom in parts)


def mean_estimate(values: ArrayLike) -> Estimate:
    """The mean, with Student's t interval, which stays honest for a handful of values."""
    sample = np.asarray(values, dtype=float).ravel()
    if sample.size < 2:
        return Estimate(float(sample[0]) if sample.size else math.nan, *_NONE, sample.size)
    error = sample.std(ddof=1) / math.sqrt(sample.size)
    centre, half = float(sample.mean()), t_quantile(sample.size - 1) * error
    return Estimate(centre, float(centre - half), float(centre + half), sample.size)


def median_estimate(values: ArrayLike) -> Estimate:
    """The median. It and its ends are among the values, so that infinities are welcome.

    The interval is the sign test's, which needs six values. The median of an even number of
    values is the higher of the middle two.
    """
    from scipy.special import bdtr  # slow to import

    ordered = np.sort(np.asarray(values, dtype=float).ravel())
    n = ordered.size
    if not n:
        return Estimate(math.nan, *_NONE, 0)
    outside = int((bdtr(np.arange(n // 2), n, 0.5) <= (1 - CONFIDENCE) / 2).sum())
    ends = (float(ordered[outside - 1]), float(ordered[-outside])) if outside else _NONE
    return Estimate(float(ordered[n // 2]), *ends, n)


def bootstrap(
    strata: Sequence[ArrayLike], statistic: Statistic = iqm, resamples: int = RESAMPLES
) -> Estimate:
    """A statistic of all the values, resampling each stratum (a condition's seeds) on its own."""
    groups = [group for each in strata if (group := np.asarray(each, dtype=float)).size]
    if not groups:
        return Estimate(math.nan, *_NONE, 0)
    pooled = np.concatenate(groups)
    if max(group.size for group in groups) < 2:
        return Estimate(float(statistic(pooled)), *_NONE, pooled.size)
    random = np.random.default_rng(0)
    replicas = [
        statistic(np.hstack([random.choice(group, (count, group.size)) for group in groups]))
        for count in _batches(resamples, pooled.size)
    ]
    return _percentiles(float(statistic(pooled)), np.concatenate(replicas), pooled.size)


def paired_difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The mean of `first - second`, whose values belong together by position, as seeds do."""
    return mean_estimate(np.asarray(first, dtype=float) - np.asarray(second, dtype=float))


def probability_of_improvement(
    first: Sequence[ArrayLike], second: Sequence[ArrayLike], resamples: int = RESAMPLES // 4
) -> Estimate:
    """How often a run of `first` beats one of `second`, averaged over strata. A tie counts half."""
    pairs = [
        (np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float))
        for ours, theirs in zip(first, second, strict=True)
        if np.size(ours) and np.size(theirs)
    ]
    if not pairs:
        return Estimate(math.nan, *_NONE, 0)
    random = np.random.default_rng(0)
    values, replicas = [], np.zeros(resamples)
    for ours, theirs in pairs:
        theirs = np.sort(theirs)
        below, not_above = np.searchsorted(theirs, ours), np.searchsorted(theirs, ours, "right")
        values.append((below + not_above).mean() / 2 / theirs.size)
        shares = []
        for count in _batches(resamples, ours.size + theirs.size):
            # A resample is how often each value was drawn, so ranks need no new sort.
            drawn = np.pad(_draws(random, theirs.size, count).cumsum(axis=1), ((0, 0), (1, 0)))
            beaten = (drawn[:, below] + drawn[:, not_above]) / 2
            shares.append((beaten * _draws(random, ours.size, count)).sum(axis=1))
        replicas += np.concatenate(shares) / (ours.size * theirs.size * len(pairs))
    n = sum(ours.size for ours, _ in pairs)
    if max(min(ours.size, theirs.size) for ours, theirs in pairs) < 2:
        return Estimate(float(np.mean(values)), *_NONE, n)
    return _percentiles(float(np.mean(values)), replicas, n)


def mean_band(curves: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of curves (one a row) with the ends of its t interval. NaN is a missing point."""
    values = np.asarray(curves, dtype=float)
    counts = np.isfinite(values).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        centre = np.nansum(values, axis=0) / counts
        variance = np.nansum((values - centre) ** 2, axis=0) / (counts - 1)
        half = t_quantile(counts - 1) * np.sqrt(variance / counts)
    return centre, centre - half, centre + half


def running_mean(values: ArrayLike, window: int = 10) -> np.ndarray:
    """At each point, the mean of the last `window` values, or of all so far if there are fewer."""
    series = np.asarray(values, dtype=float)
    if not series.size:
        return series
    sums = np.convolve(series, np.ones(window))[: series.size]
    return sums / np.minimum(np.arange(1, series.size + 1), window)


_NONE = (math.nan, math.nan)


def _batches(resamples: int, size: int) -> Iterator[int]:
    most = max(1, _VALUES_AT_ONCE // size)
    return (min(most, resamples - start) for start in range(0, resamples, most))


def _draws(random: np.random.Generator, size: int, count: int) -> np.ndarray:
    return random.multinomial(size, np.full(size, 1 / size), count)


def _percentiles(value: float, replicas: np.ndarray, n: int) -> Estimate:
    low, high = np.quantile(replicas, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(value, float(low), float(high), n)
