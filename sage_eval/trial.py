"""One run of an experiment inside the caller's process, as batches need it."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from time import process_time

from agent_sdk.loading import seed_global_generators
from controller_node import run_folder
from model_node.simulation.simulation import Simulation
from sage_core.errors import RunError
from sage_core.journal import Acted, EpisodeEnd, Event, Frame, Line
from sage_core.setup import Setup
from sage_core.stop_signal import StopSignal
from sage_core.streams import derived_seed
from sage_eval.agent_processes import AgentProcess, agents_to_fork
from sage_eval.direct_play import Played, SenseLog, TrialSeries
from sage_eval.in_process import run_in_process
from sage_eval.payoffs import DISCOUNT, JournalRewards, Payoffs


@dataclass(frozen=True)
class Trial:
    """What one run gave.

    `time` is simulated seconds, and `cpu_seconds` the world's and the agents' together.
    `left_early` means that a learner returned before the stop. `unrepeatable` is why the same seed
    may give other episodes, if its agents raced or its engine does not repeat. `spreads` are
    those of the first agent's sensors, if they were asked for.
    """

    episodes: list[EpisodeEnd]
    events: list[Event]
    payoffs: dict[str, Payoffs]
    ticks: int
    time: float
    cpu_seconds: float
    held_rate: bool = True
    left_early: bool = False
    unrepeatable: str = ""
    spreads: dict[str, tuple[float, float]] = field(default_factory=dict)


def run_trial(
    setup: Setup,
    folder: Path | None = None,
    discount: float = DISCOUNT,
    alive: Callable[[], None] | None = None,
    *,
    series: TrialSeries | None = None,
    spreads: bool = False,
) -> Trial:
    """Run to the experiment's stop, recording into `folder` if one is given.

    `alive` is called whenever an agent is seen to decide. A failed run raises RunError.
    """
    experiment, started, alive = setup.experiment, _cpu_seconds(), alive or (lambda: None)
    # For what a task or an agent draws as it is imported. An agent gets its own seed after that.
    seed_global_generators(derived_seed(experiment.seed, "imports"))
    first, *others = experiment.agents
    direct = folder is None and not others and (first.function or first.topics)
    senses = SenseLog() if spreads else None
    if direct and experiment.clock.mode != "realtime":
        played = (series or TrialSeries()).play(setup, alive, senses)
    else:
        played = _play_on_nodes(setup, folder, alive, senses)
    simulation = played.simulation
    events = [line for line in played.lines if isinstance(line, Event)]
    stopped_short = experiment.has_end and not simulation.over
    # An agent cannot shorten the time that it is scored over by leaving.
    duration = max(simulation.time, _planned_seconds(setup) if stopped_short else 0.0)
    return Trial(
        episodes=[line for line in played.lines if isinstance(line, EpisodeEnd)],
        events=[event for event in events if event.kind not in ("joined", "left")],
        payoffs={name: log.payoffs(duration, discount) for name, log in played.rewards.items()},
        ticks=simulation.ticks,
        time=simulation.time,
        cpu_seconds=_cpu_seconds() - started,
        held_rate=played.held_rate,
        left_early=stopped_short or _a_learner_left(setup, events, simulation.ticks),
        unrepeatable=played.unrepeatable
        or next((event.text for event in events if event.kind == "unrepeatable"), "")
        or next(iter(simulation.checked.unrepeatable.values()), ""),
        spreads=senses.spreads(simulation.seats[0].slots.sensor_names) if senses else {},
    )


class _WatchedJournal(list[Line]):
    """The Model's journal, from which a trial takes what it needs before the lines are sent on."""

    def __init__(
        self, simulation: Simulation, alive: Callable[[], None], senses: SenseLog | None
    ) -> None:
        super().__init__()
        self.simulation, self._alive, self._senses = simulation, alive, senses
        self.kept: list[Line] = []
        self.rewards = JournalRewards()
        real_time = simulation.checked.experiment.clock.mode == "realtime"
        self._sign_of_life = Acted if real_time else Frame
        for line in simulation.journal or ():
            self.append(line)

    def append(self, line: Line) -> None:
        super().append(line)
        self.rewards.add(line)
        if self._senses and type(line) is Frame:
            self._senses.add(line.sensed[0])
        if type(line) is self._sign_of_life:
            self._alive()
        elif isinstance(line, EpisodeEnd | Event):
            self.kept.append(line)


def _play_on_nodes(
    setup: Setup, folder: Path | None, alive: Callable[[], None], senses: SenseLog | None
) -> Played:
    journals: list[_WatchedJournal] = []

    def watch(simulation: Simulation) -> Iterator[None]:
        journals.append(_WatchedJournal(simulation, alive, senses))
        simulation.journal = journals[0]
        yield

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        claimed = run_folder.claim_folder(folder or scratch, setup.task.spec.name)
        recorded = setup.changed(record=True)
        if folder is None:  # Nobody will read this recording.
            recorded = recorded.changed(record_internals=False)
        run_folder.write_setup(claimed, recorded)
        forked = {
            agent.name: stack.enter_context(closing(AgentProcess(setup, agent)))
            for agent in agents_to_fork(setup)
        }
        players = {name: process.play for name, process in forked.items()}
        summary = run_in_process(recorded, claimed, StopSignal(), prelude=watch, players=players)
    if summary.status != "complete":
        raise RunError(summary.reason)
    (journal,) = journals
    racing = any(process.read_without_waiting for process in forked.values())
    racing |= not all(agent.awaited for agent in setup.experiment.agents)
    reason = "an agent and the world did not wait for each other" if racing else ""
    rewards = journal.rewards.by_agent
    return Played(journal.simulation, journal.kept, rewards, summary.held_rate, reason)


def _a_learner_left(setup: Setup, events: list[Event], last_tick: int) -> bool:
    """While the others played on."""
    learners = {agent.name for agent in setup.experiment.agents if not agent.teaches}
    last = {event.agent: event for event in events if event.kind in ("joined", "left")}
    return any(
        e.kind == "left" and e.tick < last_tick and e.agent in learners for e in last.values()
    )


def _planned_seconds(setup: Setup) -> float:
    """0 if only a count of episodes stops the run."""
    stop = setup.experiment.stop
    limits = [stop.seconds, stop.ticks and stop.ticks * setup.task.spec.dt]
    return min(filter(None, limits), default=0.0)


def _cpu_seconds() -> float:
    times = os.times()
    return process_time() + times.children_user + times.children_system
