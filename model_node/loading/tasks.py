"""Resolve a task's name or path to the task itself."""

import os
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError, validate_call

from model_node.engines.interface import Engine
from sage_core.document import Document
from sage_core.errors import ConfigError, InputError, suggestion, under
from sage_core.installed import data_folder
from sage_core.schema.entry import TaskChoice
from sage_core.schema.record import first_error
from sage_core.schema.task import Task, Variable
from sage_core.setup import ResolvedTask
from sage_core.user_code import (
    check_keywords,
    check_parameter_names,
    describe_exception,
    load_function,
)

# The library task behind every `gym:ID`.
GYMNASIUM = "gym"


def library_tasks() -> dict[str, Path | str]:
    """Each name's YAML or Python file, or the `module:function` that another package registered."""
    plugged = {point.name: point.value for point in entry_points(group="sage_sim.tasks")}
    return plugged | _shipped()


def _shipped() -> dict[str, Path | str]:
    files = sorted(data_folder("tasks").glob("[!_]*.*"))
    return {
        file.stem.replace("_", "-").removesuffix("-env"): file
        for file in files
        if file.suffix in (".yaml", ".py")
    }


def find_task(name: str, folder: Path) -> Path | str:
    """Where a task is. A name with a suffix or a slash is a path, from `folder`."""
    if name.startswith(f"{GYMNASIUM}:"):
        name = GYMNASIUM
    if found := _shipped().get(name) or library_tasks().get(name):
        return found
    path = folder / os.path.expanduser(name) if "\0" not in name else folder
    try:
        if path.exists() and not path.is_dir():
            return path
    except OSError as error:
        raise ConfigError(f"cannot read {name[:60]}: {error.strerror}") from None
    if Path(name).suffix in (".yaml", ".yml", ".py", ".json") or "/" in name:
        raise ConfigError(f"there is no file {path}")
    names = ["gym:ID" if each == GYMNASIUM else each for each in library_tasks()]
    raise ConfigError(f'there is no task "{name}"', hint=suggestion(name, names, "The library has"))


def yaml_file(where: Path | str) -> Path | None:
    """The file of what `find_task` found, unless that is Python."""
    return where if isinstance(where, Path) and where.suffix != ".py" else None


def task_function(where: Path | str) -> Callable[..., Any]:
    """The function of a Python task: it takes the parameters, and returns a task file's keys."""
    return load_function(f"{where}:task" if isinstance(where, Path) else where)


def resolve_task(
    choice: TaskChoice, folder: Path, already_read: Document | None = None
) -> tuple[ResolvedTask, Document | None]:
    """The task, and its file if that is YAML."""
    with under("name"):
        where = find_task(choice.name, folder)
    if file := yaml_file(where):
        document = already_read or Document.read(file)
        spec = document.parse(Task)
        if "name" not in spec.model_fields_set:
            spec = spec.model_copy(update={"name": file.stem})
        with document.locate():
            spec = _with_world(spec, file.parent)
        return ResolvedTask(spec=_with_parameters(spec, choice.params)), document
    by_path = isinstance(where, Path) and where not in _shipped().values()
    code = str(Path(where).resolve()) if by_path else choice.name
    spec, engine = _build(code, choice.params)
    spec = _with_world(spec, where.parent if isinstance(where, Path) else folder)
    return ResolvedTask(spec=spec, code=code if engine else None, params=choice.params), None


def new_engine(task: ResolvedTask) -> Engine | None:
    return _build(task.code, task.params)[1] if task.code else None


def _with_world(spec: Task, folder: Path) -> Task:
    with under("gazebo"):
        return (
            spec.model_copy(update={"gazebo": spec.gazebo.loaded(folder)}) if spec.gazebo else spec
        )


def _with_parameters(spec: Task, params: Mapping[str, Any]) -> Task:
    known = [name for name, variable in spec.variables.items() if variable.parameter is not None]
    check_parameter_names(params, known, spec.name)
    variables = dict(spec.variables)
    for name, value in params.items():
        with under("params", name):
            variables[name] = variables[name].merged(Variable.parse({"parameter": value}))
    return spec.model_copy(update={"variables": variables})


def _build(code: str, params: Mapping[str, Any]) -> tuple[Task, Engine | None]:
    function = task_function(find_task(code, Path()))
    given = (code.partition(":")[2],) if code.startswith(f"{GYMNASIUM}:") else ()
    check_keywords(function, params, code, len(given))
    try:
        checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)
        keys = dict(checked(*given, **params))
    except ValidationError as error:
        with under("params"):
            raise first_error(error) from None
    except InputError:
        raise
    except ValueError as error:
        raise ConfigError(f"{code}: {error}", ("params",)) from error
    except Exception as error:
        raise ConfigError(
            f"{code} failed to build its task: {describe_exception(error)}"
        ) from error
    engine = keys.pop("engine", None)
    try:
        return Task.parse({"name": Path(code).stem} | keys), engine
    except ConfigError as problem:
        where = ".".join(map(str, problem.path))
        raise ConfigError(f"{code} built a bad task: at {where}, {problem}") from None
