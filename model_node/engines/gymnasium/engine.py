"""A Gymnasium environment as a task's engine."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.utils import EzPickle

from model_node.engines.gymnasium.inspection import OUTCOMES, Inspection, probe
from model_node.engines.gymnasium.opening import open_env, restart
from model_node.engines.gymnasium.spaces import flattener, nearest_action, plain_choices
from model_node.engines.interface import Engine
from sage_core.errors import ConfigError
from sage_core.schema.fields import Names, Text
from sage_core.schema.record import Record
from sage_core.schema.task import Task


class Gymnasium(Record):
    """A registered environment. `params` go to its constructor, and `names` name its senses."""

    name: Literal["gymnasium"] = "gymnasium"
    id: Text
    params: dict[str, Any] = {}
    names: Names | None = None


class GymnasiumEngine(Engine):
    """A Gymnasium environment, seen as one flat vector or one image.

    Its numeric attributes are the parameters. If the observation is the environment's `state`, a
    change to it is written back.
    """

    Options = Gymnasium

    def __init__(
        self,
        env_id: str,
        options: Mapping[str, Any],
        names: Sequence[str] | None = None,
        other_options: Sequence[str] = (),
    ) -> None:
        self._about = about = Inspection(env_id, options, names, other_options)
        self.reads = [*about.actuators, *(about.sensors if about.own_state else ())]
        self.writes = [*about.sensors, *OUTCOMES]
        self.parameters = about.as_built
        self._actuators, self._own_state = len(about.actuators), about.own_state
        self._env: gymnasium.Env[Any, Any]
        self._is_open = False

    @classmethod
    def from_options(cls, options: Gymnasium, task: Task, folder: Path) -> "GymnasiumEngine":
        if ":" in options.id:
            hint = f"An experiment can: give it the task gym:{options.id[:60]}."
            raise ConfigError("a task file cannot import a module", ("id",), hint=hint)
        try:
            return cls(options.id, options.params, options.names)
        except ConfigError as error:
            own_keys: dict[Any, Any] = {("name",): ("id",), ("params", "names"): ("names",)}
            error.path = own_keys.get(error.path, error.path)
            raise

    def describe(self) -> dict[str, Any]:
        return self._about.task_keys()

    def start(self) -> None:
        self._env = env = open_env(self._about.spec, self._about.keywords)
        # As when it was inspected, in case a reset or a step leaves something behind.
        probe(env)
        self._is_open = True
        self._flatten = flattener(env.observation_space)
        self._choices = plain_choices(env.action_space)
        attributes = self._about.attributes.items()
        self._whole = {n for n, key in attributes if isinstance(getattr(env.unwrapped, key), int)}
        self._settings = dict(self.parameters)
        self._returned: tuple[float, ...] = ()
        # An EzPickle copies as a new environment, so its snapshot is the episode's calls so far.
        self._copied_by_replay = isinstance(env.unwrapped, EzPickle)
        self._calls: list[tuple[str, tuple[Any, ...]]] = []

    def close(self) -> None:
        self._is_open = False
        self._env.close()

    def set_parameters(self, changed: Mapping[str, float]) -> None:
        for name, value in changed.items():
            if value != self._settings[name]:
                typed = int(value) if name in self._whole and value % 1 == 0 else value
                setattr(self._env.unwrapped, self._about.attributes[name], typed)
        self._settings = self._settings | {**changed}
        if self.rules > 1 and isinstance(self._env.unwrapped, CartPoleEnv):
            self._update_cartpole(self._env.unwrapped)
        if self._copied_by_replay:
            self._calls.append(("set_parameters", (changed,)))

    def reset(self, seed: int, /, *values: float) -> list[Any]:
        self._calls = [("set_parameters", (self._settings,)), ("reset", (seed, *values))]
        sensed = self._flatten(restart(self._env, seed))
        if self._own_state:
            self._returned = tuple(sensed)
        return [*sensed, 0.0, False, False]

    def step(self, /, *values: float) -> list[Any]:
        if self._own_state and values[self._actuators :] != self._returned:
            self._write_state(values[self._actuators :])
        if self._copied_by_replay:
            self._calls.append(("step", values))
        action = self._choices.get(values[0])
        if action is None:
            action = nearest_action(self._env.action_space, values)
        observation, reward, terminated, truncated, _ = self._env.step(action)
        sensed = self._flatten(observation)
        if self._own_state:
            self._returned = tuple(sensed)
        sensed += reward, terminated, truncated
        return sensed

    def snapshot(self) -> Any:
        if self._copied_by_replay:
            return self._calls[:] or [("set_parameters", (self._settings,))]
        return copy.deepcopy((self._env, self._settings, self._returned))

    def restore(self, snapshot: Any) -> None:
        if not self._copied_by_replay:
            self._env, self._settings, self._returned = copy.deepcopy(snapshot)
            return
        self._calls = []
        for method, arguments in snapshot:
            getattr(self, method)(*arguments)

    def __deepcopy__(self, memo: dict[int, Any]) -> "GymnasiumEngine":
        twin = copy.copy(self)
        if self._is_open:
            if self._copied_by_replay:
                twin.start()
            twin.restore(self.snapshot())
        return twin

    def _update_cartpole(self, env: CartPoleEnv) -> None:
        """Its constructor derives two attributes from others. They follow, unless they are set."""
        derived = {
            "total_mass": env.masspole + env.masscart,
            "polemass_length": env.masspole * env.length,
        }
        changed = {name for name, value in self.parameters.items() if self._settings[name] != value}
        for name in derived.keys() & self.parameters.keys():
            follows = name not in changed and changed & {"masspole", "masscart", "length"}
            setattr(env, name, derived[name] if follows else self._settings[name])

    def _write_state(self, state: tuple[float, ...]) -> None:
        bare: Any = self._env.unwrapped
        # The state may be finer than the observation, so what was not changed is kept.
        bare.state = np.where(np.equal(state, self._returned), bare.state, state)
