"""What interface.py promises, held against every transport."""

import itertools
import math
import secrets
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import get_args

import pytest

from sage_core import agent_messages as agents
from sage_core import control_messages as control
from sage_core.errors import InputError
from sage_core.journal import Acted, Event, Frame
from sage_core.summary import Summary
from sage_core.transport import AGENTS, CONTROL, Delivery, Fault, listen, open_link

PATIENCE = 60
ROS2 = pytest.param("ros2", marks=pytest.mark.ros2)
# Only at the first does an agent have a Unix socket beside ZeroMQ.
TCP = {"tcp": "tcp://127.0.0.1:0", "zeromq-alone": "tcp://127.0.0.2:0"}
SPEC = agents.SeatSpec(
    name="actor-critic",
    dt=0.02,
    clock="lockstep",
    sensors=(agents.Sensor("x[0]", (-math.inf, math.inf), "m"), agents.Sensor("reward")),
    actuators=(agents.Actuator("push", choices=(-1.0, 1.0)),),
    image=(2, 2, 3),
)
AWKWARD = [0.1 + 0.2, -0.0, 5e-324, 1.7976931348623157e308, -math.inf, math.nan]
HEALTH = control.Health(
    "running", 1, 2, 3, 0.04, 0.5, 1.0, 50.0, None, 0, True, {"p50": 0.1}, 0, ()
)


def observation(number, **fields):
    usual = {"ack": number, "episode": 3, "tick": number, "time": number / 3, "values": [0.5, 1.5]}
    return agents.Observation(number, reward=1 / 3, episode_return=2 / 3, **usual | fields)


FROM_AGENT = [
    agents.Hello(1, "naïve\n"),
    agents.Reset(1),
    agents.Action(2, {"push": 1.0}),
    agents.Action(3, dict(zip("abcdéf", AWKWARD, strict=True)), episode=0, thought=1e-7 / 3),
    agents.Stream(),
    agents.Action(2**40, {}, episode=7, thought=0.0),
    agents.Action(4, {"nul\0name": 1.0}),
    agents.BeginTest(5),
    agents.AskTimeout(6, 2.5),
    agents.Novelty("wind"),
    agents.Internals({"value": 0.1 + 0.2, "embedding": bytes(range(16))}, episode=0, tick=3),
    agents.Chunk(8, {"push": AWKWARD}, episode=0, tick=3, every=2, wait=True, thought=0.1),
    agents.Chunk(9, invalid="it is ragged"),
    agents.Report("server", "it is gone"),
    agents.Teach(7, "demonstrate", "pupil", values={"push": -1.0}),
    agents.Bye(),
]
TO_AGENT = [
    agents.Welcome(1, SPEC, 2**63 + 1),
    observation(1, time=0.0),
    agents.Alive(),
    observation(2, values=AWKWARD, terminated=True),
    observation(3, refused="push cannot be 7", news=(agents.News("hint", "left", {"a": 1.0}),)),
    observation(4, spec=SPEC, image=bytes(range(12))),
    observation(5, images={"left": b"ab"}, packed=b"\x93\xc0\x80\xc0"),
    observation(5, truncated=True),
    agents.Answer(5, seconds=1.5),
    agents.Refused("seat taken", "somebody has it"),
    agents.Over("done", failed=True),
]
JOURNAL = control.Journal(
    0.02,
    [
        Acted(0, 0.0, 0, {"push": 1.0}, 0.0),
        Frame(1, 0.02, 0, 1, 0, AWKWARD, [1.0], [[0.5]], [1.0], [1.0], []),
        Event(1, 0.02, 0, "fired", "hide v", number=0),
    ],
)
EITHER_WAY = [
    JOURNAL,
    HEALTH,
    control.Verdict(1, "refused", "no"),
    control.Inject(1, "hide: [v]"),
    control.Pace(speed=2.0),
    control.Stop("interrupted", "Ctrl-C"),
    control.Detach(),
    control.WantPictures(),
    control.Picture(3, b"\xff\xd8", seats=("a",)),
]
TO_CONTROLLER = [
    control.Attach("view", 7),
    control.Finished("complete", "", HEALTH),
    control.Paced(1, given_up=3),
    *EITHER_WAY,
]
FROM_CONTROLLER = [
    control.Start([{"hide": ["v"]}]),
    control.Heartbeat(),
    control.History("cartpole", "realtime", "runs/a", "", {"ticks": 5.0}, JOURNAL.lines),
    control.Ended(Summary(episodes=2)),
    *EITHER_WAY,
]


class Network:
    """Opens ends over one transport, and closes whatever the test left open."""

    def __init__(self, scheme, stack):
        self._stack = stack
        name = f"sage_private_{secrets.token_hex(4)}"
        self.fresh_address = TCP.get(scheme, f"{scheme}://{name}")
        self._open = set()

    def hub(self, plane, address=None):
        return self._held(listen(address or self.fresh_address, plane, (SPEC,)))

    def link(self, address, plane):
        return self._held(open_link(address, plane))

    def pair(self, plane):
        hub = self.hub(plane)
        link = self.link(hub.address, plane)
        return hub, link, meet(hub, link, plane)

    def close(self, end):
        if end in self._open:
            self._open.remove(end)
            end.close()

    def _held(self, end):
        self._open.add(end)
        self._stack.callback(self.close, end)
        return end


