"""Each fault is refused or survived, and reported, while another agent plays on."""

import random
import socket
import time

import msgspec
import pytest
from simulated import SimulatedTime
from support import eventually, sage

from agent_sdk import InputError
from model_node.serving.clocks import Pacer
from model_node.serving.rate_limiter import RateLimiter
from sage_core.schema.experiment import Clock

PAIR = """
task: counter.yaml
agents:
  - {name: good, external: true, actuators: [lever]}
  - {name: bad, external: true, actuators: [dial], awaited: false}
"""
FLOOD = """
import itertools, msgspec, zmq
socket = zmq.Context().socket(zmq.DEALER)
socket.connect(address)
socket.send(msgspec.msgpack.encode({"type": "hello", "version": 1, "name": "bad"}))
socket.send(msgspec.msgpack.encode({"type": "reset", "seq": 1}))
socket.recv()
print(flush=True)
for seq in range(2, 5_000_000):
    socket.send(msgspec.msgpack.encode({"type": "action", "seq": seq, "values": {"dial": 1}}))
"""
pack = msgspec.msgpack.encode


@pytest.fixture
def world(serve):
    world = serve(PAIR)
    (world.good,) = world.start("good")
    return world


def plays_on(world, steps=5):
    for lever in range(steps):
        assert world.good.step(lever % 2)[0][2] == lever % 2


def seated(world, **options):
    agent = world.raw(**options)
    agent.join("bad")
    agent.send("reset", seq=1)
    agent.expect("observation")
    return agent


def test_garbage_is_refused_message_by_message(world):
    generator = random.Random(0)
    action = {"type": "action", "seq": 2, "values": {}}
    garbage = [
        *(generator.randbytes(generator.randrange(200)) for _ in range(100)),
        b"\x91" * 100_000,
        b"\x82\xa4type\xa7novelty\xa4text\xa2\xff\xfe",
        b"\x82\xa4type\xa6action\xa1x" + b"\x91" * 100_000,
        pack({"type": "inject", "request": 1, "text": "set: {secret: 1}"}),
        pack({"type": "action"}),
        pack(action | {"seq": 0}),
        pack(action | {"seq": 2.5}),
        pack(action | {"values": {"dial": "1"}}),
        pack(action) + b"\x00",
    ]
    agent = seated(world)
    for frame in garbage:
        agent.socket.send(frame)
        assert agent.expect("refused")["code"] == "malformed"
    agent.socket.send_multipart([b"", pack(action)])
    assert "one frame" in agent.expect("refused")["reason"]
    agent.socket.send(pack(action | {"from a later release": 1}))
    assert agent.expect("observation")["ack"] == 2
    plays_on(world)
    assert world.finish()["faults"] == len(garbage) + 1
    assert 1 <= len(world.events("fault")) < len(garbage) / 2


def test_a_stranger_to_zeromq_is_survived(world):
    address = ("127.0.0.1", world.port)
    with socket.create_connection(address), socket.create_connection(address) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
        plays_on(world)
        browser.close()
        world.wait_for_event("fault")


def test_an_oversized_message_is_refused_and_a_huge_one_loses_the_connection(world):
    agent = seated(world)
    agent.send("novelty", text="x" * 300_000)
    assert "pass the limit of 256,000" in agent.expect("refused")["reason"]
    agent.socket.send(bytes(20_000_000))
    world.wait_for_event("left", "connection was lost")
    plays_on(world)


def test_the_sdk_refuses_to_send_what_would_lose_its_connection(world):
    with pytest.raises(InputError, match="at most 10,000 characters"):
        world.good.hint("x" * 3_000_000)
    plays_on(world)


