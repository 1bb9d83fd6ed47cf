"""Goals, energy, thinking time, and the training and test phases."""

import pytest
from support import make, write

from agent_sdk import InputError
from model_node.loading.experiments import load
from sage_eval.trial import run_trial

WALK = """
dt: 0.1
variables:
  step: {manipulable: {choices: [0, 1]}}
  x: {next: x + step, observable: true}
  slope: 1
max_steps: 6
"""
GOALS = """
goals:
  far: {when: x >= 2, weight: 10, after: near}
  near: {when: x >= 1, deadline: 0.2 s}
"""


def rewards(env, actions):
    env.reset()
    return [env.step(action)[1] for action in actions]


def test_a_goal_pays_once_in_order_and_before_its_deadline(tmp_path):
    env = make(tmp_path, WALK + GOALS)
    assert rewards(env, [0, 1, 0, 1, 1]) == [0, 1, 0, 10, 0]
    assert rewards(env, [0, 0, 1, 1, 1]) == [0] * 5


def test_goals_are_scored_separately(tmp_path):
    write(tmp_path / "t.yaml", WALK + GOALS.replace("x >= 2", "x >= 9"))
    text = "task: t.yaml\nclock: lockstep\nstop: {episodes: 1}\n"
    text += "agents: {use: constant, params: {action: 1}}"
    (end,) = run_trial(load(write(tmp_path / "e.yaml", text))[0]).episodes
    assert (end.goals, end.score) == ({"far": 0, "near": 1}, 1)


def test_acting_sensing_and_thinking_cost_energy_which_counts_against_reward(tmp_path):
    experiment = """
        agents: {use: random, think: 50 ms}
        energy: {action: 100 * step, sensing: {x: 10}, thinking: 20, penalty: 0.5}
        schedule: {at: {tick: 2}, hide: x}
    """
    env = make(tmp_path, WALK, experiment)
    assert rewards(env, [0, 1, 0, 0]) == [-5.5, -55.5, -5.5, -0.5]
    assert env.state["energy_spent"] == 134


def test_an_empty_budget_ends_the_episode(tmp_path):
    env = make(tmp_path, WALK + "energy: {budget: 0.3, action: 0.1 * step, observable: true}")
    assert env.reset()[0].tolist() == [0, 0.3]
    steps = [env.step(action) for action in (1, 0, 1, 1)]
    assert [step[2] for step in steps] == [False, False, False, True] and steps[-1][0][1] == 0


def test_an_empty_budget_can_lock_the_actuators_instead(tmp_path):
    env = make(tmp_path, WALK + "energy: {budget: 2, action: step, when_empty: lock}")
    rewards(env, [1] * 5)
    assert env.state["x"] == 2


@pytest.mark.parametrize(("idle", "walked"), [("hold", [1, 4]), ("default", [1, 2])])
def test_the_charged_clock_moves_on_by_the_thinking_time(tmp_path, idle, walked):
    experiment = f"clock: {{mode: charged, idle: {idle}}}\nagents: {{use: random, think: 0.25}}"
    env = make(tmp_path, WALK + "reward: 1", experiment)
    env.reset()
    steps = [env.step(1) for _ in range(2)]
    assert [step[0][0] for step in steps] == walked
    assert [(step[1], step[4]["tick"], step[4]["skipped"]) for step in steps] == [
        (3, 3, 2),
        (3, 6, 2),
    ]


PHASES = "phases:\n  train: [{slope: 1}, {slope: 2}]\n  test: [{slope: 5}, {slope: 6}]\n"


def slopes(env, episodes):
    return {(env.reset(), env.state["slope"])[1] for _ in range(episodes)}


def test_the_test_phase_has_its_own_variants(tmp_path):
    env = make(tmp_path, WALK, PHASES + "  switch: {episode: 20}")
    assert (slopes(env, 20), slopes(env, 20)) == ({1, 2}, {5, 6})
    with pytest.raises(InputError, match="does not choose"):
        env.begin_test()


def test_the_agent_can_end_training_once(tmp_path):
    env = make(tmp_path, WALK, PHASES)
    assert slopes(env, 20) == {1, 2}
    env.begin_test()
    assert env.reset()[1]["news"][0].kind == "phase" and slopes(env, 20) == {5, 6}
    with pytest.raises(InputError, match="cannot be undone"):
        env.begin_test()


def test_training_and_test_variants_must_differ(tmp_path):
    with pytest.raises(InputError, match=r":4: this test variant is also a training variant"):
        make(tmp_path, WALK, "phases:\n  train: [{}]\n  test: [{slope: 1}]")
