"""The one seam through which an outside world comes in."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Container, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from sage_core.errors import InputError, RunError
from sage_core.setup import RULES

if TYPE_CHECKING:
    import gymnasium
    import numpy as np

    from sage_core.agent_messages import Actuator
    from sage_core.native_spaces import NativeSpaces
    from sage_core.schema.record import Record
    from sage_core.schema.task import Task
    from sage_core.shapes import Shapes

Feature = Literal["snapshot", "run on trial", "repeat", "be one of many"]
# In place of a seed, for a NativeEngine: go on with the generator as it is.
UNSEEDED = -1


class Diverged(RunError):
    """From `step`: the physics has blown up. The episode fails, and the run goes on."""


@dataclass(frozen=True)
class Robot:
    """Which of an engine's parameters are a robot's, so that a profile can load and push it.

    `mass` is that of all that moves, in kg. `body_mass` and `body_force` are of the first moving
    body. `motors` has each one's strength, by its name. `of_parts` belong to one part each.
    """

    mass: float
    body_mass: str
    body_force: str
    motors: Mapping[str, str]
    of_parts: frozenset[str]


@dataclass(frozen=True)
class Definition:
    """What an engine's rules are written in, for the task's complexity.

    `classes` are Python's, made with `keywords` or else with the task's parameters. `models` are
    XML, and a `program` is machine code. `left_out` says which of its rules are in none of these.
    """

    LIBRARIES: ClassVar = "the libraries that its code calls"

    classes: Sequence[type] = ()
    keywords: Mapping[str, Any] | None = None
    models: Sequence[bytes] = ()
    program: bytes = b""
    left_out: str = ""


class Engine(ABC):
    """Code that moves some of a task's variables.

    Making one only describes it, and must take nothing that needs closing: many are made that
    never run. One that runs gets `start`, then episodes (a `reset`, and any number of `step`), then
    `close`. An episode may be cut off at any step, and a closed engine may be started again.

    `reset`, `step` and `derive` are given the variables in `reads`, and return those in `writes`,
    in order: a number for a scalar, a sequence for a vector, a uint8 array for an image. A variable
    in both lists may have been set or disturbed since the engine returned it, and the engine must
    go on from the value that it is given.
    """

    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    parameters: Mapping[str, float] = {}
    """What `set_parameters` takes, each with its value as built. A vector's are `name[0]`, ..."""
    whole: frozenset[str] = frozenset()
    """The variables that it writes which hold only whole numbers."""
    sizes: Mapping[str, int | None] = {}
    """The sizes that a task cannot change, of vectors or with None of single numbers. Those of its
    `parameters` need not be listed."""
    least: Mapping[str, float] = {}
    """The lowest values that some of its parameters can have."""
    fixed: Mapping[str, str] = {}
    """The single parameters that keep the task's value for the whole run, each with the reason."""
    actuators: Mapping[str, "Actuator"] = {}
    """The own range and default of each element of a manipulable vector that it describes."""
    sensed_images: Collection[str] = ()
    """Set before `start`. It may return None for any other image."""
    returns_floats = False
    """Whether each number that it returns is a Python float already, which saves time."""
    uses_threads = False
    """Whether its steps let other threads run, so that many are quicker side by side."""
    cannot: Mapping[Feature, str] = {}
    """What it cannot do, each with the message for whoever asks. To "run on trial" is to be started
    and stepped beside the real run, which shows whether an intervention has any effect. One that
    cannot "repeat" itself has its outputs recorded, and only the run's own ticks step it."""
    picture_size: tuple[int, int] | None = None
    """For a video, set before `start`: the width and height that `draw` should give if it can, at
    its best quality. With None it draws for a live view, where speed comes first."""
    rules = RULES
    """Lower, from before `start`, if this replays a recording made under earlier rules."""

    Options: ClassVar["type[Record]"]
    """For an engine that task files name: the keys under their `engine`."""

    @classmethod
    def from_options(cls, options: Any, task: "Task", folder: Path) -> "Engine":
        """Build it from its `Options`, whose paths start from `folder`."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """The keys of a task file that it supplies, such as its `variables`. The task's own win."""
        return {}

    def offers(self) -> dict[str, dict[str, str]]:
        """For `sage-sim check`: under some headings, its variables, each with a few words."""
        return {}

    def definition(self) -> Definition:
        """It has not been started."""
        return Definition([type(self)], left_out=Definition.LIBRARIES)

    def robot(self) -> Robot | None:
        return None

    def check(self) -> None:  # noqa: B027 (optional)
        """Raise an InputError if it could not start here, without starting it."""

    def start(self) -> None:  # noqa: B027 (optional)
        """Take what it needs to run, with every parameter as built. If this fails, no `close`."""

    def close(self) -> None:  # noqa: B027 (optional)
        """Give that back. It is called once for each `start`."""

    @abstractmethod
    def reset(self, seed: int, /, *values: Any) -> Sequence[Any]:
        """Begin an episode that depends on `seed`, `values` and the parameters alone."""

    @abstractmethod
    def step(self, /, *values: Any) -> Sequence[Any]:
        """Move on by one tick. The result must not change afterwards: a delay may keep it."""

    def set_parameters(self, changed: Mapping[str, float]) -> None:  # noqa: B027 (optional)
        """Take new values, before a `reset` or a `step`. They hold over episodes."""

    def judge_change(self, name: str, value: float, varied: Container[str]) -> str | None:
        """Why this value of a parameter does nothing, "" if it does something, or None to try it.

        The `varied` parameters may not be as built.
        """
        return None

    def check_unused(self, name: str) -> None:  # noqa: B027 (optional)
        """Raise a ConfigError if this variable, which nothing reads, seems to be meant for it."""

    def derive(self, /, *values: Any) -> Sequence[Any] | None:
        """The `writes` that go with a state changed from outside, with no time passing.

        None if nothing that it writes is computed from that state.
        """
        return None

    def snapshot(self) -> Any:
        """All that decides its future, parameters too. Later steps must leave it unchanged."""
        return copy.deepcopy(vars(self))

    def restore(self, snapshot: Any) -> None:
        """Go back to a snapshot, which may be used again."""
        vars(self).clear()
        vars(self).update(copy.deepcopy(snapshot))

    def fork(self, seed: int) -> "Engine":
        """For a privileged agent to search: a second one in the same state, which needs no `close`.

        It must share nothing that a step changes, and take all its future draws from `seed`, those
        that it has made ahead too. Without this, such an agent is refused.
        """
        raise NotImplementedError

    def why_no_fork(self) -> str | None:
        """None if it can `fork`. It has not been started."""
        if type(self).fork is not Engine.fork:
            return None
        unknown = "its engine has no fork method, to make a copy with other random draws"
        return self.cannot.get("snapshot", unknown)

    def shapes(self) -> "Shapes | None":
        """Its rigid bodies, once it has started."""
        return None

    def poses(self) -> bytes:
        """Where those bodies are now, as a Frame holds that."""
        return b""

    def draw(self) -> Any | None:
        """Its own picture of the present, as an RGB array, or None to use the task's scene."""
        return None

    @property
    def can_draw(self) -> bool:
        """Whether a second one, in another process, could be restored and give a picture."""
        return type(self).draw is not Engine.draw

    def prepare_to_draw(self) -> None:  # noqa: B027 (optional)
        """Called before `start`, on that second one."""

    def batch(self, count: int) -> "EngineBatch":
        """So many of it, started. Without this, `make_vec` steps whole environments."""
        raise NotImplementedError

    def aside(self) -> AbstractContextManager[object]:
        """A block whose steps are not the run's. A `reset` follows, and must be as without them."""
        return nullcontext()

    def set_action_form(self, form: Any) -> None:  # noqa: B027 (optional)
        """For a NativeEngine: give later actions this form, or with None the usual one."""

    @property
    def native(self) -> "NativeEngine | None":
        return None

    @property
    def plant(self) -> "Plant | None":
        return None


