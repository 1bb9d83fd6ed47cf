"""A child process that cannot outlive its parent, or leave children of its own behind."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import psutil

from controller_node.supervised import Exit, Usage
from sage_core.control_messages import Stop
from sage_core.errors import InputError, RunError
from sage_core.stop_signal import PIPE_VARIABLE, send_stop

# Python puts the working folder first on the path, where it could shadow our imports.
WITHOUT_WORKING_FOLDER = "import sys; sys.path = list(filter(None, sys.path))"
# By its name in argv, sage_sim.registration knows a node that needs no Gymnasium.
_START = (
    f"{WITHOUT_WORKING_FOLDER}; sys.argv[0] = 'sage-sim'; from sage_sim.cli import main; main()"
)
_STANDARD_ERROR = 2
_ERROR_VARIABLE, _LONGEST_ERROR = "SAGE_ERROR_FILE", 2000


@contextmanager
def telling_supervisor() -> Iterator[None]:
    """In a NodeProcess: an error that is raised within becomes the reason why the run failed."""
    file = os.environ.pop(_ERROR_VARIABLE, None)
    try:
        yield
    except (InputError, RunError) as error:
        with suppress(OSError):
            if file is not None:
                os.write(int(file), str(error).encode(errors="replace"))
        raise


class NodeProcess:
    """A node that is one `sage-sim` command, in a process group of its own."""

    def __init__(
        self,
        name: str,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        stdout_to_stderr: bool,
        is_program: bool = False,
    ) -> None:
        self.name, self.is_program = name, is_program
        self._exit: Exit | None = None
        self._cpu_seconds = 0.0
        self._peak_bytes = 0
        reader, self._pipe = os.pipe()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        files = {PIPE_VARIABLE: reader, _ERROR_VARIABLE: self._errors.fileno()}
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *arguments],
            env={**os.environ, **environment, **{key: str(files[key]) for key in files}},
            stdin=subprocess.DEVNULL,
            stdout=_STANDARD_ERROR if stdout_to_stderr else None,
            pass_fds=[*files.values()],
            start_new_session=True,
        )
        os.close(reader)
        self.pid = self._process.pid
        self._descendants: set[psutil.Process] = set()

    def ask_to_stop(self, stop: Stop) -> None:
        send_stop(self._pipe, stop)

    def resume(self) -> None:
        if self.poll() is None:
            self._signal(signal.SIGCONT)

    def poll(self, wait: bool = False) -> Exit | None:
        if self._exit is None:
            pid, waited, usage = os.wait4(self.pid, 0 if wait else os.WNOHANG)
            if pid:
                status = self._process.returncode = os.waitstatus_to_exitcode(waited)
                error = os.pread(self._errors.fileno(), _LONGEST_ERROR, 0).decode(errors="replace")
                self._exit = Exit(1, error) if error else Exit.of(status, self.is_program)
                self._cpu_seconds = max(self._cpu_seconds, usage.ru_utime + usage.ru_stime)
        return self._exit

    def measure(self) -> Usage:
        """Of the process and all that it has started."""
        with suppress(psutil.Error):
            if self._exit is None:
                root = psutil.Process(self.pid)
                tree = [root, *root.children(recursive=True)]
                self._descendants = set(tree[1:])
                self._peak_bytes = max(self._peak_bytes, sum(p.memory_info().rss for p in tree))
                seconds = sum(sum(process.cpu_times()[:4]) for process in tree)
                self._cpu_seconds = max(self._cpu_seconds, seconds)
        return Usage(self._cpu_seconds, self._peak_bytes)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        for descendant in self._descendants:
            with suppress(psutil.Error):
                descendant.kill()
        self.poll(wait=True)
        os.close(self._pipe)
        self._errors.close()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)
