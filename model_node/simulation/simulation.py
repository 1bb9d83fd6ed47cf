"""A whole run as a plain object. Nodes, environments, batches and replay all drive this one."""

import copy
import math
import warnings
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from model_node.engines.call_log import OUTPUT_CALLS, WatchedEngine
from model_node.engines.engine_set import EngineSet
from model_node.engines.interface import Diverged, Engine
from model_node.interventions.settings import settable
from model_node.language.measures import measured
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.conditions import Now
from model_node.simulation.layout import describe_layout
from model_node.simulation.play_out import played_out
from model_node.simulation.scheduler import Scheduler
from model_node.simulation.warnings import info_warnings, task_warnings
from model_node.world.seat import Seat
from model_node.world.world import NEVER, World
from sage_core import journal as lines
from sage_core.agent_messages import News
from sage_core.errors import ConfigError, RunError
from sage_core.packing import pack
from sage_core.phrases import describe, describe_draws
from sage_core.schema.draws import Drawn
from sage_core.schema.entry import Entry
from sage_core.streams import STRIDE, derived_seed, draw, stream_key

FROM_FILE = "schedule"
DIVERGED = "the physics blew up, so the episode has failed"


def agent_seed(seed: int, seat: int) -> int:
    return derived_seed(seed, f"agent/{seat}")


def _checksum(seat: Seat) -> int:
    checksum = 0
    for image in seat.images.values():
        checksum = zlib.crc32(np.ascontiguousarray(image).data, checksum)
    return checksum


