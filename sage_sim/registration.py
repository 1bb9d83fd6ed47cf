"""Give each library task a Gymnasium id, such as `sage_sim/CartPole-v0`."""

import re
import sys
from pathlib import Path
from typing import Any

_SPELLINGS = {"cartpole": "CartPole"}
# They make no environment, and Gymnasium with numpy would be a third of their start-up.
_COMMANDS_WITHOUT_A_WORLD = ("controller", "inject", "view")


def gymnasium_id(task: str) -> str:
    words = re.findall(r"[^\W_]+", task)
    return f"sage_sim/{_SPELLINGS.get(task) or ''.join(map(str.capitalize, words))}-v0"


def register() -> None:
    import gymnasium

    from model_node.loading.library import library_tasks

    for task in library_tasks():
        if gymnasium_id(task) not in gymnasium.registry:
            entry_point = f"{__name__}:{make_registered.__name__}"
            gymnasium.register(gymnasium_id(task), entry_point, kwargs={"library_task": task})


def is_needed() -> bool:
    """False only if this process is one of our own commands that makes no environment."""
    is_ours = sys.orig_argv[1:3] == ["-m", "sage_sim"] or Path(sys.argv[0]).name == "sage-sim"
    return not (is_ours and "".join(sys.argv[1:2]) in _COMMANDS_WITHOUT_A_WORLD)


def make_registered(library_task: str, **params: Any) -> Any:
    """The entry point of every id: Gymnasium passes only keywords, and `make` takes a position."""
    from sage_sim import make

    return make(library_task, **params)


# From this, Gymnasium offers the modes that it builds on ours: "human" and "rgb_array_list".
vars(make_registered)["metadata"] = {"render_modes": ["rgb_array"]}
