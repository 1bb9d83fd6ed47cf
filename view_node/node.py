"""The View node: show a run in the terminal until it ends, then plot it."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

from sage_core.stop_signal import StopSignal
from view_node.progress import RunProgress
from view_node.terminal import open_display


class Source(Protocol):
    """A live Feed, or a recording being played."""

    @property
    def dead(self) -> bool: ...

    def receive(self, timeout: float) -> Any | None: ...


def serve(feed: Source, stop_signal: StopSignal, plot: Path | None = None) -> bool:
    """Returns whether the run was seen to end."""
    progress = RunProgress()
    with closing(open_display()) as display:
        while progress.summary is None and not feed.dead:
            message = feed.receive(0.2)
            if stop_signal.stop and (message is None or not stop_signal.supervised):
                break
            display.show(progress, progress.take(message))
    if plot and progress.header:
        from view_node import learning_curve  # matplotlib takes a second to import

        try:
            learning_curve.plot(progress, plot)
        except OSError as error:
            print(f"Cannot write {plot}: {error.strerror}", file=sys.stderr)
        except ValueError as error:  # Matplotlib knows no such format.
            print(f"Cannot write {plot}: {error}", file=sys.stderr)
    return progress.summary is not None
