"""The schedule as it unfolds: what has happened, what is in force, and what is to come."""

from collections import Counter, deque
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

from msgspec.structs import replace

from sage_core.errors import in_words
from sage_core.journal import Armed, Disarmed, EpisodeEnd, Event, Layout, Line
from sage_core.phrases import describe_change
from sage_core.return_curve import ReturnCurve
from sage_core.run_scores import CHANGES, recurs
from sage_core.schema.entry import Entry
from sage_core.variable_names import title_of
from view_node.effects import Comparison, EffectWindows

MAX_CHANGES = 200
MAX_ENTRIES = 2000
_LONGEST_TEXT = 300
_REPEATS_KEPT = 20
# Each group of events has its own room, so that a flood of one displaces no other.
_GROUPS = {"refused": "entries", "no effect": "entries", "cancelled": "entries"}
_GROUPS |= dict.fromkeys(("paused", "resumed", "speed"), "pace")
_ROOM = {"entries": 50, "pace": 6, "agents": 50}


@dataclass(eq=False)
class LoggedEvent:
    """A line of the timeline, for an event that came `times` in a row.

    Only a change to the world has a `number`, counted from 1, and a `comparison`. `warning` says
    that it had no effect, or was taken back. `repeats` are the latest ticks at which an entry for
    every episode has fired again.
    """

    place: int
    event: Event
    source: str
    times: int = 1
    number: int | None = None
    comparison: Comparison | None = None
    warning: str = ""
    repeats: list[int] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"undone: {self.event.text}" if self.event.kind == "undone" else self.event.text


@dataclass(eq=False)
class ArmedEntry:
    """An entry and what has become of it. `outcome` is the latest event that bears its number."""

    armed: Armed
    has_fired: bool = False
    in_force: bool = False
    cancelled: bool = False
    outcome: Event | None = None
    firing: LoggedEvent | None = None

    @property
    def keys(self) -> dict[str, Any]:
        return self.armed.entry

    @property
    def name(self) -> str | None:
        return self.keys.get("name")

    @property
    def only_undoes(self) -> bool:
        return "undo" in self.keys or "cancel" in self.keys

    @property
    def will_fire(self) -> bool:
        return not self.cancelled and (not self.has_fired or self.repeats)

    @property
    def repeats(self) -> bool:
        return "every" in self.keys or recurs(self.armed)

    @property
    def is_recurring(self) -> bool:
        """Whether it has begun to fire in every episode, and still does."""
        return self.has_fired and not self.cancelled and recurs(self.armed)

    @cached_property
    def text(self) -> str:
        return describe_change(Entry.parse(self.keys))[:_LONGEST_TEXT]


