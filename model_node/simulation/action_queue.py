"""When an action takes effect. Every clock, and every way to drive a world, has it from here."""

import math
from collections import deque
from typing import Any, NamedTuple

from model_node.simulation.simulation import Simulation
from model_node.world.seat import Seat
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


class Decision(NamedTuple):
    """An action on its way to the world. A refused one only lets time pass."""

    due: int
    seq: int
    values: dict[str, float]
    thought: float
    refused: str | None
    form: Any = None


class ActionQueue:
    """One seat's actions that have not taken effect yet, and counts of what became of the others.

    Call `deliver` before each tick, and `clear` when the episode ends.
    """

    def __init__(self, simulation: Simulation, seat: Seat, mode: ClockMode) -> None:
        checked = simulation.checked
        self.timing = ActionTiming(mode, checked.agents[seat.number].think, checked.dt)
        self.pending: deque[Decision] = deque(maxlen=_MOST_PENDING)
        self.decisions = self.refused = self.dropped = 0
        self._simulation, self._seat = simulation, seat
        self._clips = checked.experiment.clip_actions
        self._overridden_at, self._overflowed = -1, 0

    def put(
        self,
        values: dict[str, float],
        measured: float = 0.0,
        into_tick: float = 0.0,
        seq: int = 0,
        refusal: str | None = None,
        form: Any = None,
    ) -> str | None:
        """Returns why the action is refused, if it is. `refusal` is a reason known already."""
        if self._clips:
            values = self._seat.clipped(values)
        refusal = refusal or self._seat.refusal(values)
        self.refused += refusal is not None
        thought, missed = self.timing.charge(measured, into_tick)
        start = self._simulation.ticks
        if self.pending and self.timing.mode != "realtime":
            start = self.pending[-1].due + 1  # A clock that waits gives each action its own tick.
        if len(self.pending) == _MOST_PENDING:
            self.dropped, self._overflowed = self.dropped + 1, self._overflowed + 1
        self.pending.append(Decision(start + missed, seq, values, thought, refusal, form))
        return refusal

    def deliver(self) -> Decision | None:
        """Hand the world what is due, and return the newest of it.

        Of several actions due in one tick, each actuator takes the newest.
        """
        pending, ticks = self.pending, self._simulation.ticks
        newest, values, thought, taken, refused = None, None, 0.0, 0, 0
        form = None
        while pending and pending[0].due <= ticks:
            newest = pending.popleft()
            if newest.refused is None:
                values = newest.values if values is None else values | newest.values
                thought, taken = max(thought, newest.thought), taken + 1
                form = newest.form
            else:
                refused += 1
        if values is not None and self._overridden_at != ticks:
            if form is not self._seat.form:
                self._simulation.set_form(self._seat, form)
            self._simulation.act(self._seat, values, thought)
            self.decisions += 1
            taken -= 1
        if refused or taken or self._overflowed:
            self._simulation.count_unused(self._seat, refused, taken + self._overflowed)
            self.dropped, self._overflowed = self.dropped + taken, 0
        return newest

    def override(self, values: dict[str, float]) -> None:
        """Another's action takes the place of the seat's own, for the next tick."""
        self._simulation.act(self._seat, values)
        self._overridden_at = self._simulation.ticks

    def drop_stale(self) -> None:
        """Count an action that was made for an episode that has ended."""
        self.dropped += 1

    def clear(self) -> None:
        self.dropped += len(self.pending)
        self.pending.clear()
