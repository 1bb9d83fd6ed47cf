"""The verdict on a change, on simulated returns whose truth is known."""

import numpy as np
import pytest

from sage_core.journal import EpisodeEnd, Event
from view_node.effects import EffectWindows, compare

RETURNS = {
    "normal": lambda random, size: random.normal(100, 10, size),
    "skewed": lambda random, size: random.lognormal(0, 1.5, size),
    "won or lost": lambda random, size: random.binomial(1, 0.5, size) * 1.0,
    "mostly at the limit": lambda random, size: np.minimum(500, random.normal(560, 80, size)),
}


def share_called_clear(draw, sizes, shift=0.0, trials=1000):
    random = np.random.default_rng(1)
    pairs = ((draw(random, sizes[0]), draw(random, sizes[1]) + shift) for _ in range(trials))
    return np.mean([compare(tuple(before), tuple(after)).clear for before, after in pairs])


@pytest.mark.parametrize("returns", RETURNS)
@pytest.mark.parametrize("sizes", [(10, 10), (5, 5), (10, 3), (2, 10)])
def test_a_change_that_does_nothing_is_called_clear_one_time_in_twenty_at_most(returns, sizes):
    # 5%, and three standard errors of a share of 1,000.
    assert share_called_clear(RETURNS[returns], sizes) < 0.07


@pytest.mark.parametrize(("sizes", "power"), [((10, 10), 0.95), ((5, 5), 0.7)])
def test_a_fall_of_two_standard_deviations_is_found(sizes, power):
    assert share_called_clear(RETURNS["normal"], sizes, shift=-20) > power


def test_too_few_episodes_are_not_judged():
    assert not compare((1.0, 1.0, 1.0), (9.0, 9.0, 9.0)).testable
    assert not compare((), (9.0,) * 10).testable
    assert compare((1.0,) * 4, (9.0,) * 4).clear
    assert not compare((0.1,) * 10, (0.1,) * 10).clear


def test_an_episode_that_was_cut_or_that_a_change_fell_within_is_in_no_window():
    windows, comparisons = EffectWindows(), []
    for episode in range(8):
        if episode == 3:
            comparisons += [windows.begin(Event(tick, 0, 3, "fired", "")) for tick in (32, 35)]
        cut = "entry" if episode == 6 else ""
        windows.add(EpisodeEnd(10 * episode + 10, 0, episode, "a", episode, 10, 10, True, cut=cut))
    first, second = comparisons
    assert first is second
    assert (first.before, first.after) == ({"a": (0, 1, 2)}, {"a": (4, 5, 7)})
