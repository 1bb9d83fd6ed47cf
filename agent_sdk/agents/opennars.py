"""OpenNARS for Applications (Hammer and Lofthouse, 2020) as an agent.

Each decision is a short exchange in Narsese: whether the goal `G` was just met, the binned state
as one event, and the wish `G!`. The reasoner may answer by executing an operation.
"""

import contextlib
import random
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from agent_sdk.agents.action_set import finite_actions
from agent_sdk.agents.experience import play
from agent_sdk.agents.reasoner import MOST_OPERATIONS, Reasoner
from agent_sdk.agents.senses import Senses, cell_of
from agent_sdk.agents.settings import check_flag, check_range, seed_of
from sage_core.errors import InputError

MOST_STATES = 60_000


def train(
    env: gymnasium.Env,
    bins: int | Mapping[str, int] = 2,
    goal: Mapping[str, Sequence[float]] | None = None,
    babbling: float = 0.0,
    cycles: int = 0,
    levels: int = 3,
    reduce: Mapping[str, float] | None = None,
    failures: bool = False,
) -> None:
    """Let the reasoner pursue a goal event, seeing each sensor in `bins` bins.

    `bins` may map sensors to their own counts, and then the others are not shown. The goal is met
    when every sensor in `goal` is within its [low, high]. With `reduce` instead, a weight for each
    of some sensors, it is met when their weighted sum has moved nearer to 0. With neither, it is
    met when the reward is positive. With `failures` the reasoner is also told when the goal was not
    met, and an episode's termination never meets it.

    The reasoner gets `cycles` extra inference steps a decision. It cannot be seeded, so its own
    motor babbling is off, and the agent babbles for it: whenever it decides nothing, and otherwise
    with chance `babbling`.
    """
    check_range("babbling", babbling, 0.0, 1.0)
    check_range("cycles", cycles, 0)
    check_flag("failures", failures)
    senses = Senses(env)
    actions = finite_actions(env.action_space, levels)
    if len(actions) > MOST_OPERATIONS:
        raise InputError(f"ona takes at most {MOST_OPERATIONS} actions, not {len(actions)}")
    events = Events(senses, bins, goal, reduce)
    with contextlib.closing(Reasoner(len(actions))) as reasoner:
        learner = Narsese(reasoner, events, babbling, cycles, failures, seed_of(env))
        play(env, learner, senses, actions, gamma=1.0)


class Events:
    """An encoder of observations as the state event and the goal event."""

    def __init__(
        self,
        senses: Senses,
        bins: int | Mapping[str, int],
        goal: Mapping[str, Sequence[float]] | None,
        reduce: Mapping[str, float] | None,
    ) -> None:
        if goal is not None and reduce is not None:
            raise InputError("ona has one goal: give `goal` or `reduce`, not both")
        counts = bins if isinstance(bins, Mapping) else dict.fromkeys(senses.names, bins)
        for count in counts.values():
            check_range("bins", count, 1)
        shown = zip(senses.slots(list(counts)), counts.values(), strict=True)
        self._shown = [(slot, senses.spans[slot], count) for slot, count in shown]
        self._region = [] if goal is None else _region(senses, goal)
        self._weights = [] if reduce is None else _weights(senses, reduce)
        self._atoms: dict[tuple[complex, ...], str] = {}

    def state(self, values: list[float]) -> str:
        cell = tuple(cell_of(values[slot], span, count) for slot, span, count in self._shown)
        if len(self._atoms) >= MOST_STATES:
            raise InputError(f"ona can name at most {MOST_STATES} states; give it fewer `bins`")
        # Numbering the states keeps their names within the reasoner's 32 characters.
        return self._atoms.setdefault(cell, f"s{len(self._atoms)}")

    def goal_met(self, before: list[float], values: list[float], reward: float) -> bool:
        if self._weights:
            return self._distance(values) < self._distance(before)
        if self._region:
            return all(low <= values[slot] <= high for slot, low, high in self._region)
        return reward > 0

    def _distance(self, values: list[float]) -> float:
        return abs(sum(weight * values[slot] for slot, weight in self._weights))


def _weights(senses: Senses, reduce: Mapping[str, float]) -> list[tuple[int, float]]:
    if not isinstance(reduce, Mapping) or not reduce:
        raise InputError(f"reduce must map sensors to weights, not {reduce!r}")
    for name, weight in reduce.items():
        check_range(f"the weight of {name} in reduce", weight)
    return list(zip(senses.slots(list(reduce)), reduce.values(), strict=True))


def _region(senses: Senses, goal: Mapping[str, Sequence[float]]) -> list[tuple[int, float, float]]:
    if not isinstance(goal, Mapping) or not all(
        isinstance(span, (list, tuple)) and len(span) == 2 for span in goal.values()
    ):
        raise InputError(f"goal must map sensors to [low, high], not {goal!r}")
    for name, (low, high) in goal.items():
        check_range(f"the low end of goal {name}", low)
        check_range(f"the high end of goal {name}", high, float(low))
    slots = senses.slots(list(goal))
    return [(slot, low, high) for slot, (low, high) in zip(slots, goal.values(), strict=True)]


class Narsese:
    """The exchange with the reasoner."""

    def __init__(
        self,
        reasoner: Reasoner,
        events: Events,
        babbling: float,
        cycles: int,
        failures: bool,
        seed: int,
    ) -> None:
        self._reasoner = reasoner
        self._events = events
        self._babbling = babbling
        self._cycles = cycles
        self._failures = failures
        self._values: list[float] = []
        self._random = random.Random(seed)

    def begin(self, vector: np.ndarray) -> int:
        return self._choose(vector.tolist())

    def advance(self, reward: float, discount: float, vector: np.ndarray, last: bool) -> int:
        values = vector.tolist()
        failed = self._failures and discount == 0
        if not failed and self._events.goal_met(self._values, values, reward):
            self._reasoner.tell("G. :|:")
        elif self._failures:
            # A frequency of 0, with the usual confidence.
            self._reasoner.tell("G. :|: {0.0 0.9}")
        return 0 if last else self._choose(values)

    def internals(self) -> dict[str, Any]:
        """The reasoner has neither values nor layers."""
        return {}

    def _choose(self, values: list[float]) -> int:
        reasoner, self._values = self._reasoner, values
        # Without a pause the reasoner credits an outcome to every state of the last few ticks.
        reasoner.pause()
        reasoner.tell(f"{self._events.state(values)}. :|:")
        choice = None
        if self._random.random() >= self._babbling:
            reasoner.tell("G! :|:")
            choice = reasoner.think(self._cycles)
        if choice is None:
            choice = self._random.randrange(reasoner.operations)
            reasoner.tell_done(choice)
        return choice
