"""`sage-sim batch` beside a bare loop over the same trials, and two workers beside one.

A trial is the actor-critic on the cart-pole, for as many ticks as take it one second. Each side is
a whole command, with its start-up. Usage: batch_speed.py [TRIALS [ROUNDS]]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from comparison import compare

from model_node.loading.experiments import Sources, resolve
from sage_core.schema.experiment import Experiment
from sage_core.setup import Setup
from sage_eval.trial import run_trial

BARE_LOOP = """
import sys
from sage_core.setup import Setup
from sage_eval.trial import run_trial

setup = Setup.from_json(sys.argv[1])
for seed in range(int(sys.argv[2])):
    run_trial(setup.changed(seed=seed))
"""


def setup_of(ticks: int) -> Setup:
    keys = {"task": "cartpole", "clock": "lockstep", "agents": ["actor-critic"]}
    return resolve(Experiment.parse(keys | {"stop": {"ticks": ticks}}), Path(), Sources())


def ticks_in_a_second() -> int:
    run_trial(setup_of(1000))
    return round(50_000 / run_trial(setup_of(50_000)).cpu_seconds)


def seconds_of(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def batch_seconds(ticks: int, trials: int, workers: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "study.yaml")
        study.write_text(
            f"task: cartpole\nstop: {{ticks: {ticks}}}\nseeds: {trials}\nagents: [actor-critic]"
        )
        options = "--out", f"{folder}/out", "--workers", str(workers)
        return seconds_of("-m", "sage_sim", "batch", str(study), *options)


def main(trials: int = 40, rounds: int = 3) -> None:
    ticks = ticks_in_a_second()
    bare = partial(seconds_of, "-c", BARE_LOOP, setup_of(ticks).to_json(), str(trials))
    one, two = (partial(batch_seconds, ticks, trials, workers) for workers in (1, 2))
    title = f"{trials} trials of one second"
    compare(f"{title}, batch against a bare loop", one, bare, "s", at_most=1.05, rounds=rounds)
    compare(f"{title}, one worker against two", one, two, "s", at_least=1.7, rounds=rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
