"""`sage-sim replay`: simulate a recording again."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec
from rich.console import Console
from rich.progress import Progress

from agent_sdk.loading import check_agents
from controller_node import run_folder
from model_node.loading.experiments import Sources, resolve
from model_node.simulation.checked_setup import validate
from sage_core.document import Document
from sage_core.errors import ConfigError, InputError
from sage_core.journal import Line
from sage_core.schema.experiment import Experiment
from sage_core.schema.quantities import seconds
from sage_core.setup import Setup
from sage_core.stop_signal import StopSignal
from sage_eval.files import check_new_file
from sage_eval.in_process import check_fits_one_process
from sage_eval.payoffs import journal_payoffs
from sage_eval.replay import Replay
from sage_eval.replay.export import export_csv
from sage_eval.replay.feed import ReplayFeed
from sage_eval.replay.forking import fork
from sage_eval.replay.pictures import ReplayPictures
from sage_eval.replay.vector_map import make_map, map_for_page, require_tsne
from sage_eval.replay.vector_samples import FEWEST_POINTS, MOST_POINTS, POINTS, VectorSamples
from sage_eval.replay.video import Part, Video, write_video
from sage_eval.replay.video_file import check_video_file
from sage_sim import launcher, options


def _episodes(text: str) -> range:
    found = re.fullmatch(r"([0-9]{1,15})(?:-([0-9]{1,15}))?", text)
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise click.BadParameter(f'"{text}" is not an episode such as 2, or a range such as 0-3')
    return range(int(found[1]), int(found[2] or found[1]) + 1)


def _time(text: str) -> float:
    try:
        return seconds(text)
    except ConfigError:
        raise click.BadParameter(
            f'"{text}" is not a time of 0 or more, such as 2.5 or 300ms'
        ) from None


def _size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([0-9]{1,9})[x×]([0-9]{1,9})", text.lower())):
        raise click.BadParameter(f'"{text}" is not a width and a height, such as 1280x720')
    return int(found[1]), int(found[2])


@click.command("replay")
@click.argument("folder", metavar="DIR", type=options.PATH)
@click.option("--verify", is_flag=True, help="Exit 1 at the first tick that differs.")
@click.option(
    "--csv",
    "table",
    type=options.PATH,
    help="Write a row for each tick: true values, actions as sent, senses and rewards.",
)
@click.option("--payoffs", is_flag=True, help="Score the run in the four fixed-time ways.")
@click.option("--view", is_flag=True, help="Play it in the terminal.")
@click.option("--dashboard", metavar="PORT", help="Scrub through it in the browser.")
@click.option("--video", type=options.PATH, metavar="FILE", help="Write it as .mp4, .gif or .webp.")
@click.option(
    "--map",
    "map_file",
    type=options.PATH,
    metavar="FILE",
    help="Write a t-SNE map of an agent's vectors, as .png, .svg, .pdf or .csv.",
)
@click.option("--vector", metavar="[AGENT:]NAME", help="For --map: which, if there are several.")
@click.option("--colour", metavar="NAME", help="For --map: a reported number, or episode.")
@click.option(
    "--points",
    type=click.IntRange(FEWEST_POINTS, MOST_POINTS),
    metavar="N",
    help=f"For a map: how many vectors to sample; {POINTS} by default.",
)
@click.option(
    "--episodes",
    type=_episodes,
    metavar="N[-M]",
    help="For --video or a map: only these, counted from 0.",
)
@click.option(
    "--from",
    "start",
    type=_time,
    metavar="TIME",
    help="For --video: from this time of the run, or of each of --episodes.",
)
@click.option("--to", "end", type=_time, metavar="TIME", help="For --video: up to this time.")
@click.option(
    "--size",
    type=_size,
    metavar="WxH",
    help="For --video: in pixels. Default: 960x540, or 640x360 for a GIF or a WebP.",
)
@click.option(
    "--fps",
    type=float,
    metavar="N",
    help="For --video: frames per second. Default: up to 30, in step with the ticks.",
)
@click.option(
    "--speed", type=options.SPEED, help="For --view, --video and --fork; 0.25 is slow motion."
)
@click.option(
    "--fork", "tick", type=click.IntRange(0), metavar="TICK", help="Go on from this tick."
)
@click.option("--agent", "use", metavar="USE", help="For --fork: another agent.")
@click.option("--schedule", type=options.PATH, help="For --fork: entries to replace the unfired.")
@click.option("--clock", type=options.CLOCK, help="For --fork.")
@click.option("--out", type=options.PATH, metavar="DIR", help="For --fork: the new run's folder.")
@options.json_option
def command(
    folder: Path,
    verify: bool,
    table: Path | None,
    payoffs: bool,
    view: bool,
    dashboard: str | None,
    video: Path | None,
    map_file: Path | None,
    vector: str | None,
    colour: str | None,
    points: int | None,
    episodes: range | None,
    start: float | None,
    end: float | None,
    size: tuple[int, int] | None,
    fps: float | None,
    speed: float | None,
    tick: int | None,
    use: str | None,
    schedule: Path | None,
    clock: str | None,
    out: Path | None,
    as_json: bool,
) -> int:
    """Verify, show, export, film or fork a recording.

    It simulates the run again, from its seed and inputs. A fork is a new run in one process, with
    its own recording. The ticks and episodes of its --schedule count from the original run's start.
    """
    run_folder.recover(folder)
    replay = Replay(folder)
    if video is None and any(each is not None for each in (start, end, size, fps)):
        raise InputError("--from, --to, --size and --fps go with --video FILE")
    if map_file is None and (vector, colour) != (None, None):
        raise InputError("--vector and --colour go with --map FILE")
    if not (map_file or dashboard) and (points or (episodes and not video)):
        raise InputError(
            "--episodes goes with --video, --map or --dashboard, and --points with the last two"
        )
    if tick is not None:
        if verify or table or payoffs or view or dashboard or video or map_file:
            raise InputError(
                "--fork goes without --verify, --csv, --payoffs, --view, --dashboard, --video "
                "and --map"
            )
        return _fork(replay, tick, speed, as_json, use, schedule, clock, out)
    if use or schedule or clock or out:
        raise InputError("--agent, --schedule, --clock and --out go with --fork TICK")
    if table:
        check_new_file(table)
    if view and dashboard:
        options.warn_no_effect("--view", "with --dashboard")
    if speed and not (video or (view and not dashboard)):
        options.warn_no_effect("--speed", "without --view, --video or --fork")
    if video:
        check_video_file(video, size, fps)
    if map_file:
        from sage_eval.replay.map_file import check_map_file, write_map  # Matplotlib is slow.

        check_map_file(map_file)
        require_tsne()
    # Always first: whatever else is asked for would pass for what happened.
    lines: Iterator[Line] = replay.lines(verify=True)
    samples = VectorSamples(points or POINTS, episodes)
    if map_file or dashboard:
        lines = samples.watch(lines)
    scores = journal_payoffs(lines) if payoffs else None
    for _ in lines:
        pass
    if trouble := _trouble(replay):
        click.echo(f"{replay.recording.path}: {trouble}", err=True)
    result = {"payoffs": msgspec.to_builtins(scores)} if payoffs else {}
    if video:
        part = Part(episodes, start or 0.0, math.inf if end is None else end)
        made = _write_video(folder, video, part, size=size, fps=fps, speed=speed or 1.0)
        result["video"] = {"file": str(video), "frames": made.frames, "seconds": made.seconds}
        if not as_json:
            click.echo(f"Wrote {video}: {made.frames} frames, {made.seconds:.1f} s.")
    if map_file:
        mapped = make_map(samples, samples.find(vector))
        write_map(mapped, map_file, colour)
        result["map"] = {"file": str(map_file), "points": len(mapped.points)}
        if not as_json:
            click.echo(f"Wrote {map_file}: {mapped.caption}")
    if dashboard:
        from view_node.dashboard import serve_replay

        maps = {each.title: partial(map_for_page, samples, each) for each in samples.all}
        with closing(ReplayPictures(Replay(folder))) as pictures:
            serve_replay(pictures.lines(), dashboard, str(folder), pictures.picture, maps)
    elif view:
        from view_node import node

        node.serve(ReplayFeed(Replay(folder), speed or 1.0), StopSignal())
    if table:
        export_csv(Replay(folder), table)
    return _conclude(replay, verify, result, as_json)


def _write_video(folder: Path, path: Path, part: Part, **choices: Any) -> Video:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Drawing", total=1)
        return write_video(
            folder, path, part, **choices, on_progress=lambda x: progress.update(bar, completed=x)
        )


def _trouble(replay: Replay) -> str | None:
    if damage := replay.recording.damage:
        return f"the recording is damaged after tick {replay.ticks}: {damage}"
    return str(replay.difference) if replay.difference else None


def _conclude(replay: Replay, verify: bool, result: dict[str, Any], as_json: bool) -> int:
    difference, recording, trouble = replay.difference, replay.recording, _trouble(replay)
    if as_json:
        result |= {"ticks": replay.ticks, "episodes": replay.episodes}
        result |= {
            "verified": verify and not trouble,
            "cut_short": not (trouble or recording.whole),
        }
        click.echo(json.dumps(result | {"first_difference": difference and difference.tick}))
    elif not trouble:
        done = "Verified to the bit" if verify else "Replayed"
        note = "" if recording.whole else " The recording was cut short there."
        click.echo(f"{done}: {replay.ticks} ticks, {replay.episodes} episodes.{note}")
        for agent, scores in result.get("payoffs", {}).items():
            click.echo(f"{agent}: " + ", ".join(f"{key} {x:.6g}" for key, x in scores.items()))
    return int(bool(trouble))


def _fork(
    replay: Replay,
    tick: int,
    speed: float | None,
    as_json: bool,
    use: str | None,
    schedule: Path | None,
    clock: str | None,
    out: Path | None,
) -> int:
    agents = replay.setup.experiment.agents
    sources, other = Sources(), None
    if schedule:
        other = _read_schedule(schedule, replay.setup, sources)
    agents = options.with_agent(agents, use) if use else agents
    setup, prelude, entries, as_run = fork(replay, tick, agents, other)
    setup = options.with_clock(setup, clock, speed)
    check_fits_one_process(setup)
    check_agents(setup)
    with sources.locate():
        try:
            validate(setup)
        except ConfigError as problem:
            if problem.path[:1] == ("schedule",):
                earlier = len(replay.setup.experiment.schedule)
                problem.path = ("schedule", int(problem.path[1]) - earlier, *problem.path[2:])
            raise
    folder = run_folder.claim_folder(out, f"{setup.task.spec.name}-fork")
    run_folder.write_setup(folder, setup.changed(schedule=as_run))
    summary = launcher.run_as_threads(setup, folder, as_json, prelude=prelude, schedule=entries)
    return launcher.report(summary, setup, folder, as_json)


def _read_schedule(path: Path, recorded: Setup, sources: Sources) -> Setup:
    """The file is a list of entries, or any file with a `schedule` key."""
    document = sources.experiment = Document.read(path)
    keyed = isinstance(document.data, dict) and "schedule" in document.data
    entries = document.data["schedule"] if keyed else document.data
    with sources.locate():
        schedule = Experiment.parse({"task": "", "schedule": entries}).schedule
        experiment = recorded.experiment.model_copy(update={"schedule": schedule})
        return resolve(experiment, path.parent, sources, recorded.tasks)
