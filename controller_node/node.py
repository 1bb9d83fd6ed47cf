"""The Controller node: arm the schedule, pass on live commands, and write the run down."""

import gc
import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from controller_node import run_folder
from controller_node.control_router import BRIDGE, Bridge, ControlRouter
from controller_node.model_link import ModelLink
from controller_node.run_writer import RunWriter
from controller_node.summary_builder import blank_summary
from controller_node.view_broadcaster import ViewBroadcaster
from sage_core.control_messages import Ended, Start, Watch
from sage_core.episode_rows import EPISODES_FILE, identity_of
from sage_core.schema.entry import Entry
from sage_core.setup import Setup
from sage_core.setup_digest import setup_digest
from sage_core.stop_signal import StopSignal
from sage_core.summary import Summary
from sage_core.transport import CONTROL, listen, transport_of

_HEARTBEAT_SECONDS = 0.25
# More than a journal has. Its lists hold no cycles, and collecting them took a fifth of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def serve(
    setup: Setup,
    address: str,
    folder: Path,
    stop_signal: StopSignal,
    schedule: Sequence[Entry] | None = None,
    views: int = 0,
    watch: Watch | None = None,
    on_listening: Callable[[str], None] = lambda address: None,
    owns_process: bool = False,
) -> Summary:
    """Control a run to its end, and return what its summary.json holds.

    A fork passes the part of the `schedule` that its past has not armed. The world starts once
    this many `views` have attached, so that they miss nothing.
    """
    folder = folder.resolve()  # An agent in this process may change the working folder.
    with ExitStack() as stack:
        hub = stack.enter_context(closing(listen(address, CONTROL)))
        bridge = _open_bridge(address, setup, stack)
        blank = blank_summary(setup, transport_of(address), folder)
        blank.pids |= json.loads(os.environ.get(run_folder.PIDS_VARIABLE, "{}"))
        blank.pids["controller"] = os.getpid()
        writer = RunWriter(folder, setup, blank, hub.address)
        entries = setup.experiment.schedule if schedule is None else schedule
        identity = identity_of(folder / EPISODES_FILE) or ""
        start = Start([entry.plain() for entry in entries], str(folder), identity, watch)
        model = ModelLink(hub, start)
        broadcaster = ViewBroadcaster(hub, setup, folder, views)
        router = ControlRouter(hub, model, broadcaster, writer, bridge, setup_digest(setup))
        if owns_process:
            gc.freeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        on_listening(hub.address)

        next_heartbeat = 0.0
        while model.outcome is None:
            if received := hub.receive(bridge.wait_seconds if bridge else 0.1):
                router.take(*received)
            if bridge:
                for request in bridge.requests():
                    router.take(BRIDGE, request)
            if stop := writer.failure or stop_signal.stop:
                model.request_stop(stop)
            if time.monotonic() >= next_heartbeat:
                next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
                model.heartbeat()
                broadcaster.heartbeat()
            writer.save()

        ended = Ended(writer.close(model.outcome))
        model.release()
        router.announce_end(ended)
        return ended.summary


def _open_bridge(address: str, setup: Setup, stack: ExitStack) -> Bridge | None:
    if transport_of(address) != "ros2":
        return None
    from controller_node.ros.bridge import RosBridge  # rclpy is optional

    return stack.enter_context(closing(RosBridge(address, setup)))
