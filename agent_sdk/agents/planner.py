"""A privileged agent that learns nothing, and searches a copy of the world."""

import heapq
import math
import random
import statistics
from collections import Counter, deque
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import gymnasium

from agent_sdk.agents.action_set import finite_actions
from agent_sdk.agents.settings import check_range, seed_of
from sage_core.errors import InputError
from sage_core.seat_env import SeatEnv
from sage_core.world_copy import WorldCopy


def plan(
    env: gymnasium.Env[Any, Any],
    budget: int = 1000,
    goal: float | None = None,
    gamma: float = 0.99,
    repeat: int = 1,
    levels: int = 3,
) -> None:
    """Search for up to `budget` steps, and take the first action of the best plan found.

    A plan holds each action for `repeat` ticks, and is worth its return, discounted by `gamma` a
    tick. The first plan whose plain return reaches `goal` ends the search, and is followed for as
    long as the world does what the copy did. It does not allow for the time that it thinks.
    """
    check_range("budget", budget, 1, 10_000_000)
    check_range("gamma", gamma, 0.0, 1.0)
    check_range("repeat", repeat, 1, budget)
    if goal is not None:
        check_range("goal", goal)
    actions = finite_actions(env.action_space, levels)
    least = len(actions) * repeat
    if budget < least:
        raise InputError(f"budget must be at least {least}, to try each action once, not {budget}")
    seat = env.unwrapped
    if not isinstance(seat, SeatEnv):
        raise InputError("the planner needs a world of sage-sim, which it can copy")
    search = Search(actions, budget, goal, gamma, repeat, random.Random(seed_of(env)))
    while True:
        env.reset()
        ahead: deque[Move] = deque()
        is_over = False
        while not is_over:
            world = seat.copy_world()
            if not ahead or ahead[0].expected != world.key:
                ahead = deque(search.moves(world))
            action = ahead.popleft().action
            _, _, terminated, truncated, _ = env.step(action)
            is_over = terminated or truncated


class Move(NamedTuple):
    """One tick's action, and the state that it is meant for."""

    expected: Hashable
    action: Any


class _Node(NamedTuple):
    parent: "_Node | None"
    moves: Sequence[Move]
    ticks: int
    earned: float
    discounted: float
    terminated: bool = False
    truncated: bool = False


class Search:
    """Breadth-first search that puts off a state that it has met before with as high a return.

    Such a state is not dropped: the time, a delayed action or an engine may still tell it apart.
    """

    def __init__(
        self,
        actions: Sequence[Any],
        budget: int,
        goal: float | None,
        gamma: float,
        repeat: int,
        chance: random.Random,
    ) -> None:
        self._actions, self._budget, self._goal = list(actions), budget, goal
        self._gamma, self._repeat, self._chance = gamma, repeat, chance

    def moves(self, world: WorldCopy) -> list[Move]:
        """All of a plan that reaches the goal, or else the best plan's first action."""
        self._chance.shuffle(self._actions)  # This breaks ties.
        met, highest = Counter([world.key]), {world.key: 0.0}
        waiting = [(0, 0, 0, _Node(None, (), 0, 0.0, 0.0), world.save())]
        leaves: list[_Node] = []
        tried, rewards = 0, list[float]()
        while waiting and (tried + len(self._actions)) * self._repeat <= self._budget:
            *_, parent, saved = heapq.heappop(waiting)
            for action in self._actions:
                world.restore(saved)
                node = self._child(world, parent, action)
                tried += 1
                rewards.append((node.earned - parent.earned) / len(node.moves))
                if self._goal is not None and node.earned >= self._goal:
                    return _path(node)
                if node.terminated or node.truncated:
                    leaves.append(node)
                    continue
                key = world.key
                if node.discounted > highest.get(key, -math.inf):
                    met[key], highest[key] = 0, node.discounted
                heapq.heappush(waiting, (met[key], node.ticks, tried, node, world.save()))
                met[key] += 1
        leaves += [node for *_, node, _ in waiting]
        return _path(self._best(leaves, statistics.median(rewards)))[: self._repeat]

    def _best(self, leaves: Sequence[_Node], usual_reward: float) -> _Node:
        """Short plans are filled up with the usual reward. Of equals, the longest is taken."""
        horizon = max(node.ticks for node in leaves) + 1
        rest = [0.0] * (horizon + 1)
        for tick in reversed(range(horizon)):
            rest[tick] = rest[tick + 1] + usual_reward * self._gamma**tick

        def worth(node: _Node) -> tuple[float, int]:
            value = node.discounted + (0.0 if node.terminated else rest[node.ticks])
            return float(f"{value:.12g}"), node.ticks  # Equal sums may differ in their last bits.

        return max(leaves, key=worth)

    def _child(self, world: WorldCopy, parent: _Node, action: Any) -> _Node:
        _, _, ticks, earned, discounted, terminated, truncated = parent
        moves: list[Move] = []
        while len(moves) < self._repeat and not (terminated or truncated):
            moves.append(Move(world.key, action))
            reward, terminated, truncated = world.step(action)
            earned, discounted = earned + reward, discounted + self._gamma**ticks * reward
            ticks += 1
        return _Node(parent, moves, ticks, earned, discounted, terminated, truncated)


def _path(last: _Node) -> list[Move]:
    moves: list[Move] = []
    node: _Node | None = last
    while node:
        moves += reversed(node.moves)
        node = node.parent
    return moves[::-1]
