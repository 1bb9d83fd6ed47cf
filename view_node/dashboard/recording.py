"""A recording that can be read at any frame. The frames wait on disk, so it may be any length."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from sage_core.disk_list import DiskList
from sage_core.errors import InputError
from sage_core.journal import EpisodeEnd, Frame, Geometry, Internals, Line, Planned
from sage_core.run_scores import UNSAMPLED, RowsNearChanges
from sage_core.shapes import Shapes
from sage_core.summary import Summary
from view_node.dashboard.internals import RecordedInternals
from view_node.dashboard.run_state import MAX_FRAMES, RunState

_MOST_MARKS = 2000
_decode_frame = msgspec.msgpack.Decoder(Frame).decode
_decode_plan = msgspec.msgpack.Decoder(Planned).decode


class SeekableRecording:
    """A run's journal, indexed by the position of each frame.

    `whole` is the run at its end. `marks` gives the frame at which each change first shows.
    """

    def __init__(self, lines: Iterable[Line], folder: str, summary: Summary | None = None) -> None:
        self.folder = folder
        self.whole = RunState()
        self.whole.summary = summary
        self.internals = RecordedInternals()
        self._frames = DiskList()
        self._plans, self._plan_positions = DiskList(), array("q")
        self._marks: list[tuple[int, str]] = []
        # The scores each time that they changed, and the frame from which each holds.
        self._scores, self._score_positions = DiskList(), array("q")
        self._note_scores(0)
        rows, others = RowsNearChanges(), []
        positions = array("q")
        # Meshes can be megabytes, and tasks may take turns.
        known_shapes: dict[Shapes | None, Shapes | None] = {}
        for line in lines:
            if isinstance(line, Geometry):
                line = replace(line, shapes=known_shapes.setdefault(line.shapes, line.shapes))
            if isinstance(line, Frame):
                self._frames.append(msgspec.msgpack.encode(line))
            elif isinstance(line, Planned):
                self._plans.append(msgspec.msgpack.encode(line))
                self._plan_positions.append(len(self))
            elif isinstance(line, Internals):
                self.internals.add(line)
            elif isinstance(line, UNSAMPLED):
                # An episode's end belongs with its last frame, and anything else with the next.
                is_end = isinstance(line, EpisodeEnd)
                position = max(len(self) - is_end, positions[-1] if positions else 0)
                rows.add(len(positions), line)
                if not is_end:
                    others.append((len(positions), line))
                positions.append(position)
                self._read(line, position)
        if not len(self):
            self.close()
            raise InputError(f"{folder}: the recording holds no ticks to show")
        kept = sorted([*others, *rows.rows()], key=lambda each: each[0])
        self._notes: list[Line] = [line for _, line in kept]
        self._positions = array("q", [min(positions[place], len(self) - 1) for place, _ in kept])

    def __len__(self) -> int:
        return len(self._frames)

    def close(self) -> None:
        self._frames.close()
        self._scores.close()
        self._plans.close()
        self.internals.close()

    def frame(self, position: int) -> Frame:
        return _decode_frame(self._frames[position])

    def notes(self, after: int, up_to: int) -> list[Line]:
        """The other lines between these two frames, with only the episodes near a change."""
        first, last = (bisect_right(self._positions, each) for each in (after, up_to))
        return self._notes[first:last]

    def plans(self, after: int, up_to: int) -> list[Planned]:
        """The latest of the chunks that came between these two frames."""
        first, last = (bisect_right(self._plan_positions, each) for each in (after, up_to))
        first = max(first, last - MAX_FRAMES)
        return [_decode_plan(self._plans[place]) for place in range(first, last)]

    def scores(self, position: int) -> msgspec.Raw:
        """As JSON, for every episode that had ended by this frame."""
        if position >= len(self) - 1:
            return msgspec.Raw(self._scores[len(self._scores) - 1])
        return msgspec.Raw(self._scores[bisect_right(self._score_positions, position) - 1])

    @property
    def marks(self) -> list[dict[str, Any]]:
        """Where there are too many to tell apart, the first stands for its near neighbours."""
        spacing = len(self) / _MOST_MARKS if len(self._marks) > _MOST_MARKS else 0
        marks: list[dict[str, Any]] = []
        for position, title in self._marks:
            if not marks or position >= marks[-1]["position"] + spacing:
                marks.append({"position": position, "text": title[:300]})
        return marks

    def _read(self, line: Line, position: int) -> None:
        changes = self.whole.timeline.changes
        latest, trouble = changes[-1] if changes else None, self.whole.trouble
        self.whole.read([line])
        if changes and (latest is None or changes[-1].place > latest.place):
            self._marks.append((position, changes[-1].title))
        if isinstance(line, EpisodeEnd) or self.whole.trouble != trouble:
            self._note_scores(position)

    def _note_scores(self, position: int) -> None:
        self._scores.append(msgspec.json.encode(self.whole.score_figures()))
        self._score_positions.append(position)


class ReplayCursor:
    """One browser's place in a recording. `state` has the frames and the timeline as of there."""

    def __init__(self, recording: SeekableRecording) -> None:
        self._recording = recording
        self.state = RunState()
        self.position = -1

    def seek(self, position: int) -> None:
        recording = self._recording
        position = min(position, len(recording) - 1)
        if position < self.position:
            self.state, self.position = RunState(), -1
        if (skipped := position - MAX_FRAMES) > self.position:
            self._read_between(self.position, skipped)
            self.state.break_trace()
            self.position = skipped
        for place in range(self.position + 1, position + 1):
            self._read_between(place - 1, place)
            self.state.read([recording.frame(place)])
        self.position = position

    def _read_between(self, after: int, up_to: int) -> None:
        recording = self._recording
        self.state.read([*recording.notes(after, up_to), *recording.plans(after, up_to)])
