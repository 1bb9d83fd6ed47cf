"""Trained policies score what a plain loop gives, and those that do not fit are refused."""

import base64
import json
import pickle
import shutil
import sys
import types
import zipfile

import gymnasium
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from own_environments import bare, own
from simulated import setup_of
from support import episodes, run, sage, write

import sage_sim
from agent_sdk.loading import locate_agent
from agent_sdk.policies.onnx_policy import OnnxPolicy
from sage_core.errors import InputError, RunError
from sage_eval.policy_check import check_policies
from sage_eval.trial import run_trial

POLICIES = """
import numpy as np

def lean(observation, threshold=0.0):
    return int(observation[2] + observation[3] > threshold)

class Counting:
    made = 0
    def __init__(self, period):
        Counting.made += 1
        self.period = period
    def reset(self):
        self.count = 0
    def __call__(self, observation):
        self.count += 1
        return self.count // self.period % 2 if Counting.made == 1 else 0

def by_vector(given):
    assert given.shape == (7,) and given[5:].tolist() == [1, 0]
    return given[3:5] + 1

def by_name(given):
    assert given["prompt"] == "reach it" and given["word"] == "front"
    assert given["image"].shape == (48, 64, 3) and given["state"].shape == (3,)
    return -5 * given["state"][:2]

numpy_truth = lambda observation: observation[2] + observation[3] > 0
as_float = lambda observation: np.float32([lean(observation)])
learner = lambda env: env.reset()

three = lambda observation: np.zeros(3)
def mistaken(observation):
    return observation @ np.ones(9)
"""


def setup(folder, task, episodes=3, **agent):
    write(folder / "policies.py", POLICIES)
    keys = {"task": task, "seed": 5, "clock": "lockstep", "stop": {"episodes": episodes}}
    return setup_of(folder, **keys, agents=[agent])


def returns(folder, task, **agent):
    checked = setup(folder, task, **agent)
    check_policies(checked)
    return [end.score for end in run_trial(checked).episodes]


def plain_loop(task, act, reset=lambda: None):
    env, totals = bare(task), []
    for episode in range(3):
        (seen, _), ended, total = env.reset(seed=None if episode else 5), False, 0.0
        reset()
        while not ended:
            seen, reward, terminated, truncated, _ = env.step(act(seen))
            total, ended = total + float(reward), terminated or truncated
        totals.append(total)
    return totals


def refusal(folder, task, **agent):
    with pytest.raises(InputError) as refused:
        check_policies(setup(folder, task, **agent))
    return str(refused.value)


def test_a_function_with_its_parameters(tmp_path):
    found = returns(
        tmp_path, "env:CartPole-v1", policy="policies.py:lean", params={"threshold": 0.4}
    )
    assert found == plain_loop("env:CartPole-v1", lambda seen: int(seen[2] + seen[3] > 0.4))


def test_a_class_is_made_once_and_reset_for_each_episode(tmp_path):
    counts = []
    expected = plain_loop(
        "env:CartPole-v1", lambda _: counts.append(0) or len(counts) // 3 % 2, counts.clear
    )
    agent = {"policy": "policies.py:Counting", "params": {"period": 3}}
    assert returns(tmp_path, "env:CartPole-v1", **agent) == expected


def test_inputs_as_a_vector_and_as_a_dictionary(tmp_path):
    inputs, counts = ["joints", "phase", "previous_action", [1, 0]], []
    expected = plain_loop(
        own("Arm"), lambda _: np.full(2, len(counts.append(0) or counts), float), counts.clear
    )
    assert returns(tmp_path, own("Arm"), policy="policies.py:by_vector", inputs=inputs) == expected
    inputs = {"image": "front", "state": ["joints", "joints[0]"], "prompt": "reach it"}
    inputs["word"] = {"text": "front"}
    expected = plain_loop(own("Arm"), lambda seen: -5 * seen["joints"].astype(float))
    assert returns(tmp_path, own("Arm"), policy="policies.py:by_name", inputs=inputs) == expected
    inputs["state"] = "joints, joints[0]"
    assert returns(tmp_path, own("Arm"), policy="policies.py:by_name", inputs=inputs) == expected


@pytest.mark.parametrize("name", ["numpy_truth", "as_float"])
def test_a_choice_may_be_a_truth_value_or_a_whole_float(tmp_path, name):
    expected = returns(tmp_path, "env:CartPole-v1", policy="policies.py:lean")
    assert returns(tmp_path, "env:CartPole-v1", policy=f"policies.py:{name}") == expected


