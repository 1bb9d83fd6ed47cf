"""Give each library task a Gymnasium id, such as `sage_sim/CartPole-v0`."""

import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_SPELLINGS = {"cartpole": "CartPole"}


def gymnasium_id(task: str) -> str:
    words = re.findall(r"[^\W_]+", task)
    return f"sage_sim/{_SPELLINGS.get(task) or ''.join(map(str.capitalize, words))}-v0"


def register() -> None:
    """Now if Gymnasium is loaded, and otherwise as soon as it is.

    Loading it takes a quarter of a second, which the nodes that never use it should not pay.
    """
    if "gymnasium" in sys.modules:
        _register_now()
    elif _AfterGymnasium not in sys.meta_path:
        sys.meta_path.insert(0, _AfterGymnasium)


def make_registered(library_task: str, **params: Any) -> Any:
    """The entry point of every id: Gymnasium passes only keywords, and `make` takes a position."""
    from sage_sim import make

    return make(library_task, **params)


# From this, Gymnasium offers the modes that it builds on ours: "human" and "rgb_array_list".
vars(make_registered)["metadata"] = {"render_modes": ["rgb_array"]}


def _register_now() -> None:
    import gymnasium

    from model_node.loading.tasks import GYMNASIUM, library_tasks

    for task in library_tasks():
        if task != GYMNASIUM and gymnasium_id(task) not in gymnasium.registry:
            entry_point = f"{__name__}:{make_registered.__name__}"
            gymnasium.register(gymnasium_id(task), entry_point, kwargs={"library_task": task})


class _AfterGymnasium:
    """An import finder that finds Gymnasium as usual, and registers once its code has run."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "gymnasium":
            return None
        specs = (each.find_spec(name, path, target) for each in sys.meta_path if each is not cls)
        spec = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        loader: Any = spec.loader
        run = loader.exec_module

        def run_and_register(module: ModuleType) -> None:
            del loader.exec_module
            run(module)
            if cls in sys.meta_path:
                sys.meta_path.remove(cls)
            _register_now()

        loader.exec_module = run_and_register
        return spec