class Plant(Engine):
    """An engine whose world moves by itself, on the wall clock: a robot, or another's simulator.

    Only a Model node in real time drives one, and only `connect` reaches that world. Its `reset`
    and `step` return the newest readings, and `step` keeps what it was `given`, for `send`. No
    method waits, except `listen`. After `close`, or the death of this process, it must be held.
    """

    ONLY_LIVE = (
        "the task's world is an outside plant, which only a real-time run can drive. "
        "Use sage-sim run; a program joins that with agent_sdk.connect"
    )
    cannot = {
        "snapshot": "an outside plant cannot be saved or copied",
        "run on trial": "an outside plant moves only in its run",
        "repeat": "an outside plant does not repeat itself",
        "be one of many": ONLY_LIVE,
    }
    agent_timeout: float
    """For so many seconds an agent's last action may hold."""
    given: tuple[Any, ...]

    @property
    def plant(self) -> "Plant":
        return self

    def definition(self) -> Definition:
        return Definition(left_out="all of the outside plant")

    def start(self) -> None:
        """For when there has been no `connect`."""
        raise InputError(self.ONLY_LIVE)

    @abstractmethod
    def stand_in_values(self) -> Sequence[Any]:
        """Values that its `writes` could have, for a check."""

    @abstractmethod
    def connect(self) -> None:
        """Begin to look for the plant. `close` may follow at once."""

    @abstractmethod
    def listen(self, timeout: float) -> Sequence[tuple[str, str]]:
        """Take in what has come, or wait so long for it. It may raise a RunError.

        Returns events for the record, each as its kind and its text.
        """

    @property
    @abstractmethod
    def has_news(self) -> bool:
        """Whether all that should come once a tick has come since the last `step`."""

    @abstractmethod
    def prepare(self) -> bool:
        """Go on with the plant's own reset, and say whether `reset` can be called."""

    @abstractmethod
    def check_heard(self) -> None:
        """Within an episode, raise a RunError if the plant has been silent for too long."""

    @abstractmethod
    def excuse(self) -> None:
        """Its silence until now does not count."""

    @abstractmethod
    def send(self, values: Sequence[Any] | None, time: float) -> None:
        """Command these `reads`, or with None nothing. If these calls cease, it must be held."""

    @abstractmethod
    def hold(self) -> None:
        """Send the safe command."""


