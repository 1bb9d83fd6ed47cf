import random
from statistics import fmean

import pytest
from lambda_class.complexity import lempel_ziv
from lambda_class.drawing import draw_pattern
from lambda_class.rewriting import parse_rules, rewrite
from lambda_class.space import parse_space

from model_node.loading.experiments import load
from sage_core.errors import InputError
from sage_sim import make

RING = "+r-l" * 4


def facts(**params):
    return load("lambda", params)[0].task.spec.facts


def env_state(agent, good, evil):
    return {"agent_cell": agent, "good_cell": good, "evil_cell": evil}


def started(agent, good, evil, **params):
    env = make("lambda", **{"space": RING, "swap_chance": 0} | params)
    env.reset(options={"state": env_state(agent, good, evil)})
    return env


def places(env):
    return env.state["good_cell"], env.state["evil_cell"]


def test_traces_halve_and_are_taken_once():
    env = started(agent=0, good=1, evil=4, space="+r-l" * 8, pattern="r")
    # Good passes through cell 2 two ticks before the agent gets there.
    assert [env.step(action)[1] for action in (0, 1, 1, 0)] == [0, 0, 0.25, 0]
    assert [env.state[f"trace[{cell}]"] for cell in (5, 6, 7)] == [1, -0.25, -0.5]
    assert env.state["trace[0]"] == -1


def test_one_that_is_already_in_a_cell_keeps_it():
    space = "+a|+b|+b"
    for good, evil in ((0, 1), (1, 0)):
        env = started(2, good, evil, space=space, pattern="a")
        env.step(0)
        assert places(env) == (good, evil)


def test_a_fair_coin_picks_who_takes_a_free_cell():
    env = started(0, 0, 2, space="+a|+a|-a+b", pattern="a")
    outcomes = []
    for _ in range(400):
        env.reset(options={"state": {"good_cell": 0, "evil_cell": 2}})
        env.step(0)
        outcomes.append(places(env))
    assert set(outcomes) == {(1, 2), (0, 1)}
    assert outcomes.count((1, 2)) == pytest.approx(200, abs=35)


def test_good_and_evil_swap_places_at_the_given_rate():
    env = started(0, 1, 3, pattern="0", swap_chance=0.1)
    seen = [(env.step(0), places(env))[1] for _ in range(2000)]
    assert set(seen) == {(1, 3), (3, 1)}
    assert sum(a != b for a, b in zip(seen, seen[1:], strict=False)) == pytest.approx(200, abs=45)


@pytest.mark.parametrize("seed", range(4))
def test_good_and_evil_never_meet_and_the_oracle_is_told_the_truth(seed):
    env = make("lambda", seed=seed, cells=3, swap_chance=0.05, privileged=True, objects=1)
    env.reset()
    for _ in range(300):
        before, action = env.state, env.action_space.sample()
        env.step(action)
        assert len(set(places(env))) == 2
        assert places(env) == (before["good_next"], before["evil_next"])
        assert env.state["agent_cell"] == before[f"leads_to[{action}]"]


def test_an_ordinary_agent_sees_only_what_the_cells_hold():
    seen = started(agent=2, good=1, evil=3).latest().values
    assert len(seen) == 12
    assert [name for name in seen if seen[name]] == ["agent[2]", "good[1]", "evil[3]"]


@pytest.mark.parametrize(("cells", "actions"), [(2, 2), (3, None), (9, None), (9, 2), (40, 2)])
def test_drawn_spaces_are_connected_and_their_description_reads_back(cells, actions):
    for seed in range(5):
        drawn = facts(seed=seed, cells=cells, actions=actions)
        assert parse_space(drawn["space"]).cells == cells
        assert drawn == facts(seed=seed, cells=cells, actions=actions)
        text, length = drawn["space"] + drawn["pattern"], len(drawn["pattern"])
        assert drawn["complexity"] == lempel_ziv(text) * length


def test_patterns_have_the_mean_length_asked_for():
    chance, ring = random.Random(0), parse_space(RING)
    lengths = [len(draw_pattern(chance, ring, 100)) for _ in range(1000)]
    assert fmean(lengths) == pytest.approx(100, abs=10)


@pytest.mark.parametrize("wanted", [60, 500, 20_000])
def test_an_environment_can_be_drawn_near_a_complexity(wanted):
    for seed in range(3):
        assert facts(seed=seed, complexity=wanted)["complexity"] == pytest.approx(wanted, rel=0.25)


def test_random_rule_sets_that_pass_the_sieves_code_the_environment():
    drawn = facts(seed=2, cells=4, coding="rules")
    space = parse_space(rewrite(parse_rules(drawn["space_rules"])))
    assert (space.cells, str(space)) == (4, drawn["space"])
    assert rewrite(parse_rules(drawn["pattern_rules"])) == drawn["pattern"]


def test_other_objects_move_by_a_pattern_or_by_rules_and_leave_no_trace():
    env = make("lambda", space="+r-l" * 9, pattern="0", behaviours=["rr0", "π[⊙]L->.rrr; ->.l"])
    state = env_state(0, 7, 8) | {"object1_cell": 0, "object2_cell": 3}
    env.reset(options={"state": state})
    steps = [(env.step(0), env.state)[1] for _ in range(5)]
    assert [each["object1_cell"] for each in steps] == [1, 2, 2, 3, 4]
    assert [each["object2_cell"] for each in steps] == [2, 1, 2, 3, 4]
    assert not any(env.state[f"trace[{cell}]"] for cell in range(7))


def test_a_person_gets_neutral_symbols_that_change_with_the_exercise():
    specs = [load("lambda", {"seed": seed, "neutral": True})[0].task.spec for seed in range(8)]
    first_is_good = {"good" in spec.variables["symbol1"].value for spec in specs}
    pictures = [spec.plain()["scene"]["seats"]["any"] for spec in specs]
    assert first_is_good == {True, False}
    assert len({str(picture["shapes"][-1]["text"]) for picture in pictures}) > 3
    assert not any(word in str(pictures) for word in ("good", "evil", "trace", "⊕", "green"))
    assert specs[0].scene.show_score is False
    assert "good[0]" not in make("lambda", neutral=True).observation_names


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cells": 1}, '"cells" must be greater than or equal to 2'),
        ({"cels": 3}, 'Did you mean "cells"'),
        ({"space": ["S -> SS", "-> S"]}, 'space: the rules did not stop.*"S → SS"'),
        ({"behaviours": ["π -> ππ; -> .0"]}, "behaviours: the rules did not stop"),
        ({"space": RING, "cells": 5}, "it has 4 cells and 3 actions"),
        ({"space": RING, "pattern": "rx"}, '"x" is no action; this space.s actions are 0, r, l'),
        ({"pattern": "0", "complexity": 50}, "give one or the other"),
    ],
)
def test_an_impossible_environment_is_refused_with_what_would_work(params, message):
    with pytest.raises(InputError, match=message):
        make("lambda", **params)
