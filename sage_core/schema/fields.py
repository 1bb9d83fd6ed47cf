"""Values as people write them: `1e-3`, `35 ms`, `10 %`, one name for a list of one."""

import keyword
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from sage_core.errors import ConfigError, shown
from sage_core.schema.draws import FORMS, Draw, Drawn, as_number, could_give
from sage_core.schema.quantities import (
    CALL,
    DECIMAL_COMMA_HINT,
    PER_SECOND,
    SECONDS,
    TICKS,
    Period,
    period,
    positive,
    quantity,
    seconds,
)
from sage_core.variable_names import BUILT_IN_NAMES

FORMAT_VERSION = 1
MAX_DELAY = 100_000

_UNITS = {*PER_SECOND, *SECONDS, *TICKS, "%"}
_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})


def number(value: Any) -> float:
    return float(value) if isinstance(value, bool) else quantity(value, "a finite number")[0]


def _count(value: Any) -> int:
    amount = quantity(value, "a whole number")[0]
    if amount < 0 or not amount.is_integer():
        raise ConfigError(f"{{it}} must be a whole number, 0 or more, not {shown(value)}")
    return value if isinstance(value, int) else int(amount)


def stretch(value: Any) -> dict[str, Any]:
    """A length of a run, by its unit: "5 ticks", "2 episodes", "200 ms" or a number of seconds."""
    if found := _read_draw(value):
        draw, unit = found
        return {"tick": f"{draw}"} if unit == "ticks" else {"time": value}
    counts = {*TICKS, "episode", "episodes"}
    expected = 'a length such as "200 ms", "10 ticks" or {episodes: 2}'
    amount, unit = quantity(value, expected, {*PER_SECOND, *SECONDS, *counts})
    return {unit.removesuffix("s"): amount} if unit in counts else {"time": seconds(value)}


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
    amount, unit = quantity(value, "a number or a percentage", ("", "%"))
    return Size(amount, unit == "%")


def _length(value: Any, bare: str, whole: bool) -> Period:
    """Ticks or seconds, 0 or more. A number alone has the `bare` unit."""
    if isinstance(value, Period):
        return value
    units = {*PER_SECOND, *SECONDS, *TICKS}
    amount, unit = quantity(value, 'a time such as "30 ms" or "2 ticks"', units)
    if (unit or bare) not in TICKS:
        return Period(seconds(value), in_ticks=False)
    if whole and not amount.is_integer():
        hint = f'For a time, give the unit: "{amount:g} s".'
        raise ConfigError(f"{{it}} must be a whole number of ticks, not {amount:g}", hint=hint)
    if not 0 <= amount <= MAX_DELAY:
        raise ConfigError(f"{{it}} must be from 0 to {MAX_DELAY} ticks, not {shown(value)}")
    return Period(int(amount) if amount.is_integer() else amount, in_ticks=True)


def _delay_ticks(value: Any) -> int:
    if _count(value) > MAX_DELAY:
        raise ConfigError(f"{{it}} must be less than or equal to {MAX_DELAY}")
    return _count(value)


def _read_draw(value: Any) -> tuple[Draw, str] | None:
    """With its unit: "s", "ticks", "%" or none. A number without one has that of the others."""
    call = CALL.fullmatch(value[:2000]) if isinstance(value, str) else None
    if call is None or call[1] not in FORMS:
        return None
    expected = f"a draw of plain numbers, as in {FORMS[call[1]]}"
    parts = [quantity(part, expected, _UNITS) for part in call[2].split(",")]
    unit_after = quantity(f"0 {call[3]}", expected, _UNITS)[1]
    usual = unit_after or next((unit for _, unit in parts if unit), "")
    numbers, kinds = [], set()
    for amount, own in parts:
        unit = own or usual
        numbers.append(amount / PER_SECOND.get(unit, 1) * SECONDS.get(unit, 1))
        kinds.add("ticks" if unit in TICKS else unit if unit in ("", "%") else "s")
    if len(kinds) > 1:
        raise ConfigError("the numbers of a draw must all be times, or ticks, or percentages")
    if call[1] == "bernoulli" and (parts[0][1] or numbers[0] != parts[0][0]):
        hint = "Write a chance as in bernoulli(0.1), and two values as in choice(0, 30) ms."
        raise ConfigError("bernoulli gives 0 or 1, and its chance has no unit", hint=hint)
    return Draw(call[1], tuple(numbers)), kinds.pop()


