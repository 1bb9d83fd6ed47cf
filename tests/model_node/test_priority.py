import os
import subprocess
import sys

import pytest

EXPERIMENT = "{{task: cartpole, clock: {}}}"


def may_take_priority():
    ask = "import os; os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))"
    return not subprocess.run([sys.executable, "-c", ask], capture_output=True).returncode


def policy(pid):
    return os.sched_getscheduler(pid) & ~os.SCHED_RESET_ON_FORK


needs_priority = pytest.mark.skipif(
    not may_take_priority() or os.nice(0) > 0, reason="real-time priority is not allowed here"
)


@pytest.mark.heavy
@needs_priority
@pytest.mark.parametrize(
    ("clock", "expected"), [("realtime", os.SCHED_FIFO), ("lockstep", os.SCHED_OTHER)]
)
def test_only_a_real_time_model_takes_priority(live, clock, expected):
    run = live(EXPERIMENT.format(clock))
    run.wait_for_ticks()
    assert policy(run.summary["pids"]["model"]) == expected


@needs_priority
@pytest.mark.parametrize(
    ("before", "cpu", "keeps"), [("", 0.7, True), ("", 0.9, False), ("os.nice(1)", 0.0, False)]
)
def test_priority_is_kept_only_while_modest_and_wanted(before, cpu, keeps):
    compiled = f"""
import os
from model_node.serving.priority import RealtimePriority
{before}
RealtimePriority(iter([0, 1]).__next__, iter([0, {cpu}]).__next__).review()
print(os.sched_getparam(0).sched_priority)
"""
    assert int(subprocess.check_output([sys.executable, "-c", compiled])) == keeps


@needs_priority
def test_a_world_that_is_stuck_within_a_tick_loses_its_priority():
    compiled = """
import os, time
from model_node.serving.priority import RealtimePriority
priority = RealtimePriority()
before = os.sched_getparam(0).sched_priority
while priority.has_priority and time.thread_time() < 5:
    pass
print(before, os.sched_getparam(0).sched_priority)
"""
    assert subprocess.check_output([sys.executable, "-c", compiled]).split() == [b"1", b"0"]
