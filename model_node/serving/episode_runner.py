"""The play at the table: episodes start, decisions take effect, observations go out."""

from time import perf_counter

from model_node.serving.clocks import Pacer
from model_node.serving.session import AgentSession, Decision
from model_node.simulation.simulation import Simulation
from sage_core.agent_messages import Action
from sage_core.transport import Delivery, Hub


class EpisodeRunner:
    """An agent is sent one observation for each request, so a slow one never has a backlog."""

    def __init__(self, simulation: Simulation, pacer: Pacer, hub: Hub) -> None:
        self.simulation, self.pacer, self.hub = simulation, pacer, hub
        self.sessions = [AgentSession(seat, simulation) for seat in simulation.seats]
        self.learners = [session for session in self.sessions if not session.agent.teaches]
        self._world = simulation.world
        self._automatic = simulation.checked.experiment.clock.reset == "automatic"

    def reset(self, session: AgentSession, now: float) -> None:
        session.dropped += len(session.pending)
        session.pending.clear()
        session.ack, session.wants_episode = session.heard, True
        if session.in_episode:
            session.in_episode, session.pending_reward = False, 0.0
        # Alone, an agent can give an episode up. In company it cannot end the others'.
        played = self._world.running and session.episode == self._world.episode
        if played and self.learners == [session] and self._world.step > 0:
            self.simulation.abandon_episode()
            self._close_episode(now)
            session.pending_reward = 0.0
        self.admit(now)

    def act(self, session: AgentSession, action: Action, now: float) -> None:
        stale = action.episode is not None and action.episode != session.episode
        if stale or not session.in_episode:
            session.dropped += 1
            return
        refusal = session.seat.refusal(action.values)
        session.refused += refusal is not None
        measured = session.time_decision(action.thought, now)
        thought, missed = self.pacer.charge(measured, session.agent.think, now)
        due = self.simulation.ticks + missed
        if session.pending and not self.pacer.real_time:
            due += session.pending[-1].due + 1 - self.simulation.ticks
        session.dropped += len(session.pending) == session.pending.maxlen
        session.pending.append(Decision(due, action.seq, action.values, thought, refusal))

    def admit(self, now: float) -> None:
        """Start an episode if it is time, and let into it those who have asked."""
        if not self._world.running and not self.simulation.over and self._may_begin():
            began = perf_counter()
            self.simulation.begin_episode()
            now = perf_counter()
            if self._world.engine is not None:
                self.pacer.rest(now - began)
            for session in self.sessions:
                session.episode_return = 0.0
        if not self._world.running:
            return
        if self.pacer.started_at is None and self._all_here():
            self.pacer.start(now)
        for session in self.sessions if self.pacer.started_at is not None else ():
            if session.wants_episode and session.peer is not None:
                session.wants_episode, session.in_episode = False, True
                session.episode = self._world.episode
                self.show(session, now)

    def all_decided(self) -> bool:
        """For the clocks that wait: whether every agent that is here has an action on its way."""
        somebody = False
        for session in self.sessions:
            if session.pending:
                somebody = somebody or not session.agent.teaches
            elif session.peer is not None and not session.stands_by:
                return False
        return somebody

    def tick(self) -> None:
        simulation = self.simulation
        if not self._world.running:
            simulation.pass_time()
            return
        ticks, answered = simulation.ticks, []
        for session in self.sessions:
            if session.pending and session.pending[0].due <= ticks:
                self._take_effect(session)
                answered.append(session)
        ended = simulation.tick()
        now = perf_counter()  # The world's own work is neither an agent's thinking nor its delay.
        for session in self.sessions:
            feedback = session.seat.feedback
            session.pending_reward += feedback
            session.episode_return += feedback
            if session.in_episode and not ended and (session.streaming or session in answered):
                self.show(session, now)
        if ended:
            self._close_episode(now)
            self.admit(now)

    def show(self, session: AgentSession, now: float) -> None:
        seen, peer = session.observe(now), session.peer
        session.undelivered = peer is None or self.hub.send(peer, seen) is not Delivery.SENT

    def resend(self, session: AgentSession) -> None:
        if session.last is not None and session.peer is not None:
            session.undelivered &= self.hub.send(session.peer, session.last) is not Delivery.SENT

    def _take_effect(self, session: AgentSession) -> None:
        """Of several actions due in one tick, each actuator takes the newest."""
        simulation, values, thought, taken = self.simulation, None, 0.0, 0
        while session.pending and session.pending[0].due <= simulation.ticks:
            decision = session.pending.popleft()
            session.ack, session.refusal = decision.seq, decision.refused
            if decision.refused is None:
                values = decision.values if values is None else values | decision.values
                thought, taken = max(thought, decision.thought), taken + 1
        if values is None:
            return
        if session.overridden_until == simulation.ticks:
            session.dropped += taken
            return
        session.decisions += 1
        session.dropped += taken - 1
        simulation.act(session.seat, values, thought)

    def _close_episode(self, now: float) -> None:
        for session in self.sessions:
            session.active_at = now if session.pending else session.active_at
            session.dropped += len(session.pending)
            session.pending.clear()
            if session.in_episode:
                session.in_episode = False
                self.show(session, now)

    def _all_here(self) -> bool:
        awaited = [
            session for session in self.sessions if session.agent.awaited and not session.barred
        ]
        return all(session.wants_episode and session.peer is not None for session in awaited)

    def _may_begin(self) -> bool:
        present = [g for g in self.sessions if g.peer is not None and not g.stands_by]
        asked = any(session.wants_episode and not session.agent.teaches for session in present)
        if self.pacer.started_at is None:
            return self._all_here() and (asked or self._automatic)
        if self._automatic:
            return True
        return asked and (self.pacer.real_time or all(session.wants_episode for session in present))
