"""The follower and the oracle of the Λ class. Both map the space as they go."""

import random
from collections.abc import Sequence

import gymnasium

from agent_sdk.agents.action_set import finite_actions
from agent_sdk.agents.senses import Senses
from agent_sdk.agents.settings import seed_of
from sage_core.errors import InputError


def follow(env: gymnasium.Env) -> None:
    """Head for the cell where Good is now, having tried each arrow once to see where it leads."""
    names = Senses(env).names
    needs = "the follower plays lambda, without neutral symbols"
    me, good = _vector(names, "agent", needs), _vector(names, "good", needs)
    graph = _KnownGraph(me.stop - me.start, len(finite_actions(env.action_space)))
    choose = random.Random(seed_of(env)).choice
    while True:
        seen, over = env.reset()[0].tolist(), False
        here = _place(seen[me])
        while not over:
            action = choose(graph.untried(here) or graph.towards(here, _place(seen[good])))
            observation, _, terminated, truncated, info = env.step(action)
            seen, over = observation.tolist(), terminated or truncated
            before, here = here, _place(seen[me])
            if not info.get("skipped"):
                graph.note(before, action, here)


def foresee(env: gymnasium.Env) -> None:
    """Privileged: told where Good and Evil will be, go to Good, or as near as avoids Evil."""
    senses = Senses(env)
    needs = "the oracle plays lambda, with the task parameter privileged: true"
    me, ways = _vector(senses.names, "agent", needs), _vector(senses.names, "leads_to", needs)
    good_slot, evil_slot = senses.slots(["good_next", "evil_next"])
    cells = me.stop - me.start
    graph = _KnownGraph(cells, ways.stop - ways.start)
    choose = random.Random(seed_of(env)).choice
    while True:
        observation, over = env.reset()[0], False
        while not over:
            seen = observation.tolist()
            here, leads = _place(seen[me]), [round(cell) % cells for cell in seen[ways]]
            for action, cell in enumerate(leads):
                graph.note(here, action, cell)
            good, evil = round(seen[good_slot]) % cells, round(seen[evil_slot]) % cells
            action = choose(graph.towards(here, good, avoiding=evil))
            observation, _, terminated, truncated, _ = env.step(action)
            over = terminated or truncated


class _KnownGraph:
    """The arrows that are known so far."""

    def __init__(self, cells: int, actions: int) -> None:
        self._arrows: list[list[int | None]] = [
            [cell, *[None] * (actions - 1)] for cell in range(cells)
        ]
        self._best: dict[tuple[int, int, int], list[int]] = {}

    def note(self, cell: int, action: int, target: int) -> None:
        if self._arrows[cell][action] != target:
            self._arrows[cell][action] = target
            self._best.clear()

    def untried(self, cell: int) -> list[int]:
        arrows = self._arrows[cell]
        return [n for n, target in enumerate(arrows) if target is None] if None in arrows else []

    def towards(self, cell: int, goal: int, avoiding: int = -1) -> list[int]:
        """The actions that end nearest to the goal. An unknown arrow is hoped to lead there."""
        key = cell, goal, avoiding
        if key not in self._best:
            distance = self._distances(goal)
            distance[avoiding] = 2 * len(self._arrows)
            costs = [distance.get(target, len(self._arrows)) for target in self._arrows[cell]]
            self._best[key] = [n for n, cost in enumerate(costs) if cost == min(costs)]
        return self._best[key]

    def _distances(self, goal: int) -> dict[int | None, int]:
        distance: dict[int | None, int] = {goal: 0, None: 0}
        for steps in range(1, len(self._arrows)):
            nearer = [
                cell
                for cell, targets in enumerate(self._arrows)
                if cell not in distance and not distance.keys().isdisjoint(targets)
            ]
            if not nearer:
                break
            distance |= dict.fromkeys(nearer, steps)
        return distance


def _vector(names: Sequence[str], vector: str, needs: str) -> slice:
    slots = [slot for slot, name in enumerate(names) if name.startswith(f"{vector}[")]
    if not slots:
        raise InputError(f'there is no sense "{vector}"; {needs}')
    return slice(slots[0], slots[-1] + 1)


def _place(cells: list[float]) -> int:
    return cells.index(max(cells))
