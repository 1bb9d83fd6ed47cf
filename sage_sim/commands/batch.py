"""`sage-sim batch`: run a study."""

import json
import shlex
import sys
from pathlib import Path

import click
import msgspec

from sage_core.errors import RunError
from sage_eval.study import Design, load_study, rerun_trial
from sage_eval.study.progress_output import run_with_progress
from sage_eval.study.troubles import trouble_in_words, trouble_of_trial
from sage_eval.study.verdict_output import VERDICT_FILES, verdict_lines
from sage_sim import agent_arguments, options


@click.command("batch")
@click.argument("file")
@click.option(
    "--out",
    required=True,
    type=options.PATH,
    help="The study's folder. What it already holds is not run again.",
)
@agent_arguments.workers_option
@agent_arguments.scheduler_option
@click.option("--seeds", type=click.IntRange(1), help="Use this many seeds, and not the file's.")
@click.option(
    "--rerun",
    metavar="AGENT/CONDITION/SEED",
    help="Run this one trial alone, with a recording, into OUT/recordings, and say whether it "
    "matches the stored one.",
)
@options.json_option
def command(
    file: str,
    out: Path,
    workers: int | None,
    scheduler: str | None,
    seeds: int | None,
    rerun: str | None,
    as_json: bool,
) -> int:
    """Run a study: agents under conditions, on the same seeds.

    It checks every arm and loads every agent before the first trial. It exits 1 if a trial fails,
    or if an arm is not shown to meet what the study requires.
    """
    if [bool(workers), bool(scheduler), bool(rerun)].count(True) > 1:
        raise click.UsageError("give only one of --workers, --scheduler and --rerun")
    design = load_study(file, seeds)
    try:
        with agent_arguments.stoppable():
            if rerun:
                _rerun(design, out, rerun, as_json)
                return 0
            return _run(design, out, workers, scheduler, as_json)
    except KeyboardInterrupt:
        raise RunError("Stopped. What had finished is kept: the same command resumes.") from None


def _run(
    design: Design, out: Path, workers: int | None, scheduler: str | None, as_json: bool
) -> int:
    tally = run_with_progress(design, out, workers, scheduler)
    if as_json:
        click.echo(
            json.dumps(msgspec.to_builtins(tally) | {"passed": tally.passed, "out": str(out)})
        )
    else:
        done = tally.trials - tally.failed - tally.skipped
        click.echo(
            f"{done:,} of {tally.trials:,} trials are done, after {tally.wall_seconds:.1f} s."
        )
        if tally.skipped:
            click.echo(f"{tally.skipped:,} were not needed to decide the requirements.")
        if trouble := trouble_in_words(tally.trouble, tally.unscored):
            click.echo(f"Trouble: {trouble}.")
        if tally.verdicts:
            click.echo("\n".join(["", *verdict_lines(tally.verdicts), ""]))
            click.echo(f"For CI: {' and '.join(str(out / name) for name in VERDICT_FILES)}")
        click.echo(f"Results: {out / 'results.csv'}\nNext: sage-sim report {_quoted(out)}")
    if tally.failed:
        note = "The same command tries them again."
        click.echo(f"{tally.failed:,} of the trials failed. {note}", err=True)
    return int(not tally.passed)


def _rerun(design: Design, out: Path, name: str, as_json: bool) -> None:
    trial, folder, same = rerun_trial(design, out, name)
    if trial.outcome.failed:
        sys.stderr.write(trial.outcome.log)
        raise RunError(f"{name} failed: {trial.outcome.error}")
    score = trial.scores()["mean_return"] if trial.returns.size else None
    if as_json:
        summary = {"trial": name, "mean_return": score, "same_as_stored": same, "out": str(folder)}
        click.echo(json.dumps(summary | {"trouble": msgspec.to_builtins(trial.outcome.trouble)}))
        return
    verdict = {
        True: "Its episodes are the same as the stored ones.",
        False: "Its episodes differ from the stored ones, as real time or an unseeded agent's do.",
        None: "No stored result is of this code and data, these settings and this seed.",
    }[same]
    result = "no return" if score is None else f"mean return {score}"
    if trouble := trouble_of_trial(trial):
        result += f" ({trouble})"
    click.echo(f"{name}: {result}. {verdict}\nNext: sage-sim replay {_quoted(folder)}")


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
