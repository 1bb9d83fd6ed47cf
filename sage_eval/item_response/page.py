"""ability.html: who is able, what is hard, and W beside V."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sage_eval.item_response.answers import Answers
from sage_eval.item_response.model import Fit
from sage_eval.pages.drawing import COLOURS, draw_estimate, wrapped
from sage_eval.pages.page import PageImage, Section, write_page
from sage_eval.pages.table import Cell, Table
from sage_eval.statistics import Estimate, mean_estimate

PAGE_FILE = "ability.html"
_MOST_DRAWN = 40


def tables(given: Answers, found: Fit | None) -> dict[str, Table]:
    """Without a fit, only V and W."""
    scores: list[list[Cell]] = [
        [c, a, mean_estimate(given.scores[a, c]), mean_estimate(given.adjusted[a, c])]
        for c in given.conditions
        for a in given.agents
    ]
    made = {"scores": Table(["condition", "agent", "V", "W"], scores)}
    if found is None:
        return made
    agents: list[list[Cell]] = [
        [name, _count(given.passed[row], given.asked[row]), found.abilities[row]]
        for row, name in enumerate(given.agents)
    ]
    conditions: list[list[Cell]] = []
    for n, name in enumerate(given.conditions):
        passed = _count(given.passed[:, n], given.asked[:, n])
        fitted_item = found.difficulties[n], found.discriminations[n]
        conditions.append([name, passed, given.marks[name], *fitted_item])
    columns = ["condition", "passed", "pass mark", "difficulty", "discrimination"]
    fitted = {"agents": Table(["agent", "passed", "ability"], agents)}
    return fitted | {"conditions": Table(columns, conditions)} | made


def write_report(given: Answers, found: Fit | None, refusal: str, score: str, folder: Path) -> Path:
    made, sections = tables(given, found), [Section(paragraphs=[f"There is {refusal}."])]
    if found:
        picture = PageImage.drawn(
            "ability", "Abilities and difficulties", lambda: _scale(given, found)
        )
        note = (
            "An agent passes a condition half of the time when its ability equals the difficulty. "
            "The agents of this study have mean 0 and deviation 1, so figures from two studies "
            "cannot be compared. Intervals are 95%."
        )
        sections = [
            Section(picture=picture, note=note),
            Section("Agents", table=made["agents"], labels=2),
            Section(
                "Conditions",
                note="The higher the discrimination, the more sharply a condition parts the able "
                "from the rest. One that all passed, or none, tells nothing and is left out.",
                table=made["conditions"],
                labels=2,
            ),
        ]
    note = f"V is the {score.replace('_', ' ')}, and W is V · f(interactions, agents, complexity)."
    sections.append(Section("V and W", note=note, table=made["scores"], labels=2))
    return write_page(folder / PAGE_FILE, "Ability and difficulty", sections)


def _count(passed: np.ndarray, asked: np.ndarray) -> str:
    return f"{passed.sum()} of {asked.sum()}"


def _scale(given: Answers, found: Fit) -> Figure:
    agents = list(zip(given.agents, found.abilities, strict=True))[:_MOST_DRAWN]
    items = zip(given.conditions, found.difficulties, strict=True)
    conditions = [(name, estimate) for name, estimate in items if estimate][:_MOST_DRAWN]
    heights = [len(agents) + 0.5, len(conditions) + 0.5]
    figure = Figure(figsize=(8, 1.2 + 0.24 * sum(heights)), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True, height_ratios=heights)
    _ranked(upper, agents, "Ability of each agent", COLOURS[0])
    _ranked(lower, conditions, "Difficulty of each condition", COLOURS[1])
    # A condition that hardly discriminates has a difficulty that is all but unbounded.
    reach = max(abs(estimate.value) for _, estimate in agents + conditions)
    lower.set_xlim(-reach - 1, reach + 1)
    return figure


def _ranked(axes: Axes, named: Sequence[tuple[str, Estimate]], title: str, colour: str) -> None:
    ordered = sorted(named, key=lambda pair: pair[1].value)
    for row, (_, estimate) in enumerate(ordered):
        draw_estimate(axes, estimate, row, colour)
    axes.set_yticks(range(len(ordered)), [wrapped(name, 36, 1) for name, _ in ordered])
    axes.set(title=title, ylim=(-0.7, len(ordered) - 0.3))
    axes.grid(axis="x")
