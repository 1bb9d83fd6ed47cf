"""The Model's side of the control plane: obey the Controller, and report to it."""

import math
import os
from typing import Any

from msgspec.structs import replace

from model_node.serving.agent_server import AgentServer
from model_node.serving.episode_runner import EpisodeRunner
from sage_core import control_messages as control
from sage_core.errors import InputError
from sage_core.journal import Event
from sage_core.phrases import describe
from sage_core.schema.entry import Entry
from sage_core.setup import read_entry
from sage_core.transport import Link

_REPORT_SECONDS = 0.015
_HEALTH_SECONDS = 0.25
_SILENCE_SECONDS = 10.0
_MOST_UNWRITTEN, _MOST_UNWRITTEN_IN_REAL_TIME = 8, 2000
_MOST_WATCHED = 1000


class ControllerLink:
    """The Model's end of its connection to the Controller.

    `stop` is set once the run must end. `next_report` is when `exchange` is next due.
    """

    def __init__(self, link: Link, runner: EpisodeRunner, server: AgentServer) -> None:
        self.stop: control.Stop | None = None
        self._link, self._runner, self._server = link, runner, server
        self._simulation, self._pacer = runner.simulation, runner.pacer
        self._started = self._obeying = False
        self._commands: list[object] = []
        self.next_report = self._heard_at = self._health_at = self._pacer.now()
        self._sent = self._written = self._ticks_at_health = 0
        self._time_sent = -1.0
        self._rate = 0.0
        self._requests: dict[int, int] = {}

    @property
    def backed_up(self) -> bool:
        """A real-time world waits only when the alternative is to run out of memory."""
        keeps_time = self._pacer.real_time and self._obeying
        most = _MOST_UNWRITTEN_IN_REAL_TIME if keeps_time else _MOST_UNWRITTEN
        return self._sent - self._written > most

    def wait_for_start(self, timeout: float) -> bool:
        self._link.send(control.Attach("model", os.getpid(), self._runner.hub.address))
        self.listen(timeout)
        return self._started

    def obey(self) -> None:
        """Arm the schedule, and carry out commands from now on. A fork's past comes before this."""
        self._obeying = True
        self.listen()

    def exchange(self) -> None:
        self.next_report = self._pacer.after_a_tick(_REPORT_SECONDS)
        self.listen()
        self._report()

    def listen(self, timeout: float = 0.0) -> None:
        while (message := self._link.receive(timeout)) is not None:
            self._heard_at, timeout = self._pacer.now(), 0.0
            self._take(message)
        if self._obeying:
            commands, self._commands = self._commands, []
            for command in commands:
                self._carry_out(command)
        if self._started and self._pacer.now() - self._heard_at > _SILENCE_SECONDS:
            self.stop = self.stop or control.Stop("failed", "the Controller stopped answering")

    def finish(self, stop: control.Stop) -> None:
        self._report()
        self._link.send(control.Finished(stop.status, stop.reason, self._health(over=True)))

    def wait_for_receipt(self) -> None:
        """Leaving sooner could lose the end of the journal."""
        while self._pacer.now() - self._heard_at < _SILENCE_SECONDS:
            message = self._link.receive(0.1)
            if isinstance(message, control.Detach):
                return
            if message is not None:
                self._heard_at = self._pacer.now()

    def _report(self) -> None:
        simulation, journal, now = self._simulation, self._simulation.journal, self._pacer.now()
        assert journal is not None
        if journal or simulation.time != self._time_sent:
            if not simulation.detailed and simulation.world.episode >= 0:
                journal.append(simulation.frame())
            self._link.send(control.Journal(simulation.time, journal[:]))
            self._sent, self._time_sent = self._sent + 1, simulation.time
            if self._requests:
                self._give_verdicts([line for line in journal if isinstance(line, Event)])
            journal.clear()
        if now - self._health_at >= _HEALTH_SECONDS:
            clock_ticks = simulation.ticks + simulation.idle
            self._rate = (clock_ticks - self._ticks_at_health) / (now - self._health_at)
            self._health_at, self._ticks_at_health = now, clock_ticks
            self._link.send(self._health())

    def _take(self, message: object) -> None:
        if isinstance(message, control.Heartbeat):
            self._written = message.written
        elif isinstance(message, control.Stop):
            self.stop = self.stop or message
        elif not isinstance(message, control.Start):
            self._commands.append(message)
        elif not self._started:
            self._started = True
            self._commands.append(message)

    def _carry_out(self, command: object) -> None:
        if isinstance(command, control.Start):
            for entry in command.schedule:
                self._simulation.arm(Entry.parse(entry))
        elif isinstance(command, control.Inject):
            self._inject(command)
        elif isinstance(command, control.Pace):
            self._set_pace(command)

    def _inject(self, request: control.Inject) -> None:
        simulation = self._simulation
        tick, episode = simulation.ticks, simulation.episodes_done
        try:
            entry, document = read_entry(request.text)
            with document.locate():
                number = simulation.arm(entry, f"live: {request.source}")
        except InputError as error:
            simulation.event("refused", str(error))
            self._link.send(control.Verdict(request.request, "refused", str(error), tick, episode))
            return
        self._requests[number] = request.request
        if len(self._requests) > _MOST_WATCHED:
            del self._requests[next(iter(self._requests))]
        at, pacer = entry.at, self._pacer
        later = at is not None and not simulation.now.has_reached(at.unit, at.amount)
        pending = later or entry.when is not None or pacer.paused or pacer.started_at is None
        text = describe(entry)
        verdict = control.Verdict(request.request, "armed", text, tick, episode, pending, number)
        self._link.send(verdict)

    def _give_verdicts(self, events: list[Event]) -> None:
        """An entry may fire, and then at once be taken back or be found to have no effect."""
        verdicts: dict[int, control.Verdict] = {}
        for event in events:
            number = event.number
            if number is None or number not in self._requests:
                continue
            if event.kind == "no effect" and number in verdicts:
                verdicts[number] = replace(verdicts[number], text=event.text)
            elif event.kind == "refused" or (event.kind == "fired" and number not in verdicts):
                status: Any = event.kind
                when = event.tick, event.episode
                verdicts[number] = control.Verdict(
                    self._requests[number], status, event.text, *when
                )
        for number, verdict in verdicts.items():
            del self._requests[number]
            self._link.send(verdict)

    def _set_pace(self, pace: control.Pace) -> None:
        pacer = self._pacer
        paused = pace.step > 0 or (pacer.paused if pace.paused is None else pace.paused)
        speed = pace.speed if pace.speed and 0 < pace.speed < math.inf else pacer.speed
        if paused != pacer.paused:
            kind, text = ("paused", "pause") if paused else ("resumed", "resume")
            self._simulation.event(kind, text)
        if speed != pacer.speed:
            self._simulation.event("speed", f"speed {speed:g}")
        if (paused, speed) != (pacer.paused, pacer.speed):
            pacer.change(paused, speed)
        if pace.step > 0:
            pacer.steps_allowed += pace.step
            self._simulation.event("paused", f"step {pace.step}")

    def _health(self, over: bool = False) -> control.Health:
        simulation, pacer, lateness = self._simulation, self._pacer, self._pacer.lateness
        state: Any = "paused" if pacer.paused else "running"
        return control.Health(
            "over" if over else "waiting" if pacer.started_at is None else state,
            simulation.episodes_done,
            simulation.ticks,
            simulation.idle,
            simulation.time,
            0.0 if pacer.started_at is None else pacer.now() - pacer.started_at,
            pacer.speed,
            self._rate,
            1 / pacer.period if pacer.real_time else None,
            lateness.late,
            lateness.held_rate,
            lateness.milliseconds(),
            self._server.faults,
            tuple(session.health() for session in self._runner.sessions),
        )
