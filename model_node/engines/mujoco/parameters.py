"""The physical parameters that a model offers, as plain data that a task can store."""

import math
from collections.abc import Container
from typing import Any

from msgspec import Struct

from model_node.engines.interface import Robot
from sage_core.errors import in_words
from sage_core.variable_names import title_of

KINDS = ("gravity", "mass", "force", "friction", "damping", "strength")
ENDINGS = tuple(f"_{kind}" for kind in KINDS)
_UNITS = {"gravity": "m/s²", "mass": "kg", "force": "N"}
_HEADINGS = {
    "": "gravity and factors",
    "mass": "masses, in kg",
    "force": "outside forces, in N",
    "friction": "frictions",
    "damping": "dampings",
    "strength": "strengths",
}


class Rival(Struct, frozen=True):
    """A geom that another can touch. Its friction counts if it is larger, or with None always."""

    name: str
    friction: float | None
    variable: str | None


class Parameters(Struct, frozen=True):
    """A model's parameters. Each mapping is by a parameter's scalar name.

    `parts` gives its kind, and the number of its body, geom, joint or actuator, or None for gravity
    and the factors. `idle` says why some can have no effect. `counts` tells models apart.
    """

    as_built: dict[str, float]
    least: dict[str, float]
    parts: dict[str, tuple[str, int | None]]
    idle: dict[str, str]
    rivals: dict[str, list[Rival]]
    counts: tuple[int, ...]

    def __deepcopy__(self, memo: Any) -> "Parameters":
        return self

    def variables(self) -> dict[str, Any]:
        """As a task file would have them."""
        variables = {}
        for name, (kind, part) in self.parts.items():
            value = [0.0] * 3 if kind == "force" else self.as_built[name]
            unit = _UNITS.get(kind, "") if part is not None or kind == "gravity" else ""
            variables[title_of(name)] = {"parameter": value, "unit": unit}
        return variables

    def offers(self) -> dict[str, dict[str, str]]:
        """As an Engine's."""
        offers: dict[str, dict[str, str]] = {}
        for name, (kind, part) in self.parts.items():
            is_usual = kind in ("force", "strength") and part is not None
            words = "" if is_usual else f"{self.as_built[name]:.4g}"
            offers.setdefault(_HEADINGS[kind if part is not None else ""], {})[title_of(name)] = (
                words
            )
        return offers

    def robot(self) -> Robot | None:
        """As an Engine's."""
        masses = {part: n for part, n in self.of_kind("mass").items() if n not in self.idle}
        if not masses:
            return None
        first, strengths = min(masses), self.of_kind("strength").values()
        return Robot(
            math.fsum(self.as_built[name] for name in masses.values()),
            masses[first],
            self.of_kind("force")[first],
            {name.removesuffix("_strength"): name for name in strengths},
            frozenset(name for name, (_, part) in self.parts.items() if part is not None),
        )

    def of_kind(self, wanted: str) -> dict[int, str]:
        """By the number of each part, its variable."""
        parts = self.parts.items()
        return {
            part: title_of(n) for n, (kind, part) in parts if kind == wanted and part is not None
        }

    def judge_change(self, name: str, value: float, varied: Container[str]) -> str | None:
        """As an Engine's."""
        if name not in self.parts:
            return None
        joints = self.of_kind("damping").values() if self.parts[name][0] == "damping" else ()
        if name in self.idle and not any(joint in varied for joint in joints):
            return self.idle[name]
        others = [
            rival.name
            for rival in self.rivals.get(name, ())
            if rival.friction is None or (rival.friction > value and rival.variable not in varied)
        ]
        if not others:
            return ""
        return (
            f"where it touches {in_words(others, joiner='or')}, the other geom's friction counts, "
            "being larger or having priority. Set that too, or use friction_scale"
        )
