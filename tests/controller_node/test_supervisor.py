"""The rule for ending a run, on nodes that are threads and end as each case says."""

import signal
import threading

import pytest
from support import eventually

from controller_node.supervisor import Supervisor
from controller_node.threads import NodeThread
from sage_core.errors import RunError
from sage_core.schema.experiment import Agent
from sage_core.stop_signal import StopSignal
from sage_core.summary import AgentSummary, Summary, read_summary, write_summary

KILLED = -signal.SIGKILL


def supervise(folder, exits):
    """`exits` has the status of each node that ends by itself. The others see the run out."""
    over = threading.Event()
    blank = Summary(agents={name: AgentSummary() for name in ("a", "program")})

    def node(name):
        def work(stop_signal):
            if name == "controller" and name not in exits:
                stop = eventually(lambda: stop_signal.stop)
                write_summary(
                    folder, Summary(status=stop.status, reason=stop.reason, agents=blank.agents)
                )
                over.set()
            elif name not in exits:
                eventually(lambda: stop_signal.stop or over.is_set())
            if isinstance(exits.get(name), str):
                raise RunError(exits[name])
            return exits.get(name, 0)

        return NodeThread(name, work, is_program=name == "program")

    nodes = {name: node(name) for name in ("model", "controller", "view")}
    seats = [Agent(name=name, use="random") for name in blank.agents]
    summary = Supervisor(folder, nodes, [*map(node, blank.agents)], seats).watch(
        StopSignal(), blank
    )
    assert read_summary(folder) == summary
    return summary


@pytest.mark.parametrize(
    ("exits", "status", "reason"),
    [
        ({"a": 0, "program": 0}, "complete", "the agents finished"),
        ({"a": 0, "program": 0, "view": KILLED}, "complete", "the agents finished"),
        ({"a": "it raised"}, "failed", "it raised"),
        ({"program": 3}, "failed", 'the agent "program" exited with status 3'),
        ({"program": 128 + 9, "a": 0}, "failed", 'the agent "program" was killed by signal 9'),
        ({"model": KILLED}, "failed", "the Model was killed by signal 9"),
        ({"controller": KILLED}, "failed", "the Controller was killed by signal 9"),
    ],
)
def test_who_ends_a_run_and_how(tmp_path, exits, status, reason):
    summary = supervise(tmp_path, exits)
    assert summary.status == status and summary.reason.startswith(reason)
    assert summary.trouble.crashes == (status == "failed")
