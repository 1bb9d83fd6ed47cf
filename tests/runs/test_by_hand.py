"""Nodes that are started one by one must not record a run that did not happen."""

import json
import subprocess

import pytest
from support import COMMAND, PATIENCE, eventually, sage, write

from model_node.loading.experiments import load
from sage_core.setup_digest import setup_digest
from sage_sim.options import with_agent

EXPERIMENT = "{task: cartpole, clock: lockstep, agents: [balance], stop: {ticks: 20}}"


def test_a_digest_ignores_the_folder_and_who_plays_but_not_a_task_parameter(tmp_path):
    here, there = (load(write(tmp_path / each / "e.yaml", EXPERIMENT))[0] for each in "ab")
    there = there.changed(agents=with_agent(there.experiment.agents, "random"))
    assert setup_digest(here) == setup_digest(there)
    heavier = setup_digest(load(tmp_path / "a" / "e.yaml", {"gravity": 20})[0])
    assert [key for key, ours in setup_digest(here).items() if heavier[key] != ours] == ["task"]


@pytest.mark.heavy
def test_a_model_with_another_seed_and_clock_is_refused_and_the_right_one_runs(tmp_path):
    file, out = write(tmp_path / "e.yaml", EXPERIMENT), tmp_path / "out"
    words = ["controller", file, "--agent", "random", "--control", "tcp://127.0.0.1:0"]
    started = [subprocess.Popen([*COMMAND, *words, "--out", out])]
    try:
        published = eventually(lambda: next(out.glob("control*"), None))
        model = ["model", file, "--control", published.read_text().strip()]
        model += ["--listen", "tcp://127.0.0.1:0"]
        refused = sage(*model, "--seed", 4, "--clock", "charged")
        assert refused.returncode == 1 and "differ in: seed and clock" in refused.stderr
        started.append(subprocess.Popen([*COMMAND, *model], stderr=subprocess.PIPE, text=True))
        address = started[1].stderr.readline().split('"')[1]
        assert sage("agent", "random", "--connect", address).returncode == 0
        assert [each.wait(PATIENCE) for each in started] == [0, 0]
    finally:
        for each in started:
            each.kill()
    (agent,) = json.loads((out / "setup.json").read_text())["experiment"]["agents"]
    assert agent["use"] == "random" and sage("replay", out, "--verify").returncode == 0
