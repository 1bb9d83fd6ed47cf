"""Check a task, and reduce its vectors, periods and timers to plain laws."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from model_node.language.laws import (
    Image,
    Law,
    Laws,
    SeatedTask,
    scalar_names,
    size_of,
    why_too_low,
)
from model_node.language.measures import add_measures
from model_node.language.ordering import dependency_order
from model_node.language.resources import add_energy, add_goals, declare_resources
from sage_core.agent_messages import Actuator
from sage_core.errors import ConfigError, under
from sage_core.expressions.checker import Scope, check
from sage_core.expressions.tree import Node, binary, choose, constant, name
from sage_core.schema.task import MAX_VARIABLES, Manipulable, Variable
from sage_core.variable_names import title_of

MAX_TERMS_IN_ALL = 1_000_000


def lower(seated: SeatedTask) -> Laws:
    """A ConfigError's path is within the task, or starts ("seats", N) for a seat's own part."""
    laws, task = Laws(seated), seated.task
    _declare(laws)
    declare_resources(laws)
    driven = set(laws.scalars(seated.engine_writes))
    read = (*seated.engine_reads, *map(title_of, seated.engine_parameters))
    read_back = driven.intersection(laws.scalars(read))
    terms = 0
    for title, variable in task.variables.items():
        for element, scalar in enumerate(laws.groups[title]):
            with under("variables", title):
                law = _law(laws, title, variable, element)
                if scalar in driven and (law.kind != "state" or law.rule):
                    raise ConfigError(
                        f'the task\'s engine moves "{title}", so it takes no other law'
                    )
                if scalar in seated.engine_fixed and law.kind != "parameter":
                    raise ConfigError(f'"{title}" cannot change: {seated.engine_fixed[scalar]}')
                terms += sum(1 for tree in law.trees for _ in tree.walk())
                if terms > MAX_TERMS_IN_ALL:
                    raise ConfigError(
                        f"the laws pass the limit of {MAX_TERMS_IN_ALL:,} terms in all"
                    )
            laws.variables[scalar] = replace(law, physical=True) if scalar in read_back else law
    _add_objectives(laws)
    add_goals(laws)
    add_energy(laws)
    add_measures(laws)
    _check_parts(laws)
    _order(laws)
    return laws


def _declare(laws: Laws) -> None:
    count = 0
    for title, variable in laws.task.variables.items():
        path = ("variables", title)
        if variable.image:
            if title not in laws.seated.engine_writes:
                raise ConfigError("an engine must draw an image", path)
            laws.images[title], laws.groups[title] = _image(laws, title, variable), ()
            continue
        given = (variable.parameter, variable.init, variable.next, variable.value)
        sizes = {len(each) for each in given if isinstance(each, tuple)}
        sizes |= {variable.size} if variable.size else set()
        if len(sizes) > 1 or 0 in sizes:
            raise ConfigError(f'"{title}" needs one size above 0, and has {sorted(sizes)}', path)
        size = size_of(variable)
        if (fixed := laws.seated.engine_sizes.get(title, size)) != size:
            wanted = "one number" if fixed is None else f"a list of {fixed}"
            raise ConfigError(f'"{title}" must be {wanted}, as the task\'s engine has it', path)
        count += size or 1
        if count > MAX_VARIABLES:
            raise ConfigError(
                f"vectors take the task past the limit of {MAX_VARIABLES:,} variables", path
            )
        laws.groups[title] = scalar_names(title, size)


def _image(laws: Laws, title: str, variable: Variable) -> Image:
    image, native = Image(title, variable.image or (), variable.observable), laws.seated.native
    if laws.corrected and variable.sense_period:
        image = replace(image, sense_period=variable.sense_period.ticks(laws.task.dt))
    if native is None:
        return image
    for part in native.observation.arrays:
        if part.name == title:
            span = variable.range or native.ranges[title]
            return replace(image, dtype=str(part.space.dtype), range=span)
    return image


def _as_in_space(laws: Laws, law: Law, title: str, variable: Variable) -> Law:
    """A space bounds each number apart, which a task's vector cannot say."""
    native = laws.seated.native
    if native is None or law.name not in native.ranges:
        return law
    if law.name not in native.actuators:
        return replace(law, range=variable.range or native.ranges[law.name])
    if variable.manipulable != Manipulable.parse(native.declared(laws.groups[title][0])):
        return law  # An entry has given it other values.
    return replace(
        law,
        range=variable.range or native.ranges[law.name],
        manipulable=Manipulable.parse(native.declared(law.name)),
        bounds=native.actuators[law.name].bounds,
    )


