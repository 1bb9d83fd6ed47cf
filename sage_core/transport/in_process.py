"""The transport between threads of one process. Messages are frozen, so they pass as they are."""

from collections import defaultdict
from queue import Empty, SimpleQueue
from threading import Lock
from typing import Any

from sage_core.agent_messages import SeatSpec
from sage_core.errors import InputError
from sage_core.transport.interface import Delivery, Peer, Plane

_MOST_UNREAD = 1000
_lock = Lock()
_inboxes: dict[tuple[str, str], SimpleQueue[Any]] = defaultdict(SimpleQueue)
_listening: set[tuple[str, str]] = set()


def _take(inbox: SimpleQueue[Any], timeout: float) -> Any | None:
    try:
        return inbox.get(timeout > 0, max(timeout, 0))
    except Empty:
        return None


class InProcessLink:
    """A Link to a Hub in another thread."""

    def __init__(self, address: str, plane: Plane) -> None:
        self.inbox: SimpleQueue[Any] = SimpleQueue()
        self.closed = False
        self._key = (address, plane.name)
        with _lock:
            self._hub_inbox = _inboxes[self._key]

    def receive(self, timeout: float) -> Any | None:
        return _take(self.inbox, timeout)

    def send(self, message: Any) -> None:
        self._hub_inbox.put((self, message))

    def hub_is_present(self) -> bool:
        return self._key in _listening

    def close(self) -> None:
        self.closed = True


class InProcessHub:
    """A Hub for Links in other threads."""

    def __init__(self, address: str, plane: Plane, seats: tuple[SeatSpec, ...]) -> None:
        self.address = address
        self._key = (address, plane.name)
        with _lock:
            if self._key in _listening:
                raise InputError(f"cannot listen on {address}: it is already in use")
            _listening.add(self._key)
            self._inbox = _inboxes[self._key]

    def receive(self, timeout: float) -> tuple[Peer, Any] | None:
        return _take(self._inbox, timeout)

    def send(self, peer: Peer, message: Any) -> Delivery:
        if not isinstance(peer, InProcessLink) or peer.closed:
            return Delivery.GONE
        if peer.inbox.qsize() >= _MOST_UNREAD:
            return Delivery.FULL
        peer.inbox.put(message)
        return Delivery.SENT

    def close(self) -> None:
        with _lock:
            _listening.discard(self._key)
            _inboxes.pop(self._key, None)


listen = InProcessHub
open_link = InProcessLink
