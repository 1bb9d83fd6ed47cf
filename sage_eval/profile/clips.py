"""Say from when to watch each of a policy's failures, and film the first beside the clean run.

A failure's command plays its episode at full speed until about 2 s before it ends, and waits there.
An episode that scores badly but does not end early is shown from where its stress begins. A clip is
made in a new process, and is withheld if its episode does not fail there.
"""

import math
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec.structs import replace

from sage_core.errors import InputError, RunError
from sage_core.schema.experiment import Agent
from sage_core.setup import Setup
from sage_eval.batch import Job, Outcome
from sage_eval.batch.worker import WorkerPool
from sage_eval.files import writing
from sage_eval.profile.conditions import Conditions
from sage_eval.profile.failures import clean_sample, failing_sample, failures
from sage_eval.profile.findings import Failure, Findings
from sage_eval.profile.record import Sample, View
from sage_eval.profile.scoring import scored
from sage_eval.replay.video import Part, write_comparison
from sage_eval.replay.video_pictures import EnginePictures

CLIP_FOLDER = "clips"
# Seconds, or as many ticks of a slow task: before an early ending, after it, and of a poor episode.
_BEFORE, _AFTER, _WITH_NO_ENDING = 2.0, 0.6, 4.0
_FEWEST_TICKS_A_SECOND = 10


def remove_clips(folder: Path) -> None:
    """For when a trial has run again, so that the policy may not be the one in the clips."""
    shutil.rmtree(folder / CLIP_FOLDER, ignore_errors=True)


class ClipMaker:
    """Fills the `views` of an agent's record. A clip is kept while its episode is the same."""

    def __init__(
        self, conditions: Conditions, found: Findings, job: Callable[[Setup], Job], folder: Path
    ) -> None:
        self._conditions, self._found, self._job = conditions, found, job
        self._folder = folder / CLIP_FOLDER
        self._second = max(1.0, _FEWEST_TICKS_A_SECOND * conditions.dt)
        self._parts = {failure.key: self._part(failure) for failure in failures(found)}
        found.record.views = {key: View(part.start) for key, part in self._parts.items()}

    def film(self, count: int, deadline: float = math.inf) -> None:
        """Each episode is played again in a new process, and is shown only if it is the same."""
        found, record = self._found, self._found.record
        agent = Agent.parse(record.spec)
        if (clean := clean_sample(found)) is None:
            return
        waiting = []
        for failure in failures(found)[:count]:
            sample, view = failing_sample(found, failure), record.views[failure.key]
            setup = self._conditions.combined(agent, failure.point, sample.seed)
            job = self._job(setup).with_seed(sample.seed)
            if (path := self._folder / f"{job.fingerprint}.webp").is_file():
                view.clip = str(path)
            elif sample.error is None:
                waiting.append((failure, sample, job, path))
        if not waiting or time.monotonic() > deadline:
            return
        with ExitStack() as stack, writing(self._folder):
            self._folder.mkdir(exist_ok=True)
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            threads = ThreadPoolExecutor(1)  # It records the next, while this one draws.
            stack.callback(threads.shutdown, cancel_futures=True)
            workers = stack.enter_context(closing(WorkerPool()))
            pictures = stack.enter_context(closing(EnginePictures()))

            def recorded(job: Job) -> tuple[Path, Future[Outcome]]:
                run = scratch / job.fingerprint
                spec = replace(job.spec, recording=str(run), group="")
                return run, threads.submit(workers.run, spec)

            clean_run = recorded(self._job(self._conditions.clean(agent)).with_seed(clean.seed))
            runs = [recorded(job) for _, _, job, _ in waiting]
            for (failure, sample, _, path), run in zip(waiting, runs, strict=True):
                view = record.views[failure.key]
                if time.monotonic() > deadline:
                    view.problem = "the budget was spent"
                    continue
                try:
                    self._check_same(clean_run[1].result(), clean)
                    self._check_same(run[1].result(), sample)
                    panels = [("clean", clean_run[0]), (failure.title, run[0])]
                    write_comparison(panels, path, self._parts[failure.key], pictures=pictures)
                    view.clip = str(path)
                except (InputError, RunError) as error:
                    view.problem = str(error).rstrip(".")

    def _check_same(self, outcome: Outcome, sample: Sample) -> None:
        again = scored(outcome, sample.seed, measure=self._conditions.measure)
        if again.error is not None:
            raise RunError(f"played again to be recorded, the episode failed: {again.error}")
        if self._found.margin.holds(again) != self._found.margin.holds(sample):
            scores = f"it scored {again.score:g}, and at first {sample.score:g}"
            raise RunError(f"its seed does not repeat the episode: {scores}")

    def _part(self, failure: Failure) -> Part:
        """Around an early ending. An episode without one is shown from when the stress begins."""
        dt, sample = self._conditions.dt, failing_sample(self._found, failure)
        usual = clean_sample(self._found) or sample
        if 0 < sample.ticks < usual.ticks:
            end = sample.ticks * dt
            start, end = end - _BEFORE * self._second, end + _AFTER * self._second
        else:
            setup = self._conditions.combined(self._conditions.random, failure.point, sample.seed)
            own = setup.experiment.schedule[len(self._conditions.schedule) :]
            times = [entry.at.episode_time for entry in own if entry.at and entry.at.episode_time]
            start = min(max(times, default=0.0), sample.ticks * dt) - _AFTER * self._second
            end = max(0.0, start) + _WITH_NO_ENDING * self._second
        return Part(None, round(max(0.0, math.floor(start * 10) / 10), 1), end)
