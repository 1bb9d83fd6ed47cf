"""The links of a channel. Each changes, in place, some columns of the values passing through."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from model_node.language.laws import Image
from sage_core.agent_messages import Actuator
from sage_core.schema.faults import ActuatorFault

Pixels = NDArray[Any]


class Column(NamedTuple):
    """One value of a channel: its place there, and its variable's name and range."""

    place: int
    name: str
    range: tuple[float, float] | None


class Stage:
    """One link of a channel.

    `position` is the tick's place in every random stream. `strength` is how far a ramp is.
    """

    strength = 1.0
    columns: Sequence[Column] = ()

    def bind(self, columns: Sequence[Column]) -> None:
        self.columns = columns

    def restart(self) -> None:
        """An episode begins."""

    def prime(self, values: list[float]) -> None:
        """What the channel carried before the stage saw anything."""

    def apply(self, values: list[float], position: int, step: int) -> None:
        raise NotImplementedError

    def on_image(self, pixels: Pixels, position: int, image: Image, slot: int) -> Pixels:
        """`slot` tells a seat's images apart. `pixels` must be left as they are."""
        return pixels


def as_pixels(values: Pixels, image: Image) -> Pixels:
    """In the image's type. Whole numbers are rounded, and kept within its range."""
    if np.dtype(image.dtype).kind == "f":
        return values.astype(image.dtype)
    return values.round().clip(*image.range or (None, np.inf)).astype(image.dtype)


def why_unfit(pixels: Pixels | None, image: Image) -> str | None:
    """Why what an engine drew is not this image. It need not draw one that nobody senses."""
    if pixels is None:
        return None
    given, drew = np.asarray(pixels), f'the task\'s engine drew "{image.name}"'
    if given.squeeze().shape != tuple(side for side in image.shape if side != 1):
        return f"{drew} in the shape {given.shape}, and the task has {image.shape}"
    if given.dtype == image.dtype:
        return None
    if not ((given >= 0) & (given < 256)).all():
        return f"{drew} with values outside 0 to 255"
    if given.max() <= 1 and (given % 1).any():
        return f"{drew} with values from 0 to 1, which would be black. Scale them to 255"
    return None


class Sample(Stage):
    """A sensor that updates every `period` ticks."""

    def __init__(self, period: int) -> None:
        self.period = period
        self._last: dict[str, float] = {}
        self._images: dict[int, Pixels] = {}
        self._is_due = True

    def apply(self, values: list[float], position: int, step: int) -> None:
        self._is_due = is_due = step % self.period == 0
        for place, name, _ in self.columns:
            if is_due or name not in self._last:
                self._last[name] = values[place]
            values[place] = self._last[name]

    def on_image(self, pixels: Pixels, position: int, image: Image, slot: int) -> Pixels:
        if self._is_due or slot not in self._images:
            self._images[slot] = pixels.copy()
        return self._images[slot]


class Invert(Stage):
    """A stage that mirrors each value within its range."""

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, _, span in self.columns:
            values[place] = (span[0] + span[1] if span else 0.0) - values[place]


class Permute(Stage):
    """A stage that moves each name's value to the name that `destinations` gives."""

    def __init__(self, destinations: Mapping[str, str]) -> None:
        self._destinations = destinations
        self.moves: list[tuple[int, int]] = []

    def bind(self, columns: Sequence[Column]) -> None:
        places = {column.name: column.place for column in columns}
        whole = places.keys() >= self._destinations.keys()
        self.moves = [(places[a], places[b]) for a, b in self._destinations.items() if whole]

    def apply(self, values: list[float], position: int, step: int) -> None:
        before = values[:]
        for source, destination in self.moves:
            values[destination] = before[source]


class Substitute(Stage):
    """A stage that turns each of an actuator's choices into another.

    With `nearest`, a noisy value goes with the nearest key of the table, and keeps its noise.
    If the table is a mirror, so is the stage: between two choices there may be no nearest.
    """

    def __init__(self, table: Mapping[float, float], nearest: bool) -> None:
        self.table, self.nearest = table, nearest
        sums = {old + new for old, new in table.items()}
        self.mirror = sums.pop() if len(sums) == 1 else None

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, _, _ in self.columns:
            value = values[place]
            if value in self.table:
                values[place] = self.table[value]
            elif self.nearest and self.mirror is not None:
                values[place] = self.mirror - value
            elif self.nearest:
                choice = _nearest(value, self.table)
                values[place] = self.table[choice] + (value - choice)


