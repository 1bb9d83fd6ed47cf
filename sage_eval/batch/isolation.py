"""Run one trial in a forked child, so that nothing it does can reach the next one."""

import functools
import itertools
import math
import mmap
import os
import resource
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NoReturn

import msgspec
import psutil
from msgspec.structs import replace

from sage_core.countdown import Countdown
from sage_core.errors import InputError, RunError
from sage_eval.batch.input_recorder import InputRecorder
from sage_eval.batch.job import Limits
from sage_eval.batch.outcome import Outcome

Play = Callable[[Callable[[], None]], Outcome]
_LOOK_EVERY = 0.1
_COUNT_DESCENDANTS_EVERY = 1.0
_LOG_KEPT = 4000
_CAUSE_KEPT = 500
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


def isolated(play: Play, limits: Limits, batch: Connection, recorder: InputRecorder) -> Outcome:
    """Call `play` with a function that it must keep calling to show that it is alive.

    The batch is told the child's process group, to end it should this process be killed. If the
    batch goes away, the child is ended and EOFError is raised.
    """
    results, results_end = Pipe(duplex=False)
    output, output_end = os.pipe()
    heartbeat = mmap.mmap(-1, 1)
    began = time.monotonic()
    child = os.fork()
    if child == 0:
        batch.close()
        alive = functools.partial(heartbeat.__setitem__, 0, 1)
        _run_child(play, alive, results_end, output_end, recorder)
    recorder.start_in_worker()
    watchdog = _Watchdog(child, limits, heartbeat, output)
    try:
        with suppress(OSError):
            os.setpgid(child, child)
        results_end.close()
        os.close(output_end)
        batch.send_bytes(msgspec.msgpack.encode(child))
        outcome = watchdog.until_over(results, batch)
    finally:
        status, usage = watchdog.end()
        results.close()
    wall_seconds = time.monotonic() - began
    inputs = recorder.finish()
    outcome = outcome or Outcome(error=_cause_of_death(status))
    return replace(
        outcome,
        log=watchdog.log.decode(errors="replace") if outcome.failed else "",
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        wall_seconds=wall_seconds,
        peak_memory=max(watchdog.peak_memory, usage.ru_maxrss * _MAXRSS_UNIT),
        host=socket.gethostname(),
        inputs=inputs,
        unrepeatable=outcome.unrepeatable or recorder.unrepeatable,
        limits=limits.plain() if outcome.failed else {},
    )


def _run_child(
    play: Play, alive: Callable[[], None], results: Connection, output: int, recorder: InputRecorder
) -> NoReturn:
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(output, 1)
        os.dup2(output, 2)
        sys.stdout = open(1, "w", buffering=1, errors="replace", closefd=False)  # noqa: SIM115
        with suppress(OSError):
            # If the machine runs out of memory, the kernel is to pick a trial and not the batch.
            Path("/proc/self/oom_score_adj").write_text("1000")
        try:
            recorder.start_in_trial()
            outcome = play(alive)
        except BaseException as error:
            ours = isinstance(error, InputError | RunError)
            told = str(error) if ours else "".join(traceback.format_exception(error))
            print(told, file=sys.stderr, flush=True)
            outcome = Outcome(error=_without_traceback(told).encode(errors="replace").decode())
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        results.send_bytes(msgspec.msgpack.encode(outcome))
    finally:
        os._exit(0)


class _Watchdog:
    """Holds a child to its limits, and keeps the end of what it prints."""

    def __init__(self, child: int, limits: Limits, heartbeat: mmap.mmap, output: int) -> None:
        self.log = b""
        self.peak_memory = 0
        self._process = psutil.Process(child)
        self._descendants: list[psutil.Process] = []
        self._limits, self._heartbeat, self._output = limits, heartbeat, output
        self._most_memory = limits.memory or psutil.virtual_memory().total // 2
        self._looked = self._counted = time.monotonic()
        self._silence, self._time = Countdown(limits.silence), Countdown(limits.time or math.inf)
        os.set_blocking(output, False)

    def until_over(self, results: Connection, batch: Connection) -> Outcome | None:
        """The child's outcome, or one for the limit that it passed, or None if it died."""
        watched: list[Connection | int] = [results, batch, self._output]
        while True:
            ready = wait(watched, _LOOK_EVERY)
            if batch in ready:
                raise EOFError
            if self._output in ready and not self._read_output():
                watched.remove(self._output)
            if results in ready:
                try:
                    return msgspec.msgpack.decode(results.recv_bytes(), type=Outcome)
                except (EOFError, OSError):
                    return None
            if time.monotonic() - self._looked >= _LOOK_EVERY:
                # Its own children may hold the pipe open after it has died.
                if self._process.status() == psutil.STATUS_ZOMBIE and not results.poll():
                    return None
                if exceeded := self._exceeded_limit():
                    return Outcome(error=exceeded)

    def end(self) -> tuple[int, resource.struct_rusage]:
        """End the child and all that it started, and give its exit status and what it used."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        for process in [self._process, *self._descendants]:
            with suppress(psutil.Error):
                process.kill()
        _, status, usage = os.wait4(self._process.pid, 0)
        self._read_output()
        os.close(self._output)
        return os.waitstatus_to_exitcode(status), usage

    def _read_output(self) -> bool:
        try:
            printed = os.read(self._output, 1 << 20)
        except BlockingIOError:
            return True
        self.log = (self.log + printed)[-_LOG_KEPT:]
        return bool(printed)

    def _exceeded_limit(self) -> str | None:
        now, limits = time.monotonic(), self._limits
        if self._heartbeat[0]:
            self._heartbeat[0] = 0
            self._silence.restart()
        self._looked = now
        self.peak_memory = max(self.peak_memory, self._memory(now))
        if self.peak_memory > self._most_memory:
            return f"it ran out of memory: limits.memory is {self._most_memory / 1e6:,.0f} MB"
        if self._silence.expired():
            return f"it hung: no step for {limits.silence:g} s, which is limits.silence"
        if self._time.expired():
            return f"it ran out of time: limits.time is {limits.time:g} s"
        return None

    def _memory(self, now: float) -> int:
        if now - self._counted >= _COUNT_DESCENDANTS_EVERY:
            self._descendants, self._counted = self._process.children(recursive=True), now
        total = self._sum(lambda process: process.memory_info().rss)
        if total > self._most_memory and self._descendants:
            # Forked processes share most of their pages. Telling which is slow.
            total = self._sum(self._unshared_memory)
        return total

    def _unshared_memory(self, process: psutil.Process) -> int:
        is_first = process is self._process
        return process.memory_info().rss if is_first else process.memory_full_info().uss

    def _sum(self, measure: Callable[[psutil.Process], int]) -> int:
        total = 0
        for process in [self._process, *self._descendants]:
            with suppress(psutil.Error):
                total += measure(process)
        return total


def _without_traceback(told: str) -> str:
    """One line: whatever introduces the traceback, and the exception that ends it."""
    introduction, *tracebacks = told.split("Traceback (most recent call last):\n")
    last = tracebacks[-1].splitlines() if tracebacks else []
    raised = itertools.dropwhile(lambda line: line.startswith(" "), last)
    return " ".join(" ".join([introduction, *raised]).split())[:_CAUSE_KEPT]


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status} before the trial was over"
    guess = ", perhaps for want of memory" if status == -signal.SIGKILL else ""
    return f"its process died of signal {-status} ({signal.strsignal(-status)}){guess}"
