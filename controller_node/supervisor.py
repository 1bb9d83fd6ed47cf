"""Watch a run's processes, end them all together, and complete its summary."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from controller_node import run_folder
from controller_node.processes import NodeProcess
from sage_core.control_messages import Stop
from sage_core.stop_signal import StopSignal

_POLL_SECONDS = 0.05
_MEASURE_SECONDS = 0.5
_CONTROLLER_SECONDS = 8.0
# After a complete run an agent may want to save what it has learnt.
_GRACE_SECONDS = {"complete": 10.0, "interrupted": 2.0, "failed": 2.0}
PLOT_SECONDS = 30.0


class Supervisor:
    """`learners` are the agents whose finishing ends the run: none, if any learner is external."""

    def __init__(
        self,
        folder: Path,
        nodes: dict[str, NodeProcess],
        agents: Sequence[NodeProcess],
        learners: Sequence[NodeProcess],
    ) -> None:
        self._folder, self._nodes, self._agents, self._learners = folder, nodes, agents, learners
        self._exited: set[NodeProcess] = set()
        self._stop: Stop | None = None
        self._failure: str | None = None
        self._give_up_at = float("inf")

    def watch(self, stop_signal: StopSignal, blank: dict[str, Any]) -> dict[str, Any]:
        """Returns the summary once no process is left. `blank` stands in if none was written."""
        controller, view = self._nodes["controller"], self._nodes["view"]
        try:
            next_measure = 0.0
            while controller.alive() and time.monotonic() < self._give_up_at:
                if time.monotonic() >= next_measure:
                    next_measure = time.monotonic() + _MEASURE_SECONDS
                    for agent in self._agents:
                        agent.measure()
                if stop := stop_signal.stop or self._inspect():
                    self._request(stop)
                time.sleep(_POLL_SECONDS)
            summary = self._conclude(blank)
            status, ended_at = summary["status"], time.monotonic()
            for child in (self._nodes["model"], view, *self._agents):
                if status != "complete":
                    child.ask_to_stop(status, summary["reason"])
            interrupts = stop_signal.stop
            for child in (self._nodes["model"], *self._agents, view):
                limit = PLOT_SECONDS if child is view else _GRACE_SECONDS[status]
                while child.alive() and stop_signal.stop is interrupts:
                    if time.monotonic() - ended_at > limit:
                        break
                    time.sleep(_POLL_SECONDS / 5)
            if status == "complete":
                self._inspect()
        finally:
            for child in (*self._nodes.values(), *self._agents):
                child.kill()
            run_folder.remove_live_files(self._folder)
        return self._complete(summary)

    def _inspect(self) -> Stop | None:
        model, view = self._nodes["model"], self._nodes["view"]
        if self._newly_dead(view) and view.exit_status:
            print(f"The View {view.exit_text}. The run goes on.", file=sys.stderr)
        if self._newly_dead(model) and model.exit_status not in (0, 1):
            return self._fail(f"the Model {model.exit_text}")
        if model.exit_status:
            return Stop("failed", f"the Model {model.exit_text}")
        for agent in self._agents:
            if self._newly_dead(agent) and agent.exit_status:
                stop = Stop("failed", f'the agent "{agent.name}" {agent.exit_text}')
                if not (agent.is_program and agent.exit_status > 0):
                    self._fail(stop.reason)
                others = any(other.alive() for other in self._learners) or not self._learners
                if agent.exit_status > 0 or not others:
                    return stop
                print(
                    f'The agent "{agent.name}" {agent.exit_text}. The run goes on.', file=sys.stderr
                )
        if self._learners and self._exited.issuperset(self._learners):
            return Stop("complete", "the agents finished")
        return None

    def _newly_dead(self, child: NodeProcess) -> bool:
        if child in self._exited or child.alive():
            return False
        self._exited.add(child)
        return True

    def _fail(self, reason: str) -> Stop:
        self._failure = self._failure or reason
        return Stop("failed", reason)

    def _request(self, stop: Stop) -> None:
        if self._stop is None:
            self._stop, self._give_up_at = stop, time.monotonic() + _CONTROLLER_SECONDS
            self._nodes["controller"].ask_to_stop(stop.status, stop.reason)

    def _conclude(self, blank: dict[str, Any]) -> dict[str, Any]:
        try:
            summary = run_folder.read_summary(self._folder)
        except (OSError, ValueError):
            summary = blank
        if summary["status"] == "running":
            controller = self._nodes["controller"]
            exit_text = "stopped answering" if controller.alive() else controller.exit_text
            stop = self._stop or Stop("failed", f"the Controller {exit_text}")
            status = "failed" if stop.status == "complete" else stop.status
            summary |= {"status": status, "reason": stop.reason}
        return summary

    def _complete(self, summary: dict[str, Any]) -> dict[str, Any]:
        explained = summary["status"] == "failed" and not summary["reason"].startswith("the Model")
        if self._failure and summary["status"] != "interrupted" and not explained:
            summary |= {"status": "failed", "reason": self._failure, "cut_short": True}
        summary["pids"] = process_ids(self._nodes, self._agents)
        for agent in self._agents:
            summary["agents"][agent.name] |= {
                "cpu_seconds": round(agent.cpu_seconds, 3),
                "peak_memory_mb": round(agent.peak_bytes / 1e6, 1),
            }
        with suppress(OSError):
            run_folder.write_summary(self._folder, summary)
        return summary


def process_ids(nodes: dict[str, NodeProcess], agents: Sequence[NodeProcess]) -> dict[str, int]:
    """By node name. An agent's is its own name, unless a node has that."""
    named = {
        f"agent {a.name}" if a.name in ("model", "controller", "view") else a.name: a.pid
        for a in agents
    }
    return {name: child.pid for name, child in nodes.items()} | named
