import json
import math

import numpy as np
import pytest
from support import sage, write

from sage_core.errors import InputError
from sage_core.schema.entry import TaskChoice
from sage_core.schema.experiment import Agent
from sage_eval.transfer.measures import TransferMeasures, overall
from sage_eval.transfer.trials import TaskSequence, TransferTrials, orders
from sage_sim.commands.transfer import command

TASK = """
    max_steps: 4
    reward: 1 if key == right else 0
    variables:
      key: {manipulable: {choices: [0, 1]}}
      right: 0
      worth_nothing: 0
"""
# It plays badly until it has had ten episodes in a row of one right key, so its curve is known.
AGENT = """
    def play(env):
        practised, practice = None, 0
        key = 0
        while True:
            env.reset()
            right = key if env.step(key)[1] else 1 - key
            practice = practice + 1 if right == practised else 0
            practised = key = right
            for _ in range(3):
                env.step(right if practice >= 10 else 1 - right)
"""


def transfer(folder, other, *flags):
    write(folder / "keys.yaml", TASK), write(folder / "slow.py", AGENT)
    tasks = ("keys.yaml", f"{{name: keys.yaml, params: {{{other}}}}}")
    flags = ("--episodes", 40, "-j", 1, "--json", "--out", "out", *flags)
    done = sage("transfer", "slow.py:play", *tasks, *flags, cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.heavy
def test_a_like_task_transfers_and_is_not_forgotten(tmp_path):
    found = transfer(tmp_path, "worth_nothing: 1", "--seeds", 3)
    # It is spared 10 episodes at 3 below its best, of 40; and its margin over random is about 2.
    assert found["forward_transfer"]["value"] == pytest.approx(10 * 3 / 40 / 2, rel=0.15)
    assert found["forgetting"]["value"] == 0
    assert "Earlier tasks help" in found["summary"][0]


@pytest.mark.heavy
def test_an_opposite_task_is_forgotten(tmp_path):
    found = transfer(tmp_path, "right: 1", "--seeds", 3)
    assert found["forgetting"]["value"] == pytest.approx(3.1 / 2, rel=0.15)
    assert abs(found["forward_transfer"]["value"]) < 0.02
    assert len(found["orders"]) == 4 and (tmp_path / "out" / "transfer.png").exists()


@pytest.mark.heavy
def test_the_report_shows_where_a_crashing_agent_raised(tmp_path):
    write(tmp_path / "keys.yaml", TASK), write(tmp_path / "bad.py", "def play(env):\n    1 / 0")
    flags = ("--episodes", 20, "--seeds", 1, "-j", 1, "--out", "out")
    done = sage("transfer", "bad.py:play", "keys.yaml", "coin", *flags, cwd=tmp_path)
    assert done.returncode == 1 and "2 trials failed" in done.stderr
    assert "line 2, in play" in (tmp_path / "out" / "transfer.html").read_text()


def test_two_seeds_decide_nothing():
    trials = TransferTrials(
        Agent(use="random"), [TaskChoice(name="coin"), TaskChoice(name="tides")], 20
    )
    for task, order in enumerate(orders(2)):
        trials.random[task] = {seed: np.zeros(20) for seed in (0, 1)}
        trials.returns[TaskSequence(order, task)] = {seed: np.arange(50.0) for seed in (0, 1)}
    assert "undecided" in TransferMeasures(trials).summary()[0]
    assert math.isnan(overall(TransferMeasures(trials).forward).value)


@pytest.mark.parametrize("tasks", [2, 3, 5])
def test_every_task_takes_every_place_equally_often(tasks):
    every = orders(tasks)
    assert len(set(every)) == len(every)
    for place in zip(*every, strict=True):
        assert {place.count(task) for task in range(tasks)} == {len(every) // tasks}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["random", "cartpole"], "from 2 to 8 tasks"),
        (["random", "coin", "coin"], "given twice"),
        (["random", "coin", "cartpol"], 'Did you mean "cartpole"'),
        (["nobody", "coin", "cartpole"], 'nobody: there is no agent "nobody"'),
        (["random", "coin", "{name: cartpole, params: {g: 1}}"], "gravity"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        command.main(arguments, standalone_mode=False)
