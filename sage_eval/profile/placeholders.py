"""The `$names` with which one suite fits any task."""

import re
from collections.abc import Callable, Mapping
from random import Random
from typing import Any

from model_node.language.laws import Laws
from sage_core.errors import ConfigError, suggestion, under

_PLACEHOLDER = re.compile(r"\$(\w+)")
Meanings = Mapping[str, Callable[[], Any]]


def meanings(laws: Laws, dose: float | None = None, seed: int = 0) -> Meanings:
    """What each name stands for. `seed` picks `$some_sensors`, so that each trial has its own."""
    sensors = laws.senses(0)
    known: dict[str, Callable[[], Any]] = {
        "sensors": lambda: sensors,
        "actuators": lambda: [law.name for law in laws.actuators(0)],
        "effort": lambda: _effort(laws),
    }
    if dose is not None:
        known["dose"] = lambda: int(dose) if float(dose).is_integer() else dose
        known["some_sensors"] = lambda: _some(sensors, int(dose), seed)
    return known


def filled(template: Any, known: Meanings) -> Any:
    """A placeholder that is a whole value keeps its type; within text it becomes text."""
    if isinstance(template, dict):
        return {key: _part(key, value, known) for key, value in template.items()}
    if isinstance(template, list | tuple):
        return [_part(index, value, known) for index, value in enumerate(template)]
    if not isinstance(template, str):
        return template

    def meaning(found: re.Match[str]) -> Any:
        if found[1] not in known:
            hint = suggestion(found[0], (f"${name}" for name in known), "Here you can use")
            raise ConfigError(f"there is no placeholder {found[0]}", token=found[0], hint=hint)
        return known[found[1]]()

    if whole := _PLACEHOLDER.fullmatch(template):
        return meaning(whole)
    return _PLACEHOLDER.sub(lambda found: str(meaning(found)), template)


def _part(key: str | int, template: Any, known: Meanings) -> Any:
    with under(key):
        return filled(template, known)


def _some(sensors: list[str], count: int, seed: int) -> list[str]:
    random = Random(seed)
    # Only random() is promised to give the same numbers in every Python.
    chosen = set(sorted(sensors, key=lambda _: random.random())[:count])
    return [name for name in sensors if name in chosen]


def _effort(laws: Laws) -> str:
    """An expression: 0 with every actuator at rest, and 1 with all as far from it as they go."""
    shares = []
    for law in laws.actuators(0):
        assert law.manipulable
        if reach := max(abs(end - law.default) for end in law.manipulable.span):
            shares.append(f"abs({law.name} - {law.default!r}) / {reach!r}")
    if not shares:
        raise ConfigError(f"{laws.task.name} has nothing to spend effort on")
    return f"({' + '.join(shares)}) / {len(shares)}"
