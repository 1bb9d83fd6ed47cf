"""A study gives no score that was not earned, and shows its trouble wherever it shows a score."""

import json

import pandas as pd
import pytest
from study_support import AGENTS, read_csv, write_study
from support import sage, write

from model_node.loading.experiments import Sources, load, resolve
from sage_core.schema.experiment import Experiment
from sage_eval.payoffs import journal_payoffs
from sage_eval.replay import Replay
from sage_eval.report import Report
from sage_eval.study import Results, run_study
from sage_eval.trial import run_trial

STEADY = """
variables:
  seen: {init: 0, observable: true}
  claim: {manipulable: {range: [-1, 1]}}
reward: claim
max_steps: 10
"""
MORE_AGENTS = """
import numpy as np

DRAWN_ON_IMPORT = np.random.random()

def claim(env, amount=1):
    play(env, lambda seen: [amount])

def quitter(env, steps=20):
    for step in range(steps):
        if step % 10 == 0:
            env.reset()
        env.step([1 if step < 10 else 0.5])

def restless(env):
    while True:
        env.reset()
        for _ in range(3):
            env.step([random.uniform(-1.2, 1.2)])

def lucky(env):
    play(env, lambda seen: [DRAWN_ON_IMPORT])

def unseeded(env):
    generator = np.random.default_rng()
    play(env, lambda seen: [generator.random()])

def wander(env):
    def choose(seen):
        time.sleep(int.from_bytes(os.urandom(1), "big") % 3 / 5000)
        return (np.random.randint(99) + random.randrange(99)) % env.action_space.n
    play(env, choose)

def glance(env):
    env.reset()
    env.latest()
    wander(env)

def one_step(env):
    env.reset()
    env.step(0)
"""
HUNT = "task: {name: hunter-prey, params: {hunters: 2}}\nstop: {ticks: 150}\nseeds: 1\n"


def study(folder, text):
    write(folder / "steady.yaml", STEADY)
    text = text if text.startswith("task") else f"task: steady.yaml\nseeds: 2\n{text}"
    return write_study(folder, text, AGENTS + MORE_AGENTS)


def results_of(folder, text, out="out"):
    tally = run_study(study(folder, text), folder / out, workers=1)
    return tally, read_csv(folder / out / "results.csv")


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("troubled")
    text = """
stop: {ticks: 25}
agents:
  - {name: perfect, use: "agents.py:claim"}
  - {name: eager, use: "agents.py:claim", params: {amount: 3}}
  - agents.py:quitter
  - {name: broken, use: "agents.py:faulty", params: {fault: raise}}
conditions:
  cut: []
  whole: {stop: {ticks: 30}}
  short: {stop: {ticks: 5}}
  clipped: {stop: {ticks: 30}, clip_actions: true}
"""
    done = sage("batch", study(folder, text), "--out", folder / "out", "-j", 1, "--json")
    rows = pd.read_csv(folder / "out" / "results.csv").query("seed == 0")
    return folder / "out", done, rows.set_index(["agent", "condition"])


def test_a_cut_episode_is_marked_and_left_out(troubled):
    out, _, rows = troubled
    row = rows.loc["perfect", "cut"]
    assert (row.mean_return, row.final_return, row.episodes) == (10, 10, 2)
    assert (row.ticks, row.total, row.cut_episodes) == (25, 25, 1)
    episodes = pd.read_csv(out / "episodes.csv", keep_default_na=False)
    own = episodes.query("agent == 'perfect' and condition == 'cut' and seed == 0")
    assert own["cut"].tolist() == ["", "", "stop"]
    with Results(out) as results:
        assert results.returns("perfect", "cut").tolist() == [[10, 10]] * 2
    assert Report(out).figures["curves"].axes[0].lines[0].get_ydata().tolist() == [10, 10]


def test_a_trial_with_no_whole_episode_has_no_return_and_says_so(troubled):
    _, done, rows = troubled
    row = rows.loc["perfect", "short"]
    assert pd.isna(row.mean_return) and pd.isna(row.final_return)
    assert "1 run finished no episode" in row.trouble
    assert json.loads(done.stdout)["unscored"] == 6


def test_refused_actions_show_everywhere_and_can_be_clipped(troubled):
    out, done, rows = troubled
    assert rows.loc["eager", "whole"].trouble == "30 actions refused (100%)"
    assert (rows.loc["eager", "clipped"].mean_return, rows.loc["eager", "whole"].mean_return) == (
        10,
        0,
    )
    assert "eager/whole: 60 actions refused (100%)" in done.stderr
    assert "clip_actions: true" in done.stderr
    assert json.loads(done.stdout)["trouble"]["refused_actions"] == 2 * (25 + 30 + 5)
    assert pd.read_csv(out / "episodes.csv")["refused"].sum() == 2 * (25 + 30 + 5)
    report = Report(out)
    assert "clip_actions: true" in report.html()
    for name, table in report.tables.items():
        own = [row for row in table.records() if row.get("agent") == "eager"]
        assert not own or any("refused" in row["trouble"] for row in own), name
    for name, figure in report.figures.items():
        assert any("refused" in text.get_text() for text in figure.texts), name


