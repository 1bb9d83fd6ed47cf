"""Parts that let the real serving code run on a simulated clock."""

import heapq
from collections import deque
from contextlib import closing
from itertools import count
from typing import NamedTuple

from controller_node.recording.writer import Recorder
from model_node.loading.experiments import Sources, resolve
from model_node.node import ModelNode
from model_node.serving.clocks import Pacer
from model_node.serving.episode_runner import EpisodeRunner
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from sage_core import agent_messages as say
from sage_core import control_messages as control
from sage_core.schema.experiment import Experiment
from sage_core.stop_signal import StopSignal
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


class Inbox:
    """Messages by the simulated time at which they arrive. Waiting for one moves the clock."""

    def __init__(self, time):
        self._time, self._heap, self._order = time, [], count()

    def put(self, message, after=0.0):
        heapq.heappush(self._heap, (self._time.seconds + after, next(self._order), message))

    def get(self, timeout):
        give_up = self._time.seconds + max(timeout, 1e-6)
        assert give_up < 400, "the run does not end"
        if self._heap and self._heap[0][0] <= give_up:
            arrival, _, message = heapq.heappop(self._heap)
            self._time.seconds = max(self._time.seconds, arrival)
            return message
        self._time.seconds = give_up
        return None


class IrregularAgents:
    """A Hub whose agents think for drawn times, and now and then misbehave."""

    address = "inproc://simulated"

    def __init__(self, time, random, names):
        self._inbox, self._random = Inbox(time), random
        self._seq, self._actuators = dict.fromkeys(names, 0), {}
        self._last_arrival, self._time = dict.fromkeys(names, 0.0), time
        self.ends_seen = set()
        for name in names:
            self._say(name, say.Hello(say.PROTOCOL_VERSION, name), 0.0)

    def receive(self, timeout):
        return self._inbox.get(timeout)

    def send(self, name, message):
        random = self._random
        if isinstance(message, say.Welcome):
            self._actuators[name] = message.spec.actuators
            self._request(name, say.Reset, 0.0)
        elif isinstance(message, say.Over):
            self._say(name, say.Bye(), 0.0)
        elif isinstance(message, say.Observation):
            ended = message.terminated or message.truncated
            if ended:
                self.ends_seen.add((name, message.episode))
            if ended or (message.tick and random.random() < 0.03):
                self._request(name, say.Reset, random.choice([0.001, 0.05, 0.15]))
            elif message.ack == self._seq[name]:
                for _ in range(random.choice([1] * 9 + [3])):
                    thought = random.choice([0.001, 0.001, 0.012, 0.02, 0.07])
                    if random.random() < 0.1:
                        self._request(name, say.Chunk, thought, *self._chunk(name, message))
                    else:
                        action = self._action(name)
                        self._request(name, say.Action, thought, action, message.episode)
        return Delivery.SENT

    def _action(self, name):
        random = self._random
        values = {
            each.name: random.choice(each.choices) if each.choices else random.uniform(*each.range)
            for each in self._actuators[name]
        }
        if random.random() < 0.05:
            values[random.choice([*values, "brake"])] = random.choice([1.0, 7.0, float("nan")])
        return values

    def _chunk(self, name, seen):
        random = self._random
        actions = [self._action(name) for _ in range(random.randint(1, 6))]
        values = {key: [each[key] for each in actions if key in each] for key in actions[0]}
        return values, seen.episode, seen.tick, random.randint(1, 4), random.random() < 0.3

    def _request(self, name, kind, after, *fields):
        self._seq[name] += 1
        self._say(name, kind(self._seq[name], *fields), after)

    def _say(self, name, message, after):
        """One connection keeps its order."""
        after = max(after, self._last_arrival[name] - self._time.seconds)
        self._last_arrival[name] = self._time.seconds + after + 1e-9
        self._inbox.put((name, message), after)


class PromptController:
    """A Link to a Controller that injects entries at given times, and keeps the journal."""

    def __init__(self, time, schedule, live):
        self._inbox, self.lines = Inbox(time), []
        self.rates = []
        self._inbox.put(control.Start([entry.plain() for entry in schedule]))
        for request, (seconds, text) in enumerate(live):
            self._inbox.put(control.Inject(request, text), seconds)

    def receive(self, timeout):
        return self._inbox.get(timeout)

    def send(self, message):
        if isinstance(message, control.Journal):
            self.lines += message.lines
            self._inbox.put(control.Heartbeat(message.number))
        elif isinstance(message, control.Health):
            self.rates.append(message.tick_rate)
        elif isinstance(message, control.Finished):
            self._inbox.put(control.Detach())

    def hub_is_present(self):
        return True


class Served(NamedTuple):
    stop: control.Stop
    lines: list
    ends_seen: set


def serve_simulated(setup, live, random, folder, prelude=None, time=None):
    """Run the Model to its end, and leave the recording in `folder`."""
    time, experiment, checked = time or SimulatedTime(), setup.experiment, CheckedSetup(setup)
    agents = IrregularAgents(time, random, [agent.name for agent in experiment.agents])
    link = PromptController(time, () if prelude else experiment.schedule, live)
    with closing(Simulation(checked, experiment.seed, [], detailed=True)) as simulation:
        runner = EpisodeRunner(simulation, Pacer(experiment.clock, checked.dt, time), agents)
        stop = ModelNode(runner, link, StopSignal()).run(prelude)
    folder.mkdir()
    recorder = Recorder(folder / "run.mcap", setup)
    recorder.write(link.lines)
    recorder.finish()
    return Served(stop, link.lines, agents.ends_seen)
