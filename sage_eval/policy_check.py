"""Refuse a policy that does not fit its task, before the run."""

from contextlib import closing

from agent_sdk.policies.player import PolicyPlayer
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.layout import seat_spec
from model_node.simulation.observation import native_engine, observe
from model_node.simulation.simulation import Simulation
from sage_core.errors import under
from sage_core.setup import Setup
from sage_core.variable_names import title_of
from sage_eval.node_check import check_nodes
from sage_eval.temporary_imports import temporary_imports


def check_policies(setup: Setup) -> list[str]:
    """Try each on the task's first observation. Returns what their user should be told.

    A ROS node's topics are checked too.
    """
    check_nodes(setup)
    if not any(agent.policy for agent in setup.experiment.agents):
        return []
    checked, notices = CheckedSetup(setup), list[str]()
    engines = checked.new_engines().without_plant()
    with closing(Simulation(checked, setup.experiment.seed, [], engines=engines)) as simulation:
        simulation.begin_episode()
        for seat, agent in zip(simulation.seats, checked.agents, strict=True):
            if not agent.policy:
                continue
            spec = seat_spec(checked, seat, everything=False)
            masks = native_engine(simulation).action_masks() if seat.slots.native else None
            hidden = checked.laws.groups.keys() - {title_of(name) for name in seat.visible}
            with under("agents", seat.number), temporary_imports(setup.base):
                player = PolicyPlayer(agent, setup.base)
                notices += player.check(spec, observe(simulation, seat), masks, hidden)
    return notices
