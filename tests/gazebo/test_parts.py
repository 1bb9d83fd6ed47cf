"""The links, sensors, topics and parameters of users' own worlds, against what physics says."""

import math
from contextlib import closing

import numpy as np
import pytest
from support import ROOT, make, run, sage, write

import sage_sim
from model_node.engines.gazebo import engine as gazebo_engine
from model_node.engines.gazebo.contents import read_contents
from model_node.loading.experiments import load
from model_node.loading.tasks import new_engine
from sage_core.errors import InputError, RunError
from sage_eval.profile.conditions import Choices, Conditions
from sage_eval.profile.terms import _world
from sage_sim.commands import doctor

pytestmark = pytest.mark.gazebo

STEP, DT = 0.005, 0.02
BOX = "<geometry><box><size>{}</size></box></geometry>"
SOLID = "<pose>{0}</pose>" + BOX.format("{1}")
GROUND = f"""
<model name="ground"><static>true</static><link name="floor">
  <collision name="c">{SOLID.format("0 0 -0.5 0 0 0", "20 20 1")}</collision>
</link></model>"""
SENSORS = """
<sensor name="imu" type="imu"><update_rate>50</update_rate>{}</sensor>
<sensor name="skin" type="contact">
  <contact><collision>c</collision><topic>touch</topic></contact>
</sensor>
<sensor name="alt" type="altimeter"/>
<sensor name="air" type="air_pressure"><air_pressure/></sensor>
<sensor name="gps" type="navsat"/>"""
NOISY = """<imu><angular_velocity>
  <x><noise type="gaussian"><stddev>0.1</stddev></noise></x>
</angular_velocity></imu>"""
CRATE = """
<model name="crate"><pose>0 0 5 0 0 0</pose><link name="body">
  <pose>0.1 0 0 0 0 0</pose>
  <inertial><mass>2</mass><inertia><ixx>0.5</ixx><iyy>0.5</iyy><izz>0.5</izz></inertia></inertial>
  <collision name="c">{box}</collision>{sensors}
</link></model>"""
TASK = """
dt: 20 ms
gazebo:
  world: world.sdf
  links:
    crate::body: {position: p, angles: a, quaternion: q, velocity: v, angular_velocity: w}
  sensors:
    crate::body::imu: {acceleration: accel, angular_velocity: gyro, quaternion: attitude}
    crate::body::skin: {touching: touch, force: load}
    crate::body::alt: {height: height, velocity: climb}
    crate::body::air: {pressure: pressure}
variables:
  u: {manipulable: {range: [-10, 10]}}
  p: {observable: true}
"""
SCANNER = """
<light name="sun" type="directional"><direction>1 0 -0.2</direction></light>
<scene><ambient>0 0 0</ambient><shadows>false</shadows></scene>
<model name="wall"><static>true</static><pose>2.05 0 0 0 0 0</pose><link name="wall">
  <visual name="v">{wall}<material><diffuse>1 0 0 1</diffuse></material></visual>
</link></model>
<model name="probe"><link name="body"><gravity>false</gravity>
  <sensor name="lidar" type="gpu_lidar"><update_rate>{rate}</update_rate><lidar>
    <scan><horizontal>
      <samples>3</samples><min_angle>-0.5</min_angle><max_angle>0.5</max_angle>
    </horizontal></scan>
    <range><min>0.1</min><max>8</max></range>{noise}
  </lidar></sensor>
  <sensor name="eye" type="camera"><update_rate>50</update_rate><topic>eye</topic>
    <camera><image><width>8</width><height>6</height></image></camera>
  </sensor>{more}
</link></model>"""
SCANNING = """
dt: 20 ms
gazebo:
  world: world.sdf
  links:
    probe::body: {position: p, velocity: v}
    wall::wall: {position: wall}
  sensors:
    probe::body::lidar: {ranges: scan}
    probe::body::eye: {image: view}
variables:
  u: {manipulable: {range: [-1, 1]}}
  v: {init: [1, 0, 0]}
  scan: {observable: true}
"""
WHEEL = """
<model name="mill">
  <link name="wheel"><inertial><mass>3</mass></inertial></link>
  <link name="base"/>
  <joint name="bolt" type="fixed"><parent>world</parent><child>base</child></joint>
  <joint name="axle" type="revolute"><parent>base</parent><child>wheel</child>
    <axis><xyz>0 0 1</xyz><limit>
      <effort>50</effort><velocity>20</velocity><lower>-9</lower><upper>9</upper>
    </limit></axis>
    <sensor name="cell" type="force_torque"><force_torque/></sensor>
  </joint>{}
</model>"""
TURNING = """
dt: 20 ms
gazebo:
  world: world.sdf
  joints:
    mill::axle: {position: x, velocity: v, target_velocity: u}
variables:
  u: {manipulable: {range: [-10, 10]}}
  x: {observable: true}
  v: {observable: true}
"""
MOTOR = """<plugin filename="gz-sim-joint-controller-system"
  name="gz::sim::systems::JointController"><joint_name>axle</joint_name><topic>/motor</topic>
</plugin>"""
COMMANDED = TURNING.replace(
    ", target_velocity: u}", "}\n  topics:\n    /motor: {type: gz.msgs.Double, data: u}"
)


