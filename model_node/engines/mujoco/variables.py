"""What a model offers to a task.

- `qpos`, `qvel`: after an `init`, a `set` or dynamics noise, each quaternion is scaled to length 1,
  and the sensors follow.
- `ctrl`: it has each actuator's range. A value beyond that is passed on for MuJoCo to clamp.
- A sensor reads the state after the tick.
- A camera has its `resolution`, or else 120 x 160; `image: [height, width, 3]` changes that. It is
  rendered only if an agent can sense it.

A character that a name cannot hold becomes `_`. A name that is taken gets `sensor_`, `camera_` or
`mujoco_` before it. The observation is in the order of the task's entries.
"""

import math
from typing import Any

import mujoco

from model_node.engines.mujoco.inspection import motor_name, parameters_of
from model_node.engines.mujoco.names import Names
from model_node.language.lowering import spanning
from sage_core.agent_messages import Actuator
from sage_core.errors import ConfigError, suggestion
from sage_core.schema.task import Task

_USUAL_TICK = 0.02
_USUAL_IMAGE = (120, 160, 3)
_LARGEST_SIDE = 4096
_LAWS = ("parameter", "next", "value", "timer")


class ModelVariables:
    """A model's variables, for one task.

    `sensors` gives each one's place in the sensor data, and `cameras` each one's image shape.
    A tick is so many physics `steps`.
    """

    def __init__(self, model: mujoco.MjModel, keyframe: str | None, task: Task) -> None:
        if not model.nv:
            raise ConfigError("the model has no joint, so nothing can move", ("model",))
        self._model, self._task, names = model, task, Names(("qpos", "qvel", "ctrl"))
        self._first = _first_state(model, keyframe)
        self.dt, self.steps = _tick(model, task)
        self.parameters = parameters_of(model, names)
        self.sensors: dict[str, int | slice] = {}
        for number in range(model.nsensor):
            name = names.new("sensor", model.sensor(number).name or str(number))
            start, size = int(model.sensor_adr[number]), int(model.sensor_dim[number])
            self.sensors[name] = start if size == 1 else slice(start, start + size)
        self.cameras: dict[str, tuple[int, ...]] = {}
        for number in range(model.ncam):
            name = names.new("camera", model.camera(number).name or str(number))
            self.cameras[name] = self._image_shape(name, number)
        self.actuators = {each.name: each for each in map(self._actuator, range(model.nu))}

    def sizes(self) -> dict[str, int | None]:
        model = self._model
        sensors = zip(self.sensors, model.sensor_dim.tolist(), strict=True)
        sizes: dict[str, int | None] = {"qpos": model.nq, "qvel": model.nv}
        sizes |= {"ctrl": model.nu} if model.nu else {}
        return sizes | {name: size if size > 1 else None for name, size in sensors}

    def task_keys(self) -> dict[str, Any]:
        first, own = self._first, self._task.variables.get("ctrl")
        variables: dict[str, Any] = {
            "qpos": {"init": first.qpos.tolist(), "size": self._model.nq},
            "qvel": {"init": first.qvel.tolist(), "size": self._model.nv},
        }
        if self.actuators:
            variables["ctrl"] = {"size": len(self.actuators)}
            if not any(getattr(own, key, None) is not None for key in _LAWS):
                variables["ctrl"]["manipulable"] = spanning(self.actuators.values())
        for name, place in self.sensors.items():
            variables[name] = {"size": place.stop - place.start} if isinstance(place, slice) else {}
        variables |= {name: {"image": shape} for name, shape in self.cameras.items()}
        return {"dt": self.dt, "variables": variables | self.parameters.variables()}

    def offers(self) -> dict[str, dict[str, str]]:
        """As an Engine's."""
        model, joints = self._model, range(self._model.njnt)
        bodies = [model.body(body).name or f"body {body}" for body in model.jnt_bodyid]
        titles = [model.joint(joint).name or bodies[joint] for joint in joints]

        def parts(vector: str, starts: Any, size: int, names: list[str]) -> dict[str, str]:
            spans = zip(starts, [*starts[1:], size], names, strict=True)
            return {
                f"{vector}[{a}{f' to {b - 1}' * int(b > a + 1)}]": name
                for a, b, name in spans
                if b > a
            }

        motors = [motor_name(model, motor) for motor in range(model.nactuator)]
        sizes = zip(self.sensors, model.sensor_dim, strict=True)
        offers = {
            "positions": parts("qpos", model.jnt_qposadr, model.nq, titles),
            "velocities": parts("qvel", model.jnt_dofadr, model.nv, titles),
            "controls": parts("ctrl", model.actuator_ctrladr, model.nu, motors) if motors else {},
            "sensors": {name: f"{size} numbers" if size > 1 else "" for name, size in sizes},
            "cameras": {name: f"{size[0]} x {size[1]}" for name, size in self.cameras.items()},
            "keyframes": {name: "" for name in _keyframes(model) if name},
        }
        return {key: own for key, own in offers.items() if own} | self.parameters.offers()

    def _actuator(self, place: int) -> Actuator:
        """MuJoCo clamps a control itself, so any is passed on."""
        name, default = f"ctrl[{place}]", float(self._first.ctrl[place])
        if not self._model.actuator_ctrllimited[place]:
            return Actuator(name, None, (default - 1, default + 1), default, "none")
        low, high = self._model.actuator_ctrlrange[place].tolist()
        return Actuator(name, None, (low, high), min(max(default, low), high), "advised")

    def _image_shape(self, name: str, camera: int) -> tuple[int, ...]:
        width, height = self._model.cam_resolution[camera].tolist()
        own = self._task.variables.get(name)
        shape = (own and own.image) or ((height, width, 3) if height > 1 else _USUAL_IMAGE)
        if len(shape) != 3 or shape[2] != 3 or max(shape) > _LARGEST_SIDE:
            wanted = f"[height, width, 3], of at most {_LARGEST_SIDE:,} a side"
            raise ConfigError(f'the image of the camera "{name}" must be {wanted}')
        return shape


def _keyframes(model: mujoco.MjModel) -> list[str]:
    return [model.key(number).name for number in range(model.nkey)]


def _first_state(model: mujoco.MjModel, keyframe: str | None) -> mujoco.MjData:
    data, keys = mujoco.MjData(model), _keyframes(model)
    if keyframe is not None:
        if not keyframe or keyframe not in keys:
            hint = suggestion(keyframe, filter(None, keys), "Its keyframes are")
            raise ConfigError(
                f'the model has no keyframe "{keyframe[:60]}"', ("keyframe",), hint=hint
            )
        mujoco.mj_resetDataKeyframe(model, data, keys.index(keyframe))
    return data


def _tick(model: mujoco.MjModel, task: Task) -> tuple[float, int]:
    step = float(model.opt.timestep)
    if "dt" not in task.model_fields_set:
        steps = max(1, round(_USUAL_TICK / step))
        return round(steps * step, 12), steps
    steps = round(task.dt / step)
    if not math.isclose(steps * step, task.dt, rel_tol=1e-6):
        cause = f"a dt of {task.dt:g} s is not a whole number of the model's steps of {step:g} s"
        raise ConfigError(cause, hint=f"The nearest is {max(1, steps) * step:g} s.")
    return task.dt, steps
