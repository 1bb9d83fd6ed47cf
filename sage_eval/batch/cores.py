"""Claims on cores, which hold across the machine."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sage_core.cores import usable_cores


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