def test_failed_seeds_show_beside_the_means_that_lack_them(troubled):
    rows = Report(troubled[0]).tables["scores"].records()
    by_agent = {row["agent"]: row["trouble"] for row in rows if row["condition"] == "whole"}
    assert (by_agent["broken"], by_agent["perfect"]) == ("2 runs crashed", "")


def test_an_oracle_s_score_is_marked_as_privileged(tmp_path):
    task = {"name": "lambda", "params": {"steps": 20, "privileged": True}}
    run_study({"task": task, "stop": {"episodes": 1}, "seeds": 1, "agents": ["oracle"]}, tmp_path)
    (row,) = Report(tmp_path).tables["scores"].records()
    assert (row["agent"], row["trouble"]) == ("oracle", "privileged senses")
    assert pd.read_csv(tmp_path / "results.csv").trouble.tolist() == ["privileged senses"]


def test_an_agent_that_leaves_early_is_marked_and_scored_over_the_whole_time(troubled):
    row = troubled[2].loc["quitter", "whole"]
    assert row.early_exits == 1 and "early" in row.trouble
    assert row.diminishing == pytest.approx((10 + 3 * 0.5) / 13)
    assert troubled[2].loc["perfect", "whole"].early_exits == 0


@pytest.mark.filterwarnings("ignore:an action was refused")
@pytest.mark.parametrize("think", [0, 0.05])
def test_a_direct_trial_a_recorded_one_and_its_replay_agree(tmp_path, think):
    study(tmp_path, "")
    keys = {"task": "steady.yaml", "clock": "charged", "stop": {"ticks": 95}}
    keys["agents"] = [{"use": "agents.py:restless", "think": think}]
    setup = resolve(Experiment.parse(keys), tmp_path, Sources())
    direct, recorded = run_trial(setup), run_trial(setup, tmp_path / "run")
    assert any(end.cut == "abandoned" for end in direct.episodes)
    assert direct.episodes == recorded.episodes
    assert direct.payoffs == recorded.payoffs == journal_payoffs(Replay(tmp_path / "run").lines())


def test_goals_have_their_columns_as_in_a_run(tmp_path):
    text = "task: puzzle-box\nclock: lockstep\nstop: {episodes: 3}\nagents: [random]\n"
    run_study(write_study(tmp_path, text + "seeds: 1"), tmp_path / "out", workers=1)
    run_trial(load(write(tmp_path / "run.yaml", text))[0].changed(seed=0), tmp_path / "run")
    ours, theirs = (pd.read_csv(tmp_path / each / "episodes.csv") for each in ("out", "run"))
    assert ours.filter(like="goal_").size
    assert ours.filter(like="goal_").equals(theirs.filter(like="goal_"))


@pytest.mark.heavy
def test_two_agents_that_use_the_global_generators_are_repeatable(tmp_path):
    for out in "ab":
        _, (row,) = results_of(tmp_path, HUNT + "agents: ['agents.py:wander']", out)
        assert (row["error"], row["unrepeatable"]) == ("", "")
    assert read_csv(tmp_path / "a" / "episodes.csv") == read_csv(tmp_path / "b" / "episodes.csv")


@pytest.mark.heavy
def test_one_agent_of_several_can_fail_leave_or_race(tmp_path):
    agents = """agents:
  - {name: raises, use: "agents.py:faulty", params: {fault: raise}}
  - {name: exits, use: "agents.py:faulty", params: {fault: exit}}
  - agents.py:one_step
  - agents.py:glance
others: ['agents.py:wander']"""
    _, (raises, exits, leaves, races) = results_of(tmp_path, HUNT + agents)
    assert "ValueError: =<b>bad</b>" in raises["error"]
    assert "died, with status 3" in exits["error"]
    assert leaves["early_exits"] == "1"
    assert "did not wait" in races["unrepeatable"]


def test_draws_on_import_repeat_and_an_unseeded_generator_is_marked(tmp_path):
    text = "stop: {episodes: 1}\nagents: ['agents.py:lucky', 'agents.py:unseeded']"
    (tally, first), (_, second) = (results_of(tmp_path, text, out) for out in "ab")
    assert first[:2] == second[:2] and first[0]["mean_return"] != first[1]["mean_return"]
    assert ["no seed" in row["unrepeatable"] for row in first] == [False, False, True, True]
    assert "2 of the trials cannot be repeated" in tally.notices[0]


@pytest.mark.heavy
def test_a_profile_and_a_transfer_show_refusals_and_can_clip(tmp_path):
    study(tmp_path, "")
    agent = "{use: 'agents.py:claim', params: {amount: 3}}"
    suite = "task: steady.yaml\nticks: 100\ntrials: 6\nrepeats: 1\nclip_actions: "
    for clips in (False, True):
        write(tmp_path / "suite.yaml", suite + str(clips).lower())
        profile = ("profile", agent, "--suite", "suite.yaml")
        transfer = (
            "transfer",
            agent,
            "steady.yaml",
            "./steady.yaml",
            "--episodes",
            20,
            "--seeds",
            1,
        )
        for words in (profile, transfer + ("--clip-actions",) * clips):
            done = sage(*words, "-j", 1, "--out", words[0], cwd=tmp_path)
            page = (tmp_path / words[0] / f"{words[0]}.html").read_text()
            assert ("actions refused" in done.stdout, "actions refused" in page) == (not clips,) * 2
            assert ("clip" in done.stdout + done.stderr) != clips