@pytest.fixture(params=["inproc", *TCP, ROS2])
def network(request):
    with ExitStack() as stack:
        yield Network(request.param, stack)


over_a_wire = pytest.mark.parametrize("network", [*TCP, ROS2], indirect=True)
on_both_planes = pytest.mark.parametrize("plane", [AGENTS, CONTROL], ids=lambda plane: plane.name)


def upward(plane, number):
    return agents.Action(number, {"push": 1.0}) if plane is AGENTS else control.Inject(number, "")


def downward(plane, number):
    return observation(number) if plane is AGENTS else control.Inject(number, "")


def until(attempt):
    deadline = time.monotonic() + PATIENCE
    while not (result := attempt()):
        assert time.monotonic() < deadline, "it never happened"
    return result


def meet(hub, link, plane):
    """Greet until the Hub hears, then clear the repeats away. On the agent plane, take a seat."""

    def greet():
        link.send(upward(plane, 0))
        return hub.receive(0.05)

    peer, _ = until(greet)
    link.send(upward(plane, -1))
    until(lambda: link.receive(0) or hub.receive(0.05) == (peer, upward(plane, -1)))
    if plane is AGENTS:
        assert hub.send(peer, agents.Welcome(1, SPEC, 0)) is Delivery.SENT
        assert link.receive(PATIENCE) == agents.Welcome(1, SPEC, 0)
    return peer


def test_the_samples_cover_every_message():
    for samples, union in [
        (FROM_AGENT, AGENTS.to_hub),
        (TO_AGENT, AGENTS.to_link),
        (TO_CONTROLLER, CONTROL.to_hub),
        (FROM_CONTROLLER, CONTROL.to_link),
    ]:
        assert {type(sample) for sample in samples} == set(get_args(union))


@on_both_planes
def test_every_message_arrives_to_the_bit_and_in_order(network, plane):
    ups, downs = (FROM_AGENT, TO_AGENT) if plane is AGENTS else (TO_CONTROLLER, FROM_CONTROLLER)
    hub, link, peer = network.pair(plane)
    # Several rounds, because ROS 2 changes route once discovery is done. repr tells 0.0 from -0.0.
    for _ in range(20):
        for message in ups:
            link.send(message)
        assert [repr(hub.receive(PATIENCE)) for _ in ups] == [repr((peer, up)) for up in ups]
        assert {hub.send(peer, message) for message in downs} == {Delivery.SENT}
        assert [repr(link.receive(PATIENCE)) for _ in downs] == list(map(repr, downs))
    assert hub.receive(0.01) is None
    assert link.receive(0.01) is None


@on_both_planes
def test_a_long_exchange_never_stalls(network, plane):
    hub, link, peer = network.pair(plane)
    for number in range(1, 600):
        link.send(upward(plane, number))
        assert hub.receive(PATIENCE) == (peer, upward(plane, number))
        assert hub.send(peer, downward(plane, number)) is Delivery.SENT
        assert link.receive(PATIENCE) == downward(plane, number)


def test_each_link_is_its_own_peer_and_hears_only_its_own(network):
    hub, first, first_peer = network.pair(AGENTS)
    second = network.link(hub.address, AGENTS)
    second_peer = meet(hub, second, AGENTS)
    assert first_peer != second_peer
    for number in range(1, 50):
        hub.send(second_peer, observation(-number))
        hub.send(first_peer, observation(number))
        assert first.receive(PATIENCE) == observation(number)
        assert second.receive(PATIENCE) == observation(-number)


def test_two_runs_never_meet(network):
    hub, link, peer = network.pair(CONTROL)
    other_hub = network.hub(CONTROL, network.fresh_address.replace("private", "private_other"))
    meet(other_hub, network.link(other_hub.address, CONTROL), CONTROL)
    link.send(control.Detach())
    assert hub.receive(PATIENCE) == (peer, control.Detach())
    assert other_hub.receive(0.05) is None


def test_receive_waits_for_its_timeout_and_returns_nothing(network):
    hub, link, _ = network.pair(CONTROL)
    for end, timeout in itertools.product((hub, link), (-1, 0, 0.0005, 0.12)):
        began = time.monotonic()
        assert end.receive(timeout) is None
        assert time.monotonic() - began >= timeout * 0.9


@on_both_planes
def test_a_link_may_open_before_its_hub(network, plane):
    hub = network.hub(plane)
    network.close(hub)
    link = network.link(hub.address, plane)
    link.send(upward(plane, 0))
    assert link.receive(0.01) is None
    meet(network.hub(plane, hub.address), link, plane)


