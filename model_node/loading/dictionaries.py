"""A dictionary in place of a file, which may hold a task or an environment in place of a name."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from sage_core.errors import KeyPath
from sage_core.schema.entry import TaskChoice


def as_file_data(value: Any) -> Any:
    """A copy, with the types that a file would give. `params` keep theirs, for the user's code."""
    if isinstance(value, Mapping):
        return {
            key: dict(inner)
            if key == "params" and isinstance(inner, Mapping)
            else as_file_data(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple | range):
        return [as_file_data(inner) for inner in value]
    if type(value).__module__ == "numpy":  # Nodes that have no world do not import it.
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def values_under(
    key: str, data: Any, path: KeyPath = ()
) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Each mapping that has this key, with its path. Parameters and variables are not searched."""
    if isinstance(data, dict):
        if key in data:
            yield path, data
        inner = [pair for pair in data.items() if pair[0] not in (key, "params", "set", "define")]
    else:
        inner = list(enumerate(data)) if isinstance(data, list) else []
    for place, value in inner:
        yield from values_under(key, value, (*path, place))


def task_in_hand(written: Any) -> tuple[Any, dict[str, Any]] | None:
    """From what stands under `task`: the object or the task's keys, and its parameters.

    None if that is a name, or is for the schema to refuse.
    """
    params: dict[str, Any] = {}
    if isinstance(written, dict) and written.keys() <= TaskChoice.model_fields.keys():
        written, params = written.get("name"), written.get("params") or {}
    if isinstance(written, dict):
        return (written, params) if written.keys() & {"variables", "engine", "gazebo"} else None
    return None if isinstance(written, str | int | float | list | None) else (written, params)
