"""Compare an `env:` task with the bare environment."""

import copy
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
from simulated import setup_of
from support import FIXTURES

import agent_sdk
from sage_core.stop_signal import StopSignal
from sage_core.user_code import load_function
from sage_eval.in_process import run_in_process
from sage_eval.replay import Replay

OWN = FIXTURES / "environments" / "own.py"
SEED, EPISODES, MOST_STEPS = 11, 3, 40


def own(name):
    return f"env:{OWN}:{name}"


def bare(task, **keywords):
    spec = task.removeprefix("env:")
    return (load_function(spec) if ".py:" in spec else lambda **k: gymnasium.make(spec, **k))(
        **keywords
    )


def typed(value):
    """Equal only for values of the same types, dtypes and bits."""
    if isinstance(value, dict):
        return {key: typed(inner) for key, inner in value.items()}
    if isinstance(value, tuple | list):
        return type(value), [typed(inner) for inner in value]
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    return type(value), value


def course(env, actions, seed=SEED):
    """Some episodes, the longer ones given up. Half of the floats are float64, and out of range."""
    actions, steps = copy.deepcopy(actions), []
    actions.seed(0)

    def note(observation, *rest):
        info = {key: value for key, value in rest[-1].items() if key not in ("tick", "skipped")}
        steps.append((typed(observation), [float(each) for each in rest[:-1]], typed(info)))

    for episode in range(EPISODES):
        note(*env.reset(seed=None if episode else seed))
        for count in range(MOST_STEPS):
            action = actions.sample()
            if count % 2 and isinstance(action, np.ndarray) and action.dtype.kind == "f":
                action = 1.3 * action.astype(float)
            step = env.step(action)
            note(*step)
            if step[2] or step[3]:
                break
    return steps


def assert_like_bare(env, task):
    with closing(bare(task)) as plain:
        assert env.observation_space == plain.observation_space
        assert plain.observation_space == env.observation_space
        assert env.action_space == plain.action_space
        assert course(env, plain.action_space) == course(plain, plain.action_space)


def over_zeromq(folder, play, **experiment):
    """Run an experiment whose agent is `play(env)`. The recording must verify."""
    failures = []

    def player(address):
        with closing(agent_sdk.connect(address)) as env:
            try:
                play(env)
            except agent_sdk.RunOver:
                pass
            except BaseException as failure:
                failures.append(failure)

    setup = setup_of(folder, **{"clock": "lockstep", "seed": SEED} | experiment)
    summary = run_in_process(setup, Path(folder), StopSignal(), players={"agent": player})
    if failures:
        raise failures[0]
    assert summary.status != "failed", summary.reason
    replay = Replay(folder)
    assert list(replay.lines(verify=True)) and replay.difference is None
    return summary