def crate(imu=""):
    return GROUND + CRATE.format(box=BOX.format("1 1 1"), sensors=SENSORS.format(imu))


def scanner(rate=50, noise="", more=""):
    return SCANNER.format(wall=BOX.format("0.1 20 20"), rate=rate, noise=noise, more=more)


def world(folder, content, task, experiment="", step=STEP):
    physics = f"<physics type='ignored'><max_step_size>{step}</max_step_size></physics>"
    text = f"<sdf version='1.9'><world name='w'>{physics}{content}</world></sdf>"
    write(folder / "world.sdf", text)
    return closing(make(folder, task, experiment))


def value(env, name):
    state = env.unwrapped.state
    return state[name] if name in state else [v for k, v in state.items() if k[:-3] == name]


def wait(env, ticks, action=0.0):
    return np.array([env.step([action])[0] for _ in range(ticks)])


@pytest.fixture(scope="module")
def dropped(tmp_path_factory):
    with world(tmp_path_factory.mktemp("crate"), crate(), TASK) as env:
        yield env


def test_sensors_tell_a_fall_from_a_rest_in_every_episode(dropped):
    for _ in range(2):
        dropped.reset(options={"state": {"p": [0, 0, 1]}})
        for tick in range(3, 9):  # The first readings take two ticks.
            wait(dropped, 1)
            assert value(dropped, "v")[2] == pytest.approx(-9.8 * DT * tick)
            assert value(dropped, "climb") == pytest.approx(-9.8 * DT * tick)
        assert value(dropped, "accel") == pytest.approx([0, 0, 0], abs=1e-6)
        assert (value(dropped, "touch"), value(dropped, "load")) == (0, 0)
        high = value(dropped, "pressure")
        wait(dropped, 40)
        assert value(dropped, "accel") == pytest.approx([0, 0, 9.8], abs=0.05)
        assert value(dropped, "touch") == 1
        assert value(dropped, "load") == pytest.approx(2 * 9.8, rel=0.01)
        assert value(dropped, "height") == pytest.approx(value(dropped, "p")[2] - 5, abs=1e-3)
        assert value(dropped, "pressure") > high


def test_gravity_forces_and_torques_act_from_the_next_tick(dropped):
    dropped.reset()
    falling = value(dropped, "v")[2]
    dropped.unwrapped.intervene({"set": {"gravity": 2, "body_force": [4, 0, 0]}, "name": "a"})
    dropped.unwrapped.intervene({"set": {"body_torque": [0, 0, 1]}, "name": "b"})
    wait(dropped, 3)
    assert value(dropped, "v") == pytest.approx([2 * 3 * DT, 0, falling - 2 * 3 * DT], abs=1e-4)
    assert value(dropped, "w") == value(dropped, "gyro") == pytest.approx([0, 0, 2 * 3 * DT])
    assert value(dropped, "attitude") == pytest.approx(value(dropped, "q"), abs=1e-5)
    dropped.reset()
    falling = value(dropped, "v")[2]
    wait(dropped, 1)
    assert value(dropped, "v") == pytest.approx([2 * DT, 0, falling - 2 * DT], abs=1e-4)
    for name in "ab":
        dropped.unwrapped.intervene({"undo": name})
    wait(dropped, 1)
    assert value(dropped, "v") == pytest.approx([2 * DT, 0, falling - 11.8 * DT], abs=1e-4)


