"""Any Gymnasium environment, as `gym:ID`."""

from typing import Any

from model_node.engines.gymnasium.describing import gym_task
from sage_core.schema.fields import Names, PositiveCount, PositiveSeconds


def task(
    env_id: str = "",
    /,
    dt: PositiveSeconds | None = None,
    names: Names | None = None,
    max_episode_steps: PositiveCount | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Any Gymnasium environment. Other parameters go to its constructor, or set its attributes."""
    return gym_task(env_id, options, dt, names, max_episode_steps)