def _as_in_engine(laws: Laws, law: Law, variable: Variable) -> Law:
    """The engine's actuators hold unless the task has given the vector other values."""
    seated = laws.seated
    if law.name in seated.engine_least:
        return replace(law, least=seated.engine_least[law.name])
    actuators = seated.engine_actuators
    if law.name not in actuators or variable.manipulable != spanning(actuators.values()):
        return law
    own = actuators[law.name]
    manipulable = Manipulable(range=own.range, default=own.default)
    return replace(
        law, range=variable.range or own.range, manipulable=manipulable, bounds=own.bounds
    )


def spanning(actuators: Iterable[Actuator]) -> Manipulable:
    """What a task says of a vector of these."""
    ends = [end for actuator in actuators for end in actuator.range or ()]
    return Manipulable(range=(min(ends), max(ends)))


def _law(laws: Laws, title: str, variable: Variable, element: int) -> Law:
    scalars, dt = laws.groups[title], laws.task.dt
    scalar = scalars[element]
    within = (element, len(scalars)) if scalar != title else None

    def own(given: Any) -> Any:
        return given[element] if isinstance(given, tuple) else given

    def tree(given: Any, *keys: str) -> Node:
        with under(*keys):
            scope = Scope(laws.task.name, laws.groups, f"{scalar}/{keys[0]}", within)
            return check(own(given), scope)

    manipulable = variable.manipulable
    law = Law(
        scalar,
        "state",
        ("variables", title),
        range=variable.range or (manipulable.span if manipulable else None),
        unit=variable.unit,
        observable=variable.observable,
        manipulable=manipulable,
        sense_period=variable.sense_period.ticks(dt) if variable.sense_period else 1,
    )
    law = _as_in_engine(laws, _as_in_space(laws, law, title, variable), variable)
    if variable.period and variable.next is None and variable.value is None:
        raise ConfigError("a period needs a next or a value to update", ("period",), on_key=True)
    period = variable.period.ticks(dt) if variable.period else 1
    if variable.parameter is not None:
        if cause := why_too_low(scalar, own(variable.parameter), law.least):
            raise ConfigError(cause)
        return replace(law, kind="parameter", constant=own(variable.parameter))
    if variable.value is not None:
        rule, path = tree(variable.value, "value"), (*law.path, "value")
        if period == 1:
            return replace(law, kind="value", rule=rule, path=path)
        held = choose(_on_beat(0, period), rule, name(scalar))
        return replace(law, kind="outcome", init=rule, rule=held, path=path)
    init = constant(law.default) if variable.init is None else tree(variable.init, "init")
    if variable.timer:
        duration = variable.timer.duration.ticks(dt) * dt
        left, step = name(scalar), name("dt")
        running = binary(left, ">", constant(1.5 * dt))
        rest = choose(running, binary(left, "-", step), constant(0))
        rule = choose(tree(variable.timer.start, "timer", "start"), constant(duration), rest)
        return replace(law, init=init, rule=rule, range=law.range or (0.0, duration))
    if variable.next is None:
        return replace(law, init=init)
    rule = tree(variable.next, "next")
    rule = choose(_on_beat(1, period), rule, name(scalar)) if period > 1 else rule
    return replace(law, init=init, rule=rule, physical=True)


def _on_beat(ahead: int, period: int) -> Node:
    beat = binary(binary(name("tick"), "+", constant(ahead)), "%", constant(period))
    return binary(beat, "==", constant(0))


def _add_objectives(laws: Laws) -> None:
    def tree(formula: float | str, stream: str, *path: str | int) -> Node:
        with under(*path):
            return check(formula, Scope(laws.task.name, laws.groups, f"({stream})"))

    shared = tree(laws.task.reward, "reward", "reward")
    laws.terminate = tree(laws.task.terminate, "terminate", "terminate")
    laws.truncate = tree(laws.task.truncate, "truncate", "truncate")
    for seat, part in enumerate(laws.seated.parts):
        if part.reward is None:
            laws.rewards.append(shared)
        else:
            laws.rewards.append(tree(part.reward, f"reward {seat}", "seats", seat, "reward"))


def _check_parts(laws: Laws) -> None:
    for seat, part in enumerate(laws.seated.parts):
        with under("seats", seat, "senses"):
            laws.scalars(part.senses or ())
        with under("seats", seat, "actuators"):
            for scalar in laws.scalars(part.actuators or ()):
                if not laws.law(scalar).manipulable:
                    raise ConfigError(f'"{scalar}" is not manipulable', token=scalar)


def _order(laws: Laws) -> None:
    computed, at_start = {}, {}
    for scalar, law in laws.variables.items():
        if law.rule and law.kind != "state":
            reads = law.rule.reads()
            computed[scalar] = [r for r in reads if r != scalar or law.kind == "value"]
        if first := law.init or law.rule:
            at_start[scalar] = first.reads()
    laws.computed_order = dependency_order(computed, laws.variables)
    laws.start_order = dependency_order(at_start, laws.variables)
