"""A user's environment as an engine, with its own spaces, actions and `info`."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from model_node.engines import OWN_ENVIRONMENT
from model_node.engines.gymnasium.base import NO_COPY, PICTURE_MODE, EnvironmentEngine
from model_node.engines.gymnasium.native_probe import info_name, info_number
from model_node.engines.gymnasium.native_task import GIVEN, Found
from model_node.engines.gymnasium.sources import Instance, Source, layers_of, named_source
from model_node.engines.interface import UNSEEDED, Feature, NativeEngine
from sage_core.errors import InputError, RunError
from sage_core.native_spaces import NativeSpaces
from sage_core.setup import ResolvedTask
from sage_core.user_code import call_user_code
from sage_core.variable_names import INFO_PREFIX, OUTCOMES

_MOST_INFO_KEYS = 10_000
_NUMBERS = (int, float, np.number)
_call_env = partial(call_user_code, "the environment")


class OwnEnvironment(EnvironmentEngine, NativeEngine):
    """The engine of an `env:` task. It loads the user's code only when it starts."""

    _COPIED = (*EnvironmentEngine._COPIED, "observation", "info", "numbers", "images", "_held_info")

    def __init__(self, task: ResolvedTask, folder: Path) -> None:
        stored = dict(task.found or {})
        given: Source | None = stored.pop(GIVEN, None)
        self._found = found = msgspec.convert(stored, Found)
        super().__init__(found.attributes, found.as_built, found.physics)
        self._spec, self._folder = str(task.code).removeprefix(OWN_ENVIRONMENT), folder
        self._name = task.spec.name.removeprefix(OWN_ENVIRONMENT)
        self._source, self._is_given = given and given.for_next_engine(), given is not None
        self._keywords = {key: task.params[key] for key in found.keywords}
        self.spaces = NativeSpaces(found.spaces)
        senses, self._actuators = self.spaces.observation, self.spaces.action.numeric
        self._info_names = [name for name in task.spec.variables if name.startswith(INFO_PREFIX)]
        self.reads = [part.name for part in self._actuators]
        self.reads += [senses.numeric[0].name] if found.own_state else []
        self.writes = [part.name for part in (*senses.numeric, *senses.arrays)]
        self.writes += [*OUTCOMES, *self._info_names]
        self.keeps_actions = not found.can_be_copied
        self.never_given, self.sometimes_missing = set(), set()
        self.moved_parameters = set()
        cannot: dict[Feature, str] = {}
        if not found.repeats:
            cannot["repeat"] = f"{self._name} does not repeat itself for a seed"
        if not found.has_twin:
            cannot["run on trial"] = "there is only the environment that was given"
        if isinstance(given, Instance):
            cannot["be one of many"] = "each world needs its own environment: give what makes one"
        self.cannot = cannot
        self.uses_threads &= found.repeats and not senses.arrays

    @property
    def can_draw(self) -> bool:
        return self._found.draws

    def start(self) -> None:
        source = self._source if self._is_given else named_source(self._spec, self._folder)
        if source is None:
            raise InputError(f"{self._name} was given as one object, and no other can be made")
        env = source.open(self._keywords, PICTURE_MODE if self._only_draws else self.render_mode)
        if NativeSpaces.of(env.observation_space, env.action_space).data != self.spaces.data:
            raise RunError(f"the spaces of {self._name} are not what they were when it was tried")
        self._adopt(env, self._found.can_be_copied)
        masks = env.has_wrapper_attr("action_masks") and env.get_wrapper_attr("action_masks")
        self._has_masks = callable(masks)
        self._form, self._ahead, self._result = self.spaces.usual_form, None, None
        self.observation, self.info, self.numbers, self.images = None, {}, [], {}
        self._held_info = dict.fromkeys(self._info_names, 0.0)
        self._names_of_keys: dict[Any, str] = {}
        self.never_given, self.sometimes_missing = set(self._info_names), set()

    def set_action_form(self, form: Any) -> None:
        self._form = self.spaces.usual_form if form is None else form

    def action_masks(self) -> Any:
        return _call_env(self.env.get_wrapper_attr("action_masks")) if self._has_masks else None

    def reset(self, seed: int, /, *values: Any) -> list[Any]:
        if self._ahead is not None:
            self._held_info = dict.fromkeys(self._info_names, 0.0)
            return self.step()
        options, self.reset_options = self.reset_options, None
        own_seed = None if seed == UNSEEDED else seed
        states = self._generators() if self._logs_calls and own_seed is None else None
        self._form = self.spaces.usual_form
        return self._reset(own_seed, options, states)

    def step(self, /, *values: Any) -> list[Any]:
        if self._ahead is None:
            return self._step(self._form, *values)
        result, self._ahead = self._ahead, None
        return self._took(*result)

    def take_steps(self, actions: list[Any], info: dict[str, Any], last: Any) -> None:
        self._calls += [("_step_with", (action,)) for action in actions]
        self._hold(info)
        self._ahead = last

    def take_result(self, result: Any) -> None:
        self._result = result

    def divergence_counts(self) -> Any:
        return self._bare.data.warning.number if self._offered else np.zeros(0)

    def restore(self, snapshot: Any) -> None:
        """An instance stays the object that its user holds."""
        if self._logs_calls or not isinstance(self._source, Instance):
            return super().restore(snapshot)
        pairs = list(zip(layers_of(snapshot["env"]), layers_of(self.env), strict=True))
        memo: dict[int, Any] = {id(saved): own for saved, own in pairs}
        for saved, own in pairs:
            own.__dict__ = copy.deepcopy(vars(saved), memo)
        return vars(self).update(copy.deepcopy(snapshot, memo))

    def fork(self, seed: int) -> EnvironmentEngine:
        twin = super().fork(seed)
        # What is noted for warnings is of the run alone.
        vars(twin).update(never_given=set(), sometimes_missing=set(), moved_parameters=set())
        return twin

    def why_no_fork(self) -> str | None:
        """One that does not repeat, or was never tried, may be a device that a copy would move."""
        doubt = self.cannot.get("repeat") or self.cannot.get("run on trial")
        return doubt or (None if self._found.can_be_copied else NO_COPY)

    @contextmanager
    def aside(self) -> Iterator[None]:
        kept = {name: getattr(self, name) for name in self._COPIED}
        seen, states = (set(self.never_given), set(self.sometimes_missing)), self._generators()
        if not self._logs_calls:
            self.env, self._physics = copy.deepcopy((self.env, self._physics))
        try:
            yield
        finally:
            if self.env is kept["env"]:  # It has really been given these parameters.
                del kept["_settings"], kept["_physics"]
            vars(self).update(kept)
            self.never_given, self.sometimes_missing = seen
            self._set_generators(states)

    def _start_another(self) -> None:
        if isinstance(self._source, Instance):
            self._source = Instance(copy.deepcopy(self.env))
        self.start()

    def _reset(self, seed: int | None, options: dict[str, Any] | None, states: Any) -> list[Any]:
        """`states` are those of its generators, which a later `restore` must start from."""
        self._begin_calls("_reset_from", seed, options, states)
        self._held_info = dict.fromkeys(self._info_names, 0.0)
        given = {} if options is None else {"options": options}
        observation, info = _call_env(self.env.reset, seed=seed, **given)
        self._keep_physics()
        return self._took(observation, 0.0, False, False, info)

    def _reset_from(self, seed: int | None, options: dict[str, Any] | None, states: Any) -> None:
        if states is not None:
            self._set_generators(states)
        self._reset(seed, options, states)

    def _step(self, form: Any, /, *values: Any) -> list[Any]:
        if self._logs_calls:
            self._calls.append(("_step", (form, *values)))
        if self._found.own_state and values[-1] != self._returned:
            self._write_state(values[-1])
        numbers: list[float] = []
        for part, value in zip(self._actuators, values, strict=False):
            numbers += value if part.shape else (value,)
        result, self._result = self._result, None
        result = result or _call_env(self.env.step, self.spaces.action.filled(form, numbers))
        if self._offered:
            self._check_physics()
        return self._took(*result)

    def _step_with(self, action: Any) -> None:
        self._calls.append(("_step_with", (action,)))
        self._took(*_call_env(self.env.step, copy.copy(action)))

    def _took(
        self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: dict[str, Any]
    ) -> list[Any]:
        senses = self.spaces.observation
        try:
            numbers = senses.numbers(observation)
            images = {part.name: part.array(observation) for part in senses.arrays}
        except ValueError as error:
            raise RunError(f"the observation does not fit its own space: {error}") from None
        self.observation, self.info, self.numbers, self.images = observation, info, numbers, images
        if self._found.own_state:
            self._returned = tuple(numbers)
        if self._info_names:
            self._hold(info)
        now = vars(self.env.unwrapped)
        for name, attribute in self.attributes.items():
            value = now.get(attribute)
            if not isinstance(value, _NUMBERS) or value != self._settings[name]:
                self.moved_parameters.add(name)
        written: list[Any] = [
            own if part.shape else own[0] for part, own in senses.divided(numbers)
        ]
        written += images.values()
        written += (np.asarray(each).item() for each in (reward, terminated, truncated))
        written += self._held_info.values()
        self._written = written
        return written

    def _hold(self, info: dict[str, Any]) -> None:
        """Each variable keeps the last number that was given for it in this episode."""
        names, given = self._names_of_keys, {}
        if len(names) > _MOST_INFO_KEYS:
            names.clear()
        for key, value in info.items():
            name = names.get(key) or names.setdefault(key, info_name(key))
            if name in self._held_info and (number := info_number(value)) is not None:
                given[name] = number
        if self.never_given:
            self.never_given -= given.keys()
        if len(given) < len(self._held_info):
            missing = self._held_info.keys() - given.keys()
            self.sometimes_missing.update(name for name in missing if self._held_info[name])
        self._held_info = self._held_info | given

    def _generators(self) -> Any:
        """Atari's emulator has a generator of its own."""
        bare: Any = self.env.unwrapped
        emulator = bare.ale.cloneState(include_rng=True) if hasattr(bare, "ale") else None
        return bare.np_random.bit_generator.state, emulator

    def _set_generators(self, states: Any) -> None:
        bare: Any = self.env.unwrapped
        bare.np_random.bit_generator.state, emulator = states
        if emulator is not None:
            bare.ale.restoreState(emulator)
