"""Put a study's trouble beside its numbers, so that no table or figure travels without it."""

import itertools

from matplotlib.figure import Figure

from sage_eval.pages.drawing import add_footnote
from sage_eval.pages.table import Table
from sage_eval.pages.trouble_column import with_trouble_column
from sage_eval.report.summary import StudySummary

_ARMS_NAMED = 3


def with_trouble(table: Table, study: StudySummary, reference: str | None = None) -> Table:
    """With a last column for the trouble of the arms behind each row, unless none had any.

    `reference` is a condition that every row is compared with.
    """
    notes = []
    for row in table.rows:
        cells = dict(zip(table.columns, row, strict=True))
        agents = [str(cells[column]) for column in ("agent", "against") if column in cells]
        condition = cells.get("condition")
        conditions = [str(condition)] if condition in study.conditions else study.conditions
        if reference is not None:
            sides = {each: [(agents[0], each)] for each in (*conditions, reference)}
        else:
            sides = {agent: [(agent, each) for each in conditions] for agent in agents}
        words = {side: study.trouble.in_words(arms) for side, arms in sides.items()}
        if len(sides) == 1:
            notes.append("".join(words.values()))
        else:
            notes.append(". ".join(f"{side}: {text}" for side, text in words.items() if text))
    return with_trouble_column(table, notes)


def add_trouble(figure: Figure, study: StudySummary, conditions: list[str]) -> None:
    """The trouble under these conditions, by agent if few agents had any."""
    by_agent = {
        agent: words
        for agent in study.agents
        if (words := study.trouble.in_words([(agent, each) for each in conditions]))
    }
    if len(by_agent) > _ARMS_NAMED:
        arms = list(itertools.product(by_agent, conditions))
        by_agent = {f"{len(by_agent)} agents": study.trouble.in_words(arms)}
    add_footnote(figure, [f"Trouble of {agent}: {words}." for agent, words in by_agent.items()])
