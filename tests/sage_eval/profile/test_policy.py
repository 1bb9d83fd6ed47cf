"""The profile of a trained policy, from the command and from Python."""

import json
import re
import shlex

import gymnasium
import numpy as np
import pytest
import yaml
from support import episodes, sage, write

import sage_sim
from sage_core.errors import InputError
from sage_eval.profile.record import Profile
from tests.sage_eval.profile.made_up_policy import furnish

pytestmark = pytest.mark.heavy

WEAK = {"load": 3.2}
FEW = ["higher load", "observation latency", "higher drag", "sensors", "sensor noise"]


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.chdir(furnish(tmp_path))
    return tmp_path


def profiled(params=None, policy="pilots.py:Pilot", **options):
    options = {"only": FEW, "clips": 0, "workers": 1, "out": "out"} | options
    return sage_sim.profile(policy, "rig.yaml", params=params, **options)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = furnish(tmp_path_factory.mktemp("rig"))
    agent = {"name": "pilot", "policy": "../pilots.py:Pilot", "params": WEAK}
    later = {"at": {"episode": 2}, "set": {"load": 50}}
    experiment = {"task": "../rig.yaml", "agents": [agent], "schedule": [later]}
    write(folder / "lab" / "flight.yaml", yaml.safe_dump(experiment))
    flags = ("--task", "lab/flight.yaml", "--out", "first", "--clips", 2, "--json")
    done = sage("profile", *flags, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder, json.loads(done.stdout), flags


def test_the_scale_of_noise_is_explained_only_if_noise_was_tried(rig):
    flags = ("--policy", "pilots.py:Pilot", "--task", "rig.yaml", "--clips", 0, "--json")
    done = sage("profile", *flags, "--only", "higher load", cwd=rig)
    assert done.returncode == 0 and "no range for" not in done.stdout


def test_it_finds_the_limit_and_the_hidden_pair(first):
    printed = first[1]
    found = printed["agents"]["pilot"]
    assert (printed["terms"]["suite"], printed["terms"]["score"]) == ("deployment", "success")
    load = found["dimensions"]["higher load"]
    assert (load["holds_at"], load["broken_at"]) == (4, 5)
    assert [n for n, d in found["dimensions"].items() if d["verdict"] != "never broke"] == [
        "higher load"
    ]
    pairs = [each["doses"] for each in found["combinations"]]
    assert {"observation latency": 20, "higher load": 1.75} in pairs
    assert all("higher load" in doses and len(doses) == 2 for doses in pairs)
    assert len(found["summary"]) == 3 and "24 of 24" in found["summary"][0]
    assert "no range for wobble" in " ".join(found["notes"])
    low, high = printed["scales"]["ranges"]["wobble"]
    assert (high - low) / 2 == pytest.approx(3 * 20 / 12**0.5, rel=0.15)


def test_what_cannot_take_effect_is_left_out_with_its_reason(first):
    skipped = first[1]["skipped"]
    assert "no MuJoCo body" in skipped["payload"]
    assert "nothing that an agent senses" in skipped["higher goal"]
    assert any("load" in entry and "one episode" in why for entry, why in skipped.items())


def test_a_combination_s_command_plays_its_failure(first):
    folder, printed, _ = first
    combination = printed["agents"]["pilot"]["combinations"][0]
    words = shlex.split(combination["command"])
    assert words[2] == combination["experiment"] and words[-2:] == ["--dashboard", "0"]
    done = sage(*words[1:-2], "--transport", "inproc", "--out", "again", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert [float(row["success"]) for row in episodes(folder / "again")] == [0]


def test_the_page_has_the_verdict_then_the_picture_then_clips_with_commands(first):
    page = (first[0] / "first" / "profile.html").read_text()
    marks = ("24 of 24", "data:image/png", "data:image/webp", "--watch-from", "Dose and response")
    places = [page.index(mark) for mark in marks]
    assert places == sorted(places)
    assert page.count("data:image/webp") == 2 and "<details" not in page


def test_the_draws_cover_what_was_found(first):
    folder, printed, _ = first
    env = sage_sim.make(folder / printed["agents"]["pilot"]["training"])
    drawn = []
    for episode in range(300):
        env.reset(seed=None if episode else 0)
        drawn.append(env.unwrapped.draws)
    loads, delays = (
        np.array([d[key] for d in drawn]) for key in ("load", "observation_delay_time")
    )
    assert (loads.min(), loads.max()) == pytest.approx((2, 10), abs=0.3)
    assert np.any((loads > 3.2) & (delays > 0.018))


def test_it_resumes_to_the_same_findings(first):
    folder, before, flags = first
    again = json.loads(sage("profile", *flags, cwd=folder).stdout)
    assert again["search"]["ran"] == 0
    assert again["agents"] == before["agents"]


def test_a_baseline_passes_the_same_policy_and_fails_a_weaker_one(rig):
    old = profiled(out="old")
    same = profiled(baseline="old", seed=1)
    assert not same.failed and same.to_dict()["scales"] == old.to_dict()["scales"]
    weaker = profiled({"most": 5, **WEAK}, baseline="old", out="weaker")
    (worse,) = (each["worse"] for each in weaker.to_dict()["baseline"].values())
    assert weaker.failed and re.match("Under higher load it is broken at ×(2.5|3),", worse[0])
    with pytest.raises(InputError, match="its threshold is at least 50%"):
        profiled(baseline="old", threshold="80%", out="other")


def test_a_policy_that_fails_the_clean_task_is_told_why_and_not_searched(rig):
    write(rig / "never.yaml", "task: rig.yaml\nmeasures: {success: {min: lever > 0.4}}")
    flags = ("--policy", "pilots.py:too_eager", "--task", "never.yaml", "--out", "out")
    done = sage("profile", *flags, cwd=rig)
    said = " ".join(done.stdout.split())
    assert done.returncode == 1 and "fails the clean rig" in said and "Nothing was searched" in said
    assert "100% of its actions were refused" in said and "clip_actions" in said
    (record,) = Profile.read(rig / "out").agents
    assert record.samples == record.references[""].clean


def test_doses_are_scaled_by_the_first_policy_that_passes(rig):
    agents = [
        "{name: bad, policy: 'pilots.py:Pilot', params: {most: 0}}",
        "{policy: 'pilots.py:Pilot'}",
    ]
    flags = ("--task", "rig.yaml", "--only", "higher load", "--clips", 0, "--json")
    printed = json.loads(sage("profile", *agents, *flags, cwd=rig).stdout)
    assert (printed["scales"]["agent"], printed["scales"]["episode_ticks"]) == (
        "pilots.py:Pilot",
        30,
    )
    verdicts = [each["dimensions"]["higher load"]["text"] for each in printed["agents"].values()]
    assert verdicts == ["fails the clean task", "between ×4 and ×5"]


def test_too_few_episodes_are_undecided(rig):
    result = profiled(WEAK, trials=3)
    assert {each["verdict"] for each in result.dimensions.values()} == {"undecided"}
    assert not result.combinations and "undecided" in result.verdict


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"score": "return"}, "keeps 50% of its margin over random"),
        ({"score": "return", "threshold": 25}, "its mean return is 25 or less"),
        ({"score": "cost", "threshold": "at most 0.5"}, "its mean cost is 0.5 or more"),
        ({"threshold": "80%"}, "succeeds in 80% of episodes or less"),
    ],
)
def test_the_user_chooses_the_measure_and_the_threshold(rig, options, words):
    result = profiled(only="higher load", **options)
    load = result.dimensions["higher load"]
    assert (load["holds_at"], load["broken_at"]) == (4, 5) and words in repr(result)


