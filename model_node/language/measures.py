"""Measures, written out as laws that keep a running figure through an episode."""

from collections.abc import Sequence

from model_node.language.laws import Law, Laws
from sage_core.episode_rows import check_measure_name
from sage_core.errors import under
from sage_core.expressions.checker import Scope, check
from sage_core.expressions.tree import Node, binary, choose, constant, name

_COUNT = "_measured_ticks"
_ZERO, _ONE = constant(0), constant(1)


def add_measures(laws: Laws) -> None:
    if laws.task.measures:
        count = binary(name(_COUNT), "+", _ONE)
        laws.variables[_COUNT] = Law(_COUNT, "outcome", ("measures",), _ZERO, count)
    for title, measure in laws.task.measures.items():
        variable, path = f"_measure_{title}", ("measures", title)
        with under(*path):
            check_measure_name(title)
        with under(*path, measure.reduction):
            rule = check(measure.formula, Scope(laws.task.name, laws.groups, variable))
        if measure.reduction in ("sum", "mean"):
            rule = binary(name(variable), "+", rule)
        elif measure.reduction != "last":
            extreme = Node(measure.reduction, (name(variable), rule))
            rule = choose(binary(name(_COUNT), "==", _ONE), rule, extreme)
        laws.variables[variable] = Law(variable, "outcome", path, _ZERO, rule)


def measured(laws: Laws, state: Sequence[float]) -> dict[str, float]:
    """The episode's measures so far. Before its first tick there are none."""
    ticks = state[laws.index[_COUNT]] if laws.task.measures else 0
    if not ticks:
        return {}
    return {
        title: state[laws.index[f"_measure_{title}"]] / (ticks if each.reduction == "mean" else 1)
        for title, each in laws.task.measures.items()
    }
