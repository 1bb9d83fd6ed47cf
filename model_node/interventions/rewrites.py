"""Interventions that rewrite the task, which is then compiled again."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from model_node.engines.parameter_names import nearest_name
from model_node.interventions.base import Intervention, manipulables, why_unused
from model_node.language.laws import Laws, SeatedTask
from model_node.world.seat import fits
from model_node.world.slots import Slots
from model_node.world.world import World
from sage_core.errors import ConfigError, under
from sage_core.expressions.checker import no_such_variable
from sage_core.schema.task import Role, Variable
from sage_core.variable_names import title_of


def _merged(seated: SeatedTask, changes: Mapping[str, Variable]) -> SeatedTask:
    """A variable that is new to senses or actuators joins those of every learner."""
    variables = dict(seated.task.variables)
    joined: dict[str, list[str]] = {"senses": [], "actuators": []}
    for name, change in changes.items():
        old = variables.get(name, Variable())
        with under(name):
            new = variables[name] = old.merged(change)
        joined["senses"] += [name] if new.observable and not old.observable else []
        joined["actuators"] += [name] if new.manipulable and not old.manipulable else []
    passive = {name for name in changes if not variables[name].manipulable}

    def widened(part: Role) -> Role:
        lists = {key: getattr(part, key) for key in joined if getattr(part, key) is not None}
        grown = {key: (*names, *joined[key]) for key, names in lists.items()}
        if "actuators" in grown:
            grown["actuators"] = _without(grown["actuators"], passive)
        return part.model_copy(update=grown)

    parts = (p if n in seated.teachers else widened(p) for n, p in enumerate(seated.parts))
    return replace(seated.with_task(variables=variables), parts=tuple(parts))


def _without(names: Sequence[str], gone: set[str]) -> tuple[str, ...]:
    return tuple(name for name in names if title_of(name) not in gone)


class _Rewrite(Intervention):
    rewrites_laws = True
    _changes_task = True

    def prepare(self, world: World) -> None:
        with suppress(ConfigError):  # It may suit only the laws without the entry that it replaces.
            self._changes_task = self.amend(world.laws.seated) != world.laws.seated

    def why_no_effect(self, world: World) -> str | None:
        return None if self._changes_task else "the task is like that already"

    def misses(self, world: World) -> str | None:
        offered = {each.name: each for seat in world.seats for each in seat.slots.actuators}
        for name in world.laws.existing([*(self.entry.define or ()), *(self.entry.unlock or ())]):
            law = world.laws.variables.get(name)
            if law and law.manipulable and name in offered:
                values = law.manipulable.choices or law.manipulable.span
                if not all(fits(offered[name], value) for value in values):
                    return f"the action space: only env.send can give {name} its new values"
        return None


class Define(_Rewrite):
    """`define`: new variables, or new keys for old ones."""

    def amend(self, seated: SeatedTask) -> SeatedTask:
        return _merged(seated, self.entry.define or {})

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        if not laws.corrected:
            return
        for name, change in (self.entry.define or {}).items():
            merged = laws.task.variables[name]
            if merged.law_is_overwritten and change.model_fields_set & {"next", "timer"}:
                hint = "Give it a value, or write manipulable: null beside the law."
                cause = f'an agent sets "{name}" every tick, so this law would do nothing'
                raise ConfigError(cause, (name,), hint=hint, on_key=True)
            if change.parameter is not None and name in laws.seated.engine_fixed:
                cause = f'"{name}" cannot change: {laws.seated.engine_fixed[name]}'
                raise ConfigError(cause, (name,), on_key=True)
            is_moved = change.init is not None or change.manipulable is not None
            is_drawn = name in laws.images and (is_moved or change.period is not None)
            if is_drawn or (is_moved and not laws.engine_owned.isdisjoint(laws.groups[name])):
                raise ConfigError(
                    f'only the task\'s engine can move "{name}"', (name,), on_key=True
                )

    def prepare(self, world: World) -> None:
        super().prepare(world)
        self._before, given = world.laws, self.entry.define or {}
        # A parameter that it restates goes back from whatever value it has been set to.
        self._changes_task |= any(each.parameter is not None for each in given.values())

    def why_no_effect(self, world: World) -> str | None:
        """A new variable may be there only to be plotted, so its name must be a near miss."""
        known = self._before.groups
        for name in self.entry.define or ():
            reason = name not in known and why_unused(world, world.laws.existing([name])[:1])
            if reason and (meant := nearest_name(name, known)):
                return f'{reason}. Did you mean "{meant}"?'
        return super().why_no_effect(world)

    def pin(self, world: World) -> None:
        for name, variable in (self.entry.define or {}).items():
            if variable.parameter is not None:
                for scalar in world.laws.existing([name]):
                    world.pins[scalar] = world.laws.variables[scalar].constant


class Unlock(_Rewrite):
    """`unlock`: lifts earlier locks, and with a spec makes a variable manipulable."""

    _values_set: Mapping[str, float] = {}

    def prepare(self, world: World) -> None:
        if world.laws.corrected:
            self._values_set = world.overrides | world.pins
        super().prepare(world)

    def amend(self, seated: SeatedTask) -> SeatedTask:
        changes = {}
        for name, spec in (self.entry.unlock or {}).items():
            if spec is not None:
                old = seated.task.variables.get(name)
                if old is None:
                    raise no_such_variable(name, seated.task.name, seated.task.variables)
                if spec.default is None and isinstance(old.parameter, float):
                    default = self._values_set.get(name, old.parameter)
                    spec = spec.model_copy(update={"default": default})
                elif spec.default is None and old.manipulable and seated.rules > 1:
                    spec = spec.model_copy(update={"default": old.manipulable.default})
                changes[name] = Variable(manipulable=spec)
        return _merged(seated, changes) if changes else seated

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        try:
            scalars = manipulables(laws, list(self.entry.unlock or ()))
        except ConfigError as problem:
            problem.hint += " To make one, write unlock: {NAME: {range: [LOW, HIGH]}}."
            raise
        if owned := laws.engine_owned.intersection(scalars):
            scalar = min(owned)
            raise ConfigError(f'only the task\'s engine can move "{scalar}"', token=scalar)

    def install(self, world: World) -> None:
        lifted = world.locked.keys() & world.laws.existing(self.entry.unlock or ())
        self._lifts_lock = bool(lifted)
        for scalar in lifted:
            del world.locked[scalar]

    def why_no_effect(self, world: World) -> str | None:
        return None if self._changes_task or self._lifts_lock else "nothing that it names is locked"


class Remove(_Rewrite):
    """`remove`: takes variables out of the task."""

    def amend(self, seated: SeatedTask) -> SeatedTask:
        task, gone = seated.task, set(self.entry.remove or ())
        if unknown := gone - task.variables.keys():
            raise no_such_variable(min(unknown), task.name, task.variables)
        parts = tuple(
            part.model_copy(
                update={
                    key: _without(names, gone)
                    for key in ("senses", "actuators")
                    if (names := getattr(part, key)) is not None
                }
            )
            for part in seated.parts
        )
        kept = {name: variable for name, variable in task.variables.items() if name not in gone}
        return replace(seated.with_task(variables=kept), parts=parts)


class ChangeGoal(_Rewrite):
    """`goal`: a new reward or ending.

    A new reward replaces every learner's. The task's goals are still scored, and pay nothing.
    """

    def amend(self, seated: SeatedTask) -> SeatedTask:
        goal = self.entry.goal
        assert goal
        if goal.terminate is not None:
            seated = seated.with_task(terminate=goal.terminate)
        if goal.reward is None:
            return seated
        unweighted = {n: g.model_copy(update={"weight": 0.0}) for n, g in seated.task.goals.items()}
        parts = tuple(
            part if seat in seated.teachers else part.model_copy(update={"reward": None})
            for seat, part in enumerate(seated.parts)
        )
        return replace(seated.with_task(reward=goal.reward, goals=unweighted), parts=parts)


class SwitchTask(_Rewrite):
    """`task`: another task in place of this one."""

    def amend(self, seated: SeatedTask) -> SeatedTask:
        assert self.entry.task
        return self.find_task(self.entry.task)

    def pin(self, world: World) -> None:
        self._changes_task |= bool(world.pins)
        world.pins.clear()
