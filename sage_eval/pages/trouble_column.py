"""The column that puts trouble beside a table's scores."""

from collections.abc import Sequence

from sage_core.trouble import Trouble
from sage_eval.pages.table import Table


def with_trouble_column(table: Table, troubles: Sequence[Trouble]) -> Table:
    """With the trouble of each row in a last column, unless no row had any."""
    if not any(troubles):
        return table
    pairs = zip(table.rows, troubles, strict=True)
    rows = [[*row, ", ".join(trouble.phrases())] for row, trouble in pairs]
    return Table([*table.columns, "trouble"], rows)
