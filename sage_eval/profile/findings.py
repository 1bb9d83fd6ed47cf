"""What an agent's trials show.

A learner has "never learned" if, after 8 or more clean trials, its lead over random is surely
smaller than the spread of random's own returns, and no trial is far above it. Some dimensions break
"soonest" only if they are surely broken at a share of their range where all the others surely hold.
That depends on the suite's ranges.

Novelties and sensors are judged against a loss of 20% of the margin, by 95% intervals. A verdict of
harm takes 3 trials, and any other takes 6.

- Leans on, or does not need: the 10 episodes after the sensor goes to 0 lose more, or less.
- Stays down: the final level under the novelty loses more.
- Unharmed: neither the final level nor the first 10 episodes do.
- Adapts: the final level does not, the first 10 episodes were lower than before, and the level has
  risen since.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sage_core.trouble import Trouble
from sage_eval.adaptation import RECOVERED
from sage_eval.profile.breaking_point import Bracket, bracket, dose_at
from sage_eval.profile.margin import Learning, Margin, margin
from sage_eval.profile.record import AgentRecord, DoseTrials, Point, Response, Sample, Section
from sage_eval.profile.scoring import DIVERGED
from sage_eval.statistics import Estimate, mean_estimate, paired_difference

# An agent leans on a sensor if losing it costs more than this share of its margin.
LEANING = 0.2
FEWEST_REPEATS = 4
# To be called safe takes more trials, since a few may all miss a failure that is not rare.
REPEATS_TO_PASS = 6


@dataclass(frozen=True)
class DimensionResult:
    """One dimension's result. The true point lies between the doses `held` and `broken`.

    `held` is None if it may break at the mildest dose, and `broken` if it may outlast the
    harshest. `point` is the best guess, given only when both are known.
    """

    name: str
    curve: DoseTrials
    margin: Margin
    bracket: Bracket | None

    @property
    def verdict(self) -> Learning | Literal["breaks", "never broke"]:
        """Without a bracket, it is how the clean task went."""
        if self.bracket is None:
            return self.margin.verdict
        if self.bracket.never_broke:
            return "never broke"
        return "undecided" if self.broken is None else "breaks"

    @property
    def held(self) -> float | None:
        return self._dose(self.bracket.held) if self.bracket else None

    @property
    def broken(self) -> float | None:
        return self._dose(self.bracket.broken) if self.bracket else None

    @property
    def point(self) -> float | None:
        crossing = self.bracket.crossing if self.bracket else None
        if crossing is None or self.held is None or self.broken is None:
            return None
        return dose_at(self.curve.doses, crossing)

    @property
    def is_on_or_off(self) -> bool:
        return self.curve.kind in ("sensor", "motor") and len(self.curve.doses) == 1

    def at(self, rung: int) -> str:
        """Its name, with that dose."""
        return (
            self.name if self.is_on_or_off else f"{self.name} {self.label(self.curve.doses[rung])}"
        )

    def label(self, dose: float | str) -> str:
        number = dose if isinstance(dose, str) else f"{dose:g}"
        text = self.curve.label.replace("{}", number)
        return text.removesuffix("s") if number == "1" and self._is_plural else text

    @property
    def _is_plural(self) -> bool:
        label = self.curve.label
        return label.startswith("{} ") and label.count(" ") == 1 and label != "{} ms"

    def _dose(self, rung: int) -> float | None:
        return self.curve.doses[rung] if 0 <= rung < len(self.curve.doses) else None


@dataclass(frozen=True)
class ChangeResult:
    """How the agent took a novelty, or the loss of a sensor, over the trials that can tell."""

    name: str
    samples: list[Sample]

    @property
    def responses(self) -> list[Response]:
        return [sample.response for sample in self.samples if sample.response]

    @property
    def drops(self) -> list[float]:
        return [each.drop for each in self.responses] + [1.0] * self._crashes_counted

    @property
    def final_levels(self) -> list[float]:
        return [each.final_level for each in self.responses] + [0.0] * self._crashes_counted

    @property
    def drop(self) -> Estimate:
        return mean_estimate(self.drops)

    @property
    def final_level(self) -> Estimate:
        return mean_estimate(self.final_levels)

    @property
    def rise(self) -> Estimate:
        """From the level just after the change to the final one."""
        return paired_difference(self.final_levels, [1 - drop for drop in self.drops])

    @property
    def retention(self) -> Estimate:
        return mean_estimate([r.retention for r in self.responses if r.retention is not None])

    @property
    def recoveries(self) -> list[float]:
        """In episodes; infinite where it did not recover, and NaN where that is undecided."""
        waits = [_wait(each, each.recovery_episodes) for each in self.responses]
        return waits + [math.inf] * self._crashes_counted

    @property
    def recovery_ticks(self) -> list[float]:
        waits = [_wait(each, each.recovery_ticks) for each in self.responses]
        return waits + [math.inf] * self._crashes_counted

    @property
    def relearning_ratios(self) -> list[float]:
        """Left out for a trial that began at its level, and so never had to learn."""
        return [
            _wait(each, each.recovery_episodes) / each.first_learning_episodes
            for each in self.responses
            if each.first_learning_episodes
        ]

    @property
    def crashed(self) -> bool:
        return 2 * sum(sample.error is not None for sample in self.samples) > len(self.samples)

    @property
    def as_sensor(self) -> Literal["leans on", "does not need", "crashed", "undecided"]:
        if self.crashed:
            return "crashed"
        if self.drop.side(LEANING) > 0:
            return "leans on"
        return "does not need" if self._drop_is_small else "undecided"

    @property
    def as_novelty(self) -> Literal["unharmed", "adapts", "stays down", "crashed", "undecided"]:
        """By whether it ends within LEANING of its old level, and whether it had to rise to
        that."""
        if self.crashed:
            return "crashed"
        side = self.final_level.side(1 - LEANING)
        if side < 0:
            return "stays down"
        if side > 0 and self._drop_is_small:
            return "unharmed"
        fell_and_rose = self.drop.side() > 0 and self.rise.side() > 0
        enough = len(self.responses) >= REPEATS_TO_PASS
        return "adapts" if side > 0 and fell_and_rose and enough else "undecided"

    @property
    def _drop_is_small(self) -> bool:
        return len(self.responses) >= REPEATS_TO_PASS and self.drop.side(LEANING) < 0

    @property
    def _crashes_counted(self) -> int:
        """A crash keeps nothing. But crashes alone measure no level."""
        return sum(sample.error is not None for sample in self.samples) if self.responses else 0


@dataclass(frozen=True)
class Failure:
    """Doses under which a policy surely fails, with the trials there. `key` names its files."""

    key: str
    point: Point
    doses: dict[str, float]
    title: str
    samples: list[Sample]


@dataclass(frozen=True)
class Crash:
    """Trials of one part of the suite that failed for one cause. `first` had the mildest dose."""

    section: Section
    name: str
    cause: str
    count: int
    of: int
    first: Sample


class Findings:
    """All that one agent's trials show."""

    def __init__(self, record: AgentRecord) -> None:
        self.record, self.name = record, record.name
        self.margins = {key: margin(each) for key, each in record.references.items()}
        self.margin = self.margins[""]
        self.limits = {name: self._limit(name, curve) for name, curve in record.dimensions.items()}
        self.novelties = {name: ChangeResult(name, each) for name, each in record.novelties.items()}
        self.sensors = {name: ChangeResult(name, each) for name, each in record.sensors.items()}
        found = record.combinations.found if record.combinations else []
        self.combinations = [
            self.failure(
                point_key("combination", "", each.samples[0].rung), each.point, each.samples
            )
            for each in sorted(found, key=lambda each: len(each.point))
        ]
        self.crashes = self._crashes()
        self.trouble = trouble_of(record.samples)

    @property
    def decision_seconds(self) -> float:
        """CPU time a decision on the clean task, with the simulator's and any imports."""
        paces = [s.decision_seconds for s in self.record.references[""].clean if s.error is None]
        return float(np.median(paces)) if paces else math.nan

    def failure(self, key: str, point: Point, samples: list[Sample]) -> Failure:
        doses = {n: self.limits[n].curve.doses[point[n]] for n in self.limits if n in point}
        return Failure(key, point, doses, self.in_words(point), samples)

    def in_words(self, point: Point) -> str:
        return " + ".join(self.limits[n].at(point[n]) for n in self.limits if n in point)

    def _limit(self, name: str, curve: DoseTrials) -> DimensionResult:
        own = self.margins[curve.reference]
        if own.verdict != "learned":
            return DimensionResult(name, curve, own, None)
        found = bracket(len(curve.doses), own.shares(curve.samples), own.criterion)
        return DimensionResult(name, curve, own, found)

    def _crashes(self) -> list[Crash]:
        crashes = []
        for (section, name), samples in self.record.parts.items():
            by_kind = defaultdict(list)
            for sample in sorted(samples, key=lambda each: (each.rung, each.seed)):
                if sample.error not in (None, DIVERGED):
                    # Messages of one kind often differ only in their numbers.
                    by_kind[_cause(sample).translate(_NO_DIGITS)].append(sample)
            crashes += [
                Crash(section, name, _cause(group[0]), len(group), len(samples), group[0])
                for group in by_kind.values()
            ]
        return crashes


