"""One entry of a running schedule, and when it is next due."""

import math

from model_node.interventions.base import Intervention
from model_node.simulation.conditions import SLACK, Condition, Now
from model_node.world.world import NEVER
from sage_core.entry_draws import EntryDraws
from sage_core.phrases import describe_change
from sage_core.schema.entry import Entry, Start

Point = tuple[str, float]
_ENABLE_NO_OTHER = ("noise", "delay", "drop", "actuator", "discretize", "set", "invert", "remap")


class ArmedEntry:
    """An entry that has been accepted, with its `active` intervention if that is in force.

    `due` or `waits_for` is its next firing, and `ends` stops the firings. A `window` ends each
    repeat, and `lapses` is where this firing's `for` runs out. While it `recurs`, each episode
    gives it a new `due`.
    """

    def __init__(
        self, number: int, entry: Entry, draws: EntryDraws, stream: str, now: Now, is_live: bool
    ) -> None:
        self.is_live, self.draws = is_live, draws
        # Whether each episode has work to do for it, even while it is in force.
        self.varies = bool(draws) or entry.in_each_episode
        # The entry with the `values` that were drawn for one episode.
        self.drawn, self.drawn_for = entry, -1
        self.values: dict[str, float] = {}
        self.number, self.entry, self.stream = number, entry, stream
        self.text = describe_change(entry)
        self.active: Intervention | None = None
        self.has_fired = self.was_warned = False
        # Why it has changed nothing so far, until it does or that is reported.
        self.no_effect: str | None = None
        self.ramp_start: float | None = None
        self.progress = 1.0
        self.waits_for = None if entry.when is None else Condition(entry.when)
        self.due: Point | None = None
        self.recurs, self._first_episode = entry.in_each_episode, now.episode
        self.lapses: Point | None = None
        if entry.when is None and not self.recurs:
            unit = entry.at.unit if entry.at else entry.every.unit if entry.every else "tick"
            self.due = (unit, entry.at.amount if entry.at else max(0, getattr(now, unit)))
        until, every = entry.until, entry.every
        self.ends_when = Condition(until.when) if until and until.when is not None else None
        self.ends: Point | None = None
        self.window: Point | None = None
        if until and until.when is None and not until.in_episode:
            self.ends = (until.unit, until.amount)
            alike = every and self.due and self.due[0] == every.unit == until.unit
            alike = alike and not entry.duration
            if alike and every and self.due and until.amount - self.due[1] < every.amount:
                self.window, self.ends = self.ends, None

    @property
    def points(self) -> list[Point]:
        return [point for point in (self.due, self.ends, self.window, self.lapses) if point]

    @property
    def watched(self) -> bool:
        """Whether it must be looked at every tick."""
        ramping = (
            self.ramp_start is not None and self.entry.ramp and self.entry.ramp.episode is None
        )
        return bool(self.waits_for or ramping or (self.active and self.ends_when))

    @property
    def will_fire(self) -> bool:
        return bool(self.due or self.waits_for or self.recurs)

    @property
    def is_pending(self) -> bool:
        """Whether it has anything left to do."""
        return bool(self.points or self.watched or self.recurs or self.ramp_start is not None)

    @property
    def may_enable_others(self) -> bool:
        """Whether what it has yet to do could let another entry take effect."""
        return self.entry.kind not in _ENABLE_NO_OTHER

    def end(self) -> None:
        self.active = self.ramp_start = self.ends = self.window = self.lapses = None
        self.disarm()

    def disarm(self) -> None:
        self.due, self.waits_for, self.recurs = None, None, False

    def draw(self, seed: int, episode: int) -> None:
        if self.draws and episode != self.drawn_for:
            self.values, self.drawn_for = self.draws.values(seed, episode), episode
            self.drawn = self.draws.entry_with(self.values)

    def enter_episode(self, now: Now, step: int, dt: float) -> None:
        """Find its ticks in an episode that has had `step` of them."""
        at, until, every = self.drawn.at, self.entry.until, self.entry.every
        assert at

        def in_run(point: Start) -> Point:
            ticks = Now(0, 0, 0.0).tick_of(point.unit.removeprefix("episode_"), point.amount, dt)
            return "tick", now.tick - step + ticks

        period = every.episode if every and every.episode else 1
        has_turn = (now.episode - self._first_episode) % period == 0
        self.due = in_run(at) if has_turn and in_run(at)[1] >= now.tick else None
        if until and until.in_episode:
            self.ends = in_run(until)

    def pass_until(self) -> None:
        """Its `until` has come, for this episode or for good."""
        until = self.entry.until
        self.due = self.waits_for = self.ends = None
        self.recurs &= until is not None and until.in_episode

    def start(self, now: Now) -> None:
        """It has fired, so its ramp and its `for` begin."""
        ramp, duration = self.entry.ramp, self.drawn.duration
        self.progress = 0.0 if ramp else 1.0
        self.ramp_start = getattr(now, ramp.unit) if ramp else None
        if duration:
            # The least time still lasts for one tick.
            length = max(duration.amount, 2 * SLACK)
            self.lapses = (duration.unit, getattr(now, duration.unit) + length)

    def repeat(self, now: Now) -> None:
        every, due = self.entry.every, self.due
        self.waits_for = self.due = None
        if every and not (self.recurs and every.episode):
            here = getattr(now, every.unit)
            last = due[1] if due and due[0] == every.unit else here
            missed = max(0, math.floor(min((here - last + SLACK) / every.amount, NEVER)))
            after = last + (missed + 1) * every.amount
            # A period that is too short to measure still fires only once at each moment.
            self.due = (every.unit, after if every.amount > SLACK else here + 2 * SLACK)
