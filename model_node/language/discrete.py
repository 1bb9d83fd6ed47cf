"""Find the variables that the laws take for exact: the least noise would change their meaning."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from model_node.language.ordering import closure
from sage_core.expressions.tree import Node
from sage_core.expressions.tree import name as variable

if TYPE_CHECKING:
    from model_node.language.laws import Law, Laws

_YES_OR_NO = ("compare", "not")
_ROUNDING = ("floor", "ceil", "round")
_DECISIONS = (*_YES_OR_NO, *_ROUNDING, "sign", "draw")
_KEEP_WHOLE = ("and", "or", "neg", "abs", "min", "max", "sum", "clip")


def tested_exactly(laws: "Laws") -> set[str]:
    """Those whose least change would reach a discrete state, or a test that is made on a choice."""
    on_a_choice = [
        side
        for node in _nodes(laws)
        if node.op == "compare"
        for side in node.args
        if side.op == "name" and (law := laws.variables.get(side.value))
        if any(other.op == "number" and other.value in law.choices for other in node.args)
    ]
    return _tested(laws, [*on_a_choice, *map(variable, laws.discrete_states)])


def _tested(laws: "Laws", others: Iterable[Node] = ()) -> set[str]:
    """Those that decide a truth value, an equality or an index, with no rounding in between."""
    tested = [laws.terminate, laws.truncate, *others]
    for node in _nodes(laws):
        if node.op in ("if", "not", "pick"):
            tested.append(node.args[0])
        elif node.op in ("and", "or"):
            tested += node.args[:-1]
        elif node.op == "compare" and {"==", "!="} & set(node.value):
            tested += node.args
    passed_on = {n: list(_passed_on(law.rule)) for n, law in laws.variables.items() if law.rule}
    return closure([name for tree in tested for name in _passed_on(tree)], passed_on)


def discrete_states(laws: "Laws") -> set[str]:
    """Whole-numbered states that stand for yes or no, for a case, or for a count of events."""
    whole = _whole_variables(laws)
    counts = {name for name, law in laws.variables.items() if law.rule and _decides(law.rule, laws)}
    compared = {
        side.value
        for node in _nodes(laws)
        if node.op == "compare" and all(_is_whole(side, whole) for side in node.args)
        for side in node.args
        if side.op == "name"
    }
    flags = {name for name, law in laws.variables.items() if law.rule and _is_flag(law.rule)}
    flags |= {n for n, law in laws.variables.items() if law.range == (0, 1) and _moves(law.rule, n)}
    states = {name for name, law in laws.variables.items() if law.kind == "state"}
    return states & whole & (_tested(laws) | flags | (counts & compared))


def discrete_variables(laws: "Laws") -> set[str]:
    """Those that have no values in between: choices, and the whole numbers that come of decisions.

    A plain count of ticks is not among them.
    """
    found = {law.name for law in laws.manipulables if law.choices}
    found |= laws.discrete_states | laws.seated.engine_whole
    if native := laws.seated.native:
        parts = (*native.observation.numeric, *native.action.numeric)
        found |= {scalar for part in parts if part.is_whole for scalar in part.scalars}
    whole = [laws.variables[name] for name in _whole_variables(laws) & laws.variables.keys()]
    for law in whole:
        if any(node.op in _DECISIONS for tree in law.trees for node in tree.walk()):
            found.add(law.name)
    return closure(found, _readers(whole))


def _readers(laws: Iterable["Law"]) -> dict[str, list[str]]:
    """For each name, those of these laws that read it."""
    readers: dict[str, list[str]] = {}
    for law in laws:
        for tree in law.trees:
            for read in tree.reads():
                readers.setdefault(read, []).append(law.name)
    return readers


def _nodes(laws: "Laws") -> Iterator[Node]:
    return (node for tree in laws.trees for node in tree.walk())


def _results(node: Node) -> Iterable[Node]:
    return node.args[1:] if node.op in ("if", "pick") else node.args


def _passed_on(node: Node) -> Iterator[str]:
    """The names whose smallest change changes the result."""
    if node.op == "name":
        yield node.value
    elif node.op not in (*_YES_OR_NO, *_ROUNDING, "draw"):
        for result in _results(node):
            yield from _passed_on(result)


def _is_flag(node: Node) -> bool:
    if node.op in ("and", "or"):
        return any(map(_is_flag, node.args))
    if node.op == "if":
        return all(_is_flag(r) or (r.op == "number" and r.value in (0, 1)) for r in node.args[1:])
    return node.op in _YES_OR_NO or (node.op == "draw" and node.value[0] == "bernoulli")


def _moves(rule: Node | None, name: str) -> bool:
    return rule is not None and rule.op != "number" and rule != variable(name)


def _decides(rule: Node, laws: "Laws") -> bool:
    """Whether it holds a yes or a no, reads one, or latches as `max` does."""
    if any(node.op in ("min", "max", "clip") for node in rule.walk()):
        return not any(node.op in _ROUNDING for node in rule.walk())
    read = (laws.variables[name].rule for name in rule.reads() if name in laws.variables)
    return any(map(_is_flag, rule.walk())) or any(_is_flag(other) for other in read if other)


def _whole_variables(laws: "Laws") -> set[str]:
    whole, readers = {"tick", "episode"}, _readers(laws.variables.values())
    for name, law in laws.variables.items():
        given = law.manipulable.choices if law.manipulable else (law.constant,)
        if given and all(number % 1 == 0 for number in given) and name not in laws.engine_writes:
            whole.add(name)
    # Each is taken for whole until its own laws, or something that they read, show otherwise.
    doubted = list(laws.variables)
    while doubted:
        law = laws.variables[doubted.pop()]
        if law.name in whole and not all(_is_whole(tree, whole) for tree in law.trees):
            whole.remove(law.name)
            doubted += readers.get(law.name, ())
    return whole


def _is_whole(node: Node, whole: set[str]) -> bool:
    if node.op == "number":
        return bool(node.value % 1 == 0)
    if node.op == "name":
        return node.value in whole
    if node.op == "draw":
        return bool(node.value[0] == "bernoulli")
    if node.op in (*_YES_OR_NO, *_ROUNDING, "sign"):
        return node.op != "round" or len(node.args) == 1
    if node.op in ("if", "pick", *_KEEP_WHOLE) or (node.op == "chain" and "/" not in node.value):
        return all(_is_whole(result, whole) for result in _results(node))
    return False
