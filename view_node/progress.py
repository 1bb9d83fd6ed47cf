"""What every view remembers of a run, in bounded memory."""

from collections import deque
from collections.abc import Sequence
from copy import deepcopy

from msgspec.structs import replace

from sage_core.control_messages import Ended, Health, History, Journal
from sage_core.journal import Event, Line
from sage_core.run_scores import RunScores
from sage_core.summary import Summary
from sage_core.trouble import Trouble
from view_node.timeline import Timeline

_EVENTS_REMEMBERED = 3000


class RunProgress:
    """A run's header, health, scores and timeline, kept up from the Controller's messages."""

    def __init__(self) -> None:
        self.header: History | None = None
        self.health: Health | None = None
        self.summary: Summary | None = None
        self.scores = RunScores()
        self.timeline = Timeline()
        # A History repeats events that a view has shown already.
        self._shown: deque[Event] = deque(maxlen=_EVENTS_REMEMBERED)

    @property
    def trouble(self) -> Trouble:
        """The journal's so far, with what only the health or the summary can tell."""
        summary, latest = self.summary, self.summary or self.health
        return replace(
            self.scores.trouble,
            missed_rates=int(latest is not None and not latest.held_rate),
            crashes=int(summary is not None and summary.status == "failed"),
            early_exits=summary.trouble.early_exits if summary else 0,
        )

    def take(self, message: object) -> list[Event]:
        """Returns the events that are new in this message."""
        if isinstance(message, Journal):
            return self.read(message.lines)
        if isinstance(message, History):
            return self._restart(message)
        if isinstance(message, Health):
            self.health = message
        elif isinstance(message, Ended):
            self.summary = message.summary
        return []

    def read(self, lines: Sequence[Line]) -> list[Event]:
        events = []
        for line in lines:
            self.scores.count(line)
            event = self.timeline.read(line)
            if event and event.kind != "taught":
                events.append(event)
        self._shown += events
        return events

    def _restart(self, history: History) -> list[Event]:
        shown = set(self._shown)
        self._shown.clear()
        self.header = replace(history, lines=[], scores=None)
        self.scores, self.timeline = RunScores(), Timeline()
        events = self.read(history.lines)
        if history.scores is not None:
            # The terminal and the dashboard are handed the same message.
            self.scores = deepcopy(history.scores)
        return [event for event in events if event not in shown]
