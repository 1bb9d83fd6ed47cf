"""The paper's claims, each measured for every learner of its study."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from sage_core.errors import InputError
from sage_eval.adaptation import WINDOW, Adaptation, adaptation
from sage_eval.figure2.mean_curve import episodes_to_level, of_mean_curve
from sage_eval.figure2.ona_names import binning_of, encoding_of
from sage_eval.figure2.study_returns import StudyReturns
from sage_eval.figure2.verdicts import Claim, Finding, Measure
from sage_eval.statistics import (
    Estimate,
    mean_estimate,
    median_estimate,
    median_wait,
    paired_difference,
    ratio_terms,
)

# A twentieth of the inverted phase, which is about the least that the paper's plot can show.
AT_ONCE = 200


def judge(studies: Mapping[str, StudyReturns]) -> list[Finding]:
    """The findings that rest on these studies, which are named as their files are."""
    found: list[Finding] = []
    for name, curves in studies.items():
        try:
            found += JUDGES[name](curves)
        except InputError as error:
            raise InputError(f"{name}.yaml: {error}") from None
    return found


def _noise(curves: StudyReturns) -> Iterator[Finding]:
    claim = Claim("a", "dynamics noise hurts most")
    measure = Measure("score with the worse other noise − with dynamics noise", low=0)
    for agent in curves.learners:
        dynamics = curves.score(agent, "dynamics")
        leads = {name: curves.score(agent, name) - dynamics for name in ("observation", "action")}
        yield Finding(claim, measure, agent, *_weakest(leads))
    claim = Claim("a", "action noise does nothing")
    measure = Measure("% change of score with action noise", -10, 10)
    for agent in curves.learners:
        clean = curves.score(agent, "clean")
        change = mean_estimate(100 * ratio_terms(curves.score(agent, "action") - clean, clean))
        yield Finding(claim, measure, agent, change)


def _hidden(curves: StudyReturns) -> Iterator[Finding]:
    claim = Claim("b", "a noised v hurts more than a hidden one")
    measure = Measure("score with v hidden − with v noised", low=0)
    for agent in curves.learners:
        lead = paired_difference(curves.score(agent, "v hidden"), curves.score(agent, "v noised"))
        yield Finding(claim, measure, agent, lead)


def _one_variable(curves: StudyReturns) -> Iterator[Finding]:
    claim = Claim("c", "v matters more than θ")
    measure = Measure("score with θ noised − with v noised", low=0)
    for agent in curves.learners:
        lead = paired_difference(curves.score(agent, "theta"), curves.score(agent, "v"))
        yield Finding(claim, measure, agent, lead)


def _actor_critic(curves: StudyReturns) -> Iterator[Finding]:
    slower = Claim("d", "relearning takes almost 4 times as long")
    lost = Claim("d", "the first policy is mostly lost")
    change, end = curves.inversion
    to_level = partial(episodes_to_level, floor=curves.floor, change=change)

    def ratio(curve: np.ndarray) -> float:
        first = to_level(curve, phase=slice(change))
        return to_level(curve, phase=slice(change, end)) / first if first else math.nan

    for agent in curves.learners:
        runs = _adaptations(curves, agent)
        in_episodes = _median(_episode_ratios(runs), len(runs))
        yield Finding(slower, Measure("relearning ratio in episodes", 3, 5), agent, *in_episodes)
        in_ticks = _median(_tick_ratios(runs, curves.runs(agent)), len(runs))
        yield Finding(slower, Measure("relearning ratio in ticks", 3, 5), agent, *in_ticks)
        on_mean = of_mean_curve(curves.runs(agent), ratio)
        yield Finding(slower, Measure("mean curve's ratio in episodes", 3, 5), agent, on_mean)
        kept = [run.retention for run in runs if run and not math.isnan(run.retention)]
        yield Finding(lost, Measure("retention", high=0.5), agent, median_estimate(kept))


def _double_dqn(curves: StudyReturns) -> Iterator[Finding]:
    change, end = curves.inversion
    for moment, put_right in (("inverted", False), ("put right", True)):
        claim = Claim("e", f"back at its level almost at once when {moment}")
        ratio = Measure(f"relearning ratio when {moment}", high=0.25)
        wait = Measure(f"episodes to recover when {moment}", high=AT_ONCE)
        mean_wait = Measure(f"mean curve's episodes to recover when {moment}", high=AT_ONCE)
        phase = slice(end, None) if put_right else slice(change, end)
        to_level = partial(episodes_to_level, floor=curves.floor, change=change, phase=phase)
        for agent in curves.learners:
            runs = _adaptations(curves, agent, put_right)
            yield Finding(claim, ratio, agent, *_median(_episode_ratios(runs), len(runs)))
            waits = [run.recovery_episodes for run in runs if run]
            yield Finding(claim, wait, agent, *_median(waits, len(runs)))
            on_mean = of_mean_curve(curves.runs(agent), to_level)
            yield Finding(claim, mean_wait, agent, on_mean)


def _ona(curves: StudyReturns) -> Iterator[Finding]:
    encodings = {each: name for each in curves.learners if (name := encoding_of(each)) is not None}
    rivals = [agent for agent in curves.learners if agent not in encodings]
    if not (curves.changes and rivals):
        raise InputError("its findings need a change, and a learner other than ONA")
    change, floor = curves.changes[0], curves.floor
    learning, level, kept = {}, {}, {}
    for agent in curves.learners:
        returns, runs = curves.runs(agent), _adaptations(curves, agent)
        # A run that never beat the random agent has not learned by the change, and keeps nothing.
        learning[agent] = np.array([run.first_learning_episodes if run else change for run in runs])
        level[agent] = returns[:, max(0, change - WINDOW) : change].mean(axis=1)
        before, after = level[agent] - floor, returns[:, change:].mean(axis=1) - floor
        shares = zip(runs, after, before, strict=True)
        kept[agent] = np.array([late / early if run else 0.0 for run, late, early in shares])
    for claim, measure, values, sign in (
        ("ONA learns fastest", "episodes to reach its own level, rival − ONA,", learning, -1),
        ("ONA outperforms the others", "return before the inversion, ONA − rival,", level, 1),
        ("ONA transfers best", "mean level after the inversion, ONA − rival,", kept, 1),
    ):
        for agent, encoding in encodings.items():
            lead = _weakest({rival: sign * (values[agent] - values[rival]) for rival in rivals})
            yield Finding(Claim("f", claim), Measure(measure, low=0), "ONA", *lead, encoding)


def _binning(curves: StudyReturns) -> Iterator[Finding]:
    claim = Claim("f", "ONA is sensitive to the binning")
    measure = Measure("% of score lost from 2 bins to 3", low=25)
    scores = {binning_of(agent): curves.score(agent, "clean") for agent in curves.learners}
    for (encoding, bins), two in scores.items():
        if bins == 2:
            if (encoding, 3) not in scores:
                raise InputError(f'its findings need the agent "{encoding} 3 bins"')
            loss = mean_estimate(100 * ratio_terms(two - scores[encoding, 3], two))
            yield Finding(claim, measure, "ONA", loss, encoding=encoding)


JUDGES: dict[str, Callable[[StudyReturns], Iterator[Finding]]] = {
    "a-noise": _noise,
    "b-hidden": _hidden,
    "c-one-variable": _one_variable,
    "d-actor-critic": _actor_critic,
    "e-double-dqn": _double_dqn,
    "f-ona": _ona,
    "f-binning": _binning,
}


def _weakest(leads: Mapping[str, np.ndarray]) -> tuple[Estimate, str]:
    """A claim to lead every rival rests on one: a clear loss if any, else the least sure lead."""
    estimates = [(mean_estimate(lead), rival) for rival, lead in leads.items()]
    return min(estimates, key=lambda each: (each[0].side(), each[0].value))


def _adaptations(
    curves: StudyReturns, agent: str, put_right: bool = False
) -> list[Adaptation | None]:
    """Each seed's answer to the inversion or, against the same earlier level, to its end."""
    change, end = (*curves.changes, None)[:2]
    returns, floor = curves.runs(agent), curves.floor
    if put_right:
        returns, end = np.hstack([returns[:, :change], returns[:, end:]]), None
    assert change is not None
    # On the cart-pole an episode's return is also its length.
    return [adaptation(run, run, floor, change, end) for run in returns]


def _episode_ratios(runs: Sequence[Adaptation | None]) -> list[float]:
    return [run.relearning_ratio for run in runs if run and run.has_ratio]


def _tick_ratios(runs: Sequence[Adaptation | None], lengths: np.ndarray) -> list[float]:
    ratios = []
    for run, ticks in zip(runs, lengths, strict=True):
        if run and run.has_ratio:
            ratio = run.relearning_ratio
            if math.isfinite(ratio):
                ratio = run.recovery_ticks / ticks[: int(run.first_learning_episodes)].sum()
            ratios.append(ratio)
    return ratios


def _median(values: Sequence[float], seeds: int) -> tuple[Estimate, str]:
    """The median, in which a run that never recovered is infinite, and a note."""
    waits = np.array(values)
    counts = {
        "not recovered": np.isinf(waits).sum(),
        "undecided": np.isnan(waits).sum(),
        "undefined": seeds - waits.size,
    }
    note = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return median_wait(waits), note
