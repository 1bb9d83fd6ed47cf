"""A Gymnasium environment as a task's engine."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from model_node.engines.gymnasium.opening import restart
from model_node.engines.gymnasium.spaces import flattener, nearest_action, plain_choices

OUTCOMES = ("env_reward", "env_terminated", "env_truncated")


class GymEngine:
    """`attributes` gives the environment's attribute behind each parameter.

    With `own_state`, the observation is the environment's `state`, so a change to it is written
    back. `reopen` makes another environment like this one.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        reopen: Callable[[], gymnasium.Env[Any, Any]],
        actuators: Sequence[str],
        sensors: Sequence[str],
        attributes: Mapping[str, str],
        own_state: bool,
    ) -> None:
        self.reads = [*actuators, *attributes, *(sensors if own_state else ())]
        self.writes = [*sensors, *OUTCOMES]
        self._env, self._reopen = env, reopen
        self._flatten = flattener(env.observation_space)
        self._choices = plain_choices(env.action_space)
        self._attributes = list(attributes.values())
        self._actuators, self._own_state = len(actuators), own_state
        self._settings = tuple(getattr(env.unwrapped, name) for name in self._attributes)
        self._whole = [isinstance(value, int) for value in self._settings]
        # What follows the actuators among the reads, unless an intervention has changed it.
        self._expected: tuple[float, ...] = ()
        # An EzPickle copies as a new environment, so one is copied by playing its episode again.
        self._copied_by_replay = isinstance(env.unwrapped, EzPickle)
        self._episode: list[tuple[Any, ...]] = []

    def reset(self, seed: int, /, *values: float) -> list[Any]:
        self._configure(values[self._actuators : self._actuators + len(self._attributes)])
        self._episode = [(seed, *values)]
        sensed = self._flatten(restart(self._env, seed))
        self._expected = (*self._settings, *sensed) if self._own_state else self._settings
        return [*sensed, 0.0, False, False]

    def step(self, /, *values: float) -> list[Any]:
        if values[self._actuators :] != self._expected:
            self._intervene(values[self._actuators :])
        if self._copied_by_replay:
            self._episode.append(values)
        action = self._choices.get(values[0])
        if action is None:
            action = nearest_action(self._env.action_space, values)
        observation, reward, terminated, truncated, _ = self._env.step(action)
        sensed = self._flatten(observation)
        if self._own_state:
            self._expected = self._settings + tuple(sensed)
        sensed += reward, terminated, truncated
        return sensed

    def close(self) -> None:
        self._env.close()

    def __deepcopy__(self, memo: dict[int, Any]) -> "GymEngine":
        twin = copy.copy(self)
        if not self._copied_by_replay:
            twin._env = copy.deepcopy(self._env, memo)
            return twin
        twin._env = self._reopen()
        twin._settings = tuple(getattr(twin._env.unwrapped, name) for name in self._attributes)
        if self._episode:
            twin.reset(*self._episode[0])
        for values in self._episode[1:]:
            twin.step(*values)
        return twin

    def _intervene(self, values: tuple[float, ...]) -> None:
        count = len(self._attributes)
        self._configure(values[:count])
        if values[count:] != self._expected[count:]:
            bare: Any = self._env.unwrapped
            unchanged = np.equal(values[count:], self._expected[count:])
            # The state may be finer than the observation, so what was not changed is kept.
            bare.state = np.where(unchanged, bare.state, values[count:])
        self._expected = values

    def _configure(self, settings: tuple[float, ...]) -> None:
        if settings == self._settings:
            return
        changes = zip(self._attributes, self._whole, self._settings, settings, strict=True)
        for name, whole, old, new in changes:
            if new != old:
                setattr(self._env.unwrapped, name, int(new) if whole and new % 1 == 0 else new)
        self._settings = settings
