"""`sage-sim transfer`: one agent through several tasks."""

import math
import time
from contextlib import suppress
from pathlib import Path

import click
import msgspec

from sage_sim import agent_arguments, options


@click.command("transfer")
@click.argument("use")
@click.argument("tasks", metavar="TASK TASK...", nargs=-1)
@click.option(
    "--episodes", type=click.IntRange(20), default=100, show_default=True, help="Of each task."
)
@click.option(
    "--seeds", type=click.IntRange(1), default=8, show_default=True, help="How many, from 0."
)
@agent_arguments.files_option
@click.option("--clip-actions", is_flag=True, help="Bring actions into range, and refuse none.")
@click.option("--budget", type=agent_arguments.DURATION, help="Stop after this long, as in 10m.")
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="Default: under profiles/. It resumes."
)
@agent_arguments.workers_option
@agent_arguments.scheduler_option
@options.json_option
def command(
    use: str,
    tasks: tuple[str, ...],
    episodes: int,
    seeds: int,
    files: tuple[str, ...],
    clip_actions: bool,
    budget: float | None,
    out: Path | None,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> int:
    """Measure forward transfer and forgetting, over tasks in different orders.

    A TASK is a name, a path, or '{name: cartpole, params: {gravity: 20}}'.
    """
    deadline = math.inf if budget is None else time.monotonic() + budget
    # Here, so that listing the commands loads neither scipy nor matplotlib.
    from sage_eval.batch import Batch
    from sage_eval.batch.progress import ProgressBar, printable_lines
    from sage_eval.transfer import page
    from sage_eval.transfer.measures import TransferMeasures, overall
    from sage_eval.transfer.relation import GainRelation
    from sage_eval.transfer.trials import TransferTrials

    agent = agent_arguments.read_agents([use])[0]
    trials = TransferTrials(
        agent, [options.read_task(each) for each in tasks], episodes, files, clip_actions
    )
    out = out or Path(
        "profiles", agent_arguments.folder_name("transfer", agent.name, *trials.names)
    )
    with agent_arguments.stoppable(), Batch(out, workers, scheduler) as batch, ProgressBar() as bar:
        if not batch.slots:
            bar.say("Waiting for a worker to join.")
        bar.start(trials.count(seeds))
        with suppress(KeyboardInterrupt):
            for failed in trials.run(batch, seeds, deadline):
                bar.advance(failed)
        batch.check_unchanged()
        for notice in batch.notices():
            bar.say(notice)
    measures = TransferMeasures(trials)
    relation = GainRelation(measures.forward, trials.complexities())
    report, table = page.write_report(measures, relation, out), page.table(measures)
    for cause, count in trials.failures.most_common(3):
        click.echo(printable_lines(f"{count} trials failed, and are left out: {cause}"), err=True)
    if as_json:
        summary = {
            "summary": [*measures.summary(), *relation.summary()],
            "forward_transfer": overall(measures.forward),
            "forgetting": overall(measures.forgetting),
            "gain_per_task": relation.per_task,
            "gain_per_doubling": relation.per_doubling,
            "by_number": page.number_table(relation).records(),
            "tasks": page.task_table(trials.names, relation).records(),
            "orders": table.records(),
            "failed": trials.failures.total(),
            "trouble": trials.trouble,
            "report": str(report),
        }
        click.echo(msgspec.json.encode(summary).decode())
    else:
        lines = [
            *measures.summary(),
            *relation.summary(),
            *trials.trouble_in_words(),
            "",
            table.text(),
            "",
            page.task_table(trials.names, relation).text(),
            "",
            f"Report: {report}",
        ]
        click.echo(printable_lines("\n".join(lines)))
    return int(bool(trials.failures))
