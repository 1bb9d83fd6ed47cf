"""A new run that shares a recording's past."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from model_node.node import Prelude
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import FROM_FILE, Simulation
from sage_core.errors import InputError
from sage_core.journal import Armed, Disarmed, Event
from sage_core.schema.entry import Entry
from sage_core.schema.experiment import Agent
from sage_core.setup import Setup
from sage_eval.replay.replay import Replay


class Fork(NamedTuple):
    """A run that is ready to start: `prelude` replays its past, and `added` is then armed.

    Its `setup` has every entry of both schedules, for the past needs their slots. `as_run` has only
    those that had fired or can still fire.
    """

    setup: Setup
    prelude: Prelude
    added: Sequence[Entry]
    as_run: tuple[Entry, ...]


def fork(replay: Replay, tick: int, agents: Sequence[Agent], schedule: Setup | None) -> Fork:
    """The entries of `schedule` replace whatever had not fired by `tick`."""
    if reasons := list(CheckedSetup(replay.setup).unrepeatable.values()):
        raise InputError(f"cannot fork: {reasons[0]}, so it cannot be brought back to tick {tick}")
    planned: dict[int, Entry] = {}
    fired: set[int | None] = set()
    for line in replay.lines(verify=True):
        if replay.ticks > tick:
            break
        if isinstance(line, Armed) and line.source == FROM_FILE:
            planned[line.number] = Entry.parse(line.entry)
        elif isinstance(line, Disarmed):
            planned = {number: entry for number, entry in planned.items() if number in fired}
        elif isinstance(line, Event) and line.kind == "fired":
            fired.add(line.number)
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

    kept = [entry for number, entry in planned.items() if number in fired or not schedule]
    return Fork(setup, prelude, added, (*kept, *added))
