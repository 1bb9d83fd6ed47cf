"""A function or a class from a notebook, kept in a file so that other processes can run it."""

import hashlib
import io
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import msgspec

from sage_core.errors import ConfigError

OBJECT_SUFFIX = ".sage-object"
OBJECT_VERSION = 1
_CLASS_ID = re.compile("[0-9a-f]{32}")


class StoredObject(msgspec.Struct):
    """The content of such a file. `modules` are those that the pickle imports."""

    version: int
    name: str
    modules: list[str]
    pickled: bytes

    @classmethod
    def read(cls, path: Path) -> "StoredObject":
        try:
            stored = msgspec.msgpack.decode(path.read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError) as error:
            raise ConfigError(f"cannot read {path}: {error}") from None
        if stored.version != OBJECT_VERSION:
            raise ConfigError(f"{path} has version {stored.version}, from a newer sage-sim")
        return stored


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        is_module = isinstance(value, ModuleType)
        module = value.__name__ if is_module else getattr(value, "__module__", None)
        if isinstance(module, str) and module in sys.modules and module != "__main__":
            self.modules.add(module)
        reduced = super().reducer_override(value)
        if not isinstance(value, type) or reduced is NotImplemented or len(reduced) < 3:
            return reduced
        # By this id, loading the class here would overwrite the user's own with a frozen copy.
        is_id = (isinstance(each, str) and _CLASS_ID.fullmatch(each) for each in reduced[1])
        arguments = (None if found else each for found, each in zip(is_id, reduced[1], strict=True))
        # Pickling an instance leaves this on its class, which would change the file's name.
        reduced[2][0].pop("__slotnames__", None)
        return reduced[0], tuple(arguments), *reduced[2:]


def store_object(value: Any, name: str, folder: Path, is_copied: Callable[[str], bool]) -> str:
    """Returns the reference to it. The code of a module that `is_copied` goes into the file too."""
    name = re.sub(r"\W+", "_", name).strip("_")
    name = name if name.isidentifier() else "function"
    try:
        pickled, modules = _pickled(value, is_copied)
    except Exception as error:  # Whatever its attributes' own classes raise.
        hint = "Make what cannot be copied within the function, or the class's constructor."
        raise ConfigError(f"{name} cannot be sent to another process: {error}", hint=hint) from None
    stored = StoredObject(OBJECT_VERSION, name, modules, pickled)
    content = msgspec.msgpack.encode(stored)
    path = folder / f"{name}-{hashlib.sha256(content).hexdigest()[:12]}{OBJECT_SUFFIX}"
    if not path.is_file() or path.stat().st_size != len(content):
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return f"{path.resolve()}:{name}"


def _pickled(value: Any, is_copied: Callable[[str], bool]) -> tuple[bytes, list[str]]:
    """With the modules that it still imports. Copying one module's code may bring in another."""
    copied: set[str] = set()
    try:
        while True:
            pickler = _Pickler(file := io.BytesIO())
            pickler.dump(value)
            more = {module for module in pickler.modules - copied if is_copied(module)}
            if not more:
                return file.getvalue(), sorted(pickler.modules - copied)
            for module in more:
                cloudpickle.register_pickle_by_value(sys.modules[module])
            copied |= more
    finally:
        for module in copied:
            cloudpickle.unregister_pickle_by_value(sys.modules[module])


def import_object(path: Path) -> ModuleType:
    """A module that holds only that object. As with any pickle, this can run code."""
    stored, module = StoredObject.read(path), ModuleType(path.stem)
    setattr(module, stored.name, pickle.loads(stored.pickled))
    return module
