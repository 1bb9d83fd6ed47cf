"""When the world ticks, and how long each decision took."""

import math
from collections import Counter

from model_node.simulation.action_queue import ticks_missed
from sage_core.schema.experiment import Clock

_LATE_SHARE = 0.01
_BINS_PER_E = 50


class Lateness:
    """A histogram with bins 2% wide, so that its memory does not grow with the run."""

    def __init__(self) -> None:
        self._bins: Counter[int] = Counter()
        self._worst = 0.0
        self.count = self.late = 0

    def add(self, seconds: float, period: float) -> None:
        self._bins[round(math.log(max(seconds, 1e-7)) * _BINS_PER_E)] += 1
        self._worst = max(self._worst, seconds)
        self.count += 1
        self.late += seconds > period

    @property
    def held_rate(self) -> bool:
        """Whether no more than a small share of the ticks came a whole period late."""
        return self.late <= _LATE_SHARE * self.count

    def milliseconds(self) -> dict[str, float]:
        figures = {"p50": self._quantile(0.5), "p99": self._quantile(0.99), "max": self._worst}
        return {name: round(seconds * 1000, 4) for name, seconds in figures.items()}

    def _quantile(self, share: float) -> float:
        seen = 0
        for level in sorted(self._bins):
            seen += self._bins[level]
            if seen >= share * self.count:
                return min(math.exp(level / _BINS_PER_E), self._worst)
        return 0.0


class Pacer:
    """Real time keeps absolute deadlines, so that lateness never adds up to drift.

    The other clocks have no deadline: they tick once every agent has decided. Times are given by
    the caller, in seconds on any steady clock.
    """

    def __init__(self, clock: Clock, dt: float) -> None:
        self.mode, self.speed, self._dt = clock.mode, clock.speed, dt
        self.real_time = clock.mode == "realtime"
        self.lateness = Lateness()
        self.deadline = math.inf
        self.paused = False
        self.steps_allowed = 0
        self.started_at: float | None = None
        self._origin, self._count = 0.0, 0

    @property
    def period(self) -> float:
        return self._dt / self.speed

    def start(self, now: float) -> None:
        self.started_at = now
        self._rebase(now)

    def change(self, now: float, paused: bool, speed: float) -> None:
        self.paused, self.speed = paused, speed
        self.steps_allowed = self.steps_allowed if paused else 0
        self._rebase(now)

    def rest(self, seconds: float) -> None:
        """Time spent setting up an episode is not owed to it as a burst of ticks."""
        self._origin += seconds
        self.deadline += seconds

    def ticking(self, now: float) -> None:
        if self.paused:
            self.steps_allowed -= 1
        elif self.real_time:
            self.lateness.add(now - self.deadline, self.period)
            self._count += 1
            self.deadline = self._origin + (self._count + 1) * self.period

    def charge(self, measured: float, think: float | None, now: float) -> tuple[float, int]:
        """A decision's simulated length, and how many ticks must go by before it takes effect."""
        if self.mode == "lockstep":
            return think or 0.0, 0
        if self.mode == "charged":
            thought = measured * self.speed if think is None else think
            return thought, ticks_missed(thought, self._dt)
        thought = measured * self.speed + (think or 0.0)
        if not think:
            return thought, 0
        through_tick = min(max(1 - (self.deadline - now) / self.period, 0.0), 0.999)
        return thought, ticks_missed(through_tick * self._dt + think, self._dt)

    def _rebase(self, now: float) -> None:
        self._origin, self._count = now, 0
        running = self.real_time and not self.paused and self.started_at is not None
        self.deadline = now + self.period if running else math.inf
