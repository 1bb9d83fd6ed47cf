"""The trials that a study still needs, which become fewer as arms decide their requirements."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from sage_eval.batch.engine import Batch
from sage_eval.batch.job import Job, fingerprint
from sage_eval.batch.outcome import Outcome
from sage_eval.study.arm_judge import ArmJudge
from sage_eval.study.design import Design
from sage_eval.study.manifest import Arm
from sage_eval.study.results import TrialResult


@dataclass
class _ArmProgress:
    """`stored` are the seeds that an earlier batch did well, and `ran` those that this one ran."""

    arm: Arm
    judge: ArmJudge
    stored: set[int] = field(default_factory=set)
    ran: set[int] = field(default_factory=set)


class RemainingTrials:
    """The trials that are missing or failed. `reused` and `skipped` are as before any has run."""

    def __init__(self, design: Design, batch: Batch) -> None:
        self._design, self._batch, manifest = design, batch, design.manifest
        self._arms = {
            (arm.agent, arm.condition): _ArmProgress(arm, ArmJudge(manifest, arm))
            for arm in manifest.arms
        }
        for seed, each in itertools.product(manifest.seeds, self._arms.values()):
            outcome = batch.reuse.stored(self._job(each.arm.family, seed))
            if outcome and not outcome.failed:
                each.stored.add(seed)
        self.reused = self.skipped = 0
        for each in self._arms.values():
            self._catch_up(each)
            self.reused += len(each.stored.intersection(each.judge.seeds))
            self.skipped += len(manifest.seeds) - len(each.judge.seeds)

    def stored(self, arm: Arm) -> set[int]:
        return self._arms[arm.agent, arm.condition].stored

    def ran(self, arm: Arm) -> set[int]:
        return self._arms[arm.agent, arm.condition].ran

    def run(self) -> Iterator[TrialResult]:
        """Each trial as it ends. It does not wait for those in flight that no arm needs."""
        added = self._design.manifest.added_floors().values()
        floors = [self._job(floor.family, seed) for floor in added for seed in floor.seeds]
        floors_left = len(floors)
        # A job's tag is its arm's progress and its seed, or None for one that finds a floor.
        jobs = itertools.chain(((None, job) for job in floors), self._arm_jobs())
        for tag, outcome, _ in self._batch.run(jobs):
            if tag is None:
                floors_left -= 1
            else:
                progress, seed = tag
                progress.ran.add(seed)
                self._catch_up(progress)
                yield TrialResult(progress.arm, seed, outcome)
            if not floors_left and not any(map(self._needs_more, self._arms.values())):
                return

    def _arm_jobs(self) -> Iterator[tuple[tuple[_ArmProgress, int], Job]]:
        """Seed by seed, so that a batch that is stopped has covered every arm alike."""
        for seed, each in itertools.product(self._design.manifest.seeds, self._arms.values()):
            if seed not in each.stored and not each.judge.is_decided:
                yield (each, seed), self._job(each.arm.family, seed)

    def _needs_more(self, progress: _ArmProgress) -> bool:
        done = len(progress.stored) + len(progress.ran)
        return done < len(self._design.manifest.seeds) and not progress.judge.is_decided

    def _catch_up(self, progress: _ArmProgress) -> None:
        def outcome_of(seed: int) -> Outcome | None:
            # The store may hold an earlier failure of a trial that is about to run again.
            is_done = seed in progress.stored or seed in progress.ran
            key = fingerprint(progress.arm.family, seed)
            return self._batch.store.get(key) if is_done else None

        progress.judge.catch_up(outcome_of)

    def _job(self, family: str, seed: int) -> Job:
        return self._design.jobs[family].with_seed(seed)
