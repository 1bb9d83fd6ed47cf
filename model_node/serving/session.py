"""One seat's connection: who holds it, what they are owed, and how they are doing."""

from collections import deque
from typing import NamedTuple

from model_node.simulation.layout import seat_spec
from model_node.simulation.simulation import Simulation
from model_node.world.seat import Seat
from sage_core.agent_messages import Answer, Observation
from sage_core.control_messages import AgentHealth
from sage_core.journal import TERMINATED, TRUNCATED
from sage_core.transport import Peer

_MOST_PENDING = 1000


class Decision(NamedTuple):
    """An action on its way to the world. A refused one only lets time pass."""

    due: int
    seq: int
    values: dict[str, float]
    thought: float
    refused: str | None


class Mean:
    def __init__(self) -> None:
        self.total, self.count = 0.0, 0

    @property
    def milliseconds(self) -> float | None:
        return round(1000 * self.total / self.count, 3) if self.count else None


class AgentSession:
    """`episode` is the one that the agent is in, and `heard` its newest request."""

    def __init__(self, seat: Seat, simulation: Simulation) -> None:
        self.seat, self._simulation = seat, simulation
        self.agent = simulation.checked.agents[seat.number]
        self.peer: Peer | None = None
        self.streaming = self.wants_episode = self.in_episode = self.barred = False
        self.heard = self.ack = 0
        self.episode = -1
        self.pending: deque[Decision] = deque(maxlen=_MOST_PENDING)
        self.overridden_until = -1
        self.pending_reward = self.episode_return = 0.0
        self.refusal: str | None = None
        self.last: Observation | None = None
        self.last_answer: Answer | None = None
        self.undelivered = False
        self.observed_at = self.active_at = 0.0
        timeout = simulation.checked.experiment.timeout
        self.timeout = timeout.default if timeout else None
        self.decisions = self.skipped = self.refused = self.dropped = self.joins = 0
        self.thinking, self.round_trip = Mean(), Mean()
        self.longest_pause = 0.0
        self._seated_at: float | None = None
        self._names_shown = len(seat.slots.appeared)

    def sit(self, peer: Peer, now: float) -> None:
        """A new process starts its requests, and its view of the episode, afresh."""
        self.peer, self.active_at, self._seated_at = peer, now, now
        self.streaming = self.wants_episode = self.in_episode = self.undelivered = False
        self.heard = self.ack = 0
        self.pending_reward, self.last, self.last_answer = 0.0, None, None
        self.pending.clear()
        self.joins += 1
        self._names_shown = len(self.seat.slots.appeared)

    def time_echo(self, now: float) -> None:
        """The only round trip of an agent that never waits for an observation."""
        if self._seated_at is not None:
            self.round_trip.total += now - self._seated_at
            self.round_trip.count += 1
            self._seated_at = None

    @property
    def stands_by(self) -> bool:
        """A teacher that has never asked for an episode. The clocks do not wait for it."""
        return self.agent.teaches is not None and self.last is None and not self.wants_episode

    def observe(self, now: float) -> Observation:
        """The seat's senses, with all the feedback and news that it has not had yet."""
        simulation, seat, last = self._simulation, self.seat, self.last
        world, ended = simulation.world, simulation.ended
        news, spec = tuple(seat.news), None
        if news:
            seat.news.clear()
        if len(seat.slots.appeared) != self._names_shown:
            self._names_shown = len(seat.slots.appeared)
            spec = seat_spec(simulation.checked, seat, everything=False)
        if last and self.undelivered:
            self.pending_reward += last.reward
            news, spec = (*last.news[-100:], *news), spec or last.spec
        if last and last.episode == world.episode and world.step > last.tick:
            self.skipped += world.step - last.tick - 1
        self.last = Observation(
            last.number + 1 if last else 1,
            self.ack,
            world.episode,
            world.step,
            simulation.time,
            seat.sensed,
            self.pending_reward,
            self.episode_return,
            ended & TERMINATED > 0,
            ended >= TRUNCATED,
            self.refusal,
            news,
            spec,
            None if seat.image is None else seat.image.tobytes(),
        )
        self.pending_reward, self.refusal, self.observed_at = 0.0, None, now
        if last is None or last.ack != self.ack:  # What it was not waiting for ends no pause.
            self.active_at = now
        return self.last

    def time_decision(self, own_measure: float | None, now: float) -> float:
        """The wall time that a decision took. The agent's own figure can only add to ours."""
        elapsed = now - self.observed_at
        if own_measure is not None and 0 <= own_measure < 1e6:
            if not self.streaming:
                self.round_trip.total += max(0.0, elapsed - own_measure)
                self.round_trip.count += 1
            self.thinking.total += own_measure
            elapsed = max(elapsed, own_measure)
        else:
            self.thinking.total += elapsed
        self.thinking.count += 1
        return elapsed

    def health(self, now: float) -> AgentHealth:
        return AgentHealth(
            self.seat.name,
            self.peer is not None,
            self.decisions,
            self.skipped,
            self.refused,
            self.dropped,
            self.joins,
            self.thinking.milliseconds,
            self.round_trip.milliseconds,
            round(max(self.longest_pause, self.silence(now)), 3),
            self._simulation.energy_spent(self.seat.number),
        )

    def silence(self, now: float) -> float:
        """How long the agent has owed the world a word."""
        waiting = self.pending or self.wants_episode or self.peer is None
        return 0.0 if waiting else now - self.active_at
