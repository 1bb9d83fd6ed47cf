"""A checked expression. Every value in it is a float64, and every name is a scalar."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class Node(NamedTuple):
    """One operation of an expression, with its operands.

    `op` says what `value` and `args` mean.

    number, name      `value` is the float, or the name
    chain, compare    `value` has the operator between each pair of `args`
    **, neg, not, and, or
    if                `args` are the condition and the two results
    pick              `args` are an index, then the elements that it picks from
    draw              `value` is (distribution, name of its stream)
    anything else     a function of `args`
    """

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed(node.args)

    def reads(self) -> list[str]:
        """The names in it, in order of appearance."""
        return list(dict.fromkeys(node.value for node in self.walk() if node.op == "name"))


def constant(value: float) -> Node:
    return Node("number", value=float(value))


def name(text: str) -> Node:
    return Node("name", value=text)


def binary(left: Node, operator: str, right: Node) -> Node:
    kind = "chain" if operator in ("+", "-", "*", "/", "//", "%") else "compare"
    return Node(kind, (left, right), (operator,))


def choose(condition: Node, then: Node, otherwise: Node) -> Node:
    return Node("if", (condition, then, otherwise))
