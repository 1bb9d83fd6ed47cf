"""A fixed cart-pole controller: what the task allows when nothing has to be learned."""

from collections.abc import Sequence

import gymnasium
from gymnasium import spaces

from agent_sdk.agents.action_set import finite_actions
from agent_sdk.agents.senses import Senses
from agent_sdk.agents.settings import check_range
from sage_core.errors import InputError

SENSORS = ("x", "v", "theta", "omega")


def balance(
    env: gymnasium.Env,
    sensors: Sequence[str] = SENSORS,
    gains: Sequence[float] = (0.3, 0.8, 10.0, 2.0),
) -> None:
    """Push towards the sign of the sensors' weighted sum; in proportion, if the push is a range.

    An environment that does not name these sensors, but has as many, is read in order.
    """
    senses = Senses(env)
    in_order = tuple(sensors) == SENSORS and senses.names == ("0", "1", "2", "3")
    slots = senses.slots(None if in_order else sensors)
    if not isinstance(gains, (list, tuple)):
        raise InputError(f"gains must be a list of numbers, not {gains!r}")
    for gain in gains:
        check_range("each gain", gain)
    if len(gains) != len(slots):
        raise InputError(f"there are {len(slots)} sensors but {len(gains)} gains; give one each")
    weighted = list(zip(slots, gains, strict=True))
    actions = finite_actions(env.action_space, levels=2)
    left, right = actions[0], actions[-1]
    proportional = isinstance(env.action_space, spaces.Box)
    while True:
        observation, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            values = senses.vector(observation).tolist()
            lean = sum(gain * values[slot] for slot, gain in weighted)
            if proportional:
                share = (min(max(lean, -1.0), 1.0) + 1) / 2
                push = (left + share * (right - left)).clip(left, right)
            else:
                push = right if lean > 0 else left
            observation, _, terminated, truncated, _ = env.step(push)
