"""What one browser has been sent, and so what it still needs."""

from itertools import islice
from typing import Any

from sage_core.control_messages import Picture
from view_node.dashboard.frame_reader import FrameReader
from view_node.dashboard.run_state import RunState
from view_node.dashboard.steering import NextUpdate

# The least time between two sendings of a section, in seconds.
_SPACING = {"world": 0.0, "timeline": 0.2, "scores": 0.2, "curves": 0.5, "run": 0.25}


class PageUpdates:
    """Builds one page's updates from a RunState, leaving out what the page has already."""

    def __init__(self) -> None:
        self._sent: dict[str, Any] = {}
        self._sent_at: dict[str, float] = {}
        self._frames_seen = 0

    def sections(self, state: RunState, now: float, names: tuple[str, ...]) -> dict[str, Any]:
        """Those of the named sections that have changed, and are due."""
        stale = [name for name in names if self._sent.get(name) != state.versions[name]]
        due = [name for name in stale if self.is_due(name, now)]
        self._sent |= {name: state.versions[name] for name in due}
        return {name: state.section(name) for name in due}

    def if_new(self, name: str, value: Any) -> dict[str, Any]:
        """A small section, unless the page has it already."""
        is_new = self._sent.get(name) != value
        self._sent[name] = value
        return {name: value} if is_new else {}

    def own_picture(self, picture: Picture | None) -> dict[str, Any]:
        """The engine's own, or why there is none, unless the page has that already."""
        if picture == self._sent.get("own"):
            return {}
        self._sent["own"] = picture
        jpeg, problem = (picture.jpeg, picture.problem) if picture else (b"", "")
        return {"own": {"jpeg": jpeg, "problem": problem, "tick": picture and picture.tick}}

    def is_due(self, section: str, now: float) -> bool:
        """Whether the section may be sent now. If so, it counts as sent."""
        if due := now - self._sent_at.get(section, -1e9) >= _SPACING[section]:
            self._sent_at[section] = now
        return due

    def frames(self, state: RunState, wanted: NextUpdate) -> dict[str, Any]:
        """The newest picture, and the points that the page's lanes lack."""
        if not state.frames or state.reader is None:
            return {}
        frame, reader = state.frames[-1]
        seat = min(wanted.seat, len(reader.layout.seats) - 1, len(state.reader.layout.seats) - 1)
        lanes = state.reader.default_lanes(seat) if wanted.lanes is None else list(wanted.lanes)
        plotted = (state.versions["trace"], seat, lanes)
        afresh = plotted != self._sent.get("trace")
        unseen = len(state.frames) if afresh else state.frames_seen - self._frames_seen
        self._sent["trace"], self._frames_seen = plotted, state.frames_seen
        if not unseen:
            return {}
        rows = []
        readers: dict[FrameReader, list[Any]] = {}
        for each, its_reader in islice(state.frames, max(0, len(state.frames) - unseen), None):
            if its_reader not in readers:
                readers[its_reader] = [its_reader.lane(name, seat) for name in lanes]
            rows.append([each.tick, each.episode, [read(each) for read in readers[its_reader]]])
        moment = {"tick": frame.tick, "time": frame.time, "episode": frame.episode}
        return {
            "now": moment | {"step": frame.step} | reader.picture(frame, seat),
            "trace": {"afresh": afresh, "lanes": lanes, "rows": rows},
        }
