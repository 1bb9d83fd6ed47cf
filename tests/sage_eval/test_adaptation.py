import math

import numpy as np
import pytest

from sage_core.journal import Event
from sage_eval.adaptation import Detection, adaptation, detection, without_split_episodes

RANDOM, SKILLED = 20.0, 220.0


def measure(*stretches, **keys):
    """Each stretch is (episodes, level). An episode lasts as many ticks as it returns."""
    levels = np.concatenate([np.full(count, level, float) for count, level in stretches])
    returns = RANDOM + (SKILLED - RANDOM) * levels
    return adaptation(returns, returns.astype(int), RANDOM, **keys)


def test_known_values_come_back_from_a_curve_of_steps():
    stretches = (20, 0), (80, 1), (60, 0.25), (30, 1), (10, 1.5), (10, 0.4), (40, 1)
    found = measure(*stretches, change=100, end=200)
    assert found.drop == pytest.approx(0.75)
    assert (found.recovery_episodes, found.recovery_ticks) == (60, 60 * 70)
    assert (found.first_learning_episodes, found.relearning_ratio) == (20, 3)
    assert (found.final_level, found.retention) == pytest.approx((1.5, 0.4))


def test_known_values_come_back_from_noisy_exponential_curves():
    episodes = np.arange(400)
    levels = np.r_[1 - np.exp(-episodes / 20), 1 - np.exp(-episodes / 60)]
    noise = np.random.default_rng(0).normal(0, 0.01, (40, 800))
    found = [adaptation(levels + each, np.ones(800), 0, change=400) for each in noise]
    recoveries = [each.recovery_episodes for each in found]
    assert np.mean(recoveries) == pytest.approx(60 * math.log(10), rel=0.03)
    assert np.mean([each.relearning_ratio for each in found]) == pytest.approx(3, rel=0.03)
    drop = np.exp(-episodes[:10] / 60).mean()
    assert np.mean([each.drop for each in found]) == pytest.approx(drop, abs=0.01)


def test_one_lucky_episode_is_no_recovery():
    found = measure((5, 0), (45, 1), (20, 0), (1, 2), (29, 0), change=50)
    assert found.recovery_episodes == found.recovery_ticks == found.relearning_ratio == math.inf
    assert found.episodes == 50
    assert math.isnan(found.retention)


def test_a_good_stretch_that_does_not_last_is_no_recovery():
    assert measure((50, 1), (20, 0), (15, 1), (65, 0.5), change=50).recovery_episodes == math.inf
    assert measure((50, 1), (20, 0), (15, 1), (25, 0), (40, 1), change=50).recovery_episodes == 60


def test_a_learner_that_keeps_collapsing_is_judged_against_its_usual_level():
    ends_well, ends_badly = [(20, 0.2), (40, 1)] * 10, [(40, 1), (20, 0.2)] * 10
    found = measure((30, 0), *ends_well[1:], (50, 0), *ends_badly, change=610)
    assert (found.first_learning_episodes, found.recovery_episodes) == pytest.approx(
        (30, 50), abs=1
    )
    assert math.isnan(measure(*ends_badly, (600, 0.4), change=600).recovery_episodes)
    assert measure(*ends_well, (600, 0.4), change=600).recovery_episodes == math.inf


def test_no_window_crosses_another_change():
    stretches = (10, 0), (10, 1), (5, 0.2), (5, 1), (5, 0.5), (5, 1), (20, -1)
    found = measure(*stretches, change=30, end=35, others=[20, 25, 40])
    assert (found.drop, found.retention) == pytest.approx((0.5, 1))
    assert found.first_learning_episodes == 10
    assert measure((60, 1), change=30, others=[28]) is None


def test_an_episode_that_a_change_falls_within_is_left_out():
    changes = [Event(tick, 0, tick // 10, "fired", "") for tick in (15, 30, 70)]
    kept, places = without_split_episodes([10, 20, 30, 40, 50], [10] * 5, changes)
    assert (kept.tolist(), places) == ([0, 2, 3, 4], [1, 2, 4])


def test_an_agent_that_never_had_to_learn_has_no_relearning_ratio():
    found = measure((60, 1), change=30)
    assert (found.drop, found.recovery_episodes) == (0, 0)
    assert math.isnan(found.relearning_ratio)
    assert measure((30, 1), (30, 0), change=30).relearning_ratio == math.inf


def test_retention_needs_the_change_to_be_undone():
    assert math.isnan(measure((90, 1), change=30, end=60, undone=False).retention)


@pytest.mark.parametrize("change", [0, 1, 60])
def test_nothing_is_measured_without_episodes_on_both_sides(change):
    assert measure((60, 1), change=change) is None


def test_nothing_is_measured_for_an_agent_no_better_than_random():
    assert measure((60, 0), change=30) is None
    assert measure((25, 0), (1, 1), (34, 0), change=30) is None


def test_detection_gives_the_delay_and_counts_earlier_reports_as_false():
    def event(kind, tick):
        return Event(tick, tick * 0.02, tick // 100, kind, "")

    change, reports = event("fired", 500), [event("novelty", t) for t in (10, 500, 730, 800)]
    assert detection(reports, change) == Detection(230, 2, 2)
    assert detection(reports, change, until_tick=600) == Detection(math.inf, math.inf, 2)
