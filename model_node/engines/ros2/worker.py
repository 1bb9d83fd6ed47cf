"""The process that talks to a plant. It outlives the Model, so it can always stop the plant."""

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock

from model_node.engines.ros2.options import Ros2
from model_node.engines.ros2.variables import build_mapping, reset_request
from model_node.engines.ros2.worker_messages import HOLD, RESET, Command, Connect, Reading, Status
from sage_core.errors import InputError, RunError, in_words, printable
from sage_core.stop_signal import spin_guard
from sage_core.transport.ros2.discovery import discovery_advice, prepare_for_a_plant
from sage_core.transport.ros2.mapping import UnreadableMessage
from sage_core.transport.ros2.matching import qos_profile, why_unmatched
from sage_core.transport.ros2.name_lock import NameLock
from sage_core.transport.ros2.nodes import new_context, new_node
from sage_core.user_code import describe_exception

# A best-effort topic may lose one.
_SAFE_COPIES, _SAFE_GAP_SECONDS = 3, 0.01
_ACKNOWLEDGE_SECONDS = 0.3
_POLL_SECONDS = 0.05


class Worker:
    """A ROS node on the plant's topics. A second thread passes the plant's messages on."""

    def __init__(self, tell: Callable[[Reading | Status], None], given: Connect) -> None:
        self._tell, self._given = tell, given
        self._options = options = Ros2.parse(given.options)
        readers, self._writers = build_mapping(options, given.shapes, given.dt)
        prepare_for_a_plant(options.domain)
        self._locks = [_claim(topic) for topic in options.actions]
        self._node = node = new_node("/", f"sage_sim_{os.getpid()}", new_context([]))
        self._publishers = {
            name: node.create_publisher(self._writers[name].kind, name, qos_profile(topic.qos))
            for name, topic in options.actions.items()
        }
        self._subscriptions = [
            node.create_subscription(
                readers[name].kind,
                name,
                partial(self._on_message, name, readers[name]),
                qos_profile(topic.qos),
            )
            for name, topic in options.observations.items()
        ]
        self._sim_time: int | None = None
        if options.use_sim_time:
            node.create_subscription(Clock, "/clock", self._on_clock, qos_profile_sensor_data)
        self._readings: dict[str, Any] = {}
        self._reset_client: Any = None
        self._reset_request: Any = None
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._is_closing = False
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def connect(self, engine: Connection) -> None:
        give_up = time.monotonic() + self._options.wait
        while problems := self._problems():
            if time.monotonic() > give_up:
                waited = f"the plant was not found in {self._options.wait:g} s"
                advice = [] if self._sees_other_nodes() else [discovery_advice().rstrip(".")]
                raise RunError(f"{waited}: {'. '.join([*problems, *advice])}")
            if engine.poll(_POLL_SECONDS):  # It says nothing yet, unless by closing.
                raise EOFError
        ours = self._node.get_name()
        for topic in self._publishers:
            others = {each.node_name for each in self._node.get_publishers_info_by_topic(topic)}
            if rivals := sorted(map(printable, others - {ours})):
                text = f"{in_words(rivals)} also publishes {topic}, and sage-sim cannot stop that"
                self._tell(Status("plant", text))
        self._tell(Status("connected"))

    def serve(self, engine: Connection) -> None:
        """Until the engine's end of the socket closes."""
        is_driving = False
        while True:
            if not select.select([engine], [], [], self._given.patience if is_driving else None)[0]:
                self.send_safe()
                is_driving = False
                cause = f"the Model stood still for {self._given.patience:g} s"
                self._tell(Status("safe", f"{cause}, so the plant was sent the safe command"))
                continue
            message = engine.recv()
            if isinstance(message, Command):
                is_driving = True
                if message.values is not None and not select.select([engine], [], [], 0)[0]:
                    self._publish(message)  # Of those that have piled up, only the newest.
            elif message == HOLD:
                self.send_safe()
                is_driving = False
            elif message == RESET:
                self._reset_client.call_async(self._reset_request).add_done_callback(self._on_reset)

    def send_safe(self) -> None:
        """A topic is left out if it takes a reading that has never come."""
        safe = {
            name: self._readings.get(value) if isinstance(value, str) else value
            for name, value in self._given.safe.items()
        }
        for copy in range(_SAFE_COPIES):
            time.sleep(_SAFE_GAP_SECONDS if copy else 0)
            for topic, writer in self._writers.items():
                if all(_is_finite(safe[name]) for name in writer.variables):
                    self._publishers[topic].publish(writer.write(safe, self._stamp()))

    def close(self) -> None:
        self.send_safe()
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(Duration(nanoseconds=int(_ACKNOWLEDGE_SECONDS * 1e9)))
        for lock in self._locks:
            lock.close()
        self._is_closing = True
        self._executor.wake()
        self._listener.join(1.0)
        with spin_guard():  # Without this, the others believe the node alive for 20 seconds.
            self._node.destroy_node()
            self._node.context.try_shutdown()

    def _publish(self, command: Command) -> None:
        for topic, writer in self._writers.items():
            if writer.is_due(command.time):
                self._publishers[topic].publish(writer.write(command.values, self._stamp()))

    def _stamp(self) -> int:
        return (self._sim_time or 0) if self._options.use_sim_time else time.time_ns()

    def _problems(self) -> list[str]:
        endpoints = [*self._subscriptions, *self._publishers.values()]
        problems = [why_unmatched(self._node, endpoint) for endpoint in endpoints]
        if self._options.use_sim_time and self._sim_time is None:
            problems.append("use_sim_time is true, and nothing has come on /clock")
        problems.append(self._find_reset())
        return [problem for problem in problems if problem]

    def _sees_other_nodes(self) -> bool:
        """Whether any node is there that is not one of this run's own."""
        others = self._node.get_node_names_and_namespaces()
        return any(not f"{space}/{name}".lstrip("/").startswith("sage") for name, space in others)

    def _find_reset(self) -> str | None:
        """Why the service cannot be called yet."""
        if (reset := self._options.reset) is None:
            return None
        name = f"/{reset.service.lstrip('/')}"
        if self._reset_client is None:
            services = dict(self._node.get_service_names_and_types())
            if name not in services:
                near = get_close_matches(name, services, 1, 0.5)
                return f"nobody serves {name}" + (f" (there is {near[0]})" if near else "")
            theirs = services[name][0]
            if reset.type and reset.type.replace("/srv/", "/") != theirs.replace("/srv/", "/"):
                return f"{name} is a {theirs}, not a {reset.type}"
            kind, self._reset_request = reset_request(self._options, theirs)
            self._reset_client = self._node.create_client(kind, name)
        return None if self._reset_client.service_is_ready() else f"{name} does not answer"

    def _listen(self) -> None:
        try:
            while not self._is_closing:
                self._executor.spin_once()
        except Exception as error:
            self._tell(Status("failed", f"reading the plant failed: {describe_exception(error)}"))

    def _on_message(self, topic: str, reader: Any, message: Any) -> None:
        try:
            values = reader.read(message)
        except UnreadableMessage as problem:
            self._tell(Reading(topic, {}, str(problem)))
            return
        self._readings |= values
        self._tell(Reading(topic, values, reader.lacks))

    def _on_clock(self, message: Clock) -> None:
        self._sim_time = message.clock.sec * 1_000_000_000 + message.clock.nanosec

    def _on_reset(self, future: Any) -> None:
        response = future.result()
        if getattr(response, "success", True):
            self._tell(Status("was reset"))
            return
        why = getattr(response, "message", "") or getattr(response, "status_message", "")
        cause = f"the plant's reset failed: {printable(str(why)[:500]) or 'it gave no reason'}"
        self._tell(Status("failed", cause))


def _is_finite(value: float | None) -> bool:
    return value is not None and abs(value) < float("inf")


def _claim(topic: str) -> NameLock:
    try:
        return NameLock(f" plant {topic.lstrip('/')}")
    except OSError:
        raise RunError(f"another run on this computer is driving {topic}") from None


def main() -> None:
    engine, lock, worker = Connection(int(sys.argv[1])), threading.Lock(), None

    def tell(message: Reading | Status) -> None:
        with lock, suppress(OSError):
            engine.send(message)

    def interrupt(*_: object) -> None:
        raise RunError("the process that talks to the plant was told to stop")

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, interrupt)
    failure = ""
    try:
        worker = Worker(tell, engine.recv())
        worker.connect(engine)
        worker.serve(engine)
    except (EOFError, ConnectionError):
        pass
    except (InputError, RunError) as error:
        failure = str(error)
    except Exception as error:
        failure = f"talking to the plant failed: {describe_exception(error)}"
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    # Not in this thread: the engine may not be reading, and the safe command cannot wait.
    teller = threading.Thread(target=tell, args=(Status("failed", failure),), daemon=True)
    if failure:
        teller.start()
    if worker:
        worker.close()
    if failure:
        teller.join(1.0)
    os._exit(0)
