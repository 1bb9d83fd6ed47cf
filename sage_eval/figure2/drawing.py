"""The figure: mean learning curves with their bands, one plot for each learner in a panel."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sage_eval.figure2.ona_names import binning_of, encoding_of
from sage_eval.figure2.study_returns import StudyReturns
from sage_eval.figure2.verdicts import FEWEST_SEEDS
from sage_eval.pages.drawing import COLOURS
from sage_eval.statistics import mean_band, running_mean

FIXED_COLOURS = {"clean": "#222222", "random": "#999999"}
COLUMNS = 4
TITLES = {
    "a-noise": "noise by channel",
    "b-hidden": "v hidden or noised",
    "c-one-variable": "noise on one sensor",
    "d-actor-critic": "inverted and put right",
    "e-double-dqn": "inverted and put right",
    "f-ona": "inverted",
    "f-binning": "ONA, by its bins",
}


@dataclass(frozen=True)
class Plot:
    """One plot of the figure. `lines` has the agent and the condition of each label."""

    study: str
    title: str
    lines: Mapping[str, tuple[str, str]]


def _plots(study: str, curves: StudyReturns) -> Iterator[Plot]:
    """Several conditions give a plot for each learner. ONA's encodings stand apart from rivals."""
    arms, title = list(curves.returns), TITLES[study]
    if len({condition for _, condition in arms}) > 1:
        for agent in curves.learners:
            lines = {arm[1]: arm for arm in arms if arm[0] == agent}
            yield Plot(study, f"{agent}, {title}", lines)
    else:
        for _, group in itertools.groupby(arms, key=lambda arm: encoding_of(arm[0]) is None):
            yield Plot(study, title, {arm[0]: arm for arm in group})


def draw(studies: Mapping[str, StudyReturns], folder: Path) -> None:
    """Write figure2.png and figure2.pdf, with the plots of the studies given."""
    plots = [plot for study, curves in studies.items() for plot in _plots(study, curves)]
    columns, rows = min(COLUMNS, len(plots)), math.ceil(len(plots) / COLUMNS)
    figure = Figure(figsize=(4.4 * columns, 3.6 * rows))
    figure.set_layout_engine("constrained", hspace=0.08)
    for index, plot in enumerate(plots):
        axes = figure.add_subplot(rows, columns, index + 1)
        _draw_plot(axes, plot, studies[plot.study])
        axes.set_ylabel("" if index % columns else "return, mean of 10 episodes")
    figure.savefig(folder / "figure2.png", dpi=110)
    figure.savefig(folder / "figure2.pdf")


def _draw_plot(axes: Axes, plot: Plot, curves: StudyReturns) -> None:
    spare_colours, episodes = itertools.cycle(COLOURS), 0
    colours = dict(FIXED_COLOURS)
    for label, arm in plot.lines.items():
        # The binnings of one encoding share its colour.
        encoding, bins = binning_of(label)
        if encoding not in colours:
            colours[encoding] = next(spare_colours)
        colour, style = colours[encoding], ":" if bins == 3 else "-"
        centre, low, high = mean_band([running_mean(run) for run in curves.returns[arm]])
        episodes = len(centre)
        axes.plot(centre, style, color=colour, label=label, linewidth=1.2)
        if curves.seeds >= FEWEST_SEEDS:
            axes.fill_between(np.arange(episodes), low, high, color=colour, alpha=0.18, linewidth=0)
    if curves.changes:
        start, end = (*curves.changes, episodes)[:2]
        axes.axvspan(start, end, color="#f1eee4", zorder=0, label="inverted")
    axes.set_title(f"{plot.study[0]}: {plot.title} (n = {curves.seeds})", loc="left", fontsize=10)
    axes.set(xlim=(0, episodes), ylim=(0, 515), xlabel="episode")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2),
        ncols=2 if plot.study.startswith("f") else 5,
        frameon=False,
        fontsize=9,
        handlelength=1.2,
        columnspacing=1,
    )
