"""The examples run as they are shipped."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import PATIENCE, ROOT, episodes, sage

EXAMPLES = ROOT / "examples"


def needs(present, remedy):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this needs: {remedy}")


def run_example(name, folder, *flags):
    done = sage("run", EXAMPLES / name, "--transport", "zmq", "--out", folder, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.heavy
def test_the_javascript_agent_balances_the_pole_through_a_keyed_connection(tmp_path):
    installed = shutil.which("node") and (EXAMPLES / "javascript" / "node_modules").is_dir()
    needs(installed, "npm install --prefix examples/javascript")
    flags = "--clock", "lockstep", "--listen", "tcp://0.0.0.0:0"
    summary = run_example("javascript.yaml", tmp_path, *flags)
    assert (summary["episodes"], summary["mean_return"], summary["faults"]) == (2, 500, 0)
    assert summary["agents"]["javascript"]["round_trip_ms"] > 0


@pytest.mark.timeout(6 * PATIENCE)  # PPO can take minutes when the cores are shared
@pytest.mark.heavy
def test_ppo_learns_as_a_remote_learner(serve):
    needs(importlib.util.find_spec("stable_baselines3"), "make test-all")
    world = serve((EXAMPLES / "remote.yaml").read_text(), "tcp://0.0.0.0:0")
    learner = subprocess.run(
        [sys.executable, EXAMPLES / "ppo.py", world.address],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE,
    )
    assert learner.returncode == 0, learner.stderr
    assert re.fullmatch(r"The run ended after \d+ steps.\n", learner.stdout)
    assert world.finish()["ticks"] == 8000
    returns = [float(row["return"]) for row in episodes(world.folder)]
    assert sum(returns[-30:]) > 1.5 * sum(returns[:30])


@pytest.mark.heavy
def test_the_teacher_saves_a_random_student_and_then_shortens_the_pole(tmp_path):
    summary = run_example("teacher.yaml", tmp_path)
    assert summary["mean_return"] > 400
    rows = tmp_path / "ticks.csv"
    assert sage("replay", tmp_path, "--verify", "--csv", rows).returncode == 0
    header, first, *_, last = (line.split(",") for line in rows.read_text().splitlines())
    column = next(n for n, name in enumerate(header) if name.endswith("half_length"))
    assert (float(first[column]), float(last[column])) == (0.5, 0.4)
