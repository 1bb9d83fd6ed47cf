"""Everything under agents/NAME, at the Model's end."""

from array import array
from typing import Any

import msgspec
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from sage_core.agent_messages import Observation, SeatSpec
from sage_core.image_messages import image_layout, image_topics
from sage_core.transport.ros2.joint_state_bytes import OBSERVATION_TAIL, encode
from sage_core.transport.ros2.joint_states import nanoseconds, positions, set_stamp
from sage_core.transport.ros2.nodes import SharedNode, latched
from sage_core.transport.ros2.ordered_channel import DEPTH


class SeatTopics:
    """The topics and the reset service of one seat. `stamp` is the last observation's."""

    def __init__(self, share: SharedNode, token: str, spec: SeatSpec) -> None:
        self.token, self._node = token, share.node
        folder = f"agents/{token}"
        self.actions = share.subscription(JointState, f"{folder}/action", DEPTH)
        self.trajectories = share.subscription(JointTrajectory, f"{folder}/trajectory", DEPTH)
        self.internals = share.subscription(JointState, f"{folder}/internals", DEPTH)
        self.observations = share.publisher(JointState, f"{folder}/observation", DEPTH)
        leaves = {} if spec.image else image_topics([image.name for image in spec.images])
        self._images = [
            (image, share.publisher(Image, f"{folder}/{leaves.get(image.name, 'image')}"))
            for image in spec.all_images
        ]
        self._specs = share.publisher(String, f"{folder}/spec", latched())
        self._news = share.publisher(String, f"{folder}/news")
        # Made last: whoever has found the service has then found the topics too.
        self.reset = share.service(Trigger, f"{folder}/reset")
        self._episode: int | None = None
        self._episode_stamp = self._now = self.stamp = 0
        self.describe(spec)

    @property
    def has_actor(self) -> bool:
        # Humble's subscriptions cannot count their own publishers.
        topics = self.actions.topic_name, self.trajectories.topic_name
        return any(map(self._node.count_publishers, topics))

    def describe(self, spec: SeatSpec) -> None:
        self.spec = spec
        self._names = (*(sensor.name for sensor in spec.sensors), *OBSERVATION_TAIL)
        self._specs.publish(String(data=msgspec.json.encode(spec).decode()))

    def publish(self, seen: Observation, label: str = "") -> None:
        if seen.spec is not None:
            self.describe(seen.spec)
        # Episodes meet at one simulated time, and a stamp of zero means "now". Starting each
        # episode a nanosecond after the last stamp lets an echoed stamp tell them apart.
        if seen.episode != self._episode:
            self._episode = seen.episode
            self._episode_stamp = max(nanoseconds(seen.time), self._now + 1)
        # A delayed observation has the time at which it was sensed. Only the first has the first.
        earliest = self._episode_stamp + (seen.tick > 0 and seen.age > 0)
        self.stamp = max(nanoseconds(seen.time - seen.age), earliest)
        self._now = max(nanoseconds(seen.time), self.stamp)
        self._publish_images(seen)
        self.observations.publish(encode(self.stamp, label, self._names, positions(seen)))
        for news in seen.news:
            self.tell(**msgspec.structs.asdict(news))
        if seen.refused is not None:
            self.tell(kind="refused", text=seen.refused)

    def tell(self, **news: Any) -> None:
        self._news.publish(String(data=msgspec.json.encode(news).decode()))

    def episode_at(self, stamp: int) -> int | None:
        """The episode that an action with this stamp answers. All earlier ones are alike."""
        if self._episode is None or not 0 < stamp <= self._now:
            return None
        return self._episode if stamp >= self._episode_stamp else self._episode - 1

    def _publish_images(self, seen: Observation) -> None:
        for spec, publisher in self._images:
            if publisher.get_subscription_count() and (pixels := seen.pixels(spec)):
                image = Image(**image_layout(spec)._asdict(), data=array("B", pixels))
                set_stamp(image.header.stamp, self.stamp)
                publisher.publish(image)
