"""A batch: jobs go in, outcomes come out, and a job runs again only if what it read changed."""

import math
import queue
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sage_core.cores import usable_cores
from sage_core.errors import InputError, RunError
from sage_core.posix import require_posix
from sage_eval.batch.dask_pool import DaskPool
from sage_eval.batch.job import Job
from sage_eval.batch.outcome import Outcome
from sage_eval.batch.pool import Collect, LocalPool, Pool
from sage_eval.batch.reuse import RELEASED_FOLDER, Reuse, keep_released_results
from sage_eval.batch.store import STORE_VERSION, Store

_LOCK_FILE = ".batch.lock"
_CHECK_POOL_EVERY = 0.5


class Finished(NamedTuple):
    """A job that has ended.

    `tag` is whatever was submitted with the job. `cached` means that it was not run for it."""

    tag: Any
    outcome: Outcome
    cached: bool


class Batch:
    """A queue of trials, whose outcomes are stored in a folder.

    Holds `folder` against other batches until it is closed, which ends the trials in flight.

    Trials run on `workers` local processes (by default one a core), or on the Dask cluster at
    `scheduler`. A failure stored by an earlier batch is tried again.
    """

    def __init__(
        self, folder: Path | str, workers: int | None = None, scheduler: str | None = None
    ) -> None:
        require_posix("running trials", "Results made elsewhere can be read here.")
        if workers is not None and (workers < 1 or scheduler):
            raise InputError("workers must be 1 or more, and is not for use with a scheduler")
        self.folder = Path(folder)
        self._tags: dict[str, list[Any]] = {}
        self._failed_now: set[str] = set()
        self._ready: deque[Finished] = deque()
        self._arrivals: queue.SimpleQueue[tuple[Job, Collect]] = queue.SimpleQueue()
        with ExitStack() as held:
            self._pool: Pool = (
                DaskPool(scheduler) if scheduler else LocalPool(workers or len(usable_cores()))
            )
            held.callback(self._pool.close)
            held.enter_context(_locked(self.folder))
            self.store = Store(self.folder)
            held.callback(self.store.close)
            self.upgraded = self.store.version < STORE_VERSION
            if self.upgraded:
                keep_released_results(self.folder)
                self.store.upgrade()
            self.reuse = Reuse(self.store, self._pool)
            self._held = held.pop_all()

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    @property
    def slots(self) -> int:
        """How many trials can run at once. On a cluster it changes, and can be 0."""
        return self._pool.slots

    @property
    def pending(self) -> int:
        """How many submitted jobs `take` has yet to return."""
        return len(self._ready) + sum(map(len, self._tags.values()))

    def submit(self, job: Job, tag: Any = None) -> None:
        """Queue a job, without waiting. If its outcome is stored, `take` has it at once."""
        if job.spec.has_plant and (self.slots != 1 or isinstance(self._pool, DaskPool)):
            raise InputError("trials on an outside plant cannot run side by side. Give --workers 1")
        key = job.fingerprint
        if key in self._tags:
            self._tags[key].append(tag)
            return
        outcome = self.reuse.stored(job)
        if outcome and (not outcome.failed or key in self._failed_now):
            self._ready.append(Finished(tag, outcome, True))
            return
        self._tags[key] = [tag]
        self._pool.start(job, lambda collect: self._arrivals.put((job, collect)))

    def take(self, timeout: float | None = None) -> Finished | None:
        """The next job to finish, stored by now. None if none is pending, or time ran out."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self._arrivals.empty() or (self._tags and not self._ready):
            left = max(0.0, deadline - time.monotonic())
            try:
                self._keep(*self._arrivals.get(timeout=min(left, _CHECK_POOL_EVERY)))
            except queue.Empty:
                if left == 0:
                    return None
                _ = self.slots  # It raises RunError if the pool has failed.
        return self._ready.popleft() if self._ready else None

    def run(
        self, jobs: Iterable[tuple[Any, Job]], deadline: float = math.inf
    ) -> Iterator[Finished]:
        """Run (tag, job) pairs, drawn as workers come free, until `deadline` by time.monotonic."""
        waiting = iter(jobs)
        while (left := deadline - time.monotonic()) > 0:
            # One job stands ready behind each that runs, so that no worker waits for us.
            while self.pending < 2 * max(1, self.slots) and (pair := next(waiting, None)):
                self.submit(pair[1], pair[0])
            if not self.pending:
                return
            if finished := self.take(min(left, _CHECK_POOL_EVERY)):
                yield finished

    def notices(self) -> list[str]:
        """Sentences on the trials that were not reused, and on those that cannot be repeated."""
        notices = self.reuse.notices()
        if self.upgraded:
            kept = f"They are kept in {self.folder / RELEASED_FOLDER}."
            notices.append(f"Trials of 0.1.0 are not reused, as its rules were corrected. {kept}")
        return notices

    def check_unchanged(self) -> None:
        """Call it before drawing conclusions: RunError if a file that was read has been edited."""
        if errors := self.reuse.fail_outdated():
            cause = next(iter(errors.values()))
            raise RunError(f"{cause}, so these results do not belong together. Run it again.")

    def _keep(self, job: Job, collect: Collect) -> None:
        key, outcome = job.fingerprint, collect()
        self.store.put(key, outcome)
        self.reuse.note_use(job, outcome)
        if outcome.failed:
            self._failed_now.add(key)
        tags = self._tags.pop(key)
        self._ready.extend(Finished(tag, outcome, index > 0) for index, tag in enumerate(tags))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock goes when its file is closed, so also when the batch is killed."""
    import fcntl  # Not at the top: Windows has none, and can still read results.

    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = held.enter_context((folder / _LOCK_FILE).open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another batch is writing to this folder") from None
        except OSError as error:
            raise InputError(f"{folder}: cannot make a folder there: {error.strerror}") from None
        yield
