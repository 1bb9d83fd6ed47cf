"""Import a user's Python file, under a name by which pickle and `spawn` can find it again.

The name is the file's stem, as `import` would give it. If that means another module, the file
becomes a submodule of this one, named for its path. Neither name changes when the file is edited.
"""

import hashlib
import importlib.util
import inspect
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from sage_core.errors import ConfigError

__path__ = ["<users' files>"]
# In each module that was made here: its file.
_MARK = "__user_file__"


def import_file(path: Path) -> ModuleType:
    """The file is run once, and again whenever it has been edited."""
    if not path.is_file():
        raise ConfigError(f"there is no file {path}")
    path = path.resolve()
    source = path.read_bytes()
    # Version 0.1.0 gave modules this name, so its pickles have it.
    exact_name = f"{path.stem}_{_digest(bytes(path) + source)}"
    known = sys.modules.get(exact_name)
    if known is not None and _module_named(known.__name__) is known:
        return known
    # Last on the path: the file can import its neighbours, and they shadow nothing.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = path.stem if _stem_is_free(path) else _path_name(path)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    setattr(module, _MARK, path)
    names = dict.fromkeys([name, _path_name(path), exact_name], module)
    holder = _module_named(path.stem)
    if name != path.stem and hasattr(holder, _MARK):
        names[path.stem] = _SharedStem(holder)
    elif isinstance(sys.modules.get(name), _SharedStem):
        names[name] = _SharedStem(module)
    _run(module, compile(source, str(path), "exec", dont_inherit=True), names)
    return module


def _run(module: ModuleType, code: Any, names: dict[str, ModuleType]) -> None:
    """The `names` are in force while it runs, and stay so unless it raises."""
    earlier = {name: sys.modules[name] for name in names if name in sys.modules}
    sys.modules.update(names)
    try:
        exec(code, vars(module))
    except BaseException:
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(earlier)
        raise


def _stem_is_free(path: Path) -> bool:
    if path.stem in sys.modules:
        return getattr(_module_named(path.stem), _MARK, None) == path
    if "." in path.stem:
        return False
    importlib.invalidate_caches()
    spec = importlib.util.find_spec(path.stem)
    return spec is not None and spec.origin is not None and Path(spec.origin).resolve() == path


def _module_named(name: str) -> Any:
    module = sys.modules.get(name)
    return module.__first__ if isinstance(module, _SharedStem) else module


def _path_name(path: Path) -> str:
    return f"{__name__}.{path.stem.replace('.', '_')}_{_digest(bytes(path))}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


class _SharedStem(ModuleType):
    """The module behind a stem that several files have: the calling file, or else the first.

    Each may load a pickle that it made in a process where it had the stem to itself.
    """

    def __init__(self, first: ModuleType) -> None:
        super().__init__(first.__name__)
        self.__first__ = first

    def __getattr__(self, name: str) -> Any:
        frame = inspect.currentframe()
        while frame is not None:
            file = frame.f_globals.get(_MARK)
            if file is not None and file.stem == self.__name__ and name in frame.f_globals:
                return frame.f_globals[name]
            frame = frame.f_back
        return getattr(self.__first__, name)


class _SubmoduleFinder:
    """The finder for this module's `__path__`, in a process that has not loaded the file."""

    def __init__(self, entry: str) -> None:
        if entry not in __path__:
            raise ImportError(entry)

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        for folder in sys.path:
            for file in Path(folder).resolve().glob("*.py"):
                if _path_name(file) == name:
                    return importlib.util.spec_from_file_location(name, file)
        return None


sys.path_hooks.append(_SubmoduleFinder)
