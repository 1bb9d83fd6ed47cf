"""sage-sim doctor"""

import importlib.util
import json
import platform
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from importlib.metadata import version

import click

from controller_node.processes import WITHOUT_WORKING_FOLDER
from model_node.engines.gazebo.contents import read_contents
from model_node.engines.gazebo.installation import gazebo_python
from sage_core.errors import InputError, RunError
from sage_core.posix import is_posix
from sage_core.transport.ros2 import self_test
from sage_core.transport.ros2.discovery import prepare_discovery
from sage_sim import options

# Each extra's module, and what it is for.
_EXTRAS = {
    "ros2": ("rclpy", "ROS 2"),
    "team": ("pettingzoo", "make_parallel"),
    "fast": ("numba", "a faster make_vec"),
    "cluster": ("distributed", "studies on a Dask cluster"),
    "mujoco": ("mujoco", "robots, and Gymnasium's MuJoCo environments"),
    "video": ("av", "videos as MP4 or GIF"),
    "tsne": ("sklearn", "maps of an agent's vectors"),
    "atari": ("ale_py", "Atari games"),
    "onnx": ("onnxruntime", "ONNX policies"),
    "sb3": ("sb3_contrib", "Stable-Baselines3 policies"),
    "ona": ("ona", "the OpenNARS agent"),
}
_EMPTY_WORLD = '<sdf version="1.9"><world name="empty"/></sdf>'


@dataclass(frozen=True)
class _Part:
    """`remedy` is None if it works."""

    purpose: str
    remedy: str | None


@click.command("doctor")
@options.json_option
def command(as_json: bool) -> None:
    """Say which optional parts work, and how to get the rest."""
    parts = {
        extra: _Part(purpose, _remedy(extra, module))
        for extra, (module, purpose) in _EXTRAS.items()
    }
    parts["gazebo"] = _Part("Gazebo worlds", _gazebo_remedy())
    parts["meshes"] = _Part("Gazebo's meshes in the 3-D view", _remedy("gazebo", "trimesh"))
    ours, python = version("sage-sim"), platform.python_version()
    if as_json:
        listed = {
            name: {"for": part.purpose, "present": not part.remedy, "remedy": part.remedy}
            for name, part in parts.items()
        }
        click.echo(json.dumps({"sage_sim": ours, "python": python, "parts": listed}))
        return
    click.echo(f"sage-sim {ours}, on Python {python}")
    for name, part in parts.items():
        click.echo(f"  {'no' if part.remedy else 'yes':3}  {name:8} {part.purpose}")
        if part.remedy:
            click.echo(textwrap.indent(part.remedy, " " * 16))


def _remedy(extra: str, module: str) -> str | None:
    """Imported in a process of its own, because a broken native library can crash one."""
    if extra == "ros2" and importlib.util.find_spec(module) and is_posix():
        prepare_discovery(private=True)
        failure = self_test.failure()
        return failure and f"It is there, but {failure}"
    code = f"{WITHOUT_WORKING_FOLDER}; import {module}"
    tried = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if tried.returncode == 0:
        return None
    last = (tried.stderr.strip().splitlines() or ["it crashed"])[-1]
    if f"No module named '{module}'" not in last:
        return f"It is there, but does not load: {last}"
    lead = "Source a ROS 2 installation, or on x86-64 Linux: from" if extra == "ros2" else "From"
    return f'{lead} the sage-sim folder, run: pip install ".[{extra}]"'


def _gazebo_remedy() -> str | None:
    try:
        gazebo_python()
    except InputError as error:
        return str(error)
    try:
        read_contents(_EMPTY_WORLD, None, [])
    except InputError as error:
        return f"Only joints work. {error}"
    except RunError as error:
        return f"It is there, but does not load: {error}"
    return None
