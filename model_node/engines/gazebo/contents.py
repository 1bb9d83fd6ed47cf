"""What a world holds, includes and all. Parts go by scoped names, such as MODEL::LINK::SENSOR."""

from contextlib import closing
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from model_node.engines.gazebo.installation import gazebo_python
from model_node.engines.gazebo.process import GazeboProcess
from sage_core.shapes import Point

# A position, and a quaternion as w, x, y, z.
Pose = tuple[float, float, float, float, float, float, float]


class Shape(Struct, frozen=True):
    """A visual or a collision, in its link's frame. A mesh's `size` is its scale."""

    kind: str
    size: Point
    pose: Pose
    rgba: tuple[float, float, float, float]
    file: str | None


class LinkInfo(Struct, frozen=True):
    """A link as built. `pose` and `angles` are in the world, and `offset` is in its model."""

    mass: float
    centre: Point
    pose: Pose
    angles: Point
    offset: Pose
    moves: bool
    has_weight: bool
    can_be_placed: bool
    visuals: list[Shape]
    collisions: dict[str, Shape]


class JointInfo(Struct, frozen=True):
    """A joint, with the `limits` that its SDF states, and the plugin that drives it."""

    type: str
    limits: dict[str, list[float]]
    driver: str = ""


class SensorInfo(Struct, frozen=True):
    """A sensor. A `problem` says why it cannot be read. The last four are of a camera or lidar."""

    type: str
    rate: float
    topic: str
    pose: Pose
    is_noisy: bool
    problem: str = ""
    image: tuple[int, ...] = ()
    azimuths: tuple[float, ...] = ()
    elevations: tuple[float, ...] = ()
    reach: tuple[float, float] = (0.0, 0.0)


class Contents(Struct, frozen=True):
    """A world's parts.

    `lights` has intensities, `systems` the plugins' class names, and `files` those it includes.
    `fields` says of some message types whether each numeric field is a list.
    """

    name: str
    gravity: Point
    links: dict[str, LinkInfo]
    joints: dict[str, JointInfo]
    sensors: dict[str, SensorInfo]
    lights: dict[str, float]
    systems: list[str]
    files: list[str]
    fields: dict[str, dict[str, bool] | None]


def read_contents(sdf: str, folder: Path | None, message_types: list[str]) -> Contents:
    """By Gazebo's own parser, in a brief process that starts no server.

    The result is remembered, unless the world names other files, which may change.
    """
    read = _inspect if "<uri" in sdf else _remembered
    return read(gazebo_python(), sdf, folder, tuple(message_types))


def _inspect(python: Path, sdf: str, folder: Path | None, types: tuple[str, ...]) -> Contents:
    with closing(GazeboProcess(python, folder)) as process:
        return msgspec.convert(process.ask("inspect", sdf=sdf, message_types=types), Contents)


_remembered = lru_cache(maxsize=4)(_inspect)
