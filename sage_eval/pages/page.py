"""A page that needs no other file: a plain run of sections, or a template of its own."""

import base64
import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from sage_eval.files import write_whole
from sage_eval.pages.drawing import plain_text, saved
from sage_eval.pages.table import Cell, Table, cell_text
from sage_eval.statistics import Estimate


@dataclass(frozen=True)
class PageImage:
    """A figure on a page.

    It is also saved beside the page, as `name`.png."""

    name: str
    description: str
    png: bytes
    width: int

    @classmethod
    def drawn(cls, name: str, description: str, draw: Callable[[], Figure]) -> "PageImage":
        with plain_text():
            figure = draw()
        return cls(name, description, saved(figure, "png"), round(100 * figure.get_figwidth()))

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.png).decode()


@dataclass(frozen=True)
class Card:
    """One of several things side by side: a moving picture in WebP, its words, and a command."""

    title: str
    text: str
    command: str = ""
    clip: bytes = b""

    @property
    def encoded(self) -> str:
        return base64.b64encode(self.clip).decode()


@dataclass(frozen=True)
class Section:
    """A part of a page: text, a figure and a table, each optional.

    The table's first `labels` columns are names. A `folded` section opens on a click, and
    the paragraphs of a `lead` are larger."""

    title: str = ""
    paragraphs: Sequence[str] = ()
    picture: PageImage | None = None
    note: str = ""
    table: Table | None = None
    labels: int = 1
    verbatim: str = ""
    folded: bool = False
    lead: bool = False
    cards: Sequence[Card] = ()


def write_page(path: Path, title: str, sections: Sequence[Section]) -> Path:
    for picture in (section.picture for section in sections if section.picture):
        write_whole(path.with_name(f"{picture.name}.png"), picture.png)
    write_whole(path, render("pages/sections.html", title=title, sections=sections).encode())
    return path


def render(template: str, **values: Any) -> str:
    """Fill in a template that extends base.html, by its path in sage_eval. Values are escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sage_eval", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = _shown
    environment.tests["text"] = lambda cell: isinstance(cell, str)
    return environment.get_template(template).render(values)


def framed(page: str) -> str:
    """For a notebook: in a frame, so that the page's styles leave the notebook's alone."""
    size = "width: 100%; height: 900px; border: 0"
    frame = f'<iframe srcdoc="{html.escape(page)}" title="Report" sandbox style="{size}"></iframe>'
    return f"<div>{frame}</div>"


def _shown(cell: Cell) -> tuple[str, str]:
    """A cell's text, and its interval if it has one."""
    if isinstance(cell, Estimate):
        value, bracket, interval = str(cell).partition(" [")
        return value, (bracket + interval).strip()
    return cell_text(cell), ""
