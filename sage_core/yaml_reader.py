"""Read YAML as people type it, within limits, remembering where everything was written.

UTF-8, UTF-16 and UTF-32 are read, with any line ends. `1e-3` is a number everywhere. Times may be
`0.035`, `35ms` or `35 ms`, and percentages `10%` or `10 %`. One name stands for a list of one.
`on`, `off`, `yes` and `no` are names, except in a field that takes true or false. A repeated key, a
tab, `0,5` and `x^2` are refused with the cause. Inside `{...}` or `[...]`, put an expression that
has a comma in quotes.
"""

import gc
import json
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_BYTES = 4_000_000
MAX_DEPTH = 50
MAX_VALUES = 200_000

Position = tuple[int, int]
# For each (id of a container, key or index): where the key and the value begin, from 0.
Positions = dict[tuple[int, Any], tuple[Position, Position]]

_INTEGER = re.compile(r"[-+]?\d{1,30}(_\d{3})*", re.ASCII)
_FLOAT = re.compile(r"[-+]?(\d+(_\d{3})*\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_WORDS: dict[str, bool | None] = {"": None, "~": None} | {
    spelling: meaning
    for word, meaning in (("true", True), ("false", False), ("null", None))
    for spelling in (word, word.title(), word.upper())
}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NO_KEY = object()
_TOO_DEEP = f"nesting is deeper than the limit of {MAX_DEPTH}"


class Unreadable(Exception):
    """An error at a position in a text that is not YAML that we accept."""

    def __init__(self, cause: str, position: Position, hint: str = "") -> None:
        super().__init__(cause)
        self.cause, self.position, self.hint = cause, position, hint


def decode(raw: bytes) -> str:
    """Text from UTF-8, -16 or -32, with plain line ends and spaces."""
    if len(raw) > MAX_BYTES:
        raise Unreadable(f"the file is larger than the limit of {MAX_BYTES:,} bytes", (0, 0))
    try:
        # YAML and JSON have one rule for telling their encodings apart.
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start)
        raise Unreadable("this is not UTF-8 text", (line, 0), "Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")


