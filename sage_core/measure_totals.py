"""A measure's mean over episodes, with an interval if it is a rate."""

import math
from collections.abc import Mapping

from msgspec import Struct

from sage_core.journal import EpisodeEnd

NORMAL_QUANTILE = 1.959964


class MeasureTotal(Struct):
    """The sum of one measure over episodes. It is a rate while each value has been 0 or 1."""

    episodes: int = 0
    total: float = 0.0
    is_rate: bool = True

    def add(self, value: float) -> None:
        self.episodes += 1
        self.total += value
        self.is_rate &= value in (0, 1)

    def mean(self) -> "MeasureMean":
        ends = rate_interval(self.total, self.episodes) if self.is_rate else (None, None)
        return MeasureMean(self.total / self.episodes, self.episodes, *ends)


class MeasureMean(Struct, frozen=True):
    """A measure's mean. Only a rate has the ends of a 95% interval."""

    mean: float
    episodes: int
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{self.mean:.4g}"
        # Rounded outwards, so that no interval seems to reach or leave 0 or 1 by rounding.
        low, high = math.floor(1000 * self.low) / 10, math.ceil(1000 * self.high) / 10
        return f"{round(self.mean * self.episodes):,} of {self.episodes:,} [{low:g}%, {high:g}%]"


class MeasureTotals(Struct):
    """A run's measures, over the episodes that count."""

    by_name: dict[str, MeasureTotal] = {}
    last_episode: int = -1

    def add(self, end: EpisodeEnd) -> None:
        """A measure is of the world, so only the first of an episode's rows is taken."""
        if end.counts and end.episode != self.last_episode:
            self.last_episode = end.episode
            for name, value in end.measures.items():
                self.by_name.setdefault(name, MeasureTotal()).add(value)

    def means(self) -> dict[str, MeasureMean]:
        return {name: total.mean() for name, total in self.by_name.items()}


def measures_in_words(means: Mapping[str, MeasureMean]) -> str:
    return "; ".join(f"{name} {mean}" for name, mean in means.items())


def rate_interval(successes: float, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval, with a continuity correction for rates near 0 and 1."""

    def lower_end(count: float) -> float:
        if count <= 0:
            return 0.0
        count, square = count - 0.5, NORMAL_QUANTILE**2
        reach = NORMAL_QUANTILE * math.sqrt(count * (1 - count / trials) + square / 4)
        return (count + square / 2 - reach) / (trials + square)

    return lower_end(successes), 1 - lower_end(trials - successes)
