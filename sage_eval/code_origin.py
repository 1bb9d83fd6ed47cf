"""Tell a user's own code from that of sage-sim, the system and installed packages."""

import sysconfig
from pathlib import Path

from sage_core.installed import data_folder

OWN_PACKAGES = ("agent_sdk", "controller_node", "model_node", "sage_core", "sage_eval", "sage_sim")
_ROOT = Path(__file__).parents[1]
_OWN = (*(f"{_ROOT / name}/" for name in OWN_PACKAGES), f"{data_folder('tasks')}/")
_SYSTEM = (
    *("/proc/", "/sys/", "/dev/", "/etc/ld.so"),
    *(f"{usr}/lib{bits}/" for usr in ("", "/usr") for bits in ("", "32", "64")),
    *(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib")),
)


def is_own_file(path: str) -> bool:
    """Whether it is part of sage-sim, or one of its tasks."""
    return f"{path}/".startswith(_OWN)


def is_system_file(path: str) -> bool:
    return f"{path}/".startswith(_SYSTEM)


def is_users_code(file: str) -> bool:
    """Whether a source file is neither Python's, sage-sim's nor an installed package's."""
    is_installed = is_own_file(file) or is_system_file(file) or "-packages/" in file
    return not is_installed and not file.startswith("<")
