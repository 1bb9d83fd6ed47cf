"""How a node learns that it should stop: from a signal, or from whoever started it."""

import atexit
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from sage_core.control_messages import Stop

PIPE_VARIABLE = "SAGE_STOP_PIPE"
# Plus a signal's number, the exit status of a program that the signal killed.
KILLED = 128
_ORPHAN_SECONDS = 3.0
_SPIN_SECONDS = 2.0


@contextmanager
def spin_guard() -> Iterator[None]:
    """For a process's last act: if that spins, even in native code, SIGVTALRM ends the process.

    The timer counts CPU time, so a busy machine does not set it off.
    """
    if sys.platform != "linux":
        yield
        return
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    signal.setitimer(signal.ITIMER_VIRTUAL, _SPIN_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class StopSignal:
    """`stop` is None until the node is asked to end, and then says why."""

    def __init__(self, on_stop: Callable[[], None] = lambda: None) -> None:
        self.stop: Stop | None = None
        self.supervised = False
        self._on_stop = on_stop

    def request(self, status: str, reason: str) -> None:
        if self.stop is None:
            self.stop = Stop(status, reason)
            self._on_stop()

    def watch_signals(self) -> "StopSignal":
        def interrupted(number: int, frame: FrameType | None) -> None:
            self.request("interrupted", f"stopped by {signal.Signals(number).name}")

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, interrupted)
        return self

    def watch_supervisor(self) -> "StopSignal":
        """The supervisor's pipe carries a request to stop, and closes if the supervisor dies."""
        if (pipe := os.environ.pop(PIPE_VARIABLE, None)) is not None:
            self.supervised = True
            os.set_inheritable(int(pipe), False)
            threading.Thread(target=self._read, args=(int(pipe),), daemon=True).start()
        return self

    def _read(self, pipe: int) -> None:
        while line := os.read(pipe, 65536):
            self.request(*json.loads(line.splitlines()[0]))
        # The supervisor made this process the leader of its own group, which must all end.
        atexit.register(os.killpg, os.getpid(), signal.SIGKILL)
        self.request("interrupted", "the supervisor died")
        time.sleep(_ORPHAN_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)