def test_an_address_in_use_is_refused(network):
    with pytest.raises(InputError, match="cannot listen on .* in use"):
        network.hub(CONTROL, network.hub(CONTROL).address)


def test_nothing_is_lost_on_the_way_to_a_controller_that_is_busy(network):
    hub, link, peer = network.pair(CONTROL)
    for number in range(3000):
        link.send(control.Inject(number, "x" * 1000))
    for number in range(3000):
        arrived = until(lambda: link.receive(0) or hub.receive(0.01))
        assert arrived == (peer, control.Inject(number, "x" * 1000))


def test_a_large_message_arrives_whole(network):
    hub, link, peer = network.pair(CONTROL)
    large = control.Inject(1, secrets.token_hex(1_000_000))
    link.send(large)
    assert hub.receive(PATIENCE) == (peer, large)
    hub.send(peer, large)
    assert link.receive(PATIENCE) == large


def test_a_peer_that_stops_reading_fills_up_and_later_gets_all_that_was_sent(network):
    hub, link, peer = network.pair(AGENTS)
    values = [0.5] * 500
    sent = 0
    while (delivery := hub.send(peer, observation(sent, values=values))) is Delivery.SENT:
        sent += 1
        assert sent < 100_000
    assert delivery is Delivery.FULL
    assert [link.receive(PATIENCE).number for _ in range(sent)] == list(range(sent))
    until(lambda: hub.receive(0.01) or hub.send(peer, agents.Alive()) is Delivery.SENT)
    assert link.receive(PATIENCE) == agents.Alive()


@on_both_planes
def test_the_last_message_survives_close_and_then_the_peer_is_gone(network, plane):
    hub, link, peer = network.pair(plane)
    link.send(upward(plane, 9))
    with ThreadPoolExecutor() as pool:
        closing = pool.submit(network.close, link)
        assert hub.receive(PATIENCE) == (peer, upward(plane, 9))
        closing.result()
    farewell = agents.Alive() if plane is AGENTS else control.Heartbeat()
    until(lambda: hub.receive(0.01) or hub.send(peer, farewell) is Delivery.GONE)


def test_the_hubs_last_message_survives_close(network):
    hub, link, peer = network.pair(AGENTS)
    hub.send(peer, agents.Over("done"))
    network.close(hub)
    assert link.receive(PATIENCE) == agents.Over("done")


@on_both_planes
def test_a_silent_hub_is_present_until_it_closes(network, plane):
    hub, link, _ = network.pair(plane)
    assert link.receive(0.01) is None and until(link.hub_is_present)
    hub.close()
    until(lambda: link.receive(0.01) is None and not link.hub_is_present())


def test_a_stranger_is_gone(network):
    assert network.hub(AGENTS).send(b"nobody", agents.Alive()) is Delivery.GONE


@over_a_wire
def test_a_flood_does_not_starve_another_peer(network):
    hub, flooder, _ = network.pair(AGENTS)
    quiet = network.link(hub.address, AGENTS)
    quiet_peer = meet(hub, quiet, AGENTS)
    quiet.send(agents.Reset(1))
    for _ in range(900):
        flooder.send(agents.Novelty())

    def keep_flooding():
        flooder.send(agents.Novelty())
        flooder.receive(0)
        return hub.receive(0.01) == (quiet_peer, agents.Reset(1))

    until(keep_flooding)


@over_a_wire
@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"type": "launch"}, "not a message"),
        (agents.Action(1, {"push": "hard"}), "not a message"),
        (agents.Novelty("x" * 300_000), "pass the limit"),
        (agents.Action(1, {"x" * 300_000: 1.0}), "pass the limit"),
    ],
    ids=["unknown", "mistyped", "oversized", "oversized-action"],
)
def test_a_bad_message_is_a_fault_and_the_next_one_arrives(network, message, reason):
    hub, link, peer = network.pair(AGENTS)
    link.send(message)
    link.send(agents.Reset(2))
    sender, fault = hub.receive(PATIENCE)
    assert sender == peer
    assert isinstance(fault, Fault)
    assert reason in fault.reason
    assert hub.receive(PATIENCE) == (peer, agents.Reset(2))


ECHO = """
import sys
from sage_core.agent_messages import Hello, Novelty
from sage_core.transport import AGENTS, open_link
link = open_link(sys.argv[1], AGENTS)
for _ in range(600):
    message = link.receive(0.1)
    link.send(Hello(1) if message is None else Novelty(message.reason))
"""


@over_a_wire
def test_a_killed_process_is_gone(network):
    hub = network.hub(AGENTS)
    with subprocess.Popen([sys.executable, "-c", ECHO, hub.address]) as child:
        try:
            peer, _ = hub.receive(PATIENCE)
            hub.send(peer, agents.Over("echo"))
            until(lambda: hub.receive(0.1) == (peer, agents.Novelty("echo")))
        finally:
            child.kill()
    until(lambda: hub.receive(0.01) is None and hub.send(peer, agents.Alive()) is Delivery.GONE)
