"""Write a file for the user, and never over one of theirs."""

from pathlib import Path

from sage_core.errors import InputError


def write_new(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None
