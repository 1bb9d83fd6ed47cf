import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from controller_node.processes import NodeProcess
from model_node.loading.experiments import load
from sage_core.errors import InputError
from sage_eval.paper_values.playing import RunSpec, returns
from sage_sim.commands import generate, reproduce, tasks


def output(module, *arguments):
    result = CliRunner().invoke(module.command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_tasks_shows_parameters_and_dimensions():
    listed = {task["name"]: task for task in json.loads(output(tasks, "--json"))["tasks"]}
    assert listed["led-colours"]["parameters"] == {"gain": 1, "loss": 1}
    assert listed["hunter-prey"]["parameters"]["joint"] is False
    assert "periodicity" in listed["tides"]["dimensions"]
    assert listed["cartpole"]["gymnasium_id"] == "sage_sim/CartPole-v0"
    assert "gym:ID" in listed
    assert "hunters=1, prey=1, joint=false" in output(tasks)


def test_a_generated_file_is_the_librarys_task_and_is_solved(tmp_path):
    shape = ["--chains", 2, "--depth", 4, "--hidden", "50%", "--delay", 2, "--switches", 1]
    files = json.loads(
        output(generate, *shape, "--seed", 5, "--count", 2, "--out", tmp_path, "--json")
    )
    assert files["files"] == [str(tmp_path / f"causal-chain-{seed}.yaml") for seed in (5, 6)]
    params = {"seed": 6, "chains": 2, "depth": 4, "hidden": 0.5, "delay": 2, "switches": 1}
    file = files["files"][1]
    assert load(file)[0].task.spec.variables == load("causal-chain", params)[0].task.spec.variables
    assert returns(RunSpec(file, {}, "chain-solver", {"episodes": 3})) == [20] * 3
    assert output(generate, *shape, "--seed", 6) == (tmp_path / "causal-chain-6.yaml").read_text()


def test_generate_overwrites_nothing_and_writes_nothing_for_bad_input(tmp_path):
    kept = tmp_path / "causal-chain-1.yaml"
    kept.write_text("mine")
    with pytest.raises(InputError, match="never overwritten"):
        output(generate, "--count", 2, "--out", tmp_path)
    with pytest.raises(InputError, match='"depth" must be greater'):
        output(generate, "--depth", 0, "--out", tmp_path / "new")
    assert list(tmp_path.iterdir()) == [kept] and kept.read_text() == "mine"


@pytest.mark.heavy
def test_reproduce_gives_the_same_figures_on_any_number_of_workers():
    spread = python("-m", "sage_sim", "reproduce", "led", "--quick", "--json", "-j", "2")
    assert spread.returncode == 0, spread.stderr
    assert spread.stdout == output(reproduce, "led", "--quick", "--json", "-j", 1)
    assert json.loads(spread.stdout)["parts"]["led"]["rows"][0]["agrees"] is True
    with pytest.raises(InputError, match='Did you mean "atari"'):
        output(reproduce, "atary")


@pytest.mark.parametrize("imports", ["import sage_sim, gymnasium", "import gymnasium, sage_sim"])
def test_library_tasks_have_gymnasium_ids_whichever_is_imported_first(imports):
    check = """
assert gymnasium.make("sage_sim/CartPole-v0").reset(seed=0)[0].shape == (4,)
assert gymnasium.make("sage_sim/Lambda-v0", cells=3, seed=1).reset(seed=0)[0].shape == (9,)
filmed = gymnasium.make("sage_sim/CartPole-v0", render_mode="rgb_array_list")
filmed.reset()
assert len(filmed.render()) == 1
"""
    result = python("-c", imports + check)
    assert result.returncode == 0, result.stderr


def test_importing_the_package_adds_no_import_hook():
    code = "import sys, sage_sim; sys.exit(any('sage_sim.' in repr(f) for f in sys.meta_path))"
    assert python("-c", code).returncode == 0


@pytest.mark.parametrize("command", ["controller", "view", "inject"])
def test_a_node_without_a_world_does_not_load_gymnasium(command, monkeypatch, capfd):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = python("-m", "sage_sim", command, "--help")
    assert done.returncode == 0 and " click" in done.stderr and " gymnasium\n" not in done.stderr
    supervised = NodeProcess(command, [command, "--help"], {}, stdout_to_stderr=False)
    assert supervised.poll(wait=True).status == 0
    supervised.kill()
    imported = capfd.readouterr().err
    assert " click" in imported and " gymnasium\n" not in imported


@pytest.mark.heavy
def test_another_package_can_add_a_task_and_an_agent(tmp_path):
    (tmp_path / "extra_worlds.py").write_text("""
def count(limit: int = 3):
    variables = {"a": {"manipulable": {"choices": [0, 1]}}}
    return {"variables": variables, "reward": "a", "max_steps": limit}

def eager(env):
    env.reset()
    while True:
        env.step(1)
""")
    info = tmp_path / "extra_worlds-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra-worlds\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[sage_sim.tasks]\ncount-up = extra_worlds:count\nbroken = extra_worlds:missing\n"
        "[sage_sim.agents]\neager = extra_worlds:eager\n"
    )
    script = """
import gymnasium, sage_sim.cli, sys
from sage_eval.paper_values.playing import RunSpec, returns
assert returns(RunSpec("count-up", {"limit": 5}, "eager", {"episodes": 1})) == [5]
assert gymnasium.make("sage_sim/CountUp-v0").action_space.n == 2
sys.argv = ["sage-sim", "tasks", "--json"]
sage_sim.cli.main()
"""
    result = python("-c", script, PYTHONPATH=str(tmp_path))
    assert result.returncode == 0, result.stderr
    listed = {task["name"]: task for task in json.loads(result.stdout)["tasks"]}
    assert listed["count-up"]["parameters"] == {"limit": 3}
    assert 'no function "missing"' in listed["broken"]["unavailable"]
