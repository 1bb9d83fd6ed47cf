"""Journal lines as topics and messages. Replay encodes its own lines here too, and compares.

The messages are ROS 2's, in CDR whatever the transport, so `rosbags` reads them with no ROS
installed. Times are simulated. These are under /sage:

- `setup` (String): the format's `version`, and the resolved experiment and tasks, as JSON. From
  version 3 it names the simulation's `rules`. Before that, they have the version's number.
- `state` (JointState): the true values, then `(reward of NAME)`, `(episode)` and `(tick)`.
- `agents/NAME/observation` (JointState): the senses at every tick, then `episode`, `tick`,
  `reward`, `return`, `terminated` and `truncated`.
- `agents/NAME/action` (JointState): each action that took effect, as sent. Then `(thought)` in
  simulated seconds, or -1 if it was played from a chunk, which was charged as a whole.
- `agents/NAME/images/IMAGE` (Image): with `record_images`, each image as it was sensed.
- `agents/NAME/internals` (JointState): what the agent reported, at the time that it arrived.
- `inputs` (String): as JSON, episode starts, armed entries, the types of actions, a `planned` line
  for each chunk, and the outputs of an engine that does not repeat itself.
- `events`, `episodes`, `layout` (String): what fired or was refused; each episode's result; the
  variables and the causal graph.
- `markers`, `bodies` (MarkerArray): what a viewer draws, with /tf.
- `checksums` (String): from version 3, with `record_frames: false`, one message for each frame.
  It takes the place of `state` and of each `observation`. There is then no `layout`, and nothing
  is drawn unless `record_markers` is `all`. So an outside viewer has actions, events and each
  episode's result, but no value of a variable, a sense or a tick's reward.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from controller_node.recording.checksums import FrameChecksums, checksum_of, encode_checksums
from controller_node.recording.messages import JointStateEncoder, encode_image, encode_string
from sage_core import journal
from sage_core.image_messages import ImageLayout, image_layout, image_topics
from sage_core.internals import Sizes, joint_names, joint_positions, sizes_of
from sage_core.setup import Setup
from sage_core.transport.ros2.joint_state_bytes import OBSERVATION_TAIL
from sage_core.transport.ros2.names import topic_tokens

RECORDING_VERSION = 3
SETUP, STATE, INPUTS = "/sage/setup", "/sage/state", "/sage/inputs"
EVENTS, EPISODES, LAYOUT = "/sage/events", "/sage/episodes", "/sage/layout"
CHECKSUMS = "/sage/checksums"
# A recording has one of these, with a message for each frame.
FRAME_TOPICS = (STATE, CHECKSUMS)
NAMESPACE, MARKERS, BODIES, TF = "/sage", "/sage/markers", "/sage/bodies", "/tf"
# They are for viewers, and have only a sample of the frames. So replay does not compare them.
DRAWN_TOPICS = (MARKERS, BODIES, TF)
# After an action's own values, and those of internals.
ACTION_TAIL = ("(thought)",)
INTERNALS_TAIL = ("(episode)", "(tick)", "(run tick)")

Message = tuple[str, int, bytes]
_TOPIC_OF: dict[type, str] = {
    journal.Event: EVENTS,
    journal.EpisodeEnd: EPISODES,
    journal.Layout: LAYOUT,
}


def agent_topics(agents: Sequence[str], leaf: str) -> list[str]:
    """Each agent's "action", "observation" or "internals" topic, named as in a live ROS 2 run."""
    return [f"/sage/agents/{token}/{leaf}" for token in topic_tokens(agents)]


def agent_image_topics(setup: Setup) -> dict[str, list[str]]:
    """If the experiment records images: by an image's name, each agent's topic for it."""
    if not setup.experiment.record_images:
        return {}
    variables = (pair for task in setup.tasks.values() for pair in task.spec.variables.items())
    names = list(dict.fromkeys(name for name, variable in variables if variable.image))
    agents = [agent.name for agent in setup.experiment.agents]
    return {name: agent_topics(agents, leaf) for name, leaf in image_topics(names).items()}


def as_json(line: journal.Line) -> str:
    keys = {"type": type(line).__name__.lower()} | msgspec.structs.asdict(line)
    return msgspec.json.encode(keys).decode()


@lru_cache(maxsize=64)
def _internals_encoder(sizes: Sizes) -> JointStateEncoder:
    return JointStateEncoder((*joint_names(sizes), *INTERNALS_TAIL))


