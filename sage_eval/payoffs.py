"""Four ways to score a run of fixed length, from the rewards that an agent's actions earned.

They follow Hernández-Orallo, "On evaluating agent performance in a fixed period of time" (2010).
The mean of no rewards is 0.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from sage_core.journal import Acted, Frame, Layout, Line

DISCOUNT = 0.99


class Payoffs(Struct, frozen=True):
    total: float
    average: float
    discounted: float
    diminishing: float


def payoffs(
    rewards: ArrayLike,
    last_action: float,
    duration: float,
    discount: float | Sequence[float] = DISCOUNT,
) -> Payoffs:
    """Score one reward for each action, the last made at `last_action` of a run of `duration`.

    A number for `discount` weighs action i by its i-th power; a sequence is the weights themselves.
    """
    earned = np.asarray(rewards, dtype=float)
    if isinstance(discount, int | float):
        weights = float(discount) ** np.arange(earned.size)
    else:
        weights = np.asarray(discount, dtype=float)[: earned.size]
    discounted = np.average(earned[: weights.size], weights=weights) if weights.any() else 0.0
    return Payoffs(
        total=float(earned.sum()),
        average=_mean(earned),
        discounted=float(discounted),
        diminishing=diminishing_history(earned, last_action, duration),
    )


def diminishing_history(rewards: ArrayLike, last_action: float, duration: float) -> float:
    """The mean of the first rewards: as large a share of them as the share of the time used."""
    earned = np.asarray(rewards, dtype=float)
    share = min(1.0, last_action / duration) if duration > 0 else 0.0
    # Times are sums of dt, so a product that should be whole can fall a hair short of it.
    return _mean(earned[: math.floor(earned.size * share * (1 + 1e-12))])


class RewardLog:
    """One seat's true reward in each tick, and the ticks in which it acted.

    An action earns the reward of every tick until the agent's next one, and counts as made when
    its own tick ends. What is paid before an agent's first action goes to that action.
    """

    def __init__(self) -> None:
        self.acted = False
        self._earned = array("d", [0.0])
        self._last_action: float | None = None

    def add_tick(self, reward: float, time: float) -> None:
        """A tick ends at `time`. Set `acted` first, if an action took effect in it."""
        if self.acted and self._last_action is not None:
            self._earned.append(reward)
        else:
            self._earned[-1] += reward
        if self.acted:
            self.acted, self._last_action = False, time

    def payoffs(self, duration: float, discount: float | Sequence[float] = DISCOUNT) -> Payoffs:
        if self._last_action is None:
            return payoffs((), 0.0, duration, discount)
        return payoffs(self._earned, self._last_action, duration, discount)


class JournalRewards:
    """Each agent's RewardLog, filled from a journal's lines. `duration` is the last one's time."""

    def __init__(self) -> None:
        self.duration = 0.0
        self._names: list[str] = []
        self._logs: defaultdict[int, RewardLog] = defaultdict(RewardLog)

    def add(self, line: Line) -> None:
        self.duration = max(self.duration, line.time)
        if isinstance(line, Layout):
            self._names = [seat.spec.name for seat in line.seats]
        elif isinstance(line, Acted):
            self._logs[line.seat].acted = True
        elif isinstance(line, Frame) and line.step > 0:
            for seat, reward in enumerate(line.rewards):
                self._logs[seat].add_tick(reward, line.time)

    @property
    def by_agent(self) -> dict[str, RewardLog]:
        return {name: self._logs[seat] for seat, name in enumerate(self._names)}


def journal_payoffs(
    lines: Iterable[Line], discount: float | Sequence[float] = DISCOUNT
) -> dict[str, Payoffs]:
    """Score each agent of a run from its journal, such as a recording holds."""
    rewards = JournalRewards()
    for line in lines:
        rewards.add(line)
    return {name: log.payoffs(rewards.duration, discount) for name, log in rewards.by_agent.items()}


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else 0.0
