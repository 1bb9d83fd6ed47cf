"""A node that is a thread of this process."""

import os
import threading
import time
from collections.abc import Callable

from controller_node.supervised import Exit, Usage
from sage_core.control_messages import Stop
from sage_core.errors import InputError, RunError
from sage_core.stop_signal import StopSignal

_THREAD_NAME = "sage-sim node"


def a_node_is_still_running() -> bool:
    """A thread cannot be killed, so a busy agent can outlive its run."""
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())


class NodeThread:
    """A node that calls `work` with a StopSignal of its own. `work` returns an exit status."""

    def __init__(
        self, name: str, work: Callable[[StopSignal], int], is_program: bool = False
    ) -> None:
        self.name, self.pid, self.is_program = name, os.getpid(), is_program
        self._stop_signal = StopSignal()
        self._exit = Exit(1)  # It stands if `work` raises what nobody expects.
        self._cpu_seconds: float | None = None
        self._thread = threading.Thread(
            target=self._run, args=[work], name=_THREAD_NAME, daemon=True
        )
        self._thread.start()

    def poll(self) -> Exit | None:
        return None if self._thread.is_alive() else self._exit

    def ask_to_stop(self, stop: Stop) -> None:
        self._stop_signal.request(stop.status, stop.reason)

    def resume(self) -> None:
        """No signal stops one thread alone."""

    def measure(self) -> Usage:
        return Usage(None if self.is_program else self._cpu_seconds, None)

    def kill(self) -> None:
        self._stop_signal.request("interrupted", "the run is over")

    def _run(self, work: Callable[[StopSignal], int]) -> None:
        try:
            self._exit = Exit.of(work(self._stop_signal), self.is_program)
        except (InputError, RunError) as error:
            self._exit = Exit(1, str(error))
        self._cpu_seconds = time.thread_time()
