"""The report's figures. Draw and save them within `plain_text()`."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sage_eval.pages.drawing import COLOURS, draw_estimate, legend, legend_above, style, wrapped
from sage_eval.pages.table import Table
from sage_eval.report.summary import StudySummary
from sage_eval.statistics import Estimate

_COLUMNS = 3
_STEPS = (1, 2, 5, 10)
_NAMED_CHANGES = 3
PANELS_A_FIGURE = 12
_WIDTH = 11.0
_QUANTITY = re.compile(r"([-+]?\d*\.?\d+(?:e[-+]?\d+)?) ?([%a-zµ]*)")


def learning_curves(study: StudySummary, conditions: Sequence[str]) -> Figure:
    """A panel for each condition, a line for each agent, and a mark at each change."""
    figure, panels = _grid(len(conditions), 3.0, study.agents)
    rows_of_names = 0
    for axes, condition in zip(panels, conditions, strict=True):
        for index, agent in enumerate(study.agents):
            if curve := study.arms[agent, condition].curve:
                line = style(index, marker="o" if curve.episodes.size == 1 else "")
                axes.plot(curve.episodes, curve.centre, linewidth=1.4, **line)
                span = (0, 1) if study.by_rate else (-math.inf, math.inf)
                band = (curve.episodes, curve.low.clip(*span), curve.high.clip(*span))
                if curve.episodes.size == 1:
                    axes.vlines(*band, color=line["color"])
                axes.fill_between(*band, color=line["color"], alpha=0.18, linewidth=0)
        rows_of_names = max(rows_of_names, _mark_changes(axes, study, condition))
        axes.set(title=wrapped(condition, 42), xlabel="episode")
        axes.xaxis.set_major_locator(MaxNLocator(7, steps=_STEPS, integer=True, min_n_ticks=1))
        axes.margins(x=0)
        axes.grid(axis="y")
    drawn = np.array([axes.get_ylim() for axes in panels if axes.has_data()] or [(0, 1)])
    for axes in panels:
        low, high = (drawn.min(), drawn.max()) if study.has_one_task else axes.get_ylim()
        axes.set_ylim(low, high + 0.08 * rows_of_names * (high - low))
    for axes in filter(_starts_a_row, panels):
        axes.set_ylabel(f"{study.measure or 'return'}, mean of 10 episodes")
    return figure


def scores(study: StudySummary, conditions: Sequence[str]) -> Figure:
    """Each agent's central score with its interval, over the seeds that it came from."""
    figure, panels = _grid(len(conditions), 0.95 + 0.3 * len(study.agents))
    for axes, condition in zip(panels, conditions, strict=True):
        samples = [study.scores(agent, condition) for agent in study.agents]
        for row, values in enumerate(samples):
            axes.plot(values[:200], [row + 0.28] * len(values[:200]), "|", color="#999999", ms=4)
        _intervals(axes, study.agents, [study.centre(agent, condition) for agent in study.agents])
        axes.set(title=wrapped(condition, 36), xlabel=study.score_name)
        if study.has_one_task and axes is not panels[0]:
            axes.sharex(panels[0])
            axes.autoscale(axis="x")
    return figure


def aggregates(study: StudySummary, table: Table) -> Figure:
    """A panel for each scale."""
    scales = [list(rows) for _, rows in itertools.groupby(table.rows, key=lambda row: row[0])]
    figure, panels = _grid(len(scales), 0.8 + 0.3 * len(study.agents))
    for axes, rows in zip(panels, scales, strict=True):
        estimates = [cell for row in rows for cell in row if isinstance(cell, Estimate)]
        _intervals(axes, study.agents, estimates)
        axes.set_xlabel(str(rows[0][0]))
    return figure


