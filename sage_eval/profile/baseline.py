"""Whether an agent has become significantly less robust than it was.

It has if:

- it is surely broken at a dose where the baseline kept more than half, and significantly more than
  it does now;
- its clean score, or its final level under a novelty, is significantly lower, and by 5% of the
  margin or more;
- it crashes under a condition that the baseline got through, or in every clean trial; or
- as a policy, it fails under a combination that the baseline was seen to stand.

What has too few trials to compare is listed, and does not fail.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sage_core.errors import InputError, in_words
from sage_eval.profile.breaking_point import stretch_means
from sage_eval.profile.findings import Crash, DimensionResult, Failure, Findings, with_its_trouble
from sage_eval.profile.record import AgentRecord, Profile
from sage_eval.profile.sentences import crash_in_words
from sage_eval.statistics import FEWEST_FOR_A_VERDICT, rounded, t_quantile, welch

# The chance of a false alarm, shared out among all the means that are compared.
_FALSE_ALARMS = 0.02
# A smaller loss, as a share of the margin, is no regression however sure it is.
_LEAST_LOSS = 0.05
# Three trials that fail, beside three that do not, happen by chance too often.
_FEWEST_IN_ALL = 7
# In standard errors. It is strict because many stretches of many dimensions are compared.
_LEAST_GAP = 2.75
# Between two cliffs, which show no luck. Three trials that held and six that broke reach it.
_LEAST_GAP_OF_CLIFFS = 2.4


@dataclass
class Comparison:
    """How an agent compares with its baseline.

    `worse` are sentences. `undecided` names what one side has too few trials of to compare.
    """

    worse: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)

    def in_words(self, agent: str) -> list[str]:
        how = "less robust" if self.worse else "not significantly less robust"
        lines = [f"{agent} is {how} than the baseline.", *self.worse]
        if self.undecided:
            lines.append(f"Too few trials to compare: {in_words(self.undecided)}.")
        return lines


def counterpart(baseline: Profile, name: str, where: Path) -> AgentRecord:
    """The baseline's agent of this name, or its only one."""
    named = [agent for agent in baseline.agents if agent.name == name] or baseline.agents
    if len(named) > 1:
        known = in_words(agent.name for agent in baseline.agents)
        raise InputError(f'{where}: the baseline has no agent "{name}". It has {known}.')
    return named[0]


def compare(now: Findings, before: Findings) -> Comparison:
    found = Comparison()
    level = _FALSE_ALARMS / (len(now.margins) + len(now.novelties) + len(now.combinations))
    for key in now.margins:
        if key in before.margins:
            _compare_clean(now, before, key, level, found)
    for name, dimension in now.limits.items():
        if name in before.limits:
            _compare_limits(dimension, before.limits[name], found)
        else:
            found.undecided.append(name)
    for name, novelty in now.novelties.items():
        new = novelty.final_levels
        old = before.novelties[name].final_levels if name in before.novelties else []
        if _too_few(new, old):
            found.undecided.append(name)
        elif _is_lower(new, old, level, _LEAST_LOSS):
            levels = f"{np.mean(new):.0%} of its level, where it reached {np.mean(old):.0%}"
            found.worse.append(f"After {name} it ends at {levels}.")
    for failure in now.combinations:
        _compare_combination(now, before, failure, level, found)
    crashed_before = {(crash.section, crash.name) for crash in before.crashes}
    for crash in now.crashes:
        if (crash.section, crash.name) not in crashed_before and _was_tried(before, crash):
            found.worse.append(f"{crash_in_words(now, crash)} It did not before.")
    return found


