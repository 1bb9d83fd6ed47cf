"""Check a task's joints, links, sensors and topics against its world, and list their variables."""

import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from model_node.engines.gazebo.contents import Contents, SensorInfo
from model_node.engines.gazebo.options import Gazebo, Link
from model_node.engines.gazebo.sdf import SdfWorld, check_one_axis, contact_settings
from model_node.engines.gazebo.sensor_kinds import KINDS
from model_node.language.laws import size_of
from sage_core.errors import ConfigError, in_words, suggestion, under
from sage_core.expressions.checker import no_such_variable
from sage_core.schema.task import Task, Variable

_LINK_UNITS = {"position": "m", "angles": "rad", "velocity": "m/s", "angular_velocity": "rad/s"}
# Beyond this, Gazebo's period for a sensor is 0 ms, and it never returns from the step.
_MOST_RATE = 1000
_NOTHING_MOVES = "no joint has a position or a velocity, so nothing would move"


class Source(NamedTuple):
    """What moves a variable: the `key` of a `part` among the joints, links or sensors."""

    group: str
    part: str
    key: str


class VariableMap:
    """The variables that the world moves, by their `sources`, and those that `command` it.

    It `supplies` those of links and sensors. The `imposed` ones can be set from outside.
    """

    def __init__(
        self, options: Gazebo, task: Task, world: SdfWorld, contents: Contents | None
    ) -> None:
        self._options, self._task, self._world = options, task, world
        self.sources: dict[str, Source] = {}
        self.imposed: list[str] = []
        self.commands: list[str] = []
        self.supplies: dict[str, dict[str, Any]] = {}
        self._add_joints(contents)
        if contents:
            self._contents = contents
            for group, add in (
                ("links", self._add_link),
                ("sensors", self._add_sensor),
                ("topics", self._add_topic),
            ):
                for name, entry in getattr(options, group).items():
                    with under(group, name):
                        add(name, entry)
        if not self.sources:
            hint = "Or read something under links or sensors."
            raise ConfigError(_NOTHING_MOVES, ("joints",), hint=hint)

    def sensor_specs(self, sensed_images: Collection[str]) -> dict[str, dict[str, Any]]:
        """For the worker. A camera that nothing senses is not rendered."""
        specs = {}
        for name, keys in self._options.sensors.items():
            sensor = self._contents.sensors[name]
            kind = KINDS[sensor.type]
            specs[name] = {
                "type": sensor.type,
                "message": kind.message,
                "rendered": kind.is_rendered,
                "rate": sensor.rate,
                "reach": sensor.reach,
                "fields": {key: kind.readings[key].paths for key in keys},
                "topics": self._topics(name),
                "collisions": sorted(self._contact_settings(name)[0]),
                "wanted": "image" not in keys or keys["image"] in sensed_images,
            }
        return specs

    def _add_joints(self, contents: Contents | None) -> None:
        for name, joint in self._options.joints.items():
            with under("joints", name):
                if found := contents and contents.joints.get(name):
                    check_one_axis(name, found.type)
                    if found.driver and joint.target_velocity:
                        hint = "Command that plugin, under topics."
                        cause = f'the plugin {found.driver} drives "{name}"'
                        raise ConfigError(cause, ("target_velocity",), hint=hint, on_key=True)
                for key, variable in _named(joint):
                    with under(key):
                        if size_of(self._own(variable)) is not None:
                            cause = f'a joint takes one number, and "{variable}" has several'
                            raise ConfigError(cause)
                        if key in ("position", "velocity"):
                            self._add(variable, Source("joints", name, key), True)
                        else:
                            self.commands.append(variable)

    def _add_link(self, name: str, keys: Link) -> None:
        link = _known("link", name, self._contents.links)
        built = {"position": link.pose[:3], "angles": link.angles}
        for key, variable in _named(keys):
            is_imposed = link.can_be_placed and key in (_LINK_UNITS if link.moves else built)
            size = 4 if key == "quaternion" else 3
            entry: dict[str, Any] = {"size": size, "unit": _LINK_UNITS.get(key, "")}
            if key == "angles":
                entry["range"] = (-math.pi, math.pi)
            if is_imposed:
                entry["init"] = list(built.get(key, (0.0, 0.0, 0.0)))
            with under(key):
                self._add(variable, Source("links", name, key), is_imposed, entry)

    def _add_sensor(self, name: str, keys: dict[str, str]) -> None:
        sensor = _known("sensor", name, self._contents.sensors)
        if sensor.type not in KINDS:
            cause = f'"{name}" has the type {sensor.type}, which cannot be read'
            raise ConfigError(cause, hint=f"The types are {in_words(KINDS)}.", on_key=True)
        if problem := sensor.problem or self._problem_of(name, sensor):
            raise ConfigError(f'"{name}" cannot be read, because {problem}', on_key=True)
        readings = KINDS[sensor.type].readings
        for key, variable in keys.items():
            with under(key):
                if key not in readings:
                    hint = suggestion(key, readings, "Its keys are")
                    raise ConfigError(f'a {sensor.type} has no "{key}"', hint=hint, on_key=True)
                entry: dict[str, Any] = {"unit": readings[key].unit}
                if key == "image":
                    entry = {"image": sensor.image}
                elif key == "ranges":
                    rays = len(sensor.azimuths) * len(sensor.elevations)
                    entry |= {"size": rays, "range": (0.0, sensor.reach[1])}
                elif key == "touching":
                    entry["range"] = (0.0, 1.0)
                elif len(readings[key].paths) > 1:
                    entry["size"] = len(readings[key].paths)
                self._add(variable, Source("sensors", name, key), False, entry)

    def _problem_of(self, name: str, sensor: SensorInfo) -> str:
        contents, holder = self._contents, name.rpartition("::")[0]
        if holder not in getattr(contents, f"{_holder_kind(sensor)}s"):
            return f"it is not on a {_holder_kind(sensor)}"
        if sensor.type == "contact":
            named = self._contact_settings(name)[0]
            if named and named.isdisjoint(contents.links[holder].collisions):
                return f"its link has no collision {in_words(sorted(named), joiner='or')}"
            return ""
        if sensor.rate > _MOST_RATE:
            return f"its update_rate is above {_MOST_RATE}"
        for other, each in contents.sensors.items():
            is_alike = other != name and (each.type == sensor.type or (each.image and sensor.image))
            if is_alike and sensor.topic and each.topic.strip("/") == sensor.topic.strip("/"):
                return f'"{other}" publishes on its topic too'
        return ""

    def _contact_settings(self, name: str) -> tuple[set[str], list[str]]:
        """Neither sdformat nor Gazebo tells a contact sensor's, so the XML is searched."""
        return contact_settings(self._world, self._contents.files, *name.split("::")[-2:])

    def _topics(self, name: str) -> list[str]:
        """Those on which the sensor may publish."""
        sensor, (*models, holder, last) = self._contents.sensors[name], name.split("::")
        scope = "".join(f"/model/{model}" for model in models)
        scope += f"/{_holder_kind(sensor)}/{holder}/sensor/{last}"
        usual = f"/world/{self._contents.name}{scope}/{KINDS[sensor.type].ending}"
        if sensor.type == "contact":
            topics = [usual, *self._contact_settings(name)[1]]
        else:
            topics = [sensor.topic or usual]
        return list(dict.fromkeys("/" + topic.strip("/").replace(" ", "_") for topic in topics))

    def _add_topic(self, name: str, entry: dict[str, Any]) -> None:
        fields = self._contents.fields[entry["type"]]
        if fields is None:
            hint = "A type is written as gz.msgs.Twist."
            raise ConfigError(f'Gazebo has no message "{entry["type"]}"', ("type",), hint=hint)
        for path, given in entry.items():
            with under(path):
                if path == "type":
                    continue
                if path not in fields:
                    hint = suggestion(path, fields, "Its numeric fields are")
                    raise ConfigError(f'{entry["type"]} has no "{path}"', hint=hint, on_key=True)
                is_list = isinstance(given, str) and size_of(self._own(given)) is not None
                if is_list != fields[path]:
                    wanted = "a vector" if fields[path] else "one number"
                    raise ConfigError(f'"{path}" takes {wanted}')
                if isinstance(given, str):
                    self.commands.append(given)

    def _add(
        self, variable: str, source: Source, is_imposed: bool, entry: dict[str, Any] | None = None
    ) -> None:
        if other := self.sources.get(variable):
            raise ConfigError(f'"{variable}" already stands for the {other.key} of {other.part}')
        self.sources[variable] = source
        if is_imposed:
            self.imposed.append(variable)
        if entry is None:
            return
        self.supplies[variable] = entry
        own = self._task.variables.get(variable, Variable())
        if own.init is not None and not is_imposed:
            hint = "Only the first link of a model that is not joined to the world can be placed."
            cause = f'only Gazebo can move "{variable}", so it takes no init'
            raise ConfigError(cause, hint=hint if source.group == "links" else "")
        if own.image not in (None, entry.get("image")):
            raise ConfigError(f'the world fixes the shape of "{variable}"')

    def _own(self, name: str) -> Variable:
        if name not in self._task.variables:
            raise no_such_variable(name, self._task.name, self._task.variables)
        return self._task.variables[name]


def _holder_kind(sensor: SensorInfo) -> str:
    return "joint" if sensor.type == "force_torque" else "link"


def _named(entry: Any) -> Iterator[tuple[str, str]]:
    return ((key, name) for key, name in entry if name is not None)


def _known(kind: str, name: str, parts: dict[str, Any]) -> Any:
    if name not in parts:
        hint = suggestion(name, parts, f"Its {kind}s are")
        raise ConfigError(f'the world has no {kind} "{name}"', hint=hint, on_key=True)
    return parts[name]
