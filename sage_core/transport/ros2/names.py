"""From addresses and agents' names to ROS names."""

import re
from collections.abc import Container, Iterable

from sage_core.errors import InputError

_TOKEN = r"[A-Za-z_][A-Za-z0-9_]*"
_LONGEST_NAMESPACE = 100


def namespace_of(address: str) -> str:
    """ros2://lab/left is /lab/left."""
    name = address.strip().removeprefix("ros2://").strip("/")
    if not re.fullmatch(f"{_TOKEN}(/{_TOKEN})*", name) or len(name) > _LONGEST_NAMESPACE:
        raise InputError(
            f'"{address}" does not name a ROS namespace. Write ros2://NAME, with up to '
            f"{_LONGEST_NAMESPACE} letters, digits and underscores, not starting with a digit."
        )
    return f"/{name}"


def is_private(address: str) -> bool:
    """Whether the run made its name up, and so keeps out of global topics."""
    return namespace_of(address).startswith("/sage_private_")


def topic_token(name: str, taken: Container[str] = ()) -> str:
    """An agent's name as a part of a topic's: actor-critic is actor_critic."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")
    if not stem[:1].isalpha():
        stem = f"agent_{stem}".rstrip("_")
    token, copy = stem, 1
    while token in taken:
        copy += 1
        token = f"{stem}_{copy}"
    return token


def topic_tokens(names: Iterable[str]) -> list[str]:
    """One for each name, and no two the same."""
    tokens: list[str] = []
    for name in names:
        tokens.append(topic_token(name, tokens))
    return tokens
