"""Move a task's variables with the joints of an SDF world."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from model_node.engines.gazebo.installation import gazebo_python
from model_node.engines.gazebo.process import GazeboProcess
from model_node.engines.gazebo.sdf import SdfWorld
from sage_core.errors import ConfigError, InputError, RunError, under
from sage_core.expressions.checker import no_such_variable
from sage_core.schema.gazebo import Gazebo, Joint
from sage_core.schema.task import Task


class GazeboEngine:
    """Building one only checks the task. Gazebo starts with `start`, or at the first reset.

    A joint's variables are read as well as written. One that is not as Gazebo left it (after an
    init, a `set` or dynamics noise) is imposed on the joint before the next tick.
    """

    def __init__(self, task: Task) -> None:
        gazebo = task.gazebo
        assert gazebo and gazebo.sdf is not None
        with under("gazebo"):
            self._world = SdfWorld(gazebo.sdf, gazebo.world)
            self._steps = self._world.steps_in(task.dt)
            self._world.check_joints(gazebo.joints)
            self.writes = _moved_variables(gazebo, task)
        forces = [joint.force for joint in gazebo.joints.values() if joint.force]
        self.reads = list(dict.fromkeys([*self.writes, *forces]))
        self._joints = gazebo.joints
        self._folder = Path(gazebo.world).parent if gazebo.world else None
        self._python = gazebo_python()
        self._process: GazeboProcess | None = None
        self._as_left: dict[str | None, float] = {}

    def start(self) -> GazeboProcess:
        if self._process is None:
            process = GazeboProcess(self._python, self._folder)
            process.load(self._world.unpaced_text(), list(self._joints))
            self._process = process
        return self._process

    def reset(self, seed: int, /, *values: float) -> Sequence[float]:
        """All of the world is rewound, so no episode depends on the one before."""
        self.start().ask({"reset": True})
        self._as_left = {}
        return values[: len(self.writes)]

    def step(self, /, *values: float) -> Sequence[float]:
        given: dict[str | None, float] = dict(zip(self.reads, values, strict=True))
        commands = [self._command(joint, given) for joint in self._joints.values()]
        readings = self.start().ask({"steps": self._steps, "commands": commands})
        for (name, joint), reading in zip(self._joints.items(), readings, strict=True):
            if not reading:
                raise RunError(f'the joint "{name}" is no longer in the world')
            self._as_left[joint.position], self._as_left[joint.velocity] = reading
        return [self._as_left[name] for name in self.writes]

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise InputError(
            "a Gazebo world cannot be saved or copied. Record the run, and fork the recording."
        )

    def _command(self, joint: Joint, given: dict[str | None, float]) -> list[float | None]:
        imposed = [
            given[name] if name and given[name] != self._as_left.get(name) else None
            for name in (joint.position, joint.velocity)
        ]
        return [*imposed, given.get(joint.force)]


def _moved_variables(gazebo: Gazebo, task: Task) -> list[str]:
    moved: list[str] = []
    for title, joint in gazebo.joints.items():
        for key, name in joint:
            with under("joints", title, key):
                if name is not None:
                    _check_scalar(name, task)
                if name is not None and key != "force":
                    if name in moved:
                        raise ConfigError(f'"{name}" already stands for a position or a velocity')
                    moved.append(name)
    if not moved:
        raise ConfigError(
            "no joint has a position or a velocity, so nothing would move", ("joints",)
        )
    return moved


def _check_scalar(name: str, task: Task) -> None:
    variable = task.variables.get(name)
    if variable is None:
        raise no_such_variable(name, task.name, task.variables)
    laws = (variable.parameter, variable.init, variable.next, variable.value)
    if variable.size or variable.image or any(isinstance(law, tuple) for law in laws):
        raise ConfigError(f'a joint takes one number, and "{name}" has several')
