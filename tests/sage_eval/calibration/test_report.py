import math

import numpy as np
import pytest
from scipy.stats import norm

from sage_core.measure_totals import rate_interval
from sage_eval.statistics import (
    Estimate,
    iqm,
    iqm_estimate,
    mean_band,
    mean_estimate,
    median_wait,
    paired_difference,
    probability_of_improvement,
    share_difference,
    share_estimate,
)

pytestmark = pytest.mark.heavy

SHAPES = {"normal": lambda z: z, "skewed": np.exp, "capped": lambda z: np.minimum(z, 0.5)}
SEEDS = (3, 10)


def scores(random, studies, seeds, conditions=1, correlation=0.0):
    """Standard normal, by study, seed and condition. A seed's conditions share their luck."""
    shared = random.normal(size=(studies, seeds, 1))
    own = random.normal(size=(studies, seeds, conditions))
    return math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own


@pytest.mark.parametrize("seeds", SEEDS)
def test_means_and_the_bands_of_curves(rates, random, seeds):
    drawn = scores(random, 1000, seeds)[..., 0]
    rates.covers(f"mean, {seeds} seeds", list(map(mean_estimate, drawn)), 0)
    band = [Estimate(*point, seeds) for point in zip(*mean_band(drawn.T), strict=True)]
    rates.covers(f"band, {seeds} seeds", band, 0)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize(
    ("shape", "conditions", "correlation"),
    [("normal", 1, 0), ("skewed", 1, 0), ("capped", 8, 0), ("normal", 8, 0.5), ("skewed", 8, 0.9)],
)
def test_the_interquartile_mean(rates, random, seeds, shape, conditions, correlation):
    truth = float(iqm(SHAPES[shape](norm.ppf((np.arange(4000) + 0.5) / 4000))))
    drawn = SHAPES[shape](scores(random, 400, seeds, conditions, correlation))
    name = f"IQM, {seeds} seeds, {conditions} {shape} at {correlation}"
    rates.covers(name, [iqm_estimate(each, resamples=300) for each in drawn], truth)


def test_the_aggregate_with_failed_trials(rates, random):
    drawn = scores(random, 400, 10, 8, 0.5)
    drawn[random.random(drawn.shape) < 0.2] = np.nan
    rates.covers("IQM, a fifth missing", [iqm_estimate(each, 300) for each in drawn], 0)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_the_verdict_on_two_arms(rates, random, seeds):
    first, second = scores(random, 1000, seeds, 2, 0.5).transpose(2, 0, 1)
    tosses = random.integers(2, size=(2, 1000, seeds))
    for shape, pair in (("normal", (first, second)), ("all or nothing", tosses)):
        found = [paired_difference(a, b).side() != 0 for a, b in zip(*pair, strict=True)]
        rates.rare(f"equal arms told apart, {shape}, {seeds} seeds", found)
    if seeds == 10:
        found = [
            paired_difference(a + 1.2, b).side() > 0 for a, b in zip(first, second, strict=True)
        ]
        rates.at_least("a lead of 1.2 deviations found", found, 0.9)


@pytest.mark.parametrize("seeds", [2, *SEEDS])
@pytest.mark.parametrize(("conditions", "correlation"), [(1, 0), (4, 0.5), (4, 1)])
def test_the_probability_of_improvement(rates, random, seeds, conditions, correlation):
    first, second = (scores(random, 250, seeds, conditions, correlation) for _ in range(2))
    for lead in (0, 2):
        found = [
            probability_of_improvement(a + lead, b) for a, b in zip(first, second, strict=True)
        ]
        name = f"improvement, lead {lead}, {seeds} seeds, {conditions} at {correlation}"
        rates.covers(name, found, norm.cdf(lead / math.sqrt(2)))
    if seeds == 10:
        rates.at_least("improvement found", [each.side(0.5) > 0 for each in found], 0.9)


@pytest.mark.parametrize("seeds", [6, 10])
def test_the_median_of_waits_that_may_not_end(rates, random, seeds):
    waits = random.exponential(100, (1000, seeds))
    waits[waits > 120] = math.inf
    rates.covers(f"median wait, {seeds} seeds", list(map(median_wait, waits)), 100 * math.log(2))


@pytest.mark.parametrize(
    ("shape", "seeds", "least"),
    [("skewed", 10, 0.83), ("two outcomes", 3, 0.7), ("two outcomes", 10, 0.92)],
)
def test_the_limits_of_the_mean_that_the_manual_states(rates, random, shape, seeds, least):
    drawn = scores(random, 1000, seeds)[..., 0]
    if shape == "skewed":
        values, truth = np.exp(drawn), math.exp(0.5)
    else:
        values, truth = (drawn > norm.ppf(0.4)) + 0.02 * drawn, 0.6
    held = [mean_estimate(each).holds(truth) for each in values]
    rates.at_least(f"mean covers, {shape}, {seeds} seeds", held, least)


@pytest.mark.parametrize("episodes", [5, 100])
@pytest.mark.parametrize("rate", [0.5, 0.9, 0.998])
def test_a_rate_over_episodes(rates, random, episodes, rate):
    ends = (rate_interval(count, episodes) for count in random.binomial(episodes, rate, 1000))
    rates.covers("rate", [Estimate(rate, *each, episodes) for each in ends], rate)


@pytest.mark.parametrize("seeds", [5, 10])
@pytest.mark.parametrize("rate", [0.5, 0.9])
@pytest.mark.parametrize("likeness", [0.01, 5, 1e6], ids=["all or nothing", "unlike", "alike"])
def test_a_rate_over_seeds_and_the_difference_of_two(rates, random, seeds, rate, likeness):
    chances = random.beta(likeness * rate, likeness * (1 - rate), (500, 2, seeds))
    studies = random.binomial(20, chances) / 20
    rates.covers("mean rate", [share_estimate(first) for first, _ in studies], rate)
    rates.covers("difference", [share_difference(*pair) for pair in studies], 0)
