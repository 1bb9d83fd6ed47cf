"""The faults that an entry can put into a channel.

Faults apply in the order in which they fire. Each has its own random streams, so adding one moves
no other's draws, and two conditions that differ only in strength share theirs. Every length of time
can be given in ticks or in seconds: `3 ticks`, `60 ms`.
"""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator

from sage_core.errors import ConfigError, in_words
from sage_core.schema.draws import lowest
from sage_core.schema.fields import (
    DrawnAmount,
    DrawnBins,
    DrawnNumber,
    DrawnTicks,
    MeanTicksOrSeconds,
    Names,
    SecondsOrTicks,
    Size,
    Span,
    TicksOrSeconds,
)
from sage_core.schema.quantities import Period
from sage_core.schema.record import Record, only_one

Channel = Literal["observation", "action", "dynamics"]
NO_TICKS = Period(0, in_ticks=True)
_FEEDBACK_FORMS = "feedback is dense, episode, none or {delay: TICKS}"


def _check_probability(size: Size, key: str) -> None:
    if lowest(size.amount) < 0 or size.fraction > 1:
        raise ConfigError("a probability lies between 0 and 1, or 0% and 100%", (key,))


class Noise(Record):
    """Noise on a channel, or on the reward that an agent is told.

    The kinds are:

    - `gaussian`: independent each tick, with this `std`.
    - `uniform`: independent each tick, within ± √3 `std`.
    - `drifting`: Gaussian with this `std`, and the correlation exp(−t / `correlation`).
    - `bias`: one Gaussian offset, drawn at each episode's start.
    - `dropout`: reads 0, with this `probability` each tick.
    - `stuck`: repeats its last value, with this `probability` each tick; by default always.
    - `slip`: with this `probability` each tick, becomes a random one of its choices (perhaps the
      same) or of its range. A discrete value stays whole.

    Added noise and `discretize` keep discrete values discrete. On the dynamics they leave out a
    whole-numbered state that is a yes or a no, is tested for truth or equality, or counts or
    latches; naming one is refused. On actions, a choice that the laws test exactly, or that feeds
    such a state, goes to the nearest choice. Otherwise noise is not clipped, so a noisy action can
    leave its range. On an image, noise is by pixel, and dropout and stuck lose whole frames.

    Noise on the reward comes before any delay of the `feedback`. The recorded return stays true.
    """

    channel: Literal["observation", "action", "dynamics", "reward"] = "observation"
    """`observation`, `action`, `dynamics` or `reward`."""
    variables: Names | None = None
    """By default all that the channel carries: for the dynamics, those with a `next`."""
    kind: Annotated[
        Literal["gaussian", "uniform", "drifting", "bias", "dropout", "stuck", "slip"],
        BeforeValidator(lambda kind: "drifting" if kind == "drift" else str(kind).lower()),
    ] = "gaussian"
    """One of the kinds above."""
    std: DrawnAmount | None = None
    """A number, or a percentage of half the variable's range."""
    mean: DrawnAmount = Size(0.0)
    """A fixed offset, for the first four kinds."""
    probability: DrawnAmount | None = None
    """For the last three kinds."""
    correlation: SecondsOrTicks = Period(1.0, in_ticks=False)
    """For `drifting`; 1 s by default. A number alone is seconds."""
    ranges: dict[str, Span] = {}
    """`{name: [low, high]}`, in place of a variable's own range. A percentage or a slip on the
    reward needs one for `reward`."""

    @model_validator(mode="after")
    def _has_strength(self) -> "Noise":
        if not self.is_added:
            given = only_one(self, "probability", "std", required=self.kind != "stuck")
            if self.kind == "slip" and given == "std":
                raise ConfigError("slip noise takes probability, not std", ("std",))
            if given:
                _check_probability(self.how_often, given)
        elif self.probability is not None:
            raise ConfigError(f"{self.kind} noise takes std, not probability", ("probability",))
        elif self.std is None and "mean" not in self.model_fields_set:
            raise ConfigError(f"{self.kind} noise needs a std, such as 0.1 or 10%")
        elif self.std and lowest(self.std.amount) < 0:
            raise ConfigError("std cannot be negative", ("std",))
        if lowest(self.correlation.amount) <= 0:
            raise ConfigError('"correlation" must be more than 0', ("correlation",))
        if self.channel == "reward" and self.variables is not None:
            raise ConfigError("the reward has no variables", ("variables",), on_key=True)
        return self

    @property
    def is_added(self) -> bool:
        """False for the kinds that replace a value."""
        return self.kind not in ("dropout", "stuck", "slip")

    @property
    def how_often(self) -> Size:
        """For the kinds that replace a value."""
        return self.probability or self.std or Size(1.0)

    @property
    def chance(self) -> float:
        return self.how_often.fraction


class Discretize(Record):
    """Rounding of a channel's values to the centres of equal bins over their range."""

    channel: Channel = "observation"
    """`observation`, `action` or `dynamics`."""
    variables: Names | None = None
    """By default all that the channel carries."""
    bins: DrawnBins
    """How many."""
    ranges: dict[str, Span] = {}
    """`{name: [low, high]}`, in place of a variable's own range."""


