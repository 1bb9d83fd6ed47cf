"""Run what a study still lacks, and run one of its trials again with a recording."""

import itertools
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sage_core.errors import InputError, suggestion
from sage_core.trouble import Trouble
from sage_eval.batch.cores import usable_cores
from sage_eval.batch.engine import Batch
from sage_eval.batch.job import Job, fingerprint
from sage_eval.batch.store import STORE_FILE, Store
from sage_eval.batch.worker import WorkerPool
from sage_eval.files import writing
from sage_eval.study.csv_files import CSV_FILES, growing_results, write_csv_files
from sage_eval.study.design import Design, load_study
from sage_eval.study.manifest import MANIFEST_FILE, Arm, Manifest
from sage_eval.study.results import Results, TrialResult, trial_name
from sage_eval.study.troubles import CLIPPING_HINT, StudyTrouble

_ARMS_SHOWN = 10


@dataclass
class Tally:
    """A batch's counts of trials. `ran` includes `failed`.

    `superseded` were done for this folder's previous study, under the same agent, condition and
    seed, but with other code, data or settings. They stay in the store, and out of the results.
    `changed` names what changed. `unscored` have no episode that counts. `trouble` is of all the
    trials, and `notices` are sentences on it and on what could not be reused.
    """

    trials: int
    reused: int = 0
    ran: int = 0
    failed: int = 0
    missed_rate: int = 0
    superseded: int = 0
    workers: int = 0
    wall_seconds: float = 0.0
    changed: list[str] = field(default_factory=list)
    unscored: int = 0
    trouble: Trouble = field(default_factory=Trouble)
    notices: list[str] = field(default_factory=list)


# Called once before the first trial, without one, and then with each trial as it ends.
Observer = Callable[[Tally, TrialResult | None], None]
# A job's tag is its arm and seed, or None for one that only finds the random agent's floor.
_Jobs = Iterator[tuple[tuple[Arm, int] | None, Job]]


def run_study(
    study: Design | Path | str | Mapping[str, Any],
    out: Path | str,
    workers: int | None = None,
    scheduler: str | None = None,
    observer: Observer = lambda tally, trial: None,
) -> Tally:
    """Run the trials that are missing or failed in `out`, and write its tables, even if stopped."""
    began = time.monotonic()
    design, out = _designed(study, Path(out)), Path(out)
    manifest = design.manifest
    _refuse_foreign_folder(out)
    if workers and any(job.spec.timed for job in design.jobs.values()):
        workers = min(workers, len(usable_cores()))
    with Batch(out, workers, scheduler) as batch:
        tally = Tally(len(manifest.arms) * len(manifest.seeds), workers=batch.slots)
        missing = _missing(design, batch)
        if not batch.upgraded:
            _count_superseded(manifest, batch)
        tally.superseded, tally.changed = batch.reuse.superseded, sorted(batch.reuse.changed)
        tally.notices = batch.notices()
        tally.reused = tally.trials - len(missing)
        manifest.write(out)
        with Results(out) as results:
            try:
                _run(batch, _jobs(design, missing), results, tally, observer)
                _fail_outdated(batch, results, tally)
                tally.notices += [each for each in batch.notices() if each not in tally.notices]
            except KeyboardInterrupt:
                _fail_outdated(batch, results, tally)
                raise
            finally:
                _note_trouble(tally, write_csv_files(results))
    tally.wall_seconds = time.monotonic() - began
    return tally


def rerun_trial(
    study: Design | Path | str | Mapping[str, Any], out: Path | str, name: str
) -> tuple[TrialResult, Path, bool | None]:
    """Run the trial `AGENT/CONDITION/SEED` alone, into a new run folder beneath `out`.

    It gives the trial, that folder, and whether the episodes equal the stored ones, if any are.
    """
    design, out = _designed(study, Path(out)), Path(out)
    arm, seed = _find(design.manifest, name)
    job = design.jobs[arm.family].with_seed(seed)
    stem = out / "recordings" / re.sub(r"[^\w.=%]+", "-", name).strip("-.")[-80:]
    names = itertools.chain([stem], (Path(f"{stem}.{number}") for number in itertools.count(2)))
    with writing(stem):
        stem.parent.mkdir(parents=True, exist_ok=True)
        folder = next(each for each in names if not each.exists())
    with closing(WorkerPool()) as workers:
        outcome = workers.run(replace(job.spec, recording=str(folder.resolve())))
    same = None
    if (out / STORE_FILE).is_file():
        with closing(Store(out)) as store:
            stored = store.get(job.fingerprint)
        is_current = stored and stored.inputs and not stored.inputs.changed(job.spec.folder)
        if stored and is_current and not stored.failed:
            same = stored.episodes == outcome.episodes
    return TrialResult(arm, seed, outcome), folder, same


