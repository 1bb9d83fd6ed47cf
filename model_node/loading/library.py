"""Find tasks by name or path: those that ship, those of other packages, and users' files."""

import os
import re
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from shlex import quote
from typing import Any

from model_node.engines import ENVIRONMENT_TASK, MODEL_SUFFIXES, OWN_ENVIRONMENT, TASK_PREFIXES
from sage_core.errors import ConfigError, suggestion
from sage_core.installed import data_folder
from sage_core.user_code import load_function, moved_reference


def library_tasks() -> dict[str, Path | str]:
    """Each name's YAML or Python file, or the `module:function` that another package registered."""
    plugged = {point.name: point.value for point in entry_points(group="sage_sim.tasks")}
    return plugged | shipped_tasks()


def shipped_tasks() -> dict[str, Path | str]:
    files = sorted(data_folder("tasks").glob("[!_]*.*"))
    return {
        file.stem.replace("_", "-").removesuffix("-env"): file
        for file in files
        if file.suffix in (".yaml", ".py")
    }


def find_task(name: str, folder: Path) -> Path | str:
    """Where a task is. A name with a suffix or a slash is a path, from `folder`."""
    if name.startswith(OWN_ENVIRONMENT):
        return ENVIRONMENT_TASK
    if (prefix := name.partition(":")[0]) in TASK_PREFIXES:
        return TASK_PREFIXES[prefix]
    if found := shipped_tasks().get(name) or library_tasks().get(name):
        return found
    path = folder / os.path.expanduser(name) if "\0" not in name else folder
    try:
        if path.exists() and not path.is_dir():
            if path.suffix.lower() in MODEL_SUFFIXES:
                hint = f"To write one for it, run: sage-sim check {quote(name)} --write task.yaml"
                raise ConfigError(f"{name} is a model, and a task is needed. {hint}")
            return path
    except OSError as error:
        raise ConfigError(f"cannot read {name[:60]}: {error.strerror}") from None
    if Path(name).suffix in (".yaml", ".yml", ".py", ".json") or "/" in name:
        raise ConfigError(f"there is no file {path}")
    names = [
        *library_tasks(),
        f"{OWN_ENVIRONMENT}ID",
        *(f"{prefix}:ID" for prefix in TASK_PREFIXES),
    ]
    raise ConfigError(f'there is no task "{name}"', hint=task_hint(name, names))


def task_hint(name: str, known: list[str]) -> str:
    if re.fullmatch(r".+-v\d+", name):  # As Gymnasium's ids are.
        return f'Did you mean "{OWN_ENVIRONMENT}{name}"?'
    return suggestion(name, known, "The library has")


def moved_environment(name: str, move: Callable[[str], str]) -> str:
    """`env:FILE:name` with another path for its file. Any other task's name stays as it is."""
    if not name.startswith(OWN_ENVIRONMENT):
        return name
    return OWN_ENVIRONMENT + moved_reference(name.removeprefix(OWN_ENVIRONMENT), move)


def yaml_file(where: Path | str) -> Path | None:
    """The file of what `find_task` found, unless that is Python."""
    return where if isinstance(where, Path) and where.suffix != ".py" else None


def task_function(where: Path | str) -> Callable[..., Any]:
    """The function of a Python task: it takes the parameters, and returns a task file's keys."""
    return load_function(f"{where}:task" if isinstance(where, Path) else where)
