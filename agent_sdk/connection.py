"""An agent's end of the protocol: take a seat, make requests, and keep the newest observation."""

import os
import time
from collections.abc import Callable
from typing import Any

from sage_core import agent_messages as say
from sage_core.countdown import Countdown
from sage_core.errors import InputError, RunError, RunOver
from sage_core.transport import AGENTS, Fault, open_link
from sage_core.transport.hub_watch import HubWatch

_WAKE_SECONDS = 0.5
_HELLO_SECONDS = 0.25
_REPEAT_SECONDS = 2.0
_SILENCE_SECONDS = 6.0
# A little longer than the Model needs to notice that the seat's last holder has died.
_SEAT_TAKEN_SECONDS = 6.0
# One handshake can fail by chance.
_HANDSHAKE_SECONDS = 1.0


class Connection:
    """An agent's link to a world, and what has arrived on it.

    `newest` is the last observation. `reward` and `news` add up until they are collected.
    """

    def __init__(self, address: str, name: str | None, timeout: float) -> None:
        self._where = address.partition("?")[0]
        self._link = open_link(address, AGENTS)
        self.over: Exception | None = None
        self.newest: say.Observation | None = None
        self.reward = 0.0
        self.news: list[say.News] = []
        self.seq = 0
        self.received_at = self._heard_at = self._nudged_at = time.perf_counter()
        self._watched_since = self._heard_at
        self._answer: say.Answer | None = None
        self._closed, self._pid = False, os.getpid()
        # The observation that was last reported on, and what has been added to that report since.
        self._reported: tuple[int | None, int | None] | None = None
        self._additions: dict[str, float | bytes] = {}
        self._world = HubWatch(self._link, _SILENCE_SECONDS)
        try:
            welcome = self._greet(name, timeout)
        except BaseException:
            self._link.close()
            raise
        self.spec, self.seed, self.internals_use = welcome.spec, welcome.seed, welcome.internals

    def next_seq(self) -> int:
        self.seq += 1
        return self.seq

    def send(self, message: Any) -> None:
        self.check_open()
        self._link.send(message)

    def report(self, internals: say.Internals) -> None:
        """An observation's first report goes at once, and the others together later.

        Otherwise a loop of reports would fill the queue in which the next action has to wait.
        """
        if self.over is not None or self.internals_use is None:
            return
        if (internals.episode, internals.tick) == self._reported:
            self._additions |= internals.values
        else:
            self._send_additions()
            self._reported = internals.episode, internals.tick
            self._link.send(internals)

    def request(self, message: Any, answered: Callable[[], object]) -> None:
        """Send, and read until `answered`. It is sent again if a broken connection lost it."""
        if self._additions:
            self._send_additions()
        self.send(message)
        sent_at = self._heard_at = time.perf_counter()
        while True:
            if (received := self._link.receive(_WAKE_SECONDS)) is not None:
                self._take(received)
                if answered():
                    return
            self._notice_silence()
            self.check_open()
            if (now := time.perf_counter()) - sent_at > _REPEAT_SECONDS:
                sent_at = now
                self._link.send(message)

    def ask(self, message: Any) -> say.Answer:
        self.request(message, lambda: self._answer and self._answer.ack == message.seq)
        assert self._answer
        if self._answer.refused is not None:
            raise InputError(self._answer.refused)
        return self._answer

    def drain(self) -> None:
        """Take in all of the stream that has arrived, without waiting."""
        while not self._closed and (received := self._link.receive(0)) is not None:
            self._take(received)
        if self._additions and self.newest and self._reported != _moment(self.newest):
            self._send_additions()
        self._notice_silence()
        now = time.perf_counter()
        if self.over is None and now - max(self.received_at, self._nudged_at) > _REPEAT_SECONDS:
            # A broken connection may have lost the stream, or the episode's end.
            self._nudged_at = now
            self._link.send(say.Stream())

    def check_open(self) -> None:
        if self.over is not None:
            raise type(self.over)(*self.over.args)

    def close(self) -> None:
        if os.getpid() != self._pid:  # A forked child exits, and its parent keeps the seat.
            return
        self._send_additions()
        self.over = self.over or RunOver("the connection is closed")
        if not self._closed:
            self._closed = True
            self._link.send(say.Bye())
            self._link.close()

    def _send_additions(self) -> None:
        additions, self._additions = self._additions, {}
        if additions and self._reported and self.over is None:
            self._link.send(say.Internals(additions, *self._reported))

    def _take(self, message: Any) -> None:
        self._heard_at = time.perf_counter()
        if type(message) is say.Observation:
            last = self.newest
            if last is None or message.number > last.number:
                self.newest, self.received_at = message, self._heard_at
                if last and message.number > last.number + 1 and message.episode == last.episode:
                    self.reward += message.episode_return - last.episode_return
                else:
                    self.reward += message.reward
                self.news += message.news
                self.spec = message.spec or self.spec
        elif isinstance(message, say.Answer):
            self._answer = message
        elif isinstance(message, say.Over):
            self.over = RunOver(message.reason)
            self.close()
        elif isinstance(message, say.Refused) and message.code == "no seat":
            self.over = RunError(f"the world at {self._where} has given this seat to another")
        elif isinstance(message, say.Refused) and message.code != "seat taken":
            raise InputError(f"the world refused a message: {message.reason}")

    def _notice_silence(self) -> None:
        """A world that is stopped or starved keeps its connection, and is waited for."""
        if time.perf_counter() - self._heard_at < _WAKE_SECONDS:
            return
        if self._watched_since != self._heard_at:
            self._watched_since = self._heard_at
            self._world.heard()
        if self.over is None and self._world.is_lost():
            silent = f"has been silent for {_SILENCE_SECONDS:g} s"
            self.over = RunError(f"the world at {self._where} {silent}: it has died or is cut off")

    def _greet(self, name: str | None, timeout: float) -> say.Welcome:
        limits = [Countdown(timeout)]
        refusal, next_hello = None, 0.0
        while not any(limit.expired() for limit in limits):
            if (now := time.monotonic()) >= next_hello:
                self._link.send(say.Hello(say.PROTOCOL_VERSION, name))
                next_hello = now + _HELLO_SECONDS
            reply = self._link.receive(max(next_hello - now, 0.002))
            if isinstance(reply, say.Welcome):
                self._link.send(say.Hello(say.PROTOCOL_VERSION, name, echo=True))
                self._heard_at = time.perf_counter()
                return reply
            if isinstance(reply, say.Over):
                raise RunOver(reply.reason)
            if isinstance(reply, say.Refused):
                refusal = reply.reason
                limits.append(Countdown(_SEAT_TAKEN_SECONDS if reply.code == "seat taken" else 0.0))
            elif isinstance(reply, Fault):
                refusal = reply.reason
                limits.append(Countdown(_HANDSHAKE_SECONDS))
        if refusal:
            raise InputError(f"the world at {self._where} refused this agent: {refusal}")
        hint = "Check that it is running, and that its port can be reached from here."
        raise RunError(f"no world answered at {self._where} within {timeout:g} s. {hint}")


def _moment(seen: say.Observation) -> tuple[int, int]:
    return seen.episode, seen.tick
