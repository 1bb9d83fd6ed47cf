"""The kinds of noise. Each variable has its own stream."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from model_node.language.laws import Image
from model_node.world.draws import DrawsAhead
from model_node.world.stages import Column, Pixels, Stage, as_pixels
from sage_core.schema.faults import Noise
from sage_core.streams import MASK, draw, quantile, stream_key

UNIFORM_WIDTH = math.sqrt(12)


def _quantile_of_any_width(chance: float, mean: float, std: float) -> float:
    return mean + std * quantile(chance, 0.0, 1.0)


class _Noise(Stage):
    def __init__(self, noise: Noise, seed: int, stream: str, dt: float) -> None:
        self.given, self._seed, self.stream, self.dt = noise, seed, stream, dt
        self.strength = 1.0
        self.rows: list[tuple[int, str, int, float, float]] = []
        self._memory: dict[str, float] = {}
        self._image_memory: dict[int, np.ndarray] = {}

    def bind(self, columns: Sequence[Column]) -> None:
        self.columns, self.rows = columns, []
        for place, name, span in columns:
            if sizes := self._sizes(span):
                key = stream_key(self._seed, f"{self.stream}/{name}")
                self.rows.append((place, name, key, *sizes))

    def restart(self) -> None:
        self._memory.clear()
        self._image_memory.clear()

    def _sizes(self, span: tuple[float, float] | None) -> tuple[float, float] | None:
        std = self.given.std.within(span) if self.given.std else 0.0
        mean = self.given.mean.within(span)
        return None if std is None or mean is None else (mean, std)

    def _generator(self, position: int, slot: int) -> np.random.Generator:
        stream = f"{self.stream}/image {slot}" if slot else self.stream
        return np.random.default_rng(stream_key(self._seed, stream) + position & MASK)


class Gaussian(_Noise):
    """Gaussian noise.

    The commonest kind, so it draws ahead. A stage sees every tick, which keeps those in step.
    """

    def bind(self, columns: Sequence[Column]) -> None:
        super().bind(columns)
        self._source = DrawsAhead([key for _, _, key, _, _ in self.rows])
        self._places = [place for place, _, _, _, _ in self.rows]
        self._means = [mean for _, _, _, mean, _ in self.rows]
        self._stds = [std for _, _, _, _, std in self.rows]
        self._quantile = quantile if all(self._stds) else _quantile_of_any_width
        self._offsets: Iterator[float] | None = None

    def restart(self) -> None:
        self._offsets = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy finds the same draws again from its position."""
        return vars(self) | {"_offsets": None}

    def apply(self, values: list[float], position: int, step: int) -> None:
        offsets, strength = self._offsets, self.strength
        if offsets is None:
            draws = self._source.onwards(position, step)
            offsets = map(self._quantile, draws, cycle(self._means), cycle(self._stds))
            self._offsets = offsets
        for place in self._places:
            values[place] += strength * next(offsets)

    def on_image(self, pixels: Pixels, position: int, image: Image, slot: int) -> Pixels:
        mean, std = self._sizes(image.range) or (0.0, 0.0)
        unit = self._unit_image(position, slot, pixels.shape)
        return as_pixels(pixels + self.strength * (mean + std * unit), image)

    def _unit_image(self, position: int, slot: int, shape: tuple[int, ...]) -> np.ndarray:
        return self._generator(position, slot).standard_normal(shape, dtype=np.float32)


class Uniform(Gaussian):
    """Uniform noise, as wide as gives the stated std."""

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, _, key, mean, std in self.rows:
            unit = (draw(key + position) - 0.5) * UNIFORM_WIDTH
            values[place] += self.strength * (mean + std * unit)

    def _unit_image(self, position: int, slot: int, shape: tuple[int, ...]) -> np.ndarray:
        return (
            self._generator(position, slot).random(shape, dtype=np.float32) - 0.5
        ) * UNIFORM_WIDTH


