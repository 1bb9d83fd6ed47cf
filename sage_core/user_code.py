"""Load a function that a user's file or the command line names."""

import importlib
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from sage_core.errors import ConfigError, InputError, UserCodeError, suggestion
from sage_core.stored_objects import OBJECT_SUFFIX, import_object
from sage_core.user_files import import_file

# Agents in threads can name one file, and none may see it half run.
_loading = threading.RLock()


def is_code_file(where: str) -> bool:
    """Whether what stands before a reference's colon is a file, and not a module."""
    return where.endswith((".py", OBJECT_SUFFIX))


def moved_reference(reference: str, move: Callable[[str], str]) -> str:
    """`FILE:name` with another path for its file. Any other reference stays as it is."""
    where, _, name = reference.rpartition(":")
    return f"{move(where)}:{name}" if is_code_file(where) else reference


def search_from(folder: Path) -> None:
    """Let modules in this folder, and in the working one, be imported. They shadow nothing."""
    sys.path += [place for place in (str(folder.resolve()), os.getcwd()) if place not in sys.path]


def load_module(where: str) -> ModuleType:
    try:
        with _loading:
            if where.endswith(OBJECT_SUFFIX):
                return import_object(Path(where))
            if is_code_file(where):
                return import_file(Path(where))
            return importlib.import_module(where)
    except InputError:
        raise
    except Exception as error:
        raise ConfigError(f"cannot load {where}: {describe_exception(error)}") from error


def load_function(reference: str) -> Callable[..., Any]:
    """The function or the class in `file.py:name` or `module:name`."""
    where, _, name = reference.rpartition(":")
    module = load_module(where)
    function = getattr(module, name, None)
    if not callable(function):
        own = [
            key
            for key, value in vars(module).items()
            if inspect.isfunction(value)
            or (inspect.isclass(value) and value.__module__ == module.__name__)
        ]
        hint = suggestion(name, own, "Its functions are")
        raise ConfigError(f'{where} has no function "{name}"', hint=hint)
    return function  # type: ignore[no-any-return]


def check_keywords(
    function: Callable[..., Any], params: Mapping[str, Any], owner: str, positional: int = 0
) -> None:
    """Refuse parameters that the function does not take, after its first `positional` ones."""
    parameters = list(inspect.signature(function).parameters.values())[positional:]
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return
    check_parameter_names(params, [parameter.name for parameter in parameters], owner)


def check_parameter_names(params: Mapping[str, Any], known: list[str], owner: str) -> None:
    for key in params:
        if key not in known:
            hint = suggestion(key, known, "Its parameters are")
            cause = f'{owner} has no parameter "{key}"'
            raise ConfigError(cause, ("params", key), hint=hint, on_key=True)


def call_user_code(owner: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """What it raises becomes the cause of a UserCodeError that names `owner`."""
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        raise UserCodeError(f"{owner} raised an exception:\n{their_traceback(error)}") from error


def their_traceback(error: BaseException) -> str:
    """As Python would print it, from below the frame that caught it."""
    own = error.__traceback__.tb_next if error.__traceback__ else None
    return "".join(traceback.format_exception(type(error), error, own)).rstrip()


def describe_exception(error: BaseException) -> str:
    """One line: what was raised, and where."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<") and "importlib" not in frame.filename
    ]
    inside = len(frames) > 1 and not isinstance(error, SyntaxError)
    where = f" ({frames[-1].filename}:{frames[-1].lineno})" if inside else ""
    return f"{type(error).__name__}: {error}{where}"
