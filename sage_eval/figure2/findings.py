"""The paper's findings, each as a measure and the range in which the paper's words would hold."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sage_eval.adaptation import WINDOW, Adaptation, adaptation
from sage_eval.figure2.study_returns import StudyReturns
from sage_eval.pages.table import Table
from sage_eval.statistics import (
    FEWEST_FOR_A_MEDIAN,
    Estimate,
    mean_estimate,
    median_estimate,
    median_wait,
    paired_difference,
    ratio_terms,
)

FEWEST_SEEDS = FEWEST_FOR_A_MEDIAN

ABOVE_ZERO = (0.0, math.inf)


@dataclass(frozen=True)
class Finding:
    """One claim of the paper, beside our estimate.

    The paper is right if the true value of `measure` lies within `expected`.
    """

    panel: str
    claim: str
    measure: str
    expected: tuple[float, float]
    estimate: Estimate
    note: str = ""

    @property
    def verdict(self) -> str:
        (low, high), estimate = self.expected, self.estimate
        if estimate.n >= FEWEST_SEEDS:
            if low < estimate.low and estimate.high < high:
                return "reproduced"
            if estimate.high <= low or high <= estimate.low:
                return "not reproduced"
        return "undecided"


def judge(studies: Mapping[str, StudyReturns]) -> list[Finding]:
    """The findings that rest on these studies, which are named as their files are."""
    return [finding for name, curves in studies.items() for finding in JUDGES[name](curves)]


def table(findings: Sequence[Finding]) -> str:
    """The findings as a Markdown table."""
    columns = ["Panel", "The paper finds", "Measure", "Holds if", "Ours [95%]", "Seeds", "Verdict"]
    rows = []
    for each in findings:
        ours = f"{each.estimate}; {each.note}" if each.note else str(each.estimate)
        holds, seeds = _in_words(*each.expected), str(each.estimate.n)
        rows.append([each.panel, each.claim, each.measure, holds, ours, seeds, each.verdict])
    return Table(columns, rows).markdown() + "\n"


def _noise(curves: StudyReturns) -> Iterator[Finding]:
    for agent in ("AC", "DDQ"):
        dynamics, clean = curves.score(agent, "dynamics"), curves.score(agent, "clean")
        others = {f"{name} noise": curves.score(agent, name) for name in ("observation", "action")}
        rival, lead = _weakest({name: score - dynamics for name, score in others.items()})
        measure = f"score with {rival} − with dynamics noise"
        yield Finding("a", f"{agent}: dynamics noise hurts most", measure, ABOVE_ZERO, lead)
        change = mean_estimate(100 * ratio_terms(others["action noise"] - clean, clean))
        measure = "change of score, % of clean"
        yield Finding("a", f"{agent}: action noise does nothing", measure, (-10, 10), change)


def _hidden(curves: StudyReturns) -> Iterator[Finding]:
    lead = paired_difference(curves.score("DDQ", "v hidden"), curves.score("DDQ", "v noised"))
    claim = "DDQ: a noised v hurts more than a hidden one"
    yield Finding("b", claim, "score with v hidden − with v noised", ABOVE_ZERO, lead)


def _one_variable(curves: StudyReturns) -> Iterator[Finding]:
    for agent in ("AC", "DDQ"):
        lead = paired_difference(curves.score(agent, "theta"), curves.score(agent, "v"))
        measure = "score with θ noised − with v noised"
        yield Finding("c", f"{agent}: v matters more than θ", measure, ABOVE_ZERO, lead)


def _actor_critic(curves: StudyReturns) -> Iterator[Finding]:
    inverted = _adaptations(curves, "AC")
    ratio = _relearning_ratio(inverted)
    yield Finding("d", "AC: relearning takes almost 4 times as long", RATIO, (3, 5), *ratio)
    retention = median_estimate(
        [run.retention for run in inverted if run and not math.isnan(run.retention)]
    )
    claim = "AC: the first policy is mostly lost"
    yield Finding("d", claim, "retention", (-math.inf, 0.5), retention)


def _double_dqn(curves: StudyReturns) -> Iterator[Finding]:
    for moment, put_right in (("inverted", False), ("put right", True)):
        ratio = _relearning_ratio(_adaptations(curves, "DDQ", put_right))
        claim = f"DDQ: back at its level almost at once when {moment}"
        yield Finding("e", claim, RATIO, (-math.inf, 0.25), *ratio)


def _ona(curves: StudyReturns) -> Iterator[Finding]:
    change, floor = curves.changes[0], curves.score("random", "inverted").mean()
    learning, level, kept = {}, {}, {}
    for agent in ("ONA", "AC", "DDQ"):
        returns, runs = curves.returns[agent, "inverted"], _adaptations(curves, agent)
        # A run that never beat the random agent has not learned by the change, and keeps nothing.
        learning[agent] = np.array([run.first_learning_episodes if run else change for run in runs])
        level[agent] = returns[:, max(0, change - WINDOW) : change].mean(axis=1)
        before, after = level[agent] - floor, returns[:, change:].mean(axis=1) - floor
        shares = zip(runs, after, before, strict=True)
        kept[agent] = np.array([late / early if run else 0.0 for run, late, early in shares])
    for claim, measure, values, sign in (
        ("ONA learns fastest", "episodes to reach its own level, {} − ONA", learning, -1),
        ("ONA outperforms the others", "return before the inversion, ONA − {}", level, 1),
        ("ONA transfers best", "mean level after the inversion, ONA − {}", kept, 1),
    ):
        leads = {agent: sign * (values["ONA"] - values[agent]) for agent in ("AC", "DDQ")}
        rival, lead = _weakest(leads)
        yield Finding("f", claim, measure.format(rival), ABOVE_ZERO, lead)


def _binning(curves: StudyReturns) -> Iterator[Finding]:
    tuned = curves.score("2 bins", "clean")
    loss = mean_estimate(100 * ratio_terms(tuned - curves.score("3 bins", "clean"), tuned))
    measure = "score lost from 2 bins to 3, %"
    yield Finding("f", "ONA is sensitive to the binning", measure, (25, math.inf), loss)


RATIO = "relearning ratio"
JUDGES: dict[str, Callable[[StudyReturns], Iterator[Finding]]] = {
    "a-noise": _noise,
    "b-hidden": _hidden,
    "c-one-variable": _one_variable,
    "d-actor-critic": _actor_critic,
    "e-double-dqn": _double_dqn,
    "f-ona": _ona,
    "f-binning": _binning,
}


def _weakest(leads: Mapping[str, np.ndarray]) -> tuple[str, Estimate]:
    """A claim to lead every rival rests on one: a clear loss if any, else the least sure lead."""
    estimates = [(rival, mean_estimate(lead)) for rival, lead in leads.items()]
    return min(estimates, key=lambda each: (each[1].side(), each[1].value))


def _adaptations(
    curves: StudyReturns, agent: str, put_right: bool = False
) -> list[Adaptation | None]:
    """Each seed's answer to the inversion or, against the same earlier level, to its end."""
    change, end = (*curves.changes, None)[:2]
    returns, floor = curves.returns[agent, "inverted"], curves.score("random", "inverted").mean()
    if put_right:
        returns, end = np.hstack([returns[:, :change], returns[:, end:]]), None
    assert change is not None
    # On the cart-pole an episode's return is also its length.
    return [adaptation(run, run, floor, change, end) for run in returns]


def _relearning_ratio(runs: Sequence[Adaptation | None]) -> tuple[Estimate, str]:
    """The median, in which a run that never recovered is infinite, and a note."""
    ratios = np.array([run.relearning_ratio for run in runs if run and run.has_ratio])
    counts = {
        "not recovered in time": np.isinf(ratios).sum(),
        "undecided": np.isnan(ratios).sum(),
        "undefined": len(runs) - ratios.size,
    }
    note = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return median_wait(ratios), note


def _in_words(low: float, high: float) -> str:
    if math.isinf(low):
        return f"below {high:g}"
    return f"above {low:g}" if math.isinf(high) else f"{low:g} to {high:g}"
