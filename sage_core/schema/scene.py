"""A task's drawing, as data: shapes whose places and looks are expressions."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from sage_core.errors import ConfigError, in_words, suggestion
from sage_core.schema.fields import Formula, Number, Numbers, PositiveCount, Span, Text, listed
from sage_core.schema.record import Record, only_one

MAX_FIGURES = 5_000
MAX_GRID_SIDE = 200
EVERY_SEAT = "any"

# The hues are Okabe and Ito's, which stay distinct under the common kinds of colour blindness.
# The dashboard swaps the four neutrals for its dark theme.
COLOURS = {
    "ink": "#1c2430",
    "grey": "#8791a0",
    "faint": "#dde2e9",
    "paper": "#f8f9fb",
    "white": "#ffffff",
    "black": "#000000",
    "blue": "#0072b2",
    "sky": "#56b4e9",
    "green": "#009e73",
    "yellow": "#f0e442",
    "orange": "#e69f00",
    "red": "#d55e00",
    "purple": "#cc79a7",
}
NAMED_KEYS = ("left", "right", "up", "down", "space")

Kind = Literal["box", "circle", "line", "arrow", "text"]
_OWN_KEYS = {
    "box": ("width", "height", "angle", "filled", "thickness"),
    "circle": ("radius", "filled", "thickness"),
    "line": ("x2", "y2", "thickness"),
    "arrow": ("x2", "y2", "thickness"),
    "text": ("text", "value", "digits", "size"),
}
_SHARED_KEYS = ("shape", "x", "y", "colour", "pick", "opacity", "visible", "repeat")


def _colour(name: str) -> str:
    name = name.lower().replace("gray", "grey")
    is_hex = len(name) == 7 and name[0] == "#" and set(name[1:]) <= set("0123456789abcdef")
    if name not in COLOURS and not is_hex:
        hint = suggestion(name, COLOURS, 'Write "#rrggbb" in quotes, or one of')
        raise ConfigError(f'there is no colour "{name[:60]}"', hint=hint)
    return name


def _key(name: str) -> str:
    name = name.lower()
    if name not in NAMED_KEYS and not (len(name) == 1 and name.isalnum()):
        hint = f"A key is a letter, a digit, {in_words(NAMED_KEYS, joiner='or')}."
        raise ConfigError(f'there is no key "{name[:60]}"', hint=hint)
    return name


_ONE_OR_LIST = WithJsonSchema({"type": ["string", "number", "array"]})
Colours = Annotated[
    tuple[Annotated[Text, AfterValidator(_colour)], ...],
    Field(min_length=1),
    BeforeValidator(listed),
    _ONE_OR_LIST,
]
Texts = Annotated[tuple[Text, ...], BeforeValidator(listed), _ONE_OR_LIST]
Side = Annotated[PositiveCount, Field(le=MAX_GRID_SIDE)]


class Shape(Record):
    """One shape of a scene. Lengths are in the scene's units.

    Each number may be an expression of the task's variables, `tick`, `time`, `episode` and `dt`,
    with no random draws. A shape is left out while a variable that it reads is removed, or while
    its numbers are not finite.
    """

    shape: Kind
    """`box`, `circle`, `line`, `arrow` or `text`."""
    x: Formula = 0.0
    """Its centre, or the start of a line or an arrow."""
    y: Formula = 0.0
    """The same, upwards."""
    x2: Formula = 0.0
    """The end of a line or an arrow."""
    y2: Formula = 0.0
    """The same, upwards."""
    width: Formula = 1.0
    """Of a box."""
    height: Formula = 1.0
    """Of a box."""
    angle: Formula = 0.0
    """Of a box, in radians, anticlockwise."""
    radius: Formula = 0.4
    """Of a circle."""
    thickness: Formula | None = None
    """Of a line, an arrow or an outline."""
    filled: bool = True
    """Whether a box or a circle is more than an outline."""
    text: Texts = ()
    """What a text says, or a list to `pick` from."""
    value: Formula | None = None
    """A number that is written after the text."""
    digits: Annotated[int, Field(ge=0, le=12)] = 0
    """The decimals of that number."""
    size: Formula | None = None
    """Of a text."""
    colour: Colours = ("ink",)
    """`blue`, `sky`, `green`, `yellow`, `orange`, `red` or `purple` (Okabe and Ito's set for
    colour-blind readers); `ink` (the default), `grey`, `faint` or `paper`, which follow the dark
    theme; `white`, `black` or `"#rrggbb"`; or a list to `pick` from. The dashboard draws what an
    agent senses in orange, so prefer other colours for things that move."""
    pick: Formula | None = None
    """The index into `colour` and `text`, where those are lists."""
    opacity: Formula = 1.0
    """From 0 to 1."""
    visible: Formula = 1.0
    """It is drawn while this holds."""
    repeat: Formula | None = None
    """A count, or a vector's name: one copy for each index `i`. A vector of that size reads as its
    element `i`."""

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        if isinstance(data, dict) and "colour" not in data:
            return {"colour" if key == "color" else key: value for key, value in data.items()}
        return data

    @model_validator(mode="after")
    def _coherent(self) -> "Shape":
        own = _OWN_KEYS[self.shape]
        if strange := self.model_fields_set - {*own, *_SHARED_KEYS}:
            key, hint = min(strange), f"Its own keys are {in_words(own)}."
            raise ConfigError(f'a {self.shape} has no "{key}"', (key,), hint=hint, on_key=True)
        if self.shape == "text" and not self.text and self.value is None:
            raise ConfigError("a text needs a text, a value or both")
        for key in ("colour", "text"):
            if len(getattr(self, key)) > 1 and self.pick is None:
                raise ConfigError(f"a list under {key} needs a pick to choose from it", (key,))
        return self


class Picture(Record):
    """A view, with y upwards, and the shapes in it. It has `x` and `y`, or a `grid`."""

    x: Span | None = None
    """`[left, right]`."""
    y: Span | None = None
    """`[bottom, top]`."""
    grid: tuple[Side, Side] | None = None
    """`[columns, rows]` of ruled cells, whose centres are whole numbers from (0, 0) at the bottom
    left."""
    shapes: tuple[Shape, ...]
    """From back to front; at most 5,000."""

    @model_validator(mode="after")
    def _has_a_view(self) -> "Picture":
        only_one(self, "x", "grid")
        only_one(self, "y", "grid")
        return self

    @property
    def view(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top."""
        if self.x and self.y:
            return (*self.x, *self.y)
        columns, rows = self.grid or (1, 1)
        return -0.5, columns - 0.5, -0.5, rows - 0.5


class Scene(Picture):
    """The world's picture, and what a person who plays a seat is given.

    A player's picture is drawn from that seat's senses and its own actions alone. A shape that
    reads anything else is left out.
    """

    goal: Text = ""
    """What the player is told to do, in place of the task's description."""
    show_score: bool = True
    """If false, the player sees each reward as it comes, and no running total."""
    seats: dict[str, Picture] = {}
    """A picture of its own for a role, or for `any`."""
    assume: dict[str, Numbers] = {}
    """Fixed stand-ins for variables that the seat cannot sense."""
    keys: dict[Annotated[Text, AfterValidator(_key)], dict[str, Number]] = {}
    """The actions that each key sends, as in `{left: {push: -1}}`. A key is `left`, `right`, `up`,
    `down`, `space`, a letter or a digit. An actuator that is left out gets free keys; those give a
    range only its two ends and its default."""

    def for_seat(self, name: str) -> Picture:
        return self.seats.get(name) or self.seats.get(EVERY_SEAT) or self
