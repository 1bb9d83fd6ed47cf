"""The outcomes in a batch's folder, by fingerprint: one SQLite file, written a trial at a time."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from sage_core.errors import InputError, RunError
from sage_eval.batch.outcome import Outcome
from sage_eval.files import check_version

STORE_FILE = "trials.sqlite"
STORE_VERSION = 2
_CREATE = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS trials (fingerprint TEXT PRIMARY KEY, failed INTEGER, outcome BLOB);
CREATE TABLE IF NOT EXISTS superseded (fingerprint TEXT, failed INTEGER, outcome BLOB);
CREATE INDEX IF NOT EXISTS by_fingerprint ON superseded (fingerprint);
PRAGMA user_version = {STORE_VERSION};
COMMIT;
"""
_DECODER = msgspec.msgpack.Decoder(Outcome)


class Store:
    """The outcomes in one folder.

    Any number may read while one writes. An outcome is there whole or not at all. A fingerprint has
    one outcome in force, and any number of superseded ones, whose inputs were different.
    Version 1 had none of those, and its outcomes have no inputs. It is read as it is.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / STORE_FILE
        with self._reading(), ExitStack() as unless_usable:
            self._database = sqlite3.connect(
                self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            unless_usable.callback(self.close)
            self.version: int = self._database.execute("PRAGMA user_version").fetchone()[0]
            if self.version == 0:
                self.upgrade()
            elif self.version != 1:
                check_version(self._path, self.version, STORE_VERSION)
            unless_usable.pop_all()

    def upgrade(self) -> None:
        with self._writing():
            self._database.executescript(_CREATE)
        self.version = STORE_VERSION

    def get(self, fingerprint: str) -> Outcome | None:
        with self._reading():
            query = "SELECT outcome FROM trials WHERE fingerprint = ?"
            row = self._database.execute(query, (fingerprint,)).fetchone()
            return _decoded(row[0]) if row else None

    def succeeded(self, fingerprint: str) -> bool:
        with self._reading():
            query = "SELECT 1 FROM trials WHERE fingerprint = ? AND NOT failed"
            return self._database.execute(query, (fingerprint,)).fetchone() is not None

    def put(self, fingerprint: str, outcome: Outcome) -> None:
        row = (fingerprint, outcome.failed, zlib.compress(msgspec.msgpack.encode(outcome), 1))
        with self._writing():
            self._database.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?)", row)

    def supersede(self, fingerprint: str) -> None:
        """Keep the outcome that is in force, but no longer in force."""
        with self._writing(), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            copy = (
                "INSERT INTO superseded SELECT * FROM trials WHERE fingerprint = ? AND NOT failed"
            )
            database.execute(copy, (fingerprint,))
            database.execute("DELETE FROM trials WHERE fingerprint = ?", (fingerprint,))

    def restore(self, fingerprint: str, fits: Callable[[Outcome], bool]) -> Outcome | None:
        """Put a superseded outcome that `fits` in force again, if there is one."""
        with self._reading():
            query = "SELECT rowid, outcome FROM superseded WHERE fingerprint = ?"
            rows = self._database.execute(query, (fingerprint,)).fetchall()
            earlier = {row: _decoded(blob) for row, blob in rows}
        for row, outcome in earlier.items():
            if fits(outcome):
                self.put(fingerprint, outcome)
                with self._writing():
                    self._database.execute("DELETE FROM superseded WHERE rowid = ?", (row,))
                return outcome
        return None

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, msgspec.DecodeError) as error:
            raise InputError(f"{self._path}: cannot read it: {error}") from None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            cause = f"cannot write {self._path}: {error}"
            raise RunError(f"{cause}. Earlier trials are kept.") from None


def _decoded(blob: bytes) -> Outcome:
    return _DECODER.decode(zlib.decompress(blob))