def test_a_free_model_can_be_placed_and_thrown(dropped):
    dropped.reset(options={"state": {"a": [0, 0, 1]}})
    assert value(dropped, "p")[:2] == pytest.approx([0.1, 0])
    assert value(dropped, "q") == pytest.approx([math.cos(0.5), 0, 0, math.sin(0.5)])
    dropped.unwrapped.intervene({"set": {"p": [1, 2, 9], "v": [3, 0, 0]}})
    wait(dropped, 2)
    assert value(dropped, "p")[:2] == pytest.approx([1 + 3 * 2 * DT, 2], abs=1e-5)
    assert value(dropped, "a") == pytest.approx([0, 0, 1])


def test_a_new_process_takes_over_with_the_same_parameters(tmp_path, monkeypatch):
    monkeypatch.setattr(gazebo_engine, "_MOST_LOADS", 1)
    task = TASK.replace("  p: {", "  gravity: 1\n  p: {")
    with world(tmp_path, crate(), task) as env:
        falls = [(env.reset(), wait(env, 5), value(env, "v")[2])[2] for _ in range(2)]
    assert falls[0] == falls[1] and -0.2 < falls[0] < -0.1


def test_an_imus_own_noise_follows_the_seed_and_its_factor(tmp_path):
    task = TASK.replace("p: {obs", "gyro: {obs")

    def readings(env, seed):
        env.reset(seed=seed)
        return wait(env, 30)[:, 0]

    with world(tmp_path, crate(NOISY), task) as env:
        first = readings(env, 1)
        assert 0.06 < first.std() < 0.14
        assert (readings(env, 2) != first).all() and (readings(env, 1) == first).all()
    with world(tmp_path, crate(NOISY), task + "  imu_noise: 3") as env:
        assert readings(env, 1) == pytest.approx(3 * first, abs=1e-6)


def test_a_lidar_and_a_camera_show_the_end_of_each_tick(tmp_path):
    with world(tmp_path, scanner(), SCANNING + "  view: {observable: true}") as env:
        env.reset()
        for _ in range(10):
            picture = env.step([0])[0]["view"]
            gap = 2 - value(env, "p")[0]
            assert value(env, "scan")[1] == pytest.approx(gap, abs=0.002)
        assert value(env, "scan")[0] == pytest.approx(gap / math.cos(0.5), rel=0.01)
        red, green, _ = picture[3, 4].tolist()
        assert picture.shape == (6, 8, 3) and red > green + 100
        env.unwrapped.intervene({"set": {"sun_intensity": 0.1}})
        assert env.step([0])[0]["view"][3, 4, 0] < red - 50
        env.unwrapped.intervene({"set": {"wall": [50, 0, 0]}})
        env.step([0])
        assert value(env, "scan") == [8, 8, 8]


@pytest.mark.parametrize(("rate", "fresh"), [(0, 25), (30, 15)])
def test_a_lidar_keeps_its_own_rate_and_repeats_with_its_noise(tmp_path, rate, fresh):
    noise = "<noise><type>gaussian</type><stddev>0.05</stddev></noise>"
    step = 0.001 if rate else 0.01
    with world(tmp_path, scanner(rate, noise), SCANNING, step=step) as env:
        first, again = ([env.reset(seed=1)[0], *wait(env, 25)] for _ in range(2))
    assert np.array_equal(first, again)
    assert np.diff(first, axis=0).any(axis=1).sum() == fresh
    assert 0.03 < np.std(np.array(first)[:, 0] - np.array(first)[:, 2]) < 0.12


def test_noise_from_two_systems_is_recorded_so_that_the_run_verifies(tmp_path):
    noise = "<noise><type>gaussian</type><stddev>0.05</stddev></noise>"
    content = scanner(50, noise, f'<sensor name="imu" type="imu">{NOISY}</sensor>')
    task = SCANNING.replace("::eye: {image: view}", "::imu: {angular_velocity: gyro}")
    with world(tmp_path, content, task) as env:
        assert "repeat" in new_engine(load(tmp_path / "task.yaml")[0].task).cannot
        env.close()
    experiment = "{task: task.yaml, clock: lockstep, stop: {ticks: 10}}"
    run(tmp_path, experiment, "--transport", "inproc")
    assert sage("replay", tmp_path / "out", "--verify").returncode == 0


def test_a_joints_limits_can_change(tmp_path):
    with world(tmp_path, WHEEL.format(""), TURNING) as env:
        for state, wanted in [
            ({}, (None, 8)),
            ({"axle_effort_limit": 5}, (None, 5 * 10 * DT)),
            ({"axle_velocity_limit": 2}, (None, 2)),
            ({"axle_limits": [-1, 0.3]}, (0.3, 0)),
            ({}, (None, 8)),
        ]:
            env.reset(seed=0, options={"state": state})
            position, velocity = wait(env, 10, 8)[-1]
            assert velocity == pytest.approx(wanted[1], abs=0.05), state
            assert wanted[0] in (None, round(float(position), 1))


