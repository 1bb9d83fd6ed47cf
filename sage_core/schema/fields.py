"""Values as people write them: `1e-3`, `35 ms`, `10 %`, one name for a list of one."""

import keyword
import math
import re
import unicodedata
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from sage_core.errors import ConfigError
from sage_core.schema.record import shown
from sage_core.variable_names import BUILT_IN_NAMES

FORMAT_VERSION = 1

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s,.]*)\s*")
_PER_SECOND = {"ns": 1e9, "us": 1e6, "µs": 1e6, "μs": 1e6, "ms": 1e3}
_SECONDS = {"": 1, "s": 1, "sec": 1, "second": 1, "seconds": 1, "m": 60, "min": 60, "h": 3600}
_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})
DECIMAL_COMMA_HINT = "A decimal comma is not read: write 0.5, not 0,5."


def _quantity(value: Any, expected: str, units: Any = ("",)) -> tuple[float, str]:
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
    raise ConfigError(f"{{it}} must be {expected}, not {shown(value)}", hint=hint)


def number(value: Any) -> float:
    return float(value) if isinstance(value, bool) else _quantity(value, "a finite number")[0]


def _count(value: Any) -> int:
    amount = _quantity(value, "a whole number")[0]
    if amount < 0 or not amount.is_integer():
        raise ConfigError(f"{{it}} must be a whole number, 0 or more, not {shown(value)}")
    return value if isinstance(value, int) else int(amount)


def seconds(value: Any) -> float:
    """A duration: a number of seconds, or text with a unit."""
    amount, unit = _quantity(value, 'a time such as "35 ms" or "2 s"', _PER_SECOND | _SECONDS)
    if not 0 <= amount < 1e12:
        raise ConfigError(f"{{it}} must be a time of 0 or more, not {shown(value)}")
    return amount / _PER_SECOND[unit] if unit in _PER_SECOND else amount * _SECONDS[unit]


def _positive(value: Any) -> Any:
    if value <= 0:
        raise ConfigError("{it} must be more than 0")
    return value


@dataclass(frozen=True)
class Size:
    """An amount in a variable's own unit or, if `relative`, a percentage of half its range."""

    amount: float
    relative: bool = False

    def __str__(self) -> str:
        return f"{self.amount:g}%" if self.relative else f"{self.amount:g}"

    @property
    def fraction(self) -> float:
        return self.amount / 100 if self.relative else self.amount

    def within(self, span: tuple[float, float] | None) -> float | None:
        """In the variable's unit; None for a percentage of a variable that has no range."""
        if not self.relative:
            return self.amount
        return None if span is None else self.fraction * (span[1] - span[0]) / 2


def _size(value: Any) -> Size:
    if isinstance(value, Size):
        return value
    amount, unit = _quantity(value, "a number or a percentage", ("", "%"))
    return Size(amount, unit == "%")


@dataclass(frozen=True)
class Period:
    """A length of time that was written in ticks or in seconds."""

    amount: float
    in_ticks: bool

    def __str__(self) -> str:
        return f"{self.amount!r} {'ticks' if self.in_ticks else 's'}"

    def ticks(self, dt: float) -> int:
        return max(1, round(self.amount if self.in_ticks else self.amount / dt))


def _period(value: Any) -> Period:
    if isinstance(value, Period):
        return value
    units = {*_PER_SECOND, *_SECONDS, "tick", "ticks"} - {""}
    amount, unit = _quantity(value, 'a time with its unit, such as "5 ticks" or "100 ms"', units)
    in_ticks = unit.startswith("tick")
    return Period(_positive(amount if in_ticks else seconds(value)), in_ticks)


def _formula(value: Any) -> float | str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return number(value)
    raise ConfigError(f"{{it}} must be a number or an expression, not {shown(value)}")


def one_or_many(convert: Any) -> PlainValidator:
    """Accept one value, or a list with one for each element of a vector."""
    return PlainValidator(
        lambda value: (
            tuple(map(convert, value)) if isinstance(value, list | tuple) else convert(value)
        )
    )


def listed(value: Any) -> Any:
    """One item stands for a list of one, and nothing for an empty list."""
    if isinstance(value, list | tuple):
        return value
    return [] if value is None else [value]


def _names(value: Any) -> Any:
    names = [name.strip() for name in value.split(",")] if isinstance(value, str) else listed(value)
    return list(dict.fromkeys(names)) if all(isinstance(name, str) for name in names) else names


def _variable_name(name: str) -> str:
    if name in BUILT_IN_NAMES or keyword.iskeyword(name):
        raise ConfigError(f'"{name}" already has a meaning in expressions, so it cannot be a name')
    if not name.isidentifier() or name.startswith("_"):
        hint = "A name starts with a letter, and holds letters, digits and underscores."
        raise ConfigError(f'"{name[:60]}" cannot be a name', hint=hint)
    if (plain := unicodedata.normalize("NFKC", name)) != name:
        raise ConfigError(f'"{name}" holds a look-alike character', hint=f'Write it as "{plain}".')
    return name


def _span(value: Any) -> tuple[float, float]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        commas = isinstance(value, list) and len(value) > 2
        raise ConfigError("{it} must be [low, high]", hint=DECIMAL_COMMA_HINT if commas else "")
    low, high = number(value[0]), number(value[1])
    if low >= high:
        raise ConfigError(f"{{it}} must be [low, high], and {low:g} is not below {high:g}")
    return low, high


def _version(value: Any) -> int:
    if _count(value) != FORMAT_VERSION:
        hint = "A newer sage-sim may read it."
        raise ConfigError(f"this release reads version {FORMAT_VERSION}, not {value}", hint=hint)
    return FORMAT_VERSION


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _lists(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


_AS_IS = PlainSerializer(_lists)
_NUMBERS = WithJsonSchema({"type": ["number", "boolean", "string", "array"]})

Number = Annotated[float, BeforeValidator(number)]
Numbers = Annotated[float | tuple[float, ...], one_or_many(number), _AS_IS, _NUMBERS]
Positive = Annotated[float, BeforeValidator(number), AfterValidator(_positive)]
Count = Annotated[int, BeforeValidator(_count)]
PositiveCount = Annotated[Count, AfterValidator(_positive)]
Seconds = Annotated[float, BeforeValidator(seconds), _NUMBER_OR_TEXT]
PositiveSeconds = Annotated[Seconds, AfterValidator(_positive)]
Amount = Annotated[
    Size,
    PlainValidator(_size),
    PlainSerializer(lambda size: f"{size.amount!r}%" if size.relative else size.amount),
    _NUMBER_OR_TEXT,
]
Interval = Annotated[
    Period, PlainValidator(_period), PlainSerializer(str), WithJsonSchema({"type": "string"})
]
Formula = Annotated[
    float | str,
    PlainValidator(_formula),
    _AS_IS,
    WithJsonSchema({"type": ["number", "boolean", "string"]}),
]
Formulas = Annotated[float | str | tuple[float | str, ...], one_or_many(_formula), _AS_IS, _NUMBERS]
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(_names),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}}),
]
Name = Annotated[str, AfterValidator(_variable_name)]
Span = Annotated[tuple[float, float], BeforeValidator(_span)]
Text = Annotated[str, BeforeValidator(_text)]
Version = Annotated[int, BeforeValidator(_version)]
