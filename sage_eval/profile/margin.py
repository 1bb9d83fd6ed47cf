"""Whether an agent learned a clean task, and by how much it then beats random."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sage_eval.profile.breaking_point import Uncertainty
from sage_eval.profile.record import Reference, Sample
from sage_eval.statistics import Estimate, mean_estimate, share_estimate, t_quantile, welch

FEWEST_TRIALS = 4
_TRIALS_TO_GIVE_UP = 8
_SURE = 0.995

Learning = Literal["learned", "never learned", "crashed", "undecided"]


@dataclass(frozen=True)
class Margin:
    """An agent's lead over the random agent on a clean task.

    `clean` and `random` are the mean returns of the trials that finished. In `lead`, and so in
    every share, a trial that crashed counts as a random one.
    """

    verdict: Learning
    clean: Estimate
    random: Estimate
    lead: float = math.nan
    uncertainty: Uncertainty = Uncertainty()

    def share(self, sample: Sample) -> float:
        """How much of the margin a trial kept. Only for an agent that learned."""
        if sample.score is None:
            return 0.0
        return (sample.score - self.random.value) / self.lead

    def shares(self, samples: list[Sample]) -> dict[int, list[float]]:
        by_rung = defaultdict(list)
        for sample in samples:
            by_rung[sample.rung].append(self.share(sample))
        return dict(by_rung)


def margin(reference: Reference) -> Margin:
    """It never learned if its lead is surely less than random's own episodes vary by,
    and no single trial is far above that."""
    floor = [sample.score for sample in reference.random if sample.score is not None]
    finished = [s for s in (*reference.random, *reference.clean) if s.score is not None]
    estimate = share_estimate if all(sample.is_rate for sample in finished) else mean_estimate
    random = estimate(floor)
    scores = [random.value if s.score is None else s.score for s in reference.clean]
    clean = estimate([s.score for s in reference.clean if s.score is not None])
    if len(scores) >= FEWEST_TRIALS and all(s.score is None for s in reference.clean):
        return Margin("crashed", clean, random)
    if min(len(scores), len(floor)) < FEWEST_TRIALS:
        return Margin("undecided", clean, random)
    lead = float(np.mean(scores)) - random.value
    error, freedom = welch(scores, floor)
    if lead > t_quantile(freedom, _SURE) * error + 1e-9 * abs(clean.value):
        spread = float(np.std(scores, ddof=1))
        return Margin("learned", clean, random, lead, Uncertainty(spread / lead, error / lead / 2))
    negligible = np.mean([sample.episode_spread for sample in reference.random])
    negligible = max(negligible, 3 * np.std(floor, ddof=1))
    small = lead + t_quantile(freedom) * error <= negligible
    ever_learned = max(scores) - random.value > 2 * negligible
    given_up = small and not ever_learned and len(scores) >= _TRIALS_TO_GIVE_UP
    return Margin("never learned" if given_up else "undecided", clean, random)
