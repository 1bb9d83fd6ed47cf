"""Put variables in dependency order."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from sage_core.errors import ConfigError

if TYPE_CHECKING:
    from model_node.language.laws import Law


def dependency_order(reads: Mapping[str, Sequence[str]], laws: Mapping[str, "Law"]) -> list[str]:
    """The keys of `reads`, each after those that it reads."""
    try:
        return [name for name in TopologicalSorter(reads).static_order() if name in reads]
    except CycleError as error:
        names = error.args[1][:0:-1]  # Reversed, so that each reads the next.
        shown = names if len(names) <= 10 else [*names[:9], "..."]
        hint = "Within a tick nothing can depend on itself. Give one of these a next instead."
        cause = f"a cycle: {' -> '.join([*shown, names[0]])}"
        raise ConfigError(cause, laws[names[0]].path, hint=hint) from None


def closure(names: Iterable[str], reads: Mapping[str, Sequence[str]]) -> set[str]:
    """These names, and all that they depend on."""
    found = set(names)
    waiting = list(found)
    while waiting:
        new = set(reads.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
