"""The views of a run. None of them can slow it: one that falls behind is started again."""

import copy
import time
from collections import Counter, defaultdict, deque
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from sage_core.control_messages import Detach, Ended, FromController, Heartbeat, History, Journal
from sage_core.countdown import Countdown
from sage_core.internals import numbers_in
from sage_core.journal import (
    Armed,
    EpisodeEnd,
    Event,
    Frame,
    Geometry,
    Internals,
    Layout,
    Line,
    Planned,
)
from sage_core.run_scores import CHANGES, PLANS_KEPT, UNSAMPLED, RowsNearChanges, RunScores, recurs
from sage_core.setup import Setup
from sage_core.transport import Delivery, Hub, Peer

_ROWS_KEPT = 5000
_EVENTS_KEPT = 2000
_FRAMES_KEPT = 220
_RECENT_LINES_KEPT = 1500
_INTERNALS_KEPT = 1000
_ARRIVAL_SECONDS = 10.0
_DETACH_SECONDS = 1.0


class ViewBroadcaster:
    """The sender of a run's progress to its views. The world first waits for `awaited` views."""

    def __init__(self, hub: Hub, setup: Setup, folder: Path, awaited: int) -> None:
        self._hub, self._awaited = hub, awaited
        self._arrival = Countdown(_ARRIVAL_SECONDS)
        self._up_to_date: dict[Peer, bool] = {}
        self._history = _History()
        clock, stop = setup.experiment.clock, setup.experiment.stop
        task, where = setup.title, str(folder.resolve())
        metrics = setup.experiment.metrics
        self._header = History(task, clock.mode, where, "", stop.limits, [], metrics=metrics)

    def __contains__(self, peer: Peer) -> bool:
        return peer in self._up_to_date

    @property
    def is_ready(self) -> bool:
        """A view that never comes must not stop the world."""
        return len(self._up_to_date) >= self._awaited or self._arrival.expired()

    def attach(self, peer: Peer) -> None:
        if peer not in self:
            self._up_to_date[peer] = False
            self._catch_up()

    def detach(self, peer: Peer) -> None:
        self._up_to_date.pop(peer, None)

    def set_agents_address(self, agents_address: str) -> None:
        """Start every view again, now that it can be told where a person takes a seat."""
        self._header = replace(self._header, agents_address=agents_address)
        self._up_to_date = dict.fromkeys(self._up_to_date, False)
        self._catch_up()

    def relay(self, journal: Journal) -> None:
        """Pass on the batch's last frame, chunks and internals, and all that is seldom there."""
        lines = journal.lines
        sample = _sample(lines)
        shown = [line for line in lines if id(line) in sample or type(line) in UNSAMPLED]
        shown += _newest_internals(lines)
        for line in shown:
            self._history.keep(line)
        self.send(Journal(journal.time, shown))

    def send(self, message: FromController) -> None:
        for peer in [peer for peer, current in self._up_to_date.items() if current]:
            self._send(peer, message)

    def heartbeat(self) -> None:
        self._catch_up()
        self.send(Heartbeat())

    def announce_end(self, ended: Ended) -> None:
        """Wait a little for every view to have heard."""
        self._catch_up()
        self.send(ended)
        deadline = time.monotonic() + _DETACH_SECONDS
        while self._up_to_date and (left := deadline - time.monotonic()) > 0:
            peer, message = self._hub.receive(left) or (None, None)
            if isinstance(message, Detach):
                self.detach(peer)

    def _catch_up(self) -> None:
        for peer in [peer for peer, current in self._up_to_date.items() if not current]:
            scores = copy.deepcopy(self._history.scores)  # In one process it is sent as it is.
            self._send(peer, replace(self._header, lines=self._history.lines(), scores=scores))

    def _send(self, peer: Peer, message: FromController) -> None:
        delivery = self._hub.send(peer, message)
        if delivery is Delivery.GONE:
            self.detach(peer)
        else:
            self._up_to_date[peer] = delivery is Delivery.SENT


def _sample(lines: list[Line]) -> set[int]:
    """The ids of the last frame, and of each seat's chunks that bear on it or come last."""
    sample: set[int] = set()
    plans: Counter[int] = Counter()
    has_frame = False
    for line in reversed(lines):
        if type(line) is Frame and not has_frame:
            sample.add(id(line))
            has_frame, plans = True, Counter()
        elif type(line) is Planned and plans[line.seat] < PLANS_KEPT:
            sample.add(id(line))
            plans[line.seat] += 1
    return sample


