import json

import pytest

from model_node.loading.experiments import load
from sage_eval.properties import estimate_properties


def estimate(name, **params):
    return estimate_properties(load(name, params)[0], ticks=5000, histories=12, seconds=600)


def only_agent(name, **params):
    (own,) = estimate(name, **params).agents.values()
    return own


def written(tmp_path, text):
    file = tmp_path / "task.yaml"
    file.write_text(text)
    return file


@pytest.mark.parametrize(
    ("params", "balance"), [({}, "balanced"), ({"gain": 2}, "benevolent"), ({"loss": 2}, "hostile")]
)
def test_balance_follows_the_rewards(params, balance):
    assert only_agent("led-colours", **params).balance == balance


def test_lambda_is_balanced_and_sensitive_and_is_never_called_proved():
    found = estimate("lambda", cells=4)
    balance, sensitivity, _ = found.sentences()
    assert balance.startswith("Consistent with balanced") and "cut at 1,000 ticks" in balance
    assert sensitivity.endswith("no counter-example in 12 histories.")
    assert json.loads(json.dumps(found.plain()))["agents"]["agent"]["balance"] == "balanced"


def test_only_the_bounded_task_is_summable():
    assert not only_agent("led-bounded").exceeds_one
    assert only_agent("led-match").exceeds_one


def test_luck_alone_is_not_mistaken_for_sensitivity(tmp_path):
    task = "variables: {a: {manipulable: {range: [0, 1]}}}\nreward: normal(0, 1)\nmax_steps: 3"
    found = estimate(written(tmp_path, task))
    assert found.agents["agent"].sensitivity.flat == 12
    assert "in doubt: from 12 of 12 histories" in found.sentences()[1]


def test_n_is_one_more_than_the_actions_that_a_reward_takes_to_arrive(tmp_path):
    task = """
variables:
  a: {manipulable: {choices: [-1, 1]}}
  pipe: {size: 4, next: "pipe[i - 1] if i else a"}
reward: pipe[3]
"""
    assert "n = 5:" in estimate(written(tmp_path, task)).sentences()[1]


def test_each_agent_of_a_team_is_judged_by_its_own_actions(tmp_path):
    task = """
variables: {a: {manipulable: {choices: [0, 1]}}, b: {manipulable: {choices: [0, 1]}}}
roles: {driver: {actuators: a}, passenger: {actuators: b}}
reward: a
max_steps: 2
"""
    agents = estimate(written(tmp_path, task)).agents
    assert [own.sensitivity.flat for own in agents.values()] == [0, 12]


def test_a_world_that_cannot_be_forked_still_gets_its_balance(tmp_path):
    file = tmp_path / "locked.py"
    file.write_text("""
import threading

class Engine:
    reads, writes = [], ["x"]
    def __init__(self): self.lock = threading.Lock()
    def reset(self, seed): return [0]
    def step(self): return [1]

def task():
    return {"variables": {"x": {}}, "reward": "x", "max_steps": 5, "engine": Engine()}
""")
    balance, sensitivity, _ = estimate(file).sentences()
    assert balance.startswith("Benevolent") and "cannot be forked" in sensitivity
