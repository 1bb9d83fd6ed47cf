"""The sliders and switches: where each stands, and the entries that make the world agree.

The server holds each control's position, so two browsers agree. While the run is paused, sliders
and switches wait until Resume or Step, so a move that is taken back never fires. If another program
resumes the run, they follow a few ticks later.

A noise slider adds Gaussian noise on top of the schedule's. Moving it replaces its entry, and 0
undoes it. Key presses less than 0.6 s apart are one move. Its percentage is of half a variable's
`range`. Without one, the spread that the dashboard has seen stands in, or 1 either side if it has
not moved, and the entry records this under `ranges`. A channel that carries nothing has its slider
disabled.

A switch hides, inverts or locks one variable. Turning it off undoes the entry that turned it on;
one that repeats, or has other variables, is overridden instead.

A physics slider replaces its own `set` entry, and follows the value when the schedule changes it.
In multiples of the first value seen, it spans 0 to 2.5 for `gravity` and friction, 0.2 to 5 for a
mass (on a logarithmic scale), 0 to 5 for damping, and 0 to 2 for a strength or any other `*_scale`.
A first value of 0 counts as 1, or for gravity as 10, but a body with no mass has no slider. A span
is cut to the variable's `range`.

A shove is the entry `{set: {BODY_force: [x, y, z]}, for: 200 ms}`. A drag as long as the robot's
radius gives its weight, and the most is three times that. The same typed entry twice within a
second is sent once.
"""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from view_node.dashboard import control_entries as entries
from view_node.dashboard.control_entries import Keys
from view_node.dashboard.run_state import RunState
from view_node.dashboard.spreads import Spreads
from view_node.dashboard.steering import ControlRequest, SetNoise, SetParameter, Toggle
from view_node.dashboard.submissions import Submission, Submissions
from view_node.timeline import covers

# A switch may first undo its own entry, and then find that the schedule has done the same thing.
_MOST_ENTRIES_A_MOVE = 3
_CHANNELS = ("observation", "action", "dynamics")

# A switch's is on or off. A noise slider's is its percentage and its variable. A physics slider's
# is its value, None if it is at rest, or NaN if a later entry has set the parameter.
Position = bool | tuple[float, str | None] | float | None


@dataclass
class _Sent:
    """An entry on its way, and the position that it should bring about."""

    position: Position
    submission: Submission


@dataclass
class Move:
    """A position that a control was put in, and that the world does not have yet.

    `withdrawals` cancel the entries of earlier moves, which were still waiting for their tick.
    """

    request: ControlRequest
    position: Position
    sent: _Sent | None = None
    withdrawals: list[Submission] = field(default_factory=list)
    entries_sent: int = 0
    finished: bool = False

    @property
    def unsettled(self) -> list[Submission]:
        sent = [*self.withdrawals, self.sent.submission] if self.sent else self.withdrawals
        return [submission for submission in sent if not submission.is_settled]

    @property
    def submission(self) -> Submission | None:
        return self.sent.submission if self.sent and self.entries_sent else None


