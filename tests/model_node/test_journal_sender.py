"""The journal reaches the Controller whole and once, over a connection that loses messages."""

import random

from simulated import SimulatedTime

from controller_node.model_link import ModelLink
from model_node.serving.journal_sender import JournalSender
from sage_core.control_messages import Finished, Heartbeat, Start
from sage_core.journal import Began
from sage_core.transport import Delivery


class LossyConnection:
    def __init__(self, loss):
        self.time, self.taken, self.sends = SimulatedTime(), [], 0
        self._loss, self._chance = loss, random.Random(1)
        self.sender = JournalSender(self, self.time.perf_counter)
        self.controller = ModelLink(self, Start([]), self.time.perf_counter)
        self.controller.attach("model")

    def send(self, *arguments):
        """As a Link with one argument, and as a Hub with two."""
        message = arguments[-1]
        self.sends += len(arguments) == 1
        if self._chance.random() >= self._loss:
            if isinstance(message, Heartbeat):
                self.sender.confirm(message.written)
            elif len(arguments) == 1 and self.controller.accept(message):
                self.taken += message.lines
                self.controller.confirm(message)
        return Delivery.SENT


def test_lost_journals_are_sent_again_and_each_is_taken_once():
    connection, lines = LossyConnection(0.2), [Began(n, 0.0, 0) for n in range(50)]
    for line in lines:
        connection.sender.send(0.0, [line], True)
    connection.controller.finish(Finished("complete", "done", None, len(lines)))
    assert connection.controller.outcome is None
    for _ in range(1000):
        connection.time.sleep(0.25)
        connection.controller.heartbeat()
        connection.sender.resend_if_lost()
    assert connection.taken == lines and connection.sender.unconfirmed_lines == 0


def test_a_controller_that_is_stopped_is_sent_nothing_twice():
    connection = LossyConnection(1.0)
    connection.sender.send(0.0, [], True)
    connection.time.sleep(3600)
    assert not connection.sender.resend_if_lost() and connection.sends == 1
