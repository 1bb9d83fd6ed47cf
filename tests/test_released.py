"""What release 0.1.0 stored must open for ever, and its recordings must verify."""

import csv
import importlib
import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from support import RELEASED, episodes, sage

from sage_eval.replay import Replay
from sage_eval.report import Report
from sage_eval.study import Results

MARKS = {
    "gazebo": pytest.mark.gazebo,
    "gym-narrowed-action": pytest.mark.skipif(
        np.__version__.startswith("1."), reason="Gymnasium's pendulum rounds otherwise on numpy 1"
    ),
}
RUNS = [
    pytest.param(folder.name, marks=MARKS.get(folder.name, []))
    for folder in sorted((RELEASED / "runs").iterdir())
]
# No correction touches these, and their agents are built in.
UNCHANGED = ["every-intervention", "python-task", "image"]


def printed(name, *arguments):
    """The JSON of a command that must succeed, and that starts no process."""
    command = importlib.import_module(f"sage_sim.commands.{name}").command
    done = CliRunner().invoke(command, [*map(str, arguments), "--json"], standalone_mode=False)
    assert done.exception is None and not done.return_value, (done.exception, done.output)
    return json.loads(done.stdout)


def stored_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def assert_extends(new_rows, old_rows):
    """The same rows, whose released columns come first and hold the same text."""
    width = len(old_rows[0])
    assert [list(row.items())[:width] for row in new_rows] == [list(r.items()) for r in old_rows]


@pytest.fixture
def results(tmp_path, monkeypatch):
    folder = shutil.copytree(RELEASED / "results", tmp_path / "results")
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("name", RUNS)
def test_a_released_recording_verifies_and_gives_its_rows(name):
    folder = RELEASED / "runs" / name
    summary = stored_json(folder / "summary.json")
    verdict = printed("replay", folder, "--verify")
    assert verdict["verified"] and not verdict["cut_short"]
    assert (verdict["ticks"], verdict["episodes"]) == (summary["ticks"], summary["episodes"])
    ends = [line for line in Replay(folder).lines() if type(line).__name__ == "EpisodeEnd"]
    rows = episodes(folder)
    assert [(end.score, end.ticks) for end in ends] == [
        (float(row["return"]), int(row["ticks"])) for row in rows
    ]


@pytest.mark.heavy
@pytest.mark.parametrize("name", UNCHANGED)
def test_a_released_setup_runs_again_to_the_same_rows_and_keys(name, tmp_path):
    old, new = RELEASED / "runs" / name, tmp_path / "again"
    done = sage("run", old / "setup.json", "--out", new, "--transport", "inproc", "--json")
    assert done.returncode == 0, done.stderr
    assert_extends(episodes(new), episodes(old))
    before, now = stored_json(old / "summary.json"), json.loads(done.stdout)
    assert before.keys() <= now.keys()
    assert before["agents"]["random"].keys() <= now["agents"]["random"].keys()
    assert (now["ticks"], now["mean_return"]) == (before["ticks"], before["mean_return"])


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["noise-then-remap", "narrowed-action"])
def test_a_fork_of_a_released_recording_shares_its_past_and_verifies(name, tmp_path):
    old, new = RELEASED / "runs" / name, tmp_path / "fork"
    done = sage("replay", old, "--fork", 15, "--out", new)
    assert done.returncode == 0, done.stderr
    for folder in (old, new):
        assert printed("replay", folder, "--verify", "--csv", tmp_path / f"{folder.name}.csv")
    assert table(tmp_path / "fork.csv")[:15] == table(tmp_path / f"{name}.csv")[:15]
    assert len(table(tmp_path / "fork.csv")) > 17


@pytest.mark.parametrize("file", ["boat.yaml", "study.yaml", "suite.yaml"])
def test_a_released_file_is_valid(results, file):
    assert printed("check", file)


def test_an_experiment_that_a_released_profile_wrote_is_valid(results):
    files = list(results.glob("profile/live/*/*.yaml"))
    assert len(files) == 8 and all(printed("check", file) for file in files)


def test_a_released_study_opens_whole(results):
    rows = table(results / "study" / "episodes.csv")
    with Results("study") as study:
        trials = list(study)
    scores = [episode.score for trial in trials for episode in trial.outcome.episodes]
    assert len(trials) == 12 and scores == [float(row["return"]) for row in rows]
    report = Report("study")
    assert (report.done, report.failed) == (12, 0) and len(report.tables["scores"].records()) == 4


@pytest.mark.heavy
def test_a_released_study_folder_can_be_run_into_again(results):
    before = table(results / "study" / "results.csv")
    done = sage("batch", "study.yaml", "--out", "study", "-j", 1, cwd=results)
    assert done.returncode == 0, done.stderr
    after = table(results / "study" / "results.csv")
    assert before[0].keys() <= after[0].keys()
    assert [row["status"] for row in after] == [row["status"] for row in before]


@pytest.mark.heavy
def test_a_released_profile_is_shown_and_serves_as_a_baseline(results):
    flags = ["--suite", "suite.yaml", "--baseline", "profile", "--beside", "profile", "-j", 1]
    done = sage("profile", "balance", *flags, "--out", "new", "--json", cwd=results)
    assert done.returncode == 0, done.stderr
    assert "balance in profile" in done.stdout
    assert stored_json(results / "profile" / "profile.json").keys() <= (
        stored_json(results / "new" / "profile.json").keys()
    )


@pytest.mark.heavy
def test_a_released_transfer_resumes_to_the_same_orders(results):
    tasks = ["boat.yaml", "{name: boat.yaml, params: {drag: 1}}"]
    flags = ["--episodes", 20, "--seeds", 1, "--out", "transfer", "-j", 1, "--json"]
    done = sage("transfer", "random", *tasks, *flags, cwd=results)
    assert done.returncode == 0, done.stderr
    before, now = stored_json(results / "transfer-printed.json"), json.loads(done.stdout)
    assert before.keys() <= now.keys() and now["failed"] == 0
    for old, new in zip(before["orders"], now["orders"], strict=True):
        assert old.items() <= new.items()


@pytest.mark.heavy
def test_a_released_anytime_result_has_no_key_that_is_gone_today(results):
    flags = ["--exercises", 2, "--think", "50ms", "--first", "1s", "--out", "again"]
    done = sage("anytime", "follower", *flags, cwd=results)
    assert done.returncode == 0, done.stderr
    before, now = (stored_json(results / each / "anytime.json") for each in ("anytime", "again"))
    assert before.keys() <= now.keys()
    for old, new in zip(before["marks"], now["marks"], strict=True):
        assert old.keys() <= new.keys()
