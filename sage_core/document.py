"""A YAML file that can point at its own mistakes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sage_core import yaml_reader
from sage_core.errors import ConfigError, InputError, printable
from sage_core.schema.record import AnyRecord

_SHOWN_COLUMNS = 120


class Document:
    """A parsed YAML text that knows where each value was written.

    `data` is its content, and `name` is what error messages call it.
    """

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self._lines = text.split("\n")
        try:
            self.data, self._positions = yaml_reader.parse(text)
        except yaml_reader.Unreadable as error:
            raise self._error(error.cause, error.position, 1, error.hint) from None

    @classmethod
    def of(cls, data: Any, name: str) -> "Document":
        """Data that a program gave in place of a file. Its errors give keys, and not lines."""
        document = cls("", name)
        document.data, document._lines = data, []
        return document

    @classmethod
    def read(cls, path: Path) -> "Document":
        try:
            with path.open("rb") as file:
                text = yaml_reader.decode(file.read(yaml_reader.MAX_BYTES + 1))
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror}") from None
        except yaml_reader.Unreadable as error:
            line = error.position[0] + 1
            raise InputError(f"{path}:{line}: {error.cause}\n{error.hint}".strip()) from None
        return cls(text, str(path))

    def parse(self, kind: type[AnyRecord]) -> AnyRecord:
        with self.locate():
            if self.data is None:
                raise ConfigError("it is empty")
            return kind.parse(self.data)

    @contextmanager
    def locate(self) -> Iterator[None]:
        """Turn any ConfigError raised inside into an error that shows the line it is on."""
        try:
            yield
        except ConfigError as problem:
            if not self._lines:
                keys = "".join(f"[{key!r}]" for key in problem.path)
                raise InputError(f"{self.name}{keys}: {problem}") from problem.__cause__
            position, width = self._position(problem)
            raise self._error(problem.cause, position, width, problem.hint) from None

    def _position(self, problem: ConfigError) -> tuple[yaml_reader.Position, int]:
        node: Any = self.data
        key_at = value_at = (0, 0)
        last_key: object = ""
        for key in problem.path:
            if (id(node), key) in self._positions:
                key_at, value_at = self._positions[id(node), key]
                node, last_key = node[key], key
        if problem.token and not problem.on_key:
            word = re.escape(problem.token)
            pattern = re.compile(rf"(?<!\w){word}(?!\w)" if problem.token.isidentifier() else word)
            line, column = value_at
            for row in range(line, min(line + 200, len(self._lines))):
                if found := pattern.search(self._lines[row], column if row == line else 0):
                    return (row, found.start()), len(problem.token)
        if problem.on_key or node is None or isinstance(node, dict | list):
            return key_at, len(last_key) if isinstance(last_key, str) else 1
        return value_at, len(str(node)) or 1

    def _error(
        self, cause: str, position: yaml_reader.Position, width: int, hint: str
    ) -> InputError:
        line, column = position
        text = self._lines[line].replace("\t", " ") if line < len(self._lines) else ""
        start = max(len(text) - len(text.lstrip()), column - _SHOWN_COLUMNS // 2)
        start = min(start, column)
        shown = printable(text[start:][:_SHOWN_COLUMNS])
        parts = [f"{self.name}:{line + 1}: {cause}"]
        # A problem with the file as a whole has no width, and no line to show.
        if width and shown.strip():
            carets = "^" * max(1, min(width, len(shown) - column + start))
            parts += [f"    {shown}", f"    {' ' * (column - start)}{carets}"]
        return InputError("\n".join([*parts, hint] if hint else parts))