def test_a_policy_that_is_given_as_a_learner_is_told_where_it_belongs(tmp_path):
    with pytest.raises(RunError, match="give it as --policy"):
        returns(tmp_path, "cartpole", use="policies.py:lean")
    with pytest.raises(InputError, match="Give a trained model as --policy"):
        locate_agent("model.zip", tmp_path)
    with pytest.raises(InputError, match="as in policies.py:train"):
        locate_agent("policies.py", tmp_path)


def test_inputs_name_the_senses_of_any_task(tmp_path):
    in_order = returns(tmp_path, "cartpole", policy="policies.py:lean")
    assert (
        returns(tmp_path, "cartpole", policy="policies.py:lean", inputs="v, x, omega, theta")
        == in_order
    )
    assert max(
        returns(tmp_path, "cartpole", policy="policies.py:lean", inputs="theta, omega, x, v")
    ) < min(in_order)


@pytest.mark.parametrize(
    ("agent", "error"),
    [
        (
            {"policy": "policies.py:three"},
            "gives the shape (3,), and the task takes the shape (2,)",
        ),
        (
            {"policy": "policies.py:mistaken", "inputs": "joints"},
            "given the shape (2,), the policy raised",
        ),
        ({"policy": "policies.py:three", "inputs": ["joint"]}, 'Did you mean "joints"'),
        ({"policy": "policies.py:three", "inputs": {"image": "frnt"}}, 'Did you mean "front"'),
        ({"policy": "policies.py:three", "inputs": {"a": "gain"}}, "is hidden from the agent"),
        ({"policy": "policies.py:three", "normalize": "a.pkl"}, "normalize is for a model"),
        ({"policy": "policies.py:lean", "params": {"treshold": 1}}, 'Did you mean "threshold"'),
        ({"policy": "policies.py:learner"}, "give it as --agent"),
        ({"policy": "model.pt"}, "A policy is FILE.onnx"),
        ({"policy": "missing.onnx"}, "there is no file"),
        ({"use": "random", "inputs": ["joints"]}, "inputs is for an agent with policy"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_does_not_fit_is_refused(tmp_path, agent, error):
    assert error in refusal(tmp_path, own("Arm"), **agent)


def save_onnx(graph, path):
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path)


def onnx_file(path, weights, recurrent=False):
    """action = obs @ weights, or with a state the running sum of that."""
    rows, columns = weights.shape

    def value(name, size):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])

    nodes = [helper.make_node("MatMul", ["obs", "weights"], ["now" if recurrent else "action"])]
    inputs, outputs = [value("obs", rows)], [value("action", columns)]
    if recurrent:
        nodes += [helper.make_node("Add", ["now", "h_in"], [name]) for name in ("action", "h_out")]
        inputs, outputs = [value("h_in", columns), *inputs], [value("h_out", columns), *outputs]
    constant = onnx.numpy_helper.from_array(weights.astype(np.float32), "weights")
    graph = helper.make_graph(nodes, "policy", inputs, outputs, [constant])
    save_onnx(graph, path)


LEAN = np.array([[0, 0], [0, 0], [0, 1], [0, 1]])


def test_onnx_scores_become_a_choice_and_a_state_is_carried(tmp_path):
    onnx_file(tmp_path / "lean.onnx", LEAN)
    expected = plain_loop("env:CartPole-v1", lambda seen: int(seen[2] + seen[3] > 0))
    assert returns(tmp_path, "env:CartPole-v1", policy="lean.onnx") == expected
    onnx_file(tmp_path / "sum.onnx", np.array([[0], [0], [-0.5]]), recurrent=True)
    past = []
    expected = plain_loop(
        "env:Pendulum-v1", lambda seen: sum(past.append(-seen[2:] / 2) or past), past.clear
    )
    assert returns(tmp_path, "env:Pendulum-v1", policy="sum.onnx") == expected


@pytest.mark.parametrize(
    ("ins", "outs"), [("hidden cell", "cell_out hidden_out"), ("h0 c0", "cn hn")]
)
def test_onnx_states_are_paired_by_name(tmp_path, ins, outs):
    def values(names):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1]) for n in names.split()]

    (hidden, cell), (next_cell, next_hidden) = ins.split(), outs.split()
    nodes = [
        helper.make_node("Add", [hidden, "obs"], [next_hidden]),
        helper.make_node("Identity", [cell], [next_cell]),
        helper.make_node("Identity", [hidden], ["action"]),
    ]
    graph = helper.make_graph(nodes, "policy", values(f"obs {ins}"), values(f"action {outs}"))
    save_onnx(graph, tmp_path / "count.onnx")
    policy = OnnxPolicy(tmp_path / "count.onnx", {})
    policy.check(np.ones(1), gymnasium.spaces.Box(0, 9, (1,)))
    policy.reset()
    assert [policy.act(np.ones(1), None)[0] for _ in range(3)] == [0, 1, 2]


