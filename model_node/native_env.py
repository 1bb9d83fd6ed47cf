"""A user's own environment in the caller's process, which cannot be told from the bare one.

Actions reach it in their own dtype, and unclipped. Its `action_masks()` is passed on. In process,
so are its `render()`, its attributes, the options of `reset`, and its exceptions. A run gives its
seed to the first reset and none to the later ones, as a plain loop does.

These things do differ, here or over a connection:

- An action of the wrong size, or not among a discrete space's, is refused and counted, and a tick
  passes. So is one that is not finite, except in `make` with nothing scheduled.
- A tensor as an action arrives as an array.
- A reward that is not finite fails a run.
- Reading `env.unwrapped.state` gives the task's variables. Assigning to it reaches the environment.
- `step` after an episode's end repeats that end. In process, Gymnasium's Autoreset wrapper works.
- `reset` by an agent of a run takes no options, and at tick 0 starts nothing new.
- Over a connection, an object of the user's own class is its `repr` in `info`, and an error in an
  observation or an action. A space of such a class is a stand-in that cannot be sampled; MiniGrid's
  is rebuilt.
"""

import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from math import isfinite
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from numpy import ndarray

from model_node.engines.interface import NativeEngine
from model_node.env import LocalEnv, SavedWorld, armed_simulation, given_state
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.observation import native_engine
from model_node.simulation.simulation import Simulation
from sage_core.errors import RunError, UserCodeError
from sage_core.seat_env import Reading, Step
from sage_core.streams import STRIDE

_WHOLE_NUMBERS = (int, np.integer)
_NUMBERS = (float, int, np.floating, np.integer)


def local_env(checked: CheckedSetup, render_mode: str | None = None) -> LocalEnv:
    return (NativeEnv if checked.slots[0].native else LocalEnv)(checked, render_mode)


@dataclass(slots=True)
class _DirectSteps:
    """The steps of an episode that the environment has taken, and the world has not been told of.

    They are those from `counted` to `tick`. An action goes this way only if it is among `choices`,
    or is an array of this `shape`. `first` is the reset's result, if the world has not had that.
    If it `filters`, each observation goes through the seat's channel, at `position` in the streams.
    """

    step: Any
    choices: frozenset[int]
    shape: Any
    actions: list[Any] | None
    info: dict[str, Any] = field(default_factory=dict)
    counted: int = 0
    tick: int = 0
    reward: float = 0.0
    is_over: bool = False
    action: Any = None
    first: Any = None
    last: Any = None
    filters: bool = False
    position: int = 0
    divergences: Any = None


