"""Send one schedule entry to a live run, and hear what became of it."""

import os
from contextlib import closing
from pathlib import Path

from controller_node import run_folder
from sage_core import control_messages as control
from sage_core.countdown import Countdown
from sage_core.errors import InputError, RunError, in_words
from sage_core.transport import CONTROL, open_link, transport_of

_SILENCE_SECONDS = 10.0
# How long an entry with no trigger may take to fire, as while a lockstep world waits for an agent.
_FIRING_SECONDS = 5.0


def control_address(folder: Path | None) -> str:
    """Of the run in `folder` or, with none given, of the only live run under runs/."""
    if folder is None:
        live = [file.parent for file in sorted(Path("runs").glob(f"*/{run_folder.CONTROL}"))]
        if len(live) != 1:
            found = f"several live runs: {in_words(map(str, live))}" if live else "no live run"
            raise InputError(f"runs/ has {found}. Name the run's folder with --run.")
        folder = live[0]
    try:
        address = (folder / run_folder.CONTROL).read_text().strip()
    except OSError:
        raise InputError(f"{folder}: no live run is there") from None
    if transport_of(address) == "inproc":
        raise InputError(f"{folder}: an inproc run cannot be reached from another process")
    return address


def inject(address: str, text: str) -> control.Verdict:
    """Returns once it has fired or is refused, or is armed and waiting for its trigger."""
    with closing(open_link(address, CONTROL)) as link:
        timeout = Countdown(_SILENCE_SECONDS)
        while True:
            link.send(control.Attach("client", os.getpid()))
            if link.receive(0.2) is not None:
                break
            if timeout.expired():
                raise RunError("the run's Controller does not answer")
        link.send(control.Inject(1, text))
        armed, timeout = None, Countdown(6 * _SILENCE_SECONDS)
        while not timeout.expired():
            reply = link.receive(0.2)
            if isinstance(reply, control.Ended):
                raise RunError("the run ended before the entry fired")
            if isinstance(reply, control.Verdict):
                if reply.status != "armed" or reply.pending:
                    return reply
                armed, timeout = reply, Countdown(_FIRING_SECONDS)
        if armed is None:
            raise RunError("the run's Model does not answer")
        return armed
