"""A person in a seat. This is an agent like any other: it knows only what its link tells it."""

import base64
import io
import time
from collections import deque
from typing import Any

from msgspec import Struct
from PIL import Image

from sage_core import agent_messages as wire
from sage_core.scene import Drawing, clock_values
from sage_core.schema.scene import Scene
from sage_core.transport import Link
from view_node.dashboard.key_bindings import Binding, key_bindings
from view_node.dashboard.run_state import SILENCE_SECONDS

_REPEAT_SECONDS = 0.5
_JOIN_SECONDS = 15.0
_FEW_SENSES, _MOST_GAUGES = 6, 60
_MOST_UNSENT = 4


class _Request(Struct, frozen=True, tag=str.lower):
    pass


class Next(_Request, frozen=True):
    """The page has drawn the last update."""


class Sit(_Request, frozen=True):
    seat: str


class Begin(_Request, frozen=True):
    """Start an episode."""


class Key(_Request, frozen=True):
    """The binding with this index goes down or comes up."""

    binding: int
    down: bool


Request = Next | Sit | Begin | Key


class Player:
    """`version` changes whenever `view` would. The scene is only ever evaluated on the senses."""

    def __init__(self, link: Link, seat: str, scene: Scene | None, role: str | None) -> None:
        self.seat, self.version = seat, 0
        self.state = "joining"
        self._link, self._scene, self._role = link, scene, role or seat
        self._message = ""
        self._spec: wire.SeatSpec | None = None
        self._drawing: Drawing | None = None
        self._bindings: list[Binding] = []
        self._held: list[int] = []
        self._seen: wire.Observation | None = None
        self._news: deque[str] = deque(maxlen=5)
        self._returns: deque[float] = deque(maxlen=20)
        self._seq = 0
        self._unanswered: wire.Hello | wire.Reset | wire.Action | None = None
        self._unsent: deque[dict[str, float]] = deque(maxlen=_MOST_UNSENT)
        self._heard = self._asked = self._seen_at = time.monotonic()
        self._ask(wire.Hello(wire.PROTOCOL_VERSION, seat))

    @property
    def seated(self) -> bool:
        return self.state not in ("refused", "over", "dead")

    def close(self) -> None:
        self._link.send(wire.Bye())
        self._link.close()

    def poll(self) -> None:
        while self.seated and (message := self._link.receive(0)) is not None:
            self._heard = time.monotonic()
            self._receive(message)
        if not self.seated:
            return
        now = time.monotonic()
        if now - self._heard > (_JOIN_SECONDS if self._spec is None else SILENCE_SECONDS):
            self._become("dead", "The world has stopped answering.")
        elif self._unanswered and now - self._asked > _REPEAT_SECONDS:
            self._ask(self._unanswered)

    def begin(self) -> None:
        if self.state in ("ready", "ended"):
            self._seq += 1
            self._unsent.clear()
            self._become("starting")
            self._ask(wire.Reset(self._seq))

    def key(self, binding: int, down: bool) -> None:
        """In real time a key acts for as long as it is held. Otherwise each press is a decision."""
        if not 0 <= binding < len(self._bindings):
            return
        repeated = binding in self._held
        self._held = [each for each in self._held if each != binding] + [binding] * down
        if self.state != "playing":
            return
        if self._is_realtime and not (down and repeated):
            self._act(self._while_held(self._bindings[binding].release))
        elif down and not self._is_realtime and not (repeated and self._unanswered):
            resting = {name: v for each in self._bindings for name, v in each.release.items()}
            self._unsent.append(resting | self._bindings[binding].press)
            self._take_turn()

    @property
    def _is_realtime(self) -> bool:
        return self._spec is not None and self._spec.clock == "realtime"

    def _while_held(self, values: dict[str, float]) -> dict[str, float]:
        for binding in self._held:
            values = values | self._bindings[binding].press
        return values

    def _take_turn(self) -> None:
        if self._unsent and not self._unanswered and self.state == "playing":
            self._act(self._unsent.popleft())

    def _act(self, values: dict[str, float]) -> None:
        if values and self._seen:
            self._seq += 1
            thought = time.monotonic() - self._seen_at
            self._ask(wire.Action(self._seq, values, self._seen.episode, thought))

    def _ask(self, request: wire.Hello | wire.Reset | wire.Action) -> None:
        self._unanswered, self._asked = request, time.monotonic()
        self._link.send(request)

    def _become(self, state: str, message: str = "") -> None:
        self.state, self._message = state, message
        self.version += 1

    def _receive(self, message: object) -> None:
        if isinstance(message, wire.Welcome) and self._spec is None:
            self._unanswered = None
            self._use_spec(message.spec)
            self._become("ready")
            if self._is_realtime:
                self._link.send(wire.Stream())
        elif isinstance(message, wire.Observation):
            self._observe(message)
        elif isinstance(message, wire.Refused):
            self._become("refused", message.reason)
        elif isinstance(message, wire.Over):
            self._link.send(wire.Bye())
            self._become("over", message.reason)

    def _observe(self, seen: wire.Observation) -> None:
        ended = seen.terminated or seen.truncated
        # An action that comes after its episode is dropped, and never answered.
        if seen.ack >= self._seq or (ended and isinstance(self._unanswered, wire.Action)):
            self._unanswered = None
        if self._seen and seen.number <= self._seen.number:
            return
        fresh = self._seen is None or seen.episode != self._seen.episode
        if ended and (self.state == "playing" or fresh):
            self._returns.append(seen.episode_return)
        self._seen, self._seen_at = seen, time.monotonic()
        self._news += [_in_words(news) for news in seen.news]
        if seen.spec:
            self._use_spec(seen.spec)
        if not (self.state == "starting" and self._unanswered):
            self._become("ended" if ended else "playing", seen.refused or "")
        if fresh and not ended and self._is_realtime:
            self._act(self._while_held({}))
        self._take_turn()

    def _use_spec(self, spec: wire.SeatSpec) -> None:
        self._spec, scene = spec, self._scene
        self._bindings = key_bindings(spec.actuators, scene.keys if scene else {})
        self._held.clear()
        if scene:
            names = [*self._assumed(), *(sensor.name for sensor in spec.sensors)]
            self._drawing = Drawing(scene.for_seat(self._role), names)

    def _assumed(self) -> dict[str, float]:
        values: dict[str, float] = {}
        for name, value in (self._scene.assume if self._scene else {}).items():
            if isinstance(value, tuple):
                values |= {f"{name}[{index}]": each for index, each in enumerate(value)}
            else:
                values[name] = value
        return values

    def view(self) -> dict[str, Any]:
        view: dict[str, Any] = {"seat": self.seat, "state": self.state, "message": self._message}
        spec, seen, drawing = self._spec, self._seen, self._drawing
        if spec is None:
            return view
        view |= {"clock": spec.clock, "bindings": self._bindings, "news": list(self._news)}
        view["scene"] = drawing and {"view": drawing.view, "rules": drawing.rules()}
        if seen is None:
            return view
        view |= {"episode": seen.episode, "tick": seen.tick, "terminated": seen.terminated}
        view["reward"] = seen.reward
        if self._scene is None or self._scene.show_score:
            view |= {"score": seen.episode_return, "returns": list(self._returns)}
        readings = list(zip(spec.sensors, seen.values, strict=False))
        # Among many senses, those that the picture shows need no gauge as well.
        pictured = drawing.reads if drawing and len(readings) > _FEW_SENSES else ()
        view["senses"] = [each for each in readings if each[0].name not in pictured][:_MOST_GAUGES]
        if drawing:
            values = clock_values(spec.dt, seen.tick, seen.episode) | self._assumed()
            view["figures"] = drawing.figures(values | {s.name: value for s, value in readings})
        if seen.image and spec.image:
            view["image"] = _as_png(seen.image, spec.image)
        return view


def _in_words(news: wire.News) -> str:
    values = ", ".join(f"{name} = {value:g}" for name, value in news.values.items())
    return f"{news.kind.capitalize()}: {news.text or values}"


def _as_png(pixels: bytes, shape: tuple[int, ...]) -> str | None:
    """A data address, or None for an image that has no usual meaning as a picture."""
    mode = {(): "L", (1,): "L", (3,): "RGB", (4,): "RGBA"}.get(shape[2:])
    if mode is None or len(shape) < 2:
        return None
    file = io.BytesIO()
    Image.frombytes(mode, (shape[1], shape[0]), pixels).save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
