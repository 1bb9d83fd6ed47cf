"""Ask the system to wake a real-time world on time. Only for a process that is the Model's own.

On Linux the Model takes the lowest SCHED_FIFO priority if it may: as root, or with `ulimit -r`
above 0. A busy learner then cannot make it late. It gives the priority up once it needs over 80% of
a core, or half a second without a pause. A run under `nice` does not ask.
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

# Of a core. A world that needs more cannot hold its rate, and would only starve the other nodes.
_MOST_SHARE = 0.8
_LONGEST_BURST_MICROSECONDS = 500_000


class RealtimePriority:
    """The lowest real-time priority, taken if that is allowed and the user has chosen no other.

    Call `review` about twice a second. It gives the priority up for good if the world overuses it.
    """

    def __init__(
        self,
        wall: Callable[[], float] = time.perf_counter,
        cpu: Callable[[], float] = time.thread_time,
    ) -> None:
        self.has_priority = False
        self._clocks = wall, cpu
        self._reviewed = wall(), cpu()
        if sys.platform != "linux":
            return
        with suppress(OSError):  # Linux otherwise lets each sleep run 50 µs over.
            Path("/proc/self/timerslack_ns").write_text("1")
        if os.sched_getscheduler(0) == os.SCHED_OTHER and os.nice(0) <= 0:
            with suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))
                self.has_priority = True
                self._watch_for_bursts()

    def review(self) -> None:
        (began, used), (wall, cpu) = self._reviewed, self._clocks
        now, spent = self._reviewed = wall(), cpu()
        if spent - used > _MOST_SHARE * (now - began):
            self.give_up()

    def give_up(self) -> None:
        if self.has_priority:
            os.sched_setscheduler(0, os.SCHED_OTHER | os.SCHED_RESET_ON_FORK, os.sched_param(0))
            self.has_priority = False

    def _watch_for_bursts(self) -> None:
        """A world that is stuck within a tick never comes to `review`, so the kernel tells us."""
        import resource

        signal.signal(signal.SIGXCPU, lambda *_: self.give_up())
        soft, hard = resource.getrlimit(resource.RLIMIT_RTTIME)
        if not 0 <= soft < _LONGEST_BURST_MICROSECONDS:
            resource.setrlimit(resource.RLIMIT_RTTIME, (_LONGEST_BURST_MICROSECONDS, hard))
