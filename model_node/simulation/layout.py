"""Describe a world's variables, seats and causal graph, for agents and for the journal."""

from msgspec.structs import replace

from model_node.language.ordering import closure
from model_node.simulation.checked_setup import CheckedSetup
from model_node.world.seat import Seat
from model_node.world.slots import as_actuator
from model_node.world.world import World
from sage_core.agent_messages import SeatSpec
from sage_core.expressions.tree import Node
from sage_core.journal import Layout, SeatLayout, VariableInfo
from sage_core.variable_names import title_of

# Beyond this an engine's inputs are listed as whole vectors, and once for each that it writes.
_MOST_CAUSES = 50


def seat_spec(checked: CheckedSetup, seat: Seat, everything: bool) -> SeatSpec:
    """With `everything`, slots are named even before their variables appear."""
    own, slots = checked.agents[seat.number], seat.slots
    teaches = own.teaches
    learners = tuple(agent.name for agent in checked.agents if not agent.teaches)
    return SeatSpec(
        seat.name,
        checked.dt,
        checked.experiment.clock.mode,
        slots.shown_sensors(everything),
        slots.shown_actuators(everything),
        slots.images[0].shape if slots.is_one_image else None,
        checked.facts[seat.number],
        (teaches.students or learners) if teaches else (),
        teaches.may if teaches else (),
        tuple(slots.images),
        slots.native.data if slots.native else None,
        own.chunks.rule(checked.dt) if own.chunks else None,
        own.is_told_age,
    )


def describe_layout(checked: CheckedSetup, world: World, tick: int, time: float) -> Layout:
    laws = world.laws
    inner = {n: law.rule.reads() for n, law in laws.variables.items() if law.rule and n[0] == "_"}

    def causes(tree: Node | None) -> tuple[str, ...]:
        read = closure(tree.reads() if tree else (), inner)
        return tuple(sorted((read & laws.index.keys()) - inner.keys(), key=laws.index.__getitem__))

    def info(name: str) -> VariableInfo:
        law = laws.variables[name]
        kind = "manipulable" if law.manipulable else "value" if law.kind == "outcome" else law.kind
        read = engine_reads if name in laws.engine_writes else causes(law.rule)
        if read is engine_reads and is_large and name.endswith("]") and not name.endswith("[0]"):
            read = ()
        return VariableInfo(name, kind, law.range, law.unit, read, name in engine_owned)

    engine_reads, engine_owned = tuple(laws.engine_reads), laws.engine_owned
    if is_large := len(engine_reads) > _MOST_CAUSES:
        engine_reads = tuple(dict.fromkeys(map(title_of, engine_reads)))
    seats = tuple(
        SeatLayout(
            replace(seat_spec(checked, seat, True), spaces=None),
            tuple(n for n in seat.slots.sensor_names if n and n not in seat.visible),
            causes(laws.rewards[seat.number]),
            laws.meters[seat.number].spent if seat.number in laws.meters else None,
            checked.agents[seat.number].role,
            checked.agents[seat.number].external,
            checked.agents[seat.number].is_privileged,
        )
        for seat in world.seats
    )
    return Layout(
        tick,
        time,
        laws.task.name,
        checked.dt,
        tuple(map(info, laws.public_index)),
        tuple(map(as_actuator, laws.manipulables)),
        seats,
        causes(laws.terminate),
        tuple(sorted(world.locked)),
        tuple(sorted(world.inverted)),
        laws.task.scene.plain() if laws.task.scene else None,
        laws.task.description,
    )
