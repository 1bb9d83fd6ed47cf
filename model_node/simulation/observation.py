"""What a seat is shown of the world, in the form of its observation space."""

from typing import Any

import numpy as np

from model_node.engines.interface import NativeEngine
from model_node.simulation.simulation import Simulation
from model_node.world.seat import Seat
from sage_core.errors import RunError
from sage_core.native_spaces import replaced
from sage_core.packing import pack, pack_list
from sage_core.seat_env import joined


def observe(simulation: Simulation, seat: Seat) -> Any:
    """A copy, except that an untouched part of a user's environment's observation is its own."""
    if seat.slots.native:
        return _native_observation(native_engine(simulation), seat, with_images=True)
    if not seat.images:
        return np.array(seat.sensed)
    return joined(seat.sensed, image_copies(seat), seat.slots.is_one_image)


def image_copies(seat: Seat) -> dict[str, np.ndarray]:
    return {slot.name: np.array(seat.images[slot.name], slot.dtype) for slot in seat.slots.images}


def own_info(simulation: Simulation, seat: Seat) -> dict[str, Any]:
    """The environment's `info`, as far as the experiment lets agents have it."""
    if not seat.slots.native:
        return {}
    info, allowed = native_engine(simulation).info, simulation.checked.experiment.info
    return info if allowed is None else {key: info[key] for key in info if key in allowed}


def packed_observation(simulation: Simulation, seat: Seat) -> bytes:
    """The observation, `info` and action masks. An image that is sent apart is None here."""
    engine = native_engine(simulation)
    observation = _native_observation(engine, seat, with_images=False)
    try:
        parts = pack(observation), pack(own_info(simulation, seat), or_text=True)
        return pack_list([*parts, pack(engine.action_masks())])
    except TypeError as error:
        raise RunError(f"the environment's observation must be plain data: {error}") from None


def native_engine(simulation: Simulation) -> NativeEngine:
    engine = simulation.world.engine
    assert engine and engine.native
    return engine.native


def _native_observation(engine: NativeEngine, seat: Seat, with_images: bool) -> Any:
    """The environment's own, with a new part for each that an intervention has changed."""
    observation, parts = engine.observation, engine.spaces.observation
    if seat.sensed != engine.numbers:
        pairs = zip(parts.divided(seat.sensed), parts.divided(engine.numbers), strict=True)
        for (part, sensed), (_, true) in pairs:
            if sensed != true:
                leaf = part.like(part.of(observation), sensed)
                observation = replaced(observation, part.path, leaf)
    for part in parts.arrays:
        image, leaf = seat.images[part.name], part.of(observation)
        is_changed = image is not engine.images[part.name]
        is_alike = type(leaf) is np.ndarray and leaf.dtype == image.dtype
        if is_changed or (is_alike and leaf.shape == image.shape and not with_images):
            observation = replaced(observation, part.path, image.copy() if with_images else None)
    return observation
