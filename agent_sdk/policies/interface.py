"""What every kind of policy provides, and the shapes that its errors quote."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from sage_core.agent_messages import ReportKind
from sage_core.errors import RunError


class Policy(ABC):
    """A function from an input to an action, with perhaps a memory of the episode.

    Its `notices` are sentences for whoever starts a run with it. `report` puts a sentence
    on the run's record. `internals` are what it thought in its last `act`, if it says.
    """

    notices: tuple[str, ...] = ()
    internals: Mapping[str, Any] = {}
    report: Callable[[ReportKind, str], None] = staticmethod(lambda kind, text: None)

    def start(self) -> None:  # noqa: B027 (optional)
        """Called before each run, after the generators have been seeded."""

    def reset(self) -> None:  # noqa: B027 (optional)
        """An episode begins."""

    def check(self, given: Any, actions: spaces.Space[Any]) -> None:  # noqa: B027 (optional)
        """Raise a Misfit if it cannot take such an input, or give such actions."""

    @abstractmethod
    def act(self, given: Any, masks: Any) -> Any:
        """`masks` are the actions that the environment allows now, or None."""

    def close(self) -> None:  # noqa: B027 (optional)
        """The run is over."""


class NoAnswer(RunError):
    """A policy has no action this time, and may have one the next."""


class Misfit(Exception):
    """A policy's input or output does not fit. Its message has both shapes."""

    def __init__(self, side: str, policy: str, task: str) -> None:
        verbs = ("takes", "gives it") if side == "input" else ("gives", "takes")
        super().__init__(f"{verbs[0]} {policy}, and the task {verbs[1]} {task}")
        self.side = side


def shape_in_words(value: Any) -> str:
    """Of a value or a space, as in "the shape (3,)"."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {shape_in_words(value[key])}" for key in value) + "}"
    if isinstance(value, spaces.Discrete):
        return f"one of {value.n} choices" + (f" from {value.start}" if value.start else "")
    if isinstance(value, spaces.MultiDiscrete):
        return f"choices among {value.nvec.tolist()}"
    is_number = isinstance(value, int | float | np.number)
    if isinstance(value, tuple | spaces.Tuple) and not all(map(np.isscalar, value)):
        return "a tuple of " + " and ".join(map(shape_in_words, value))
    if isinstance(value, spaces.Space):
        return str(value)[:80] if value.shape is None else f"the shape {value.shape}"
    if isinstance(value, np.ndarray | list | tuple) or hasattr(value, "shape") and not is_number:
        shape = getattr(value, "shape", None) or np.asarray(value, object).shape
        return f"the shape {tuple(shape)}"
    return f"the number {value:g}" if is_number else repr(value)[:60]
