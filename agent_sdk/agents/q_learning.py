"""Tabular Q-learning (Watkins, 1989)."""

import random
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from agent_sdk.agents.action_set import finite_actions
from agent_sdk.agents.experience import play
from agent_sdk.agents.senses import Senses, cell_of
from agent_sdk.agents.settings import check_range, check_shares, seed_of


def train(
    env: gymnasium.Env,
    learning_rate: float = 0.1,
    gamma: float = 0.9,
    epsilon: float = 0.05,
    initial_value: float = 0.0,
    bins: int = 6,
    sensors: Sequence[str] | None = None,
    levels: int = 3,
) -> None:
    """Learn a table of action values over the `sensors` (all by default), acting ε-greedily.

    A whole number is a state as it stands; any other value falls into one of `bins` bins.
    """
    check_shares(learning_rate=learning_rate, gamma=gamma, epsilon=epsilon)
    check_range("initial_value", initial_value)
    check_range("bins", bins, 1)
    senses = Senses(env)
    actions = finite_actions(env.action_space, levels)
    table = QTable(senses, senses.slots(sensors), bins, [float(initial_value)] * len(actions))
    play(env, QLearner(table, learning_rate, epsilon, seed_of(env)), senses, actions, gamma)


class QTable:
    """A row of action values for each state met so far."""

    def __init__(self, senses: Senses, slots: list[int], bins: int, fresh: list[float]) -> None:
        self._spans = [senses.spans[slot] for slot in slots]
        self._slots = None if slots == list(range(senses.size)) else np.array(slots)
        self._bins = bins
        self._fresh = fresh
        self._rows: dict[tuple[complex, ...], list[float]] = {}

    def row(self, vector: np.ndarray) -> list[float]:
        values = tuple((vector if self._slots is None else vector[self._slots]).tolist())
        # Whole numbers are their own key, so a known discrete state costs one look-up.
        row = self._rows.get(values)
        if row is None:
            state = tuple(
                cell_of(value, span, self._bins)
                for value, span in zip(values, self._spans, strict=True)
            )
            row = self._rows.get(state)
            if row is None:
                row = self._rows[state] = self._fresh.copy()
        return row


class QLearner:
    """Tabular one-step Q-learning, with ties between the best actions broken at random."""

    def __init__(self, table: QTable, learning_rate: float, epsilon: float, seed: int) -> None:
        self._table = table
        self._learning_rate = learning_rate
        self._epsilon = epsilon
        self._draw = random.Random(seed).random
        self._row: list[float] = []
        self._choice = 0

    def begin(self, vector: np.ndarray) -> int:
        return self._choose(self._table.row(vector))

    def advance(self, reward: float, discount: float, vector: np.ndarray, last: bool) -> int:
        row = self._table.row(vector)
        error = reward + discount * max(row) - self._row[self._choice]
        self._row[self._choice] += self._learning_rate * error
        return self._choose(row)

    def internals(self) -> dict[str, Any]:
        return {"value": max(self._row), "action_values": self._row}

    def _choose(self, row: list[float]) -> int:
        best = max(row)
        if self._draw() < self._epsilon:
            choice = int(self._draw() * len(row))
        elif row.count(best) == 1:
            choice = row.index(best)
        else:
            tied = [index for index, value in enumerate(row) if value == best]
            choice = tied[int(self._draw() * len(tied))]
        self._row, self._choice = row, choice
        return choice