def test_an_onnx_input_that_only_its_shape_makes_a_state_is_named(tmp_path):
    def values(*names):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in names]

    nodes = [helper.make_node("Add", ["obs", "goal"], [name]) for name in ("action", "value")]
    graph = helper.make_graph(nodes, "policy", values("obs", "goal"), values("action", "value"))
    save_onnx(graph, tmp_path / "goal.onnx")
    checked = setup(tmp_path, "env:Pendulum-v1", policy="goal.onnx", inputs=["obs[0]"])
    (notice,) = check_policies(checked)
    assert 'The input "goal" is taken as a recurrent state, fed by the output "value".' in notice


def test_the_one_line_runs_over_zeromq_and_a_misfit_leaves_no_folder(tmp_path):
    onnx_file(tmp_path / "lean.onnx", LEAN)
    flags = "--policy", "lean.onnx", "--episodes", 3, "--seed", 5, "--clock", "lockstep"
    done = sage("run", "env:Acrobot-v1", *flags, cwd=tmp_path)
    assert "obs of the shape ('batch', 4), and the task gives it the shape (6,)" in done.stderr
    assert done.returncode == 2 and not (tmp_path / "runs").exists()
    done = sage("run", "env:CartPole-v1", *flags, "--transport", "zmq", "--out", "o", cwd=tmp_path)
    expected = plain_loop("env:CartPole-v1", lambda seen: int(seen[2] + seen[3] > 0))
    assert [float(row["return"]) for row in episodes(tmp_path / "o")] == expected, done.stderr


@pytest.mark.heavy
def test_a_policy_joins_a_run_from_elsewhere_or_is_started_with_its_inputs(tmp_path, live):
    write(tmp_path / "policies.py", POLICIES)
    keys = "task: cartpole, clock: lockstep, stop: {episodes: 2}"
    started = live(f"{{{keys}, agents: {{external: true}}}}")
    flags = "--policy", "policies.py:lean", "--inputs", "[v, x, omega, theta]"
    assert sage("agent", *flags, "--connect", started.address, cwd=tmp_path).returncode == 0
    assert started.wait() == 0
    own_agent = "{policy: 'policies.py:lean', inputs: [v, x, omega, theta]}"
    summary = run(tmp_path, f"{{{keys}, agents: {own_agent}}}", "--transport", "zmq")
    assert summary["mean_return"] == started.summary["mean_return"] > 100


def untrained(name, task, **keywords):
    import sb3_contrib
    import stable_baselines3

    algorithm = getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)
    policy = keywords.pop("policy", "MlpPolicy")
    return algorithm(policy, bare(task) if isinstance(task, str) else task, seed=1, **keywords)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "task", "keywords"),
    [
        ("PPO", "env:Pendulum-v1", {"use_sde": True}),
        ("A2C", "env:FrozenLake-v1", {}),
        ("SAC", "env:Pendulum-v1", {"use_sde": True}),
        ("TD3", "env:Pendulum-v1", {}),
        ("DQN", "env:CartPole-v1", {}),
        ("TQC", "env:Pendulum-v1", {}),
        ("QRDQN", "env:CartPole-v1", {}),
        ("CrossQ", "env:Pendulum-v1", {}),
        ("ARS", "env:Pendulum-v1", {"zero_policy": False}),
        ("RecurrentPPO", "env:Pendulum-v1", {"policy": "MlpLstmPolicy"}),
    ],
)
def test_each_algorithm_is_read_from_its_file(tmp_path, name, task, keywords):
    model, memory = untrained(name, task, **keywords), {}
    model.save(tmp_path / "model.zip")

    def act(seen):
        action, memory["state"] = model.predict(seen, memory.get("state"), deterministic=True)
        return action if action.ndim else int(action)

    assert returns(tmp_path, task, policy="model.zip") == plain_loop(task, act, memory.clear)


