"""The figure: mean learning curves with their bands, one plot for each learner in a panel."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sage_eval.figure2.findings import FEWEST_SEEDS
from sage_eval.figure2.study_returns import StudyReturns
from sage_eval.pages.drawing import COLOURS
from sage_eval.statistics import mean_band, running_mean

FIXED_COLOURS = {
    "clean": "#222222",
    "random": "#999999",
    "AC": COLOURS[0],
    "DDQ": COLOURS[1],
    "ONA": COLOURS[2],
}
COLUMNS = 3


@dataclass(frozen=True)
class Plot:
    """One plot of the figure.

    With an `agent`, its conditions are the lines. Without, the study's agents are.
    """

    study: str
    title: str
    agent: str | None = None


PLOTS = (
    Plot("a-noise", "AC, noise by channel", "AC"),
    Plot("a-noise", "DDQ, noise by channel", "DDQ"),
    Plot("b-hidden", "DDQ, v hidden or noised", "DDQ"),
    Plot("c-one-variable", "AC, noise on one sensor", "AC"),
    Plot("c-one-variable", "DDQ, noise on one sensor", "DDQ"),
    Plot("d-actor-critic", "AC, inverted and put right"),
    Plot("e-double-dqn", "DDQ, inverted and put right"),
    Plot("f-ona", "ONA and the others, inverted"),
    Plot("f-binning", "ONA, by its bins and goal"),
)


def draw(studies: Mapping[str, StudyReturns], folder: Path) -> None:
    """Write figure2.png and figure2.pdf, with the plots of the studies given."""
    plots = [plot for plot in PLOTS if plot.study in studies]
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
    spare_colours, episodes = iter(COLOURS), 0
    for (agent, condition), returns in curves.returns.items():
        if plot.agent in (None, agent):
            label = condition if plot.agent else agent
            colour = FIXED_COLOURS.get(label) or next(spare_colours, None)
            centre, low, high = mean_band([running_mean(run, 10) for run in returns])
            episodes = len(centre)
            axes.plot(centre, color=colour, label=label, linewidth=1.2)
            if curves.seeds >= FEWEST_SEEDS:
                band = np.arange(episodes), low, high
                axes.fill_between(*band, color=colour, alpha=0.18, linewidth=0)
    if curves.changes:
        start, end = (*curves.changes, episodes)[:2]
        axes.axvspan(start, end, color="#f1eee4", zorder=0, label="inverted")
    axes.set_title(f"{plot.study[0]}: {plot.title} (n = {curves.seeds})", loc="left", fontsize=11)
    axes.set(xlim=(0, episodes), ylim=(0, 515), xlabel="episode")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2),
        ncols=2 if plot.study == "f-binning" else 5,
        frameon=False,
        fontsize=9,
        handlelength=1.2,
        columnspacing=1,
    )
