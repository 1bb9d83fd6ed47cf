"""Observations and actions as sensor_msgs/JointState.

Between the SDK and the Model, `header.frame_id` holds the fields that a JointState has no place
for, after the conversation's name and counts. For any other agent it is empty.
"""

from typing import Any

from sage_core.agent_messages import Action, Observation
from sage_core.transport.ros2.joint_state_bytes import Joints, split_stamp
from sage_core.transport.ros2.ordered_channel import OrderedChannel

TO_AGENT, FROM_AGENT = "sage-sim:to", "sage-sim:from"
_BILLION = 1_000_000_000

Numbered = tuple[str, int, int, Any]
"""The sender's name, its message's number, how many of ours it has taken, and the message."""


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def set_stamp(stamp: Any, nanos: int) -> None:
    stamp.sec, stamp.nanosec = split_stamp(nanos)


def stamp_of(state: Any) -> int:
    stamp = state.header.stamp
    return int(stamp.sec * _BILLION + stamp.nanosec)


def positions(seen: Observation) -> list[float]:
    tail = (
        seen.episode, seen.tick, seen.reward, seen.episode_return, seen.terminated, seen.truncated,
    )  # fmt: skip
    return [*seen.values, *tail]


def fits_a_joint_state(seen: Observation) -> bool:
    has_arrays = seen.image is not None or seen.images or seen.packed
    says_more = has_arrays or seen.news or seen.age
    return seen.refused is None and seen.spec is None and not says_more


def observation_label(link: OrderedChannel, seen: Observation) -> str:
    link.told = link.taken
    return f"{TO_AGENT} {link.name} {link.sent} {link.taken} {seen.number} {seen.ack} {seen.time}"


def read_observation(state: Joints) -> Numbered | None:
    """None unless the Model labelled it for the SDK."""
    try:
        mark, sender, number, taken, count, ack, time = state.frame_id.split(" ")
        *values, episode, tick, reward, so_far, terminated, truncated = state.position
        seen = Observation(
            int(count), int(ack), int(episode), int(tick), float(time), values, reward, so_far,
            bool(terminated), bool(truncated),
        )  # fmt: skip
        return (sender, int(number), int(taken), seen) if mark == TO_AGENT else None
    except (ValueError, OverflowError):
        return None


def action_label(hub: OrderedChannel, action: Action) -> str:
    hub.told = hub.taken
    fields = f"{action.seq} {action.episode} {action.thought}"
    return f"{FROM_AGENT} {hub.name} {hub.sent} {hub.taken} {fields}"


def read_action(state: Joints) -> Numbered | None:
    """None unless the SDK labelled it."""
    try:
        mark, sender, number, taken, seq, episode, thought = state.frame_id.split(" ")
        action = Action(
            int(seq),
            dict(zip(state.name, state.position, strict=True)),
            None if episode == "None" else int(episode),
            None if thought == "None" else float(thought),
        )
        return (sender, int(number), int(taken), action) if mark == FROM_AGENT else None
    except ValueError:
        return None
