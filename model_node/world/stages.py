"""The links of a channel. Each changes, in place, some columns of the values passing through."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from model_node.language.laws import Image
from sage_core.agent_messages import Actuator
from sage_core.streams import draw, stream_key

Picture = NDArray[Any]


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

    def on_image(self, pixels: Picture, position: int, image: Image, slot: int) -> Picture:
        """`slot` tells a seat's images apart. `pixels` must be left as they are."""
        return pixels


def as_pixels(values: Picture, image: Image) -> Picture:
    """In the image's type. Whole numbers are rounded, and kept within its range."""
    if np.dtype(image.dtype).kind == "f":
        return values.astype(image.dtype)
    return values.round().clip(*image.range or (None, np.inf)).astype(image.dtype)


class Sample(Stage):
    """A sensor that updates every `period` ticks."""

    def __init__(self, period: int) -> None:
        self.period = period
        self._last: dict[str, float] = {}

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, name, _ in self.columns:
            if step % self.period == 0 or name not in self._last:
                self._last[name] = values[place]
            values[place] = self._last[name]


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
        self._stage, self._spans = stage, spans

    def restart(self) -> None:
        self._stage.restart()

    def apply(self, values: list[float], position: int, step: int) -> None:
        before = values[:]
        self._stage.apply(values, position, step)
        for place, (low, high) in self._spans.items():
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

    def on_image(self, pixels: Picture, position: int, image: Image, slot: int) -> Picture:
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


class Delay(Stage):
    """The value of `ticks` ago, give or take up to `jitter`; until there is one, the oldest."""

    def __init__(
        self, ticks: int, jitter: int, seed: int, stream: str, keeps_history: bool
    ) -> None:
        self._keeps_history = keeps_history
        self._new_places: list[int] = []
        self.ticks, self.jitter, self.stream = ticks, jitter, stream
        self._key, self.strength = stream_key(seed, stream), 1.0
        self._history: deque[list[float]] = deque(maxlen=ticks + jitter + 1)
        self._images: dict[int, deque[Picture]] = {}

    def bind(self, columns: Sequence[Column]) -> None:
        """When variables come or go, those that stay keep their past."""
        if list(columns) != list(self.columns):
            old = {c.name: c.place for c in self.columns if c.place not in self._new_places}
            moves = [(old[name], place) for place, name, _ in columns if name in old]
            self._new_places = [place for place, name, _ in columns if name not in old]
            rows = list(self._history) if self._keeps_history and moves else []
            self._history.clear()
            for row in rows:
                moved = [0.0] * (1 + max(column.place for column in columns))
                for source, destination in moves:
                    moved[destination] = row[source]
                self._history.append(moved)
            if not rows:
                self._new_places = []
        self.columns = columns

    def restart(self) -> None:
        self._history.clear()
        self._images.clear()
        self._new_places = []

    def prime(self, values: list[float]) -> None:
        if not self._history:
            self._history.append(values)

    def apply(self, values: list[float], position: int, step: int) -> None:
        history = self._history
        if self._new_places:
            for row in history:
                for place in self._new_places:
                    row[place] = values[place]
            self._new_places = []
        history.append(values.copy())
        old = self._delayed(history, position) if self.jitter or self.strength < 1.0 else history[0]
        if len(old) == len(self.columns) == len(values):
            values[:] = old
            return
        for place, _, _ in self.columns:
            values[place] = old[place]

    def on_image(self, pixels: Picture, position: int, image: Image, slot: int) -> Picture:
        history = self._images.setdefault(slot, deque(maxlen=self._history.maxlen))
        history.append(pixels.copy())
        return self._delayed(history, position)  # type: ignore[no-any-return]

    def _delayed(self, history: deque[Any], position: int) -> Any:
        shift = int(draw(self._key + position) * (2 * self.jitter + 1)) - self.jitter
        lag = round((self.ticks + shift) * self.strength)
        return history[-1 - max(0, min(lag, len(history) - 1))]
