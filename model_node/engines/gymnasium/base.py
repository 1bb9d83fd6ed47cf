"""What both views of a Gymnasium environment share: parameters, state, snapshots and pictures."""

import copy
import os
from collections.abc import Container, Mapping, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.spaces import flatdim

from model_node.engines.generators import reseeded_copy
from model_node.engines.gymnasium.definition import definition_of
from model_node.engines.interface import Definition, Diverged, Engine, Robot
from model_node.engines.mujoco.parameters import Parameters
from sage_core.errors import InputError, RunError
from sage_core.native_spaces import MOST_NUMBERS_APART
from sage_core.packing import pack
from sage_core.shapes import Shapes

if TYPE_CHECKING:
    from model_node.engines.mujoco.settings import Settings

PICTURE_MODE = "rgb_array"
NO_COPY = "copy.deepcopy gives no environment that goes on as this one does"


class EnvironmentEngine(Engine):
    """An engine around `env`, whose parameters are its `attributes` and any MuJoCo physics.

    If the observation is the environment's `state`, a change to it is written back. An environment
    that cannot be copied has the episode's calls so far as its snapshot.
    """

    env: gymnasium.Env[Any, Any]
    # What a snapshot by copy holds.
    _COPIED: ClassVar[tuple[str, ...]] = ("env", "_settings", "_physics", "_returned")

    def __init__(
        self,
        attributes: Mapping[str, str],
        as_built: Mapping[str, float],
        physics: Parameters | None,
    ) -> None:
        self.attributes, self.parameters, self._offered = attributes, as_built, physics
        if physics:
            self.parameters, self.least = {**as_built, **physics.as_built}, physics.least
            self.uses_threads = True
        self._is_open = self._only_draws = False

    def _adopt(self, env: gymnasium.Env[Any, Any], can_be_copied: bool) -> None:
        self.env, self._is_open, self._logs_calls = env, True, not can_be_copied
        attributes = self.attributes.items()
        self._whole = {n for n, key in attributes if isinstance(getattr(env.unwrapped, key), int)}
        self._settings = dict(self.parameters)
        self._physics: Settings | None = None
        self._returned: tuple[float, ...] = ()
        self._written: Sequence[Any] = ()
        self._calls: list[tuple[str, tuple[Any, ...]]] = []
        self._episodes = 0
        if self._only_draws and hasattr(env.unwrapped, "mujoco_renderer"):
            _set_up_mujoco_picture(env, self.picture_size)

    def close(self) -> None:
        self._is_open = False
        if self._physics:  # A user's own instance may be used again.
            self._set_physics({name: self.parameters[name] for name in self._physics.changed})
        self.env.close()

    def set_parameters(self, changed: Mapping[str, float]) -> None:
        new = {name: value for name, value in changed.items() if value != self._settings[name]}
        if physical := {name: new.pop(name) for name in [*new] if name not in self.attributes}:
            self._set_physics(physical)
        for name, value in new.items():
            typed = int(value) if name in self._whole and value % 1 == 0 else value
            setattr(self.env.unwrapped, self.attributes[name], typed)
        self._settings = self._settings | {**changed}
        if new and self.rules > 1 and isinstance(self.env.unwrapped, CartPoleEnv):
            self._update_cartpole(self.env.unwrapped)
        if self._logs_calls:
            self._calls.append(("set_parameters", (changed,)))

    def offers(self) -> dict[str, dict[str, str]]:
        return self._offered.offers() if self._offered else {}

    def definition(self) -> Definition:
        self.start()
        with closing(self):
            return definition_of(self.env)

    def robot(self) -> Robot | None:
        return self._offered.robot() if self._offered else None

    def judge_change(self, name: str, value: float, varied: Container[str]) -> str | None:
        return self._offered.judge_change(name, value, varied) if self._offered else None

    def shapes(self) -> Shapes | None:
        if self._offered is None:
            return None
        from model_node.engines.mujoco.shapes import shapes_of

        return shapes_of(self._bare.model, self._offered)

    def poses(self) -> bytes:
        if self._offered is None:
            return b""
        from model_node.engines.mujoco.shapes import poses_of

        # As the environment left them: its reward may depend on their being a physics step old.
        return poses_of(self._bare.data)

    def snapshot(self) -> Any:
        if not self._logs_calls:
            try:
                return copy.deepcopy({name: getattr(self, name) for name in self._COPIED})
            except TypeError as error:
                raise InputError(f"the environment cannot be copied: {error}") from error
        calls = self._calls[:] or [("set_parameters", (self._settings,))]
        return self._episodes, calls, self._written

    def restore(self, snapshot: Any) -> None:
        if not self._logs_calls:
            made_here = vars(self.env.unwrapped)
            vars(self).update(copy.deepcopy(snapshot))
            if self._only_draws:  # Its constructor may have made something for drawing.
                own = vars(self.env.unwrapped)
                own.update(made_here | own | {"render_mode": PICTURE_MODE})
            return
        episodes, calls, written = snapshot
        done = len(self._calls)
        # One that only draws follows a single run, so it can go on from where it is.
        if not (self._only_draws and episodes == self._episodes and done <= len(calls)):
            self._calls, done = [], 0
        for method, arguments in calls[done:]:
            with suppress(Diverged):  # It did so the first time too.
                getattr(self, method)(*arguments)
        self._episodes = episodes
        if len(written) and pack(self._written, True) != pack(written, True):
            raise RunError("the environment cannot be copied, and the same steps led it elsewhere")

    def fork(self, seed: int) -> "EnvironmentEngine":
        twin = copy.copy(self)
        vars(twin).update(reseeded_copy({name: getattr(self, name) for name in self._COPIED}, seed))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "EnvironmentEngine":
        twin = copy.copy(self)
        if self._is_open:
            if self._logs_calls:
                twin._start_another()
                twin.restore(self.snapshot())
            else:
                vars(twin).update(self.snapshot())
        return twin

    def prepare_to_draw(self) -> None:
        self._only_draws = True

    def draw(self) -> Any | None:
        return self.env.render() if self._only_draws else None

    @property
    def _bare(self) -> Any:
        return self.env.unwrapped

    def _set_physics(self, values: Mapping[str, float]) -> None:
        from model_node.engines.mujoco.settings import Settings

        assert self._offered
        self._physics = self._physics or Settings(self._offered, self._bare.model)
        self._physics.set(self._bare.model, self._bare.data, values)

    def _keep_physics(self) -> None:
        """After a reset."""
        if self._physics:
            self._physics.write_again(self._bare.model, self._bare.data, to_model=True)

    def _check_physics(self) -> None:
        """After a step. The first release did not look."""
        data = self._bare.data
        if any(data.warning.number.tolist()) and self.rules > 1 and not self._only_draws:
            from model_node.engines.mujoco.warnings import divergence

            failure = divergence(data)
            data.warning.number[:] = 0
            raise failure

    def _start_another(self) -> None:
        self.start()

    def _begin_calls(self, *call: Any) -> None:
        self._episodes += 1
        self._calls = [("set_parameters", (self._settings,)), (call[0], call[1:])]

    def _update_cartpole(self, env: CartPoleEnv) -> None:
        """Its constructor derives two attributes from others. They follow, unless they are set."""
        derived = {
            "total_mass": env.masspole + env.masscart,
            "polemass_length": env.masspole * env.length,
        }
        changed = {name for name, value in self.parameters.items() if self._settings[name] != value}
        for name in derived.keys() & self.parameters.keys():
            follows = name not in changed and changed & {"masspole", "masscart", "length"}
            setattr(env, name, derived[name] if follows else self._settings[name])

    def _write_state(self, state: tuple[float, ...]) -> None:
        bare = self._bare
        # The state may be finer than the observation, so what was not changed is kept.
        bare.state = np.where(np.equal(state, self._returned), bare.state, state)


def _set_up_mujoco_picture(env: gymnasium.Env[Any, Any], size: tuple[int, int] | None) -> None:
    """Unless the observation may hold that picture, which must then stay as it is."""
    bare: Any = env.unwrapped
    space, model, renderer = env.observation_space, bare.model, bare.mujoco_renderer
    if not space.is_np_flattenable or flatdim(space) > MOST_NUMBERS_APART:
        return
    cameras = [model.camera(number).name for number in range(model.ncam)]
    if getattr(renderer, "camera_id", None) == -1 and "track" in cameras:
        renderer.camera_id = cameras.index("track")  # A walker leaves the free camera's view.
    if size:
        renderer.width, renderer.height = size
        model.vis.global_.offwidth, model.vis.global_.offheight = size
    elif os.environ.get("MUJOCO_GL") == "osmesa":  # In software, these take most of the time.
        model.light_castshadow[:], model.mat_reflectance[:] = False, 0
        model.vis.quality.offsamples = 0
