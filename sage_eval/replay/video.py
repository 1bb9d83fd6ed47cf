"""A replay as a video with captions, or several side by side.

Each state, an episode's first too, lasts one tick. Time between episodes is left out. Under the
picture are the episode, the time, the return, and the last three entries that fired.

The picture is the first of these that the task has:

- A `mujoco` engine: the model from its camera `track`, or else from one that follows it. An outside
  force is an arrow, added mass is a crate, and a weak motor's limb is red. Up to 320x240 pixels
  there are no shadows or reflections, which is about three times as fast, and a free robot is shown
  from nearby.
- An environment that renders, or an engine with `draw`. One whose outputs were recorded is not
  started, so it does not draw.
- An image variable, then a scene, and else a gauge for each of up to 12 variables.

Once an intervention changes an image that an agent senses, that is shown beside the world.

A long MP4 or GIF needs no more memory than a short one. A WebP is held in memory, and is refused if
that would take over 1 GB (43 s at 640x360 and 25 frames a second). The file appears only when it is
whole, and never replaces another. If the replay differs from the recording before the part ends,
there is no video.
"""

import heapq
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from PIL import Image

from model_node.simulation.checked_setup import CheckedSetup
from sage_core.errors import InputError
from sage_eval.replay.replay import Replay
from sage_eval.replay.video_file import new_video_file
from sage_eval.replay.video_panel import Moment, Panel
from sage_eval.replay.video_pictures import EnginePictures

_USUAL_FPS = 30
_COMPARISON_FPS, _PANEL_SIZE = 15, (320, 300)
_GAP = 4  # Pixels between two panels.
_MOST_HOURS = 24
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Part:
    """Some of a run. `start` and `end` are seconds of each of `episodes`, or else of the run."""

    episodes: Collection[int] | None = None
    start: float = 0.0
    end: float = math.inf

    def holds(self, episode: int, episode_time: float, run_time: float) -> bool:
        if self.episodes is not None and episode not in self.episodes:
            return False
        time = run_time if self.episodes is None else episode_time
        return self.start - _ROUNDING <= time <= self.end + _ROUNDING


@dataclass(frozen=True)
class Video:
    """What was written."""

    path: Path
    frames: int
    seconds: float


