"""Try the next tick on a copy of the world, to see whether a change leaves it a value."""

from collections.abc import Sequence
from typing import Any

from model_node.engines.interface import Engine
from model_node.interventions.base import Intervention
from model_node.world.world import Change, World
from sage_core.errors import ConfigError, RunError


class _Unknown(Exception):
    """Only the engine itself knows how an episode begins."""


class _HeldEngine(Engine):
    """A stand-in that keeps its variables as they are, since a real step cannot be taken back."""

    world: World

    def reset(self, seed: int, /, *values: Any) -> Sequence[Any]:
        raise _Unknown

    def step(self, /, *values: Any) -> Sequence[Any]:
        world, laws = self.world, self.world.laws
        held: list[Any] = []
        for name in laws.seated.engine_writes:
            scalars = laws.groups.get(name, (name,))
            numbers = [world.state[laws.index[scalar]] for scalar in scalars]
            held.append(numbers[0] if scalars == (name,) else numbers or world.images.get(name))
        return held


def failure_under(
    world: World, changes: Sequence[Change], new: Intervention | None = None
) -> str | None:
    """Why the next tick would fail with just these in force, if it would. `new` fires now."""
    held = _HeldEngine()
    trial, (changes, new) = world.copy(dict.fromkeys(world.engines, held), changes, new)
    held.world = trial
    try:
        trial.apply(changes)
        if new:
            new.advance(trial, 0.0 if new.entry.ramp else 1.0)
        if not trial.running:
            trial.begin(trial.episode + 1, {})
            trial.sense()
        trial.tick()
    except (ConfigError, RunError) as error:
        if isinstance(error.__cause__, _Unknown):
            return None
        return str(error)
    return None
