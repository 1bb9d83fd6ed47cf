"""Numbers with units, such as `35 ms`. This needs no pydantic, which a learner's machine lacks."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

from sage_core.errors import ConfigError, shown
from sage_core.schema.draws import FORMS

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s,.]*)\s*")
CALL = re.compile(r"\s*(\w+)\s*\(([^()]*)\)\s*([^\d\s,.()]*)\s*")
TICKS = ("tick", "ticks")
PER_SECOND = {"ns": 1e9, "us": 1e6, "µs": 1e6, "μs": 1e6, "ms": 1e3}
SECONDS = {"": 1, "s": 1, "sec": 1, "second": 1, "seconds": 1, "m": 60, "min": 60, "h": 3600}
DECIMAL_COMMA_HINT = "A decimal comma is not read: write 0.5, not 0,5."


def quantity(value: Any, expected: str, units: Any = ("",)) -> tuple[float, str]:
    if (
        type(value) is not bool
        and isinstance(value, Real)
        and "" in units
        and abs(value if isinstance(value, int) else float(value)) < 1e308
    ):
        return float(value), ""
    match = _QUANTITY.fullmatch(value[:200]) if isinstance(value, str) else None
    if match and match[2].lower() in units and math.isfinite(float(match[1])):
        return float(match[1]), match[2].lower()
    comma = isinstance(value, str) and re.search(r"\d,\d", value)
    hint = DECIMAL_COMMA_HINT if comma else ""
    if isinstance(value, str) and (call := CALL.fullmatch(value[:2000])):
        forms = ", ".join(FORMS.values())
        hint = "It cannot be drawn." if call[1] in FORMS else f"The draws are {forms}."
    raise ConfigError(f"{{it}} must be {expected}, not {shown(value)}", hint=hint)


def seconds(value: Any) -> float:
    """A duration: a number of seconds, or text with a unit."""
    amount, unit = quantity(value, 'a time such as "35 ms" or "2 s"', PER_SECOND | SECONDS)
    if not 0 <= amount < 1e12:
        raise ConfigError(f"{{it}} must be a time of 0 or more, not {shown(value)}")
    return amount / PER_SECOND[unit] if unit in PER_SECOND else amount * SECONDS[unit]


def positive(value: Any) -> Any:
    if value <= 0:
        raise ConfigError("{it} must be more than 0")
    return value


@dataclass(frozen=True)
class Period:
    """A length of time that was written in ticks or in seconds."""

    amount: float
    in_ticks: bool

    def __str__(self) -> str:
        return f"{self.amount!r} {'ticks' if self.in_ticks else 's'}"

    def ticks(self, dt: float) -> int:
        return max(1, round(self.amount if self.in_ticks else self.amount / dt))

    def exact_ticks(self, dt: float) -> float:
        """A whole number, if only rounding keeps it from being one."""
        ticks = self.amount if self.in_ticks else min(self.amount / dt, 1e18)
        return round(ticks) if abs(ticks - round(ticks)) < 1e-9 else ticks

    def seconds(self, dt: float) -> float:
        return self.amount * dt if self.in_ticks else self.amount


def period(value: Any) -> Period:
    if isinstance(value, Period):
        return value
    units = {*PER_SECOND, *SECONDS, *TICKS} - {""}
    amount, unit = quantity(value, 'a time with its unit, such as "5 ticks" or "100 ms"', units)
    in_ticks = unit in TICKS
    return Period(positive(amount if in_ticks else seconds(value)), in_ticks)


def period_or_ticks(value: Any) -> Period:
    """As `period`, but a number alone is of ticks."""
    if not isinstance(value, Real) and not str(value).strip().isdecimal():
        return period(value)
    if isinstance(value, bool) or not float(value).is_integer():
        hint = 'A time needs its unit, as in "160 ms".'
        raise ConfigError(f"{{it}} must be a whole number of ticks, not {shown(value)}", hint=hint)
    return period(f"{value} ticks")
