"""Describe a Gymnasium environment with a task file's keys."""

import keyword
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from model_node.engines.gymnasium.engine import OUTCOMES, GymEngine
from model_node.engines.gymnasium.opening import (
    constructor_keywords,
    find_spec,
    open_env,
    seconds_a_step,
)
from model_node.engines.gymnasium.spaces import actuator_variables, is_image, sensor_variables
from sage_core.errors import ConfigError
from sage_core.schema.fields import BUILT_IN_NAMES
from sage_core.schema.record import shown
from sage_core.user_code import check_parameter_names

_PROBE_STEPS = 5
_OWN_PARAMETERS = ["dt", "names", "max_episode_steps"]


def gym_task(
    env_id: str,
    options: Mapping[str, Any],
    dt: float | None = None,
    names: Sequence[str] | None = None,
    max_episode_steps: int | None = None,
) -> dict[str, Any]:
    """`options` are keywords of the environment's constructor, or values for its attributes."""
    spec = find_spec(env_id)
    named, takes_any = constructor_keywords(spec)
    keywords = {key: value for key, value in options.items() if takes_any or key in named}
    env = open_env(spec, keywords)
    actuators = _named("action", actuator_variables(env.action_space), None)
    if is_image(env.observation_space):
        sensors = {"image": {"image": env.observation_space.shape, "observable": True}}
    else:
        sensors = _named("obs", sensor_variables(env.observation_space), names)
    if clash := sensors.keys() & {*actuators, *OUTCOMES}:
        raise ConfigError(f'the name "{min(clash)}" is taken', ("params", "names"))

    constants, own_state = _probe(env)
    taken = {*BUILT_IN_NAMES, *keyword.kwlist, *actuators, *sensors, *OUTCOMES}
    attributes = {f"attribute_{name}" if name in taken else name: name for name in constants}
    given = {key: value for key, value in options.items() if key not in keywords}
    check_parameter_names(given, sorted({*attributes, *named, *_OWN_PARAMETERS}), spec.id)
    parameters = {name: constants[attribute] for name, attribute in attributes.items()}
    for name, value in given.items():
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ConfigError(f'"{name}" must be a number, not {shown(value)}', ("params", name))
        parameters[name] = value

    reopen = partial(open_env, spec, keywords)
    reward, terminated, truncated = OUTCOMES
    return {
        "name": f"gym:{spec.id}",
        "description": f"Gymnasium's {spec.id}.",
        "dt": dt or seconds_a_step(env),
        "max_steps": max_episode_steps or spec.max_episode_steps,
        "variables": actuators | sensors | dict.fromkeys(OUTCOMES) | parameters,
        "reward": reward,
        "terminate": terminated,
        "truncate": truncated,
        "engine": GymEngine(env, reopen, [*actuators], [*sensors], attributes, own_state),
    }


def _named(stem: str, parts: list[dict[str, Any]], names: Sequence[str] | None) -> dict[str, Any]:
    if names is None:
        names = [stem] if len(parts) == 1 else [f"{stem}{n}" for n in range(len(parts))]
    if len(set(names)) != len(names) or len(names) != len(parts):
        cause = f"the observation has {len(parts)} numbers, so it needs as many different names"
        raise ConfigError(cause, ("params", "names"))
    return dict(zip(names, parts, strict=True))


def _numbers(env: gymnasium.Env[Any, Any]) -> dict[str, float]:
    return {
        name: float(value)
        for name, value in vars(env.unwrapped).items()
        if isinstance(value, int | float | np.floating) and not isinstance(value, bool)
        if name.isidentifier() and not name.startswith("_") and math.isfinite(value)
    }


def _probe(env: gymnasium.Env[Any, Any]) -> tuple[dict[str, float], bool]:
    """The attributes that a few steps leave alone, and whether `state` is what is observed."""
    constants, bare = _numbers(env), env.unwrapped
    own_state = isinstance(env.observation_space, gymnasium.spaces.Box)
    # An Atari game has nothing to set, and takes a tenth of a second to reset.
    if hasattr(bare, "ale") or not (constants or hasattr(bare, "state")):
        return {}, False
    env.action_space.seed(0)
    observation, ended = env.reset(seed=0)[0], False
    for _ in range(_PROBE_STEPS):
        constants = {
            name: value for name, value in _numbers(env).items() if constants.get(name) == value
        }
        own_state = own_state and _same(getattr(bare, "state", None), observation)
        if ended:
            break
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        ended = terminated or truncated
    return constants, own_state


def _same(state: Any, observation: np.ndarray) -> bool:
    try:
        vector = np.asarray(state, float)
    except (TypeError, ValueError):
        return False
    return (
        vector.ndim == 1 and vector.shape == observation.shape and np.allclose(vector, observation)
    )
