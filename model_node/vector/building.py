"""Choose a target for an experiment, and build its vector environment.

The targets are:

- `numba`: one compiled loop. The first `reset` takes seconds to compile it, once for each task,
  schedule and number of worlds. `auto` takes it if the extra `fast` is installed.
- `numpy`: array operations. `auto` takes it without numba; for a `mujoco` task, whose worlds are
  shared among one thread for each core; and for a kernel of over 1,000 lines, which numba is slow
  to compile.
- `threads`: as `sync`, with the steps shared among the cores. Only MuJoCo's part of a step runs in
  parallel. `auto` takes it for what runs on MuJoCo and cannot be compiled, unless an image is
  sensed.
- `sync`: Gymnasium's SyncVectorEnv over `make`, so it is no faster than one world.

Every expression is compiled, with vectors, timers, periods, goals and energy. So are draws, and
every intervention that is timed by `at` and `until` in episodes. These are not:

- a task with an engine other than `mujoco`, such as `gym:ID` or `lambda`;
- `set` on a state;
- `define`, `remove`, `unlock`, `goal` and `task`, unless they hold for the whole run and leave
  alone the values that an actuator takes;
- `for`, or a point of every episode, unless the entry sets parameters at such a point and no other
  entry sets them;
- `at` and `until` by tick, time or condition; `when`, `every`, `ramp`, `announce` and `ranges`;
- the charged clock with a `think` time; `phases`; `told: [observation_age]`.

For those, `numba` and `numpy` raise InputError with the reason. `auto` takes `threads` or `sync`,
with a warning unless the reason is an engine. Lockstep stands in for real time.
"""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from model_node.env import check_one_agent, check_render_mode
from model_node.simulation.checked_setup import CheckedSetup
from model_node.vector import arguments
from model_node.vector.engine_calls import EngineCalls
from model_node.vector.env import CompiledVectorEnv
from model_node.vector.kernel import Kernel
from model_node.vector.numpy_target import NumpyCode
from model_node.vector.one_by_one import OneByOneVectorEnv, ThreadedVectorEnv
from model_node.vector.spans import NotCompilable, ScheduleSpans
from sage_core.errors import InputError, in_words, require

TARGETS = ("auto", "numba", "numpy", "threads", "sync")
# Beyond this, numba takes more than some seconds to compile.
MOST_LINES_FOR_NUMBA = 1000


def split_keywords(
    checked_with: Callable[[dict[str, Any]], CheckedSetup], params: dict[str, Any]
) -> tuple[CheckedSetup, dict[str, Any]]:
    """The setup, and those keywords that give a parameter one value a world."""
    listed = {n for n, v in params.items() if isinstance(v, list | tuple | range) or np.ndim(v)}
    if not listed:
        return checked_with(params), {}
    try:
        probe = checked_with({name: params[name] for name in params if name not in listed})
    except InputError:
        return checked_with(params), {}  # the task cannot do without one of its own lists
    own = {n: params[n] for n in params if n in listed and _by_world(probe, n, params[n])}
    shared = {name: params[name] for name in params if name not in own}
    plain = {n: v.tolist() if isinstance(v, np.ndarray) else v for n, v in shared.items()}
    return checked_with(plain), own


def _by_world(checked: CheckedSetup, name: str, value: Any) -> bool:
    """Whether the value has more dimensions than the parameter."""
    variable = checked.laws.task.variables.get(name)
    if variable is None or variable.parameter is None:
        return False
    return checked.laws.groups[name] == (name,) or np.asarray(value, object).ndim > 1


def vector_env(
    checked: CheckedSetup,
    count: int,
    per_world: Mapping[str, Any],
    target: str,
    autoreset_mode: Any,
    render_mode: str | None,
) -> CompiledVectorEnv | OneByOneVectorEnv:
    _check(checked, count, target)
    count, mode = int(count), arguments.autoreset_mode(autoreset_mode)
    render_mode = check_render_mode(render_mode)
    parameters = arguments.values_by_world(checked.laws, per_world, count, shared=False)
    if target not in ("threads", "sync"):
        try:
            schedule = ScheduleSpans(checked)
            _check_still_parameters(schedule, parameters)
            target, kernel = _kernel(schedule, count, target)
        except NotCompilable as reason:
            if target != "auto":
                advice = 'target="sync" steps the worlds one by one'
                raise InputError(f"{target} cannot run this, because {reason}; {advice}") from None
            if not checked.has_engines:
                slowly = "the worlds are stepped one by one, which is slow"
                warnings.warn(f"{slowly}, because {reason}", stacklevel=3)
        else:
            return CompiledVectorEnv(schedule, kernel, target, parameters, mode, render_mode)
    # An OpenGL context belongs to one thread.
    suits_threads = checked.uses_threads and not checked.slots[0].images
    if target == "threads" and not suits_threads:
        raise InputError("threads are for a task on MuJoCo whose agent senses no image")
    kind = ThreadedVectorEnv if suits_threads and target != "sync" else OneByOneVectorEnv
    return kind(checked, count, parameters, mode, render_mode)


def _check(checked: CheckedSetup, count: Any, target: str) -> None:
    if not arguments.is_count(count) or count < 1:
        raise InputError(f"num_envs is a whole number from 1 up, not {count!r}")
    if target not in TARGETS:
        raise InputError(f"target is {in_words(TARGETS, joiner='or')}, not {target!r}")
    if reason := checked.cannot.get("be one of many"):
        raise InputError(reason)
    check_one_agent(checked)
    if checked.experiment.clock.mode == "charged" and checked.agents[0].think is None:
        cause = "a charged clock cannot measure one world's share of a decision made for many"
        raise InputError(f"{cause}. Give the agent a think time, or use the lockstep clock")


def _check_still_parameters(schedule: ScheduleSpans, parameters: arguments.Values) -> None:
    laws = schedule.laws
    for name in parameters:
        same_task = laws.seated.key == schedule.checked.laws.seated.key
        if not (same_task and name in laws.index and laws.variables[name].kind == "parameter"):
            raise NotCompilable(f'the schedule replaces "{name}", which differs between worlds')


def _kernel(schedule: ScheduleSpans, count: int, target: str) -> tuple[str, Kernel]:
    sizes = count, len(schedule.laws.variables), len(schedule.seat.slots.sensors)
    if schedule.checked.has_engines:
        if target == "numba":
            raise NotCompilable("the task has an engine")
        (engine,) = schedule.checked.new_engines().by_task.values()
        calls = EngineCalls(engine.batch(count), schedule.laws)
        return "numpy", Kernel(schedule, NumpyCode(*sizes, calls))
    if target == "numba":
        require("numba", extra="fast")
    else:
        kernel = Kernel(schedule, NumpyCode(*sizes, None))
        lines = sum(map(len, kernel.code.bodies.values()))
        if target == "numpy" or lines > MOST_LINES_FOR_NUMBA or not _has_numba():
            return "numpy", kernel
    from model_node.vector.numba_target import NumbaCode

    return "numba", Kernel(schedule, NumbaCode(*sizes))


def _has_numba() -> bool:
    try:
        require("numba", extra="fast")
    except InputError:
        return False
    return True
