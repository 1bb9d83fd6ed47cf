"""A schedule entry: one intervention, and when it starts, repeats and ends."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from sage_core.errors import ConfigError, in_words
from sage_core.schema.fields import (
    Amount,
    Count,
    Formula,
    Names,
    Numbers,
    PositiveCount,
    PositiveSeconds,
    Seconds,
    Size,
    Span,
    Text,
    number,
)
from sage_core.schema.record import Record, only_one, shown
from sage_core.schema.task import Manipulable, Variables

MAX_DELAY = 100_000
Channel = Literal["observation", "action", "dynamics"]
Ticks = Annotated[Count, Field(le=MAX_DELAY)]
_SINGULAR = {"episodes": "episode", "ticks": "tick", "seconds": "time"}
_FEEDBACK_FORMS = "feedback is dense, episode, none or {delay: TICKS}"


def _also(**spellings: str) -> Callable[[dict[str, Any]], None]:
    """Show editors the other spellings of keys."""

    def add(schema: dict[str, Any]) -> None:
        schema["properties"] |= {new: schema["properties"][old] for new, old in spellings.items()}

    return add


class Moment(Record):
    """A point since the run began or, under `every` and `ramp`, a stretch of it."""

    episode: Count | None = None
    tick: Count | None = None
    time: Seconds | None = None

    model_config = ConfigDict(json_schema_extra=_also(**_SINGULAR))

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ConfigError("{it} must be {episode: N}, {tick: N} or {time: S}")
        singular = {_SINGULAR.get(key, key): value for key, value in data.items()}
        return singular if len(singular) == len(data) else data

    @model_validator(mode="after")
    def _one_unit(self) -> "Moment":
        only_one(self, "episode", "tick", "time")
        return self

    @property
    def unit(self) -> str:
        return next(unit for unit, amount in self if amount is not None)

    @property
    def amount(self) -> float:
        return float(getattr(self, self.unit))


class Ending(Moment):
    """A moment, or a condition."""

    when: Formula | None = None

    shorthand_types = ("string",)

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        return {"when": data} if isinstance(data, str) else super().from_shorthand(data)

    @model_validator(mode="after")
    def _one_unit(self) -> "Ending":
        only_one(self, "episode", "tick", "time", "when")
        return self


class Noise(Record):
    """Noise on a channel."""

    channel: Channel = "observation"
    variables: Names | None = None
    kind: Annotated[
        Literal["gaussian", "uniform", "drifting", "bias", "dropout", "stuck"],
        BeforeValidator(lambda kind: "drifting" if kind == "drift" else str(kind).lower()),
    ] = "gaussian"
    std: Amount | None = None
    mean: Amount = Size(0.0)
    probability: Amount | None = None
    correlation: PositiveSeconds = 1.0
    ranges: dict[str, Span] = {}

    @model_validator(mode="after")
    def _has_strength(self) -> "Noise":
        if self.kind in ("dropout", "stuck"):
            given = only_one(self, "probability", "std", required=self.kind == "dropout")
            if given and not 0 <= self.chance <= 1:
                raise ConfigError("a probability lies between 0 and 1, or 0% and 100%", (given,))
        elif self.probability is not None:
            raise ConfigError(f"{self.kind} noise takes std, not probability", ("probability",))
        elif self.std is None and "mean" not in self.model_fields_set:
            raise ConfigError(f"{self.kind} noise needs a std, such as 0.1 or 10%")
        elif self.std and self.std.amount < 0:
            raise ConfigError("std cannot be negative", ("std",))
        return self

    @property
    def chance(self) -> float:
        """For dropout and stuck: how often a reading is lost."""
        return (self.probability or self.std or Size(1.0)).fraction


class Discretize(Record):
    """Rounding of a channel's values to bins."""

    channel: Channel = "observation"
    variables: Names | None = None
    bins: PositiveCount
    ranges: dict[str, Span] = {}


class Delay(Record):
    """A delay on a channel, in ticks."""

    channel: Literal["observation", "action"] = "observation"
    variables: Names | None = None
    ticks: Ticks
    jitter: Ticks = 0


class Feedback(Record):
    """When the agent is told its reward."""

    mode: Literal["dense", "episode", "none", "delayed"] = "delayed"
    delay: Ticks = 0

    shorthand_types = ("string",)

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"mode": data}
        if not isinstance(data, dict):
            raise ConfigError(_FEEDBACK_FORMS)
        renamed = {"delay" if key in ("delayed", "ticks") else key: data[key] for key in data}
        return renamed if len(renamed) == len(data) else data

    @model_validator(mode="after")
    def _delay_matches(self) -> "Feedback":
        if (self.mode == "delayed") != ("delay" in self.model_fields_set):
            raise ConfigError(_FEEDBACK_FORMS)
        return self


