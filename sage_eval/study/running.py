"""Run what a study still lacks, and run one of its trials again with a recording."""

import itertools
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sage_core.cores import usable_cores
from sage_core.errors import InputError, in_words, suggestion
from sage_core.setup import Setup
from sage_core.trouble import Trouble
from sage_eval.batch.engine import Batch
from sage_eval.batch.job import fingerprint
from sage_eval.batch.store import STORE_FILE, Store
from sage_eval.batch.worker import WorkerPool
from sage_eval.files import writing
from sage_eval.study.csv_files import CSV_FILES, growing_results, write_csv_files
from sage_eval.study.design import Design, load_study
from sage_eval.study.manifest import MANIFEST_FILE, Arm, Manifest
from sage_eval.study.remaining import RemainingTrials
from sage_eval.study.results import Results, TrialResult, trial_name
from sage_eval.study.troubles import CLIPPING_HINT, StudyTrouble
from sage_eval.study.verdict_output import VERDICT_FILES, all_met, write_verdict_files
from sage_eval.study.verdicts import Verdict

_ARMS_SHOWN = 10


@dataclass
class Tally:
    """A batch's counts of trials. `ran` includes `failed`.

    `superseded` were done for this folder's previous study, under the same agent, condition and
    seed, but with other code, data or settings. They stay in the store, and out of the results.
    `changed` names what changed. `unscored` have no episode that counts. `trouble` is of all the
    trials, and `notices` are sentences on it and on what could not be reused.

    `skipped` were not needed, since earlier seeds had decided their arm's requirements. They are
    in no other count. `verdicts` has one for each arm and requirement.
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
    skipped: int = 0
    verdicts: list[Verdict] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether no trial failed, and every arm is shown to meet every requirement."""
        return not self.failed and all_met(self.verdicts)


# Called once before the first trial, without one, and then with each trial as it ends.
Observer = Callable[[Tally, TrialResult | None], None]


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
        _remove_verdict_files(out, manifest)
        remaining = RemainingTrials(design, batch)
        if not batch.upgraded:
            _count_superseded(manifest, batch)
        tally.superseded, tally.changed = batch.reuse.superseded, sorted(batch.reuse.changed)
        tally.notices = batch.notices()
        tally.reused, tally.skipped = remaining.reused, remaining.skipped
        manifest.write(out)
        try:
            _run(batch, remaining, tally, observer)
            _fail_outdated(batch, tally)
            tally.notices += [each for each in batch.notices() if each not in tally.notices]
        except KeyboardInterrupt:
            _fail_outdated(batch, tally)
            raise
        finally:
            with Results(out) as results:
                _note_trouble(tally, write_csv_files(results))
                tally.notices += _missing_scales(manifest, batch.store)
                if manifest.require:
                    _conclude(results, remaining, tally)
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
    spec = replace(job.spec, recording=str(folder.resolve()))
    if not design.record_frames:
        spec = replace(
            spec, setup=Setup.from_json(spec.setup).changed(record_frames=False).to_json()
        )
    with closing(WorkerPool()) as workers:
        outcome = workers.run(spec)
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


def _run(batch: Batch, remaining: RemainingTrials, tally: Tally, observer: Observer) -> None:
    with Results(batch.folder) as results, growing_results(results) as rows:
        observer(tally, None)
        for trial in remaining.run():
            rows.add(trial)
            rows.flush()
            tally.ran += 1
            tally.failed += trial.outcome.failed
            tally.workers = batch.slots
            observer(tally, trial)


def _conclude(results: Results, remaining: RemainingTrials, tally: Tally) -> None:
    """Count only the trials that the arms needed, so that the number of workers changes nothing."""
    manifest, tally.verdicts = results.manifest, results.verdicts()
    write_verdict_files(results.folder, manifest.name, tally.verdicts)
    tally.ran = tally.reused = tally.skipped = spare = 0
    for arm in manifest.arms:
        needed = set(results.seeds(arm.agent, arm.condition))
        ran, stored = remaining.ran(arm), remaining.stored(arm)
        tally.ran += len(ran & needed)
        tally.reused += len(stored & needed)
        tally.skipped += len(manifest.seeds) - len(needed)
        spare += len((ran | stored) - needed)
    failed_in_all, tally.failed = tally.failed, tally.trouble.crashes
    if spare:
        crashed = max(0, failed_in_all - tally.failed)
        tally.notices.append(
            f"{spare:,} of the stored trials come after their arm was decided, and are in no table."
            + (f" {crashed:,} of them failed." if crashed else "")
        )


def _remove_verdict_files(out: Path, manifest: Manifest) -> None:
    """Before any trial, so that a batch that is killed does not leave an earlier pass behind."""
    are_ours = (out / MANIFEST_FILE).exists() and Manifest.read(out).require
    for path in (out / name for name in VERDICT_FILES):
        if are_ours:
            with writing(path):
                path.unlink(missing_ok=True)
        elif manifest.require and path.exists():
            raise _foreign(out, path.name)


def _fail_outdated(batch: Batch, tally: Tally) -> None:
    if errors := batch.reuse.fail_outdated():
        with Results(batch.folder) as results:
            tally.failed = sum(trial.outcome.failed for trial in results)
        causes = sorted(set(errors.values()))
        tally.notices += [f"{cause}: the trials that read it failed." for cause in causes]


def _note_trouble(tally: Tally, found: StudyTrouble) -> None:
    tally.trouble, tally.unscored = found.total, found.unscored.total()
    tally.missed_rate = tally.trouble.missed_rates
    by_arm = [f"{'/'.join(a)}: {words}." for a in found.by_arm if (words := found.in_words([a]))]
    if len(by_arm) > _ARMS_SHOWN:
        by_arm[_ARMS_SHOWN:] = [f"In all {len(by_arm)} arms with trouble: {found.in_words()}."]
    tally.notices += by_arm
    if tally.trouble.refused_actions:
        tally.notices.append(CLIPPING_HINT)


def _missing_scales(manifest: Manifest, store: Store) -> list[str]:
    """Sentences on what the report will lack for its normalised scores, and no table shows."""
    notices, errors = [], {}
    if len(manifest.baselines) == 1:
        notices.append("baselines has no effect with one agent. Name two or more.")
    for condition, floor in manifest.added_floors().items():
        for seed in floor.seeds:
            outcome = store.get(fingerprint(floor.family, seed))
            if outcome and outcome.failed:
                errors[condition] = outcome.error
    if errors:
        cause = f"failed under {in_words(errors, most=4)}: {next(iter(errors.values()))}"
        notices.append(f"The random agent, which was added to normalise the scores, {cause}")
    return notices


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
                raise _foreign(out, name)


def _foreign(out: Path, name: str) -> InputError:
    return InputError(f"{out}: it holds a {name} that no batch here wrote. Choose another.")


def _find(manifest: Manifest, name: str) -> tuple[Arm, int]:
    head, _, seed = name.rpartition("/")
    for arm in manifest.arms:
        if f"{arm.agent}/{arm.condition}" == head and re.fullmatch(r"[0-9]{1,18}", seed):
            return arm, int(seed)
    known = (trial_name(arm, manifest.seeds[0]) for arm in manifest.arms)
    hint = suggestion(name, known, "A trial is AGENT/CONDITION/SEED, such as")
    raise InputError(f'{manifest.name} has no trial "{name}". {hint}')
