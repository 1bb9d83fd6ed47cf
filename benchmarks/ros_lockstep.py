"""Lockstep over ROS 2, against a bare rclpy echo of the same two JointStates.

Ours is a whole run of the cart-pole, with its Controller, View and recording, stepped through
`agent_sdk.connect`. The echo is measured under each way that rclpy offers to wait for a message.
Against the bare wait set, which we use too, it gives the CPU time of all processes, and the rates
on one core.
"""

import importlib.util
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import rclpy
from comparison import Measure, compare, rate
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from runs import cpu_seconds_of, on_one_core
from sensor_msgs.msg import JointState

import agent_sdk
from sage_core.transport.ros2.discovery import prepare_discovery
from sage_core.transport.ros2.joint_state_bytes import OBSERVATION_TAIL
from sage_core.transport.ros2.poller import Poller

STEPS = 2000
NAME = f"sage_private_benchmark_{os.getpid()}"
EXPERIMENT = "{task: cartpole, clock: lockstep, agents: [{external: true}]}"
SENSES = ["x", "v", "theta", "omega", *OBSERVATION_TAIL]


class EchoEnd:
    def __init__(self, waiting: str, namespace: str, reads: str, writes: str) -> None:
        self.node = rclpy.create_node(writes, namespace=namespace)
        self.publisher = self.node.create_publisher(JointState, writes, 10)
        self._heard: list[JointState] = []
        subscription = self.node.create_subscription(JointState, reads, self._heard.append, 10)
        self._spin: Callable[[float], object]
        if waiting == "wait set":
            poller = Poller(self.node)
            poller.read(subscription, self._heard.append)
            self._spin = poller.poll
        else:
            executor = SingleThreadedExecutor() if waiting == "rclpy.spin" else events_executor()
            executor.add_node(self.node)
            self._spin = executor.spin_once

    def hears(self, seconds: float) -> bool:
        self._spin(seconds)
        return bool(self._heard and self._heard.pop())


def events_executor() -> rclpy.executors.Executor:
    from rclpy.experimental import EventsExecutor  # Not in Humble.

    return EventsExecutor()


def answer_echoes(waiting: str, namespace: str) -> None:
    end, parent = EchoEnd(waiting, namespace, "action", "observation"), os.getppid()
    observation = JointState(name=SENSES, position=[0.5] * len(SENSES))
    while os.getppid() == parent:
        if end.hears(1.0):
            end.publisher.publish(observation)


@contextmanager
def running(*arguments: str | Path) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen([sys.executable, *arguments], stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def echo(waiting: str, namespace: str) -> Iterator[Measure]:
    end = EchoEnd(waiting, namespace, "observation", "action")
    action = JointState(name=["push"], position=[1.0])

    def round_trips() -> None:
        for _ in range(STEPS):
            end.publisher.publish(action)
            while not end.hears(1.0):
                pass

    with running(__file__, waiting, namespace):
        while not end.hears(0.5):
            end.publisher.publish(action)
        while end.hears(0.5):
            pass
        yield lambda: rate(round_trips, STEPS)


@contextmanager
def cartpole() -> Iterator[Measure]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "lockstep.yaml")
        file.write_text(EXPERIMENT)
        address = f"ros2://{NAME}_{secrets.token_hex(2)}"
        flags = ("--listen", address, "--out", f"{folder}/out")
        with (
            running("-m", "sage_sim", "run", file, *flags),
            closing(agent_sdk.connect(address)) as env,
        ):

            def steps() -> None:
                seen, _ = env.reset()
                for _ in range(STEPS):
                    seen, _, terminated, truncated, _ = env.step(int(seen[2] + seen[3] > 0))
                    if terminated or truncated:
                        seen, _ = env.reset()

            yield lambda: rate(steps, STEPS)


def cpu_microseconds(measure: Measure) -> float:
    return 1e6 * cpu_seconds_of(measure) / STEPS


def main() -> None:
    title, unit = "Lockstep over ROS 2, against an echo on", "round trips/s"
    executors = ["rclpy.spin"]
    if importlib.util.find_spec("rclpy.experimental"):
        executors.append("EventsExecutor")
    with cartpole() as ours:
        for number, waiting in enumerate(executors):
            with echo(waiting, f"{NAME}_echo_{number}") as peer:
                compare(f"{title} {waiting}", ours, peer, unit)
        with echo("wait set", f"{NAME}_echo") as peer:
            compare(f"{title} the wait set", ours, peer, unit, at_least=0.75, rounds=15)
            own, other = (partial(cpu_microseconds, each) for each in (ours, peer))
            compare(f"{title} the wait set, CPU time", own, other, "µs per round trip")
    with on_one_core(), cartpole() as ours, echo("wait set", f"{NAME}_one_core") as peer:
        compare(f"{title} the wait set, on one core", ours, peer, unit)


if __name__ == "__main__":
    prepare_discovery(private=True)
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    if sys.argv[1:]:
        answer_echoes(*sys.argv[1:])
    else:
        main()
