"""Check the text of an SDF world against its task, and make it ready to run."""

import copy
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.parsers import expat

from sage_core.errors import ConfigError, in_words, suggestion, under
from sage_core.xml_tree import parse_xml

_DEFAULT_STEP = "0.001"
_ONE_AXIS = ("revolute", "prismatic", "continuous")
_MOST_STEPS = 100_000
_SPREADS = ("stddev", "bias_stddev", "dynamic_bias_stddev")
_ECHO = """<plugin filename="gz-sim-triggered-publisher-system"
    name="gz::sim::systems::TriggeredPublisher">
  <input type="gz.msgs.Empty" topic="/sage_sim/marker"/>
  <output type="gz.msgs.Empty" topic="/sage_sim/echo"/>
</plugin>"""


class SdfWorld:
    """A parsed SDF world. Its errors have paths within the task's `engine` key."""

    def __init__(self, text: str, file: str | None) -> None:
        self._file, self._key = file or "the SDF", "world" if file else "sdf"
        try:
            self._root = parse_xml(text)
        except expat.ExpatError as error:
            line = error.lineno + _blank_lines(text)
            raise self._problem(f":{line}: {expat.ErrorString(error.code)}") from None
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
        # The run's clock sets the pace, so Gazebo must never sleep.
        for factor in self._physics.findall("real_time_factor"):
            self._physics.remove(factor)
        SubElement(self._physics, "real_time_factor").text = "0"

    def steps_in(self, dt: float) -> int:
        """How many physics steps make a tick."""
        written = self._physics.findtext("max_step_size", _DEFAULT_STEP).strip()
        try:
            self.step_size = float(written)
            steps = dt / self.step_size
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
            if name in types:
                with under(*path):
                    check_one_axis(name, types[name])
            if name not in types and self._world.find(".//include") is None:
                hint = suggestion(name, types, "Its joints are")
                raise ConfigError(
                    f'{self._file} has no joint "{name}"', path, hint=hint, on_key=True
                )

    @property
    def uses_dart(self) -> bool:
        """Whether it keeps Gazebo's usual physics engine."""
        return "dart" in self._world.findtext("plugin/engine/filename", "dart")

    def has_noise(self, sensor: str) -> bool:
        """Whether this text, and not an include, gives that sensor noise which can be scaled."""
        return bool(_spreads(self._world, sensor))

    def text_to_run(self, systems: Iterable[str], noise: Mapping[str, float], echoes: bool) -> str:
        """With those of these systems that it lacks, and each sensor's noise times its factor.

        If it `echoes`, the worker can tell when all of a step's messages have arrived.
        """
        root = copy.deepcopy(self._root)
        (world,) = root.findall("world")
        named = {plugin.get("name", "").rpartition("::")[2] for plugin in world.findall("plugin")}
        # A world that names any plugin gets no default ones from Gazebo 8.
        for system in dict.fromkeys(["Physics", *systems]):
            if system not in named:
                file = _plugin_file(system)
                SubElement(world, "plugin", filename=file, name=f"gz::sim::systems::{system}")
        if echoes:
            world.append(parse_xml(_ECHO))
        for sensor, factor in noise.items():
            for element, spread in _spreads(world, sensor):
                element.text = repr(factor * spread)
        return tostring(root, encoding="unicode")

    def elements(self, tag: str) -> Iterator[Element]:
        return self._world.iter(tag)

    def _problem(self, rest: str) -> ConfigError:
        return ConfigError(f"{self._file}{rest}", (self._key,))


def check_one_axis(name: str, joint_type: str) -> None:
    if joint_type not in _ONE_AXIS:
        hint = f"It must be {in_words(_ONE_AXIS, joiner='or')}."
        raise ConfigError(f'"{name}" is a {joint_type} joint', hint=hint, on_key=True)


def contact_settings(
    world: SdfWorld, files: Iterable[str], link: str, sensor: str
) -> tuple[set[str], list[str]]:
    """The collisions and topics of every contact sensor of that name, on a link of that name."""
    holders = list(world.elements("link"))
    for file in files:
        with suppress(OSError, UnicodeError, expat.ExpatError):
            root = parse_xml(Path(file).read_text(encoding="utf-8-sig"))
            holders += [*root.iter("link"), *root.iter("gazebo")]  # The second is URDF's.
    sensors = [
        each
        for holder in holders
        if holder.get("name", link) == link
        for each in _named(holder, "sensor", sensor)
    ]

    def texts(path: str) -> list[str]:
        return [(found.text or "").strip() for each in sensors for found in each.findall(path)]

    return set(texts("contact/collision")), texts("contact/topic")


def _plugin_file(system: str) -> str:
    """Gazebo puts a hyphen between the words of every name but one."""
    words = [system] if system == "ForceTorque" else re.findall("[A-Z][a-z]*", system)
    return f"gz-sim-{'-'.join(words).lower()}-system"


def _named(holder: Element, tag: str, name: str) -> list[Element]:
    return [each for each in holder.findall(tag) if each.get("name") == name]


def _spreads(world: Element, sensor: str) -> list[tuple[Element, float]]:
    """The standard deviations of a sensor's noise that are not 0."""
    *models, holder, last = sensor.split("::")
    found = [world]
    for tag, name in [*(("model", model) for model in models), ("*", holder), ("sensor", last)]:
        found = [inner for outer in found for inner in _named(outer, tag, name)]
    elements = [e for each in found for tag in _SPREADS for e in each.findall(f".//noise/{tag}")]
    return [
        (each, spread) for each in elements if (spread := float((each.text or "").strip() or 0))
    ]


def _blank_lines(text: str) -> int:
    """Gazebo allows them before the XML declaration, and expat does not."""
    return text[: len(text) - len(text.lstrip())].count("\n")


def _joints(holder: Element, prefix: str = "") -> Iterator[tuple[str, str]]:
    for model in holder.findall("model"):
        scope = f"{prefix}{model.get('name')}::"
        yield from ((f"{scope}{j.get('name')}", j.get("type", "")) for j in model.findall("joint"))
        yield from _joints(model, scope)
