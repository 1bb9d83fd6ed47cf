"""The kinds of noise. Each variable has its own stream."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from model_node.language.laws import Image
from model_node.world.draws import DrawsAhead
from model_node.world.stages import Column, Picture, Stage, as_pixels
from sage_core.schema.entry import Noise
from sage_core.streams import MASK, draw, quantile, stream_key

UNIFORM_WIDTH = math.sqrt(12)


def _quantile_of_any_width(chance: float, mean: float, std: float) -> float:
    return mean + std * quantile(chance, 0.0, 1.0)


class _Noise(Stage):
    def __init__(self, noise: Noise, seed: int, stream: str, dt: float) -> None:
        self._noise, self._seed, self.stream, self._dt = noise, seed, stream, dt
        self.strength = 1.0
        self.rows: list[tuple[int, str, int, float, float]] = []
        self._memory: dict[str, float] = {}
        self._image_memory: dict[int, np.ndarray] = {}

    def bind(self, columns: Sequence[Column]) -> None:
        self.rows = []
        for place, name, span in columns:
            if sizes := self._sizes(span):
                key = stream_key(self._seed, f"{self.stream}/{name}")
                self.rows.append((place, name, key, *sizes))

    def restart(self) -> None:
        self._memory.clear()
        self._image_memory.clear()

    def _sizes(self, span: tuple[float, float] | None) -> tuple[float, float] | None:
        std = self._noise.std.within(span) if self._noise.std else 0.0
        mean = self._noise.mean.within(span)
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

    def on_image(self, pixels: Picture, position: int, image: Image, slot: int) -> Picture:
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
        return math.exp(-self._dt / self._noise.correlation)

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
        return 0.0, self._noise.chance

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, _, key, _, chance in self.rows:
            if draw(key + position) < chance * self.strength:
                values[place] = 0.0

    def on_image(self, pixels: Picture, position: int, image: Image, slot: int) -> Picture:
        return np.zeros_like(pixels) if self._frame_lost(position, slot) else pixels

    def _frame_lost(self, position: int, slot: int) -> bool:
        return self._generator(position, slot).random() < self._noise.chance * self.strength


class Stuck(Dropout):
    """Lost values, which repeat the one before."""

    def apply(self, values: list[float], position: int, step: int) -> None:
        for place, name, key, _, chance in self.rows:
            if name in self._memory and draw(key + position) < chance * self.strength:
                values[place] = self._memory[name]
            self._memory[name] = values[place]

    def on_image(self, pixels: Picture, position: int, image: Image, slot: int) -> Picture:
        if slot not in self._image_memory or not self._frame_lost(position, slot):
            self._image_memory[slot] = pixels.copy()
        return self._image_memory[slot]


KINDS: dict[str, type[_Noise]] = {
    kind.__name__.lower(): kind for kind in (Gaussian, Uniform, Drifting, Bias, Dropout, Stuck)
}
