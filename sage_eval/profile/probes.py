"""What a profile asks of one agent. Each probe proposes trials, and takes in their outcomes."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from itertools import count

from sage_core.schema.experiment import Agent
from sage_core.setup import Setup
from sage_eval.batch import Outcome
from sage_eval.profile.breaking_point import bracket
from sage_eval.profile.conditions import RANDOM, Conditions
from sage_eval.profile.findings import FEWEST_REPEATS, REPEATS_TO_PASS, ChangeResult
from sage_eval.profile.margin import FEWEST_TRIALS, Margin, margin
from sage_eval.profile.record import AgentRecord, DoseTrials, Reference, Sample
from sage_eval.profile.scoring import responded, scored
from sage_eval.profile.search import next_rung
from sage_eval.profile.suite import Suite

# Each rung has seeds of its own, so that one lucky seed cannot sway a whole curve.
# Agents do share them.
_SEEDS_A_RUNG = 100_000
_SEEDS_A_PROFILE = 100 * _SEEDS_A_RUNG
_LONGER_WITH_A_BUDGET = 25
# Enough to see an agent that learns in one trial of five.
_TRIALS_OF_A_NON_LEARNER = 16


@dataclass(frozen=True)
class TrialCounts:
    """The most trials of a dimension, and the trials of a novelty or a sensor."""

    trials: int
    repeats: int
    seed: int = 0

    @classmethod
    def of(cls, suite: Suite, trials: int | None, has_budget: bool, seed: int) -> "TrialCounts":
        most = trials or suite.trials * (_LONGER_WITH_A_BUDGET if has_budget else 1)
        return cls(most, max(FEWEST_REPEATS, round(suite.repeats * most / suite.trials)), seed)


class CachedMargin:
    """A reference's margin, worked out again only when it has new trials."""

    def __init__(self, reference: Reference) -> None:
        self._trials = reference
        self._known: tuple[tuple[int, int], Margin] | None = None

    @property
    def margin(self) -> Margin:
        size = len(self._trials.clean), len(self._trials.random)
        if self._known is None or self._known[0] != size:
            self._known = size, margin(self._trials)
        return self._known[1]


@dataclass(eq=False)
class Probe:
    """One series of trials in a profile.

    `samples` is the record's own list. `setup(rung, seed)` is a trial's experiment.

    `most` trials finish it, and the probe that is least far towards that goes next.
    """

    title: str
    samples: list[Sample]
    setup: Callable[[int, int], Setup]
    most: int
    first_seed: int
    reference: CachedMargin
    _: KW_ONLY
    rungs: int = 1
    own_setup_each_seed: bool = False
    running: set[tuple[int, int]] = field(default_factory=set)

    @property
    def started(self) -> int:
        return len(self.samples) + len(self.running)

    @property
    def progress(self) -> float:
        return self.started / self.most

    def wanted(self) -> int | None:
        """The rung of the trial that it would run now, if any."""
        return 0

    def seeds(self, rung: int) -> Iterator[int]:
        return count(self.first_seed + rung * _SEEDS_A_RUNG)

    def free_seed(self, rung: int) -> int:
        taken = self.running | {(sample.rung, sample.seed) for sample in self.samples}
        return next(seed for seed in self.seeds(rung) if (rung, seed) not in taken)

    def add(self, rung: int, seed: int, outcome: Outcome, measure: str | None = None) -> None:
        self.running.discard((rung, seed))
        self.samples.append(scored(outcome, seed, rung, measure))


class CleanProbe(Probe):
    """The agent, or the random agent, on a clean task. All else waits for these."""

    @property
    def progress(self) -> float:
        urgent = self.started < FEWEST_TRIALS
        return self.started - FEWEST_TRIALS if urgent else super().progress

    def wanted(self) -> int | None:
        verdict = self.reference.margin.verdict
        given_up = verdict == "never learned" and self.started >= _TRIALS_OF_A_NON_LEARNER
        return None if verdict == "crashed" or given_up else 0