def test_another_version_is_refused_by_name(world):
    agent = world.raw()
    agent.send("hello", version=2, name="bad", novel_field=[1])
    refusal = agent.expect("refused")
    assert refusal["code"] == "version"
    assert refusal["reason"] == "this world speaks protocol version 1, not 2"
    agent.send("reset", seq=1)
    assert agent.expect("refused")["code"] == "no seat"
    assert world.events("fault")[0]["text"] == refusal["reason"]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"dial": float("nan")}, "dial takes -9 to 9, not nan"),
        ({"dial": 10}, "dial takes -9 to 9, not 10"),
        ({"lever": 1}, 'there is no actuator "lever"; there is dial'),
        ({"secret": 1}, 'there is no actuator "secret"; there is dial'),
    ],
)
def test_a_bad_action_is_not_taken(world, values, reason):
    agent = seated(world)
    agent.send("action", seq=2, values=values, thought=float("nan"))
    observation = agent.expect("observation")
    assert (observation["refused"], observation["values"][1:]) == (reason, [0, 0])
    assert world.finish()["agents"]["bad"]["refused"] == 1


def test_a_flood_of_actions_is_reported_and_takes_one_decision_a_tick(world):
    flooder = world.spawn(FLOOD)
    plays_on(world, 30)
    assert world.wait_for_event("fault", "flood")["agent"] == "bad"
    flooder.kill()
    world.wait_for_event("left", "connection was lost")
    plays_on(world)
    summary = world.finish()
    assert summary["agents"]["bad"]["decisions"] <= summary["ticks"]
    assert summary["agents"]["bad"]["dropped"] >= 1000


def test_a_floods_excess_waits_for_the_next_tick_and_a_normal_load_never_does():
    time = SimulatedTime(1.0)
    pacer = Pacer(Clock(), 0.01, time)
    pacer.start()
    limiter = RateLimiter(pacer)
    for message in range(3000):
        limiter.count(message % 100)
    assert time.seconds == 1.0
    time.seconds = 1.002
    while time.seconds == 1.002:
        limiter.count("flooder")
    assert time.seconds == pytest.approx(1.01)
    time.seconds = 1.011
    pacer.ticking()
    limiter.count("flooder")
    assert time.seconds == 1.011


def test_chatter_cannot_flood_the_recording(world):
    agent, began = world.raw(), time.monotonic()
    for _ in range(300):
        agent.join("bad")
        agent.send("novelty", text="\x1b[2Jnew")
        agent.send("bye")
    agent.join("bad")
    summary = world.finish()
    assert summary["agents"]["bad"]["joins"] == 301
    # The limit is 20 a second, so the count depends on how long the 601 comings and goings took.
    movements = len(world.events("joined")) + len(world.events("left"))
    assert movements <= 20 * (time.monotonic() - began + 2) + 2
    assert world.events("novelty")[0]["text"] == "?[2Jnew"


def test_an_agent_that_stops_reading_is_reported_and_survived(serve):
    task = "dt: 2 ms\nvariables: {wide: {size: 2000, observable: true, init: 0.1}}"
    world = serve(PAIR.replace("[lever]", "[]").replace("[dial]", "[]"), task=task)
    (good,) = world.start("good")
    seated(world, rcvhwm=1, rcvbuf=4096).send("stream")
    assert world.wait_for_event("fault", "not reading")["agent"] == "bad"
    assert good.step(0)[4]["tick"] < good.step(0)[4]["tick"]


def test_one_that_reads_again_is_paid_for_the_observations_that_were_dropped(serve, tmp_path):
    world = serve(f"{PAIR}clock: {{speed: 20}}", f"inproc://{tmp_path}")
    (env,) = world.start("good")
    readings = [env.latest()]
    stopped_at = world.wait_for_event("fault", "not reading")["tick"]
    eventually(lambda: readings.append(env.latest()) or readings[-1].tick > stopped_at)
    assert sum(reading.reward for reading in readings) == readings[-1].tick
    assert world.finish()["agents"]["good"]["joins"] == 1


def test_a_busy_port_is_named(world, tmp_path):
    listen = f"tcp://127.0.0.1:{world.port}"
    done = sage("run", "cartpole", "--listen", listen, "--out", tmp_path / "out")
    assert done.returncode == 2
    assert f"port {world.port} of 127.0.0.1: address already in use" in done.stderr
    assert not (tmp_path / "out").exists()
