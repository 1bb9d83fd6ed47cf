"""The column that puts trouble beside a table's scores."""

from collections.abc import Sequence

from sage_core.trouble import Trouble
from sage_eval.pages.table import Table


def with_trouble_column(table: Table, troubles: Sequence[Trouble | str]) -> Table:
    """With the trouble of each row in a last column, unless no row had any. Text is kept."""
    if not any(troubles):
        return table
    texts = [each if isinstance(each, str) else ", ".join(each.phrases()) for each in troubles]
    rows = [[*row, text] for row, text in zip(table.rows, texts, strict=True)]
    return Table([*table.columns, "trouble"], rows)
