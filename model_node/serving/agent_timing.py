"""How long an agent thinks, waits and stays silent."""

from sage_core.agent_messages import Observation

_LONGEST_CREDIBLE_SECONDS = 1e6


class RunningMean:
    """The mean of some durations, given in seconds."""

    def __init__(self) -> None:
        self._total, self._count = 0.0, 0

    def add(self, seconds: float) -> None:
        self._total += seconds
        self._count += 1

    @property
    def milliseconds(self) -> float | None:
        return round(1000 * self._total / self._count, 3) if self._count else None


class AgentTiming:
    """One agent's wall-clock figures. `active_at` is when the turn last passed, either way."""

    def __init__(self) -> None:
        self.thinking, self.round_trip = RunningMean(), RunningMean()
        self.longest_pause = self.active_at = self._observed_at = 0.0
        self.skipped_ticks = 0
        self._left_out = 0.0
        self._connected_at: float | None = None

    def connected(self, now: float) -> None:
        self.active_at = self._connected_at = now

    def echoed(self, now: float) -> None:
        """The only round trip of an agent that never waits for an observation."""
        if self._connected_at is not None:
            self.round_trip.add(now - self._connected_at)
            self._connected_at = None

    def heard(self, now: float, silence: float) -> None:
        self.note_pause(silence)
        self.active_at = now

    def note_pause(self, seconds: float) -> None:
        if seconds > self.longest_pause:
            self.longest_pause = seconds

    def excuse(self, now: float) -> None:
        """The silence until now was not the agent's doing."""
        self.active_at = now

    def leave_out(self, seconds: float, now: float) -> None:
        """The last so many seconds are neither silence nor thought."""
        self.active_at = min(now, self.active_at + seconds)
        overlap = min(seconds, now - self._observed_at)
        self._observed_at += overlap
        self._left_out += overlap

    def shown(self, now: float, last: Observation | None, seen: Observation) -> None:
        self._observed_at, self._left_out = now, 0.0
        if last is None or last.ack != seen.ack:  # What it was not waiting for ends no pause.
            self.active_at = now
        if last and last.episode == seen.episode and seen.tick > last.tick:
            self.skipped_ticks += seen.tick - last.tick - 1

    def decided(self, now: float, own_measure: float | None, streaming: bool) -> float:
        """The wall time that a decision took. The agent's own figure can only add to ours."""
        elapsed = now - self._observed_at
        if own_measure is None or not 0 <= own_measure < _LONGEST_CREDIBLE_SECONDS:
            self.thinking.add(elapsed)
            return elapsed
        if self._left_out:
            own_measure = max(0.0, own_measure - self._left_out)
        self.thinking.add(own_measure)
        if not streaming:
            self.round_trip.add(max(0.0, elapsed - own_measure))
        return max(elapsed, own_measure)
