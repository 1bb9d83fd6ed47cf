"""A learner in another network namespace, over a link with delay and loss."""

import json
import os
import shutil
import statistics
import subprocess
import uuid
from contextlib import ExitStack

import pytest
import support
from support import COMMAND, episodes, eventually, sage

WORLD_IP, LEARNER_IP = "10.77.0.1", "10.77.0.2"
DELAY_MS, LOSS_PERCENT = 1, 0.2
EXPERIMENT = "task: cartpole\nclock: lockstep\nagents: [{name: learner, external: true}]"


class Host:
    """A namespace whose only way out is its tap device."""

    def __init__(self, address, stack):
        self._stack, name = stack, f"sage-{uuid.uuid4().hex[:8]}"
        subprocess.run(["ip", "netns", "add", name], check=True, capture_output=True)
        stack.callback(subprocess.run, ["ip", "netns", "delete", name])
        self.prefix = ["ip", "netns", "exec", name]
        self.ip("tuntap add dev tap0 mode tap")
        self.ip(f"address add {address}/24 dev tap0")
        self.ip("link set lo up")
        self.ip("link set tap0 up")

    def ip(self, words):
        subprocess.run([*self.prefix, "ip", *words.split()], check=True, capture_output=True)

    def start(self, *words):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        process = subprocess.Popen([*self.prefix, *map(str, words)], **streams)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def hosts(tmp_path_factory):
    with ExitStack() as stack:
        try:
            if not all(map(shutil.which, ("ip", "vde_switch", "wirefilter"))):
                raise FileNotFoundError("iproute2, vde-switch or vde-wirefilter is missing")
            near, far = Host(WORLD_IP, stack), Host(LEARNER_IP, stack)
        except (OSError, subprocess.CalledProcessError) as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no namespaces here: {error}")
        hub = tmp_path_factory.mktemp("vde") / "hub"
        near.start("vde_switch", "--hub", "--tap", "tap0", "--sock", hub)
        eventually((hub / "ctl").exists, "the switch")
        far.start("wirefilter", "-v", f"{hub}:tap://tap0", "-d", DELAY_MS, "-l", LOSS_PERCENT)
        yield near, far


@pytest.mark.heavy
def test_a_distant_learner_learns_is_killed_and_rejoins(hosts, live, monkeypatch):
    near, far = hosts
    with monkeypatch.context() as patch:
        patch.setattr(support, "COMMAND", [*near.prefix, *COMMAND])
        run = live(EXPERIMENT, "--listen", f"tcp://{WORLD_IP}:5555")
    assert run.address.startswith(f"tcp://{WORLD_IP}:5555?key=")

    def returns():
        assert run.process.poll() is None, run.output
        return [float(row["return"]) for row in episodes(run.folder)] if run.summary else []

    learner = far.start(*COMMAND, "agent", "actor-critic", "--connect", run.address)
    eventually(lambda: len(returns()) >= 10, "the first episodes")
    assert statistics.mean(returns()[:5]) < 50
    eventually(lambda: statistics.mean(returns()[-5:]) > 150, "it to learn")

    # With the link down, the world gets no word that the process has gone.
    far.ip("link set tap0 down")
    learner.kill()
    run.wait_for_output("connection was lost")
    before = len(returns())
    far.ip("link set tap0 up")
    far.start(*COMMAND, "agent", "balance", "--connect", run.address)
    eventually(lambda: 500 in returns()[before + 1 :], "an episode after rejoining")
    assert run.interrupt() == 0

    agent = run.summary["agents"]["learner"]
    assert agent["joins"] == 2
    assert agent["round_trip_ms"] > 2 * DELAY_MS
    replayed = sage("replay", run.folder, "--verify", "--json")
    assert replayed.returncode == 0, replayed.stderr
    assert json.loads(replayed.stdout)["ticks"] == run.summary["ticks"]
