"""One entry of a running schedule, and when it is next due."""

import math

from model_node.interventions.base import Intervention
from model_node.simulation.conditions import SLACK, Condition, Now
from model_node.world.world import NEVER
from sage_core.phrases import describe_change
from sage_core.schema.entry import Entry

Point = tuple[str, float]


class ArmedEntry:
    """An entry that has been accepted, with its `active` intervention if that is in force.

    `due` or `waits_for` is its next firing. `ends` is final; a `window` ends each repeat.
    """

    def __init__(self, number: int, entry: Entry, stream: str, now: Now, is_live: bool) -> None:
        self.is_live = is_live
        self.number, self.entry, self.stream = number, entry, stream
        self.text = describe_change(entry)
        self.active: Intervention | None = None
        self.has_fired = self.was_warned = False
        # Why it has changed nothing so far, until it does or that is reported.
        self.no_effect: str | None = None
        self.ramp_start: float | None = None
        self.waits_for = None if entry.when is None else Condition(entry.when)
        self.due: Point | None = None
        if entry.when is None:
            unit = entry.at.unit if entry.at else entry.every.unit if entry.every else "tick"
            self.due = (unit, entry.at.amount if entry.at else max(0, getattr(now, unit)))
        until, every = entry.until, entry.every
        self.ends_when = Condition(until.when) if until and until.when is not None else None
        self.ends: Point | None = None
        self.window: Point | None = None
        if until and until.when is None:
            self.ends = (until.unit, until.amount)
            alike = every and self.due and self.due[0] == every.unit == until.unit
            if alike and every and self.due and until.amount - self.due[1] < every.amount:
                self.window, self.ends = self.ends, None

    @property
    def points(self) -> list[Point]:
        return [point for point in (self.due, self.ends, self.window) if point]

    @property
    def watched(self) -> bool:
        """Whether it must be looked at every tick."""
        ramping = (
            self.ramp_start is not None and self.entry.ramp and self.entry.ramp.episode is None
        )
        return bool(self.waits_for or ramping or (self.active and self.ends_when))

    @property
    def will_fire(self) -> bool:
        return bool(self.due or self.waits_for)

    @property
    def is_pending(self) -> bool:
        """Whether it has anything left to do."""
        return bool(self.points or self.watched or self.ramp_start is not None)

    @property
    def may_open_a_way(self) -> bool:
        """Whether what it has yet to do could let another entry take effect."""
        only_covers = self.entry.kind in ("noise", "delay", "discretize", "set", "invert", "remap")
        return not only_covers

    def end(self) -> None:
        self.active = self.ramp_start = None
        self.due = self.waits_for = self.ends = self.window = None

    def repeat(self, now: Now) -> None:
        every, due = self.entry.every, self.due
        self.waits_for = self.due = None
        if every:
            here = getattr(now, every.unit)
            last = due[1] if due and due[0] == every.unit else here
            missed = max(0, math.floor(min((here - last + SLACK) / every.amount, NEVER)))
            after = last + (missed + 1) * every.amount
            # A period that is too short to measure still fires only once at each moment.
            self.due = (every.unit, after if every.amount > SLACK else here + 2 * SLACK)
