"""A world of several agents in the caller's own process, as a PettingZoo ParallelEnv."""

import time
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv

from model_node.env import (
    armed_simulation,
    check_render_mode,
    given_state,
    local_clock,
    next_episode,
    picture,
)
from model_node.simulation.action_queue import ActionQueue
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.layout import seat_spec
from model_node.simulation.observation import observe, own_info
from model_node.simulation.simulation import agent_seed
from sage_core.agent_messages import OBSERVATION_AGE
from sage_core.errors import InputError, suggestion
from sage_core.journal import TERMINATED, TRUNCATED
from sage_core.seat_env import action_values, seat_spaces
from sage_core.thread_watch import ThreadWatch

ByAgent = dict[str, Any]


class TeamEnv(ParallelEnv):  # type: ignore[misc]
    """Every learner's seat in one environment. One given no action, or a bad one, holds its last.

    On the charged clock a step lasts until somebody's action takes effect. The others are still
    `thinking`, as their `info` says, and the actions given for them meanwhile are not used.
    """

    metadata = {"name": "sage_sim", "render_modes": ["rgb_array"]}

    def __init__(self, checked: CheckedSetup, render_mode: str | None = None) -> None:
        self.render_mode = check_render_mode(render_mode)
        self._simulation = armed_simulation(checked, checked.world_seed)
        self._queues: dict[str, ActionQueue] = {}
        self._observed_at = 0.0
        self._threads = ThreadWatch() if local_clock(checked) == "charged" else None
        seats = [seat for seat in self._simulation.seats if not checked.agents[seat.number].teaches]
        self._numbers = {seat.name: seat.number for seat in seats}
        self._specs = {seat.name: seat_spec(checked, seat, everything=True) for seat in seats}
        self.possible_agents = list(self._numbers)
        self.agents: list[str] = []
        pairs = {name: seat_spaces(spec) for name, spec in self._specs.items()}
        self.observation_spaces = {name: pair[0] for name, pair in pairs.items()}
        self.action_spaces = {name: pair[1] for name, pair in pairs.items()}
        for seat in seats:
            self.action_spaces[seat.name].seed(agent_seed(checked.experiment.seed, seat.number))
        self.state_names = list(checked.laws.public_index)
        self.state_space = spaces.Box(-np.inf, np.inf, (len(self.state_names),), np.float64)

    @property
    def observation_names(self) -> dict[str, list[str]]:
        return {name: [each.name for each in spec.sensors] for name, spec in self._specs.items()}

    @property
    def true_state(self) -> dict[str, float]:
        return self._simulation.world.true_state()

    def state(self) -> Any:
        """For a central critic: the true values of `state_names`. One that is gone reads 0."""
        values = self.true_state
        return np.nan_to_num([values.get(name, 0.0) for name in self.state_names])

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            last = self._simulation
            self._simulation = armed_simulation(last.checked, int(seed), engines=last.engines)
        simulation = self._simulation
        next_episode(simulation, given_state(options or {}))
        self.agents = self.possible_agents[:]
        mode, seats = local_clock(simulation.checked), simulation.seats
        self._queues = {
            a: ActionQueue(simulation, seats[n], mode) for a, n in self._numbers.items()
        }
        self._observed_at = time.perf_counter()
        return self._observations(), self._infos({}, 0)

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        simulation, queues = self._simulation, self._queues.values()
        if not self.agents:
            if simulation.world.episode < 0:
                raise ResetNeeded("call reset before the first step")
            return {}, {}, {}, {}, {}
        if unknown := actions.keys() - self._numbers.keys():
            name = str(unknown.pop())
            hint = suggestion(name, self._numbers, "The agents are")
            raise InputError(f'there is no agent "{name}". {hint}')
        refusals = self._queue(actions)
        if self._threads:
            self._threads.look()
        rewards, first = dict.fromkeys(self.agents, 0.0), simulation.world.step
        while True:
            for queue in queues:
                queue.deliver()
            ended = simulation.tick()
            for name, number in self._numbers.items():
                rewards[name] += simulation.seats[number].feedback
            if ended or not all(queue.pending for queue in queues):
                break
        terminated = dict.fromkeys(self.agents, bool(ended & TERMINATED))
        truncated = dict.fromkeys(self.agents, bool(ended & TRUNCATED))
        if ended:
            self.agents = []
            for queue in queues:
                queue.clear()
        infos = self._infos(refusals, simulation.world.step - first - 1)
        self._observed_at = time.perf_counter()
        return self._observations(), rewards, terminated, truncated, infos

    def render(self) -> Any:
        return picture(self._simulation.world) if self.render_mode else None

    def close(self) -> None:
        self._simulation.close()

    def _queue(self, actions: ByAgent) -> dict[str, str]:
        """Returns the refusals. The actions came together, so each took the whole time."""
        speed = self._simulation.checked.experiment.clock.speed
        measured, refusals = (time.perf_counter() - self._observed_at) * speed, {}
        for name, queue in self._queues.items():
            if name in actions and not queue.pending:
                native = self._simulation.seats[self._numbers[name]].slots.native
                action, refusal = actions[name], None
                try:
                    values = action_values(self._specs[name].actuators, action, native)
                except ValueError as error:
                    values, refusal = {}, str(error)
                form = action if native else None
                if refusal := queue.put(values, measured, refusal=refusal, form=form):
                    refusals[name] = refusal
        return refusals

    def _observations(self) -> ByAgent:
        simulation = self._simulation
        return {name: observe(simulation, simulation.seats[n]) for name, n in self._numbers.items()}

    def _infos(self, refusals: dict[str, str], skipped: int) -> ByAgent:
        simulation, infos = self._simulation, {}
        for name, number in self._numbers.items():
            seat = simulation.seats[number]
            info: dict[str, Any] = {"tick": simulation.world.step, "skipped": skipped}
            if self._specs[name].told_age:
                info[OBSERVATION_AGE] = seat.age
            info |= own_info(simulation, seat)
            if self._queues[name].pending:
                info["thinking"] = True
            if seat.news:
                info["news"] = tuple(seat.news)
                seat.news.clear()
            if name in refusals:
                info["refused"] = refusals[name]
            infos[name] = info
        return infos
