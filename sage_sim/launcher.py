"""Start a run's nodes, as processes or as threads, and tell the user how it went."""

import atexit
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from controller_node import run_folder
from controller_node.processes import NodeProcess
from controller_node.summary_builder import blank_summary
from controller_node.supervisor import Supervisor, process_ids
from controller_node.threads import a_node_is_still_running
from sage_core.control_messages import Watch
from sage_core.ending import exit_status
from sage_core.errors import RunError, counted, printable
from sage_core.measure_totals import measures_in_words
from sage_core.schema.entry import Entry
from sage_core.schema.experiment import Agent
from sage_core.setup import SETUP_FILE, Setup
from sage_core.stop_signal import StopSignal
from sage_core.summary import EventSummary, Summary
from sage_sim.addresses import Addresses
from sage_sim.output import output_was_lost, survive_closed_output
from sage_sim.ros_arguments import ros_tail

if TYPE_CHECKING:
    from model_node.node import Prelude

# Our own nodes do no heavy arithmetic, and idle BLAS threads would only spin.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
# Gives the Controller's process its Watch, as JSON.
WATCH_VARIABLE = "SAGE_WATCH"


def run_as_processes(
    setup: Setup,
    folder: Path,
    transport: str,
    addresses: Addresses,
    dashboard: str | None,
    stdout_to_stderr: bool,
    watch: Watch | None = None,
) -> Summary:
    """Keys go to the nodes in their environments, which other users cannot read."""
    stop_signal = StopSignal().watch_signals()
    file = str(folder / SETUP_FILE)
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
            agent_command(agent, setup) + (ros if agent.function else []),
            {"SAGE_ADDRESS": addresses.to_agents, "SAGE_AGENT": agent.name},
            stdout_to_stderr,
            is_program=agent.is_program,
        )
        for agent in everyone
        if not agent.external
    }
    others = json.dumps(process_ids(nodes, list(started.values())))
    own = {"SAGE_CONTROL": addresses.control, run_folder.PIDS_VARIABLE: others}
    own[WATCH_VARIABLE] = msgspec.json.encode(watch).decode()
    nodes["controller"] = NodeProcess("controller", controller, _ONE_THREAD | own, stdout_to_stderr)
    supervisor = Supervisor(folder, nodes, list(started.values()), everyone)
    return supervisor.watch(stop_signal, blank_summary(setup, transport, folder))


def run_as_threads(
    setup: Setup,
    folder: Path,
    stdout_to_stderr: bool,
    prelude: "Prelude | None" = None,
    schedule: Sequence[Entry] | None = None,
    watch: Watch | None = None,
) -> Summary:
    """A fork's `prelude` replays its past, and its `schedule` is what that has not armed."""
    # The supervisor of processes needs none of these.
    from sage_eval.in_process import run_in_process
    from view_node import node as view
    from view_node.feed import Feed

    stop_signal = StopSignal().watch_signals()

    survive_closed_output()
    folder = folder.resolve()  # An agent may change the working folder.

    def show(address: str) -> None:
        with closing(Feed(address)) as feed:
            view.serve(feed, StopSignal(), folder / run_folder.PLOT)

    with redirect_stdout(sys.stderr if stdout_to_stderr else sys.stdout):
        summary = run_in_process(setup, folder, stop_signal, show, prelude, schedule, watch=watch)
    if a_node_is_still_running():
        # Python's usual exit aborts if such a thread is within C++ code, such as PyTorch's.
        atexit.register(os._exit, exit_status(summary.status, setup.experiment.has_end))
    return summary


def agent_command(agent: Agent, setup: Setup) -> list[str]:
    """The words after `sage-sim` that start this agent."""
    if agent.topics:
        words = ["agent", "--folder", setup.folder, "--topics", json.dumps(agent.topics.plain())]
        return [*words, "--program", "--", *agent.command] if agent.command else words
    if agent.command:
        return ["agent", "--folder", setup.folder, "--program", "--", *agent.command]
    params = json.dumps(agent.params, ensure_ascii=False)
    words = ["agent", "--folder", setup.folder, "--params", params]
    if not agent.policy:
        return [*words, "--", agent.use or ""]
    if agent.inputs is not None:
        words += ["--inputs", json.dumps(agent.inputs, ensure_ascii=False)]
    if agent.normalize is not None:
        words += [f"--normalize={agent.normalize}"]
    return [*words, f"--policy={agent.policy}"]


def report(summary: Summary, setup: Setup, folder: Path, as_json: bool) -> int:
    """Print the outcome, and return the exit status."""
    for warning in (*_warnings(summary), *_privileges(setup)):
        click.echo(warning, err=True)
    if as_json:
        click.echo(json.dumps(summary.plain()))
    else:
        mean = "undefined" if summary.mean_return is None else f"{summary.mean_return:.4g}"
        totals = f"{counted(summary.episodes, 'episode')}, {counted(summary.ticks, 'tick')}"
        click.echo(f"{totals} in {summary.wall_seconds:.1f} s. Mean return {mean}.")
        if summary.measures:
            click.echo(f"Measures: {measures_in_words(summary.measures)}.")
        for name, agent in summary.agents.items():
            if agent.chunks:
                share = f"{agent.no_action_share or 0:.1%} of the ticks had no action ready"
                click.echo(f"{name}: {agent.chunks:,} chunks; {share}.")
    if summary.trouble:
        click.echo(f"Trouble: {'; '.join(summary.trouble.phrases())}.", err=as_json)
    for line in _failed_entries(summary):
        click.echo(line, err=as_json)
    if not as_json:
        click.echo(f"Results: {folder}")
        if Path(summary.folder, run_folder.PLOT).exists():
            click.echo(f"Plot: {folder / run_folder.PLOT}")
    if as_json and output_was_lost():
        raise RunError(f"cannot write the summary to standard output. It is in {folder}.")
    return exit_status(summary.status, setup.experiment.has_end)


def _warnings(summary: Summary) -> Iterator[str]:
    if summary.cut_short:
        yield f"The run was cut short: {summary.reason}"
    if not summary.held_rate:
        yield (
            f"The world did not hold its rate: {summary.late_ticks} ticks came a whole period "
            f"late, and p99 lateness was {summary.lateness_ms['p99']:g} ms."
        )
    reports = {event.text: event for event in reversed(summary.events) if event.kind == "server"}
    for event in sorted(reports.values(), key=lambda event: event.tick)[:5]:
        yield f"In episode {event.episode}, {event.text}"
    for event in summary.events:
        if event.kind == "unrepeatable":
            yield f'This run cannot be repeated exactly, because of "{event.agent}": {event.text}.'


def _privileges(setup: Setup) -> Iterator[str]:
    if setup.task.spec.facts.get("privileged"):
        yield "The agents were privileged: they sensed what others cannot."
    for agent in setup.experiment.privileged_agents:
        yield f"{agent.name} was privileged: it could search a copy of the true world."


def _failed_entries(summary: Summary) -> Iterator[str]:
    """An entry that repeats is quoted once."""
    first: dict[tuple[str, str], EventSummary] = {}
    for event in summary.failed_entries:
        first.setdefault((event.kind, event.text), event)
    for (kind, text), event in first.items():
        line = " ".join(part for part in text.split() if part.strip("^"))
        refused = ", refused" if kind == "refused" else ""
        yield printable(f"  In episode {event.episode}{refused}: {line}")
