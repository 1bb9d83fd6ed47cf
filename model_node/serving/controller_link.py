"""The Model's side of the control plane: obey the Controller, and report to it."""

import math
import os
from collections import deque
from typing import Any

from msgspec.structs import replace

from model_node.serving.agent_server import AgentServer
from model_node.serving.episode_runner import EpisodeRunner
from model_node.serving.episode_store import EpisodeStore
from model_node.serving.journal_sender import JournalSender
from sage_core import control_messages as control
from sage_core import ending
from sage_core.countdown import Countdown
from sage_core.errors import InputError
from sage_core.journal import EpisodeEnd, Event, Internals, Line
from sage_core.phrases import describe
from sage_core.schema.entry import Entry
from sage_core.setup import read_entry
from sage_core.setup_digest import setup_digest
from sage_core.stop_signal import StopSignal
from sage_core.transport import Link
from sage_core.transport.hub_watch import HubWatch

_REPORT_SECONDS = 0.015
_HEALTH_SECONDS = 0.25
_QUIET_SECONDS = 0.5
# How long a real-time world on another machine waits for the receipt of an episode's rows.
_RECEIPT_SECONDS = 0.05
_MOST_UNWRITTEN_JOURNALS = 8
# Over an hour of the cart-pole at 50 Hz.
_MOST_UNWRITTEN_LINES_IN_REAL_TIME = 500_000
# Past this a real-time world leaves internals out, so that they never make it wait.
_MOST_UNWRITTEN_LINES_WITH_INTERNALS = 20_000
_MOST_WATCHED = 1000
# For so long after a step, another is likely.
_STEPPING_SECONDS = 0.5


class EpisodeNotStored(Exception):
    """The run must `stop` with no agent seeing the episode's end, for its rows may be lost."""

    def __init__(self, stop: control.Stop) -> None:
        self.stop = stop


