"""What is computed at an episode's start and in a tick, in order. Every target follows it."""

from collections.abc import Iterable

from model_node.language.laws import Laws
from model_node.language.ordering import closure


class TickOrder:
    """The order in which the laws are computed.

    `sensed` are the variables in sensor slots.

    At the start: `begun`, each by its tree in `starts`. In a tick: `values`; the next of `moved`,
    all at once; dynamics noise on `disturbed`; `afresh` on the new state; the reward and the ends.
    """

    def __init__(self, laws: Laws, sensed: Iterable[str | None]) -> None:
        variables = laws.variables
        seen = [name for name in sensed if name is not None and name in variables]
        self.rules = {name: law.rule for name, law in variables.items() if law.rule}

        self.starts = {n: variables[n].init or self.rules[n] for n in laws.start_order}
        self.start_reads = {name: tree.reads() for name, tree in self.starts.items()}
        self.stored_at_start = [name for name in self.starts if variables[name].kind != "value"]
        needed = closure([*self.stored_at_start, *seen], self.start_reads)
        self.begun = [name for name in self.starts if name in needed]

        self.values = [name for name in laws.computed_order if variables[name].kind == "value"]
        self.moved = [name for name in self.rules if variables[name].kind == "state"]
        self.disturbed = [
            name
            for name, law in variables.items()
            if law.kind == "state" and not name.startswith("_") and name not in laws.engine_owned
        ]
        outcomes = [name for name in laws.computed_order if variables[name].kind == "outcome"]
        judged = [*laws.rewards, laws.terminate, laws.truncate]
        read = [name for tree in judged for name in tree.reads()]
        reads = {name: self.rules[name].reads() for name in laws.computed_order}
        needed = closure([*outcomes, *seen, *read], reads)
        self.afresh = [name for name in laws.computed_order if name in needed]

        driven = [name for name in variables if name in laws.engine_writes]
        changed = [*self.moved, *driven, *outcomes]
        actuators = [law.name for law in laws.manipulables]
        self.checked = [*self.values, *changed]
        self.stored = list(dict.fromkeys([*actuators, *changed, *self.disturbed]))
