"""Load a function that a user's file or the command line names."""

import importlib
import inspect
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sage_core.errors import ConfigError, InputError, suggestion
from sage_core.user_files import import_file

# Agents in threads can name one file, and none may see it half run.
_loading = threading.RLock()


def load_function(reference: str) -> Callable[..., Any]:
    """The function in `file.py:function` or `module:function`."""
    where, _, name = reference.rpartition(":")
    is_file = where.endswith(".py")
    try:
        with _loading:
            module = import_file(Path(where)) if is_file else importlib.import_module(where)
    except InputError:
        raise
    except Exception as error:
        raise ConfigError(f"cannot load {where}: {describe_exception(error)}") from error
    function = getattr(module, name, None)
    if not callable(function):
        own = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise ConfigError(
            f'{where} has no function "{name}"', hint=suggestion(name, own, "Its functions are")
        )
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
            raise ConfigError(f'{owner} has no parameter "{key}"', ("params", key), "", hint, True)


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
