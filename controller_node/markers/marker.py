"""Markers and transforms as plain data, since a recording must not need ROS."""

from enum import IntEnum

from msgspec import Struct

FIXED_FRAME = "map"

Vector = tuple[float, float, float]
# A position, and then a quaternion in ROS's order: x, y, z, x, y, z, w.
Pose = tuple[float, ...]
ORIGIN: Pose = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)


class Kind(IntEnum):
    """The shape of a marker, by its number in visualization_msgs/Marker."""

    ARROW = 0
    CUBE = 1
    SPHERE = 2
    CYLINDER = 3
    LINE_STRIP = 4
    TEXT_VIEW_FACING = 9
    TRIANGLE_LIST = 11


class Action(IntEnum):
    """What a reader does with a marker, by its number in visualization_msgs/Marker."""

    ADD = 0
    DELETE = 2
    DELETEALL = 3


class Marker(Struct, frozen=True, gc=False):
    """The fields of a visualization_msgs/Marker that we use.

    `points` has three little-endian float64 for each. A marker outside the fixed frame moves with
    its own frame.
    """

    id: int
    kind: Kind = Kind.ARROW
    pose: Pose = ORIGIN
    scale: Vector = (0.0, 0.0, 0.0)
    rgba: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    points: bytes = b""
    text: str = ""
    frame: str = FIXED_FRAME
    action: Action = Action.ADD


DELETE_ALL = Marker(-2, action=Action.DELETEALL)
