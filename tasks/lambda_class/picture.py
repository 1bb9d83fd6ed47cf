"""A Λ environment's scene: its cells on a circle, and the arrows out of the agent's."""

import math
from collections.abc import Mapping
from random import Random
from typing import Any

from lambda_class.drawing import shuffled
from lambda_class.space import Space

# A player's key for each action. Staying is 0.
_KEYS = "0123456789abcdefghijklmnopq"
_NEUTRAL_SYMBOLS = "▲◆■★▼◀▶✚✖⬟♠♣♥◗◖◢◣◤"
_TRUE_SYMBOLS = {"good": ("⊕", "green"), "evil": ("⊖", "red")}
_MOST_ARROWS = 600

Shapes = list[dict[str, Any]]


def scene(space: Space, senses: Mapping[str, str], neutral: Random | None) -> dict[str, Any]:
    """`senses` gives the occupant behind each sense. `neutral` shuffles a player's symbols."""
    radius = min(0.3, 0.6 * math.sin(math.pi / space.cells))
    angle = f"2 * pi * i / {space.cells}"
    each = {"repeat": space.cells, "x": f"sin({angle})", "y": f"cos({angle})"}
    cells = {"shape": "circle", **each, "radius": radius}
    ground = [*_arrows(space, radius), cells | {"colour": "faint"}]
    traces = cells | {"colour": ["red", "green"], "pick": "trace[i] > 0"}
    traces["opacity"] = "0.35 * abs(trace[i])"
    agent = cells | {"filled": False, "thickness": radius / 8, "colour": "blue"}
    agent["visible"] = "agent[i] > 0.5"

    def symbols(looks: list[tuple[str, str]]) -> Shapes:
        return [
            {
                "shape": "text",
                "repeat": space.cells,
                "x": f"sin({angle}) + {0.45 * radius * math.cos(turn):.4f}",
                "y": f"cos({angle}) + {0.45 * radius * math.sin(turn):.4f}",
                "size": radius * min(0.9, 2.4 / len(senses)),
                "text": text,
                "colour": colour,
                "visible": f"{sense}[i] > 0.5",
            }
            for n, (sense, (text, colour)) in enumerate(zip(senses, looks, strict=True))
            for turn in [2 * math.pi * n / len(senses)]
        ]

    view = {"x": [-1.4, 1.4], "y": [-1.4, 1.4]}
    true_looks = [_TRUE_SYMBOLS.get(name, ("●", "grey")) for name in senses.values()]
    keys = {_KEYS[action]: {"move": action} for action in range(space.actions)}
    picture = view | {"keys": keys, "shapes": [*ground, traces, agent, *symbols(true_looks)]}
    if neutral is None:
        return picture
    looks = [(text, "ink") for text in shuffled(neutral, _NEUTRAL_SYMBOLS)[: len(senses)]]
    players = view | {"shapes": [*ground, agent, *symbols(looks)]}
    goal = (
        "You are the blue ring, and each key takes you along the arrow with its label. "
        "Find out which moves are rewarded."
    )
    return picture | {"seats": {"any": players}, "show_score": False, "goal": goal}


def _arrows(space: Space, radius: float) -> Shapes:
    """One for each pair of linked cells, labelled with its keys while the agent is at its tail."""
    links: dict[tuple[int, int], list[str]] = {}
    for cell, targets in enumerate(space.arrows):
        for action, target in enumerate(targets):
            if target != cell:
                links.setdefault((cell, target), []).append(_KEYS[action])
    if len(links) > _MOST_ARROWS:
        return []
    faint: Shapes = []
    open_now: Shapes = []
    for (cell, target), keys in links.items():
        tail, head = _centre(cell, space.cells), _centre(target, space.cells)
        along = (head - tail) / abs(head - tail)
        tail, head = tail + along * radius * 1.1, head - along * radius * 1.1
        arrow = {"shape": "arrow", **_point(tail), **_point(head, "2"), "thickness": radius / 16}
        here = {"colour": "blue", "visible": f"agent[{cell}] > 0.5"}
        label = _point(tail + (head - tail) * 0.6 + along * 1j * radius * 0.4)
        faint.append(arrow | {"colour": "faint"})
        open_now.append(arrow | here)
        open_now.append({"shape": "text", **label, "text": ",".join(keys), "size": 0.11, **here})
    return faint + open_now


def _centre(cell: int, cells: int) -> complex:
    return complex(math.sin(2 * math.pi * cell / cells), math.cos(2 * math.pi * cell / cells))


def _point(place: complex, suffix: str = "") -> dict[str, float]:
    return {f"x{suffix}": round(place.real, 4), f"y{suffix}": round(place.imag, 4)}
