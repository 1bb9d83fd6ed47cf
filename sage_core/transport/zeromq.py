"""The ZeroMQ transport: a ROUTER and DEALERs, with one msgpack map a message."""

import math
import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from socket import create_connection
from typing import Any

import msgspec
import zmq

from sage_core.agent_messages import SeatSpec
from sage_core.errors import InputError
from sage_core.transport.absence import AbsenceNotice
from sage_core.transport.interface import CONTROL, Delivery, Fault, Peer, Plane
from sage_core.transport.tcp_address import TcpAddress

_LINGER_MS = 1000
# A connection is lost once TCP has had no acknowledgement for this long. ZeroMQ's own pings would
# abort the process (libzmq 4.3.5) when a peer died with messages still waiting to be read.
_UNACKNOWLEDGED_MS, _UNACKNOWLEDGED_CONTROL_MS = 4000, 30_000
# A tunnel to a dead Hub accepts each connection and closes it, so a new one must last this long.
_STEADY_SECONDS = 1.0
# An agent that pauses with a stream coming in stays connected until this many have piled up.
_MOST_UNREAD, _MOST_UNREAD_BYTES = 20_000, 200_000_000
_MONITOR_SECONDS = 0.25
# One handshake can fail by chance.
_HANDSHAKE_SECONDS = 1.0
# ZMTP 3.0's greeting, up to the name of the security mechanism.
_GREETING, _MECHANISM_BYTES = b"\xff" + bytes(8) + b"\x7f\x03\x00", 20
_NOW, _MORE = int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE)
_HANDSHAKE_FAILED = (
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


def wait_briefly(seconds: float) -> float:
    """Sockets wait in whole milliseconds, so a shorter wait is a sleep. Returns what is left."""
    if 0 < seconds < 0.001:
        time.sleep(seconds)
        return 0.0
    return seconds


class _End:
    """A socket of either kind, with its own ZeroMQ context and a monitor of its connections."""

    def __init__(self, kind: int, address: TcpAddress, plane: Plane) -> None:
        self._context: zmq.Context[Any] = zmq.Context()
        self._socket: Any = self._context.socket(kind)
        self._send: Any = self._socket.send
        self._recv: Any = self._socket.recv
        self._socket.ipv6 = ":" in address.host
        self._socket.tcp_maxrt = (
            _UNACKNOWLEDGED_CONTROL_MS if plane is CONTROL else _UNACKNOWLEDGED_MS
        )
        # For the monitor's socket: were it ever full, ZeroMQ's own thread would block.
        self._context.setsockopt(zmq.RCVHWM, 0)
        self._encode = msgspec.msgpack.Encoder().encode
        self._timeout_ms = -1
        self._monitor: Any = None
        self._connected = self._has_shaken_hands = False
        self._disconnected_at = -math.inf

    def _first_frame(self, timeout: float) -> Any | None:
        milliseconds = int(timeout * 1000)
        try:
            if milliseconds <= 0:
                if timeout > 0 and not self._readable():
                    wait_briefly(timeout)
                return self._recv(_NOW) if self._readable() else None
            if milliseconds != self._timeout_ms:
                self._socket.rcvtimeo = self._timeout_ms = milliseconds
            return self._recv()
        except zmq.Again:
            return None

    def _readable(self) -> bool:
        return bool(self._socket.get(zmq.EVENTS) & 1)

    def _read_monitor(self) -> bool:
        """Take in what has happened to the connection. Returns whether a handshake failed."""
        failed = False
        while self._monitor.poll(0):
            event = int.from_bytes(self._monitor.recv_multipart()[0][:2], sys.byteorder)
            if event == zmq.EVENT_CONNECTED:
                self._connected = True
            elif event == zmq.EVENT_DISCONNECTED:
                self._connected, self._disconnected_at = False, time.monotonic()
            elif event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._has_shaken_hands = True
            else:
                failed = True
        return failed

    def close(self) -> None:
        if self._monitor is not None:
            self._socket.disable_monitor()
            self._monitor.close(0)
            self._monitor = None
        self._context.destroy(_LINGER_MS)


class ZeroMqHub(_End):
    """A Hub on a ROUTER socket."""

    def __init__(self, address: str, plane: Plane, seats: tuple[SeatSpec, ...]) -> None:
        where = TcpAddress.parse(address).guarded()
        bound = replace(where, host=where.ip).endpoint
        super().__init__(zmq.ROUTER, where, plane)
        self._plane = plane
        socket = self._socket
        socket.router_mandatory = socket.router_handover = True
        # Somewhat too large is refused with a reason; far too large loses the connection.
        socket.maxmsgsize = 8 * plane.max_bytes
        socket.rcvhwm, socket.sndhwm = 32, 200
        if where.secret:
            socket.curve_secretkey, socket.curve_server = where.secret, True
        self._monitor = socket.get_monitor_socket(_HANDSHAKE_FAILED)
        self._monitor_due = 0.0
        try:
            socket.bind(bound)
        except zmq.ZMQError as error:
            self._context.destroy(0)
            why = os.strerror(error.errno or 0).lower()
            raise InputError(f"cannot listen on port {where.port} of {where.host}: {why}") from None
        self.port = int(socket.last_endpoint.rpartition(b":")[2])
        self.address = str(replace(where, port=self.port).for_links(remote=True))

    def receive(self, timeout: float) -> tuple[Peer, Any] | None:
        if fault := self._handshake_fault():
            return None, fault
        received = self._receive_bytes(timeout)
        return received and (received[0], self._parse(received[1]))

    def send(self, peer: Peer, message: Any) -> Delivery:
        return self._send_bytes(peer, self._encode(message))

    def _handshake_fault(self) -> Fault | None:
        if time.monotonic() > self._monitor_due:
            self._monitor_due = time.monotonic() + _MONITOR_SECONDS
            if self._read_monitor():
                return Fault("a connection had the wrong key, or was not ZeroMQ")
        return None

    def _receive_bytes(self, timeout: float) -> tuple[Peer, memoryview | None] | None:
        """The sender and its frame, which is None if it sent several."""
        peer = self._first_frame(timeout)
        if peer is None:
            return None
        first = frame = self._recv(0, False)
        while frame.more:
            frame = self._recv(0, False)
        return peer, first.buffer if frame is first else None

    def _parse(self, body: memoryview | None) -> Any:
        if body is None:
            return Fault("a message is one frame, and this had several")
        return self._plane.read(body)

    def _send_bytes(self, peer: Peer, body: bytes) -> Delivery:
        try:
            self._send(peer, _MORE)
            self._send(body, _NOW)
        except zmq.Again:
            return Delivery.FULL
        except zmq.ZMQError:
            return Delivery.GONE
        return Delivery.SENT


class ZeroMqLink(_End):
    """A Link on a DEALER socket.

    Until its first message, an agent's Link receives a Fault for each failed handshake.
    """

    def __init__(self, address: str, plane: Plane) -> None:
        where = TcpAddress.parse(address).for_links()
        super().__init__(zmq.DEALER, where, plane)
        self._decode = msgspec.msgpack.Decoder(plane.to_link).decode
        socket = self._socket
        # A fixed identity keeps the seat across a dropped connection.
        socket.routing_id = b"s" + os.urandom(15)
        socket.sndhwm = 0 if plane is CONTROL else 1000
        if plane is not CONTROL:
            socket.rcvhwm = _MOST_UNREAD
        events = zmq.EVENT_CONNECTED | zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED
        self._monitor = socket.get_monitor_socket(events | _HANDSHAKE_FAILED)
        self._where, self._is_control, self._has_heard = where, plane is CONTROL, False
        self._diagnose_at = math.inf
        advice = f"Check that it is started, and that no firewall blocks port {where.port}."
        self._absence = AbsenceNotice(where.endpoint, advice)
        self._large_bytes = math.inf if plane is CONTROL else _MOST_UNREAD_BYTES / _MOST_UNREAD
        # So that a machine that has vanished is noticed by a Link that only listens, too.
        socket.tcp_keepalive = socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = 1
        socket.reconnect_ivl = 20
        socket.reconnect_ivl_max = 250
        if where.key:
            socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
            socket.curve_serverkey = where.key
        try:
            socket.connect(where.endpoint)
        except zmq.ZMQError as error:
            self._context.destroy(0)
            raise InputError(f"cannot connect to {where.endpoint}: {error.strerror}") from None

    def receive(self, timeout: float) -> Any | None:
        body = self._receive_bytes(timeout)
        if body is None:
            return None if self._has_heard else self._check_handshake()
        self._has_heard = True
        if len(body) > self._large_bytes:
            self._socket.rcvhwm = max(4, _MOST_UNREAD_BYTES // len(body))
            self._large_bytes = 2 * len(body)
        try:
            return self._decode(body)
        except (ValueError, msgspec.MsgspecError):
            return None

    def send(self, message: Any) -> None:
        self._send_bytes(self._encode(message))

    def hub_is_present(self) -> bool:
        self._read_monitor()
        return self._connected and time.monotonic() - self._disconnected_at > _STEADY_SECONDS

    def _receive_bytes(self, timeout: float) -> bytes | memoryview | None:
        return self._first_frame(timeout)

    def _send_bytes(self, body: bytes) -> None:
        try:  # noqa: SIM105 (suppress() is slow on this path)
            self._send(body, _NOW)
        except zmq.Again:
            pass

    def _check_handshake(self) -> Fault | None:
        failed, now = self._read_monitor(), time.monotonic()
        if self._absence.is_due:
            self._absence.settle(self._has_shaken_hands)
        if failed and not self._is_control:
            return Fault("the key is wrong or missing, or what listens there is not a world")
        if failed:
            self._diagnose_at = min(self._diagnose_at, now + _HANDSHAKE_SECONDS)
        if now > self._diagnose_at and not self._has_shaken_hands:
            self._diagnose_at = math.inf
            if cause := self._key_problem():
                raise InputError(
                    f"cannot join the Controller at {self._where.endpoint}: {cause}. Use the "
                    "address that it printed, which is also in its folder's control.address."
                )
        return None

    def _key_problem(self) -> str | None:
        """None unless ZeroMQ listens there: a tunnel to a Hub yet to start fails handshakes too."""
        mechanism = _mechanism_at(self._where)
        if mechanism == b"NULL":
            return "it has no key, and this address has one" if self._where.key else None
        if mechanism != b"CURVE":
            return None
        if not self._where.key:
            return "it needs a key, and this address has no ?key="
        # The Hub may have started since the handshake failed, so one more must fail.
        self._read_monitor()
        deadline = time.monotonic() + _HANDSHAKE_SECONDS
        while not self._has_shaken_hands and time.monotonic() < deadline:
            if self._monitor.poll(50) and self._read_monitor():
                return "the key is wrong, or is that of an earlier run"
        return None


def _mechanism_at(address: TcpAddress) -> bytes | None:
    """How the ZeroMQ socket there is secured. ZeroMQ reports only that a handshake failed."""
    where = address.host, address.port
    with suppress(OSError), create_connection(where, _HANDSHAKE_SECONDS) as connection:
        connection.sendall(_GREETING)
        with connection.makefile("rb") as reply:
            return reply.read(len(_GREETING) + _MECHANISM_BYTES)[len(_GREETING) :].rstrip(b"\0")
    return None