def _or_draw(convert: Callable[[Any], Any], *whole_units: str) -> Callable[[Any], Any]:
    """Accept a draw too, if `convert` accepts all that it could give."""

    def parse(value: Any) -> Any:
        if isinstance(value, Drawn):
            return value
        found = _read_draw(value)
        if found is None:
            return convert(value)
        draw, unit = replace(found[0], whole=found[1] in whole_units), found[1]
        for end in draw.ends:
            try:
                parsed = convert(f"{end!r} {unit}".strip())
            except ConfigError as problem:
                raise ConfigError(could_give(draw, end, problem.cause)) from None
        number = as_number(draw)
        return replace(parsed, amount=number) if isinstance(parsed, Size | Period) else number

    return parse


def _length_parser(bare: str, whole: bool = False) -> PlainValidator:
    convert = _or_draw(lambda value: _length(value, bare, whole), *(("", "ticks") if whole else ()))

    def parse(value: Any) -> Any:
        if isinstance(value, dict) and len(value) == 1:  # As `every` and `ramp` are written.
            ((key, amount),) = value.items()
            if key in (*TICKS, "time", "seconds"):
                has_unit = str(amount).rstrip()[-1:].isalpha()
                value = amount if has_unit else f"{amount} {'ticks' if key in TICKS else 's'}"
        return convert(value)

    return PlainValidator(parse)


def _written(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_written, value))
    return repr(value) if isinstance(value, Drawn) else value


def _written_size(size: Size) -> Any:
    return f"{size.amount!r}%" if size.relative else _written(size.amount)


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


_WRITTEN = PlainSerializer(_written)
_NUMBERS = WithJsonSchema({"type": ["number", "boolean", "string", "array"]})

Number = Annotated[float, BeforeValidator(number)]
Numbers = Annotated[float | tuple[float, ...], one_or_many(number), _WRITTEN, _NUMBERS]
Positive = Annotated[float, BeforeValidator(number), AfterValidator(positive)]
Count = Annotated[int, BeforeValidator(_count)]
PositiveCount = Annotated[Count, AfterValidator(positive)]
Seconds = Annotated[float, BeforeValidator(seconds), _NUMBER_OR_TEXT]
PositiveSeconds = Annotated[Seconds, AfterValidator(positive)]
NumberAndUnit = Annotated[
    tuple[float, str],
    PlainValidator(lambda value: quantity(value, "a number, a percentage or a time", _UNITS)),
]
Interval = Annotated[
    Period, PlainValidator(period), PlainSerializer(str), WithJsonSchema({"type": "string"})
]
Formula = Annotated[
    float | str,
    PlainValidator(_formula),
    _WRITTEN,
    WithJsonSchema({"type": ["number", "boolean", "string"]}),
]
Formulas = Annotated[
    float | str | tuple[float | str, ...], one_or_many(_formula), _WRITTEN, _NUMBERS
]
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(_names),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}}),
]
Name = Annotated[str, AfterValidator(_variable_name)]
Span = Annotated[tuple[float, float], BeforeValidator(_span)]
Text = Annotated[str, BeforeValidator(_text)]
Version = Annotated[int, BeforeValidator(_version)]

# These take a draw in place of a number.
_LENGTH = WithJsonSchema({"type": ["number", "string", "object"]})
_AS_TICKS = PlainSerializer(lambda span: _written(span.amount) if span.in_ticks else str(span))
_AS_SECONDS = PlainSerializer(lambda span: str(span) if span.in_ticks else _written(span.amount))
DrawnNumber = Annotated[float, PlainValidator(_or_draw(number)), _WRITTEN, _NUMBER_OR_TEXT]
DrawnNumbers = Annotated[
    float | tuple[float, ...], one_or_many(_or_draw(number)), _WRITTEN, _NUMBERS
]
DrawnSeconds = Annotated[float, PlainValidator(_or_draw(seconds)), _WRITTEN, _NUMBER_OR_TEXT]
DrawnCount = Annotated[int, PlainValidator(_or_draw(_count, "")), _WRITTEN, _NUMBER_OR_TEXT]
DrawnTicks = Annotated[int, PlainValidator(_or_draw(_delay_ticks, "")), _WRITTEN, _NUMBER_OR_TEXT]
DrawnBins = Annotated[
    int,
    PlainValidator(_or_draw(lambda value: positive(_count(value)), "")),
    _WRITTEN,
    _NUMBER_OR_TEXT,
]
DrawnAmount = Annotated[
    Size, PlainValidator(_or_draw(_size)), PlainSerializer(_written_size), _NUMBER_OR_TEXT
]
# Each takes both, and is named first for the unit of a number that has none.
TicksOrSeconds = Annotated[Period, _length_parser("ticks", whole=True), _AS_TICKS, _LENGTH]
MeanTicksOrSeconds = Annotated[Period, _length_parser("ticks"), _AS_TICKS, _LENGTH]
SecondsOrTicks = Annotated[Period, _length_parser("s"), _AS_SECONDS, _LENGTH]
