"""A video shows the recorded world at its true speed, says what fired, and is whole or absent."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from PIL import Image, ImageSequence
from support import COMMAND, eventually, is_running, sage, write

from model_node.loading.experiments import load
from sage_core.errors import InputError, RunError
from sage_core.journal import Frame
from sage_eval.replay import Replay
from sage_eval.replay.captions import Captions
from sage_eval.replay.video import Part, write_comparison, write_video
from sage_eval.replay.video_pictures import EnginePictures
from sage_eval.trial import run_trial
from sage_sim.commands.replay import command

SMALL = (320, 180)
# A square that moves a hundredth of the picture's width each tick.
SLIDER = """
    dt: 20 ms
    max_steps: 79
    variables:
      push: {manipulable: {choices: [0, 1]}}
      stride: 1
      x: {init: 10, next: x + stride, observable: true}
    scene:
      x: [0, 100]
      y: [-5, 5]
      shapes: [{shape: box, x: x, width: 4, height: 4, colour: "#ff0000"}]
    """
LAMP = """
    import numpy as np
    from sage_sim import Engine

    class Lamp(Engine):
        reads, writes = ["push"], ["screen"]

        def reset(self, seed, push):
            self.ticks = -1
            return self.step(push)

        def step(self, push):
            self.ticks += 1
            return [np.full((8, 8, 3), 40 * self.ticks, np.uint8)]

    class Drawn(Lamp):
        def draw(self):
            return np.full((*self.picture_size[::-1], 3), (0, 40 * self.ticks, 0), np.uint8)

    class Broken(Lamp):
        def draw(self):
            return np.zeros((8, 8, 3)) + 1 // (3 - self.ticks)

    def task(kind: str):
        variables = {
            "push": {"manipulable": {"choices": [0, 1]}},
            "screen": {"image": [8, 8, 3], "observable": True},
        }
        return {"dt": 0.04, "max_steps": 5, "variables": variables, "engine": globals()[kind]()}
    """


def record(folder, task="slider.yaml", episodes=2, schedule=()):
    write(folder / "slider.yaml", SLIDER)
    write(folder / "lamp.py", LAMP)
    keys = {"task": task, "clock": "lockstep", "stop": {"episodes": episodes}, "schedule": schedule}
    run_trial(load(str(write(folder / "run.yaml", json.dumps(keys))))[0], folder / "run")
    return folder / "run"


def lamp(kind):
    return {"name": "lamp.py", "params": {"kind": kind}}


@pytest.fixture(scope="module")
def slider(tmp_path_factory):
    """Its second episode goes half as fast."""
    schedule = [{"at": {"episode": 1}, "set": {"stride": 0.5}}]
    return record(tmp_path_factory.mktemp("slider"), schedule=schedule)


def frames(path):
    """Each one's time and pixels, as a player would show them."""
    if path.suffix == ".mp4":
        with av.open(path) as file:
            return [(x.time, x.to_ndarray(format="rgb24").astype(int)) for x in file.decode()]
    found, time = [], 0.0
    with Image.open(path) as gif:
        for frame in ImageSequence.Iterator(gif):
            found.append((time, np.asarray(frame.convert("RGB"), int)))
            time += frame.info["duration"] / 1000
    return found


def square(pixels):
    """Its x, in the scene's units."""
    columns = np.nonzero((pixels[..., 0] > 200) & (pixels[..., 1] < 80))[1]
    return 50 + (columns.mean() + 0.5 - pixels.shape[1] / 2) / (0.0096 * pixels.shape[1])


@pytest.mark.parametrize(
    ("name", "choices"),
    [("a.mp4", {}), ("a.gif", {}), ("a.webp", {}), ("a.mp4", {"speed": 4, "fps": 60})],
)
def test_it_shows_each_state_at_its_time(slider, tmp_path, name, choices):
    video = write_video(slider, tmp_path / name, size=SMALL, **choices)
    shown, speed = frames(video.path), choices.get("speed", 1)
    assert video.frames == len(shown) and os.listdir(tmp_path) == [name]
    assert video.seconds == pytest.approx(160 * 0.02 / speed, abs=0.041)
    for time, pixels in shown:
        episode, step = divmod(int(time * speed / 0.02 + 1e-6), 80)
        if step > 3 and episode < 2:  # Before that, the last episode's end may still be shown.
            assert square(pixels) == pytest.approx(10 + step / (1 + episode), abs=0.4)
    assert square(shown[-1][1]) == pytest.approx(10 + 79 / 2, abs=0.4)