def _designed(study: Design | Path | str | Mapping[str, Any], out: Path) -> Design:
    return study if isinstance(study, Design) else load_study(study, objects=out / "objects")


def _run(batch: Batch, jobs: _Jobs, results: Results, tally: Tally, observer: Observer) -> None:
    with growing_results(results) as rows:
        observer(tally, None)
        for tag, outcome, _ in batch.run(jobs):
            if tag is not None:
                trial = TrialResult(tag[0], tag[1], outcome)
                rows.add(trial)
                rows.flush()
                tally.ran += 1
                tally.failed += outcome.failed
                tally.workers = batch.slots
                observer(tally, trial)


def _fail_outdated(batch: Batch, results: Results, tally: Tally) -> None:
    if errors := batch.reuse.fail_outdated():
        tally.failed = sum(trial.outcome.failed for trial in results)
        tally.notices += [
            f"{error}: the trials that read it failed." for error in {*errors.values()}
        ]


def _note_trouble(tally: Tally, found: StudyTrouble) -> None:
    tally.trouble, tally.unscored = found.total, found.unscored.total()
    tally.missed_rate = tally.trouble.missed_rates
    by_arm = [f"{'/'.join(a)}: {words}." for a in found.by_arm if (words := found.in_words([a]))]
    if len(by_arm) > _ARMS_SHOWN:
        by_arm[_ARMS_SHOWN:] = [f"In all {len(by_arm)} arms with trouble: {found.in_words()}."]
    tally.notices += by_arm
    if tally.trouble.refused_actions:
        tally.notices.append(CLIPPING_HINT)


def _missing(design: Design, batch: Batch) -> list[tuple[Arm, int]]:
    """Seed by seed, so that a batch that is stopped has covered every arm alike."""
    missing = []
    for seed, arm in itertools.product(design.manifest.seeds, design.manifest.arms):
        stored = batch.reuse.stored(design.jobs[arm.family].with_seed(seed))
        if stored is None or stored.failed:
            missing.append((arm, seed))
    return missing


def _jobs(design: Design, missing: list[tuple[Arm, int]]) -> _Jobs:
    arms = {arm.family for arm in design.manifest.arms}
    for floor in design.manifest.floors.values():
        if floor.family not in arms:
            for seed in floor.seeds:
                yield None, design.jobs[floor.family].with_seed(seed)
    for arm, seed in missing:
        yield (arm, seed), design.jobs[arm.family].with_seed(seed)


def _count_superseded(manifest: Manifest, batch: Batch) -> None:
    """Add the trials whose fingerprints have changed to those whose inputs have."""
    if not (batch.folder / MANIFEST_FILE).exists():
        return
    earlier = Manifest.read(batch.folder)
    arms = {(arm.agent, arm.condition): arm for arm in manifest.arms}
    for old in earlier.arms:
        new = arms.get((old.agent, old.condition))
        if new and new.family != old.family:
            batch.reuse.superseded += sum(
                batch.store.succeeded(fingerprint(old.family, seed)) for seed in manifest.seeds
            )
            files = {name for name, stamp in new.code.items() if old.code.get(name, stamp) != stamp}
            same_task = old.setup["tasks"] == new.setup["tasks"]
            batch.reuse.changed |= files or {"a setting" if same_task else "the task"}


def _refuse_foreign_folder(out: Path) -> None:
    if not os.path.exists(out / STORE_FILE):
        for name in (MANIFEST_FILE, *CSV_FILES):
            if os.path.exists(out / name):
                raise InputError(
                    f"{out}: it holds a {name} that no batch here wrote. Choose another."
                )


def _find(manifest: Manifest, name: str) -> tuple[Arm, int]:
    head, _, seed = name.rpartition("/")
    for arm in manifest.arms:
        if f"{arm.agent}/{arm.condition}" == head and re.fullmatch(r"[0-9]{1,18}", seed):
            return arm, int(seed)
    known = (trial_name(arm, manifest.seeds[0]) for arm in manifest.arms)
    hint = suggestion(name, known, "A trial is AGENT/CONDITION/SEED, such as")
    raise InputError(f'{manifest.name} has no trial "{name}". {hint}')
