"""The code that a trial runs: to notice when it changes, and to carry it to other machines."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib import metadata
from itertools import accumulate
from pathlib import Path
from typing import Any

from agent_sdk.loading import command_folder, named_agents
from agent_sdk.policies.player import policy_files
from model_node.engines import OWN_ENVIRONMENT
from model_node.loading.library import find_task, moved_environment
from sage_core.errors import ConfigError
from sage_core.schema.experiment import Agent
from sage_core.schema.policy import ONNX, is_server
from sage_core.setup import Setup
from sage_core.stored_objects import OBJECT_SUFFIX, StoredObject
from sage_core.user_code import is_code_file
from sage_eval.batch.digests import file_digest
from sage_eval.code_origin import OWN_PACKAGES

_OWN_AGENTS = ("agent_sdk.agents.", "agent_sdk.task_agents.")
SCRIPTS = (".py", ".sh", ".js", ".mjs", ".jl", ".r", ".rb", ".lua", ".jar")


@dataclass
class CodeFiles:
    """The source files and packages that a trial's imports lead to.

    `stamps` has a hash of each source file and the version of each installed package, under
    names that are the same on every machine. `files` are those that no install would bring."""

    folder: Path
    stamps: dict[str, str] = field(default_factory=dict)
    files: set[Path] = field(default_factory=set)

    def add_data(self, path: Path) -> None:
        self.stamps[os.path.relpath(path, self.folder)] = _digest(path)
        self.files.add(path)

    def add_reference(self, reference: str) -> None:
        """The file or the module of `FILE:name` or `module:name`."""
        where = reference.rpartition(":")[0]
        if not is_code_file(where):
            self.add_module(where, self.folder)
        elif (path := _plain(self.folder / Path(where).expanduser())).is_file():
            if path.suffix != OBJECT_SUFFIX:
                self.add_script(path, path.parent)
                return
            self.add_data(path)
            for module in StoredObject.read(path).modules:
                self.add_module(module, self.folder)

    def add_script(self, path: Path, root: Path, shipped: bool = False) -> None:
        """A file that is loaded by path, with whatever it imports from `root` or elsewhere."""
        name = (
            f"library {path.relative_to(root)}" if shipped else os.path.relpath(path, self.folder)
        )
        if name in self.stamps:
            return
        self.stamps[name] = _digest(path)
        if not shipped:
            self.files.add(path)
        for module in imported_names(path, root):
            self.add_module(module, root, shipped)

    def add_module(self, module: str, beside: Path, shipped: bool = False) -> None:
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names or not top.isidentifier():
            return
        if top in OWN_PACKAGES and not module.startswith(_OWN_AGENTS):
            return
        root = _installed_under(top)
        if root is not None and top not in OWN_PACKAGES and root.name.endswith("-packages"):
            self.stamps[top] = _version(top)
        elif top not in OWN_PACKAGES and (neighbours := list(_module_files(module, beside))):
            for file in neighbours:
                self.add_script(beside / file, beside, shipped)
        elif root is not None:
            for file in _module_files(module, root):
                name = f"module {file}"
                # Our own __init__ files only list names: a new agent there changes no other.
                if name not in self.stamps and not (
                    top in OWN_PACKAGES and file.endswith("/__init__.py")
                ):
                    path = root / file
                    self.stamps[name] = _digest(path)
                    for imported in imported_names(path, root):
                        self.add_module(imported, root)


def code_of(setup: Setup, data_files: Iterable[str] = ()) -> CodeFiles:
    """Follow the imports of a setup's agents and tasks. `data_files` are patterns in its folder."""
    folder = Path(setup.folder)
    code = CodeFiles(folder, {"sage-sim": _version("sage_sim")})
    for agent in setup.experiment.agents:
        _add_agent(code, agent)
    for task in setup.tasks.values():
        if task.found is not None:
            spec = str(task.code).removeprefix(OWN_ENVIRONMENT)
            code.add_reference(spec if ":" in spec else f"{task.found['module']}:")
            continue
        where = find_task(task.code, folder) if task.code else None
        if isinstance(where, Path):
            where = _plain(where)
            code.add_script(where, where.parent, shipped=not str(task.code).endswith(".py"))
        elif where:
            code.add_module(where.partition(":")[0], folder)
    for pattern in data_files:
        for path in matching_files(pattern, folder):
            code.add_data(path)
    return code


