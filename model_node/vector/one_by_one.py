"""What cannot be compiled still runs: Gymnasium steps one ordinary environment for each world."""

from functools import cached_property, partial
from itertools import compress, starmap
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import iterate

from model_node.engines.threads import Threads
from model_node.env import LocalEnv
from model_node.language.laws import Laws
from model_node.native_env import NativeEnv
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import agent_seed
from model_node.vector import arguments
from model_node.vector.arguments import Values
from sage_core.entry_draws import draw_names
from sage_core.errors import RunError
from sage_core.schema.experiment import Stop
from sage_core.schema.task import Variable
from sage_core.seat_env import Step


class _Member(LocalEnv):
    """One world. Gymnasium hands all the same options, so each takes its share of the state."""

    def __init__(
        self, checked: CheckedSetup, world: int, parameters: Values, render_mode: str | None
    ) -> None:
        self._number = world
        self._taken: Step | Exception | None = None
        super().__init__(_own_setup(checked, world, parameters), render_mode)

    @property
    def laws(self) -> Laws:
        return self._world.laws

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        state = {
            name: values[self._number] for name, values in (options or {}).get("state", {}).items()
        }
        try:
            return super().reset(seed=seed, options=(options or {}) | {"state": state})
        except RunError as error:
            raise self._named(error) from error

    def step_ahead(self, action: Any) -> None:
        """Take the step now, on any thread. The next call of `step` only reports it."""
        try:
            self._taken = self.step(action)
        except Exception as error:
            self._taken = error

    def forget_step(self) -> None:
        self._taken = None

    def step(self, action: Any) -> Step:
        taken, self._taken = self._taken, None
        if isinstance(taken, Exception):
            raise taken
        if taken is not None:
            return taken
        try:
            return super().step(action)
        except RunError as error:
            raise self._named(error) from error

    def _named(self, error: RunError) -> RunError:
        return RunError(str(error).replace(", tick ", f", world {self._number}, tick ", 1))


class _NativeMember(_Member, NativeEnv):
    pass


class OneByOneVectorEnv(SyncVectorEnv):
    """A vector of ordinary environments, with the compiled form's arguments and results."""

    target = "sync"

    def __init__(
        self,
        checked: CheckedSetup,
        count: int,
        parameters: Values,
        mode: AutoresetMode,
        render_mode: str | None,
    ) -> None:
        self._is_native = checked.slots[0].native is not None
        kind = _NativeMember if self._is_native else _Member
        makers = [partial(kind, checked, world, parameters, render_mode) for world in range(count)]
        super().__init__(makers, autoreset_mode=mode)
        self._members = [env for env in self.envs if isinstance(env, _Member)]
        self.observation_names = self._members[0].observation_names
        self.action_space.seed(agent_seed(checked.experiment.seed, 0))
        self._actuators = self._members[0].seat.actuators
        self._draw_names = draw_names(checked.experiment.schedule)
        self._ready, self._ended = False, np.zeros(count, np.bool_)

    @property
    def state(self) -> Values:
        """A copy of the true values, by name. NaN in a world that has no such variable now."""
        states = [member.state for member in self._members]
        names = dict.fromkeys(name for state in states for name in state)
        return {name: np.array([state.get(name, np.nan) for state in states]) for name in names}

    @property
    def draws(self) -> Values:
        """What the schedule has drawn for each world's episode, by name. NaN where it has not."""
        draws = [member.draws for member in self._members]
        return {n: np.array([own.get(n, np.nan) for own in draws], float) for n in self._draw_names}

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        count, options = self.num_envs, options or {}
        seeds = arguments.seeds_by_world(seed, count)
        mask = arguments.reset_mask(options, count, self._ready)
        laws = self._members[mask.argmax()].laws
        state = arguments.values_by_world(laws, options.get("state") or {}, count, shared=True)
        result = super().reset(seed=seeds, options=options | {"state": state, "reset_mask": mask})
        self._ready, self._ended = True, self._ended & ~mask
        return result

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not self._ready:
            raise ResetNeeded("call reset before the first step, and after a failure")
        if not self._is_native:
            arguments.action_table(self._actuators, actions, self.num_envs)
        if self.autoreset_mode is AutoresetMode.DISABLED:
            arguments.check_none_ended(self._ended)
        try:
            result = self._step_all(actions)
        except RunError:
            self._ready = False
            raise
        self._ended = result[2] | result[3]
        return result

    def _step_all(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        return super().step(actions)


class ThreadedVectorEnv(OneByOneVectorEnv):
    """The same, with the worlds' steps shared among threads. Resets stay on the caller's."""

    target = "threads"

    @cached_property
    def _threads(self) -> Threads:
        return Threads(self.num_envs)

    def close_extras(self, **keywords: Any) -> None:
        self._threads.close()
        super().close_extras(**keywords)

    def _step_all(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        resets = self._ended & (self.autoreset_mode is AutoresetMode.NEXT_STEP)
        pairs = zip(self._members, iterate(self.action_space, actions), strict=True)
        try:
            self._threads.exhaust(starmap(_Member.step_ahead, list(compress(pairs, ~resets))))
            return super()._step_all(actions)
        except BaseException:  # Some worlds have moved unseen.
            self._ready = False
            for member in self._members:
                member.forget_step()
            raise


def _own_setup(checked: CheckedSetup, world: int, parameters: Values) -> CheckedSetup:
    """With one world's seed and parameters."""
    setup = checked.setup.changed(seed=checked.world_seed + world, stop=Stop())
    spec, laws = setup.task.spec, checked.laws
    variables = dict(spec.variables)
    for title, scalars in laws.groups.items():
        if parameters.keys() & scalars:
            own = [float(parameters[name][world]) for name in scalars]
            change = Variable.parse({"parameter": own[0] if scalars == (title,) else own})
            variables[title] = variables[title].merged(change)
    task = setup.task.model_copy(update={"spec": spec.model_copy(update={"variables": variables})})
    return CheckedSetup(
        setup.model_copy(update={"tasks": setup.tasks | {setup.experiment.task.key: task}})
    )
