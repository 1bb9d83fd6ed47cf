"""The armed entries: fire, ramp, repeat and undo each on its exact tick."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from model_node.interventions.base import Intervention
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.conditions import SLACK, Condition, Now, Returns
from model_node.world.slots import Slots
from model_node.world.world import NEVER, World
from sage_core.agent_messages import News
from sage_core.errors import ConfigError
from sage_core.phrases import describe_change
from sage_core.schema.entry import Entry

Point = tuple[str, float]


class _Armed:
    """`due` or `waits_for` is its next firing. `ends` is final; a `window` ends each repeat."""

    def __init__(self, number: int, entry: Entry, stream: str, now: Now) -> None:
        self.number, self.entry, self.stream = number, entry, stream
        self.text = describe_change(entry)
        self.active: Intervention | None = None
        self.has_fired = False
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

    def repeat(self, now: Now) -> None:
        every, due = self.entry.every, self.due
        self.waits_for = self.due = None
        if every:
            here = getattr(now, every.unit)
            last = due[1] if due and due[0] == every.unit else here
            missed = max(0, math.floor((here - last + SLACK) / every.amount))
            self.due = (every.unit, last + (missed + 1) * every.amount)


class Scheduler:
    """The armed entries of a run.

    `tell(kind, number, text)` is called for all that is fired, undone or refused.
    """

    def __init__(
        self, checked: CheckedSetup, world: World, tell: Callable[[str, int, str], None]
    ) -> None:
        self.returns = Returns()
        self._checked, self._world, self._tell = checked, world, tell
        self._live: list[_Armed] = []
        self._named: list[_Armed] = []
        self._names = {entry.name for entry in checked.experiment.schedule if entry.name}
        self._streams: Counter[str] = Counter()

    @property
    def is_spent(self) -> bool:
        """Whether nothing is left to fire, ramp or undo."""
        return not self._live

    def check(self, entry: Entry, now: Now) -> None:
        """Refuse a live entry that cannot be armed. Otherwise keep the slots it needs."""
        until = entry.until
        if until and until.when is None and now.has_reached(until.unit, until.amount):
            raise ConfigError(f"that {until.unit} has already come", ("until",))
        dry_run = self._checked.dry_run(self._world.laws, self._slots(), self._names)
        fires_later = entry.at or entry.when is not None
        for armed in self._live:
            if fires_later and not armed.has_fired:
                with suppress(ConfigError):
                    dry_run.admit(self._checked.intervention(armed.entry))
        dry_run.admit(self._checked.intervention(entry))

    def arm(self, number: int, entry: Entry, now: Now) -> None:
        # Strength is left out of a stream's name, so that conditions differing in it pair up.
        body = getattr(entry, entry.kind)
        parts = [entry.kind, *(getattr(body, key, "") for key in ("channel", "kind", "variables"))]
        parts += [entry.agents, entry.at and entry.at.plain(), entry.when]
        stream = "/".join(map(str, parts))
        self._streams[stream] += 1
        self._live.append(_Armed(number, entry, f"{stream}/{self._streams[stream]}", now))
        if entry.name is not None:
            self._names.add(entry.name)
            self._named.append(self._live[-1])

    def disarm(self) -> None:
        """Drop every firing that is still to come. What is in force still ends on time."""
        for armed in self._live:
            armed.due = armed.waits_for = None
        self._live = [armed for armed in self._live if armed.active]

    def run(self, now: Now, can_watch: bool = True) -> bool:
        """Do all that is due, and say whether anything was fired or undone."""
        world, changed = self._world, False
        for armed in self._live:
            over = armed.ends is not None and now.has_reached(*armed.ends)
            closed = armed.window is not None and now.has_reached(*armed.window)
            met = can_watch and armed.active and armed.ends_when
            if over or closed or (met and met.holds(world, self.returns)):
                changed |= self._undo(armed)
            if over:
                armed.due = armed.waits_for = armed.ends = None
            if closed and armed.window and armed.entry.every:
                armed.window = (armed.window[0], armed.window[1] + armed.entry.every.amount)
        for armed in self._live:
            waits_for = can_watch and armed.waits_for
            if (armed.due and now.has_reached(*armed.due)) or (
                waits_for and waits_for.holds(world, self.returns)
            ):
                armed.repeat(now)
                self._fire(armed, now)
                changed = True
            elif armed.ramp_start is not None:
                self._ramp(armed, now)
        if changed:
            self._live = [
                a for a in self._live if a.points or a.watched or a.ramp_start is not None
            ]
        return changed

    def next_tick(self, now: Now) -> int:
        """The first tick of this episode at which `run` may have something to do."""
        if any(armed.watched for armed in self._live):
            return 0
        points = (point for armed in self._live for point in armed.points)
        return min((now.tick_of(*point, self._checked.dt) for point in points), default=NEVER)

    def _fire(self, armed: _Armed, now: Now) -> None:
        world, entry, previous = self._world, armed.entry, armed.active
        if previous and previous.alternates:
            self._undo(armed)
            return
        new = self._checked.intervention(entry, armed.stream)
        ousted = [other for other in self._named if other.entry.name == entry.undo]
        ousted += [o for o in self._named if o.entry.name == entry.name and o.has_fired]
        ousted = [other for other in ousted if other is not armed]
        leaving = [previous, *(other.active for other in ousted)]
        kept = [change for change in world.changes if change not in leaving]
        try:
            if not (new.rewrites_laws and any(leaving)):
                self._checked.dry_run(world.laws, self._slots(), self._names).admit(new, False)
            new.prepare(world)
            lasts = entry.undo is None and new.lasts(world.laws)
            if lasts or any(leaving):
                world.apply([*kept, new] if lasts else kept)
        except ConfigError as problem:
            self._tell("refused", armed.number, f"{armed.text}: {problem}")
            return
        for other in ousted:
            if other.active:
                self._tell("undone", other.number, other.text)
            other.active = other.due = other.waits_for = other.ends = other.window = None
            other.ramp_start = None
            self._named.remove(other)
        armed.active, armed.has_fired = new if entry.undo is None else None, True
        armed.ramp_start = getattr(now, entry.ramp.unit) if entry.ramp else None
        new.advance(world, 0.0 if entry.ramp else 1.0)
        self._report("fired", armed, armed.text)

    def _ramp(self, armed: _Armed, now: Now) -> None:
        ramp = armed.entry.ramp
        assert ramp and armed.active and armed.ramp_start is not None
        progress = (getattr(now, ramp.unit) - armed.ramp_start) / ramp.amount
        if progress >= 1 - SLACK:
            progress, armed.ramp_start = 1.0, None
        armed.active.advance(self._world, progress)

    def _undo(self, armed: _Armed) -> bool:
        active, armed.active, armed.ramp_start = armed.active, None, None
        if active is None:
            return False
        try:
            self._world.apply([change for change in self._world.changes if change is not active])
        except ConfigError as problem:
            self._tell("refused", armed.number, f"cannot undo {armed.text}: {problem}")
        else:
            self._report("undone", armed, f"no longer: {armed.text}")
        return True

    def _report(self, kind: str, armed: _Armed, announcement: str) -> None:
        self._tell(kind, armed.number, armed.text)
        if armed.entry.announce:
            for seat in self._world.seats:
                if armed.entry.agents is None or seat.name in armed.entry.agents:
                    seat.news.append(News("announcement", announcement))

    def _slots(self) -> list[Slots]:
        return [seat.slots for seat in self._world.seats]
