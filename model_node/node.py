"""The Model node: read the agents, tick the world, report to the Controller."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from time import perf_counter

from model_node.serving.agent_server import AgentServer
from model_node.serving.clocks import Pacer
from model_node.serving.controller_link import ControllerLink
from model_node.serving.episode_runner import EpisodeRunner
from model_node.serving.priority import RealtimePriority
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.layout import seat_spec
from model_node.simulation.simulation import Simulation
from sage_core.control_messages import Stop
from sage_core.errors import RunError
from sage_core.journal import Line
from sage_core.setup import Setup
from sage_core.stop_signal import StopSignal
from sage_core.transport import AGENTS, CONTROL, listen, open_link

_REPORT_SECONDS = 0.015
# At the highest rates reports come sooner, so that each fits between two ticks.
_MOST_TICKS_A_REPORT, _SOONEST_REPORT = 15, 0.003
_ROUNDS_SECONDS = 0.5


def serve(
    setup: Setup,
    agents_address: str,
    control_address: str,
    stop_signal: StopSignal,
    prelude: Callable[[Simulation], None] | None = None,
    on_listening: Callable[[str], None] = lambda address: None,
    owns_process: bool = False,
) -> Stop:
    """Run the world to its end, and say how it ended. A fork's `prelude` replays its past first."""
    with ExitStack() as stack:
        checked = stack.enter_context(closing(CheckedSetup(setup)))
        journal: list[Line] = []
        simulation = Simulation(checked, setup.experiment.seed, journal, setup.experiment.record)
        specs = tuple(seat_spec(checked, seat, everything=False) for seat in simulation.seats)
        hub = stack.enter_context(closing(listen(agents_address, AGENTS, specs)))
        on_listening(hub.address)
        link = stack.enter_context(closing(open_link(control_address, CONTROL)))
        runner = EpisodeRunner(simulation, Pacer(setup.experiment.clock, checked.dt), hub)
        server = AgentServer(runner)
        controller = ControllerLink(link, runner, server, journal)
        try:
            checked.start()
            if prelude:
                prelude(simulation)
            while not controller.wait_for_start(0.1):
                if stop := controller.stop or stop_signal.stop:
                    return stop
            priority = RealtimePriority() if owns_process and runner.pacer.real_time else None
            if priority:
                stack.callback(priority.give_up)
            stop = _run(runner, server, controller, stop_signal, priority)
        except RunError as error:
            stop = Stop("failed", f"{error} (tick {simulation.ticks + 1} of the run)")
        controller.finish(stop, perf_counter())
        server.close(stop.reason, stop.status == "failed")
        controller.wait_for_receipt()
        return stop


def _run(
    runner: EpisodeRunner,
    server: AgentServer,
    controller: ControllerLink,
    stop_signal: StopSignal,
    priority: RealtimePriority | None,
) -> Stop:
    simulation, pacer, receive = runner.simulation, runner.pacer, runner.hub.receive
    # Enough to hear everyone before a tick, and few enough that a flood cannot delay it.
    most_before_tick = range(2 * len(runner.sessions) + 2)
    now = perf_counter()
    next_report, next_rounds = now, now + _ROUNDS_SECONDS
    runner.admit(now)
    while not simulation.over:
        if _tick_is_due(runner, now) and not controller.backed_up:
            for _ in most_before_tick if pacer.real_time else ():
                if (received := receive(0)) is None:
                    break
                server.take(*received, now)
            if not simulation.over:
                pacer.ticking(perf_counter() if pacer.real_time else now)
                runner.tick()
        elif received := receive(min(pacer.deadline, next_report) - now):
            server.take(*received, perf_counter())
        now = perf_counter()
        if now >= next_report:
            next_report = _next_report(pacer, now)
            controller.listen(now)
            controller.report(now)
            if now >= next_rounds:
                next_rounds = now + _ROUNDS_SECONDS
                server.make_rounds(now, pacer.paused)
                if priority:
                    priority.review()
                if all(session.barred for session in runner.learners):
                    return Stop("failed", "every learner was silent for longer than its timeout")
            if stop := controller.stop or stop_signal.stop:
                return stop
            now = perf_counter()
    return Stop("complete", simulation.over)


def _tick_is_due(runner: EpisodeRunner, now: float) -> bool:
    pacer = runner.pacer
    if pacer.paused and (pacer.steps_allowed <= 0 or not runner.simulation.world.running):
        return False
    if pacer.real_time:
        return now >= pacer.deadline or pacer.paused
    return runner.all_decided()


def _next_report(pacer: Pacer, now: float) -> float:
    """In real time, just after a tick if one is near, so that reporting never makes one late."""
    if pacer.deadline == math.inf or pacer.period > 3 * _REPORT_SECONDS:
        return now + _REPORT_SECONDS
    wanted = now + max(_SOONEST_REPORT, min(_REPORT_SECONDS, _MOST_TICKS_A_REPORT * pacer.period))
    return pacer.deadline + max(0, (wanted - pacer.deadline) // pacer.period) * pacer.period + 1e-6
