"""Tell a Hub that has died from one that is only silent."""

import time
from collections.abc import Callable

from sage_core.countdown import Countdown
from sage_core.transport.interface import Link


class HubWatch:
    """A Link's watch on its Hub, which is lost once it has been absent and silent for `seconds`."""

    def __init__(
        self, link: Link, seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._link, self._absence = link, Countdown(seconds, clock)
        self.heard = self._absence.restart

    def is_lost(self) -> bool:
        if self._link.hub_is_present():
            self._absence.restart()
        return self._absence.expired()
