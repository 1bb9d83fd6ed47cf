"""Flags that several commands share, and the experiment that they describe."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
from click.core import ParameterSource

from model_node.loading.experiments import Sources, load
from sage_core.document import Document
from sage_core.errors import ConfigError, InputError
from sage_core.schema.entry import TaskChoice
from sage_core.schema.experiment import Agent, ClockMode
from sage_core.schema.policy import Chunks
from sage_core.setup import Setup

_WITH_USE = ("params", "chunks", "privileged", "step_cost")
Command = TypeVar("Command", bound=Callable[..., Any])


class _Speed(click.ParamType):
    name = "X"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        speed: float = click.FLOAT.convert(value, param, ctx)
        if not (math.isfinite(speed) and speed > 0):
            self.fail(f"{value} is not a number above 0", param, ctx)
        return speed


SPEED = _Speed()
PATH = click.Path(path_type=Path)
CLOCK = click.Choice(get_args(ClockMode))
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
normalize_option = click.option(
    "--normalize", metavar="FILE", help="The policy's VecNormalize statistics, or false for none."
)
chunks_option = click.option(
    "--chunks",
    metavar="N",
    callback=lambda context, flag, text: (
        None if text is None else Document(text, "--chunks").parse(Chunks)
    ),
    help="Plan a chunk of actions every N ticks; or '{every: N, wait: true}'.",
)


def experiment_options(command: Command) -> Command:
    """FILE, and the --clock, --speed and --seed that override it."""
    for decorate in (
        click.option("--seed", type=click.IntRange(0), metavar="N", help="Override the seed."),
        click.option("--speed", type=SPEED, help="Times the wall clock, in real time."),
        click.option("--clock", type=CLOCK, help="Override the clock's mode."),
        click.argument("file"),
    ):
        command = decorate(command)
    return command


def warn_no_effect(flag: str, where: str) -> None:
    """Version 0.1.0 accepted these flags, so they are not refused."""
    click.echo(f"Warning: {flag} has no effect {where}.", err=True)


def is_typed(parameter: str) -> bool:
    """Whether it came from the command line, and not from the environment."""
    source = click.get_current_context().get_parameter_source(parameter)
    return source is ParameterSource.COMMANDLINE


def load_experiment(
    file: str, clock: str | None, speed: float | None, seed: int | None
) -> tuple[Setup, Sources]:
    setup, sources = load(file)
    setup = with_clock(setup, clock, speed)
    return (setup if seed is None else setup.changed(seed=seed)), sources


def read_task(argument: str) -> TaskChoice:
    """A name, a path, or `{name: ..., params: ...}`."""
    if argument.lstrip().startswith("{"):
        return Document(argument, "task").parse(TaskChoice)
    return TaskChoice(name=argument)


def with_clock(setup: Setup, clock: str | None, speed: float | None) -> Setup:
    given = {key: value for key, value in (("mode", clock), ("speed", speed)) if value is not None}
    changed = setup.experiment.clock.model_copy(update=given)
    if speed is not None and changed.mode == "lockstep":
        warn_no_effect("--speed", "on the pace of the lockstep clock")
    return setup.changed(clock=changed)


def with_agent(agents: tuple[Agent, ...], use: str) -> tuple[Agent, ...]:
    """Every learner played by `use`, which is found from the working folder.

    A learner that already names `use` keeps the keys that go with it.
    """
    from agent_sdk.loading import locate_agent  # numpy and Gymnasium are slow to import

    try:
        located = locate_agent(use, Path())
    except ConfigError as problem:
        raise InputError(f"--agent: {problem}") from None
    keys: dict[str, Any] = {"use": located if ":" in use else use, "params": {}}
    keys |= {"command": None, "external": False}
    return tuple(
        agent
        if agent.teaches
        else agent.started_by(**keys | (_own(agent, *_WITH_USE) if agent.use == use else {}))
        for agent in agents
    )


def with_policy(agents: tuple[Agent, ...], policy: str, normalize: str | None) -> tuple[Agent, ...]:
    """Every learner played by `policy`, which is found from the working folder.

    A learner keeps its `inputs` and `chunks`, and its parameters if it already names that policy.
    """
    given = Agent.parse({"policy": policy, "normalize": normalize})
    given = given.moved(lambda file: os.path.abspath(os.path.expanduser(file)))
    keys = {"policy": given.policy, "normalize": given.normalize}
    return tuple(
        agent
        if agent.teaches
        else agent.started_by(
            **keys,
            **_own(agent, "chunks"),
            inputs=agent.inputs,
            params=agent.params if agent.policy == policy else {},
        )
        for agent in agents
    )


def with_outside_learners(agents: tuple[Agent, ...]) -> tuple[Agent, ...]:
    """Every learner's seat left for an agent that someone else starts."""
    keys: dict[str, Any] = {"use": None, "params": {}, "command": None, "external": True}
    return tuple(
        agent if agent.teaches else agent.started_by(**keys, **_own(agent, "chunks"))
        for agent in agents
    )


def with_chunks(agents: tuple[Agent, ...], chunks: Chunks) -> tuple[Agent, ...]:
    """Every learner with these `chunks`."""
    return tuple(a if a.teaches else a.model_copy(update={"chunks": chunks}) for a in agents)


def _own(agent: Agent, *keys: str) -> dict[str, Any]:
    return {key: getattr(agent, key) for key in keys if key in agent.model_fields_set}
