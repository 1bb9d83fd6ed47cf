"""sage-sim inject"""

import json
from pathlib import Path

import click

from controller_node.injection import control_address, inject
from sage_core.errors import InputError
from sage_core.setup import read_entry
from sage_core.transport.absence import print_absence_notices
from sage_sim import options


@click.command("inject", context_settings={"ignore_unknown_options": True})
@click.argument("entry")
@click.option("--run", "folder", type=options.PATH, metavar="DIR", help="The live run's folder.")
@click.option(
    "--control",
    envvar="SAGE_CONTROL",
    help="The Controller's address, in place of --run. Default: SAGE_CONTROL.",
)
@options.json_option
def command(entry: str, folder: Path | None, control: str | None, as_json: bool) -> None:
    """Intervene in a live run.

    ENTRY is one schedule entry in YAML, such as 'hide: [v]'. Without --run or --control, it finds
    the only live run under runs/. An invalid entry is refused whole, with exit status 2, and the
    world goes on.
    """
    read_entry(entry)
    print_absence_notices()
    if folder and control and options.is_typed("control"):
        options.warn_no_effect("--run", "with --control")
        folder = None
    verdict = inject(control if control and not folder else control_address(folder), entry)
    if verdict.status == "refused":
        raise InputError(f"Refused. {verdict.text}")
    if as_json:
        keys = ("status", "tick", "episode", "text")
        click.echo(json.dumps({key: getattr(verdict, key) for key in keys}))
    else:
        where = f"at tick {verdict.tick} (episode {verdict.episode})"
        click.echo(f"{verdict.status.capitalize()} {where}: {verdict.text}")
