"""A sensor_msgs/JointState as the CDR bytes that ROS 2 sends, and that a recording holds.

For each message, rclpy builds three objects and converts every name. The names seldom change, so
they are encoded once here.
"""

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

LITTLE_ENDIAN = b"\0\1\0\0"
# The names that follow those of an observation's own values.
OBSERVATION_TAIL = ("episode", "tick", "reward", "return", "terminated", "truncated")
_BILLION = 1_000_000_000
_COUNT, _START = struct.Struct("<I"), struct.Struct("<4siII")


class Joints(NamedTuple):
    """What we read of a JointState."""

    frame_id: str
    name: Sequence[str]
    position: Sequence[float]


def split_stamp(nanos: int) -> tuple[int, int]:
    return divmod(min(nanos, 2**31 * _BILLION - 1), _BILLION)


def stamp_in(data: bytes) -> int:
    """In nanoseconds, of a message that a JointStateReader has read."""
    _, seconds, nanos, _ = _START.unpack_from(data)
    return int(seconds * _BILLION + nanos)


def encode(nanos: int, frame_id: str, names: tuple[str, ...], position: Sequence[float]) -> bytes:
    label = frame_id.encode()
    pack, middle = joint_state_layout(len(label) // 4, names, len(position))
    return pack(LITTLE_ENDIAN, *split_stamp(nanos), len(label) + 1, label, middle, *position)


@lru_cache(maxsize=256)
def joint_state_layout(
    label_words: int, names: tuple[str, ...], count: int
) -> tuple[Callable[..., bytes], bytes]:
    """How to pack a message with `count` positions, and what lies between its frame_id and those.

    `label_words` is the frame_id's length in bytes, divided by 4 and rounded down.
    """
    label_bytes = 4 * label_words + 4
    texts = [name.encode(errors="replace") for name in names]
    strings = (_COUNT.pack(len(text) + 1) + text + bytes(4 - len(text) % 4) for text in texts)
    middle = _COUNT.pack(len(names)) + b"".join(strings) + _COUNT.pack(count)
    # Alignment counts from after the first four bytes. The last 8 are no velocity and no effort.
    middle += bytes((_START.size + label_bytes + len(middle) - 4) % 8 if count else 0)
    return struct.Struct(f"{_START.format}{label_bytes}s{len(middle)}s{count}d8x").pack, middle


class JointStateReader:
    """Reads one topic's messages, and remembers their names."""

    def __init__(self, mark: str) -> None:
        self._mark = mark.encode()
        self._names: list[str] = []
        self._encoded_names = _COUNT.pack(0)

    def read(self, data: bytes) -> Joints | None:
        """None unless it is little-endian and whole, and its frame_id starts with the mark."""
        if not (data.startswith(LITTLE_ENDIAN[:2]) and data.startswith(self._mark, _START.size)):
            return None
        try:
            frame_id, at = _string(data, _START.size - 4)
            if not data.startswith(self._encoded_names, at):
                self._read_names(data, at)
            at += len(self._encoded_names)
            (count,) = _COUNT.unpack_from(data, at)
            position = struct.unpack_from(f"<{count}d", data, at + 4 + (at % 8 if count else 0))
        except (struct.error, UnicodeDecodeError):
            return None
        return Joints(frame_id, self._names, position)

    def _read_names(self, data: bytes, start: int) -> None:
        names, at = [], start + 4
        for _ in range(_COUNT.unpack_from(data, start)[0]):
            name, at = _string(data, at)
            names.append(name)
        self._names, self._encoded_names = names, data[start:at]


def _string(data: bytes, at: int) -> tuple[str, int]:
    """The text, and where the next field starts."""
    (size,) = _COUNT.unpack_from(data, at)
    end = at + 4 + size + -size % 4
    if end > len(data):
        raise struct.error("the string is cut short")
    return data[at + 4 : at + 3 + size].decode(), end
