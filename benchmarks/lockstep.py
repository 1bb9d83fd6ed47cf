"""Lockstep across processes: against a bare pyzmq and msgpack echo, and the cost of recording.

Ours is a whole run of the cart-pole, with its Controller and View. An agent at 127.0.0.1 has a Unix
socket beside ZeroMQ. One at 127.0.0.2 has ZeroMQ alone, as one on another computer does.

A machine that wakes idle cores slowly flatters us, since the echo wakes more threads. So both sides
also run on one core. CPU time is that of all processes, in a long run minus a short one.
"""

import multiprocessing
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

import msgspec
import zmq
from comparison import compare, rate
from runs import cpu_seconds_of, on_one_core, summary_of

TICKS = 30_000
EXPERIMENT = "task: cartpole\nclock: lockstep\nagents: constant\n"
ACTION = {"type": "action", "seq": 1000, "values": {"push": 1.0}, "episode": 50, "thought": 1e-5}
OBSERVATION = {"type": "observation", "number": 1000, "ack": 1000, "episode": 50, "tick": 9}
OBSERVATION |= {"time": 20.0, "values": [0.1, 0.2, 0.3, 0.4], "reward": 1.0, "return": 9.0}


class Timed(NamedTuple):
    round_trips: int
    per_second: float


def echo(port: Connection, count: int) -> None:
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        port.send(socket.bind_to_random_port("tcp://127.0.0.1"))
        for _ in range(count + 1):
            msgspec.msgpack.decode(socket.recv())
            socket.send(msgspec.msgpack.encode(OBSERVATION))


def bare_round_trips(count: int = TICKS) -> Timed:
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=echo, args=(theirs, count))
    server.start()
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.connect(f"tcp://127.0.0.1:{ours.recv()}")

        def ask(times: int) -> None:
            for _ in range(times):
                socket.send(msgspec.msgpack.encode(ACTION))
                msgspec.msgpack.decode(socket.recv())

        ask(1)
        measured = rate(lambda: ask(count), count)
    server.join()
    return Timed(count, measured)


def round_trips(ticks: int = TICKS, record: bool = True, host: str = "127.0.0.1") -> Timed:
    """Each tick is one, and so is each reset."""
    experiment = f"{EXPERIMENT}record: {record}\nstop: {{ticks: {ticks}}}"
    summary = summary_of(experiment, flags=["--listen", f"tcp://{host}:0"])
    count = summary["ticks"] + summary["episodes"]
    return Timed(count, count / summary["wall_seconds"])


def cpu_microseconds(run: Callable[[int], Timed]) -> float:
    done: list[Timed] = []
    short = cpu_seconds_of(lambda: done.append(run(TICKS // 10)))
    long = cpu_seconds_of(lambda: done.append(run(2 * TICKS)))
    return 1e6 * (long - short) / (done[1].round_trips - done[0].round_trips)


def compare_rates(
    title: str, ours: Callable[[], Timed], peer: Callable[[], Timed], at_least: float | None = None
) -> None:
    own, other = (lambda: ours().per_second), (lambda: peer().per_second)
    compare(title, own, other, "round trips/s", at_least, rounds=5)


if __name__ == "__main__":
    title = "lockstep over ZeroMQ against an echo"
    compare_rates(title, round_trips, bare_round_trips, 0.75)
    ours, peer = (partial(cpu_microseconds, each) for each in (round_trips, bare_round_trips))
    compare(f"{title}, CPU time", ours, peer, "µs per round trip", rounds=3)
    with on_one_core():
        compare_rates(f"{title}, on one core", round_trips, bare_round_trips)
    remote = partial(round_trips, host="127.0.0.2")
    compare_rates(f"{title}, with no Unix socket", remote, bare_round_trips)
    unrecorded = partial(round_trips, record=False)
    compare_rates("recording against not recording", round_trips, unrecorded, 0.9)