class Timeline:
    """A run's entries and events, in bounded memory. `revision` changes whenever they do."""

    def __init__(self) -> None:
        self.fired = self.revision = 0
        self.entries: dict[int, ArmedEntry] = {}
        self.changes: deque[LoggedEvent] = deque()
        self._notes = {group: deque[LoggedEvent](maxlen=room) for group, room in _ROOM.items()}
        self._places = count()
        self._latest: LoggedEvent | None = None
        # A point for each episode with a change that `changes` has no more room for.
        self._older_changes = ReturnCurve()
        self._windows = EffectWindows()
        self._layout: Layout | None = None
        self._inverted: set[str] = set()
        self._last_repeats: dict[ArmedEntry, tuple[str, float]] = {}
        self._episode = 0

    def read(self, line: Line) -> Event | None:
        """Take in a line of the journal. An event is returned as it should be shown."""
        if isinstance(line, Event):
            self._end_repeats(line)
            self.revision += 1
            return self._read_event(line)
        if isinstance(line, EpisodeEnd):
            self.revision += self._windows.add(line)
            self._episode = line.episode + 1
            self._end_repeats(line)
        elif isinstance(line, Layout):
            self._layout, self._inverted = line, set(line.inverted)
        elif isinstance(line, Armed):
            self.revision += 1
            self._arm(line)
        elif isinstance(line, Disarmed):
            self.revision += 1
            for entry in self.entries.values():
                entry.cancelled = True
        return None

    def in_force(self) -> list[ArmedEntry]:
        return [entry for entry in self.entries.values() if entry.in_force]

    def _undoable(self) -> list[ArmedEntry]:
        return [entry for entry in self.entries.values() if entry.in_force or entry.is_recurring]

    def events(self) -> list[LoggedEvent]:
        """In order. What is in force is there, however long ago it fired."""
        logged = {*self.changes, *(note for notes in self._notes.values() for note in notes)}
        logged.update(entry.firing for entry in self._undoable()[:MAX_CHANGES] if entry.firing)
        return sorted(logged, key=lambda each: each.place)

    def changed_episodes(self) -> list[int]:
        """The episodes that had a change. In a long run, one stands for its near neighbours."""
        older = [point.first for point in self._older_changes.points]
        return list(dict.fromkeys(older + [change.event.episode for change in self.changes]))

    def past(self) -> list[dict[str, Any]]:
        """The events as JSON. `entry` is the number by which a line can be undone, if it can."""
        undoable = {entry.firing: entry.armed.number for entry in self._undoable()}
        sharing = Counter(change.comparison for change in self.changes)
        return [
            {
                "place": each.place,
                "number": each.number,
                "kind": each.event.kind,
                "text": each.event.text.partition("\n")[0][:_LONGEST_TEXT],
                "times": each.times,
                "agent": each.event.agent,
                "episode": each.event.episode,
                "tick": each.event.tick,
                "repeats": each.repeats,
                "source": each.source,
                "effect": each.comparison and each.comparison.effects(),
                "together_with": max(0, sharing[each.comparison] - 1),
                "warning": each.warning,
                "entry": undoable.get(each),
            }
            for each in self.events()
        ]

    def to_come(self) -> list[dict[str, Any]]:
        """Entries that wait to start, to repeat or to end, with the moment or condition."""
        waiting: list[dict[str, Any]] = []
        for number, entry in self.entries.items():
            keys = entry.keys
            every, until = keys.get("every"), keys.get("until")
            steps: list[tuple[str, Any]] = []
            if entry.will_fire and entry.has_fired:
                steps.append(("repeat", keys["at"] if recurs(entry.armed) else None))
            elif entry.will_fire:
                start = {"when": keys["when"]} if "when" in keys else keys.get("at")
                steps.append(("start", start))
            if until and not entry.repeats and (entry.in_force or entry.will_fire):
                steps.append(("end", until))
            for does, at in steps:
                row = {"entry": number, "text": self.text_of(entry), "does": does, "at": at}
                course = {"every": every, "until": until if entry.repeats else None}
                course["for"] = keys.get("for") if does != "end" else None
                waiting.append(row | course | {"cancels": keys.get("cancel")})
            if len(waiting) >= MAX_CHANGES:
                break
        return waiting

    def text_of(self, entry: ArmedEntry) -> str:
        """Nobody knows an entry by its number, so a `cancel` is told by what it undoes."""
        target = self.entries.get(entry.keys.get("cancel", -1))
        return f"undo: {target.text}" if target else entry.text

    def _arm(self, armed: Armed) -> None:
        entry = self.entries[armed.number] = ArmedEntry(armed)
        if ending := _end_of_repeats(armed, self._episode):
            self._last_repeats[entry] = ending
        if len(self.entries) > MAX_ENTRIES:
            spent = (n for n, e in self.entries.items() if not (e.in_force or e.will_fire))
            del self.entries[next(spent, next(iter(self.entries)))]

    def _read_event(self, event: Event) -> Event:
        entry = None if event.number is None else self.entries.get(event.number)
        self.fired += event.kind == "fired"
        if entry is None:
            self._log(event, "")
            return event
        if entry.has_fired and recurs(entry.armed) and event.kind in ("fired", "undone"):
            return self._recur(entry, event)
        if event.kind == "fired":
            entry.outcome = event
            return self._fire(entry, event)
        if event.kind == "undone" and entry.in_force:
            entry.outcome = event
            return self._undo(entry, event)
        if event.kind == "undone":
            entry.cancelled, event = True, replace(event, kind="cancelled")
        elif event.kind == "refused":
            self._refuse(entry, event)
        elif event.kind == "no effect" and entry.firing:
            entry.firing.warning = "had no effect"
        elif event.kind == "no effect":
            entry.cancelled = True
        entry.outcome = event
        self._log(event, entry.armed.source)
        return event

    def _fire(self, entry: ArmedEntry, event: Event) -> Event:
        superseded = self._superseded_by(entry)
        self._supersede(superseded, event)
        entry.has_fired = True
        if entry.only_undoes:
            # The event of what it undid has said it already.
            return event
        # Moving a slider is one change, and not an undoing and then a firing.
        last = self.changes[-1].event if self.changes else None
        just_undone = last and last.tick == event.tick and last.kind == "undone"
        if last and just_undone and any(other.armed.number == last.number for other in superseded):
            self.changes.pop()
        entry.in_force = self._lasts(entry)
        entry.firing = self._log(self._as_it_is(entry, event), entry.armed.source)
        return entry.firing.event

    def _recur(self, entry: ArmedEntry, event: Event) -> Event:
        """Were each firing a change, no episode would be whole, and no effect could be judged."""
        entry.outcome, entry.in_force = event, event.kind == "fired" and self._lasts(entry)
        if event.kind == "fired" and entry.firing:
            self._supersede(self._superseded_by(entry), event)
            entry.firing.repeats = [*entry.firing.repeats, event.tick][-_REPEATS_KEPT:]
        return event

    def _supersede(self, entries: list[ArmedEntry], event: Event) -> None:
        for entry in entries:
            self._cancel(entry, event, event.episode)
            entry.in_force = False

    def _cancel(self, entry: ArmedEntry, line: Line, episode: int) -> None:
        if entry.is_recurring:
            ending = Event(line.tick, line.time, episode, "undone", entry.text, entry.armed.number)
            entry.outcome = self._log(ending, entry.armed.source).event
        entry.cancelled = True

    def _undo(self, entry: ArmedEntry, event: Event) -> Event:
        entry.in_force = False
        shown = self._as_it_is(entry, event)
        firing = entry.firing
        no_tick_ran = firing and firing.event.tick == event.tick and "set" not in entry.keys
        if firing and no_tick_ran and firing in self.changes:
            self.changes.remove(firing)
        else:
            self._log(shown, entry.armed.source)
        return shown

    def _refuse(self, entry: ArmedEntry, event: Event) -> None:
        if not entry.has_fired:
            entry.cancelled |= not entry.repeats or entry.armed.source.startswith("live")
        elif entry.firing and " was taken back: " in event.text:
            entry.in_force, entry.cancelled = False, True
            entry.firing.warning = "was taken back"
            self._windows.begin(event)

    def _end_repeats(self, line: Event | EpisodeEnd) -> None:
        """No event says that an entry has repeated for the last time."""
        episode = line.episode + isinstance(line, EpisodeEnd)
        now = {"episode": episode, "tick": line.tick, "time": line.time}
        for entry, (unit, amount) in list(self._last_repeats.items()):
            if now[unit] >= amount:
                self._cancel(entry, line, episode)
                self.revision += 1
                del self._last_repeats[entry]

    def _superseded_by(self, entry: ArmedEntry) -> list[ArmedEntry]:
        keys = entry.keys
        if entry.name is None and not entry.only_undoes:
            return []
        return [
            other
            for number, other in self.entries.items()
            if other is not entry
            if number == keys.get("cancel")
            or ("undo" in keys and other.name == keys["undo"])
            or (entry.name is not None and other.name == entry.name and other.has_fired)
        ]

    def _lasts(self, entry: ArmedEntry) -> bool:
        """A state that is set moves on by itself, which leaves nothing to undo."""
        keys = entry.keys
        if "set" not in keys or self._layout is None or keys.keys() & {"ramp", "until", "name"}:
            return True
        parameters = (each.name for each in self._layout.variables if each.kind == "parameter")
        return any(covers(keys["set"], name) for name in parameters)

    def _as_it_is(self, entry: ArmedEntry, event: Event) -> Event:
        """Two inversions cancel out, so the second is shown as an undoing of the first."""
        names = entry.keys.get("invert")
        if names is None or self._layout is None:
            return event
        actuators = (each.name for each in self._layout.actuators)
        turned = [name for name in actuators if covers(names, name)]
        self._inverted ^= set(turned)
        inverted = [name for name in turned if name in self._inverted]
        if 0 < len(inverted) < len(turned):
            return replace(event, text=f"{event.text}, which leaves {in_words(inverted)} inverted")
        return replace(event, kind="fired" if inverted else "undone") if turned else event

    def _log(self, event: Event, source: str) -> LoggedEvent:
        latest = self._latest
        logged = LoggedEvent(next(self._places), event, source)
        if event.kind in CHANGES:
            logged.number = (self.changes[-1].number or 0) + 1 if self.changes else 1
            logged.comparison = self._windows.begin(event)
            self.changes.append(logged)
            if len(self.changes) > MAX_CHANGES:
                self._older_changes.add(self.changes.popleft().event.episode, 0.0)
        elif latest and _words(latest.event) == _words(event):
            latest.event, latest.times = event, latest.times + 1
            return latest
        else:
            self._notes[_GROUPS.get(event.kind, "agents")].append(logged)
        self._latest = logged
        return logged


def covers(names: Container[str], scalar: str) -> bool:
    """Whether a list of names, which may name a whole vector, includes this scalar."""
    return scalar in names or title_of(scalar) in names


def _end_of_repeats(armed: Armed, episode: int) -> tuple[str, float] | None:
    """An `until` that comes before the first repeat ends each firing, and not the entry."""
    keys = armed.entry
    every, until = keys.get("every"), keys.get("until")
    now = {"episode": episode, "tick": armed.tick, "time": armed.time}
    if not (every or recurs(armed)) or not until or until.keys().isdisjoint(now):
        return None
    ((unit, end),) = until.items()
    if not every or recurs(armed) or "for" in keys:
        return unit, end
    start = {} if "when" in keys else keys.get("at", now)
    ends_each_firing = unit in every and unit in start and end - start[unit] < every[unit]
    return None if ends_each_firing else (unit, end)


def _words(event: Event) -> tuple[str, str, str | None]:
    return event.kind, event.text, event.agent
