"""A seat's places in its observation and action spaces, which never change in a run."""

from dataclasses import dataclass, field

from model_node.language.laws import Law, Laws
from sage_core.agent_messages import Actuator, Sensor
from sage_core.errors import ConfigError


def as_actuator(law: Law) -> Actuator:
    assert law.manipulable
    return Actuator(law.name, law.manipulable.choices, law.manipulable.range, law.default)


@dataclass
class Slots:
    """The places in a seat's observation and action.

    A sensor slot of None is spare. `appeared` are the names that the agent has been shown.
    """

    sensors: list[Sensor | None] = field(default_factory=list)
    actuators: list[Actuator] = field(default_factory=list)
    image: tuple[int, ...] | None = None
    appeared: set[str] = field(default_factory=set)
    fixed: bool = False

    def copy(self) -> "Slots":
        return Slots(self.sensors[:], self.actuators[:], self.image, {*self.appeared}, self.fixed)

    @property
    def sensor_names(self) -> tuple[str | None, ...]:
        return tuple(sensor.name if sensor else None for sensor in self.sensors)

    def keep_for(self, laws: Laws, sensed: list[str], actuators: list[Law]) -> None:
        """Give these a slot each: a new one until the spaces are `fixed`, and then a spare one."""
        known = set(self.sensor_names)
        for name in sensed:
            if laws.image and name == laws.image.name:
                if self.image != laws.image.shape and (self.fixed or self.image or self.sensors):
                    raise ConfigError(f'the observation has no place for the image "{name}"')
                self.image = laws.image.shape
            elif self.image and laws.corrected:
                hint = "An observation is one image, or numbers."
                cause = f'the observation has no place for "{name}"'
                raise ConfigError(cause, token=name.partition("[")[0], hint=hint)
            elif name not in known:
                self._add_sensor(laws.variables[name])
        if not self.fixed:
            taken = {actuator.name for actuator in self.actuators}
            self.actuators += [as_actuator(law) for law in actuators if law.name not in taken]

    def _add_sensor(self, law: Law) -> None:
        sensor = Sensor(law.name, law.range, law.unit)
        if not self.fixed:
            self.sensors.append(sensor)
        elif None in self.sensors:
            self.sensors[self.sensors.index(None)] = sensor
        else:
            hint = "Give the experiment spare_slots, one for each variable that may appear live."
            cause = f'the observation has no free slot for "{law.name}"'
            raise ConfigError(cause, token=law.name, hint=hint)

    def shown_sensors(self, everything: bool) -> tuple[Sensor, ...]:
        """Until its variable appears a slot is anonymous, or it would give the schedule away."""
        return tuple(
            sensor
            if sensor and (everything or sensor.name in self.appeared)
            else Sensor(f"spare_{place}")
            for place, sensor in enumerate(self.sensors)
        )

    def shown_actuators(self, everything: bool) -> tuple[Actuator, ...]:
        return tuple(
            actuator
            if everything or actuator.name in self.appeared
            else Actuator(f"spare_action_{place}", actuator.choices, actuator.range)
            for place, actuator in enumerate(self.actuators)
        )
