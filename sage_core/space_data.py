"""Gymnasium's spaces as plain data, and back, so that an agent elsewhere gets equal ones."""

import importlib.util
from typing import Any

import numpy as np
from gymnasium import spaces

_MISSION = "minigrid.core.mission"


class OtherSpace(spaces.Space[Any]):
    """A stand-in for a space of the environment's own class, whose code is not sent."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def contains(self, x: Any) -> bool:
        return True

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        raise NotImplementedError(f"a {self.name} can be sampled only in the environment's process")

    def __eq__(self, other: object) -> bool:
        return self.name == (other.name if isinstance(other, OtherSpace) else type(other).__name__)

    def __repr__(self) -> str:
        return self.name


def space_as_data(space: spaces.Space[Any]) -> dict[str, Any]:
    """Its class under "space", with its constructor's arguments."""
    if isinstance(space, spaces.Box):
        ends = {"low": _compact(space.low), "high": _compact(space.high)}
        return {"space": "Box", **ends, "shape": space.shape, "dtype": str(space.dtype)}
    if isinstance(space, spaces.Discrete):
        return {"space": "Discrete", "n": int(space.n), "start": int(space.start)} | _dtype(space)
    if isinstance(space, spaces.MultiDiscrete):
        return {"space": "MultiDiscrete", "nvec": space.nvec, "start": space.start} | _dtype(space)
    if isinstance(space, spaces.MultiBinary):
        return {"space": "MultiBinary", "n": space.n}
    if isinstance(space, spaces.Text):
        lengths = {"max_length": space.max_length, "min_length": space.min_length}
        return {"space": "Text", **lengths, "charset": space.characters}
    if isinstance(space, spaces.Dict):
        return {"space": "Dict", "spaces": [(key, space_as_data(space[key])) for key in space]}
    if isinstance(space, spaces.Tuple | spaces.OneOf):
        kind = "Tuple" if isinstance(space, spaces.Tuple) else "OneOf"
        return {"space": kind, "spaces": [space_as_data(inner) for inner in space.spaces]}
    if isinstance(space, spaces.Sequence):
        return {"space": "Sequence", "of": space_as_data(space.feature_space), "stack": space.stack}
    if isinstance(space, spaces.Graph):
        edges = None if space.edge_space is None else space_as_data(space.edge_space)
        return {"space": "Graph", "nodes": space_as_data(space.node_space), "edges": edges}
    if type(space).__module__ == _MISSION and (mission := _mission_as_data(space)):
        return {"space": "Mission"} | mission
    name = space.name if isinstance(space, OtherSpace) else type(space).__name__
    return {"space": "Other", "name": name}


def space_from_data(data: dict[str, Any]) -> spaces.Space[Any]:
    kind, keys = data["space"], {key: data[key] for key in data if key != "space"}
    if kind == "Box":
        ends = (np.broadcast_to(keys[end], keys["shape"]).copy() for end in ("low", "high"))
        return spaces.Box(next(ends), next(ends), keys["shape"], keys["dtype"])
    if kind in ("Discrete", "MultiDiscrete", "MultiBinary", "Text"):
        return getattr(spaces, kind)(**keys)  # type: ignore[no-any-return]
    if kind == "Dict":
        return spaces.Dict([(key, space_from_data(inner)) for key, inner in keys["spaces"]])
    if kind in ("Tuple", "OneOf"):
        return getattr(spaces, kind)([*map(space_from_data, keys["spaces"])])  # type: ignore[no-any-return]
    if kind == "Sequence":
        return spaces.Sequence(space_from_data(keys["of"]), stack=keys["stack"])
    if kind == "Graph":
        nodes: Any = space_from_data(keys["nodes"])
        return spaces.Graph(nodes, keys["edges"] and space_from_data(keys["edges"]))
    if kind == "Mission" and importlib.util.find_spec("minigrid"):
        mission = importlib.import_module(_MISSION).MissionSpace(lambda: "")
        mission.mission_func, mission.ordered_placeholders = keys["template"].format, keys["words"]
        return mission  # type: ignore[no-any-return]
    return OtherSpace(keys.get("name", "MissionSpace"))


def _compact(end: np.ndarray) -> np.ndarray:
    """An image's bound is one number, and not a million."""
    return np.asarray(end.flat[0]) if end.size and (end == end.flat[0]).all() else end


def _dtype(space: spaces.Space[Any]) -> dict[str, str]:
    return {} if space.dtype == np.int64 else {"dtype": str(space.dtype)}


def _mission_as_data(space: Any) -> dict[str, Any] | None:
    """MiniGrid's space holds a function that puts words into a sentence. None if it does more."""
    words = space.ordered_placeholders
    try:
        template = space.mission_func(*(f"{{{place}}}" for place in range(len(words or ()))))
        first = [each[0] for each in words or ()]
        fits = template.format(*first) == space.mission_func(*first)
    except (LookupError, ValueError):
        return None
    return {"template": template, "words": words} if fits else None
