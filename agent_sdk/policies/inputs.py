"""Build a policy's input from a seat's senses, as an agent's `inputs` say."""

import difflib
from collections.abc import Callable, Collection
from operator import itemgetter
from typing import Any

import numpy as np

from sage_core.agent_messages import SeatSpec
from sage_core.errors import ConfigError, suggestion, under
from sage_core.native_spaces import NativeSpaces, Part
from sage_core.seat_env import NUMBERS
from sage_core.variable_names import title_of

PREVIOUS_ACTION = "previous_action"
Reader = Callable[[Any], Any]


class InputBuilder:
    """Called with an observation, it gives the policy's input. `hidden` are names it cannot have.

    `previous` is the policy's last output as a vector, and zeros at an episode's start.
    """

    def __init__(self, inputs: Any, spec: SeatSpec, hidden: Collection[str] = ()) -> None:
        self.previous = np.zeros(len(spec.actuators))
        self._readers = {PREVIOUS_ACTION: lambda _: self.previous} | _sense_readers(spec)
        self._hidden = hidden
        self._build: Reader = lambda observation: observation
        with under("inputs"):
            if isinstance(inputs, dict):
                entries = {key: self._entry(key, value) for key, value in inputs.items()}
                self._build = lambda seen: {key: read(seen) for key, read in entries.items()}
            elif inputs is not None:
                self._build = self._vector(inputs)

    def __call__(self, observation: Any) -> Any:
        return self._build(observation)

    def _entry(self, key: str, value: Any) -> Reader:
        with under(key):
            if isinstance(value, list):
                return self._vector(value)
            if isinstance(value, dict):
                return lambda _: str(value["text"])
            names = [name.strip() for name in value.split(",")]
            known = [title_of(name) in (*self._hidden, *self._readers) for name in names]
            if len(names) > 1 and all(known):
                return self._vector(names)
            near = difflib.get_close_matches(value, self._readers, n=1, cutoff=0.8)
            if all(known) or (value.isidentifier() and near):
                return self._sense(value, f" For constant text, write {{text: {value}}}.")
            return lambda _: value

    def _vector(self, items: list[Any]) -> Reader:
        readers = []
        for index, item in enumerate(items):
            with under(index):
                readers.append(self._sense(item) if isinstance(item, str) else _constant(item))
        return lambda seen: np.concatenate([read(seen) for read in readers], None, dtype=float)

    def _sense(self, name: str, advice: str = "") -> Reader:
        if name in self._readers:
            return self._readers[name]
        hint = suggestion(name, (each for each in self._readers if "[" not in each), "It can have")
        why = "is hidden from the agent" if name in self._hidden else "is not among its senses"
        raise ConfigError(f'"{name}" {why}', token=name, hint=hint + advice)


def _constant(numbers: list[float]) -> Reader:
    array = np.array(numbers, float)
    return lambda _: array


def _sense_readers(spec: SeatSpec) -> dict[str, Reader]:
    """Each vector, each of its numbers, and each image."""
    readers: dict[str, Reader] = {}
    if spec.spaces is not None:
        for part in NativeSpaces(spec.spaces).observation.all:
            readers |= {name: _element(part, place) for place, name in enumerate(part.scalars)}
            readers[part.name] = part.of
        return readers
    if spec.image:
        return {spec.all_images[0].name: lambda image: image}
    places: dict[str, Any] = {}
    for place, sensor in enumerate(spec.sensors):
        places[sensor.name] = place
        if "[" in sensor.name:
            places.setdefault(title_of(sensor.name), []).append(place)
    readers |= {name: _numbers(own, bool(spec.images)) for name, own in places.items()}
    return readers | {image.name: itemgetter(image.name) for image in spec.images}


def _element(part: Part, place: int) -> Reader:
    return lambda seen: np.ravel(part.of(seen))[place]


def _numbers(places: int | list[int], beside_images: bool) -> Reader:
    read: Reader = itemgetter(places)
    if isinstance(places, list) and places[-1] - places[0] == len(places) - 1:
        read = itemgetter(slice(places[0], places[-1] + 1))  # several times as fast
    return (lambda seen: read(seen[NUMBERS])) if beside_images else read
