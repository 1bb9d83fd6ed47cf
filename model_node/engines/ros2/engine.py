"""Move a task's variables with the messages of an outside plant."""

import math
import select
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from model_node.engines.interface import Plant
from model_node.engines.ros2.options import Ros2
from model_node.engines.ros2.variables import VariableShapes, map_variables, safe_command, titles
from model_node.engines.ros2.worker_messages import HOLD, RESET, Command, Connect, Reading, Status
from sage_core.errors import RunError, require
from sage_core.posix import require_posix
from sage_core.schema.task import Task
from sage_core.schema.topics import Topic
from sage_core.variable_names import title_of

# Not "-m": that would put the working folder first on the path, to shadow our imports.
_START = "import sys; sys.path[:1] = []; from model_node.engines.ros2.worker import main; main()"
# No time limit is shorter than so many ticks, or periods of a topic.
_PERIODS = 3
_CLOSING_SECONDS = 4.0
_RESCUE_SECONDS = 15.0
_MOST_AT_ONCE = 1000


class RosEngine(Plant):
    """A plant on ROS 2 topics. A worker process holds them, so the Model never waits for ROS."""

    Options = Ros2

    def __init__(self, options: Ros2, task: Task) -> None:
        self._shapes, self._dt = VariableShapes.of(task), task.dt
        mapped = map_variables(options, task, self._shapes)
        self._options = options = options.model_copy(update={"mapped": mapped})
        self._safe = safe_command(options, task, self._shapes)
        self.reads, self.writes = titles(mapped.actions), titles(mapped.observations)
        self.agent_timeout = max(options.agent_timeout, _PERIODS * task.dt)
        self._topics = {name: t for t, names in mapped.observations.items() for name in names}
        self._timeouts = {name: self._timeout(t) for name, t in options.observations.items()}
        self._each_tick = {
            name
            for name, topic in options.observations.items()
            if self._timeouts[name] < math.inf and (topic.rate or math.inf) * task.dt > 0.999
        }
        self._ranges = {name: task.variables[title_of(name)].range for name in self._topics}
        self._worker: subprocess.Popen[bytes] | None = None
        self._values: dict[str, Any] = {}

    @classmethod
    def from_options(cls, options: Ros2, task: Task, folder: Path) -> "RosEngine":
        return cls(options, task)

    def describe(self) -> dict[str, Any]:
        return {"engine": self._options.plain()}

    def stand_in_values(self) -> Sequence[Any]:
        values = {name: sum(span) / 2 if span else 0.0 for name, span in self._ranges.items()}
        images = {name: np.zeros(shape, np.uint8) for name, shape in self._shapes.images.items()}
        return self._in_order(values | images)

    def connect(self) -> None:
        require_posix("a ROS 2 plant")
        require("rclpy", "ros2")
        ours, theirs = socket.socketpair()
        with theirs:
            self._worker = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # What kills the Model's process group must spare it.
            )
        self._socket = Connection(ours.detach())
        self._is_connected = self._is_preparing = False
        self._heard: dict[str, float] = {}
        self._problems: dict[str, str] = {}
        self._unheard, self._events = set(self._each_tick), list[Status]()
        self._asked_at = self._excused_at = self._settled_at = 0.0
        options = self._options.plain()
        self._say(Connect(options, self._shapes, self._dt, self._safe, self.agent_timeout))

    def start(self) -> None:
        if self._worker is None:
            super().start()

    def close(self) -> None:
        """The worker sends the safe command as its socket closes."""
        worker, self._worker = self._worker, None
        if worker is None:
            return
        self._socket.close()
        try:
            worker.wait(_CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            worker.kill()
            worker.wait()

    def listen(self, timeout: float) -> Sequence[tuple[str, str]]:
        for _ in range(_MOST_AT_ONCE):
            if not select.select([self._socket], [], [], max(timeout, 0.0))[0]:
                break
            timeout = 0.0
            try:
                self._take(self._socket.recv())
            except (EOFError, OSError):
                cause = "the process that talks to the plant died"
                if self._is_connected and not self._stop_through_a_new_worker():
                    cause += ", and the plant may not have been stopped"
                raise RunError(cause) from None
        events, self._events = self._events, []
        return events

    @property
    def has_news(self) -> bool:
        return bool(self._each_tick) and not self._unheard

    def prepare(self) -> bool:
        now, reset = time.monotonic(), self._options.reset
        if not self._is_connected:
            return False
        if not self._is_preparing:
            self._is_preparing, self._asked_at = True, now
            self._settled_at = math.inf if reset else now
            if reset:
                self._say(RESET)
        if reset and self._settled_at == math.inf and now - self._asked_at > reset.timeout:
            raise RunError(f"the plant's {reset.service} did not answer in {reset.timeout:g} s")
        for name, topic in self._topics.items():
            lasts = self._timeouts[topic] == math.inf
            if self._heard.get(name, -math.inf) <= (-math.inf if lasts else self._settled_at):
                limit = max(self._options.wait, 0 if lasts else self._timeouts[topic])
                if now - self._settled_at > limit:
                    raise self._silence(name, limit)
                return False
        return True

    def excuse(self) -> None:
        self._excused_at = time.monotonic()

    def check_heard(self) -> None:
        now = time.monotonic()
        for name, topic in self._topics.items():
            if now - max(self._heard[name], self._excused_at) > self._timeouts[topic]:
                raise self._silence(name, self._timeouts[topic])

    def reset(self, seed: int, /, *values: Any) -> Sequence[Any]:
        self._is_preparing = False
        return self.step(*values)

    def step(self, /, *values: Any) -> Sequence[Any]:
        self.given, self._unheard = values, set(self._each_tick)
        return self._in_order(self._values)

    def send(self, values: Sequence[Any] | None, time: float) -> None:
        command: dict[str, float] | None = None
        if values is not None:
            command = {}
            for title, value in zip(self.reads, values, strict=True):
                numbers = value if isinstance(value, tuple) else (value,)
                command |= dict(zip(self._shapes.numbers[title], numbers, strict=True))
            for name, number in command.items():
                if not math.isfinite(number):
                    raise RunError(f"{name} is {number}, which cannot be sent to the plant")
        self._say(Command(command, time))

    def hold(self) -> None:
        if self._worker and self._is_connected:
            self._say(HOLD)

    def _stop_through_a_new_worker(self) -> bool:
        """Whether it found the plant in time. The safe command may need the plant's readings."""
        self.close()
        self.connect()
        give_up, is_found = time.monotonic() + _RESCUE_SECONDS, False
        needed = {value for value in self._safe.values() if isinstance(value, str)}
        with suppress(RunError, EOFError, OSError):
            while not is_found and self._socket.poll(max(0.0, give_up - time.monotonic())):
                self._take(self._socket.recv())
                is_found = self._is_connected and self._heard.keys() >= needed
                if time.monotonic() > give_up:
                    break
        self.close()
        return is_found

    def _say(self, message: object) -> None:
        with suppress(OSError):  # `listen` says why the worker has gone.
            self._socket.send(message)

    def _take(self, message: Reading | Status) -> None:
        now = time.monotonic()
        if isinstance(message, Reading):
            topic, values, self._problems[message.topic] = message
            for name, value in values.items():
                is_usual = name in self._shapes.images or math.isfinite(value)
                self._values[name] = value if is_usual else self._within_range(name, value)
                self._heard[name] = now
            if values:
                self._unheard.discard(topic)
        elif message.kind == "connected":
            self._is_connected = True
            self.hold()
        elif message.kind == "was reset" and self._options.reset:
            self._settled_at = now + self._options.reset.settle
        elif message.kind == "failed":
            raise RunError(message.text)
        else:
            self._events.append(message)

    def _within_range(self, name: str, value: float) -> float:
        """A range finder gives infinity or NaN where it has found nothing, as REP 117 says."""
        span, topic = self._ranges[name], self._options.observations[self._topics[name]]
        if span is None or (
            math.isnan(value) and not topic.type.endswith(("/LaserScan", "/Range"))
        ):
            return value
        return span[0] if value < 0 else span[1]

    def _timeout(self, topic: Topic) -> float:
        if topic.qos.is_latched and topic.rate is None:
            return math.inf
        period = max(self._dt, 1 / topic.rate if topic.rate else 0.0)
        return max(self._options.timeout, _PERIODS * period)

    def _silence(self, name: str, seconds: float) -> RunError:
        topic = self._topics[name]
        if problem := self._problems.get(topic):
            return RunError(f"the plant's {topic} gave no {name} for {seconds:g} s: {problem}")
        return RunError(f"the plant was silent on {topic} for {seconds:g} s")

    def _in_order(self, values: dict[str, Any]) -> list[Any]:
        ordered = []
        for title in self.writes:
            names = self._shapes.numbers.get(title, (title,))
            ordered.append(values[title] if names == (title,) else [values[n] for n in names])
        return ordered
