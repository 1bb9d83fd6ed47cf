"""Read an experiment, and resolve every task that it names."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from model_node.loading.dictionaries import as_file_data, task_in_hand, values_under
from model_node.loading.library import find_task, library_tasks, task_hint, yaml_file
from model_node.loading.tasks import environment_task, resolve_task, written_task
from sage_core.document import Document
from sage_core.errors import ConfigError, InputError, suggestion, under
from sage_core.installed import data_folder
from sage_core.schema.entry import TaskChoice
from sage_core.schema.experiment import Agent, Experiment
from sage_core.schema.task import Task, Variable
from sage_core.setup import RULES, SETUP_FILE, ResolvedTask, Setup, named_tasks
from sage_core.variable_names import INFO_PREFIX


@dataclass
class Sources:
    """The files behind a Setup, so that an error that is found later can name its line."""

    experiment: Document | None = None
    tasks: dict[str, Document] = field(default_factory=dict)

    @contextmanager
    def locate(self) -> Iterator[None]:
        """A ConfigError's path starts at the experiment, or at ("tasks", KEY) for a task's own."""
        try:
            yield
        except ConfigError as problem:
            document = self.experiment
            if problem.path[:1] == ("tasks",):
                key, problem.path = str(problem.path[1]), problem.path[2:]
                document = self.tasks.get(key)
                if document is None:
                    where = ".".join(map(str, problem.path))
                    raise InputError(f"task {key}: at {where}, {problem}") from None
            if document is None:
                raise
            with document.locate():
                raise


def resolve(
    experiment: Experiment,
    folder: Path,
    sources: Sources,
    known: Mapping[str, ResolvedTask] | None = None,
) -> Setup:
    """Load the tasks that are named and not `known`, and note their files in `sources`."""
    tasks = dict(known or {})
    for path, choice in named_tasks(experiment):
        if choice.key not in tasks:
            with under(*path, "task"):
                tasks[choice.key], document = resolve_task(
                    choice, folder, sources.tasks.get(choice.key)
                )
            if document:
                sources.tasks[choice.key] = document
    tasks = {key: _with_named_info(task, experiment) for key, task in tasks.items()}
    agents = _seated(experiment.agents, tasks[experiment.task.key].spec)
    experiment = experiment.model_copy(update={"agents": agents})
    return Setup(experiment=experiment, tasks=tasks, folder=str(folder.resolve()))


def load(name: Any, params: Mapping[str, Any] | None = None) -> tuple[Setup, Sources]:
    """Load a task or an experiment, by name or path, or from a dictionary of its keys.

    `params` are added to the task's.
    """
    if not isinstance(name, str | os.PathLike):
        return _load_dictionary(name, params or {})
    file = yaml_file(_find(str(name)))
    if file and file.name == SETUP_FILE:
        if params:
            raise InputError(f"{file}: a run's task is fixed, so it takes no parameters")
        return _read_setup(file), Sources()
    document = Document.read(file) if file else None
    if file is None or document is None or _is_task(document.data):
        sources, folder = Sources(), Path()
        experiment = Experiment(task=TaskChoice(name=str(name)))
    else:
        sources, folder = Sources(document), file.parent
        _refuse_a_study(document)
        experiment = document.parse(Experiment)
    experiment = _with_params(experiment, params)
    if document and not sources.experiment:
        sources.tasks[experiment.task.key] = document
    with sources.locate():
        return resolve(experiment, folder, sources), sources


def _load_dictionary(given: Any, params: Mapping[str, Any]) -> tuple[Setup, Sources]:
    data = as_file_data(given)
    if not isinstance(data, dict) or _is_task(data):
        data = {"task": data}
    document = Document.of(data, "experiment")
    sources, known = Sources(document), dict[str, ResolvedTask]()
    _refuse_a_study(document)
    for path, holder in list(values_under("task", data)):
        if in_hand := task_in_hand(holder["task"]):
            task, own = in_hand[0], in_hand[1] | ({} if path else {**params})
            written = Document.of(task, "task")
            with sources.locate(), under(*path, "task"):
                if isinstance(task, dict):
                    resolved = written_task(written, Path("task"), own)
                else:
                    resolved = environment_task(task, own, Path())
            key = holder["task"] = resolved.spec.name + "'" * len(known)
            known[key], sources.tasks[key], params = resolved, written, params if path else {}
    experiment = _with_params(document.parse(Experiment), params)
    with sources.locate():
        return resolve(experiment, Path(), sources, known), sources


def _with_params(experiment: Experiment, params: Mapping[str, Any] | None) -> Experiment:
    if not params:
        return experiment
    choice = TaskChoice(name=experiment.task.name, params=experiment.task.params | {**params})
    return experiment.model_copy(update={"task": choice})


def _with_named_info(task: ResolvedTask, experiment: Experiment) -> ResolvedTask:
    """An environment may give a key of its `info` so seldom that trying it did not show that."""
    if task.found is None:
        return task
    parts = [entry.model_dump(exclude={"name", "undo", "task"}) for entry in experiment.schedule]
    parts += [a.model_dump(include={"senses", "reward", "energy"}) for a in experiment.agents]
    parts.append(experiment.model_dump(include={"energy"}))
    formulas = [measure.formula for measure in experiment.measures.values()]
    defined = {name for entry in experiment.schedule for name in entry.define or ()}
    named = re.findall(rf"\b{INFO_PREFIX}\w+", repr([parts, formulas]).replace("\\n", " "))
    new = {name: Variable() for name in named if name not in {*defined, *task.spec.variables}}
    if not new:
        return task
    spec = task.spec.model_copy(update={"variables": task.spec.variables | new})
    return task.model_copy(update={"spec": spec})


def _refuse_a_study(document: Document) -> None:
    for key in ("conditions", "seeds"):
        if isinstance(document.data, dict) and key in document.data:
            with document.locate():
                hint = "Run it with: sage-sim batch. One run takes a seed and a schedule."
                raise ConfigError(f'"{key}" makes this a study', (key,), hint=hint, on_key=True)


def _read_setup(file: Path) -> Setup:
    try:
        stored = Setup.from_json(file.read_text(encoding="utf-8-sig"))
        # Its seed was used, even if nobody wrote it.
        return stored.changed(seed=stored.experiment.seed).model_copy(update={"rules": RULES})
    except OSError as error:
        raise InputError(f"{file}: cannot read it: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{file}:{error.lineno}: broken JSON: {error.msg}") from None
    except ValueError as error:
        raise InputError(f"{file}: this is not a run's setup: {error}") from None


def _find(name: str) -> Path | str:
    experiments = {file.stem: file for file in sorted(data_folder("config").glob("*.yaml"))}
    try:
        return find_task(name, Path())
    except ConfigError as problem:
        if name in experiments:
            return experiments[name]
        if Path(name).is_dir():
            raise InputError(f"{name}: this is a folder, and a file is needed") from None
        if Path(name).is_file():
            raise InputError(problem.cause) from None
        if not problem.hint:
            raise InputError(f"{name}: no such file") from None
        hint = task_hint(name, [*library_tasks(), *experiments])
        raise InputError(f'there is no file, task or experiment "{name}". {hint}') from None


def _is_task(data: Any) -> bool:
    if not isinstance(data, dict) or "task" in data:
        return False
    return len(data.keys() & Task.model_fields) > len(data.keys() & Experiment.model_fields)


def _seated(agents: tuple[Agent, ...], task: Task) -> tuple[Agent, ...]:
    """Give each learner a role: the one it names, the one it is named after, or the next free."""
    agents = agents or tuple(Agent(name=name, use="random") for name in task.roles or ["agent"])
    claimed = {agent.role or agent.name for agent in agents if not agent.teaches}
    free = [role for role in task.roles if role not in claimed]
    seated = []
    for index, agent in enumerate(agents):
        if agent.role is not None and agent.role not in task.roles:
            hint = suggestion(agent.role, task.roles, "Its roles are")
            cause = f'{task.name} has no role "{agent.role}"'
            raise ConfigError(cause, ("agents", index, "role"), hint=hint)
        if task.roles and agent.role is None and not agent.teaches:
            if agent.name not in task.roles and not free:
                cause = f'{task.name} has no role left for "{agent.name}"'
                hint = suggestion(agent.name, task.roles, "Its roles are")
                raise ConfigError(cause, ("agents", index), hint=hint)
            role = agent.name if agent.name in task.roles else free.pop(0)
            agent = agent.model_copy(update={"role": role})
        seated.append(agent)
    return tuple(seated)
