"""All that the dashboard knows of a run, in bounded memory. It does no I/O."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import msgspec

from sage_core.control_messages import Ended, Health, History, Journal
from sage_core.journal import Armed, Disarmed, EpisodeEnd, Event, Frame, Layout, Line
from sage_core.summary import Summary
from view_node.dashboard.curves import Curve
from view_node.dashboard.frame_reader import FrameReader
from view_node.dashboard.graph_layout import lay_out
from view_node.dashboard.timeline import Timeline

MAX_FRAMES = 200
SILENCE_SECONDS = 4.0
_MOST_NUMBERS_KEPT = 1_000_000
# Shared, so that no state that replaces another can be mistaken for it.
_versions = count(1)


class RunState:
    """`versions` changes for a section (world, curves, timeline or trace) whenever it does.

    The trace's version changes only when its frames do not follow on from the earlier ones.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.header: History | None = None
        self.health: Health | None = None
        self.summary: Summary | None = None
        self._clock = clock
        self._heard = self._health_heard = clock()
        self._forget()

    def _forget(self) -> None:
        self.reader: FrameReader | None = None
        self.frames: deque[tuple[Frame, FrameReader]] = deque()
        self.frames_seen = 0
        self.curves: dict[str, Curve] = {}
        self.timeline = Timeline()
        self.versions = dict.fromkeys(("world", "curves", "timeline", "trace"), next(_versions))
        self._encoded: dict[str, tuple[int, msgspec.Raw]] = {}

    def receive(self, message: object) -> None:
        """Take in any message from the Controller."""
        self._heard = self._clock()
        if isinstance(message, Journal):
            self.read(message.lines)
        elif isinstance(message, Health):
            self.health, self._health_heard = message, self._heard
        elif isinstance(message, History):
            self._forget()
            self.header = msgspec.structs.replace(message, lines=[])
            self._health_heard = self._heard
            self.read(message.lines)
        elif isinstance(message, Ended):
            self.summary = message.summary

    def read(self, lines: Iterable[Line]) -> None:
        for line in lines:
            if isinstance(line, Frame):
                self._keep(line)
            elif isinstance(line, EpisodeEnd):
                if line.agent not in self.curves:
                    self.curves[line.agent] = Curve()
                self.curves[line.agent].add(line)
                self._changed("curves")
                if self.timeline.measure(line):
                    self._changed("timeline")
            elif isinstance(line, Layout):
                before = self.reader
                same_task = before is not None and before.layout.task == line.task
                self.reader = FrameReader(line, before.first if before and same_task else line)
                self._changed("world")
            elif isinstance(line, Armed):
                self.timeline.arm(line)
                self._changed("timeline")
            elif isinstance(line, Disarmed):
                self.timeline.disarm()
                self._changed("timeline")
            elif isinstance(line, Event):
                self.timeline.note(line, self.curves)
                self._changed("timeline")

    def break_trace(self) -> None:
        """The next frame will not follow on from the last."""
        self.frames.clear()
        self._changed("trace")

    def _keep(self, frame: Frame) -> None:
        if self.reader is None:
            return
        self.frames.append((frame, self.reader))
        self.frames_seen += 1
        numbers = 1 + len(frame.state) + sum(map(len, frame.sensed))
        while len(self.frames) > min(MAX_FRAMES, 2 + _MOST_NUMBERS_KEPT // numbers):
            self.frames.popleft()

    def _changed(self, section: str) -> None:
        self.versions[section] = next(_versions)

    @property
    def silence(self) -> float:
        """Seconds since the Controller last said anything."""
        return self._clock() - self._heard

    @property
    def condition(self) -> str:
        """connecting, waiting, running, paused, stalled, dead, complete, interrupted or failed."""
        if self.summary is not None:
            return self.summary.status
        if self.header is None:
            return "connecting"
        if self.silence > SILENCE_SECONDS:
            return "dead"
        if self.health is None:
            return "waiting"
        if self._clock() - self._health_heard > SILENCE_SECONDS:
            return "stalled"
        return "running" if self.health.state == "over" else self.health.state

    def section(self, name: str) -> msgspec.Raw:
        """World, curves or timeline as JSON, which is written once for all browsers."""
        if self._encoded.get(name, (0,))[0] != self.versions[name]:
            text = msgspec.json.encode(self._described(name))
            self._encoded[name] = self.versions[name], msgspec.Raw(text)
        return self._encoded[name][1]

    def _described(self, section: str) -> Any:
        if section == "curves":
            return [
                {"agent": agent, "level": curve.level, "counted": len(curve.recent)}
                | curve.points()
                for agent, curve in self.curves.items()
            ]
        if section == "timeline":
            timeline = self.timeline
            named = list(timeline.in_force().values())[-100:]
            return {"past": timeline.past(), "to_come": timeline.to_come(), "in_force": named}
        if self.reader is None:
            return None
        graph = lay_out(self.reader.layout, self.reader.first)
        return self.reader.described() | {"graph": graph}
