"""Every way to drive a world gives an action the same tick."""

import warnings

import numpy as np
import pytest
from support import episodes, run, write

import sage_sim
from model_node.env import armed_simulation
from model_node.loading.experiments import load
from model_node.simulation.action_queue import ActionQueue, Chunk
from model_node.simulation.checked_setup import CheckedSetup
from model_node.world import noise
from sage_core.agent_messages import ChunkRule

TASK = """
max_steps: 12
variables:
  u: {manipulable: {range: [0, 99]}}
  w: {manipulable: {range: [0, 99]}}
  now: {observable: true, value: tick}
roles:
  slow: {actuators: u, reward: u}
  quick: {actuators: w, reward: w}
"""
AGENT = """
def play(env):
    while True:
        now, ended = env.reset()[0], False
        while not ended:
            now, _, _, ended, _ = env.step(now + 1)
"""


def experiment(folder, agents):
    write(folder / "task.yaml", TASK)
    write(folder / "agent.py", AGENT)
    seats = [f"{{name: {name}, use: 'agent.py:play', think: {think}}}" for name, think in agents]
    return (
        f"{{task: task.yaml, clock: charged, stop: {{episodes: 1}}, agents: [{', '.join(seats)}]}}"
    )


def parallel_returns(env):
    seen, _ = env.reset()
    totals = dict.fromkeys(env.agents, 0.0)
    while env.agents:
        seen, rewards, *_ = env.step({name: now + 1 for name, now in seen.items()})
        totals = {name: totals[name] + rewards[name] for name in totals}
    return totals


def test_make_parallel_charges_each_agent_as_a_run_does(tmp_path):
    text = experiment(tmp_path, [("slow", "45 ms"), ("quick", "20 ms")])
    run(tmp_path, text, "--transport", "inproc")
    served = {row["agent"]: float(row["return"]) for row in episodes(tmp_path / "out")}
    # The slow one's actions 1, 4, 7 and 10 hold from ticks 3, 6, 9 and 12.
    assert served == {"slow": 3 * (1 + 4 + 7) + 10, "quick": 2 * (1 + 3 + 5 + 7 + 9) + 11}
    assert parallel_returns(sage_sim.make_parallel(tmp_path / "experiment.yaml")) == served


def test_make_and_make_vec_charge_alike(tmp_path):
    file = write(tmp_path / "e.yaml", experiment(tmp_path, [("slow", "45 ms")]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        one, many, team = sage_sim.make(file), sage_sim.make_vec(file), sage_sim.make_parallel(file)
    for env in (one, many, team):
        env.reset()
    assert one.step([5])[1::3] == (5, {"tick": 3, "skipped": 2})
    assert many.step(np.array([[5.0]]))[0].tolist() == [[3]]
    assert team.step({"slow": [5]})[4] == {"slow": {"tick": 3, "skipped": 2}}


def test_a_new_kind_of_noise_is_never_compiled_as_its_parent(tmp_path, monkeypatch):
    class Constant(noise.Gaussian):
        def apply(self, values, position, step):
            values[:] = [7.0] * len(values)

    monkeypatch.setitem(noise.KINDS, "gaussian", Constant)
    file = write(tmp_path / "e.yaml", "{task: cartpole, schedule: [{noise: {std: 0.1}}]}")
    with pytest.warns(UserWarning, match="Constant has no vector form"):
        env = sage_sim.make_vec(file, 2)
    assert env.target == "sync" and (env.reset(seed=0)[0] == 7).all()


def test_what_is_upcoming_is_what_is_delivered():
    variables = dict.fromkeys("uw", {"manipulable": {"range": [0, 9]}})
    simulation = armed_simulation(CheckedSetup(load({"variables": variables})[0]), 0, journal := [])
    simulation.begin_episode()
    queue = ActionQueue(simulation, simulation.seats[0], "realtime")
    queue.put({"w": 1})
    queue.put({}, chunk=Chunk({"u": [2, 3]}, 0, ChunkRule()))
    lines = len(journal)
    assert queue.upcoming() == {"u": 2, "w": 1} and len(journal) == lines
    queue.deliver()
    assert simulation.world.held == [2, 1]
