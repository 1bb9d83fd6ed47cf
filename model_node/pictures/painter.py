"""The near end of the process that draws."""

import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from msgspec.structs import replace

from sage_core.control_messages import Picture
from sage_core.posix import is_posix, posix_refusal
from sage_core.setup import Setup


class Request(NamedTuple):
    """Draw a task's engine after a pickled snapshot, and then some pickled calls.

    With a `size`, which is the engine's `picture_size`, the answer is its pixels and not a JPEG.
    """

    task: str
    snapshot: bytes
    calls: Sequence[bytes] = ()
    size: tuple[int, int] | None = None


class DrawingProcess:
    """The process that draws. It starts with the first request."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._process: subprocess.Popen[bytes] | None = None

    def draw(self, request: Request) -> tuple[Any, str]:
        """Wait for the picture, and any problem that kept it from being drawn."""
        if not is_posix():
            return b"", posix_refusal("an environment's own picture")
        setup = None if self._process else self._start()
        try:
            self._pipe.send((setup, request))
            return self._pipe.recv()  # type: ignore[no-any-return]
        except (EOFError, OSError):
            return b"", "the process that draws it has died"

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _start(self) -> str:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.drawing_process", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        os.setpriority(os.PRIO_PROCESS, self._process.pid, min(os.nice(0) + 5, 19))
        return self._setup.to_json()


class Painter:
    """A DrawingProcess that takes one request at a time, none of which blocks."""

    def __init__(self, setup: Setup) -> None:
        self.is_busy = False
        self._process = DrawingProcess(setup)
        self._requests: SimpleQueue[tuple[Picture, Request] | None] = SimpleQueue()
        self._results: SimpleQueue[Picture] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def ask(self, blank: Picture, request: Request) -> None:
        """The result is `blank`, with its JPEG or its problem."""
        if self._thread.ident is None:
            self._thread.start()
        self.is_busy = True
        self._requests.put((blank, request))

    def result(self) -> Picture | None:
        try:
            result = self._results.get_nowait()
        except Empty:
            return None
        self.is_busy = False
        return result

    def close(self) -> None:
        self._requests.put(None)
        self._process.close()

    def _serve(self) -> None:
        while asked := self._requests.get():
            jpeg, problem = self._process.draw(asked[1])
            self._results.put(replace(asked[0], jpeg=jpeg, problem=problem))
        self._process.close()  # It may have started after `close`.
