"""The server thread's side of the line to the Controller."""

from collections import deque
from collections.abc import Callable
from itertools import count

from sage_core.control_messages import Inject, Pace, Verdict
from view_node.dashboard.run_state import RunState

_MOST_AWAITED = 1000


class LiveRun:
    """Whoever owns the link to the Controller empties `outbox` into it."""

    def __init__(self) -> None:
        self.state = RunState()
        self.outbox: deque[Inject | Pace] = deque(maxlen=_MOST_AWAITED)
        self._requests = count(1)
        self._listeners: dict[int, Callable[[Verdict], None]] = {}

    def receive(self, message: object) -> None:
        self.state.receive(message)
        if isinstance(message, Verdict) and message.request in self._listeners:
            self._listeners[message.request](message)

    def inject(self, text: str, source: str, listener: Callable[[Verdict], None]) -> None:
        if len(self._listeners) >= _MOST_AWAITED:
            del self._listeners[next(iter(self._listeners))]
        request = next(self._requests)
        self._listeners[request] = listener
        self.outbox.append(Inject(request, text, source))
