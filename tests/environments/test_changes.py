"""Interventions, measures, images and recordings on a user's own environment."""

import json
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from own_environments import OWN, bare, over_zeromq, own
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore
from simulated import setup_of
from support import episodes, run, sage, write

import sage_sim
from sage_core import agent_messages as say
from sage_core.errors import InputError
from sage_core.packing import pack
from sage_eval.replay import Replay
from sage_eval.trial import run_trial

ONE = np.ones(2, np.float32)


def arm(*schedule, **keys):
    env = sage_sim.make({"task": own("Arm"), "schedule": schedule} | keys)
    env.reset(seed=0)
    return env


def test_its_parts_are_variables_with_their_own_ranges():
    env = sage_sim.make(own("Everything"))
    env.reset(seed=0)
    names = {name.partition("[")[0] for name in env.state}
    assert {"action_time", "obs_time", "a_grid", "obs_a_grid", "nested_x", "pair_0"} <= names
    assert {"info_huge", "env_reward"} <= names and not names & {"text", "info_taken", "count"}
    ranges = sage_sim.make("env:CartPole-v1").observation_ranges
    assert ranges[1] is None and ranges[2] == pytest.approx((-0.41887903, 0.41887903))


@pytest.mark.parametrize(
    "entry",
    [
        {"noise": {"std": 50}},
        {"noise": {"kind": "dropout", "probability": 0.5}},
        {"hide": ["front", "depth", "joints", "phase"]},
        {"delay": {"ticks": 2}},
        {"discretize": {"bins": 2, "variables": ["wrist", "depth", "phase"]}},
    ],
    ids=str,
)
def test_a_changed_observation_stays_in_its_space_and_is_the_same_over_a_connection(
    entry, tmp_path
):
    def observations(env):
        env.reset()
        return [gymnasium.spaces.flatten(env.observation_space, checked(env)) for _ in range(6)]

    def checked(env):
        seen = env.step(ONE)[0]
        assert seen["depth"].dtype == seen["joints"].dtype == np.float32
        assert seen["phase"] in (5, 6, 7) and type(seen["phase"]) is int
        assert seen["front"] in env.observation_space["front"]
        return seen

    keys = {"task": own("Arm"), "seed": 2}
    near, clean = (observations(sage_sim.make(keys | {"schedule": s})) for s in ([entry], []))
    assert not np.array_equal(near, clean)
    far = []
    over_zeromq(tmp_path, lambda env: far.extend(observations(env)), **keys, schedule=[entry])
    assert np.array_equal(near, far)


def test_each_image_has_its_own_channel():
    env = arm({"delay": {"ticks": 2, "variables": "front"}}, {"hide": "wrist"})
    for _ in range(4):
        seen = env.step(ONE)[0]
    assert (seen["front"].max(), seen["wrist"].max(), seen["depth"].max()) == (20, 0, 1)
    assert env.latest().images.keys() == {"front", "wrist", "depth"}
    env = arm({"noise": {"std": "10%", "variables": ["front", "wrist", "depth"]}})
    for _ in range(11):
        seen = env.step(ONE)[0]
    front, wrist = (seen[name].ravel().astype(float) for name in ("front", "wrist"))
    assert (
        front.std() == pytest.approx(12.75, rel=0.05) and abs(np.corrcoef(front, wrist)[0, 1]) < 0.1
    )
    assert seen["depth"].std() == pytest.approx(0.5, rel=0.1)


def test_noise_takes_no_action_out_of_its_space_and_a_delay_leaves_it_as_it_was():
    noise = {"noise": {"channel": "action", "std": 5}}
    env = sage_sim.make({"task": own("Walk"), "schedule": noise})
    env.reset(seed=0)
    applied = [(env.step(np.zeros(1, np.float32)), env.state["action[0]"])[1] for _ in range(9)]
    assert (min(applied), max(applied)) == (-1, 1)
    env = arm({"delay": {"channel": "action", "ticks": 1}})
    taken = [env.step(np.array(each))[4]["taken"] for each in ([70, 80], [0.5, 0], [1, 1])]
    assert np.array(taken).tolist() == [[0, 0], [70, 80], [0.5, 0]]


