"""Parts that let the real serving code run on a simulated clock."""

from collections import deque

from model_node.loading.experiments import Sources, resolve
from sage_core.schema.experiment import Experiment
from sage_core.transport import Delivery


class SimulatedTime:
    def __init__(self, seconds=100.0):
        self.seconds = seconds

    def perf_counter(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


class RecordingHub:
    """Keeps what is sent, and answers with `delivery`."""

    address = "inproc://simulated"

    def __init__(self):
        self.sent, self.delivery = deque(), Delivery.SENT

    def send(self, peer, message):
        if self.delivery is Delivery.SENT:
            self.sent.append(message)
        return self.delivery


def setup_of(folder, **experiment):
    return resolve(Experiment.parse(experiment), folder, Sources())
