"""The schedule entries that the dashboard's sliders, switches and shoves stand for."""

from typing import Any

from view_node.dashboard.frame_reader import FrameReader
from view_node.dashboard.spreads import Spreads
from view_node.dashboard.steering import SetNoise, SetParameter, Shove, SwitchKind
from view_node.timeline import ArmedEntry, covers

_OPPOSITES = {"hide": "reveal", "lock": "unlock", "invert": "invert"}

Keys = dict[str, Any]


def slider_name(channel: str) -> str:
    return f"{channel} noise slider"


def parameter_slider_name(variable: str) -> str:
    return f"{variable} slider"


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


def parameter_entry(request: SetParameter) -> Keys:
    name = parameter_slider_name(request.variable)
    if request.value is None:
        return {"undo": name}
    return {"name": name, "set": {request.variable: request.value}}


def shove_entry(request: Shove) -> Keys:
    return {"set": {request.variable: request.force}, "for": "200 ms"}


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
