"""Where a user's environment comes from: an id, a class or factory, or an object in hand."""

import copy
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from model_node.engines.gymnasium.opening import (
    cannot_make,
    constructor_keywords,
    find_spec,
    keywords_of,
)
from sage_core.errors import ConfigError, InputError
from sage_core.user_code import (
    check_parameter_names,
    is_code_file,
    load_function,
    load_module,
    search_from,
    their_traceback,
)

Env = gymnasium.Env[Any, Any]
TIME_LIMIT = "max_episode_steps"


class Source:
    """A way to make an environment. `named` are its keywords, and it may take any others too."""

    def __init__(
        self, name: str, make: Callable[..., Any], keywords: tuple[list[str], bool]
    ) -> None:
        self.name, self._make = name, make
        self.named, self.takes_any = keywords

    def open(self, keywords: Mapping[str, Any], render_mode: str | None = None) -> Env:
        own = dict(keywords)
        limit = None if TIME_LIMIT in self.named else own.pop(TIME_LIMIT, None)
        if render_mode and (self.takes_any or "render_mode" in self.named):
            own["render_mode"] = render_mode
        try:
            env = self._make(**own)
        except InputError:
            raise
        except Exception as error:
            unexpected = {
                key: 0 for key in own if f"unexpected keyword argument '{key}'" in str(error)
            }
            check_parameter_names(unexpected, self.named, self.name)
            cause = f"{self.name} raised an exception as it was made:\n{their_traceback(error)}"
            raise ConfigError(cause) from error
        check_is_environment(env, self.name)
        if render_mode and env.render_mode != render_mode:
            if render_mode not in env.metadata.get("render_modes", ()):
                raise InputError(f'{self.name} has no render mode "{render_mode}"')
            env.unwrapped.render_mode = render_mode
        if limit and env.spec and limit > (env.spec.max_episode_steps or limit):
            cause = f"{self.name} sets a lower limit itself, of {env.spec.max_episode_steps} steps"
            raise ConfigError(cause, ("params", TIME_LIMIT))
        return env if limit is None else gymnasium.wrappers.TimeLimit(env, limit)  # type: ignore[no-any-return]

    def for_next_engine(self) -> "Source | None":
        """The source of the next engine that is built. None if there can be no other."""
        return self


class Instance(Source):
    """An environment that is made already. Only the first engine gets it, and none tries it.

    `twin` makes one like it, without its wrappers, where that is known to be harmless.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(type(env.unwrapped).__name__, lambda: env, ([], False))
        self.env, self._is_taken, bare = env, False, env.unwrapped
        self.twin: Source | None = None
        if isinstance(bare.spec, EnvSpec) and bare.spec.entry_point:
            self.name, spec = bare.spec.id, copy.copy(bare.spec)
            spec.kwargs = {key: x for key, x in spec.kwargs.items() if key != "render_mode"}
            self.twin = _registered(spec)
        elif holds_nothing(bare) and (pristine := copy_or_none(bare)) is not None:
            self.twin = Source(self.name, partial(copy.deepcopy, pristine), ([], False))

    def for_next_engine(self) -> Source | None:
        was_taken, self._is_taken = self._is_taken, True
        return self.twin if was_taken else self


def named_source(spec: str, folder: Path) -> Source:
    """From what follows `env:`. A file or a module may hold a factory, or register an id."""
    where, _, name = spec.rpartition(":")
    if not where and is_code_file(name):
        raise ConfigError(f"name the class or the function too, as in env:{name}:MyEnv", ("name",))
    if where:
        search_from(folder)
        where = str(folder / Path(where).expanduser()) if is_code_file(where) else where
        module = load_module(where)
        if isinstance(stored := getattr(module, name, None), EnvSpec):
            return _registered(stored)
        if name.isidentifier() and (hasattr(module, name) or name not in gymnasium.registry):
            return given_source(load_function(f"{where}:{name}"), name)
    return _registered(find_spec(name))


def given_source(given: Any, name: str = "") -> Source:
    """From an environment, or from a class or a function that makes one."""
    if not callable(given) or isinstance(given, gymnasium.Env):
        check_is_environment(given, "this")
        return Instance(given)
    return Source(name or getattr(given, "__name__", "environment"), given, keywords_of(given))


def check_is_environment(env: Any, name: str) -> None:
    if isinstance(env, gymnasium.Env):
        for space in ("observation_space", "action_space"):
            if not isinstance(getattr(env, space, None), gymnasium.Space):
                raise ConfigError(f"{name} has no {space} of Gymnasium's")
        return
    hint = ""
    if hasattr(env, "num_envs"):
        hint = "Give one environment, and make the vector from ours."
    elif any(kind.__module__.startswith("gym.") for kind in type(env).__mro__):
        hint = "For one of the old gym, see the package shimmy."
    raise ConfigError(f"{name} gives a {type(env).__name__}, which is no gymnasium.Env", hint=hint)


def layers_of(env: Env) -> list[Env]:
    """Each wrapper from the outside in, and last the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def holds_nothing(env: Env) -> bool:
    """Whether it has nothing to close, so that a copy cannot share a device or a connection."""
    return type(env).close is gymnasium.Env.close and not hasattr(env, "__del__")


def copy_or_none(env: Env) -> Env | None:
    try:
        return copy.deepcopy(env)
    except Exception:  # Whatever its attributes' own classes raise.
        return None


def _registered(spec: EnvSpec) -> Source:
    def make(**keywords: Any) -> Env:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                return gymnasium.make(spec, **{"disable_env_checker": True} | keywords)
        except gymnasium.error.DependencyNotInstalled as error:
            raise cannot_make(spec, error) from error

    named, takes_any = constructor_keywords(spec)
    return Source(spec.id, make, ([*named, TIME_LIMIT, "render_mode"], takes_any))