class Drifting(Gaussian):
    """An Ornstein-Uhlenbeck offset: the stated std, and memory that fades over `correlation`."""

    restart = _Noise.restart

    @property
    def kept(self) -> float:
        return math.exp(-self.dt / self.given.correlation.seconds(self.dt))

    def apply(self, values: list[float], position: int, step: int) -> None:
        kept = self.kept
        for place, name, key, mean, std in self.rows:
            unit = quantile(draw(key + position), 0.0, 1.0)
            if name in self._memory:
                unit = kept * self._memory[name] + math.sqrt(1 - kept * kept) * unit
            self._memory[name] = unit
            values[place] += self.strength * (mean + std * unit)

    def _unit_image(self, position: int, slot: int, shape: tuple[int, ...]) -> np.ndarray:
        unit = super()._unit_image(position, slot, shape)
        if slot in self._image_memory:
            unit = self.kept * self._image_memory[slot] + math.sqrt(1 - self.kept**2) * unit
        self._image_memory[slot] = unit
        return unit


class Bias(Drifting):
    """An offset that is drawn once an episode."""

    @property
    def kept(self) -> float:
        return 1.0


class Dropout(_Noise):
    """Lost values, which read 0."""

    def _sizes(self, span: tuple[float, float] | None) -> tuple[float, float]:
        return 0.0, self.given.chance

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, _, key, _, chance in self.rows:
            if draw(key + position) < chance * self.strength:
                values[place] = 0.0

    def on_image(self, pixels: Pixels, position: int, image: Image, slot: int) -> Pixels:
        return np.zeros_like(pixels) if self._frame_lost(position, slot) else pixels

    def _frame_lost(self, position: int, slot: int) -> bool:
        return self._generator(position, slot).random() < self.given.chance * self.strength


class Stuck(Dropout):
    """Lost values, which repeat the one before."""

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, name, key, _, chance in self.rows:
            if name in self._memory and draw(key + position) < chance * self.strength:
                values[place] = self._memory[name]
            self._memory[name] = values[place]

    def on_image(self, pixels: Pixels, position: int, image: Image, slot: int) -> Pixels:
        if slot not in self._image_memory or not self._frame_lost(position, slot):
            self._image_memory[slot] = pixels.copy()
        return self._image_memory[slot]


class Slip(Dropout):
    """Values that are replaced by random ones: of their `choices`, or else of their range.

    The `discrete` ones stay whole numbers. In an image, each pixel slips by itself.
    """

    choices: Mapping[str, Sequence[float]] = {}
    discrete: Container[str] = ()

    def bind(self, columns: Sequence[Column]) -> None:
        columns = [column for column in columns if column.range or column.name in self.choices]
        super().bind(columns)
        self._keys = [stream_key(self._seed, self.stream_of_values(c.name)) for c in columns]

    def stream_of_values(self, name: str) -> str:
        return f"{self.stream}/{name}/value"

    def apply(self, values: list[float], position: int, step: int) -> None:
        for number, (place, name, key, _, chance) in enumerate(self.rows):
            if draw(key + position) < chance * self.strength:
                pick = draw(self._keys[number] + position)
                values[place] = self._value(name, self.columns[number].range, pick)

    def on_image(self, pixels: Pixels, position: int, image: Image, slot: int) -> Pixels:
        if image.range is None:
            return pixels
        random, (low, high) = self._generator(position, slot), image.range
        slipped = random.random(pixels.shape[:2]) < self.given.chance * self.strength
        result = pixels.copy()
        picks = random.random(result[slipped].shape)
        is_whole = np.dtype(image.dtype).kind != "f"
        values = np.floor(picks * (high - low + 1)) if is_whole else picks * (high - low)
        result[slipped] = low + values
        return result

    def _value(self, name: str, span: tuple[float, float] | None, pick: float) -> float:
        if choices := self.choices.get(name):
            return choices[int(pick * len(choices))]
        assert span
        if name not in self.discrete:
            return span[0] + (span[1] - span[0]) * pick
        low, high = math.ceil(span[0]), math.floor(span[1])
        return float(low + math.floor(pick * (high - low + 1)))


KINDS: dict[str, type[_Noise]] = {
    kind.__name__.lower(): kind
    for kind in (Gaussian, Uniform, Drifting, Bias, Dropout, Stuck, Slip)
}
