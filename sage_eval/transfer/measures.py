"""Forward transfer and forgetting, in shares of what the agent learns of a task from scratch.

A task's margin is the agent's last episodes when that task came first, less the random agent's.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sage_core.errors import in_words
from sage_eval.adaptation import WINDOW
from sage_eval.statistics import FEWEST_FOR_A_VERDICT, Estimate, mean_estimate, ratio_terms
from sage_eval.transfer.trials import TaskOrder, TaskSequence, TransferTrials, orders

FEWEST_SEEDS = FEWEST_FOR_A_VERDICT
BySeed = dict[int, float]


@dataclass(frozen=True)
class TransferEffect:
    """Forward transfer or forgetting, for one task in one order.

    The mean of `by_seed` is the effect, and its spread includes the margin's. It is empty where the
    agent did not learn the task from scratch.
    """

    order: TaskOrder
    task: int
    by_seed: BySeed

    @property
    def estimate(self) -> Estimate:
        return _estimate(self.by_seed)


class TransferMeasures:
    """What the trials show.

    `forward`: how much higher a task's mean return is for the tasks before it.
    `forgetting`: how much lower its return is on a revisit than when it was left.
    """

    def __init__(self, trials: TransferTrials) -> None:
        self.trials = trials
        self.forward: list[TransferEffect] = []
        self.forgetting: list[TransferEffect] = []
        tasks = range(len(trials.tasks))
        self.floors = [self._floor(task) for task in tasks]
        self._margins_by_seed = [self._margin(task) for task in tasks]
        self.margins = [_estimate(each) for each in self._margins_by_seed]
        for order in orders(len(trials.tasks)):
            for task in order[1:]:
                self.forward.append(self._effect(order, task, self._gains(order, task)))
            for task in order[:-1]:
                self.forgetting.append(self._effect(order, task, self._losses(order, task)))

    def learned(self, task: int) -> bool:
        return self.margins[task].side() > 0

    def phases(self, order: TaskOrder, task: int) -> dict[int, np.ndarray]:
        """The task's returns in this order, by seed. Its trials differ only after the last task."""
        start = order.index(task) * self.trials.episodes
        found: dict[int, np.ndarray] = {}
        for revisit in order[:-1]:
            found |= self.trials.returns.get(TaskSequence(order, revisit), {})
        return {seed: each[start : start + self.trials.episodes] for seed, each in found.items()}

    def summary(self) -> list[str]:
        name, names = self.trials.agent.label, self.trials.names
        forward, forgetting = overall(self.forward), overall(self.forgetting)
        if all(margin.n < FEWEST_SEEDS for margin in self.margins):
            return [f"Transfer is undecided for {name}: it takes {FEWEST_SEEDS} whole seeds."]
        said = []
        if forward.n >= FEWEST_SEEDS:
            how = ("make no clear difference to", "help", "hinder")[forward.side()]
            said.append(f"Earlier tasks {how} {name}: forward transfer is {forward}.")
        if forgetting.n >= FEWEST_SEEDS:
            how = ("shows no clear forgetting", "forgets", "comes back better")[forgetting.side()]
            said.append(f"After later tasks it {how}: forgetting is {forgetting}.")
        if unlearned := [each for task, each in enumerate(names) if not self.learned(task)]:
            said.append(
                f"From scratch, {name} was not surely better than random on "
                f"{in_words(unlearned, joiner='or')}, so neither measure is defined there."
            )
        return said

    def _scratch(self, task: int, score: Callable[[np.ndarray], float]) -> BySeed:
        by_seed = defaultdict(list)
        for order in orders(len(self.trials.tasks)):
            if order[0] != task:
                continue
            for seed, returns in self.phases(order, task).items():
                by_seed[seed].append(score(returns))
        return {seed: float(np.mean(each)) for seed, each in by_seed.items()}

    def _floor(self, task: int) -> float:
        return mean_estimate(
            [each.mean() for each in self.trials.random.get(task, {}).values()]
        ).value

    def _margin(self, task: int) -> BySeed:
        floors = self.trials.random.get(task, {})
        ends = self._scratch(task, _ending)
        return {s: end - floors[s].mean() for s, end in ends.items() if s in floors}

    def _gains(self, order: TaskOrder, task: int) -> BySeed:
        scratch, later = self._scratch(task, lambda each: each.mean()), self.phases(order, task)
        return {seed: later[seed].mean() - scratch[seed] for seed in later if seed in scratch}

    def _losses(self, order: TaskOrder, task: int) -> BySeed:
        left = (order.index(task) + 1) * self.trials.episodes
        runs = self.trials.returns.get(TaskSequence(order, task), {})
        return {seed: _ending(each[:left]) - _ending(each) for seed, each in runs.items()}

    def _effect(self, order: TaskOrder, task: int, differences: BySeed) -> TransferEffect:
        margins = self._margins_by_seed[task]
        seeds = sorted(differences.keys() & margins.keys())
        if not self.learned(task) or not mean_estimate([margins[s] for s in seeds]).value > 0:
            return TransferEffect(order, task, {})
        terms = ratio_terms([differences[s] for s in seeds], [margins[s] for s in seeds])
        return TransferEffect(order, task, dict(zip(seeds, terms.tolist(), strict=True)))


def overall(effects: list[TransferEffect]) -> Estimate:
    """Averaged within each seed first, since a seed's trials share their luck."""
    defined = [effect.by_seed for effect in effects if effect.by_seed]
    seeds = set.intersection(*map(set, defined)) if defined else set()
    return _estimate({seed: float(np.mean([each[seed] for each in defined])) for seed in seeds})


def _ending(returns: np.ndarray) -> float:
    return float(returns[-WINDOW:].mean())


def _estimate(by_seed: BySeed) -> Estimate:
    if len(by_seed) < FEWEST_SEEDS:
        return Estimate(math.nan, math.nan, math.nan, len(by_seed))
    return mean_estimate([by_seed[seed] for seed in sorted(by_seed)])
