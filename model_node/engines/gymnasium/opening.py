"""Make a Gymnasium environment by its id, or say what is wrong with the request."""

import contextlib
import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from sage_core.errors import ConfigError, InputError, require, suggestion
from sage_core.user_code import describe_exception

_ATARI = "ALE"
_DRAW_ONLY_FROM_NP_RANDOM = ("gymnasium.envs.classic_control.", "gymnasium.envs.toy_text.")
# PCG's own 128-bit multiplier, here to spread a small seed over the whole state.
_SPREAD = 0x2360ED051FC65DA44385DF649FCCF645


def find_spec(env_id: str) -> EnvSpec:
    """`module:Name-v0` imports the module first, and a name with no version takes the latest."""
    module, _, name = env_id.rpartition(":")
    if not name:
        raise ConfigError("this needs an environment's id, as in gym:CartPole-v1", ("name",))
    if module:
        try:
            __import__(module)
        except (ImportError, ValueError) as error:
            raise ConfigError(f"cannot import {module}: {error}", ("name",)) from None
    if name.startswith(f"{_ATARI}/"):
        _load_atari()
    elif not _versions(name):
        # Atari's older ids, such as PongNoFrameskip-v4, have no namespace to tell them by.
        with contextlib.suppress(InputError):
            _load_atari()
    if found := _versions(name):
        return max(found, key=lambda spec: spec.version or 0)
    hint = suggestion(name, gymnasium.registry, "It has")
    raise ConfigError(f'Gymnasium has no environment "{name[:60]}"', ("name",), hint=hint)


def constructor_keywords(spec: EnvSpec) -> tuple[list[str], bool]:
    """Those it names, and whether it takes any others too."""
    try:
        entry = spec.entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        assert creator is not None
        return keywords_of(creator)
    except Exception as error:
        raise cannot_make(spec, error) from error


def keywords_of(creator: Callable[..., Any]) -> tuple[list[str], bool]:
    parameters = inspect.signature(creator).parameters.values()
    variadic = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
    named = [each.name for each in parameters if each.kind not in variadic]
    return named, any(each.kind is each.VAR_KEYWORD for each in parameters)


def open_env(spec: EnvSpec, keywords: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    """Without the checks and the time limit, which the world applies itself."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            env = gymnasium.make(spec, max_episode_steps=-1, disable_env_checker=True, **keywords)
    except Exception as error:
        raise cannot_make(spec, error) from error
    return env.env if isinstance(env, gymnasium.wrappers.OrderEnforcing) else env


def restart(env: gymnasium.Env[Any, Any], seed: int) -> Any:
    """The first observation of an episode that this seed alone decides.

    Where it is safe, this moves the environment's generator. Seeding a new one takes longer than a
    step does, which short episodes would feel.
    """
    if not type(env).__module__.startswith(_DRAW_ONLY_FROM_NP_RANDOM):
        return env.reset(seed=seed)[0]
    env.np_random.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": (seed + 1) * _SPREAD % 2**128, "inc": _SPREAD},
        "has_uint32": 0,
        "uinteger": 0,
    }
    return env.reset()[0]


def seconds_a_step(env: gymnasium.Env[Any, Any]) -> float:
    """The environment's own time step if it has one, else that of its frames."""
    bare = env.unwrapped
    if hasattr(bare, "ale") and env.spec:
        frames = env.spec.kwargs.get("frameskip", 4)
        return float(frames if isinstance(frames, int) else (sum(frames) - 1) / 2) / 60
    for step in (getattr(bare, "dt", None), getattr(bare, "tau", None)):
        if isinstance(step, int | float) and 0 < step < math.inf:
            return float(step)
    return 1 / float(env.metadata.get("render_fps") or 50)


def _versions(name: str) -> list[EnvSpec]:
    specs = gymnasium.registry.values()
    return [spec for spec in specs if name in (spec.id, spec.id.rpartition("-v")[0])]


def _load_atari() -> None:
    ale = require("ale_py", "atari")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)


def cannot_make(spec: EnvSpec, error: Exception) -> ConfigError:
    if isinstance(error, gymnasium.error.DependencyNotInstalled):
        return ConfigError(f"{spec.id} needs another package: {error}", ("name",))
    return ConfigError(f"Gymnasium cannot make {spec.id}: {describe_exception(error)}", ("params",))
