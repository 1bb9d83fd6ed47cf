import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from sage_eval.adjusted_score import adjusted, adjusted_estimate
from sage_eval.item_response.model import fit_by_seed
from sage_eval.statistics import share_estimate, unpaired_difference

pytestmark = pytest.mark.heavy


def study(random, logits, seeds, correlation):
    """An agent's trials on one seed share their luck."""
    shared = random.normal(size=(len(logits), 1, seeds))
    own = random.normal(size=(*logits.shape, seeds))
    luck = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    return (norm.cdf(luck) < expit(logits)[:, :, None]) * 1.0


@pytest.mark.parametrize(("agents", "seeds", "correlation"), [(3, 5, 0), (5, 10, 0), (5, 10, 0.7)])
def test_the_fit(rates, random, agents, seeds, correlation):
    held, fits = {}, []
    for _ in range(40):
        ability = random.normal(size=agents)
        ability = (ability - ability.mean()) / ability.std()
        difficulty, slope = random.uniform(-1, 1, 6), random.uniform(0.6, 2, 6)
        found = fit_by_seed(
            study(random, slope * (ability[:, None] - difficulty), seeds, correlation)
        )
        fits.append(found)
        truths = {
            "abilities": ability,
            "difficulties": difficulty,
            "discriminations": slope,
            "log_odds": ability * np.exp(np.log(slope).mean()),
        }
        for name, truth in truths.items():
            pairs = zip(getattr(found, name), truth, strict=True)
            # The figures of one fit share a scale and miss together, so a fit counts once.
            share = np.mean([each.holds(true) for each, true in pairs if each])
            held.setdefault(name, []).append(share)
    name = f"{agents} agents, {seeds} seeds at {correlation}"
    for figure, each in held.items():
        rates.at_least(f"{figure} covered, {name}", each, 0.95)
    rates.rare(f"a true model said not to fit, {name}", [not each.fits for each in fits])
    rates.rare(f"not converged, {name}", [not each.converged for each in fits])


def test_specialists_do_not_fit_one_scale(random):
    logits = np.where(np.arange(6) % 3 == np.arange(3)[:, None], 2.0, -2.0)
    assert not any(fit_by_seed(study(random, logits, 10, 0)).fits for _ in range(3))


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize("logit", [0, 2])
def test_the_pass_rate(rates, random, seeds, logit):
    passes = study(random, np.full((500, 6), logit), seeds, 0.7)
    found = [share_estimate(each.mean(axis=0)) for each in passes]
    rates.covers(f"pass rate at {logit}, {seeds} seeds", found, expit(logit))


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize("lead", [0, 2])
def test_w(rates, random, seeds, lead):
    pairs = zip(
        random.normal(lead - 50, 1, (500, seeds)), random.normal(-50, 1, (500, 3)), strict=True
    )
    found = [adjusted_estimate(unpaired_difference(*pair), [0.3]) for pair in pairs]
    rates.covers(f"W of a lead of {lead}, {seeds} seeds", found, adjusted(lead, 0.3))
