"""Turn a suite into the experiments of one agent's trials."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from model_node.loading.experiments import Sources, resolve
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.engine_probe import moves_senses
from sage_core.errors import ConfigError, InputError, in_words, suggestion, under
from sage_core.schema.draws import Draw
from sage_core.schema.experiment import Agent, Experiment
from sage_core.schema.fields import Interval
from sage_core.schema.record import Record
from sage_core.setup import Setup
from sage_core.variable_names import title_of
from sage_eval.batch.code_files import matching_files
from sage_eval.profile.clean_world import (
    clean_world,
    for_one_episode,
    found_from,
    load_world,
    scheduled_from,
)
from sage_eval.profile.dimensions import FittedDimension, expanded, usual_values
from sage_eval.profile.placeholders import Subject, filled, meanings
from sage_eval.profile.record import Point, Scales, Threshold
from sage_eval.profile.suite import load_suite

SENSORS = "sensors"
MOST_SENSORS = 16
# A sensor is hidden, and retention is watched, for this share of a trial's usual length.
_SHORT_PHASE = 0.25
_OWN_TIMING = ("at", "when", "until", "every")
_INHERITED = ("task", "energy", "spare_slots", "measures", "info")
_NO_EFFECT = "it changed nothing that an agent senses, in random play or by the model itself"


class _Thinking(Record):
    think: Interval


@dataclass(frozen=True)
class Choices:
    """What replaces the suite's own task and length, and which of its parts are wanted.

    `files` are added to the suite's. `measure` is judged in place of the usual score, and may be
    "return". `task` is anything that `load` takes, or what `load_world` gave.
    """

    task: Any = None
    ticks: int | None = None
    only: Sequence[str] = ()
    files: Sequence[str] = ()
    measure: str | None = None
    threshold: Threshold | None = None
    combinations: int | None = None


class Conditions:
    """A suite fitted to a task: the source of every trial's experiment.

    Every part of the suite is checked on building. A part that does not fit is an error,
    unless the suite's task was replaced: then `skipped` has it, with the reason.

    `base` is the clean world, played at random, and `laws` are its task's.
    `dimensions` are those that fit, and `files` the suite's, as paths from here. Only a policy's
    profile has a `threshold`. If it `needs_scales`, they must be set before any dose is tried.
    """

    def __init__(self, suite: str | Path, choices: Choices) -> None:
        self.suite, self._document, self._folder = load_suite(suite)
        self.files = [*self._listed_files(), *choices.files]
        for pattern in choices.files:
            matching_files(pattern, Path())
        self.ticks, learning = choices.ticks or self.suite.ticks, self.suite.learning
        self.skipped: dict[str, str] = {}
        self._take_world(choices.task)
        self.measure = self._chosen_measure(choices.measure)
        if learning and (choices.threshold or choices.combinations):
            what = "a threshold is" if choices.threshold else "combinations are"
            raise InputError(f"{what} for a trained policy, and {self.suite.name} is for learners")
        self.threshold = None if learning else choices.threshold or Threshold()
        if self.measure == "success" and self.threshold and not 0 < self.threshold.value < 1:
            hint = "For a share of episodes, write it as 90%."
            raise InputError(f"the threshold of success lies between 0 and 1. {hint}")
        self.has_own_threshold = choices.threshold is not None
        self.combinations = self.suite.combinations
        if choices.combinations is not None:
            self.combinations = choices.combinations
        self.dimensions: dict[str, FittedDimension] = {}
        self.novelties: list[str] = []
        self.scales: Scales | None = None
        self.needs_scales = not learning
        has_own_task = learning or "task" in self.suite.model_fields_set
        is_measured = choices.measure not in (None, "return")
        self._lenient = choices.task is not None or is_measured or not has_own_task
        self._fit(choices.only)
        refused = [name for name in choices.only if name in self.skipped]
        if refused and not learning:
            raise InputError(f"{refused[0]} does not apply: {self.skipped[refused[0]]}")

    def describe(self) -> str:
        suite = self.suite
        length = f"{'' if suite.learning else 'episodes of at most '}{self.ticks:,} ticks"
        lines = [f"Suite {suite.name}, edition {suite.edition}: {length} of {self.task}."]
        for name, fitted in self.dimensions.items():
            first, last = (fitted.label.replace("{}", f"{fitted.doses[n]:g}") for n in (0, -1))
            lines.append(f"  {name}: {first if first == last else f'from {first} to {last}'}")
        if suite.learning:
            lines.append(f"Novelties: {in_words(self.novelties)}.")
            lines.append(f"Sensors: {in_words(self.sensors)}.")
        lines += [f"Left out: {name}, as {reason}." for name, reason in self.skipped.items()]
        return "\n".join(lines)

    def has_own_task(self, name: str) -> bool:
        return self.dimensions[name].written.task is not None

    def varies_with_seed(self, name: str) -> bool:
        return self.dimensions[name].written.mentions("$some_sensors")

    def combines(self, name: str) -> bool:
        """The factors on all of a robot's parts stand for each part."""
        return self.dimensions[name].kind != "part" and not self.has_own_task(name)

    def writes(self, name: str) -> frozenset[str]:
        """What a dimension sets, so that it would undo another that sets it too."""
        keys = self.keys(name, self.dimensions[name].doses[0])
        entries = keys.get("schedule", ())
        names = [name for entry in entries for name in entry.get("set") or entry.get("define", ())]
        return frozenset([*names, *(f"the {key}" for key in keys if key != "schedule")])

    def keys(self, name: str, dose: float | Draw, seed: int = 0) -> dict[str, Any]:
        return self.dimensions[name].keys(dose, self.scales or self._guessed_scales, seed)

    def clean(self, agent: Agent, name: str | None = None) -> Setup:
        """The unharmed task: the profile's, or that of the dimension called `name`."""
        if name is None:
            return self.setup(agent, {})
        return self.dosed(agent, name, self.dimensions[name].clean)

    def dosed(self, agent: Agent, name: str, dose: float, seed: int = 0) -> Setup:
        return self.setup(agent, self.keys(name, dose, seed))

    def combined(self, agent: Agent, point: Point, seed: int = 0) -> Setup:
        keys: dict[str, Any] = {}
        for name in filter(point.__contains__, self.dimensions):
            own = self.keys(name, self.dimensions[name].doses[point[name]], seed)
            keys |= own | {"schedule": [*keys.get("schedule", ()), *own.get("schedule", ())]}
        return self.setup(agent, keys)

    def novel(self, agent: Agent, name: str) -> Setup:
        """It learns undisturbed, has as long again with the novelty, and then a while without."""
        entries = filled(self.suite.novelties[name], meanings(self._subject))
        timing = {"at": {"tick": self.ticks}, "until": {"tick": 2 * self.ticks}}
        for index, entry in enumerate(entries):
            if not isinstance(entry, dict):
                raise ConfigError("a novelty is a schedule entry, or a list of them", (index,))
            for key in _OWN_TIMING:
                if key in entry:
                    cause = "the profile times a novelty itself"
                    raise ConfigError(cause, (index, key), on_key=True)
        schedule = [entry | timing for entry in entries]
        return self.setup(agent, {"schedule": schedule}, round((2 + _SHORT_PHASE) * self.ticks))

    def blinded(self, agent: Agent, sensor: str) -> Setup:
        """It learns with every sensor, and then loses this one."""
        schedule = [{"at": {"tick": self.ticks}, "hide": [sensor]}]
        return self.setup(agent, {"schedule": schedule}, round((1 + _SHORT_PHASE) * self.ticks))

    def setup(self, agent: Agent, keys: dict[str, Any], ticks: int | None = None) -> Setup:
        """The clean world with these keys of an experiment, and `think` for the agent."""
        base, keys, stop = self.base.experiment, dict(keys), {"ticks": ticks or self.ticks}
        think = keys.pop("think", None)
        fixed: dict[str, Any] = {"clock": "lockstep", "stop": stop}
        if not self.suite.learning:
            stop["episodes"] = 1
            # A declared thinking time is part of the clean world.
            mode = keys.pop("clock", "lockstep" if agent.think is None else "charged")
            clock = mode if isinstance(mode, dict) else {"mode": mode}
            fixed["clock"] = clock | ({} if base.clock.idle == "hold" else {"idle": "default"})
        if "task" not in keys:
            fixed |= {key: getattr(base, key) for key in _INHERITED if key in base.model_fields_set}
        if self.clips_actions:
            fixed["clip_actions"] = True
        experiment = Experiment.parse(fixed | keys)
        task, schedule = experiment.task, scheduled_from(self._folder, experiment.schedule)
        other_tasks = "task" in keys or any(entry.task for entry in schedule)
        if self.measure and other_tasks:
            raise ConfigError(f"it has a task of its own, and {self.measure} is of {self.task}")
        if "task" in keys:
            task = found_from(self._folder, task)
        else:
            schedule = scheduled_from(self.base.base, base.schedule) + schedule
        experiment = experiment.model_copy(
            update={"task": task} | ({"schedule": schedule} if schedule else {})
        )
        setup = resolve(experiment, Path(), Sources(), self._tasks)
        self._tasks |= setup.tasks
        named = {experiment.task.key, *(e.task.key for e in experiment.schedule if e.task)}
        setup = setup.model_copy(update={"tasks": {k: setup.tasks[k] for k in sorted(named)}})
        seat: dict[str, Any] = {"name": "agent", "role": setup.experiment.agents[0].role}
        if think is not None:
            period = _Thinking.parse({"think": think}).think
            own = 0.0 if self.suite.learning else agent.think or 0.0
            seat["think"] = own + period.seconds(setup.task.spec.dt)
        return setup.changed(agents=(agent.model_copy(update=seat),))

    @property
    def clips_actions(self) -> bool:
        return self.suite.clip_actions or self.base.experiment.clip_actions

    def _listed_files(self) -> list[str]:
        files: list[Path] = []
        with self._document.locate():
            for index, pattern in enumerate(self.suite.files):
                with under("files", index):
                    files += matching_files(pattern, self._folder)
        return [os.path.relpath(file) for file in files]

    def _take_world(self, task: Any) -> None:
        given = task if task is None or isinstance(task, tuple) else load_world(task)
        self.base = clean_world(self.suite, self._document, self._folder, given)
        if not self.suite.learning:
            self.base, left_out = for_one_episode(self.base)
            for entry in left_out:
                self.skipped[entry] = "it is timed by the run, and each trial is one episode"
            if self.base.experiment.phases:
                self.skipped["phases"] = "a trained policy has no training, and plays no variant"
        self._checked = checked = CheckedSetup(self.base)
        self.laws, self._tasks = checked.laws, dict(self.base.tasks)
        self.schedule = self.base.experiment.schedule
        self._subject = Subject(self.laws, checked.robot, usual_values(self.laws, self.schedule))
        self.random = self.base.experiment.agents[0]
        self.task, self.dt = self.base.task.spec.name, self.base.task.spec.dt
        # An entry of the clean world may give a sensor its range.
        sensors = (checked.versions[-1].variables.get(name) for name in self.laws.senses(0))
        self.unranged = [law.name for law in sensors if law and law.range is None]
        self._guessed_scales = Scales("", dict.fromkeys(self.unranged, (-1.0, 1.0)), 0)

    def _chosen_measure(self, name: str | None) -> str | None:
        measures = self.laws.task.measures
        if name is None:
            return "success" if "success" in measures and not self.suite.learning else None
        if name != "return" and name not in measures:
            hint = suggestion(name, ["return", *measures], "The scores are")
            raise InputError(f'{self.task} has no measure "{name}". {hint}')
        return None if name == "return" else name

    def _fit(self, only: Sequence[str]) -> None:
        suite = self.suite
        offered = [
            fitted
            for name, written in suite.dimensions.items()
            for fitted in expanded(name, written, self._subject, self.skipped)
        ]
        has_sensors = suite.sensors and suite.learning
        kinds = {f"{fitted.kind}s": None for fitted in offered if fitted.kind}
        known = [*(each.name for each in offered), *suite.novelties, *[SENSORS] * has_sensors]
        for name in only:
            if name not in (*known, *kinds):
                hint = suggestion(name, [*kinds, *known], "It has")
                raise InputError(f'the suite {suite.name} has no "{name}". {hint}')
        wanted = set(only or known)
        for fitted in offered:
            if fitted.name in wanted or (fitted.kind and f"{fitted.kind}s" in wanted):
                with self._fitting("dimensions", fitted.source, fitted.name):
                    self._add_dimension(fitted)
        for name in filter(wanted.__contains__, suite.novelties):
            with self._fitting("novelties", name, name):
                self.check(self.novel(self.random, name))
                self.novelties.append(name)
        self.sensors = self._sensor_names() if has_sensors and SENSORS in wanted else []

    def _add_dimension(self, fitted: FittedDimension) -> None:
        try:
            self._check_dimension(fitted)
        except ConfigError as problem:
            if (other := fitted.otherwise()) is None or problem.token.startswith("$"):
                raise
            with under("otherwise"):
                return self._add_dimension(other)
        if fitted.kind not in ("parameter", "part") or not self._repeats_another(fitted):
            self.dimensions[fitted.name] = fitted
        return None

    def _check_dimension(self, fitted: FittedDimension) -> None:
        doses, scales = fitted.doses, self._guessed_scales
        _ = fitted.label
        ends = [doses[0], doses[-1], *([fitted.clean] if fitted.written.task else [])]
        for dose in ends if fitted.written.multiply else [*ends, *doses]:
            setup = self.setup(self.random, fitted.keys(dose, scales))
            if dose in ends and fitted.kind != "part":
                self.check(setup)
        harshest = fitted.keys(doses[-1], scales)
        self.needs_scales |= harshest != fitted.keys(doses[-1], Scales("", {}, 100))
        settings = [entry["set"] for entry in harshest.get("schedule", ()) if "set" in entry]
        if fitted.kind == "part" and fitted.parameter:
            # A geom's friction counts only until it falls below another's.
            settings.append(fitted.setting(doses[0])["set"])
        is_tried = settings and not self.suite.learning and fitted.written.task is None
        if is_tried and not any(moves_senses(self._checked, values) for values in settings):
            raise ConfigError(_NO_EFFECT)

    def _repeats_another(self, fitted: FittedDimension) -> bool:
        def change(each: FittedDimension) -> object:
            is_graded = each.written.multiply and len(each.doses) > 1
            return is_graded and (each.parameter, each.doses[-1] > 1)

        return bool(change(fitted)) and change(fitted) in map(change, self.dimensions.values())

    def check(self, setup: Setup) -> None:
        CheckedSetup(setup, self._checked)

    def _sensor_names(self) -> list[str]:
        """Each one or, if they are many, each vector as a whole."""
        names = self.laws.senses(0)
        if len(names) > MOST_SENSORS:
            names = list(dict.fromkeys(title_of(name) for name in names))
        if len(names) > MOST_SENSORS:
            reason = f"only the first {MOST_SENSORS} of {len(names)} were tried"
            self.skipped["the other sensors"] = reason
        return names[:MOST_SENSORS]

    @contextmanager
    def _fitting(self, section: str, source: str, name: str) -> Iterator[None]:
        with self._document.locate():
            try:
                yield
            except ConfigError as problem:
                # What stands for each of many need not fit them all.
                if (self._lenient or name != source) and not problem.token.startswith("$"):
                    self.skipped[name] = problem.cause
                    return
                inner = problem.path
                if section == "novelties" and inner[:1] == ("schedule",):
                    inner = inner[1:]
                problem.path = (section, source, *inner)
                raise
