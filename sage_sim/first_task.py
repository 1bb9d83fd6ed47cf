"""A first task file for a MuJoCo model, for its user to go on with."""

import json
import os
import textwrap
from pathlib import Path

from model_node.engines.mujoco.options import Mujoco, MujocoLoader
from sage_core.errors import printable
from sage_core.schema.task import Task
from sage_eval.files import creating

Offers = dict[str, dict[str, str]]
_WIDTH = 100
_SECONDS = 10


def listed(offers: Offers, indent: str = "") -> list[str]:
    lines = []
    for heading, variables in offers.items():
        items = (f"{name} ({words})" if words else name for name, words in variables.items())
        # So that a line is not broken within an item.
        text = ", ".join(printable(item).replace(" ", "\0") for item in items)
        lines += textwrap.wrap(
            f"{heading}: {text}",
            _WIDTH,
            initial_indent=indent,
            subsequent_indent=f"{indent}    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    return [line.replace("\0", " ") for line in lines]


def inspect_model(model: Path) -> tuple[float, Offers]:
    """Its usual seconds a tick, and what it offers."""
    options = Mujoco.parse({"model": str(model)})
    engine = MujocoLoader.from_options(options, Task(variables={}), Path())
    return engine.describe()["dt"], engine.offers()


def write_task(path: Path, model: Path, dt: float, offers: Offers) -> None:
    engine = {"name": "mujoco", "model": os.path.relpath(model.resolve(), path.resolve().parent)}
    keyframes = list(offers.get("keyframes", ()))
    if keyframes:
        engine["keyframe"] = "home" if "home" in keyframes else keyframes[0]
    senses = ["qpos", "qvel", *offers.get("sensors", ())]
    lines = [
        "# The model offers these. Each is hidden until it is made observable.",
        *listed(offers, "#   "),
        f"dt: {dt!r}",
        "engine:",
        *(f"  {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in engine.items()),
        "variables:",
        "  # The action is ctrl, unless that has a law, such as {value: 0.5 * action}.",
        *(f"  {name}: {{observable: true}}" for name in senses),
        "reward: 0  # An expression, such as: dt * qvel[0]",
        "terminate: false  # A condition, such as: qpos[0] > 1",
        f"max_steps: {max(1, round(_SECONDS / dt))}",
    ]
    with creating(path) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
