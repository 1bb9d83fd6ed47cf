"""Find the physical parameters of a model."""

import mujoco
import numpy as np
from mujoco import mjtBias, mjtGain, mjtTrn

from model_node.engines.mujoco.names import Names
from model_node.engines.mujoco.parameters import Parameters, Rival
from model_node.language.laws import ABOVE_ZERO, scalar_names

_SCALABLE_GAINS = (
    mjtGain.mjGAIN_FIXED.value,
    mjtGain.mjGAIN_AFFINE.value,
    mjtGain.mjGAIN_MUSCLE.value,
)
_SCALABLE_BIASES = (
    mjtBias.mjBIAS_NONE.value,
    mjtBias.mjBIAS_AFFINE.value,
    mjtBias.mjBIAS_MUSCLE.value,
)
ON_A_JOINT = (mjtTrn.mjTRN_JOINT.value, mjtTrn.mjTRN_JOINTINPARENT.value)
_MOST_RIVALS = 4


def counts_of(model: mujoco.MjModel) -> tuple[int, ...]:
    return model.nbody, model.ngeom, model.njnt, model.nactuator


def parameters_of(model: mujoco.MjModel, names: Names) -> Parameters:
    """A part with no name has no parameter of its own, but the factors reach it."""
    found = Parameters({}, {}, {}, {}, {}, counts_of(model))

    def add(kind: str, part: int | None, wanted: str, value: float, idle: str = "") -> None:
        title = names.new("mujoco", wanted)
        for name in scalar_names(title, 3 if kind == "force" else None):
            found.as_built[name], found.parts[name] = float(value), (kind, part)
            if idle:
                found.idle[name] = idle
        if kind not in ("gravity", "force"):
            found.least[title] = ABOVE_ZERO if kind == "mass" and value else min(float(value), 0.0)

    is_off = model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY
    size = float(np.linalg.norm(model.opt.gravity))
    add("gravity", None, "gravity", size, "the model has gravity switched off" if is_off else "")
    add("mass", None, "mass_scale", 1)
    add("friction", None, "friction_scale", 1)
    is_damped = model.dof_damping.any() or model.dof_dampingpoly.any()
    add("damping", None, "damping_scale", 1, "" if is_damped else "no joint has any damping")
    motors = _scalable_actuators(model)
    if len(motors) == model.nactuator:
        add("strength", None, "strength_scale", 1, "" if motors else "the model has no actuator")
    for body in range(1, model.nbody):
        if name := model.body(body).name:
            moves = model.body_dofnum[model.body_weldid[body]]
            idle = "" if moves else f"{name} is fixed to the world"
            add("mass", body, f"{name}_mass", model.body_mass[body], idle)
            add("force", body, f"{name}_force", 0, idle)
    for geom in range(model.ngeom):
        is_paired = geom in model.pair_geom1 or geom in model.pair_geom2
        collides = is_paired or model.geom_contype[geom] or model.geom_conaffinity[geom]
        if collides and (name := model.geom(geom).name):
            idle = _why_frictionless(model, geom, is_paired)
            add("friction", geom, f"{name}_friction", model.geom_friction[geom, 0], idle)
    for joint in range(model.njnt):
        if name := model.joint(joint).name:
            add("damping", joint, f"{name}_damping", model.dof_damping[model.jnt_dofadr[joint]])
    for motor in motors:
        add("strength", motor, f"{motor_name(model, motor)}_strength", 1)
    frictions = found.of_kind("friction")
    found.rivals.update({name: _rivals(model, geom, frictions) for geom, name in frictions.items()})
    return found


def motor_name(model: mujoco.MjModel, motor: int) -> str:
    """An unnamed actuator is known by its joint."""
    name = model.actuator(motor).name
    if not name and model.actuator_trntype[motor] in ON_A_JOINT:
        name = model.joint(model.actuator_trnid[motor, 0]).name
    return name or f"actuator_{motor}"


def _scalable_actuators(model: mujoco.MjModel) -> list[int]:
    """Those whose force is in proportion to parameters that we know."""
    is_known = np.isin(model.actuator_gaintype, _SCALABLE_GAINS) & (model.actuator_plugin < 0)
    return np.flatnonzero(is_known & np.isin(model.actuator_biastype, _SCALABLE_BIASES)).tolist()


def _touched(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """Without a robot's contacts with itself, which are seldom the ones meant."""
    bits = model.geom_contype & model.geom_conaffinity[geom]
    bits |= model.geom_conaffinity & model.geom_contype[geom]
    roots = model.body_rootid[model.body_weldid[model.geom_bodyid]]
    return np.flatnonzero((bits != 0) & (roots != roots[geom]))


def _why_frictionless(model: mujoco.MjModel, geom: int, is_paired: bool) -> str:
    if is_paired:
        return "in the model's contact pairs, the pair's own friction counts. Use friction_scale"
    others = _touched(model, geom)
    counted = others[model.geom_priority[others] >= model.geom_priority[geom]]
    if len(others) and (model.geom_condim[[geom, *counted]] == 1).all():
        return "its contacts have no friction, since their condim is 1"
    return ""


def _rivals(model: mujoco.MjModel, geom: int, variables: dict[int, str]) -> list[Rival]:
    """The strongest of them."""
    others, own = _touched(model, geom), model.geom_priority[geom]
    others = others[model.geom_priority[others] >= own]
    frictions = np.where(model.geom_priority[others] > own, np.inf, model.geom_friction[others, 0])
    rivals = []
    for place in np.argsort(-frictions, kind="stable")[:_MOST_RIVALS]:
        other, friction = int(others[place]), float(frictions[place])
        name = model.geom(other).name or f"geom {other}"
        rivals.append(Rival(name, friction if friction < np.inf else None, variables.get(other)))
    return rivals
