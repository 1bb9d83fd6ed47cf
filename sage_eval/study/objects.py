"""Turn a study that a program wrote into what a file could hold, for other processes to run.

In a dictionary, `task` can be an environment or its class, `use` and `policy` can be functions, and
`policy` a model of Stable-Baselines3. They are pickled into `out/objects/`, with the globals that
they read. A new notebook kernel gives new pickles, so their trials run again. The files need the
same version of Python. A MuJoCo, Box2D or Atari instance would lose its changes, and an array or a
tuple in `params` its type, so they are refused: give a function.
"""

import copy
import dataclasses
import hashlib
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import yaml
from gymnasium.envs.registration import load_env_creator
from gymnasium.utils import EzPickle

from model_node.engines import OWN_ENVIRONMENT
from model_node.loading.dictionaries import as_file_data, task_in_hand, values_under
from sage_core.errors import ConfigError, under
from sage_core.stored_objects import store_object
from sage_eval.code_origin import is_users_code
from sage_eval.files import write_whole, writing

_HOLD_CODE = ("task", "use", "policy")
# Any process knows the ids of these packages.
_ALWAYS_REGISTERED = ("gymnasium.", "ale_py.", "sage_sim.")


def with_objects_stored(study: Mapping[str, Any], folder: Path) -> Any:
    """A copy in which each function, class, environment, model and task is a file in `folder`."""
    with writing(folder):
        data = _stored(as_file_data(study), "", folder)
    for _, holder in list(values_under("task", data)):
        if in_hand := task_in_hand(holder["task"]):
            text = yaml.safe_dump({"name": "task"} | in_hand[0], sort_keys=False).encode()
            holder["task"] = {"name": _kept(text, "task", ".yaml", folder), "params": in_hand[1]}
    return data


def _stored(value: Any, key: str, folder: Path, is_sweep: bool = False) -> Any:
    """`key` is the one that it stands under, through any sweep, and a task's name."""
    if isinstance(value, np.generic | Path):
        value = as_file_data(value)
    if isinstance(value, np.ndarray | tuple) or (isinstance(value, float) and not isfinite(value)):
        hint = "Write a list of finite numbers, or bind it to the function with functools.partial."
        raise ConfigError(f"{repr(value)[:60]} would reach the trials as something else", hint=hint)
    if isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        stored, all_inherit = {}, is_sweep or key == "params"
        for place, inner in members:
            inherits = all_inherit or place in ("sweep", "name") or isinstance(place, int)
            inner_key = key if inherits else str(place)
            with under(place):
                stored[place] = _stored(inner, inner_key, folder, is_sweep=place == "sweep")
        return stored if isinstance(value, dict) else list(stored.values())
    if isinstance(value, str) and key == "task":
        return _with_registration(value, folder)
    if isinstance(value, str | int | float | None):
        return value
    if key not in _HOLD_CODE:
        hint = "Only a task, a use and a policy can be objects."
        raise ConfigError(f"a {type(value).__name__} cannot go to another process", hint=hint)
    named = value.func if isinstance(value, partial) else value
    name = getattr(named, "__name__", None) or type(getattr(value, "unwrapped", value)).__name__
    if key == "policy" and hasattr(value, "predict") and hasattr(value, "save"):
        return _saved_model(value, folder)
    if isinstance(value, gymnasium.Env):
        if isinstance(value.unwrapped, EzPickle):
            cause = f"a copy of this {name} would lack any change made to it since it was built"
            raise ConfigError(cause, hint="Give a function that makes it.")
        value = partial(_copy_of, value)
    if not callable(value):
        raise ConfigError(f"{key} must be a function or a class, not a {type(value).__name__}")
    reference = store_object(value, name, folder, _is_out_of_reach)
    return OWN_ENVIRONMENT + reference if key == "task" else reference


def _copy_of(env: gymnasium.Env[Any, Any], /) -> gymnasium.Env[Any, Any]:
    return copy.deepcopy(env)


def _with_registration(name: str, folder: Path) -> str:
    """An id that this process has registered goes along with its class."""
    spec = gymnasium.registry.get(name.removeprefix(OWN_ENVIRONMENT))
    if not name.startswith(OWN_ENVIRONMENT) or spec is None:
        return name
    if isinstance(entry := spec.entry_point, str):
        if entry.startswith(_ALWAYS_REGISTERED):
            return name
        creator: Any = load_env_creator(entry)
        spec = dataclasses.replace(spec, entry_point=creator)
    return OWN_ENVIRONMENT + store_object(spec, spec.id, folder, _is_out_of_reach)


def _saved_model(model: Any, folder: Path) -> str:
    """A model of Stable-Baselines3, with its statistics beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        file, statistics = Path(scratch, "model.zip"), Path(scratch, "vecnormalize.pkl")
        model.save(file)
        path = _kept(file.read_bytes(), type(model).__name__, ".zip", folder)
        if normalised := model.get_vec_normalize_env():
            normalised.save(statistics)
            write_whole(Path(path).with_suffix("") / statistics.name, statistics.read_bytes())
    return path


def _kept(content: bytes, name: str, suffix: str, folder: Path) -> str:
    path = folder.resolve() / hashlib.sha256(content).hexdigest()[:12] / f"{name}{suffix}"
    write_whole(path, content)
    return str(path)


def _is_out_of_reach(module: str) -> bool:
    """Whether a worker could not import it: it is neither installed nor in the working folder."""
    file, top = getattr(sys.modules[module], "__file__", None), module.partition(".")[0]
    is_here = Path(top).is_dir() or Path(f"{top}.py").is_file()
    return bool(file) and is_users_code(str(file)) and not is_here
