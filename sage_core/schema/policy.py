"""The keys of an agent that is a trained policy."""

from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema

from sage_core.errors import ConfigError, under
from sage_core.schema.fields import number
from sage_core.schema.record import shown

ONNX, SB3 = ".onnx", ".zip"


def is_model_file(policy: str) -> bool:
    return policy.lower().endswith((ONNX, SB3))


def _vector(items: Any) -> list[Any]:
    """Names, and lists of numbers."""
    if isinstance(items, str):
        items = [name.strip() for name in items.split(",")]
    if not isinstance(items, list | tuple) or not items:
        raise ConfigError(f"this must be a list of names and constant lists, not {shown(items)}")
    parts: list[Any] = []
    for index, item in enumerate(items):
        with under(index):
            constants = item if isinstance(item, list | tuple) else [item]
            parts.append(item if isinstance(item, str) else [*map(number, constants)])
    return parts


def _inputs(value: Any) -> Any:
    if not isinstance(value, dict) or not value:
        return _vector(value)
    inputs = {}
    for key, inner in value.items():
        is_text = isinstance(inner, dict) and [*inner] == ["text"]
        with under(key):
            inputs[str(key)] = inner if is_text or isinstance(inner, str) else _vector(inner)
    return inputs


def _statistics(value: Any) -> Any:
    if value is False or str(value).lower() in ("false", "no", "off"):
        return False
    if not isinstance(value, str):
        raise ConfigError(f"{{it}} must be a file, or false, not {shown(value)}")
    return value


Inputs = Annotated[
    Any, PlainValidator(_inputs), WithJsonSchema({"type": ["array", "object", "string"]})
]
Statistics = Annotated[
    Any, PlainValidator(_statistics), WithJsonSchema({"type": ["string", "boolean"]})
]
