"""What a view must know of a run's episodes, however long the run is."""

from collections import deque

from msgspec import Struct, field

from sage_core.journal import Armed, Disarmed, EpisodeEnd, Event, Geometry, Layout, Line
from sage_core.measure_totals import MeasureTotals
from sage_core.return_curve import RECENT, ReturnCurve
from sage_core.trouble import Trouble

# The kinds of event that change the world.
CHANGES = ("fired", "undone", "phase")
# The kinds of line of which a view needs every one, and not a sample.
UNSAMPLED = (Armed, Disarmed, EpisodeEnd, Event, Geometry, Layout)
# Of a seat's latest chunks of actions, as many as can bear on one frame and on the ticks after it.
PLANS_KEPT = 4


def recurs(armed: Armed) -> bool:
    """Whether it fires at a point of every episode. Views count all those firings as one change."""
    return any(unit.startswith("episode_") for unit in armed.entry.get("at", ()))


class RunScores(Struct):
    """Each agent's curve of the episodes that count, and the run's measures and trouble."""

    curves: dict[str, ReturnCurve] = {}
    trouble: Trouble = field(default_factory=Trouble)
    episodes: int = 0
    measures: MeasureTotals = field(default_factory=MeasureTotals)

    def count(self, line: Line) -> None:
        """Take in a line of the run's journal."""
        self.trouble.count(line)
        if isinstance(line, EpisodeEnd):
            self.episodes = line.episode + 1
            self.measures.add(line)
            if line.counts:
                if line.agent not in self.curves:
                    self.curves[line.agent] = ReturnCurve()
                self.curves[line.agent].add(line.episode, line.score)


class RowsNearChanges:
    """The rows from which a view measures what a change did: those either side of each change.

    The latest rows are kept too, since a change may follow them. Each has its place in the journal.
    """

    def __init__(self, most: int | None = None) -> None:
        self._near: deque[tuple[int, EpisodeEnd]] = deque(maxlen=most)
        self._latest: deque[tuple[int, EpisodeEnd]] = deque()
        self._keep_until = -1

    def add(self, place: int, line: Line) -> None:
        if isinstance(line, Event) and line.kind in CHANGES:
            self._near += self._latest
            self._latest.clear()
            self._keep_until = line.episode + RECENT
        elif isinstance(line, EpisodeEnd) and line.episode <= self._keep_until:
            self._near.append((place, line))
        elif isinstance(line, EpisodeEnd):
            self._latest.append((place, line))
            while self._latest[0][1].episode <= line.episode - RECENT:
                self._latest.popleft()

    def rows(self) -> list[tuple[int, EpisodeEnd]]:
        return [*self._near, *self._latest]