def test_a_topic_commands_the_worlds_own_plugin_within_the_tick(tmp_path):
    task = COMMANDED.replace("  topics:", "  sensors: {mill::axle::cell: {force: f}}\n  topics:")
    with world(tmp_path, WHEEL.format(MOTOR), task) as env:
        env.reset()
        assert [wait(env, 1, u)[0, 1] for u in (0.5, 0, -0.5)] == pytest.approx([0.5, 0, -0.5])
        assert abs(value(env, "f")[2]) == pytest.approx(3 * 9.8)
    deaf = pytest.raises(RunError, match='listens for gz.msgs.Double on "/motr"')
    with world(tmp_path, WHEEL.format(MOTOR), COMMANDED.replace("/motor", "/motr")) as env, deaf:
        env.reset()


def test_an_included_model_brings_its_sensors_and_meshes(tmp_path):
    import trimesh

    visual = """<visual name="v"><geometry><mesh>
        <uri>model://box/hull.stl</uri><scale>1 2 3</scale></mesh></geometry></visual>"""
    model = CRATE.format(box=BOX.format("1 1 1"), sensors=SENSORS.format("") + visual)
    write(tmp_path / "box" / "model.sdf", f"<sdf version='1.9'>{model}</sdf>")
    config = "<model><name>box</name><sdf version='1.9'>model.sdf</sdf></model>"
    write(tmp_path / "box" / "model.config", config)
    trimesh.creation.box().export(tmp_path / "box" / "hull.stl")
    includes = "".join(
        f"<include><uri>model://box</uri><name>{name}</name><pose>{place} 0 0 0</pose></include>"
        for name, place in [("other", "3 0 0.5"), ("crate", "0 0 1")]
    )
    with world(tmp_path, GROUND + includes, TASK) as env:
        env.reset()
        wait(env, 5)
        assert value(env, "touch") == 0  # The other one has landed, and shares the topic.
        wait(env, 25)
        assert value(env, "touch") == 1 and value(env, "crate_body_force") == [0, 0, 0]
    shapes = new_engine(load(tmp_path / "task.yaml")[0].task).shapes()
    assert [geom.kind for geom in shapes.geoms] == ["mesh", "mesh", "box"]
    (mesh,) = shapes.meshes
    assert np.frombuffer(mesh.vertices, np.float32).reshape(-1, 3).max(0).tolist() == [0.5, 1, 1.5]
    assert shapes.bodies[shapes.follow].name == "crate::body"


def test_a_model_from_fuel_is_read_from_its_cache(tmp_path, monkeypatch):
    """Only the parser runs, which reaches no network."""
    monkeypatch.setenv("GZ_FUEL_CACHE_PATH", str(tmp_path))
    for version, name in [("2", "old"), ("10", "new")]:
        folder = tmp_path / "fuel.invalid" / "someone" / "models" / "cart" / version
        model = f"<model name='cart'><link name='{name}'/></model>"
        write(folder / "model.sdf", f"<sdf version='1.9'>{model}</sdf>")
        write(folder / "model.config", "<model><sdf version='1.9'>model.sdf</sdf></model>")
    text = f"<sdf version='1.9'><world name='w'>{FUEL}</world></sdf>"
    assert list(read_contents(text, None, []).links) == ["cart::new"]


def test_a_released_task_keeps_its_own_variable_of_a_parameters_name(tmp_path):
    task = TURNING + "  gravity: -3\n  wheel_force: {value: gravity * u}"
    with world(tmp_path, WHEEL.format(""), task) as env:
        env.reset()
        assert (value(env, "gravity"), value(env, "world_gravity")) == (-3, 9.8)
        assert value(env, "world_wheel_force") == [0, 0, 0]


def test_a_released_profile_of_a_gazebo_task_stays_comparable(tmp_path):
    def terms(gravity):
        text = f"task: {{name: cartpole-gazebo, params: {{gravity: {gravity}}}}}"
        file = write(tmp_path / "experiment.yaml", text)
        return _world(Conditions("standard", Choices(str(file))))["task"]

    released = {"motor", "push", "force", "x", "v", "theta", "omega"}
    assert terms(9.8)["variables"].keys() == released
    assert terms(9.8)["gazebo"].keys() == {"world", "sdf", "joints"}
    assert terms(3)["variables"].keys() == released | {"gravity"}


