"""On Linux, an agent that connects to 127.0.0.1 sends its messages past ZeroMQ's threads.

ZeroMQ passes each message through a thread at either end, which wakes three threads where a Unix
socket wakes one. So once a Link has heard from its Hub, it connects to the Hub's Unix socket too.
Each end then says over ZeroMQ that its next messages come that way.

That socket never queues. When a message is too large for it, or its buffer is full, the sender
shuts its direction and goes back to ZeroMQ for good. The reader reads the socket to its end first,
so the order holds. Keys, long queues and lost peers are left to ZeroMQ.
"""

import os
import select
import socket
import struct
import time
from collections import deque
from contextlib import suppress
from typing import Any

import zmq

from sage_core.agent_messages import SeatSpec
from sage_core.transport.interface import Delivery, Peer, Plane
from sage_core.transport.zeromq import ZeroMqHub, ZeroMqLink, wait_briefly

# No msgpack starts with this byte. From a Link, the name of its socket follows.
_SWITCH = b"\xc1sage-sim"
_MOST_BYTES = 65_536
_MOST_UNCLAIMED = 128


def _new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)


def _hub_name(port: int) -> bytes:
    """It has no file, and belongs to the network namespace as the port does."""
    return b"\0sage-sim/%d" % port


class LocalSocket:
    """One end of a Unix socket that keeps messages whole."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(False)
        self.socket, self.is_writable = connected, True
        self._buffer = memoryview(bytearray(_MOST_BYTES))

    def write(self, body: bytes) -> bool:
        """Once it has returned False, it always does."""
        if self.is_writable:
            try:
                if len(body) <= _MOST_BYTES:
                    return self.socket.send(body, socket.MSG_NOSIGNAL) > 0
            except OSError:
                pass
            self.end_writing()
        return False

    def end_writing(self) -> None:
        """To close would not tell the other end, while a forked child holds the socket too."""
        self.is_writable = False
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def read(self) -> memoryview | None:
        """None if nothing waits, and empty at the end. It is valid until the next call."""
        try:
            return self._buffer[: self.socket.recv_into(self._buffer)]
        except BlockingIOError:
            return None
        except ConnectionResetError:  # Linux says this once, before what the other end had sent.
            return self.read()


class LocalHub(ZeroMqHub):
    """A Hub on ZeroMQ that also listens on a Unix socket."""

    def __init__(self, address: str, plane: Plane, seats: tuple[SeatSpec, ...]) -> None:
        super().__init__(address, plane, seats)
        self._listener: socket.socket | None = None
        # A sandbox may forbid it. Or another user has the name, and no Link will talk to that one.
        with suppress(OSError):
            self._listener = _new_socket()
            self._listener.bind(_hub_name(self.port))
            self._listener.listen(_MOST_UNCLAIMED)
        self._unclaimed: dict[bytes, socket.socket] = {}
        self._sockets: dict[Peer, LocalSocket] = {}
        self._readers: dict[int, Peer] = {}
        self._round: deque[tuple[Peer, Any]] = deque()
        self._poller = select.poll()
        self._poller.register(self._socket.get(zmq.FD), select.POLLIN)
        # ZeroMQ's descriptor does not tell of what arrived before or during a call to it.
        self._was_called = True

    def receive(self, timeout: float) -> tuple[Peer, Any] | None:
        deadline = time.monotonic() + timeout
        while not self._round:
            if fault := self._handshake_fault():
                return None, fault
            if self._was_called:
                self._read_zeromq()
            may_wait = timeout > 0 and not (self._round or self._was_called)
            for descriptor, _ in self._poller.poll(int(timeout * 1000) if may_wait else 0):
                if descriptor in self._readers:
                    self._read_socket(self._readers[descriptor])
                elif not self._was_called:
                    self._read_zeromq()
            if not (self._round or self._was_called):
                if timeout <= 0:
                    return None
                timeout = wait_briefly(deadline - time.monotonic())
        return self._round.popleft()

    def close(self) -> None:
        for each in filter(None, (self._listener, *self._unclaimed.values())):
            each.close()
        for local in self._sockets.values():
            local.socket.close()
        super().close()

    def _send_bytes(self, peer: Peer, body: bytes) -> Delivery:
        if (local := self._sockets.get(peer)) and local.write(body):
            return Delivery.SENT
        self._was_called = True
        return super()._send_bytes(peer, body)

    def _read_zeromq(self) -> None:
        received = self._receive_bytes(0)
        self._was_called = received is not None
        if received is None:
            return
        peer, body = received
        while self._read_socket(peer):  # What it sent that way came first.
            pass
        if body is not None and body[: len(_SWITCH)] == _SWITCH and self._claim(peer, body):
            return
        self._round.append((peer, self._parse(body)))

    def _read_socket(self, peer: Peer) -> bool:
        """Returns whether there was a message."""
        local = self._sockets.get(peer)
        body = local.read() if local else None
        if body:
            self._round.append((peer, self._parse(body)))
        elif local and body is not None:
            self._poller.unregister(local.socket)
            del self._sockets[peer], self._readers[local.socket.fileno()]
            local.end_writing()
            local.socket.close()
        return bool(body)

    def _claim(self, peer: Peer, switch: memoryview) -> bool:
        """Take the socket that a Link has named over ZeroMQ, which checked its key."""
        with suppress(OSError):
            while self._listener:
                accepted, name = self._listener.accept()
                self._unclaimed[name] = accepted
                if len(self._unclaimed) > _MOST_UNCLAIMED:
                    self._unclaimed.pop(next(iter(self._unclaimed))).close()
        name = bytes(switch[len(_SWITCH) :])
        if peer in self._sockets or name not in self._unclaimed:
            return False
        local = LocalSocket(self._unclaimed.pop(name))
        local.is_writable = self._send_bytes(peer, _SWITCH) is Delivery.SENT
        self._sockets[peer], self._readers[local.socket.fileno()] = local, peer
        self._poller.register(local.socket, select.POLLIN)
        return True


class LocalLink(ZeroMqLink):
    """A Link on ZeroMQ that moves to its Hub's Unix socket, if there is one."""

    def __init__(self, address: str, plane: Plane) -> None:
        super().__init__(address, plane)
        self._local: LocalSocket | None = None
        self._reads_local = False
        self._poller = select.poll()

    def close(self) -> None:
        if self._local:
            self._local.socket.close()
            self._local, self._reads_local = None, False
        super().close()

    def _send_bytes(self, body: bytes) -> None:
        if not (self._local and self._local.write(body)):
            super()._send_bytes(body)

    def _receive_bytes(self, timeout: float) -> bytes | memoryview | None:
        body: bytes | memoryview | None
        if self._reads_local and self._local:
            if not self._poller.poll(max(0.0, timeout * 1000)):
                return None
            if body := self._local.read():
                return body
            self._reads_local = False
        body = super()._receive_bytes(timeout)
        if body is not None and not self._has_heard:
            with suppress(OSError):
                self._connect_locally()
        elif body == _SWITCH and self._local:
            self._reads_local = True
            return self._receive_bytes(timeout)
        return body

    def _connect_locally(self) -> None:
        name = b"\0sage-sim/" + os.urandom(16).hex().encode()
        own = _new_socket()
        own.bind(name)
        if own.connect_ex(_hub_name(self._where.port)) or _user_of(own) != os.geteuid():
            own.close()
            return
        super()._send_bytes(_SWITCH + name)
        self._local = LocalSocket(own)
        self._poller.register(own, select.POLLIN)


def _user_of(connected: socket.socket) -> int:
    """The id of the user at the other end."""
    credentials = connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("iII", credentials)[1])