def point_key(section: str, name: str, rung: int = 0) -> str:
    return f"{section}/{name}/{rung}"


_NO_DIGITS = str.maketrans("", "", "0123456789.-")


def _cause(sample: Sample) -> str:
    return (sample.error or "").rpartition(" raised an exception: ")[2].partition("\n")[0]


def _wait(response: Response, wait: float | None) -> float:
    decided = response.recovery_decided
    if decided is None:
        decided = wait is None or response.final_level >= RECOVERED
    if not decided:
        return math.nan
    return math.inf if wait is None else wait


def trouble_of(samples: Iterable[Sample]) -> Trouble:
    """Of all these trials. A profile of 0.1.0 knows only of its crashes."""
    total = Trouble()
    for sample in samples:
        crashed = Trouble(crashes=int(sample.error is not None))
        total += crashed if sample.trouble is None else sample.trouble
    return total


def trouble_of_score(samples: list[Sample]) -> Trouble:
    """Without the episode that each trial's own end cuts short, which only the total tells."""
    total = trouble_of(samples)
    total.cut_episodes -= sum(
        bool(each.trouble and each.trouble.cut_episodes and each.error is None) for each in samples
    )
    return total


def trouble_beside(samples: list[Sample]) -> str:
    return ", ".join(trouble_of_score(samples).phrases())


def with_its_trouble(text: str, samples: list[Sample]) -> str:
    """A score or a verdict, and then in brackets the trouble of the trials behind it, if any."""
    trouble = trouble_beside(samples)
    return f"{text} ({trouble})" if trouble else text
