"""Observations as the learners want them: named slots of a flat vector, scaled or binned."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from agent_sdk.agents.settings import check_flag
from sage_core.errors import InputError, suggestion
from sage_core.native_spaces import Span, bounded_span

MOST_SLOTS = 1024


class Senses:
    """The slots of an environment's observations: their names, their usual spans, their values."""

    def __init__(self, env: gymnasium.Env) -> None:
        space = env.observation_space
        flat = _flat_space(space)
        self.size = flat.shape[0]
        self.names: tuple[str, ...] = _declared(env, "observation_names", self.size) or tuple(
            str(slot) for slot in range(self.size)
        )
        declared = _declared(env, "observation_ranges", self.size) or [None] * self.size
        lows, highs = flat.low.astype(float).tolist(), flat.high.astype(float).tolist()
        self.spans: list[Span | None] = [
            (span and bounded_span(*span)) or bounded_span(low, high)
            for span, low, high in zip(declared, lows, highs, strict=True)
        ]
        is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1
        self.vector: Callable[[Any], Any] = (
            np.asarray if is_vector else functools.partial(spaces.flatten, space)
        )

    def scaler(self, scale: bool) -> "Scaler":
        """With `scale`, a map of each slot's span to [-1, 1]; without, one that changes nothing."""
        check_flag("scale", scale)
        return Scaler(self.spans if scale else [(-1.0, 1.0)] * self.size)

    def slots(self, names: Sequence[str] | None) -> list[int]:
        """Where these sensors are in the vector; all of them for None."""
        if names is None:
            return list(range(self.size))
        if isinstance(names, str) or not names:
            raise InputError(f"sensors must be a list of names, not {names!r}")
        for name in names:
            if str(name) not in self.names:
                hint = suggestion(str(name), self.names, "The sensors are")
                raise InputError(f'there is no sensor "{name}". {hint}')
        return [self.names.index(str(name)) for name in names]


class Scaler:
    """A map of each slot's usual span to [-1, 1]. A slot without one gets a span that grows."""

    def __init__(self, spans: Sequence[Span | None]) -> None:
        low, high = np.array([span or (-1.0, 1.0) for span in spans], np.float32).T
        self.centre = (low + high) / 2
        self.gain = 2 / (high - low)
        self._open = np.flatnonzero([span is None for span in spans])

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.centre) * self.gain

    def widen(self, vectors: np.ndarray) -> bool:
        """Take in these observations, one a row. True if the scale changed."""
        if not self._open.size:
            return False
        reach = np.abs(vectors[:, self._open]).max(axis=0) * self.gain[self._open]
        # Widening only at twice the span keeps the learner's inputs still most of the time.
        outgrown = reach > 2
        self.gain[self._open[outgrown]] /= reach[outgrown]
        return bool(outgrown.any())


def cell_of(value: float, span: Span | None, bins: int) -> complex:
    """A whole number as it stands; any other value's bin, as a key that no real number equals.

    Outliers go to the end bins. Without a span, the whole line is squashed into the bins.
    """
    if value % 1 == 0:
        return value
    if span is None:
        share = 0.5 + 0.5 * value / (1 + abs(value))
    else:
        share = (value - span[0]) / (span[1] - span[0])
    return min(max(int(share * bins), 0), bins - 1) + 1j


def _flat_space(space: spaces.Space) -> spaces.Box:
    is_image = isinstance(space, spaces.Box) and len(space.shape) > 1 and space.dtype == np.uint8
    if is_image or not space.is_np_flattenable or spaces.flatdim(space) > MOST_SLOTS:
        raise InputError(
            f"this agent takes up to {MOST_SLOTS} numbers and no images, but the observations are "
            f"{space}; `random` and `constant` take anything, or bring your own with `use:`"
        )
    flat = spaces.flatten_space(space)
    assert isinstance(flat, spaces.Box)
    return flat


def _declared(env: gymnasium.Env, attribute: str, size: int) -> tuple[Any, ...]:
    # A wrapper may have changed the observations, and then the declaration is not about them.
    declared = tuple(getattr(env.unwrapped, attribute, None) or ())
    return declared if len(declared) == size else ()
