from controller_node.model_link import ModelLink
from sage_core.control_messages import Pace, Start, Stop
from sage_core.transport import Delivery

INTERRUPTED = Stop("interrupted", "Ctrl-C")


class Bench:
    """A link whose hub keeps what is sent, and whose clock is moved by hand."""

    def __init__(self):
        self.now, self.sent, self.delivery = 0.0, [], Delivery.SENT
        self.link = ModelLink(self, [], lambda: self.now)

    def send(self, peer, message):
        self.sent.append(message)
        return self.delivery

    def outcome_at(self, now):
        self.now = now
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
    assert bench.outcome_at(1e6) is None
    bench.link.request_stop(INTERRUPTED)
    assert bench.outcome_at(1e6) == INTERRUPTED


def test_a_silent_model_fails_the_run_sooner_if_its_connection_has_closed():
    bench = Bench()
    bench.link.attach("model")
    assert bench.outcome_at(20) is None
    bench.delivery = Delivery.GONE
    assert bench.outcome_at(20) == Stop("failed", "the Model stopped answering")


def test_a_stopped_model_is_waited_for_while_it_still_sends_its_journal():
    bench = Bench()
    bench.link.attach("model")
    bench.link.request_stop(INTERRUPTED)
    assert bench.outcome_at(2) is None
    bench.now = 10
    bench.link.heard()
    assert bench.outcome_at(10.1) is None
    assert bench.outcome_at(11) == INTERRUPTED