def parse(text: str) -> tuple[Any, Positions]:
    """Plain dicts, lists and scalars. Keys are always text, and so are `on`, `off`, `yes`, `no`."""
    builder, collecting = _Builder(), gc.isenabled()
    # Nothing made here is garbage, and looking for some would double the time on a large file.
    gc.disable()
    try:
        for event in yaml.parse(text, _LOADER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode(errors="replace").count(b"\n", 0, error.position)
        raise Unreadable("this line holds a control character", (line, 0)) from None
    except UnicodeError:
        raise Unreadable("this is not valid text", (0, 0)) from None
    finally:
        if collecting:
            gc.enable()
    return builder.result, builder.positions


def _explain(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    mark, opened = error.problem_mark, error.context_mark
    lines = text.rstrip("\n").split("\n")
    line, column = (min(mark.line, len(lines) - 1), mark.column) if mark else (0, 0)
    if re.match(r" *\t", lines[line]) or lines[line][column : column + 1] == "\t":
        position = (line, lines[line].index("\t"))
        return Unreadable("YAML allows no tab here", position, "Indent with spaces.")
    if lines[line].lstrip().startswith("```"):
        return Unreadable("this is a Markdown fence, and not YAML", (line, 0), "Delete the line.")
    if "nesting depth" in str(error.problem):
        return Unreadable(_TOO_DEEP, (line, column))
    # Such a key is read as text that goes on, so the parser fails only on a later line.
    start = opened.line if opened else max(line - 1, 0)
    is_about_a_key = re.search("mapping values|expected ':'", str(error.problem))
    if is_about_a_key and re.match(r"[ -]*\w+:[^\s/]", lines[start]):
        return Unreadable("this colon needs a space after it", (start, lines[start].index(":")))
    hint = ""
    if opened and opened.line != line:
        hint = f"It was found {error.context} that begins on line {opened.line + 1}."
    return Unreadable(f"broken YAML: {error.problem}", (line, column), hint)


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text) if len(text) < 60 else float(text)
    return float(text) if len(text) < 400 and _FLOAT.fullmatch(text) else text


@dataclass
class _Open:
    """A mapping or list whose end has not been read yet."""

    container: Any
    anchor: str | None
    position: Position
    flow: bool
    values_before: int
    key: Any = _NO_KEY
    key_position: Position = (0, 0)
    merged: list[dict[str, Any]] = field(default_factory=list)
    depth: int = 1


class _Builder:
    def __init__(self) -> None:
        self.result: Any = None
        self.positions: Positions = {}
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0
        self._finished = False
        self._integer_end: Position | None = None

    def take(self, event: Any) -> None:
        start = event.start_mark
        position = (start.line, start.column)
        tag = getattr(event, "tag", None)
        if tag and tag not in ("!", "tag:yaml.org,2002:str"):
            raise Unreadable(f"YAML tags such as {tag} are not allowed", position)
        if isinstance(event, yaml.ScalarEvent):
            self._take_scalar(event, position)
        elif isinstance(event, yaml.CollectionStartEvent):
            container: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            flow = bool(event.flow_style)
            self._open.append(_Open(container, event.anchor, position, flow, self._values))
            self._count(1, 0, position)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._close(self._open.pop())
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Unreadable(f"*{event.anchor} names no finished anchor above it", position)
            value, size, depth = self._anchors[event.anchor]
            self._count(size, depth, position)
            self._place(value, position, depth)

    def _take_scalar(self, event: Any, position: Position) -> None:
        top = self._open[-1] if self._open else None
        in_mapping = top is not None and isinstance(top.container, dict)
        is_key = top is not None and in_mapping and top.key is _NO_KEY
        if top is not None and top.flow and not event.style:
            if "(" in event.value and event.value.count("(") > event.value.count(")"):
                hint = 'Inside {...} or [...], put an expression with commas in "straight" quotes.'
                raise Unreadable("a comma or bracket cuts this expression short", position, hint)
            if is_key and event.value[:1].isdigit() and position == self._integer_end:
                hint = "Write decimals with a point, as in 0.5."
                raise Unreadable("this looks like a decimal comma", position, hint)
        value = event.value if is_key else _scalar(event)
        end = event.end_mark
        self._integer_end = (end.line, end.column + 1) if isinstance(value, int) else None
        self._count(1, 0, position)
        if event.anchor:
            self._anchors[event.anchor] = (value, 1, 0)
        self._place(value, position, 0)

    def _count(self, values: int, depth: int, position: Position) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            cause = f"the file, with aliases expanded, passes the limit of {MAX_VALUES:,} values"
            raise Unreadable(cause, position)
        if len(self._open) + depth > MAX_DEPTH:
            raise Unreadable(_TOO_DEEP, position)

    def _close(self, done: _Open) -> None:
        for source in done.merged:
            for key in [key for key in source if key not in done.container]:
                done.container[key] = source[key]
                self.positions[id(done.container), key] = self.positions[id(source), key]
        if done.anchor:
            size = self._values - done.values_before
            self._anchors[done.anchor] = (done.container, size, done.depth)
        self._place(done.container, done.position, done.depth)

    def _place(self, value: Any, position: Position, depth: int) -> None:
        if not self._open:
            if self._finished and value is not None:
                raise Unreadable("a file holds one YAML document, and this is a second", position)
            if value is not None:
                self.result, self._finished = value, True
            return
        top = self._open[-1]
        if depth >= top.depth:
            top.depth = depth + 1
        if isinstance(top.container, list):
            self.positions[id(top.container), len(top.container)] = (position, position)
            top.container.append(value)
        elif top.key is _NO_KEY:
            if not isinstance(value, str):
                raise Unreadable("a key must be a name", position)
            if value in top.container:
                first = self.positions[id(top.container), value][0][0] + 1
                cause = f'"{value}" is repeated: it is on line {first} and line {position[0] + 1}'
                raise Unreadable(cause, position)
            top.key, top.key_position = value, position
        elif top.key == "<<":
            sources = value if isinstance(value, list) else [value]
            if not all(isinstance(source, dict) for source in sources):
                raise Unreadable("<< merges mappings only", position)
            top.merged += sources
            top.key = _NO_KEY
        else:
            top.container[top.key] = value
            self.positions[id(top.container), top.key] = (top.key_position, position)
            top.key = _NO_KEY
