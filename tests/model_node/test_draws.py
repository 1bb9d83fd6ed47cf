"""A draw in place of a number: anew for each episode, from the seed, and on record."""

import copy
import csv
import json
import math
import pickle
import shutil
import subprocess

import numpy as np
import pytest
from support import COMMAND, ROOT, episodes, run, sage, write

import sage_sim
from agent_sdk import InputError
from model_node.env import armed_simulation
from model_node.loading.experiments import load
from model_node.simulation.checked_setup import CheckedSetup
from sage_core.episode_rows import EpisodeFile, read_episodes
from sage_core.errors import RunError
from sage_core.journal import EpisodeEnd
from sage_core.phrases import describe
from sage_core.schema.entry import Entry

TASK = {
    "dt": 0.02,
    "variables": {
        "mass": 1,
        "wind": {"parameter": [0, 0]},
        "u": {"manipulable": {"range": [-2, 2]}},
        "t": {"next": "t + 1", "observable": True},
        "x": {"init": -1, "next": "x", "observable": True},
        "pull": {"value": "u / mass + wind[0] + wind[1]", "observable": True},
    },
    "reward": "mass",
    "max_steps": 8,
}


def make(*schedule, seed=0):
    return sage_sim.make({"task": TASK, "schedule": list(schedule), "seed": seed})


def episode(env):
    """Its draws as a reset shows them, and its observations and rewards."""
    seen, rewards = [env.reset()[0]], []
    draws = env.draws
    for _ in range(8):
        observation, reward, *_ = env.step([1.0])
        seen.append(observation)
        rewards.append(reward)
    return draws, np.array(seen), rewards


def masses(env, count):
    return np.array([(env.reset(), env.state["mass"])[1] for _ in range(count)])


@pytest.mark.parametrize(
    ("text", "mean", "std"),
    [
        ("uniform(1, 3)", 2, 2 / math.sqrt(12)),
        ("normal(5, 0.5)", 5, 0.5),
        ("loguniform(1, 4)", 3 / math.log(4), 0.858),
        ("choice(1, 2, 6)", 3, math.sqrt(14 / 3)),
    ],
)
def test_a_parameter_is_drawn_for_each_episode_from_its_distribution(text, mean, std):
    drawn = masses(make({"set": {"mass": text}}), 1500)
    assert (drawn.mean(), drawn.std()) == pytest.approx((mean, std), rel=0.05)
    assert abs(np.corrcoef(drawn[1:], drawn[:-1])[0, 1]) < 0.1


def test_the_seed_and_the_episode_fix_a_draw_and_widths_pair_up():
    def drawn(text, *others, seed=0):
        return masses(make(*others, {"set": {"mass": text}}, seed=seed), 5)

    first = drawn("uniform(1, 2)")
    assert np.array_equal(first, drawn("uniform(1, 2)", {"delay": {"ticks": "uniform(0, 3)"}}))
    assert drawn("uniform(1, 5)") == pytest.approx(1 + 4 * (first - 1))
    assert not set(first) & set(drawn("uniform(1, 2)", seed=1))


def test_each_episode_has_what_its_draws_say_from_its_first_tick_to_its_last():
    env = make(
        {"set": {"mass": "uniform(1, 3)", "wind": [0, "bernoulli(0.5)"]}},
        {"delay": {"variables": "t", "ticks": "uniform(1, 4)"}},
        {"name": "weak", "actuator": {"gain": "uniform(0.2, 0.9)"}},
        {"noise": {"variables": "x", "mean": "normal(0, 1)"}},
    )
    delays = []
    for _ in range(300):
        draws, seen, rewards = episode(env)
        delays.append(ticks := draws["observation_delay_ticks"])
        assert rewards == [draws["mass"]] * 8
        assert seen[:, 0].tolist() == [max(0, tick - ticks) for tick in range(9)]
        assert seen[:, 1] == pytest.approx(draws["observation_noise_mean"] - 1)
        assert seen[1:, 2] == pytest.approx(draws["weak_gain"] / draws["mass"] + draws["wind[1]"])
    shares = [delays.count(ticks) / 300 for ticks in (1, 2, 3, 4)]
    assert shares == pytest.approx([1 / 6, 1 / 3, 1 / 3, 1 / 6], abs=0.07)


def test_the_time_and_the_length_of_a_push_can_be_drawn():
    timing = {"at": {"episode_time": "uniform(0, 80) ms"}, "for": "choice(1, 2, 3) ticks"}
    env, starts = make(timing | {"set": {"mass": 2}}), set()
    for _ in range(30):
        draws, _, rewards = episode(env)
        starts.add(start := math.ceil(draws["set_at"] / 0.02))
        assert np.flatnonzero(np.array(rewards) == 2).tolist() == [
            *range(start, start + draws["set_for"])
        ]
    assert starts == {1, 2, 3, 4}


