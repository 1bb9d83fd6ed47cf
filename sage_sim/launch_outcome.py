"""How a run ends when `ros2 launch` starts its nodes, by the rule of `sage_core.ending`.

`launch` can only signal a process, and a signal has no cause. So the Controller reads a named pipe.

- The run reaches its stop, or all learners finish: it is `complete`, and the launch exits with 0.
- An agent, the Model or the Controller fails: it has `failed`, with the exit status and the last
  line of its standard error, and the launch exits with 1. No other run's nodes are stopped.
- Ctrl-C, or an including launch shuts down: it is `interrupted`, and the launch exits with 0.
- `ros2 launch` itself is killed: it is `interrupted`, and the nodes end.

A dashboard stays up for 30 seconds after its run, or 5 after one that failed. setup.json names the
agents that the launch started, and has a free seat as `external`.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from controller_node import run_folder
from controller_node.supervised import Exit
from sage_core import ending
from sage_core.control_messages import Stop
from sage_core.errors import printable
from sage_core.posix import require_posix
from sage_core.stop_signal import LAUNCH_VARIABLE, send_stop
from sage_core.summary import SUMMARY_FILE, read_summary, write_summary

_KEPT_BYTES, _LONGEST_CAUSE = 4096, 300


class LaunchedNode:
    """A process of the run. `who` names it in a sentence."""

    def __init__(self, who: str, is_program: bool = False) -> None:
        self.who, self.is_program = who, is_program
        self._errors = b""

    def note_errors(self, text: bytes) -> None:
        self._errors = (self._errors + text)[-_KEPT_BYTES:]

    def failure(self, end: Exit) -> Stop:
        reason = end.describe(self.who)
        lines = self._errors.decode(errors="replace").strip().splitlines()
        if end.status > 0 and lines:
            reason += f", after printing: {printable(lines[-1].strip())[:_LONGEST_CAUSE]}"
        return Stop("failed", reason)


class LaunchOutcome:
    """Takes the exits of a run's nodes, and tells the Controller when and why to stop.

    The Controller must be started with `environment`. Without `learners`, one may always come.
    """

    def __init__(
        self, folder: Path, controller: LaunchedNode, learners: list[LaunchedNode]
    ) -> None:
        require_posix("a launch file")
        self._folder, self._controller, self._learners = folder, controller, set(learners)
        self._is_new_folder = not (folder / SUMMARY_FILE).exists()
        self._failure: Stop | None = None
        self._controller_failure: Stop | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="sage-launch-")
        path = os.path.join(self._scratch.name, "stop")
        os.mkfifo(path)
        # Opened both ways, it keeps a request until the Controller has started.
        self._pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self.environment = {LAUNCH_VARIABLE: path}

    def note_exit(self, node: LaunchedNode, status: int) -> bool:
        """Returns whether the run is now to end."""
        end = Exit.of(status, node.is_program)
        if node is self._controller:
            self._controller_failure = node.failure(end) if end.status else None
        elif end.status:
            send_stop(self._pipe, node.failure(end))
            # A program may exit any way it likes once the run is over.
            if not (self._controller_failure or (node.is_program and end.status > 0)):
                self._failure = self._failure or node.failure(end)
        elif self._learners == {node}:
            send_stop(self._pipe, ending.AGENTS_FINISHED)
        else:
            self._learners.discard(node)
            return False
        return True

    def close(self) -> Stop | None:
        """Once no node is left: complete the summary, and return the run's failure, if any."""
        os.close(self._pipe)
        self._scratch.cleanup()
        outcome = self._failure or self._controller_failure
        if self._is_new_folder:
            with suppress(OSError, ValueError):
                outcome = self._complete_summary()
        return outcome if outcome and outcome.status == "failed" else None

    def _complete_summary(self) -> Stop:
        summary = read_summary(self._folder)
        outcome = written = Stop(summary.status, summary.reason)
        if written.status == "running" or written == ending.CONTROLLER_LOST:
            outcome = self._failure or self._controller_failure or ending.CONTROLLER_LOST
        elif self._failure:
            outcome = ending.prevailing(written, self._failure)
        if outcome != written:
            run_folder.remove_live_files(self._folder)
            summary.end(outcome.status, outcome.reason)
            write_summary(self._folder, summary)
        return outcome
