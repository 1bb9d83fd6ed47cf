"""The ROS 2 message types of a recording, in CDR, without needing ROS.

A general CDR library takes longer over one message than a whole lockstep tick does, so the fixed
part of each JointState is packed once here. The tests read the result with `rosbags`.
"""

import struct
from collections.abc import Sequence

from sage_core.image_messages import ImageLayout

_LITTLE_ENDIAN = b"\x00\x01\x00\x00"
_RULE = "=" * 80
JOINT_STATE = "sensor_msgs/msg/JointState"
STRING = "std_msgs/msg/String"
IMAGE = "sensor_msgs/msg/Image"
_HEADER = (
    f"{_RULE}\nMSG: std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id\n"
    f"{_RULE}\nMSG: builtin_interfaces/Time\nint32 sec\nuint32 nanosec\n"
)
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
}


def _string(text: str) -> bytes:
    raw = text.encode(errors="replace") + b"\0"
    return struct.pack("<I", len(raw)) + raw


def _padded(data: bytes, to: int = 4) -> bytes:
    return data + bytes(-len(data) % to)


def encode_string(text: str) -> bytes:
    return _LITTLE_ENDIAN + _string(text)


def decode_string(data: bytes) -> str:
    (length,) = struct.unpack_from("<I", data, 4)
    return data[8 : 7 + length].decode()


def encode_image(nanoseconds: int, layout: ImageLayout, pixels: bytes) -> bytes:
    seconds, rest = divmod(nanoseconds, 1_000_000_000)
    head = struct.pack("<iI", seconds & 0x7FFFFFFF, rest) + _padded(_string(""))
    head += struct.pack("<II", layout.height, layout.width)
    head += _padded(_string(layout.encoding) + b"\0") + struct.pack("<II", layout.step, len(pixels))
    return _LITTLE_ENDIAN + head + pixels


class JointStateEncoder:
    """An encoder of messages that all have these names, and only positions."""

    def __init__(self, names: Sequence[str]) -> None:
        count = struct.pack("<I", len(names))
        listed = b"".join(_padded(_string(name)) for name in names)
        self._fixed = _padded(_padded(_string("")) + count + listed + count, 8 if names else 4)
        self._pack = struct.Struct(f"<4siI{len(self._fixed)}s{len(names)}d8x").pack

    def encode(self, nanoseconds: int, *positions: float) -> bytes:
        seconds, rest = divmod(nanoseconds, 1_000_000_000)
        return self._pack(_LITTLE_ENDIAN, seconds & 0x7FFFFFFF, rest, self._fixed, *positions)


def decode_joint_state(data: bytes) -> tuple[list[str], tuple[float, ...]]:
    """Its names and positions."""
    offset = 12

    def count() -> int:
        nonlocal offset
        offset += -offset % 4 + 4
        return int(struct.unpack_from("<I", data, offset - 4)[0])

    def text() -> str:
        nonlocal offset
        length = count()
        offset += length
        return data[offset - length : offset - 1].decode()

    text()
    names = [text() for _ in range(count())]
    size = count()
    offset += -(offset - 4) % 8
    return names, struct.unpack_from(f"<{size}d", data, offset) if size else ()