class NativeEnv(LocalEnv):
    """A LocalEnv with the environment's own spaces, `render`, attributes and exceptions.

    While nothing is scheduled, steps go straight to the environment. The world catches up when it
    is next needed. The same holds while only an observation that is one vector is changed.
    """

    _direct: _DirectSteps | None = None
    _is_built = False

    def __init__(self, checked: CheckedSetup, render_mode: str | None = None) -> None:
        super().__init__(checked, render_mode)
        env, experiment = self._env, checked.experiment
        self.metadata, self.spec = env.metadata, env.spec
        is_plain = experiment.info is None and not experiment.clip_actions
        self._may_step_directly = is_plain and not self._queues_actions
        self._may_step_directly &= checked.agents[0].reward is None
        self._assigned: dict[str, float] = {}
        self._choices: frozenset[int] = frozenset()
        self._shape: tuple[int, ...] | None = None
        if isinstance(space := self.action_space, gymnasium.spaces.Discrete):
            self._choices = frozenset(map(int, self._actuators[0].choices or ()))
        elif isinstance(space, gymnasium.spaces.Box) and np.dtype(space.dtype).kind == "f":
            self._shape = space.shape if len(space.shape) == 1 else None
        space = self.observation_space
        is_vector = isinstance(space, gymnasium.spaces.Box) and len(space.shape) == 1
        self._senses_vector = is_vector and np.dtype(space.dtype).kind == "f"
        self._is_built, self._warned_of_end = True, False

    def _first_simulation(self, checked: CheckedSetup, render_mode: str | None) -> Simulation:
        simulation = armed_simulation(checked, checked.world_seed)
        for engine in _native_engines(simulation):
            engine.render_mode = render_mode
        if "seed" not in checked.experiment.model_fields_set:
            simulation.world.seeded.add(checked.experiment.task.key)
        return simulation

    def _seed_actions(self, seed: int) -> None:
        if "seed" in self._simulation.checked.experiment.model_fields_set:
            self.action_space.seed(seed)

    @property
    def _env(self) -> gymnasium.Env[Any, Any]:
        return native_engine(self._simulation).env

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not self._is_built:
            raise AttributeError(name)
        return self._env.get_wrapper_attr(name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_ours = name[0] == "_" or name in vars(self) or hasattr(type(self), name)
        if not is_ours and self._is_built and self._env.has_wrapper_attr(name):
            self._assign(name, value)
        else:
            object.__setattr__(self, name, value)

    def _assign(self, attribute: str, value: Any) -> None:
        """A parameter takes the value too, as what an intervention changes and goes back to."""
        self._catch_up()
        engine = native_engine(self._simulation)
        for name in (name for name, own in engine.attributes.items() if own == attribute):
            if isinstance(value, Real):
                self._assigned[name] = float(value)
                self._world.override(self._world.overrides | self._assigned)
                engine.set_parameters({name: float(value)})
                self._world.passed = ()
        self._env.set_wrapper_attr(attribute, value)

    @property
    def render_mode(self) -> str | None:
        return self._env.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._env.unwrapped.render_mode = mode

    @property
    def np_random(self) -> np.random.Generator:
        return self._env.np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._env.np_random = generator

    @property
    def state(self) -> dict[str, float]:
        self._catch_up()
        return super().state

    @state.setter
    def state(self, value: Any) -> None:
        self._assign("state", value)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """`options` go to the environment, but for a `state` that names the task's variables."""
        direct = self._direct
        self._drop_direct_steps()
        if direct and direct.is_over and direct.actions is None and seed is None and not options:
            return self._reset_directly()
        state = None
        if options and self._names_variables(options.get("state")):
            state = given_state(options)
            options = {key: options[key] for key in options if key != "state"} or None
        if seed is not None:
            gymnasium.Env.reset(self, seed=seed)
            self._restart(int(seed))
            self._world.override(self._assigned)
        # The schedule may switch tasks as the episode begins.
        engines = _native_engines(self._simulation) if options else ()
        for engine in engines:
            engine.reset_options = options
        try:
            first = self._begin(state)
        except RunError as error:
            raise _as_raised(error) from _as_raised(error).__cause__
        finally:
            for engine in engines:
                engine.reset_options = None
        if self._may_step_directly and not state and self._simulation.is_undisturbed:
            self._start_direct_steps()
        return first

    def step(self, action: Any) -> Step:
        direct = self._direct
        if direct is None or direct.is_over:
            return self._step_in_world(action)
        if type(action) is ndarray:
            is_usual = action.shape == direct.shape
        else:
            is_usual = isinstance(action, _WHOLE_NUMBERS) and action in direct.choices
        if not is_usual:
            return self._step_in_world(action)
        if direct.filters:
            return self._step_and_filter(direct, action)
        if direct.actions is not None:
            direct.actions.append(action.copy() if direct.shape else action)
        observation, reward, terminated, truncated, info = direct.last = direct.step(action)
        direct.action = action
        direct.tick = tick = direct.tick + 1
        try:
            direct.reward += float(reward)
        except TypeError:  # An array of one number.
            direct.reward += np.asarray(reward).item()
        if terminated or truncated:
            direct.is_over = True
        if not info:
            return observation, reward, terminated, truncated, {"tick": tick, "skipped": 0}
        direct.info |= info
        return observation, reward, terminated, truncated, {"tick": tick, "skipped": 0, **info}

    def send(self, values: Mapping[str, float]) -> None:
        self._stop_direct_steps()
        super().send(values)

    def send_chunk(
        self, actions: Any, every: int | str | None = None, wait: bool | None = None
    ) -> Step:
        self._stop_direct_steps()
        try:
            return super().send_chunk(actions, every, wait)
        except RunError as error:
            raise _as_raised(error) from _as_raised(error).__cause__

    def latest(self) -> Reading:
        self._catch_up()
        return super().latest()

    def intervene(self, entry: Mapping[str, Any] | str) -> None:
        self._stop_direct_steps()
        super().intervene(entry)

    def save(self) -> SavedWorld:
        self._catch_up()
        return super().save()

    def restore(self, saved: SavedWorld) -> Any:
        self._stop_direct_steps()
        return super().restore(saved)

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._drop_direct_steps()
        self._simulation.check_info()
        super().close()

    def __getstate__(self) -> dict[str, Any]:
        self._stop_direct_steps()
        return vars(self)

    def _new_direct_steps(self, engine: NativeEngine) -> _DirectSteps:
        actions: list[Any] | None = [] if engine.keeps_actions else None
        return _DirectSteps(engine.env.step, self._choices, self._shape, actions)

    def _start_direct_steps(self) -> None:
        engine, world = native_engine(self._simulation), self._world
        state = [world.state[world.laws.index[name]] for name in engine.spaces.observation.scalars]
        # A `set` of the state reaches the environment only with the world's next tick.
        if state != engine.numbers or (world.changes and not self._senses_vector):
            return
        direct = self._new_direct_steps(engine)
        if world.changes:
            direct.filters, direct.position = True, world.position
            direct.divergences = engine.divergence_counts()
        vars(self)["_direct"] = direct

    def _step_and_filter(self, direct: _DirectSteps, action: Any) -> Step:
        """An episode's last step, and any that the world might object to, go through the world."""
        given = kept = action
        if direct.shape:
            if action.dtype.kind != "f" or not isfinite(sum(action.tolist())):
                return self._step_in_world(action)
            given, kept = action.copy(), action.copy()
        observation, reward, terminated, truncated, info = result = direct.step(given)
        seat = self._seat
        if (
            terminated
            or truncated
            or type(observation) is not ndarray
            or (dtype := observation.dtype).char not in "fd"
            or observation.shape != (size := len(seat.sensed),)
            or not (isinstance(reward, _NUMBERS) and isfinite(reward))
            or any(direct.divergences.tolist())
        ):
            self._stop_direct_steps()
            native_engine(self._simulation).take_result(result)
            return self._step_in_world(action)
        if direct.actions is not None:
            direct.actions.append(kept)
        direct.action, direct.last = kept, result
        direct.tick = tick = direct.tick + 1
        direct.position = position = direct.position + STRIDE
        reward = float(reward)
        direct.reward += reward
        direct.info |= info
        seat.sensed = sensed = observation.tolist()
        seat.filter({}, position, tick, 0)
        observation = np.fromiter(sensed, dtype, size)
        return observation, reward, False, False, {"tick": tick, "skipped": 0, **info}

    def _reset_directly(self) -> tuple[Any, dict[str, Any]]:
        """Short episodes would otherwise spend much of their time in the world's own reset."""
        engine = native_engine(self._simulation)
        direct = self._new_direct_steps(engine)
        observation, info = direct.first = engine.env.reset(seed=None)
        vars(self)["_direct"] = direct
        return observation, {"tick": 0, "skipped": 0, **info}

    def _step_in_world(self, action: Any) -> Step:
        self._stop_direct_steps()
        is_over = not self._world.running and self._world.episode >= 0
        if is_over and self._env.has_wrapper_attr("autoreset"):  # Gymnasium's Autoreset.
            observation, info = self.reset()
            return observation, 0.0, False, False, info
        if is_over and not self._warned_of_end:
            self._warned_of_end = True
            warnings.warn(
                "the episode is over: until a reset, step only repeats its end", stacklevel=3
            )
        try:
            return self._step_slowly(action)
        except RunError as error:
            raise _as_raised(error) from _as_raised(error).__cause__

    def _stop_direct_steps(self) -> None:
        if self._direct is not None:
            try:
                self._catch_up()
            finally:
                vars(self)["_direct"] = None

    def _drop_direct_steps(self) -> None:
        """Only count them, where nothing can look at the state after them any more."""
        direct, vars(self)["_direct"] = self._direct, None
        if direct is None:
            return
        ticks, reward = direct.tick - direct.counted, direct.reward
        if direct.first is not None:
            self._simulation.skip_episode(ticks, reward if isfinite(reward) else 0.0)
        elif ticks:
            self._simulation.skip(
                self._seat, ticks, reward if isfinite(reward) else 0.0, direct.is_over
            )

    def _catch_up(self) -> None:
        """The last of the direct steps goes through the world, and the others are only counted."""
        direct = self._direct
        if direct is None:
            return
        simulation, seat = self._simulation, self._seat
        engine = native_engine(simulation)
        if direct.first is not None:
            (observation, info), direct.first = direct.first, None
            engine.take_steps([], {}, (observation, 0.0, False, False, info))
            simulation.begin_episode()
        if direct.tick == direct.counted:
            return
        engine.take_steps(direct.actions or [], direct.info, direct.last)
        simulation.skip(
            seat,
            direct.tick - direct.counted - 1,
            direct.reward - np.asarray(direct.last[1]).item(),
        )
        direct.counted, direct.reward = direct.tick, 0.0
        direct.actions = None if direct.actions is None else []
        numbers = direct.action.tolist() if self._shape else [float(direct.action)]
        simulation.set_form(seat, direct.action)
        simulation.act(seat, dict(zip(engine.spaces.action.scalars, numbers, strict=True)))
        with self._world.senses_kept() if direct.filters else nullcontext():
            simulation.tick()

    def _names_variables(self, state: Any) -> bool:
        laws = self._world.laws
        return isinstance(state, Mapping) and all(
            n in laws.groups or n in laws.index for n in state
        )


def _native_engines(simulation: Simulation) -> list[NativeEngine]:
    return [each.native for each in simulation.engines.by_task.values() if each.native]


def _as_raised(error: RunError) -> BaseException:
    """The environment's own exception, if that is what lies behind the error."""
    inner = error.__cause__
    return inner.__cause__ or error if isinstance(inner, UserCodeError) else error
