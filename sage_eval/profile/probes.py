"""What a profile asks of one agent: the probes that fill its record."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from sage_core.schema.experiment import Agent
from sage_core.setup import Setup
from sage_eval.profile.breaking_point import Criterion
from sage_eval.profile.combination_probe import CombinationProbe
from sage_eval.profile.combinations import Stress
from sage_eval.profile.conditions import Conditions
from sage_eval.profile.findings import FEWEST_REPEATS, REPEATS_TO_PASS
from sage_eval.profile.margin import FEWEST_TRIALS
from sage_eval.profile.probe_kinds import (
    SEEDS_A_RUNG,
    CachedMargin,
    ChangeProbe,
    CleanProbe,
    DoseProbe,
    Probe,
)
from sage_eval.profile.record import (
    AgentRecord,
    CombinationTrials,
    DoseTrials,
    Reference,
    Sample,
    Threshold,
)
from sage_eval.profile.suite import Suite

_SEEDS_A_PROFILE = 100 * SEEDS_A_RUNG
_LONGER_WITH_A_BUDGET = 25
_CLEAN_EPISODES = 24
# In units of a dimension's trials.
_FOR_A_DOUBTFUL_POLICY, _FOR_COMBINATIONS, _FOR_A_PART = 3, 32, 0.5


@dataclass(frozen=True)
class TrialCounts:
    """The most trials of a dimension, and the trials of a novelty or a sensor.

    `usual` is what a dimension would get with no budget.
    """

    trials: int
    repeats: int
    seed: int = 0
    usual: int = 0

    @classmethod
    def of(
        cls,
        suite: Suite,
        trials: int | None,
        has_budget: bool,
        seed: int,
        threshold: Threshold | None = None,
    ) -> "TrialCounts":
        usual = trials or round(suite.trials * _effort(threshold))
        most = trials or usual * (_LONGER_WITH_A_BUDGET if has_budget else 1)
        repeats = max(FEWEST_REPEATS, round(suite.repeats * most / suite.trials))
        return cls(most, repeats, seed, usual)


def probes(
    conditions: Conditions, agent: Agent, counts: TrialCounts
) -> tuple[AgentRecord, list[Probe]]:
    """An empty record, and the probes that fill it. Those that others wait for come first."""
    maker = _ProbeMaker(conditions, agent, counts)
    alone = [maker.add_dimension(name) for name in conditions.dimensions]
    for name in conditions.sensors:
        samples = maker.record.sensors.setdefault(name, [])
        maker.add_change(f"without {name}", samples, conditions.blinded(agent, name))
    for name in conditions.novelties:
        samples = maker.record.novelties.setdefault(name, [])
        maker.add_change(name, samples, conditions.novel(agent, name))
    if conditions.combinations:
        maker.add_combinations([probe for probe in alone if conditions.combines(probe.title)])
    return maker.record, maker.probes


class _ProbeMaker:
    def __init__(self, conditions: Conditions, agent: Agent, counts: TrialCounts) -> None:
        self.record, self.probes = AgentRecord(agent.label, agent.plain()), list[Probe]()
        self._conditions, self._agent, self._counts = conditions, agent, counts
        self._first_seed = counts.seed * _SEEDS_A_PROFILE
        self._usual = counts.usual or counts.trials
        self._main = self._add_reference(None)

    def add_dimension(self, name: str) -> DoseProbe:
        conditions, fitted = self._conditions, self._conditions.dimensions[name]
        own, share = conditions.has_own_task(name), _FOR_A_PART if fitted.kind == "part" else 1
        curve = DoseTrials(fitted.doses, fitted.label, name if own else "", kind=fitted.kind)
        curve.uses_ranges = fitted.uses_ranges
        self.record.dimensions[name] = curve
        reference, is_ready = self._add_reference(name) if own else self._main
        probe = DoseProbe(
            name,
            curve.samples,
            lambda rung, seed: conditions.dosed(self._agent, name, fitted.doses[rung], seed),
            math.ceil(share * self._counts.trials),
            self._first_seed + SEEDS_A_RUNG,
            reference,
            usual=math.ceil(share * self._usual),
            is_minor=fitted.kind == "part",
            rungs=len(fitted.doses),
            own_setup_each_seed=conditions.varies_with_seed(name),
            is_ready=is_ready,
        )
        self.probes.append(probe)
        return probe

    def add_change(self, title: str, samples: list[Sample], setup: Setup) -> None:
        repeats = self._counts.repeats
        change = ChangeProbe(
            title,
            samples,
            _always(setup),
            max(repeats, REPEATS_TO_PASS),
            self._first_seed,
            self._main[0],
            self._conditions.ticks,
            repeats,
        )
        self.probes.append(change)

    def add_combinations(self, alone: list[DoseProbe]) -> None:
        conditions, (reference, is_ready) = self._conditions, self._main
        self.record.combinations = trials = CombinationTrials()

        def stress(name: str, held: int) -> Stress:
            fitted = conditions.dimensions[name]
            strengths = fitted.strengths[: held + 1]
            tier = 0 if fitted.source in conditions.suite.combine_first else 1 + bool(fitted.kind)
            return Stress(name, strengths, conditions.writes(name), tier)

        probe = CombinationProbe(
            "combinations",
            trials.samples,
            lambda rung, seed: conditions.combined(self._agent, trials.points[rung], seed),
            min(_FOR_COMBINATIONS * self._counts.trials, SEEDS_A_RUNG // 2),
            self._first_seed + SEEDS_A_RUNG // 2,
            reference,
            trials,
            alone,
            stress,
            conditions.combinations,
            rungs=0,
            own_setup_each_seed=any(probe.own_setup_each_seed for probe in alone),
            is_ready=is_ready,
        )
        self.probes.append(probe)

    def _add_reference(self, name: str | None) -> tuple[CachedMargin, Callable[[], bool]]:
        """With whether the doses that are judged against it can begin."""
        conditions, threshold = self._conditions, self._conditions.threshold
        random = conditions.random
        trials = Reference(conditions.clean(random, name).task.spec.name, threshold=threshold)
        self.record.references[name or ""] = trials
        reference, clean = CachedMargin(trials), list[CleanProbe]()
        planned = most = max(2 * FEWEST_TRIALS, self._counts.trials // 2)
        if threshold:
            planned = max(
                2 * FEWEST_TRIALS,
                min(self._usual, round(_CLEAN_EPISODES * max(1, _effort(threshold) / 2))),
            )
            most = max(planned, _FOR_A_DOUBTFUL_POLICY * self._usual)
        for player, samples in ((random, trials.random), (self._agent, trials.clean)):
            title = f"{'random' if player is random else 'clean'} {name or trials.task}"
            setup = _always(conditions.clean(player, name))
            own_most = planned if player is random else most
            probe = CleanProbe(
                title, samples, setup, own_most, self._first_seed, reference, planned
            )
            probe.measures_scales = conditions.needs_scales and player is not random and not name
            clean.append(probe)
        self.probes += clean

        def is_ready() -> bool:
            if conditions.needs_scales and conditions.scales is None:
                return False
            # A learner's trials are too slow to wait for.
            is_settled = threshold is None or all(probe.is_settled for probe in clean)
            return is_settled and reference.margin.verdict == "learned"

        return reference, is_ready


def _effort(threshold: Threshold | None) -> float:
    """A threshold near 0% or 100% takes more trials."""
    if threshold is None or not 0 < threshold.value < 1:
        return 1.0
    return Criterion(threshold=threshold.value).effort


def _always(setup: Setup) -> Callable[[int, int], Setup]:
    return lambda rung, seed: setup
