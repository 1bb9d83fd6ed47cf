"""A task and an agent that are cheap to run, and whose weaknesses are known."""

import pytest
from support import write

TASK = """
    name: signal
    max_steps: 5
    reward: 1 if guess * before > 0 else 0
    variables:
      guess: {manipulable: {choices: [-1, 1]}}
      signal:
        init: 2 * bernoulli(0.5) - 1
        next: 2 * bernoulli(0.5) - 1
        observable: true
        range: [-1, 1]
      spare:
        next: uniform(-1, 1)
        observable: true
        range: [-1, 1]
      before: {next: signal}
"""
AGENTS = '''
    def play(env, choose):
        while True:
            seen, over, reward = env.reset()[0], False, 1
            while not over:
                seen, reward, _, over, _ = env.step(choose(seen[0], reward))

    def echo(env, limit=1e9, fussy=1e9, alarm=False):
        """Repeats the signal's sign, and never reads the spare sensor."""
        def choose(signal, reward):
            if abs(signal) > limit:
                raise ValueError(f"a reading of {signal} is <b>too large</b>")
            if alarm and not reward:
                env.unwrapped.report_novelty()
            return env.action_space.sample() if abs(abs(signal) - 1) > fussy else int(signal > 0)
        play(env, choose)
'''
SUITE = """
    task: signal.yaml
    ticks: 200
    trials: 32
    repeats: 4
    dimensions:
      noise:
        doses: {from: 10, to: 1280, steps: 15}
        label: $dose%
        schedule: {noise: {std: $dose%}}
      bins:
        doses: [8, 4, 2]
        label: $dose bins
        schedule: {discretize: {bins: $dose}}
    novelties:
      inverted: {invert: $actuators}
"""


def furnish(folder):
    for name, text in (("signal.yaml", TASK), ("agents.py", AGENTS), ("suite.yaml", SUITE)):
        write(folder / name, text)
    return folder


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """The working folder, with signal.yaml, agents.py and suite.yaml in it."""
    monkeypatch.chdir(furnish(tmp_path))
    return tmp_path


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    return furnish(tmp_path_factory.mktemp("bench"))