def test_intervene_changes_a_running_episode_now_or_as_the_entry_says():
    env = sage_sim.wrap(gymnasium.make("CartPole-v1"))
    env.reset(seed=0)
    assert env.step(0)[0].all()
    env.unwrapped.intervene({"hide": ["obs[1]"]})
    env.unwrapped.intervene("{at: {tick: 3}, set: {gravity: 0}}")
    assert env.step(1)[0][1] == 0 and env.state["obs[1]"] != 0 and env.unwrapped.gravity == 9.8
    env.step(0), env.step(1)
    assert env.unwrapped.gravity == 0
    with pytest.raises(InputError, match=r"entry\['hide'\]: .*gravty.*Did you mean \"gravity"):
        env.intervene({"hide": ["gravty"]})
    assert env.reset()[0][1] == 0
    with pytest.warns(UserWarning, match="without what intervene"):
        assert env.reset(seed=0)[0].all() and env.unwrapped.gravity == 9.8


def test_what_is_added_just_before_a_seeded_reset_holds_after_it():
    env = sage_sim.make("cartpole")
    env.intervene({"hide": "x"})
    env.reset(seed=0), env.step(0)
    env.intervene({"hide": "v"})
    assert (env.reset(seed=1)[0] == 0).tolist() == [True, True, False, False]


def test_an_attribute_that_changes_nothing_is_found_on_a_twin_of_an_instance():
    env = sage_sim.wrap(gymnasium.make("CartPole-v1"), [{"set": {"screen_width": 3}}])
    with pytest.warns(UserWarning, match="screen_width to 3 has no effect"):
        env.reset(seed=0)


def test_the_state_of_a_classic_environment_can_be_set():
    env = sage_sim.make("env:CartPole-v1")
    first, _ = env.reset(seed=0, options={"state": {"obs": [1, 0, 0, 0]}})
    assert first.dtype == np.float32 and env.step(0)[0][0] == 1


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"schedule": {"reveal": "gain"}}, 'own spaces have no place for "gain"'),
        ({"schedule": {"unlock": {"gain": {"range": [0, 1]}}}}, 'no place for "gain"'),
        ({"schedule": {"task": "cartpole"}}, "does not have the spaces of the first task"),
        ({"schedule": {"noise": {"std": "5%", "variables": "joints"}}}, "needs a range"),
        ({"task": "cartpole", "info": ["x"]}, "info would do nothing"),
        ({"task": "env:Taxi", "record_images": True}, "no agent senses an image"),
        ({"task": {"name": own("Arm"), "params": {"gian": 1}}}, 'Did you mean "gain"'),
        (
            {"task": {"name": lambda **keys: bare(own("Arm"), **keys), "params": {"z": 1}}},
            'no parameter "z"',
        ),
        (
            {"task": {"name": lambda: bare("env:Taxi"), "params": {"max_episode_steps": 999}}},
            "lower limit",
        ),
        ({"task": own("Amr")}, 'Did you mean "Arm"'),
        ({"task": f"env:{OWN}"}, "name the class or the function too"),
        ({"task": "env:CartPol-v1"}, 'Did you mean "CartPole-v1"'),
        ({"task": lambda: 3}, "gives a int, which is no gymnasium.Env"),
        ({"task": gymnasium.make_vec("CartPole-v1", 2)}, "make the vector from ours"),
        ({"task": lambda: 1 / 0}, r"(?s)as it was made:.*test_changes.py.*ZeroDivisionError"),
        ({"stop": {"episodes": -1}}, r"experiment\['stop'\]\['episodes'\]: "),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_work_is_refused(keys, error):
    with pytest.raises(InputError, match=error):
        sage_sim.make({"task": own("Arm")} | keys)


def test_the_old_api_and_a_wrong_observation_are_named():
    class Old(gymnasium.Wrapper):
        def step(self, action):
            return super().step(action)[:4]

    with pytest.raises(InputError, match="its step must return"):
        sage_sim.wrap(lambda: Old(gymnasium.make("CartPole-v1")))
    short = gymnasium.wrappers.TransformObservation
    with pytest.raises(InputError, match=r"shape \(4,\), not the shape \(3,\)"):
        sage_sim.wrap(lambda: short(gymnasium.make("CartPole-v1"), lambda seen: seen[:3], None))


def test_an_agent_that_lists_its_senses_gets_a_vector_that_can_grow():
    agent = {"external": True, "senses": ["joints", "front"]}
    env = arm({"at": {"tick": 1}, "reveal": "gain"}, agents=[agent])
    assert env.observation_names == ["joints[0]", "joints[1]", "gain"]
    seen = [env.step(ONE)[0] for _ in range(2)][1]
    assert seen in env.observation_space and seen.keys() == {"numbers", "front"}
    assert seen["numbers"][2] == 0.1


