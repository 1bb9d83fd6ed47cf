"""A ROS 2 that is installed and does not work is found out before a run relies on it."""

import json
import socket

import pytest
from support import sage, write

pytestmark = pytest.mark.ros2

EXPERIMENT = "{task: cartpole, clock: lockstep, stop: {episodes: 1}}"


@pytest.fixture
def run(tmp_path):
    file = write(tmp_path / "e.yaml", EXPERIMENT)
    return lambda *flags: sage("run", file, "--out", tmp_path / "out", "--json", *flags)


@pytest.mark.heavy
def test_with_a_missing_middleware_auto_takes_zeromq_and_says_why(run, monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_missing_cpp")
    done = run()
    assert done.returncode == 0 and json.loads(done.stdout)["transport"] == "zmq"
    assert "it does not load (with RMW_IMPLEMENTATION=rmw_missing_cpp" in done.stderr


@pytest.mark.parametrize(
    ("module", "flags"),
    [("rclpy", ["--transport", "ros2"]), ("sensor_msgs", ["--listen", "ros2://never_started"])],
)
def test_a_ros_that_was_asked_for_fails_with_its_cause(run, tmp_path, monkeypatch, module, flags):
    broken = 'raise ImportError("version GLIBCXX_3.4.30 not found\\nSee the manual.")'
    write(tmp_path / "site" / module / "__init__.py", broken)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    done = run(*flags)
    assert done.returncode == 2 and not (tmp_path / "out").exists()
    assert "ROS 2 was asked for, but it does not load" in done.stderr
    assert "GLIBCXX_3.4.30 not found" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.heavy
def test_where_nodes_never_meet_auto_takes_zeromq_and_the_doctor_agrees(run, monkeypatch):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent_server:
        silent_server.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ROS_DISCOVERY_SERVER", f"127.0.0.1:{silent_server.getsockname()[1]}")
        done, doctor = run(), json.loads(sage("doctor", "--json").stdout)["parts"]["ros2"]
    assert done.returncode == 0 and json.loads(done.stdout)["transport"] == "zmq"
    assert "did not find each other" in done.stderr and "ROS_DISCOVERY_SERVER" in done.stderr
    assert not doctor["present"] and "did not find each other" in doctor["remedy"]


@pytest.mark.heavy
def test_a_private_run_that_others_may_reach_says_so(run, monkeypatch):
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.1")
    done = run()
    assert done.returncode == 0 and json.loads(done.stdout)["transport"] == "ros2"
    assert "ROS_STATIC_PEERS is set, so other machines may" in done.stderr
