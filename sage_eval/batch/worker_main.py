"""The worker's program: load the simulator once, then run each job in a forked child.

An agent's own imports are paid for in each trial, except PyTorch and Stable-Baselines3, which a
Linux worker loads once. Numerical libraries get one thread, unless OMP_NUM_THREADS or the like is
set. Python's `random`, numpy's and PyTorch's global generators, and string hashing are all seeded.
Several agents of one trial each get a process, unless all are built in; that doubles the CPU time
of simple agents.

Trials in which the wall clock matters each claim a core, across all of a user's batches on a
machine, and wait if none is free. A killed worker is replaced, and its trial runs again.
"""

import gc
import importlib
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from functools import lru_cache, partial
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from agent_sdk.agents import BUILT_IN
from model_node.loading.experiments import load
from sage_core.errors import InputError, in_words
from sage_core.schema.experiment import Clock, Experiment, Stop
from sage_core.setup import Setup
from sage_eval.batch.code_files import code_of
from sage_eval.batch.cores import claim_core
from sage_eval.batch.input_recorder import InputRecorder
from sage_eval.batch.isolation import TrialProcess
from sage_eval.batch.job import JobSpec, why_timed
from sage_eval.batch.outcome import Outcome
from sage_eval.direct_play import TrialSeries
from sage_eval.trial import run_trial

# Packages that take seconds to import, and start no thread or device in doing so, so that a fork
# after it is safe.
_WORTH_PRELOADING = {"torch", "stable_baselines3"}
_MOST_WAITING = 4


def serve(batch: Connection) -> None:
    _warm_up()
    with closing(_JobRunner(batch)) as runner:
        setup = ""
        while True:
            spec = msgspec.msgpack.decode(batch.recv_bytes(), type=JobSpec)
            spec = replace(spec, setup=(setup := spec.setup or setup))
            with claim_core(lambda: _pause(batch)) if spec.timed else nullcontext():
                outcome = runner.run(spec)
            batch.send_bytes(msgspec.msgpack.encode(outcome))


class _JobRunner:
    """Gives a job a new process, or the waiting one of its group."""

    def __init__(self, batch: Connection) -> None:
        self._batch = batch
        self._waiting: dict[tuple[str, str], tuple[TrialProcess, Setup]] = {}

    def run(self, spec: JobSpec) -> Outcome:
        key = spec.folder, spec.group
        if key not in self._waiting:
            setup = _setup_of(spec)
            if difference := _difference(setup, spec):
                return Outcome(error=difference, blameless=True)
            _preload(setup, spec)
            recorder = InputRecorder(setup, [setup.base / name for name in spec.stamps])
            play = partial(_play, setup, TrialSeries(is_shared=True) if spec.group else None)
            self._waiting[key] = TrialProcess(play, self._batch, recorder), setup
        process, setup = self._waiting.pop(key)
        outcome = process.run(replace(spec, setup=""))
        if process.goes_on:
            self._waiting[key] = process, setup
        if len(self._waiting) > _MOST_WAITING:
            self._waiting.pop(next(iter(self._waiting)))[0].close()
        if outcome.failed and process.trials > 1:
            return self.run(spec)  # Earlier trials may have been the cause, as by a leak.
        # An import made late in the trial could have read a file that was saved meanwhile.
        difference = _difference(setup, spec)
        return Outcome(error=difference, blameless=True) if difference else outcome

    def close(self) -> None:
        for process, _ in self._waiting.values():
            process.close()


def _setup_of(spec: JobSpec, known: Setup | None = None) -> Setup:
    """`known` is that of another job of its group."""
    setup = known or _parsed_setup(spec.setup, spec.folder)
    if spec.experiment:
        experiment = Experiment.parse(json.loads(spec.experiment))
        setup = setup.model_copy(update={"experiment": experiment})
    return setup.changed(seed=spec.seed)


@lru_cache(maxsize=1)
def _parsed_setup(text: str, folder: str) -> Setup:
    return Setup.from_json(text).model_copy(update={"folder": folder})


def _play(
    first: Setup, series: TrialSeries | None, spec: JobSpec, alive: Callable[[], None]
) -> tuple[Outcome, bool]:
    os.chdir(spec.folder)
    # Cached bytecode knows its source's age only to the second, and could hide an edit.
    sys.dont_write_bytecode = True
    setup, recording = _setup_of(spec, first), Path(spec.recording) if spec.recording else None
    trial = run_trial(setup, recording, spec.discount, alive, series=series, spreads=spec.spreads)
    outcome = Outcome(
        trial.episodes,
        trial.events,
        trial.payoffs,
        trial.held_rate,
        cpu_seconds=trial.cpu_seconds,
        left_early=trial.left_early,
        unrepeatable=why_timed(setup) or trial.unrepeatable,
        spreads=trial.spreads,
    )
    return outcome, series is not None and series.can_go_on(alive)


def _difference(setup: Setup, spec: JobSpec) -> str | None:
    """Why the code here is not the code that the batch took the fingerprint of."""
    try:
        here = code_of(setup, spec.data_files).stamps
    except (InputError, OSError) as error:
        return str(error)
    differing = sorted({name for name, _ in here.items() ^ spec.stamps.items()})
    if not differing:
        return None
    return f"{in_words(differing)} changed after the batch began, or differs on this worker"


def _warm_up() -> None:
    """Pay here, once, for what a first trial imports and builds."""
    setup, _ = load("cartpole")
    run_trial(setup.changed(clock=Clock(mode="lockstep"), stop=Stop(episodes=1)))
    gc.freeze()  # A collection in a child would copy every page that it visits.
    gc.enable()


def _preload(setup: Setup, spec: JobSpec) -> None:
    """Import here what each trial would otherwise import for itself. Never a user's own code."""
    for agent in setup.experiment.agents:
        if built_in := BUILT_IN.get(agent.use or ""):
            importlib.import_module(built_in.partition(":")[0])
    if sys.platform != "linux":
        return
    if any(agent.topics for agent in setup.experiment.agents):
        with suppress(ImportError):
            importlib.import_module("agent_sdk.ros_nodes.player")
    for package in spec.stamps.keys() & _WORTH_PRELOADING:
        # If it is broken, the trial's own import will say so.
        with suppress(Exception):
            importlib.import_module(package)
            # The first optimiser to be made imports as much again.
            torch = importlib.import_module("torch")
            torch.optim.SGD([torch.zeros(1)])


def _pause(batch: Connection) -> None:
    if batch.poll(0.02):
        raise EOFError


def main() -> None:
    """The one argument is the number of an inherited connection to the batch."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    with suppress(EOFError, ConnectionError, SystemExit):
        serve(Connection(int(sys.argv[1])))
    # Nothing is left to save, and unloading the packages would keep the batch waiting.
    os._exit(0)
