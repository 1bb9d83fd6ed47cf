"""The Model node: read the agents, tick the world, report to the Controller."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from model_node.serving.agent_server import AgentServer
from model_node.serving.clocks import Pacer
from model_node.serving.controller_link import ControllerLink, EpisodeNotStored
from model_node.serving.episode_runner import EpisodeRunner
from model_node.serving.plant_runner import PlantRunner
from model_node.serving.polling import Polling
from model_node.serving.priority import RealtimePriority
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.layout import seat_spec
from model_node.simulation.simulation import Simulation
from sage_core.control_messages import Stop
from sage_core.cores import usable_cores
from sage_core.errors import InputError, RunError
from sage_core.posix import is_posix
from sage_core.setup import Setup
from sage_core.stop_signal import StopSignal
from sage_core.transport import AGENTS, CONTROL, Link, listen, open_link
from sage_core.world_copy import ONLY_IN_PROCESS, CopyWorld

# Replays a fork's past into a simulation, and yields often so that the journal can be sent on.
Prelude = Callable[[Simulation], Iterator[None]]
_CHECK_SECONDS = 0.5
# Where no tick has a deadline. A socket is slow to change its timeout, and sleeps out a short one.
_WAIT_SECONDS = 0.01
# How long an agent goes unheard while the Model listens for the next step.
_STEP_WAIT_SECONDS = 0.002
_LAST_PICTURE_SECONDS = 3.0


def serve(
    setup: Setup,
    agents_address: str,
    control_address: str,
    stop_signal: StopSignal,
    prelude: Prelude | None = None,
    on_listening: Callable[[str], None] = lambda address: None,
    owns_process: bool = False,
    copiers: dict[str, CopyWorld] | None = None,
) -> Stop:
    """Run the world to its end, and say how it ended. `on_listening` invites the agents.

    Before that, `copiers` gets one for each privileged agent, which must be in this process.
    """
    checked, experiment = CheckedSetup(setup), setup.experiment
    if experiment.privileged_agents and copiers is None:
        raise InputError(f"{ONLY_IN_PROCESS}. Use sage-sim run.")
    with ExitStack() as stack:
        simulation = Simulation(checked, experiment.seed, [], experiment.record)
        stack.callback(simulation.close)
        specs = tuple(seat_spec(checked, seat, everything=False) for seat in simulation.seats)
        hub = stack.enter_context(closing(listen(agents_address, AGENTS, specs)))
        link = stack.enter_context(closing(open_link(control_address, CONTROL)))
        pacer = Pacer(experiment.clock, checked.dt)
        if plant := simulation.engines.plant:
            stack.callback(plant.close)
            runner: EpisodeRunner = PlantRunner(simulation, pacer, hub, plant)
        else:
            runner = EpisodeRunner(simulation, pacer, hub)
        for session in runner.sessions:
            if session.actions.copier and copiers is not None:
                copiers[session.seat.name] = session.actions.copier.copy
        return ModelNode(runner, link, stop_signal).run(prelude, on_listening, owns_process)


class ModelNode:
    """One run of the Model, over connections that are open."""

    def __init__(self, runner: EpisodeRunner, link: Link, stop_signal: StopSignal) -> None:
        self._runner, self._simulation = runner, runner.simulation
        self._server = AgentServer(runner)
        self._controller = ControllerLink(link, runner, self._server, stop_signal)
        runner.store_episode = self._controller.store_episode
        self._priority: RealtimePriority | None = None
        self._polling, self._may_poll = Polling(runner.pacer), False
        self._next_check = 0.0

    def run(
        self,
        prelude: Prelude | None = None,
        on_listening: Callable[[str], None] = lambda address: None,
        owns_process: bool = False,
    ) -> Stop:
        simulation, controller, address = (
            self._simulation,
            self._controller,
            self._runner.hub.address,
        )
        try:
            if prelude is None:
                on_listening(address)
            simulation.checked.compile()
            self._runner.start()
            while not controller.wait_for_start(0.1):
                if stop := controller.stop:
                    return stop
            if prelude is not None:
                self._replay(prelude)
                on_listening(address)
            if owns_process:
                self._tune_process()
            stop = self._loop()
            if stop.status == "complete":
                self._show_the_end()
                simulation.end_run()
            simulation.check_info()
        except EpisodeNotStored as error:
            stop = error.stop
        except RunError as error:
            stop = Stop("failed", f"{error} (tick {simulation.ticks + 1} of the run)")
        finally:
            self._runner.close()
            if self._priority:
                self._priority.give_up()
            if owns_process:
                gc.unfreeze()  # Atari's bindings complain of what is not collected at exit.
        finished = controller.finish(stop)
        self._server.close(finished.reason, finished.status == "failed")
        return controller.wait_for_receipt(finished)

    def _tune_process(self) -> None:
        # A full collection of what the imports made takes tens of milliseconds.
        gc.collect()
        gc.freeze()
        if self._runner.pacer.real_time:
            self._priority = RealtimePriority()
        self._next_check = self._runner.pacer.now() + _CHECK_SECONDS
        self._may_poll = is_posix() and len(usable_cores()) > 1
        self._allow_polling()

    def _allow_polling(self) -> None:
        """With priority, polling would starve all other work on the Model's core."""
        has_priority = self._priority is not None and self._priority.has_priority
        self._polling.is_allowed = self._may_poll and not has_priority

    def _loop(self) -> Stop:
        runner, server, controller = self._runner, self._server, self._controller
        simulation, pacer, polling = self._simulation, runner.pacer, self._polling
        controller.obey()
        runner.admit()
        while not simulation.over:
            if simulation.ticks >= controller.watch_from:
                controller.begin_watch()
            if runner.tick_is_due() and not controller.backed_up:
                if pacer.real_time:
                    server.receive_waiting()
                runner.tick()
                polling.ticked()
                if pacer.paused:
                    controller.note_step()
            elif pacer.paused and controller.expects_step:
                controller.listen(_STEP_WAIT_SECONDS)
                server.receive_waiting()
            elif pacer.real_time:
                now = pacer.now()
                runner.wait(server.receive, now if now < polling.until else controller.next_report)
                if runner.tick_is_due() and not controller.backed_up:
                    runner.notice_stall()
                    continue  # The report is meant to follow the tick.
            elif pacer.is_paced and (early := pacer.not_before - pacer.now()) > 0:
                server.receive(min(early, _WAIT_SECONDS))
            elif pacer.now() < polling.until:
                os.sched_yield()  # The threads that bring the answer may be waiting for this core.
                server.receive(0)
            else:
                server.receive(_WAIT_SECONDS)
            if pacer.now() >= controller.next_report:
                runner.notice_stall()
                controller.exchange()
                if stop := self._check() or controller.stop:
                    return stop
        return Stop("complete", simulation.over)

    def _show_the_end(self) -> None:
        """A watcher's page keeps the last picture that it is sent, and drawing lags behind."""
        pacer = self._runner.pacer
        is_watched = pacer.is_paced and not pacer.real_time
        give_up = pacer.now() + _LAST_PICTURE_SECONDS
        while is_watched and self._runner.pictures.is_behind and pacer.now() < give_up:
            self._controller.exchange()
            pacer.sleep(_WAIT_SECONDS)

    def _check(self) -> Stop | None:
        """Twice a second: are the agents still there, and is the priority still earned?"""
        now = self._runner.pacer.now()
        if now < self._next_check:
            return None
        self._next_check = now + _CHECK_SECONDS
        self._server.check_connections()
        if self._priority:
            self._priority.review()
        self._polling.review()
        self._allow_polling()
        if all(session.barred for session in self._runner.learners):
            return Stop("failed", "every learner was silent for longer than its timeout")
        return None

    def _replay(self, prelude: Prelude) -> None:
        """No faster than the Controller can write, or a long past would fill the memory."""
        controller = self._controller
        for _ in prelude(self._simulation):
            if self._runner.pacer.now() >= controller.next_report:
                controller.exchange()
            while controller.backed_up and not controller.stop:
                controller.listen(0.1)
            if controller.stop:
                return
