"""What an engine is."""

from collections.abc import Sequence
from typing import Any, Protocol


class Engine(Protocol):
    """Python code that moves some of a task's variables.

    Both calls are given the variables in `reads`, and return those in `writes`, in order: a number
    for a scalar, a sequence for a vector, a uint8 array for an image. All of an engine's randomness
    must come from `seed`. A variable in both lists can be set and disturbed like any other.
    """

    @property
    def reads(self) -> Sequence[str]: ...

    @property
    def writes(self) -> Sequence[str]: ...

    def reset(self, seed: int, /, *values: Any) -> Sequence[Any]: ...

    def step(self, /, *values: Any) -> Sequence[Any]: ...
