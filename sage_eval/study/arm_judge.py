"""Judge one arm against a study's requirements, and tell when it needs no more trials.

An arm stops between trials, once one requirement is not met (from 3 seeds on) or all are met (from
5 seeds on). Trials are judged in the order of `seeds`, so the verdicts and the tables do not depend
on the number of workers, or on resuming. A trial past its arm's stop stays in the store and is in
no table; it comes back when `require` is removed.

The report compares two arms on the seeds that both have. Its figures over all conditions use the
seeds that every arm has.

Nothing that went wrong is left out of a mean. An episode that was cut short, diverged or lacks the
measure counts as the worst value for "met", and as the best for "not met"; without a range, the
verdict is undecided. A diverged episode counts as 0 for `success: {at_least}`. A value outside the
range makes the verdict undecided. So does a failed trial, an agent that left before the stop, or a
refused entry, unless the arm had stopped before that seed.
"""

import itertools
from collections.abc import Callable

from msgspec.structs import replace

from sage_core.trouble import Trouble
from sage_eval.batch.outcome import Outcome
from sage_eval.statistics import FEWEST_FOR_A_VERDICT
from sage_eval.study.independence import why_dependent
from sage_eval.study.manifest import Arm, Manifest
from sage_eval.study.verdicts import Evidence, Status, Verdict

# By then, whatever spoils half of the seeds has shown itself, with 95% confidence.
_FEWEST_SEEDS_TO_STOP_AS_MET = 5
# Each look goes through all the values, so among many trials it waits for this many times more.
_GROWTH_BETWEEN_LOOKS = 1.02


class ArmJudge:
    """Takes an arm's trials in the order of the study's seeds, and never passes over one.

    Failing episodes are often short, so the order of finishing would be a biased sample. In this
    order, the verdicts and the stop depend on the study alone.
    """

    def __init__(self, manifest: Manifest, arm: Arm) -> None:
        self._arm, self._seeds = arm, manifest.seeds
        dependence = why_dependent(arm.parsed_setup.experiment) if manifest.require else ""
        self._evidence = [Evidence(each, dependence) for each in manifest.require]
        self._statuses: list[Status] = ["undecided"] * len(self._evidence)
        self._taken = 0
        # The report compares no fewer seeds than these.
        self._next_look: float = FEWEST_FOR_A_VERDICT
        self._is_over = not manifest.require
        self._obstacle = ""
        self._trouble = Trouble()

    @property
    def seeds(self) -> tuple[int, ...]:
        """The seeds that the arm needs, as far as is known."""
        return self._seeds[: self._taken] if self.is_decided else self._seeds

    @property
    def is_decided(self) -> bool:
        """Whether one requirement is shown to be false, or all to be true."""
        return "not met" in self._statuses or set(self._statuses) == {"met"}

    def catch_up(self, outcome_of: Callable[[int], Outcome | None]) -> None:
        """Take the next trials, until `outcome_of` has none for a seed."""
        while not self._is_over and (outcome := outcome_of(seed := self._seeds[self._taken])):
            if obstacle := _obstacle(outcome):
                self._obstacle = f"Seed {seed} {obstacle}. No trial can be left out of a verdict."
                self._is_over = True
            else:
                self._take(outcome)

    def verdicts(self) -> list[Verdict]:
        why_ended = self._obstacle
        if not self._is_over:
            why_ended = f"Seed {self._seeds[self._taken]} has not run yet."
        elif self.is_decided and self._taken < len(self._seeds):
            why_ended = "The arm stopped, since another requirement is not met."
        names, trouble = (self._arm.agent, self._arm.condition), self._trouble.phrases()
        notes = [f"Trouble: {'; '.join(trouble)}."] if trouble else []
        verdicts = [
            evidence.verdict(*names, status, why_ended)
            for evidence, status in zip(self._evidence, self._statuses, strict=True)
        ]
        return [replace(each, notes=(*each.notes, *notes)) for each in verdicts]

    def _take(self, outcome: Outcome) -> None:
        rows = (end for end in outcome.episodes if end.agent in self._arm.seats)
        episodes = [list(group) for _, group in itertools.groupby(rows, lambda end: end.episode)]
        for evidence in self._evidence:
            evidence.add(episodes)
        self._trouble += outcome.trouble
        self._taken += 1
        is_last = self._taken == len(self._seeds)
        if is_last or self._taken >= self._next_look:
            self._next_look = self._taken * _GROWTH_BETWEEN_LOOKS
            if is_last or self._may_stop():
                self._statuses = [evidence.status(is_last=True) for evidence in self._evidence]
                self._is_over = True

    def _may_stop(self) -> bool:
        found = {evidence.status(is_last=False) for evidence in self._evidence}
        is_met = found == {"met"} and self._taken >= _FEWEST_SEEDS_TO_STOP_AS_MET
        return is_met or "not met" in found


def _obstacle(outcome: Outcome) -> str:
    """Why the trial is no sample of what the study describes, if it is not."""
    if outcome.error is not None:
        return f"failed: {outcome.error.rstrip('.')}"
    if outcome.left_early:
        return "was left by an agent before the stop"
    if outcome.trouble.refused_entries:
        return "ran without a schedule entry, which was refused"
    return "" if outcome.episodes else "finished no episode"
