"""Agents come and go: seat them, pass on their requests, and refuse what is not allowed."""

import time
from typing import Any

from model_node.serving.agent_log import AgentLog
from model_node.serving.episode_runner import EpisodeRunner
from model_node.serving.rate_limiter import RateLimiter
from model_node.serving.session import AgentSession
from model_node.serving.teaching import teach
from model_node.simulation.layout import seat_spec
from sage_core import agent_messages as say
from sage_core.errors import InputError, in_words
from sage_core.transport import Delivery, Fault, Peer

_FAREWELL_SECONDS = 1.0


class AgentServer:
    def __init__(self, runner: EpisodeRunner) -> None:
        self._runner, self._hub, self._simulation = runner, runner.hub, runner.simulation
        # A peer that lost its connection stays here until another takes its seat.
        self._seated: dict[Peer, AgentSession] = {}
        self._log = AgentLog(runner.simulation)
        self._limiter = RateLimiter() if runner.pacer.real_time else None

    @property
    def faults(self) -> int:
        return self._log.faults

    def take(self, peer: Peer, message: Any, now: float) -> None:
        session = self._seated.get(peer)
        if isinstance(message, Fault):
            self._refuse(peer, session, say.Refused("malformed", message.reason), now)
        elif isinstance(message, say.Hello):
            if not message.echo:
                self._welcome(peer, message, now)
            elif session:
                session.time_echo(now)
        elif session is None:
            if not isinstance(message, say.Bye):
                self._refuse(
                    peer, None, say.Refused("no seat", "this connection holds no seat"), now
                )
        else:
            if session.peer is None:
                session.peer = peer
                self._log.movement(session, "joined", "its connection is back", now)
                self._runner.admit(now)
            self._serve(session, message, now)
        if self._limiter:
            self._limiter.spend(peer, now, self._runner.pacer.deadline)

    def make_rounds(self, now: float, paused: bool) -> None:
        """Tell each agent that the world lives, and notice any that are gone or silent."""
        for session in self._runner.sessions:
            if paused:
                session.active_at = now
            if session.peer is None:
                continue
            delivery = self._hub.send(session.peer, say.Alive())
            self._log.inspect(session, delivery)
            if delivery is Delivery.GONE:
                self._unseat(session, "its connection was lost", now)
            elif session.timeout and session.silence(now) > session.timeout:
                reason = f"it was silent for longer than its timeout of {session.timeout:g} s"
                self._hub.send(session.peer, say.Over(reason, failed=True))
                session.barred = True
                del self._seated[session.peer]
                self._unseat(session, reason, now, "timeout")
            elif session.undelivered:
                self._runner.resend(session)

    def close(self, reason: str, failed: bool) -> None:
        """Say that the run is over, and wait a little for everyone to have heard."""
        over = say.Over(reason, failed)
        waiting = {session.peer for session in self._runner.sessions if session.peer is not None}
        waiting = {peer for peer in waiting if self._hub.send(peer, over) is not Delivery.GONE}
        deadline = time.monotonic() + _FAREWELL_SECONDS
        while waiting and (left := deadline - time.monotonic()) > 0:
            peer, message = self._hub.receive(left) or (None, None)
            if isinstance(message, say.Bye):
                waiting.discard(peer)
            elif peer is not None and peer not in waiting:
                self._hub.send(peer, over)

    def _serve(self, session: AgentSession, message: Any, now: float) -> None:
        seq = getattr(message, "seq", None)
        if seq is not None:
            if seq <= session.heard:
                self._answer_again(session, seq, now)
                return
            session.longest_pause = max(session.longest_pause, session.silence(now))
            session.heard, session.active_at = seq, now
        if isinstance(message, say.Action):
            self._runner.act(session, message, now)
        elif isinstance(message, say.Reset):
            self._runner.reset(session, now)
        elif isinstance(message, say.Stream):
            if session.streaming:
                self._runner.resend(session)
            session.streaming = True
        elif isinstance(message, say.Novelty):
            self._log.novelty(session, message.text)
        elif isinstance(message, say.Bye):
            del self._seated[session.peer]
            self._unseat(session, "it said goodbye", now)
        else:
            session.last_answer = self._consider(session, message)
            self._hub.send(session.peer, session.last_answer)

    def _consider(
        self, session: AgentSession, request: say.Teach | say.BeginTest | say.AskTimeout
    ) -> say.Answer:
        try:
            if isinstance(request, say.Teach):
                teach(self._runner, session, request)
            elif isinstance(request, say.BeginTest):
                self._simulation.choose_test()
            elif bounds := self._simulation.checked.experiment.timeout:
                session.timeout = bounds.grant(request.seconds)
        except InputError as error:
            session.refused += 1
            return say.Answer(request.seq, refused=str(error))
        return say.Answer(request.seq, seconds=session.timeout)

    def _answer_again(self, session: AgentSession, seq: int, now: float) -> None:
        if seq < 1:
            self._refuse(session.peer, session, say.Refused("malformed", "seq counts from 1"), now)
        elif session.last_answer and session.last_answer.ack == seq:
            self._hub.send(session.peer, session.last_answer)
        else:
            self._runner.resend(session)

    def _welcome(self, peer: Peer, hello: say.Hello, now: float) -> None:
        place = self._find_seat(peer, hello, now)
        if isinstance(place, say.Refused):
            self._refuse(peer, None, place, now)
            return
        if peer not in self._seated:
            self._seated = {p: g for p, g in self._seated.items() if g is not place} | {peer: place}
            place.sit(peer, now)
            text = "it took its seat" if place.joins == 1 else "it came back to its seat"
            self._log.movement(place, "joined", text, now)
        spec = seat_spec(self._simulation.checked, place.seat, everything=False)
        seed = self._simulation.agent_seed(place.seat.number)
        self._hub.send(peer, say.Welcome(say.PROTOCOL_VERSION, spec, seed))

    def _find_seat(self, peer: Peer, hello: say.Hello, now: float) -> AgentSession | say.Refused:
        if hello.version != say.PROTOCOL_VERSION:
            ours = f"this world speaks protocol version {say.PROTOCOL_VERSION}"
            return say.Refused("version", f"{ours}, not {hello.version}")
        if peer in self._seated:
            return self._seated[peer]
        sessions = [session for session in self._runner.sessions if not session.barred]
        wanted = [session for session in sessions if session.seat.name == hello.name]
        if hello.name is None:
            wanted = [session for session in sessions if session.agent.external] or sessions
            # Otherwise a learner that came back too soon would be given a teacher's senses.
            wanted = [session for session in wanted if not session.agent.teaches] or wanted
        if not wanted:
            names = in_words(session.seat.name for session in sessions)
            reason = f'there is no seat "{str(hello.name)[:60]}"; there is {names}'
            return say.Refused("unknown seat", reason)
        if free := next((session for session in wanted if self._is_free(session, now)), None):
            return free
        reason = f"the seat of {in_words(session.seat.name for session in wanted)} is taken"
        if not any(session.agent.external for session in wanted):
            reason += ". To keep a seat for an outside agent, give it external: true"
        return say.Refused("seat taken", reason)

    def _is_free(self, session: AgentSession, now: float) -> bool:
        if session.peer is not None and self._hub.send(session.peer, say.Alive()) is Delivery.GONE:
            self._unseat(session, "its connection was lost", now)
        return session.peer is None

    def _unseat(self, session: AgentSession, reason: str, now: float, kind: str = "left") -> None:
        session.longest_pause = max(session.longest_pause, session.silence(now))
        session.peer = None
        self._log.movement(session, kind, reason, now)
        self._runner.admit(now)

    def _refuse(
        self, peer: Peer, session: AgentSession | None, refused: say.Refused, now: float
    ) -> None:
        if session:
            session.refused += 1
        if peer is not None:
            self._hub.send(peer, refused)
        self._log.refusal(session, refused.code, refused.reason, now)
