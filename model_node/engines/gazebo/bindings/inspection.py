"""Read a world and its includes with sdformat, with no server. contents.py types the result."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import gz.transport  # noqa: F401 (a run will need it, so its lack is found out now)
import sdformat
from gz.math import Pose3d

from .failure import Failure
from .messages import fields_of
from .poses import seven, xyz

_SENSOR_PARTS = (
    "lidar_sensor",
    "camera_sensor",
    "imu_sensor",
    "magnetometer_sensor",
    "altimeter_sensor",
    "air_pressure_sensor",
    "force_torque_sensor",
    "nav_sat_sensor",
)
_DRIVES = re.compile(r"Drive|Steering|Joint\w*Controller")
_GREY = [0.7, 0.7, 0.7, 1.0]
_NO_LIMIT = 1e15


def inspect(sdf: str, message_types: list[str]) -> dict[str, Any]:
    found, config, root = _Inspection(), sdformat.ParserConfig(), sdformat.Root()
    config.set_find_callback(found.find)
    try:
        root.load_sdf_string(sdf, config)
    except sdformat.SDFErrorsException as error:
        raise Failure(found.missing or f"Gazebo found errors in the world: {error}") from None
    world = root.world_by_index(0)
    found.add_world(world)
    return {
        "name": world.name().replace(" ", "_"),  # As in its topics.
        "gravity": xyz(world.gravity()),
        "links": found.links,
        "joints": found.joints,
        "sensors": found.sensors,
        "lights": {light.name(): light.intensity() for light in _each(world, "light")},
        "systems": sorted(found.systems),
        "files": sorted(found.files),
        "fields": {name: fields_of(name) for name in message_types},
    }


class _Inspection:
    def __init__(self) -> None:
        self.links: dict[str, Any] = {}
        self.joints: dict[str, Any] = {}
        self.sensors: dict[str, Any] = {}
        self.systems: set[str] = set()
        self.files: set[str] = set()
        self.missing = ""
        self._parents: dict[str, str] = {}
        self._welded: set[str] = set()

    def find(self, uri: str) -> str:
        """An include's file or folder."""
        if path := _resolved(uri):
            self.files.update(map(str, path.glob("*.*df") if path.is_dir() else [path]))
        elif uri.startswith("http"):
            self.missing = f'{uri} has not been downloaded. Run: gz fuel download -u "{uri}"'
        return str(path or "")

    def add_world(self, world: Any) -> None:
        self._add_joints(world, "")
        for model in _each(world, "model"):
            before = set(self.links)
            self._add_model(model, "", Pose3d(), False)
            inward = _pose(model).inverse()
            own = {name: link for name, link in self.links.items() if name not in before}
            first = f"{model.name()}::{model.canonical_link_and_relative_name()[1]}"
            is_tied = any(name in self._parents and self._parents[name] not in own for name in own)
            has_plane = any(link["has_plane"] for link in own.values())
            for name, link in own.items():
                link["offset"] = seven(inward * Pose3d(*link["pose"]))
                link["moves"] = link["moves"] and not self._is_welded_to_world(name)
                is_root = name == first and name not in self._parents
                link["can_be_placed"] = is_root and not is_tied and not has_plane

    def _is_welded_to_world(self, link: str) -> bool:
        seen = set()
        while link in self._welded and link not in seen:
            seen.add(link)
            link = self._parents[link]
        return link.rpartition("::")[2] == "world"

    def _add_model(self, model: Any, prefix: str, outer: Any, is_static: bool) -> None:
        scope, frame = f"{prefix}{model.name()}::", outer * _pose(model)
        is_static = is_static or model.static()
        if model.uri():
            self.find(model.uri())
        for link in _each(model, "link"):
            name, inertial = scope + link.name(), link.inertial()
            pose, collisions = frame * _pose(link), list(_each(link, "collision"))
            self.links[name] = {
                "mass": inertial.mass_matrix().mass(),
                "centre": xyz(inertial.pose().pos()),
                "pose": seven(pose),
                "angles": xyz(pose.rot().euler()),
                "moves": not is_static,
                "has_weight": link.enable_gravity(),
                "has_plane": any(each.geometry().plane_shape() for each in collisions),
                "visuals": [_shape(each, _colour(each)) for each in _each(link, "visual")],
                "collisions": {each.name(): _shape(each, _GREY) for each in collisions},
            }
            self._add_sensors(link, name)
        self._add_joints(model, scope)
        for inner in _each(model, "model"):
            self._add_model(inner, scope, frame, is_static)
        for plugin in model.plugins():
            if _DRIVES.search(plugin.name()):
                for joint in re.findall(r"<\w*joint(?:_name)?>\s*(.*?)\s*<", str(plugin)):
                    self.joints.get(scope + joint, {})["driver"] = plugin.name()

    def _add_joints(self, holder: Any, scope: str) -> None:
        self.systems.update(plugin.name().rpartition("::")[2] for plugin in holder.plugins())
        for joint in _each(holder, "joint"):
            name, axis, limits = scope + joint.name(), joint.axis(0), {}
            self._parents[scope + joint.resolve_child_link()] = scope + joint.resolve_parent_link()
            if joint.type() == sdformat.JointType.FIXED:
                self._welded.add(scope + joint.resolve_child_link())
            if axis:
                ends = [axis.lower(), axis.upper()]
                stated = {"effort": axis.effort(), "velocity": axis.max_velocity()}
                limits = {f"{k}_limit": [v] for k, v in stated.items() if 0 <= v < _NO_LIMIT}
                limits |= {"limits": ends} if max(map(abs, ends)) < _NO_LIMIT else {}
            self.joints[name] = {"type": joint.type().name.lower(), "limits": limits}
            self._add_sensors(joint, name)

    def _add_sensors(self, holder: Any, name: str) -> None:
        for sensor in _each(holder, "sensor"):
            self.systems.update(plugin.name().rpartition("::")[2] for plugin in sensor.plugins())
            parts = filter(None, (getattr(sensor, part)() for part in _SENSOR_PARTS))
            found = {
                "type": sensor.type_str(),
                "rate": sensor.update_rate(),
                "topic": sensor.topic(),
                "pose": seven(_pose(sensor)),
                "is_noisy": any(map(_is_noisy, parts)),
            }
            if lidar := sensor.lidar_sensor():
                found["azimuths"] = _angles(lidar, "horizontal")
                found["elevations"] = _angles(lidar, "vertical")
                found["reach"] = [lidar.range_min(), lidar.range_max()]
                if lidar.horizontal_scan_resolution() != 1 or lidar.vertical_scan_resolution() != 1:
                    found["problem"] = "its scan's resolution is not 1"
            if camera := sensor.camera_sensor():
                found["image"] = [camera.image_height(), camera.image_width(), 3]
                if camera.pixel_format() != sdformat.PixelFormatType.RGB_INT8:
                    found["problem"] = "its format is not R8G8B8"
                if camera.triggered():
                    found["problem"] = "it waits for a trigger"
            self.sensors[f"{name}::{sensor.name()}"] = found