def _newest_internals(lines: list[Line]) -> list[Internals]:
    """The reports that hold the newest of each number, without their vectors."""
    newest: list[Internals] = []
    names: defaultdict[int, set[str]] = defaultdict(set)
    for line in reversed(lines):
        if type(line) is Internals and not line.values.keys() <= names[line.seat]:
            names[line.seat].update(line.values)
            newest.append(replace(line, values=dict(numbers_in(line.values))))
    return newest[::-1]


class _History:
    """The lines that a newcomer needs, in bounded memory. Each is kept with its place in order."""

    def __init__(self) -> None:
        self._count = 0
        self.scores = RunScores()
        self._rows = RowsNearChanges(_ROWS_KEPT)
        self._events: deque[tuple[int, Line]] = deque(maxlen=_EVENTS_KEPT)
        self._other_events: deque[tuple[int, Line]] = deque(maxlen=_EVENTS_KEPT // 10)
        # By the number of each entry for every episode, its first firing and its last two events.
        self._recurring: dict[int, list[tuple[int, Line]]] = {}
        self._recent: deque[tuple[int, Line]] = deque()
        self._beginning: list[tuple[int, Line]] = []
        self._recent_frames = 0
        # What the oldest of the recent frames needs: its layout, and by seat its chunk.
        self._before_recent: dict[int | None, tuple[int, Line]] = {}
        self._internals: deque[tuple[int, Line]] = deque(maxlen=_INTERNALS_KEPT)
        self._geometry: list[tuple[int, Line]] = []

    def lines(self) -> list[Line]:
        pictures = (*self._beginning, *self._before_recent.values(), *self._recent, *self._geometry)
        events = chain(self._events, self._other_events, *self._recurring.values())
        lines = dict([*pictures, *self._rows.rows(), *events, *self._internals])
        return [lines[place] for place in sorted(lines)]

    def keep(self, line: Line) -> None:
        self._count += 1
        numbered = (self._count, line)
        self.scores.count(line)
        if self._keep_if_repeat(numbered):
            return
        self._rows.add(self._count, line)
        if isinstance(line, Frame | Layout):
            self._note_beginning(numbered)
            self._keep_recent(numbered)
        elif isinstance(line, Planned):
            self._keep_recent(numbered)
        elif isinstance(line, Internals):
            self._internals.append(numbered)
        elif isinstance(line, Geometry):
            self._geometry = [numbered]
        elif isinstance(line, Event) and line.number is None:
            self._other_events.append(numbered)
        elif not isinstance(line, EpisodeEnd):
            self._events.append(numbered)

    def _keep_recent(self, numbered: tuple[int, Line]) -> None:
        self._recent.append(numbered)
        self._recent_frames += isinstance(numbered[1], Frame)
        while self._recent_frames > _FRAMES_KEPT or len(self._recent) > _RECENT_LINES_KEPT:
            _, line = oldest = self._recent.popleft()
            if isinstance(line, Frame):
                self._recent_frames -= 1
            else:
                self._before_recent[line.seat if isinstance(line, Planned) else None] = oldest

    def _keep_if_repeat(self, numbered: tuple[int, Line]) -> bool:
        """An entry that fires in every episode would soon displace all other events."""
        line = numbered[1]
        if isinstance(line, Armed) and recurs(line) and len(self._recurring) < _EVENTS_KEPT:
            self._recurring[line.number] = []
        elif isinstance(line, Event) and line.kind in CHANGES and line.number in self._recurring:
            kept = self._recurring[line.number]
            kept[1:] = kept[1:][-1:]
            kept.append(numbered)
            return len(kept) > 1
        return False

    def _note_beginning(self, numbered: tuple[int, Line]) -> None:
        """The first layout, and the first frame with its own, tell a view how the task began."""
        if not self._beginning:
            self._beginning = [numbered]
        elif isinstance(self._beginning[-1][1], Layout):
            is_frame = isinstance(numbered[1], Frame)
            self._beginning = [*self._beginning[: 2 if is_frame else 1], numbered]
