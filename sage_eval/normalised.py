"""Put scores from different tasks on one scale.

The three ways are those of Bellemare and others, "The Arcade Learning Environment" (2013). Each
gives the scores that count as 0 and as 1, or None where those would not be in that order.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Scale(NamedTuple):
    """The two scores that count as 0 and as 1."""

    zero: float
    one: float

    def __call__(self, scores: ArrayLike) -> np.ndarray:
        return (np.asarray(scores, dtype=float) - self.zero) / (self.one - self.zero)


def against_human(random_score: float, human_score: float) -> Scale | None:
    """The random agent is 0, and the person is 1."""
    return Scale(random_score, human_score) if human_score > random_score else None


def between(mean_scores: Iterable[float]) -> Scale | None:
    """The worst is 0 and the best is 1: of the baselines, or of all the agents compared."""
    scores = [score for score in mean_scores if math.isfinite(score)]
    return Scale(min(scores), max(scores)) if len(set(scores)) > 1 else None