def test_a_threshold_that_the_clean_task_misses_searches_nothing(rig):
    result = profiled({"chance": 0.3}, threshold="95%")
    assert result.failed and "the threshold is at least 95%" in result.verdict


def test_what_one_episode_leaves_behind_does_not_reach_the_next(rig):
    result = profiled(policy="pilots.py:forgetful", only=["higher load", "higher drag"])
    limits = {name: (d["holds_at"], d["broken_at"]) for name, d in result.dimensions.items()}
    assert limits == {"higher load": (4, 5), "higher drag": (10, None)}


def test_a_crash_is_a_finding_with_its_command(rig):
    result = profiled(policy="pilots.py:fragile", only="higher load", clips=3)
    assert "It crashed under higher load, first at ×5" in repr(result)
    page = result.report.read_text()
    assert "&lt;b&gt;too heavy" in page and "<b>" not in page
    file = re.search(r"sage-sim run (\S*crash\S*)", page)[1]
    assert "too heavy" in sage("run", file, "--transport", "inproc", cwd=rig).stderr


def test_a_function_in_hand_is_profiled_on_an_environment_in_hand(rig):
    def balance(seen):
        return int(seen @ [0.1, 0.5, 10, 2] > 0)

    def cartpole():
        return gymnasium.make("CartPole-v1", max_episode_steps=100)

    only = ["action latency", "lost obs[2]", "lost obs[0]"]
    result = sage_sim.profile(balance, cartpole, only=only, clips=1, combinations=0, workers=1)
    verdicts = {name: each["verdict"] for name, each in result.dimensions.items()}
    assert verdicts["action latency"] == "breaks" and verdicts["lost obs[0]"] == "never broke"
    assert result.dimensions["action latency"]["broken_at"] % 20 == 0
    assert (
        result.verdict.startswith("On the clean")
        and "balance has a mean return of 100" in result.verdict
    )
    assert "srcdoc=" in result._repr_html_() and "data:image/webp" in result._repr_html_()


