"""Refuse an agent that could not start, before any trial is spent on it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

from agent_sdk import loading
from model_node.env import AgentEnv
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from sage_core.errors import ConfigError, InputError, RunOver, under
from sage_core.setup import Setup
from sage_eval.batch.access_log import is_users_code


def check_agents(setup: Setup, try_them: bool = True) -> None:
    """Load each agent, and check the names of its parameters. It raises a ConfigError.

    With `try_them`, a built-in agent that plays alone is also run as far as its first reset, where
    it has checked its parameters' values and the task's spaces. A user's own is never run here.
    """
    agents = setup.experiment.agents
    loading.check_agents(setup)
    for index, agent in enumerate(agents):
        with under("agents", index):
            if agent.use:
                with temporary_imports(setup.base):
                    function = loading.load_agent(agent.use, agent.params, setup.base)
                if try_them and len(agents) == 1 and function.__module__.startswith("agent_sdk."):
                    _start(function, setup)


def _start(function: loading.AgentFunction, setup: Setup) -> None:
    params = setup.experiment.agents[0].params
    simulation = Simulation(CheckedSetup(setup), setup.experiment.seed)
    simulation.over = "this is only a check"
    try:
        with AgentEnv(simulation) as env, suppress(RunOver):
            function(env, **params)
    except InputError as error:
        named = [("params", key) for key in params if str(error).startswith(f"{key} ")]
        raise ConfigError(str(error), named[0] if named else ("use",)) from None


@contextmanager
def temporary_imports(folder: Path) -> Iterator[None]:
    """Forget afterwards the modules that were imported from `folder`, or from beside a user's file.

    So two agents can each have a neighbour called `network.py`, and a task that reads its data on
    being imported reads it again the next time.
    """
    path, modules, wrote_bytecode = sys.path[:], set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit as error:
        raise ConfigError(f"importing it calls exit({error.code!r})", ("use",)) from None
    finally:
        added = {Path(entry) for entry in sys.path if entry not in path}
        added.add(folder.resolve())
        for name in set(sys.modules) - modules:
            file = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "-")
            top = name.partition(".")[0]
            if is_users_code(str(file)) and any(
                file.parent == each or each / top in file.parents for each in added
            ):
                del sys.modules[name]
        sys.path[:], sys.dont_write_bytecode = path, wrote_bytecode
