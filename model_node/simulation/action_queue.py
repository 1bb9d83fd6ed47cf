"""When an action takes effect. Every clock, and every way to drive a world, has it from here."""

import copy
import math
import warnings
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct

from model_node.simulation.simulation import Simulation
from model_node.simulation.world_copy import WorldCopier
from model_node.world.seat import Seat
from sage_core.agent_messages import ChunkRule
from sage_core.chunks import Columns
from sage_core.journal import FROM_CHUNK, Planned
from sage_core.schema.experiment import ClockMode

_MOST_PENDING = 1000


def whole_ticks(seconds: float, dt: float) -> int:
    """The ticks that go by. An action that arrives exactly on a deadline has missed it."""
    return math.floor(seconds / dt + 1e-9)


class ActionTiming(NamedTuple):
    """The rule for one agent on one clock. `think` is its declared thinking time."""

    mode: ClockMode
    think: float | None
    dt: float

    @property
    def is_immediate(self) -> bool:
        """Whether every action takes effect on the next tick, so that none need be queued."""
        return self.mode == "lockstep"

    def charge(self, measured: float, into_tick: float = 0.0) -> tuple[float, int]:
        """A decision's length, and how many ticks go by before it takes effect.

        In simulated seconds, it was `measured` to take so long, and came so far `into_tick`.
        """
        if self.mode == "lockstep":
            return self.think or 0.0, 0
        if self.mode == "charged":
            thought = measured if self.think is None else self.think
            return thought, whole_ticks(thought, self.dt)
        # In real time the measured part has gone by already.
        if not self.think:
            return measured, 0
        return measured + self.think, whole_ticks(into_tick + self.think, self.dt)


class Chunk(NamedTuple):
    """Actions for the ticks after the episode's tick `seen`. Without any, the plan stays."""

    values: Columns
    seen: int
    rule: ChunkRule


class Plan(NamedTuple):
    """The chunk that is playing. Its first row is the action when the episode is at `start`."""

    episode: int
    start: int
    names: tuple[str, ...]
    rows: list[tuple[float, ...]]
    form: Any


class Decision(Struct, frozen=True):
    """An action or a chunk on its way to the world. A refused one only lets time pass."""

    due: int
    seq: int
    values: dict[str, float]
    thought: float
    refused: str | None
    form: Any = None
    chunk: Chunk | None = None


