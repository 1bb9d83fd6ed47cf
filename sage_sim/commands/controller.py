"""sage-sim controller"""

import os
from pathlib import Path

import click
import msgspec

from controller_node import node, run_folder
from sage_core.control_messages import Watch
from sage_core.ending import CLOSING_SECONDS
from sage_core.errors import InputError
from sage_core.stop_signal import StopSignal
from sage_sim import launcher, options, registration
from sage_sim.addresses import how_to_join
from sage_sim.output import survive_closed_output


@click.command("controller")
@options.experiment_options
@click.option("--agent", "use", metavar="USE", help="Record this as every learner's agent.")
@click.option("--outside-learners", is_flag=True, help="Record every learner as external.")
@click.option(
    "--control",
    required=True,
    envvar="SAGE_CONTROL",
    help="Where to listen. Default: SAGE_CONTROL.",
)
@click.option("--out", type=options.PATH, metavar="DIR", help="Default: a new folder under runs/.")
@click.option("--views", type=int, default=0, help="Wait briefly for this many views to attach.")
@options.json_option
def command(
    file: str,
    clock: str | None,
    speed: float | None,
    seed: int | None,
    use: str | None,
    outside_learners: bool,
    control: str,
    out: Path | None,
    views: int,
    as_json: bool,
) -> int:
    """Start only the Controller: the schedule and the run's folder.

    It cannot see which agent you start. If that is not the file's, give --agent or
    --outside-learners.
    """
    survive_closed_output()
    stop_signal = StopSignal().watch_signals().watch_supervisor(CLOSING_SECONDS).watch_launch()
    if not stop_signal.supervised:
        registration.register()  # The file may name a task by one of our Gymnasium ids.
    setup, sources = options.load_experiment(file, clock, speed, seed)
    if use and outside_learners:
        raise InputError("--agent and --outside-learners cannot be used together")
    if use:
        setup = setup.changed(agents=options.with_agent(setup.experiment.agents, use))
    if outside_learners:
        setup = setup.changed(agents=options.with_outside_learners(setup.experiment.agents))
    if stop_signal.supervised and out:
        given = os.environ.get(launcher.WATCH_VARIABLE, "null")
        watch = msgspec.json.decode(given, type=Watch | None)
        node.serve(setup, control, out, stop_signal, views=views, watch=watch, owns_process=True)
        return 0
    from model_node.simulation.checked_setup import validate  # A supervisor has done this already.

    with sources.locate():
        validate(setup)
    folder = run_folder.claim_folder(out, setup.task.spec.name)
    run_folder.write_setup(folder, setup)

    def announce(address: str) -> None:
        line = how_to_join("SAGE_CONTROL", control, address)
        click.echo(
            f"Run folder: {folder}\nThe Model, views and inject join after:\n{line}", err=True
        )

    try:
        summary = node.serve(
            setup,
            control,
            folder,
            stop_signal,
            views=views,
            on_listening=announce,
            owns_process=True,
        )
    except InputError:
        run_folder.release_folder(folder)
        raise
    return launcher.report(summary, setup, folder, as_json)
