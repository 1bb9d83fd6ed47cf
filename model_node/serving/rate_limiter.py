"""Keep one connection from using up the processor time that the world's ticks need."""

from model_node.serving.clocks import Pacer
from sage_core.transport import Peer

_MESSAGES_A_SECOND, _FEWEST_MESSAGES = 10_000, 8
_LONGEST_WINDOW = 0.02


class RateLimiter:
    """A limit on each peer's messages. Past it, all reading stops until the next tick.

    A socket cannot leave out one peer. The others lose no tick by it: everyone is heard, in turn,
    just before each one.
    """

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        self._counts: dict[Peer, int] = {}
        self._window_ends = self._allowance = 0.0

    def count(self, peer: Peer) -> None:
        now = self._pacer.now()
        if now >= self._window_ends:
            self._window_ends = min(now + _LONGEST_WINDOW, self._pacer.deadline)
            self._allowance = max(_FEWEST_MESSAGES, _MESSAGES_A_SECOND * (self._window_ends - now))
            self._counts.clear()
        self._counts[peer] = count = self._counts.get(peer, 0) + 1
        if count > self._allowance:
            self._pacer.sleep(max(0.0, self._window_ends - now))
