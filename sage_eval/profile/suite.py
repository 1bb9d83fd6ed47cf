"""A suite file: the dimensions and novelties that a profile tries."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sage_core.document import Document
from sage_core.errors import ConfigError, InputError, suggestion, under
from sage_core.installed import data_folder
from sage_core.schema.entry import TaskChoice
from sage_core.schema.fields import (
    FORMAT_VERSION,
    Count,
    Number,
    Positive,
    PositiveCount,
    Text,
    Version,
    listed,
)
from sage_core.schema.record import Record, only_one
from sage_eval.batch.job import Limits
from sage_eval.study.schema import Texts

MOST_DOSES = 99
_OF_THE_DOSE = ("$dose", "$minus_dose", "$time", "$some_sensors")
# Unused, they are left out of the digest, so that profiles of 0.1.0 stay comparable.
_LATER_KEYS = ("scale", "add", "multiply", "otherwise")
Entries = Annotated[tuple[Any, ...], BeforeValidator(listed)]


class DoseRange(Record):
    """Doses at equal ratios."""

    start: Positive = Field(alias="from")
    to: Positive
    steps: Annotated[PositiveCount, Field(ge=2, le=MOST_DOSES)] = 25
    whole: bool = False

    def doses(self) -> list[float]:
        exact = np.geomspace(self.start, self.to, self.steps).tolist()
        return list(dict.fromkeys(round(x) if self.whole else float(f"{x:.3g}") for x in exact))


def _doses(value: Any) -> Any:
    return DoseRange.parse(value).doses() if isinstance(value, dict) else listed(value)


class Dimension(Record):
    """One kind of perturbation, at rising strength.

    A name that holds `$sensor`, `$motor` or `$parameter` makes one dimension for each of them, up
    to 128. A dose must leave the scale of the return alone, since every dose is judged against the
    clean scores. An interval ends on doses, so it is never narrower than one step.
    """

    doses: Annotated[
        tuple[Number, ...], BeforeValidator(_doses), Field(min_length=1, max_length=MOST_DOSES)
    ]
    """Up to 99 numbers from mild to harsh, or `{from, to, steps}` at equal ratios; `whole: true`
    rounds those."""
    label: Text = "$dose"
    """How a dose is written."""
    schedule: Entries = ()
    """As in an experiment, with placeholders."""
    clock: Any = None
    """As in an experiment, but lockstep by default."""
    think: Any = None
    """The agent's time per decision, with its unit: `$dose ticks` or `$dose ms`."""
    energy: Any = None
    """As in an experiment."""
    task: Any = None
    """A task of its own, whose parameters hold the dose."""
    clean: Number | None = None
    """The dose that does no harm. It is needed with `task`. For a policy it is by default 0, or 1
    with `multiply`."""
    scale: Any = None
    """A factor on all doses: a number, `$tick` (in ms), or a robot's `$mass` or `$weight`."""
    add: Text | None = None
    """A parameter, to whose clean value the dose is added."""
    multiply: Text | None = None
    """A parameter, whose clean value the dose multiplies."""
    otherwise: dict[str, Any] | None = None
    """Keys to use in place of the change, on a task that it does not fit."""

    @model_validator(mode="after")
    def _graded(self) -> "Dimension":
        steps = np.diff(self.doses)
        if not (all(steps > 0) or all(steps < 0)):
            raise ConfigError("doses must only rise or only fall, from mild to harsh", ("doses",))
        is_setting = only_one(self, "add", "multiply", required=False)
        if not is_setting and not any(map(self.mentions, _OF_THE_DOSE)):
            hint = "Write $dose where the number goes, as in {noise: {std: $dose%}}."
            raise ConfigError("nothing in {it} depends on the dose", hint=hint, on_key=True)
        with under("otherwise"):
            self.fallback()
        return self

    def fallback(self) -> "Dimension | None":
        if self.otherwise is None:
            return None
        kept = self.model_dump(include={"doses", "label", "clean", "scale"}, exclude_unset=True)
        return Dimension.parse(kept | {"doses": list(self.doses)} | self.otherwise)

    @staticmethod
    def stands_for(name: str) -> str | None:
        """What there is one dimension for each of, if its name says so."""
        found = re.search(r"\$(sensor|motor|parameter)\b", name)
        return found[1] if found else None

    def mentions(self, placeholder: str) -> bool:
        return placeholder in str([self.schedule, self.clock, self.think, self.energy, self.task])


