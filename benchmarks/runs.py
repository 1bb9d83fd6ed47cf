"""Start `sage-sim run` as a user would, for the benchmarks that need whole runs."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

COMMAND = [sys.executable, "-m", "sage_sim"]


@contextmanager
def started(
    experiment: str, *flags: str, prefix: Sequence[str] = ()
) -> Iterator[tuple["subprocess.Popen[str]", Path]]:
    """The running process, which prints its summary as JSON, and its folder."""
    with tempfile.TemporaryDirectory() as home:
        file, folder = Path(home) / "experiment.yaml", Path(home) / "run"
        file.write_text(experiment)
        words = [*prefix, *COMMAND, "run", str(file), "--out", str(folder), "--json", *flags]
        with (Path(home) / "log.txt").open("w") as log:
            process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, text=True)
        try:
            yield process, folder
        finally:
            process.terminate()
            process.wait()


def summary_of(
    experiment: str, transport: str = "zmq", prefix: Sequence[str] = (), flags: Sequence[str] = ()
) -> dict[str, Any]:
    with started(experiment, "--transport", transport, *flags, prefix=prefix) as (process, _):
        summary: dict[str, Any] = json.loads(process.communicate()[0])
    if summary.get("status") != "complete":
        raise RuntimeError(summary.get("reason") or summary.get("error"))
    return summary


def cpu_seconds_of(work: Callable[[], object]) -> float:
    """The CPU time that this process and all of its descendants use during `work`."""

    def so_far() -> float:
        own = psutil.Process()
        return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children(recursive=True)))

    before = so_far()
    work()
    return so_far() - before


@contextmanager
def on_one_core() -> Iterator[None]:
    """For this process's threads, and what it starts. No core is then woken, or waited for."""

    def allow(cores: set[int]) -> None:
        for thread in psutil.Process().threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)

    usual = os.sched_getaffinity(0)
    allow({min(usual)})
    try:
        yield
    finally:
        allow(usual)


def own_megabytes(process: psutil.Process) -> float:
    """Without the pages of files, which the system may take back, and so hide a growth."""
    memory = process.memory_info()
    return float(memory.rss - memory.shared) / 1e6


def progress(folder: Path) -> dict[str, Any]:
    """The live run's summary so far, or nothing yet."""
    file = folder / "summary.json"
    return json.loads(file.read_text()) if file.exists() else {}
