"""What ROS tools see of a run, and the commands that they can give it."""

import itertools
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec
from rclpy.duration import Duration
from std_msgs.msg import String
from std_srvs.srv import Trigger

from controller_node.ros.diagnostics import Diagnostics
from controller_node.ros.parameters import RunParameters
from controller_node.ros.world import WorldTopics
from sage_core.control_messages import Ended, Health, Inject, Journal, Pace, Verdict
from sage_core.journal import Armed, EpisodeEnd, Event
from sage_core.setup import Setup
from sage_core.transport.ros2.names import is_private, namespace_of
from sage_core.transport.ros2.nodes import SharedNode, latched
from sage_core.transport.ros2.poller import Poller, Respond

_POLL_SECONDS = 0.005
_CONFIRM_SECONDS = 1.0
_EVENTS_KEPT = 200
_ENTRIES_A_POLL = 10


class _Call(NamedTuple):
    """A service call, which is answered once the world shows that it was obeyed."""

    is_done: Callable[[], bool]
    deadline: float
    respond: Respond


class RosBridge:
    """The Controller's ROS 2 topics, services and parameters."""

    def __init__(self, address: str, setup: Setup) -> None:
        share = self._share = SharedNode(namespace_of(address), "controller")
        named = not is_private(address)
        self._requests: list[Inject | Pace] = []
        self._numbers = itertools.count(1)
        self._calls: list[_Call] = []
        self._paused = False
        self._poll_due = 0.0
        self._poller = Poller(share.node)
        try:
            self._parameters = RunParameters(
                share.node, setup, partial(self._inject, "ROS parameter"), self._requests.append
            )
        except BaseException:
            share.close()
            raise
        for service in share.node.services:
            self._poller.serve(service, partial(_call_back, service))
        self._world = WorldTopics(share, named)
        self._diagnostics = Diagnostics(share, named)
        self._events = share.publisher(String, "events", latched(_EVENTS_KEPT))
        entries = share.subscription(String, "inject", _EVENTS_KEPT)
        self._poller.read(entries, lambda entry: self._inject("ROS", entry.data), _ENTRIES_A_POLL)
        paces = {"pause": Pace(paused=True), "resume": Pace(paused=False), "step": Pace(step=1)}
        for name, pace in paces.items():
            self._poller.serve(share.service(Trigger, name), partial(self._on_pace, pace))

    def publish(self, message: object) -> None:
        if isinstance(message, Journal):
            self._world.follow(message)
            for line in message.lines:
                if isinstance(line, Event | Armed | EpisodeEnd):
                    self._announce(line)
        elif isinstance(message, Health):
            self._world.repeat_if_still()
            self._parameters.follow(self._world.parameters(), message.speed)
            self._diagnostics.publish(message)
        elif isinstance(message, Verdict) and message.status == "refused":
            self._parameters.distrust()
        elif isinstance(message, Ended):
            self._publish_event({"kind": "ended", "summary": message.summary.plain()})

    def requests(self) -> list[Inject | Pace]:
        if (now := time.monotonic()) > self._poll_due:
            self._poll_due = now + _POLL_SECONDS
            self._poller.poll(0)
            self._answer_calls(now)
        requests = self._requests[:]
        self._requests.clear()
        return requests

    def close(self) -> None:
        for call in self._calls:
            call.respond(Trigger.Response(success=False, message="the run is over"))
        self._events.wait_for_all_acked(Duration(nanoseconds=100_000_000))
        self._poller.close()
        self._parameters.close()
        self._share.close()

    def _inject(self, source: str, text: str) -> None:
        self._requests.append(Inject(next(self._numbers), text, source))

    def _on_pace(self, pace: Pace, _: Trigger.Request, respond: Respond) -> None:
        before = self._world.time

        def is_done() -> bool:
            if pace.step:
                return self._paused and self._world.time > before
            return self._paused == pace.paused

        self._requests.append(pace)
        self._calls.append(_Call(is_done, time.monotonic() + _CONFIRM_SECONDS, respond))

    def _answer_calls(self, now: float) -> None:
        for call in self._calls[:]:
            if (done := call.is_done()) or now > call.deadline:
                self._calls.remove(call)
                text = f"at {self._world.time:g} s" if done else "queued until the world can move"
                call.respond(Trigger.Response(success=True, message=text))

    def _announce(self, line: Event | Armed | EpisodeEnd) -> None:
        fields = msgspec.structs.asdict(line)
        if isinstance(line, EpisodeEnd):
            fields["return"] = fields.pop("score")
            self._publish_event({"kind": "episode"} | fields)
        elif isinstance(line, Armed):
            self._publish_event({"kind": "armed"} | fields)
        else:
            self._paused = {"paused": True, "resumed": False}.get(line.kind, self._paused)
            self._publish_event(fields)

    def _publish_event(self, fields: dict[str, Any]) -> None:
        self._events.publish(String(data=msgspec.json.encode(fields).decode()))


def _call_back(service: Any, request: Any, respond: Respond) -> None:
    respond(service.callback(request, service.srv_type.Response()))
