"""Each finding is judged from made-up curves whose answer is known."""

import math

import numpy as np
import pytest

from sage_core.errors import InputError
from sage_eval.figure2.findings import judge
from sage_eval.figure2.study_returns import StudyReturns
from sage_eval.figure2.verdicts import (
    Claim,
    Finding,
    Measure,
    measure_table,
    verdict_table,
    verdicts_by_learner,
)
from sage_eval.statistics import Estimate

SEEDS = 8
FLOOR = 20


def steps(*stretches):
    """Curves that hold each (episodes, return) in turn, give or take a little."""
    curve = np.concatenate([np.full(count, float(value)) for count, value in stretches])
    return curve + np.random.default_rng(int(curve.sum())).normal(0, 1, (SEEDS, curve.size))


def flat(**scores):
    return {name.replace("_", " "): steps((30, score)) for name, score in scores.items()}


def by_condition(**agents):
    return StudyReturns(
        {(a, name): runs for a, each in agents.items() for name, runs in each.items()}
    )


def inverted(changes, **agents):
    agents["random"] = steps((next(iter(agents.values())).shape[1], FLOOR))
    return StudyReturns({(agent, "inverted"): runs for agent, runs in agents.items()}, changes)


def verdicts(name, curves):
    return [finding.verdict for finding in judge({name: curves})]


@pytest.mark.parametrize(
    ("estimate", "verdict"),
    [
        (Estimate(4, 3.5, 4.5, 10), "reproduced"),
        (Estimate(4, 2.5, 4.5, 10), "undecided"),
        (Estimate(2, 1.5, 2.5, 10), "not reproduced"),
        (Estimate(math.inf, math.inf, math.inf, 10), "not reproduced"),
        (Estimate(4, 3.5, 4.5, 4), "undecided"),
        (Estimate(math.nan, math.nan, math.nan, 0), "undecided"),
    ],
)
def test_a_verdict_needs_the_whole_interval_and_enough_seeds(estimate, verdict):
    assert Finding(Claim("d", ""), Measure("", 3, 5), "AC", estimate).verdict == verdict


def test_dynamics_noise_must_hurt_more_than_both_other_noises():
    as_in_the_paper = flat(clean=400, dynamics=50, observation=100, action=395)
    otherwise = flat(clean=400, dynamics=50, observation=100, action=30)
    curves = by_condition(AC=as_in_the_paper, DDQ=otherwise)
    assert verdicts("a-noise", curves) == ["reproduced", "not reproduced"] * 2


def test_the_variable_whose_noise_costs_more_matters_more():
    hidden = by_condition(DDQ=flat(v_hidden=300, v_noised=200))
    single = by_condition(AC=flat(v=100, theta=300), DDQ=flat(v=300, theta=100))
    assert verdicts("b-hidden", hidden) == ["reproduced"]
    assert verdicts("c-one-variable", single) == ["reproduced", "not reproduced"]


def test_relearning_and_retention_are_recovered_from_a_known_curve():
    runs = steps((25, FLOOR), (75, 420), (100, 10), (50, 420), (20, 120))
    ratio, in_ticks, on_mean, retention = judge({"d-actor-critic": inverted((100, 250), AC=runs)})
    assert on_mean.estimate.value == pytest.approx(4, abs=0.2)
    assert in_ticks.estimate.value == pytest.approx(100 * 10 / (25 * FLOOR), rel=0.02)
    assert (ratio.estimate.value, ratio.verdict) == (4, "reproduced")
    assert retention.estimate.value == pytest.approx(0.25, abs=0.01)


def test_runs_that_never_recover_are_counted_and_not_left_out():
    runs = steps((25, FLOOR), (75, 420), (150, 10), (20, 420))
    findings = judge({"e-double-dqn": inverted((100, 250), DDQ=runs)})
    assert [(each.estimate.value, each.verdict) for each in findings] == [
        *[(math.inf, "not reproduced")] * 3,
        *[(0, "reproduced")] * 3,
    ]
    assert "8 not recovered" in measure_table(findings).markdown()