def _compare_clean(
    now: Findings, before: Findings, key: str, level: float, found: Comparison
) -> None:
    """A lower clean score lowers the half too, and could hide any other loss."""
    new, old, task = now.margins[key], before.margins[key], now.record.references[key].task
    if old.verdict != "learned":
        if old.verdict == "undecided":
            found.undecided.append(f"the clean {task}")
        return
    shares = [[old.share(s) for s in side.record.references[key].clean] for side in (now, before)]
    was, gave_up = rounded(old.clean.value), new.verdict == "never learned"
    if _too_few(*shares):
        found.undecided.append(f"the clean {task}")
    elif not new.clean.n:
        found.worse.append(f"It cannot play the clean {task}, where it scored {was}.")
    elif _is_lower(shares[0], shares[1], _FALSE_ALARMS if gave_up else level, _LEAST_LOSS):
        scores = with_its_trouble(rounded(new.clean.value), now.record.references[key].clean)
        found.worse.append(f"On the clean {task} it scores {scores}, where it scored {was}.")


def _compare_combination(
    now: Findings, before: Findings, failure: Failure, level: float, found: Comparison
) -> None:
    """The baseline's policy is not run again, so only its trials at such doses can tell."""
    search = before.record.combinations
    if search is None or before.margin.verdict != "learned":
        found.undecided.append(failure.title)
        return
    if any(each.point.keys() <= failure.point.keys() for each in search.found):
        return
    old = [
        before.margin.share(sample)
        for sample in search.samples
        if all(search.points[sample.rung].get(n, -1) >= r for n, r in failure.point.items())
    ]
    new = [now.margin.share(sample) for sample in failure.samples]
    if _too_few(new, old):
        found.undecided.append(failure.title)
    elif np.mean(old) > before.margin.criterion.threshold and _is_lower(
        new, old, level, _LEAST_LOSS
    ):
        found.worse.append(f"It fails under {failure.title}, where it held.")


def _compare_limits(new: DimensionResult, old: DimensionResult, found: Comparison) -> None:
    if (rung := _held_before(new, old)) is not None and new.broken is not None:
        doses = f"{new.label(new.broken)}, where it held at {old.label(old.curve.doses[rung])}"
        how = "fails, where it held" if new.is_on_or_off else f"is broken at {doses}"
        found.worse.append(f"Under {new.name} it {how}.")
    elif "undecided" in (new.verdict, old.verdict):
        found.undecided.append(new.name)


def _held_before(new: DimensionResult, old: DimensionResult) -> int | None:
    """The harshest rung at which it is surely broken now, and kept significantly more before.

    The trials are compared directly, since a baseline may have too few to settle a rung alone.
    """
    if not (new.bracket and old.bracket and new.curve.samples and old.curve.samples):
        return None
    _, now = stretch_means(new.margin.shares(new.curve.samples), new.margin.criterion)
    before, _ = stretch_means(old.margin.shares(old.curve.samples), old.margin.criterion)
    gap = (before.mean[:, None] - now.mean) / np.sqrt(
        before.variance[:, None] + now.variance + 1e-18
    )
    least = _LEAST_GAP_OF_CLIFFS if _is_cliff(new) and _is_cliff(old) else _LEAST_GAP
    lower = ((gap > least) & (now.last <= before.first[:, None])).any(axis=1)
    held = (before.mean > old.margin.criterion.threshold) & (before.first >= new.bracket.broken)
    return max(before.first[lower & held].tolist(), default=None)


def _is_cliff(limit: DimensionResult) -> bool:
    """Whether every trial that held had a milder dose than every other."""
    held = [each.rung for each in limit.curve.samples if limit.margin.holds(each)]
    broke = [each.rung for each in limit.curve.samples if not limit.margin.holds(each)]
    return not held or not broke or max(held) < min(broke)


def _too_few(new: list[float], old: list[float]) -> bool:
    return min(len(new), len(old)) < FEWEST_FOR_A_VERDICT or len(new + old) < _FEWEST_IN_ALL


def _was_tried(before: Findings, crash: Crash) -> bool:
    """Whether the baseline met this condition, or a harsher one. Combinations have no order."""
    samples = before.record.parts.get((crash.section, crash.name), [])
    return crash.section != "combination" and any(s.rung >= crash.first.rung for s in samples)


def _is_lower(new: list[float], old: list[float], level: float, least: float) -> bool:
    error, freedom = welch(new, old)
    return bool(np.mean(old) - np.mean(new) > max(least, t_quantile(freedom, 1 - level) * error))
