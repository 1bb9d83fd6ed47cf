"""A suite's dimension, fitted to one task: its doses there, and the experiment's keys for each.

A parameter counts as physical if changing it changes what an agent senses, by the MuJoCo model or
in 200 ticks of random play. So a reward's weight is left out, as is the length of a tick. A robot's
parts (each body's mass, and so on) are searched last, with half as many episodes, and are in the
page's table only. A vector is one sensor, unless it is the whole observation.

A discrete channel is delayed by whole ticks. Under jitter a newer observation overtakes an older
one, so the mean delay is below the dose, and far below a large one. A robot that moves in a plane
is pushed along −x, and any other along y.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from model_node.language.laws import Laws
from sage_core.errors import ConfigError, under
from sage_core.schema.draws import Draw, Drawn
from sage_core.schema.entry import Entry
from sage_core.variable_names import title_of
from sage_eval.profile.placeholders import Meanings, Subject, filled, meanings, number_text
from sage_eval.profile.record import Kind, Scales
from sage_eval.profile.suite import Dimension

_MOST_OF_A_KIND = 128
_EXPERIMENT_KEYS = ("clock", "energy", "schedule", "task", "think")
# They set the length of a tick, and a change would make every time that is reported false.
_OF_THE_CLOCK = ("dt", "tau", "frame_skip")


@dataclass(frozen=True)
class FittedDimension:
    """`written` is the suite's dimension `source`. `bound` says which sensor, motor or parameter
    this one is for, if the suite's stands for several."""

    name: str
    source: str
    written: Dimension
    subject: Subject
    kind: Kind = ""
    bound: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def doses(self) -> tuple[float, ...]:
        written, laws = self.written, self.subject.laws
        doses = written.doses
        if written.mentions("$some_sensors"):
            doses = tuple(min(dose, len(laws.senses(0))) for dose in doses)
        if written.scale is not None:
            with under("scale"):
                scale = filled(written.scale, self._known())
                if not isinstance(scale, int | float) or scale <= 0:
                    raise ConfigError("scale must be a number above 0, $tick, $mass or $weight")
            is_time = written.scale == "$tick"
            if is_time and self._delays_only_discrete_values():
                doses = tuple(map(math.ceil, doses))
            # A whole number of ticks keeps enough digits to be told from its neighbours.
            digits = [4 if is_time and dose % 1 == 0 else 2 for dose in doses]
            doses = tuple(
                float(f"{dose * scale:.{n}g}") for dose, n in zip(doses, digits, strict=True)
            )
        return tuple(dict.fromkeys(doses))

    @property
    def label(self) -> str:
        """With `{}` for the dose."""
        with under("label"):
            return str(filled(self.written.label, {**self._known(), "dose": lambda: "{}"}))

    @property
    def clean(self) -> float:
        """The dose that changes nothing."""
        if self.written.clean is not None:
            return self.written.clean
        return float(self.written.multiply is not None)

    @property
    def strengths(self) -> list[float]:
        """How far each dose is from the clean one. A factor counts by its logarithm."""
        if self.clean > 0 and min(self.doses) > 0:
            return [abs(math.log(dose / self.clean)) for dose in self.doses]
        return [abs(dose - self.clean) for dose in self.doses]

    @property
    def parameter(self) -> str | None:
        """The one that it adds to, or multiplies."""
        key = "add" if self.written.add else "multiply"
        with under(key):
            name = filled(getattr(self.written, key), self._known())
            law = self.subject.laws.variables.get(name)
            if name is not None and (law is None or law.kind != "parameter"):
                raise ConfigError(f'{self.subject.laws.task.name} has no parameter "{name}"')
        return None if name is None else str(name)

    def otherwise(self) -> "FittedDimension | None":
        """What the suite offers for a task that this does not fit."""
        other = self.written.fallback()
        return None if other is None else replace(self, written=other)

    @property
    def uses_ranges(self) -> bool:
        """Whether a dose depends on the measured ranges of sensors."""
        with_one, without = Scales("", {"a sensor": (-1.0, 1.0)}, 100), Scales("", {}, 100)
        return self.keys(self.doses[-1], with_one) != self.keys(self.doses[-1], without)

    def keys(self, dose: float | Draw, scales: Scales, seed: int = 0) -> dict[str, Any]:
        """Of an experiment, and the agent's `think`."""
        given = [key for key in _EXPERIMENT_KEYS if key in self.written.model_fields_set]
        template = {key: getattr(self.written, key) for key in given}
        keys: dict[str, Any] = filled(template, self._known(dose, seed, scales))
        if self.parameter:
            keys["schedule"] = [*keys.get("schedule", ()), self.setting(dose)]
        if "schedule" in keys and "task" not in keys:
            keys["schedule"] = [_with_ranges(entry, scales) for entry in keys["schedule"]]
        return keys

    def setting(self, dose: float | Draw) -> dict[str, Any]:
        name = str(self.parameter)
        usual = self.subject.usual_value(name)
        if not usual and self.written.multiply:
            raise ConfigError(f"{name} is 0, and no factor changes that", ("multiply",))

        def value(dose: float) -> float:
            return float(f"{usual + dose if self.written.add else usual * dose:.10g}")

        if not isinstance(dose, Draw):
            return {"set": {name: value(dose)}}
        values = sorted(map(value, dose.numbers))
        return {"set": {name: number_text(Draw(dose.kind, tuple(values)))}}

    def _known(
        self, dose: float | Draw | None = None, seed: int = 0, scales: Scales | None = None
    ) -> Meanings:
        own = {name: (lambda value=value: value) for name, value in self.bound.items()}
        return {**meanings(self.subject, dose, seed, scales), **own}

    def _delays_only_discrete_values(self) -> bool:
        """Those wait for a whole tick, so a part of one would be the same dose by another name."""
        laws = self.subject.laws
        entries = [entry for entry in self.written.schedule if isinstance(entry, dict)]
        delay = entries[0].get("delay") if len(entries) == 1 else None
        if not isinstance(delay, dict):
            return False
        if delay.get("channel") == "action":
            actuators = laws.actuators(0)
            return all(law.manipulable and law.manipulable.choices for law in actuators)
        return all(n in laws.images or n in laws.discrete_variables for n in laws.senses(0))