@pytest.mark.heavy
def test_masks_images_and_misfits_of_stable_baselines(tmp_path):
    untrained("MaskablePPO", own("Cards")).save(tmp_path / "cards.zip")
    assert returns(tmp_path, own("Cards"), policy="cards.zip") == [4, 4, 4]
    keys = {"task": own("Cards"), "clock": "lockstep", "stop": {"episodes": 2}}
    text = json.dumps(keys | {"agents": {"policy": "cards.zip"}})
    assert run(tmp_path, text, "--transport", "inproc")["mean_return"] == 4
    cameras = gymnasium.wrappers.FilterObservation(bare(own("Arm")), ["front", "joints"])
    cameras.action_space = gymnasium.spaces.Box(-1, 1, (2,))
    model = untrained("PPO", cameras, policy="MultiInputPolicy", n_steps=64)
    model.save(tmp_path / "arm.zip")
    inputs = {"front": "front", "joints": "joints"}
    expected = plain_loop(
        own("Arm"), lambda seen: model.predict({k: seen[k] for k in inputs}, deterministic=True)[0]
    )
    assert returns(tmp_path, own("Arm"), policy="arm.zip", inputs=inputs) == expected
    untrained("PPO", "env:CartPole-v1").save(tmp_path / "pole.zip")
    assert "takes the shape (4,), and the task gives it the shape (6,)" in refusal(
        tmp_path, "env:Acrobot-v1", policy="pole.zip"
    )
    assert "gives one of 2 choices, and the task takes one of 3" in refusal(
        tmp_path, "env:Acrobot-v1", policy="pole.zip", inputs=[[0] * 4]
    )
    write(tmp_path / "text.zip", "not a zip")
    assert "is not a model of Stable-Baselines3" in refusal(tmp_path, "cartpole", policy="text.zip")


@pytest.mark.heavy
def test_normalisation_is_found_or_asked_for(tmp_path):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    task, vector = "env:Pendulum-v1", VecNormalize(make_vec_env("Pendulum-v1"))
    model = untrained("PPO", vector, n_steps=64).learn(64)
    model.save(tmp_path / "model.zip")
    assert "was trained with VecNormalize" in refusal(tmp_path, task, policy="model.zip")
    raw = plain_loop(task, lambda seen: model.predict(seen, deterministic=True)[0])
    assert returns(tmp_path, task, policy="model.zip", normalize=False) == raw
    right = plain_loop(
        task, lambda x: model.predict(vector.normalize_obs(x), deterministic=True)[0]
    )
    vector.save(tmp_path / "statistics.pkl")
    assert returns(tmp_path, task, policy="model.zip", normalize="statistics.pkl") == right != raw
    shutil.copy(tmp_path / "statistics.pkl", tmp_path / "vecnormalize.pkl")
    assert returns(tmp_path, task, policy="model.zip") == right
    # Those statistics are not this model's.
    other = untrained("PPO", task, n_steps=64).learn(64)
    other.save(tmp_path / "other.zip")
    assert returns(tmp_path, task, policy="other.zip") == plain_loop(
        task, lambda x: other.predict(x, deterministic=True)[0]
    )


@pytest.mark.heavy
def test_a_file_saved_under_the_old_gym_loads(tmp_path, monkeypatch):
    model = untrained("SAC", "env:Pendulum-v1")
    model.save(tmp_path / "new.zip")
    with monkeypatch.context() as patch, zipfile.ZipFile(tmp_path / "new.zip") as new:
        box = type("Box", (), {"__module__": "gym.spaces.box"})
        for name in ("gym", "gym.spaces", "gym.spaces.box"):
            patch.setitem(sys.modules, name, types.SimpleNamespace(Box=box))
        data = json.loads(new.read("data"))
        for key in ("observation_space", "action_space"):
            old, space = box(), getattr(model, key)
            vars(old).update(low=space.low, high=space.high, dtype=space.dtype, _shape=space.shape)
            data[key][":serialized:"] = base64.b64encode(pickle.dumps(old)).decode()
        data["lr_schedule"][":serialized:"] = base64.b64encode(b"another Python's code").decode()
        with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
            archive.writestr("data", json.dumps(data))
            archive.writestr("policy.pth", new.read("policy.pth"))
    expected = plain_loop("env:Pendulum-v1", lambda x: model.predict(x, deterministic=True)[0])
    assert returns(tmp_path, "env:Pendulum-v1", policy="old.zip") == expected


@pytest.mark.heavy
def test_a_profile_stops_at_a_model_that_lacks_its_statistics(tmp_path):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    model = untrained("PPO", VecNormalize(make_vec_env("CartPole-v1")), n_steps=64).learn(64)
    model.ep_info_buffer.extend([{"r": 480.0, "l": 480, "t": 0.0}] * 100)
    model.save(tmp_path / "model.zip")
    options = {"out": tmp_path / "out", "only": "action latency", "workers": 1}
    result = sage_sim.profile(tmp_path / "model.zip", "env:CartPole-v1", normalize=False, **options)
    assert result.failed and "far below the 480 at the end of its training" in result.verdict
    assert "was trained with VecNormalize, and plays here without" in repr(result)
    assert result.dimensions["action latency"]["trials"] == 0
