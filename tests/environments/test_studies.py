"""A user's environment and policy in studies and profiles, from files and from a program."""

import json
import threading

import gymnasium
import numpy as np
import pytest
from own_environments import OWN, bare, own
from study_support import read_csv
from support import FIXTURES, ROOT, episodes, sage, write

import sage_sim
from sage_core.errors import InputError
from sage_core.user_code import load_function
from sage_eval.study import Results, load_study, run_study
from sage_eval.study.objects import with_objects_stored

STUDY = """
task: env:worlds/mine.py:Walk
stop: {episodes: 2}
seeds: 2
agents: [{policy: "policies.py:right"}, random]
conditions: {clean: [], short: [set: {stride: 0.5}]}
"""


def successes(folder):
    rows = read_csv(folder / "results.csv")
    assert {row["status"] for row in rows} == {"ok"}, rows
    return {(row["agent"], row["condition"]): float(row["mean_success"]) for row in rows}


@pytest.mark.heavy
def test_a_study_from_files_runs_again_only_what_an_edit_changes(tmp_path):
    source = write(tmp_path / "worlds" / "mine.py", OWN.read_text())
    write(tmp_path / "policies.py", "right = lambda seen: [1.0]")
    study, out = write(tmp_path / "study.yaml", STUDY), tmp_path / "out"
    assert run_study(study, out, workers=1).ran == 8
    found = successes(out)
    assert found.pop(("right", "clean")) == 1 and set(found.values()) == {0}
    write(tmp_path / "policies.py", "right = lambda seen: [0.9]")
    assert run_study(study, out, workers=1).ran == 4
    write(source, OWN.read_text().replace("self.x >= 15", "self.x >= 9"))
    assert run_study(study, out, workers=1).ran == 8 and successes(out)["right", "short"] == 1


@pytest.mark.heavy
def test_a_study_of_objects_that_no_other_process_could_import(tmp_path):
    class Far(type(bare(own("Walk")))):
        def __init__(self, stride=0.5):
            super().__init__()
            self.stride = stride

    def at(speed):
        return lambda seen: np.array([speed])

    def learner(env, speed):
        while True:
            env.reset()
            while not any(env.step(np.array([speed]))[2:4]):
                pass

    gymnasium.register("Far-v0", Far, kwargs={"stride": 0.8})
    agents = [
        {"name": "fast", "policy": at(1.0)},
        {"use": learner, "params": {"speed": np.float32(0.6)}},
    ]
    conditions = {
        "class": {"task": Far},
        "keywords": {"task": {"name": Far, "params": {"stride": 2}}},
        "instance": {"task": Far(1.0)},
        "id": {"task": "env:Far-v0"},
    }
    study = {"agents": agents, "conditions": conditions, "seeds": 1, "stop": {"episodes": 1}}
    constructor = Far.__init__
    assert run_study(study, tmp_path, workers=1).ran == 8 and Far.__init__ is constructor
    solved = {arm for arm, rate in successes(tmp_path).items() if rate}
    assert solved == {("learner", "keywords"), *(("fast", c) for c in conditions if c != "class")}
    assert run_study(study, tmp_path, workers=1).ran == 0


def test_a_task_can_be_written_within_a_study(tmp_path):
    task = {"variables": {"pay": 1}, "reward": "pay", "max_steps": 3}
    study = {"task": {"name": task, "params": {"pay": {"sweep": [1, 2]}}}, "agents": "random"}
    run_study(study | {"seeds": 1, "stop": {"episodes": 1}}, tmp_path, workers=1)
    with Results(tmp_path) as results:
        assert [trial.returns.tolist() for trial in results] == [[3], [6]]


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("agent", "error"),
    [
        ({"policy": lambda seen: LOCK}, r"\['agents'\]\[0\]\['policy'\]: lambda cannot be sent"),
        (
            {"policy": lambda seen: [1, 2]},
            r"gives the shape \(2,\), and the task takes the shape \(1,\)",
        ),
        (
            {"use": "random", "params": {"x": np.ones(2)}},
            "would reach the trials as something else",
        ),
        ({"use": "random", "params": {"x": object()}}, "a object cannot go to another process"),
    ],
)
def test_what_cannot_run_is_refused_before_any_trial(tmp_path, agent, error):
    with pytest.raises(InputError, match=error):
        load_study({"task": own("Walk"), "agents": [agent], "stop": {"ticks": 9}}, objects=tmp_path)


