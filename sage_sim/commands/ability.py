"""`sage-sim ability`: item response theory over a study."""

import math
from pathlib import Path

import click
import msgspec

from sage_core.errors import InputError
from sage_core.trouble import Trouble
from sage_eval.study.results import SCORES, Results
from sage_sim import options


@click.command("ability")
@click.argument("folder", type=options.PATH)
@click.option(
    "--score",
    type=click.Choice(SCORES),
    default=SCORES[0],
    show_default=True,
    help="What a trial is judged by.",
)
@click.option(
    "--pass-mark",
    type=float,
    help="The score that passes. Default: halfway from the worst mean on the task to the best.",
)
@click.option("--factor", metavar="FILE.py:FUNCTION", help="f(n, h, complexity), for W.")
@options.json_option
def command(
    folder: Path, score: str, pass_mark: float | None, factor: str | None, as_json: bool
) -> None:
    """Fit agents' ability and conditions' difficulty to a study.

    It writes ability.html in the study's folder. A trial passes if its score reaches the pass mark,
    and fails if it crashed. A condition that every trial passed, or none, is left out. It is
    refused below 3 agents, 3 conditions of mixed results, or 5 trials for each parameter.
    """
    # Here, so that listing the commands does not load matplotlib.
    from sage_eval.adjusted_score import load_factor
    from sage_eval.batch.progress import printable_lines
    from sage_eval.item_response import answers, model, page

    if pass_mark is not None and not math.isfinite(pass_mark):
        raise InputError("--pass-mark must be a finite number")
    with Results(folder) as results:
        given = answers.answers(results, score, pass_mark, load_factor(factor))
    try:
        found, refusal = model.fit_by_seed(given.passes), ""
    except InputError as error:
        found, refusal = None, str(error)
    for remark in given.remarks:
        click.echo(printable_lines(remark), err=True)
    report = page.write_report(given, found, refusal, score, folder)
    if found is None:
        raise InputError(f"{folder}: {refusal}. V and W need no fit, and are in {report}")
    tables = page.tables(given, found)
    if as_json:
        summary: dict[str, object] = {name: table.records() for name, table in tables.items()}
        summary["fit"] = {
            "converged": found.converged,
            "r_hat": found.r_hat,
            "fits": found.fits,
            "p": found.fit_p,
        }
        summary["trouble"] = sum(given.trouble.values(), Trouble())
        click.echo(msgspec.json.encode(summary | {"report": str(report)}).decode())
    else:
        texts = [table.text() for table in tables.values()]
        texts += ["\n".join(page.checks(found)), f"Report: {report}"]
        click.echo(printable_lines("\n\n".join(texts)))