class ActionQueue:
    """One seat's actions that have not taken effect yet, and counts of what became of the others.

    Call `deliver` before each tick, and `clear` when the episode ends. `unanswered` is a chunk that
    has arrived, until the tick after which its agent plans again. A privileged seat has a `copier`.
    """

    def __init__(self, simulation: Simulation, seat: Seat, mode: ClockMode) -> None:
        checked = simulation.checked
        agent = checked.agents[seat.number]
        self.timing = ActionTiming(mode, agent.think, checked.dt)
        self.pending: deque[Decision] = deque(maxlen=_MOST_PENDING)
        self.plan: Plan | None = None
        self.unanswered: Decision | None = None
        self.decisions = self.refused = self.dropped = self.chunks = 0
        self.copier = WorldCopier(simulation, seat) if agent.is_privileged else None
        self._step_cost = agent.step_cost
        self._simulation, self._seat = simulation, seat
        self._note_plan: Callable[[Planned], None] = simulation.plan
        self._clips = checked.experiment.clip_actions
        self._overridden_at, self._overflowed = -1, 0
        self._answer_at = 0
        self._expects_chunks = agent.chunks is not None
        self._is_node = agent.topics is not None
        self._ranged = {each.name for each in seat.slots.actuators if each.range}

    def put(
        self,
        values: dict[str, float],
        measured: float = 0.0,
        into_tick: float = 0.0,
        seq: int = 0,
        refusal: str | None = None,
        form: Any = None,
        chunk: Chunk | None = None,
        speed: float = 1.0,
    ) -> str | None:
        """Returns why the action is refused, if it is. `refusal` is a reason known already.

        A `chunk` stands in place of `values`. `speed` multiplies the cost of a search.
        """
        if chunk is not None:
            self._expects_chunks = False
            chunk = self._clipped(chunk) if self._clips else chunk
            refusal = refusal or self._chunk_refusal(chunk)
        elif self._clips:
            values = self._seat.clipped(values)
        refusal = refusal or self._seat.refusal(values)
        self.refused += refusal is not None
        timing = self.timing
        if self.copier and self._step_cost is not None:
            searched = self.copier.take_steps() * self._step_cost * speed
            timing = timing._replace(think=(timing.think or 0.0) + searched)
        thought, missed = timing.charge(measured, into_tick)
        if self._is_node and chunk is not None and not chunk.values:
            thought, missed = 0.0, 0  # Its node has published nothing, so it has not thought.
        start = self._simulation.ticks
        if self.pending and self.timing.mode != "realtime":
            start = self.pending[-1].due + 1  # A clock that waits gives each action its own tick.
        if len(self.pending) == _MOST_PENDING:
            self.dropped, self._overflowed = self.dropped + 1, self._overflowed + 1
        self.pending.append(Decision(start + missed, seq, values, thought, refusal, form, chunk))
        return refusal

    def deliver(self) -> Decision | None:
        """Hand the world what is due. Returns the decision to answer after the tick, if any."""
        simulation = self._simulation
        newest, values, thought, form, taken, refused = self._take_due()
        if self.unanswered is not None:
            newest = None
            if simulation.world.step + 1 >= self._answer_at:
                newest, self.unanswered = self.unanswered, None
        if values is not None and self._overridden_at != simulation.ticks:
            if form is not self._seat.form:
                simulation.set_form(self._seat, form)
            simulation.act(self._seat, values, thought)
            self.decisions += 1
            taken -= 1
        if refused or taken or self._overflowed:
            simulation.count_unused(self._seat, refused, taken + self._overflowed)
            self.dropped, self._overflowed = self.dropped + taken, 0
        return newest

    def upcoming(self) -> dict[str, float] | None:
        """What `deliver` would hand the world now, or None if the agent has given nothing."""
        if self._overridden_at == self._simulation.ticks:
            return {}
        trial = copy.copy(self)
        trial.pending, trial._note_plan = self.pending.copy(), lambda line: None
        return trial._take_due()[1]

    def override(self, values: dict[str, float]) -> None:
        """Another's action takes the place of the seat's own, for the next tick."""
        self._simulation.act(self._seat, values)
        self._overridden_at = self._simulation.ticks

    def drop_stale(self) -> None:
        """Count an action that was made for an episode that has ended."""
        self.dropped += 1

    def refuse_stale_chunk(self) -> None:
        self.refused += 1

    def clear(self) -> None:
        """Forget what has not arrived. A chunk that has arrived lasts until its episode ends."""
        self.dropped += len(self.pending)
        self.pending.clear()
        self.unanswered = None
        if self._expects_chunks and self.decisions:
            self._expects_chunks = False
            text = f"chunks has no effect on {self._seat.name}, which sends single actions"
            self._simulation.event("no effect", text, self._seat.name)
            if self._simulation.journal is None:
                warnings.warn(text, stacklevel=2)

    def _take_due(self) -> tuple[Decision | None, dict[str, float] | None, float, Any, int, int]:
        """The newest decision that is due; this tick's values, their thinking time and their form;
        and the counts of the actions that were taken and refused.

        Of several actions due in one tick, each actuator takes the newest. An action or a chunk
        ends the chunk before it.
        """
        pending, ticks = self.pending, self._simulation.ticks
        newest, values, form = None, None, None
        thought, taken, refused = 0.0, 0, 0
        while pending and pending[0].due <= ticks:
            newest, self.unanswered = pending.popleft(), None
            if newest.refused is not None:
                refused += 1
            elif newest.chunk is not None:
                self._start_chunk(newest, newest.chunk)
            else:
                values = newest.values if values is None else values | newest.values
                thought, taken = max(thought, newest.thought), taken + 1
                form = newest.form
                if self.plan is not None:
                    self._replace_plan({}, self._simulation.world.step, FROM_CHUNK, None)
        if self.plan is not None and (planned := self._planned_action(self.plan)):
            values, thought = (values | planned, thought) if values else (planned, FROM_CHUNK)
            form, taken = self.plan.form, taken + 1
        return newest, values, thought, form, taken, refused

    def _start_chunk(self, decision: Decision, chunk: Chunk) -> None:
        step, every = self._simulation.world.step, chunk.rule.every
        self.unanswered, self._answer_at = decision, chunk.seen + every
        if not chunk.values:
            return
        played = slice(every) if chunk.rule.wait else slice(step - chunk.seen, None)
        values = {name: column[played] for name, column in chunk.values.items()}
        self._replace_plan(values, chunk.seen, decision.thought, decision.form)
        self.chunks += 1
        if chunk.rule.wait:
            self._answer_at = step + len(next(iter(values.values())))

    def _replace_plan(self, values: Columns, seen: int, thought: float, form: Any) -> None:
        simulation, world = self._simulation, self._simulation.world
        rows = [*zip(*values.values(), strict=True)]
        self.plan = Plan(world.episode, world.step, tuple(values), rows, form) if values else None
        when = simulation.ticks, simulation.time, self._seat.number, world.episode
        self._note_plan(Planned(*when, seen, world.step + 1, values, thought))

    def _planned_action(self, plan: Plan) -> dict[str, float] | None:
        world = self._simulation.world
        index = world.step - plan.start
        if plan.episode != world.episode or index >= len(plan.rows):
            return None
        return dict(zip(plan.names, plan.rows[index], strict=True))

    def _clipped(self, chunk: Chunk) -> Chunk:
        values = dict(chunk.values)
        for name, column in values.items():
            ends = ({name: end} for end in _extremes(column))
            if any(self._seat.clipped(end) != end for end in ends):
                values[name] = [self._seat.clipped({name: value})[name] for value in column]
        return chunk._replace(values=values)

    def _chunk_refusal(self, chunk: Chunk) -> str | None:
        """One bad action refuses the whole chunk."""
        lengths, step = {*map(len, chunk.values.values())}, self._simulation.world.step
        if len(lengths) > 1 or 0 in lengths:
            return "a chunk has the same number of values, 1 or more, for each actuator"
        if not 0 <= chunk.seen <= step:
            return f"the chunk is made from tick {chunk.seen}, and the episode is at tick {step}"
        if chunk.rule.every < 1:
            return f"every is 1 tick or more, not {chunk.rule.every}"
        for name, column in chunk.values.items():
            for value in _extremes(column) if name in self._ranged else dict.fromkeys(column):
                if refusal := self._seat.refusal({name: value}):
                    return f"action {column.index(value)} of the chunk: {refusal}"
        return None


def _extremes(column: list[float]) -> list[float]:
    """The values that decide whether all lie within a range: any NaN, or else the two ends."""
    if math.isnan(sum(column)) and (undefined := [*filter(math.isnan, column)]):
        return undefined
    return [min(column), max(column)] if column else []
