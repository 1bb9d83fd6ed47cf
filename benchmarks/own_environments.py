"""`env:` with nothing scheduled, beside the bare environment, and two cameras in real time.

Both sides take the same random actions, and their resets are counted. MuJoCo must be installed.
"""

import json
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from comparison import compare, rate, verdict
from runs import summary_of

import sage_sim

CAMERA = gymnasium.spaces.Box(0, 255, (480, 640, 3), np.uint8)
TICKS = 900


class Cameras(gymnasium.Env[Any, Any]):
    """Noise, which does not compress, beside some joint angles."""

    metadata = {"render_fps": 30}
    joints = gymnasium.spaces.Box(-1, 1, (7,))
    observation_space = gymnasium.spaces.Dict(front=CAMERA, wrist=CAMERA, joints=joints)
    action_space = joints

    def __init__(self) -> None:
        self._frames = np.random.default_rng(0).integers(256, size=(5, *CAMERA.shape), dtype="u1")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._count = 0
        return self.step(np.zeros(7, np.float32))[0], {}

    def step(self, action: Any) -> Any:
        self._count += 1
        front, wrist = (self._frames[(self._count + ahead) % 5] for ahead in (0, 1))
        return {"front": front, "wrist": wrist, "joints": action}, 0.0, False, False, {}


def play(env: gymnasium.Env[Any, Any], actions: list[Any]) -> None:
    step, reset = env.step, env.reset
    reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = step(action)
        if terminated or truncated:
            reset()


def main() -> None:
    for name, steps, share in (("HalfCheetah-v5", 5000, 0.9), ("CartPole-v1", 30_000, 0.7)):
        envs = sage_sim.make(f"env:{name}"), gymnasium.make(name)
        envs[1].action_space.seed(0)
        actions = [envs[1].action_space.sample() for _ in range(steps)]
        ours, theirs = (partial(rate, partial(play, env, actions), steps) for env in envs)
        compare(f"env:{name}", ours, theirs, "steps a second", at_least=share, rounds=15)
    for record_images in (False, True):
        keys = {"task": f"env:{__file__}:Cameras", "record_images": record_images}
        summary = summary_of(json.dumps(keys | {"stop": {"ticks": TICKS}}))
        late, (agent,) = summary["late_ticks"], summary["agents"].values()
        print(
            f"two 480 x 640 cameras at 30 Hz{', recorded in full' * record_images}: "
            f"{agent['decisions']} of {TICKS} ticks answered, {late} late, p99 lateness "
            f"{summary['lateness_ms']['p99']:g} ms{verdict(late, at_most=0)}"
        )


if __name__ == "__main__":
    main()
