"""A world of several agents in the caller's own process, as a PettingZoo ParallelEnv."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv

from model_node.env import (
    armed_simulation,
    check_render_mode,
    given_state,
    observe,
    picture,
    true_state,
)
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.layout import public_names, seat_spec
from sage_core.errors import InputError, RunOver, suggestion
from sage_core.journal import TERMINATED, TRUNCATED
from sage_core.seat_env import action_space, action_values, observation_space

ByAgent = dict[str, Any]


class TeamEnv(ParallelEnv):  # type: ignore[misc]
    """Always in lockstep. An agent that is given no action, or a bad one, holds its last."""

    metadata = {"name": "sage_sim", "render_modes": ["rgb_array"]}

    def __init__(self, checked: CheckedSetup, render_mode: str | None = None) -> None:
        self.render_mode = check_render_mode(render_mode)
        self._simulation = armed_simulation(checked, checked.experiment.seed)
        seats = [seat for seat in self._simulation.seats if not checked.agents[seat.number].teaches]
        self._numbers = {seat.name: seat.number for seat in seats}
        self._specs = {seat.name: seat_spec(checked, seat, everything=True) for seat in seats}
        self.possible_agents = list(self._numbers)
        self.agents: list[str] = []
        self.observation_spaces = {n: observation_space(spec) for n, spec in self._specs.items()}
        self.action_spaces = {n: action_space(spec.actuators) for n, spec in self._specs.items()}
        for seat in seats:
            self.action_spaces[seat.name].seed(self._simulation.agent_seed(seat.number))
        self.state_names = public_names(checked.laws)
        self.state_space = spaces.Box(-np.inf, np.inf, (len(self.state_names),), np.float64)

    @property
    def observation_names(self) -> dict[str, list[str]]:
        return {name: [each.name for each in spec.sensors] for name, spec in self._specs.items()}

    @property
    def true_state(self) -> dict[str, float]:
        return true_state(self._simulation.world)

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
            self._simulation = armed_simulation(self._simulation.checked, int(seed))
        simulation = self._simulation
        if simulation.world.running:
            simulation.abandon_episode()
        if simulation.over:
            raise RunOver(simulation.over)
        simulation.begin_episode(given_state(options or {}))
        self.agents = self.possible_agents[:]
        return self._observations(), self._infos({})

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        simulation, refusals = self._simulation, {}
        if not self.agents:
            if simulation.world.episode < 0:
                raise ResetNeeded("call reset before the first step")
            return {}, {}, {}, {}, {}
        for name in actions.keys() - self._numbers.keys():
            hint = suggestion(str(name), self._numbers, "The agents are")
            raise InputError(f'there is no agent "{name}". {hint}')
        for name in filter(actions.__contains__, self.agents):
            seat = simulation.seats[self._numbers[name]]
            try:
                values = action_values(self._specs[name].actuators, actions[name])
                refusal = seat.refusal(values)
            except ValueError as error:
                refusal = str(error)
            if refusal:
                refusals[name] = refusal
            else:
                simulation.act(seat, values, simulation.checked.agents[seat.number].think or 0.0)
        ended = simulation.tick()
        rewards = {name: simulation.seats[n].feedback for name, n in self._numbers.items()}
        terminated = dict.fromkeys(self.agents, bool(ended & TERMINATED))
        truncated = dict.fromkeys(self.agents, bool(ended & TRUNCATED))
        self.agents = [] if ended else self.agents
        return self._observations(), rewards, terminated, truncated, self._infos(refusals)

    def render(self) -> Any:
        return picture(self._simulation.world) if self.render_mode else None

    def close(self) -> None:
        self._simulation.checked.close()

    def _observations(self) -> ByAgent:
        return {name: observe(self._simulation.seats[n]) for name, n in self._numbers.items()}

    def _infos(self, refusals: dict[str, str]) -> ByAgent:
        infos: ByAgent = {}
        for name, seat in self._numbers.items():
            news = self._simulation.seats[seat].news
            infos[name] = {"tick": self._simulation.world.step, "skipped": 0}
            infos[name] |= {"news": tuple(news)} if news else {}
            infos[name] |= {"refused": refusals[name]} if name in refusals else {}
            news.clear()
        return infos
