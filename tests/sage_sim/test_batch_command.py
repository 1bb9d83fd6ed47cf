import json
import shutil
import signal
import sys

import pandas as pd
import pytest
from study_support import AGENTS, noted, read_csv, start_sage_sim, write_study
from support import eventually, is_running, sage

from sage_core.errors import InputError
from sage_eval.study import rerun_trial, run_study

STUDY = """
task: cartpole
stop: {{episodes: 3}}
seeds: 6
agents:
  - {{use: "agents.py:lean", params: {{notes: {0}/notes, gate: {0}/gate, after: 3}}}}
conditions:
  clean: []
"""


def sage_sim(*arguments):
    done = sage(*arguments)
    return done.returncode, done.stdout, done.stderr


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "gate").touch()
    run_study(write_study(folder, STUDY.format(folder)), folder / "out", workers=1)
    return folder


@pytest.fixture
def resumable(finished, tmp_path):
    """A copy of the finished study, somewhere else."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return tmp_path / "study.yaml", tmp_path / "out"


def test_pandas_opens_the_results_and_they_agree_with_the_episodes(finished):
    results = pd.read_csv(finished / "out" / "results.csv").set_index("seed")
    episodes = pd.read_csv(finished / "out" / "episodes.csv").groupby("seed")
    assert results.index.tolist() == list(range(6))
    assert results["mean_return"].nunique() > 1
    assert results["mean_return"].tolist() == pytest.approx(episodes["return"].mean().tolist())
    assert results["total"].tolist() == episodes["return"].sum().tolist()
    assert set(results["average"]) == set(results["diminishing"]) == {1}
    resolved = json.loads((finished / "out" / "study.json").read_text())
    assert {"sage-sim", "numpy", "python"} <= resolved["versions"].keys()
    assert "theta" in resolved["arms"][0]["setup"]["tasks"]["cartpole"]["spec"]["variables"]


def test_only_new_seeds_and_conditions_are_run(resumable):
    study, out = resumable
    before = read_csv(out / "results.csv")
    assert run_study(study, out).ran == 0
    study.write_text(study.read_text().replace("seeds: 6", "seeds: 7") + "  blind: [hide: v]\n")
    tally = run_study(study, out, workers=1)
    assert (tally.reused, tally.ran) == (6, 8)
    assert read_csv(out / "results.csv")[:6] == before


def test_a_changed_agent_is_noticed_and_its_old_results_are_kept_apart(resumable):
    study, out = resumable
    before = read_csv(out / "results.csv")
    (study.parent / "agents.py").write_text(AGENTS.replace("slip=0.3", "slip=0.5"))
    status, _, errors = sage_sim("batch", study, "--out", out, "--workers", 1, "--seeds", 2)
    assert status == 0
    assert "2 earlier results are left out, because agents.py changed" in errors
    after = read_csv(out / "results.csv")
    assert len(after) == 2
    assert not {row["fingerprint"] for row in after} & {row["fingerprint"] for row in before}
    (study.parent / "agents.py").write_text(AGENTS)
    assert run_study(study, out).ran == 0
    assert read_csv(out / "results.csv") == before


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.heavy
def test_killing_the_batch_loses_only_the_trial_in_flight(finished, tmp_path, number):
    study, out = write_study(tmp_path, STUDY.format(tmp_path)), tmp_path / "out"
    with start_sage_sim("batch", study, "--out", out, "--workers", 1) as batch:
        try:
            in_flight = eventually(lambda: noted(tmp_path / "notes")[3:])[0]
            eventually(lambda: len(read_csv(out / "results.csv")) == 3)
        finally:
            batch.send_signal(number)
        errors = batch.communicate()[1]
    eventually(lambda: not is_running(in_flight))
    assert "Traceback" not in errors
    assert batch.returncode == (1 if number == signal.SIGTERM else -number)
    (tmp_path / "gate").touch()
    assert run_study(study, out, workers=1).ran == 3
    assert read_csv(out / "episodes.csv") == read_csv(finished / "out" / "episodes.csv")


@pytest.mark.heavy
def test_a_failed_trial_gives_status_1_and_is_tried_again(tmp_path):
    agents = AGENTS + "\ndef picky(env):\n    open('needed')\n    lean(env)\n"
    text = """
    task: cartpole
    stop: {episodes: 1}
    seeds: 2
    agents: [{name: "=1+1", use: random}, "agents.py:picky"]
    conditions: {"@<b>x</b>": []}
    """
    study, out = write_study(tmp_path, text, agents), tmp_path / "out"
    status, output, errors = sage_sim("batch", study, "--out", out, "--json", "--workers", 1)
    assert (status, json.loads(output)["failed"]) == (1, 2)
    assert "picky/@<b>x</b>/0 failed" in errors
    rows = read_csv(out / "results.csv")
    assert [row["status"] for row in rows] == ["ok", "ok", "failed", "failed"]
    assert (rows[0]["agent"], rows[0]["condition"]) == ("'=1+1", "'@<b>x</b>")
    assert rows[2]["mean_return"] == ""
    (tmp_path / "needed").touch()
    tally = run_study(study, out, workers=1)
    assert (tally.reused, tally.ran, tally.failed) == (2, 2, 0)


def test_a_bad_study_is_refused_before_anything_is_written(tmp_path):
    study = write_study(tmp_path, STUDY.format(tmp_path) + "  last: [hide: velocty]\n")
    status, _, errors = sage_sim("batch", study, "--out", tmp_path / "out")
    assert status == 2
    assert "study.yaml:8: " in errors
    assert not (tmp_path / "out").exists()


def test_a_folder_with_somebody_elses_results_is_left_alone(finished, tmp_path):
    (tmp_path / "episodes.csv").write_text("mine")
    with pytest.raises(InputError, match="episodes.csv"):
        run_study(finished / "study.yaml", tmp_path)
    assert (tmp_path / "episodes.csv").read_text() == "mine"


@pytest.mark.heavy
def test_one_trial_is_rerun_with_a_recording_that_replays(resumable):
    study, out = resumable
    status, output, errors = sage_sim(
        "batch", study, "--out", out, "--rerun", "lean/clean/4", "--json"
    )
    assert status == 0, errors
    summary = json.loads(output)
    assert summary["same_as_stored"] is True
    assert summary["mean_return"] == float(read_csv(out / "results.csv")[4]["mean_return"])
    assert sage_sim("replay", summary["out"], "--verify")[0] == 0
    with pytest.raises(InputError, match='Did you mean "lean/clean/0"'):
        rerun_trial(study, out, "lean/claen/0")


def test_a_real_time_trial_that_missed_its_rate_is_flagged(tmp_path):
    text = "task: cartpole\nclock: {speed: 1e6}\nstop: {seconds: 400}\nseeds: 1\nagents: [random]"
    text = text.replace("speed: 1e6", "speed: 1e6, reset: automatic")
    tally = run_study(write_study(tmp_path, text), tmp_path / "out")
    assert (tally.failed, tally.missed_rate) == (0, 1)
    assert read_csv(tmp_path / "out" / "results.csv")[0]["held_rate"] == "False"


def test_a_program_can_be_an_agent(tmp_path):
    program = "import agents, agent_sdk, contextlib\n"
    program += (
        "with contextlib.suppress(agent_sdk.RunOver):\n    agents.lean(agent_sdk.connect(), 0)"
    )
    (tmp_path / "program.py").write_text(program)
    text = f"""
    task: cartpole
    stop: {{episodes: 1}}
    seeds: 1
    agents:
      - {{name: program, command: ["{sys.executable}", program.py]}}
      - {{name: function, use: "agents.py:lean", params: {{slip: 0}}}}
    """
    run_study(write_study(tmp_path, text), tmp_path / "out")
    rows = read_csv(tmp_path / "out" / "results.csv")
    assert [(row["error"], row["mean_return"]) for row in rows] == [("", "360.0")] * 2


def test_an_agent_that_plays_several_roles_scores_their_mean(tmp_path):
    text = "task: {name: hunter-prey, params: {hunters: 2}}\nstop: {episodes: 2}\nseeds: 1\n"
    run_study(write_study(tmp_path, text + "agents: [random]"), tmp_path / "out")
    episodes = pd.read_csv(tmp_path / "out" / "episodes.csv")
    (row,) = read_csv(tmp_path / "out" / "results.csv")
    assert (episodes["seat"].nunique(), row["episodes"]) == (2, "2")
    assert float(row["mean_return"]) == pytest.approx(episodes["return"].mean())
