"""Plot each agent's returns, with the interventions marked."""

import textwrap
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sage_core.schema.scene import COLOURS
from view_node.progress import RECENT, RunProgress

_AGENT_COLOURS = ("blue", "orange", "green", "purple", "sky", "red", "yellow")
_LABELS_SHOWN = 8


def plot(progress: RunProgress, path: Path) -> None:
    figure = Figure(figsize=(8, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    for number, (name, curve) in enumerate(progress.curves.items()):
        episodes, scores = np.array(curve.points).T
        colour = COLOURS[_AGENT_COLOURS[number % len(_AGENT_COLOURS)]]
        totals = np.cumsum([0, *scores])
        ends = np.arange(1, len(scores) + 1)
        # A long mean would smear away what an intervention did in a short run.
        window = max(1, min(RECENT, len(scores) // 20))
        starts = np.maximum(0, ends - window)
        smooth = (totals[ends] - totals[starts]) / (ends - starts)
        axes.plot(episodes, scores, ".", color=colour, alpha=0.3, markersize=4)
        label = f" {name}: mean of {window}" if window > 1 else f" {name}"
        axes.plot(episodes, smooth, color=colour, label=label)

    by_episode: dict[int, list[str]] = {}
    for event in progress.interventions:
        undone = "end: " if event.kind == "undone" else ""
        by_episode.setdefault(event.episode, []).append(undone + event.text)
    for number, (episode, texts) in enumerate(by_episode.items()):
        axes.axvline(episode, color="0.25", linestyle="--", linewidth=0.9)
        if number < _LABELS_SHOWN:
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

    if progress.header:
        title = f"{progress.header.task}, {progress.header.clock} clock"
        axes.set_title(title, loc="left", parse_math=False)
    axes.set(xlabel="episode", ylabel="return")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.spines[["top", "right"]].set_visible(False)
    if progress.curves:
        legend = figure.legend(loc="outside lower center", ncols=4, frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(path)