def expanded(
    source: str, written: Dimension, subject: Subject, skipped: dict[str, str]
) -> Iterator[FittedDimension]:
    """One for each sensor, motor or parameter, if its name holds that placeholder."""
    placeholder = written.stands_for(source)
    if placeholder is None:
        yield FittedDimension(source, source, written, subject)
        return
    members = _members(placeholder, subject)
    if len(members) > _MOST_OF_A_KIND:
        reason = f"only the first {_MOST_OF_A_KIND} of {len(members)} were tried"
        skipped[f"the other {placeholder}s"] = reason
    for member, kind, bound in members[:_MOST_OF_A_KIND]:
        name = source.replace(f"${placeholder}", member)
        yield FittedDimension(name, source, written, subject, kind, {placeholder: member} | bound)


def _members(placeholder: str, subject: Subject) -> list[tuple[str, Kind, dict[str, str]]]:
    laws, robot = subject.laws, subject.robot
    if placeholder == "sensor":
        return [(name, "sensor", {}) for name in _whole_sensors(laws)]
    if placeholder == "motor":
        motors = robot.motors if robot else {}
        motors = motors or {law.name: "strength" for law in laws.actuators(0)}
        return [(name, "motor", {"motor_strength": own}) for name, own in motors.items()]
    parts = robot.of_parts if robot else frozenset()
    names = [
        name
        for name, law in laws.variables.items()
        if law.kind == "parameter" and "[" not in name and not name.startswith("_")
        if name not in _OF_THE_CLOCK
    ]
    names.sort(key=parts.__contains__)
    return [(name, "part" if name in parts else "parameter", {}) for name in names]


def _whole_sensors(laws: Laws) -> list[str]:
    """A vector is one sensor, unless it is all that the agent senses."""
    scalars = laws.senses(0)
    vectors = list(dict.fromkeys(title_of(name) for name in scalars))
    return vectors if len(vectors) > 1 else scalars


def _with_ranges(entry: Any, scales: Scales) -> Any:
    """With the measured ranges, where it needs some."""
    if not isinstance(entry, dict) or not scales.ranges:
        return entry
    for kind in ("noise", "discretize"):
        body = entry.get(kind)
        if not isinstance(body, dict) or body.get("channel") in ("action", "reward"):
            continue
        is_relative = "%" in str([body.get("std"), body.get("mean")])
        own = body.get("ranges", {})
        if (kind == "discretize" or is_relative) and isinstance(own, dict):
            measured = {name: list(span) for name, span in scales.ranges.items()}
            return entry | {kind: body | {"ranges": measured | own}}
    return entry


def usual_values(laws: Laws, schedule: tuple[Entry, ...]) -> dict[str, float | None]:
    """The parameters that the clean world's schedule changes. None is for one that is not fixed."""
    values: dict[str, float | None] = {}
    for entry in schedule:
        is_fixed = entry.model_fields_set <= {"name", "set"}
        for name, value in (entry.set or entry.define or {}).items():
            is_number = isinstance(value, float) and not isinstance(value, Drawn)
            for scalar in laws.existing([name]):
                still_fixed = is_fixed and is_number and values.get(scalar, 0.0) is not None
                values[scalar] = value if still_fixed and isinstance(value, float) else None
    return values
