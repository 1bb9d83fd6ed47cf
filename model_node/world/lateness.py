"""The stages that deliver old values, and the age of what comes out of a chain of them."""

import math
from collections import deque
from collections.abc import Container, Mapping, Sequence
from typing import Any

from model_node.language.laws import Image
from model_node.world.stages import Column, Pixels, Stage
from sage_core.schema import faults
from sage_core.streams import draw, stream_key


class Late(Stage):
    """A stage that may give what it was given earlier."""

    dt: float

    @property
    def lag(self) -> float:
        """How many ticks ago it was given what it gave last."""
        raise NotImplementedError

    def age(self, given: float, past: deque[float], waits: bool) -> float:
        """The age of its output, in ticks, if its input has the age `given`.

        It is called once a tick, and keeps what it needs in `past`. `waits` is for values that are
        not interpolated.
        """
        raise NotImplementedError


class Delay(Late):
    """The value of `ticks` ago, give or take up to `jitter`; until there is one, the oldest.

    Between two ticks it interpolates, but images and the `discrete` columns wait for the next tick.
    The `angles` go the shorter way round. One that is given in whole ticks keeps to them along a
    ramp.
    """

    discrete: Container[str] = ()
    angles: Mapping[str, float] = {}

    def __init__(
        self, given: faults.Delay, seed: int, stream: str, dt: float, keeps_history: bool
    ) -> None:
        self._keeps_history = keeps_history
        self._new_places: list[int] = []
        self.given, self.stream, self.dt = given, stream, dt
        self._ticks = ticks = given.length.exact_ticks(dt)
        self._jitter = jitter = given.jitter.exact_ticks(dt)
        self._ordered, self._rounds = given.ordered, given.time is None and not jitter % 1
        self._key, self.strength = stream_key(seed, stream), 1.0
        self._is_fixed = not (jitter or given.ordered or ticks % 1)
        self._lag: float = 0
        self.longest = math.ceil(ticks + jitter)
        self._history: deque[list[float]] = deque(maxlen=self.longest + 1)
        self._images: dict[int, deque[Pixels]] = {}

    @property
    def lag(self) -> float:
        return max(0, min(self._lag, len(self._history) - 1))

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
        self._new_places, self._lag = [], 0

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
        if self._is_fixed and self.strength == 1.0:
            self._lag, old = self._ticks, history[0]
        else:
            self._lag = self._next_lag(position)
            old = _ago(history, self._lag)
            if part := self._lag % 1:
                self._interpolate(values, _ago(history, self._lag - 1), old, part)
                return
        if len(old) == len(self.columns) == len(values):
            values[:] = old
            return
        for place, _, _ in self.columns:
            values[place] = old[place]

    def on_image(self, pixels: Pixels, position: int, image: Image, slot: int) -> Pixels:
        history = self._images.setdefault(slot, deque(maxlen=self.longest + 1))
        history.append(pixels.copy())
        return _ago(history, self._lag)  # type: ignore[no-any-return]

    def age(self, given: float, past: deque[float], waits: bool) -> float:
        past.append(given)
        if len(past) > self.longest + 1:
            past.popleft()
        lag = math.ceil(self.lag) if waits else self.lag
        older, newer = _ago(past, lag), _ago(past, math.floor(lag))
        return float(lag + newer + (older - newer) * (lag % 1))

    def _next_lag(self, position: int) -> float:
        chance, jitter = draw(self._key + position), self._jitter
        shift = (2 * chance - 1) * jitter if jitter % 1 else int(chance * (2 * jitter + 1)) - jitter
        lag = max(0, (self._ticks + shift) * self.strength)
        lag = round(lag) if self._rounds else lag
        return min(lag, self._lag + 1) if self._ordered else lag

    def _interpolate(
        self, values: list[float], newer: list[float], older: list[float], part: float
    ) -> None:
        for place, name, _ in self.columns:
            gap = older[place] - newer[place]
            between = newer[place] + gap * part
            if name in self.angles and abs(gap) > math.pi:
                low, gap = self.angles[name], gap - math.copysign(math.tau, gap)
                between = low + (newer[place] + gap * part - low) % math.tau
            waits = name in self.discrete or not math.isfinite(between)
            values[place] = older[place] if waits else between


def _ago(history: deque[Any], ticks: float) -> Any:
    return history[-1 - min(math.ceil(ticks), len(history) - 1)]


class Drop(Late):
    """Lost messages: every column holds its last value, for the given share of the ticks.

    Losses come in runs of the given mean length (Gilbert's model), or else independently.
    An episode's first observation is never lost, since there is none to hold.
    """

    def __init__(self, given: faults.Drop, seed: int, stream: str, dt: float) -> None:
        self.given, self.stream, self.dt = given, stream, dt
        self._chance, self._senses = given.probability.fraction, given.channel == "observation"
        self._burst = max(1, given.burst.exact_ticks(dt)) if given.burst else None
        self._key = stream_key(seed, stream)
        self._held: dict[str, float] = {}
        self._images: dict[int, Pixels] = {}
        self._lost, self._has_drawn = 0, False

    @property
    def lag(self) -> float:
        return self._lost

    def restart(self) -> None:
        self._held, self._images = {}, {}
        self._lost, self._has_drawn = 0, False

    def prime(self, values: list[float]) -> None:
        self._held = {name: values[place] for place, name, _ in self.columns} | self._held

    def prime_images(self, by_slot: Mapping[int, Pixels]) -> None:
        self._images = {slot: pixels.copy() for slot, pixels in by_slot.items()}

    def apply(self, values: list[float], position: int, step: int) -> None:
        if step or not self._senses:
            is_lost = draw(self._key + position) < self._chance_now()
            self._lost, self._has_drawn = self._lost + 1 if is_lost else 0, True
        held = self._held
        for place, name, _ in self.columns:
            if self._lost and name in held:
                values[place] = held[name]
            else:
                held[name] = values[place]

    def on_image(self, pixels: Pixels, position: int, image: Image, slot: int) -> Pixels:
        if self._lost and slot in self._images:
            return self._images[slot]
        self._images[slot] = pixels.copy()
        return pixels

    def age(self, given: float, past: deque[float], waits: bool) -> float:
        if not (self._lost and past):
            past.clear()
            past.append(given)
        return self._lost + past[0]

    def _chance_now(self) -> float:
        chance, burst = self._chance * self.strength, self._burst
        if burst is None or not self._has_drawn or not chance:
            return chance
        return 1 - 1 / burst if self._lost else chance / (burst * (1 - chance))


class Route:
    """The late stages that some of a seat's senses pass through, in order."""

    def __init__(self, stages: Sequence[Late], waits: bool) -> None:
        self._stages, self._waits = stages, waits
        self._pasts: list[deque[float]] = [deque() for _ in stages]
        self._age = 0.0

    @property
    def needs_following(self) -> bool:
        """Whether `follow` must be called each tick. One stage knows its own lag."""
        return len(self._stages) > 1

    @property
    def age(self) -> float:
        """In seconds."""
        first = self._stages[0]
        if self.needs_following:
            return self._age * first.dt
        return (math.ceil(first.lag) if self._waits else first.lag) * first.dt

    def follow(self, values: list[float], position: int, step: int) -> None:
        age = 0.0
        for stage, past in zip(self._stages, self._pasts, strict=True):
            if not step:
                past.clear()
            age = stage.age(age, past, self._waits)
        self._age = age
