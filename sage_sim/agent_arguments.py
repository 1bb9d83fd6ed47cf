"""What the commands that test an agent share: naming it, and bounding their time."""

import re
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from sage_core.document import Document
from sage_core.errors import ConfigError, InputError
from sage_core.schema.experiment import Agent
from sage_core.schema.policy import is_model_file, is_server
from sage_core.schema.quantities import seconds


class _Duration(click.ParamType):
    name = "TIME"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        whole = re.fullmatch(r"(\d+ ?h)? ?(\d+ ?m(?:in)?)? ?(\d+ ?s)?", str(value))
        parts = [part for part in whole.groups() if part] if whole else []
        try:
            return sum(map(seconds, parts or [value]))
        except ConfigError:
            self.fail(f'"{value}" is not a time such as 90s, 10m or 1h30m', param, ctx)


DURATION = _Duration()
workers_option = click.option(
    "--workers", "-j", type=click.IntRange(1, 4096), help="Local processes. One a core by default."
)
files_option = click.option(
    "--files", multiple=True, metavar="PATH", help="Data to watch, and to send to a cluster."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."
)


def read_agents(arguments: Sequence[str]) -> list[Agent]:
    """Each is what `use:` takes, or a whole agent in YAML: `{use: q-learning, params: {...}}`."""
    return named_apart([_read_agent(argument.strip()) for argument in arguments])


def named_apart(agents: list[Agent]) -> list[Agent]:
    names = [agent.name for agent in agents]
    if repeated := [name for name in names if names.count(name) > 1]:
        hint = "Name each, as in '{name: first, use: ...}'."
        raise InputError(f'two agents are called "{repeated[0]}". {hint}')
    return agents


def folder_name(*words: str) -> str:
    return re.sub(r"\W+", "-", " ".join(words)).strip("-")[:120]


@contextmanager
def stoppable() -> Iterator[None]:
    """A job scheduler's time limit stops the work as tidily as Ctrl-C does."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _read_agent(argument: str) -> Agent:
    if argument.startswith("{"):
        agent = Document(argument, "agent").parse(Agent)
    elif argument.endswith(".py"):
        raise InputError(f"name the function too, as in {argument}:train")
    else:
        is_policy = is_model_file(argument) or is_server(argument)
        agent = Agent(policy=argument) if is_policy else Agent(use=argument)
    if agent.external or agent.teaches:
        raise InputError(
            "the agent must be a learner that can be started: give use, policy or command"
        )
    if "name" in agent.model_fields_set:
        return agent
    name = Path(agent.function or (agent.command or [""])[-1]).name[-100:]
    return agent.model_copy(update={"name": name or "agent"})
