"""Start a run's nodes, as processes or as threads, and tell the user how it went."""

import atexit
import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from controller_node import run_folder
from controller_node.processes import NodeProcess
from controller_node.summary import Summary
from controller_node.supervisor import Supervisor, process_ids
from sage_core.schema.entry import Entry
from sage_core.schema.experiment import Agent
from sage_core.setup import Setup
from sage_core.stop_signal import StopSignal
from sage_sim.addresses import Addresses
from sage_sim.ros_arguments import ros_tail

if TYPE_CHECKING:
    from model_node.simulation.simulation import Simulation

# Our own nodes do no heavy arithmetic, and idle BLAS threads would only spin.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


def run_as_processes(
    setup: Setup,
    folder: Path,
    transport: str,
    addresses: Addresses,
    dashboard: str | None,
    stdout_to_stderr: bool,
) -> dict[str, Any]:
    """Keys go to the nodes in their environments, which other users cannot read."""
    stop_signal = StopSignal().watch_signals()
    file = str(folder / run_folder.SETUP)
    client = _ONE_THREAD | {"SAGE_CONTROL": addresses.to_control}
    ros = ros_tail(sys.argv)
    view = ["view", "--plot", str(folder / run_folder.PLOT)]
    view += ["--dashboard", dashboard] if dashboard else []
    view += ros
    controller = ["controller", file, "--out", str(folder), "--views", "1", *ros]
    nodes = {
        "model": NodeProcess(
            "model",
            ["model", file, *ros],
            client | {"SAGE_LISTEN": addresses.agents},
            stdout_to_stderr,
        ),
        "view": NodeProcess("view", view, client, stdout_to_stderr),
    }
    everyone = setup.experiment.agents
    started = {
        agent.name: NodeProcess(
            agent.name,
            agent_command(agent, setup) + (ros if agent.use else []),
            {"SAGE_ADDRESS": addresses.to_agents, "SAGE_AGENT": agent.name},
            stdout_to_stderr,
            is_program=agent.command is not None,
        )
        for agent in everyone
        if not agent.external
    }
    others = json.dumps(process_ids(nodes, list(started.values())))
    own = {"SAGE_CONTROL": addresses.control, run_folder.PIDS_VARIABLE: others}
    nodes["controller"] = NodeProcess("controller", controller, _ONE_THREAD | own, stdout_to_stderr)
    learners = [agent for agent in everyone if not agent.teaches]
    deciding = [] if any(a.external for a in learners) else [started[a.name] for a in learners]
    supervisor = Supervisor(folder, nodes, list(started.values()), deciding)
    return supervisor.watch(stop_signal, Summary(setup, transport, str(folder.resolve())).plain())


def run_as_threads(
    setup: Setup,
    folder: Path,
    stdout_to_stderr: bool,
    prelude: "Callable[[Simulation], None] | None" = None,
    schedule: Sequence[Entry] | None = None,
) -> dict[str, Any]:
    """A fork's `prelude` replays its past, and its `schedule` is what that has not armed."""
    # The supervisor of processes needs none of these.
    from sage_eval.in_process import a_node_is_still_running, run_in_process
    from view_node import node as view
    from view_node.feed import Feed

    stop_signal = StopSignal().watch_signals()

    def show(address: str) -> None:
        with closing(Feed(address)) as feed:
            view.serve(feed, StopSignal(), folder / run_folder.PLOT)

    with redirect_stdout(sys.stderr if stdout_to_stderr else sys.stdout):
        summary = run_in_process(setup, folder, stop_signal, show, prelude, schedule)
    if a_node_is_still_running():
        # Python's usual exit aborts if such a thread is within C++ code, such as PyTorch's.
        atexit.register(os._exit, _exit_status(summary, setup))
    return summary


def agent_command(agent: Agent, setup: Setup) -> list[str]:
    """The words after `sage-sim` that start this agent."""
    if agent.command:
        return ["agent", "--folder", setup.folder, "--program", "--", *agent.command]
    params = json.dumps(agent.params, ensure_ascii=False)
    return ["agent", "--folder", setup.folder, "--params", params, "--", agent.use or ""]


def report(summary: dict[str, Any], setup: Setup, folder: Path, as_json: bool) -> int:
    """Print the outcome, and return the exit status."""
    with suppress(OSError):
        if summary["status"] != "complete":
            click.echo(f"The run was cut short: {summary['reason']}", err=True)
        if not summary["held_rate"]:
            late, p99 = summary["late_ticks"], summary["lateness_ms"]["p99"]
            warning = f"The world did not hold its rate: {late} ticks came a whole period late"
            click.echo(f"{warning}, and p99 lateness was {p99:g} ms.", err=True)
        if summary.get("privileged"):
            click.echo("The agents were privileged: they sensed what others cannot.", err=True)
        if as_json:
            click.echo(json.dumps(summary))
        else:
            mean = summary["mean_return"]
            click.echo(
                f"{summary['episodes']} episodes, {summary['ticks']} ticks in "
                f"{summary['wall_seconds']:.1f} s. Mean return "
                f"{'undefined' if mean is None else format(mean, '.4g')}.\nResults: {folder}"
            )
            if (folder / run_folder.PLOT).exists():
                click.echo(f"Plot: {folder / run_folder.PLOT}")
    return _exit_status(summary, setup)


def _exit_status(summary: dict[str, Any], setup: Setup) -> int:
    status = summary["status"]
    return int(status == "failed" or (status == "interrupted" and setup.experiment.has_end))
