"""A Gymnasium environment as a task's engine."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from gymnasium.utils import EzPickle

from model_node.engines.gymnasium.base import NO_COPY, PICTURE_MODE, EnvironmentEngine
from model_node.engines.gymnasium.inspection import Inspection, probe
from model_node.engines.gymnasium.native_probe import copy_steps_alike
from model_node.engines.gymnasium.opening import open_env, restart
from model_node.engines.gymnasium.spaces import flattener, nearest_action, plain_choices
from model_node.engines.parameter_names import refuse_misspelt
from sage_core.errors import ConfigError
from sage_core.schema.fields import Names, Text
from sage_core.schema.record import Record
from sage_core.schema.task import Task
from sage_core.variable_names import OUTCOMES


class Gymnasium(Record):
    """A registered environment, seen as one flat float64 vector with no `info`. `gym:ID` is short.

    `gym:module:Name-v0` imports the module first. The observation is `obs0`, `obs1` and so on, or
    `obs`. A discrete one is its index, a Tuple or a Dict is laid end to end, and a uint8 picture is
    `image`. The action is `action0`, `action1` and so on, or `action`. Noise on it is rounded and
    clipped back into the space. A Box needs bounds.

    A tick is the environment's `dt` or `tau`, else 1 / `render_fps`, and its time limit is kept.
    The parameters `dt` and `max_episode_steps` replace those. Its numeric attributes are
    parameters.

    - Dynamics noise, and `set` on an observed variable, need an environment whose `state` is its
      observation, such as CartPole or MountainCar.
    - `set` changes only the attribute that it names, and not what the constructor computed from it.
      In CartPole, `total_mass` and `polemass_length` do follow the masses and the length, unless
      they are set themselves; their variables show only what they were set to.
    - Saving or forking a Box2D, MuJoCo or Atari world plays its episode again, so it takes time.
    """

    name: Literal["gymnasium"] = "gymnasium"
    """The engine."""
    id: Text
    """Its Gymnasium id."""
    params: dict[str, Any] = {}
    """Keywords for its constructor."""
    names: Names | None = None
    """Other names for the parts of its observation."""


class GymnasiumEngine(EnvironmentEngine):
    """A Gymnasium environment, seen as one flat vector or one image."""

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
        self.writes, self.whole = [*about.sensors, *OUTCOMES], about.whole
        self.sizes = dict.fromkeys([*about.actuators, *self.writes])
        super().__init__(about.attributes, about.as_built, about.physics)
        self._actuators, self._own_state = len(about.actuators), about.own_state

    @classmethod
    def from_options(cls, options: Gymnasium, task: Task, folder: Path) -> "GymnasiumEngine":
        if ":" in options.id:
            hint = f"An experiment can: give it the task gym:{options.id[:60]}."
            raise ConfigError("a task file cannot import a module", ("id",), hint=hint)
        try:
            engine = cls(options.id, options.params, options.names)
        except ConfigError as error:
            own_keys: dict[Any, Any] = {("name",): ("id",), ("params", "names"): ("names",)}
            error.path = own_keys.get(error.path, error.path)
            raise
        for name, variable in task.variables.items():
            if variable.init is not None and name in engine.writes:
                raise ConfigError(f'the environment starts "{name}" itself, so it takes no init')
        return engine

    def check_unused(self, name: str) -> None:
        if self.rules > 1:
            refuse_misspelt(name, self.parameters, ())

    def describe(self) -> dict[str, Any]:
        return self._about.task_keys()

    @property
    def can_draw(self) -> bool:
        return self._about.draws

    def why_no_fork(self) -> str | None:
        with closing(open_env(self._about.spec, self._about.keywords)) as env:
            return None if copy_steps_alike(env) else NO_COPY

    def start(self) -> None:
        mode = {"render_mode": PICTURE_MODE} if self._only_draws else {}
        env = open_env(self._about.spec, self._about.keywords | mode)
        # As when it was inspected, in case a reset or a step leaves something behind.
        probe(env)
        # An EzPickle copies as a new environment.
        self._adopt(env, can_be_copied=not isinstance(env.unwrapped, EzPickle))
        self._flatten = flattener(env.observation_space)
        self._choices = plain_choices(env.action_space)

    def reset(self, seed: int, /, *values: float) -> list[Any]:
        self._begin_calls("reset", seed, *values)
        sensed = self._flatten(restart(self.env, seed))
        self._keep_physics()
        if self._own_state:
            self._returned = tuple(sensed)
        self._written = written = [*sensed, 0.0, False, False]
        return written

    def step(self, /, *values: float) -> list[Any]:
        if self._own_state and values[self._actuators :] != self._returned:
            self._write_state(values[self._actuators :])
        if self._logs_calls:
            self._calls.append(("step", values))
        action = self._choices.get(values[0])
        if action is None:
            action = nearest_action(self.env.action_space, values)
        observation, reward, terminated, truncated, _ = self.env.step(action)
        if self._offered:
            self._check_physics()
        self._written = sensed = self._flatten(observation)
        if self._own_state:
            self._returned = tuple(sensed)
        sensed += reward, terminated, truncated
        return sensed