def sweeps(study: StudySummary) -> Figure | None:
    """The score against each swept number: a line for each choice of everything else."""
    found = {name: lines for name in study.swept if (lines := _sweep_lines(study, name))}
    if not found:
        return None
    found = dict(itertools.islice(found.items(), PANELS_A_FIGURE))
    most = max(map(len, found.values()))
    figure, panels = _grid(len(found), 3.2 + 0.19 * most)
    for axes, (name, lines) in zip(panels, found.items(), strict=True):
        for index, points in enumerate(lines.values()):
            places, estimates = zip(*sorted(points, key=lambda point: point[0]), strict=True)
            value, low, high = np.array([(e.value, e.low, e.high) for e in estimates]).T
            axes.plot(places, value, markersize=4, **style(index))
            axes.vlines(places, low, high, color=style(index)["color"], alpha=0.6)
        swept = [place for points in lines.values() for place, _ in points]
        if min(swept) > 0 and max(swept) / min(swept) >= 50:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        written = next(arm.arm.swept[name] for arm in study.arms.values() if name in arm.arm.swept)
        unit = _QUANTITY.sub(r"\2", str(written))
        axes.set(xlabel=wrapped(f"{name}, {unit}" if unit else name, 42), ylabel=study.score_name)
        axes.grid(axis="y")
        labels = [wrapped(label, 44, 1) for label in lines]
        place = {"loc": "upper left", "bbox_to_anchor": (0, -0.22), "frameon": False}
        legend(axes, labels, place, markers=True)
    return figure


def _sweep_lines(study: StudySummary, name: str) -> dict[str, list[tuple[float, Estimate]]]:
    lines: dict[str, list[tuple[float, Estimate]]] = {}
    units = set()
    for (agent, condition), summary in study.arms.items():
        if name in (swept := summary.arm.swept):
            if not (quantity := _QUANTITY.fullmatch(str(swept[name]))):
                return {}
            place = float(quantity[1])
            units.add(quantity[2])
            rest = [_without(label, f"{name}={swept[name]}") for label in (agent, condition)]
            estimate = study.centre(agent, condition)
            lines.setdefault(", ".join(filter(None, rest)), []).append((place, estimate))
    return lines if len(units) == 1 and len(lines) <= len(COLOURS) * 2 else {}


def _without(label: str, choice: str) -> str:
    for written in (f" ({choice})", f"{choice}, ", f", {choice}", choice):
        if written in label:
            return label.replace(written, "", 1)
    return label


def _grid(count: int, height: float, names: Sequence[str] = ()) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, _COLUMNS)
    rows = math.ceil(count / columns)
    labels = [wrapped(label, 60, 1) for label in names]
    width = _WIDTH if count > 1 else 0.65 * _WIDTH
    across = max(1, int(width * 12 // (max(map(len, labels), default=0) + 8)))
    size = (width, rows * height + 0.24 * math.ceil(len(labels) / across))
    figure = Figure(figsize=size, layout="constrained")
    if labels:
        legend_above(figure, labels, across)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _starts_a_row(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return place is not None and place.is_first_col()


def _intervals(axes: Axes, names: Sequence[str], estimates: list[Estimate]) -> None:
    for row, estimate in enumerate(estimates):
        draw_estimate(axes, estimate, row, style(row)["color"])
    shown = [wrapped(name, 36, 1) if _starts_a_row(axes) else "" for name in names]
    axes.set_yticks(range(len(names)), shown)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=_STEPS))
    axes.grid(axis="x")


def _mark_changes(axes: Axes, study: StudySummary, condition: str) -> int:
    """A line at the median episode of each change, over a band if that varied between trials.

    It returns how many rows of names it wrote along the top.
    """
    episodes: dict[str, list[int]] = {}
    for agent in study.agents:
        for change in study.arms[agent, condition].changes:
            episodes.setdefault(change.label, []).append(change.event.episode)
    in_order = sorted(episodes.items(), key=lambda pair: np.median(pair[1]))
    for row, (label, when) in enumerate(in_order):
        middle = float(np.median(when))
        axes.axvline(middle, color="#555555", linewidth=0.9, linestyle="--")
        if min(when) < max(when):
            axes.axvspan(min(when), max(when), color="#000000", alpha=0.05, linewidth=0)
        if row < _NAMED_CHANGES:
            leftwards = middle > axes.dataLim.width / 2
            axes.annotate(
                ("{} ▸" if leftwards else "◂ {}").format(wrapped(label, 28, 1)),
                (middle, 1),
                xytext=(-3 if leftwards else 3, -1 - 11 * row),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                ha="right" if leftwards else "left",
                va="top",
                fontsize=8,
                color="#444444",
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
            ).set_in_layout(False)
    return min(len(in_order), _NAMED_CHANGES)
