"""Run a study, and say on standard error how it is going."""

from pathlib import Path

from sage_core.errors import counted
from sage_eval.batch.progress import ProgressBar
from sage_eval.study.design import Design
from sage_eval.study.manifest import Manifest
from sage_eval.study.results import TrialResult
from sage_eval.study.running import Tally, run_study

_FAILURES_SHOWN = 20


def run_with_progress(
    design: Design, out: Path, workers: int | None, scheduler: str | None
) -> Tally:
    said = 0

    def observe(tally: Tally, trial: TrialResult | None) -> None:
        nonlocal said
        if trial is None:
            said = len(tally.notices)
            progress.say(_opening(design.manifest, tally))
            progress.start(tally.trials - tally.skipped, tally.reused)
            return
        if trial.outcome.failed and tally.failed <= _FAILURES_SHOWN:
            progress.say(f"{trial.name} failed: {trial.outcome.error}")
        progress.advance(tally.failed)

    with ProgressBar() as progress:
        tally = run_study(design, out, workers, scheduler, observe)
        for notice in tally.notices[said:]:
            progress.say(notice)
    return tally


def _opening(manifest: Manifest, tally: Tally) -> str:
    where = f"on {counted(tally.workers, 'worker')}" if tally.workers else "once a worker joins"
    left = tally.trials - tally.reused - tally.skipped
    text = f"{manifest.name}: {tally.reused:,} of {tally.trials:,} trials are already done"
    most = "at most " if manifest.require else ""
    text += f", and {most}{left:,} will run {where}." if left else "."
    return "\n".join([text, *tally.notices])
