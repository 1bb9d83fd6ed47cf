"""Run trials in a forked child, so that nothing they do can reach the worker."""

import functools
import itertools
import math
import mmap
import operator
import os
import resource
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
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
from sage_eval.batch.job import JobSpec, Limits
from sage_eval.batch.outcome import Outcome

# Given a job, and a function to keep calling to show that it is alive. It also says whether its
# process can take another job.
Play = Callable[[JobSpec, Callable[[], None]], tuple[Outcome, bool]]
_LOOK_EVERY = 0.1
_COUNT_DESCENDANTS_EVERY = 1.0
_LOG_KEPT = 4000
_CAUSE_KEPT = 500
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_USUAL_MEMORY = psutil.virtual_memory().total // 2


class TrialProcess:
    """A forked child that runs a trial, and then more of them for as long as it `goes_on`.

    The batch is told the child's process group, to end it should this process be killed. If the
    batch goes away, the child is ended and EOFError is raised.
    """

    def __init__(self, play: Play, batch: Connection, recorder: InputRecorder) -> None:
        self._batch, self._recorder, self.goes_on, self.trials = batch, recorder, True, 0
        self._link, their_end = Pipe()
        output, output_end = os.pipe()
        heartbeat = mmap.mmap(-1, 1)
        self._child = os.fork()
        if self._child == 0:
            batch.close()
            self._link.close()
            alive = functools.partial(operator.setitem, heartbeat, 0, 1)
            _run_child(play, alive, their_end, output_end, recorder)
        recorder.start_in_worker()
        self._watchdog = _Watchdog(self._child, heartbeat, output)
        with suppress(OSError):
            os.setpgid(self._child, self._child)
        their_end.close()
        os.close(output_end)

    def run(self, spec: JobSpec) -> Outcome:
        began, limits, watchdog = time.monotonic(), Limits.parse(spec.limits), self._watchdog
        self.trials, goes_on = self.trials + 1, False
        try:
            self._batch.send_bytes(msgspec.msgpack.encode(self._child))
            with suppress(ConnectionError):  # The watchdog finds it dead.
                self._link.send_bytes(msgspec.msgpack.encode(spec))
            outcome, goes_on = watchdog.until_over(limits, self._link, self._batch)
        finally:
            ending = None if goes_on else self.close()
        wall_seconds = time.monotonic() - began
        if ending:
            status, usage = ending
            outcome = outcome or Outcome(error=_cause_of_death(status))
            watchdog.peak_memory = max(watchdog.peak_memory, usage.ru_maxrss * _MAXRSS_UNIT)
            if self.trials == 1:
                outcome = replace(outcome, cpu_seconds=usage.ru_utime + usage.ru_stime)
        assert outcome
        return replace(
            outcome,
            log=watchdog.log.decode(errors="replace") if outcome.failed else "",
            wall_seconds=wall_seconds,
            peak_memory=watchdog.peak_memory,
            host=socket.gethostname(),
            inputs=self._recorder.inputs(),
            unrepeatable=outcome.unrepeatable or self._recorder.unrepeatable,
            limits=limits.plain() if outcome.failed else {},
        )

    def close(self) -> tuple[int, resource.struct_rusage]:
        """End the child and all that it started, and give its exit status and what it used."""
        self.goes_on = False
        with closing(self._link), closing(self._recorder):
            return self._watchdog.end()


def _run_child(
    play: Play, alive: Callable[[], None], link: Connection, output: int, recorder: InputRecorder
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
        start_recording, goes_on = functools.cache(recorder.start_in_trial), True
        while goes_on:
            try:
                start_recording()  # Before the job comes, while the worker sets up its side.
                spec = msgspec.msgpack.decode(link.recv_bytes(), type=JobSpec)
                outcome, goes_on = play(spec, alive)
            except BaseException as error:
                ours = isinstance(error, InputError | RunError)
                told = str(error) if ours else "".join(traceback.format_exception(error))
                print(told, file=sys.stderr, flush=True)
                cause = _without_traceback(told).encode(errors="replace").decode()
                outcome, goes_on = Outcome(error=cause), False
            with suppress(OSError, ValueError):
                sys.stdout.flush()
            link.send_bytes(msgspec.msgpack.encode((outcome, goes_on)))
    finally:
        os._exit(0)


class _Watchdog:
    """Holds a child to its limits, and keeps the end of what it prints."""

    def __init__(self, child: int, heartbeat: mmap.mmap, output: int) -> None:
        self.log = b""
        self.peak_memory = 0
        self._process = psutil.Process(child)
        self._descendants: list[psutil.Process] = []
        self._heartbeat, self._output = heartbeat, output
        self._looked = self._counted = time.monotonic()
        os.set_blocking(output, False)

    def until_over(
        self, limits: Limits, results: Connection, batch: Connection
    ) -> tuple[Outcome | None, bool]:
        """The child's answer, or an outcome for the limit that it passed, or None if it died."""
        self._limits, self._most_memory = limits, limits.memory or _USUAL_MEMORY
        self._silence, self._time = Countdown(limits.silence), Countdown(limits.time or math.inf)
        watched: list[Connection | int] = [results, batch, self._output]
        while True:
            ready = wait(watched, _LOOK_EVERY)
            if batch in ready:
                raise EOFError
            if self._output in ready and not self._read_output():
                watched.remove(self._output)
            if results in ready:
                try:
                    return msgspec.msgpack.decode(results.recv_bytes(), type=tuple[Outcome, bool])
                except (EOFError, OSError):
                    return None, False
            if time.monotonic() - self._looked >= _LOOK_EVERY:
                # Its own children may hold the pipe open after it has died.
                if self._process.status() == psutil.STATUS_ZOMBIE and not results.poll():
                    return None, False
                if exceeded := self._exceeded_limit():
                    return Outcome(error=exceeded), False

    def end(self) -> tuple[int, resource.struct_rusage]:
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
