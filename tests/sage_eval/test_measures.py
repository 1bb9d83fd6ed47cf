"""Measures in the results of runs, studies and profiles."""

import json

import pytest
from study_support import read_csv, write_study
from support import episodes, run, sage, write

from sage_core.episode_rows import read_episodes
from sage_core.errors import InputError
from sage_core.journal import EpisodeEnd
from sage_core.measure_totals import MeasureTotals, rate_interval
from sage_eval.report import Report
from sage_eval.study import run_study

# The return pays for effort, and success is for a right answer, so the two rank agents oppositely.
TASK = """
    max_steps: 1
    reward: effort
    variables:
      asked: {observable: true, range: [0, 1], init: episode % 2, next: asked}
      answer: {manipulable: {choices: [0, 1]}}
      effort: {manipulable: {choices: [0, 1]}}
    measures:
      success: {last: answer == asked}
"""
AGENTS = """
def answer(env, effort=0, wrong_every=0):
    for count in range(1, 10**9):
        asked = int(env.reset()[0][0] > 0.5)
        env.step([asked ^ bool(wrong_every and count % wrong_every == 0), effort])
"""
STUDY = """
    task: task.yaml
    stop: {episodes: 20}
    seeds: 6
    measures: {cost: {sum: 3 * effort}}
    agents:
      - {name: right, use: "agents.py:answer"}
      - {name: busy, use: "agents.py:answer", params: {effort: 1, wrong_every: 4}}
    conditions:
      clean: []
      other: {task: plain.yaml, measures: {}, stop: {episodes: 1}}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measures")
    write(folder / "task.yaml", TASK)
    write(folder / "plain.yaml", TASK.partition("    measures")[0])
    run_study(write_study(folder, STUDY, AGENTS), folder / "out", workers=1)
    return folder / "out"


def test_a_rates_interval_is_newcombes():
    """His examples of the score method with continuity correction (Stat. Med. 17, 1998)."""
    assert rate_interval(81, 263) == pytest.approx((0.2535, 0.3682), abs=1e-4)
    assert rate_interval(0, 20) == pytest.approx((0, 0.2005), abs=1e-4)
    assert rate_interval(1, 29) == pytest.approx((0.0018, 0.1963), abs=1e-4)


def test_an_episode_counts_once_however_many_agents_played_it_and_not_if_it_was_cut():
    totals = MeasureTotals()
    for episode, (value, cut) in enumerate([(1, ""), (0, "abandoned"), (1, "stop")]):
        for agent in "ab":
            own = {"cut": cut, "measures": {"won": value, "far": 3 * value}}
            totals.add(EpisodeEnd(1, 1.0, episode, agent, 0.0, 1, 1, False, **own))
    won, far = totals.means().values()
    assert (won.mean, won.episodes, far.mean, far.low) == (0.5, 2, 1.5, None)


def test_a_run_has_a_column_and_a_mean_of_each_measure_and_replays(tmp_path):
    write(tmp_path / "task.yaml", TASK)
    write(tmp_path / "agents.py", AGENTS)
    experiment = """
        task: task.yaml
        clock: lockstep
        stop: {episodes: 8}
        measures: {cost: {sum: 3 * effort}}
        agents: {use: "agents.py:answer", params: {effort: 1, wrong_every: 4}}
    """
    summary = run(tmp_path, experiment, "--transport", "inproc")
    assert [row["success"] for row in episodes(tmp_path / "out")] == 2 * [*3 * ["1.0"], "0.0"]
    low, high = rate_interval(6, 8)
    assert summary["measures"] == {
        "success": {"mean": 0.75, "episodes": 8, "low": low, "high": high},
        "cost": {"mean": 3, "episodes": 8, "low": None, "high": None},
    }
    read = next(read_episodes(tmp_path / "out" / "episodes.csv", summary["agents"]))
    assert read.measures == {"success": 1, "cost": 3}
    assert sage("replay", tmp_path / "out", "--verify").returncode == 0


def test_a_studys_tables_have_the_measures_where_there_are_any(study):
    results = {(r["agent"], r["condition"]): r for r in read_csv(study / "results.csv")}
    means = {arm: (row["mean_success"], row["mean_cost"]) for arm, row in results.items()}
    assert means["right", "clean"] == ("1.0", "0.0") and means["busy", "clean"] == ("0.75", "3.0")
    assert means["busy", "other"] == ("", "")
    busy = [row for row in read_csv(study / "episodes.csv") if row["agent"] == "busy"]
    assert [row["success"] for row in busy[:4]] == ["1.0", "1.0", "1.0", "0.0"]


def test_a_report_judges_by_a_rate_and_never_calls_it_certain(study):
    def verdict(report):
        return report.tables["agent_differences"].rows[0][-1]

    assert verdict(Report(study)) == "worse"
    report = Report(study, "success")
    difference = report.tables["agent_differences"].rows[0][4]
    assert difference.low < difference.value == 0.25 < difference.high
    perfect = report.tables["scores"].rows[0][3]
    assert 0.5 < perfect.low < perfect.value == perfect.high == 1
    assert report.tables["measures"].rows[0][-1] == "120 of 120 [96.1%, 100%]"
    assert "episodes with no success" in str(report.tables["troubles"].rows)
    assert report.figures["curves"].axes[0].get_ylabel().startswith("success")
    assert "score is its success rate" in report.html()


def test_more_of_a_measure_is_not_called_better(study):
    report = Report(study, "mean_cost")
    assert report.tables["agent_differences"].rows[0][-1] == "lower"
    assert "best" not in str(report.tables["normalised"].columns)


def test_an_unknown_score_is_refused_with_the_nearest(study):
    with pytest.raises(InputError, match='Did you mean "success"'):
        Report(study, "succes")


@pytest.mark.heavy
def test_a_profile_judges_by_a_measure_and_is_no_baseline_for_one_by_the_return(tmp_path):
    write(tmp_path / "task.yaml", TASK)
    write(tmp_path / "agents.py", AGENTS)
    suite = """
        task: task.yaml
        ticks: 150
        sensors: false
        dimensions:
          delay: {doses: [1], schedule: {delay: {channel: action, ticks: $dose}}}
          chain: {doses: [2], clean: 1, task: {name: causal-chain, params: {depth: $dose}}}
    """
    write(tmp_path / "suite.yaml", suite)
    words = ("profile", "agents.py:answer", "--suite", "suite.yaml", "--trials", 8, "--json")
    done = sage(*words, "--score", "success", "--out", "first", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    (agent,) = found["agents"].values()
    clean = agent["clean"]["mean_success"]
    assert agent["clean"]["verdict"] == "learned" and clean["low"] < clean["value"] == 1
    assert agent["dimensions"]["delay"]["verdict"] == "breaks"
    assert "a task of its own" in found["skipped"]["chain"]
    done = sage(*words, "--only", "delay", "--baseline", "first", cwd=tmp_path)
    assert done.returncode == 2 and "its score is success, and this one's is return" in done.stderr
    done = sage(*words, "--score", "sucess", cwd=tmp_path)
    assert done.returncode == 2 and 'Did you mean "success"' in done.stderr
