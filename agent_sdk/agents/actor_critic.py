"""An actor-critic: a softmax policy and a value function, both linear in fixed random features.

Acting costs two small matrix products. Learning happens once a batch, from generalised advantage
estimates (Schulman and others, 2016). Each step is preconditioned by the features' recent
covariance, so that a batch moves the outputs by about the same amount in any task.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from agent_sdk.agents.action_set import finite_actions, softmax_choice
from agent_sdk.agents.experience import play
from agent_sdk.agents.senses import Scaler, Senses
from agent_sdk.agents.settings import check_range, check_shares, seed_of
from sage_core.native_spaces import Span

# The share of the covariance, and of the advantages' mean square, that survives a batch.
MEMORY = 0.97
RIDGE = 0.1
# The random features' typical frequency, in radians a half span.
SPREAD = 2.5


def train(
    env: gymnasium.Env,
    actor_rate: float = 0.8,
    critic_rate: float = 0.8,
    gamma: float = 0.99,
    trace: float = 0.85,
    softening: float = 0.02,
    features: int = 40,
    batch: int = 32,
    levels: int = 3,
) -> None:
    """Learn after every `batch` decisions, on the sensors and `features` random sines of them.

    `trace` is the λ of the advantages. `softening` pulls the policy towards uniform: it is never
    so sure of an action that it could not find out that the world has changed.
    """
    check_range("actor_rate", actor_rate, 0.0)
    check_range("critic_rate", critic_rate, 0.0)
    check_shares(gamma=gamma, trace=trace, softening=softening)
    check_range("features", features, 0)
    check_range("batch", batch, 1)
    senses = Senses(env)
    actions = finite_actions(env.action_space, levels)
    seed = seed_of(env)
    fourier = FourierFeatures(senses.spans, features, batch + 2, np.random.default_rng(seed))
    rates = Rates(actor_rate, critic_rate, trace, softening, batch)
    play(env, ActorCritic(fourier, len(actions), rates, seed), senses, actions, gamma)


@dataclass(frozen=True)
class Rates:
    """The settings that `train` describes."""

    actor: float
    critic: float
    trace: float
    softening: float
    batch: int


class FourierFeatures:
    """The features of the current batch's observations, all sines of the scaled sensors.

    One is constant, one a sensor is slow enough to be nearly linear, and the rest are random
    Fourier features (Rahimi and Recht, 2007).
    """

    def __init__(
        self, spans: Sequence[Span | None], count: int, rows: int, rng: np.random.Generator
    ) -> None:
        slots = len(spans)
        self.size = 1 + slots + count
        # How hard each feature's weight is held back: the random ones share one budget.
        self.stiffness = np.concatenate([[1.0], np.full(slots, 0.25), np.full(count, count / 4)])
        drawn = rng.normal(0, SPREAD / math.sqrt(slots), (count, slots))
        self._frequencies = np.vstack([np.zeros(slots), np.eye(slots) / 2, drawn])
        phases = rng.uniform(0, 2 * math.pi, count)
        self._phases = np.concatenate([[math.pi / 2], np.zeros(slots), phases])
        self._scaler = Scaler(spans)
        self._projection = self._project()
        # Each observation is followed by a 1, so that one product scales, mixes and shifts it.
        self._vectors = np.ones((rows, slots + 1))
        self._features = np.zeros((rows, self.size))
        self._rows = list(zip(self._vectors[:, :-1], self._vectors, self._features, strict=True))
        self.count = 0

    def add(self, vector: np.ndarray) -> np.ndarray:
        slots, padded, features = self._rows[self.count]
        self.count += 1
        slots[:] = vector
        return np.sin(self._projection.dot(padded), features)

    @property
    def newest(self) -> np.ndarray:
        return self._rows[self.count - 1][2]

    def take(self) -> np.ndarray:
        """End the batch. Its features, one row an observation, are valid until the next `add`."""
        count, self.count = self.count, 0
        if self._scaler.widen(self._vectors[:count, :-1]):
            self._projection = self._project()
        return self._features[:count]

    def _project(self) -> np.ndarray:
        mixing = self._frequencies * self._scaler.gain
        return np.column_stack([mixing, self._phases - mixing @ self._scaler.centre])


class ActorCritic:
    """The two sets of weights, and the batch that they will next learn from."""

    def __init__(self, fourier: FourierFeatures, choices: int, rates: Rates, seed: int) -> None:
        self._fourier = fourier
        self._rates = rates
        self._draw = random.Random(seed).random
        self._actor = np.zeros((choices, fourier.size))
        self._critic = np.zeros(fourier.size)
        self._covariance = np.zeros((fourier.size, fourier.size))
        self._ridge = np.diag(RIDGE * fourier.stiffness)
        self._mean_square = self._batches = 0.0
        self._choices: list[int] = []
        # Reward and discount; None between an episode's last observation and the next one's first.
        self._outcomes: list[tuple[float, float] | None] = []

    def begin(self, vector: np.ndarray) -> int:
        if self._fourier.count:
            self._choices.append(0)
            self._outcomes.append(None)
        return self._choose(self._fourier.add(vector))

    def advance(self, reward: float, discount: float, vector: np.ndarray, last: bool) -> int:
        self._outcomes.append((reward, discount))
        features = self._fourier.add(vector)
        if self._fourier.count > self._rates.batch:
            self._learn(self._fourier.take())
            self._choices, self._outcomes = [], []
            if not last:
                features = self._fourier.add(vector)
        return 0 if last else self._choose(features)

    def internals(self) -> dict[str, Any]:
        features = self._fourier.newest
        return {"value": float(self._critic.dot(features)), "embedding": features}

    def _choose(self, features: np.ndarray) -> int:
        choice = softmax_choice(self._actor.dot(features).tolist(), self._draw())
        self._choices.append(choice)
        return choice

    def _learn(self, features: np.ndarray) -> None:
        rates = self._rates
        advantages = self._advantages(features.dot(self._critic).tolist())
        features, count = features[:-1], len(advantages)
        self._batches = MEMORY * self._batches + 1
        mean_square = advantages.dot(advantages) / count
        self._mean_square += (mean_square - self._mean_square) / self._batches
        normalised = advantages / (math.sqrt(self._mean_square) or 1.0)

        logits = features.dot(self._actor.T)
        slope = np.exp(logits - logits.max(axis=1, keepdims=True))
        slope /= -slope.sum(axis=1, keepdims=True)
        slope[np.arange(count), self._choices] += 1
        # The pull grows with a logit's square, but never takes more than half of it at once.
        pull = logits * np.minimum(rates.softening * np.abs(logits), 0.5)
        targets = np.column_stack([advantages, slope * normalised[:, None] - pull])

        averaging = features.T / count
        fresh = averaging.dot(features)
        self._covariance += (fresh - self._covariance) / self._batches
        # Counting the batch's own covariance again keeps the critic from overshooting its targets.
        metric = self._covariance + rates.critic * fresh + self._ridge
        step = np.linalg.solve(metric, averaging.dot(targets))
        self._critic += rates.critic * step[:, 0]
        self._actor += rates.actor * step[:, 1:].T

    def _advantages(self, values: list[float]) -> np.ndarray:
        advantages, advantage, trace = [], 0.0, self._rates.trace
        for outcome, value, after in zip(
            reversed(self._outcomes), values[-2::-1], values[:0:-1], strict=True
        ):
            if outcome is None:
                advantage = 0.0
            else:
                reward, discount = outcome
                advantage = reward + discount * (after + trace * advantage) - value
            advantages.append(advantage)
        return np.array(advantages[::-1])
