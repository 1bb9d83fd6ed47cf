"""Put variables in dependency order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from sage_core.errors import ConfigError

if TYPE_CHECKING:
    from model_node.language.laws import Law


def dependency_order(reads: Mapping[str, Sequence[str]], laws: Mapping[str, "Law"]) -> list[str]:
    """The keys of `reads`, each after those that it reads, and otherwise as declared."""
    done: dict[str, None] = {}
    for first in reads:
        trail = {first: iter(reads[first])} if first not in done else {}
        while trail:
            current = next(reversed(trail))
            needed = next((name for name in trail[current] if name in reads), None)
            if needed is None:
                trail.popitem()
                done[current] = None
            elif needed in trail:
                raise _cycle(list(trail)[list(trail).index(needed) :], laws)
            elif needed not in done:
                trail[needed] = iter(reads[needed])
    return list(done)


def closure(names: Iterable[str], reads: Mapping[str, Sequence[str]]) -> set[str]:
    """These names, and all that they depend on."""
    found = set(names)
    waiting = list(found)
    while waiting:
        new = set(reads.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def _cycle(names: list[str], laws: Mapping[str, "Law"]) -> ConfigError:
    shown = names if len(names) <= 10 else [*names[:9], "..."]
    return ConfigError(
        f"a cycle: {' -> '.join([*shown, names[0]])}",
        laws[names[0]].path,
        hint="Within a tick nothing can depend on itself. Give one of these a next instead.",
    )
