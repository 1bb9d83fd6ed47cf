"""Goals and energy, written out as ordinary variables so that laws, scenes and plots see them."""

from functools import reduce

from model_node.language.laws import EnergyMeter, Law, Laws
from sage_core.errors import ConfigError, KeyPath, suggestion, under
from sage_core.expressions.checker import Scope, check
from sage_core.expressions.tree import Node, binary, choose, constant, name
from sage_core.schema.task import Energy

# Sums of dt, or of costs, miss a round number by a rounding error.
_SLACK = 1e-9
_ZERO, _ONE = constant(0), constant(1)


def declare_resources(laws: Laws) -> None:
    """Reserve their names first, because the task's own expressions may read them."""
    names: dict[str, KeyPath] = {f"goal_{goal}": ("goals", goal) for goal in laws.task.goals}
    for seat, energy, suffix in _metered(laws):
        names[f"energy_spent{suffix}"] = ("seats", seat, "energy")
        if energy.budget:
            names[f"energy{suffix}"] = ("seats", seat, "energy")
    for variable, path in names.items():
        if variable in laws.groups:
            cause = f'this makes a variable "{variable}", and the task already has one'
            raise ConfigError(cause, path, on_key=True)
        laws.groups[variable] = (variable,)


def add_goals(laws: Laws) -> None:
    payments = []
    for title, goal in laws.task.goals.items():
        reached, before, path = f"goal_{title}", f"_goal_{title}", ("goals", title)
        with under(*path, "when"):
            conditions = [check(goal.when, Scope(laws.task.name, laws.groups, reached))]
        for earlier in goal.after:
            if earlier not in laws.task.goals or earlier == title:
                hint = suggestion(earlier, laws.task.goals.keys() - {title}, "The others are")
                raise ConfigError(
                    f'there is no other goal "{earlier}"', (*path, "after"), earlier, hint
                )
            conditions.append(name(f"goal_{earlier}"))
        if goal.deadline is not None:
            conditions.append(binary(name("time"), "<=", constant(goal.deadline + _SLACK)))
        rule = choose(Node("and", tuple(conditions)), _ONE, name(reached))
        _add(laws, Law(reached, "outcome", path, _ZERO, rule, range=(0, 1)))
        _add(laws, Law(before, "state", path, _ZERO, name(reached)))
        laws.goals[title] = reached
        if goal.weight:
            gained = binary(name(reached), "-", name(before))
            payments.append(binary(constant(goal.weight), "*", gained))
    for seat, reward in enumerate(laws.rewards):
        if payments and seat not in laws.seated.teachers:
            laws.rewards[seat] = Node("sum", (reward, *payments))


def add_energy(laws: Laws) -> None:
    exhausted = []
    for seat, energy, suffix in _metered(laws):
        path = ("seats", seat, "energy")
        due, cost, paid = (f"_{part}{suffix}" for part in ("due", "cost", "paid"))
        spent = f"energy_spent{suffix}"
        with under(*path, "action"):
            acting = check(energy.action, Scope(laws.task.name, laws.groups, cost))
        with under(*path, "sensing"):
            sensing = {s: c for each, c in energy.sensing.items() for s in laws.scalars([each])}
        _add(laws, Law(due, "state", path, _ZERO, _ZERO))
        _add(laws, Law(cost, "value", path, rule=binary(name(due), "+", acting)))
        _add(laws, Law(paid, "state", path, _ZERO, name(cost)))
        _add(laws, Law(spent, "state", path, _ZERO, binary(name(spent), "+", name(cost))))
        if energy.penalty:
            penalty = binary(constant(energy.penalty), "*", name(paid))
            laws.rewards[seat] = binary(laws.rewards[seat], "-", penalty)
        limit = energy.budget * (1 - _SLACK) if energy.budget else None
        if energy.budget and limit:
            empty = binary(name(spent), ">=", constant(limit))
            left = choose(empty, _ZERO, binary(constant(energy.budget), "-", name(spent)))
            span, seen = (0.0, energy.budget), energy.observable
            _add(
                laws, Law(f"energy{suffix}", "value", path, rule=left, range=span, observable=seen)
            )
            exhausted += [empty] if energy.when_empty == "terminate" else []
        locks_at = limit if energy.when_empty == "lock" else None
        laws.meters[seat] = EnergyMeter(due, spent, energy.thinking, sensing, locks_at)
    laws.terminate = reduce(lambda a, b: Node("or", (a, b)), exhausted, laws.terminate)


def _metered(laws: Laws) -> list[tuple[int, Energy, str]]:
    """Each seat that has energy, and its variables' suffix: with several, the seat's number."""
    seats = [(seat, part.energy) for seat, part in enumerate(laws.seated.parts) if part.energy]
    return [(seat, energy, f"_{seat}" if len(seats) > 1 else "") for seat, energy in seats]


def _add(laws: Laws, law: Law) -> None:
    laws.variables[law.name] = law
