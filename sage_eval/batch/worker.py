"""A handle on a worker: a process that runs one trial at a time, each in a child of its own."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sage_core.errors import RunError
from sage_eval.batch.inputs import lasting_variables
from sage_eval.batch.job import JobSpec
from sage_eval.batch.outcome import Outcome

_ATTEMPTS = 3
_EXIT_SECONDS = 1.0
# A group of its own keeps Ctrl-C for the batch; a session of its own would escape `nice` as well.
# The working folder is taken off the path, where it could shadow our imports.
# Imports make little garbage, so the collector is off until the worker has warmed up.
_START = (
    "import gc, os, sys; gc.disable(); os.setpgid(0, 0); del sys.path[0]; "
    "from sage_eval.batch.worker_main import main; main()"
)
# One thread a trial, since trials already fill the cores; and sets in the same order everywhere.
_DEFAULTS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
}
_FIXED = {"PYTHONHASHSEED": "0"}


class Worker:
    """One worker process.

    It ends, and ends its trial, when this side closes or dies."""

    def __init__(self) -> None:
        self.environment = lasting_variables(os.environ)
        self._last_setup = ""
        self._connection, theirs = multiprocessing.Pipe()
        # Not multiprocessing's own start: that would run the caller's script again.
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=_DEFAULTS | dict(os.environ) | _FIXED | {"PYTHONPATH": path},
            )

    def run(self, spec: JobSpec) -> Outcome | None:
        """The outcome, or None if the worker ended first."""
        child = None
        # A task may hold a robot's meshes. Without a setup, the worker takes the last one.
        sent = replace(spec, setup="") if spec.setup == self._last_setup else spec
        self._last_setup = spec.setup
        try:
            self._connection.send_bytes(msgspec.msgpack.encode(sent))
            while True:
                message = msgspec.msgpack.decode(self._connection.recv_bytes(), type=int | Outcome)
                if isinstance(message, Outcome):
                    inputs = message.inputs and message.inputs.with_variables(self.environment)
                    return replace(message, inputs=inputs)
                child = message
        except (EOFError, OSError):
            if child:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child, signal.SIGKILL)
            return None

    def interrupt(self) -> None:
        """From any thread: make `run` return."""
        with suppress(OSError), socket.socket(fileno=os.dup(self._connection.fileno())) as link:
            link.shutdown(socket.SHUT_RDWR)

    def close(self) -> int:
        """End the process, and give its exit status: negative for a signal."""
        self._connection.close()
        # It ends by itself on seeing that, unless it is still busy with its imports.
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(_EXIT_SECONDS)
        self._process.terminate()
        return self._process.wait()


class WorkerPool:
    """Workers for any number of threads: started when first needed, and replaced if they die."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._closed = False

    def run(self, spec: JobSpec) -> Outcome:
        self._close_outdated()
        for _ in range(_ATTEMPTS):
            with self._lock:
                if self._closed:
                    raise RunError("the batch has stopped")
                worker = self._idle.pop() if self._idle else Worker()
                self._busy.add(worker)
            outcome = worker.run(spec)
            with self._lock:
                self._busy.remove(worker)
                if outcome and not self._closed:
                    self._idle.append(worker)
                    return outcome
            if (status := worker.close()) > 0:
                raise RunError(f"a worker could not run: it exited with status {status}")
        return Outcome(
            error=f"its worker was killed, on each of {_ATTEMPTS} attempts", blameless=True
        )

    def close(self) -> None:
        """End every worker. A `run` under way raises RunError."""
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
            for worker in self._busy:
                worker.interrupt()
        for worker in idle:
            worker.close()

    def _close_outdated(self) -> None:
        """A worker keeps the environment that it was started with."""
        environment = lasting_variables(os.environ)
        with self._lock:
            outdated = [worker for worker in self._idle if worker.environment != environment]
            self._idle = [worker for worker in self._idle if worker not in outdated]
        for worker in outdated:
            worker.close()
