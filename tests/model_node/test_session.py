"""One agent's session, with no sockets and on a simulated clock."""

import pytest
from simulated import RecordingHub, SimulatedTime, setup_of
from support import write

from model_node.serving.clocks import Pacer
from model_node.serving.episode_runner import EpisodeRunner
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from sage_core.agent_messages import Action, Answer, News
from sage_core.transport import Delivery

TASK = """
max_steps: 10
reward: 1
variables:
  u: {manipulable: {range: [0, 9]}}
  x: {observable: true, next: u}
"""


class Seated:
    """An agent that has asked for its first episode, and been shown its start."""

    def __init__(self, folder, clock, **agent):
        write(folder / "task.yaml", TASK)
        agents = [{"external": True, **agent}]
        setup = setup_of(folder, task="task.yaml", clock=clock, agents=agents, timeout=5)
        self.time, self.hub, self.seq = SimulatedTime(), RecordingHub(), 1
        pacer = Pacer(setup.experiment.clock, 0.02, self.time)
        self.runner = EpisodeRunner(Simulation(CheckedSetup(setup), 0, []), pacer, self.hub)
        (self.session,) = self.runner.sessions
        self.session.connect("peer")
        self.session.accept(1)
        self.runner.reset(self.session)
        self.first = self.hub.sent.pop()

    def act(self, u, **keys):
        self.seq += 1
        assert self.session.accept(self.seq)
        self.session.act(Action(self.seq, {"u": u}, **keys))

    def tick(self, count=1):
        for _ in range(count):
            self.runner.tick()
        return [self.hub.sent.popleft() for _ in range(len(self.hub.sent))]


@pytest.fixture
def seated(tmp_path):
    return lambda clock="realtime", **agent: Seated(tmp_path, clock, **agent)


def test_a_slow_agent_gets_one_observation_with_all_of_the_reward(seated):
    agent = seated()
    assert agent.tick(3) == []
    agent.act(4)
    (seen,) = agent.tick(2)
    assert (seen.tick, seen.values, seen.reward, seen.ack, seen.number) == (4, [4], 4, 2, 2)
    assert agent.session.health().skipped == 3


def test_of_two_actions_in_one_tick_the_newer_counts(seated):
    agent = seated()
    agent.act(1)
    agent.act(2)
    assert agent.tick()[0].values == [2]
    assert (agent.session.health().decisions, agent.session.health().dropped) == (1, 1)


def test_a_clock_that_waits_gives_each_action_its_own_tick(seated):
    agent = seated("lockstep")
    agent.act(1)
    agent.act(2)
    assert [seen.values for seen in agent.tick(2)] == [[1], [2]]


def test_charged_multiplies_the_measured_time_by_the_speed(seated):
    agent = seated({"mode": "charged", "speed": 2})
    agent.time.sleep(0.025)
    agent.act(7)
    (seen,) = agent.tick(3)
    assert (seen.tick, seen.values) == (3, [7])


def test_a_refused_action_lets_time_pass_and_says_why(seated):
    agent = seated("lockstep")
    agent.act(99)
    (seen,) = agent.tick()
    assert (seen.values, seen.refused) == ([0], "u takes 0 to 9, not 99")
    assert agent.session.health().refused == 1


def test_an_action_for_another_episode_is_dropped(seated):
    agent = seated()
    agent.act(3, episode=7)
    assert agent.tick() == [] and agent.session.health().dropped == 1


def test_a_repeated_request_is_answered_and_not_carried_out(seated):
    agent = seated()
    assert not agent.session.accept(1) and agent.hub.sent.pop() == agent.first
    agent.session.accept(2)
    agent.session.answer(Answer(2, refused="no"))
    assert not agent.session.accept(2) and list(agent.hub.sent) == [Answer(2, refused="no")] * 2


def test_what_could_not_be_delivered_comes_with_the_next_observation(seated):
    agent = seated()
    agent.session.stream()
    agent.session.seat.news.append(News("hint", "left"))
    agent.hub.delivery = Delivery.FULL
    agent.tick(2)
    agent.hub.delivery = Delivery.SENT
    (seen,) = agent.tick()
    assert (seen.reward, seen.news) == (3, (News("hint", "left"),))


def test_the_end_of_an_episode_is_shown_unasked_and_once(seated):
    (seen,) = seated().tick(12)
    assert (seen.tick, seen.truncated, seen.reward) == (10, True, 10)


def test_silence_counts_only_while_the_agent_owes_a_word(seated):
    agent = seated()
    agent.time.sleep(3)
    assert agent.session.silence() == pytest.approx(3)
    agent.act(1)
    agent.time.sleep(9)
    assert agent.session.silence() == 0
    assert agent.session.health().longest_pause_s == 3


def test_a_new_process_numbers_its_requests_afresh(seated):
    agent = seated()
    agent.act(1)
    agent.session.disconnect()
    agent.session.connect("another")
    assert agent.session.accept(1) and not agent.session.actions.pending
    assert agent.session.health().joins == 2


def test_ticks_that_fell_due_while_the_model_was_stopped_are_late_and_never_run(seated):
    agent = seated()
    agent.time.sleep(13.03)
    agent.runner.notice_stall()
    pacer, event = agent.runner.pacer, agent.runner.simulation.journal[-1]
    assert (pacer.lateness.late, pacer.lateness.held_rate, event.kind) == (650, False, "stalled")
    assert pacer.deadline == pytest.approx(pacer.now()) and agent.session.silence() == 0


def test_an_agent_is_not_charged_for_time_in_which_the_model_did_not_run(seated):
    agent = seated("charged")
    agent.time.sleep(0.05)
    agent.runner.notice_stall()
    agent.time.sleep(13)
    agent.runner.notice_stall()
    agent.act(4, thought=13.05)
    assert [seen.tick for seen in agent.tick(5)] == [3]
