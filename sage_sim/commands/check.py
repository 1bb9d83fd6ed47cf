"""sage-sim check"""

import json
from pathlib import Path
from typing import Any

import click

from agent_sdk.loading import check_agents
from model_node.engines import MODEL_SUFFIXES
from model_node.loading.experiments import load
from model_node.loading.tasks import new_engine
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from model_node.simulation.warnings import all_warnings
from sage_core.document import Document
from sage_core.episode_rows import measure_names
from sage_core.errors import InputError, in_words
from sage_core.journal import Layout, Line, SeatLayout
from sage_core.phrases import describe, describe_values
from sage_core.schema.experiment import Experiment
from sage_core.setup import Setup
from sage_eval.policy_check import check_policies
from sage_sim import options
from sage_sim.first_task import inspect_model, listed, write_task
from view_node import causal_graph


@click.command("check")
@click.argument("file")
@click.option("--graph", type=options.PATH, help="Draw the causal graph: .png, .svg or .pdf.")
@click.option("--properties", is_flag=True, help="Estimate balance and reward sensitivity.")
@click.option("--write", type=options.PATH, help="For a model: write a first task to this file.")
@options.json_option
def command(
    file: str, graph: Path | None, properties: bool, write: Path | None, as_json: bool
) -> None:
    """Validate and describe a file, and run nothing.

    FILE is a task, an experiment, a study, a suite, or an MJCF or URDF model.
    """
    if Path(file).suffix.lower() in MODEL_SUFFIXES:
        if graph or properties:
            raise InputError("--graph and --properties are for a task. Make one with --write")
        _check_model(Path(file), write, as_json)
        return
    if write:
        raise InputError(f"--write is for a model: a {in_words(MODEL_SUFFIXES, joiner='or')} file")
    if study := _describe_study(Path(file)):
        if graph or properties:
            options.warn_no_effect("--graph" if graph else "--properties", "on a study or a suite")
        click.echo(json.dumps({"valid": True, "study": study}) if as_json else study)
        return
    setup, sources = load(file)
    journal: list[Line] = []
    with sources.locate():
        checked = CheckedSetup(setup)
        check_agents(setup)
        notices = check_policies(setup)
        Simulation(checked, setup.experiment.seed, journal)
    layout = next(line for line in journal if isinstance(line, Layout))
    schedule = [describe(entry) for entry in setup.experiment.schedule]
    warnings = all_warnings(checked)
    result: dict[str, Any] = {"valid": True, "task": layout.task, "dt": layout.dt}
    result["agents"] = {seat.spec.name: _spaces(seat) for seat in layout.seats}
    result |= {"causes": causal_graph.causes(layout), "schedule": schedule, "warnings": warnings}
    sections = {"Causal graph": causal_graph.as_text(layout), "Schedule": schedule}
    sections["Policies"] = notices
    engine = new_engine(setup.task, setup.base)
    if offers := engine and engine.offers():
        result["offers"] = offers
        sections = {"The model offers": listed(offers)} | sections
    if properties:
        from sage_eval.properties import estimate_properties

        estimated = estimate_properties(setup)
        result["properties"], sections["Properties"] = estimated.plain(), estimated.sentences()
    if graph:
        _draw(layout, graph)
    if as_json:
        click.echo(json.dumps(result))
        return
    click.echo(_overview(file, setup, layout, is_experiment=sources.experiment is not None))
    for title, lines in sections.items():
        if lines:
            click.echo(f"\n{title}:\n  " + "\n  ".join(lines))
    for warning in warnings:
        click.echo(f"\nWarning: {warning}.")


def _check_model(model: Path, write: Path | None, as_json: bool) -> None:
    dt, offers = inspect_model(model)
    if write:
        write_task(write, model, dt, offers)
    if as_json:
        click.echo(json.dumps({"valid": True, "dt": dt, "offers": offers}))
        return
    click.echo("\n".join([f"{model} is valid. It offers:", *listed(offers, "  "), ""]))
    if write:
        click.echo(f"Wrote {write}. Give it a reward, and run it.")
    else:
        click.echo("For a first task file, add: --write task.yaml")


def _describe_study(path: Path) -> str | None:
    is_yaml = path.suffix.lower() in (".yaml", ".yml") and path.is_file()
    data = Document.read(path).data if is_yaml else None
    if not isinstance(data, dict) or "variables" in data:
        return None
    if data.keys() <= Experiment.model_fields.keys() and "sweep" not in str(data):
        return None
    # These are slow to import.
    from sage_eval.profile.conditions import Choices, Conditions
    from sage_eval.profile.suite import is_suite
    from sage_eval.study import is_study, load_study

    if is_suite(data):
        return Conditions(path, Choices()).describe()
    return load_study(path).describe() if is_study(data) else None


def _spaces(seat: SeatLayout) -> dict[str, list[str]]:
    sensors = [sensor.name for sensor in seat.spec.sensors]
    return {"sensors": sensors, "actuators": [each.name for each in seat.spec.actuators]}


def _overview(file: str, setup: Setup, layout: Layout, is_experiment: bool) -> str:
    task, experiment = setup.task.spec, setup.experiment
    steps = f", and at most {task.max_steps} ticks an episode" if task.max_steps else ""
    size = f"{len(layout.variables)} variables, {task.dt:g} s a tick{steps}"
    lines = [f"{file} is valid.", "", f"Task {task.name}: {size}."]
    lines += [f"  {' '.join(task.description.split())}"] if task.description else []
    if (setup.task.found or {}).get("repeats") is False:
        lines.append("  It does not repeat itself for a seed, so a run records what it returns.")
    lines += [f"  Goals: {in_words(task.goals)}."] if task.goals else []
    lines += [f"  Measures: {in_words(names)}."] if (names := measure_names([setup])) else []
    if is_experiment:
        stops = [f"{limit:.15g} {unit}" for unit, limit in experiment.stop.limits.items()]
        if experiment.phases and experiment.phases.test_episodes:
            stops.append(f"{experiment.phases.test_episodes} test episodes")
        ending = f"stops after {in_words(stops, joiner='or')}" if stops else "has no stop"
        lines.append(
            f"The clock is {experiment.clock.mode}, the seed {experiment.seed}; it {ending}."
        )
    for agent, seat in zip(experiment.agents, layout.seats, strict=True):
        source = agent.function or ("a command" if agent.command else "external")
        source = "a ROS 2 node" if agent.topics else source
        lines.append(
            f"{agent.marked(f'{agent.name} ({source})')}:" if is_experiment else f"{agent.name}:"
        )
        names = [
            f"{s.name} (later)" if s.name in seat.hidden else s.name for s in seat.spec.sensors
        ]
        names += [f"{image.name} (an array of {image.shape})" for image in seat.spec.images]
        lines.append(f"  senses {'an image' if seat.spec.image else in_words(names)}")
        actuators = (f"{each.name} ({describe_values(each)})" for each in seat.spec.actuators)
        lines.append(f"  moves {in_words(actuators)}")
        if rule := seat.spec.chunks:
            way = "waits while it thinks" if rule.wait else "plays on while it thinks"
            lines.append(f"  plans a chunk of actions every {rule.every} ticks, and {way}")
    return "\n".join(lines)


def _draw(layout: Layout, path: Path) -> None:
    if len(causal_graph.causes(layout)) > causal_graph.MOST_DRAWN:
        raise InputError(
            f"a picture holds {causal_graph.MOST_DRAWN} variables; --json lists them all"
        )
    try:
        causal_graph.draw(layout, path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot draw it: {error}") from None
