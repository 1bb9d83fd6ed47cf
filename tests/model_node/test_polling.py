import pytest
from simulated import SimulatedTime

from model_node.serving.clocks import Pacer
from model_node.serving.polling import Polling
from sage_core.schema.experiment import Clock


class Model:
    """A Polling on a simulated clock, in a process that gets `share` of a core."""

    def __init__(self, is_allowed=True, **clock):
        self.time, self.cpu_seconds, self.share = SimulatedTime(), 0.0, 1.0
        self.pacer = Pacer(Clock(**clock), 0.02, self.time)
        self.pacer.start()
        self.polling = Polling(self.pacer, lambda: self.cpu_seconds)
        self.polling.is_allowed = is_allowed

    def polls_after(self, seconds):
        """Whether it polls after a tick that comes so much later."""
        self.time.sleep(seconds)
        self.cpu_seconds += self.share * seconds
        self.polling.review()
        self.pacer.change(self.pacer.paused, self.pacer.speed)
        self.polling.ticked()
        return self.pacer.now() < self.polling.until


@pytest.mark.parametrize(
    ("speed", "is_allowed", "polls"), [(1, True, False), (80, True, True), (80, False, False)]
)
def test_only_a_fast_real_time_world_polls(speed, is_allowed, polls):
    assert Model(is_allowed, speed=speed).polls_after(0.5) == polls


def test_a_paused_world_sleeps_and_polls_again_when_it_resumes():
    model = Model(speed=80)
    assert model.polls_after(0.5)
    model.pacer.change(True, 80)
    model.share = 0.0
    assert not model.polls_after(0.5)
    model.pacer.change(False, 80)
    assert model.polls_after(0.5)


def test_a_world_that_shares_its_core_sleeps_for_ten_seconds():
    model = Model(speed=80)
    assert model.polls_after(0.5)
    model.share = 0.5
    assert [model.polls_after(seconds) for seconds in (0.5, 9.5, 1)] == [False, False, True]


def test_lockstep_polls_only_while_answers_come_at_once():
    model = Model(mode="lockstep")
    gaps = (0.0001, 0.0001, 0.002, 0.0001)
    assert [model.polls_after(gap) for gap in gaps] == [False, True, False, True]
    assert not Model(False, mode="lockstep").polls_after(0.0001)
