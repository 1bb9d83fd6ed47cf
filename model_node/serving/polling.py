"""When the Model polls for messages and does not sleep.

A sleep ends tens of microseconds late, and other processes move to a core that looks idle. So a
Model that has its own process and a second core polls, and uses a whole core, in two cases:

- In real time above 2,500 ticks per second, unless it has real-time priority. If other work then
  leaves it under 60% of its core, it sleeps between ticks for the next 10 s.
- On the other clocks, while its ticks follow each other within 0.3 ms.
"""

import math
import time
from collections.abc import Callable

from model_node.serving.clocks import Pacer

_LONGEST_PERIOD, _LONGEST_ANSWER = 0.0004, 0.0003
_LEAST_SHARE, _CROWDED_SECONDS = 0.6, 10.0


class Polling:
    """The time `until` which the Model should poll, if that `is_allowed`.

    Call `ticked` after each tick, and `review` about twice a second.
    """

    def __init__(self, pacer: Pacer, cpu: Callable[[], float] = time.thread_time) -> None:
        self.is_allowed = False
        self.until = self._ticked_at = self._crowded_until = -math.inf
        self._pacer, self._cpu = pacer, cpu
        # The wall time and the CPU time of the last review, if the Model was polling then.
        self._reviewed: tuple[float, float] | None = None

    def ticked(self) -> None:
        pacer, now = self._pacer, self._pacer.now()
        if not pacer.is_paced:
            if self.is_allowed and now - self._ticked_at < _LONGEST_ANSWER:
                self.until = now + _LONGEST_ANSWER
            self._ticked_at = now
        elif self._polls_in_real_time(now):
            self.until = pacer.deadline

    def review(self) -> None:
        now, spent = self._pacer.now(), self._cpu()
        if self._reviewed and self._polls_in_real_time(now):
            began, used = self._reviewed
            if spent - used < _LEAST_SHARE * (now - began):
                self._crowded_until = now + _CROWDED_SECONDS
        self._reviewed = (now, spent) if self._polls_in_real_time(now) else None

    def _polls_in_real_time(self, now: float) -> bool:
        pacer = self._pacer
        is_fast = pacer.deadline < math.inf and pacer.period < _LONGEST_PERIOD
        return self.is_allowed and is_fast and now >= self._crowded_until
