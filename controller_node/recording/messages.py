"""The ROS 2 message types of a recording, in CDR, without needing ROS.

A general CDR library takes longer over one message than a whole lockstep tick does, so the fixed
part of each JointState is packed once here. The tests read the result with `rosbags`.
"""

import struct
from collections.abc import Mapping, Sequence

from controller_node.markers.marker import FIXED_FRAME, Marker, Pose
from sage_core.image_messages import ImageLayout
from sage_core.transport.ros2.joint_state_bytes import (
    LITTLE_ENDIAN,
    JointStateReader,
    joint_state_layout,
)

_RULE = "=" * 80
JOINT_STATE = "sensor_msgs/msg/JointState"
STRING = "std_msgs/msg/String"
IMAGE = "sensor_msgs/msg/Image"
MARKER_ARRAY = "visualization_msgs/msg/MarkerArray"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
_HEADER = (
    f"{_RULE}\nMSG: std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id\n"
    f"{_RULE}\nMSG: builtin_interfaces/Time\nint32 sec\nuint32 nanosec\n"
)
_XYZ = "float64 x\nfloat64 y\nfloat64 z\n"
_VECTORS = {"geometry_msgs/Vector3": _XYZ, "geometry_msgs/Quaternion": _XYZ + "float64 w\n"}
_IN_A_TF_MESSAGE = _VECTORS | {
    "geometry_msgs/TransformStamped": (
        "std_msgs/Header header\nstring child_frame_id\ngeometry_msgs/Transform transform\n"
    ),
    "geometry_msgs/Transform": (
        "geometry_msgs/Vector3 translation\ngeometry_msgs/Quaternion rotation\n"
    ),
}
# As in Humble and every release since.
_IN_A_MARKER_ARRAY = _VECTORS | {
    "visualization_msgs/Marker": (
        "std_msgs/Header header\nstring ns\nint32 id\nint32 type\nint32 action\n"
        "geometry_msgs/Pose pose\ngeometry_msgs/Vector3 scale\nstd_msgs/ColorRGBA color\n"
        "builtin_interfaces/Duration lifetime\nbool frame_locked\n"
        "geometry_msgs/Point[] points\nstd_msgs/ColorRGBA[] colors\n"
        "string texture_resource\nsensor_msgs/CompressedImage texture\n"
        "visualization_msgs/UVCoordinate[] uv_coordinates\nstring text\nstring mesh_resource\n"
        "visualization_msgs/MeshFile mesh_file\nbool mesh_use_embedded_materials\n"
    ),
    "geometry_msgs/Pose": "geometry_msgs/Point position\ngeometry_msgs/Quaternion orientation\n",
    "geometry_msgs/Point": _XYZ,
    "std_msgs/ColorRGBA": "float32 r\nfloat32 g\nfloat32 b\nfloat32 a\n",
    "builtin_interfaces/Duration": "int32 sec\nuint32 nanosec\n",
    "sensor_msgs/CompressedImage": "std_msgs/Header header\nstring format\nuint8[] data\n",
    "visualization_msgs/UVCoordinate": "float32 u\nfloat32 v\n",
    "visualization_msgs/MeshFile": "string filename\nuint8[] data\n",
}


def _nested(types: Mapping[str, str]) -> str:
    return "".join(f"{_RULE}\nMSG: {name}\n{fields}" for name, fields in types.items()) + _HEADER


DEFINITIONS = {
    STRING: "string data\n",
    JOINT_STATE: (
        "std_msgs/Header header\nstring[] name\n"
        "float64[] position\nfloat64[] velocity\nfloat64[] effort\n" + _HEADER
    ),
    IMAGE: (
        "std_msgs/Header header\nuint32 height\nuint32 width\nstring encoding\n"
        "uint8 is_bigendian\nuint32 step\nuint8[] data\n" + _HEADER
    ),
    MARKER_ARRAY: "visualization_msgs/Marker[] markers\n" + _nested(_IN_A_MARKER_ARRAY),
    TF_MESSAGE: "geometry_msgs/TransformStamped[] transforms\n" + _nested(_IN_A_TF_MESSAGE),
}


