"""Write a result so that no reader finds half of it, and read one back by its version."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from sage_core.errors import InputError, RunError

Stored = TypeVar("Stored", bound=msgspec.Struct)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write. It takes the place of `path` in one step, unless the block fails."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            os.replace(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def check_new_file(path: Path) -> None:
    """Raise an InputError unless the file can be made, and would replace nothing."""
    if os.path.lexists(path):
        raise InputError(f"{path}: it exists, and is never overwritten")
    if not os.path.isdir(path.parent):
        raise InputError(f"{path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: cannot write in the folder {path.parent}")


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """As `replacing`, for a file that must be new, both before the block and after it."""
    check_new_file(path)
    with replacing(path) as draft:
        yield draft
        check_new_file(path)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_json(path: Path, record: msgspec.Struct, indent: int = 1) -> None:
    """A negative `indent` leaves out all spaces."""
    write_whole(path, msgspec.json.format(msgspec.json.encode(record), indent=indent) + b"\n")


def read_json(path: Path, kind: type[Stored], version: int, if_missing: str) -> Stored:
    """The version is read first, since a later one need not fit `kind` at all."""
    try:
        text = path.read_bytes()
        check_version(path, msgspec.json.decode(text, type=_Versioned).version, version)
        return msgspec.json.decode(text, type=kind)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(if_missing) from None
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: cannot read it: {error}") from None


def check_version(path: Path, found: int, known: int) -> None:
    if found != known:
        cause = f"this release reads version {known}, not {found}"
        raise InputError(f"{path}: {cause}. A newer sage-sim may read it.")


class _Versioned(msgspec.Struct):
    version: int
