"""Whole runs, seen and steered by a ROS node that knows only the manual."""

import subprocess
import sys

import pytest
from support import PATIENCE, ROOT, episodes, write

import agent_sdk

pytestmark = pytest.mark.ros2

COUNTER = """
    dt: 0.1
    max_steps: 5
    reward: push
    variables:
      gain: 1
      speed: 7
      offsets: [0, 0]
      push: {manipulable: {range: [-1, 1]}}
      x: {next: x + gain * push, observable: true}
      secret: {init: 42}
"""


@pytest.mark.heavy
def test_a_plain_node_plays_injects_and_follows_the_clock(live, probe, name, tmp_path):
    from rclpy.parameter import Parameter
    from ros2.probe import LATCHED, Player, by_name, seconds
    from sensor_msgs.msg import JointState
    from std_msgs.msg import String

    run = live(
        f"""
        task: {write(tmp_path / "counter.yaml", COUNTER)}
        clock: lockstep
        agents: [{{name: plain-node, external: true}}]
        stop: {{episodes: 2}}
        """,
        *("--transport", "ros2", "--listen", f"ros2://{name}"),
    )
    events = probe.listen_for_json("events", LATCHED)
    states = probe.listen(JointState, "state")
    player = Player(probe, "plain_node")
    first = player.reset()
    assert "secret" not in first.name
    assert by_name(player.step(first, push=0.5))["x"] == 0.5

    assert probe.until(lambda: states and seconds(states[-1].header.stamp) == 0.1)
    assert by_name(states[-1])["secret"] == 42
    # Other tests' runs drive /clock as well, so look for this run's time among theirs.
    probe.node.set_parameters([Parameter("use_sim_time", value=True)])
    probe.until(lambda: probe.node.get_clock().now().nanoseconds == 100_000_000)

    inject = probe.publisher(String, "inject")
    inject.publish(String(data="hide: [velocty]"))
    inject.publish(String(data="invert: [push]"))
    probe.until(lambda: any(event["kind"] == "armed" for event in events))
    assert any(event["kind"] == "refused" and "velocty" in event["text"] for event in events)
    assert by_name(player.step(push=0.25))["x"] == 0.25
    assert by_name(player.step(push=9))["tick"] == 3

    player.step(push=0)
    last = player.step(push=0)
    assert by_name(last)["truncated"] == 1
    again = player.reset()
    player.send(["push"], [1.0], answering=last)
    observation = player.step(again, push=0)
    assert [by_name(observation)[key] for key in ("episode", "tick", "x")] == [1, 1, 0]
    for _ in range(4):
        observation = player.step(observation, push=0)

    assert run.wait() == 0
    probe.until(lambda: events[-1]["kind"] == "ended")
    assert [event["text"] for event in events if event["kind"] == "fired"] == ["invert push"]
    assert events[-1]["summary"]["episodes"] == 2
    counts = run.summary["agents"]["plain-node"]
    assert (counts["refused"], counts["dropped"]) == (1, 1)
    assert float(episodes(run.folder)[0]["return"]) == by_name(last)["return"]


