"""Find the function that `use:` or `policy:` names, and run it as an agent."""

import copy
import importlib.util
import inspect
import os
import random
import re
import shutil
import symtable
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np

from agent_sdk import agents, task_agents
from agent_sdk.policies.player import PolicyPlayer, policy_files
from sage_core.errors import ConfigError, InputError, RunError, RunOver, require, suggestion, under
from sage_core.posix import require_posix
from sage_core.schema.experiment import Agent
from sage_core.schema.policy import is_model_file
from sage_core.seat_env import SeatEnv
from sage_core.setup import Setup
from sage_core.user_code import (
    check_keywords,
    is_code_file,
    load_function,
    search_from,
    their_traceback,
)

AgentFunction = Callable[..., Any]


def named_agents() -> dict[str, str]:
    """The built-in agents, and those that other packages have registered."""
    plugged = {point.name: point.value for point in entry_points(group="sage_sim.agents")}
    return plugged | agents.BUILT_IN | task_agents.BUILT_IN


def locate_agent(use: str, folder: Path) -> str:
    """`use` as `module:function` or `/path/file.py:function`. This runs none of the user's code."""
    with under("use"):
        if ":" not in use:
            known = agents.BUILT_IN.get(use) or named_agents().get(use)
            if known is None:
                raise ConfigError(f'there is no agent "{use}"', hint=_hint_for_unknown(use))
            return known
        where, _, function = use.rpartition(":")
        if not is_code_file(where):
            return use
        path = folder / os.path.expanduser(where)
        if not path.is_file():
            raise ConfigError(f"there is no file {path}")
        if path.suffix == ".py":
            _check_source(path, function)
        return f"{path.resolve()}:{function}"


def _hint_for_unknown(use: str) -> str:
    if use.endswith(".py"):
        return f"Name its function too, as in {use}:train."
    if is_model_file(use):
        return "Give a trained model as --policy, or under policy."
    built_in = suggestion(use, named_agents(), "The built-in agents are")
    return f"{built_in} Your own is file.py:function or module:function."


def _check_source(path: Path, function: str) -> None:
    try:
        source = importlib.util.decode_source(path.read_bytes())
        names = symtable.symtable(source, str(path), "exec").get_identifiers()
    except (SyntaxError, ValueError, OSError) as error:
        raise ConfigError(f"cannot load {path}: {error}") from None
    if function not in names and "import *" not in source:
        own = re.findall(r"^def (\w+)", source, re.MULTILINE)
        hint = suggestion(function, own, "Its functions are")
        raise ConfigError(f'{path} has no function "{function}"', hint=hint)


def check_agents(setup: Setup) -> None:
    """Refuse an agent that cannot start, as far as that shows without running it."""
    for number, agent in enumerate(setup.experiment.agents):
        with under("agents", number):
            if agent.command:
                _check_command(agent.command[0], command_folder(agent, setup.base))
            elif agent.policy:
                policy_files(agent, setup.base)
            elif agent.use and ":" not in agent.use:
                load_agent(agent.use, agent.params, setup.base)
            elif agent.use and not locate_agent(agent.use, setup.base).startswith("/"):
                package = agent.use.partition(":")[0].partition(".")[0]
                places = [*sys.path, str(setup.base), os.getcwd()]
                found = package and (PathFinder.find_spec(package, places) or _installed(package))
                if not found:
                    raise ConfigError(f'there is no module "{package}"', ("use",))


def _check_command(program: str, folder: Path) -> None:
    if not folder.is_dir():
        raise ConfigError(f"there is no folder {folder}", ("topics", "folder"))
    if not shutil.which(str(folder / program) if "/" in program else program):
        raise ConfigError(f'there is no program "{program}"', ("command",), program)


def command_folder(agent: Agent, folder: Path) -> Path:
    """Where its command runs, if the experiment's paths start from `folder`."""
    return folder / os.path.expanduser(agent.topics.folder) if agent.topics else folder


def _installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def load_agent(use: str, params: Mapping[str, Any], folder: Path) -> AgentFunction:
    """Import it, and check its parameters. A ConfigError's path starts at the agent's keys."""
    reference = locate_agent(use, folder)
    if ":" in use:
        search_from(folder)
    with under("use"):
        function = load_function(reference)
        try:
            inspect.signature(function).bind_partial("env")
        except TypeError:
            hint = "An agent is given its environment, as in def train(env)."
            raise ConfigError(f"{use} takes no argument", hint=hint) from None
    check_keywords(function, params, use, positional=1)
    return function


def agent_function(agent: Agent, folder: Path) -> Callable[[SeatEnv], object]:
    """What plays an agent with `use`, `policy` or `topics`."""
    if agent.topics:
        require_posix("an agent with topics")
        require("rclpy", "ros2")
        from agent_sdk.ros_nodes.player import NodePlayer

        return NodePlayer(agent, command_folder(agent, folder))
    if agent.policy:
        return PolicyPlayer(agent, folder)
    function = load_agent(agent.use or "", agent.params, folder)
    return partial(function, **copy.deepcopy(agent.params))


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def run_agent(function: Callable[[SeatEnv], object], env: SeatEnv) -> None:
    """Returns when the agent does, or the run is over. Global generators get the agent's seed.

    The agent's own exception becomes a RunError that holds the agent's part of the traceback.
    """
    seed_global_generators(env.agent_seed)
    name = env.seat.name
    try:
        function(env)
    except RunOver:
        pass
    except SystemExit as error:
        if error.code:
            raise RunError(f'the agent "{name}" exited with: {error.code}') from None
    except RunError:
        raise
    except InputError as error:
        raise RunError(f'the agent "{name}" cannot go on: {error}') from error
    except Exception as error:
        trace = their_traceback(error)
        if isinstance(error, TypeError) and type(env).__name__ in str(error):
            trace += "\nAn agent gets the environment. To get an observation, give it as "
            trace += "--policy, or under policy."
        raise RunError(f'the agent "{name}" raised an exception:\n{trace}') from error