class DoseProbe(Probe):
    """The search along one dimension."""

    def wanted(self) -> int | None:
        if (margin := self.reference.margin).verdict != "learned":
            return None
        shares = margin.shares(self.samples)
        found = bracket(self.rungs, shares, margin.uncertainty)
        running = Counter(rung for rung, _ in self.running)
        return next_rung(found, shares, running, margin.uncertainty)


@dataclass(eq=False)
class ChangeProbe(Probe):
    """A novelty, or the loss of a sensor, at `tick`.

    It stops after `repeats` trials if they show harm. Otherwise it may take up to `most`.
    """

    tick: int
    repeats: int

    @property
    def progress(self) -> float:
        """A little ahead of the dimensions, since fewer than three trials say nothing."""
        return super().progress * 2 / 3

    def wanted(self) -> int | None:
        if self.reference.margin.verdict != "learned":
            return None
        if self.started < self.repeats:
            return 0
        found = ChangeResult(self.title, self.samples)
        harmed = found.crashed or found.as_novelty == "stays down"
        return None if harmed or len(self.samples) < self.repeats else 0

    def add(self, rung: int, seed: int, outcome: Outcome, measure: str | None = None) -> None:
        self.running.discard((rung, seed))
        at_random = self.reference.margin.random.value
        self.samples.append(responded(outcome, seed, self.tick, at_random, measure))


def probes(
    conditions: Conditions, agent: Agent, counts: TrialCounts
) -> tuple[AgentRecord, list[Probe]]:
    """An empty record, and the probes that fill it. Those that others wait for come first."""
    record, asked = AgentRecord(agent.name, agent.plain()), list[Probe]()
    first_seed = counts.seed * _SEEDS_A_PROFILE
    clean_trials = max(2 * FEWEST_TRIALS, counts.trials // 2)

    def add_reference(name: str | None) -> CachedMargin:
        trials = Reference(conditions.clean(RANDOM, name).task.spec.name)
        record.references[name or ""] = trials
        reference = CachedMargin(trials)
        for player, samples in ((RANDOM, trials.random), (agent, trials.clean)):
            setup = conditions.clean(player, name)
            title = f"{'random' if player is RANDOM else 'clean'} {name or trials.task}"
            asked.append(
                CleanProbe(title, samples, _always(setup), clean_trials, first_seed, reference)
            )
        return reference

    def add_dimension(name: str, doses: tuple[float, ...]) -> None:
        def setup(rung: int, seed: int) -> Setup:
            return conditions.dosed(agent, name, doses[rung], seed)

        own = conditions.has_own_task(name)
        label = conditions.suite.dimensions[name].label.replace("$dose", "{}")
        record.dimensions[name] = curve = DoseTrials(doses, label, name if own else "")
        graded = DoseProbe(
            name,
            curve.samples,
            setup,
            counts.trials,
            first_seed + _SEEDS_A_RUNG,
            add_reference(name) if own else main,
            rungs=len(doses),
            own_setup_each_seed=conditions.varies_with_seed(name),
        )
        asked.append(graded)

    def add_change(title: str, samples: list[Sample], setup: Setup) -> None:
        change = ChangeProbe(
            title,
            samples,
            _always(setup),
            max(counts.repeats, REPEATS_TO_PASS),
            first_seed,
            main,
            conditions.ticks,
            counts.repeats,
        )
        asked.append(change)

    main = add_reference(None)
    for name, doses in conditions.doses.items():
        add_dimension(name, doses)
    for name in conditions.sensors:
        samples = record.sensors.setdefault(name, [])
        add_change(f"without {name}", samples, conditions.blinded(agent, name))
    for name in conditions.novelties:
        add_change(name, record.novelties.setdefault(name, []), conditions.novel(agent, name))
    return record, asked


def _always(setup: Setup) -> Callable[[int, int], Setup]:
    return lambda rung, seed: setup
