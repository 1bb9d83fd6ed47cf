"""A whole run in one process: the same nodes, each in a thread."""

import math
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from agent_sdk.node import serve_function, serve_program
from controller_node import node as controller
from controller_node import run_folder
from controller_node.supervisor import PLOT_SECONDS
from model_node import node as model
from model_node.simulation.simulation import Simulation
from sage_core.errors import InputError, RunError
from sage_core.schema.entry import Entry
from sage_core.schema.experiment import Agent
from sage_core.setup import Setup
from sage_core.stop_signal import StopSignal

# Python's default lets a busy agent keep the Model waiting for 5 ms.
_SWITCH_SECONDS = 0.0002
_GRACE_SECONDS = 10.0
_THREAD_NAME = "sage-sim node"


def check_fits_one_process(setup: Setup) -> None:
    for agent in setup.experiment.agents:
        if agent.external:
            raise InputError(f'"{agent.name}" is external, and nothing can join this run')


def a_node_is_still_running() -> bool:
    """A thread cannot be killed, so a busy agent can outlive its run."""
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())


def run_in_process(
    setup: Setup,
    folder: Path,
    stop_signal: StopSignal,
    view: Callable[[str], object] | None = None,
    prelude: Callable[[Simulation], None] | None = None,
    schedule: Sequence[Entry] | None = None,
) -> dict[str, Any]:
    """Returns the summary. `view` is called with the Controller's address, in its own thread."""
    check_fits_one_process(setup)
    address, agents = f"inproc://{uuid.uuid4().hex}", setup.experiment.agents
    failures: list[str] = []
    cpu_seconds: dict[str, float] = {}
    finished: set[str] = set()
    listening: SimpleQueue[str] = SimpleQueue()
    for_agents = "tcp://127.0.0.1:0" if any(agent.command for agent in agents) else address

    def invite(bound: str) -> None:
        for _ in agents:
            listening.put(bound)

    def guarded(work: Callable[..., object], *arguments: Any) -> threading.Thread:
        def attempt() -> None:
            try:
                work(*arguments)
            except (InputError, RunError) as error:
                failures.append(str(error))
                stop_signal.request("failed", str(error))

        thread = threading.Thread(target=attempt, name=_THREAD_NAME, daemon=True)
        thread.start()
        return thread

    def play(agent: Agent) -> None:
        bound = listening.get()
        if agent.use:
            serve_function(agent.use, agent.params, setup.base, bound, agent.name, math.inf)
            cpu_seconds[agent.name] = round(time.thread_time(), 3)
        elif status := serve_program(agent.command or (), setup.base, bound, agent.name):
            # Once the run is over this changes nothing, so a program may leave as it likes.
            stop_signal.request("failed", f'the agent "{agent.name}" exited with status {status}')
        finished.add(agent.name)
        if all(each.name in finished for each in agents if not each.teaches):
            stop_signal.request("complete", "the agents finished")

    usual_switch = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        threads = [guarded(model.serve, setup, for_agents, address, stop_signal, prelude, invite)]
        threads += [guarded(play, agent) for agent in agents]
        viewer = guarded(view, address) if view else None
        summary = controller.serve(setup, address, folder, stop_signal, schedule, int(bool(view)))
        give_up = time.monotonic() + _GRACE_SECONDS / (1 if summary["status"] == "complete" else 3)
        for thread in threads:
            thread.join(max(0.0, give_up - time.monotonic()))
        if viewer:
            viewer.join(PLOT_SECONDS)
    finally:
        sys.setswitchinterval(usual_switch)
    if failures and summary["status"] == "complete":
        summary |= {"status": "failed", "reason": failures[0], "cut_short": True}
    summary["pids"] |= {agent.name: os.getpid() for agent in agents}
    for name, seconds in cpu_seconds.items():
        summary["agents"][name]["cpu_seconds"] = seconds
    with suppress(OSError):
        run_folder.write_summary(folder, summary)
    return summary