def test_info_can_be_narrowed(tmp_path):
    def play(env):
        env.reset()
        assert env.step(ONE)[4].keys() == {"distance", "tick", "skipped"}

    play(arm(info="distance"))
    over_zeromq(tmp_path, play, task=own("Arm"), info=["distance"])


def test_its_exception_is_its_own(tmp_path):
    for schedule in ([], [{"delay": {"ticks": 1}}]):
        env = sage_sim.wrap(bare(own("Walk"), fails_at=12), schedule)
        env.reset()
        with pytest.raises(KeyError, match="own mistake"):
            for _ in range(12):
                env.step(np.ones(1))
    task = f"{{name: '{own('Walk')}', params: {{fails_at: 12}}}}"
    file = write(
        tmp_path / "e.yaml", f"{{task: {task}, agents: {{use: constant, params: {{action: 2}}}}}}"
    )
    done = sage(
        "run", file, "--clock", "lockstep", "--transport", "inproc", "--out", tmp_path / "o"
    )
    trace = done.stderr.partition("the environment raised an exception:")[2]
    assert done.returncode == 1 and "own.py" in trace and "model_node" not in trace


def walk(tmp_path, action, **keys):
    agent = {"use": "constant", "params": {"action": action}}
    keys |= {"clock": "lockstep", "stop": {"episodes": 2}, "agents": agent}
    trial = run_trial(setup_of(tmp_path, task=own("Walk"), **keys))
    return trial.episodes[1].measures, [e.text for e in trial.events if e.kind == "no effect"]


def test_success_is_a_measure_even_if_only_success_reports_it(tmp_path):
    assert walk(tmp_path, 2) == ({"success": 1}, [])
    never = "info_success was 0 throughout: the environment's info never had it"
    assert walk(tmp_path, 0) == ({"success": 0}, [never])


def test_a_measure_of_info_that_is_mistyped_or_sparse_is_warned_of(tmp_path):
    measures = {"a": {"max": "info_cots"}, "b": {"sum": "info_cost"}, "c": {"max": "info_cost"}}
    found, (typo, sparse) = walk(tmp_path, 2, measures=measures)
    assert found["c"] == 1 and "info_cots was 0" in typo and "b counts info_cost again" in sparse


def test_a_measure_of_an_attribute_that_only_skill_changes_is_warned_of(tmp_path):
    assert (
        "arrivals was taken for a constant"
        in walk(tmp_path, 2, measures={"a": {"last": "arrivals"}})[1][0]
    )


def test_one_that_does_not_repeat_is_found_out_and_replays_without_its_code(tmp_path):
    source = write(tmp_path / "mine.py", OWN.read_text())
    text = (
        "{task: 'env:mine.py:Dice', clock: lockstep, stop: {episodes: 3}, schedule: {hide: face}}"
    )
    run(tmp_path, text, "--transport", "inproc")
    assert "does not repeat itself" in sage("check", tmp_path / "experiment.yaml").stdout
    source.unlink()
    assert "Verified to the bit: 15 ticks" in sage("replay", tmp_path / "out", "--verify").stdout
    assert "cannot fork: Dice does not" in sage("replay", tmp_path / "out", "--fork", 3).stderr


def test_an_episode_of_such_a_one_is_not_played_out(tmp_path):
    def play(env):
        for _ in range(3):
            env.reset(), env.step(1)

    over_zeromq(tmp_path, play, task=own("Dice"))
    assert [row["cut"] for row in episodes(tmp_path)] == ["restarted"] * 2


def test_a_changed_environment_does_not_verify(tmp_path):
    source = write(tmp_path / "mine.py", OWN.read_text())
    over_zeromq(tmp_path, lambda env: (env.reset(), env.step(ONE)), task="env:mine.py:Arm")
    write(source, OWN.read_text().replace("255 - self._buffer", "254 - self._buffer"))
    replay = Replay(tmp_path)
    list(replay.lines(verify=True))
    assert "(image checksum)" in str(replay.difference)


