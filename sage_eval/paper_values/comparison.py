"""Our figures beside a paper's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sage_eval.pages.table import Table
from sage_eval.statistics import Estimate, rounded

# What sums of exact rewards may be off by.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Row:
    """One of our figures, beside the paper's.

    `agrees` is the outcome of `test`, or None where there is no test or it is undecided.
    """

    name: str
    ours: Estimate
    paper: float | str | None = None
    test: str = ""
    agrees: bool | None = None

    def cells(self) -> list[str]:
        paper = self.paper if isinstance(self.paper, str | None) else f"{self.paper:.5g}"
        exact = math.isnan(self.ours.low) or self.ours.high - self.ours.low < _ROUNDING
        ours = rounded(self.ours.value) if exact else str(self.ours)
        verdict = {True: "yes", False: "NO", None: "undecided" if self.test else ""}[self.agrees]
        return [self.name, ours, f"{self.ours.n:,}", paper or "", self.test, verdict]


def in_interval(name: str, ours: Estimate, paper: float, printed_to: float = 0.0) -> Row:
    """`printed_to` is the step to which the paper rounds its figure."""
    slack = printed_to / 2 + _ROUNDING
    low, high = (ours.value, ours.value) if math.isnan(ours.low) else (ours.low, ours.high)
    test = "in our interval" if high - low > _ROUNDING else "equal"
    return Row(name, ours, paper, test, low - slack <= paper <= high + slack)


def within_a_tenth(name: str, ours: Estimate, paper: float) -> Row:
    """Undecided if our interval lies partly within 10% of the paper's figure, and partly not."""
    sides = ours.side(0.9 * paper), ours.side(1.1 * paper)
    agrees = {(1, -1): True, (1, 1): False, (-1, -1): False}.get(sides)
    return Row(name, ours, paper, f"within 10% (is {ours.value / paper - 1:+.0%})", agrees)


def on_side(name: str, ours: Estimate, side: int, claim: str) -> Row:
    """The paper's claim is that the value lies above 0 (`side` 1) or below it (-1)."""
    agrees = ours.side() == side if ours.side() else None
    return Row(name, ours, claim, f"{'above' if side > 0 else 'below'} 0", agrees)


@dataclass(frozen=True)
class ComparisonTable:
    """The rows of one part of `reproduce`.

    `skipped` says why a table has no rows.
    """

    title: str
    rows: Sequence[Row]
    skipped: str | None = None

    def markdown(self) -> str:
        if self.skipped:
            return f"### {self.title}\n\nSkipped: {self.skipped}"
        columns = ["", "Ours [95%]", "n", "Paper", "Test", "Passes"]
        grid = Table(columns, [row.cells() for row in self.rows])
        return f"### {self.title}\n\n{grid.markdown()}"
