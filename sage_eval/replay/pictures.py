"""The engine's own picture at any frame of a replay."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import cloudpickle

from model_node.engines.call_log import WatchedEngine
from model_node.engines.engine_set import EngineSet
from model_node.engines.interface import Engine
from model_node.pictures.painter import Painter, Request
from model_node.simulation.checked_setup import CheckedSetup
from sage_core.control_messages import Picture
from sage_core.disk_list import DiskList
from sage_core.journal import Frame, Line
from sage_eval.replay.replay import Replay

_FRAMES_A_SNAPSHOT = 200
_MOST_KEPT = 64
_NOT_STARTED = "the replay plays back what the environment returned, and does not start it"


class ReplayPictures:
    """Read all of `lines` first. That keeps, on disk, some snapshots and the calls between them.

    A Picture's `tick` is here the position of its frame.
    """

    def __init__(self, replay: Replay) -> None:
        self._replay, self._painter = replay, Painter(replay.setup)
        self._checked = CheckedSetup(replay.setup)
        self._calls, self._snapshots = DiskList(), DiskList()
        # For each frame, the calls made by then. For each snapshot, its frame and its task.
        self._calls_by, self._starts, self._tasks = array("q"), array("q"), list[str]()
        self._newest: tuple[str, Engine] | None = None
        self._drawn: dict[int, Picture] = {}

    def lines(self) -> Iterator[Line]:
        for line in self._replay.lines_with(False, self._watch):
            if isinstance(line, Frame) and self._checked.drawn_tasks:
                self._note_frame(line)
            yield line

    def picture(self, position: int) -> Picture | None:
        """That frame's, or while it is being drawn the last that was."""
        if finished := self._painter.result():
            self._keep(finished)
        if position not in self._drawn and position < len(self._calls_by):
            place = bisect_right(self._starts, position) - 1
            task = self._tasks[place]
            if task not in self._checked.drawn_tasks:
                self._keep(Picture(position))
            elif task in self._checked.unrepeatable:
                self._keep(Picture(position, problem=_NOT_STARTED))
            elif not self._painter.is_busy:
                made = range(self._calls_by[self._starts[place]], self._calls_by[position])
                request = Request(task, self._snapshots[place], [self._calls[n] for n in made])
                self._painter.ask(Picture(position), request)
        return self._drawn.get(position) or next(reversed(self._drawn.values()), None)

    def close(self) -> None:
        for each in (self._painter, self._calls, self._snapshots):
            each.close()

    def _watch(self, engines: EngineSet) -> None:
        if not self._checked.drawn_tasks:
            return
        for task, engine in engines.by_task.items():

            def note(method: str, arguments: Any, _: Any, own: Any = (task, engine)) -> None:
                self._newest = own
                self._calls.append(cloudpickle.dumps((method, arguments)))

            engines.by_task[task] = WatchedEngine(engine, note)

    def _note_frame(self, frame: Frame) -> None:
        position, (task, engine) = len(self._calls_by), self._newest or ("", None)
        self._newest = None
        self._calls_by.append(len(self._calls))
        is_new = frame.step == 0 or task != self._tasks[-1]
        if is_new or position - self._starts[-1] >= _FRAMES_A_SNAPSHOT:
            is_drawn = task in self._checked.drawn_tasks - self._checked.unrepeatable.keys()
            self._starts.append(position)
            self._tasks.append(task)
            self._snapshots.append(_pickled(engine) if engine and is_drawn else b"")

    def _keep(self, picture: Picture) -> None:
        self._drawn[picture.tick] = picture
        if len(self._drawn) > _MOST_KEPT:
            del self._drawn[next(iter(self._drawn))]


def _pickled(engine: Engine) -> bytes:
    try:
        return bytes(cloudpickle.dumps(engine.snapshot()))
    except Exception:  # The picture will then say that it has no snapshot, and the replay goes on.
        return b""