class Suite(Record):
    """A sage-sim profile suite.

    Profiles are comparable if they share a suite's name, edition and content, the task and the
    trial length. `--baseline` and `--beside` refuse any that do not.
    """

    version: Version = FORMAT_VERSION
    """Of the file's format: 1."""
    name: Text = ""
    """Left out, it is the file's name."""
    edition: PositiveCount = 1
    """Raise it with any change."""
    description: Text = ""
    """Text, for people."""
    task: TaskChoice = TaskChoice(name="cartpole")
    """As in an experiment; `cartpole` by default. Every task's path starts from this file."""
    ticks: Annotated[PositiveCount, Field(ge=100)] = 20_000
    """How long the agent has to learn, or the longest episode of a policy."""
    trials: Annotated[PositiveCount, Field(le=10_000)] = 48
    """Without a budget, the most trials of a dimension."""
    repeats: Annotated[PositiveCount, Field(le=10_000)] = 8
    """Without a budget, the trials of each novelty and sensor: at least 4, and 6 unless it stays
    down."""
    limits: Limits = Limits()
    """When a trial is given up."""
    files: Texts = ()
    """As in a study."""
    clip_actions: bool = False
    """As in an experiment. One that is given as `--task` can set it too."""
    dimensions: dict[Text, Dimension] = {}
    """By name."""
    novelties: dict[Text, Entries] = {}
    """By name: a schedule entry or a list of them, with no `at`, `when`, `until` or `every`."""
    sensors: bool = True
    """Whether to try the loss of each sensor. Beyond 16, vectors go whole, and only the first
    16."""
    learning: bool = True
    """If false, the suite is for a trained policy: a trial is one episode, and there are no
    `novelties`, `sensors` or `repeats`."""
    combinations: Annotated[Count, Field(le=100)] = 0
    """For a policy: the most combinations to report."""
    combine_first: Texts = ()
    """The dimensions that are combined first. They give up to half of the combinations."""

    @model_validator(mode="after")
    def _coherent(self) -> "Suite":
        if not (self.dimensions or self.novelties or self.sensors):
            raise ConfigError("a suite needs dimensions, novelties or sensors")
        if self.learning and self.combinations:
            raise ConfigError("combinations need learning: false", ("combinations",), on_key=True)
        for name, dimension in self.dimensions.items():
            # A policy's profile also uses it to draw doses, and to compare them.
            is_idle = dimension.clean is not None and dimension.task is None and self.learning
            if is_idle or (dimension.task is not None and dimension.clean is None):
                hint = "clean is the dose at which the dimension's own task is unharmed."
                path = ("dimensions", name)
                raise ConfigError("task and clean go together", path, hint=hint, on_key=True)
        for index, name in enumerate(self.combine_first):
            if name not in self.dimensions:
                hint = suggestion(name, self.dimensions, "The dimensions are")
                cause = f'there is no dimension "{name}"'
                raise ConfigError(cause, ("combine_first", index), hint=hint)
        for key in ("novelties", "sensors", "repeats"):
            if not self.learning and key in self.model_fields_set and getattr(self, key):
                hint = "For a policy, write it as a dimension."
                raise ConfigError(f"{key} are for a learner", (key,), hint=hint, on_key=True)
        for name, entries in self.novelties.items():
            if name in self.dimensions:
                raise ConfigError(f'"{name}" is also a dimension', ("novelties", name), on_key=True)
            if not entries:
                raise ConfigError(f'"{name}" changes nothing', ("novelties", name), on_key=True)
        return self

    @property
    def digest(self) -> str:
        """Of what the trials are, however many are run and whatever they are called."""
        content = self.model_dump(mode="json", include={"dimensions", "novelties"})
        for dimension in content["dimensions"].values():
            for key in _LATER_KEYS:
                if dimension[key] is None:
                    del dimension[key]
        if not self.learning:
            content["learning"] = False
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def is_suite(data: Any) -> bool:
    """Whether a file's content is meant as one. A task's own `dimensions` is a list."""
    keys = data if isinstance(data, dict) and "variables" not in data else {}
    return isinstance(keys.get("dimensions"), dict) or "novelties" in keys


def load_suite(name: str | Path) -> tuple[Suite, Document, Path]:
    """A suite by name or path, with its file and the folder that its paths start from."""
    shipped = {
        file.stem: file for file in sorted((data_folder("config") / "suites").glob("*.yaml"))
    }
    path = shipped.get(str(name), Path(name))
    if not path.suffix and not path.exists():
        hint = suggestion(str(name), shipped, "Give a file, or one of")
        raise InputError(f'there is no suite "{name}". {hint}')
    document = Document.read(path)
    suite = document.parse(Suite)
    return suite.model_copy(update={"name": suite.name or path.stem}), document, path.parent
