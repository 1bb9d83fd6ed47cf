"""A table of names, numbers and estimates: for a page, a terminal, Markdown or pandas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sage_eval.statistics import Estimate, rounded

Cell = str | int | float | Estimate | None


@dataclass(frozen=True)
class Table:
    """Rows of cells under named columns."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def records(self) -> list[dict[str, Any]]:
        """For `pandas.DataFrame`. An estimate is its value, with `low` and `high` beside it."""
        records: list[dict[str, Any]] = [{} for _ in self.rows]
        for record, row in zip(records, self.rows, strict=True):
            for name, cell in zip(self.columns, row, strict=True):
                if isinstance(cell, Estimate):
                    record |= {name: cell.value, f"{name} low": cell.low, f"{name} high": cell.high}
                else:
                    record[name] = cell
        return records

    def text(self) -> str:
        return "\n".join("  ".join(line).rstrip() for line in self._aligned())

    def markdown(self) -> str:
        heading, *lines = self._aligned()
        rule = ["-" * len(name) for name in heading]
        return "\n".join(f"| {' | '.join(line)} |" for line in (heading, rule, *lines))

    def _aligned(self) -> list[list[str]]:
        lines = [list(map(cell_text, row)) for row in (self.columns, *self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        return [list(map(str.ljust, line, widths)) for line in lines]


def cell_text(cell: Cell) -> str:
    return "" if cell is None else rounded(cell) if isinstance(cell, float) else str(cell)
