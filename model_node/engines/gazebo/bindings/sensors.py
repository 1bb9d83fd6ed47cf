"""Take the readings of Gazebo's sensors, each in the tick in which it was made."""

import base64
import math
from collections.abc import Collection
from typing import Any

from .entities import find
from .failure import Failure
from .messages import message_class, read
from .transport import Transport

_BILLION = 1_000_000_000


class Sensor:
    """One sensor's newest message. Times are in nanoseconds of the episode.

    A rendered one publishes from a thread of its own, so `owed` is the stamp to wait for, and `due`
    is when it next measures.
    """

    def __init__(self, name: str, spec: dict[str, Any]) -> None:
        self.name, self.spec = name, spec
        seconds = 1 / spec["rate"] if spec["rate"] > 0 else 0
        # Gazebo's sensors count in whole milliseconds, and the system that renders them does not.
        self.period, self.own_period = int(seconds * _BILLION), int(seconds * 1000) * 1_000_000
        self.restart()

    def restart(self) -> None:
        self.message: Any = None
        self.stamp = self.owed = -1
        self.due = self.own_period

    def is_current(self) -> bool:
        return self.stamp >= self.owed

    def take(self, message: Any) -> None:
        self.message = message
        self.stamp = message.header.stamp.sec * _BILLION + message.header.stamp.nsec

    def reading(self) -> dict[str, Any]:
        if self.message is None:
            raise Failure(f'the sensor "{self.name}" has given no reading')
        return {key: self._value(key, paths) for key, paths in self.spec["fields"].items()}

    def _value(self, key: str, paths: list[str]) -> Any:
        values = [read(self.message, path) for path in paths]
        if key == "image":
            return base64.b64encode(values[0]).decode()
        if key == "ranges":
            low, high = self.spec["reach"]
            return [max(each, low) if each < high else high for each in values[0]]
        return values if len(values) > 1 else values[0]


class ContactSensor(Sensor):
    """A sensor that publishes at each physics step with a contact. A tick keeps the largest."""

    _collisions: Collection[int] = ()

    def attach(self, entities: Any) -> None:
        link = find(entities, "link", self.name.rpartition("::")[0])
        named = [link.collision_by_name(entities, name) for name in self.spec["collisions"]]
        self._collisions = named or link.collisions(entities)

    def restart(self) -> None:
        super().restart()
        self._touching = self._force = 0.0

    def take(self, message: Any) -> None:
        # Several sensors may share a topic.
        own = [each for each in message.contact if each.collision1.id in self._collisions]
        forces = [wrench.body_1_wrench.force for contact in own for wrench in contact.wrench]
        total = math.hypot(*(math.fsum(getattr(each, axis) for each in forces) for axis in "xyz"))
        self._touching, self._force = max(self._touching, float(bool(own))), max(self._force, total)

    def reading(self) -> dict[str, Any]:
        reading = {"touching": self._touching, "force": self._force}
        self._touching = self._force = 0.0
        return reading


class Sensors:
    """The sensors that a task maps. One that is not `wanted` is left to rest."""

    def __init__(self, specs: dict[str, dict[str, Any]], transport: Transport) -> None:
        self._transport = transport
        every = [
            (ContactSensor if spec["type"] == "contact" else Sensor)(name, spec)
            for name, spec in specs.items()
        ]
        self.are_mapped = bool(every)
        self.longest_period = max((s.period for s in every if type(s) is Sensor), default=0)
        self._wanted = [sensor for sensor in every if sensor.spec["wanted"]]
        self.rendered = [sensor for sensor in self._wanted if sensor.spec["rendered"]]
        for sensor in self._wanted:
            for topic in sensor.spec["topics"]:
                transport.listen(topic, message_class(sensor.spec["message"]), sensor.take)

    def restart(self) -> None:
        """Between two servers. A new one renders each sensor once, as it creates it."""
        for sensor in self._wanted:
            sensor.restart()
        self._render_at = min((sensor.period for sensor in self.rendered), default=math.inf)

    def attach(self, entities: Any) -> None:
        for sensor in self._wanted:
            if not self._transport.is_published(sensor.spec["topics"]):
                raise Failure(f'Gazebo did not create the sensor "{sensor.name}"')
            if isinstance(sensor, ContactSensor):
                sensor.attach(entities)

    @property
    def have_rendered(self) -> bool:
        return all(sensor.message is not None for sensor in self.rendered)

    def renders_at(self, now: int) -> bool:
        return now >= self._render_at

    def expect(self, now: int) -> None:
        """Note what Gazebo renders in the step that ends `now`, and when it next will."""
        self._render_at = min(s.due + (s.period if s.due <= now else 0) for s in self.rendered)
        for sensor in self.rendered:
            if not sensor.period:
                sensor.owed = now
            elif sensor.due <= now:
                sensor.owed = sensor.due
                sensor.due = (now // sensor.own_period + 1) * sensor.own_period

    def wait_for_rendering(self) -> None:
        for sensor in self.rendered:
            self._transport.wait(sensor.is_current, f'a reading of "{sensor.name}"')

    def readings(self) -> dict[str, dict[str, Any]]:
        """Of all that has been measured until now."""
        self.wait_for_rendering()
        if len(self._wanted) > len(self.rendered):
            self._transport.flush()
        return {sensor.name: sensor.reading() for sensor in self._wanted}
