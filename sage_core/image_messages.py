"""A seat's images as ROS 2 has them, in a live run and in a recording."""

import math
from typing import NamedTuple

from sage_core.agent_messages import ImageSpec
from sage_core.transport.ros2.names import topic_tokens

_PICTURES = {1: "mono8", 3: "rgb8", 4: "rgba8"}
_DEPTHS = {"u": "U", "b": "U", "i": "S", "f": "F"}


class ImageLayout(NamedTuple):
    """The fields of a sensor_msgs/Image that say how to read its data."""

    height: int
    width: int
    encoding: str
    step: int


def image_layout(image: ImageSpec) -> ImageLayout:
    import numpy as np  # The Controller starts sooner without it.

    dtype, (height, width) = np.dtype(image.dtype), (*image.shape, 1)[:2]
    channels = math.prod(image.shape[2:])
    encoding = f"{8 * dtype.itemsize}{_DEPTHS[dtype.kind]}C{channels}"
    if dtype == np.uint8:
        encoding = _PICTURES.get(channels, encoding)
    return ImageLayout(height, width, encoding, width * channels * dtype.itemsize)


def image_topics(names: list[str]) -> dict[str, str]:
    """By name, each image's topic beneath its agent's."""
    return {name: f"images/{token}" for name, token in zip(names, topic_tokens(names), strict=True)}
