"""What each learner adds to a step: a whole training run, beside CartPole-v1 with no agent."""

import functools
import time

import gymnasium
from comparison import compare

from model_node.loading.experiments import load
from sage_core.schema.experiment import Agent, Clock, Stop
from sage_eval.trial import run_trial

STEPS = 50_000


def training(agent: str) -> float:
    setup = load("cartpole")[0].changed(
        clock=Clock(mode="lockstep"), agents=(Agent(use=agent),), stop=Stop(ticks=STEPS)
    )
    trial = run_trial(setup)
    return 1e6 * trial.cpu_seconds / trial.ticks


def bare_gymnasium() -> float:
    env = gymnasium.make("CartPole-v1")
    env.reset(seed=0)
    started = time.process_time()
    for step in range(STEPS):
        if any(env.step(step % 2)[2:4]):
            env.reset()
    return 1e6 * (time.process_time() - started) / STEPS


if __name__ == "__main__":
    for name in ("q-learning", "actor-critic", "double-dqn"):
        title = f"{name} and its world, against CartPole-v1 alone"
        compare(title, functools.partial(training, name), bare_gymnasium, "µs a step", rounds=3)
