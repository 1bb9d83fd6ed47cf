"""The look that all figures share. Draw them within `plain_text()`."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sage_eval.statistics import Estimate

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^D"
_DPI = 150
_CHARACTERS_AN_INCH, _LINE_INCHES = 16, 0.16


@contextmanager
def plain_text() -> Iterator[None]:
    """Names are shown as they are, never read as mathematics, whatever the user's own style."""
    settings = {
        "text.parse_math": False,
        "text.usetex": False,
        "font.size": 9.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 10.5,
        "grid.color": "#e6e6e6",
        "axes.axisbelow": True,
        "pdf.fonttype": 42,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def saved(figure: Figure, kind: str) -> bytes:
    """The content of its file, as `png` or `pdf`."""
    content = io.BytesIO()
    with plain_text():
        figure.savefig(content, format=kind, dpi=_DPI)
    # Laying a figure out is half the cost of saving it, and once is enough.
    figure.set_layout_engine("none")
    return content.getvalue()


def draw_estimate(axes: Axes, estimate: Estimate, y: float, colour: str) -> None:
    """A dot on the level bar of its interval."""
    axes.plot([estimate.low, estimate.high], [y, y], color=colour, linewidth=2.5, alpha=0.5)
    axes.plot(estimate.value, y, "o", color=colour, markersize=5)


def add_footnote(figure: Figure, notes: Sequence[str]) -> None:
    """Beneath the figure, which grows to hold them."""
    width = int(_CHARACTERS_AN_INCH * figure.get_figwidth())
    if lines := [line for note in notes for line in textwrap.wrap(note, width)]:
        figure.set_figheight(figure.get_figheight() + _LINE_INCHES * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=8, color="#a34700")


def legend_above(figure: Figure, labels: list[str], columns: int, markers: bool = False) -> None:
    place = {"loc": "outside upper left", "ncols": columns, "frameon": False}
    legend(figure, labels, place, markers)


def legend(
    owner: Figure | Axes, labels: list[str], place: dict[str, Any], markers: bool = False
) -> None:
    hidden = {} if markers else {"marker": ""}
    handles = [Line2D([], [], **style(index, **hidden)) for index in range(len(labels))]
    # The labels are set afterwards, since a legend leaves out one that starts with an underscore.
    box = owner.legend(handles, [" "] * len(labels), **place)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


def style(index: int, **changes: Any) -> dict[str, Any]:
    turn = index // len(COLOURS) % len(_DASHES)
    colour = COLOURS[index % len(COLOURS)]
    return {"color": colour, "linestyle": _DASHES[turn], "marker": _MARKERS[turn]} | changes


def wrapped(text: str, width: int, lines: int = 2) -> str:
    if lines == 1:
        return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"
    return textwrap.fill(text, width, max_lines=lines, placeholder="…")
