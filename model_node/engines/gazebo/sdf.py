"""Check an SDF world against its task, and make it step as fast as it is asked to."""

import math
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat

from sage_core.errors import ConfigError, in_words, suggestion

_DEFAULT_STEP = "0.001"
_ONE_AXIS = ("revolute", "prismatic", "continuous")
_MOST_STEPS = 100_000


class SdfWorld:
    """A parsed SDF world. Its errors have paths within the task's `engine` key."""

    def __init__(self, text: str, file: str | None) -> None:
        self._file, self._key = file or "the SDF", "world" if file else "sdf"
        self._root = self._parsed(text)
        worlds = self._root.findall("world")
        if self._root.tag != "sdf" or len(worlds) != 1:
            raise self._problem(" must hold one <world> inside <sdf>")
        self._world = worlds[0]
        profiles = self._world.findall("physics")
        chosen = [each for each in profiles if each.get("default") in ("true", "1")] or profiles
        self._physics = chosen[0] if chosen else SubElement(self._world, "physics", type="ignored")
        for other in profiles:
            if other is not self._physics:
                self._world.remove(other)

    def steps_in(self, dt: float) -> int:
        """How many physics steps make a tick."""
        written = self._physics.findtext("max_step_size", _DEFAULT_STEP).strip()
        try:
            steps = dt / float(written)
        except (ValueError, ZeroDivisionError):
            steps = math.nan
        if not (0.5 < steps <= _MOST_STEPS and abs(steps - round(steps)) < 1e-9 * steps):
            raise self._problem(
                f" has a max_step_size of {written[:30]}, and a tick of {dt:g} s is not a whole "
                f"number of those, from 1 to {_MOST_STEPS:,}"
            )
        return round(steps)

    def check_joints(self, names: Iterable[str]) -> None:
        """What an <include> brings is left for Gazebo to check."""
        types = dict(_joints(self._world))
        for name in names:
            path = ("joints", name)
            if name in types and types[name] not in _ONE_AXIS:
                hint = f"It must be {in_words(_ONE_AXIS, joiner='or')}."
                raise ConfigError(
                    f'"{name}" is a {types[name]} joint', path, hint=hint, on_key=True
                )
            if name not in types and self._world.find(".//include") is None:
                hint = suggestion(name, types, "Its joints are")
                raise ConfigError(
                    f'{self._file} has no joint "{name}"', path, hint=hint, on_key=True
                )

    def unpaced_text(self) -> str:
        """The run's clock sets the pace, so Gazebo must never sleep."""
        for factor in self._physics.findall("real_time_factor"):
            self._physics.remove(factor)
        SubElement(self._physics, "real_time_factor").text = "0"
        return tostring(self._root, encoding="unicode")

    def _parsed(self, text: str) -> Element:
        # Without namespaces, because SDF files use prefixes such as gz: that they never declare.
        parser, builder = expat.ParserCreate(), TreeBuilder()
        parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
        parser.CharacterDataHandler = builder.data
        try:
            parser.Parse(text.lstrip(), True)
        except expat.ExpatError as error:
            line = error.lineno + _blank_lines(text)
            raise self._problem(f":{line}: {expat.ErrorString(error.code)}") from None
        return builder.close()

    def _problem(self, rest: str) -> ConfigError:
        return ConfigError(f"{self._file}{rest}", (self._key,))


def _blank_lines(text: str) -> int:
    """Gazebo allows them before the XML declaration, and expat does not."""
    return text[: len(text) - len(text.lstrip())].count("\n")


def _joints(holder: Element, prefix: str = "") -> Iterator[tuple[str, str]]:
    for model in holder.findall("model"):
        scope = f"{prefix}{model.get('name')}::"
        yield from ((f"{scope}{j.get('name')}", j.get("type", "")) for j in model.findall("joint"))
        yield from _joints(model, scope)
