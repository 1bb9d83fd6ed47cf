"""What a batch needs of the place where its trials run, and the pool of this machine's cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from sage_eval.batch.inputs import changed_here
from sage_eval.batch.job import Job
from sage_eval.batch.outcome import Outcome
from sage_eval.batch.worker import WorkerPool

# Gives a finished job's outcome, or raises RunError if the pool itself has failed.
Collect = Callable[[], Outcome]


class Pool(Protocol):
    """A place where trials run."""

    @property
    def slots(self) -> int:
        """How many trials can run at once, just now. It raises RunError if the pool has failed."""

    def start(self, job: Job, done: Callable[[Collect], None]) -> None:
        """Queue the job. `done` is called from another thread."""

    def changed(self, states: dict[str, str]) -> list[str]:
        """The keys of those inputs whose state is another now, where the trials run."""

    def close(self) -> None:
        """End whatever is running."""


class LocalPool:
    """The pool of this machine's cores."""

    def __init__(self, workers: int) -> None:
        self.slots = workers
        self._workers = WorkerPool()
        self._threads = ThreadPoolExecutor(workers)

    def start(self, job: Job, done: Callable[[Collect], None]) -> None:
        future = self._threads.submit(self._workers.run, job.spec)
        future.add_done_callback(lambda finished: done(finished.result))

    def changed(self, states: dict[str, str]) -> list[str]:
        return changed_here(states)

    def close(self) -> None:
        self._workers.close()
        self._threads.shutdown(cancel_futures=True)