def _string(text: str) -> bytes:
    raw = text.encode(errors="replace") + b"\0"
    return struct.pack("<I", len(raw)) + raw


def _padded(data: bytes, to: int = 4) -> bytes:
    return data + bytes(-len(data) % to)


def _stamp(nanoseconds: int) -> bytes:
    seconds, rest = divmod(nanoseconds, 1_000_000_000)
    return struct.pack("<iI", seconds & 0x7FFFFFFF, rest)


def encode_string(text: str) -> bytes:
    return LITTLE_ENDIAN + _string(text)


def decode_string(data: bytes) -> str:
    (length,) = struct.unpack_from("<I", data, 4)
    return data[8 : 7 + length].decode()


def encode_image(nanoseconds: int, layout: ImageLayout, pixels: bytes) -> bytes:
    head = _stamp(nanoseconds) + _padded(_string(""))
    head += struct.pack("<II", layout.height, layout.width)
    head += _padded(_string(layout.encoding) + b"\0") + struct.pack("<II", layout.step, len(pixels))
    return LITTLE_ENDIAN + head + pixels


_EMPTY_STRING, _EMPTY_LIST = _padded(_string("")), bytes(4)
_MARKER_NAMESPACE = _padded(_string("scene"))
# From `pose` to the length of `points`. The 8 empty bytes are a lifetime that never ends.
_pack_look = struct.Struct("<10d4f8x?3xI").pack
_NO_TEXTURE = _EMPTY_STRING + _stamp(0) + 2 * _EMPTY_STRING + 2 * _EMPTY_LIST
_NO_MESH_FILE = 2 * _EMPTY_STRING + _EMPTY_LIST + b"\0"


def encode_markers(nanoseconds: int, markers: Sequence[Marker]) -> bytes:
    stamp, data = _stamp(nanoseconds), bytearray(struct.pack("<I", len(markers)))
    for marker in markers:
        data += bytes(-len(data) % 4) + stamp + _padded(_string(marker.frame)) + _MARKER_NAMESPACE
        data += struct.pack("<3i", marker.id, marker.kind, marker.action)
        is_locked, points = marker.frame != FIXED_FRAME, len(marker.points) // 24
        data += bytes(-len(data) % 8)
        data += _pack_look(*marker.pose, *marker.scale, *marker.rgba, is_locked, points)
        data += marker.points
        data += _EMPTY_LIST + _NO_TEXTURE + _padded(_string(marker.text)) + _NO_MESH_FILE
    return LITTLE_ENDIAN + data


def encode_transforms(nanoseconds: int, poses: Mapping[str, Pose]) -> bytes:
    """A TFMessage that places each of these frames in the fixed frame."""
    header = _stamp(nanoseconds) + _padded(_string(FIXED_FRAME))
    data = bytearray(struct.pack("<I", len(poses)))
    for child, pose in poses.items():
        data += header + _string(child)
        data += bytes(-len(data) % 8) + struct.pack("<7d", *pose)
    return LITTLE_ENDIAN + data


class JointStateEncoder:
    """An encoder of messages that all have these names, and only positions."""

    def __init__(self, names: Sequence[str]) -> None:
        self.size = len(names)
        self._pack, self._middle = joint_state_layout(0, tuple(names), len(names))

    def encode(self, nanoseconds: int, *positions: float) -> bytes:
        seconds, rest = divmod(nanoseconds, 1_000_000_000)
        return self._pack(
            LITTLE_ENDIAN, seconds & 0x7FFFFFFF, rest, 1, b"", self._middle, *positions
        )

    def encode_packed(self, nanoseconds: int, positions: bytes) -> bytes:
        """The positions are little-endian float64."""
        return (
            LITTLE_ENDIAN
            + _stamp(nanoseconds)
            + _EMPTY_STRING
            + self._middle
            + positions
            + bytes(8)
        )


def decode_joint_state(data: bytes) -> tuple[Sequence[str], Sequence[float]]:
    """Its names and positions."""
    if (joints := JointStateReader("").read(data)) is None:
        raise ValueError("a message is not a JointState")
    return joints.name, joints.position
