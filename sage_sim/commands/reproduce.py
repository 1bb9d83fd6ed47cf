"""`sage-sim reproduce`: measure the values that the papers report."""

import time

import click
import msgspec

from sage_core.errors import InputError, suggestion
from sage_sim import agent_arguments, options


@click.command("reproduce")
@click.argument("parts", nargs=-1, metavar="[led|hunter-prey|lambda|coin|atari]...")
@click.option("--quick", is_flag=True, help="Small samples and one Atari game, for a first look.")
@agent_arguments.workers_option
@options.json_option
def command(parts: tuple[str, ...], quick: bool, workers: int | None, as_json: bool) -> None:
    """Print our figures, with intervals, beside the papers'."""
    # Here, so that listing the commands does not load the simulator.
    from sage_core.cores import usable_cores
    from sage_eval.paper_values import PARTS, reproduce

    for part in parts:
        if part not in PARTS:
            hint = suggestion(part, PARTS, "The parts are")
            raise InputError(f'there is no part "{part}". {hint}')
    chosen = tuple(dict.fromkeys(parts)) or PARTS
    tables = reproduce(chosen, quick, workers or len(usable_cores()))
    found, began = {}, time.monotonic()
    for part, table in zip(chosen, tables, strict=True):
        found[part] = table
        click.echo(f"{part} is done, at {time.monotonic() - began:.0f} s.", err=True)
        if not as_json:
            click.echo(f"{table.markdown()}\n")
    if as_json:
        click.echo(msgspec.json.encode({"quick": quick, "parts": found}).decode())
