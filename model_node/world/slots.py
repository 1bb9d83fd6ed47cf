"""A seat's places in its observation and action spaces, which never change in a run.

Each variable that the schedule makes observable or manipulable has a slot from the start, after the
task's own. Over a connection that slot is called `spare_N` or `spare_action_N` until its variable
appears, so that it gives nothing away. A variable that a live entry makes observable needs one of
the experiment's `spare_slots`. One that it makes manipulable has no slot, and is set by name with
`env.send`.
"""

from dataclasses import dataclass, field, replace

from msgspec import structs

from model_node.language.laws import Image, Law, Laws
from sage_core.agent_messages import Actuator, ImageSpec, Sensor
from sage_core.errors import ConfigError
from sage_core.native_spaces import NativeSpaces
from sage_core.seat_env import NUMBERS
from sage_core.variable_names import title_of

_FOR_A_VECTOR = "An agent that lists its senses gets a vector in their place, which can grow."


def as_actuator(law: Law) -> Actuator:
    assert law.manipulable
    return Actuator(
        law.name, law.manipulable.choices, law.manipulable.range, law.default, law.bounds
    )


@dataclass
class Slots:
    """The places in a seat's observation and action. With `native`, an environment's spaces.

    A sensor slot of None is spare. `appeared` are the names that the agent has been shown.
    """

    sensors: list[Sensor | None] = field(default_factory=list)
    actuators: list[Actuator] = field(default_factory=list)
    images: list[ImageSpec] = field(default_factory=list)
    appeared: set[str] = field(default_factory=set)
    fixed: bool = False
    native: NativeSpaces | None = None
    is_one_image: bool = False

    def copy(self) -> "Slots":
        lists = {key: getattr(self, key).copy() for key in ("sensors", "actuators", "images")}
        return replace(self, **lists, appeared={*self.appeared})

    @property
    def sensor_names(self) -> tuple[str | None, ...]:
        return tuple(sensor.name if sensor else None for sensor in self.sensors)

    def fix(self, spare: int, corrected: bool) -> None:
        """Settle the spaces. The first release left out any numbers beside an image."""
        is_alone = not (self.sensors and corrected)
        self.is_one_image = is_alone and [image.dtype for image in self.images] == ["uint8"]
        self.sensors += [None] * (0 if self.native else spare)
        self.fixed = True

    def image_in(self, slot: ImageSpec, laws: Laws) -> Image | None:
        """The variable that a slot shows. Two tasks with one image each share the slot."""
        image = laws.images.get(slot.name)
        if image is None and len(self.images) == len(laws.images) == 1:
            (image,) = laws.images.values()
        return image if image and (image.shape, image.dtype) == (slot.shape, slot.dtype) else None

    def keep_for(self, laws: Laws, sensed: list[str], actuators: list[Law]) -> None:
        """Give these a slot each: a new one until the spaces are `fixed`, and then a spare one."""
        if self.native:
            self._check_within_spaces(self.native, laws, sensed, actuators)
        known = set(self.sensor_names)
        for name in sensed:
            if name in laws.images:
                self._add_image(laws.images[name], laws)
            elif self.is_one_image and laws.corrected:
                hint = "It is one image. For numbers beside it, reveal one in the schedule."
                cause = f'the observation has no place for "{name}"'
                raise ConfigError(cause, token=title_of(name), hint=hint)
            elif name not in known:
                self._add_sensor(laws.variables[name])
        if not self.fixed:
            taken = {actuator.name for actuator in self.actuators}
            self.actuators += [as_actuator(law) for law in actuators if law.name not in taken]

    def _check_within_spaces(
        self, native: NativeSpaces, laws: Laws, sensed: list[str], actuators: list[Law]
    ) -> None:
        if laws.seated.native is None or laws.seated.native.data != native.data:
            cause = f"{laws.task.name} does not have the spaces of the first task"
            raise ConfigError(cause, hint=_FOR_A_VECTOR)
        senses = {*native.observation.scalars, *(part.name for part in native.observation.arrays)}
        strange = [name for name in sensed if name not in senses]
        strange += [law.name for law in actuators if law.name not in native.actuators]
        if strange:
            cause = f'the environment\'s own spaces have no place for "{strange[0]}"'
            raise ConfigError(cause, token=title_of(strange[0]), hint=_FOR_A_VECTOR)

    def _add_image(self, image: Image, laws: Laws) -> None:
        if any(self.image_in(slot, laws) is image for slot in self.images):
            return
        taken = {slot.name for slot in self.images} | (set() if self.native else {NUMBERS})
        if self.fixed or image.name in taken:
            raise ConfigError(f'the observation has no place for the image "{image.name}"')
        self.images.append(ImageSpec(image.name, image.shape, image.dtype))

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
            else structs.replace(actuator, name=f"spare_action_{place}", default=0.0)
            for place, actuator in enumerate(self.actuators)
        )
