"""The topics under agents/NAME, with this test in the Model's place."""

import math
import signal
from contextlib import closing

import pytest

from sage_core import agent_messages as say
from sage_core.errors import InputError
from sage_core.transport import AGENTS, Delivery, Fault, listen, open_link
from sage_core.transport.ros2.names import namespace_of, topic_token

pytestmark = pytest.mark.ros2


def seat(name, **more):
    push = say.Actuator("push", choices=(-1.0, 1.0))
    return say.SeatSpec(name, 0.5, "lockstep", (say.Sensor("x"),), (push,), **more)


def seen(episode=0, tick=0, time=0.0, **more):
    return say.Observation(1, 1, episode, tick, time, [0.25], 1.0, 3.0, **more)


class World:
    """Welcomes whoever asks, unless `refusal` is set, and keeps every other message."""

    def __init__(self, hub, probe, spec):
        self.hub, self._probe, self._spec = hub, probe, spec
        self.heard, self.peer, self.refusal = [], None, None
        probe.meanwhile = self.listen

    def listen(self):
        while received := self.hub.receive(0):
            self.peer, message = received
            if isinstance(message, say.Hello):
                self.hub.send(self.peer, self.refusal or say.Welcome(1, self._spec, 0))
            else:
                self.heard.append(message)

    def next(self):
        self._probe.until(lambda: self.heard)
        return self.heard.pop(0)

    def seat_a_plain_agent(self):
        assert self._probe.call("agents/eye_1/reset").success
        assert (self.next(), self.next()) == (say.Stream(), say.Reset(1))

    def show(self, observation):
        assert self.hub.send(self.peer, observation) is Delivery.SENT


@pytest.fixture
def world(name, probe):
    spec = seat("eye-1", image=(1, 2, 3))
    with closing(listen(f"ros2://{name}", AGENTS, (spec,))) as hub:
        yield World(hub, probe, spec)


@pytest.fixture
def player(probe, world):
    from ros2.probe import Player

    made = Player(probe, "eye_1")
    probe.until(lambda: probe.node.count_publishers("agents/eye_1/news"))
    world.seat_a_plain_agent()
    return made


@pytest.mark.parametrize(
    ("agent", "token"),
    [("a_b", "a_b"), ("actor-critic", "actor_critic"), ("1st", "agent_1st"), ("学", "agent")],
)
def test_any_name_becomes_a_valid_topic(agent, token):
    from rclpy.validate_full_topic_name import validate_full_topic_name

    assert topic_token(agent) == token
    assert validate_full_topic_name(f"/sage/agents/{token}/action")


@pytest.mark.parametrize("address", ["ros2://", "ros2://1a", "ros2://a-b", "ros2://a//b"])
def test_a_bad_namespace_is_bad_input(address):
    with pytest.raises(InputError, match="does not name a ROS namespace"):
        namespace_of(address)


def test_specs_are_latched_before_anyone_joins_and_clashing_names_stay_apart(name, probe):
    from ros2.probe import LATCHED

    handler = signal.getsignal(signal.SIGINT)
    with closing(listen(f"ros2://{name}", AGENTS, (seat("a-b"), seat("a_b")))):
        assert signal.getsignal(signal.SIGINT) is handler
        first, second = (
            probe.listen_for_json(f"agents/{t}/spec", LATCHED) for t in ("a_b", "a_b_2")
        )
        probe.until(lambda: first and second)
    assert (first[0]["name"], second[0]["name"]) == ("a_b", "a-b")
    assert first[0]["actuators"][0]["choices"] == [-1, 1]


def test_an_observation_has_the_senses_and_then_the_episode(world, player):
    world.show(seen(episode=2, tick=3, time=1.5, truncated=True))
    state = player.next()
    assert state.name == ["x", "episode", "tick", "reward", "return", "terminated", "truncated"]
    assert list(state.position) == [0.25, 2, 3, 1, 3, 0, 1]
    assert (state.header.stamp.sec, state.header.stamp.nanosec) == (1, 500_000_000)


