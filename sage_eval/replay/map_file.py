"""A map of an agent's vectors as a picture, or as a table."""

import csv
import io
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from sage_core.csv_cells import cell
from sage_core.errors import InputError, in_words
from sage_eval.files import check_new_file, creating
from sage_eval.pages.drawing import COLOURS, plain_text, saved, wrapped
from sage_eval.replay.vector_map import VectorMap

_KINDS = (".png", ".svg", ".pdf", ".csv")
# So that a few extreme values do not take all of the colours. The dashboard does the same.
_PERCENTILES = (1, 99)


def check_map_file(path: Path) -> None:
    if path.suffix.lower() not in _KINDS:
        raise InputError(f"{path}: a map's file ends in {in_words(_KINDS, joiner='or')}")
    check_new_file(path)


def write_map(made: VectorMap, path: Path, colour: str | None) -> None:
    kind, name = path.suffix.lower()[1:], made.colour_name(colour)
    content = _table(made) if kind == "csv" else saved(_figure(made, name), kind)
    with creating(path) as draft:
        draft.write_bytes(content)


def _table(made: VectorMap) -> bytes:
    """Our own columns are in brackets, so that no name of the agent's can be the same."""
    columns = {
        "(x)": made.places[:, 0].tolist(),
        "(y)": made.places[:, 1].tolist(),
        "(episode)": [point.episode for point in made.points],
        "(tick)": [point.tick for point in made.points],
        "(run tick)": [point.run_tick for point in made.points],
        "(intervention)": [*map(cell, made.interventions)],
    }
    for name in made.numbers:
        columns.setdefault(name, [point.numbers.get(name) for point in made.points])
    text = io.StringIO()
    rows = zip(*columns.values(), strict=True)
    csv.writer(text, lineterminator="\n").writerows([[*map(cell, columns)], *rows])
    return text.getvalue().encode()


def _figure(made: VectorMap, colour: str) -> Figure:
    """The same points twice. They are drawn in random order, so that no period covers another."""
    order = np.random.default_rng(0).permutation(len(made.points))
    x, y = made.places[order].T
    values = np.array(made.numbers[colour])[order]
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, _PERCENTILES) if finite.size else (0, 1)
    names, groups = made.groups()
    dots = {"s": float(np.clip(16_000 / len(x), 3, 30)), "linewidths": 0}
    with plain_text():
        figure = Figure((10, 5.2), layout="constrained")
        left, right = figure.subplots(1, 2)
        shades = colormaps["viridis"].with_extremes(bad="#bbbbbb")
        drawn = left.scatter(
            x, y, c=values, cmap=shades, vmin=low, vmax=high, plotnonfinite=True, **dots
        )
        figure.colorbar(drawn, left.inset_axes((0.2, -0.06, 0.6, 0.03)), orientation="horizontal")
        right.scatter(x, y, c=[COLOURS[groups[index]] for index in order], **dots)
        for place, name in enumerate(names):
            label = f"{wrapped(name, 34)} ({groups.count(place):,})"
            right.plot([], [], "o", color=COLOURS[place], label=label)
        right.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
        for axes, title in ((left, colour.strip("()")), (right, "intervention in force")):
            axes.set(title=f"By {title}", xticks=[], yticks=[])
            for spine in axes.spines.values():
                spine.set(visible=True, color="#cccccc")
        figure.supxlabel(wrapped(made.caption, 140), fontsize="medium", color="#555555")
    return figure
