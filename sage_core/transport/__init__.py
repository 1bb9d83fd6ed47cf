"""Open either end of a plane. The address picks the transport: tcp://, ros2:// or inproc://."""

import importlib
from types import ModuleType

from sage_core.agent_messages import SeatSpec
from sage_core.errors import InputError
from sage_core.transport.interface import AGENTS, CONTROL, Delivery, Fault, Hub, Link, Peer, Plane

__all__ = [
    "AGENTS", "CONTROL", "Delivery", "Fault", "Hub", "Link", "Peer", "Plane",
    "listen", "open_link", "transport_of",
]  # fmt: skip

_SCHEMES = {"tcp": "zmq", "ros2": "ros2", "inproc": "inproc"}
_MODULES = {"zmq": "tcp", "ros2": "ros2", "inproc": "in_process"}


def transport_of(address: str) -> str:
    scheme, separator, _ = address.partition("://")
    if not separator or scheme not in _SCHEMES:
        raise InputError(f'"{address}" is not an address. Write tcp://HOST:PORT or ros2://NAME.')
    return _SCHEMES[scheme]


def listen(address: str, plane: Plane, seats: tuple[SeatSpec, ...] = ()) -> Hub:
    """`seats` are for a transport that gives each its own topics."""
    hub: Hub = _module(address).listen(address, plane, seats)
    return hub


def open_link(address: str, plane: Plane) -> Link:
    link: Link = _module(address).open_link(address, plane)
    return link


def _module(address: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{_MODULES[transport_of(address)]}")
