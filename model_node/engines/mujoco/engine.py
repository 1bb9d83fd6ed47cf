"""Move a task's variables with a MuJoCo model."""

import copy
from collections.abc import Container, Mapping, Sequence
from operator import itemgetter
from typing import Any

from mujoco import mj_forward, mj_step, mjMAXVAL

from model_node.engines import MODEL_SUFFIXES
from model_node.engines.interface import Definition, Engine, EngineBatch, Robot
from model_node.engines.mujoco.batch import MujocoBatch
from model_node.engines.mujoco.files import compiled, stored_files
from model_node.engines.mujoco.options import Mujoco
from model_node.engines.mujoco.parameters import ENDINGS
from model_node.engines.mujoco.physics import Physics, Snapshot
from model_node.engines.mujoco.renderer import PICTURE, Renderer, Size
from model_node.engines.mujoco.shapes import poses_of, shapes_of
from model_node.engines.mujoco.variables import ModelVariables
from model_node.engines.mujoco.warnings import divergence
from model_node.engines.parameter_names import refuse_misspelt
from sage_core.schema.task import Task
from sage_core.shapes import Shapes


class MujocoEngine(Engine):
    """A MuJoCo model in this process. It draws nothing by chance, so it needs no seed."""

    uses_threads = returns_floats = True

    def __init__(self, options: Mujoco, task: Task) -> None:
        self._options = options
        variables = ModelVariables(compiled(options), options.keyframe, task)
        self._described = variables.task_keys()
        self._offers, self.sizes = variables.offers(), variables.sizes()
        self._offered, self._steps = variables.parameters, variables.steps
        self._cameras, self.actuators = variables.cameras, variables.actuators
        self.parameters, self.least = self._offered.as_built, self._offered.least
        self.reads = ["qpos", "qvel", *(["ctrl"] if self.actuators else [])]
        self.writes = ["qpos", "qvel", *variables.sensors, *self._cameras]
        # With two more, so that it gives a tuple however few there are.
        self._split_sensors = itemgetter(*variables.sensors.values(), slice(0), slice(0))
        self._has_sensors = bool(variables.sensors)
        self._renderer: Renderer | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_renderer": None}

    def describe(self) -> dict[str, Any]:
        return self._described | {"engine": self._options.plain()}

    def offers(self) -> dict[str, dict[str, str]]:
        return self._offers

    def definition(self) -> Definition:
        files = stored_files(self._options).items()
        models = [data for name, data in files if name.lower().endswith(MODEL_SUFFIXES)]
        return Definition(models=models, left_out="MuJoCo, and meshes")

    def robot(self) -> Robot | None:
        return self._offered.robot()

    def start(self) -> None:
        self._physics = physics = Physics(self._options, self._offered, False)
        self._no_warnings = bytes(physics.warnings.nbytes)
        self._sees = not self._cameras.keys().isdisjoint(self.sensed_images)
        self._no_images = (None,) * len(self._cameras)
        self._senses = self._sees or self._has_sensors
        self._is_behind = False
        self._left: Any = None
        if self._sees:
            self._open_renderer()

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
            self._renderer = None

    def set_parameters(self, changed: Mapping[str, float]) -> None:
        self._physics.set_parameters(changed)

    def judge_change(self, name: str, value: float, varied: Container[str]) -> str | None:
        return self._offered.judge_change(name, value, varied)

    def check_unused(self, name: str) -> None:
        refuse_misspelt(name, self.parameters, ENDINGS)

    def reset(self, seed: int, /, *values: Any) -> Sequence[Any]:
        self._physics.reset(values[0], values[1], values[2] if self.actuators else ())
        self._is_behind = False
        return self._written()

    def step(self, /, *values: Any) -> Sequence[Any]:
        physics = self._physics
        if values[:2] != self._left:
            physics.place(*values[:2])
        if self.actuators:
            physics.write_ctrl(*values[2])
        mj_step(physics.model, physics.data, self._steps)
        state = physics.read_qpos(), physics.read_qvel()
        # MuJoCo looks at a velocity only as the next step begins.
        if physics.warnings.tobytes() != self._no_warnings or not abs(sum(state[1])) < mjMAXVAL:
            failure = divergence(physics.data)
            physics.reset(values[0], values[1], 0.0)  # Pictures show the last state that held.
            raise failure
        if self._senses:
            mj_forward(physics.model, physics.data)
            return self._written()
        self._left, self._is_behind = state, True
        return state + self._no_images

    def derive(self, /, *values: Any) -> Sequence[Any] | None:
        if values[:2] == self._left:
            return None
        self._physics.place(*values[:2])
        return self._written()

    def snapshot(self) -> Snapshot:
        return self._physics.snapshot()

    def restore(self, snapshot: Snapshot) -> None:
        self._physics.restore(snapshot)
        self._left = self._state()

    def fork(self, seed: int) -> Engine:
        """Nobody senses in it, so it draws no image."""
        twin = copy.copy(self)
        twin._physics, twin._sees = copy.copy(self._physics), False
        return twin

    def shapes(self) -> Shapes:
        return shapes_of(compiled(self._options), self._offered)

    def poses(self) -> bytes:
        return poses_of(self._updated().data)

    def draw(self) -> Any:
        physics = self._updated()
        return self._open_renderer().picture(physics.data, physics.settings, self._size)

    def batch(self, count: int) -> EngineBatch:
        return MujocoBatch(self._options, self._offered, self._steps, count)

    @property
    def _size(self) -> Size:
        return self.picture_size[::-1] if self.picture_size else PICTURE

    def _updated(self) -> Physics:
        if self._is_behind:
            self._physics.update()
            self._is_behind = False
        return self._physics

    def _state(self) -> tuple[Any, ...]:
        return self._physics.read_qpos(), self._physics.read_qvel()

    def _written(self) -> tuple[Any, ...]:
        self._left = state = self._state()
        sensors = self._split_sensors(self._physics.read_sensors())[:-2]
        return state + sensors + (self._images() if self._sees else self._no_images)

    def _images(self) -> tuple[Any, ...]:
        renderer, data = self._open_renderer(), self._physics.data
        return tuple(
            renderer.camera_image(data, number, shape) if name in self.sensed_images else None
            for number, (name, shape) in enumerate(self._cameras.items())
        )

    def _open_renderer(self) -> Renderer:
        if self._renderer is None:
            sensed = (shape for name, shape in self._cameras.items() if name in self.sensed_images)
            self._renderer = Renderer(compiled(self._options), [self._size, *sensed])
        return self._renderer
