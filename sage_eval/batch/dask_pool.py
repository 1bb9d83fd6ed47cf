"""Trials on a Dask distributed cluster, whose workers need sage-sim and no shared disk."""

import concurrent.futures
import functools
import hashlib
import logging
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from sage_core.errors import InputError, RunError, require
from sage_eval.batch.job import Job, JobSpec
from sage_eval.batch.outcome import Outcome
from sage_eval.batch.pool import Collect
from sage_eval.batch.worker import WorkerPool

_CONNECT_SECONDS = 10
_COUNT_WORKERS_EVERY = 1.0
# Each file's permissions and content, by its path on the machine of the batch.
_Bundle = dict[str, tuple[int, bytes]]
_worker_pools: dict[str, WorkerPool] = {}


class DaskPool:
    """The pool of a Dask cluster's workers.

    Workers may come and go: Dask gives a lost worker's trials to another."""

    def __init__(self, address: str) -> None:
        self._distributed = require("distributed", "cluster")
        # Its client logs tracebacks for faults that reach the user as one RunError.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self._address, self._name = address, uuid.uuid4().hex
        try:
            self._client = self._distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._bundles: dict[tuple[str, tuple[Path, ...]], tuple[str, Any]] = {}
        self._running: set[Any] = set()
        self._slots, self._counted = 0, -_COUNT_WORKERS_EVERY

    @property
    def slots(self) -> int:
        if time.monotonic() - self._counted >= _COUNT_WORKERS_EVERY:
            self._slots = sum(self._ask(self._client.nthreads).values())
            self._counted = time.monotonic()
        return self._slots

    def start(self, job: Job, done: Callable[[Collect], None]) -> None:
        spec, key = msgspec.msgpack.encode(job.spec), f"trial-{uuid.uuid4().hex}"
        future = self._ask(
            self._client.submit, _run_on_worker, self._name, spec, *self._bundle(job), key=key
        )
        self._running.add(future)
        future.add_done_callback(lambda _: done(functools.partial(self._collect, future)))

    def close(self) -> None:
        with suppress(RunError):
            self._ask(self._client.cancel, list(self._running))
            self._ask(self._client.run, _close_workers, self._name, on_error="ignore")
        self._client.close()

    def _bundle(self, job: Job) -> tuple[str, Any]:
        """The job's files, sent once. Being a task, they outlive any worker that holds them."""
        stamps = job.spec.stamps
        key = (repr([job.spec.folder, sorted(stamps.items())]), job.files)
        if key not in self._bundles:
            name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
            try:
                files = {str(path): (path.stat().st_mode, path.read_bytes()) for path in job.files}
            except OSError as error:
                raise RunError(f"cannot read {error.filename}: {error.strerror}") from None
            packed = msgspec.msgpack.encode(files)
            future = self._ask(self._client.submit, bytes, packed, key=f"files-{self._name}{name}")
            self._bundles[key] = name, future
        return self._bundles[key]

    def _collect(self, future: Any) -> Outcome:
        self._running.discard(future)
        try:
            return msgspec.msgpack.decode(self._ask(future.result), type=Outcome)
        except RunError as error:
            if isinstance(error.__cause__, self._distributed.KilledWorker):
                return Outcome(error="every Dask worker that tried it died", blameless=True)
            raise

    def _ask(self, call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if self._client.status != "running":
            raise RunError(f"lost the Dask scheduler at {self._address}")
        try:
            return call(*arguments, **keywords)
        except (Exception, concurrent.futures.CancelledError) as error:
            cause = f"{type(error).__name__}: {error}"
            raise RunError(f"the Dask cluster at {self._address} failed: {cause}") from error


def _run_on_worker(batch: str, encoded: bytes, name: str, bundle: bytes) -> bytes:
    spec = msgspec.msgpack.decode(encoded, type=JobSpec)
    root = _scratch(batch) / name
    if not root.exists():
        _unpack(msgspec.msgpack.decode(bundle, type=_Bundle), spec.folder, root)
    spec = replace(spec, folder=str(root) + spec.folder)
    return msgspec.msgpack.encode(_worker_pools.setdefault(batch, WorkerPool()).run(spec))


def _unpack(bundle: _Bundle, folder: str, root: Path) -> None:
    """Lay the files out beneath `root` as they were, so that relative paths still lead to them."""
    root.parent.mkdir(parents=True, exist_ok=True)
    draft = tempfile.mkdtemp(dir=root.parent)
    Path(draft + folder).mkdir(parents=True, exist_ok=True)
    for name, (mode, content) in bundle.items():
        path = Path(draft + name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode)
    # Another thread may have got there first.
    with suppress(OSError):
        os.rename(draft, root)


def _scratch(batch: str, dask_worker: Any = None) -> Path:
    worker = dask_worker or require("distributed", "cluster").get_worker()
    return Path(worker.local_directory).resolve() / f"sage-sim-{batch}"


def _close_workers(batch: str, dask_worker: Any) -> None:
    # The closed pool stays, to turn away a trial that was already on its way.
    _worker_pools.setdefault(batch, WorkerPool()).close()
    shutil.rmtree(_scratch(batch, dask_worker), ignore_errors=True)
