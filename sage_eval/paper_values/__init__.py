"""Measure the values that the papers report, and set ours beside theirs."""

from collections.abc import Iterator, Sequence

from sage_eval.paper_values import atari, coin, hunter_prey, lambda_class, led
from sage_eval.paper_values.comparison import ComparisonTable, Row
from sage_eval.paper_values.playing import workers

__all__ = ["PARTS", "Row", "ComparisonTable", "reproduce"]

_MEASURES = {
    "led": led.measure,
    "hunter-prey": hunter_prey.measure,
    "lambda": lambda_class.measure,
    "coin": coin.measure,
    "atari": atari.measure,
}
PARTS = tuple(_MEASURES)


def reproduce(
    parts: Sequence[str] = PARTS, quick: bool = False, jobs: int = 1
) -> Iterator[ComparisonTable]:
    """A table for each part, as it is finished. Runs are seeded, so `jobs` changes no figure."""
    with workers(jobs) as map_jobs:
        for part in parts:
            yield _MEASURES[part](map_jobs, quick)
