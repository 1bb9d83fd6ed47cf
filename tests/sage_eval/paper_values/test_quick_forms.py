import itertools
from statistics import fmean

import pytest

from sage_eval.paper_values import atari, coin, hunter_prey, reproduce
from sage_eval.paper_values.comparison import ComparisonTable, in_interval, within_a_tenth
from sage_eval.paper_values.playing import RunSpec, returns
from sage_eval.statistics import Estimate, mean_estimate


def rows(part):
    (table,) = reproduce([part], quick=True)
    return {row.name: row for row in table.rows}


@pytest.mark.heavy
def test_the_led_values_are_the_thesiss():
    found = rows("led")
    assert len(found) == 6 and all(row.agrees for row in found.values())


@pytest.mark.heavy
def test_random_hunters_take_the_thesiss_time_and_learners_less():
    found = rows("hunter-prey")
    for row in (found["1/1, random"], found["1/2, random"]):
        assert row.agrees is not False and row.ours.value == pytest.approx(row.paper, rel=0.1)
    assert found["1/2 joint, random"].ours.value > found["1/2, random"].ours.high
    assert len(found) == 8
    lengths = hunter_prey.capture_times(hunter_prey.Hunt({"depth": 4}, True, 300, 0))
    assert fmean(lengths[150:]) < 50


@pytest.mark.heavy
def test_in_lambda_random_is_zero_the_oracle_best_and_q_learning_between():
    found = rows("lambda")
    claims = ("random", "Q-learning less random", "oracle less the next best")
    assert all(found[f"{cells} cells, {claim}"].agrees for cells in (3, 6, 9) for claim in claims)


def test_stopping_pays_under_the_average_and_only_a_patient_rule_beats_diminishing_history():
    found = rows("coin")
    assert found["0/1, time for 100, stops when ahead: average"].agrees
    for rate in (10, 100):
        assert found[f"±1, time for {rate}, stops when ahead: diminishing"].ours.side() == -1
        patient = f"±1, time for {rate}, stops when the counted tosses are ahead: diminishing"
        assert found[patient].ours.side() == 1 and not found[patient].agrees


def test_the_patient_tossers_gain_is_what_counting_every_sequence_gives():
    def payoff(tosses):
        counted = (tosses[: n * n // 10] for n in range(1, 11))
        return fmean(next((each for each in counted if sum(each) > 0), tosses))

    exact = fmean(map(payoff, itertools.product((-1, 1), repeat=10)))
    assert exact > 0.4
    assert coin.outcome(coin.CoinGame("counted", 10, -1, 2000)).diminishing.holds(exact)


@pytest.mark.heavy
def test_the_atari_baselines_on_asterix():
    pytest.importorskip("ale_py")
    asterix = atari.GAMES[0]

    def scores(use, count, **settings):
        return returns(RunSpec("atari", {"observe": "ram"}, use, {"episodes": count}, 0, settings))

    assert scores("constant", 1, action=2) == [asterix.const]
    assert mean_estimate(scores("random", 5)).holds(asterix.random)
    assert mean_estimate(scores("perturb", 5, action=6)).holds(asterix.perturb)


def test_a_figure_that_disagrees_is_shown_as_such():
    ours = Estimate(1.2, 1.15, 1.25, 30)
    table = ComparisonTable("T", [in_interval("a", ours, 1.0), within_a_tenth("b", ours, 1.15)])
    first, second = table.markdown().splitlines()[-2:]
    assert "1.2 [1.15, 1.25]" in first and "NO" in first
    assert "+4%" in second and "yes" in second
    assert within_a_tenth("c", ours, 1.1).cells()[-1] == "undecided"
