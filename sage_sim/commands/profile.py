"""`sage-sim profile`: find where an agent breaks."""

import math
import time
from pathlib import Path

import click

from sage_core.errors import InputError
from sage_sim import agent_arguments, options

# Seconds of a budget that are kept for drawing the report.
_TO_REPORT = 5.0


@click.command("profile")
@click.argument("uses", metavar="USE...", nargs=-1)
@click.option("--task", metavar="TASK", help="A task or an experiment, in place of the suite's.")
@click.option("--suite", default="standard", metavar="FILE", help="What to try. Default: standard.")
@click.option("--only", multiple=True, metavar="NAME", help="One part of the suite. Repeatable.")
@click.option("--score", metavar="NAME", help="Judge by this measure, and not by the return.")
@click.option("--budget", type=agent_arguments.DURATION, help="Search for this long, as in 10m.")
@click.option("--ticks", type=click.IntRange(100), help="How long the agent has to learn a trial.")
@click.option("--trials", type=click.IntRange(1, 10_000), help="The most trials of a dimension.")
@click.option("--seed", type=click.IntRange(0, 10**6), default=0, help="For an independent repeat.")
@click.option(
    "--baseline", type=options.PATH, metavar="DIR", help="Exit 1 if less robust than this profile."
)
@click.option(
    "--beside", type=options.PATH, metavar="DIR", multiple=True, help="Show this profile too."
)
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="Default: under profiles/. It resumes."
)
@agent_arguments.files_option
@agent_arguments.workers_option
@agent_arguments.scheduler_option
@options.json_option
def command(
    uses: tuple[str, ...],
    task: str | None,
    suite: str,
    only: tuple[str, ...],
    score: str | None,
    budget: float | None,
    ticks: int | None,
    trials: int | None,
    seed: int,
    baseline: Path | None,
    beside: tuple[Path, ...],
    out: Path | None,
    files: tuple[str, ...],
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> int:
    """Find where an agent breaks. USE is a built-in agent, or file.py:function."""
    began = time.monotonic()
    # Here, so that listing the commands loads neither scipy nor matplotlib.
    from sage_eval.batch import Batch
    from sage_eval.batch.progress import printable
    from sage_eval.profile import live, page
    from sage_eval.profile.baseline import compare, counterpart
    from sage_eval.profile.conditions import Choices, Conditions
    from sage_eval.profile.findings import Findings
    from sage_eval.profile.probes import TrialCounts
    from sage_eval.profile.record import Profile
    from sage_eval.profile.running import Profiler
    from sage_eval.study.troubles import CLIPPING_HINT
    from sage_sim import profile_output as output

    if not uses and not beside:
        raise click.UsageError("name an agent, as in: sage-sim profile my_agent.py:train")
    agents = agent_arguments.read_agents(uses)
    earlier = [(folder, Profile.read(folder)) for folder in beside]
    if agents:
        measure = None if score == "return" else score
        conditions = Conditions(suite, Choices(task, ticks, only, files, measure))
        counts = TrialCounts.of(conditions.suite, trials, budget is not None, seed)
        profiler = Profiler(conditions, agents, counts)
    profile = profiler.profile if agents else earlier.pop(0)[1]
    if score not in (None, profile.terms.score):
        raise InputError(f"{beside[0]}: that profile is by {profile.terms.score}, not by {score}")
    names = [agent.name for agent in profile.agents]
    ending = filter(None, [profile.terms.task, profile.terms.measure, "" if agents else "compared"])
    out = out or Path("profiles", agent_arguments.folder_name(*names, *ending))
    if agents:
        _keep_apart(out, [*beside, *filter(None, [baseline])])
    for folder, other in earlier:
        profile.terms.check_same(other.terms, folder)
    before = {}
    if baseline:
        old = Profile.read(baseline)
        profile.terms.check_same(old.terms, baseline)
        before = {name: Findings(counterpart(old, name, baseline)) for name in names}

    tally = None
    if agents:
        deadline = began + (math.inf if budget is None else budget - min(_TO_REPORT, budget / 10))
        with agent_arguments.stoppable(), Batch(out, workers, scheduler) as batch:
            click.echo(f"Profiling into {out}. Ctrl-C stops early, and reports.", err=True)
            tally = profiler.run(batch, deadline, output.ProgressPrinter(profiler, batch))
            for notice in batch.notices():
                click.echo(printable(notice), err=True)
        live.write_experiments(conditions, profile.agents, out)
        profile.write(out)

    found = [Findings(record) for record in profile.agents]
    if any(each.trouble.refused_actions for each in found):
        click.echo(
            f"{CLIPPING_HINT} It goes in the suite, or in an experiment as --task.", err=True
        )
    compared = {each.name: compare(each, before[each.name]) for each in found if before}
    failed = any(each.worse for each in compared.values())
    failed |= bool(agents) and any(each.margin.verdict == "crashed" for each in found)
    for folder, other in earlier:
        for record in other.agents:
            if record.name in (each.name for each in found):
                record.name = f"{record.name} in {folder}"
            found.append(Findings(record))
    verdicts = [line for name, each in compared.items() for line in each.in_words(name)]
    report = page.write_report(profile, found, out, verdicts)
    if as_json:
        output.print_json(profile, found, compared, tally, report)
    else:
        output.print_text(profile, found, verdicts, tally, report)
    return int(failed)


def _keep_apart(out: Path, others: list[Path]) -> None:
    for other in others:
        if (other.parent if other.is_file() else other).resolve() == out.resolve():
            raise InputError(f"{other}: this profile would be overwritten. Give another --out.")
