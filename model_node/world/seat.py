"""One agent's place in the world: what it senses, may do, and has earned."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from model_node.language.laws import Image, Laws
from model_node.world.lateness import Delay, Late, Route
from model_node.world.slots import Slots, as_actuator
from model_node.world.stages import Column, Pixels, Sample, Stage
from sage_core.agent_messages import Actuator, ImageSpec, News
from sage_core.errors import in_words
from sage_core.phrases import describe_values
from sage_core.schema.faults import Feedback

# An action that went through float32 may miss its bound, or its choice, by a rounding error.
ROUNDING = 1e-6


class RewardDelay:
    """Feedback that comes late, or never. What is held back is paid when the episode ends."""

    def __init__(self, given: Feedback, dt: float, laws: Laws) -> None:
        self.given, self.dt, self._add_up = given, dt, laws.add_up
        self.mode, self.delay = given.mode, math.ceil(given.delay.exact_ticks(dt))
        self._queue: deque[float] = deque()
        self._total = 0.0

    def pay(self, reward: float, ended: int) -> float:
        if self.mode == "none":
            return 0.0
        if self.mode == "episode":
            self._total += reward
        else:
            self._queue.append(reward)
        if ended:
            return self.release()
        return self._queue.popleft() if len(self._queue) > self.delay else 0.0

    def release(self) -> float:
        held = self._total + self._add_up(self._queue)
        self._total = 0.0
        self._queue.clear()
        return held


class Seat:
    """One agent's slot in the world, with its sense and feedback channels.

    `reward` is the last tick's true reward, and `feedback` what the agent is told of it. `form` is
    that of its actions, if its spaces are an environment's own.
    """

    def __init__(self, number: int, name: str, slots: Slots) -> None:
        self.number, self.name, self.slots = number, name, slots
        self.sensed: list[float] = []
        self.images: dict[str, Pixels] = {}
        self.form: Any = None
        self.reward = self.feedback = self.score = 0.0
        self.decisions = self.last_decision = self.refused = self.dropped = 0
        self.news: deque[News] = deque(maxlen=1000)
        self.visible: set[str] = set()
        self.stages: list[Stage] = []
        self.image_stages: list[tuple[Stage, Image]] = []
        self.reward_stages: list[Stage] = []
        self.reward_delays: list[RewardDelay] = []
        self.places: dict[str, int] = {}
        self.aliases = {f"spare_action_{n}": each.name for n, each in enumerate(slots.actuators)}
        self._accepted: dict[str, list[Actuator]] = {}
        self._samples: dict[int, Sample] = {}
        self._hidden: list[int] = []
        self._applies: list[Callable[[list[float], int, int], None]] = []
        self._seen_images: list[tuple[ImageSpec, Image | None]] = []
        self.only_numbers = True
        self._delays_before: list[RewardDelay] = []
        self._owed = 0.0
        self._routes: dict[tuple[tuple[Late, ...], bool], Route] = {}
        self._route_of: dict[str, Route] = {}

    @property
    def age(self) -> float:
        """In seconds: of the oldest part that it senses now, through delays and lost messages."""
        if not self._routes:
            return 0.0
        return max(route.age for route in self._routes.values())

    @property
    def ages(self) -> dict[str, float]:
        """Those of its senses that are above 0. Empty if all its senses take the same route."""
        if len(self._routes) < 2 and len(self._route_of) in (0, len(self.visible)):
            return {}
        return {name: age for name, route in self._route_of.items() if (age := route.age)}

    def clear_channels(self, laws: Laws) -> None:
        """Back to the channels that the task itself gives, for the interventions to add to."""
        self.visible = set(laws.senses(self.number))
        self._delays_before, self.reward_delays = self.reward_delays, []
        self.image_stages, self.stages, self.reward_stages = [], [], []
        by_period: dict[int, list[Column]] = {}
        for column in self.columns(laws):
            by_period.setdefault(laws.variables[column.name].sense_period, []).append(column)
        images = laws.images.values()
        for period in sorted({*by_period, *(image.sense_period for image in images)} - {1}):
            stage = self._samples.setdefault(period, Sample(period))
            stage.bind(by_period.get(period, []))
            self.stages.append(stage)
            self.image_stages += [(stage, each) for each in images if each.sense_period == period]

    def finish_channels(self, laws: Laws) -> bool:
        """Whether anything now stands between the world and the agent."""
        self._hidden = [c.place for c in self.columns(laws) if c.name not in self.visible]
        shown = ((slot, self.slots.image_in(slot, laws)) for slot in self.slots.images)
        self._seen_images = [(s, i if i and i.name in self.visible else None) for s, i in shown]
        ended = [delay for delay in self._delays_before if delay not in self.reward_delays]
        self._owed += laws.add_up(delay.release() for delay in ended)
        own = laws.actuators(self.number)
        self.slots.appeared |= self.visible | {law.name for law in own}

        place_of = {law.name: place for place, law in enumerate(laws.manipulables)}
        self.places = {law.name: place_of[law.name] for law in own}
        self._accepted = {law.name: [as_actuator(law)] for law in own}
        for alias, actuator in zip(self.aliases, self.slots.actuators, strict=True):
            self._accepted.setdefault(actuator.name, []).append(actuator)
            self._accepted.setdefault(alias, self._accepted[actuator.name])
            if actuator.name in self.places:
                self.places.setdefault(alias, self.places[actuator.name])
        self._applies = [stage.apply for stage in self.stages]
        self._find_routes()
        self._applies += [route.follow for route in self._routes.values() if route.needs_following]
        shapes_reward = self.reward_stages or self.reward_delays or self._owed
        self.only_numbers = not (shapes_reward or self.slots.images)
        return bool(self.stages or self._hidden or not self.only_numbers)

    @property
    def senses_truly(self) -> bool:
        """Whether no intervention changes what it senses."""
        return not (self.stages or self._hidden) and all(image for _, image in self._seen_images)

    def columns(self, laws: Laws) -> list[Column]:
        """The sensor slots whose variables exist."""
        return [
            Column(place, name, laws.variables[name].range)
            for place, name in enumerate(self.slots.sensor_names)
            if name is not None and name in laws.variables
        ]

    def restart(self) -> None:
        self.reward = self.feedback = self.score = self._owed = 0.0
        self.decisions = self.last_decision = self.refused = self.dropped = 0
        for stage in self.stages + self.reward_stages:
            stage.restart()
        for reward_delay in self.reward_delays:
            reward_delay.release()

    def filter(self, images: dict[str, Pixels], position: int, step: int, ended: int) -> None:
        """Pass the true senses and reward through the channels."""
        sensed, hidden = self.sensed, self._hidden
        # Before the stages too, so that none can carry a hidden value into another slot.
        for place in hidden:
            sensed[place] = 0.0
        for apply in self._applies:
            apply(sensed, position, step)
        for place in hidden:
            sensed[place] = 0.0
        if self.only_numbers:
            return
        if self._seen_images:
            self.images = {
                slot.name: self._filtered_image(slot, image, images, position)
                for slot, image in self._seen_images
            }
        if self.reward_stages and step:
            told = [self.feedback]
            for stage in self.reward_stages:
                stage.apply(told, position, step)
            (self.feedback,) = told
        if (self.reward_delays or self._owed) and step:
            self.feedback, self._owed = self.feedback + self._owed, 0.0
            for reward_delay in self.reward_delays:
                self.feedback = reward_delay.pay(self.feedback, ended)

    def pixels(self) -> dict[str, bytes]:
        """Each image that it senses, in row-major order."""
        slots = self.slots.images
        return {s.name: np.asarray(self.images[s.name], s.dtype).tobytes() for s in slots}

    def refusal(self, values: Mapping[str, float]) -> str | None:
        """Why an action cannot be taken, or None if it can."""
        for name, value in values.items():
            if name not in self._accepted:
                known = in_words(actuator.name for actuator in self.slots.shown_actuators(False))
                return f'there is no actuator "{name[:60]}"; there is {known}'
            for actuator in self._accepted[name]:
                if fits(actuator, value):
                    break
            else:
                return f"{name} takes {describe_values(actuator)}, not {value:g}"
        return None

    def clipped(self, values: dict[str, float]) -> dict[str, float]:
        """Each value that lies outside its actuator's range, brought to the nearer end."""
        clipped = dict(values)
        for name, value in values.items():
            actuators = self._accepted.get(name, ())
            first = actuators[0] if actuators else None
            if not first or not first.range or first.bounds == "none":
                continue
            if first.bounds == "advised" or not any(fits(each, value) for each in actuators):
                clipped[name] = min(max(value, first.range[0]), first.range[1])
        return clipped

    def _find_routes(self) -> None:
        by_name: dict[str, list[Late]] = {}
        waiting: set[str] = set()
        for stage in self.stages:
            if isinstance(stage, Late):
                images = [image.name for own, image in self.image_stages if own is stage]
                names = [column.name for column in stage.columns]
                for name in self.visible.intersection(names + images):
                    by_name.setdefault(name, []).append(stage)
                if isinstance(stage, Delay):
                    waiting.update(images, filter(stage.discrete.__contains__, names))
        keys = {name: (tuple(stages), name in waiting) for name, stages in by_name.items()}
        self._routes = {key: self._routes.get(key) or Route(*key) for key in set(keys.values())}
        self._route_of = {name: self._routes[key] for name, key in keys.items()}

    def _filtered_image(
        self, slot: ImageSpec, image: Image | None, images: dict[str, Pixels], position: int
    ) -> Pixels:
        pixels = images.get(image.name) if image else None
        if pixels is None:
            return np.zeros(slot.shape, slot.dtype)
        for stage, its_image in self.image_stages:
            if its_image.name == (image and image.name):
                pixels = stage.on_image(pixels, position, its_image, self.slots.images.index(slot))
        return pixels


def fits(actuator: Actuator, value: float) -> bool:
    if actuator.bounds != "kept":
        return math.isfinite(value)
    if actuator.range:
        low, high = actuator.range
        slack = ROUNDING * max(abs(low), abs(high))
        return low - slack <= value <= high + slack
    choices = actuator.choices or ()
    return value in choices or any(abs(value - c) <= ROUNDING * abs(c) for c in choices)
