"""Play library tasks in lockstep, in this process or spread over several."""

import multiprocessing
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from model_node.loading.experiments import Sources, resolve
from sage_core.journal import EpisodeEnd
from sage_core.schema.experiment import Experiment
from sage_core.setup import Setup
from sage_eval.trial import run_trial

Job = TypeVar("Job")
Result = TypeVar("Result")


class ParallelMap(Protocol):
    """Calls a function on each job, and gives the results in order."""

    def __call__(self, work: Callable[[Job], Result], jobs: Iterable[Job], /) -> list[Result]: ...


@dataclass(frozen=True)
class RunSpec:
    """A run of the agent `use`, whose own parameters are `settings`."""

    task: str
    params: Mapping[str, Any]
    use: str
    stop: Mapping[str, int]
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)

    def setup(self) -> Setup:
        experiment = Experiment.parse(
            {
                "task": {"name": self.task, "params": {**self.params}},
                "seed": self.seed,
                "clock": "lockstep",
                "stop": {**self.stop},
                "agents": [{"use": self.use, "params": {**self.settings}}],
            }
        )
        return resolve(experiment, Path(), Sources())


def episodes(play: RunSpec) -> Sequence[EpisodeEnd]:
    return run_trial(play.setup()).episodes


def returns(play: RunSpec) -> list[float]:
    return [end.score for end in episodes(play)]


@contextmanager
def workers(count: int) -> Iterator[ParallelMap]:
    if count == 1:
        yield lambda work, jobs: list(map(work, jobs))
        return
    # Ctrl-C is the parent's to handle: leaving the block ends the workers.
    context = multiprocessing.get_context("spawn")
    with context.Pool(count, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield lambda work, jobs: pool.map(work, jobs, chunksize=1)