@pytest.mark.parametrize(
    ("flags", "first", "last", "count"),
    [
        ("--episodes 1 --from 200ms --to 0.4", 15, 20, 11),
        ("--episodes 0-1 --to 0.1", 10, 12.5, 12),
        ("--from 1.5 --to 1.7", 85, 13, 12),
    ],
)
def test_a_part_is_chosen_by_episode_and_time(slider, tmp_path, flags, first, last, count):
    path = tmp_path / "a.mp4"
    words = [str(slider), "--video", str(path), "--size", "320x180", "--fps", "50", "--json"]
    done = CliRunner().invoke(command, [*words, *flags.split()], catch_exceptions=False)
    places = [square(pixels) for _, pixels in frames(path)]
    assert json.loads(done.stdout)["video"]["frames"] == len(places) == count
    assert [places[0], places[-1]] == pytest.approx([first, last], abs=0.4)


def test_captions_say_what_fired_and_when(tmp_path):
    schedule = [
        {"at": {"episode_time": 0.2}, "for": "100 ms", "name": "blink", "hide": ["x"]},
        {"at": {"tick": 100}, "set": {"stride": 0.5}},
    ]
    replay = Replay(record(tmp_path, schedule=schedule))
    captions, said = Captions(replay.recording, 0.02, 0.5, SMALL), {}
    for line in replay.lines():
        captions.note(line)
        if isinstance(line, Frame):
            said[line.episode, line.step] = [row[:2] for row in captions.rows(line.tick)]
    blink = "blink: hide x, for 0.1 s"
    assert said[0, 10] == said[0, 79] == []
    assert said[0, 11] == [("episode 0, 0.20 s", blink)]
    assert said[0, 60] == [("episode 0, 0.20 s", f"ended: {blink}")]
    assert said[1, 22] == [("episode 1, 0.20 s", blink), ("episode 1, 0.42 s", "set stride to 0.5")]
    assert said[1, 79] == said[1, 22][1:]


def test_a_caption_appears_in_the_picture_when_its_entry_fires(slider, tmp_path):
    video = write_video(slider, tmp_path / "a.gif", Part(start=1.5, end=1.7), fps=50)
    amber = [((x[..., 0] > 200) & (x[..., 2] < 120))[-25:].sum() for _, x in frames(video.path)]
    assert max(amber[:5]) == 0 and min(amber[5:]) > 30


def test_an_image_is_shown_beside_what_the_agent_senses_of_it(tmp_path):
    run = record(tmp_path, lamp("Lamp"), 1, [{"at": {"tick": 3}, "hide": ["screen"]}])
    shown = [pixels for _, pixels in frames(write_video(run, tmp_path / "a.gif").path)]
    assert [pixels[150, 320, 0] for pixels in shown[:4]] == [0, 40, 80, 120]
    assert [(x[150, 160, 0], x[150, 480, 0]) for x in shown[4:]] == [(160, 0), (200, 0)]


def test_an_engine_draws_its_own_picture_at_the_videos_size(tmp_path):
    video = write_video(record(tmp_path, lamp("Drawn"), 1), tmp_path / "a.gif", size=SMALL)
    corners = [pixels[0, 0].tolist() for _, pixels in frames(video.path)]
    assert corners == [[0, 40 * tick, 0] for tick in range(6)]


def test_a_failure_to_draw_leaves_no_file_and_no_process(tmp_path):
    run, before = record(tmp_path, lamp("Broken"), 1), psutil.Process().children()
    (tmp_path / "videos").mkdir()
    with pytest.raises(RunError, match=r"cannot draw lamp: ZeroDivisionError.*lamp\.py"):
        write_video(run, tmp_path / "videos" / "a.mp4", size=SMALL)
    assert not os.listdir(tmp_path / "videos") and psutil.Process().children() == before


def test_a_replay_that_differs_gives_no_video(tmp_path):
    run = record(tmp_path, lamp("Lamp"), 1)
    replay_differs = LAMP.replace("40 * self.ticks, np.uint8", "41 * self.ticks, np.uint8")
    write(tmp_path / "lamp.py", replay_differs + "\n")
    done = sage("replay", run, "--video", tmp_path / "a.mp4")
    assert done.returncode == 1 and "no video was written: the replay first differs" in done.stderr
    assert not (tmp_path / "a.mp4").exists()


