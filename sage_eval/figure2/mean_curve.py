"""Learning times as the paper shows them: read from the mean curve of all seeds.

A run that swings between good and bad stretches may be too noisy to judge by its own curve. The
mean of such runs is not.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sage_eval.adaptation import RECOVERED, WINDOW
from sage_eval.statistics import CONFIDENCE, Estimate

RESAMPLES = 1000


def episodes_to_level(curve: np.ndarray, floor: float, change: int, phase: slice) -> float:
    """From the start of `phase` to the first WINDOW episodes whose mean level is RECOVERED.

    The level is 0 at `floor`, and 1 at the mean of the last third of the episodes before `change`.
    It is NaN if that is no better than the floor, and infinite if the phase never gets there.
    """
    gains = curve - floor
    usual = gains[2 * change // 3 : change].mean()
    if usual <= 0 or gains[phase].size < WINDOW:
        return math.nan
    reached = sliding_window_view(gains[phase], WINDOW).mean(axis=1) >= RECOVERED * usual
    return float(reached.argmax()) if reached.any() else math.inf


def of_mean_curve(returns: np.ndarray, measure: Callable[[np.ndarray], float]) -> Estimate:
    """With a percentile interval, from resampling whole seeds. A NaN there may be anything."""
    seeds, random = len(returns), np.random.default_rng(0)
    weights = random.multinomial(seeds, np.full(seeds, 1 / seeds), RESAMPLES) / seeds
    replicas = np.array([measure(each @ returns) for each in weights])
    tail, unknown = (1 - CONFIDENCE) / 2, np.isnan(replicas)
    low = np.quantile(np.where(unknown, 0, replicas), tail, method="lower")
    high = np.quantile(np.where(unknown, math.inf, replicas), 1 - tail, method="higher")
    return Estimate(measure(returns.mean(axis=0)), float(low), float(high), seeds)