class NewGoal(Record):
    """A new reward, a new ending, or both."""

    reward: Formula | None = None
    terminate: Formula | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> "NewGoal":
        if self.reward is None and self.terminate is None:
            raise ConfigError("a goal needs a reward, a terminate or both")
        return self


class TaskChoice(Record):
    """A library name, a path or `gym:ID`, with parameters if it takes any."""

    name: Text
    params: dict[str, Any] = {}

    shorthand_types = ("string",)

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        if not isinstance(data, str | dict):
            raise ConfigError(
                f"{{it}} must be a name, a path or {{name, params}}, not {shown(data)}"
            )
        return {"name": data} if isinstance(data, str) else data

    @property
    def key(self) -> str:
        return f"{self.name} {sorted(self.params.items())}" if self.params else self.name


def _unlocked(value: Any) -> Any:
    if isinstance(value, str | list):
        return dict.fromkeys([value] if isinstance(value, str) else map(str, value))
    if isinstance(value, dict):
        return {
            name: spec.get("manipulable", spec) if isinstance(spec, dict) else spec
            for name, spec in value.items()
        }
    return value


def _swapped(value: Any) -> Any:
    """A list of names moves each one's value to the next, so that two names swap."""
    if isinstance(value, list):
        return dict(zip(map(str, value), [*value[1:], *value[:1]], strict=True))
    return value


def _destination(value: Any) -> str | tuple[float, ...]:
    if isinstance(value, list | tuple):
        return tuple(map(number, value))
    if not isinstance(value, str):
        raise ConfigError("{it} must map to another name, or to its choices in a new order")
    return value


Destination = Annotated[
    str | tuple[float, ...],
    PlainValidator(_destination),
    PlainSerializer(lambda value: value if isinstance(value, str) else list(value)),
    WithJsonSchema({"type": ["string", "array"]}),
]


_MAPPING_OR_NAMES = WithJsonSchema({"type": ["object", "array", "string"]})
INTERVENTIONS = (
    *("noise", "hide", "reveal", "lock", "unlock", "invert", "remap", "discretize", "delay"),
    *("set", "define", "remove", "feedback", "goal", "task", "undo", "cancel"),
)
_GRADED = ("noise", "set", "delay")
_PER_AGENT = ("noise", "hide", "reveal", "remap", "discretize", "delay", "feedback")


class Entry(Record):
    """One intervention, with its timing."""

    name: Text | None = None
    at: Moment | None = None
    when: Formula | None = None
    until: Ending | None = None
    every: Moment | None = None
    ramp: Moment | None = None
    announce: bool = False
    agents: Names | None = None

    noise: Noise | None = None
    hide: Names | None = None
    reveal: Names | None = None
    lock: Names | None = None
    unlock: (
        Annotated[dict[str, Manipulable | None], BeforeValidator(_unlocked), _MAPPING_OR_NAMES]
        | None
    ) = None
    invert: Names | None = None
    remap: (
        Annotated[dict[str, Destination], BeforeValidator(_swapped), _MAPPING_OR_NAMES] | None
    ) = None
    discretize: Discretize | None = None
    delay: Delay | None = None
    set: dict[str, Numbers] | None = None
    define: Variables | None = None
    remove: Names | None = None
    feedback: Feedback | None = None
    goal: NewGoal | None = None
    task: TaskChoice | None = None
    undo: Text | None = None
    cancel: Count | None = None

    @model_validator(mode="after")
    def _coherent(self) -> "Entry":
        given = [kind for kind in INTERVENTIONS if getattr(self, kind) is not None]
        if len(given) != 1:
            cause = f"an entry has one intervention, and this has {in_words(given)}"
            hint = f"The interventions are {in_words(INTERVENTIONS)}."
            raise ConfigError(cause, tuple(given[1:2]), hint=hint, on_key=True)
        kind = given[0]
        if getattr(self, kind) in ((), {}):
            raise ConfigError(f"{kind} names nothing", (kind,))
        only_one(self, "at", "when", required=False)
        for key in ("every", "ramp"):
            if (stretch := getattr(self, key)) and stretch.amount <= 0:
                raise ConfigError(f"{key} must be longer than 0", (key,))
        if self.ramp and kind not in _GRADED:
            raise ConfigError(f"only {in_words(_GRADED)} can ramp", ("ramp",), on_key=True)
        channel = getattr(getattr(self, kind), "channel", "observation")
        if self.agents is not None and (kind not in _PER_AGENT or channel != "observation"):
            cause = "only a change to senses or feedback can be limited to some agents"
            raise ConfigError(cause, ("agents",), on_key=True)
        start, end = self.at, self.until
        if start and end and start.unit == end.unit and end.amount <= start.amount:
            raise ConfigError("until must come after at", ("until",))
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in INTERVENTIONS if getattr(self, kind) is not None)
