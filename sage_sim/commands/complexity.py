"""`sage-sim complexity`: the complexity of tasks."""

import click
import msgspec

from model_node.loading.experiments import load
from sage_core.errors import printable
from sage_sim import options


@click.command("complexity")
@click.argument("tasks", metavar="TASK...", nargs=-1, required=True)
@options.json_option
def command(tasks: tuple[str, ...], as_json: bool) -> None:
    """Show the complexity of tasks: the compressed length of their rules.

    A TASK is a name, a path, or '{name: hunter-prey, params: {hunters: 2}}'. With several roles,
    the length is multiplied by the odds that a random agent earns more alone than in company.
    """
    from sage_eval.complexity.measure import task_complexity
    from sage_eval.pages.table import Cell, Table

    rows: list[list[Cell]] = []
    for argument in tasks:
        choice = options.read_task(argument)
        found = task_complexity(load(choice.name, choice.params)[0])
        length = None if found.is_stated else int(found.length)
        rows.append(
            [choice.title, found.value, length, found.company, found.counted, found.left_out]
        )
    table = Table(["task", "complexity", "bytes", "company", "counted", "left out"], rows)
    if as_json:
        click.echo(msgspec.json.encode({"tasks": table.records()}).decode())
    else:
        click.echo("\n".join(map(printable, table.text().splitlines())))
