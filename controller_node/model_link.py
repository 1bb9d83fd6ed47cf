"""The Controller's side of its talk with the Model: start it, stop it, and notice its death."""

import time
from collections.abc import Callable

from sage_core.control_messages import (
    Detach,
    Finished,
    FromController,
    Heartbeat,
    Journal,
    Start,
    Stop,
)
from sage_core.countdown import Countdown
from sage_core.ending import LOST_SECONDS, MODEL_LOST, SILENCE_SECONDS, is_cut_short, prevailing
from sage_core.transport import Delivery, Hub, Peer

_JOURNALS_A_RECEIPT = 4


class ModelLink:
    """The link to the Model. `peer` is None until that has attached, `outcome` until the end."""

    def __init__(self, hub: Hub, start: Start, clock: Callable[[], float] = time.monotonic) -> None:
        self.peer: Peer | None = None
        self.outcome: Stop | None = None
        self._hub = hub
        self._start = start
        self._early: list[FromController] = []
        self._received = self._written = 0
        self._lost = Countdown(LOST_SECONDS, clock)
        self._silence = Countdown(SILENCE_SECONDS, clock)
        self._stop: Stop | None = None
        self._finished = False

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
        self._lost.restart()
        self._silence.restart()

    def accept(self, journal: Journal) -> bool:
        """Whether it is the next one. After a lost one, the Model sends the rest again."""
        is_next = journal.number == self._received + 1
        self._received += is_next
        return is_next

    def confirm(self, journal: Journal) -> None:
        """A fast world waits for these receipts, and so does one that cannot write its rows."""
        self._written = journal.number
        if not journal.rows_written or self._written % _JOURNALS_A_RECEIPT == 0:
            self.send(Heartbeat(self._written))

    def finish(self, finished: Finished) -> None:
        if finished.journals == self._received:
            self.outcome, self._finished = Stop(finished.status, finished.reason), True

    def release(self) -> None:
        """Once the folder is complete. Until then the Model stays, to complete it if need be."""
        if self._finished:
            self.send(Detach())

    def request_stop(self, stop: Stop) -> None:
        stop = prevailing(self._stop, stop)
        if stop != self._stop and self.outcome is None:
            self._stop = stop
            self._silence.restart()
            self.send(stop)

    def heartbeat(self) -> None:
        """Show the Model that the Controller lives, and give up on one that has died."""
        if self.outcome:
            return
        if self.peer is None:
            self.outcome = self._stop
            return
        if self._stop:  # Again, since a Model that was not reading may have missed it.
            self.send(self._stop)
        if self.send(Heartbeat(self._written)) is not Delivery.GONE:
            self._lost.restart()
        if is_cut_short(self._stop) and self._silence.expired():
            self.outcome = self._stop
        elif self._lost.expired():
            self.outcome = prevailing(self._stop, MODEL_LOST)