class Snap(Stage):
    """A stage that gives each place the nearest of its `allowed` values."""

    def __init__(self, allowed: Mapping[int, Sequence[float]]) -> None:
        self.allowed = allowed

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, allowed in self.allowed.items():
            values[place] = _nearest(values[place], allowed)


class WithinRange(Stage):
    """A stage whose change takes no value out of its range, or further out than it was."""

    def __init__(self, stage: Stage, spans: Mapping[int, tuple[float, float]]) -> None:
        self.stage, self.spans = stage, spans

    def restart(self) -> None:
        self.stage.restart()

    def prime(self, values: list[float]) -> None:
        self.stage.prime(values)

    def apply(self, values: list[float], position: int, step: int) -> None:
        before = values[:]
        self.stage.apply(values, position, step)
        for place, (low, high) in self.spans.items():
            values[place] = min(
                max(values[place], min(low, before[place])), max(high, before[place])
            )


class Limit(Stage):
    """A stage that keeps each place to what its actuator takes now. The default always passes."""

    def __init__(self, actuators: Mapping[int, Actuator]) -> None:
        self._actuators = actuators

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, actuator in self._actuators.items():
            if values[place] == actuator.default:
                continue
            if actuator.range:
                values[place] = min(max(values[place], actuator.range[0]), actuator.range[1])
            else:
                values[place] = _nearest(values[place], actuator.choices or ())


def _nearest(value: float, candidates: Iterable[float]) -> float:
    return min(candidates, key=lambda candidate: abs(value - candidate))


class Lock(Stage):
    """A stage that holds locked actuators at fixed values."""

    def __init__(self, fixed: Mapping[int, float]) -> None:
        self.fixed = fixed

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, value in self.fixed.items():
            values[place] = value


class Quantize(Stage):
    """A stage that gives the centre of the nearest of `bins` equal parts of the range."""

    def __init__(self, bins: int) -> None:
        self.bins = bins

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, _, span in self.columns:
            if span and (width := (span[1] - span[0]) / self.bins) > 0:
                index = min(self.bins - 1, max(0.0, (values[place] - span[0]) / width)) // 1
                values[place] = span[0] + (index + 0.5) * width

    def on_image(self, pixels: Pixels, position: int, image: Image, slot: int) -> Pixels:
        if image.dtype == "uint8" and image.range == (0, 255):
            width = 256 / self.bins
            centres = ((np.arange(256) // width + 0.5) * width).clip(0, 255).astype(np.uint8)
            return centres[pixels]
        if image.range is None:
            return pixels
        low, width = image.range[0], (image.range[1] - image.range[0]) / self.bins
        return as_pixels(
            low + (((pixels - low) // width).clip(0, self.bins - 1) + 0.5) * width, image
        )


class FaultyActuator(Stage):
    """A deadband, a gain, a limit and a first-order lag, in that order.

    Along a ramp, each moves away from what changes nothing.
    """

    def __init__(self, given: ActuatorFault, dt: float) -> None:
        self.given, self.dt = given, dt
        self._gain = 1.0 if given.gain is None else given.gain
        self._lag = given.lag.exact_ticks(dt) if given.lag else 0
        # A place and a name; the deadband, the limit, and the largest size within the range.
        self._rows: list[tuple[int, str, float, float, float]] = []
        self._outputs: dict[str, float] = {}

    @property
    def can_limit(self) -> bool:
        return any(limit < reach for _, _, _, limit, reach in self._rows)

    def bind(self, columns: Sequence[Column]) -> None:
        self.columns, self._rows, given = columns, [], self.given
        for place, name, span in columns:
            deadband = given.deadband.within(span) if given.deadband else None
            limit = given.limit.within(span) if given.limit else None
            limit = math.inf if limit is None else limit
            reach = max(map(abs, span)) if span else math.inf
            self._rows.append((place, name, deadband or 0.0, limit, reach))

    def restart(self) -> None:
        self._outputs = {}

    def prime(self, values: list[float]) -> None:
        self._outputs = {name: values[place] for place, name, _ in self.columns} | self._outputs

    def apply(self, values: list[float], position: int, step: int) -> None:
        strength, outputs = self.strength, self._outputs
        gain, lag = self._gain + (1 - strength) * (1 - self._gain), self._lag * strength
        kept = math.exp(-1 / lag) if lag else 0.0
        for place, name, deadband, limit, reach in self._rows:
            if strength < 1 and limit < reach < math.inf:
                limit += (1 - strength) * (reach - limit)
            value = 0.0 if abs(values[place]) < deadband * strength else values[place] * gain
            value = min(max(value, -limit), limit)
            if kept:
                value += kept * (outputs.get(name, value) - value)
            values[place] = outputs[name] = value
