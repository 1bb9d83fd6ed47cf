"""Say schedule entries and actuators in words."""

from collections.abc import Mapping

from sage_core.agent_messages import Actuator
from sage_core.errors import counted, in_words
from sage_core.schema.draws import Drawn
from sage_core.schema.entry import Entry, Moment
from sage_core.schema.faults import Delay, Noise
from sage_core.schema.fields import Size
from sage_core.schema.quantities import Period


def describe(entry: Entry) -> str:
    """When it happens, and what."""
    start = "from the start"
    if entry.at:
        start = f"at {_point(entry.at)}"
    elif entry.when is not None:
        start = f"when {_formula(entry.when)}"
    return f"{start}: {describe_change(entry)}{describe_course(entry)}"


def describe_course(entry: Entry) -> str:
    """What follows its start, as clauses to append."""
    clauses = [f"ramping over {_stretch(entry.ramp)}"] if entry.ramp else []
    if entry.duration:
        clauses.append(f"for {_stretch(entry.duration)}")
    if entry.until:
        ending = entry.until
        clauses.append(f"until {_point(ending) if ending.when is None else _formula(ending.when)}")
    if entry.every:
        clauses.append(f"every {_stretch(entry.every)}")
    if entry.announce:
        clauses.append("announced")
    return "".join(f", {clause}" for clause in clauses)


def describe_change(entry: Entry) -> str:
    """The intervention alone, with nothing of its timing."""
    return _change(entry) + (f" for {in_words(entry.agents)}" if entry.agents else "")


def describe_draws(draws: Mapping[str, float]) -> str:
    """A sentence to append to an episode's failure, if the episode had draws."""
    drawn = in_words(f"{name} = {value:g}" for name, value in draws.items())
    return f". The episode drew {drawn}" if draws else ""


def describe_values(actuator: Actuator) -> str:
    """What an actuator takes: "-1 or 1", or "0 to 2"."""
    if actuator.bounds == "none":
        return "any finite number"
    if actuator.range:
        return f"{actuator.range[0]:g} to {actuator.range[1]:g}"
    return in_words((f"{choice:g}" for choice in actuator.choices or ()), joiner="or")


def _change(entry: Entry) -> str:
    if entry.noise:
        return _noise(entry.noise)
    if bins := entry.discretize:
        return f"discretize {_channel(bins.channel, bins.variables)} into {bins.bins} bins"
    if entry.delay:
        return _delay(entry.delay)
    if drop := entry.drop:
        bursts = f", in bursts of {_length(drop.burst)}" if drop.burst else ""
        where = _channel(drop.channel, drop.variables)
        return f"drop {where} {_how_often(drop.probability)}{bursts}"
    if actuator := entry.actuator:
        faults = (f"{key} {_dose(dose)}" for key, dose in actuator.faults.items())
        return f"give {in_words(actuator.variables or ['the actuators'])} {in_words(faults)}"
    if entry.set:
        return "set " + in_words(f"{name} to {_numbers(to)}" for name, to in entry.set.items())
    if entry.remap:
        return "remap " + in_words(f"{name} to {_numbers(to)}" for name, to in entry.remap.items())
    if feedback := entry.feedback:
        return {
            "dense": "give feedback every tick",
            "episode": "give feedback only at the episode's end",
            "none": "give no feedback",
            "delayed": f"delay feedback by {_length(feedback.delay)}",
        }[feedback.mode]
    if entry.goal:
        parts = (f"{key} {_formula(law)}" for key, law in entry.goal if law is not None)
        return f"new goal: {in_words(parts)}"
    if entry.task:
        return f"switch to the task {entry.task.name}"
    if entry.cancel is not None:
        return f"cancel entry {entry.cancel}"
    if entry.undo is not None:
        return f"undo {entry.undo}"
    return f"{entry.kind} {in_words(getattr(entry, entry.kind))}"


def _noise(noise: Noise) -> str:
    where = _channel(noise.channel, noise.variables)
    if not noise.is_added:
        return f"{noise.kind} noise on {where}, {_how_often(noise.how_often)}"
    mean = f", mean {noise.mean}" if noise.mean.amount != 0 else ""
    return f"{noise.kind} noise on {where}, std {noise.std or 0}{mean}"


def _delay(delay: Delay) -> str:
    length, jitter = delay.length, delay.jitter
    if jitter.amount == 0:
        amount = _length(length)
    elif length.in_ticks and jitter.in_ticks:
        amount = f"{length.amount:g} ± {_length(jitter)}"
    else:
        amount = f"{_length(length)} ± {_length(jitter)}"
    order = ", in order" if delay.ordered else ""
    return f"delay {_channel(delay.channel, delay.variables)} by {amount}{order}"


def _how_often(chance: Size) -> str:
    if isinstance(chance.amount, Drawn):
        return f"{chance} of the time"
    return f"{chance.fraction * 100:g}% of the time"


def _length(period: Period) -> str:
    return f"{period.amount:g} {'ticks' if period.in_ticks else 's'}"


def _dose(dose: Period | Size | float) -> str:
    if isinstance(dose, Period):
        return _length(dose)
    return str(dose) if isinstance(dose, Size) else f"{dose:g}"


def _channel(channel: str, variables: tuple[str, ...] | None) -> str:
    if variables:
        return f"the {channel} of {in_words(variables)}"
    return f"the {channel}" if channel in ("dynamics", "reward") else f"{channel}s"


def _numbers(value: float | str | tuple[float, ...]) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_numbers, value))}]"
    return value if isinstance(value, str) else f"{value:g}"


def _formula(formula: float | str) -> str:
    return " ".join(_numbers(formula).split())


def _point(moment: Moment) -> str:
    unit = moment.unit.removeprefix("episode_")
    point = f"{moment.amount:g} s" if unit == "time" else f"{unit} {moment.amount:.0f}"
    return point if unit == moment.unit else f"{point} of each episode"


def _stretch(moment: Moment) -> str:
    if moment.unit == "time":
        return f"{moment.amount:g} s"
    return counted(moment.amount, moment.unit)