@pytest.mark.heavy
def test_parameters_services_diagnostics_and_markers(live, probe, name, tmp_path):
    from diagnostic_msgs.msg import DiagnosticArray
    from ros2.probe import LATCHED, by_name, seconds
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import JointState
    from std_msgs.msg import String
    from visualization_msgs.msg import MarkerArray

    run = live(
        f"task: {write(tmp_path / 'counter.yaml', COUNTER)}",
        *("--transport", "ros2", "--ros-args", "-r", f"__ns:=/{name}", "-p", "speed:=2"),
    )
    events = probe.listen_for_json("events", LATCHED)
    states, clock = probe.listen(JointState, "state"), probe.listen(Clock, "clock")
    reports, drawings = (
        probe.listen(DiagnosticArray, "diagnostics"),
        probe.listen(MarkerArray, "markers"),
    )
    probe.until(lambda: states and clock and drawings)
    nodes = {(each, f"/{name}") for each in ("model", "controller", "view")}
    probe.until(lambda: nodes <= set(probe.node.get_node_names_and_namespaces()))
    assert "secret" in {marker.text for marker in drawings[-1].markers}
    probe.until(lambda: reports and reports[-1].status[1].message == "connected")
    assert {each.key: each.value for each in reports[-1].status[0].values}["speed"] == "2.0"

    assert [probe.get_parameter(each) for each in ("gain", "task.speed")] == [1, 7]
    probe.until(lambda: probe.get_parameter("speed") == 2)
    for key, value in (("gain", 3), ("offsets", [1.0, 2.0]), ("task.speed", 8.5), ("speed", 4)):
        assert probe.set_parameter(key, value).successful
    for key, value in (("gain", "much"), ("gain", float("inf")), ("offsets", 1), ("speed", 0)):
        assert f"{key} must be" in probe.set_parameter(key, value).reason
    assert not probe.set_parameter("secret", 1).successful
    wanted = {"gain": 3, "offsets[1]": 2, "speed": 8.5}
    probe.until(lambda: wanted.items() <= by_name(states[-1]).items())
    probe.until(lambda: any(event["kind"] == "speed" for event in events))
    assert sum(event.get("source") == "live: ROS parameter" for event in events) == 3
    probe.publisher(String, "inject").publish(String(data="set: {gain: 5}"))
    probe.until(lambda: probe.get_parameter("gain") == 5)

    assert probe.call("pause").success
    paused_at = probe.until(lambda: [e["time"] for e in events if e["kind"] == "paused"])[0]
    # A paused world's clock is repeated, which shows that it stands still.
    probe.until(lambda: [seconds(c.clock) for c in clock[-3:]] == pytest.approx([paused_at] * 3))
    assert probe.call("step").success
    stepped = pytest.approx([paused_at + 0.1] * 2)
    probe.until(lambda: [seconds(c.clock) for c in clock[-2:]] == stepped)
    assert probe.call("resume").success
    probe.until(lambda: seconds(clock[-1].clock) > paused_at + 0.5)

    assert run.interrupt() == 0
    verified = subprocess.run([sys.executable, "-m", "sage_sim", "replay", run.folder, "--verify"])
    assert verified.returncode == 0


@pytest.mark.heavy
def test_the_example_agent_balances_the_pole(live, name):
    run = live(
        "{task: cartpole, clock: lockstep, agents: [{external: true}], stop: {ticks: 510}}",
        *("--transport", "ros2", "--listen", f"ros2://{name}"),
    )
    example = [sys.executable, ROOT / "examples" / "ros_agent.py"]
    namespace = ["--ros-args", "-r", f"__ns:=/{name}/agents/agent"]
    subprocess.run([*example, *namespace], timeout=PATIENCE, check=True)
    assert run.wait() == 0
    assert [float(row["return"]) for row in episodes(run.folder)] == [500, 10]


@pytest.mark.heavy
def test_the_strict_form_keeps_agents_off_ros_and_a_private_run_off_the_global_clock(live, probe):
    run = live(
        "{task: cartpole, clock: lockstep, agents: [{external: true}], stop: {ticks: 1}}",
        *("--transport", "ros2", "--listen", "tcp://127.0.0.1:0"),
    )
    env = agent_sdk.connect(run.address, timeout=PATIENCE)
    namespace = (run.folder / "control.address").read_text().removeprefix("ros2:/")

    def published():
        if ("controller", namespace) not in probe.node.get_node_names_and_namespaces():
            return set()
        return dict(
            probe.node.get_publisher_names_and_types_by_node("controller", namespace)
        ).keys()

    probe.until(lambda: f"{namespace}/events" in published())
    assert f"{namespace}/clock" in published()
    assert not published() & {"/clock", "/diagnostics"}
    topics = [topic for topic, _ in probe.node.get_topic_names_and_types()]
    assert not [topic for topic in topics if topic.startswith(f"{namespace}/agents")]
    env.reset()
    env.step(0)
    env.close()
    assert run.wait() == 0
