"""The Unix socket beside ZeroMQ carries an agent's messages, and leaving it keeps their order."""

import os
import random
from contextlib import ExitStack, closing

import pytest
from support import PATIENCE

from sage_core.agent_messages import Hello, Novelty, Over
from sage_core.transport import AGENTS, Delivery, Fault, listen, local_socket, open_link, zeromq

KEYED = f"tcp://127.0.0.1:0?secret={'ab' * 32}"


@pytest.fixture
def meet():
    """A Hub, a Link and its peer, once each has read all that the other sent."""
    with ExitStack() as stack:

        def met(address="tcp://127.0.0.1:0", hub_kind=listen):
            hub = stack.enter_context(closing(hub_kind(address, AGENTS, ())))
            link = stack.enter_context(closing(open_link(hub.address, AGENTS)))
            for _ in range(2):
                link.send(Hello(1))
                peer, message = hub.receive(PATIENCE)
                assert message == Hello(1)
                hub.send(peer, Over("hello"))
                assert link.receive(PATIENCE) == Over("hello")
            return hub, link, peer

        yield met


def goes_past_zeromq(hub, link, peer):
    sends = []
    for end in (hub, link):
        end._send = lambda *frame, send=end._send: (sends.append(frame), send(*frame))
    link.send(Novelty("up"))
    assert hub.receive(PATIENCE) == (peer, Novelty("up"))
    hub.send(peer, Over("down"))
    assert link.receive(PATIENCE) == Over("down")
    return not sends


@pytest.mark.parametrize(
    ("address", "is_local"),
    [("tcp://127.0.0.1:0", True), (KEYED, True), ("tcp://127.0.0.2:0", False)],
)
def test_only_an_agent_at_127_0_0_1_goes_past_zeromq(meet, address, is_local):
    assert goes_past_zeromq(*meet(address)) == is_local


def test_a_hub_with_no_unix_socket_is_reached_as_ever(meet):
    assert not goes_past_zeromq(*meet(hub_kind=zeromq.ZeroMqHub))


def test_the_socket_of_another_user_is_not_used(meet, monkeypatch):
    another = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: another)
    assert not goes_past_zeromq(*meet(KEYED))


def test_where_unix_sockets_are_forbidden_zeromq_serves(meet, monkeypatch):
    def forbidden():
        raise PermissionError

    monkeypatch.setattr(local_socket, "_new_socket", forbidden)
    assert not goes_past_zeromq(*meet())


def test_a_copy_of_the_hubs_socket_as_a_forked_child_has_hides_no_answer(meet):
    hub, link, peer = meet()
    with hub._sockets[peer].socket.dup():
        link.send(Novelty("x" * 70_000))
        assert hub.receive(PATIENCE)[0] == peer
        hub.send(peer, Over("done"))
        assert link.receive(PATIENCE) == Over("done")


def test_a_switch_that_names_no_socket_is_a_fault(meet):
    hub, link, peer = meet("tcp://127.0.0.1:0")
    link._send(local_socket._SWITCH + b"nothing")
    sender, fault = hub.receive(PATIENCE)
    assert sender == peer and isinstance(fault, Fault)
    assert goes_past_zeromq(hub, link, peer)


@pytest.mark.parametrize("seed", range(12))
def test_order_holds_when_a_large_message_or_a_full_buffer_ends_the_socket(meet, seed):
    hub, link, peer = meet()
    chance, counts = random.Random(seed), {"up": 0, "down": 0}
    unread = {"up": [], "down": []}
    for _ in range(30):
        way = chance.choice(["up", "down"])
        for _ in range(chance.choice([1, 2, 40]) if len(unread[way]) < 50 else 0):
            counts[way] += 1
            text = str(counts[way]) + "x" * chance.choices([0, 5000, 70_000], [300, 100, 1])[0]
            unread[way].append(text)
            if way == "up":
                link.send(Novelty(text))
            else:
                assert hub.send(peer, Over(text)) is Delivery.SENT
        for _ in range(chance.randint(0, len(unread[way]))):
            text = hub.receive(PATIENCE)[1].text if way == "up" else link.receive(PATIENCE).reason
            assert text == unread[way].pop(0)
    assert [hub.receive(PATIENCE)[1].text for _ in unread["up"]] == unread["up"]
    assert [link.receive(PATIENCE).reason for _ in unread["down"]] == unread["down"]
    assert hub.receive(0) is None and link.receive(0) is None


def test_a_hub_that_closes_with_unread_messages_still_delivers_its_last(meet):
    hub, link, peer = meet()
    link.send(Novelty("never read"))
    hub.send(peer, Over("done"))
    hub.close()
    assert link.receive(PATIENCE) == Over("done")
