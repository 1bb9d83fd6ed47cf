"""Show in a picture what has been done to a model: weak motors, payloads and outside forces."""

from collections.abc import Mapping

import mujoco
import numpy as np
from mujoco import MjData, MjModel, MjvScene, mjtGeom

from model_node.engines.mujoco.settings import Settings
from model_node.engines.mujoco.shapes import motor_place

_RED = np.array([0.9, 0.1, 0.1])
_ORANGE, _WOOD, _STRAP = (1, 0.5, 0, 1), (0.8, 0.58, 0.3, 1), (0.3, 0.2, 0.1, 1)
_CRATE_DENSITY = 2000.0  # In kg/m³.
_CRATE_SHAPE = np.array([1.25, 1, 0.8])


def add_marks(scene: MjvScene, model: MjModel, data: MjData, settings: Settings) -> None:
    """A body is redder the weaker its motor is, and has a crate if it is heavier than built."""
    _redden(scene, model, settings.strengths())
    for body, name in settings.parameters.of_kind("mass").items():
        if (added := settings.changed.get(name, 0) - settings.parameters.as_built[name]) > 0:
            _add_crate(scene, model, data, body, added)
    for body in np.flatnonzero(data.xfrc_applied[:, :3].any(axis=1)).tolist():
        _add_arrow(scene, model, data, body)


def _redden(scene: MjvScene, model: MjModel, strengths: Mapping[int, float]) -> None:
    weakest: dict[int, float] = {}
    for motor, strength in strengths.items():
        if strength < 1 and (place := motor_place(model, motor)):
            weakest[place[0]] = min(strength, weakest.get(place[0], 1.0))
    if not weakest:
        return
    for geom in scene.geoms[: scene.ngeom]:
        if geom.objtype == mujoco.mjtObj.mjOBJ_GEOM.value:
            strength = weakest.get(model.geom_bodyid[geom.objid], 1.0)
            geom.rgba[:3] = strength * geom.rgba[:3] + (1 - strength) * _RED


def _add_crate(scene: MjvScene, model: MjModel, data: MjData, body: int, mass: float) -> None:
    half, axes = _CRATE_SHAPE * np.cbrt(mass / _CRATE_DENSITY) / 2, data.xmat[body]
    up = axes.reshape(3, 3)[:, 2]
    centre = _surface(model, data, body, up) + half[2] * up
    _add(scene, mjtGeom.mjGEOM_BOX, half, centre, axes, _WOOD)
    for side in (-0.55, 0.55):
        strap = centre + side * half[0] * axes.reshape(3, 3)[:, 0]
        _add(scene, mjtGeom.mjGEOM_BOX, half * [0.1, 1.03, 1.03], strap, axes, _STRAP)


def _add_arrow(scene: MjvScene, model: MjModel, data: MjData, body: int) -> None:
    """It pushes: its tip is on the body. It grows with the force, up to the model's weight."""
    force, extent = data.xfrc_applied[body, :3], model.stat.extent
    size, weight = np.linalg.norm(force), 9.81 * model.body_subtreemass[0]
    length, direction = extent * (0.2 + 0.25 * min(1.0, size / weight)), force / size
    tail = _surface(model, data, body, -direction) - length * direction
    arrow = _add(scene, mjtGeom.mjGEOM_ARROW, np.zeros(3), tail, np.zeros(9), _ORANGE)
    # MuJoCo draws an arrow half as long as it is given.
    mujoco.mjv_connector(arrow, arrow.type, extent / 45, tail, tail + 2 * length * direction)
    arrow.emission = 0.4


def _surface(model: MjModel, data: MjData, body: int, direction: np.ndarray) -> np.ndarray:
    """The body's outermost point that way from its centre of mass, or else that centre."""
    centre, reach, hit = data.xipos[body], model.stat.extent, np.zeros(1, np.int32)
    start = centre + reach * direction
    distance = mujoco.mj_ray(model, data, start, -direction, None, False, -1, hit)
    is_own = 0 <= distance < reach and model.geom_bodyid[hit[0]] == body
    return start - distance * direction if is_own else centre


def _add(
    scene: MjvScene,
    kind: mjtGeom,
    size: np.ndarray,
    place: np.ndarray,
    axes: np.ndarray,
    colour: tuple[float, ...],
) -> mujoco.MjvGeom:
    geom = scene.geoms[scene.ngeom]
    scene.ngeom += 1
    mujoco.mjv_initGeom(geom, kind, size, place, axes, np.array(colour, np.float32))
    geom.category = mujoco.mjtCatBit.mjCAT_DYNAMIC.value  # So that it casts a shadow.
    return geom