def test_a_sweep_of_functions_can_have_labels(tmp_path):
    policies = {"left": lambda seen: [-1.0], "right": lambda seen: [1.0]}
    agent = {"name": "p", "policy": {"sweep": policies}}
    study = {"task": own("Walk"), "agents": [agent], "stop": {"ticks": 9}}
    left, right = load_study(study, objects=tmp_path).manifest.arms
    assert (left.agent, right.agent) == ("p (policy=left)", "p (policy=right)")
    assert left.family != right.family


def test_an_id_of_this_process_keeps_its_keywords_and_attributes(tmp_path):
    gymnasium.register("Brief-v0", type(bare(own("Arm"))))
    task = {"name": "env:Brief-v0", "params": {"steps": 3, "gain": 2}}
    env = sage_sim.make(with_objects_stored({"task": task}, tmp_path))
    env.reset()
    assert (env.unwrapped.steps, env.unwrapped.gain) == (3, 2)


@pytest.mark.heavy
def test_an_instance_whose_copy_would_be_a_new_one_is_refused(tmp_path):
    with pytest.raises(InputError, match="would lack any change"):
        with_objects_stored({"task": gymnasium.make("Hopper-v5")}, tmp_path)


def test_a_stored_object_of_version_1_loads():
    (file,) = (FIXTURES / "object-v1").iterdir()
    assert load_function(f"{file}:double")(4) == 8


@pytest.mark.heavy
def test_a_model_in_hand_goes_with_its_statistics(tmp_path):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    vector = VecNormalize(make_vec_env("Pendulum-v1"))
    model = PPO("MlpPolicy", vector, n_steps=64).learn(64)
    study = {"task": "env:Pendulum-v1", "agents": {"policy": model}, "stop": {"episodes": 1}}
    run_study(study | {"seeds": [3]}, tmp_path, workers=1)
    env, total = bare("env:Pendulum-v1"), 0.0
    seen = env.reset(seed=3)[0]
    for _ in range(200):
        seen, reward, *_ = env.step(
            model.predict(vector.normalize_obs(seen), deterministic=True)[0]
        )
        total += reward
    with Results(tmp_path) as results:
        assert results.returns("PPO.zip", "clean").tolist() == [[total]]


@pytest.mark.heavy
def test_a_profile_by_success_and_its_file_for_a_failure(tmp_path):
    write(tmp_path / "mine.py", OWN.read_text())
    write(tmp_path / "policies.py", "right = lambda seen: [1.0]")
    done = sage(
        *("profile", "{name: right, policy: 'policies.py:right'}", "--task", "env:mine.py:Walk"),
        *("--score", "success", "--only", "action delay", "--ticks", 100, "--trials", 12),
        *("--suite", "standard", "--out", "out", "--json"),
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    agent = json.loads(done.stdout)["agents"]["right"]
    assert "action delay" in agent["dimensions"]
    clean = next((tmp_path / "out" / "live").rglob("clean*.yaml"))
    assert sage("run", clean, "--transport", "inproc", "--out", tmp_path / "run").returncode == 0
    assert episodes(tmp_path / "run")[0]["success"] == "1.0"


@pytest.mark.heavy
def test_the_example_notebook_runs(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples" / "own_environment.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    rates = {}
    for row in read_csv(tmp_path / "reach-study" / "results.csv"):
        rates.setdefault((row["agent"], row["condition"]), []).append(float(row["mean_success"]))
    means = {arm: np.mean(each) for arm, each in rates.items()}
    assert means["eager", "clean"] > means["careful", "clean"] > 0.3
    assert means["eager", "late"] < 0.2 < 0.5 < means["careful", "late"]
    assert not list(tmp_path.rglob("*.yaml"))
    assert "<iframe" in notebook.cells[-1].outputs[-1].data["text/html"]
