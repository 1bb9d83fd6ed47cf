"""study.json: the study as it was resolved, which says what the outcomes beside it are."""

import platform
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from msgspec import Struct

from sage_core.episode_rows import measure_names
from sage_core.setup import Setup
from sage_eval.files import read_json, write_json
from sage_eval.study.requirements import Requirement

MANIFEST_FILE = "study.json"
MANIFEST_VERSION = 1


class Arm(Struct, frozen=True, dict=True):
    """One agent under one condition.

    `swept` is its choice from each sweep, and `seats` are the names under which the agent plays.
    `family` is its Job's, and `code` the hashes and versions that went into that.
    """

    agent: str
    condition: str
    swept: dict[str, str | int | float]
    seats: tuple[str, ...]
    family: str
    code: dict[str, str]
    setup: dict[str, Any]

    @cached_property
    def parsed_setup(self) -> Setup:
        return Setup.parse(self.setup)


class RandomTrials(Struct, frozen=True):
    """The trials that show what the random agent scores under one condition."""

    family: str
    seeds: tuple[int, ...]


class Manifest(Struct, frozen=True, kw_only=True, dict=True):
    """A study with its sweeps expanded and its tasks resolved.

    `floors` and `human` are by condition, and `baselines` are names of agents."""

    version: int = MANIFEST_VERSION
    name: str
    description: str
    seeds: tuple[int, ...]
    discount: float
    baselines: tuple[str, ...]
    human: dict[str, float]
    floors: dict[str, RandomTrials]
    versions: dict[str, str]
    arms: tuple[Arm, ...]
    require: tuple[Requirement, ...] = ()

    @cached_property
    def measures(self) -> list[str]:
        """The names of those that any arm has."""
        return measure_names(arm.parsed_setup for arm in self.arms)

    def added_floors(self) -> dict[str, RandomTrials]:
        """Those of the conditions in which the random agent is no arm."""
        arms = {arm.family for arm in self.arms}
        return {name: floor for name, floor in self.floors.items() if floor.family not in arms}

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST_FILE, self)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        hint = "Make one with: sage-sim batch STUDY --out FOLDER"
        missing = f"{folder}: this is not a study's folder. {hint}"
        return read_json(folder / MANIFEST_FILE, cls, MANIFEST_VERSION, missing)


def current_versions() -> dict[str, str]:
    packages = {name: metadata.version(name) for name in ("sage-sim", "numpy", "gymnasium")}
    return packages | {"python": platform.python_version(), "platform": platform.platform()}
