"""The armed entries: fire, ramp, repeat and undo each on its exact tick."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from model_node.interventions.base import Intervention
from model_node.simulation.armed_entry import ArmedEntry
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.conditions import SLACK, Condition, Now, Returns
from model_node.simulation.engine_probe import why_engine_ignores
from model_node.simulation.trial_tick import failure_under
from model_node.world.slots import Slots
from model_node.world.world import NEVER, Change, World
from sage_core.agent_messages import News
from sage_core.entry_draws import EntryDraws
from sage_core.errors import ConfigError, RunError
from sage_core.schema.entry import Entry
from sage_core.variable_names import title_of


class Scheduler:
    """The armed entries of a run.

    `tell(kind, number, text)` is called for all that is fired, undone or refused, or has no effect.
    `draws` are those of the entries that this episode has had, or has yet to have at its own point.
    One that `leaves_draws` fires entries as they are written, for a kernel to draw their numbers.
    """

    def __init__(
        self,
        checked: CheckedSetup,
        world: World,
        tell: Callable[[str, int, str], None],
        leaves_draws: bool = False,
    ) -> None:
        self.returns, self._leaves_draws = Returns(), leaves_draws
        self._checked, self._world, self._tell = checked, world, tell
        self._pending: list[ArmedEntry] = []
        self._in_force: list[ArmedEntry] = []
        self._named: list[ArmedEntry] = []
        # The live entries that have touched this episode's state, even if they have ended since.
        self._suspects: dict[int, ArmedEntry] = {}
        # Once a live entry has kept the schedule from its course, that may fail by it too.
        self._schedule_overridden = self._has_had_live = False
        self._without_effect: list[ArmedEntry] = []
        self._names = {entry.name for entry in checked.experiment.schedule if entry.name}
        self._streams: Counter[str] = Counter()
        self.draws: dict[str, float] = {}
        self._draw_names: set[str] = set()

    @property
    def is_spent(self) -> bool:
        """Whether nothing is left to fire, ramp, draw or undo."""
        if self._pending:
            return False
        return not any(armed.varies for armed in self._in_force)

    @property
    def live_entries(self) -> list[Entry]:
        """Those that are in force, or still to come."""
        return [armed.entry for armed in (*self._pending, *self._in_force) if armed.is_live]

    def check(self, number: int, entry: Entry, now: Now) -> None:
        """Refuse a live entry that cannot be armed. Otherwise keep the slots it needs."""
        until = entry.until
        if until and until.when is None and now.has_reached(until.unit, until.amount):
            raise ConfigError(f"that {until.unit} has already come", ("until",))
        if entry.cancel is not None and entry.cancel >= number:
            raise ConfigError(f"there is no entry {entry.cancel}", ("cancel",))
        dry_run = self._checked.dry_run(self._world.laws, self._slots(), self._names)
        fires_later = entry.at or entry.when is not None
        for armed in self._pending:
            if fires_later and not armed.has_fired:
                with suppress(ConfigError):
                    dry_run.admit(self._checked.intervention(armed.entry))
        dry_run.admit(self._checked.intervention(entry))

    def arm(self, number: int, entry: Entry, now: Now, is_live: bool) -> None:
        # Strength is left out of a stream's name, so that conditions differing in it pair up.
        body = getattr(entry, entry.kind)
        parts = [entry.kind, *(getattr(body, key, "") for key in ("channel", "kind", "variables"))]
        parts += [entry.agents, entry.at and entry.at.plain(), entry.when]
        stream = "/".join(map(str, parts))
        self._streams[stream] += 1
        stream, draws = f"{stream}/{self._streams[stream]}", EntryDraws(entry, self._draw_names)
        armed = ArmedEntry(number, entry, draws, stream, now, is_live)
        if armed.recurs and self._world.running:
            self._enter_episode(armed, now, self._world.step)
        # A cancel comes first, so that it can stop an entry that is due on the same tick.
        self._pending.insert(len(self._pending) if entry.cancel is None else 0, armed)
        self._has_had_live |= is_live
        if entry.name is not None:
            self._names.add(entry.name)
            self._named.append(armed)
        why_engine_ignores(self._checked, entry)  # Now, and not within a tick.

    def disarm(self) -> None:
        """Drop every firing that is still to come. What is in force still ends on time."""
        for armed in self._pending:
            armed.disarm()
        self._pending = [armed for armed in self._pending if armed.active]

    def begin_episode(self, now: Now) -> bool:
        """End what belonged to the last episode, and say whether there was any. `run` follows."""
        changed = False
        for armed in self._in_force:
            if armed.entry.in_each_episode:
                changed |= self._undo(armed)
        for armed in self._pending:
            if armed.entry.in_each_episode and armed not in self._in_force:
                armed.active = armed.ramp_start = armed.lapses = None
            if armed.recurs:
                self._enter_episode(armed, now, 0)
        if changed:
            self._tidy()
        return changed

    def redraw(self, now: Now) -> None:
        """Give what stays in force its draws for the episode that is about to begin."""
        world = self._world
        lasting = [(a, a.active) for a in self._in_force if a.draws and a.active]
        stale = [(armed, active) for armed, active in lasting if armed.drawn_for != now.episode]
        for armed, active in stale:
            armed.draw(world.seed, now.episode)
            active.redraw(armed.drawn)
        if not all(active.only_pins for _, active in stale):
            world.install_changes()
        for armed, active in stale:
            active.resume(world, armed.progress)
        for armed, _ in lasting:
            self.draws |= armed.values

    def run(self, now: Now, can_watch: bool = True) -> bool:
        """Do all that is due, and say whether anything was fired or undone."""
        changed = False
        for armed in self._pending:
            changed |= self._end_if_due(armed, now, can_watch)
        for armed in self._pending:
            is_due = armed.due and now.has_reached(*armed.due)
            if is_due or (can_watch and self._holds(armed.waits_for)):
                trigger = armed.due, armed.waits_for
                armed.repeat(now)
                try:
                    self._fire(armed, now)
                except RunError:
                    if not armed.active:  # It is still due, once the cause has been taken back.
                        armed.due, armed.waits_for = trigger
                    raise
                changed = True
            elif armed.ramp_start is not None:
                self._ramp(armed, now)
        if changed:
            self._tidy()
        return changed

    def next_tick(self, now: Now) -> int:
        """The first tick of this episode at which `run` may have something to do."""
        if any(armed.watched for armed in self._pending):
            return 0
        points = (point for armed in self._pending for point in armed.points)
        return min((now.tick_of(*point, self._checked.dt) for point in points), default=NEVER)

    @property
    def reads_returns(self) -> bool:
        conditions = (c for armed in self._pending for c in (armed.waits_for, armed.ends_when))
        return any(condition and condition.reads_returns for condition in conditions)

    @property
    def watched_names(self) -> set[str]:
        """The variables that the waiting conditions read, each vector as a whole."""
        conditions = [c for armed in self._pending for c in (armed.waits_for, armed.ends_when) if c]
        return {title_of(name) for c in conditions for name in c.reads(self._world.laws)}

    def silent_copy(self) -> tuple["Scheduler", World]:
        """A copy that reports nothing, with its copy of the world. They share the engines."""
        shared: dict[int, object] = {id(each): each for each in self._world.engines.values()}
        shared |= {id(self._tell): lambda *event: None, id(self.returns): self.returns}
        twin = copy.deepcopy(self, shared)
        return twin, twin._world

    def end_episode(self, mean_score: float | None) -> None:
        self._suspects.clear()
        if mean_score is not None:
            self.returns.add(mean_score)

    def end_run(self) -> None:
        """Report the entries that never came to anything."""
        for armed in self._pending:
            if armed.will_fire and not armed.has_fired:
                self._warn(armed, "the run ended before it fired")
        for armed in self._without_effect:
            self._warn(armed, armed.no_effect)

    def take_back(self, error: RunError) -> bool:
        """Undo the live entries that a failure may be due to, and stop the episode.

        False if there are none, so that the fault is the task's or the schedule's.
        """
        world = self._world
        live = [armed for armed in self._in_force if self._may_break_laws(armed)]
        blamed = list(dict.fromkeys([*live, *self._suspects.values()]))
        if not blamed:
            return False
        if world.running and world.engine is None:
            newest_first = live[::-1]
            for armed in sorted(newest_first, key=lambda armed: not armed.is_live):
                if failure_under(world, self._changes_without([armed])) is None:
                    blamed = [armed]
                    break
        world.running = False
        try:
            world.apply(self._changes_without(blamed))
        except ConfigError:  # Other rewrites were made on top of them.
            blamed += [a for a in self._in_force if a.active and a.active.rewrites_laws]
            world.apply(self._changes_without(blamed))
        for armed in dict.fromkeys(blamed):
            self._tell("refused", armed.number, f"{armed.text} was taken back: {error}")
            armed.end()
            armed.no_effect = None
            self._suspects.pop(armed.number, None)
        self._tidy()
        return True

    def _enter_episode(self, armed: ArmedEntry, now: Now, step: int) -> None:
        armed.draw(self._world.seed, now.episode)
        armed.enter_episode(now, step, self._checked.dt)
        if armed.due and not (armed.ends and now.has_reached(*armed.ends)):
            self.draws |= armed.values

    def _end_if_due(self, armed: ArmedEntry, now: Now, can_watch: bool) -> bool:
        over = armed.ends is not None and now.has_reached(*armed.ends)
        closed = armed.window is not None and now.has_reached(*armed.window)
        met = can_watch and armed.active and self._holds(armed.ends_when)
        if lapsed := armed.lapses is not None and now.has_reached(*armed.lapses):
            armed.lapses = None
        changed = bool(over or closed or met or lapsed) and self._undo(armed)
        if over:
            if (armed.due or armed.waits_for) and not armed.has_fired:
                self._warn(armed, "its until came before it fired")
            armed.pass_until()
        if closed and armed.window and armed.entry.every:
            armed.window = (armed.window[0], armed.window[1] + armed.entry.every.amount)
        return changed

    def _fire(self, armed: ArmedEntry, now: Now) -> None:
        world, entry, previous = self._world, armed.entry, armed.active
        if previous and previous.alternates:
            self._undo(armed)
            return
        is_first, ended = not armed.has_fired, self._ended_by(armed)
        new = self._checked.intervention(entry, armed.stream)
        armed.draw(world.seed, now.episode)
        new.redraw(entry if self._leaves_draws else armed.drawn)
        if self._may_break_laws(armed) and new.touches_laws(world.laws):
            self._suspects[armed.number] = armed
        try:
            self._put_in_force(armed, new, [armed, *ended])
        except ConfigError as error:
            self._tell("refused", armed.number, f"{armed.text}: {error}")
            if armed.is_live and is_first and world.laws.corrected:
                armed.end()
                self._suspects.pop(armed.number, None)
            self._note_override([armed])
            return
        ends_something = any(o in self._in_force or o.is_pending for o in ended)
        if armed.is_live:
            self._note_override(ended)
        for other in ended:
            if other.active or (entry.cancel is not None and other.will_fire):
                self._tell("undone", other.number, other.text)
            other.end()
        self._named = [other for other in self._named if other not in ended]
        only_ends_others = entry.kind in ("undo", "cancel")
        armed.active, armed.has_fired = None if only_ends_others else new, True
        armed.start(now)
        self.draws |= armed.values
        if new in world.changes and armed not in self._in_force:
            self._in_force.append(armed)
        self._report("fired", armed, armed.text)
        new.advance(world, armed.progress)
        if entry.duration and not entry.ramp and new not in world.changes:
            armed.lapses = None
            if is_first:
                text = f"the for of {armed.text} has no effect: a state is set once, and moves on"
                self._tell("no effect", armed.number, text)
        if is_first and only_ends_others and not ends_something:
            self._warn(armed, "that is neither in force nor still to come")
        elif is_first and only_ends_others and entry.until:
            self._tell("no effect", armed.number, f"the until of {armed.text} has no effect")
        elif is_first and (reason := why_engine_ignores(self._checked, entry)):
            self._warn(armed, reason)
        elif is_first and not only_ends_others and not self._is_awaited(entry):
            armed.no_effect = new.why_no_effect(world)
            self._without_effect.append(armed)

    def _put_in_force(
        self, armed: ArmedEntry, new: Intervention, replaced: list[ArmedEntry]
    ) -> None:
        """After a ConfigError, the world is as it was."""
        world, kept = self._world, self._changes_without(replaced)
        leaving = [each.active for each in replaced if each.active]
        if not (new.rewrites_laws and leaving):
            self._checked.dry_run(world.laws, self._slots(), self._names).admit(new, False)
        new.prepare(world)
        # The entry that it replaces may be all that keeps a variable from being a parameter.
        laws = world.laws_under(kept) if world.laws.corrected else world.laws
        lasts = armed.entry.kind not in ("undo", "cancel") and new.lasts(laws)
        changes = [*kept, new] if lasts else kept
        if armed.is_live and world.laws.corrected and not armed.has_fired:
            is_risky = any(each.touches_laws(world.laws) for each in (new, *leaving))
            if is_risky and (failure := failure_under(world, changes, new)):
                raise ConfigError(f"the next tick would have no value ({failure})")
        if lasts or leaving:
            world.apply(changes)

    def _ended_by(self, armed: ArmedEntry) -> list[ArmedEntry]:
        """Those that it undoes, cancels or replaces."""
        entry = armed.entry
        ended = [other for other in self._named if other.entry.name == entry.undo]
        ended += [o for o in self._named if o.entry.name == entry.name and o.has_fired]
        if entry.cancel is not None:
            ended += [o for o in (*self._pending, *self._in_force) if o.number == entry.cancel]
        return [other for other in dict.fromkeys(ended) if other is not armed]

    def _ramp(self, armed: ArmedEntry, now: Now) -> None:
        ramp = armed.entry.ramp
        assert ramp and armed.active and armed.ramp_start is not None
        progress = (getattr(now, ramp.unit) - armed.ramp_start) / ramp.amount
        if progress >= 1 - SLACK:
            progress, armed.ramp_start = 1.0, None
        if self._may_break_laws(armed):
            self._suspects[armed.number] = armed
        armed.progress = progress
        armed.active.advance(self._world, progress)

    def _undo(self, armed: ArmedEntry) -> bool:
        if armed.active is None:
            return False
        if self._may_break_laws(armed):
            self._suspects[armed.number] = armed
        try:
            self._world.apply(self._changes_without([armed]))
        except ConfigError as error:
            self._tell("refused", armed.number, f"cannot undo {armed.text}: {error}")
            if self._world.laws.corrected:  # It stays in force, where an undo can still reach it.
                armed.ends_when = None
                return True
        else:
            self._report("undone", armed, f"no longer: {armed.text}")
        armed.active = armed.ramp_start = armed.lapses = None
        return True

    def _tidy(self) -> None:
        """Forget the entries that are over, and report those that can no longer have an effect."""
        self._pending = [armed for armed in self._pending if armed.is_pending]
        self._in_force = [armed for armed in self._in_force if armed.active]
        for armed in self._in_force:
            if not armed.was_warned and armed.active and (part := armed.active.misses(self._world)):
                armed.was_warned = True
                self._tell("no effect", armed.number, f"{armed.text} has no effect on {part}")
        waiting = []
        for armed in self._without_effect:
            if armed.no_effect and armed.active:
                armed.no_effect = armed.active.why_no_effect(self._world)
            # A later entry of the schedule may give it one, as a reveal does to noise.
            may_change = any(o is not armed and o.may_enable_others for o in self._pending)
            if armed.no_effect and may_change and armed in self._in_force and not armed.is_live:
                waiting.append(armed)
            else:
                self._warn(armed, armed.no_effect)
        self._without_effect = waiting

    def _is_awaited(self, entry: Entry) -> bool:
        """Whether it sets or defines something that another entry's condition reads."""
        read = self.watched_names
        return any(title_of(name) in read for name in entry.set or entry.define or ())

    def _may_break_laws(self, armed: ArmedEntry) -> bool:
        laws, active = self._world.laws, armed.active
        is_suspect = armed.is_live or self._schedule_overridden
        return is_suspect and laws.corrected and (not active or active.touches_laws(laws))

    def _note_override(self, missed: Sequence[ArmedEntry]) -> None:
        self._schedule_overridden |= self._has_had_live and not all(a.is_live for a in missed)

    def _changes_without(self, entries: Sequence[ArmedEntry]) -> list[Change]:
        leaving = [armed.active for armed in entries]
        return [change for change in self._world.changes if change not in leaving]

    def _holds(self, condition: Condition | None) -> bool:
        return condition is not None and condition.holds(self._world, self.returns)

    def _warn(self, armed: ArmedEntry, reason: str | None) -> None:
        armed.no_effect = None
        if reason and not armed.was_warned:
            armed.was_warned = True
            self._tell("no effect", armed.number, f"{armed.text} has no effect: {reason}")

    def _report(self, kind: str, armed: ArmedEntry, announcement: str) -> None:
        self._tell(kind, armed.number, armed.text)
        if armed.entry.announce:
            for seat in self._world.seats:
                if armed.entry.agents is None or seat.name in armed.entry.agents:
                    seat.news.append(News("announcement", announcement))

    def _slots(self) -> list[Slots]:
        return [seat.slots for seat in self._world.seats]