def test_a_file_that_appears_meanwhile_is_kept(slider, tmp_path):
    path = tmp_path / "a.mp4"
    with pytest.raises(InputError, match="it exists"):
        write_video(slider, path, Part(end=0.1), on_progress=lambda _: path.write_text("mine"))
    assert path.read_text() == "mine" and os.listdir(tmp_path) == ["a.mp4"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--video mine.mp4", "mine.mp4: it exists"),
        ("--video a.avi", "must end in .mp4, .gif or .webp"),
        ("--video a.webp --size 3840x2160", "can have 30 pictures, not 80"),
        ("--video nowhere/a.mp4", "there is no folder nowhere"),
        (
            "--video a.mp4 --episodes 1-99999999999",
            "no episode 2. The recording has episodes 0 to 1",
        ),
        ("--video a.mp4 --episodes 3-1", "not an episode such as 2"),
        ("--video a.mp4 --from 9", "no tick of the run from 9 s on"),
        ("--video a.mp4 --from 2 --to 1", "no tick of the run from 2 s to 1 s"),
        ("--video a.mp4 --to soon", "not a time"),
        ("--video a.mp4 --size 321x180", "must be even"),
        ("--video a.gif --size 0x0", "from 160x120 to 3840x2160"),
        ("--video a.gif --fps 60", "1 to 50 frames a second"),
        ("--video a.mp4 --fps nan", "1 to 240 frames a second"),
        ("--video a.mp4 --speed 1e-9", "would last"),
        ("--video a.mp4 --fork 3", "--fork goes without"),
        ("--from 0", "go with --video"),
    ],
)
def test_bad_input_is_refused(slider, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    Path("mine.mp4").write_text("mine")
    done = CliRunner().invoke(command, [str(slider), *flags.split()])
    assert message in (
        str(done.exception) if isinstance(done.exception, InputError) else done.output
    )
    assert os.listdir() == ["mine.mp4"] and Path("mine.mp4").read_text() == "mine"


def test_the_missing_extra_is_named(slider, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r'pip install "\.\[video\]"'):
        write_video(slider, tmp_path / "a.mp4")
    assert write_video(slider, tmp_path / "a.webp", Part(end=0.1)).path.exists()


def halves(path):
    """Each frame's time, and its two panels."""
    return [(time, x[:, :318], x[:, 322:]) for time, x in frames(path)]


def is_marked_as_ended(panel):
    return panel[34:50, 12:90].mean() < 150


@pytest.mark.parametrize("part", [Part(start=0.4), Part([0], 0.4), Part([0], 1.2)])
def test_a_comparison_keeps_in_step_and_holds_a_run_that_has_ended(tmp_path, part):
    whole = record(tmp_path / "whole", episodes=1)
    write(tmp_path / "short.yaml", SLIDER.replace("79", "49").replace("stride: 1", "stride: 0.5"))
    short = record(tmp_path, "short.yaml", 1)
    video = write_comparison([("Whole", whole), ("Short", short)], tmp_path / "a.webp", part)
    shown = halves(video.path)
    assert video.seconds == pytest.approx(1.6 - part.start, abs=0.17)
    for time, left, right in shown:
        step = round(square(left) - 10)
        assert step == pytest.approx((part.start + time) / 0.02, abs=4)
        assert square(right) == pytest.approx(10 + min(step, 49) / 2, abs=0.5)
        assert not is_marked_as_ended(left) and is_marked_as_ended(right) == (step > 49)
    assert step == 79


def test_a_comparison_of_an_episode_ignores_when_it_began(slider, tmp_path):
    write(tmp_path / "short.yaml", SLIDER.replace("79", "9"))
    panels = [("Late", slider), ("Early", record(tmp_path, "short.yaml"))]
    video = write_comparison(panels, tmp_path / "a.gif", Part([1], end=0.16))
    places = [[square(left), square(right)] for _, left, right in halves(video.path)]
    assert np.allclose(places, [[10, 10], [12, 14], [14, 18]], atol=0.4)


def test_what_cannot_be_compared_is_refused(slider, tmp_path):
    path, other = tmp_path / "a.webp", record(tmp_path, lamp("Lamp"), 1)
    with pytest.raises(InputError, match=r"same dt, and these have 0\.02 s and 0\.04 s"):
        write_comparison([("a", slider), ("b", other)], path, Part())
    with pytest.raises(InputError, match="at least one"):
        write_comparison([], path, Part())


def test_clips_draw_once_what_they_have_in_common(tmp_path):
    run = record(tmp_path, lamp("Drawn"), 1)
    with closing(EnginePictures()) as pictures:
        before = set(psutil.Process().children())
        first = write_comparison([("a", run)], tmp_path / "a.webp", Part(), pictures=pictures)
        (drawer,) = set(psutil.Process().children()) - before
        drawer.kill()
        again = write_comparison([("a", run)], tmp_path / "b.webp", Part(), pictures=pictures)
    assert first.path.read_bytes() == again.path.read_bytes()


@pytest.mark.heavy
@pytest.mark.parametrize(("task", "mass"), [("quadruped", "trunk"), ("env:Hopper-v5", "torso")])
def test_a_robot_looks_the_same_beside_another_as_alone(tmp_path, task, mass):
    clean = record(tmp_path / "clean", task, 1)
    loaded = record(tmp_path, task, 1, [{"at": {"tick": 0}, "set": {f"{mass}_mass": 30}}])
    shown = {}
    for name, left in (("loaded", loaded), ("clean", clean)):
        panels = [("a", left), ("b", clean)]
        video = write_comparison(panels, tmp_path / f"{name}.gif", Part(end=0.08))
        shown[name] = [half[25:240] for half in halves(video.path)[-1][1:]]
    differ = [(abs(a - b).max(axis=2) > 60).sum() for a, b in zip(*shown.values(), strict=True)]
    assert differ[0] > 30 > differ[1]


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_long_video_needs_no_more_memory(tmp_path, name):
    """Its last 380 frames hold 87 MB of pixels."""
    process, used = psutil.Process(), []
    write_video(
        record(tmp_path, episodes=6),
        tmp_path / name,
        size=SMALL,
        fps=50,
        on_progress=lambda _: used.append(process.memory_info().rss),
    )
    assert len(used) == 480 and max(used[100:]) - used[100] < 25e6


@pytest.mark.heavy
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_leaves_nothing(tmp_path, number):
    run, folder = record(tmp_path, lamp("Drawn"), 1), tmp_path / "videos"
    folder.mkdir()
    words = [*COMMAND, "replay", run, "--video", folder / "a.mp4", "--speed", "1e-5"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            children = eventually(psutil.Process(process.pid).children, "the drawing to begin")
        finally:
            process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    eventually(lambda: not any(is_running(child.pid) for child in children))
    assert process.returncode and not os.listdir(folder)


@pytest.mark.heavy
def test_an_environments_own_render_needs_no_screen(tmp_path):
    video = write_video(record(tmp_path, "env:Hopper-v5", 1), tmp_path / "a.mp4", size=SMALL)
    first, *_, last = (x[..., 0] > x[..., 2] + 50 for _, x in frames(video.path))
    assert first[:150].sum() > 200 and (first != last)[:150].sum() > 30


@pytest.mark.heavy
def test_a_robot_shows_its_payload_a_force_and_a_dead_motor_with_no_screen(tmp_path, monkeypatch):
    changes = [{"trunk_force": [0, 50, 0]}, {"trunk_mass": 12}, {"front_right_knee_strength": 0}]
    schedule = [{"at": {"tick": n}, "for": "1 ticks", "set": x} for n, x in enumerate(changes, 1)]
    run = record(tmp_path, "quadruped", 1, schedule)
    monkeypatch.setenv("DISPLAY", "")  # It names no screen.
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    video = write_video(run, tmp_path / "a.mp4", Part(start=0.02, end=0.08), fps=50)
    found = []
    for _, pixels in frames(video.path):
        red, green, blue = np.moveaxis(pixels[:400], 2, 0)
        orange = (red > 240) & (green > 120) & (blue < 40)
        wood = (red > green + 30) & (green > blue + 40) & (blue > 50)
        colours = orange, wood, red > green + 120
        found.append([int(each.sum() > 500) for each in colours])
    assert found == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]


@pytest.mark.heavy
@pytest.mark.parametrize("task", ["quadruped", "env:Hopper-v5"])
def test_the_package_that_opengl_needs_is_named(tmp_path, monkeypatch, task):
    run = record(tmp_path, task, 1)
    monkeypatch.setenv("MUJOCO_GL", "disable")
    with pytest.raises(RunError, match="apt install libosmesa6"):
        write_video(run, tmp_path / "a.mp4")
