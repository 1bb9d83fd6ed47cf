"""The cores that this process may use."""

import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> list[int]:
    """Their numbers, within this process's affinity and its container's quota."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = sorted(os.sched_getaffinity(0)) if has_affinity else list(range(os.cpu_count() or 1))
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return cores[: max(1, quota // period)]
    return cores