def test_a_stamp_names_its_episode_even_where_two_meet_and_at_time_zero(world, player):
    stamped = []
    for observation in (seen(0), seen(1), seen(1, 1, 0.5, terminated=True), seen(2, 0, 0.5)):
        world.show(observation)
        stamped.append(player.next())
        player.send(["push"], [1.0], answering=stamped[-1])
        assert world.next().episode == observation.episode
    player.send(["push"], [1.0], answering=stamped[2])
    assert world.next().episode == 1
    player.send(["push"], [-1.0])
    assert world.next() == say.Action(7, {"push": -1.0}, None)


def test_a_late_subscriber_still_gets_the_first_observation(world, probe):
    from sensor_msgs.msg import JointState

    world.seat_a_plain_agent()
    world.show(seen())
    late = probe.listen(JointState, "agents/eye_1/observation")
    assert probe.until(lambda: late)[0].position[0] == 0.25


def test_a_name_without_a_position_is_passed_on_to_be_refused(world, player):
    player.send(["push"], [])
    assert math.isnan(world.next().values["push"])
    player.send([], [1.0])
    assert world.next().values == {"": 1.0}


def test_an_action_before_reset_is_a_fault(world, probe):
    from ros2.probe import Player

    Player(probe, "eye_1").send(["push"], [1.0])
    assert world.next() == Fault("an action for eye-1 came before a call of reset")


def test_reset_fails_with_the_reason_if_the_seat_is_taken(world, probe):
    world.refusal = say.Refused("seat taken", "somebody has it")
    response = probe.call("agents/eye_1/reset")
    assert (response.success, response.message) == (False, "somebody has it")
    world.refusal = None
    world.seat_a_plain_agent()


def test_news_and_the_end_of_the_run_reach_a_plain_agent(world, player, probe):
    world.show(seen(news=(say.News("hint", "left"),), refused="too hard"))
    world.show(say.Over("done"))
    assert world.next() == say.Bye()
    probe.until(lambda: len(player.news) == 3)
    told = [(news["kind"], news["text"]) for news in player.news]
    assert told == [("hint", "left"), ("refused", "too hard"), ("over", "done")]
    assert not probe.call("agents/eye_1/reset").success


@pytest.mark.heavy
def test_a_plain_agent_without_endpoints_is_gone_and_can_join_again(world, probe):
    world.seat_a_plain_agent()
    first = world.peer
    probe.until(lambda: world.hub.send(first, say.Alive()) is Delivery.GONE)
    world.seat_a_plain_agent()
    assert world.peer != first


def test_an_image_is_an_image_with_the_observations_stamp(world, player, probe):
    from sensor_msgs.msg import Image

    images = probe.listen(Image, "agents/eye_1/image")
    probe.until(lambda: world.show(seen(time=2.0, image=b"abcdef")) or images)
    image = images[0]
    assert (image.height, image.width, image.step, image.encoding) == (1, 2, 6, "rgb8")
    assert (bytes(image.data), image.header.stamp.sec) == (b"abcdef", 2)


def test_the_sdk_ends_up_on_the_seats_topics_alone(world, probe):
    from sensor_msgs.msg import JointState
    from std_msgs.msg import UInt8MultiArray

    actions = probe.listen(JointState, "agents/eye_1/action", 200)
    observations = probe.listen(JointState, "agents/eye_1/observation", 200)
    with closing(open_link(world.hub.address, AGENTS)) as link:
        link.send(say.Hello(1))
        probe.until(lambda: link.receive(0))
        envelopes = probe.listen(UInt8MultiArray, "_agents/to_hub", 200)

        def step():
            link.send(say.Action(1, {"push": 1.0}))
            world.next()
            world.show(seen())
            return probe.until(lambda: link.receive(0))

        probe.until(lambda: step() and len(actions) > len(envelopes) + 30 and observations)
    assert (actions[-1].name, list(actions[-1].position)) == (["push"], [1.0])
    assert observations[-1].position[0] == 0.25
