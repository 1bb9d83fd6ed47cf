import numpy as np
import pytest
from scipy.signal import lfilter

from sage_eval.adaptation import adaptation
from sage_eval.statistics import mean_estimate

pytestmark = pytest.mark.heavy


def measured(random, before, phase, runs=300, memory=0.0):
    """Level 1 and then `phase`, with deviation 0.3. Neighbours correlate by `memory`."""
    levels = np.r_[np.ones(before), phase]
    noise = random.normal(0, 0.3, (runs, levels.size))
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)
    return [adaptation(levels + each, np.ones(levels.size), 0, before) for each in noise]


def recoveries(*arguments, **keys):
    return np.array([run.recovery_episodes for run in measured(*arguments, **keys) if run])


@pytest.mark.parametrize("before", [10, 150])
@pytest.mark.parametrize(
    ("level", "episodes", "memory"), [(0.7, 30, 0), (0.7, 850, 0), (0.8, 850, 0), (0.7, 850, 0.5)]
)
def test_an_agent_that_is_stuck_does_not_recover(rates, random, before, level, episodes, memory):
    waits = recoveries(random, before, np.full(episodes, level), memory=memory)
    rates.rare(f"stuck at {level}, {before}+{episodes}, memory {memory}", np.isfinite(waits))


def test_an_agent_that_recovers_and_falls_again_has_not_stayed(rates, random):
    waits = recoveries(random, 150, np.repeat([0, 1, 0.5], [50, 700, 100]))
    rates.rare("fallen again", np.isfinite(waits))


@pytest.mark.parametrize(("before", "found"), [(10, 0.35), (150, 0.95)])
def test_a_recovery_is_found_when_it_comes(rates, random, before, found):
    waits = recoveries(random, before, np.repeat([0.5, 1], [300, 550]))
    rates.at_least(f"recovery found, {before} before", np.isfinite(waits), found)
    rates.rare(f"recovery denied, {before} before", np.isinf(waits))
    assert np.median(waits[np.isfinite(waits)]) == pytest.approx(300, abs=3)


@pytest.mark.parametrize("episodes", [30, 850])
def test_an_untouched_agent_is_not_said_to_stay_down(rates, random, episodes):
    rates.rare(f"untouched, {episodes}", np.isinf(recoveries(random, 50, np.ones(episodes))))


@pytest.mark.parametrize("seeds", [3, 10])
def test_the_drop_and_the_final_level(rates, random, seeds):
    runs = measured(random, 50, np.repeat([0.4, 0.8], 25), 200 * seeds)
    for name, truth in (("drop", 0.6), ("final_level", 0.8)):
        studies = np.reshape([getattr(run, name) for run in runs], (-1, seeds))
        rates.covers(f"{name}, {seeds} seeds", list(map(mean_estimate, studies)), truth)


def test_a_short_phase_with_runs_of_good_episodes_is_no_recovery(rates, random):
    waits = recoveries(random, 150, np.full(30, 0.7), memory=0.7)
    rates.rare("stuck at 0.7, 150+30, memory 0.7", np.isfinite(waits))


def collapsing(good, bad):
    """At 1 or at 0.2, for random times with these means."""

    def draw(random, size):
        times = random.geometric(np.tile([1 / good, 1 / bad], size // 10 + 20))
        return np.repeat(np.resize([1, 0.2], times.size), times)[500 : 500 + size]

    return draw


LEARNERS = {
    "steady": lambda random, size: random.normal(1, 0.3, size),
    "oscillating": lambda random, size: (
        1 + np.sin((np.arange(size) + random.uniform(0, 80)) / 13) / 2
    ),
    "short collapses": collapsing(20, 10),
    "long collapses": collapsing(60, 30),
}


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("before", "after"), [(150, 850), (2000, 4000)])
def test_verdicts_on_learners_that_do_not_stay_at_one_level(rates, random, learner, before, after):
    def waits(phase):
        trend = np.r_[np.minimum(1, np.linspace(0, 10, before)), phase]
        runs = [trend * LEARNERS[learner](random, trend.size) for _ in range(200)]
        found = [adaptation(run + random.normal(0, 0.05, run.size), run, 0, before) for run in runs]
        return np.array([each.recovery_episodes for each in found if each])

    case, time = f"{learner}, {before}+{after}", np.linspace(0, 1, after)
    back = waits(time > 0.1)
    rates.rare(f"as good as before, and denied, {case}", np.isinf(back))
    rates.rare(f"over twice the true time, {case}", np.isfinite(back) & (back > 0.2 * after))
    rates.rare(f"slowly back, and denied, {case}", np.isinf(waits(np.minimum(1, time / 0.6))))
    rates.rare(f"at 0.6, and recovered, {case}", np.isfinite(waits(0.6 * (time > 0.1))))
    rates.at_least(f"at 0, and not recovered, {case}", np.isinf(waits(0 * time)), 0.95)
    if before == 2000:
        rates.at_least(f"as good as before, and recovered, {case}", np.isfinite(back), 0.55)
