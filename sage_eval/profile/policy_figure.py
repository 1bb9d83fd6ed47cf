"""The one picture of a policy's profile. Draw and save it within `plain_text()`."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sage_eval.pages.drawing import style, wrapped
from sage_eval.profile import figures
from sage_eval.profile.findings import DimensionResult, Findings
from sage_eval.profile.sentences import result

_LINE = 0.21  # inches
_COLUMNS, _MOST_LOSSES = 6, 60
_FAILS = "#b3261e"
_BADGE: dict[str, Any] = {
    "color": "white", "size": 7.5, "weight": "bold", "ha": "center", "va": "center",
    "bbox": {"boxstyle": "circle,pad=0.18", "facecolor": _FAILS, "edgecolor": "white", "lw": 0.6},
}  # fmt: skip


def overview(agents: Sequence[Findings]) -> Figure:
    """A bar for each stress, as long as it holds, with each combination marked on its bars."""
    names, several = figures.graded_names(agents), len(agents) > 1
    heights = [len(names) * figures.row_height(agents) * 0.88 + 0.4] if names else []
    drawings = []
    for each in agents:
        whose = f" ({wrapped(each.name, 40, 1)})" if several else ""
        if each.combinations:
            heights.append(0.35 + _LINE * len(each.combinations))
            drawings.append(
                (_combinations, each, f"Doses that hold alone, and fail together{whose}")
            )
        if losses := _losses_of(each):
            heights.append(0.35 + _LINE * math.ceil(len(losses) / _COLUMNS))
            drawings.append((_losses, each, f"With one sensor lost, or one motor dead{whose}"))
    figure = Figure(
        figsize=(figures.WIDTH, sum(heights) + 0.3 * several + 0.1), layout="constrained"
    )
    if several:
        figures.name_agents(figure, agents, markers=True)
    panels = list(figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0])
    if names:
        figures.draw_bars(panels[0], agents, names, "How much of each stress it stands")
        _mark_combinations(panels.pop(0), agents, names)
    for axes, (draw, each, title) in zip(panels, drawings, strict=True):
        axes.set_axis_off()
        axes.set_title(title)
        draw(axes, each)
    figures.add_trouble(figure, agents)
    return figure


def _mark_combinations(axes: Axes, agents: Sequence[Findings], names: list[str]) -> None:
    taken: set[tuple[float, float]] = set()
    for index, each in enumerate(agents):
        for number, failure in enumerate(each.combinations, 1):
            for name in filter(names.__contains__, failure.point):
                limit, rung = each.limits[name], failure.point[name]
                x, y = figures.place_on_bars(agents, index, names.index(name), limit, rung)
                while any(y == other[1] and abs(x - other[0]) < 0.018 for other in taken):
                    x -= 0.019
                taken.add((x, y))
                axes.text(x, y, str(number), **_BADGE)


def _combinations(axes: Axes, found: Findings) -> None:
    axes.set(xlim=(0, 1), ylim=(len(found.combinations) - 0.5, -0.5))
    for row, failure in enumerate(found.combinations):
        axes.text(0.008, row, str(row + 1), **_BADGE)
        axes.text(0.025, row, wrapped(failure.title, 130, 1), va="center", size=9)


def _losses_of(found: Findings) -> list[DimensionResult]:
    losses = [each for each in found.limits.values() if each.is_on_or_off and each.curve.samples]
    shown = sorted(losses, key=lambda each: each.verdict != "breaks")[:_MOST_LOSSES]
    return [each for each in losses if each.name in {limit.name for limit in shown}]


def _losses(axes: Axes, found: Findings) -> None:
    losses = _losses_of(found)
    axes.set(xlim=(0, _COLUMNS), ylim=(math.ceil(len(losses) / _COLUMNS) - 0.5, -0.5))
    for place, limit in enumerate(losses):
        row, column = divmod(place, _COLUMNS)
        word = result(limit)
        colour = {"holds": style(0)["color"], "fails": _FAILS}.get(word, figures.SOFT)
        name = wrapped(limit.name.partition(" ")[2] or limit.name, 20, 1)
        shown = "unsure" if word == "undecided" else word
        axes.text(column, row, shown, color=colour, weight="bold", va="center", size=8.5)
        axes.text(column + 0.33, row, name, va="center", size=8.5)
