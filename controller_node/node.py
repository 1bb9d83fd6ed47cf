"""The Controller node: arm the schedule, pass on live commands, and write the run down."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from controller_node import run_folder
from controller_node.archive import Archive
from controller_node.audience import Audience
from controller_node.model_link import ModelLink
from controller_node.summary import Summary
from controller_node.switchboard import FACE, Face, Switchboard
from sage_core.control_messages import Ended, Stop
from sage_core.schema.entry import Entry
from sage_core.setup import Setup
from sage_core.stop_signal import StopSignal
from sage_core.transport import CONTROL, listen, transport_of

_BEAT_SECONDS = 0.25


def serve(
    setup: Setup,
    address: str,
    folder: Path,
    stop_signal: StopSignal,
    schedule: Sequence[Entry] | None = None,
    views: int = 0,
) -> dict[str, Any]:
    """Control a run to its end, and return what its summary.json holds.

    A fork passes the part of the `schedule` that its past has not armed. The world starts once
    this many `views` have attached, so that they miss nothing.
    """
    with ExitStack() as stack:
        hub = stack.enter_context(closing(listen(address, CONTROL)))
        face = _open_face(address, setup, stack)
        summary = Summary(setup, transport_of(address), str(folder.resolve()))
        summary.pids |= json.loads(os.environ.get(run_folder.PIDS_VARIABLE, "{}"))
        summary.pids["controller"] = os.getpid()
        archive = Archive(folder, setup, summary, hub.address)
        model = ModelLink(hub, setup.experiment.schedule if schedule is None else schedule)
        audience = Audience(hub, setup, folder, views)
        board = Switchboard(hub, model, audience, archive, face)

        next_beat = 0.0
        while model.outcome is None:
            if received := hub.receive(0.01 if face else 0.1):
                board.take(*received)
            for request in face.requests() if face else ():
                board.take(FACE, request)
            if stop := Stop("failed", archive.failure) if archive.failure else stop_signal.stop:
                model.request_stop(stop)
            if time.monotonic() >= next_beat:
                next_beat = time.monotonic() + _BEAT_SECONDS
                model.beat()
                audience.beat()
                archive.save()

        archive.close(model.outcome)
        ended = Ended(summary.plain())
        board.say_farewell(ended)
        return ended.summary


def _open_face(address: str, setup: Setup, stack: ExitStack) -> Face | None:
    if transport_of(address) != "ros2":
        return None
    from controller_node.ros.face import RosFace  # rclpy is optional

    return stack.enter_context(closing(RosFace(address, setup)))
