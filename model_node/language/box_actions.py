"""Read an array of actions with code that is written for its actuators, since a loop is slow."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sage_core.agent_messages import Actuator

_SOURCE = """
def read(action):
    if type(action) is ndarray and action.shape == ({count},):
        {locals}, = action.tolist()
        if type(a0) is float and {tests}:
            return {{{values}}}
"""


class BoxReader:
    """A reader of actions. Its `read` gives None unless the array is of floats within range."""

    def __init__(self, actuators: Sequence[Actuator]) -> None:
        self._actuators = actuators
        self.read: Callable[[Any], dict[str, float] | None] = lambda action: None
        spans = [each.range for each in actuators if each.range]
        if spans and len(spans) == len(actuators):
            source = _SOURCE.format(
                count=len(spans),
                locals=", ".join(f"a{n}" for n in range(len(spans))),
                tests=" and ".join(f"{lo!r} <= a{n} <= {hi!r}" for n, (lo, hi) in enumerate(spans)),
                values=", ".join(f"{each.name!r}: a{n}" for n, each in enumerate(actuators)),
            )
            namespace: dict[str, Any] = {"ndarray": np.ndarray}
            exec(compile(source, "<actions>", "exec"), namespace)
            self.read = namespace["read"]

    def __reduce__(self) -> tuple[Any, ...]:
        return BoxReader, (self._actuators,)
