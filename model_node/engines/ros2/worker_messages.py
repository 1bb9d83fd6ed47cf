"""What the engine and its worker say to each other, pickled, over a socket of their own."""

from typing import Any, Literal, NamedTuple

from model_node.engines.ros2.variables import VariableShapes


class Connect(NamedTuple):
    """The first message. The worker sends `safe` if the engine is silent for `patience` seconds."""

    options: dict[str, Any]
    shapes: VariableShapes
    dt: float
    safe: dict[str, float | str]
    patience: float


class Command(NamedTuple):
    """Values to publish, at the run's `time`. Without any, it only shows that the engine lives."""

    values: dict[str, float] | None
    time: float


class Reading(NamedTuple):
    """What one message gave, and what it lacked or why it could not be read."""

    topic: str
    values: dict[str, Any]
    problem: str


class Status(NamedTuple):
    """News from the worker. "plant" and "safe" are kinds of the run's events."""

    kind: Literal["connected", "was reset", "failed", "plant", "safe"]
    text: str = ""


HOLD, RESET = "hold", "reset"
