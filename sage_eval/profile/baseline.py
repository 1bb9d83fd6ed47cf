"""Whether an agent has become significantly less robust than it was."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sage_core.errors import InputError, in_words
from sage_eval.profile.findings import FEWEST_REPEATS, DimensionResult, Findings
from sage_eval.profile.record import AgentRecord, Profile
from sage_eval.profile.sentences import crash_in_words
from sage_eval.statistics import rounded, t_quantile, welch

# The chance of a false alarm, shared out among all the means that are compared.
_FALSE_ALARMS = 0.02
# A smaller loss, as a share of the margin, is no regression however sure it is.
_LEAST_LOSS = 0.05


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
    level = _FALSE_ALARMS / (len(now.margins) + len(now.novelties))
    for key in (key for key in now.margins if key in before.margins):
        _compare_clean(now, before, key, level, found)
    for name in (name for name in now.limits if name in before.limits):
        _compare_limits(now.limits[name], before.limits[name], found)
    for name in (name for name in now.novelties if name in before.novelties):
        new, old = (
            [r.final_level for r in side.novelties[name].responses] for side in (now, before)
        )
        if min(len(new), len(old)) < FEWEST_REPEATS:
            found.undecided.append(name)
        elif _is_lower(new, old, level, _LEAST_LOSS):
            levels = f"{np.mean(new):.0%} of its level, where it reached {np.mean(old):.0%}"
            found.worse.append(f"After {name} it ends at {levels}.")
    crashed_before = {(crash.section, crash.name) for crash in before.crashes}
    for crash in now.crashes:
        if (crash.section, crash.name) not in crashed_before and _was_tried(
            before, crash.section, crash.name, crash.first.rung
        ):
            found.worse.append(f"{crash_in_words(now, crash)} It did not before.")
    return found


def _compare_clean(
    now: Findings, before: Findings, key: str, level: float, found: Comparison
) -> None:
    """A lower clean score lowers the half too, and could hide any other loss."""
    new, old, task = now.margins[key], before.margins[key], now.record.references[key].task
    if old.verdict != "learned":
        found.undecided += [f"the clean {task}"] * (old.verdict == "undecided")
        return
    shares = [[old.share(s) for s in side.record.references[key].clean] for side in (now, before)]
    was = rounded(old.clean.value)
    if len(shares[0]) < FEWEST_REPEATS:
        found.undecided.append(f"the clean {task}")
    elif new.verdict == "crashed":
        found.worse.append(f"It cannot play the clean {task}, where it scored {was}.")
    elif new.verdict == "never learned" or _is_lower(shares[0], shares[1], level, _LEAST_LOSS):
        scores = f"{rounded(new.clean.value)}, where it scored {was}"
        found.worse.append(f"On the clean {task} it scores {scores}.")


def _compare_limits(new: DimensionResult, old: DimensionResult, found: Comparison) -> None:
    apart = new.bracket and old.bracket and new.bracket.broken <= old.bracket.held
    if apart and new.broken is not None and old.held is not None:
        doses = f"{new.label(new.broken)}, where it held at {old.label(old.held)}"
        found.worse.append(f"Under {new.name} it is broken at {doses}.")
    elif "undecided" in (new.verdict, old.verdict):
        found.undecided.append(new.name)


def _was_tried(before: Findings, section: str, name: str, rung: int) -> bool:
    """Whether the baseline met this condition, or a harsher one."""
    record = before.record
    samples = {
        "clean": {key: each.clean for key, each in record.references.items()},
        "dimension": {key: each.samples for key, each in record.dimensions.items()},
        "novelty": record.novelties,
        "sensor": record.sensors,
    }[section].get(name, [])
    return any(sample.rung >= rung for sample in samples)


def _is_lower(new: list[float], old: list[float], level: float, least: float) -> bool:
    error, freedom = welch(new, old)
    return bool(np.mean(old) - np.mean(new) > max(least, t_quantile(freedom, 1 - level) * error))
