"""A score is what the agent earned."""

import gymnasium
import numpy as np
import pytest
from simulated import setup_of
from support import episodes, run, write

import sage_sim
from model_node.env import AgentEnv, armed_simulation
from model_node.simulation.checked_setup import CheckedSetup
from sage_core.errors import RunOver
from sage_core.journal import EpisodeEnd

STEADY = "{max_steps: 10, reward: u, variables: {u: {manipulable: {range: [-2, 2]}}}}"


def rows_of(folder, play, **keys):
    journal = []
    checked = CheckedSetup(setup_of(folder, **keys))
    with pytest.raises(RunOver):
        env = AgentEnv(armed_simulation(checked, 0, journal))
        while True:
            env.reset()
            play(env)
    return [line for line in journal if isinstance(line, EpisodeEnd)]


def holding(action, ticks=10**9):
    def play(env):
        for _ in range(ticks):
            if any(env.step(action)[2:4]):
                return

    return play


@pytest.mark.parametrize(
    ("stop", "cuts"),
    [({"ticks": 11}, ["", "stop"]), ({"ticks": 20}, ["", ""]), ({"seconds": 0.3}, ["", "stop"])],
)
def test_an_episode_that_the_stop_cuts_off_is_marked(tmp_path, stop, cuts):
    write(tmp_path / "t.yaml", STEADY)
    rows = rows_of(tmp_path, holding([1]), task="t.yaml", stop=stop)
    assert [row.cut for row in rows] == cuts
    assert {row.score for row in rows if row.counts} == {10}


def test_a_continuing_task_is_scored_at_its_stop(tmp_path):
    write(tmp_path / "t.yaml", STEADY.replace("max_steps: 10, ", ""))
    (row,) = rows_of(tmp_path, holding([1]), task="t.yaml", stop={"ticks": 25})
    assert (row.score, row.counts) == (25, True)


def test_giving_an_episode_up_scores_as_doing_nothing_more(tmp_path):
    keys = {"task": "hunter-prey", "stop": {"episodes": 5}}
    played, abandoned = (rows_of(tmp_path, holding(0, ticks), **keys) for ticks in (10**9, 1))
    assert [row.score for row in abandoned] == [row.score for row in played]
    assert {(row.cut, row.ticks, row.counts) for row in abandoned} == {("abandoned", 1, True)}
    assert abandoned[-1].tick == 5


def test_an_episode_that_would_never_end_gains_nothing_by_it(tmp_path):
    write(tmp_path / "t.yaml", STEADY.replace("max_steps: 10", "terminate: u > 5"))
    keys = {"task": "t.yaml", "stop": {"episodes": 1}}
    assert rows_of(tmp_path, holding([1], 3), **keys)[0].score == 3
    assert rows_of(tmp_path, holding([-1], 3), **keys)[0].score == -10_003


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:an action was refused")
@pytest.mark.parametrize(("clip", "score", "refused"), [(False, 0, 10), (True, 20, 0)])
def test_an_action_out_of_range_is_counted_or_clipped_on_request(tmp_path, clip, score, refused):
    write(tmp_path / "t.yaml", STEADY)
    write(tmp_path / "a.py", "def play(env):\n env.reset()\n while not env.step([9])[3]: pass")
    text = f"{{task: t.yaml, clock: lockstep, agents: ['a.py:play'], clip_actions: {clip}}}"
    run(tmp_path, text, "--transport", "inproc")
    (row,) = episodes(tmp_path / "out")
    assert (float(row["return"]), int(row["refused"])) == (score, refused)
    envs = sage_sim.make_vec(tmp_path / "experiment.yaml", 3, target="numpy")
    envs.reset()
    rewards = envs.step(np.array([[9], [-np.inf], [np.nan]]))[1]
    assert rewards.tolist() == ([2, -2, 0] if clip else [0, 0, 0])


def distinct(states):
    return len({np.asarray(state).tobytes() for state in states})


def test_worlds_with_no_seed_differ(drawn_seeds):
    assert distinct(gymnasium.make_vec("sage_sim/CartPole-v0", 4).reset()[0]) == 4
    assert distinct(sage_sim.make("cartpole").reset()[0] for _ in range(4)) == 4
    assert distinct(sage_sim.make_parallel("cartpole").reset()[0]["agent"] for _ in range(4)) == 4
    for target in ("numpy", "sync"):
        assert (
            distinct(sage_sim.make_vec("cartpole", 2, target=target).reset()[0] for _ in "ab") == 2
        )


def test_a_seed_in_the_file_or_the_reset_fixes_them(tmp_path, drawn_seeds):
    file = write(tmp_path / "e.yaml", "{task: cartpole, seed: 0}")
    envs = [sage_sim.make("cartpole") for _ in range(2)]
    assert distinct([sage_sim.make(file).reset()[0], *(env.reset(seed=0)[0] for env in envs)]) == 1
    assert distinct([env.action_space.sample() for _ in range(40)] for env in envs) == 1


def test_restarting_a_task_that_never_ends_leaves_no_score(tmp_path):
    write(tmp_path / "t.yaml", STEADY.replace("max_steps: 10, ", ""))
    rows = rows_of(tmp_path, holding([-1], 2), task="t.yaml", stop={"ticks": 5})
    assert [(row.cut, row.counts) for row in rows] == [("restarted", False)] * 2 + [("stop", False)]


def test_an_abandoned_episode_is_played_out_under_the_schedule_with_its_goals(tmp_path):
    write(
        tmp_path / "t.yaml",
        STEADY.replace("reward: u", "reward: u, goals: {late: {when: tick > 8}}"),
    )
    keys = {"task": "t.yaml", "stop": {"episodes": 1}, "schedule": {"at": {"tick": 4}, "lock": "u"}}
    (row,) = rows_of(tmp_path, holding([2], 1), **keys)
    assert (row.score, row.goals, row.ticks) == (4 * 2 + 1, {"late": 1}, 1)
