"""Share work among threads, for engines whose steps let other threads run."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from sage_core.cores import usable_cores


def _exhaust(work: Iterator[Any]) -> None:
    deque(work, 0)


class Threads:
    """A thread for each core that this process may use, with the caller's, and at most `most`."""

    def __init__(self, most: int) -> None:
        self._most, self._others = most, min(most, len(usable_cores())) - 1
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, (self._most,)

    def exhaust(self, work: Iterator[Any]) -> None:
        """Each thread takes its next item whenever it is free. A `map` allows that."""
        if self._pool is None or self._process != os.getpid():  # Threads do not survive a fork.
            self._pool, self._process = ThreadPoolExecutor(max(1, self._others)), os.getpid()
        others = [self._pool.submit(_exhaust, work) for _ in range(self._others)]
        try:
            _exhaust(work)
        except BaseException:
            wait(others)
            raise
        for other in others:
            other.result()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None
