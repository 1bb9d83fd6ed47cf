"""Note what the Python code of this process reads. The hooks stay until the process ends."""

import functools
import inspect
import os
import random
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

import numpy as np

from sage_eval.batch.access_log import AccessLog
from sage_eval.batch.inputs import state_of
from sage_eval.code_origin import is_users_code

_MAPPING_MODULES = ("os", "collections.abc", "_collections_abc")
_LOOKUPS = ("get", "__contains__", "setdefault", "pop")


def watch_python(log: AccessLog) -> None:
    """What no system call shows: variables, failed imports, seeds, and why a folder is listed."""

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.listdir", "os.scandir") and (path := _text(arguments[0] or ".")):
            module = _caller().f_globals.get("__name__", "")
            if module != state_of.__module__:  # The log itself lists a folder, to note its state.
                kind = "import" if "importlib" in module else "listdir"
                log.note(kind, os.path.abspath(path), threading.get_native_id())

    sys.addaudithook(on_event)
    sys.meta_path.append(_FailedImports(log))
    _watch_variables(log)
    _watch_generators(log)


def watch_files(log: AccessLog) -> None:
    """For a system whose calls cannot be watched. It misses native code and other programs."""

    def note(kind: str, path: Any) -> None:
        if text := _text(path):
            log.note(kind, os.path.abspath(text))

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (path := _text(arguments[0])):
            log.note_open(os.path.abspath(path), arguments[2])
        elif event in ("sqlite3.connect", "ctypes.dlopen"):
            note("read", arguments[0])
        elif event == "os.mkdir":
            note("mkdir", arguments[0])
        elif event in ("os.rename", "os.link"):
            note("read", arguments[0])
            note("replace", arguments[1])
        elif event == "subprocess.Popen":
            note_command(arguments[1], arguments[2])
        elif event in ("os.exec", "os.posix_spawn"):
            note_command(arguments[1], None)
        elif event == "os.system":
            note_command(arguments[:1], None)

    def note_command(words: Sequence[Any], folder: Any) -> None:
        texts = [_text(word) for word in words]
        for word in (*texts, *" ".join(texts).split()):
            path = os.path.join(_text(folder), word)
            note("run", path if os.path.isfile(path) else shutil.which(word))

    def noting(ask: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(ask)
        def noted(path: Any, *others: Any, **keywords: Any) -> Any:
            if keywords.get("dir_fd") is None:
                note("stat", path)
            return ask(path, *others, **keywords)

        return noted

    sys.addaudithook(on_event)
    for name in ("stat", "lstat", "access"):
        setattr(os, name, noting(getattr(os, name)))


class _FailedImports:
    """The last finder of modules: it finds none, and notes where each one was missing."""

    def __init__(self, log: AccessLog) -> None:
        self._log = log

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        stem = name.rpartition(".")[2]
        folders = sys.path if path is None else path
        for folder in folders:
            if is_users_code(place := os.path.abspath(os.path.join(folder, stem))):
                self._log.note("stat", f"{place}.py")
                self._log.note("stat", f"{place}/__init__.py")


def _watch_variables(log: AccessLog) -> None:
    """Python raises no audit event for these, so `os.environ` gets a subclass of its own class."""
    plain: Any = type(os.environ)

    class Watched(plain):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            caller = _caller()
            copies_all = _is_mapping_code(caller) and caller.f_code.co_name not in _LOOKUPS
            if not copies_all and isinstance(name, str):
                log.note("variable", name)
            return super().__getitem__(name)

        def __iter__(self) -> Iterator[str]:
            caller = _caller()
            while _is_mapping_code(caller) and caller.f_back:
                caller = caller.f_back
            # A library that goes through all of them does so to pass them on to a program.
            if is_users_code(caller.f_code.co_filename):
                log.note("variable", "*")
            return super().__iter__()  # type: ignore[no-any-return]

    os.environ.__class__ = Watched


def _watch_generators(log: AccessLog) -> None:
    def noting(make: Callable[..., Any], name: str, place_of_seed: int) -> Callable[..., Any]:
        @functools.wraps(make)
        def noted(*arguments: Any, **keywords: Any) -> Any:
            given = [*arguments[place_of_seed:], *keywords.values()]
            if all(each is None for each in given) and is_users_code(_caller().f_code.co_filename):
                log.note("unseeded", name)
            return make(*arguments, **keywords)

        return noted

    for owner, attribute, name, place_of_seed in (
        (np.random, "default_rng", "default_rng()", 0),
        (random.Random, "__init__", "random.Random()", 1),
    ):
        setattr(owner, attribute, noting(getattr(owner, attribute), name, place_of_seed))


def _caller() -> FrameType:
    """The frame that called the caller of this."""
    frame = inspect.currentframe()
    assert frame and frame.f_back
    return frame.f_back.f_back or frame.f_back


def _is_mapping_code(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") in _MAPPING_MODULES


def _text(path: Any) -> str:
    """Empty for a descriptor, or for anything else that can name no file."""
    with suppress(TypeError):
        if "\0" not in (text := os.fsdecode(path)):
            return text
    return ""
