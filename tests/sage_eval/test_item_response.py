import json
import math

import numpy as np
import pytest
from support import sage, write

from sage_core.errors import InputError
from sage_eval.adjusted_score import adjusted, factor
from sage_eval.item_response import model
from sage_eval.item_response.model import fit
from sage_eval.item_response.page import checks
from sage_eval.study import load_study, run_study
from sage_sim.commands.ability import command


def simulate(seed, agents, conditions, answers):
    random = np.random.default_rng(seed)
    ability = random.normal(size=agents)
    ability = (ability - ability.mean()) / ability.std()
    difficulty, slope = random.uniform(-1.5, 1.5, conditions), random.uniform(0.6, 2.5, conditions)
    chance = 1 / (1 + np.exp(-slope * (ability[:, None] - difficulty)))
    found = fit(random.binomial(answers, chance), answers)
    fitted = found.abilities, found.difficulties, found.discriminations
    return list(zip(fitted, (ability, difficulty, slope), strict=True))


def test_known_parameters_are_recovered():
    for (estimates, true), within in zip(simulate(0, 12, 8, 200), (0.1, 0.1, 0.2), strict=True):
        misses = np.array([each.value for each in estimates]) - true
        assert np.sqrt(np.mean(misses**2)) < within


def test_the_size_of_a_lead_shows_where_abilities_look_alike():
    far, near = (fit([[best] * 4, [20, 22, 18, 20], [19, 20, 21, 20]], 40) for best in (40, 28))
    assert far.abilities[0].value == pytest.approx(near.abilities[0].value, abs=0.1)
    assert far.log_odds[0].low > near.log_odds[0].high > near.log_odds[0].low > 0
    assert far.converged and far.fits


def test_chains_that_have_not_met_are_reported(monkeypatch):
    monkeypatch.setattr(model, "_WARM_UP", 0)
    found = fit(10**4 * np.array([[90, 80, 40], [60, 40, 10], [20, 10, 3]]), 10**6)
    assert "did NOT converge" in checks(found)[0]


@pytest.mark.parametrize("lead", [-2, 0, 2])
def test_fewer_interactions_or_a_harder_task_never_lower_w(lead):
    usual = adjusted(lead, factor(100, 1, 10))
    assert adjusted(lead, factor(10, 1, 10)) >= usual >= adjusted(lead, factor(100, 1, 0))
    assert np.sign(usual) == np.sign(lead)


def test_a_condition_that_all_pass_is_left_out():
    found = fit([[9, 10, 8, 4], [6, 10, 4, 1], [2, 10, 1, 0]], 10)
    assert found.difficulties[1] is None and found.discriminations[1] is None
    assert found.difficulties[0].value < found.difficulties[2].value < found.difficulties[3].value


@pytest.mark.parametrize(
    ("passed", "asked", "cause"),
    [
        ([[5, 4, 3], [1, 2, 3]], 10, "3 agents"),
        ([[5, 10, 0], [1, 10, 0], [3, 10, 0]], 10, "3 conditions"),
        ([[1, 1, 0], [1, 0, 1], [0, 1, 1]], 1, "45 trials"),
        ([[5, 4, 3], [1, 2, 3], [0, 0, 0]], [[30], [30], [0]], "no trial"),
        ([[11, 4, 3]] * 3, 10, "table of counts"),
    ],
)
def test_thin_data_is_refused(passed, asked, cause):
    with pytest.raises(InputError, match=cause):
        fit(passed, asked)


@pytest.mark.heavy
def test_a_study_is_fitted_and_w_stands_beside_v(tmp_path):
    task = """
        max_steps: 1
        reward: bernoulli(1 / (1 + exp(2 * (hardness - skill))))
        facts: {complexity: 7}
        variables: {skill: {manipulable: {choices: [-1, 0, 1]}}, hardness: 0}
    """
    study = """
        task: luck.yaml
        stop: {episodes: 2}
        seeds: 8
        agents:
          - {name: weak, use: constant, params: {action: 0}}
          - {name: "<fair>", use: constant, params: {action: 1}}
          - {name: able, use: constant, params: {action: 2}}
        conditions:
          easy: [{set: {hardness: -1}}]
          usual: []
          hard: [{set: {hardness: 1}}]
    """
    write(tmp_path / "luck.yaml", task)
    run_study(load_study(write(tmp_path / "study.yaml", study)), tmp_path / "out", workers=1)
    done = sage("ability", tmp_path / "out", "--json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    for table, measure in (("agents", "ability"), ("conditions", "difficulty")):
        values = [row[measure] for row in found[table]]
        assert len(values) == 3 and values == sorted(values)
    for row in found["scores"]:
        lead, weight = row["V"] - row["random"], math.log2(1 + 7) / math.log2(2 + 2)
        assert row["W"] == pytest.approx(lead * weight if lead > 0 else lead / weight)
    assert found["fit"]["converged"] and found["fit"]["fits"]
    for row in found["agents"]:
        assert row["passed"] == f"{24 * row['pass rate']:.0f} of 24"
    assert found["trouble"]["actions"] == 144
    assert "&lt;fair&gt;" in (tmp_path / "out" / "ability.html").read_text()
    with pytest.raises(InputError, match="too little data.*V and W need no fit"):
        command.main([str(tmp_path / "out"), "--pass-mark", "2"], standalone_mode=False)