def matching_files(pattern: str, folder: Path) -> list[Path]:
    """The files that a path or glob names. A folder stands for all that is in it."""
    if not pattern or Path(pattern).is_absolute() or "\0" in pattern:
        raise ConfigError(f'"{pattern}" must be a path relative to this file', token=pattern)
    try:
        matches = [folder / pattern] if (folder / pattern).exists() else list(folder.glob(pattern))
    except (OSError, ValueError) as error:
        raise ConfigError(f'cannot look for "{pattern[:60]}": {error}') from None
    found = [inner for each in matches for inner in (each.rglob("*") if each.is_dir() else [each])]
    files = sorted(_plain(f) for f in found if f.is_file() and "__pycache__" not in f.parts)
    if not files:
        raise ConfigError(f'no file matches "{pattern}" in {folder}', token=pattern)
    return files


def files_in_params(setup: Setup) -> list[Path]:
    """The files that there are now, among those that agents' and tasks' parameters name."""
    params = [agent.params for agent in setup.experiment.agents]
    params += [task.params for task in setup.tasks.values()]
    paths = {os.path.join(setup.folder, text) for text in _texts(params)}
    return sorted(_plain(Path(path)) for path in paths if os.path.isfile(path))


def imported_names(path: Path, root: Path) -> tuple[str, ...]:
    """Every name that the file's import statements could mean as a module."""
    return _imported_names(path, root, _digest(path))


def portable(setup: Setup) -> Setup:
    """The same setup, naming its files from its folder and not from the machine's root."""

    def relative(path: str) -> str:
        return os.path.relpath(Path(setup.folder, Path(path).expanduser()), setup.folder)

    def moved_code(code: str) -> str:
        return relative(code) if code.endswith(".py") else moved_environment(code, relative)

    agents = [agent.moved(relative) for agent in setup.experiment.agents]
    tasks = {
        key: task.model_copy(update={"code": moved_code(task.code)}) if task.code else task
        for key, task in setup.tasks.items()
    }
    return setup.changed(agents=tuple(agents)).model_copy(update={"tasks": tasks})


def _add_agent(code: CodeFiles, agent: Agent) -> None:
    if files := policy_files(agent, code.folder):
        for file in files:
            code.add_data(file)
        is_onnx = files[0].suffix.lower() == ONNX
        code.add_module("onnxruntime" if is_onnx else "stable_baselines3", code.folder)
    elif (runs := agent.function) and not is_server(agent.policy):
        code.add_reference(runs if ":" in runs else _named_agents().get(runs, ""))
    folder = command_folder(agent, code.folder)
    for index, word in enumerate(agent.command or ()):
        # Other arguments may name what the program writes, which must not make results stale.
        is_program = (index == 0 and not os.path.isabs(word)) or word.lower().endswith(SCRIPTS)
        if is_program and os.path.isfile(path := _plain(folder / word)):
            if path.suffix == ".py":
                code.add_script(path, path.parent)
            else:
                code.add_data(path)


@cache
def _installed_under(top: str) -> Path | None:
    """The folder from which Python would import this top-level module."""
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    place = next(iter(spec.submodule_search_locations or ()), spec.origin) if spec else None
    return Path(place).parent if place else None


@cache
def _version(top: str) -> str:
    try:
        return metadata.version(top)
    except metadata.PackageNotFoundError:
        return " ".join(map(metadata.version, sorted({*_distributions().get(top, ())})))


_distributions = cache(metadata.packages_distributions)
_named_agents = cache(named_agents)


def _module_files(module: str, root: Path) -> Iterator[str]:
    """What importing `a.b.c` runs, from `root`: each package's __init__, and the module.

    Workers ask before and after every trial, so these are text, which is far cheaper than Paths.
    """
    for stem in accumulate(module.split("."), "{}/{}".format):
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if os.path.isfile(f"{root}/{file}"):
                yield file


def _plain(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _texts(inner)


@lru_cache(maxsize=4096)
def _imported_names(path: Path, root: Path, digest: str) -> tuple[str, ...]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return ()
    package = path.relative_to(root).parts[:-1]
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = [*package[: len(package) - node.level + 1]] if node.level else []
            base += [node.module] if node.module else []
            names += [".".join([*base, alias.name]) for alias in node.names]
    return tuple(names)
