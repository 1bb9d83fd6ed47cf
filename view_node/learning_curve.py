"""Plot each agent's returns, with the interventions marked."""

import textwrap
import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sage_core.return_curve import RECENT, ReturnCurve
from sage_core.schema.scene import COLOURS
from view_node.progress import RunProgress
from view_node.timeline import Timeline

_AGENT_COLOURS = ("blue", "orange", "green", "purple", "sky", "red", "yellow")
_LABELS_SHOWN = 8


def plot(progress: RunProgress, path: Path) -> None:
    figure = Figure(figsize=(8, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    curves = {name: curve for name, curve in progress.scores.curves.items() if curve.points}
    for number, (name, curve) in enumerate(curves.items()):
        _draw_curve(axes, name, curve, COLOURS[_AGENT_COLOURS[number % len(_AGENT_COLOURS)]])
    _mark_changes(axes, progress.timeline)

    if progress.header:
        title = f"{progress.header.task}, {progress.header.clock} clock"
        figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    if progress.trouble:
        trouble = textwrap.fill(f"Trouble: {'; '.join(progress.trouble.phrases())}", 100)
        axes.set_title(trouble, loc="left", color=COLOURS["red"], fontsize=9)
    axes.set(xlabel="episode", ylabel="return")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.spines[["top", "right"]].set_visible(False)
    if curves:
        legend = figure.legend(loc="outside lower center", ncols=4, frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    else:
        axes.text(0.5, 0.5, "No whole episode ended.", transform=axes.transAxes, ha="center")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(path)


def _draw_curve(axes: Axes, name: str, curve: ReturnCurve, colour: str) -> None:
    rows = [(point.episode, point.count, point.total) for point in curve.points]
    episodes, counts, totals = np.array(rows).T
    # A long mean would smear away what an intervention did in a short run.
    window = max(1, min(RECENT, curve.count // 20) // curve.width)
    summed_totals, summed_counts = (
        np.convolve(each, np.ones(window))[: len(each)] for each in (totals, counts)
    )
    if curve.width > 1:
        lows, highs = np.array([(point.low, point.high) for point in curve.points]).T
        axes.fill_between(episodes, lows, highs, color=colour, alpha=0.2, linewidth=0)
    else:
        axes.plot(episodes, totals, ".", color=colour, alpha=0.3, markersize=4)
    averaged = window * curve.width
    label = f" {name}: mean of {averaged}" if averaged > 1 else f" {name}"
    axes.plot(episodes, summed_totals / summed_counts, color=colour, label=label)


def _mark_changes(axes: Axes, timeline: Timeline) -> None:
    for episode in timeline.changed_episodes():
        axes.axvline(episode, color="0.25", linestyle="--", linewidth=0.9, zorder=1)
    titles: dict[int, list[str]] = {}
    for change in timeline.changes:
        warning = f" ({change.warning})" if change.warning else ""
        titles.setdefault(change.event.episode, []).append(change.title + warning)
    for episode, texts in list(titles.items())[:_LABELS_SHOWN]:
        axes.annotate(
            textwrap.shorten("; ".join(texts), 52, placeholder="…"),
            (episode, 0.98),
            xycoords=axes.get_xaxis_transform(),
            xytext=(3, 0),
            textcoords="offset points",
            rotation=90,
            va="top",
            fontsize=9,
            parse_math=False,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
        )
