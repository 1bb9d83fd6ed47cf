"""A profile's pictures. Draw and save them within `plain_text()`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from sage_eval.pages.drawing import add_footnote, draw_estimate, legend_above, style, wrapped
from sage_eval.profile.breaking_point import HALF, falling_fit
from sage_eval.profile.findings import (
    LEANING,
    ChangeResult,
    DimensionResult,
    Findings,
    trouble_beside,
)
from sage_eval.profile.sentences import result
from sage_eval.statistics import FEWEST_FOR_A_VERDICT, Estimate

WIDTH = 11.0
_COLUMNS = 4
_MOST_DRAWN = 24
SOFT = "#5c5c5c"
_BROKEN = "#ececec"
_FADED = 0.32


def overview(agents: Sequence[Findings]) -> Figure:
    """A bar for each dimension and agent, as long as it lasts; then novelties and sensors."""
    names = _union([each.limits for each in agents])
    novelties = _union([each.novelties for each in agents])
    sensors = _union([each.sensors for each in agents])
    row = row_height(agents)
    lower = max(len(novelties), len(sensors)) * (0.12 + 0.1 * len(agents)) + 0.75
    heights = [len(names) * row + 0.65] if names else []
    if novelties or sensors:
        heights.append(lower)
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.5), layout="constrained")
    if len(agents) > 1:
        name_agents(figure, agents, markers=True)
    parts = figure.subfigures(max(1, len(heights)), height_ratios=heights or None, squeeze=False)
    if names:
        title = "How much it takes to halve the margin over random"
        draw_bars(parts[0, 0].add_subplot(), agents, names, title)
    if novelties or sensors:
        _changes(parts[-1, 0].subplots(1, 3), agents, novelties, sensors)
    add_trouble(figure, agents)
    return figure


def name_agents(figure: Figure, agents: Sequence[Findings], markers: bool = False) -> None:
    names = [wrapped(each.name, 30, 1) for each in agents]
    legend_above(figure, names, min(6, len(agents)), markers)


def add_trouble(figure: Figure, agents: Sequence[Findings]) -> None:
    troubles = ((each.name, trouble_beside(each.record.samples)) for each in agents)
    add_footnote(figure, [f"Trouble of {name}: {words}." for name, words in troubles if words])


def graded_names(agents: Sequence[Findings]) -> list[str]:
    """The dimensions to draw, without a robot's single parts. Of very many, those that break."""
    limits = [limit for each in agents for limit in each.limits.values() if not limit.is_on_or_off]
    limits = [each for each in limits if each.curve.kind != "part"] or limits
    ranked = sorted(limits, key=lambda each: (bool(each.curve.kind), each.verdict != "breaks"))
    shown = list(dict.fromkeys(each.name for each in ranked))
    shown = shown if agents[0].record.learns else shown[:_MOST_DRAWN]
    return list(dict.fromkeys(each.name for each in limits if each.name in shown))


def dose_responses(agents: Sequence[Findings], names: list[str]) -> Figure:
    """A panel for each dimension: every trial, and the falling curve nearest to them."""
    columns, rows = min(len(names), _COLUMNS), math.ceil(len(names) / _COLUMNS)
    figure = Figure(
        figsize=(WIDTH * max(columns, 2) / _COLUMNS, 2.3 * rows + 0.3), layout="constrained"
    )
    name_agents(figure, agents)
    for position, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, position + 1)
        limits = {n: each.limits[name] for n, each in enumerate(agents) if name in each.limits}
        for index, limit in limits.items():
            _curve(axes, limit, index)
        first = next(iter(limits.values()))
        marked = _marked_rungs(len(first.curve.doses), 5)
        axes.set_xticks(marked, [f"{first.curve.doses[rung]:g}" for rung in marked])
        axes.set(title=wrapped(name, 28), xlabel=wrapped(first.label("dose"), 30, 1))
        axes.set(xlim=(-0.7, len(first.curve.doses) - 0.3), ylim=(-0.25, 1.4), yticks=[0, HALF, 1])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.axhline(first.margin.criterion.threshold, color=SOFT, linewidth=0.8, linestyle="--")
        axes.grid(axis="y")
        if position % columns == 0:
            axes.set_ylabel("good episodes" if first.margin.basis == "rate" else "margin kept")
    return figure


def _union(parts: Sequence[dict]) -> list[str]:
    return list(dict.fromkeys(name for part in parts for name in part))


def _marked_rungs(rungs: int, most: int) -> list[int]:
    step = max(1, math.ceil((rungs - 1) / (most - 1)))
    return list(range(0, rungs, step))


def row_height(agents: Sequence[Findings]) -> float:
    return 0.24 + 0.145 * len(agents)


def place_on_bars(
    agents: Sequence[Findings], agent: int, row: int, limit: DimensionResult, rung: int
) -> tuple[float, float]:
    return (rung + 1) / len(limit.curve.doses), row * row_height(agents) + 0.145 * (agent + 0.5)


