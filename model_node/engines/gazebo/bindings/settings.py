"""Change the parameters of a running world."""

from typing import Any

from gz.math import Vector2d, Vector3d
from gz.msgs.physics_pb2 import Physics

from .entities import find, sim
from .failure import Failure
from .transport import Transport

_LIMITS = {
    "effort_limit": "set_effort_limits",
    "velocity_limit": "set_velocity_limits",
    "limits": "set_position_limits",
}


class Settings:
    """The values that have been given, by kind and part. They hold over resets.

    `masses` has the links that gravity pulls.
    """

    def __init__(self, transport: Transport, masses: dict[str, float]) -> None:
        self._transport, self._masses = transport, masses
        self._values: dict[tuple[str, str], list[float]] = {}

    def attach(self, entities: Any) -> None:
        """To a world that is as built."""
        self._entities, self._world = entities, sim.World(sim.world_entity(entities))
        self._waiting = set(self._values)
        self._loads: list[tuple[Any, str, Any]] = []
        self._gravity_asked: Any = None
        self._has_waited = False

    def change(self, changes: list[tuple[str, str, list[float]]]) -> None:
        """Before a tick."""
        for kind, part, value in changes:
            self._values[kind, part] = value
            self._waiting.add((kind, part))
        for kind, part in sorted(self._waiting):
            self._apply(kind, part, self._values[kind, part])
        if self._waiting:
            self._loads = [
                (find(self._entities, "link", part), kind, Vector3d(*value))
                for (kind, part), value in sorted(self._values.items())
                if kind in ("force", "torque") and any(value)
            ]
        self._waiting = set()

    def before_step(self, with_loads: bool) -> None:
        """Gazebo clears a force after every step."""
        entities = self._entities
        loads = self._loads if with_loads else []
        for link, kind, load in loads:
            if kind == "force":
                link.add_world_force(entities, load)
            else:
                link.add_world_wrench(entities, Vector3d(), load)
        if self._gravity_asked is None:
            return
        lacking = self._gravity_asked - self._world.gravity(entities)
        if self._has_waited:
            if lacking.length():
                raise Failure("this Gazebo cannot change its gravity. That needs gz-sim 10.1")
            self._gravity_asked = None
            return
        # Gazebo takes a new gravity up one step late, so forces make up for that step.
        for name, mass in self._masses.items():
            find(entities, "link", name).add_world_force(entities, lacking * mass)
        self._has_waited = True

    def _apply(self, kind: str, part: str, value: list[float]) -> None:
        entities = self._entities
        if kind == "gravity":
            now, message = self._world.gravity(entities), Physics()
            message.gravity.x, message.gravity.y, message.gravity.z = now.x(), now.y(), -value[0]
            self._transport.request(f"/world/{part}/set_physics", message)
            self._gravity_asked, self._has_waited = Vector3d(now.x(), now.y(), -value[0]), False
        elif kind == "intensity":
            sim.Light(self._world.light_by_name(entities, part)).set_intensity(entities, value[0])
        elif kind in _LIMITS:
            low, high = value if kind == "limits" else (-value[0], value[0])
            if low > high:
                raise Failure(f'the lower limit of "{part}", {low:g}, is above its upper, {high:g}')
            getattr(find(entities, "joint", part), _LIMITS[kind])(entities, [Vector2d(low, high)])
