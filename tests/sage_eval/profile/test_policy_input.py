"""What a policy's profile refuses, and how a suite is fitted to a task."""

import pytest
from support import ROOT, write

import sage_sim
from sage_core.errors import InputError
from sage_core.schema.experiment import Agent
from sage_eval.profile.conditions import Choices, Conditions
from sage_eval.profile.record import Threshold
from sage_eval.profile.threshold import read_threshold
from tests.sage_eval.profile.made_up_policy import furnish

OWN_TASK = "learning: false\ntask: rig.yaml\n"
PILOT = Agent(policy="pilots.py:Pilot")


@pytest.fixture(autouse=True)
def rig(tmp_path, monkeypatch):
    monkeypatch.chdir(furnish(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("90%", Threshold(0.9)),
        (" At least 90 % ", Threshold(0.9)),
        (-200, Threshold(-200, False)),
        ("at most 3", Threshold(3, False, True)),
        ("<=1e-2", Threshold(0.01, False, True)),
        ("{at_most: 10%}", Threshold(0.1, True, True)),
        ({"at_most": 3}, Threshold(3, False, True)),
    ],
)
def test_a_threshold_is_read_as_people_write_it(given, read):
    assert read_threshold(given) == read


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": "0,9"}, "decimal comma"),
        ({"threshold": "100%"}, "between 0% and 100%"),
        ({"threshold": "most"}, "Write it as 90%"),
        ({"threshold": 90}, "success lies between 0 and 1"),
        ({"threshold": "90%", "suite": "standard"}, "for a trained policy"),
        ({"clips": 3, "suite": "standard"}, "for a trained policy"),
        ({"score": "sucess"}, '"success"'),
        ({"only": "paylod"}, '"payload"'),
        ({"only": "payload"}, "no MuJoCo body"),
        ({"trails": 3}, '"trials"'),
        ({"inputs": ["hevy"]}, '"heavy"'),
    ],
)
def test_bad_input_is_refused_before_any_trial(rig, options, cause):
    with pytest.raises(InputError, match=cause):
        sage_sim.profile("pilots.py:Pilot", "rig.yaml", **options)
    assert not list(rig.glob("**/trials.sqlite"))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("combinations: 2", 1, "need learning: false"),
        ("learning: false\nnovelties: {a: {hide: x}}", 2, "for a learner"),
        ("learning: false\ncombine_first: [a]", 2, 'no dimension "a"'),
        (OWN_TASK + "dimensions:\n  a: {doses: [2], multiply: lod}", 4, '"lod"'),
        (OWN_TASK + "dimensions:\n  a: {doses: [2], add: load, scale: x}", 4, "scale"),
    ],
)  # fmt: skip
def test_a_suite_s_mistake_is_placed(rig, text, line, cause):
    with pytest.raises(InputError, match=f"(?s)mine.yaml:{line}: .*{cause}"):
        Conditions(write(rig / "mine.yaml", text), Choices())


@pytest.mark.ros2
def test_an_outside_plant_is_not_profiled():
    with pytest.raises(InputError, match="plant cannot be profiled"):
        Conditions("deployment", Choices(ROOT / "examples" / "robot.yaml"))


def test_the_shipped_suite_keeps_its_edition():
    conditions = Conditions("deployment", Choices())
    assert (conditions.suite.edition, conditions.suite.digest) == (1, "137f16f10bf3")
    assert "action latency: from 20 ms to 640 ms" in conditions.describe()


def test_a_factor_is_on_the_value_that_the_experiment_sets(rig):
    schedule = [{"set": {"load": 3}}, {"set": {"drag": "uniform(1, 2)"}}]
    conditions = Conditions("deployment", Choices({"task": "rig.yaml", "schedule": schedule}))
    assert conditions.keys("higher load", 2)["schedule"] == [{"set": {"load": 6}}]
    assert "own schedule varies drag" in conditions.skipped["higher drag"]


def test_thinking_time_adds_to_what_the_agent_declares():
    conditions = Conditions("deployment", Choices("rig.yaml", only=["thinking time"]))
    slow = PILOT.model_copy(update={"think": 0.015})
    clean, dosed = conditions.clean(slow), conditions.dosed(slow, "thinking time", 20)
    assert clean.experiment.clock.mode == dosed.experiment.clock.mode == "charged"
    assert dosed.experiment.agents[0].think == pytest.approx(0.035)


def test_a_dose_of_whole_ticks_is_exact_where_a_tick_is_no_round_number(rig):
    write(rig / "odd.yaml", (rig / "rig.yaml").read_text().replace("10 ms", str(1 / 30)))
    conditions = Conditions("deployment", Choices("odd.yaml", only=["thinking time"]))
    first = conditions.dimensions["thinking time"].doses[0]
    assert first == 33.33
    assert conditions.dosed(PILOT, "thinking time", first).experiment.agents[0].think == 1 / 30


def test_a_robot_in_a_plane_is_pushed_within_it():
    conditions = Conditions("deployment", Choices("env:Hopper-v5", only=["push", "motors"]))
    (entry,) = conditions.keys("push", 100)["schedule"]
    assert entry["set"] == {"torso_force": [-100, 0, 0]}
    assert conditions.dimensions["push"].label == "{} N along -x"
    assert conditions.keys("dead foot_joint", 0)["schedule"] == [
        {"set": {"foot_joint_strength": 0}}
    ]
