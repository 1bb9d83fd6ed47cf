"""The picture that another process draws is the one that the environment itself would."""

import io
from contextlib import closing

import numpy as np
import pytest
from own_environments import SEED, bare, over_zeromq
from PIL import Image
from support import eventually

from sage_eval.replay import Replay
from sage_eval.replay.pictures import ReplayPictures

pytestmark = pytest.mark.heavy


def pixels_at(pictures, position):
    picture = eventually(lambda: (p := pictures.picture(position)) and p.tick == position and p)
    assert not picture.problem
    return np.asarray(Image.open(io.BytesIO(picture.jpeg)), int)


def test_mujoco_is_drawn_with_no_screen(tmp_path):
    def fall(env):
        env.reset()
        while not env.step(np.ones(3, np.float32))[2]:
            pass

    over_zeromq(tmp_path, fall, task="env:Hopper-v5")
    with closing(ReplayPictures(Replay(tmp_path))) as pictures:
        list(pictures.lines())
        first, later = (pixels_at(pictures, position) for position in (0, 15))
    brown = [each[..., 0] > each[..., 2] + 50 for each in (first, later)]
    assert min(each.sum() for each in brown) > 1000 and (brown[0] != brown[1]).sum() > 500


def play(env, seed=None):
    """Yields at each frame of two episodes."""
    for episode in range(2):
        env.reset(seed=None if episode else seed)
        yield
        for count in range(8):
            env.step(count % 2)
            yield


@pytest.mark.parametrize(
    "task",
    ["env:CartPole-v1", "env:minigrid:MiniGrid-Empty-Random-6x6-v0", "env:ale_py:ALE/Pong-v5"],
)
def test_a_replay_draws_what_the_environment_drew(task, tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with closing(bare(task, render_mode="rgb_array")) as env:
        frames = [env.render().astype(int) for _ in play(env, SEED)]
    over_zeromq(tmp_path, lambda env: list(play(env)), task=task)
    with closing(ReplayPictures(Replay(tmp_path))) as pictures:
        list(pictures.lines())
        for position in (14, 17, 3):
            drawn = pixels_at(pictures, position)
            errors = [np.square(drawn - frame).sum() for frame in frames]
            assert errors[position] == min(errors) < max(errors)
