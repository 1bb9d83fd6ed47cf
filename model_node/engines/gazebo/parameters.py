"""The parameters that a Gazebo world offers, and their names in a task."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from model_node.engines.gazebo.contents import Contents
from model_node.engines.gazebo.options import Gazebo
from model_node.engines.gazebo.sdf import SdfWorld
from model_node.language.laws import scalar_names, size_of
from sage_core.schema.task import Task
from sage_core.variable_names import as_name

UNITS = {"gravity": "m/s²", "force": "N", "torque": "N m"}
NEVER_NEGATIVE = ("effort_limit", "velocity_limit", "intensity", "noise")


class Parameter(NamedTuple):
    """A `kind` of setting of one `part`, with its numbers as `built`."""

    kind: str
    part: str
    built: list[float]

    def scalars(self, name: str) -> tuple[str, ...]:
        return scalar_names(name, len(self.built) if len(self.built) > 1 else None)


def offered(options: Gazebo, world: SdfWorld, contents: Contents) -> dict[str, Parameter]:
    """By their usual names: PART_KIND, with the part's scope in front if two share a name."""
    # Gazebo's other physics engines ignore some changes in silence.
    found = _physical(options, contents) if world.uses_dart else []
    sensors = {name: contents.sensors[name] for name in options.sensors}
    found += [Parameter("noise", name, [1.0]) for name in sensors if world.has_noise(name)]
    if any(sensor.image for sensor in sensors.values()):
        found += [Parameter("intensity", name, [v]) for name, v in contents.lights.items()]
    short = [as_name(f"{each.part.rpartition('::')[2]}_{each.kind}") for each in found]
    named: dict[str, Parameter] = {}
    counts = Counter(short)
    for name, each in zip(short, found, strict=True):
        if each.kind == "gravity":
            name = "gravity"
        elif counts[name] > 1:
            name = as_name(f"{each.part.replace('::', '_')}_{each.kind}")
        while name in named or not name[0].isalpha():
            name = f"world_{name}"
        named[name] = each
    return named


def _physical(options: Gazebo, contents: Contents) -> list[Parameter]:
    found = [Parameter("gravity", contents.name, [0.0 - contents.gravity[2]])]
    for name, link in contents.links.items():
        if link.moves:
            found += [Parameter(kind, name, [0.0] * 3) for kind in ("force", "torque")]
    for name, joint in contents.joints.items():
        if name in options.joints:
            found += [Parameter(kind, name, built) for kind, built in joint.limits.items()]
    return found


def names_in(
    task: Task, options: Gazebo, parameters: dict[str, Parameter], mapped: Collection[str]
) -> dict[str, str]:
    """By usual name, each one's variable. It gets world_ in front if the task needs the name."""
    names = {}
    for usual, parameter in parameters.items():
        name = usual
        if name in mapped or (options.has_only_joints and _is_own(task, name, parameter)):
            while name in task.variables or name in mapped or name in parameters:
                name = f"world_{name}"
        names[usual] = name
    return names | (options.parameters or {})


def _is_own(task: Task, name: str, parameter: Parameter) -> bool:
    """A task from before worlds had parameters may use the name in its own laws."""
    variable = task.variables.get(name)
    if variable is None:
        return False
    has_law = variable.model_fields_set & {"parameter", "init", "next", "value", "manipulable"}
    if has_law and (size_of(variable) or 1) != len(parameter.built):
        return True
    words = {"name": True, "description": True, "dimensions": True, "engine": True}
    laws = task.model_dump_json(exclude=words | {"variables": {"__all__": {"description"}}})  # type: ignore[arg-type]
    return len(re.findall(rf"\b{name}\b", laws)) > 1
