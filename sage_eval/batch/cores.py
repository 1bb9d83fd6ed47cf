"""The cores that this process may use, and claims on them that hold across the machine."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def usable_cores() -> list[int]:
    """Their numbers, within this process's affinity and its container's quota."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = sorted(os.sched_getaffinity(0)) if has_affinity else list(range(os.cpu_count() or 1))
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return cores[: max(1, quota // period)]
    return cores


@contextmanager
def claim_core(pause: Callable[[], None]) -> Iterator[None]:
    """Wait until fewer claims are held than there are cores, by any of this user's processes."""
    import fcntl  # Not at the top: Windows has none, and can still read results.

    folder = Path(tempfile.gettempdir(), f"sage-sim-cores-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    while True:
        for core in usable_cores():
            with (folder / str(core)).open("a") as claim:
                try:
                    fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                try:
                    yield
                finally:
                    fcntl.flock(claim, fcntl.LOCK_UN)
                return
        pause()
