"""Import users' code for a check, and leave no trace of it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from sage_core.errors import ConfigError
from sage_eval.code_origin import is_users_code


@contextmanager
def temporary_imports(folder: Path) -> Iterator[None]:
    """Forget afterwards the modules that were imported from `folder`, or from beside a user's file.

    So two agents can each have a neighbour called `network.py`, and a task that reads its data on
    being imported reads it again the next time.
    """
    path, modules, wrote_bytecode = sys.path[:], set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit as error:
        raise ConfigError(f"importing it calls exit({error.code!r})", ("use",)) from None
    finally:
        added = {Path(entry) for entry in sys.path if entry not in path}
        added.add(folder.resolve())
        for name in set(sys.modules) - modules:
            file = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "-")
            top = name.partition(".")[0]
            if is_users_code(str(file)) and any(
                file.parent == each or each / top in file.parents for each in added
            ):
                del sys.modules[name]
        sys.path[:], sys.dont_write_bytecode = path, wrote_bytecode
