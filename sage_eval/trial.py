"""One run of an experiment inside the caller's process, as batches need it."""

import copy
import tempfile
import time
from array import array
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agent_sdk.loading import load_agent, run_agent
from controller_node import run_folder
from model_node.env import AgentEnv, armed_simulation
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from sage_core.control_messages import Health
from sage_core.errors import RunError
from sage_core.journal import EpisodeEnd, Event, Line
from sage_core.seat_env import Step
from sage_core.setup import Setup
from sage_core.stop_signal import StopSignal
from sage_eval.in_process import run_in_process
from sage_eval.payoffs import DISCOUNT, Payoffs, journal_payoffs, payoffs
from sage_eval.replay import Replay
from view_node.feed import Feed


@dataclass(frozen=True)
class Trial:
    """`time` is simulated seconds. `cpu_seconds` is the world's and the agents' together."""

    episodes: list[EpisodeEnd]
    events: list[Event]
    payoffs: dict[str, Payoffs]
    ticks: int
    time: float
    cpu_seconds: float
    held_rate: bool = True


def run_trial(
    setup: Setup,
    folder: Path | None = None,
    discount: float = DISCOUNT,
    alive: Callable[[], None] | None = None,
) -> Trial:
    """Run to the experiment's stop, recording into `folder` if one is given.

    `alive` is called whenever an agent is seen to decide. A failed run raises RunError.
    """
    experiment, started = setup.experiment, time.process_time()
    direct = folder is None and len(experiment.agents) == 1 and experiment.agents[0].use
    if direct and experiment.clock.mode != "realtime":
        return _run_directly(setup, discount, alive or (lambda: None))
    with tempfile.TemporaryDirectory() as scratch:
        claimed = run_folder.claim_folder(folder or Path(scratch), setup.task.spec.name)
        recorded = setup.changed(record=True)
        run_folder.write_setup(claimed, recorded)
        watch = None if alive is None else lambda address: _watch(address, alive)
        summary = run_in_process(recorded, claimed, StopSignal(), watch)
        if summary.status != "complete":
            raise RunError(summary.reason)
        cpu_seconds, kept = time.process_time() - started, list[Line]()

        def keep(line: Line) -> Line:
            if isinstance(line, EpisodeEnd | Event):
                kept.append(line)
            return line

        scores = journal_payoffs(map(keep, Replay(claimed).lines()), discount)
    figures = summary.ticks, summary.simulated_seconds, cpu_seconds, summary.held_rate
    episodes, events = _episodes_and_events(kept)
    return Trial(episodes, events, scores, *figures)


def _episodes_and_events(lines: list[Line]) -> tuple[list[EpisodeEnd], list[Event]]:
    events = [e for e in lines if isinstance(e, Event) and e.kind not in ("joined", "left")]
    return [line for line in lines if isinstance(line, EpisodeEnd)], events


def _watch(address: str, alive: Callable[[], None]) -> None:
    decisions = 0
    with closing(Feed(address)) as feed:
        while not feed.ended and not feed.dead:
            if isinstance(health := feed.receive(0.5), Health):
                if (now := sum(agent.decisions for agent in health.agents)) > decisions:
                    alive()
                decisions = now


class _Ledger(AgentEnv):
    """Notes the true reward that each decision earned, for the payoffs."""

    def __init__(self, simulation: Simulation, alive: Callable[[], None]) -> None:
        super().__init__(simulation)
        self._alive = alive
        self.earned = array("d")
        self.last_action = 0

    def step(self, action: Any) -> Step:
        return self._noted(super().step, action)  # type: ignore[no-any-return]

    def send(self, values: Any) -> None:
        self._noted(super().send, values)

    def _noted(self, decide: Callable[[Any], Any], action: Any) -> Any:
        seat = self._seat
        score, decisions = seat.score, seat.decisions
        result = decide(action)
        self._alive()
        if seat.decisions > decisions:
            # Ticks that passed while it thought belong to the decision before.
            own = seat.reward if self.earned else seat.score - score
            if self.earned:
                self.earned[-1] += seat.score - (score + own)
            self.earned.append(own)
            self.last_action = self._simulation.ticks
        elif self.earned:
            self.earned[-1] += seat.score - score
        return result


def _run_directly(setup: Setup, discount: float, alive: Callable[[], None]) -> Trial:
    started, agent = time.process_time(), setup.experiment.agents[0]
    function = load_agent(agent.use or "", agent.params, setup.base)
    journal: list[Line] = []
    checked = CheckedSetup(setup)
    with closing(armed_simulation(checked, setup.experiment.seed, journal)) as simulation:
        env = _Ledger(simulation, alive)
        run_agent(function, env, copy.deepcopy(agent.params))
    scores = payoffs(
        np.asarray(env.earned), env.last_action * checked.dt, simulation.time, discount
    )
    figures = simulation.ticks, simulation.time, time.process_time() - started
    episodes, events = _episodes_and_events(journal)
    return Trial(episodes, events, {agent.name: scores}, *figures)
