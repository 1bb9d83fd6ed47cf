import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rliable import metrics
from study_support import write_study
from support import sage

from sage_core.errors import InputError
from sage_eval.report import Report
from sage_eval.study import Results, load_study, run_study

FIXTURE = Path(__file__).parents[1] / "fixtures" / "study-v1"
HOSTILE = "_<img src=x onerror=alert(1)> $\\bad{$"
TASK = """
variables:
  seen: {init: episode, observable: true}
  claim: {manipulable: {range: [-100, 100]}}
reward: claim * (abs(claim) % 1 == 0)
max_steps: 1
energy: {action: 2}
"""
AGENTS = """
def scripted(env, relearns, base=10):
    '''Its return is 0 for 5 episodes, then `base`; 2 from episode 30 until it has relearnt.'''
    while True:
        episode = env.reset()[0][0]
        if episode in (3, 33):
            env.unwrapped.report_novelty()
        lost = 30 <= episode < min(30 + relearns, 60)
        env.step([0 if episode < 5 else 2 if lost else 5 if 60 <= episode < 70 else base])

def noisy(env):
    while True:
        env.reset()
        env.step([env.agent_seed % 11])

def broken(env):
    raise ValueError("</pre><script>alert(1)</script>")
"""
STUDY = f"""
description: <script>alert(1)</script>
task: task.yaml
stop: {{episodes: 80}}
seeds: 6
human: 20
baselines: [noisy, scripted (relearns=99)]
agents:
  - {{use: "agents.py:scripted", params: {{relearns: {{sweep: [15, 99]}}}}}}
  - {{name: '{HOSTILE}', use: "agents.py:noisy"}}
  - agents.py:noisy
conditions:
  '{HOSTILE}': []
  changed: {{at: {{episode: 30}}, until: {{episode: 60}}, define: {{wind: 1}}}}
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "task.yaml").write_text(TASK)
    assert run_study(write_study(folder, STUDY, AGENTS), folder / "out", workers=1).failed == 0
    return folder / "out"


@pytest.fixture(scope="module")
def report(out):
    return Report(out)


def row(report, table, **wanted):
    (found,) = (r for r in report.tables[table].records() if wanted.items() <= r.items())
    return found


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_scripted_agents_adaptation_comes_back_from_a_real_run(report):
    found = row(report, "adaptations", agent="scripted (relearns=15)")
    assert (found["change"], found["defined"]) == ("define wind", "6 of 6")
    assert found["drop"] == pytest.approx(0.8)
    assert (found["recovery, episodes"], found["recovery, ticks"]) == (15, 15)
    assert (found["relearning ratio"], found["final level"], found["retention"]) == (3, 1, 0.5)


def test_runs_that_never_recover_are_said_so(report):
    found = report.tables["adaptations"].rows[1]
    assert [str(cell) for cell in found[5:7]] == ["0 of 6", "not within 30"]


def test_reports_of_novelty_give_a_delay_and_false_alarms(report):
    found = row(report, "detections", agent="scripted (relearns=15)", condition="changed")
    assert (found["detected"], found["delay, episodes"]) == ("6 of 6", 3)
    assert found["false alarms a trial"] == 1
    unchanged = row(report, "detections", agent="scripted (relearns=15)", condition=HOSTILE)
    assert unchanged["false alarms a trial"] == 2
    assert len(report.tables["detections"].rows) == 4


def test_the_aggregates_equal_rliables_on_the_results_file(report, out):
    results = pd.read_csv(out / "results.csv")
    scores = {
        agent: rows.pivot(index="seed", columns="condition", values="mean_return").to_numpy()
        for agent, rows in results.groupby("agent")
    }
    overall = row(report, "aggregates", scale="mean return", agent="noisy")
    assert overall["interquartile mean"] == pytest.approx(metrics.aggregate_iqm(scores["noisy"]))
    first = "scripted (relearns=99)"
    pair = {"agent": first, "against": "noisy", "condition": "(all conditions)"}
    chance = row(report, "agent_differences", **pair)["probability of improvement"]
    assert 0 < chance < 1
    assert chance == pytest.approx(
        metrics.probability_of_improvement(scores[first], scores["noisy"])
    )


def test_scores_are_normalised_in_three_ways(report):
    best = (5 * 0 + 15 * 2 + 10 * 5 + 50 * 10) / 80
    baselines = [
        row(report, "scores", agent=agent, condition="changed")["mean"]
        for agent in ("noisy", "scripted (relearns=99)")
    ]
    found = row(report, "normalised", agent="scripted (relearns=15)", condition="changed")
    assert found["random 0, human 1"] == pytest.approx(best / 20)
    assert found["worst agent 0, best 1"] == pytest.approx(1)
    assert found["worst baseline 0, best 1"] == pytest.approx(
        (best - min(baselines)) / np.ptp(baselines)
    )


def test_payoffs_and_costs_are_reported(report):
    paid = row(report, "payoffs", agent="scripted (relearns=15)", condition="changed")
    assert (paid["total"], paid["average"], paid["diminishing history"]) == (580, 7.25, 7.25)
    cost = row(report, "costs", agent="noisy")
    assert cost["energy an episode"] == 2
    assert cost["CPU a trial, s"] > 0


@pytest.mark.heavy
def test_the_page_stands_alone_and_keeps_markup_as_text(report, out):
    page = Page(report.write().read_text())
    images = [attributes for tag, attributes in page.tags if tag == "img"]
    assert len(images) == len(report.figures) == 4
    assert all(image["src"].startswith("data:image/png") for image in images)
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    assert HOSTILE in page.text
    legend = report.figures["curves"].legends[0]
    assert HOSTILE in [text.get_text() for text in legend.get_texts()]
    for name in report.figures:
        assert (out / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (out / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_an_intervention_is_marked_at_its_episode(report):
    marked = report.figures["curves"].axes[1]
    assert [(text.get_text(), text.xy[0]) for text in marked.texts] == [
        ("◂ define wind", 30),
        ("end of define wind ▸", 60),
    ]


@pytest.mark.heavy
def test_failed_trials_are_counted_even_if_there_is_nothing_else(tmp_path):
    text = "task: cartpole\nstop: {episodes: 1}\nseeds: 2\nagents: ['agents.py:broken']"
    run_study(write_study(tmp_path, text, AGENTS), tmp_path / "out", workers=1)
    done = sage("report", tmp_path / "out", "--json")
    assert (done.returncode, json.loads(done.stdout)["failed"]) == (0, 2)
    assert "Warning" not in done.stderr
    page = Page((tmp_path / "out" / "report.html").read_text())
    assert "2 trials failed" in page.text
    assert "</pre><script>alert(1)</script>" in page.text
    assert "script" not in {tag for tag, _ in page.tags}


def test_a_folder_without_a_study_or_a_score_is_refused(out, tmp_path):
    with pytest.raises(InputError, match="not a study's folder"):
        Report(tmp_path)
    with pytest.raises(InputError, match="no trial has a test_return"):
        Report(out, "test_return")


def test_a_version_1_study_and_its_folder_are_still_read(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "study")
    assert len(load_study(folder / "study.yaml").manifest.arms) == 2
    with Results(folder) as results:
        returns = results.returns("random", "inverted")
    episodes = pd.read_csv(folder / "episodes.csv").query("condition == 'inverted'")
    assert returns.ravel().tolist() == episodes["return"].tolist()
    assert Report(folder).done == 4
    manifest = json.loads((folder / "study.json").read_text())
    (folder / "study.json").write_text(json.dumps(manifest | {"version": 2}))
    with pytest.raises(InputError, match="reads version 1, not 2"):
        Results(folder)
