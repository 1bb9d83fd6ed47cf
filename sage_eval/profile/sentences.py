"""Say what a profile found, in plain words."""

import math
from collections.abc import Iterable

from sage_core.errors import in_words
from sage_eval.profile.findings import (
    ChangeResult,
    Crash,
    DimensionResult,
    Findings,
    trouble_of,
    with_its_trouble,
)
from sage_eval.profile.record import Terms
from sage_eval.profile.scoring import DIVERGED
from sage_eval.statistics import median_wait, rounded

_MOST_NAMED = 4
_MOST_CRASHES = 3


def summary(found: Findings, terms: Terms) -> list[str]:
    """A few sentences on a learner, the most important first."""
    said = [_learning(found, terms)]
    if terms.measure:
        said.append(f"Its score is its mean {terms.measure}, of which more is taken as better.")
    if found.margin.verdict == "learned":
        said += _limits(found) + _sensors(found) + _novelties(found)
    else:
        said += _limits(found, own_tasks_only=True)
    return said + caveats(found)


def caveats(found: Findings) -> list[str]:
    """Crashes, what is undecided, and trouble."""
    crashes = [c for c in found.crashes if c.section != "clean" or _plays(found, c)]
    said = [crash_in_words(found, crash) for crash in crashes[:_MOST_CRASHES]]
    if len(crashes) > _MOST_CRASHES:
        said.append(f"It crashed in {len(crashes) - _MOST_CRASHES} more ways.")
    if found.margin.verdict == "learned" and (open_questions := _undecided(found)):
        said.append(f"Undecided, for want of trials: {in_words(open_questions, 8)}.")
    if found.trouble:
        names = [name for name, each in found.limits.items() if trouble_of(each.curve.samples)]
        where = f", as under {in_words(names, 3)}" if names and not found.record.learns else ""
        said.append(f"In all its trials: {', '.join(found.trouble.phrases())}{where}.")
    return said


def result(limit: DimensionResult) -> str:
    """One dimension's result, as a table cell."""
    held, broken = limit.held, limit.broken
    if limit.bracket is None:
        how = "fails" if limit.margin.of_a_policy else "never learned"
        why = {
            "never learned": f"{how} the clean task",
            "crashed": "crashed on the clean task",
        }
        return why.get(limit.verdict, "undecided")
    if limit.is_on_or_off:
        return {"never broke": "holds", "breaks": "fails"}.get(limit.verdict, "undecided")
    if limit.verdict == "never broke":
        return f"never broke, up to {limit.label(limit.curve.doses[-1])}"
    if broken is None:
        return "undecided" + ("" if held is None else f": holds at {limit.label(held)}")
    if held is None:
        return f"{'at' if limit.bracket.broken == 0 else 'by'} {limit.label(broken)}"
    uneven = ", unevenly" if limit.bracket.uneven else ""
    if limit.bracket.width == 1 or limit.point is None:
        sign = limit.curve.label.partition("{}")[0]
        sign = sign if len(sign) == 1 else ""
        return f"between {limit.label(f'{held:g} and {sign}{broken:g}')}{uneven}"
    return f"{limit.label(float(f'{limit.point:.2g}'))} [{held:g}, {broken:g}]{uneven}"


def crash_in_words(found: Findings, crash: Crash) -> str:
    if crash.section == "dimension":
        limit = found.limits[crash.name]
        where = f"under {crash.name}, first at {limit.label(limit.curve.doses[crash.first.rung])}"
    elif crash.section == "combination" and found.record.combinations:
        where = f"under {found.in_words(found.record.combinations.points[crash.first.rung])}"
    elif crash.section == "clean":
        where = f"on the clean {found.record.references[crash.name].task}"
    else:
        where = f"{'after' if crash.section == 'novelty' else 'without'} {crash.name}"
    return f"It crashed {where}, in {crash.count} of {crash.of} trials: {_shortened(crash.cause)}."


def weakest_first(found: Findings) -> list[DimensionResult]:
    """Those that break, by the share of their range of doses at which they are surely broken."""
    breaking = (each for each in found.limits.values() if each.verdict == "breaks")
    return sorted(breaking, key=lambda each: _reach(each)[1])


def soonest(limits: list[DimensionResult]) -> list[DimensionResult]:
    """The few that surely break before all the others, if there are such. They are not ranked."""
    rivals = [each for each in limits if each.verdict not in ("never learned", "crashed")]
    ordered = sorted(rivals, key=lambda each: _reach(each)[1])
    breaking = sum(each.verdict == "breaks" for each in rivals)
    for count in range(min(_MOST_NAMED, breaking - 1), 0, -1):
        if _reach(ordered[count - 1])[1] <= min(_reach(each)[0] for each in ordered[count:]):
            return [each for each in rivals if each in ordered[:count]]
    return []


def _reach(limit: DimensionResult) -> tuple[float, float]:
    """The shares of its range of doses at which it surely holds, and is surely broken."""
    if (found := limit.bracket) is None:
        return 0.0, math.inf
    broken = math.inf if limit.broken is None else (found.broken + 1) / found.rungs
    return (found.held + 1) / found.rungs, broken