def test_runs_that_keep_collapsing_are_not_said_to_stay_down():
    # Each is perfect before the inversion, and has bad stretches at times of its own otherwise.
    episodes = np.arange(1200)
    runs = np.array([np.where((episodes // 20 + seed) % 2, 500.0, 100) for seed in range(SEEDS)])
    runs[:, 290:300], runs[:, 300:330] = 500, 10
    findings = judge({"e-double-dqn": inverted((300, 900), DDQ=runs)})[:3]
    assert not any("not recovered" in each.note for each in findings)
    assert findings[-1].estimate.value == 30
    assert list(verdicts_by_learner(findings).values()) == [{"DDQ": "undecided"}]


def test_each_claim_names_the_learners_for_which_it_holds():
    curves = by_condition(
        mine=flat(v=100, theta=300),
        DDQ=flat(v=300, theta=100),
        AC=flat(v=200, theta=400),
        level=flat(v=200, theta=200.04),
    )
    (row,) = verdict_table(judge({"c-one-variable": curves})).rows
    assert row[2:] == ["mine, AC", "DDQ", "level"]


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ((4, 4), "reproduced"),
        ((9, 7), "not reproduced"),
        ((1, 2), "not reproduced"),
        ((9, 4), "undecided"),
        ((4, 9, 4), "undecided"),
        ((9, 2), "undecided"),
    ],
)
def test_a_verdict_that_depends_on_our_measure_is_undecided(ratios, verdict):
    claim = Claim("d", "")
    findings = [
        Finding(claim, Measure("", 3, 5), "AC", Estimate(each, each - 0.5, each + 0.5, 10))
        for each in ratios
    ]
    assert verdicts_by_learner(findings) == {claim: {"AC": verdict}}


def test_a_verdict_that_depends_on_our_encoding_is_undecided():
    scores = {"a 2 bins": 200, "a 3 bins": 20, "b 2 bins": 400, "b 3 bins": 380}
    findings = judge({"f-binning": by_condition(**{k: flat(clean=v) for k, v in scores.items()})})
    assert [(each.encoding, round(each.estimate.value)) for each in findings] == [
        ("a", 90),
        ("b", 5),
    ]
    assert list(verdicts_by_learner(findings).values()) == [{"ONA": "undecided"}]


def test_a_copy_of_the_first_release_s_binning_study_is_still_judged():
    scores = {"2 bins": 200, "3 bins": 20, "4 bins": 190, "2 bins and reward alone": 30}
    curves = by_condition(**{name: flat(clean=score) for name, score in scores.items()})
    assert verdicts("f-binning", curves) == ["reproduced"]


@pytest.mark.parametrize(
    ("name", "curves", "need"),
    [
        ("b-hidden", by_condition(DDQ=flat(v_hidden=1)), '"DDQ" under "v noised"'),
        ("d-actor-critic", inverted((10,), AC=steps((30, 99))), "the end of that change"),
        ("f-ona", inverted((10,), ONA=steps((30, 99))), "a learner other than ONA"),
        ("f-binning", by_condition(**{"a 2 bins": flat(clean=1)}), '"a 3 bins"'),
    ],
)
def test_an_edited_study_is_told_what_it_lacks(name, curves, need):
    with pytest.raises(InputError, match=f"{name}.yaml: .*{need}"):
        judge({name: curves})


def test_ona_is_judged_against_its_strongest_rival():
    curves = inverted(
        (100,),
        ONA=steps((2, FLOOR), (148, 200)),
        AC=steps((30, FLOOR), (70, 500), (50, 10)),
        DDQ=steps((60, FLOOR), (40, 100), (50, 60)),
    )
    fastest, best, transfer = judge({"f-ona": curves})
    assert (fastest.estimate.value, fastest.verdict) == (28, "reproduced")
    assert (round(best.estimate.value), best.verdict) == (-300, "not reproduced")
    assert transfer.estimate.value == pytest.approx(0.5, abs=0.02)
