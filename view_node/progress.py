"""What a view remembers of a run, in bounded memory."""

from collections import deque
from dataclasses import dataclass, field

from sage_core.control_messages import Ended, Health, History, Journal
from sage_core.journal import EpisodeEnd, Event
from sage_core.summary import Summary

# The kinds of event that change the world.
CHANGES = ("fired", "undone", "phase")
RECENT = 10
_POINTS_KEPT = 20_000
_EVENTS_KEPT = 500


@dataclass
class Curve:
    """One agent's returns. In a long run only every `stride`-th episode is kept."""

    points: list[tuple[int, float]] = field(default_factory=list)
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT))
    stride: int = 1

    def add(self, episode: int, score: float) -> None:
        self.recent.append(score)
        if episode % self.stride == 0:
            self.points.append((episode, score))
        if len(self.points) > _POINTS_KEPT:
            self.stride *= 2
            self.points = [point for point in self.points if point[0] % self.stride == 0]

    @property
    def recent_mean(self) -> float:
        return sum(self.recent) / len(self.recent)


class RunProgress:
    def __init__(self) -> None:
        self.header: History | None = None
        self.health: Health | None = None
        self.summary: Summary | None = None
        self.curves: dict[str, Curve] = {}
        self.events: deque[Event] = deque(maxlen=_EVENTS_KEPT)
        self.interventions: deque[Event] = deque(maxlen=_EVENTS_KEPT)
        self.episodes = 0

    def take(self, message: object) -> list[Event]:
        """Returns the events that are new in this message."""
        if isinstance(message, Health):
            self.health = message
        elif isinstance(message, Ended):
            self.summary = message.summary
        if not isinstance(message, History | Journal):
            return []
        seen = set(self.events) if isinstance(message, History) else set()
        if isinstance(message, History):
            self.header, self.curves = message, {}
            self.events.clear()
            self.interventions.clear()
        events = [
            line for line in message.lines if isinstance(line, Event) and line.kind != "taught"
        ]
        self.events += events
        self.interventions += [e for e in events if e.kind in CHANGES]
        for line in message.lines:
            if isinstance(line, EpisodeEnd):
                self.curves.setdefault(line.agent, Curve()).add(line.episode, line.score)
                self.episodes = line.episode + 1
        return [event for event in events if event not in seen]
