"""Who holds a seat, with a real link to a hub that stands for the Model."""

from contextlib import closing

import pytest

from sage_core.agent_messages import Bye, Hello
from sage_core.control_messages import History
from sage_core.errors import InputError
from sage_core.transport import AGENTS, listen
from view_node.dashboard.players import KEPT_BETWEEN_EPISODES, Players
from view_node.dashboard.run_state import RunState


def test_a_seat_goes_to_the_same_tab_or_to_any_once_free_and_is_given_up_in_the_end(journal):
    lines = journal("task: cartpole\nstop: {ticks: 1}\nagents: [{name: person, external: true}]")
    now, state = [0.0], RunState()
    with closing(listen("tcp://127.0.0.1:0", AGENTS)) as hub:
        state.take(History("cartpole", "lockstep", "", hub.address, {}, lines))
        players = Players(state, lambda: now[0])
        first, reloaded, rival = object(), object(), object()
        players.sit("person", "tab", first)
        player = players.player_of(first)
        assert isinstance(hub.receive(60)[1], Hello)
        with pytest.raises(InputError, match="taken"):
            players.sit("person", "another tab", rival)
        players.sit("person", "tab", reloaded)
        assert (players.player_of(first), players.player_of(reloaded)) == (None, player)

        players.leave(reloaded)
        players.sit("person", "another tab", rival)
        assert players.player_of(rival) is player
        players.leave(rival)
        players.poll()
        assert players.is_unattended("person")
        now[0] += KEPT_BETWEEN_EPISODES + 1
        players.poll()
        assert not players.is_unattended("person")
        while not isinstance(hub.receive(60)[1], Bye):
            pass
