"""A Hub over ROS 2: all Links write to one hidden topic, and each reads one of its own."""

import secrets
import time
from collections import deque
from typing import Any

import msgspec
from std_msgs.msg import UInt8MultiArray

from sage_core.errors import InputError
from sage_core.transport.interface import Delivery, Fault, Peer, Plane
from sage_core.transport.ros2.name_lock import NameLock, is_locked
from sage_core.transport.ros2.names import namespace_of
from sage_core.transport.ros2.nodes import SharedNode, latched
from sage_core.transport.ros2.ordered_channel import DEPTH, KEEP_ALL, OrderedChannel, unwrap
from sage_core.transport.ros2.poller import Poller

_MOST_LINKS = 1024
_SWEEP_SECONDS = 0.05
_DISCOVERY_SECONDS = 20.0
_FORGET_SECONDS = 30.0
_LINGER_SECONDS = 0.2


class LinkChannel(OrderedChannel):
    """The Hub's channel to one Link, which may have gone."""

    def __init__(self, link: str, publisher: Any) -> None:
        super().__init__(secrets.token_hex(4), publisher)
        self._link = link
        self._is_local = is_locked(link)
        self._expected_by = time.monotonic() + _DISCOVERY_SECONDS
        self.gone_since: float | None = None

    def check_gone(self) -> bool:
        now = time.monotonic()
        if self._is_local:
            here = is_locked(self._link)
        elif self.publisher.get_subscription_count():
            here, self._expected_by = True, now
        else:
            here = now < self._expected_by
        self.gone_since = None if here else self.gone_since or now
        return not here


class RosHub:
    """A Hub over ROS 2, with an ordered channel to each Link."""

    def __init__(self, address: str, plane: Plane, node_name: str) -> None:
        namespace = namespace_of(address)
        self.address = f"ros2:/{namespace}"
        try:
            self._name_lock = NameLock(f"{namespace}/_{plane.name}")
        except OSError:
            raise InputError(f"cannot listen on {self.address}: it is already in use") from None
        self._plane = plane
        self._encode = msgspec.msgpack.Encoder().encode
        self._links: dict[Peer, LinkChannel] = {}
        self._unread: dict[Peer, LinkChannel] = {}
        self._round: deque[tuple[Peer, Any]] = deque()
        self._sweep_due = 0.0
        self._closed = False
        self._share = SharedNode(namespace, node_name)
        self._poller = Poller(self._share.node)
        inbox = self._share.subscription(UInt8MultiArray, f"_{plane.name}/to_hub", KEEP_ALL)
        self._poller.read(inbox, self._on_envelope, most=DEPTH)

    def receive(self, timeout: float) -> tuple[Peer, Any] | None:
        now = time.monotonic()
        deadline = now + timeout
        while not self._round:
            if now > self._sweep_due:
                self._sweep_due = now + _SWEEP_SECONDS
                self._sweep(now)
            ready = self._unread and any(link.is_ready for link in self._unread.values())
            self._poller.poll(0 if ready or self._round else deadline - now)
            if self._unread:
                self._take_one_from_each()
            if not self._round and (now := time.monotonic()) >= deadline:
                return None
        return self._round.popleft()

    def send(self, peer: Peer, message: Any) -> Delivery:
        link = self._links.get(peer)
        if link is None or link.check_gone():
            return Delivery.GONE
        if link.is_full:
            link.ask_if_due()
            return Delivery.FULL
        body = self._encode(message)
        link.sent += 1
        link.post(body)
        return Delivery.SENT

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        links = list(self._links.values())
        for link in links:
            link.post(asks=True)
        deadline = time.monotonic() + _LINGER_SECONDS
        while (left := deadline - time.monotonic()) > 0 and any(
            link.acknowledged < link.sent and not link.check_gone() for link in links
        ):
            self._poller.poll(min(left, 0.01))
        self._poller.close()
        self._share.close()
        self._name_lock.close()

    def _take_one_from_each(self) -> None:
        """One message from each Link that has any, so that none can crowd the others out."""
        for peer, link in list(self._unread.items()):
            if (message := link.take()) is not None:
                self._round.append((peer, message))
            if not link.is_behind:
                del self._unread[peer]

    def _on_envelope(self, ros_message: UInt8MultiArray) -> None:
        envelope = unwrap(ros_message)
        if envelope is None:
            self._round.append((None, Fault("not a message of the protocol")))
            return
        peer = envelope.sender
        link = self._links.get(peer)
        if link is None:
            if len(self._links) >= _MOST_LINKS:
                self._round.append((None, Fault(f"more than {_MOST_LINKS} connections")))
                return
            # Latched, so that an answer waits for discovery to finish.
            topic = f"_{self._plane.name}/to_link_{peer}"
            publisher = self._share.publisher(UInt8MultiArray, topic, latched(DEPTH))
            link = self._links[peer] = LinkChannel(peer, publisher)
            link.listen_from(envelope.number - bool(envelope.body))
        link.open(envelope, self._plane.read(envelope.body) if envelope.body else None)
        self._unread[peer] = link

    def _sweep(self, now: float) -> None:
        for peer, link in list(self._links.items()):
            if link.gone_since is None and link.publisher.get_subscription_count():
                continue
            if link.check_gone() and now - (link.gone_since or now) > _FORGET_SECONDS:
                self._unread.pop(peer, None)
                self._share.destroy(self._links.pop(peer).publisher)
