"""What a person in a seat is shown: the goal, the keys, and a picture of the senses."""

import base64
import io
from typing import Any

from PIL import Image

from sage_core.agent_messages import Observation, SeatSpec
from sage_core.scene import Drawing, clock_values
from view_node.dashboard.frame_reader import FrameReader
from view_node.dashboard.key_bindings import key_bindings

_FEW_SENSES, _MOST_GAUGES = 6, 60


class SeatDisplay:
    """One seat's display of one task. The scene is evaluated on its senses and its own actions.

    A seat's slots cover every task of the run, so those that this task lacks are left out.
    `actuators` gives the default of each that is left.
    """

    def __init__(self, spec: SeatSpec, reader: FrameReader) -> None:
        self._spec, self._reader = spec, reader
        layout, scene = reader.layout, reader.scene
        seat = next(each for each in layout.seats if each.spec.name == spec.name)
        named = {actuator.name for actuator in seat.spec.actuators}
        # A live entry can bring an actuator that has no slot. It is for those without a role.
        takes_all = seat.role is None and not spec.students
        own = tuple(each for each in layout.actuators if takes_all or each.name in named)
        self.actuators = {actuator.name: actuator.default for actuator in own}
        self.bindings = key_bindings(own, scene.keys if scene else {})
        self.shows_score = scene is None or scene.show_score
        self._goal = (scene.goal if scene else "") or layout.description
        self._assumed = _scalars(scene.assume) if scene else {}
        self._drawing: Drawing | None = None
        if scene:
            names = [*self._assumed, *self.actuators, *(sensor.name for sensor in spec.sensors)]
            self._drawing = Drawing(scene.for_seat(seat.role or spec.name), dict.fromkeys(names))

    def is_for(self, spec: SeatSpec, reader: FrameReader) -> bool:
        return spec is self._spec and reader is self._reader

    def described(self) -> dict[str, Any]:
        drawing = self._drawing
        scene = drawing and {"view": drawing.view, "rules": drawing.rules()}
        clock = self._spec.clock
        return {"clock": clock, "goal": self._goal, "bindings": self.bindings, "scene": scene}

    def picture(self, seen: Observation, own_actions: dict[str, float]) -> dict[str, Any]:
        spec, drawing = self._spec, self._drawing
        slots = zip(spec.sensors, seen.values, strict=False)
        readings = [(sensor, value) for sensor, value in slots if sensor.name in self._reader.index]
        # Among many senses, those that the picture shows need no gauge as well.
        pictured = drawing.reads if drawing and len(readings) > _FEW_SENSES else ()
        gauges = [each for each in readings if each[0].name not in pictured]
        picture: dict[str, Any] = {"senses": gauges[:_MOST_GAUGES], "actions": own_actions}
        if drawing:
            values = clock_values(spec.dt, seen.tick, seen.episode) | self._assumed | own_actions
            picture["figures"] = drawing.figures(values | {s.name: value for s, value in readings})
        shown = (image for image in spec.all_images if image.dtype == "uint8")
        images = (_as_png(pixels, each.shape) for each in shown if (pixels := seen.pixels(each)))
        picture["images"] = list(filter(None, images))
        return picture


def _scalars(values: dict[str, float | tuple[float, ...]]) -> dict[str, float]:
    scalars: dict[str, float] = {}
    for name, value in values.items():
        if isinstance(value, tuple):
            scalars |= {f"{name}[{index}]": each for index, each in enumerate(value)}
        else:
            scalars[name] = value
    return scalars


def _as_png(pixels: bytes, shape: tuple[int, ...]) -> str | None:
    """A data address, or None for an image that has no usual meaning as a picture."""
    mode = {(): "L", (1,): "L", (3,): "RGB", (4,): "RGBA"}.get(shape[2:])
    if mode is None or len(shape) < 2:
        return None
    file = io.BytesIO()
    Image.frombytes(mode, (shape[1], shape[0]), pixels).save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
