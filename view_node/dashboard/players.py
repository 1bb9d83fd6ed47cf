"""The seats that people hold. A seat outlives its page for a while, so a reload loses nothing."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from sage_core.errors import InputError
from sage_core.transport import AGENTS, open_link
from view_node.dashboard.player import Player
from view_node.dashboard.run_state import RunState

KEPT_IN_AN_EPISODE, KEPT_BETWEEN_EPISODES = 120.0, 10.0


@dataclass
class _HeldSeat:
    """A player, and the page that shows it: None since `left_at`. `tab` survives a reload."""

    player: Player
    tab: str
    page: object | None
    left_at: float = 0.0


class Players:
    """The people in a live run's seats. Any page may go on with a seat whose page has closed."""

    def __init__(self, state: RunState, clock: Callable[[], float] = time.monotonic) -> None:
        self._state, self._clock = state, clock
        self._seats: dict[str, _HeldSeat] = {}

    def sit(self, name: str, tab: str, page: object) -> None:
        header, reader = self._state.header, self._state.reader
        if header is None or reader is None:
            raise InputError("The run has not started yet.")
        if not any(seat.external and seat.spec.name == name for seat in reader.layout.seats):
            raise InputError(f'There is no external seat "{name[:60]}".')
        held = self._seats.get(name)
        if held and held.player.state == "refused":
            self._release(name)
        elif held and held.page not in (None, page) and not (tab and tab == held.tab):
            raise InputError(f"The seat of {name} is taken.")
        self.leave(page)
        if name in self._seats:
            player = self._seats[name].player
            player.release_keys()
        else:
            player = Player(open_link(header.agents_address, AGENTS), name)
        self._seats[name] = _HeldSeat(player, tab, page)

    def player_of(self, page: object) -> Player | None:
        return next((held.player for held in self._seats.values() if held.page is page), None)

    def is_unattended(self, name: str) -> bool:
        held = self._seats.get(name)
        return held is not None and held.page is None and held.player.seated

    def leave(self, page: object) -> None:
        for held in self._seats.values():
            if held.page is page:
                held.page, held.left_at = None, self._clock()
                held.player.release_keys()

    def poll(self) -> None:
        for name, held in list(self._seats.items()):
            held.player.poll(self._state)
            playing = held.player.state == "playing"
            kept_for = KEPT_IN_AN_EPISODE if playing else KEPT_BETWEEN_EPISODES
            if held.page is None and self._clock() - held.left_at > kept_for:
                self._release(name)

    def close(self) -> None:
        for name in list(self._seats):
            self._release(name)

    def _release(self, name: str) -> None:
        self._seats.pop(name).player.close()
