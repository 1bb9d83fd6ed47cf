"""The Controller's side of its talk with the Model: start it, stop it, and notice its death."""

import math
import time
from collections.abc import Callable, Sequence

from sage_core.control_messages import Detach, Finished, FromController, Heartbeat, Start, Stop
from sage_core.schema.entry import Entry
from sage_core.transport import Delivery, Hub, Peer

_SILENCE_SECONDS = 30.0
# A closed connection may yet deliver the Model's last messages.
_GONE_SECONDS = 1.0
# A Model that was told to stop is given this long, and more for as long as it keeps talking.
_STOP_SECONDS, _QUIET_SECONDS = 3.0, 0.5
_JOURNALS_A_RECEIPT = 4


class ModelLink:
    """`peer` is None until a Model has attached, and `outcome` until the run is over."""

    def __init__(
        self, hub: Hub, schedule: Sequence[Entry], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.peer: Peer | None = None
        self.outcome: Stop | None = None
        self._hub, self._clock = hub, clock
        self._start = Start([entry.plain() for entry in schedule])
        self._early: list[FromController] = []
        self._written = 0
        self._heard_at = clock()
        self._stop: Stop | None = None
        self._stop_by = math.inf

    def attach(self, peer: Peer) -> None:
        """The Model repeats its request until it hears, so this may be called again."""
        self.peer = peer
        self.heard()
        for message in (*self._early, self._start):
            self._hub.send(peer, message)
        self._early.clear()

    def send(self, message: FromController) -> Delivery:
        """What comes before the Model has attached is kept for it."""
        if self.peer is None:
            self._early.append(message)
            return Delivery.GONE
        return self._hub.send(self.peer, message)

    def heard(self) -> None:
        self._heard_at = self._clock()

    def count_journal(self) -> None:
        """A fast world waits for these receipts, so that it cannot bury the Controller."""
        self._written += 1
        if self._written % _JOURNALS_A_RECEIPT == 0:
            self.send(Heartbeat(self._written))

    def finish(self, finished: Finished) -> None:
        self.send(Detach())
        self.outcome = Stop(finished.status, finished.reason)

    def request_stop(self, stop: Stop) -> None:
        """Only the first request counts."""
        if self._stop is None and self.outcome is None:
            self._stop, self._stop_by = stop, self._clock() + _STOP_SECONDS
            if self.send(stop) is Delivery.GONE:
                self._stop_by = -math.inf

    def heartbeat(self) -> None:
        """Show the Model that the Controller lives, and give up on one that has fallen silent."""
        if self.outcome:
            return
        if self.peer is None:
            self.outcome = self._stop
            return
        gone = self.send(Heartbeat(self._written)) is Delivery.GONE
        limit = _GONE_SECONDS if gone else _SILENCE_SECONDS
        if self._clock() > self._stop_by:
            limit = _QUIET_SECONDS
        if self._clock() - self._heard_at > limit:
            self.outcome = self._stop or Stop("failed", "the Model stopped answering")
