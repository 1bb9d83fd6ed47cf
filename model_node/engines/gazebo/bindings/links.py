"""Read the links of a running world, and place them."""

from typing import Any

from gz.math import Pose3d, Quaterniond, Vector3d

from .entities import find
from .failure import Failure
from .poses import seven, wxyz, xyz

_NOWHERE = [float("nan")] * 7


class Links:
    """A world's links: the `drawn` ones are the bodies of the 3-D view.

    The `mapped` ones have variables. Each comes with its pose in its model.
    """

    def __init__(self, entities: Any, mapped: dict[str, list[float]], drawn: list[str]) -> None:
        self._entities = entities
        self._mapped = {name: find(entities, "link", name) for name in mapped}
        self._drawn = [find(entities, "link", name) for name in drawn]
        self._models = {name: link.parent_model(entities) for name, link in self._mapped.items()}
        for link in self._mapped.values():
            link.enable_velocity_checks(entities, True)
        self._placed: list[str] = []
        self._just_placed: list[str] = []
        self._offsets = {name: Pose3d(*pose).inverse() for name, pose in mapped.items()}

    def impose(self, changes: dict[str, dict[str, list[float]]]) -> None:
        """Before a tick: by link, those of its variables that are not as Gazebo left them."""
        for name, changed in changes.items():
            link = self._mapped[name]
            pose = link.world_pose(self._entities)
            for key, command in (
                ("velocity", link.set_linear_velocity),
                ("angular_velocity", link.set_angular_velocity),
            ):
                if key in changed:  # Gazebo takes these in the link's frame.
                    turned = pose.rot().rotate_vector_reverse(Vector3d(*changed[key]))
                    command(self._entities, turned)
            if changed.keys() & {"position", "angles"}:
                position = Vector3d(*changed["position"]) if "position" in changed else pose.pos()
                rotation = Quaterniond(*changed["angles"]) if "angles" in changed else pose.rot()
                self._place(name, Pose3d(position, rotation))
                self._just_placed.append(name)

    def before_step(self) -> None:
        """Gazebo obeys a pose command in two steps running, so the second must move nothing."""
        for name in self._placed:
            if name not in self._just_placed:
                self._place(name, self._mapped[name].world_pose(self._entities))
        self._placed, self._just_placed = self._just_placed, []

    def readings(self) -> dict[str, dict[str, list[float]]]:
        readings, entities = {}, self._entities
        for name, link in self._mapped.items():
            if not link.valid(entities):
                raise Failure(f'the link "{name}" is no longer in the world')
            pose = link.world_pose(entities)
            readings[name] = {
                "position": xyz(pose.pos()),
                "angles": xyz(pose.rot().euler()),
                "quaternion": wxyz(pose.rot()),
                "velocity": xyz(link.world_linear_velocity(entities)),
                "angular_velocity": xyz(link.world_angular_velocity(entities)),
            }
        return readings

    def poses(self) -> list[list[float]]:
        entities = self._entities
        return [
            seven(link.world_pose(entities)) if link.valid(entities) else _NOWHERE
            for link in self._drawn
        ]

    def _place(self, name: str, pose: Any) -> None:
        self._models[name].set_world_pose_cmd(self._entities, pose * self._offsets[name])
