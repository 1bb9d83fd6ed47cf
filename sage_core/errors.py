"""The errors that users see. The command line prints them without a traceback."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType

KeyPath = tuple[str | int, ...]


class InputError(ValueError):
    """Something the user supplied is wrong. Exit status 2."""


class ConfigError(InputError):
    """Bad input, known by its keys; `Document.locate` adds the file and line.

    `token` is the offending text within the value, and `on_key` blames the last key itself.
    """

    def __init__(
        self,
        cause: str,
        path: KeyPath = (),
        token: str = "",
        hint: str = "",
        on_key: bool = False,
    ) -> None:
        super().__init__(f"{cause}. {hint}" if hint else cause)
        self.cause, self.path, self.token, self.hint, self.on_key = cause, path, token, hint, on_key


class RunError(RuntimeError):
    """A run failed after it began. Exit status 1."""


class UserCodeError(RunError):
    """The user's environment or policy raised the exception that is this one's cause."""


class RunOver(Exception):
    """The run has ended, so there is nothing more to sense or do."""


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Place any ConfigError raised inside beneath these keys."""
    try:
        yield
    except ConfigError as problem:
        problem.path = (*keys, *problem.path)
        raise


def in_words(names: Iterable[str], most: int = 20, joiner: str = "and") -> str:
    """Join names as a sentence would: "a, b and c"."""
    listed = list(names)
    if len(listed) > most:
        listed = [*listed[:most], f"{len(listed) - most} more"]
    if len(listed) < 2:
        return "".join(listed) or "none"
    return f"{', '.join(listed[:-1])} {joiner} {listed[-1]}"


def counted(count: float, noun: str) -> str:
    """As in "1 tick" and "2 ticks"."""
    return f"{count:.0f} {noun}" if count == 1 else f"{count:.0f} {noun}s"


def shown(value: object) -> str:
    """A value as an error message quotes it."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "empty" if value is None else f'"{str(value)[:60]}"'


def printable(text: str) -> str:
    """Text from a file or a socket, made unable to drive a terminal."""
    return "".join(c if c.isprintable() else "?" for c in text)


def suggestion(name: str, known: Iterable[str], intro: str) -> str:
    """The nearest known name, if one is near, and then all of them after `intro`."""
    names = list(known)
    by_lower = {each.lower(): each for each in names[:5000]}
    nearest = difflib.get_close_matches(name.lower()[:100], by_lower, n=1)
    guess = f'Did you mean "{by_lower[nearest[0]]}"? ' if nearest else ""
    return f"{guess}{intro} {in_words(names)}."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'this needs "{module}", which could not be imported ({error}). '
            f'From the sage-sim folder, run: pip install ".[{extra}]"'
        ) from error
