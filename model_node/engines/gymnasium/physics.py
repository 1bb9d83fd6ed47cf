"""Find out whether an environment runs on MuJoCo, and what its model offers."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any

from model_node.engines.gymnasium.sources import Env
from model_node.engines.mujoco.names import Names
from model_node.engines.mujoco.parameters import KINDS, Parameters
from sage_core.errors import ConfigError, under
from sage_core.schema.task import Variable


def physics_of(env: Env, taken: Iterable[str]) -> Parameters | None:
    """None unless it has MuJoCo's `model` and `data`, as Gymnasium's own do."""
    mujoco, own = sys.modules.get("mujoco"), vars(env.unwrapped)
    if mujoco is None or not isinstance(own.get("model"), mujoco.MjModel):
        return None
    if not isinstance(own.get("data"), mujoco.MjData):
        return None
    from model_node.engines.mujoco.inspection import parameters_of

    return parameters_of(own["model"], Names(taken))


def without_physics(
    keywords: Mapping[str, Any], named: Collection[str], make: Callable[[dict[str, Any]], Env]
) -> dict[str, Any]:
    """A constructor that takes any keyword must not be given those that are meant for its model."""
    likely = {key for key in keywords if key.endswith((*KINDS, "_scale")) and key not in named}
    others = {key: keywords[key] for key in keywords if key not in likely}
    physics = None
    if likely:
        with suppress(ConfigError), closing(make(others)) as env:
            physics = physics_of(env, ())
    if physics is None:
        return dict(keywords)
    offered = physics.variables()
    kept = {key: keywords[key] for key in keywords if key not in likely or key not in offered}
    try:
        make(kept).close()
    except ConfigError:  # A mistyped name, which is then refused with the nearest.
        return others
    return kept


def physics_variables(physics: Parameters | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """With the values that are `given` for some of them."""
    variables = physics.variables() if physics else {}
    for name in variables.keys() & given.keys():
        with under("params", name):
            variables[name]["parameter"] = Variable.parse({"parameter": given[name]}).parameter
    return variables
