"""See each file that a process and its descendants open, in any language, on Linux.

A seccomp filter holds every system call that names a file until a listener in the worker has noted
it. Nothing is ever refused. seccomp_unotify(2) describes the structures.
"""

import ctypes
import fcntl
import os
import platform
import re
import select
import struct
import sys
from contextlib import suppress
from typing import NamedTuple

from sage_eval.batch.access_log import AccessLog


class _Call(NamedTuple):
    """A system call. `folder`, `path` and `flags` are the places of those arguments."""

    kind: str
    x86_64: int
    aarch64: int | None
    folder: int | None
    path: int
    flags: int | None = None


_CALLS = {
    "open": _Call("open", 2, None, None, 0, 1),
    "openat": _Call("open", 257, 56, 0, 1, 2),
    "openat2": _Call("open how", 437, 437, 0, 1, 2),
    "creat": _Call("replace", 85, None, None, 0),
    "stat": _Call("stat", 4, None, None, 0),
    "lstat": _Call("stat", 6, None, None, 0),
    "newfstatat": _Call("stat", 262, 79, 0, 1, 3),
    "statx": _Call("stat", 332, 291, 0, 1, 2),
    "access": _Call("stat", 21, None, None, 0),
    "faccessat": _Call("stat", 269, 48, 0, 1),
    "faccessat2": _Call("stat", 439, 439, 0, 1),
    "readlink": _Call("stat", 89, None, None, 0),
    "readlinkat": _Call("stat", 267, 78, 0, 1),
    "execve": _Call("run", 59, 221, None, 0),
    "execveat": _Call("run", 322, 281, 0, 1),
    "mkdir": _Call("mkdir", 83, None, None, 0),
    "mkdirat": _Call("mkdir", 258, 34, 0, 1),
    "rename": _Call("rename", 82, None, None, 0),
    "renameat": _Call("rename", 264, 38, 0, 1),
    "renameat2": _Call("rename", 316, 276, 0, 1),
    "link": _Call("rename", 86, None, None, 0),
    "linkat": _Call("rename", 265, 37, 0, 1),
}
_MACHINE = platform.machine()
# Each machine's AUDIT_ARCH, and its number for seccomp itself.
_MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}
_BY_NUMBER = {number: call for call in _CALLS.values() if (number := getattr(call, _MACHINE, None))}
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_NO_NEW_PRIVS, _SET_MODE_FILTER = 38, 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _WAKE_ON_THIS_CORE = 1
_AT_CWD, _AT_EMPTY_PATH, _PATH_MAX = -100, 0x1000, 4096
_NOTICE, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")


def install_filter() -> int | None:
    """Have this process's calls held from now on. Gives the listener, or None if it cannot be."""
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if sys.platform != "linux" or _MACHINE not in _MACHINES or release < (5, 5):
        return None
    flags = _NEW_LISTENER | _SPEC_ALLOW | (_WAIT_KILLABLE if release >= (5, 19) else 0)
    steps = _filter_steps()
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc = ctypes.CDLL(None)
    libc.prctl(*map(ctypes.c_long, (_SET_NO_NEW_PRIVS, 1, 0, 0, 0)))
    arguments = map(ctypes.c_long, (_MACHINES[_MACHINE][1], _SET_MODE_FILTER, flags))
    listener: int = libc.syscall(*arguments, program)
    return listener if listener >= 0 else None


def listen(listener: int, stop: int, log: AccessLog) -> None:
    """Note each held call and let it go on, until `stop` is readable or no process is left."""
    with suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_CORE)  # only faster, from Linux 6.6
    waiting, reader = select.poll(), _CallReader(log)
    waiting.register(listener, select.POLLIN)
    waiting.register(stop, select.POLLIN)
    while waiting.poll() == [(listener, select.POLLIN)]:
        notice = bytearray(_NOTICE.size)
        # Either fails if the caller has been killed meanwhile.
        with suppress(FileNotFoundError, InterruptedError):
            fcntl.ioctl(listener, _RECEIVE, notice)
            identity, thread, _, number, _, _, *arguments = _NOTICE.unpack(notice)
            reader.note(thread, _BY_NUMBER[number], arguments)
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(identity, 0, 0, _CONTINUE))


def _filter_steps() -> list[tuple[int, int, int, int]]:
    """Classic BPF: an operation, how many steps to skip if true and if false, and an operand."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _MACHINES[_MACHINE][0]), allow, (_LOAD, 0, 0, 0)]
    for number, call in _BY_NUMBER.items():
        answer = [notify]
        if call.kind == "stat" and call.flags is not None:
            # With this flag it asks about a file that is already open.
            flags = (_LOAD, 0, 0, 16 + 8 * call.flags)
            answer = [flags, (_IF_ANY_BIT, 0, 1, _AT_EMPTY_PATH), allow, notify]
        steps += [(_IF_EQUAL, 0, len(answer), number), *answer]
    return [*steps, allow]


class _CallReader:
    """Finds the paths of a held call in its caller's memory, and puts them in the log."""

    def __init__(self, log: AccessLog) -> None:
        self._log = log
        self._last_stat: dict[int, str] = {}

    def note(self, thread: int, call: _Call, arguments: list[int]) -> None:
        try:
            self._note(thread, call, arguments)
        except PermissionError:
            self._log.note("unseen", "")
        except (OSError, OverflowError):
            pass  # A bad address or descriptor, on which the call itself will fail.

    def _note(self, thread: int, call: _Call, arguments: list[int]) -> None:
        folder = _AT_CWD if call.folder is None else arguments[call.folder]
        path = _path(thread, folder, arguments[call.path])
        follows_stat = self._last_stat.pop(thread, None) == path
        if call.kind == "rename":
            if call.folder is None:
                target = _path(thread, _AT_CWD, arguments[1])
            else:
                target = _path(thread, arguments[2], arguments[3])
            self._log.note("read", path)
            self._log.note("replace", target)
        elif call.kind.startswith("open"):
            flags = arguments[call.flags or 0]
            if call.kind == "open how":
                flags = int.from_bytes(_memory(thread, flags, 8), sys.byteorder)
            if flags & os.O_PATH:
                self._log.note("stat", path)
            elif flags & os.O_DIRECTORY and not flags & os.O_ACCMODE:
                as_imports_do = follows_stat and "python" in os.readlink(f"/proc/{thread}/exe")
                self._log.note("search" if as_imports_do else "list", path, thread)
            else:
                self._log.note_open(path, flags)
        else:
            self._log.note(call.kind, path)
            if call.kind == "stat":
                self._last_stat[thread] = path


def _path(thread: int, folder: int, address: int) -> str:
    path = os.fsdecode(_memory(thread, address, _PATH_MAX).partition(b"\0")[0])
    if path.startswith("/"):
        return path
    descriptor = ctypes.c_int(folder).value
    link = "cwd" if descriptor == _AT_CWD else f"fd/{descriptor}"
    return os.path.join(os.readlink(f"/proc/{thread}/{link}"), path)


def _memory(thread: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)
