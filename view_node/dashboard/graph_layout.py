"""The causal graph, laid out in layers from the actions down to the reward."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import Any

from sage_core.journal import Layout, VariableInfo
from sage_core.variable_names import title_of
from view_node import causal_graph
from view_node.causal_graph import REWARD, TERMINATE
from view_node.dashboard.variable_groups import is_physics

MAX_NODES = 48
MAX_EDGES = 200
_MOST_PHYSICS_NODES = 8
_PHYSICS = "(physics)"
_SWEEPS = 6
# In pixels. No row is much wider than a phone's screen.
_NODE_PADDING, _LETTER, _GAP, _PITCH = 20, 6.8, 10, 44
_ROW_WIDTH, _BEND_WIDTH = 360, 6
_LONGEST_LABEL = 18

Causes = dict[str, list[str]]
Edge = tuple[str, str]


def lay_out(layout: Layout, first: Layout) -> dict[str, Any]:
    """Nodes and edges with their places in pixels. What `first` lacked is marked as new.

    A vector is one node, and so is a robot's physics. Of a large task, the nodes nearest the
    reward and the senses are kept.
    """
    physics = _physics(layout)
    everything, original = _causes(layout, physics), _causes(first, physics)
    sensed = [title_of(s.name) for seat in layout.seats for s in seat.spec.sensors]
    acted = [title_of(actuator.name) for actuator in layout.actuators]
    new = [name for name in everything if name not in original]
    causes = _nearest(everything, [REWARD, TERMINATE, *new[:12], *acted[:12], *sensed])
    edges = [(cause, name) for name in causes for cause in causes[name]][:MAX_EDGES]
    members: dict[str, list[VariableInfo]] = defaultdict(list)
    for variable in layout.variables:
        title = title_of(variable.name)
        members[_PHYSICS if title in physics else title].append(variable)
    kinds = {name: members[name][0].kind if members[name] else "outcome" for name in causes}
    labels = {name: _label(name, len(members[name])) for name in causes}
    widths = {name: _NODE_PADDING + _LETTER * len(label) for name, label in labels.items()}

    turned = _closing_loops(sorted(causes, key=lambda name: kinds[name] != "manipulable"), edges)
    downwards = {edge: (edge[1], edge[0]) if edge in turned else edge for edge in edges}
    depth = _wrapped(_depths(list(causes), list(downwards.values())), downwards.values(), widths)
    # Edges into one node share their bends, so that many of them need little room.
    routes = {
        edge: [top, *((edge[1], row) for row in range(depth[top] + 1, depth[bottom])), bottom]
        for edge, (top, bottom) in downwards.items()
    }
    places = _places(depth, routes, widths)
    hidden = {title_of(name) for seat in layout.seats for name in seat.hidden}
    return {
        "left_out": len(everything) - len(causes),
        "nodes": [
            {
                "name": name,
                "label": labels[name],
                "lane": members[name][0].name if members[name] else name,
                "kind": kinds[name],
                "sensed": name in sensed and name not in hidden,
                "new": name not in original,
                "at": places[name],
                "width": widths[name],
            }
            for name in causes
        ],
        "edges": [
            {
                "from": edge[0],
                "to": edge[1],
                "new": edge[0] not in original.get(edge[1], ()),
                "through": [places[stop] for stop in (route[::-1] if edge in turned else route)],
            }
            for edge, route in routes.items()
        ],
    }


def _physics(layout: Layout) -> set[str]:
    """The physical parameters, if there are so many that they would crowd out all else."""
    names = {title_of(each.name) for each in layout.variables if is_physics(each)}
    return names if len(names) > _MOST_PHYSICS_NODES else set()


def _causes(layout: Layout, physics: set[str]) -> Causes:
    """Without the arrows from a variable to itself."""

    def node(name: str) -> str:
        return _PHYSICS if name in physics else name

    read_by_each = causal_graph.causes(layout).items()
    graph = {node(name): list(dict.fromkeys(map(node, read))) for name, read in read_by_each}
    return {name: [c for c in read if c != name and c in graph] for name, read in graph.items()}


def _label(name: str, size: int) -> str:
    name = "end" if name == TERMINATE else name.strip("()")
    short = name if len(name) <= _LONGEST_LABEL else f"{name[:9]}…{name[-8:]}"
    return f"{short}[{size}]" if size > 1 else short


def _nearest(causes: Causes, seeds: list[str]) -> Causes:
    queue = [name for name in dict.fromkeys(seeds) if name in causes][: MAX_NODES // 2]
    for name in queue:
        queue += [cause for cause in causes[name] if cause not in queue][: MAX_NODES - len(queue)]
    kept = set(list(dict.fromkeys([*queue, *causes]))[:MAX_NODES])
    return {name: [c for c in causes[name] if c in kept] for name in causes if name in kept}


def _closing_loops(names: list[str], edges: list[Edge]) -> set[Edge]:
    """Edges that point back up a depth-first walk from the actions: without them, no loop."""
    closing: set[Edge] = set()
    seen: set[str] = set()

    def walk(name: str, path: tuple[str, ...]) -> None:
        seen.add(name)
        for edge in (edge for edge in edges if edge[0] == name):
            if edge[1] in path:
                closing.add(edge)
            elif edge[1] not in seen:
                walk(edge[1], (*path, edge[1]))

    for name in names:
        if name not in seen:
            walk(name, (name,))
    return closing


def _depths(names: list[str], edges: list[Edge]) -> dict[str, int]:
    """Each node lies below its causes, and one with none lies just above its first effect."""
    above = {name: [top for top, bottom in edges if bottom == name] for name in names}
    depth: dict[str, int] = {}
    for name in TopologicalSorter(above).static_order():
        depth[name] = max((depth[top] + 1 for top in above[name]), default=0)
    last = max(depth.values(), default=0)
    loose = 0
    for name in names:
        below = [depth[bottom] for top, bottom in edges if top == name]
        if name in (REWARD, TERMINATE):
            depth[name] = last
        elif below and not above[name]:
            depth[name] = min(below) - 1
        elif not above[name]:
            depth[name], loose = loose % max(last + 1, len(names) // 5), loose + 1
    return depth


def _wrapped(
    depth: dict[str, int], edges: Collection[Edge], widths: dict[str, float]
) -> dict[str, int]:
    """Each layer, broken into as many rows as it needs."""
    rows: dict[str, int] = {}
    row = -1
    for layer in sorted(set(depth.values())):
        passing = {bottom for top, bottom in edges if depth[top] <= layer <= depth[bottom]}
        room = max(_ROW_WIDTH - _BEND_WIDTH * len(passing), _ROW_WIDTH * 0.7)
        row, used = row + 1, 0.0
        for name in (name for name in depth if depth[name] == layer):
            if used and used + widths[name] > room:
                row, used = row + 1, 0.0
            rows[name] = row
            used += widths[name] + _GAP
    return rows


def _places(
    depth: dict[str, int], routes: dict[Edge, list[Any]], widths: dict[str, float]
) -> dict[Hashable, tuple[float, float]]:
    """Order each row by its neighbours' mean position, which untangles most crossings."""
    rows: dict[int, list[Any]] = defaultdict(list)
    neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
    for name, row in depth.items():
        rows[row].append(name)
    for route in routes.values():
        for bend in route[1:-1]:
            if bend not in rows[bend[1]]:
                rows[bend[1]].append(bend)
        for upper, lower in pairwise(route):
            neighbours[upper].append(lower)
            neighbours[lower].append(upper)
    across: dict[Hashable, float] = defaultdict(float)
    for sweep in range(_SWEEPS):
        for row in sorted(rows, reverse=sweep % 2 == 1):
            wanted = {s: fmean(across[n] for n in neighbours[s] or [s]) for s in rows[row]}
            rows[row].sort(key=wanted.__getitem__)
            spans = [widths[stop] + _GAP if stop in widths else _BEND_WIDTH for stop in rows[row]]
            left = -sum(spans) / 2
            for stop, span in zip(rows[row], spans, strict=True):
                across[stop], left = left + span / 2, left + span
    return {stop: (across[stop], row * _PITCH) for row in rows for stop in rows[row]}
