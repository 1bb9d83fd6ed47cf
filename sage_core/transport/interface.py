"""What every transport provides. A plane has one Hub that listens, and Links that connect to it.

Messages between a Link and the Hub arrive whole and in order. Nothing here blocks except
`receive`, and `close` for a bounded time. Each end belongs to one thread.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, Protocol

import msgspec

from sage_core.agent_messages import FromAgent, ToAgent
from sage_core.control_messages import FromController, ToController

Peer = Hashable


@dataclass(frozen=True)
class Fault:
    """A reason, received in place of something that was not a message of the plane."""

    reason: str


@dataclass(frozen=True)
class Plane:
    """The messages that flow each way, and the largest that the Hub takes, in bytes."""

    name: str
    to_hub: Any
    to_link: Any
    max_bytes: int

    def read(self, body: bytes | memoryview) -> Any:
        """The message that a Link has sent as msgpack, or a Fault."""
        if len(body) > self.max_bytes:
            return self.too_large(len(body))
        try:
            return self._decoder.decode(body)
        except (ValueError, msgspec.MsgspecError, RecursionError) as error:
            return Fault(f"not a message of the protocol: {str(error)[:200]}")

    def too_large(self, size: int) -> Fault:
        return Fault(f"{size:,} bytes pass the limit of {self.max_bytes:,}")

    @cached_property
    def _decoder(self) -> "msgspec.msgpack.Decoder[Any]":
        return msgspec.msgpack.Decoder(self.to_hub)


AGENTS = Plane("agents", FromAgent, ToAgent, 256_000)
CONTROL = Plane("control", ToController, FromController, 256_000_000)


class Delivery(Enum):
    """The result of a Hub's attempt to send a message."""

    SENT = "sent"
    FULL = "the peer is not reading, and the message was dropped"
    GONE = "the peer is not connected"


class Hub(Protocol):
    """The listening end of a plane, which serves many Links."""

    address: str
    """What a Link connects to, from any computer that can, with the real port and any key."""

    def receive(self, timeout: float) -> tuple[Peer, Any] | None:
        """The next message or Fault, waiting up to `timeout` seconds. Peers take turns."""

    def send(self, peer: Peer, message: Any) -> Delivery: ...

    def close(self) -> None: ...


class Link(Protocol):
    """The connecting end of a plane.

    It may be opened before its Hub. What it sends until the two have met may be lost.
    """

    def receive(self, timeout: float) -> Any | None:
        """The next message, waiting up to `timeout` seconds.

        On the control plane, it raises InputError if the address's key does not admit it.
        """

    def send(self, message: Any) -> None: ...

    def hub_is_present(self) -> bool:
        """Whether the Hub's process is there. One that is stopped or busy still is."""

    def close(self) -> None: ...
