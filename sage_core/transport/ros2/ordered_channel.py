"""One ordered exchange between a Hub and a Link.

DDS keeps order only within a topic, and overwrites what a slow reader has not taken. So messages
are numbered across topics, and a sender stops when WINDOW of them are unread.
"""

import time
from array import array
from typing import Annotated, Any

import msgspec
from rclpy.qos import HistoryPolicy, QoSProfile
from std_msgs.msg import UInt8MultiArray

WINDOW = 128
DEPTH = 2 * WINDOW
# Links share the topic to their Hub, so its reader must not let one overwrite another.
KEEP_ALL = QoSProfile(history=HistoryPolicy.KEEP_ALL)
_TELL_EVERY = WINDOW // 4
_ASK_SECONDS = 1.0
# Fast DDS repairs a loss within 3 seconds. After longer, the message is not coming.
_GAP_SECONDS = 8.0

Token = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_]{0,120}\Z")]


class Envelope(msgspec.Struct, array_like=True, gc=False):
    """A message on a hidden topic, with the counters that order it.

    `number` counts the sender's messages, and `taken` those of ours that it has read. Without a
    `body` it only reports those, and asks for the same if `asks`. On the agent plane, `seat` names
    the Link's own topics, and `hears` says that messages on them get through.
    """

    sender: Token
    number: int
    taken: int
    body: bytes
    asks: bool
    seat: Token
    hears: bool


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Envelope).decode


def unwrap(message: UInt8MultiArray) -> Envelope | None:
    try:
        return _decode(message.data)
    except (ValueError, msgspec.MsgspecError):
        return None


class OrderedChannel:
    """One end of a numbered, acknowledged stream of messages in both directions."""

    def __init__(self, name: str, publisher: Any) -> None:
        self.name, self.publisher = name, publisher
        self.sent = self.acknowledged = 0
        self.seat = ""
        self.hears = self.is_heard = False
        self._ros_message = UInt8MultiArray()
        self._next_ask = 0.0
        self.listen_from(0)

    def listen_from(self, number: int) -> None:
        """Forget what has arrived, and expect the message after `number`."""
        self.taken = self.told = self._newest = number
        self._asked: int | None = None
        self._arrived: dict[int, Any] = {}
        self._gap_since: float | None = None

    @property
    def is_full(self) -> bool:
        return self.sent - self.acknowledged >= WINDOW

    @property
    def is_behind(self) -> bool:
        """Whether the other end has sent something that `take` has not returned."""
        return self._newest > self.taken

    @property
    def is_ready(self) -> bool:
        return self.taken + 1 in self._arrived

    def post(self, body: bytes = b"", asks: bool = False) -> None:
        """Publish message number `sent`, or with no body only the counts."""
        self.told = self.taken
        envelope = Envelope(self.name, self.sent, self.taken, body, asks, self.seat, self.hears)
        self._ros_message.data = array("B", _encode(envelope))
        self.publisher.publish(self._ros_message)

    def ask_if_due(self) -> None:
        if (now := time.monotonic()) > self._next_ask:
            self._next_ask = now + _ASK_SECONDS
            self.post(asks=True)

    def open(self, envelope: Envelope, message: Any | None) -> None:
        """Take in an envelope, and the message decoded from its body."""
        self.is_heard = envelope.hears
        self.accept(envelope.number, envelope.taken, message)
        if envelope.asks:
            self._asked = envelope.number
            self._tell_if_due()

    def accept(self, number: int, taken: int, message: Any | None) -> None:
        """A second copy of a message is ignored."""
        if self.acknowledged < taken <= self.sent:
            self.acknowledged = taken
        if self.taken < number <= self.taken + DEPTH:
            self._newest = max(self._newest, number)
            if message is not None:
                self._arrived.setdefault(number, message)

    def now_hears(self) -> None:
        self.hears = True
        self.post()

    def take(self) -> Any | None:
        message = self._arrived.pop(self.taken + 1, None)
        if message is not None:
            self.taken += 1
            self._gap_since = None
            self._tell_if_due()
        elif self._newest > self.taken:
            self._wait_out_gap()
        return message

    def _tell_if_due(self) -> None:
        if self._asked is not None and self.taken >= self._asked:
            self._asked = None
            self.post()
        elif self.taken - self.told >= _TELL_EVERY:
            self.post()

    def _wait_out_gap(self) -> None:
        now = time.monotonic()
        if self._gap_since is None:
            self._gap_since = now
        elif now - self._gap_since > _GAP_SECONDS:
            self.taken = min(self._arrived, default=self._newest + 1) - 1
            self._gap_since = None
            self.post()
