"""A recording that can be read at any frame. The frames wait on disk, so it may be any length."""

import tempfile
from array import array
from bisect import bisect_right
from collections.abc import Iterable

import msgspec

from sage_core.errors import InputError
from sage_core.journal import Armed, Disarmed, EpisodeEnd, Event, Frame, Layout, Line
from view_node.dashboard.curves import WINDOW
from view_node.dashboard.run_state import MAX_FRAMES, RunState
from view_node.progress import CHANGES

_decode = msgspec.msgpack.Decoder(Frame).decode


class SeekableRecording:
    """`whole` is the run at its end. `marks` gives the frame at which each change first shows."""

    def __init__(self, lines: Iterable[Line], folder: str) -> None:
        self.folder = folder
        self.whole = RunState()
        self.marks: list[dict[str, int | str]] = []
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 (open until close())
        self._offsets = array("q", [0])
        # The other lines, and how many frames came before each.
        self._notes: list[Line] = []
        self._places = array("q")
        for line in lines:
            if isinstance(line, Frame):
                written = self._spool.write(msgspec.msgpack.encode(line))
                self._offsets.append(self._offsets[-1] + written)
            elif isinstance(line, Layout | Armed | Disarmed | Event | EpisodeEnd):
                self._note(line)
        if not len(self):
            self.close()
            raise InputError(f"{folder}: the recording holds no ticks to show")
        self._thin_episodes()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def close(self) -> None:
        self._spool.close()

    def frame(self, position: int) -> Frame:
        start, end = self._offsets[position : position + 2]
        self._spool.seek(start)
        return _decode(self._spool.read(end - start))

    def notes(self, after: int, up_to: int) -> list[Line]:
        """The other lines between the frames at these two positions."""
        return self._notes[bisect_right(self._places, after) : bisect_right(self._places, up_to)]

    def _note(self, line: Line) -> None:
        self.whole.read([line])
        self._notes.append(line)
        # An episode's end belongs with its last frame, and anything else with the next one.
        is_end = isinstance(line, EpisodeEnd)
        self._places.append(max(len(self) - is_end, self._places[-1] if self._places else 0))
        if isinstance(line, Event) and line.kind in CHANGES:
            self.marks.append({"position": len(self), "kind": line.kind, "text": line.text[:300]})

    def _thin_episodes(self) -> None:
        """`whole` has the curves, so only episodes near a change need be read on each seek."""
        changes = {line.episode for line in self._notes if isinstance(line, Event)}
        near = {episode + by for episode in changes for by in range(-WINDOW, WINDOW)}
        kept = [
            (line, place)
            for line, place in zip(self._notes, self._places, strict=True)
            if not isinstance(line, EpisodeEnd) or line.episode in near
        ]
        self._notes = [line for line, _ in kept]
        self._places = array("q", [min(place, len(self) - 1) for _, place in kept])


class ReplayCursor:
    """One browser's place in a recording. `state` is the run as it stood there."""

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
            self.state.read(recording.notes(self.position, skipped))
            self.state.break_trace()
            self.position = skipped
        for place in range(self.position + 1, position + 1):
            self.state.read([*recording.notes(place - 1, place), recording.frame(place)])
        self.position = position
