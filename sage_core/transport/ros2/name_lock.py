"""Names held on this machine for as long as their holder lives.

DDS lets two worlds share a namespace, and takes 20 seconds to notice a killed process. A socket in
Linux's abstract namespace tells both at once, carries nothing and leaves nothing behind.
"""

import hashlib
import os
import socket
import sys


def _address(name: str) -> str:
    scoped = f"{os.environ.get('ROS_DOMAIN_ID') or 0}{name}"
    return f"\0sage-sim/{hashlib.sha256(scoped.encode()).hexdigest()}"


class NameLock:
    """A name that this process holds on this machine. Only Linux holds anything.

    Raises OSError if the name is held already.
    """

    def __init__(self, name: str) -> None:
        self._socket = None
        if sys.platform == "linux":
            self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            try:
                self._socket.bind(_address(name))
            except OSError:
                self._socket.close()
                raise

    def close(self) -> None:
        if self._socket:
            self._socket.close()


def is_locked(name: str) -> bool:
    if sys.platform != "linux":
        return False
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(_address(name)) == 0
