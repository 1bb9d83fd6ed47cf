"""Move a task's variables with the joints, links and sensors of an SDF world."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from model_node.engines.gazebo.contents import Contents, read_contents
from model_node.engines.gazebo.installation import gazebo_python
from model_node.engines.gazebo.mapping import VariableMap
from model_node.engines.gazebo.options import Gazebo
from model_node.engines.gazebo.parameters import NEVER_NEGATIVE, UNITS, names_in, offered
from model_node.engines.gazebo.process import GazeboProcess
from model_node.engines.gazebo.sdf import SdfWorld
from model_node.engines.gazebo.sensor_kinds import KINDS
from model_node.engines.gazebo.shapes import drawn_links, shapes_of
from model_node.engines.interface import Definition, Engine
from model_node.engines.parameter_names import refuse_misspelt
from sage_core.errors import ConfigError, InputError, RunError, in_words, suggestion
from sage_core.schema.task import Task
from sage_core.shapes import Shapes
from sage_core.variable_names import title_of

_NOISE_IS_FIXED = "Gazebo reads a sensor's noise only as it loads the world"
# Gazebo keeps a few MB of each world that it has loaded, so its process is replaced now and then.
_MOST_LOADS = 100


class GazeboEngine(Engine):
    """A Gazebo server, in a process of its own.

    Joints, and links that can be placed, are read as well as written. A variable of theirs that is
    not as Gazebo left it (after an init, a `set` or dynamics noise) is imposed before the next
    tick. Joints alone need no `Contents`, so they work where the world cannot be inspected.
    """

    Options = Gazebo
    cannot = {
        "snapshot": "a Gazebo world cannot be saved or copied. "
        "Record the run, and fork the recording.",
        "run on trial": "Gazebo takes seconds to start",
    }

    def __init__(self, options: Gazebo, task: Task) -> None:
        assert options.sdf is not None
        self._options, self._task = options, task
        self._folder = Path(options.world).parent if options.world else None
        self._world = SdfWorld(options.sdf, options.world)
        self._steps = self._world.steps_in(task.dt)
        self._world.check_joints(options.joints)
        self._contents = contents = self._inspect()
        self._map = VariableMap(options, task, self._world, contents)
        self.writes = list(self._map.sources)
        self.reads = list(dict.fromkeys([*self._map.imposed, *self._map.commands]))
        self._offered = offered(options, self._world, contents) if contents else {}
        self._names = names_in(task, options, self._offered, {*self.reads, *self.writes})
        # A task that was stored with only joints runs exactly as it did then.
        self._has_parts = options.parameters is not None or not options.has_only_joints
        self._take_parameters()
        self.sizes = {name: entry.get("size") for name, entry in self._map.supplies.items()}
        if len(systems := self._noisy_systems()) > 1:
            cause = f"Gazebo's {in_words(systems)} systems draw noise in an order left to chance"
            self.cannot = {**self.cannot, "repeat": cause}

    @classmethod
    def from_options(cls, options: Gazebo, task: Task, folder: Path) -> "GazeboEngine":
        return cls(options.loaded(folder), task)

    def describe(self) -> dict[str, Any]:
        variables = dict(self._map.supplies)
        for usual, parameter in self._offered.items():
            value = parameter.built if parameter.built[1:] else parameter.built[0]
            variables[self._names[usual]] = {
                "parameter": value,
                "unit": UNITS.get(parameter.kind, ""),
            }
        named = {"parameters": self._names} if self._contents else {}
        return {"engine": self._options.plain() | named, "variables": variables}

    def offers(self) -> dict[str, dict[str, str]]:
        contents = self._contents
        if contents is None:
            return {"only its joints can be used": {self._why_only_joints: ""}}
        offers = {
            "joints": {name: joint.type for name, joint in contents.joints.items()},
            "links": dict.fromkeys(contents.links, ""),
            "sensors": {name: sensor.type for name, sensor in contents.sensors.items()},
            "parameters": {
                self._names[usual]: ", ".join(f"{v:.4g}" for v in each.built if any(each.built))
                for usual, each in self._offered.items()
            },
        }
        return {heading: parts for heading, parts in offers.items() if parts}

    def definition(self) -> Definition:
        world = (self._options.sdf or "").encode()
        return Definition(models=[world], left_out="Gazebo, meshes and included models")

    def check(self) -> None:
        gazebo_python()

    def check_unused(self, name: str) -> None:
        if not self._options.has_only_joints:
            refuse_misspelt(name, self.parameters, ("_noise",))

    def start(self) -> None:
        self._values = dict(self.parameters)
        self._as_left: dict[str, Any] = {}
        self._poses = b""
        self._start_process("")

    def set_parameters(self, changed: Mapping[str, float]) -> None:
        for scalar, value in changed.items():
            if scalar in self.fixed:
                if value != self._noise[self._settings[scalar].part]:
                    raise RunError(f'"{scalar}" cannot change: {_NOISE_IS_FIXED}')
            elif value != self._values[scalar]:
                self._values[scalar] = value
                self._changed.add(title_of(scalar))

    def reset(self, seed: int, /, *values: Any) -> Sequence[Any]:
        """All of the world is rewound or loaded again, so no episode depends on the one before."""
        given = dict(zip(self.reads, values, strict=True))
        self._as_left = {n: tuple(e["init"]) for n, e in self._map.supplies.items() if "init" in e}
        if not self._options.has_only_joints:
            if self._loads == _MOST_LOADS:
                self.close()
                self._start_process(self._process.partition)
            self._loads += 1
            return self._take(
                self._process.ask("reload", seed=seed, command=self._command(given, False))
            )
        self._process.ask("rewind")
        if self._has_parts:
            self._keep_poses(self._process.ask("first_poses", command=self._command(given, False)))
        return [given[name] for name in self.writes]

    def step(self, /, *values: Any) -> Sequence[Any]:
        command = self._command(dict(zip(self.reads, values, strict=True)), True)
        return self._take(self._process.ask("step", command=command))

    def shapes(self) -> Shapes | None:
        forces = {each.part: name for name, each in self._settings.items() if each.kind == "force"}
        if self._contents is None or not self._has_parts:
            return None
        return shapes_of(self._options, self._contents, forces)

    def poses(self) -> bytes:
        return self._poses

    def close(self) -> None:
        self._process.close()

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise InputError(self.cannot["snapshot"])

    def _start_process(self, partition: str) -> None:
        parts, systems = None, ["SceneBroadcaster"]
        if (contents := self._contents) and self._has_parts:
            parts = self._parts(contents)
            wanted = (spec for spec in parts["sensors"].values() if spec["wanted"])
            systems += ["UserCommands", *(KINDS[spec["type"]].system for spec in wanted)]
            systems = [system for system in systems if system not in contents.systems]
            drawn = set(parts["drawn"])
            fixed = [link.pose for name, link in contents.links.items() if name not in drawn]
            self._fixed_poses = np.array(fixed, np.float32).tobytes()
        self._changed = {title_of(n) for n, v in self._values.items() if v != self.parameters[n]}
        self._loads = 0
        self._process = GazeboProcess(gazebo_python(), self._folder, self._task.name, partition)
        self._process.load(
            sdf=self._world.text_to_run(systems, self._noise, bool(self._options.sensors)),
            steps=self._steps,
            step_size=self._world.step_size,
            joints=list(self._options.joints),
            parts=parts,
        )

    def _inspect(self) -> Contents | None:
        options = self._options
        types = [str(entry["type"]) for entry in options.topics.values()]
        try:
            return read_contents(self._world.text_to_run([], {}, False), self._folder, types)
        except (InputError, RunError) as error:
            if options.has_only_joints and options.parameters is None:
                self._why_only_joints = " ".join(str(error).split())
                return None
            if isinstance(error, InputError):
                raise
            raise ConfigError(str(error), ("world" if options.world else "sdf",)) from None

    def _take_parameters(self) -> None:
        """Only those that the options name, so a task stored without any keeps its meaning."""
        self._settings = {}
        for usual, name in (self._options.parameters or {}).items():
            if usual not in self._offered:
                hint = suggestion(usual, self._offered, "It has")
                cause = f'the world has no parameter "{usual}"'
                raise ConfigError(cause, ("parameters", usual), hint=hint, on_key=True)
            if name in (*self.reads, *self.writes) or [*self._names.values()].count(name) > 1:
                raise ConfigError(f'"{name}" already has a meaning', ("parameters", usual))
            self._settings[name] = self._offered[usual]
        settings = self._settings.items()
        self.parameters = {
            scalar: value
            for name, each in settings
            for scalar, value in zip(each.scalars(name), each.built, strict=True)
        }
        self.least = {name: 0.0 for name, each in settings if each.kind in NEVER_NEGATIVE}
        self.fixed = {name: _NOISE_IS_FIXED for name, each in settings if each.kind == "noise"}
        self._noise: dict[str, Any] = {
            self._settings[name].part: self._task.variables[name].parameter
            for name in self.fixed
            if name in self._task.variables
        }

    def _noisy_systems(self) -> list[str]:
        """Gazebo has one generator for all its noise, and runs each system in its own thread."""
        if self._contents is None:
            return []
        sensors = self._contents.sensors
        if not any(sensors[name].is_noisy for name in self._options.sensors):
            return []
        read = {KINDS[sensors[name].type].system for name in self._options.sensors}
        # A sensor that is not read still draws its bias as it is created.
        running = read | set(self._contents.systems)
        noisy = {_system_of(sensor.type) for sensor in sensors.values() if sensor.is_noisy}
        return sorted(noisy & running)

    def _parts(self, contents: Contents) -> dict[str, Any]:
        links = contents.links
        return {
            "world": contents.name,
            "links": {name: links[name].offset for name in self._options.links},
            "drawn": drawn_links(self._options, contents),
            "masses": {name: e.mass for name, e in links.items() if e.moves and e.has_weight},
            "sensors": self._map.sensor_specs(self.sensed_images),
            "topics": {topic: entry["type"] for topic, entry in self._options.topics.items()},
        }

    def _command(self, given: dict[str, Any], drives: bool) -> dict[str, Any]:
        """What has been changed from outside, and if it `drives`, the actions too."""
        joints: dict[str, list[Any]] = {name: [None] * 4 for name in self._options.joints}
        links: dict[str, dict[str, Any]] = {}
        for name in self._map.imposed:
            if given[name] != self._as_left.get(name):
                group, part, key = self._map.sources[name]
                if group == "joints":
                    joints[part][key == "velocity"] = given[name]
                else:
                    links.setdefault(part, {})[key] = given[name]
        command: dict[str, Any] = {"joints": list(joints.values()), "links": links}
        if drives:
            for name, joint in self._options.joints.items():
                joints[name][2:] = (
                    given.get(n or "") for n in (joint.force, joint.target_velocity)
                )
            command["topics"] = {
                topic: {
                    path: given[each] if isinstance(each, str) else each
                    for path, each in entry.items()
                    if path != "type"
                }
                for topic, entry in self._options.topics.items()
            }
        if drives or not self._options.has_only_joints:
            command["parameters"] = [self._setting(name) for name in sorted(self._changed)]
            self._changed = set()
        return command

    def _setting(self, name: str) -> tuple[str, str, list[float]]:
        each = self._settings[name]
        return each.kind, each.part, [self._values[scalar] for scalar in each.scalars(name)]

    def _take(self, readings: dict[str, Any]) -> list[Any]:
        joints = {}
        for name, reading in zip(self._options.joints, readings["joints"], strict=True):
            if not reading:
                raise RunError(f'the joint "{name}" is no longer in the world')
            joints[name] = {"position": reading[0], "velocity": reading[1]}
        readings["joints"], written = joints, {}
        for name, (group, part, key) in self._map.sources.items():
            value = readings[group].get(part, {}).get(key)
            if key == "image" and value is not None:
                pixels = np.frombuffer(base64.b64decode(value), np.uint8)
                value = pixels.reshape(self._map.supplies[name]["image"])
            written[name] = tuple(value) if isinstance(value, list) else value
        self._as_left = written
        if "poses" in readings:
            self._keep_poses(readings["poses"])
        return list(written.values())

    def _keep_poses(self, poses: list[list[float]]) -> None:
        self._poses = np.array(poses, np.float32).tobytes() + self._fixed_poses


def _system_of(sensor_type: str) -> str:
    if sensor_type in KINDS:
        return KINDS[sensor_type].system
    others = {"magnetometer": "Magnetometer", "navsat": "NavSat", "air_speed": "AirSpeed"}
    return others.get(sensor_type, "Sensors")
