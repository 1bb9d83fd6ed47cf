"""A view's link to the Controller."""

import os
import time
from typing import Any

from sage_core.control_messages import Attach, Detach, Ended, History
from sage_core.ending import LOST_SECONDS
from sage_core.transport import CONTROL, open_link
from sage_core.transport.hub_watch import HubWatch

_ATTACH_SECONDS = 0.25
_SILENCE_SECONDS = 2.0


class Feed:
    """Yields a History, then Journal, Health, Heartbeat and Verdict messages, and last Ended."""

    def __init__(self, address: str) -> None:
        self.ended = False
        self._link = open_link(address, CONTROL)
        self._heard_at: float | None = None
        self._next_attach = 0.0
        self._controller = HubWatch(self._link, LOST_SECONDS)
        self._lost = False

    @property
    def dead(self) -> bool:
        """Whether a Controller that was there has died, without ending the run."""
        return self._lost and not self.ended

    def receive(self, timeout: float) -> Any | None:
        # A Controller forgets a view whose connection broke, so a silence calls for a new Attach.
        if self._heard_at is None or time.monotonic() - self._heard_at > _SILENCE_SECONDS:
            timeout = min(timeout, _ATTACH_SECONDS)
            if time.monotonic() >= self._next_attach:
                self._next_attach = time.monotonic() + _ATTACH_SECONDS
                self._link.send(Attach("view", os.getpid()))
        message = self._link.receive(timeout)
        if message is not None and (self._heard_at is not None or isinstance(message, History)):
            self._heard_at, self._lost = time.monotonic(), False
            self._controller.heard()
        elif self._heard_at is not None:
            self._lost = self._controller.is_lost()
        if isinstance(message, Ended):
            self.ended = True
            self._link.send(Detach())
        return message

    def send(self, message: Any) -> None:
        self._link.send(message)

    def close(self) -> None:
        if not self.ended:
            self._link.send(Detach())
        self._link.close()