class Delay(Record):
    """A delay on a channel, of some `ticks` or of a `time`.

    Between two ticks, continuous values are interpolated in a straight line: with ticks of 20 ms,
    `time: 30 ms` gives the mean of the values of one and two ticks ago. A sensed angle goes the
    shorter way round only if it has `unit: rad` and a `range` of one turn. Images and discrete
    values wait for the next tick. Discrete are an actuator's choices, an environment's whole
    numbers, and whole-numbered variables that come of a comparison, a rounding or another discrete
    value.

    Early in an episode, a delayed observation is the first one, and a delayed action is the
    actuator's default.
    """

    channel: Literal["observation", "action"] = "observation"
    """`observation` or `action`."""
    variables: Names | None = None
    """By default all that the channel carries."""
    ticks: DrawnTicks | None = None
    """How late each value arrives."""
    time: SecondsOrTicks | None = None
    """The same, as a time. A number alone is seconds."""
    jitter: TicksOrSeconds = NO_TICKS
    """Each tick's delay is drawn evenly within ± this, and is never below 0. A number alone is
    ticks, and whole ticks move it by whole ticks."""
    ordered: bool = False
    """Never deliver an older value after a newer one: the newer one holds. This lowers the mean
    delay."""

    @model_validator(mode="after")
    def _one_length(self) -> "Delay":
        only_one(self, "ticks", "time")
        return self

    @property
    def length(self) -> Period:
        return self.time or Period(0 if self.ticks is None else self.ticks, in_ticks=True)


class Drop(Record):
    """Loss of whole messages. The last one that arrived holds.

    The reward still arrives, and so does an episode's first observation. For an outage, write
    `{drop: {probability: 1}, for: 200 ms}`.
    """

    channel: Literal["observation", "action"] = "observation"
    """`observation` or `action`."""
    variables: Names | None = None
    """By default all that the channel carries."""
    probability: DrawnAmount
    """The share of messages that are lost. One arrives after each burst, so it can be at most
    `burst` / (`burst` + 1)."""
    burst: MeanTicksOrSeconds | None = None
    """The mean length of a run of losses, which has a geometric distribution. A number alone is
    ticks. Without it, each message is lost independently."""

    @model_validator(mode="after")
    def _is_a_probability(self) -> "Drop":
        _check_probability(self.probability, "probability")
        return self


class ActuatorFault(Record):
    """A loose, weak, saturating or sluggish actuator, applied in that order.

    The action space does not change. An actuator with choices takes these faults only if the laws
    treat it as a number, as in the cart-pole's `10 * push`; for others, use `slip` noise. To weaken
    a position servo in MuJoCo, set its `ACTUATOR_strength`: a `gain` would scale the position that
    it aims at.
    """

    variables: Names | None = None
    """By default all actuators."""
    deadband: DrawnAmount | None = None
    """A command that is nearer to 0 than this becomes 0. It can be a percentage of half the
    range."""
    gain: DrawnNumber | None = None
    """The command is multiplied by this."""
    limit: DrawnAmount | None = None
    """It is kept within ± this, which can be such a percentage too."""
    lag: SecondsOrTicks | None = None
    """It is followed with this time constant: after a step, 1 − exp(−t / `lag`) of it has arrived.
    A number alone is seconds."""

    @model_validator(mode="after")
    def _is_a_fault(self) -> "ActuatorFault":
        if not self.faults:
            keys = in_words(("gain", "lag", "limit", "deadband"), joiner="or")
            raise ConfigError(f"{{it}} needs a {keys}")
        for key, size in (("deadband", self.deadband), ("limit", self.limit)):
            if size and lowest(size.amount) < 0:
                raise ConfigError(f"{key} cannot be negative", (key,))
        return self

    @property
    def faults(self) -> dict[str, Any]:
        return {key: value for key, value in self if key != "variables" and value is not None}


class Feedback(Record):
    """When the agent is told its reward.

    What is held back is paid at the episode's end. The true score is recorded all the same.
    """

    mode: Literal["dense", "episode", "none", "delayed"] = "delayed"
    """`dense` (each tick), `episode` (at its end), `none` or `delayed`."""
    delay: TicksOrSeconds = NO_TICKS
    """In ticks, or a time that is rounded up to ticks."""

    shorthand_types = ("string",)

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"mode": data}
        if not isinstance(data, dict):
            raise ConfigError(_FEEDBACK_FORMS)
        if "time" in data and len(data) == 1:
            return {"delay": data}
        renamed = {"delay" if key in ("delayed", "ticks") else key: data[key] for key in data}
        return renamed if len(renamed) == len(data) else data

    @model_validator(mode="after")
    def _delay_matches(self) -> "Feedback":
        if (self.mode == "delayed") != ("delay" in self.model_fields_set):
            raise ConfigError(_FEEDBACK_FORMS)
        return self
