"""The Model's end of the agent plane: each seat's topics, for the SDK and plain ROS nodes alike."""

from functools import partial
from typing import Any

from msgspec.structs import replace
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from sage_core.agent_messages import Observation, Over, SeatSpec, Welcome
from sage_core.transport.interface import AGENTS, Delivery, Fault, Peer
from sage_core.transport.ros2.hub import LinkChannel, RosHub
from sage_core.transport.ros2.joint_state_bytes import JointStateReader
from sage_core.transport.ros2.joint_states import (
    FROM_AGENT,
    fits_a_joint_state,
    observation_label,
    read_action,
)
from sage_core.transport.ros2.names import topic_token
from sage_core.transport.ros2.plain_agent import PlainAgent
from sage_core.transport.ros2.seat_topics import SeatTopics


class AgentHub(RosHub):
    """The Hub of the agent plane over ROS 2, with standard topics for each seat."""

    def __init__(self, address: str, seats: tuple[SeatSpec, ...]) -> None:
        super().__init__(address, AGENTS, "model")
        self._tokens: dict[str, str] = {}
        self._topics: dict[str, SeatTopics] = {}
        self._plain: dict[str, PlainAgent] = {}
        # A name that is a valid token keeps it, whatever else would map to the same.
        for spec in sorted(seats, key=lambda spec: topic_token(spec.name) != spec.name):
            self._add_seat(spec)

    def send(self, peer: Peer, message: Any) -> Delivery:
        if isinstance(peer, tuple):
            return self._plain[peer[0]].deliver(peer, message)
        link = self._links.get(peer)
        if link is None:
            return Delivery.GONE
        if isinstance(message, Observation) and link.seat:
            return self._send_observation(peer, link, message)
        if isinstance(message, Welcome):
            if message.spec.name not in self._tokens:
                self._add_seat(message.spec)
            link.seat = self._tokens[message.spec.name]
            if message.spec != self._topics[link.seat].spec:
                self._topics[link.seat].describe(message.spec)
        elif isinstance(message, Over) and link.seat:
            self._plain[link.seat].end(message)
        return super().send(peer, message)

    def _add_seat(self, spec: SeatSpec) -> None:
        token = self._tokens[spec.name] = topic_token(spec.name, self._topics)
        topics = self._topics[token] = SeatTopics(self._share, token, spec)
        plain = self._plain[token] = PlainAgent(topics, self._round.append)
        on_action = partial(self._on_action, token, JointStateReader(FROM_AGENT))
        # First, so that a report comes before the action that was sent after it.
        self._poller.read(topics.internals, plain.on_internals, raw=True)
        self._poller.read(topics.actions, on_action, raw=True)
        self._poller.read(topics.trajectories, plain.on_trajectory)
        self._poller.serve(topics.reset, plain.on_reset)

    def _send_observation(self, peer: Peer, link: LinkChannel, seen: Observation) -> Delivery:
        """It goes in an envelope too if it says more than a JointState can, or while discovery
        may not have joined the seat's topics."""
        topics = self._topics[link.seat]
        told = replace(seen, age=0.0) if seen.age and not topics.spec.told_age else seen
        fits = fits_a_joint_state(told)
        if fits and link.is_heard and not link.is_full and link.gone_since is None:
            link.sent += 1
        elif (delivery := super().send(peer, told)) is not Delivery.SENT:
            return delivery
        topics.publish(seen, observation_label(link, seen) if fits else "")
        return Delivery.SENT

    def _on_action(self, token: str, reader: JointStateReader, data: bytes) -> None:
        fault = AGENTS.too_large(len(data)) if len(data) > AGENTS.max_bytes else None
        state = reader.read(data)
        if state and (labelled := read_action(state)) and (link := self._links.get(labelled[0])):
            peer, number, taken, action = labelled
            link.accept(number, taken, fault or action)
            self._unread[peer] = link
            if not link.hears:
                link.now_hears()
        elif fault:
            self._round.append((None, fault))
        else:
            self._on_plain_action(token, data)

    def _on_plain_action(self, token: str, data: bytes) -> None:
        try:
            state = deserialize_message(data, JointState)
        except (RuntimeError, ValueError):
            self._round.append((None, Fault("an action was not a JointState")))
        else:
            self._plain[token].on_action(state)

    def _sweep(self, now: float) -> None:
        super()._sweep(now)
        for plain in self._plain.values():
            plain.sweep(now)
        # The SDK needs none of these, and each one in the wait set slows every message.
        held = {link.seat for link in self._links.values() if link.seat and link.gone_since is None}
        quiet = [self._topics[seat] for seat in held if not self._plain[seat].is_seated]
        self._poller.look_seldom_at(
            {end for each in quiet for end in (each.trajectories, each.internals, each.reset)}
        )
