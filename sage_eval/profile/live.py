"""An experiment file for each point of a profile, to watch that failure with `sage-sim run`."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sage_core.schema.experiment import Agent
from sage_core.setup import Setup
from sage_eval.files import write_whole
from sage_eval.profile.clean_world import moved_task
from sage_eval.profile.conditions import Conditions
from sage_eval.profile.failures import clean_sample, failing_sample, failures
from sage_eval.profile.findings import ChangeResult, Crash, DimensionResult, Findings, point_key
from sage_eval.profile.record import Point, Sample

LIVE_FOLDER = "live"
_WATCH = "--clock realtime --speed 4 --dashboard 0"
# Its key, its title, its experiment, and the trial to show.
_ShownPoint = tuple[str, str, Setup, Sample]


def write_experiments(conditions: Conditions, agents: list[Findings], folder: Path) -> None:
    """Note in the records where each is. A file is one of the trials, and repeats it to the bit."""
    folders = set[str]()
    for found in agents:
        record = found.record
        own, stems = folder / LIVE_FOLDER / new_slug(record.name, folders), set[str]()
        record.experiments.clear()
        points = _learner_points if record.learns else _policy_points
        for key, title, setup, sample in points(conditions, found):
            path = own / f"{new_slug(title, stems)}.yaml"
            setup = setup.changed(seed=sample.seed, description=f"{record.name}: {title}")
            write_whole(path, as_yaml(as_data(setup, path)).encode())
            record.experiments[key] = str(path)


def crash_command(found: Findings, crash: Crash) -> str:
    key = point_key(crash.section, crash.name, crash.first.rung)
    return command_of(found, key if found.record.learns else _crash_key(crash), live=False)


def _crash_key(crash: Crash) -> str:
    return f"crash/{crash.section}/{crash.name}/{crash.first.seed}"


def failure_command(found: Findings, limit: DimensionResult) -> str:
    """What shows the mildest dose at which it is surely broken."""
    if limit.bracket is None or limit.broken is None:
        return ""
    return command(found, "dimension", limit.name, limit.bracket.broken)


def command(found: Findings, section: str, name: str, rung: int = 0) -> str:
    return command_of(found, point_key(section, name, rung))


def command_of(found: Findings, key: str, live: bool = True) -> str:
    """Empty if there is no such point. Without `live` it runs at full speed, as the trial did."""
    path, view = found.record.experiments.get(key), found.record.views.get(key)
    if path is None:
        return ""
    flags = f"--watch-from {view.start:g}s --dashboard 0" if view else _WATCH
    return f"sage-sim run {shlex.quote(path)}" + (f" {flags}" if live else "")


def _policy_points(conditions: Conditions, found: Findings) -> Iterator[_ShownPoint]:
    """Only the clean task, the failures and the crashes, since there may be thousands of points."""
    agent, record = Agent.parse(found.record.spec), found.record
    if clean := record.references[""].clean:
        setup = conditions.clean(agent)
        yield point_key("clean", ""), "clean", setup, clean_sample(found) or _typical(clean)
    for failure in failures(found):
        sample = failing_sample(found, failure)
        setup = conditions.combined(agent, failure.point, sample.seed)
        yield failure.key, failure.title, setup, sample
    for crash in found.crashes:
        point: Point = {crash.name: crash.first.rung} if crash.section == "dimension" else {}
        if crash.section == "combination" and record.combinations:
            point = record.combinations.points[crash.first.rung]
        setup = conditions.combined(agent, point, crash.first.seed)
        yield _crash_key(crash), f"crash {found.in_words(point)}", setup, crash.first


def _learner_points(conditions: Conditions, found: Findings) -> Iterator[_ShownPoint]:
    agent = Agent.parse(found.record.spec)
    for key, reference in found.record.references.items():
        if reference.clean:
            setup, sample = conditions.clean(agent, key or None), _typical(reference.clean)
            yield point_key("clean", key), f"clean {reference.task}", setup, sample
    for name, limit in found.limits.items():
        for rung in sorted({sample.rung for sample in limit.curve.samples}):
            dose = limit.curve.doses[rung]
            sample = _typical([each for each in limit.curve.samples if each.rung == rung])
            setup = conditions.dosed(agent, name, dose, sample.seed)
            yield point_key("dimension", name, rung), f"{name} {dose:g}", setup, sample
    for name, change in _tried(found.novelties):
        setup = conditions.novel(agent, name)
        yield point_key("novelty", name), name, setup, _typical(change.samples)
    for name, change in _tried(found.sensors):
        setup = conditions.blinded(agent, name)
        yield point_key("sensor", name), f"without {name}", setup, _typical(change.samples)


def _tried(changes: dict[str, ChangeResult]) -> list[tuple[str, ChangeResult]]:
    return [(name, change) for name, change in changes.items() if change.samples]


def _typical(samples: list[Sample]) -> Sample:
    """One that crashed, if any did; else the median."""
    crashed = [sample for sample in samples if sample.error is not None]
    if crashed:
        return min(crashed, key=lambda sample: sample.seed)
    return sorted(samples, key=lambda s: (s.score, s.seed))[(len(samples) - 1) // 2]


def as_yaml(data: Any) -> str:
    return yaml.safe_dump(
        data, sort_keys=False, allow_unicode=True, default_flow_style=None, width=200
    )


def as_data(setup: Setup, path: Path) -> dict[str, Any]:
    """Its experiment, with each file named from where that is to be."""

    def from_here(file: str) -> str:
        return os.path.relpath(
            (setup.base / Path(file).expanduser()).resolve(), path.parent.resolve()
        )

    experiment: dict[str, Any] = {"version": setup.experiment.version} | setup.experiment.plain()
    agent = setup.experiment.agents[0].moved(from_here).plain()
    if agent.get("command") and not agent.get("topics"):
        words = agent["command"]
        agent["command"] = [
            f"./{from_here(w)}" if (setup.base / w).is_file() and not os.path.isabs(w) else w
            for w in words
        ]
    for part in (experiment, *experiment.get("schedule", ())):
        if task := part.get("task"):
            task["name"] = moved_task(task["name"], setup.base, from_here)
    experiment["agents"] = [{key: value for key, value in agent.items() if value is not None}]
    return experiment


def new_slug(text: str, taken: set[str]) -> str:
    """Different names can have one slug, as `PPO` and `ppo` do."""
    slug = re.sub(r"[^\w.]+", "-", text.lower()).strip("-.")[:60] or "unnamed"
    while slug in taken:
        slug += "-2"
    taken.add(slug)
    return slug
