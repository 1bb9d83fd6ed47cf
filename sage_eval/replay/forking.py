"""A new run that shares a recording's past."""

from collections.abc import Iterator, Sequence

from model_node.node import Prelude
from model_node.simulation.simulation import Simulation
from sage_core.errors import InputError
from sage_core.schema.entry import Entry
from sage_core.schema.experiment import Agent
from sage_core.setup import Setup
from sage_eval.replay.replay import Replay


def fork(
    replay: Replay, tick: int, agents: Sequence[Agent], schedule: Setup | None
) -> tuple[Setup, Prelude, Sequence[Entry]]:
    """The fork's setup, the prelude that replays its past, and the entries that it then arms.

    The entries of `schedule` replace whatever had not fired by `tick`.
    """
    for _ in replay.lines(verify=True):
        if replay.ticks > tick:
            break
    if replay.difference and replay.ticks <= tick:
        raise InputError(f"cannot fork at tick {tick}: {replay.difference}")
    if replay.ticks <= tick:
        raise InputError(f"cannot fork at tick {tick}: the recording ends at tick {replay.ticks}")
    old = replay.setup
    added = schedule.experiment.schedule if schedule else ()
    setup = old.changed(agents=tuple(agents), schedule=(*old.experiment.schedule, *added))
    if schedule:
        setup = setup.model_copy(update={"tasks": schedule.tasks | old.tasks})

    def prelude(simulation: Simulation) -> Iterator[None]:
        yield from replay.run_until(simulation, tick)
        if schedule:
            simulation.disarm()
        simulation.event("forked", f"forked from {replay.recording.path.parent.name}")

    return setup, prelude, added
