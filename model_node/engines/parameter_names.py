"""What the names of an engine's parameters say: their sizes, and whether a name is misspelt."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

from sage_core.errors import ConfigError, suggestion
from sage_core.variable_names import title_of


def sizes_of(scalars: Iterable[str]) -> dict[str, int | None]:
    """By variable, the size of a vector, or None for one number."""
    names = dict.fromkeys(scalars)
    counts = Counter(map(title_of, names))
    return {title: None if title in names else count for title, count in counts.items()}


def nearest_name(name: str, scalars: Iterable[str]) -> str | None:
    """The variable that this seems to be a misspelling of."""
    near = get_close_matches(name, sizes_of(scalars), n=1, cutoff=0.85)
    return near[0] if near else None


def refuse_misspelt(name: str, parameters: Iterable[str], endings: tuple[str, ...]) -> None:
    """For a variable that nothing reads. `endings` are those of the parameters' usual names."""
    if name.endswith(endings) or nearest_name(name, parameters):
        cause = f'the engine has no parameter "{name}", and no law reads it'
        raise ConfigError(cause, hint=suggestion(name, sizes_of(parameters), "It has"), on_key=True)
