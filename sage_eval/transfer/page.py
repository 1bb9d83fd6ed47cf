"""transfer.html: the learning curve of each order, and the two measures."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sage_eval.adaptation import WINDOW
from sage_eval.pages.drawing import legend, legend_above, style, wrapped
from sage_eval.pages.page import PageImage, Section, write_page
from sage_eval.pages.table import Cell, Table
from sage_eval.statistics import Estimate, mean_band, mean_estimate, running_mean
from sage_eval.transfer.measures import TransferMeasures
from sage_eval.transfer.relation import GainRelation
from sage_eval.transfer.trials import TaskOrder, TaskSequence, orders

PAGE_FILE = "transfer.html"


def table(measures: TransferMeasures) -> Table:
    trials = measures.trials
    forward = {(each.order, each.task): each.estimate for each in measures.forward}
    forgetting = {(each.order, each.task): each.estimate for each in measures.forgetting}
    rows: list[list[Cell]] = []
    for order in orders(len(trials.tasks)):
        for task in order:
            effects = forward.get((order, task)), forgetting.get((order, task))
            rows.append([trials.path(order), trials.names[task], *effects])
    return Table(["order", "task", "forward transfer", "forgetting"], rows)


def number_table(relation: GainRelation) -> Table:
    return Table(["tasks before", "forward transfer"], list(relation.by_number.items()))


def task_table(names: Sequence[str], relation: GainRelation) -> Table:
    rows: list[list[Cell]] = [
        [name, each.value if each else math.nan, each.left_out if each else ""]
        for name, each in zip(names, relation.complexities, strict=True)
    ]
    columns = ["task", "complexity", "left out of it"]
    if not relation.worth:
        return Table(columns, rows)
    worths = zip(rows, relation.worth, strict=True)
    return Table([*columns, "worth to later tasks"], [[*row, worth] for row, worth in worths])


def write_report(measures: TransferMeasures, relation: GainRelation, folder: Path) -> Path:
    trials = measures.trials
    sections = [
        Section(
            paragraphs=[" ".join(measures.summary()), *trials.trouble_in_words()],
            picture=PageImage.drawn(
                "transfer", "Learning in each order", lambda: _curves(measures)
            ),
            note="Both measures are shares of the margin over random that the agent learns from "
            "scratch. Forward transfer is the gain in a task's mean return over learning it first. "
            f"Forgetting is the loss from a task's last {WINDOW} episodes to the first {WINDOW} of "
            "a revisit, drawn as a dot. Intervals are 95%, over seeds.",
            table=table(measures),
            labels=2,
        ),
        Section(
            "The tasks before",
            paragraphs=[" ".join(relation.summary())],
            picture=PageImage.drawn(
                "transfer-gain",
                "Gain against the tasks before",
                lambda: _gains(trials.names, relation),
            )
            if relation.per_task
            else None,
            note="A task's worth is the gain that it gives later tasks, minus what the mean task "
            "gives. Complexity is the compressed length of a task's rules, and not its difficulty. "
            "Tasks differ in much else, so a trend with it shows no cause.",
            table=task_table(trials.names, relation),
        ),
    ]
    sections += [
        Section(f"{count} trials failed: {cause}", verbatim=trials.logs[cause], folded=True)
        for cause, count in trials.failures.most_common(20)
    ]
    return write_page(folder / PAGE_FILE, f"Transfer of {trials.agent.label}", sections)


def _gains(names: Sequence[str], relation: GainRelation) -> Figure:
    figure = Figure(figsize=(9 if relation.worth else 5, 3.4), layout="constrained")
    panels = figure.subplots(1, 2 if relation.worth else 1, squeeze=False)[0]
    numbers = list(relation.by_number)
    for number, gain in relation.by_number.items():
        _point(panels[0], number, gain, "#555555")
    panels[0].set(xlabel="tasks before", ylabel="forward transfer", xticks=numbers)
    if relation.worth:
        for task, (each, worth) in enumerate(
            zip(relation.complexities, relation.worth, strict=True)
        ):
            _point(panels[1], each.value if each else math.nan, worth, style(task)["color"])
        panels[1].set(xlabel="complexity of the earlier task", ylabel="worth to later tasks")
        panels[1].set_xscale("log", base=2)
        panels[1].xaxis.set_major_formatter("{x:g}")
        place = {"loc": "outside upper right", "ncols": 3, "frameon": False}
        legend(figure, [wrapped(name, 34, 1) for name in names], place)
    for axes in panels:
        axes.axhline(0, color="#555555", linewidth=0.8)
        axes.margins(x=0.15)
    return figure


def _point(axes: Axes, x: float, estimate: Estimate, colour: str) -> None:
    axes.plot([x, x], [estimate.low, estimate.high], color=colour, linewidth=2.5, alpha=0.5)
    axes.plot(x, estimate.value, "o", color=colour, markersize=5)


def _curves(measures: TransferMeasures) -> Figure:
    trials, every = measures.trials, orders(len(measures.trials.tasks))
    rows = len(every) // 2
    figure = Figure(figsize=(11, 2.3 * rows + 0.6), layout="constrained")
    legend_above(figure, [wrapped(name, 44, 1) for name in trials.names], 3)
    panels = figure.subplots(rows, 2, sharey=True, squeeze=False)
    for axes, order in zip(panels.flat, every, strict=True):
        for task in filter(measures.learned, order):
            _phase(axes, measures, order, task)
        for boundary in range(1, len(order) + 1):
            axes.axvline(boundary * trials.episodes, color="#555555", linewidth=0.8, linestyle="--")
        axes.set(title=wrapped(trials.path(order), 66), xlabel="episode")
        axes.set_xlim(0, (len(order) + 0.06 * len(order)) * trials.episodes)
        axes.grid(axis="y")
    for axes in panels[:, 0]:
        axes.set_ylabel("share of the margin")
    return figure


def _phase(axes: Axes, measures: TransferMeasures, order: TaskOrder, task: int) -> None:
    def level(returns: np.ndarray) -> np.ndarray:
        return (returns - measures.floors[task]) / measures.margins[task].value

    length, colour, place = measures.trials.episodes, style(task)["color"], order.index(task)
    if curves := [level(running_mean(each)) for each in measures.phases(order, task).values()]:
        centre, low, high = mean_band(curves)
        episodes = place * length + np.arange(length)
        axes.plot(episodes, centre, linewidth=1.4, **style(task, marker=""))
        axes.fill_between(episodes, low, high, color=colour, alpha=0.18, linewidth=0)
    if revisits := measures.trials.returns.get(TaskSequence(order, task)):
        again = mean_estimate([level(each[-WINDOW:]).mean() for each in revisits.values()])
        _point(axes, (len(order) + 0.06 * (place + 1)) * length, again, colour)
