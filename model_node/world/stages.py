"""The links of a channel. Each changes, in place, some columns of the values passing through."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sage_core.streams import draw, stream_key

Picture = NDArray[np.uint8]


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

    def on_image(self, image: Picture, position: int) -> Picture:
        return image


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
    """A stage that turns each of an actuator's choices into another."""

    def __init__(self, table: Mapping[float, float]) -> None:
        self.table = table

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, _, _ in self.columns:
            values[place] = self.table.get(values[place], values[place])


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
            if span and span[1] > span[0]:
                width = (span[1] - span[0]) / self.bins
                index = min(self.bins - 1, max(0.0, (values[place] - span[0]) / width)) // 1
                values[place] = span[0] + (index + 0.5) * width

    def on_image(self, image: Picture, position: int) -> Picture:
        width = 256 / self.bins
        centres = ((np.arange(256) // width + 0.5) * width).clip(0, 255).astype(np.uint8)
        return centres[image]


class Delay(Stage):
    """The value of `ticks` ago, give or take up to `jitter`; until there is one, the oldest."""

    def __init__(self, ticks: int, jitter: int, seed: int, stream: str) -> None:
        self.ticks, self.jitter, self.stream = ticks, jitter, stream
        self._key, self.strength = stream_key(seed, stream), 1.0
        self._history: deque[list[float]] = deque(maxlen=ticks + jitter + 1)
        self._images: deque[Picture] = deque(maxlen=ticks + jitter + 1)

    def bind(self, columns: Sequence[Column]) -> None:
        if list(columns) != list(self.columns):
            self._history.clear()
        self.columns = columns

    def restart(self) -> None:
        self._history.clear()
        self._images.clear()

    def prime(self, values: list[float]) -> None:
        if not self._history:
            self._history.append(values)

    def apply(self, values: list[float], position: int, step: int) -> None:
        history = self._history
        history.append(values.copy())
        old = self._delayed(history, position) if self.jitter or self.strength < 1.0 else history[0]
        if len(values) == len(self.columns):
            values[:] = old
            return
        for place, _, _ in self.columns:
            values[place] = old[place]

    def on_image(self, image: Picture, position: int) -> Picture:
        self._images.append(image.copy())
        return self._delayed(self._images, position)  # type: ignore[no-any-return]

    def _delayed(self, history: deque[Any], position: int) -> Any:
        shift = int(draw(self._key + position) * (2 * self.jitter + 1)) - self.jitter
        lag = round((self.ticks + shift) * self.strength)
        return history[-1 - max(0, min(lag, len(history) - 1))]
