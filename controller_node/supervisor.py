"""Watch a run's nodes, end them together by the rule of `sage_core.ending`, and sum the run up."""

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from controller_node import run_folder
from controller_node.supervised import Exit, SupervisedNode
from sage_core import ending
from sage_core.control_messages import Stop
from sage_core.countdown import Countdown
from sage_core.episode_totals import match_rows
from sage_core.schema.experiment import Agent
from sage_core.stop_signal import StopSignal
from sage_core.summary import Summary, read_summary, write_summary

_POLL_SECONDS = 0.05
_MEASURE_SECONDS = 0.5


class Supervisor:
    """The owner of a run's nodes: "model", "controller" and perhaps "view", and its `agents`.

    `seats` are all the experiment's agents, including those that the run does not start.
    """

    def __init__(
        self,
        folder: Path,
        nodes: Mapping[str, SupervisedNode],
        agents: Sequence[SupervisedNode],
        seats: Sequence[Agent],
    ) -> None:
        self._folder, self._nodes, self._agents = folder, nodes, agents
        self._everyone = [*nodes.values(), *agents]
        self._learners = {seat.name for seat in seats if not seat.teaches}
        self._exited: set[SupervisedNode] = set()
        self._requested: Stop | None = None
        self._failure: Stop | None = None
        self._closing = Countdown(ending.CLOSING_SECONDS)

    def watch(self, stop_signal: StopSignal, blank: Summary) -> Summary:
        """Returns the summary once no node is left. `blank` stands in if none was written."""
        try:
            self._wait_for_controller(stop_signal)
            outcome = self._outcome(self._written_summary(blank))
            self._wait_for_others(outcome, stop_signal)
            if outcome.status == "complete":
                self._inspect()
        finally:
            for node in self._everyone:
                node.kill()
            run_folder.remove_live_files(self._folder)
        if self._failure:
            outcome = ending.prevailing(outcome, self._failure)
        return self._complete(self._written_summary(blank), outcome)

    def _wait_for_controller(self, stop_signal: StopSignal) -> None:
        next_measure = 0.0
        while self._nodes["controller"].poll() is None:
            if ending.is_cut_short(self._requested) and self._closing.expired():
                return
            if time.monotonic() >= next_measure:
                next_measure = time.monotonic() + _MEASURE_SECONDS
                for agent in self._agents:
                    agent.measure()
            if stop_signal.stop:
                self._request(stop_signal.stop)
            else:
                self._inspect()
            time.sleep(_POLL_SECONDS)

    def _wait_for_others(self, outcome: Stop, stop_signal: StopSignal) -> None:
        others = [node for node in self._everyone if node is not self._nodes["controller"]]
        if ending.is_cut_short(outcome):
            for node in others:
                node.ask_to_stop(outcome)
                node.resume()
        grace = Countdown(ending.GRACE_SECONDS[outcome.status])
        plot, view = Countdown(ending.PLOT_SECONDS), self._nodes.get("view")
        earlier_signal = stop_signal.stop
        while stop_signal.stop is earlier_signal and any(
            node.poll() is None and not (plot if node is view else grace).expired()
            for node in others
        ):
            time.sleep(_POLL_SECONDS / 5)

    def _inspect(self) -> None:
        """Act on each node that has ended since the last look."""
        view = self._nodes.get("view")
        if view and (end := self._new_exit(view)) and end.status:
            print(f"{end.describe('The View')}. The run goes on.", file=sys.stderr)
        if (end := self._new_exit(self._nodes["model"])) and end.status:
            stop = Stop("failed", end.describe("the Model"))
            self._request(stop)
            if end != Exit(1):  # With that, it has told the Controller why.
                self._failure = self._failure or stop
        for agent in self._agents:
            if (end := self._new_exit(agent)) and end.status:
                self._note_failed_agent(agent, end)
        if not self._has_learners():
            self._request(ending.AGENTS_FINISHED)

    def _note_failed_agent(self, agent: SupervisedNode, end: Exit) -> None:
        stop = Stop("failed", end.describe(f'the agent "{agent.name}"'))
        killed = end.status < 0
        if killed or not agent.is_program:
            self._failure = self._failure or stop
        if killed and self._has_learners():
            name = f'The agent "{agent.name}"'
            print(f"{end.describe(name)}. The run goes on.", file=sys.stderr)
        else:
            self._request(stop)

    def _has_learners(self) -> bool:
        """One that the run did not start may always come."""
        gone = {agent.name for agent in self._agents if agent in self._exited}
        return not self._learners <= gone

    def _new_exit(self, node: SupervisedNode) -> Exit | None:
        if node in self._exited or (end := node.poll()) is None:
            return None
        self._exited.add(node)
        return end

    def _request(self, stop: Stop) -> None:
        stop = ending.prevailing(self._requested, stop)
        if stop == self._requested:
            return
        self._requested = stop
        self._nodes["controller"].ask_to_stop(stop)
        if ending.is_cut_short(stop):
            self._closing.restart()
            self._nodes["controller"].resume()
            self._nodes["model"].resume()

    def _written_summary(self, blank: Summary) -> Summary:
        try:
            return read_summary(self._folder)
        except (OSError, ValueError):
            return blank

    def _outcome(self, written: Summary) -> Stop:
        end = self._nodes["controller"].poll()
        died = Stop("failed", end.describe("the Controller")) if end else ending.CONTROLLER_LOST
        outcome = Stop(written.status, written.reason)
        if outcome.status == "running" or outcome == ending.CONTROLLER_LOST:
            return ending.prevailing(self._requested, died)
        return outcome

    def _complete(self, summary: Summary, outcome: Stop) -> Summary:
        summary.end(outcome.status, outcome.reason)
        match_rows(summary, self._folder)
        summary.pids = process_ids(self._nodes, self._agents)
        for agent in self._agents:
            usage, figures = agent.measure(), summary.agents[agent.name]
            if usage.cpu_seconds is not None:
                figures.cpu_seconds = round(usage.cpu_seconds, 3)
            if usage.peak_bytes is not None:
                figures.peak_memory_mb = round(usage.peak_bytes / 1e6, 1)
        with suppress(OSError):
            write_summary(self._folder, summary)
        return summary


def process_ids(
    nodes: Mapping[str, SupervisedNode], agents: Sequence[SupervisedNode]
) -> dict[str, int]:
    """By node name. An agent's is its own name, unless a node has that."""
    named = {
        f"agent {a.name}" if a.name in ("model", "controller", "view") else a.name: a.pid
        for a in agents
    }
    return {name: node.pid for name, node in nodes.items()} | named
