"""A model's variables, its files, and what happens when its physics blows up."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from simulated import setup_of
from support import FIXTURES, episodes, run, sage, write

import sage_sim
from model_node.engines.mujoco.files import compiled, with_files
from model_node.engines.mujoco.options import Mujoco
from sage_core.errors import InputError
from sage_eval.batch.job import Job

PYRAMID = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 {}\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
URDF = """
<robot name="arm">
  <link name="base">
    <collision><geometry><box size="1 1 0.4"/></geometry></collision>
  </link>
  <link name="tip">
    <collision><geometry><mesh filename="package://arm/meshes/tip.obj"/></geometry></collision>
  </link>
  <joint name="lift-1" type="prismatic">
    <parent link="base"/><child link="tip"/><axis xyz="1 0 0"/><origin xyz="0 0 1"/>
    <limit effort="50" lower="-9" upper="9" velocity="1"/>
  </joint>
</robot>
"""


def test_the_action_is_ctrl_with_each_actuators_range_and_the_keyframes_default(make):
    env = make("leg")
    assert (env.action_space.low.tolist(), env.action_space.high.tolist()) == ([-1, -2], [1, -0.1])
    assert (env.state["ctrl[0]"], env.state["ctrl[1]"], env.state["qpos[8]"]) == (0.3, -0.6, -0.6)
    beyond, *_, info = env.step([7.0, 7.0])
    assert "refused" not in info and (beyond == make("leg").step([1, -0.1])[0]).all()


def test_the_observation_is_in_the_order_of_the_tasks_entries(task):
    seen = {"observable": True}
    variables = {"gyro": seen, "height": {"value": "qpos[2]"} | seen, "shake": seen, "qvel": seen}
    env = sage_sim.make(task("leg") | {"variables": variables})
    env.reset(seed=0)
    observation, state = env.step([1, -1])[0], env.state
    names = [name for each in variables for name in state if name.partition("[")[0] == each]
    assert observation.tolist() == [state[name] for name in names]


def test_sensors_are_of_the_state_after_the_tick_and_get_names_that_can_be_written(make):
    env = make("puck", {"set": {"puck_force": [30, 0, 0]}})
    env.step([1.0])
    state = env.state
    assert state["cart_speed"] == state["qvel[6]"] > 0
    assert state["sensor_time[0]"] == state["qpos[0]"] > 0


@pytest.mark.parametrize("noise", [{"std": 0.2}, {"kind": "dropout", "probability": 1}])
def test_dynamics_noise_keeps_a_quaternion_valid_and_the_sensors_follow(make, noise):
    entry = {"noise": {"channel": "dynamics", "variables": "qpos"} | noise}
    env = make("puck", entry, variables={"turn": {"observable": True}})
    for _ in range(5):
        seen = env.step([0.0])[0]
        assert np.linalg.norm(seen[3:7]) == pytest.approx(1)
        assert seen[-4:] == pytest.approx(seen[3:7])
    assert (abs(seen[4]) > 0.01) == ("std" in noise)


def test_an_entry_that_changes_nothing_physical_leaves_the_course_alone(make):
    entries = ({"at": {"tick": 3}, "define": {"extra": 1}}, {"at": {"tick": 5}, "hide": "qpos[0]"})
    plain, changed = make("leg"), make("leg", *entries)
    for _ in range(20):
        assert (plain.step([1, -1])[0][1:] == changed.step([1, -1])[0][1:]).all()


def test_a_snapshot_does_not_grow_with_the_episode(make):
    import pickle

    env, sizes = make("leg"), set()
    for _ in range(30):
        env.step([1, -1])
        sizes.add(len(pickle.dumps(env._world.engine.snapshot())))
    assert len(sizes) == 1
    twin = pickle.loads(pickle.dumps(env))
    assert (twin.step([0, -1])[0] == env.step([0, -1])[0]).all()


@pytest.mark.heavy
def test_a_camera_is_rendered_only_if_something_senses_it(make):
    assert make("puck")._world.engine._renderer is None
    env = make(
        "puck",
        {"at": {"tick": 1}, "set": {"qpos[0]": 5}},
        variables={"above": {"observable": True}},
    )
    near, far = (env.step([0.0])[0]["above"].astype(int) for _ in range(2))
    assert near.shape == (24, 32, 3)
    assert near[12, 16, 0] > near[12, 16, 1] + 100 and far[12, 16, 0] == far[12, 16, 1]
    env = make(
        "puck", {"at": {"tick": 2}, "reveal": "above"}, variables={"above": {"image": [6, 8, 3]}}
    )
    assert [env.step([0.0])[0]["above"].any() for _ in range(3)] == [False, False, True]


def test_a_camera_with_no_opengl_names_the_package(make, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    with pytest.raises(InputError, match="libosmesa6"):
        make("puck", variables={"above": {"observable": True}})


@pytest.mark.parametrize("task", ["task.yaml", "env:Hopper-v5", "gym:Hopper-v5"])
def test_physics_that_blows_up_fails_its_episode_and_no_other(tmp_path, task):
    shutil.copy(FIXTURES / "models" / "leg.xml", tmp_path)
    write(
        tmp_path / "task.yaml", "{engine: {name: mujoco, model: leg.xml}, max_steps: 9, reward: 1}"
    )
    summary = run(
        tmp_path,
        f"""
        task: {task}
        clock: lockstep
        stop: {{episodes: 3}}
        measures: {{success: {{last: 1}}}}
        schedule:
          - {{at: {{episode_tick: 2}}, for: 1 s, set: {{gravity: 9}}}}
          - {{at: {{episode: 1}}, until: {{episode: 2}}, set: {{thigh_force: [1e30, 0, 0]}}}}
        """,
        *("--transport", "inproc"),
    )
    rows = episodes(tmp_path / "out")
    assert [(row["cut"], row["success"]) for row in rows] == [
        ("", "1.0"),
        ("diverged", "0.0"),
        ("", "1.0"),
    ]
    assert (rows[1]["ticks"], rows[1]["return"]) == ("1", "0.0")
    assert summary["trouble"]["diverged_episodes"] == 1
    assert sage("replay", tmp_path / "out", "--verify").returncode == 0


def test_a_program_is_told_that_the_physics_blew_up(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = make("leg", {"at": {"tick": 1}, "for": "1 tick", "set": {"trunk_force": [1e30, 0, 0]}})
    before = env.step([0, -1])[0]
    with pytest.warns(UserWarning, match="tick 2 of episode 0: the physics blew up"):
        seen, reward, terminated, truncated, info = env.step([0, -1])
    assert (seen == before).all() and (reward, terminated, truncated) == (0, False, True)
    assert "blew up" in info["news"][0].text and not list(tmp_path.iterdir())
    env.reset()
    assert (env.step([0, -1])[0] == before).all()


def in_parts(folder, height=1):
    write(folder / "meshes" / "rock.obj", PYRAMID.format(height))
    body = '<body name="rock"><freejoint/><geom type="mesh" mesh="rock"/></body>'
    assets = '<asset><mesh name="rock" file="../meshes/rock.obj"/></asset>'
    write(folder / "mjcf/part.xml", f"<mujoco>{assets}<worldbody>{body}</worldbody></mujoco>")
    write(folder / "mjcf/scene.xml", '<mujoco><include file="part.xml"/></mujoco>')
    write(
        folder / "task.yaml", "{engine: {name: mujoco, model: mjcf/scene.xml}, reward: rock_mass}"
    )
    return Job.of(setup_of(folder, task="task.yaml")).family


def test_a_fingerprint_follows_a_mesh_and_not_the_folder(tmp_path):
    first, moved, taller = (in_parts(tmp_path / n, h) for n, h in (("a", 1), ("b", 1), ("a", 2)))
    assert first == moved != taller


def test_a_recording_verifies_and_forks_without_the_models_files(tmp_path):
    in_parts(tmp_path)
    run(tmp_path, "{task: task.yaml, clock: lockstep, stop: {ticks: 9}}", "--transport", "inproc")
    shutil.rmtree(tmp_path / "mjcf")
    write(tmp_path / "meshes" / "rock.obj", PYRAMID.format(2))
    assert sage("replay", tmp_path / "out", "--verify").returncode == 0
    done = sage("replay", tmp_path / "out", "--fork", 4, "--out", tmp_path / "fork")
    assert done.returncode == 0, done.stderr
    assert episodes(tmp_path / "fork")[0]["return"] == episodes(tmp_path / "out")[0]["return"]


@pytest.mark.parametrize("name", ["scene.mjcf", "SCENE.XML", "arm.URDF"])
def test_a_model_may_have_any_usual_ending(tmp_path, name):
    shutil.copy(FIXTURES / "models" / "leg.xml", tmp_path)
    write(tmp_path / "meshes" / "tip.obj", PYRAMID.format(1))
    text, joints = (URDF, 1) if "arm" in name else ('<mujoco><include file="leg.xml"/></mujoco>', 2)
    env = sage_sim.make({"engine": {"name": "mujoco", "model": str(write(tmp_path / name, text))}})
    assert env.action_space.shape == (joints,)


def test_a_task_holds_the_faces_of_a_cube_texture(tmp_path):
    write(tmp_path / "part.xml", '<mujoco><compiler texturedir="other"/></mujoco>')
    text = """<mujoco><include file="part.xml"/><compiler texturedir="skins"/>
      <asset><texture name="die" type="cube" fileup="up.png"/></asset>
      <worldbody><body><freejoint/><geom size="1"/></body></worldbody></mujoco>"""
    (tmp_path / "skins").mkdir()
    Image.new("RGB", (2, 2), (9, 8, 7)).save(tmp_path / "skins" / "up.png")
    options = Mujoco(name="mujoco", model=str(write(tmp_path / "die.xml", text)))
    options = with_files(options, tmp_path)
    shutil.rmtree(tmp_path / "skins")
    assert bytes([9, 8, 7]) in compiled(options).tex_data.tobytes()


def test_a_urdf_robot_finds_its_package_and_gets_motors_and_a_floor(tmp_path):
    write(tmp_path / "arm-main" / "meshes" / "tip.obj", PYRAMID.format(1))
    engine = {"name": "mujoco", "model": str(write(tmp_path / "arm-main/urdf/arm.urdf", URDF))}
    env = sage_sim.make({"engine": engine, "dt": 0.5})
    env.reset(seed=0)
    env.step([50.0])
    assert env.action_space.high == [50] and env.state["lift_1_strength"] == 1
    assert env.state["qvel[0]"] == pytest.approx(0.5 * 50 / env.state["tip_mass"])
    env = sage_sim.make({"engine": engine | {"free_base": True}, "dt": 0.5})
    env.reset(seed=0)
    assert env.state["qpos[2]"] == pytest.approx(0.2)
    env.step([0.0])
    assert env.state["qpos[2]"] == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ("model: nowhere.xml", "3: there is no file .*nowhere.xml"),
        ("model: bad.xml", "3: MuJoCo cannot compile .*bad.xml: .*'sise'.*line 2"),
        ("model: task.yaml", "3: MuJoCo cannot compile .*task.yaml"),
        ("model: still.xml", "3: the model has no joint"),
        ("model: leg.xml\n  keyframe: bend", '4: the model has no keyframe[\\s\\S]*mean "bent"'),
        ("model: leg.xml\n  free_base: true", "3: .*first body is fixed to the world"),
        ("model: leg.xml\n  files: nonsense", "4: cannot read the model's files"),
        ("model: leg.xml\ndt: 10 ms", r"\d: a dt of 0.01 s is not a whole number of the model's"),
        ("model: leg.xml\nvariables:\n  gyro: {value: 1}", '5: the task.s engine moves "gyro"'),
        ("model: leg.xml\nvariables:\n  qpos: {init: [1, 2]}", '5: "qpos" needs one size'),
        ("model: leg.xml\nvariables:\n  trunk_mass: -2", '5: "trunk_mass" must be more than 0'),
        ("model: leg.xml\nvariables:\n  trunk_force: 2", '5: "trunk_force" .*3'),
        ("model: leg.xml\nvariables:\n  qpos: {size: 2, init: 0}", '5: .*"qpos"'),
        ("model: leg.xml\nvariables:\n  trunk_mas: 2", '5: .*"trunk_mas"[\\s\\S]*"trunk_mass"'),
    ],
)
def test_a_bad_task_is_refused_with_its_line(tmp_path, keys, error):
    shutil.copy(FIXTURES / "models" / "leg.xml", tmp_path)
    write(tmp_path / "bad.xml", '<mujoco>\n<worldbody><geom sise="1"/></worldbody></mujoco>')
    write(tmp_path / "still.xml", "<mujoco/>")
    with pytest.raises(InputError, match=f"task.yaml:{error}"):
        sage_sim.make(write(tmp_path / "task.yaml", f"engine:\n  name: mujoco\n  {keys}"))


def test_check_lists_a_model_and_writes_a_task_that_runs(tmp_path):
    model = shutil.copy(FIXTURES / "models" / "leg.xml", tmp_path / "my: leg #1.xml")
    (tmp_path / "tasks").mkdir()
    file = tmp_path / "tasks" / "leg.yaml"
    offers = json.loads(sage("check", model, "--write", file, "--json").stdout)["offers"]
    assert offers["controls"] == {"ctrl[0]": "hip", "ctrl[1]": "knee"}
    assert offers["frictions"]["floor_friction"] == "0.7"
    env = sage_sim.make(file)
    assert env.reset(seed=0)[0][8] == -0.6 and env.observation_names[-1] == "gyro[2]"
    written, again = file.read_text(), sage("check", model, "--write", file)
    assert again.returncode == 2 and "it exists" in again.stderr and file.read_text() == written
    with pytest.raises(InputError, match="is a model, and a task is needed"):
        sage_sim.make(model)