def _with_results(limits: list[DimensionResult]) -> str:
    return in_words(f"{each.name} ({result(each)})" for each in limits)


def always_crashed(found: Findings, task: str) -> str:
    causes = (c.cause for c in found.crashes if (c.section, c.name) == ("clean", ""))
    cause = _shortened(next(causes, DIVERGED))
    return f"{found.name} crashed in every trial of the clean {task}: {cause}."


def _learning(found: Findings, terms: Terms) -> str:
    margin, name, task = found.margin, found.name, terms.task
    own = with_its_trouble(rounded(margin.clean.value), found.record.references[""].clean)
    scores = f"{own} against the random agent's {rounded(margin.random.value)}"
    if margin.verdict == "learned":
        return f"After {terms.ticks:,} ticks of {task}, {name} scores {scores}."
    if margin.verdict == "crashed":
        return always_crashed(found, task)
    if margin.verdict == "never learned":
        return (
            f"{name} never learned the clean {task} in {terms.ticks:,} ticks: it scores {scores}. "
            "So it has no margin to lose. --ticks gives it longer."
        )
    so_far = f": {margin.clean.n} trials score {scores}" if margin.clean.n * margin.random.n else ""
    return f"It is undecided whether {name} learns the clean {task}{so_far}. It needs more trials."


def _limits(found: Findings, own_tasks_only: bool = False) -> list[str]:
    limits = [each for each in found.limits.values() if each.curve.reference or not own_tasks_only]
    said, weakest = [], [each for each in weakest_first(found) if each in limits]
    first = soonest(limits)
    others = [each for each in weakest if each not in first]
    if first:
        said.append(f"It loses half of its margin soonest to {_with_results(first)}.")
    elif others:
        said.append(f"It loses half of its margin to {_with_results(others[:_MOST_NAMED])}.")
        others = others[_MOST_NAMED:]
    if others:
        said.append(f"It breaks along {len(others)} more dimension{'s' * (len(others) > 1)}.")
    if len(weakest) > 1 and not first:
        said.append("The trials do not show which comes first.")
    if sturdy := [each for each in limits if each.verdict == "never broke"]:
        ranges = (f"{each.name} (up to {each.label(each.curve.doses[-1])})" for each in sturdy)
        said.append(f"It never broke under {in_words(ranges, joiner='or')}.")
    for each in limits:
        how = {"never learned": "never learned", "crashed": "cannot play"}.get(each.verdict)
        if how and each.curve.reference:
            task = found.record.references[each.curve.reference].task
            said.append(f"It {how} the clean {task}, so {each.name} has no breaking point.")
    return said


def _sensors(found: Findings) -> list[str]:
    by_drop = sorted(found.sensors.values(), key=lambda each: -each.drop.value)
    leaned = [each.name for each in by_drop if each.as_sensor == "leans on"]
    spare = [each.name for each in found.sensors.values() if each.as_sensor == "does not need"]
    clauses = [f"leans on {in_words(leaned)}"] if leaned else []
    clauses += [f"does not need {in_words(spare, joiner='or')}"] if spare else []
    return [f"Of its sensors, it {', and '.join(clauses)}."] if clauses else []


def _novelties(found: Findings) -> list[str]:
    def those(verdict: str) -> list[ChangeResult]:
        return [each for each in found.novelties.values() if each.as_novelty == verdict]

    said = []
    if down := those("stays down"):
        levels = (f"{each.name} ({_level(each.final_level.value)})" for each in down)
        said.append(f"It does not regain its level after {in_words(levels, joiner='or')}.")
    clauses = []
    if adapted := those("adapts"):
        clauses.append(f"adapts to {in_words(map(_with_recovery, adapted))}")
    if unharmed := those("unharmed"):
        clauses.append(f"is unharmed by {in_words((e.name for e in unharmed), joiner='or')}")
    return said + ([f"It {', and '.join(clauses)}."] if clauses else [])


def _level(level: float) -> str:
    return f"it ends at {level:.0%}" if level >= 0.005 else "it ends no better than random"


def _with_recovery(change: ChangeResult) -> str:
    episodes = median_wait(change.recoveries).value
    return change.name + (f" (in {episodes:.0f} episodes)" if 1 < episodes < math.inf else "")


def _undecided(found: Findings) -> list[str]:
    def names(verdicts: Iterable[tuple[str, str]]) -> list[str]:
        return [name for name, verdict in verdicts if verdict == "undecided"]

    return [
        *names((name, each.verdict) for name, each in found.limits.items()),
        *names((name, each.as_novelty) for name, each in found.novelties.items()),
        *names((f"the sensor {name}", each.as_sensor) for name, each in found.sensors.items()),
    ]


def _plays(found: Findings, crash: Crash) -> bool:
    """Whether some trials of that clean task did not crash."""
    return found.margins[crash.name].verdict != "crashed"


def _shortened(cause: str) -> str:
    return (cause if len(cause) <= 200 else f"{cause[:200]}…").rstrip(".")
