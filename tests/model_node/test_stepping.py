"""Steps of a paused world, through the whole Model on a simulated clock."""

from contextlib import closing

import pytest
from simulated import Inbox, PromptController, SimulatedTime, setup_of
from support import write

from model_node.node import ModelNode
from model_node.serving.clocks import Pacer
from model_node.serving.episode_runner import EpisodeRunner
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from sage_core import agent_messages as say
from sage_core.control_messages import Pace, Paced, Stop
from sage_core.journal import Acted, Frame
from sage_core.stop_signal import StopSignal
from sage_core.transport import Delivery

TASK = """
    dt: 0.1
    max_steps: 40
    variables: {push: {manipulable: {range: [0, 1]}}, x: {next: push, observable: true}}
"""


class SteadyAgent:
    """A Hub whose one agent answers each observation after the same time."""

    address = "inproc://simulated"

    def __init__(self, time, seconds):
        self._inbox, self._seconds, self._seq = Inbox(time), seconds, 0
        self._inbox.put(("a", say.Hello(say.PROTOCOL_VERSION, "a")))
        self.receive = self._inbox.get

    def send(self, name, message):
        if isinstance(message, say.Welcome) or getattr(message, "truncated", False):
            self._ask(say.Reset, 0.0)
        elif isinstance(message, say.Observation):
            self._ask(say.Action, self._seconds, {"push": 1.0}, message.episode)
        elif isinstance(message, say.Over):
            self._inbox.put(("a", say.Bye()))
        return Delivery.SENT

    def _ask(self, kind, after, *fields):
        self._seq += 1
        self._inbox.put(("a", kind(self._seq, *fields)), after)


class SteppingController(PromptController):
    """`answers` has each Paced, with its time and the tick that the journal had then reached."""

    def __init__(self, time, commands):
        super().__init__(time, (), ())
        self._time, self._began, self.answers = time, time.seconds, []
        for seconds, command in [(0, Pace(paused=True)), *commands, (30, Stop("interrupted", ""))]:
            self._inbox.put(command, seconds)

    def send(self, message):
        super().send(message)
        if isinstance(message, Paced):
            tick = [line.tick for line in self.lines if type(line) is Frame][-1]
            self.answers.append((message, tick, self._time.seconds - self._began))


def stepped(folder, clock, thinks, *commands):
    task = write(folder / "task.yaml", TASK).name
    setup = setup_of(folder, task=task, clock=clock, agents=[{"name": "a", "external": True}])
    time, checked = SimulatedTime(), CheckedSetup(setup)
    link = SteppingController(time, commands)
    with closing(Simulation(checked, 0, [], detailed=True)) as simulation:
        pacer = Pacer(setup.experiment.clock, checked.dt, time)
        runner = EpisodeRunner(simulation, pacer, SteadyAgent(time, thinks))
        ModelNode(runner, link, StopSignal()).run()
        return link, simulation.ticks


@pytest.mark.parametrize("clock", ["realtime", "lockstep", "charged"])
def test_a_count_of_steps_crosses_episodes_as_fast_as_the_agent_acts(tmp_path, clock):
    commands = (1, Pace(step=100, request=1)), (1, Pace(step=3, request=2))
    link, ticks = stepped(tmp_path, clock, 0.002, *commands)
    assert [answer[:2] for answer in link.answers] == [(Paced(1), 100), (Paced(2), 103)]
    assert ticks == sum(type(line) is Acted for line in link.lines) == 103
    assert link.answers[0][2] == pytest.approx(1 + 100 * 0.002, abs=0.05)


def test_in_real_time_a_step_waits_one_period_at_most_for_a_slow_agent(tmp_path):
    link, _ = stepped(tmp_path, "realtime", 20, (1, Pace(step=11, request=1)))
    assert link.answers == [(Paced(1), 11, pytest.approx(2, abs=0.03))]


def test_a_step_that_soon_follows_another_is_taken_at_once(tmp_path):
    commands = [(1 + 0.0037 * n, Pace(step=1, request=n)) for n in range(30)]
    link, _ = stepped(tmp_path, "lockstep", 0.0, *commands)
    waits = [answer[2] - sent for answer, (sent, _) in zip(link.answers, commands, strict=True)]
    assert max(waits[10:]) < 0.0001


@pytest.mark.parametrize("paused", [True, False])
def test_a_pause_or_a_resume_gives_up_the_steps_that_are_left(tmp_path, paused):
    commands = (1, Pace(step=1000, request=1)), (2, Pace(paused=paused, request=2))
    link, ticks = stepped(tmp_path, "realtime", 0.05, *commands)
    (cut, tick, _), (obeyed, _, _) = link.answers
    assert 0 < tick < 30 and (cut, obeyed) == (Paced(1, given_up=1000 - tick), Paced(2))
    assert (ticks == tick) == paused


def test_a_steady_slow_rate_is_reported_as_it_is(tmp_path):
    link, _ = stepped(tmp_path, "realtime", 0.002, (1, Pace(paused=False)))
    assert link.rates[20:-1] == pytest.approx([10] * len(link.rates[20:-1]), abs=0.05)
    assert len(link.rates) > 100
