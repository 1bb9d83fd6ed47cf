"""The schedule entries that the dashboard's sliders, switches and examples stand for."""

import json
import re
from typing import Any

from sage_core.journal import Frame
from view_node.causal_graph import variable_of
from view_node.dashboard.frame_reader import FrameReader
from view_node.dashboard.spreads import Spreads
from view_node.dashboard.steering import SetNoise, SwitchKind
from view_node.timeline import ArmedEntry

_OPPOSITES = {"hide": "reveal", "lock": "unlock", "invert": "invert"}
# Gymnasium's environments have these as attributes, and they are no part of the physics.
_DISPLAY_SETTING = re.compile(r"(screen_)?(width|height|dim)|frame_skip")
_PHYSICAL = re.compile(r"^g$|gravity|mass|force|length")

Keys = dict[str, Any]


def covers(names: Any, scalar: str) -> bool:
    """Whether an entry's list of names, which may name a whole vector, includes this scalar."""
    return scalar in names or variable_of(scalar) in names


def slider_name(channel: str) -> str:
    return f"{channel} noise slider"


def switch_name(kind: SwitchKind, variable: str) -> str:
    return f"{kind} {variable} switch"


def noise_entry(request: SetNoise, reader: FrameReader, spreads: Spreads) -> Keys:
    name = slider_name(request.channel)
    if not request.percent:
        return {"undo": name}
    noise: Keys = {"channel": request.channel, "std": f"{request.percent:g}%"}
    scalars = reader.carried(request.channel)
    if request.variable:
        noise["variables"] = [request.variable]
        scalars = [scalar for scalar in scalars if covers(noise["variables"], scalar)]
    if ranges := spreads.ranges(scalars):
        noise["ranges"] = ranges
    return {"name": name, "noise": noise}


def switch_entry(
    kind: SwitchKind, variable: str, on: bool, own: Keys | None, others: list[ArmedEntry]
) -> Keys:
    """The entry that turns a switch, given its `own` entry in force and the `others`.

    It undoes an entry where it can, so that a switch that is turned back leaves no trace.
    """
    name = switch_name(kind, variable)
    wanted, unwanted = (kind, _OPPOSITES[kind]) if on else (_OPPOSITES[kind], kind)
    if own and unwanted in own:
        return {"undo": name}
    causes = [entry for entry in others if covers(entry.keys.get(kind, ()), variable)]
    # An entry that repeats, or has other variables, has more to do than the switch may stop.
    if not on and len(causes) == 1:
        cause = causes[0]
        if list(cause.keys[kind]) == [variable] and not cause.will_fire:
            return {"cancel": cause.armed.number}
    return {"name": name, wanted: [variable]}


def examples(reader: FrameReader, frame: Frame | None, seat: int, spreads: Spreads) -> Keys:
    """Entries to start from, by their labels, in this task's own names."""
    offered = {"Delay the senses": "delay: {channel: observation, ticks: 5}"}
    if senses := reader.senses(seat):
        sense = senses[0]
        variables = f"variables: [{_quoted(sense)}]"
        offered["Drop readings"] = f"noise: {{{variables}, kind: dropout, probability: 30%}}"
        spread = spreads.ranges([sense]).get(sense)
        ranges = f", ranges: {{{_quoted(sense)}: {spread}}}" if spread else ""
        offered["Coarsen a sense"] = f"discretize: {{{variables}, bins: 5{ranges}}}"
    if frame and (parameter := _parameter_to_vary(reader)):
        doubled = 2 * frame.state[reader.index[parameter]] or 1
        text = f"set: {{{parameter}: {doubled:.3g}}}\nramp: {{time: 10 s}}"
        offered["Change a parameter slowly"] = text
    offered["Add a variable"] = "define: {gust: {value: sin(time)}}"
    if actions := reader.actions(seat):
        text = f"invert: [{_quoted(actions[0])}]\nwhen: mean_return(10) > 100"
        offered["Invert once it has learnt"] = text
    return offered | {"Withhold feedback": "feedback: episode"}


def _parameter_to_vary(reader: FrameReader) -> str | None:
    names = [
        variable.name
        for variable in reader.layout.variables
        if variable.kind == "parameter" and variable.name.isidentifier()
        if not _DISPLAY_SETTING.fullmatch(variable.name)
    ]
    return min(names, key=lambda name: not _PHYSICAL.search(name), default=None)


def _quoted(name: str) -> str:
    return name if name.isidentifier() else json.dumps(name, ensure_ascii=False)
