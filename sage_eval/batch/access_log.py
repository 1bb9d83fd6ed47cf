"""The log of what one trial touches, which its processes and its worker all append to."""

import json
import os
import re
import stat
import tempfile
from contextlib import suppress
from importlib.util import source_from_cache
from os import stat as status_of
from typing import NamedTuple

from sage_eval.batch.digests import file_version, package_digests
from sage_eval.batch.inputs import state_of
from sage_eval.code_origin import is_own_file, is_system_file

_NOT_PATHS = ("variable", "unseen", "unseeded", "package")
_IN_SITE = re.compile(r"(.*?/(?:site|dist)-packages)(?:/([^/]*)|$)")
_METADATA = (".dist-info", ".egg-info", ".pth", "_finder.py")
_READS = ("read", "run")
LISTINGS = ("list", "search", "listdir")


class Access(NamedTuple):
    """One line of the log. `state` is that of `name` just before. `kind` is one of:

    read, run, stat         a file is opened, started as a program, or only asked about
    write, replace, mkdir   it is changed in part, or as a whole, or made as a folder
    listdir, import         Python code lists a folder, or Python looks for modules in it
    list, search            a `thread` lists a folder: "search" in the way that an import does
    package                 any file of an installed package is touched
    variable                an environment variable is read
    unseen                  a process could not be looked into
    unseeded                the user's code makes a random generator with no seed
    """

    kind: str
    name: str
    thread: int
    state: str


class AccessLog:
    """A temporary file, to be made before the trial's process is forked. A crash loses no line."""

    def __init__(self, folder: str) -> None:
        self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._kept = (f"{folder}/", "/dev/shm/") if folder != "/" else ("/dev/shm/",)
        self._packages: dict[str, dict[str, str]] = {}
        self._noted: set[tuple[str, str, int]] = set()
        self._read = 0

    def note(self, kind: str, name: str, thread: int = 0) -> None:
        if (kind, name, thread) in self._noted:
            return
        self._noted.add((kind, name, thread))
        state = ""
        if kind not in _NOT_PATHS:
            name = _absolute(name)
            if "/__pycache__/" in f"{name}/":
                if kind == "read" and name.endswith(".pyc"):
                    with suppress(ValueError):
                        self.note(kind, source_from_cache(name))
                return
            if self._is_ignored(name) or self._is_installed(kind, name):
                return
            state = _state_before(kind, name)
        self._file.write(json.dumps([kind, name, thread, state]).encode() + b"\n")

    def note_open(self, path: str, flags: int) -> None:
        if flags & (os.O_TRUNC | os.O_EXCL):
            self.note("replace", path)
            return
        if flags & os.O_ACCMODE != os.O_WRONLY:
            self.note("read", path)
        if flags & os.O_ACCMODE != os.O_RDONLY:
            self.note("write", path)

    def new_accesses(self) -> list[Access]:
        """Those since the last call. Others may be appending meanwhile."""
        if self._file.closed:
            return []
        number = self._file.fileno()
        unread = os.pread(number, os.fstat(number).st_size - self._read, self._read)
        whole = unread[: unread.rfind(b"\n") + 1]
        self._read += len(whole)
        return [Access(*json.loads(line)) for line in whole.splitlines()]

    def close(self) -> None:
        self._file.close()

    def _is_installed(self, kind: str, path: str) -> bool:
        """If so, its package is noted: that is one input, however many of its files are read."""
        if not (found := _IN_SITE.match(path)):
            return False
        site, top = found.groups("")
        if kind == "import" or not top or top.endswith(_METADATA):
            return True
        if site not in self._packages:
            self._packages[site] = package_digests(site)
        if top in self._packages[site]:
            self.note("package", f"{site}/{top}")
            return True
        return site.startswith("/usr/lib/")

    def _is_ignored(self, path: str) -> bool:
        if is_own_file(path):
            return True
        return is_system_file(path) and "-packages/" not in path and not path.startswith(self._kept)


def version_state(path: str) -> str | None:
    """Stands for a file's content until there is time to hash it. None if this is no file."""
    with suppress(OSError):
        if stat.S_ISREG((status := status_of(path)).st_mode):
            return f"version {file_version(status)}"
    return None


def _state_before(kind: str, path: str) -> str:
    if kind == "import":
        return ""
    if kind in _READS:
        return version_state(path) or state_of(f"read {path}")
    return state_of(f"read {path}" if kind in LISTINGS else f"stat {path}")


def _absolute(path: str) -> str:
    """Links are kept, since they may be moved, except before "..", which depends on them."""
    head, dots, tail = path.rpartition("/../")
    return os.path.abspath(f"{os.path.realpath(head + dots)}/{tail}" if dots else path)