def write_video(
    recording: Path,
    path: Path,
    part: Part | None = None,
    *,
    size: tuple[int, int] | None = None,
    fps: float | None = None,
    speed: float = 1.0,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Video:
    """Write a new MP4, GIF or WebP file: all of it, or nothing. `Part([3])` gives episode 3.

    Each state, an episode's first too, lasts one tick divided by `speed`. Time between episodes
    is left out. It is a RunError if the replay differs from the recording before the part ends.
    """
    with closing(EnginePictures(kept_bytes=0)) as pictures:
        panels, part = [(None, Replay(recording))], part or Part()
        return _write(panels, path, part, size, fps, speed, pictures, on_progress)


def write_comparison(
    panels: Sequence[tuple[str, Path]],
    path: Path,
    part: Part,
    pictures: EnginePictures | None = None,
) -> Video:
    """As `write_video`, for recordings side by side under their headings, all at the same time.

    One that has ended holds its last picture, and says so.
    Clips that are given the same `pictures` draw once what they have in common. So that they
    have more of it, the part's start is moved back to a whole number of frames.
    """
    if not panels:
        raise InputError("a comparison needs at least one recording")
    size = len(panels) * _PANEL_SIZE[0], _PANEL_SIZE[1]
    replays = [(heading, Replay(recording)) for heading, recording in panels]
    fps = _even_rate(1 / replays[0][1].setup.task.spec.dt, _COMPARISON_FPS)
    part = replace(part, start=math.floor(part.start * fps + _ROUNDING) / fps)
    with ExitStack() as stack:
        pictures = pictures or stack.enter_context(closing(EnginePictures()))
        return _write(replays, path, part, size, fps, 1.0, pictures, lambda share: None)


def _write(
    shown: Sequence[tuple[str | None, Replay]],
    path: Path,
    part: Part,
    size: tuple[int, int] | None,
    fps: float | None,
    speed: float,
    pictures: EnginePictures,
    on_progress: Callable[[float], None],
) -> Video:
    replays = [replay for _, replay in shown]
    setups = [CheckedSetup(replay.setup) for replay in replays]
    dt = setups[0].dt
    if any(checked.dt != dt for checked in setups):
        lengths = " and ".join(f"{checked.dt:g} s" for checked in setups)
        raise InputError(f"recordings side by side need the same dt, and these have {lengths}")
    states, seconds_a_state = _count_states(replays, part, dt), dt / speed
    if (hours := states * seconds_a_state / 3600) > _MOST_HOURS:
        cause = f"the video would last {hours:.3g} hours, and the limit is {_MOST_HOURS}"
        raise InputError(f"{cause}. Choose a part of the run, or a higher speed.")
    if fps is None:
        fps = _even_rate(min(1 / seconds_a_state, 1e12), _USUAL_FPS)
    most_pictures = min(states, states * seconds_a_state * fps)
    with new_video_file(path, size, fps, most_pictures) as file, ExitStack() as stack:
        width, panels = (file.size[0] + _GAP) // len(shown), []
        for (heading, replay), checked in zip(shown, setups, strict=True):
            moments = (moment for moment, _ in _moments(replay, part, dt))
            room = width - _GAP, file.size[1]
            panel = Panel(replay, checked, moments, heading, room, speed, pictures)
            panels.append(stack.enter_context(closing(panel)))
        for count, moment in enumerate(_shown_moments(replays, part, dt), 1):
            endings = [panel.move_to(moment) for panel in panels]
            due = max(1, math.ceil(count * seconds_a_state * fps - _ROUNDING)) - file.frames
            if any(endings) and (due == 0 or (due < 0 and count == states)):
                due = 1  # How an episode ends is worth showing a moment early.
            if due > 0:
                image = Image.new("RGB", file.size)
                for number, panel in enumerate(panels):
                    image.paste(panel.draw(), (number * width, 0))
                file.add(image, due)
                on_progress(count / states)
            if count == states:
                break
    return Video(path, file.frames, file.frames / fps)


def _moments(replay: Replay, part: Part, dt: float) -> Iterator[tuple[Moment, bool]]:
    """Each recorded state's, and whether it is in the part."""
    moment = (-1, 0)
    for episode, step, time in replay.moments():
        if part.episodes is None:
            tick = round(time / dt)
            moment = tick, moment[1] + 1 if tick == moment[0] else 0
        else:
            moment = episode, step
        yield moment, part.holds(episode, step * dt, time)


def _shown_moments(replays: Sequence[Replay], part: Part, dt: float) -> Iterator[Moment]:
    """Those of the part at which any of the runs has a state, in order."""
    merged = heapq.merge(*(_moments(replay, part, dt) for replay in replays))
    return (moment for moment, _ in groupby(moment for moment, is_in in merged if is_in))


def _count_states(replays: Sequence[Replay], part: Part, dt: float) -> int:
    extents = []
    for replay in replays:
        episode, _, time = max(replay.moments(), default=(-1, 0, 0.0))
        if episode < 0:
            where = replay.recording.path
            raise InputError(f"{where}: the recording ends before its first episode")
        name = "The recording" if len(replays) == 1 else replay.recording.path
        extents.append(f"{name} has episodes 0 to {episode}, and ends at {time:g} s.")
        for wanted in part.episodes or ():
            if wanted > episode:
                raise InputError(f"there is no episode {wanted}. {extents[-1]}")
    if count := sum(1 for _ in _shown_moments(replays, part, dt)):
        return count
    whose = "the run" if part.episodes is None else "those episodes"
    until = f"to {part.end:g} s" if part.end < math.inf else "on"
    cause = f"there is no tick of {whose} from {part.start:g} s {until}"
    raise InputError(f"{cause}. {' '.join(extents)}")


def _even_rate(states_a_second: float, most: float) -> float:
    """The highest rate at which each frame moves on by as much as the last, so none jerks."""
    if states_a_second > most:
        return states_a_second / math.ceil(states_a_second / most - _ROUNDING)
    return states_a_second * math.floor(most / states_a_second + _ROUNDING)
