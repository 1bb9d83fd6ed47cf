"""Check what the caller gives for many worlds: values by name, seeds, masks and actions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from model_node.interventions.settings import settable
from model_node.language.laws import Laws, why_too_low
from model_node.vector.code import Mask
from sage_core.agent_messages import Actuator
from sage_core.errors import InputError, in_words
from sage_core.seat_env import unreadable_action

Values = dict[str, NDArray[np.float64]]


def is_count(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and bool(value >= 0)


def autoreset_mode(given: Any) -> AutoresetMode:
    try:
        return AutoresetMode(given)
    except ValueError:
        known = in_words((mode.value for mode in AutoresetMode), joiner="or")
        raise InputError(f"autoreset_mode is {known}, not {given!r}") from None


def values_by_world(laws: Laws, given: Mapping[str, Any], count: int, shared: bool) -> Values:
    """Each scalar's value in each world. With `shared`, one value may stand for all worlds."""
    if not isinstance(given, Mapping):
        raise InputError(f"values are given by name, as a dict, not as {type(given).__name__}")
    values: Values = {}
    for name, value in given.items():
        scalars = list(settable(laws, {str(name): np.inf}))
        own = () if scalars == [name] else (len(scalars),)
        try:
            array = np.asarray(value, np.float64)
        except (TypeError, ValueError):
            raise InputError(f'"{name}" takes numbers, not {str(value)[:60]}') from None
        if array.shape != (count, *own) and not (shared and array.shape in ((), own)):
            wanted = f"one value for each of {count} worlds, in the shape {(count, *own)}"
            raise InputError(f'"{name}" needs {wanted}, and has the shape {array.shape}')
        table = np.broadcast_to(array, (count, *own)).reshape(count, -1)
        finite = np.isfinite(table).all(axis=1)
        if not finite.all():
            raise InputError(f'"{name}" is not finite in world {finite.argmin()}')
        for scalar, column in zip(scalars, table.T, strict=True):
            if cause := why_too_low(scalar, column.min(), laws.variables[scalar].least):
                raise InputError(f"{cause}, in world {column.argmin()}")
        values |= dict(zip(scalars, table.T.copy(), strict=True))
    return values


def seeds_by_world(seed: Any, count: int) -> list[int | None]:
    if seed is None:
        return [None] * count
    if is_count(seed):
        return [int(seed) + world for world in range(count)]
    seeds = list(seed) if isinstance(seed, list | tuple | range | np.ndarray) else [-1]
    if len(seeds) != count or not all(each is None or is_count(each) for each in seeds):
        wanted = f"a whole number from 0 up, or a list of {count} of them"
        raise InputError(f"seed is {wanted}, not {str(seed)[:60]}")
    return [None if each is None else int(each) for each in seeds]


def reset_mask(options: Mapping[str, Any], count: int, is_ready: bool) -> Mask:
    if "reset_mask" not in options:
        return np.ones(count, np.bool_)
    mask = np.array(options["reset_mask"])
    if mask.dtype != np.bool_ or mask.shape != (count,) or not mask.any():
        raise InputError(f"reset_mask needs {count} booleans, of which at least one is true")
    if not is_ready and not mask.all():
        raise ResetNeeded("reset every world before resetting only some")
    return mask


def action_table(actuators: Sequence[Actuator], actions: Any, count: int) -> NDArray[Any]:
    """One row a world. Only the shape is checked here: each world judges its own numbers."""
    names = [actuator.name for actuator in actuators]
    try:
        if isinstance(actions, Mapping):
            array = np.column_stack([np.reshape(actions[name], count) for name in names])
        else:
            array = np.asarray(actions)
    except (KeyError, ValueError):
        array = np.array(None)
    except (RuntimeError, TypeError) as error:
        raise unreadable_action(error) from error
    fits = array.shape[:1] == (count,) and array.size == count * max(1, len(names))
    if not fits or array.dtype.kind not in "biuf":
        wanted = f"{count} worlds need one number each for: {', '.join(names) or 'nothing'}"
        raise InputError(f"{wanted}. These actions do not fit: {str(actions)[:60]}")
    return array.reshape(count, -1)


def check_none_ended(ended: Mask) -> None:
    if ended.any():
        raise ResetNeeded(f"world {ended.argmax()} has ended, and autoreset is disabled")
