import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from itertools import count

import msgspec
import pytest
import zmq
from support import PATIENCE, eventually, write

import agent_sdk
from controller_node import node as controller
from model_node import node as model
from model_node.loading.experiments import load
from sage_core.stop_signal import StopSignal
from sage_core.summary import SUMMARY_FILE, read_summary
from sage_core.transport.tcp_address import TcpAddress

# It never ends by itself, and `ticks` shows an agent how far the episode has come.
COUNTER = """
dt: 10 ms
reward: 1
variables:
  secret: 42
  dial: {manipulable: {range: [-9, 9]}}
  lever: {manipulable: {choices: [0, 1]}}
  ticks: {observable: true, next: ticks + 1}
  dial_was: {observable: true, next: dial}
  lever_was: {observable: true, next: lever}
"""


def in_background(work, *arguments, **keywords):
    future = Future()

    def attempt():
        try:
            future.set_result(work(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return future


class RawAgent:
    """A socket that speaks the wire protocol, or fails to."""

    def __init__(self, address, **options):
        self._context = zmq.Context()
        self.socket = self._context.socket(zmq.DEALER)
        self.socket.rcvtimeo = 1000 * PATIENCE
        for name, value in options.items():
            setattr(self.socket, name, value)
        self.socket.connect(address)

    def send(self, type, **fields):
        self.socket.send(msgspec.msgpack.encode({"type": type, **fields}))

    def expect(self, type):
        while (message := msgspec.msgpack.decode(self.socket.recv()))["type"] == "alive":
            pass
        assert message["type"] == type, message
        return message

    def join(self, name=None):
        self.send("hello", version=1, name=name)
        return self.expect("welcome")

    def close(self):
        self._context.destroy(0)


class ServedWorld:
    """The Model and Controller in threads, which start sooner than a run. Agents come by TCP."""

    def __init__(self, folder, experiment, listen, task, stack):
        self.folder, self._stack = folder, stack
        write(folder / "counter.yaml", task)
        setup, _ = load(write(folder / "experiment.yaml", experiment))
        self._stop_signal, control, address = StopSignal(), f"inproc://{folder}", Future()
        self._model = in_background(
            model.serve, setup, listen, control, self._stop_signal, on_listening=address.set_result
        )
        self._summary = in_background(controller.serve, setup, control, folder, self._stop_signal)
        eventually(lambda: address.done() or self._model.done() and self._model.result())
        self.address = address.result()

    @property
    def port(self):
        return TcpAddress.parse(self.address).port

    def connect(self, name=None):
        return self._stack.enter_context(closing(agent_sdk.connect(self.address, name, PATIENCE)))

    def start(self, *names):
        """Seat these agents and reset them together, since the world waits for them all."""
        envs = [self.connect(name) for name in names]
        for reset in [in_background(env.reset) for env in envs]:
            reset.result(PATIENCE)
        return envs

    def raw(self, **options):
        return self._stack.enter_context(closing(RawAgent(self.address, **options)))

    def spawn(self, program):
        """Python in a process of its own, with `address` set. It has printed a line by now."""
        words = [sys.executable, "-c", f"address = {self.address!r}\n{program}"]
        process = self._stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE))
        self._stack.callback(process.kill)
        assert process.stdout.readline()
        return process

    def wait_for_event(self, kind, text=""):
        def found():
            assert not self._model.done(), self._model.result()
            written = (self.folder / SUMMARY_FILE).exists()
            events = read_summary(self.folder).plain()["events"] if written else ()
            return next((e for e in events if e["kind"] == kind and text in e["text"]), None)

        return eventually(found, f"{kind}: {text}")

    def finish(self):
        """Stop the world, and return its summary."""
        self._stop_signal.request("complete", "the test is over")
        self._stack.close()
        self._model.result(PATIENCE)
        return self._summary.result(PATIENCE).plain()

    def events(self, kind):
        return [event for event in self.finish()["events"] if event["kind"] == kind]


@pytest.fixture
def serve(tmp_path):
    """`serve(experiment)` starts a world. The task `counter.yaml` is there to be named."""
    numbers = count()
    with ExitStack() as worlds:

        def start(experiment, listen="tcp://127.0.0.1:0", task=COUNTER):
            folder = tmp_path / f"world{next(numbers)}"
            world = ServedWorld(folder, experiment, listen, task, ExitStack())
            worlds.callback(world.finish)
            return world

        yield start


@pytest.fixture
def later():
    """`later(work, ...)` runs it in a thread. Call what it returns to wait for the result."""
    return lambda *work, **keywords: partial(in_background(*work, **keywords).result, PATIENCE)
