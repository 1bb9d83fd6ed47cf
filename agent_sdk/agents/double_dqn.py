"""Double deep Q-learning (van Hasselt, Guez and Silver, 2016), with multi-step returns."""

import collections
import functools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from agent_sdk.agents.action_set import finite_actions
from agent_sdk.agents.experience import play
from agent_sdk.agents.network import Network
from agent_sdk.agents.senses import Scaler, Senses
from agent_sdk.agents.settings import check_layers, check_range, check_shares, seed_of


def train(
    env: gymnasium.Env,
    learning_rate: float = 0.003,
    gamma: float = 0.99,
    epsilon: float = 0.05,
    explore_for: int = 3000,
    hidden: Sequence[int] = (64,),
    lookahead: int = 8,
    memory: int = 50_000,
    batch: int = 128,
    learn_every: int = 32,
    target_every: int = 5,
    levels: int = 3,
    scale: bool = True,
) -> None:
    """Learn action values with a network of `hidden` layers, from a replay of `memory` decisions.

    Exploration falls from 1 to `epsilon` over the first `explore_for` decisions. A target sums
    `lookahead` rewards before it trusts the network. One `batch` is learned every `learn_every`
    decisions, and the target network is refreshed every `target_every` batches. With `scale` the
    sensors are scaled by their ranges; without it the network gets them as they are.
    """
    check_shares(learning_rate=learning_rate, gamma=gamma, epsilon=epsilon)
    check_layers(hidden)
    schedule = Schedule(explore_for, lookahead, memory, batch, learn_every, target_every)
    for name, count in vars(schedule).items():
        check_range(name, count, 1)
    senses = Senses(env)
    actions = finite_actions(env.action_space, levels)
    sizes = (senses.size, *hidden, len(actions))
    scaler = senses.scaler(scale)
    learner = DoubleDqn(scaler, sizes, schedule, learning_rate, epsilon, seed_of(env))
    play(env, learner, senses, actions, gamma)


# The settings that are usual for small tasks: one-step returns, a short memory, raw sensors.
train_conventional = functools.partial(
    train,
    learning_rate=0.002,
    lookahead=1,
    memory=2000,
    batch=64,
    learn_every=4,
    target_every=25,
    scale=False,
)


@dataclass(frozen=True)
class Schedule:
    """The counts that `train` describes."""

    explore_for: int
    lookahead: int
    memory: int
    batch: int
    learn_every: int
    target_every: int


class ReplayBuffer:
    """A ring of decisions. Observations are kept raw, because their scale can still change."""

    def __init__(self, capacity: int, size: int, lookahead: int) -> None:
        self._lookahead = lookahead
        self._vectors = np.zeros((2, capacity, size), np.float32)
        self._outcomes = np.zeros((capacity, 3), np.float32)
        self._open: collections.deque[tuple[np.ndarray, int, float, float]] = collections.deque()
        self._stored = 0
        self.largest_return = 0.0

    def __len__(self) -> int:
        return min(self._stored, len(self._outcomes))

    def add(
        self, step: tuple[np.ndarray, int, float, float], after: np.ndarray, last: bool
    ) -> None:
        """Take a step: observation, choice, reward, discount. It is kept once its return is in."""
        self._open.append(step)
        while self._open and (last or len(self._open) == self._lookahead):
            gain, weight = 0.0, 1.0
            for _, _, reward, discount in self._open:
                gain += weight * reward
                weight *= discount
            before, choice, _, _ = self._open.popleft()
            slot = self._stored % len(self._outcomes)
            self._vectors[0, slot] = before
            self._vectors[1, slot] = after
            self._outcomes[slot] = choice, gain, weight
            self._stored += 1
            self.largest_return = max(self.largest_return, abs(gain))

    def sample(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The observations before, then those after; and rows of choices, returns and discounts."""
        slots = (rng.random(count) * len(self)).astype(np.intp)
        vectors = self._vectors.take(slots, axis=1).reshape(2 * count, -1)
        return vectors, self._outcomes.take(slots, axis=0).T


class DoubleDqn:
    """The double DQN learner: the online network picks an action, the target one values it."""

    def __init__(
        self,
        scaler: Scaler,
        sizes: Sequence[int],
        schedule: Schedule,
        learning_rate: float,
        epsilon: float,
        seed: int,
    ) -> None:
        self._scaler = scaler
        self._schedule = schedule
        self._learning_rate = learning_rate
        self._epsilon = epsilon
        self._choices = sizes[-1]
        self._rng = np.random.default_rng(seed)
        self._draw = random.Random(seed).random
        self._online, self._target = Network(sizes, self._rng), Network(sizes, self._rng)
        self._target.weights[:] = self._online.weights
        self._replay = ReplayBuffer(schedule.memory, sizes[0], schedule.lookahead)
        self._rows = np.arange(schedule.batch)
        self._vector = np.zeros(sizes[0], np.float32)
        self._choice = self._decisions = self._batches = 0

    def begin(self, vector: np.ndarray) -> int:
        return self._choose(vector.astype(np.float32))

    def advance(self, reward: float, discount: float, vector: np.ndarray, last: bool) -> int:
        after = vector.astype(np.float32)
        self._replay.add((self._vector, self._choice, reward, discount), after, last)
        self._decisions += 1
        schedule = self._schedule
        enough = min(schedule.batch, schedule.memory)
        if self._decisions % schedule.learn_every == 0 and len(self._replay) >= enough:
            self._learn()
        return 0 if last else self._choose(after)

    def internals(self) -> dict[str, Any]:
        best = float(self._online(self._scaler(self._vector)).max())
        return {"value": best * self._unit, "embedding": self._online.last_layer}

    @property
    def _unit(self) -> float:
        """This keeps values near 1, where the network starts, whatever the rewards' own unit."""
        return 10 * self._replay.largest_return or 1.0

    def _choose(self, vector: np.ndarray) -> int:
        if self._draw() < max(self._epsilon, 1 - self._decisions / self._schedule.explore_for):
            choice = int(self._draw() * self._choices)
        else:
            choice = int(self._online(self._scaler(vector)).argmax())
        self._vector, self._choice = vector, choice
        return choice

    def _learn(self) -> None:
        count, rows = self._schedule.batch, self._rows
        vectors, (choices, gains, discounts) = self._replay.sample(count, self._rng)
        self._scaler.widen(vectors)
        inputs = self._scaler(vectors)
        values = self._online(inputs)
        ahead = self._target(inputs[count:])[rows, values[count:].argmax(axis=1)]
        taken = rows, choices.astype(np.intp)
        slope = np.zeros((count, self._choices), np.float32)
        slope[taken] = values[taken] - (gains / self._unit + discounts * ahead)
        self._online.descend(slope, self._learning_rate)
        self._batches += 1
        if self._batches % self._schedule.target_every == 0:
            self._target.weights[:] = self._online.weights
