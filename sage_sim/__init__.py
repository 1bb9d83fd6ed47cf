"""sage-sim: find where a learner breaks, in a world that can be changed while it runs."""

import secrets
from typing import TYPE_CHECKING, Any

from sage_core.errors import InputError
from sage_sim import registration

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from pathlib import Path

    from gymnasium import Env
    from gymnasium.vector import VectorEnv

    from model_node.engines.interface import Engine
    from model_node.env import LocalEnv
    from model_node.parallel_env import TeamEnv
    from model_node.simulation.checked_setup import CheckedSetup
    from sage_eval.profile.result import ProfileResult

    Given = str | Path | Mapping[str, Any]

__all__ = ["Engine", "make", "make_parallel", "make_vec", "profile", "wrap"]


def make(task: "Given", /, render_mode: str | None = None, **params: Any) -> "LocalEnv":
    """A task or an experiment, by name, path or dictionary, as a Gymnasium environment.

    Keywords are the task's parameters. The clock is lockstep, unless the file says charged. It
    obeys the experiment's `stop`, and then raises RunOver. Where neither the file nor `reset` gives
    a seed, it draws one. With `render_mode="rgb_array"`, `render()` gives the task's scene, of 400
    × 600 × 3.
    """
    from model_node.native_env import local_env

    return local_env(_checked(task, params), render_mode)


def wrap(
    env: "Env[Any, Any] | Callable[..., Env[Any, Any]]",
    /,
    schedule: "Sequence[Mapping[str, Any]]" = (),
    *,
    params: "Mapping[str, Any] | None" = None,
    render_mode: str | None = None,
    **experiment: Any,
) -> "LocalEnv":
    """Your environment, or a class or a function that makes one with `params`, under a schedule.

    Other keywords are keys of an experiment, such as `seed`, `info` or `clock`.

    It never resets or steps an instance by itself. It tries a twin, if the instance came from
    `gymnasium.make`, or can be copied and has no `close`. It fits Gymnasium's vector environments,
    and Stable-Baselines3's `make_vec_env(..., wrapper_class=sage_sim.wrap)`.
    """
    if "task" in experiment:
        raise InputError('wrap takes no "task": the environment is the task')
    task = {"name": env, "params": params or {}}
    return make(experiment | {"task": task, "schedule": schedule}, render_mode)


def make_parallel(task: "Given", /, render_mode: str | None = None, **params: Any) -> "TeamEnv":
    """As `make`, for several agents: a PettingZoo ParallelEnv. It needs the extra `team`.

    Teachers are left out.
    """
    from sage_core.errors import require

    require("pettingzoo", extra="team")
    from model_node.parallel_env import TeamEnv

    return TeamEnv(_checked(task, params), render_mode)


def make_vec(
    task: "Given",
    /,
    num_envs: int = 1,
    *,
    target: str = "auto",
    autoreset_mode: Any = "NextStep",
    render_mode: str | None = None,
    **params: Any,
) -> "VectorEnv[Any, Any, Any]":
    """Many worlds of `make`, as one Gymnasium vector environment, for one agent.

    World k of `reset(seed=s)` follows `make` with the seed s + k, noise included. Without a seed, s
    is the experiment's, or random. Each world counts its own episodes, and follows the schedule by
    itself. The experiment's `stop` is ignored, and nothing is recorded. A charged clock needs a
    `think` time, because one decision serves every world.

    A parameter may be given one value for each world: the shape (num_envs,), or (num_envs, size)
    for a vector. `target` is auto, numba, numpy, threads or sync, and `envs.target` is the one in
    use. `autoreset_mode` is Gymnasium's NextStep, SameStep or Disabled. With
    `render_mode="rgb_array"`, `render()` gives one picture for each world.
    """
    from model_node.vector import split_keywords, vector_env

    checked, per_world = split_keywords(lambda shared: _checked(task, shared), params)
    return vector_env(checked, num_envs, per_world, target, autoreset_mode, render_mode)


def profile(
    policy: Any = None,
    task: Any = None,
    *,
    inputs: Any = None,
    params: "Mapping[str, Any] | None" = None,
    normalize: "str | Path | bool | None" = None,
    chunks: Any = None,
    **options: Any,
) -> "ProfileResult":
    """Find where a trained policy breaks, as `sage-sim profile --policy` does.

    `policy` is a function, a class, a model of Stable-Baselines3, or what `policy:` takes. `task`
    is anything that `make` or `wrap` takes. The next four are the agent's keys, and `options` are
    the command's. The result shows itself in a notebook.
    """
    from sage_sim.profile_call import profile_in_hand

    keys = {"policy": policy, "inputs": inputs, "params": params, "normalize": normalize}
    given = {key: value for key, value in (keys | {"chunks": chunks}).items() if value is not None}
    return profile_in_hand(given, task, options)


def __getattr__(name: str) -> Any:
    if name != "Engine":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from model_node.engines.interface import Engine

    return Engine


def _checked(name: "Given", params: dict[str, Any]) -> "CheckedSetup":
    # Imported late: every node's process imports this package, and few of them need a world.
    from model_node.loading.experiments import load
    from model_node.simulation.checked_setup import CheckedSetup

    setup, sources = load(name, params)
    with sources.locate():
        checked = CheckedSetup(setup)
    if checked.has_plant:
        raise InputError(checked.cannot["be one of many"])
    if "seed" not in setup.experiment.model_fields_set:
        # As in Gymnasium. Otherwise every copy of a world would give the same episodes.
        checked.world_seed = secrets.randbits(62)
    return checked


if registration.is_needed():
    registration.register()
