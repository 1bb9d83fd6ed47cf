"""The near end of the process that draws."""

import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import NamedTuple

from msgspec.structs import replace

from sage_core.control_messages import Picture
from sage_core.setup import Setup


class Request(NamedTuple):
    """Draw a task's engine after a pickled snapshot, and then some pickled calls."""

    task: str
    snapshot: bytes
    calls: Sequence[bytes] = ()


class Painter:
    """One request at a time, none of which blocks. The process starts with the first."""

    def __init__(self, setup: Setup) -> None:
        self.is_busy = False
        self._setup = setup
        self._requests: SimpleQueue[tuple[Picture, Request] | None] = SimpleQueue()
        self._results: SimpleQueue[Picture] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._process: subprocess.Popen[bytes] | None = None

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
        if self._process:
            self._process.kill()
            self._process.wait()

    def _serve(self) -> None:
        ours, theirs = multiprocessing.Pipe()
        words = [sys.executable, "-m", f"{__package__}.drawing_process", str(theirs.fileno())]
        with ours, theirs:
            self._process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
            os.setpriority(os.PRIO_PROCESS, self._process.pid, min(os.nice(0) + 5, 19))
            theirs.close()
            setup: str | None = self._setup.to_json()
            while asked := self._requests.get():
                try:
                    ours.send((setup, *asked[1]))
                    jpeg, problem = ours.recv()
                except (EOFError, OSError):
                    jpeg, problem = b"", "the process that draws it has died"
                self._results.put(replace(asked[0], jpeg=jpeg, problem=problem))
                setup = None
