"""sage-sim view"""

import time
from contextlib import closing
from pathlib import Path

import click

from controller_node.injection import control_address
from sage_core.errors import RunError
from sage_core.stop_signal import StopSignal
from sage_core.transport.absence import print_absence_notices
from sage_sim import options
from sage_sim.output import survive_closed_output
from view_node import node
from view_node.feed import Feed


@click.command("view")
@click.option("--run", "folder", type=options.PATH, metavar="DIR", help="A live run's folder.")
@click.option(
    "--control",
    envvar="SAGE_CONTROL",
    help="The Controller's address, if not --run. Default: SAGE_CONTROL.",
)
@click.option("--plot", type=options.PATH, help="Where to draw the learning curve at the end.")
@click.option(
    "--dashboard", metavar="PORT", help="Serve the web dashboard at PORT or HOST:PORT; 0 picks one."
)
def command(
    folder: Path | None, control: str | None, plot: Path | None, dashboard: str | None
) -> None:
    """Start only a View, attached to a live run."""
    survive_closed_output()
    stop_signal = StopSignal().watch_signals().watch_supervisor()
    if not stop_signal.supervised:
        print_absence_notices()
    if folder and options.is_typed("control"):
        options.warn_no_effect("--control", "with --run")
    with closing(Feed(control if control and not folder else control_address(folder))) as feed:
        if dashboard is None:
            ended = node.serve(feed, stop_signal, plot)
        else:
            ended = _serve_with_dashboard(feed, stop_signal, plot, dashboard)
    if not ended and not stop_signal.stop:
        raise RunError("the run's Controller has stopped answering")


def _serve_with_dashboard(
    feed: Feed, stop_signal: StopSignal, plot: Path | None, where: str
) -> bool:
    """One that was started by hand outlasts the run, so that its page can say how that ended."""
    from view_node.dashboard import Dashboard  # Only this needs the web server.

    by_hand = not stop_signal.supervised
    dashboard = Dashboard(feed, where, patient=by_hand)
    try:
        ended = node.serve(dashboard, stop_signal, plot)
        if by_hand and not stop_signal.stop:
            click.echo("The run is over. The dashboard stays up until Ctrl-C.", err=True)
            while not stop_signal.stop:
                time.sleep(0.1)
        return ended
    finally:
        dashboard.close(stop_signal.stop)