def _each(holder: Any, kind: str) -> Iterator[Any]:
    return map(getattr(holder, f"{kind}_by_index"), range(getattr(holder, f"{kind}_count")()))


def _pose(part: Any) -> Any:
    """In the frame of what holds it."""
    return part.semantic_pose().resolve("")


def _is_noisy(part: Any) -> bool:
    getters = (name for name in dir(part) if name.endswith("noise") and not name.startswith("set"))
    return any(getattr(part, name)().type() != sdformat.NoiseType.NONE for name in getters)


def _angles(lidar: Any, way: str) -> list[float]:
    count = getattr(lidar, f"{way}_scan_samples")()
    low, high = (getattr(lidar, f"{way}_scan_{end}_angle")().radian() for end in ("min", "max"))
    return [low + (high - low) * ray / max(1, count - 1) for ray in range(count)]


def _colour(visual: Any) -> list[float]:
    material, colour = visual.material(), _GREY
    if material:
        for each in (material.ambient(), material.diffuse()):
            if each.r() or each.g() or each.b():
                colour = [each.r(), each.g(), each.b(), each.a()]
    return [*colour[:3], colour[3] * (1 - visual.transparency())]


def _shape(part: Any, colour: list[float]) -> dict[str, Any]:
    """A size is half the extent along each axis, or a mesh's scale."""
    geometry, pose = part.geometry(), _pose(part)
    kind, size, file = geometry.type().name.lower(), [0.0] * 3, None
    if kind == "box":
        size = xyz(geometry.box_shape().size() / 2)
    elif kind == "sphere":
        size = [geometry.sphere_shape().radius()] * 3
    elif kind == "ellipsoid":
        size = xyz(geometry.ellipsoid_shape().radii())
    elif kind in ("cylinder", "capsule", "cone"):
        shape = getattr(geometry, f"{kind}_shape")()
        size = [shape.radius(), shape.radius(), shape.length() / 2]
    elif kind == "plane":
        plane = geometry.plane_shape()
        x, y, z = xyz(plane.normal())
        size = [plane.size().x() / 2, plane.size().y() / 2, 0.0]
        if x or y or z < 0:
            pose = pose * Pose3d(0, 0, 0, 0, math.atan2(math.hypot(x, y), z), math.atan2(y, x))
    elif kind == "mesh":
        mesh = geometry.mesh_shape()
        size, path = xyz(mesh.scale()), _resolved(mesh.uri(), Path(mesh.file_path()).parent)
        file = str(path) if path and not mesh.submesh() else None
    return {"kind": kind, "size": size, "pose": seven(pose), "rgba": colour, "file": file}


def _resolved(uri: str, *first: Path) -> Path | None:
    """Where Gazebo would find it. What is on Fuel must be in the cache already."""
    scheme, _, rest = uri.rpartition("://")
    if scheme.startswith("http"):
        return _in_fuel_cache(uri)
    folders = [*first, *map(Path, os.environ["GZ_SIM_RESOURCE_PATH"].split(os.pathsep)), Path()]
    return next((folder / rest for folder in folders if (folder / rest).exists()), None)


def _in_fuel_cache(uri: str) -> Path | None:
    address = urlsplit(uri)
    pattern = r"(?:/[\d.]+)?/([^/]+)/models/([^/]+)(?:/(\d+|tip))?(?:/files/(.*))?/?"
    if not (match := re.fullmatch(pattern, unquote(address.path))):
        return None
    owner, name, version, file = match.groups()
    cache = os.environ.get("GZ_FUEL_CACHE_PATH", Path.home() / ".gz" / "fuel")
    model = Path(cache, address.netloc, owner.lower(), "models", name.lower())
    if version in (None, "tip"):
        version = max((each.name for each in model.glob("[0-9]*")), key=int, default="1")
    path = model / version / (file or "")
    return path if path.exists() else None