class ControllerLink:
    """The Model's end of its connection to the Controller.

    `next_report` is when `exchange` is next due, and `watch_from` the tick for `begin_watch`.
    """

    def __init__(
        self, link: Link, runner: EpisodeRunner, server: AgentServer, stop_signal: StopSignal
    ) -> None:
        self._link, self._runner, self._server = link, runner, server
        self._simulation, self._pacer = runner.simulation, runner.pacer
        self._stop_signal = stop_signal
        self._stop: control.Stop | None = None
        self._sender = JournalSender(link, self._pacer.now)
        self._store = EpisodeStore(self._simulation.checked.setup)
        self._setup_digest = setup_digest(self._simulation.checked.setup)
        self._watch = HubWatch(link, ending.LOST_SECONDS, self._pacer.now)
        self._started = self._obeying = self._detached = self._lost = self._is_behind = False
        self._drops_internals = False
        self._commands: list[object] = []
        self.next_report = self._heard_at = self._health_at = self._pacer.now()
        self._lines_searched = 0
        self._ticks_by_time = deque([(self._health_at, 0.0)], maxlen=4)
        self._time_sent = -1.0
        self._rate = 0.0
        self._requests: dict[int, int] = {}
        self.watch_from, self._holds = math.inf, False
        self._held_at: int | None = None
        # For each request to step that is not yet answered, the count of steps that completes it.
        self._step_requests: dict[int, int] = {}
        self._steps_taken, self._stepped_at = 0, -math.inf

    @property
    def stop(self) -> control.Stop | None:
        """Why the run must end, once it must."""
        return self._store.failure or self._stop or self._stop_signal.stop

    @property
    def backed_up(self) -> bool:
        """A real-time world waits only when the alternative is to run out of memory."""
        if self._pacer.real_time and self._obeying:
            return self._sender.unconfirmed_lines > _MOST_UNWRITTEN_LINES_IN_REAL_TIME
        return len(self._sender.unconfirmed) > _MOST_UNWRITTEN_JOURNALS

    @property
    def expects_step(self) -> bool:
        """Whether the world has just been stepped, and cannot move until it is stepped again."""
        pacer = self._pacer
        return pacer.steps_allowed <= 0 and pacer.now() < self._stepped_at + _STEPPING_SECONDS

    def wait_for_start(self, timeout: float) -> bool:
        address = self._runner.hub.address
        self._link.send(control.Attach("model", os.getpid(), address, self._setup_digest))
        self.listen(timeout)
        return self._started

    def obey(self) -> None:
        """Arm the schedule, and carry out commands from now on. A fork's past comes before this."""
        self._obeying, self.next_report = True, self._pacer.now()
        self.listen()

    def exchange(self) -> None:
        self.next_report = self._pacer.after_a_tick(_REPORT_SECONDS)
        self.listen()
        self._report()
        if picture := self._runner.pictures.poll():
            self._link.send(picture)

    def listen(self, timeout: float = 0.0) -> None:
        self._receive(timeout)
        self._sender.resend_if_lost()
        if self._obeying:
            commands, self._commands = self._commands, []
            for command in commands:
                self._carry_out(command)

    def note_step(self) -> None:
        """Call this after each tick of a paused world."""
        self._steps_taken, self._stepped_at = self._steps_taken + 1, self._pacer.now()
        for request, last in list(self._step_requests.items()):
            if last <= self._steps_taken:
                del self._step_requests[request]
                self._confirm(control.Paced(request))

    def begin_watch(self) -> None:
        simulation, pacer = self._simulation, self._pacer
        self.watch_from = math.inf
        pacer.start_pacing()
        if self._holds:
            self._held_at = simulation.ticks
            self._give_up_steps()
            pacer.change(True, pacer.speed)
            simulation.event("paused", f"at {simulation.time:g} s, until Resume on the dashboard")

    def store_episode(self) -> None:
        """Returns once the rows of the episode that has just ended are on a disk."""
        ends = self._new_rows()
        if self._store.is_in_folder or not self._controller_has_rows():
            self._store.write(ends)
        if self._store.failure:
            raise EpisodeNotStored(self._store.failure)

    def finish(self, stop: control.Stop) -> control.Finished:
        self._report()
        stop = self._store.failure or stop
        finished = control.Finished(
            stop.status, stop.reason, self._health(over=True), self._sender.sent
        )
        self._link.send(finished)
        return finished

    def wait_for_receipt(self, finished: control.Finished) -> control.Stop:
        """Leaving sooner could lose the end of the journal. Returns how the run ended."""
        silence = Countdown(ending.SILENCE_SECONDS, self._pacer.now)
        while not (self._detached or self._lost):
            if self._receive(0.1) or not ending.is_cut_short(self._stop_signal.stop):
                silence.restart()
            if silence.expired():
                break
            if self._sender.resend_if_lost():
                self._link.send(finished)
        stop = control.Stop(finished.status, finished.reason)
        if not self._detached:
            stop = ending.prevailing(stop, self._stop_signal.stop or ending.CONTROLLER_LOST)
        return self._store.close(stop, self._detached)

    def _receive(self, timeout: float) -> bool:
        """Take in all that has come. Returns whether anything had."""
        heard = False
        while (message := self._link.receive(0.0 if heard else timeout)) is not None:
            heard = True
            self._take(message)
        if heard:
            self._heard_at = self._pacer.now()
            self._watch.heard()
        elif self._started and self._pacer.now() - self._heard_at > _QUIET_SECONDS:
            self._lost = self._lost or self._watch.is_lost()
            if self._lost:
                self._stop = ending.prevailing(self._stop, ending.CONTROLLER_LOST)
        return heard

    def _controller_has_rows(self) -> bool:
        """Send the journal, and wait for its receipt. Real time waits for no stopped Controller."""
        self._report()
        give_up = self._pacer.now() + (0.0 if self._is_behind else _RECEIPT_SECONDS)
        while self._sender.unconfirmed:
            if self.stop:
                raise EpisodeNotStored(self.stop)
            is_late = self._pacer.real_time and self._pacer.now() >= give_up
            if is_late and self._link.hub_is_present():
                self._is_behind = True
                return False
            self._receive(_RECEIPT_SECONDS / 5)
            self._sender.resend_if_lost()
        return True

    def _new_rows(self) -> list[EpisodeEnd]:
        journal = self._simulation.journal
        assert journal is not None
        lines, self._lines_searched = journal[self._lines_searched :], len(journal)
        return [line for line in lines if type(line) is EpisodeEnd]

    def _report(self) -> None:
        simulation, journal, now = self._simulation, self._simulation.journal, self._pacer.now()
        assert journal is not None
        if journal or simulation.time != self._time_sent:
            if self._store.is_in_folder:
                self._store.write(self._new_rows())  # Those of a fork's past.
            if not simulation.detailed and simulation.world.episode >= 0:
                journal.append(simulation.frame())
            if self._pacer.real_time and self._obeying:
                self._drop_internals_if_behind(journal)
            self._sender.send(simulation.time, journal[:], self._store.is_in_folder)
            self._time_sent, self._lines_searched = simulation.time, 0
            if self._requests:
                self._give_verdicts([line for line in journal if isinstance(line, Event)])
            journal.clear()
        if now - self._health_at >= _HEALTH_SECONDS:
            # With whole ticks alone, a steady 20 per second would show as 19 or 21.
            under_way = self._pacer.into_tick() / simulation.checked.dt
            clock_ticks = simulation.ticks + simulation.idle + under_way
            then, ticks_then = self._ticks_by_time[0]
            self._rate, self._health_at = max(0.0, clock_ticks - ticks_then) / (now - then), now
            self._ticks_by_time.append((now, clock_ticks))
            self._link.send(self._health())

    def _drop_internals_if_behind(self, journal: list[Line]) -> None:
        """Once begun, it lasts until the Controller has caught up, so one event tells of it."""
        most = _MOST_UNWRITTEN_LINES_WITH_INTERNALS // (10 if self._drops_internals else 1)
        if self._sender.unconfirmed_lines <= most:
            self._drops_internals = False
        elif any(type(line) is Internals for line in journal):
            journal[:] = [line for line in journal if type(line) is not Internals]
            if not self._drops_internals:
                self._drops_internals = True
                text = "internals are left out until the Controller has caught up with the world"
                self._simulation.event("fault", text)

    def _take(self, message: object) -> None:
        if isinstance(message, control.Heartbeat):
            self._sender.confirm(message.written)
            self._is_behind = False
        elif isinstance(message, control.Stop):
            self._stop = ending.prevailing(self._stop, message)
        elif isinstance(message, control.Detach):
            self._detached = True
        elif not isinstance(message, control.Start):
            self._commands.append(message)
        elif not self._started:
            self._started = True
            self._store.find_folder(message)
            self._commands.append(message)

    def _carry_out(self, command: object) -> None:
        if isinstance(command, control.Start):
            for entry in command.schedule:
                self._simulation.arm(Entry.parse(entry))
            if watch := command.watch:
                self.watch_from, self._holds = watch.tick, watch.hold
                self._pacer.watch_at(watch.speed)
        elif isinstance(command, control.Inject):
            self._inject(command)
        elif isinstance(command, control.Pace):
            self._set_pace(command)
        elif isinstance(command, control.WantPictures):
            self._runner.pictures.want()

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
        if self._simulation.checked.has_plant and (pace.step > 0 or pace.speed not in (None, 1)):
            self._simulation.event("refused", control.PLANT_KEEPS_PACE)
            if pace.request is not None:
                self._confirm(control.Paced(pace.request, refused=control.PLANT_KEEPS_PACE))
            # Whoever asks for a step expects the world to stand still after it.
            pace = control.Pace(True if pace.step > 0 else pace.paused)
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
            if pacer.steps_allowed <= 0:
                pacer.step_deadline = -math.inf
            pacer.steps_allowed += pace.step
            self._simulation.event("paused", f"step {pace.step}")
            if pace.request is not None:
                self._step_requests[pace.request] = self._steps_taken + pacer.steps_allowed
            return
        if pace.paused is not None:
            self._give_up_steps()
        if pace.request is not None:
            self._confirm(control.Paced(pace.request))

    def _give_up_steps(self) -> None:
        requests, self._step_requests, self._pacer.steps_allowed = self._step_requests, {}, 0
        for request, last in requests.items():
            self._confirm(control.Paced(request, last - self._steps_taken))

    def _confirm(self, paced: control.Paced) -> None:
        self._report()
        self._link.send(paced)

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
            1 / pacer.period if pacer.is_paced else None,
            lateness.late,
            lateness.held_rate,
            lateness.milliseconds(),
            self._server.faults,
            tuple(session.health() for session in self._runner.sessions),
            pacer.paused and simulation.ticks == self._held_at,
        )
