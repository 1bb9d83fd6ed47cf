"""Advantage actor-critic (Mnih and others, 2016), with one worker and two small networks."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from agent_sdk.agents.action_set import finite_actions, softmax_choice
from agent_sdk.agents.experience import play
from agent_sdk.agents.network import Network
from agent_sdk.agents.senses import Scaler, Senses
from agent_sdk.agents.settings import check_layers, check_range, check_shares, seed_of


def train(
    env: gymnasium.Env,
    actor_rate: float = 0.005,
    critic_rate: float = 0.02,
    gamma: float = 0.99,
    entropy: float = 0.01,
    hidden: Sequence[int] = (64,),
    batch: int = 32,
    scale: bool = False,
    levels: int = 3,
) -> None:
    """Learn a softmax policy and a value function, each with a network of `hidden` layers.

    Both take one Adam step after `batch` decisions, or at the episode's end, towards the returns
    of those decisions. `entropy` is the weight of the bonus for an undecided policy. With `scale`
    the sensors are scaled by their ranges; without it the networks get them as they are.
    """
    check_shares(actor_rate=actor_rate, critic_rate=critic_rate, gamma=gamma)
    check_range("entropy", entropy, 0.0)
    check_range("batch", batch, 1)
    check_layers(hidden)
    senses = Senses(env)
    actions = finite_actions(env.action_space, levels)
    settings = Settings(actor_rate, critic_rate, entropy, batch)
    sizes = (senses.size, *hidden, len(actions))
    learner = NeuralActorCritic(senses.scaler(scale), sizes, settings, seed_of(env))
    play(env, learner, senses, actions, gamma)


@dataclass(frozen=True)
class Settings:
    """The settings that `train` describes."""

    actor_rate: float
    critic_rate: float
    entropy: float
    batch: int


class NeuralActorCritic:
    """The two networks, and the decisions that they will next learn from."""

    def __init__(self, scaler: Scaler, sizes: Sequence[int], settings: Settings, seed: int) -> None:
        self._scaler = scaler
        self._settings = settings
        rng = np.random.default_rng(seed)
        self._draw = random.Random(seed).random
        self._actor, self._critic = Network(sizes, rng), Network((*sizes[:-1], 1), rng)
        self._vectors = np.zeros((settings.batch + 1, sizes[0]), np.float32)
        self._choices: list[int] = []
        self._outcomes: list[tuple[float, float]] = []
        self._largest_reward = 0.0

    def begin(self, vector: np.ndarray) -> int:
        self._vectors[0] = vector
        return self._choose()

    def advance(self, reward: float, discount: float, vector: np.ndarray, last: bool) -> int:
        self._outcomes.append((reward, discount))
        self._largest_reward = max(self._largest_reward, abs(reward))
        self._vectors[len(self._outcomes)] = vector
        if last or len(self._outcomes) == self._settings.batch:
            self._learn()
            self._choices, self._outcomes = [], []
            self._vectors[0] = vector
        return 0 if last else self._choose()

    def internals(self) -> dict[str, Any]:
        value = float(self._critic(self._scaler(self._vectors[len(self._outcomes)]))[0])
        unit = self._largest_reward or 1.0
        return {"value": value * unit, "embedding": self._critic.last_layer}

    def _choose(self) -> int:
        logits = self._actor(self._scaler(self._vectors[len(self._choices)])).tolist()
        self._choices.append(softmax_choice(logits, self._draw()))
        return self._choices[-1]

    def _learn(self) -> None:
        settings, count = self._settings, len(self._outcomes)
        vectors = self._vectors[: count + 1]
        self._scaler.widen(vectors)
        inputs = self._scaler(vectors)
        values = self._critic(inputs)
        # Rewards are counted in units of the largest, so that their own unit does not matter.
        unit, gain, gains = self._largest_reward or 1.0, float(values[count, 0]), []
        for reward, discount in reversed(self._outcomes):
            gain = reward / unit + discount * gain
            gains.append(gain)
        advantages = np.array(gains[::-1], np.float32)[:, None] - values[:count]
        self._critic.descend(-advantages, settings.critic_rate)

        logits = self._actor(inputs[:count])
        logits -= logits.max(axis=1, keepdims=True)
        logs = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        chances = np.exp(logs)
        entropy = -(chances * logs).sum(axis=1, keepdims=True)
        slope = chances * (advantages + settings.entropy * (logs + entropy))
        slope[np.arange(count), self._choices] -= advantages[:, 0]
        self._actor.descend(slope, settings.actor_rate)
