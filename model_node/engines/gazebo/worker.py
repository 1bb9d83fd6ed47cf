"""Runs under Gazebo's Python, so it imports nothing of ours. One JSON line in, one line out.

{"load": SDF, "joints": [NAME, ...]}
{"reset": true}
{"steps": N, "commands": [[position, velocity, force], ...]} -> [[position, velocity], ...]

A position or velocity in a command is imposed before the first step. Null leaves it alone.
"""

import importlib
import json
import os
import pkgutil
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Command = Sequence[float | None]
_ONLY_PHYSICS = """<server_config><plugins>
<plugin entity_name="*" entity_type="world" filename="gz-sim-physics-system"
        name="gz::sim::systems::Physics"/>
</plugins></server_config>"""
_MOST_RESET_STEPS = 20
# Gazebo 10 and later, 9 and 8.
_MODULES = (("common", "sim"), ("common6", "sim9"), ("common5", "sim8"))


class Failure(Exception):
    """An error that the worker reports in its reply."""

    pass


def _bindings() -> tuple[Any, Any]:
    """The modules common and sim, of the newest Gazebo that is installed."""
    installed = {each.name for each in pkgutil.iter_modules(importlib.import_module("gz").__path__)}
    for common, sim in _MODULES:
        if sim in installed:
            return importlib.import_module(f"gz.{common}"), importlib.import_module(f"gz.{sim}")
    raise Failure("this Gazebo is older than gz-sim 8")


class Stepper:
    """A Gazebo server that moves only when it is told to."""

    def __init__(self, sdf: str, joint_names: Sequence[str]) -> None:
        common, sim = _bindings()
        common.set_verbosity(1)
        self._sim = sim
        self._entities: Any = None
        self._joints: list[Any] = []
        self._commands: Sequence[Command] = ()
        self._steps_taken = 0
        with tempfile.TemporaryDirectory() as scratch:
            world, config = Path(scratch, "world.sdf"), Path(scratch, "server.config")
            world.write_text(sdf, encoding="utf-8")
            config.write_text(_ONLY_PHYSICS)
            os.environ["GZ_SIM_SERVER_CONFIG_PATH"] = str(config)
            self._fixture = sim.TestFixture(str(world))
            self._fixture.on_pre_update(self._before_step)
            self._fixture.finalize()
            self._server = self._fixture.server()
            if not self._run(1):
                raise Failure("Gazebo could not load the world")
        self._joints = [self._find(name) for name in joint_names]
        readings = self.step(1, [(None, None, None)] * len(joint_names))
        for name, reading in zip(joint_names, readings, strict=True):
            if not reading:
                raise Failure(f'the joint "{name}" does not move along exactly one axis')

    @property
    def can_reset(self) -> bool:
        """Gazebo 8 and 9 cannot from Python, so their world is loaded again instead."""
        return hasattr(self._server, "reset_all")

    def reset(self) -> None:
        """Gazebo takes the request up a step later, and then rewinds in place of a step."""
        self._commands = ()
        self._server.reset_all()
        if all(self._run(1) for _ in range(_MOST_RESET_STEPS)):
            raise Failure("Gazebo did not reset the world")

    def close(self) -> None:
        """The fixture holds our callback in native code, where the collector cannot see it."""
        del self._entities, self._joints, self._server, self._fixture

    def step(self, steps: int, commands: Sequence[Command]) -> list[list[float]]:
        self._commands = commands
        if (taken := self._run(steps)) != steps:
            raise Failure(f"Gazebo took {taken} physics steps, not {steps}")
        return [self._read(joint) for joint in self._joints]

    def _run(self, steps: int) -> int:
        self._steps_taken = 0
        self._server.run(True, steps, False)
        return self._steps_taken

    def _before_step(self, info: Any, entities: Any) -> None:
        self._entities = entities
        for joint, (position, velocity, force) in zip(self._joints, self._commands, strict=False):
            if not self._steps_taken:
                joint.enable_position_check(entities, True)
                joint.enable_velocity_check(entities, True)
                if position is not None:
                    joint.reset_position(entities, [position])
                if velocity is not None:
                    joint.reset_velocity(entities, [velocity])
            if force is not None:  # Gazebo clears a force after every step.
                joint.set_force(entities, [force])
        self._steps_taken += not info.paused

    def _read(self, joint: Any) -> list[float]:
        both = [*(joint.position(self._entities) or ()), *(joint.velocity(self._entities) or ())]
        return both if len(both) == 2 else []

    def _find(self, name: str) -> Any:
        sim, entities = self._sim, self._entities
        *path, last = name.split("::")
        holder = sim.World(sim.world_entity(entities))
        for part in path:
            models = (sim.Model(entity) for entity in holder.models(entities))
            holder = next((model for model in models if model.name(entities) == part), None)
            if holder is None:
                break
        entity = holder.joint_by_name(entities, last) if path and holder else sim.K_NULL_ENTITY
        if entity == sim.K_NULL_ENTITY:
            raise Failure(f'the world has no joint "{name}"')
        return sim.Joint(entity)


def _die_with(parent: int) -> None:
    """The end of the input is not enough: a fork of the parent may hold the pipe open."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_die_with, args=(int(sys.argv[1]),), daemon=True).start()
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Gazebo prints to both.
    for request in map(json.loads, sys.stdin):
        reply: dict[str, Any] = {"result": None}
        try:
            if "load" in request:
                world = request["load"], request["joints"]
                stepper = Stepper(*world)
            elif "reset" in request and stepper.can_reset:
                stepper.reset()
            elif "reset" in request:
                stepper.close()
                stepper = Stepper(*world)
            else:
                reply["result"] = stepper.step(request["steps"], request["commands"])
        except (Failure, ImportError) as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