def test_images_are_recorded_in_full_on_request(tmp_path):
    def play(env):
        env.reset(), env.step(ONE)
        assert env.latest().images["wrist"].max() == 245

    over_zeromq(tmp_path, play, task=own("Arm"), record_images=True)
    decode, found = get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr, {}
    with Reader(tmp_path) as bag:
        for connection, _, data in bag.messages():
            if "/images/" in connection.topic:
                found[connection.topic] = decode(data, connection.msgtype)
    front, depth = (found[f"/sage/agents/agent/images/{name}"] for name in ("front", "depth"))
    assert (front.encoding, front.step, front.data.tolist()) == ("rgb8", 192, [10] * 48 * 192)
    assert (depth.encoding, depth.data.view(np.float32)[0]) == ("32FC1", 0.25)


def test_a_form_that_does_not_fit_is_refused(tmp_path):
    def play(env):
        env.reset()
        connection = env._connection
        for form in (b"\xc1", pack("text"), pack(np.zeros(3))):
            action = say.Action(connection.next_seq(), {"action[0]": 1.0}, form=form)
            connection.request(action, env._answered)
            assert "form does not fit" in connection.newest.refused

    over_zeromq(tmp_path, play, task=own("Arm"))


@pytest.mark.parametrize("clock", ["realtime", "charged"])
def test_the_other_clocks(clock, tmp_path):
    agent = {"use": "random", "think": "50 ms"}
    keys = {"task": own("Everything"), "clock": clock, "agents": agent, "stop": {"episodes": 3}}
    assert run(tmp_path, json.dumps(keys), "--transport", "inproc")["episodes"] == 3
    assert sage("replay", tmp_path / "out", "--verify").returncode == 0


def test_ids_come_from_a_file_or_a_module_too(tmp_path, monkeypatch):
    write(tmp_path / "walking.py", OWN.read_text().replace("OwnWalk", "Stroll"))
    monkeypatch.chdir(tmp_path)
    for task in (own("OwnWalk-v0"), "env:walking:Stroll-v0"):
        with closing(sage_sim.make(task)) as env:
            env.reset()
            assert [env.step(np.zeros(1))[3] for _ in range(9)] == [False] * 8 + [True]


@pytest.mark.parametrize(
    ("task", "agent", "least"),
    [("env:CartPole-v1", "actor-critic", 60), ("env:CliffWalking", "q-learning", -200)],
)
def test_built_in_learners_learn_on_it(tmp_path, task, agent, least):
    keys = {"task": task, "agents": agent, "clock": "lockstep", "stop": {"ticks": 12_000}}
    returns = [end.score for end in run_trial(setup_of(tmp_path, **keys)).episodes if end.counts]
    assert np.mean(returns[:5]) < least < np.mean(returns[-5:])


CAMERAS = """
import numpy as np

class Cameras:
    reads, writes = ["u"], ["left", "right", "x"]
    def reset(self, seed, u):
        return self.step(0)
    def step(self, u):
        return [np.full((2, 3), 7, np.uint8), np.full((4, 4, 3), 9, np.uint8), u]

def task():
    variables = {"u": {"manipulable": {"range": [0, 5]}}, "x": {"observable": True}}
    variables["left"] = {"image": [2, 3], "observable": True}
    variables["right"] = {"image": [4, 4, 3], "observable": True}
    return {"variables": variables, "engine": Cameras()}
"""


def test_any_task_can_have_several_images_beside_numbers(tmp_path):
    def play(env):
        env.reset()
        seen = env.step([3])[0]
        assert seen in env.observation_space and seen["numbers"].tolist() == [3]
        assert (seen["left"].max(), env.latest().images["right"].shape) == (7, (4, 4, 3))

    play(sage_sim.make(write(tmp_path / "cameras.py", CAMERAS)))
    over_zeromq(tmp_path, play, task="cameras.py")


def test_a_dictionary_stands_wherever_a_file_can():
    task = {"variables": {"rate": 1, "x": {"observable": True, "next": "x + rate"}}}
    for given in (task, {"task": task}, {"task": {"name": task, "params": {"rate": 9}}}):
        env = sage_sim.make(given, rate=np.float32(2))
        env.reset()
        assert env.step(0)[0].tolist() == [2]
    switch = {"at": {"tick": np.int64(1)}, "task": {"name": task, "params": {"rate": 5}}}
    env = sage_sim.make_vec({"task": task, "schedule": (switch,)}, 2, target="sync")
    env.reset()
    assert [env.step([0, 0])[0][0, 0] for _ in range(2)] == [1, 5]
    with pytest.raises(InputError, match=r"task\['variables'\]\['x'\]\['next'\]: .*\"y\""):
        sage_sim.make({"variables": {"x": {"next": "y"}}})
