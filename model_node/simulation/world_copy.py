"""Copies of the world for a privileged agent, and the count of the steps that it takes in them."""

import copy
import zlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from model_node.simulation.simulation import Simulation
from model_node.world.seat import Seat
from model_node.world.world import World
from sage_core.errors import InputError, RunError
from sage_core.journal import TERMINATED, TRUNCATED
from sage_core.seat_env import action_values
from sage_core.streams import stream_key


class WorldCopier:
    """One seat's source of copies. `steps` counts those taken in all of them.

    Where the agent has a thread of its own, the Model calls `hold` with each observation, and the
    agent's copies are made from what is held.
    """

    def __init__(self, simulation: Simulation, seat: Seat) -> None:
        self.steps = 0
        self._simulation, self._seat = simulation, seat
        self._resets_actuators = simulation.checked.experiment.clock.idle == "default"
        self._held: _Moment | None = None
        self._copies = self._charged = 0

    def hold(self) -> None:
        now = self._now()
        self._held = now._replace(world=now.world.fork(0))

    def copy(self) -> "SearchedWorld":
        moment = self._held or self._now()
        if moment.world.episode < 0:
            raise InputError("call reset before copy_world")
        self._copies += 1
        seed = stream_key(self._simulation.seed, f"copy/{self._seat.number}/{self._copies}")
        world = moment.world.fork(seed)
        if self._resets_actuators:
            world.reset_actuators()
        return SearchedWorld(world, self._seat.number, moment.ended, self)

    def take_steps(self) -> int:
        """Those since the last call."""
        before, self._charged = self._charged, self.steps
        return self._charged - before

    def _now(self) -> "_Moment":
        return _Moment(self._simulation.world, self._simulation.ended)


class _Moment(NamedTuple):
    world: World
    ended: int


class SearchedWorld:
    """A copy of the world that an agent steps, as `sage_core.world_copy.WorldCopy` describes."""

    def __init__(self, world: World, seat: int, ended: int, copier: WorldCopier) -> None:
        self._world, self._seat, self._ended = world, world.seats[seat], ended
        self._copier = copier
        laws = world.laws
        self._kept = laws.stored_places
        self._choices: dict[int, dict[str, float]] = {}
        self._meter = laws.meters.get(seat)

    @property
    def state(self) -> dict[str, float]:
        return self._world.true_state()

    @property
    def key(self) -> Hashable:
        state, images = self._world.state, self._world.images
        key = [state[place] for place in self._kept]
        if images:
            drawn = (image for image in images.values() if image is not None)
            key += [zlib.crc32(np.ascontiguousarray(image).data) for image in drawn]
        return tuple(key)

    def step(self, action: Any) -> tuple[float, bool, bool]:
        world, seat, reward = self._world, self._seat, 0.0
        values = self._values(action)
        self._copier.steps += 1
        if not self._ended:
            for name, value in values.items():
                if name in seat.places:
                    world.held[seat.places[name]] = value
            if seat.slots.native and world.engine:
                world.engine.set_action_form(action)
            if self._meter:
                world.charge(seat, 0.0)
            try:
                self._ended = world.tick()
            except RunError:
                self._ended = world.fail_tick()
            reward = seat.reward
        return reward, self._ended & TERMINATED > 0, self._ended >= TRUNCATED

    def save(self) -> Any:
        world = self._world
        moving = world.state[:], world.held[:], world.step, world.position, self._ended
        if not (world.engine or world.action_stages or world.dynamics_stages):
            return moving, None
        stages = copy.deepcopy((world.action_stages, world.dynamics_stages))
        engine = world.engine.snapshot() if world.engine else None
        return moving, (stages, engine, world.passed, dict(world.images))

    def restore(self, saved: Any) -> None:
        world = self._world
        (state, held, world.step, world.position, self._ended), rest = saved
        world.state, world.held = state[:], held[:]
        if rest:
            stages, engine, world.passed, images = rest
            world.action_stages, world.dynamics_stages = copy.deepcopy(stages)
            world.images = dict(images)
            if world.engine:
                world.engine.restore(engine)

    def _values(self, action: Any) -> dict[str, float]:
        is_choice, slots = type(action) is int, self._seat.slots
        if is_choice and action in self._choices:
            return self._choices[action]
        try:
            values = action_values(slots.shown_actuators(False), action, slots.native)
        except ValueError as error:
            raise InputError(f"the copy of the world refuses the action: {error}") from None
        if refusal := self._seat.refusal(values):
            raise InputError(f"the copy of the world refuses the action: {refusal}")
        values = {self._seat.aliases.get(name, name): value for name, value in values.items()}
        if is_choice:
            self._choices[action] = values
        return values