class Encoder:
    """An encoder of one run's journal lines, in order.

    `summed` is the messages that the newest one on CHECKSUMS stands for, by topic.
    """

    def __init__(self, setup: Setup) -> None:
        self.summed: dict[str, bytes] = {}
        agents = [agent.name for agent in setup.experiment.agents]
        self._image_topics = agent_image_topics(setup)
        self._actions = agent_topics(agents, "action")
        self._observations = agent_topics(agents, "observation")
        self._internals = agent_topics(agents, "internals")
        self._records_internals = setup.experiment.record_internals
        self._records_frames = setup.experiment.record_frames
        self._returns = [0.0] * len(agents)
        self._by_names: dict[tuple[str, ...], JointStateEncoder] = {}
        self._state = JointStateEncoder(())
        self._senses: list[JointStateEncoder] = []
        self._images: list[dict[str, ImageLayout]] = []

    def encode(self, line: Any) -> list[Message]:
        nanoseconds = round(line.time * 1e9)
        if type(line) is journal.Frame:
            messages = self._frame(line, nanoseconds)
            return messages if self._records_frames else self._checksums(line, messages)
        if type(line) is journal.Acted:
            names = tuple(line.values)
            if names not in self._by_names:
                if len(self._by_names) > 1000:
                    self._by_names.clear()
                self._by_names[names] = JointStateEncoder((*names, *ACTION_TAIL))
            data = self._by_names[names].encode(nanoseconds, *line.values.values(), line.thought)
            return [(self._actions[line.seat], nanoseconds, data)]
        if type(line) is journal.Internals:
            return self._report(line, nanoseconds) if self._records_internals else []
        if type(line) is journal.Images:
            layouts = self._images[line.seat]
            return [
                (
                    self._image_topics[name][line.seat],
                    nanoseconds,
                    encode_image(nanoseconds, layouts[name], pixels),
                )
                for name, pixels in line.pixels.items()
            ]
        if type(line) is journal.Geometry:
            return []
        if type(line) is journal.Layout:
            self._adopt(line)
            if not self._records_frames:
                return []
        return [(_TOPIC_OF.get(type(line), INPUTS), nanoseconds, encode_string(as_json(line)))]

    def _report(self, line: journal.Internals, nanoseconds: int) -> list[Message]:
        tail = struct.pack("<3d", line.episode, line.step, line.seen)
        encoder = _internals_encoder(sizes_of(line.values))
        data = encoder.encode_packed(nanoseconds, joint_positions(line.values) + tail)
        return [(self._internals[line.seat], nanoseconds, data)]

    def _adopt(self, layout: journal.Layout) -> None:
        seats = [seat.spec for seat in layout.seats]
        names = [variable.name for variable in layout.variables]
        names += [f"(reward of {seat.name})" for seat in seats]
        self._state = JointStateEncoder([*names, "(episode)", "(tick)"])
        self._senses = [
            JointStateEncoder(
                [
                    *(sensor.name for sensor in seat.sensors),
                    *(["(image checksum)"] if seat.images else []),
                    *OBSERVATION_TAIL,
                ]
            )
            for seat in seats
        ]
        self._images = [{each.name: image_layout(each) for each in seat.images} for seat in seats]

    def _checksums(self, frame: journal.Frame, messages: list[Message]) -> list[Message]:
        self.summed = {topic: data for topic, _, data in messages}
        pairs = zip(self.summed.items(), (self._state, *self._senses), strict=True)
        by_topic = {topic: checksum_of(data, encoder.size) for (topic, data), encoder in pairs}
        data = encode_checksums(FrameChecksums(frame.episode, frame.step, by_topic))
        return [(CHECKSUMS, messages[0][1], data)]

    def _frame(self, frame: journal.Frame, nanoseconds: int) -> list[Message]:
        episode, step, ended = frame.episode, frame.step, frame.ended
        state = self._state.encode(nanoseconds, *frame.state, *frame.rewards, episode, step)
        messages = [(STATE, nanoseconds, state)]
        for seat, feedback in enumerate(frame.feedback):
            total = self._returns[seat] = self._returns[seat] + feedback if step else 0.0
            sensed = frame.sensed[seat]
            if self._images[seat]:
                sensed = [*sensed, frame.image_checksums[seat] if frame.image_checksums else 0]
            tail = episode, step, feedback, total, ended & 1, ended >> 1
            data = self._senses[seat].encode(nanoseconds, *sensed, *tail)
            messages.append((self._observations[seat], nanoseconds, data))
        return messages
