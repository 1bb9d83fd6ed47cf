"""Draw which variables move which, as text or as a picture."""

from pathlib import Path

from sage_core.journal import Layout
from sage_core.schema.scene import COLOURS
from sage_core.variable_names import title_of

REWARD, TERMINATE = "(reward)", "(terminate)"
MOST_DRAWN = 150
_MOST_CAUSES, _MOST_REPEATED = 30, 10
_FILLS = {"manipulable": "orange", "state": "sky", "value": "faint", "parameter": "white"}


def causes(layout: Layout) -> dict[str, list[str]]:
    """What each variable, the reward and the ending read. A vector is one node."""
    effects = [(variable.name, variable.causes) for variable in layout.variables]
    effects += [(REWARD, seat.reward_causes) for seat in layout.seats]
    effects += [(TERMINATE, layout.terminate_causes)] if layout.terminate_causes else []
    graph: dict[str, dict[str, None]] = {}
    for effect, read in effects:
        graph.setdefault(title_of(effect), {}).update(dict.fromkeys(map(title_of, read)))
    return {effect: list(read) for effect, read in graph.items()}


def as_text(layout: Layout) -> list[str]:
    graph = {effect: read for effect, read in causes(layout).items() if read}
    shown = list(graph)[:MOST_DRAWN]
    width = max(map(len, shown), default=0)
    lines = []
    first_to_read: dict[tuple[str, ...], str] = {}
    for effect in shown:
        read = graph[effect]
        first = first_to_read.setdefault(tuple(read), effect)
        if first != effect and len(read) > _MOST_REPEATED:
            words = f"the same as {first}"
        else:
            more = f" and {len(read) - _MOST_CAUSES} more" if len(read) > _MOST_CAUSES else ""
            words = ", ".join(read[:_MOST_CAUSES]) + more
        lines.append(f"{effect:<{width}} <- {words}")
    return lines + ([f"and {len(graph) - len(shown)} more"] if len(graph) > len(shown) else [])


def draw(layout: Layout, path: Path) -> None:
    """Causes on the left, effects on the right. Sensed variables have a heavy outline."""
    from matplotlib.figure import Figure  # slow to import, and the text form does not need it

    graph = causes(layout)
    kinds = {title_of(variable.name): variable.kind for variable in layout.variables}
    sensed = {
        title_of(sensor.name)
        for seat in layout.seats
        for sensor in seat.spec.sensors
        if sensor.name not in seat.hidden
    }
    columns = _columns(graph)
    tallest = max(map(len, columns))
    places = {
        name: (x, (len(column) - 1) / 2 - y + 0.25 * (x % 2))
        for x, column in enumerate(columns)
        for y, name in enumerate(column)
    }
    figure = Figure(
        figsize=(max(6, 1.7 * len(columns)), 1.4 + 0.75 * tallest), layout="constrained"
    )
    axes = figure.subplots()
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-tallest / 2 - 0.3, tallest / 2 + 0.3))
    axes.set_axis_off()
    boxes = {}
    for name, (x, y) in places.items():
        fill = COLOURS[_FILLS.get(kinds.get(name, ""), "yellow")]
        style = {"boxstyle": "round,pad=0.4", "fc": fill, "lw": 2.2 if name in sensed else 0.6}
        boxes[name] = axes.text(x, y, name, ha="center", va="center", bbox=style).get_bbox_patch()
    figure.draw_without_rendering()
    for effect, read in graph.items():
        for cause in filter(effect.__ne__, read):
            arrow = {"arrowstyle": "-|>", "color": "0.45", "connectionstyle": "arc3,rad=0.15"}
            ends = {"patchA": boxes[cause], "patchB": boxes[effect]}
            axes.annotate("", places[effect], places[cause], arrowprops=arrow | ends, zorder=1)
    axes.set_title(layout.task, loc="left", parse_math=False)
    key = (
        "orange: manipulable   blue: state   grey: value   white: parameter   heavy outline: sensed"
    )
    figure.supxlabel(key, fontsize=8, color="0.3")
    figure.savefig(path, dpi=130)


def _columns(graph: dict[str, list[str]]) -> list[list[str]]:
    """Each node goes one column right of its causes, leaving out the edges that close a loop."""
    depth: dict[str, int] = {}
    waiting = {name: {c for c in read if c != name} for name, read in graph.items()}

    def readiness(name: str) -> tuple[bool, int]:
        """Within a loop, start from a node that something already placed feeds."""
        is_unfed = bool(waiting[name]) and waiting[name].isdisjoint(depth)
        return is_unfed, len(waiting[name] - depth.keys())

    while waiting:
        name = min(waiting, key=readiness)
        depth[name] = 1 + max((depth[c] for c in waiting.pop(name) if c in depth), default=-1)
    return [[n for n in depth if depth[n] == level] for level in range(max(depth.values()) + 1)]