class EngineBatch(ABC):
    """Many worlds of an engine that needs no seed and draws no image.

    Each method does what an Engine's does, in the `worlds` with those numbers. An array has a row
    for each of them, and a column for each number among the parameters, reads or writes.
    """

    @abstractmethod
    def set_parameters(self, worlds: "np.ndarray", values: "np.ndarray") -> None: ...

    @abstractmethod
    def reset(self, worlds: "np.ndarray", reads: "np.ndarray") -> "np.ndarray": ...

    @abstractmethod
    def step(self, worlds: "np.ndarray", reads: "np.ndarray") -> "tuple[np.ndarray, np.ndarray]":
        """Also which have diverged, and so kept their state. Only `derive` changes a state."""

    @abstractmethod
    def derive(self, worlds: "np.ndarray", reads: "np.ndarray") -> "np.ndarray": ...

    @abstractmethod
    def draw(self, world: int) -> Any: ...

    @abstractmethod
    def close(self) -> None: ...


class NativeEngine(Engine):
    """An engine whose agents get an environment's own spaces, observations and `info`.

    As in Gymnasium, only a run's first `reset` has a seed. The others are UNSEEDED.
    """

    spaces: "NativeSpaces"
    env: "gymnasium.Env[Any, Any]"
    """The environment itself, once started."""
    render_mode: str | None = None
    reset_options: dict[str, Any] | None = None
    """For the next `reset` alone."""
    observation: Any
    info: dict[str, Any]
    """These two are as the environment last returned them."""
    numbers: list[float]
    images: dict[str, Any]
    """These two are the variables that it wrote for that observation."""
    attributes: Mapping[str, str]
    """The environment's attribute behind each parameter."""
    moved_parameters: set[str]
    """Those whose attributes the environment has changed by itself."""
    never_given: set[str]
    sometimes_missing: set[str]
    """These two are of the variables for `info`. The second were held at a value that is not 0."""

    @property
    def native(self) -> "NativeEngine":
        return self

    @abstractmethod
    def action_masks(self) -> Any:
        """What the environment's method of this name gives, or None."""

    @abstractmethod
    def take_steps(self, actions: list[Any], info: dict[str, Any], last: tuple[Any, ...]) -> None:
        """`env` has been called directly. The next `step` or `reset` only returns `last`.

        `info` has the newest value of each key. `actions` are needed only if it `keeps_actions`.
        """

    @abstractmethod
    def take_result(self, result: tuple[Any, ...]) -> None:
        """`env` has been stepped directly. The next `step` does all its work but that."""

    @abstractmethod
    def divergence_counts(self) -> Any:
        """An array that the environment updates. While it is all 0, nothing has blown up."""

    keeps_actions = False
