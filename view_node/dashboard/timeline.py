"""The schedule as it unfolds: what has happened, what is in force, and what is to come."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sage_core.journal import Armed, EpisodeEnd, Event
from sage_core.phrases import describe_change
from sage_core.schema.entry import Entry
from view_node.dashboard.curves import WINDOW, Curve, Effect
from view_node.progress import CHANGES

MAX_EVENTS = 200
MAX_ENTRIES = 2000
_SHOWN_TO_COME = 100
_LONGEST_TEXT = 300


@dataclass
class _Entry:
    armed: Armed
    has_fired: bool = False
    in_force: bool = False
    cancelled: bool = False

    @property
    def name(self) -> str | None:
        return self.armed.entry.get("name")

    @cached_property
    def text(self) -> str:
        return describe_change(Entry.parse(self.armed.entry))[:_LONGEST_TEXT]


@dataclass
class _LoggedEvent:
    """Only a change to the world has a `number`, counted from 1, and an `effect`."""

    event: Event
    source: str
    number: int | None = None
    effect: Effect | None = None


class Timeline:
    """Changes to the world are kept apart from other events, so that chatter displaces none."""

    def __init__(self) -> None:
        self.fired = 0
        self._entries: dict[int, _Entry] = {}
        self._changes: deque[_LoggedEvent] = deque(maxlen=MAX_EVENTS)
        self._notes: deque[_LoggedEvent] = deque(maxlen=MAX_EVENTS // 4)

    def arm(self, armed: Armed) -> None:
        self._entries[armed.number] = _Entry(armed)
        if len(self._entries) > MAX_ENTRIES:
            spent = (n for n, e in self._entries.items() if e.has_fired and not e.name)
            del self._entries[next(spent, next(iter(self._entries)))]

    def disarm(self) -> None:
        for entry in self._entries.values():
            entry.cancelled = True

    def note(self, event: Event, curves: dict[str, Curve]) -> None:
        entry = None if event.number is None else self._entries.get(event.number)
        source = entry.armed.source if entry else ""
        if event.kind not in CHANGES:
            self._notes.append(_LoggedEvent(event, source))
            if entry and event.kind == "refused" and not entry.has_fired:
                entry.cancelled = "every" not in entry.armed.entry
            return
        self.fired += event.kind == "fired"
        if entry and event.kind == "fired":
            self._fire(entry, event)
            # The event of what it undid has said it already.
            if "undo" in entry.armed.entry:
                return
        elif entry:
            entry.in_force = False
        number = (self._changes[-1].number or 0) + 1 if self._changes else 1
        effect = Effect.starting(event.episode, curves)
        self._changes.append(_LoggedEvent(event, source, number, effect))

    def _fire(self, entry: _Entry, event: Event) -> None:
        undoes = entry.armed.entry.get("undo")
        named = self._entries.items() if undoes or entry.name else ()
        ousted = {
            number
            for number, other in named
            if other is not entry and other.name is not None
            if other.name == undoes or (other.name == entry.name and other.has_fired)
        }
        for number in ousted:
            del self._entries[number]
        # Moving a slider is one change, and not an undoing and then a firing.
        last = self._changes[-1].event if self._changes and not undoes else None
        if last and last.kind == "undone" and last.number in ousted and last.tick == event.tick:
            self._changes.pop()
        entry.has_fired, entry.in_force = True, not undoes

    def measure(self, end: EpisodeEnd) -> bool:
        """Count the episode towards the effects of recent changes. Says whether there were any."""
        counted = False
        for change in reversed(self._changes):
            if change.effect is None or end.episode >= change.effect.episode + WINDOW:
                break
            counted |= change.effect.add(end)
        return counted

    def in_force(self) -> dict[str, dict[str, Any]]:
        """The named entries that have fired and not been undone, by name."""
        return {e.name: e.armed.entry for e in self._entries.values() if e.in_force and e.name}

    def past(self) -> list[dict[str, Any]]:
        logged = sorted([*self._notes, *self._changes], key=lambda each: each.event.tick)
        return [
            {
                "number": each.number,
                "kind": each.event.kind,
                "text": each.event.text.partition("\n")[0][:_LONGEST_TEXT],
                "agent": each.event.agent,
                "episode": each.event.episode,
                "tick": each.event.tick,
                "source": each.source,
                "effect": each.effect and each.effect.means(),
            }
            for each in logged
        ]

    def to_come(self) -> list[dict[str, Any]]:
        """Entries that wait to start, to repeat or to end, with the moment or condition."""
        waiting: list[dict[str, Any]] = []
        for entry in self._entries.values():
            keys = entry.armed.entry
            every, until = keys.get("every"), keys.get("until")
            steps = []
            unstarted = not entry.has_fired and not entry.cancelled
            if unstarted:
                steps.append(
                    ("start", {"when": keys["when"]} if "when" in keys else keys.get("at"))
                )
            elif every and not entry.cancelled:
                steps.append(("repeat", None))
            if until and not every and (entry.in_force or unstarted):
                steps.append(("end", until))
            for does, at in steps:
                row = {"text": entry.text, "does": does, "at": at, "every": every}
                waiting.append(row | {"until": until if every else None})
            if len(waiting) >= _SHOWN_TO_COME:
                break
        return waiting