class Simulation:
    """A run: a world, its episodes and its schedule. It starts its engines, so `close` it.

    Its course is fixed by the seed and the order of the calls that write an Input.
    Lines are appended to `journal`, if there is one; actions and frames only if it is `detailed`.
    `over` is why the run has ended, or None. `idle` counts real-time ticks between episodes.
    """

    def __init__(
        self,
        checked: CheckedSetup,
        seed: int,
        journal: list[lines.Line] | None = None,
        detailed: bool = False,
        engines: EngineSet | None = None,
    ) -> None:
        self.checked, self.seed, self.journal, self.detailed = checked, seed, journal, detailed
        self.engines = engines or checked.new_engines()
        if detailed and engines is None:
            by_task = self.engines.by_task
            by_task |= {
                k: WatchedEngine(by_task[k], self._note_output) for k in checked.unrepeatable
            }
        self._records_images = detailed and checked.experiment.record_images
        self._started = self._has_checked_info = False
        self.world = checked.new_world(self.engines.by_task, seed)
        self.seats = self.world.seats
        self.ticks = self.idle = self.episodes_done = self.ended = 0
        self.over: str | None = None
        self.phase = "train" if checked.experiment.phases else ""
        self._scheduler = Scheduler(checked, self.world, self._tell)
        self._next_due = NEVER
        self._armed = 0
        self._resets_actuators = checked.experiment.clock.idle == "default"
        self._learners = [seat for seat in self.seats if not checked.agents[seat.number].teaches]
        self._can_stop = checked.experiment.has_end
        self._test_chosen = self._restarted = False
        self._test_began = 0
        self._variant: int | None = None
        self._drawn_engine: Engine | None = None
        self._has_shapes = False
        self._described_build = 0
        self._note_layout()

    @property
    def time(self) -> float:
        return (self.ticks + self.idle) * self.checked.dt

    @property
    def now(self) -> Now:
        """Between episodes, `episode` is the one to come."""
        return Now(self.episodes_done, self.ticks, self.time)

    @property
    def is_undisturbed(self) -> bool:
        """Whether the episode's ticks will only step the engine, filter senses, and be counted."""
        world = self.world
        is_watched = self.journal is not None or self._can_stop or self.phase or world.laws.meters
        return self._scheduler.is_spent and world.changes_only_senses and not is_watched

    @property
    def live_entries(self) -> list[Entry]:
        return self._scheduler.live_entries

    @property
    def draws(self) -> dict[str, float]:
        """What the schedule has drawn for this episode, by name."""
        return self._scheduler.draws

    def agent_seed(self, seat: int) -> int:
        return agent_seed(self.seed, seat)

    def start(self) -> None:
        """Start the engines. The first episode does so, if nobody has before."""
        self.engines.start()
        self.world.passed, self._started = (), True

    def close(self) -> None:
        self._started = False
        self.engines.close()

    def copy_with(self, engines: EngineSet) -> "Simulation":
        """A copy that runs on these engines, which must be put in the state that it expects."""
        shared: dict[int, object] = {id(self.engines): engines}
        for key, own in self.engines.by_task.items():
            shared[id(own)] = engines.by_task[key]
        twin = copy.deepcopy(self, shared)
        twin._started = False
        return twin

    def arm(self, entry: Entry, source: str = FROM_FILE) -> int:
        """Returns the entry's number. A live entry is checked first, and may be refused."""
        if source != FROM_FILE:
            self._scheduler.check(self._armed, entry, self.now)
        number, self._armed = self._armed, self._armed + 1
        self._scheduler.arm(number, entry, self.now, is_live=source != FROM_FILE)
        self._next_due = 0
        if self.journal is not None:
            line = lines.Armed(
                self.ticks, self.time, number, entry.plain(), source, describe(entry)
            )
            self.journal.append(line)
        return number

    def disarm(self) -> None:
        self._scheduler.disarm()
        self._note(lines.Disarmed(self.ticks, self.time))

    def choose_test(self) -> None:
        phases = self.checked.experiment.phases
        if phases is None or not phases.agent_chooses:
            raise ConfigError("in this experiment the agent does not choose when the test begins")
        if self._test_chosen or self.phase == "test":
            raise ConfigError("training has already ended, and that cannot be undone or repeated")
        self._test_chosen = True
        self._note(lines.TestChosen(self.ticks, self.time))

    def begin_episode(self, state: Mapping[str, float] | None = None) -> None:
        """`state` gives variables their first values, or parameters a new one."""
        world = self.world
        if not self._started:
            self.start()
        if self.detailed:
            self._note(lines.Began(self.ticks, self.time, self.idle))
        if self.phase:
            self._choose_variant(self.now)
        if not self.episodes_done:
            for warning in task_warnings(self.checked):
                self._tell("no effect", None, warning)
        self._scheduler.draws = {}
        self._draw_first_state(state)
        world.sense()
        world.last_step = self._ticks_left() if self._can_stop else NEVER
        self.ended = 0
        if self.detailed:
            self._note_frame()

    def set_form(self, seat: Seat, form: Any) -> None:
        """The seat's actions have this form from now on, or with None the usual one."""
        seat.form = form
        if self.detailed:
            packed = None if form is None else pack(form)
            self._note(lines.Formed(self.ticks, self.time, seat.number, packed))

    def act(self, seat: Seat, values: dict[str, float], thought: float = 0.0) -> None:
        """Take an action that the seat has no `refusal` for. It holds from the next tick."""
        world = self.world
        for name in values:
            try:
                world.held[seat.places[name]] = values[name]
            except KeyError:
                world.early[seat.aliases.get(name, name)] = values[name]
        seat.decisions += 1
        seat.last_decision = world.step
        if seat.slots.native and world.engine:
            world.engine.set_action_form(seat.form)
        if world.laws.meters and thought != lines.FROM_CHUNK:
            world.charge(seat, thought)
        if self.detailed:
            self._note(lines.Acted(self.ticks, self.time, seat.number, values, thought))

    def plan(self, line: lines.Planned) -> None:
        """Take in a chunk, which is charged as one decision. Its actions follow through `act`."""
        if self.world.laws.meters and line.thought != lines.FROM_CHUNK:
            self.world.charge(self.seats[line.seat], line.thought)
        self._note(line)

    def count_unused(self, seat: Seat, refused: int, dropped: int) -> None:
        """For the episode's row: actions that took no effect."""
        seat.refused += refused
        seat.dropped += dropped
        if self.detailed:
            self._note(lines.Unused(self.ticks, self.time, seat.number, refused, dropped))

    def tick(self) -> int:
        """Move a running episode on. Returns its TERMINATED and TRUNCATED bits."""
        cut = ""
        try:
            if self.ticks >= self._next_due:
                self._run_scheduler()
            ended = self.world.tick()
        except Diverged as error:
            self._tell("diverged", None, str(error))
            for seat in self.seats:
                seat.news.append(News("announcement", DIVERGED))
            ended, cut = self.world.fail_tick(), "diverged"
        except RunError as error:
            self._take_back(error)
            ended, cut = self.world.fail_tick(), "entry"
        self.ticks += 1
        if self.detailed:
            self.ended = ended
            self._note_frame()
        if self._resets_actuators:
            self.world.reset_actuators()
        if ended:
            self._end_episode(ended, cut)
        return ended

    def skip(self, seat: Seat, ticks: int, reward: float, is_over: bool = False) -> None:
        """While it `is_undisturbed`, the seat has stepped the engine so often by itself."""
        self.world.skip(ticks)
        self.ticks += ticks
        seat.decisions += ticks
        seat.score += reward
        if is_over:
            self._end_episode(lines.TERMINATED, "")

    def skip_episode(self, ticks: int, score: float) -> None:
        """As `skip`, for a whole episode that the world never began."""
        self.ticks += ticks
        self._scheduler.end_episode(score)
        self.episodes_done += 1

    def abandon_episode(self) -> None:
        self._note(lines.Abandoned(self.ticks, self.time))
        self._end_episode(lines.TRUNCATED, "abandoned")

    def pass_time(self) -> None:
        """A tick of real time goes by with no episode running."""
        self.idle += 1
        self._check_stop()

    def frame(self) -> lines.Frame:
        world, seats = self.world, self.seats
        state = world.values()
        if world.laws.goals or world.laws.meters or world.laws.task.measures:
            state = [state[place] for place in world.laws.public_index.values()]
        return lines.Frame(
            self.ticks,
            (self.ticks + self.idle) * world.dt,
            world.episode,
            world.step,
            self.ended,
            state,
            world.held[:],
            [seat.sensed for seat in seats],
            [seat.reward for seat in seats],
            [seat.feedback for seat in seats],
            [*map(_checksum, seats)] if world.laws.images else [],
            world.engine.poses() if self._has_shapes and world.engine else b"",
        )

    def event(self, kind: str, text: str, agent: str | None = None) -> None:
        """Put on record something that does not change the world."""
        self._note(lines.Event(self.ticks, self.time, self.episodes_done, kind, text, None, agent))

    def note_internals(self, line: lines.Internals) -> None:
        """Put on record what an agent thinks, which does not change the world."""
        self._note(line)

    def end_run(self) -> None:
        """Warn of the entries that never came to anything."""
        self._scheduler.end_run()
        self.check_info()

    def check_info(self) -> None:
        """Warn, once, of an environment's `info` that was not given as the laws expect."""
        world = self.world
        if world.engine and world.engine.native and self.ticks and not self._has_checked_info:
            self._has_checked_info = True
            used = self._scheduler.watched_names.union(*(seat.visible for seat in self.seats))
            for warning in info_warnings(
                world.laws, world.engine.native, used, self.journal is not None
            ):
                self._tell("no effect", None, warning)

    def _draw_first_state(self, state: Mapping[str, float] | None) -> None:
        while True:
            try:
                if state or not self._scheduler.is_spent:
                    return self._begin_with_changes(state or {})
                return self.world.begin(self.episodes_done, {})
            except RunError as error:
                self._take_back(error)

    def _take_back(self, error: RunError) -> None:
        """No live entry can end the run. If none is to blame, the error stands."""
        if not self._scheduler.take_back(error):
            error.args = (f"{error}{describe_draws(self.draws)}",)
            raise error
        self._next_due = 0
        self._note_layout()

    def _begin_with_changes(self, state: Mapping[str, float]) -> None:
        world, now = self.world, self.now
        # Once before the inits, so that they see new parameters, and once on their result.
        changed = self._scheduler.begin_episode(now)
        changed |= self._scheduler.run(now, can_watch=world.episode >= 0)
        self._scheduler.redraw(now)
        given = settable(world.laws, state)
        if any(isinstance(value, Drawn) for value in given.values()):
            raise ConfigError("a first state takes numbers", hint="Put a draw in the schedule.")
        if parameters := [n for n in given if world.laws.variables[n].kind == "parameter"]:
            world.override(world.overrides | {name: given[name] for name in parameters})
        world.begin(now.episode, given)
        self._next_due = self._scheduler.next_tick(now)
        if self._next_due <= self.ticks and self._run_scheduler():
            world.refresh_senses()
        elif changed:
            self._note_layout()

    def _run_scheduler(self) -> bool:
        now = self.now
        changed = self._scheduler.run(now)
        self._next_due = self._scheduler.next_tick(now)
        if changed:
            self._note_layout()
        return changed

    def _choose_variant(self, now: Now) -> None:
        phases = self.checked.experiment.phases
        assert phases
        due = phases.switch and now.has_reached(phases.switch.unit, phases.switch.amount)
        if self.phase == "train" and (due or self._test_chosen):
            self.phase, self._test_began = "test", now.episode
            self.event("phase", "the test begins")
            for seat in self.seats:
                seat.news.append(News("phase", "test"))
        variants = phases.train if self.phase == "train" else phases.test
        chance = draw(stream_key(self.seed, "variant") + now.episode * STRIDE)
        self._variant = int(chance * len(variants))
        self.world.override(settable(self.checked.laws, variants[self._variant]))

    def _end_episode(self, ended: int, cut: str) -> None:
        world = scored = self.world
        if cut == "abandoned" and world.laws.corrected:
            # A user's own instance, or one that may be a device, takes no step unasked.
            is_users = world.engine is not None and "be one of many" in world.engine.cannot
            is_recorded = world.laws.seated.key in self.checked.unrepeatable
            if not world.laws.can_end or is_users or is_recorded:
                cut = "restarted"
            elif self.journal is not None or self._scheduler.reads_returns:
                scored = played_out(world, self._scheduler, self.now, self._resets_actuators)
        # The last piece of a continuing task is as long as the agent chose, if it has restarted.
        self._restarted |= cut == "restarted"
        if world.stopped_short and (world.laws.can_end or self._restarted):
            cut = "stop"
        scores = [scored.seats[seat.number].score for seat in self._learners]
        mean_score = world.laws.add_up(scores) / len(scores)
        if not math.isfinite(mean_score) and world.laws.corrected:
            if scored is world and cut != "entry":
                self._take_back(RunError(f"{world.laws.task.name}: the return is no longer finite"))
            scores, cut = [0.0] * len(scores), "entry"
        if self.journal is not None:
            for seat, score in zip(self._learners, scores, strict=True):
                self._note(self._row(seat, score, scored, ended, cut))
        world.running, self.ended = False, ended
        self._scheduler.end_episode(None if cut in ("entry", "diverged") else mean_score)
        self.episodes_done += 1
        if self._can_stop:
            self._check_stop()

    def _row(
        self, seat: Seat, score: float, scored: World, ended: int, cut: str
    ) -> lines.EpisodeEnd:
        laws, measures = scored.laws, measured(scored.laws, scored.state)
        if cut == "diverged" and "success" in laws.task.measures:
            measures["success"] = 0.0
        return lines.EpisodeEnd(
            self.ticks,
            self.time,
            self.episodes_done,
            seat.name,
            score,
            self.world.step,
            seat.decisions,
            bool(ended & lines.TERMINATED),
            seat.last_decision,
            scored.energy_spent(seat.number),
            self.phase,
            self._variant,
            {goal: scored.state[laws.index[name]] for goal, name in laws.goals.items()},
            cut,
            seat.refused,
            seat.dropped,
            measures,
            draws={**self.draws},
        )

    def _ticks_left(self) -> int:
        stop = self.checked.experiment.stop
        last = stop.ticks or NEVER
        if stop.seconds:
            last = min(last, self.now.tick_of("time", stop.seconds, self.checked.dt))
        return last - self.ticks

    def _check_stop(self) -> None:
        stop, phases = self.checked.experiment.stop, self.checked.experiment.phases
        tests = phases.test_episodes if phases and self.phase == "test" else None
        if stop.episodes and self.episodes_done >= stop.episodes:
            self.over = f"reached {stop.episodes} episodes"
        elif tests and self.episodes_done - self._test_began >= tests:
            self.over = f"reached {tests} test episodes"
        elif self._ticks_left() <= 0:
            by_ticks = stop.ticks and self.ticks >= stop.ticks
            self.over = f"reached {stop.ticks} ticks" if by_ticks else f"reached {stop.seconds:g} s"
        if self.over:
            self.end_run()

    def _tell(self, kind: str, number: int | None, text: str) -> None:
        if self.journal is None and kind == "refused":
            warnings.warn(f"a schedule entry was refused: {text}", stacklevel=2)
        elif self.journal is None and kind in ("no effect", "diverged"):
            warnings.warn(text, stacklevel=2)
        self._note(lines.Event(self.ticks, self.time, self.episodes_done, kind, text, number))

    def _note_frame(self) -> None:
        if (engine := self.world.engine) is not self._drawn_engine:
            shapes = engine.shapes() if engine else None
            if shapes or self._has_shapes:
                self._note(lines.Geometry(self.ticks, self.time, shapes))
            self._drawn_engine, self._has_shapes = engine, shapes is not None
        self._note(self.frame())
        if self._records_images:
            for seat in self.seats:
                self._note(lines.Images(self.ticks, self.time, seat.number, seat.pixels()))

    def _note_output(self, method: str, arguments: Any, result: Any) -> None:
        if method in OUTPUT_CALLS:
            failed = isinstance(result, Exception)
            values = b"" if failed else pack(result if result is None else list(result))
            self._note(
                lines.Returned(self.ticks, self.time, values, repr(result) if failed else "")
            )

    def _note_layout(self) -> None:
        world = self.world
        is_the_same = world.builds == self._described_build and world.laws.corrected
        if self.journal is not None and not is_the_same:
            self.journal.append(describe_layout(self.checked, world, self.ticks, self.time))
            self._described_build = world.builds

    def _note(self, line: lines.Line) -> None:
        if self.journal is not None:
            self.journal.append(line)
