"""Which of a task's variables a plant gives and takes, and the command that is safe for it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from model_node.engines.ros2.options import Mapped, Ros2
from model_node.language.laws import scalar_names, size_of
from sage_core.errors import ConfigError, require, suggestion, under
from sage_core.schema.task import Task, Variable
from sage_core.variable_names import title_of


class VariableShapes(NamedTuple):
    """A task's variables: each one's numbers, as in `q[0]`, or an image's shape."""

    numbers: dict[str, tuple[str, ...]]
    images: dict[str, tuple[int, ...]]

    @classmethod
    def of(cls, task: Task) -> "VariableShapes":
        numbers, images = {}, {}
        for title, variable in task.variables.items():
            if variable.image:
                images[title] = variable.image
            else:
                numbers[title] = scalar_names(title, size_of(variable))
        return cls(numbers, images)


def titles(by_topic: Mapping[str, Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(title_of(name) for names in by_topic.values() for name in names))


def build_mapping(options: Ros2, shapes: VariableShapes, dt: float) -> tuple[Any, Any]:
    """By topic, the readers and the writers. It needs the message types, and joins no ROS graph."""
    require("rclpy", "ros2")
    from sage_core.transport.ros2.mapping import Variables, readers, writers

    numbers = [name for names in shapes.numbers.values() for name in names]
    variables = Variables(numbers, shapes.images, "The task's variables")
    # The rate of a plant's topic only says how long it may be silent.
    unrated = {n: t.model_copy(update={"rate": None}) for n, t in options.observations.items()}
    with under("observations"):
        reading = readers(unrated, variables)
    with under("actions"):
        return reading, writers(options.actions, variables, dt)


def reset_request(options: Ros2, type_name: str) -> tuple[Any, Any]:
    """The service's class, and the request for it."""
    from sage_core.transport.ros2.mapping import MessageWriter, Variables
    from sage_core.transport.ros2.message_types import ros_type

    assert options.reset
    with under("reset"):
        with under("type"):
            kind = ros_type(type_name, "srv")
        constants = Variables((), role="A request holds only constants: its variables")
        return kind, MessageWriter(kind.Request, options.reset, constants).write({}, 0)


def map_variables(options: Ros2, task: Task, shapes: VariableShapes) -> Mapped:
    """Check the topics against their types and the task."""
    written = options.model_dump(include={"observations", "actions", "reset"}, exclude_unset=True)
    digest = hashlib.sha256(json.dumps([written, shapes], sort_keys=True).encode()).hexdigest()[:20]
    mapped = options.mapped
    if mapped is None or mapped.digest != digest:
        reading, writing = build_mapping(options, shapes, task.dt)
        if options.reset and options.reset.type:
            reset_request(options, options.reset.type)
        mapped = Mapped(
            digest=digest,
            observations={topic: reader.variables for topic, reader in reading.items()},
            actions={topic: writer.variables for topic, writer in writing.items()},
        )
    given = {name for names in mapped.observations.values() for name in names}
    for topic, names in mapped.observations.items():
        for title in titles({topic: names}):
            with under("observations", topic):
                _check_given(title, task.variables[title], shapes.numbers.get(title, ()), given)
    for topic, names in mapped.actions.items():
        for name in names:
            if name in given or name in shapes.images:
                hint = "To send it back, give the task another variable with that `value`."
                cause = f"{title_of(name)} is an image" if name in shapes.images else ""
                cause = cause or f"the plant gives {title_of(name)}, so it cannot be set"
                raise ConfigError(cause, ("actions", topic), title_of(name), hint)
    return mapped


def _check_given(title: str, variable: Variable, numbers: Iterable[str], given: set[str]) -> None:
    for key in ("init", "parameter", "next", "value", "timer", "manipulable"):
        if getattr(variable, key) is not None:
            hint = "Only the plant's own reset can set its state." if key == "init" else ""
            cause = f'the plant gives {title}, so that variable cannot have "{key}"'
            raise ConfigError(cause, token=title, hint=hint)
    for name in numbers:
        if name not in given:
            raise ConfigError(f"no topic gives {name}, and a plant gives all of a vector or none")


def safe_command(options: Ros2, task: Task, shapes: VariableShapes) -> dict[str, float | str]:
    """For each number that is sent: a value, or the name of the reading that it takes."""
    assert options.mapped
    sent, given = titles(options.mapped.actions), titles(options.mapped.observations)
    for title in options.safe:
        if title not in sent:
            hint = suggestion(title, sent, "Those that are sent are")
            cause = f'no variable "{title}" is sent to the plant'
            raise ConfigError(cause, ("safe", title), hint=hint, on_key=True)
    command: dict[str, float | str] = {}
    for title in sent:
        variable, names = task.variables[title], shapes.numbers[title]
        with under("safe", title):
            safe: Any = options.safe[title] if title in options.safe else _usual(title, variable)
            if isinstance(safe, str):
                if safe not in given or safe in shapes.images:
                    hint = suggestion(safe, given, "It gives")
                    raise ConfigError(f'the plant gives no number "{safe}"', hint=hint)
                safe = shapes.numbers[safe]
            values = safe if isinstance(safe, list | tuple) else [safe] * len(names)
            if len(values) != len(names):
                raise ConfigError(f"{title} needs {len(names)} values, and this has {len(values)}")
        command |= dict(zip(names, values, strict=True))
    return command


def _usual(title: str, variable: Variable) -> Any:
    if variable.parameter is not None:
        return variable.parameter
    if manipulable := variable.manipulable:
        (low, high), default = manipulable.span, manipulable.default or 0.0
        if low <= default <= high and default in (manipulable.choices or (default,)):
            return default
    hint = f"Give the engine safe: {{{title}: NUMBER}}."
    raise ConfigError(f"{title} is sent to the plant, and has no safe value", hint=hint)
