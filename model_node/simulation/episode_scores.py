"""What an episode was worth, however it ended."""

from contextlib import suppress

from model_node.world.world import NEVER, World
from sage_core.errors import RunError

# For a task with no `max_steps`, which may never end by itself.
_LONGEST_PLAY_OUT = 10_000


def played_out_scores(world: World, resets_actuators: bool) -> list[float]:
    """Each seat's return if the episode ran to its end with no further action.

    An agent could have earned that by doing nothing, so it gains nothing by giving an episode up.
    The world stays as it is, but its engine must be reset afterwards.
    """
    so_far = [seat.score for seat in world.seats]
    if not world.laws.can_end:
        return so_far
    rest, _ = world.copy(world.engines)
    rest.last_step, world.passed = NEVER, ()
    give_up = rest.step + _LONGEST_PLAY_OUT if rest.max_steps == NEVER else NEVER
    with suppress(RunError):
        while rest.step < give_up:
            if rest.tick():
                return [seat.score for seat in rest.seats]
            if resets_actuators:
                rest.reset_actuators()
    return [min(score, seat.score) for score, seat in zip(so_far, rest.seats, strict=True)]