def test_a_drawn_state_begins_each_episode_unless_its_entry_has_a_moment():
    env = make({"set": {"x": "uniform(2, 3)"}, "until": {"episode": 2}})
    played = [episode(env) for _ in range(3)]
    assert [seen[0, 1] for _, seen, _ in played] == [played[0][0]["x"], played[1][0]["x"], -1]
    assert played[0][0] != played[1][0] != played[2][0] == {}
    env = make({"at": {"tick": 2}, "set": {"x": "uniform(2, 3)", "mass": "uniform(2, 3)"}})
    assert [(seen[0, 1], seen[-1, 1] > 2) for _, seen, _ in (episode(env), episode(env))] == [
        (-1, True),
        (-1, False),
    ]


def test_a_ramp_moves_towards_each_episodes_draw():
    env = make({"ramp": "4 episodes", "set": {"mass": "uniform(2, 9)"}})
    for number in range(6):
        draws, _, rewards = episode(env)
        assert rewards[0] == pytest.approx(1 + (draws["mass"] - 1) * min(1, number / 4))


def test_a_later_entry_covers_a_draw_until_it_is_undone():
    window = {"at": {"episode": 1}, "until": {"episode": 3}, "set": {"mass": 7}}
    drawn = {"set": {"mass": "uniform(1, 3)"}}
    alone, covered = masses(make(drawn), 4), masses(make(drawn, window), 4)
    assert covered.tolist() == [alone[0], 7, 7, alone[3]]


def test_a_saved_world_draws_the_same_again():
    env = make({"set": {"mass": "uniform(1, 3)"}}, {"drop": {"probability": "uniform(0, 1)"}})
    episode(env)
    saved, twin = env.save(), pickle.loads(pickle.dumps(env))
    ahead = repr([episode(env) for _ in range(3)])
    env.restore(saved)
    assert repr([episode(env) for _ in range(3)]) == ahead
    assert repr([episode(twin) for _ in range(3)]) == ahead


def test_a_live_entry_draws_now_and_in_each_later_episode():
    env = make()
    env.reset()
    env.intervene({"set": {"mass": "uniform(2, 3)"}})
    now = env.step([0.0])[1]
    assert [now, *masses(env, 2)] == masses(make({"set": {"mass": "uniform(2, 3)"}}), 3).tolist()


def test_an_environments_own_parameter_is_drawn():
    schedule = [{"set": {"m": "uniform(1, 3)"}}]
    env = sage_sim.make({"task": "env:Pendulum-v1", "schedule": schedule})
    found = [(env.reset(), env.draws["m"], env.m)[1:] for _ in range(3)]
    assert len(set(found)) == 3
    assert all(drawn == real for drawn, real in found)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (
            {"delay": {"ticks": "uniform(-3, 2)"}},
            r"uniform\(-3, 2\) could give -3, and .*0 or more",
        ),
        ({"delay": {"time": "normal(30 ms, 10 ms)"}}, "could give -0.05"),
        ({"delay": {"time": "uniform(1 ms, 2 ticks)"}}, "must all be times, or ticks"),
        ({"drop": {"probability": "uniform(0.5, 1.5)"}}, "between 0 and 1"),
        ({"drop": {"probability": "uniform(0, 0.7)", "burst": "uniform(2, 9)"}}, "at most 67%"),
        ({"delay": {"time": "bernoulli(0.9) ms"}}, "its chance has no unit"),
        ({"drop": {"probability": "bernoulli(1%)"}}, "its chance has no unit"),
        ({"noise": {"std": "uniform(-1, 1)"}}, "std cannot be negative"),
        ({"discretize": {"bins": "uniform(0, 4)"}}, "could give 0"),
        ({"hide": "x", "for": "uniform(0, 1)"}, "longer than 0"),
        ({"hide": "x", "at": {"tick": "uniform(0, 9)"}}, "It cannot be drawn"),
        ({"hide": "x", "every": "uniform(1, 9) ticks"}, "It cannot be drawn"),
        ({"set": {"mass": "uniform(3, 1)"}}, "3 cannot be above 1"),
        ({"set": {"mass": "uniform(1)"}}, r"is written uniform\(LOW, HIGH\)"),
        ({"set": {"mass": "uniform(1, x)"}}, "a draw of plain numbers"),
        ({"set": {"mass": "uniform(1 s, 2 s)"}}, "must be a finite number"),
        ({"set": {"mass": "gauss(1, 2)"}}, "The draws are uniform"),
        ({"set": {"mass": "loguniform(0, 2)"}}, "LOW must be more than 0"),
    ],
)
def test_a_draw_that_could_be_impossible_is_refused_before_the_run(entry, cause):
    with pytest.raises(InputError, match=cause):
        make(entry)


def test_a_draw_is_not_taken_for_a_first_state():
    with pytest.raises(InputError, match="a first state takes numbers"):
        make().reset(options={"state": {"x": "uniform(1, 2)"}})


