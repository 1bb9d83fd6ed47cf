"""What the supervisor needs of a node, which may be a process or a thread."""

import signal
from typing import NamedTuple, Protocol

from sage_core.control_messages import Stop
from sage_core.stop_signal import KILLED


class Exit(NamedTuple):
    """How a node ended. A negative `status` is a signal's. `error` is its own account, if any."""

    status: int
    error: str = ""

    @classmethod
    def of(cls, status: int, is_program: bool) -> "Exit":
        """A program's status comes as a shell would give it."""
        if is_program and status - KILLED in signal.valid_signals():
            status = KILLED - status
        # With SIGVTALRM its work was done: see spin_guard. Windows has no such signal.
        return cls(0 if status < 0 and status == -signal.SIGVTALRM else status)

    def describe(self, who: str) -> str:
        if self.status < 0:
            return f"{who} was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return self.error or f"{who} exited with status {self.status}"


class Usage(NamedTuple):
    """What a node has used so far. None where that cannot be told."""

    cpu_seconds: float | None
    peak_bytes: int | None


class SupervisedNode(Protocol):
    """A started node. One that `is_program` may exit any way it likes once the run is over."""

    name: str
    pid: int
    is_program: bool

    def poll(self) -> Exit | None:
        """None while it lives."""

    def ask_to_stop(self, stop: Stop) -> None: ...

    def resume(self) -> None:
        """Let it go on, if a signal has stopped it."""

    def measure(self) -> Usage: ...

    def kill(self) -> None:
        """End it and all that it started, as far as that can be done. This is the last call."""
