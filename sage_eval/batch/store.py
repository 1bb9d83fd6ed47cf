"""The outcomes in a batch's folder, by fingerprint: one SQLite file, written a trial at a time."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from sage_core.errors import InputError, RunError
from sage_eval.batch.outcome import Outcome
from sage_eval.files import check_version

STORE_FILE = "trials.sqlite"
STORE_VERSION = 1
_CREATE = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS trials (fingerprint TEXT PRIMARY KEY, failed INTEGER, outcome BLOB);
PRAGMA user_version = {STORE_VERSION};
COMMIT;
"""
_DECODER = msgspec.msgpack.Decoder(Outcome)


class Store:
    """The outcomes in one folder.

    Any number may read while one writes. An outcome is there whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / STORE_FILE
        with self._reading(), ExitStack() as unless_usable:
            self._database = sqlite3.connect(
                self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            unless_usable.callback(self.close)
            if version := self._database.execute("PRAGMA user_version").fetchone()[0]:
                check_version(self._path, version, STORE_VERSION)
            else:
                self._database.executescript(_CREATE)
            unless_usable.pop_all()

    def get(self, fingerprint: str) -> Outcome | None:
        with self._reading():
            query = "SELECT outcome FROM trials WHERE fingerprint = ?"
            row = self._database.execute(query, (fingerprint,)).fetchone()
            return _DECODER.decode(zlib.decompress(row[0])) if row else None

    def succeeded(self, fingerprint: str) -> bool:
        with self._reading():
            query = "SELECT 1 FROM trials WHERE fingerprint = ? AND NOT failed"
            return self._database.execute(query, (fingerprint,)).fetchone() is not None

    def put(self, fingerprint: str, outcome: Outcome) -> None:
        row = (fingerprint, outcome.failed, zlib.compress(msgspec.msgpack.encode(outcome), 1))
        try:
            self._database.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?)", row)
        except sqlite3.Error as error:
            raise RunError(
                f"cannot write {self._path}: {error}. Earlier trials are kept."
            ) from None

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, msgspec.DecodeError) as error:
            raise InputError(f"{self._path}: cannot read it: {error}") from None
