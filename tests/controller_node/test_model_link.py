import pytest

from controller_node.model_link import ModelLink
from sage_core.control_messages import Pace, Start, Stop
from sage_core.ending import AGENTS_FINISHED
from sage_core.transport import Delivery

INTERRUPTED = Stop("interrupted", "Ctrl-C")


class Bench:
    """A link whose hub keeps what is sent, and whose clock is moved by hand."""

    def __init__(self):
        self.now, self.sent, self.delivery = 0.0, [], Delivery.SENT
        self.link = ModelLink(self, Start([]), lambda: self.now)

    def send(self, peer, message):
        self.sent.append(message)
        return self.delivery

    def outcome_at(self, now):
        while self.now < now:
            self.now = min(now, self.now + 0.25)
            self.link.heartbeat()
        return self.link.outcome


def test_early_commands_reach_the_model_once_and_before_it_starts():
    bench = Bench()
    bench.link.send(Pace(paused=True))
    bench.link.attach("model")
    bench.link.attach("model")
    assert bench.sent == [Pace(paused=True), Start([]), Start([])]


def test_a_model_is_awaited_until_the_run_is_stopped():
    bench = Bench()
    assert bench.outcome_at(1000) is None
    bench.link.request_stop(INTERRUPTED)
    assert bench.outcome_at(1001) == INTERRUPTED


@pytest.mark.parametrize("asked", [None, AGENTS_FINISHED])
def test_a_silent_model_fails_the_run_only_once_its_connection_has_closed(asked):
    bench = Bench()
    bench.link.attach("model")
    if asked:
        bench.link.request_stop(asked)
    assert bench.outcome_at(1000) is None
    bench.delivery = Delivery.GONE
    assert bench.outcome_at(1001) is None
    assert bench.outcome_at(1004) == Stop("failed", "the Model stopped answering")


def test_the_controllers_own_sleep_does_not_count_against_the_model():
    bench = Bench()
    bench.link.attach("model")
    bench.now, bench.delivery = 1000, Delivery.GONE
    assert bench.outcome_at(1000.5) is None


def test_a_stopped_model_is_waited_for_while_it_still_sends_its_journal():
    bench = Bench()
    bench.link.attach("model")
    bench.link.request_stop(INTERRUPTED)
    for second in range(2, 12, 2):
        assert bench.outcome_at(second) is None
        bench.link.heard()
    assert bench.outcome_at(14) == INTERRUPTED
