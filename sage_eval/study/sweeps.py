"""`{sweep: [a, b]}` in place of any value: each choice makes a variant of what holds it.

A sweep in an agent makes one agent of each value. One in a condition, or in the keys shared with
experiments, makes one condition of each. Several give every combination, and each is a column of
results.csv.

- `{sweep: [1, 2, 4]}`: these values, which may be lists or mappings.
- `{sweep: {from: 1e-4, to: 0.1, steps: 4, log: true}}`: even steps, on a logarithmic scale if
  asked. The ends may share a unit: `%`, `ms` or `ticks`.
- `{sweep: {positions: [x, theta], speeds: [v, omega]}}`: values with labels.
- `{sweep: [1, 5], as: lag}`: a named column. Within one agent or condition, sweeps of one name move
  together.
"""

import itertools
import json
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from sage_core.errors import ConfigError, KeyPath, under
from sage_core.schema.fields import NumberAndUnit, PositiveCount, Text
from sage_core.schema.record import Record

MAX_VARIANTS = 100_000
Label = str | int | float


class _Steps(Record):
    first: NumberAndUnit = Field(alias="from")
    to: NumberAndUnit
    steps: Annotated[PositiveCount, Field(ge=2, le=MAX_VARIANTS)]
    log: bool = False

    def values(self) -> list[Label]:
        ends, units = (self.first[0], self.to[0]), (self.first[1], self.to[1])
        if units[0] != units[1] and (all(ends) or all(units)):
            cause = "either both ends are percentages, or neither is"
            raise ConfigError(cause if "%" in units else "both ends need the same unit", ("to",))
        if self.log and min(ends) <= 0:
            raise ConfigError("a log sweep needs both ends above 0", ("log",))
        spaced = (np.geomspace if self.log else np.linspace)(*ends, self.steps)
        numbers = [float(f"{value:.12g}") for value in spaced]
        if unit := max(units):
            return [f"{number:g}{'' if unit == '%' else ' '}{unit}" for number in numbers]
        return [int(number) if number.is_integer() else number for number in numbers]


class _Written(Record):
    sweep: Any
    name: Text | None = Field(None, alias="as")


@dataclass(frozen=True)
class Sweep:
    """The choices for the value at `path`.

    `keys` say where in the file each of `values` is written, beneath the word sweep.
    """

    path: KeyPath
    name: str
    keys: list[str | int]
    labels: list[Label]
    values: list[Any]


@dataclass(frozen=True)
class Variant:
    """Data with each sweep in it replaced by one choice."""

    data: Any
    chosen: tuple[tuple[Sweep, int], ...]

    @property
    def labels(self) -> dict[str, Label]:
        """By name. Sweeps that share a name show the first one's label."""
        labels: dict[str, Label] = {}
        for sweep, index in self.chosen:
            labels.setdefault(sweep.name, sweep.labels[index])
        return labels

    def in_file(self, path: KeyPath) -> KeyPath:
        """A path in the study as chosen, as a path in the file."""
        for sweep, index in self.chosen:
            if path[: len(sweep.path)] == sweep.path:
                return (*sweep.path, "sweep", sweep.keys[index], *path[len(sweep.path) :])
        return path

    @contextmanager
    def locate(self, *keys: str | int) -> Iterator[None]:
        """Place a ConfigError beneath `keys`, and then within the choice that caused it."""
        try:
            yield
        except ConfigError as problem:
            problem.path = self.in_file((*keys, *problem.path))
            raise


def variants(data: Any, path: KeyPath, taken: Collection[str]) -> list[Variant]:
    """Every combination of the sweeps in `data`, which is at `path`. None gets a name `taken`."""
    groups: dict[str, list[Sweep]] = {}
    found = [(where, _parse(where, written)) for where, written in find_sweeps(data, path)]
    given = {written.name for _, written in found if written.name}
    for where, written in found:
        if written.name is not None and (written.name in taken or not written.name.strip()):
            raise ConfigError(
                f'"{written.name}" cannot name this sweep: it is taken', (*where, "as")
            )
        name = written.name or _name(where, {*taken, *groups, *given})
        with under(*where, "sweep"):
            sweep = Sweep(where, name, *_choices(written.sweep))
            group = groups.setdefault(name, [])
            if group and len(group[0].values) != len(sweep.values):
                raise ConfigError(
                    f'the sweeps called "{name}" move together, so need equal lengths'
                )
        group.append(sweep)
    sizes = [len(group[0].values) for group in groups.values()]
    if math.prod(sizes) > MAX_VARIANTS:
        raise ConfigError(
            f"these sweeps make more than {MAX_VARIANTS:,} combinations", found[-1][0]
        )
    made = []
    for indices in itertools.product(*map(range, sizes)):
        pairs = zip(groups.values(), indices, strict=True)
        chosen = tuple((sweep, index) for group, index in pairs for sweep in group)
        values = {sweep.path: sweep.values[index] for sweep, index in chosen}
        made.append(Variant(_filled(data, path, values), chosen))
    return made


def find_sweeps(data: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    if isinstance(data, dict) and "sweep" in data and data.keys() <= {"sweep", "as"}:
        yield path, data
    elif isinstance(data, dict | list):
        members = data.items() if isinstance(data, dict) else enumerate(data)
        for key, value in members:
            yield from find_sweeps(value, (*path, key))


def labelled(name: str, labels: dict[str, Label]) -> str:
    values = ", ".join(f"{key}={label}" for key, label in labels.items())
    return f"{name} ({values})" if name and values else name or values


def _parse(path: KeyPath, written: dict[str, Any]) -> _Written:
    if inner := next(find_sweeps(written["sweep"], (*path, "sweep")), None):
        raise ConfigError("a sweep cannot hold another", inner[0])
    with under(*path):
        return _Written.parse(written)


def _choices(written: Any) -> tuple[list[str | int], list[Label], list[Any]]:
    if not isinstance(written, dict | list) or not written:
        hint = "Or give {from: 0, to: 1, steps: 5}, or a mapping of labels to values."
        raise ConfigError("a sweep is a list of one or more values", hint=hint)
    if isinstance(written, dict) and not written.keys() & {"from", "to"}:
        return list(written), list(written), list(written.values())
    values = _Steps.parse(written).values() if isinstance(written, dict) else written
    labels, seen = [_label(value) for value in values], set()
    for index, label in enumerate(labels):
        if label in seen:
            raise ConfigError(f"{label} is in this sweep twice", (index,))
        seen.add(label)
    return list(range(len(values))), labels, values


def _label(value: Any) -> Label:
    if isinstance(value, str):
        return " ".join(value.split())
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    return json.dumps(value, ensure_ascii=False).replace('"', "")


def _name(path: KeyPath, taken: set[str]) -> str:
    """The key that holds the sweep, with as many of those above it as make it unique."""
    words = [key for key in path if isinstance(key, str)]
    lengthened = (".".join(words[-count:]) for count in range(1, len(words) + 1))
    numbered = (f"{words[-1]}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain(lengthened, numbered) if name not in taken)


def _filled(data: Any, path: KeyPath, values: dict[KeyPath, Any]) -> Any:
    if path in values:
        return values[path]
    if isinstance(data, dict):
        return {key: _filled(value, (*path, key), values) for key, value in data.items()}
    if isinstance(data, list):
        return [_filled(value, (*path, index), values) for index, value in enumerate(data)]
    return data