def test_a_gazebo_with_few_bindings_still_moves_joints(tmp_path, monkeypatch):
    python = write(
        tmp_path / "few" / "python",
        f'#!/bin/sh\nPYTHONPATH={tmp_path}/few exec {gazebo_engine.gazebo_python()} "$@"',
    )
    python.chmod(0o755)
    write(tmp_path / "few" / "sdformat.py", "raise ModuleNotFoundError(name='sdformat')")
    assert doctor._gazebo_remedy() is None
    for module in ("engine", "contents"):
        monkeypatch.setattr(f"model_node.engines.gazebo.{module}.gazebo_python", lambda: python)
    with world(tmp_path, WHEEL.format(""), TURNING) as env:
        env.reset()
        assert wait(env, 1, 0.5)[0, 1] == pytest.approx(0.5)
    with pytest.raises(InputError, match='no "sdformat".*conda-forge .* sdformat-python'):
        sage_sim.make(ROOT / "tasks" / "rover.yaml")
    assert doctor._gazebo_remedy().startswith("Only joints work")


TWINS = '<sensor name="twin" type="camera"><topic>/eye</topic><camera/></sensor>'
BULLET = """<plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics">
  <engine><filename>gz-physics-bullet-featherstone-plugin</filename></engine></plugin>"""
FUEL = "<include><uri>https://fuel.invalid/1.0/someone/models/Cart</uri></include>"


@pytest.mark.parametrize(
    ("content", "task", "entry", "error"),
    [
        (crate(), TASK.replace("body: {", "bdy: {"), "", '(?s)task.yaml:5: .*mean "crate::body"'),
        (crate(), TASK.replace("::alt", "::gps"), "", "task.yaml:9: .*type navsat"),
        (crate(), TASK.replace("{height:", "{hight:"), "", 'task.yaml:9: .*has no "hight"'),
        (crate(), TASK.replace(": climb", ": p"), "", '"p" already stands for the position'),
        (crate(), TASK + "  gyro: {init: 1}", "", 'only Gazebo can move "gyro"'),
        (crate(), TASK + "  gyro: {size: 2}", "", '"gyro" must be a list of 3'),
        (crate(), TASK + "  imu_noise: 2", "", 'no parameter "imu_noise"'),
        (crate(), TASK, "set: {gyro: 1}", 'engine can move "gyro"'),
        (crate().replace("n>c</", "n>d</"), TASK, "", "its link has no collision d"),
        (crate().replace(">50<", ">2000<"), TASK, "", "update_rate is above 1000"),
        (crate(NOISY), TASK, "set: {imu_noise: 2}", "only as it loads the world"),
        (crate(NOISY), TASK, "define: {imu_noise: 2}", "only as it loads the world"),
        (crate(NOISY), TASK + "  imu_noise: {value: u}", "", "only as it loads the world"),
        (crate(NOISY), TASK + "  imu_noise: -1", "", "imu_noise"),
        (crate() + BULLET, TASK, "set: {gravity: 1}", 'no variable "gravity"'),
        (WHEEL.format(""), TURNING, "set: {base_force: 1}", 'no variable "base_force"'),
        (crate() + FUEL, TASK, "", "task.yaml:3: .*gz fuel download"),
        (scanner(more=TWINS), SCANNING, "", '"probe::body::twin" publishes on its topic too'),
        (WHEEL.format(MOTOR), TURNING, "", "task.yaml:5: the plugin .*JointController drives"),
        (WHEEL.format(MOTOR), COMMANDED.replace("data:", "date:"), "", 'Double has no "date"'),
        (WHEEL.format(MOTOR), COMMANDED.replace("Double", "Dbl"), "", "Gazebo has no message"),
        (
            WHEEL.format(""),
            TURNING.replace("  joints:", "  links: {mill::wheel: {position: p}}\n  joints:"),
            "set: {p: 1}",
            'engine can move "p"',
        ),
    ],
    ids=lambda each: each[-24:] if "\n" not in each else "",
)
def test_what_cannot_take_effect_is_refused_before_gazebo_starts(
    tmp_path, content, task, entry, error
):
    with pytest.raises(InputError, match=error):
        world(tmp_path, content, task, f"schedule: [{{{entry}}}]" if entry else "")