def test_a_robot_s_doses_mean_what_they_say(rig):
    only = ["payload", "motor strength", "push"]
    options = {"only": only, "trials": 16, "combinations": 1, "clips": 1}
    result = sage_sim.profile("sage_sim.trained:quadruped", "quadruped", **options)
    for name in only:
        file = shlex.split(result.dimensions[name]["command"])[2]
        dose = result.dimensions[name]["broken_at"]
        (entry,) = yaml.safe_load((rig / file).read_text())["schedule"]
        assert (
            entry["set"]
            == {
                "payload": {"trunk_mass": 5 + dose},
                "motor strength": {"strength_scale": dose},
                "push": {"trunk_force": [0, dose, 0]},
            }[name]
        )
    assert (entry["at"], entry["for"]) == ({"episode_time": 4}, {"time": 0.2})
    (combination,) = result.combinations
    done = sage(
        "run",
        combination["experiment"],
        "--transport",
        "inproc",
        "--episodes",
        10,
        "--seed",
        7,
        "--out",
        "ten",
        cwd=rig,
    )
    assert done.returncode == 0, done.stderr
    assert sum(float(row["success"]) for row in episodes(rig / "ten")) <= 5
    assert "data:image/webp" in result.report.read_text()


def test_the_standard_suite_scales_noise_by_the_clean_spread(rig):
    flags = ("--task", "gym:CartPole-v1", "--only", "observation noise", "--ticks", 600)
    write(rig / "agent.py", """
        def play(env):
            while True:
                seen, over = env.reset()[0], False
                while not over:
                    seen, _, fell, late, _ = env.step(int(seen @ [0.1, 0.5, 10, 2] > 0))
                    over = fell or late
    """)  # fmt: skip
    printed = json.loads(
        sage("profile", "agent.py:play", *flags, "--trials", 24, "--json", cwd=rig).stdout
    )
    found = printed["agents"]["agent.py:play"]
    assert found["dimensions"]["observation noise"]["verdict"] == "breaks"
    assert "no range for obs1 or obs3" in found["notes"][0]
    assert 0.2 < printed["scales"]["ranges"]["obs3"][1] < 1
