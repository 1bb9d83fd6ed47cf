"""The ends for a tcp:// address: ZeroMQ's, with a Unix socket beside them where that helps."""

import sys

from sage_core.agent_messages import SeatSpec
from sage_core.transport.interface import AGENTS, Hub, Link, Plane
from sage_core.transport.local_socket import LocalHub, LocalLink
from sage_core.transport.tcp_address import TcpAddress
from sage_core.transport.zeromq import ZeroMqHub, ZeroMqLink


def listen(address: str, plane: Plane, seats: tuple[SeatSpec, ...]) -> Hub:
    return (LocalHub if _is_local(address, plane) else ZeroMqHub)(address, plane, seats)


def open_link(address: str, plane: Plane) -> Link:
    return (LocalLink if _is_local(address, plane) else ZeroMqLink)(address, plane)


def _is_local(address: str, plane: Plane) -> bool:
    """The control plane's messages are few and large, so it would gain nothing."""
    if sys.platform != "linux" or plane is not AGENTS:
        return False
    return TcpAddress.parse(address).for_links().host in ("127.0.0.1", "localhost")