def test_a_draw_that_breaks_the_laws_names_its_episode():
    env, survived = make({"set": {"mass": "choice(0, 1, 2, 3, 4, 5)"}}), []
    with pytest.raises(RunError) as failure:
        survived += (episode(env) for _ in range(99))
    assert f"of episode {len(survived)}: division by zero" in str(failure.value)
    assert str(failure.value).endswith("The episode drew mass = 0")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"set": {"a": ["uniform(1, 3)", 0]}}, "set a to [uniform(1, 3), 0]"),
        (
            {"delay": {"time": "uniform(10, 40 ms)", "jitter": "choice(0, 1)"}},
            "delay observations by uniform(0.01, 0.04) s ± choice(0, 1) ticks",
        ),
        (
            {"noise": {"std": "uniform(0%, 20%)", "mean": "uniform(-1, 0)"}},
            "gaussian noise on observations, std uniform(0, 20)%, mean uniform(-1, 0)",
        ),
        (
            {"drop": {"probability": "uniform(0, 0.1)", "burst": "uniform(1, 3)"}},
            "drop observations uniform(0, 0.1) of the time, in bursts of uniform(1, 3) ticks",
        ),
        (
            {"actuator": {"lag": "uniform(1, 2) ticks"}, "for": "uniform(2, 5 ticks)"},
            "give the actuators lag uniform(1, 2) ticks, for uniform(2, 5) ticks",
        ),
    ],
)
def test_a_draw_is_said_in_words_and_survives_the_wire(entry, words):
    parsed = Entry.parse(entry)
    assert describe(parsed) == f"from the start: {words}"
    assert Entry.parse(json.loads(json.dumps(parsed.plain()))) == parsed == copy.deepcopy(parsed)
    assert Entry.parse({"set": {"a": "uniform(1, 3)"}}) != Entry.parse({"set": {"a": 3}})


@pytest.mark.heavy
def test_a_run_has_a_column_for_each_draw_and_replays(tmp_path):
    write(tmp_path / "task.yaml", json.dumps(TASK))
    experiment = """
        task: task.yaml
        clock: {mode: lockstep}
        stop: {episodes: 4}
        schedule:
          - set: {mass: "uniform(1, 3)"}
          - {at: {episode: 2}, delay: {channel: action, ticks: "uniform(1, 4)"}}
    """
    run(tmp_path, experiment)
    rows = episodes(tmp_path / "out")
    drawn = [float(row["drawn_mass"]) for row in rows]
    assert drawn == masses(make({"set": {"mass": "uniform(1, 3)"}}), 4).tolist()
    assert [float(row["return"]) / 8 for row in rows] == pytest.approx(drawn)
    assert [row["drawn_action_delay_ticks"].isdigit() for row in rows] == [False, False, True, True]
    assert sage("replay", tmp_path / "out", "--verify").returncode == 0


def test_the_draws_of_a_live_entry_share_a_cell(tmp_path):
    setup, _ = load({"task": TASK, "schedule": [{"set": {"mass": "uniform(1, 3)"}}]})
    journal = []
    simulation = armed_simulation(CheckedSetup(setup), 0, journal)
    simulation.begin_episode()
    simulation.arm(Entry.parse({"set": {"mass": "choice(5)"}}), "live: test")
    while not simulation.tick():
        pass
    (end,) = (line for line in journal if isinstance(line, EpisodeEnd))
    file = EpisodeFile(tmp_path / "episodes.csv", setup, create=True)
    file.write([end])
    file.close()
    assert json.loads(episodes(tmp_path)[0]["live_draws"]) == {"mass_2": 5}
    assert next(read_episodes(tmp_path / "episodes.csv", [end.agent])).draws == end.draws


@pytest.mark.heavy
def test_a_study_sweeps_faults_and_draws_and_has_their_columns(tmp_path):
    write(tmp_path / "task.yaml", json.dumps(TASK))
    study = """
        task: task.yaml
        agents: [random]
        seeds: 1
        stop: {episodes: 2}
        conditions:
          heavy: {set: {mass: {sweep: ["uniform(1, 2)", "uniform(3, 4)"]}}}
          late: {delay: {time: {sweep: {from: 0, to: 30 ms, steps: 2}}}, for: 100 ms}
          lossy: {drop: {probability: "uniform(0, 0.5)"}}
    """
    done = sage("batch", write(tmp_path / "study.yaml", study), "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    with (tmp_path / "out" / "episodes.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert rows[6]["condition"] == "late (time=30 ms)"
    assert [row["drawn_mass"][:1] for row in rows] == [*"1133", *[""] * 6]
    assert [bool(row["drawn_observation_drop_probability"]) for row in rows[-4:]] == [0, 0, 1, 1]


@pytest.mark.heavy
def test_the_examples_randomised_policy_withstands_what_the_plain_one_does_not(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "randomisation", tmp_path / "example")
    subprocess.run([COMMAND[0], folder / "train_both.py"], check=True)
    done = sage("batch", folder / "study.yaml", "--seeds", 1, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    with (tmp_path / "out" / "results.csv").open(encoding="utf-8") as file:
        rates = {
            (r["agent"], r["condition"]): float(r["mean_success"]) for r in csv.DictReader(file)
        }
    assert min(rates["plain", "clean"], rates["randomised", "drawn as in training"]) > 0.8
    assert rates["plain", "drawn as in training"] < 0.6
