"""Gymnasium environments as tasks: `gym:ID`, or a task file's `engine`."""

from typing import Any

from model_node.engines.gymnasium.engine import GymnasiumEngine
from sage_core.schema.fields import Names, PositiveCount, PositiveSeconds

__all__ = ["GymnasiumEngine", "task"]


def task(
    env_id: str = "",
    /,
    dt: PositiveSeconds | None = None,
    names: Names | None = None,
    max_episode_steps: PositiveCount | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Any Gymnasium environment. Other parameters go to its constructor, or set its attributes."""
    engine = GymnasiumEngine(env_id, options, names, ["dt", "names", "max_episode_steps"])
    given = {"dt": dt, "max_steps": max_episode_steps}
    return {key: value for key, value in given.items() if value} | {"engine": engine}
