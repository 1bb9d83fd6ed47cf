"""Many copies of a model, stepped on threads."""

from collections.abc import Callable, Iterable
from itertools import starmap
from typing import Any

import numpy as np
from mujoco import mj_forward, mj_step, mjMAXVAL

from model_node.engines.interface import EngineBatch
from model_node.engines.mujoco.files import compiled
from model_node.engines.mujoco.options import Mujoco
from model_node.engines.mujoco.parameters import Parameters
from model_node.engines.mujoco.physics import Physics
from model_node.engines.mujoco.renderer import PICTURE, Renderer
from model_node.engines.threads import Threads


class MujocoBatch(EngineBatch):
    """Many worlds, each with its own data, so that it follows a single engine to the bit.

    MuJoCo's own `rollout` cannot: it forgets the solver's warm start between calls.
    """

    def __init__(self, options: Mujoco, parameters: Parameters, steps: int, count: int) -> None:
        self._options, self._steps, self._names = options, steps, list(parameters.as_built)
        self._worlds = [Physics(options, parameters, True) for _ in range(count)]
        self._given = np.tile([*parameters.as_built.values()], (count, 1))
        model = self._worlds[0].model
        self._qvel = slice(model.nq, model.nq + model.nv)
        self._has_sensors = bool(model.nsensor)
        self._threads = Threads(count)
        self._renderer: Renderer | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_renderer": None}

    def set_parameters(self, worlds: np.ndarray, values: np.ndarray) -> None:
        differs = values != self._given[worlds]
        for row in np.flatnonzero(differs.any(axis=1)):
            changed = {self._names[n]: float(values[row, n]) for n in np.flatnonzero(differs[row])}
            self._worlds[worlds[row]].set_parameters(changed)
            self._given[worlds[row]] = values[row]

    def reset(self, worlds: np.ndarray, reads: np.ndarray) -> np.ndarray:
        chosen = self._chosen(worlds)
        self._run(Physics.reset, zip(chosen, *self._parts(reads), strict=True))
        return self._written(chosen)

    def step(self, worlds: np.ndarray, reads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chosen, steps = self._chosen(worlds), self._steps
        qpos, qvel, ctrl = self._parts(reads)
        for world, own in zip(chosen, ctrl.tolist(), strict=True):
            world.write_ctrl(*own)
        step = _step_and_sense if self._has_sensors else mj_step
        self._run(step, [(world.model, world.data, steps) for world in chosen])
        written = self._written(chosen)
        diverged = ~(abs(written[:, self._qvel].sum(axis=1)) < mjMAXVAL)
        warnings = b"".join([world.warnings for world in chosen])
        if warnings != bytes(len(warnings)):
            diverged |= np.frombuffer(warnings, np.uint8).reshape(len(chosen), -1).any(axis=1)
        for row in diverged.nonzero()[0]:
            chosen[row].reset(qpos[row], qvel[row], 0.0)
            written[row] = self._written([chosen[row]])
        return written, diverged

    def derive(self, worlds: np.ndarray, reads: np.ndarray) -> np.ndarray:
        chosen, state = self._chosen(worlds), slice(self._qvel.stop)
        moved = (self._written(chosen)[:, state] != reads[:, state]).any(axis=1)
        qpos, qvel, _ = self._parts(reads[moved])
        self._run(Physics.place, zip(self._chosen(worlds[moved]), qpos, qvel, strict=True))
        return self._written(chosen)

    def draw(self, world: int) -> Any:
        self._renderer = self._renderer or Renderer(compiled(self._options), [PICTURE])
        physics = self._worlds[world]
        physics.update()
        return self._renderer.picture(physics.data, physics.settings, PICTURE)

    def close(self) -> None:
        self._threads.close()
        if self._renderer:
            self._renderer.close()
            self._renderer = None

    def _run(self, function: Callable[..., None], arguments: Iterable[tuple[Any, ...]]) -> None:
        self._threads.exhaust(starmap(function, list(arguments)))

    def _chosen(self, worlds: np.ndarray) -> list[Physics]:
        return [self._worlds[world] for world in worlds.tolist()]

    def _parts(self, reads: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        qvel = self._qvel
        return reads[:, : qvel.start], reads[:, qvel], reads[:, qvel.stop :]

    def _written(self, chosen: list[Physics]) -> np.ndarray:
        views = [view for world in chosen for view in world.outputs]
        return np.frombuffer(bytearray().join(views)).reshape(len(chosen), -1)


def _step_and_sense(model: Any, data: Any, steps: int) -> None:
    mj_step(model, data, steps)
    mj_forward(model, data)
