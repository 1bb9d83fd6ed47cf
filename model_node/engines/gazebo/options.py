"""The keys under a Gazebo task's `engine`: an SDF world, and the variables of its joints."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from sage_core.errors import ConfigError
from sage_core.schema.fields import Name, Text
from sage_core.schema.record import Record

_MOST_BYTES = 20_000_000


class Joint(Record):
    """A joint's variables. Gazebo moves two; `force` (or torque) is applied through each tick."""

    position: Name | None = None
    velocity: Name | None = None
    force: Name | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> "Joint":
        if not (self.position or self.velocity or self.force):
            raise ConfigError("a joint needs a position, a velocity or a force")
        return self


class Gazebo(Record):
    """A Gazebo world: its path from the task's file, or its `sdf` text. A joint is MODEL::JOINT."""

    name: Literal["gazebo"] = "gazebo"
    world: Text | None = None
    sdf: str | None = None
    joints: Annotated[dict[str, Joint], Field(min_length=1)]

    @model_validator(mode="after")
    def _has_world(self) -> "Gazebo":
        if self.world is None and self.sdf is None:
            raise ConfigError('"world" is missing', hint="It is the path of an SDF file.")
        return self

    def loaded(self, folder: Path) -> "Gazebo":
        """With the world's text, so that a recording of the task stands alone."""
        if self.world is None or (self.sdf is not None and Path(self.world).is_absolute()):
            return self
        path = folder / Path(self.world).expanduser()
        try:
            if not path.is_file():
                raise ConfigError(f"there is no file {path}", ("world",))
            if path.stat().st_size > _MOST_BYTES:
                raise ConfigError(f"{path} passes the limit of {_MOST_BYTES:,} bytes", ("world",))
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise ConfigError(f"cannot read {path}: {error.strerror}", ("world",)) from None
        except UnicodeError:
            raise ConfigError(f"{path} is not UTF-8 text", ("world",)) from None
        return self.model_copy(update={"world": str(path.resolve()), "sdf": text})