class Controls:
    """The controls of a live run, which all its pages share.

    Nothing is sent before `send`, so a move that is taken back in time costs no entry.
    """

    def __init__(self, state: RunState, spreads: Spreads, submissions: Submissions) -> None:
        self._state, self._spreads, self._submissions = state, spreads, submissions
        self._moves: dict[str, Move] = {}

    def move(self, request: ControlRequest) -> Move:
        earlier = self._moves.get(_name(request))
        position: Position
        if isinstance(request, Toggle):
            position = not (earlier.position if earlier else self._actual(request))
        elif isinstance(request, SetParameter):
            position = request.value
        else:
            position = (request.percent, request.variable if request.percent else None)
        move = self._moves[_name(request)] = Move(request, position)
        if earlier:
            earlier.finished = True
            move.sent, move.withdrawals = earlier.sent, earlier.withdrawals
        self.review()
        return move

    def review(self) -> None:
        """Forget the moves that the world has made, or has refused."""
        for name, move in list(self._moves.items()):
            if move.unsettled:
                continue
            refused = move.submission and move.submission.refusal
            done = self._actual(move.request) == move.position
            if done or refused or move.entries_sent >= _MOST_ENTRIES_A_MOVE:
                move.finished = True
                del self._moves[name]

    def forget_unanswered(self) -> None:
        """A view that fell behind may have missed a verdict, and would wait for ever."""
        for name, move in list(self._moves.items()):
            if any(submission.number is None for submission in move.unsettled):
                move.finished = True
                del self._moves[name]

    def send(self) -> None:
        for name, move in self._moves.items():
            sent = move.sent
            if sent and not sent.submission.is_settled:
                if sent.position == move.position or sent.submission.number is None:
                    continue
                move.withdrawals.append(self._send({"cancel": sent.submission.number}))
                move.sent = None
            is_there = self._actual(move.request) == move.position
            if not is_there and move.entries_sent < _MOST_ENTRIES_A_MOVE:
                move.sent = _Sent(move.position, self._send(self._entry(name, move)))
                move.entries_sent += 1

    def positions(self) -> dict[str, Any]:
        """The noise sliders, the moved physics sliders, and the switches ahead of the world."""
        switches = [
            {"kind": move.request.kind, "variable": move.request.variable, "on": move.position}
            for move in self._moves.values()
            if isinstance(move.request, Toggle)
        ]
        sliders = {}
        for channel in _CHANNELS:
            move = self._moves.get(entries.slider_name(channel))
            sliders[channel] = move.position if move else self._slider(channel)
        parameters = self._parameters()
        for move in self._moves.values():
            if isinstance(request := move.request, SetParameter):
                parameters.pop(request.variable, None)
                if request.value is not None:
                    parameters[request.variable] = request.value
        return {"switches": switches, "sliders": sliders, "parameters": parameters}

    def _send(self, keys: Keys) -> Submission:
        return self._submissions.send(json.dumps(keys, ensure_ascii=False))

    def _entry(self, name: str, move: Move) -> Keys:
        request, reader = move.request, self._state.reader
        assert reader
        if isinstance(request, SetNoise):
            return entries.noise_entry(request, reader, self._spreads)
        if isinstance(request, SetParameter):
            return entries.parameter_entry(request)
        in_force = self._state.timeline.in_force()
        own = next((entry.keys for entry in in_force if entry.name == name), None)
        others = [entry for entry in in_force if entry.name != name]
        on = bool(move.position)
        return entries.switch_entry(request.kind, request.variable, on, own, others)

    def _actual(self, request: ControlRequest) -> Position:
        if isinstance(request, SetParameter):
            return self._parameters().get(request.variable)
        if isinstance(request, SetNoise):
            return self._slider(request.channel)
        assert self._state.reader
        layout = self._state.reader.layout
        seat = layout.seats[min(request.seat, len(layout.seats) - 1)]
        on = {"hide": seat.hidden, "lock": layout.locked, "invert": layout.inverted}[request.kind]
        return any(covers([request.variable], scalar) for scalar in on)

    def _slider(self, channel: str) -> Position:
        name = entries.slider_name(channel)
        for entry in self._state.timeline.in_force():
            noise = entry.keys.get("noise", {})
            if entry.name == name and str(noise.get("std")).endswith("%"):
                return float(noise["std"][:-1]), next(iter(noise.get("variables") or ()), None)
        return 0.0, None

    def _parameters(self) -> dict[str, float]:
        """The positions of the physics sliders that have an entry in force."""
        settings = [entry for entry in self._state.timeline.in_force() if "set" in entry.keys]
        settings.sort(key=lambda entry: entry.firing.place if entry.firing else -1)
        positions: dict[str, float] = {}
        for entry in settings:
            for variable, value in entry.keys["set"].items():
                if entry.name == entries.parameter_slider_name(variable):
                    positions[variable] = value
                elif variable in positions:
                    positions[variable] = math.nan
        return positions


def _name(request: ControlRequest) -> str:
    if isinstance(request, SetParameter):
        return entries.parameter_slider_name(request.variable)
    if isinstance(request, Toggle):
        return entries.switch_name(request.kind, request.variable)
    return entries.slider_name(request.channel)
