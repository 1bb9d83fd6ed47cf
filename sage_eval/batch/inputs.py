"""What a trial read as it ran, and whether that is still the same.

An input's key is its kind, a space and its name. Its state is text that changes when it does.

    read PATH       a file's content, or the names in a folder
    stat PATH       a file's size and time of change, or that it is a folder, or a link's target
    exists PATH     only whether it is there
    match DIR/*.X   the names in a folder that end so
    package NAME    what was installed as NAME in site-packages
    variable NAME   an environment variable, or all of them for the name *
    unseen          whatever a process read that could not be watched
    server ADDRESS  the policy that a server holds, which cannot be seen
"""

import os
import re
import stat
import sys
from collections.abc import Iterable, Mapping
from os import lstat
from os import stat as status_of

from msgspec import Struct
from msgspec.structs import replace

from sage_core.schema.policy import KEY_VARIABLE
from sage_eval.batch.digests import file_digest, package_digests, text_digest

MISSING = "missing"
# The state of an input that changed while its trial ran, or could not be seen. None ever equals it.
UNKNOWN = "unknown"
_LIBRARY_PATH = "LD_LIBRARY_PATH"
_PATH_KINDS = ("read", "stat", "exists", "match")
# These tell one terminal or login from another, and say nothing to an agent.
_SESSION_VARIABLE = re.compile(
    r"_|(OLD)?PWD|SHLVL|TMPDIR|TE?MP|(COLOR)?TERM|TERM_PROGRAM.*|TERM_SESSION_ID|COLUMNS|LINES"
    r"|SSH_.*|XDG_SESSION_.*|DBUS_SESSION_.*|TMUX.*|STY|WINDOWID|PYTEST_CURRENT_TEST"
)


class Inputs(Struct, frozen=True, omit_defaults=True):
    """The state of each thing that a trial read, beyond what its fingerprint covers.

    `folder` is where it ran. `remote` are the states that it found on a cluster's worker, and not
    among the files that were sent there. `written` are the files that it wrote.
    """

    folder: str
    states: dict[str, str] = {}
    remote: dict[str, str] = {}
    written: tuple[str, ...] = ()

    def changed(self, folder: str) -> list[str]:
        """The keys of `states` that a trial would now find otherwise, if it ran in `folder`."""
        return [key for key, state in self.states.items() if not self._holds(key, state, folder)]

    def with_variables(self, environment: Mapping[str, str]) -> "Inputs":
        """With the state of each variable taken from this environment."""
        variables = [key for key in self.states if key.startswith("variable ")]
        found = {key: _variable_state(name_of(key), environment) for key in variables}
        return replace(self, states=self.states | found)

    def in_words(self, key: str) -> str:
        kind, _, name = key.partition(" ")
        if kind == "variable":
            return "the environment" if name == "*" else f"the environment variable {name}"
        if kind == "unseen":
            return "a file that could not be watched may have"
        if kind == "server":
            return f"the policy at {name} may have"
        if kind == "package":
            return os.path.basename(name)
        if name == self.folder:
            return f"the list of files in {name}"
        return os.path.relpath(name, self.folder) if is_within(name, self.folder) else name

    def _holds(self, key: str, state: str, folder: str) -> bool:
        kind, _, path = key.partition(" ")
        old = state_of(key)
        if folder == self.folder or kind not in _PATH_KINDS:
            return old == state
        # The study was moved or copied. Its code may name either place, so neither may differ.
        moved = os.path.normpath(os.path.join(folder, os.path.relpath(path, self.folder)))
        new = state_of(f"{kind} {moved}")
        found = new == state if is_within(path, self.folder) else state in (old, new)
        return found and {old, new} <= {state, MISSING}


def changed_here(states: dict[str, str]) -> list[str]:
    return [key for key, state in states.items() if state_of(key) != state]


def state_of(key: str) -> str:
    """On this machine, now."""
    kind, _, name = key.partition(" ")
    if kind == "variable":
        return _variable_state(name, os.environ)
    if kind in ("unseen", "server"):
        return MISSING
    if kind == "package":
        return _package_state(name)
    try:
        return _path_state(kind, name)
    except (FileNotFoundError, NotADirectoryError):
        return MISSING
    except OSError as error:
        return f"error {error.errno}"


def name_of(key: str) -> str:
    return key.partition(" ")[2]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_library_state(path: str, folder: str) -> bool:
    """Whether it is hidden and outside the study's folder, as all that is in ~/.cache is."""
    if "/." not in path or is_within(path, folder):
        return False
    return "/." in path.removeprefix(os.path.commonpath([path, folder]).rstrip("/"))


def lasting_variables(environment: Mapping[str, str]) -> dict[str, str]:
    lasting = {name: value for name, value in environment.items() if not is_session_variable(name)}
    if _LIBRARY_PATH in lasting:
        # The rclpy of PyPI shuffles it whenever Python starts.
        lasting[_LIBRARY_PATH] = os.pathsep.join(sorted(lasting[_LIBRARY_PATH].split(os.pathsep)))
    return lasting


def is_session_variable(name: str) -> bool:
    return _SESSION_VARIABLE.fullmatch(name) is not None


def site_folders() -> list[str]:
    return [os.path.abspath(entry) for entry in sys.path if entry.endswith("-packages")]


def _path_state(kind: str, path: str) -> str:
    if kind == "match":
        folder, _, ending = path.rpartition("/*")
        return _names_state(name for name in os.listdir(folder) if name.endswith(ending))
    status = status_of(path)
    if kind == "exists":
        return "there"
    if kind == "read" and stat.S_ISDIR(status.st_mode):
        return _names_state(os.listdir(path))
    if kind == "read" and stat.S_ISREG(status.st_mode):
        return file_digest(path)
    target = f" at {os.readlink(path)!a}" if stat.S_ISLNK(lstat(path).st_mode) else ""
    if stat.S_ISREG(status.st_mode):
        return f"{status.st_size} bytes, {status.st_mtime_ns}{target}"
    return f"folder{target}" if stat.S_ISDIR(status.st_mode) else "special"


def _names_state(names: Iterable[str]) -> str:
    return "names " + text_digest(sorted(set(names) - {"__pycache__"}))


def _package_state(name: str) -> str:
    """`name` is a whole path for a package of another Python's."""
    site, top = os.path.split(name)
    folders = [site] if site else site_folders()
    for folder in folders:
        if digest := package_digests(folder).get(top):
            return digest
    return MISSING


def _variable_state(name: str, environment: Mapping[str, str]) -> str:
    """A hash, since a value may be a secret."""
    if name in ("*", _LIBRARY_PATH):
        environment = lasting_variables(environment)
    if name == "*":
        lasting = environment.items()
        return text_digest(sorted("=".join(pair) for pair in lasting if pair[0] != KEY_VARIABLE))
    return text_digest([name, environment[name]]) if name in environment else MISSING
