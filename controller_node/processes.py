"""A child process that cannot outlive its parent, or leave children of its own behind."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from sage_core.stop_signal import KILLED, PIPE_VARIABLE

_STANDARD_ERROR = 2


class NodeProcess:
    """One `sage-sim` command, in a process group of its own.

    If it `is_program`, it runs a user's program, which may exit any way it likes once the run
    is over.
    """

    def __init__(
        self,
        name: str,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        stdout_to_stderr: bool,
        is_program: bool = False,
    ) -> None:
        self.name, self.is_program = name, is_program
        self.exit_status: int | None = None
        self.cpu_seconds = 0.0
        self.peak_bytes = 0
        reader, self._pipe = os.pipe()
        # Not "-m": that would put the working folder first on the path, to shadow our imports.
        start = "import sys; sys.path[:1] = []; from sage_sim.cli import main; main()"
        self._process = subprocess.Popen(
            [sys.executable, "-c", start, *arguments],
            env={**os.environ, **environment, PIPE_VARIABLE: str(reader)},
            stdin=subprocess.DEVNULL,
            stdout=_STANDARD_ERROR if stdout_to_stderr else None,
            pass_fds=[reader],
            start_new_session=True,
        )
        os.close(reader)
        self.pid = self._process.pid
        self._descendants: set[psutil.Process] = set()

    def ask_to_stop(self, status: str, reason: str) -> None:
        with suppress(OSError):
            os.write(self._pipe, json.dumps([status, reason[:500]]).encode() + b"\n")

    def alive(self, wait: bool = False) -> bool:
        if self.exit_status is None:
            pid, status, usage = os.wait4(self.pid, 0 if wait else os.WNOHANG)
            if pid:
                self.exit_status = self._process.returncode = os.waitstatus_to_exitcode(status)
                if self.is_program and self.exit_status - KILLED in signal.valid_signals():
                    self.exit_status = KILLED - self.exit_status
                if self.exit_status == -signal.SIGVTALRM:  # Its work was done: see spin_guard.
                    self.exit_status = 0
                self.cpu_seconds = max(self.cpu_seconds, usage.ru_utime + usage.ru_stime)
        return self.exit_status is None

    def measure(self) -> None:
        """Sample the memory and CPU time of the process and all that it has started."""
        with suppress(psutil.Error):
            root = psutil.Process(self.pid)
            processes = [root, *root.children(recursive=True)]
            self._descendants = set(processes[1:])
            self.peak_bytes = max(self.peak_bytes, sum(p.memory_info().rss for p in processes))
            self.cpu_seconds = max(self.cpu_seconds, sum(sum(p.cpu_times()[:4]) for p in processes))

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        for descendant in self._descendants:
            with suppress(psutil.Error):
                descendant.kill()
        self.alive(wait=True)
        os.close(self._pipe)

    @property
    def exit_text(self) -> str:
        status = self.exit_status or 0
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"
