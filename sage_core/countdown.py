"""A time limit that a pause of this process does not use up."""

import time
from collections.abc import Callable

_LONGEST_STEP = 1.0


class Countdown:
    """A time limit for a loop that asks `expired` at least once a second.

    A longer gap counts as one second: this process was stopped, starved or asleep, and whatever it
    waits for may have been too.
    """

    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._seconds, self._clock = seconds, clock
        self.restart()

    def restart(self) -> None:
        self._left, self._asked_at = self._seconds, self._clock()

    def expired(self) -> bool:
        now = self._clock()
        self._left -= min(now - self._asked_at, _LONGEST_STEP)
        self._asked_at = now
        return self._left <= 0
