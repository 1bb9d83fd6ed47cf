"""Refuse an agent that could not start, before any trial is spent on it."""

from contextlib import suppress

from agent_sdk import loading
from model_node.env import AgentEnv
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from sage_core.errors import ConfigError, InputError, RunOver, under
from sage_core.setup import Setup
from sage_eval.node_check import check_nodes_can_be_copied
from sage_eval.policy_check import check_policies
from sage_eval.temporary_imports import temporary_imports


def check_agents(setup: Setup, try_them: bool = True) -> list[str]:
    """Load each agent, and check the names of its parameters. It raises a ConfigError.

    With `try_them`, a built-in agent that plays alone is also run as far as its first reset, where
    it has checked its parameters' values and the task's spaces. A user's own is never run here,
    but a policy is tried on one observation. Returns what its user should be told.
    """
    agents = setup.experiment.agents
    loading.check_agents(setup)
    check_nodes_can_be_copied(setup)
    for index, agent in enumerate(agents):
        with under("agents", index):
            if agent.use:
                with temporary_imports(setup.base):
                    function = loading.load_agent(agent.use, agent.params, setup.base)
                if try_them and len(agents) == 1 and function.__module__.startswith("agent_sdk."):
                    _start(function, setup)
    return check_policies(setup) if try_them else []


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