def draw_bars(axes: Axes, agents: Sequence[Findings], names: list[str], title: str) -> None:
    """Each range of doses is stretched to the same length, with its doses written beneath."""
    row = row_height(agents)
    for position, name in enumerate(names):
        limits = {n: each.limits[name] for n, each in enumerate(agents) if name in each.limits}
        for index in range(len(agents)):
            y = position * row + 0.145 * (index + 0.5)
            if index in limits:
                _bar(axes, limits[index], y, style(index)["color"])
            words = result(limits[index]) if index in limits else "not tried"
            sure = index in limits and limits[index].verdict in ("breaks", "never broke")
            ink = "#1c1c1c" if sure else SOFT
            axes.text(1.015, y, wrapped(words, 40, 1), va="center", fontsize=8.5, color=ink)
        first = next(iter(limits.values()))
        doses, beneath = first.curve.doses, position * row + 0.145 * len(agents) + 0.02
        for rung in _marked_rungs(len(doses), 9):
            side = "right" if rung == len(doses) - 1 else "center"
            text = first.label(doses[rung]) if rung == 0 else f"{doses[rung]:g}"
            axes.text((rung + 1) / len(doses), beneath, text, size=7, color=SOFT, ha=side, va="top")
    middles = [position * row + 0.0725 * len(agents) for position in range(len(names))]
    axes.set_yticks(middles, [wrapped(name, 24, 1) for name in names])
    axes.set(xlim=(0, 1.3), ylim=(len(names) * row, -0.06), xticks=[])
    axes.set_title(title)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    ink = style(0)["color"] if len(agents) == 1 else SOFT
    keys = [
        Patch(color=ink, label="holds"),
        Patch(color=ink, alpha=_FADED, linewidth=0, label="breaks somewhere here (95%)"),
        Line2D([], [], color="black", marker="|", linestyle="", label="best guess"),
        Patch(color=_BROKEN, label="broken"),
    ]
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.1}
    axes.legend(handles=keys, ncols=4, frameon=False, fontsize=8, handlelength=1.2, **place)


def _bar(axes: Axes, limit: DimensionResult, y: float, colour: str) -> None:
    found = limit.bracket
    size: dict[str, Any] = {"height": 0.115, "linewidth": 0}
    if found is None or (limit.held is None and limit.broken is None):
        axes.barh(y, 1, height=0.115, fill=False, edgecolor="#cccccc", linewidth=0.5)
        return
    held, broken = ((rung + 1) / found.rungs for rung in (found.held, found.broken))
    axes.barh(y, held, color=colour, **size)
    axes.barh(y, min(broken, 1) - held, left=held, color=colour, alpha=_FADED, **size)
    axes.barh(y, max(0, 1 - broken), left=min(broken, 1), color=_BROKEN, **size)
    if limit.point is not None and found.crossing is not None and found.width > 1:
        x = (found.crossing + 1) / found.rungs
        axes.plot([x, x], [y - 0.055, y + 0.055], color="black", linewidth=1)


def _changes(
    panels: Sequence[Axes], agents: Sequence[Findings], novelties: list[str], sensors: list[str]
) -> None:
    def kept(change: ChangeResult) -> Estimate:
        drop = change.drop
        return Estimate(1 - drop.value, 1 - drop.high, 1 - drop.low, drop.n)

    for axes, title, part, names, measure in (
        (panels[0], "Level just after a novelty", "novelties", novelties, kept),
        (panels[1], "Level after time to adapt", "novelties", novelties, lambda r: r.final_level),
        (panels[2], "Level just after losing a sensor", "sensors", sensors, kept),
    ):
        axes.set_visible(bool(names))
        for position, name in enumerate(names):
            axes.axhspan(position - 0.46, position + 0.46, color="#f6f6f6", linewidth=0, zorder=0)
            for index, agent in enumerate(agents):
                change = getattr(agent, part).get(name)
                if change and len(change.responses) >= FEWEST_FOR_A_VERDICT:
                    y = position + 0.8 * ((index + 0.5) / len(agents) - 0.5)
                    _interval(axes, measure(change), y, style(index)["color"])
        shown = [wrapped(name, 22, 1) if axes is not panels[1] else "" for name in names]
        axes.set_yticks(range(len(names)), shown)
        axes.set(title=title, xlim=(-0.15, 1.4), ylim=(max(1, len(names)) - 0.5, -0.5))
        axes.set_xticks([0, 0.5, 1], ["random", "50%", "as before"])
        axes.axvline(1 - LEANING, color=SOFT, linewidth=0.7, linestyle=":")
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")


def _interval(axes: Axes, estimate: Estimate, y: float, colour: str) -> None:
    """Its dot is kept within the panel."""
    draw_estimate(axes, replace(estimate, value=min(max(estimate.value, -0.13), 1.38)), y, colour)


def _curve(axes: Axes, limit: DimensionResult, index: int) -> None:
    if limit.bracket is None or not limit.curve.samples:
        return
    colour, samples = style(index)["color"], limit.curve.samples
    for crashed, marker in ((False, "o"), (True, "x")):
        chosen = [sample for sample in samples if (sample.error is not None) == crashed]
        # Beside each other, so that equal scores can be counted.
        rungs = [sample.rung + 0.3 * math.sin(7 * n + index) for n, sample in enumerate(chosen)]
        shares = np.clip([limit.margin.share(sample) for sample in chosen], -0.22, 1.37)
        size, alpha = (5, 0.9) if crashed else (3, 0.35)
        axes.plot(rungs, shares, marker, color=colour, mew=float(crashed), ms=size, alpha=alpha)
    axes.plot(*falling_fit(limit.margin.shares(samples)), linewidth=1.6, **style(index, marker=""))
    if limit.verdict == "breaks":
        y = -0.21 + 0.04 * index
        axes.plot([limit.bracket.held, limit.bracket.broken], [y, y], color=colour, linewidth=2.5)
