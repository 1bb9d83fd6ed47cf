"""Results on one fixed set, side by side."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from sage_core.errors import InputError
from sage_core.schema.experiment import marked
from sage_core.trouble import Trouble
from sage_eval.anytime.session import FEWEST_EXERCISES, AnytimeResult, ExerciseResult
from sage_eval.pages.table import Cell, Table
from sage_eval.statistics import Estimate, paired_difference


class ComparedSubject(Struct, frozen=True):
    """One result, over the exercises that all have finished.

    `difference` is its V minus the first subject's, paired by exercise. It is None for the first,
    for too few exercises, and where either has no score.
    """

    folder: str
    subject: str
    privileged: bool
    exercises: list[ExerciseResult]
    score: Estimate
    difference: Estimate | None
    trouble: Trouble


class Comparison(Struct, frozen=True):
    """Several results on one set. `left_out` counts the exercises that only some finished."""

    seed: int
    subjects: list[ComparedSubject]
    left_out: int

    def text(self) -> str:
        exercises = self.subjects[0].exercises
        columns = ["folder", "subject", *(f"{each.cells} cells" for each in exercises)]
        rows: list[list[Cell]] = [
            [
                each.folder,
                marked(each.subject, each.privileged),
                *(f"{played.score:5.2f}" for played in each.exercises),
                each.score,
                each.difference,
            ]
            for each in self.subjects
        ]
        table = Table([*columns, "mean V [95%]", "minus the first"], rows)
        lines = [f"V in each exercise of fixed set {self.seed}:", table.text()]
        for each in self.subjects:
            if each.trouble:
                lines.append(f"Trouble in {each.folder}: {', '.join(each.trouble.phrases())}.")
        if self.left_out:
            lines.append(f"Exercises left out, since not all finished them: {self.left_out}.")
        return "\n".join(lines)


def compare(folders: Sequence[Path]) -> Comparison:
    """Refuses results that are not of the very same exercises."""
    results = [AnytimeResult.read(folder) for folder in folders]
    first = results[0]
    for folder, result in zip(folders, results, strict=True):
        if not result.fixed:
            raise InputError(
                f"{folder}: this test adapted to its subject, so no other had its exercises. "
                "Take the test with --fixed."
            )
        if not result.marks:
            raise InputError(f"{folder}: it has no finished exercise")
        pairs = zip(result.marks, first.marks, strict=False)
        if any(_identity(ours) != _identity(theirs) for ours, theirs in pairs):
            raise InputError(
                f"{folder} (seed {result.seed}) had other exercises than {folders[0]} "
                f"(seed {first.seed}). Take both tests with the same --seed."
            )
    counts = [len(result.marks) for result in results]
    shared = min(counts)
    subjects = []
    for folder, result in zip(folders, results, strict=True):
        marks, score, difference = result.marks[:shared], result.estimate(shared), None
        if result is not first and min(score.n, first.estimate(shared).n) >= FEWEST_EXERCISES:
            difference = paired_difference(
                [each.score for each in marks], [each.score for each in first.marks[:shared]]
            )
        trouble = sum((each.trouble for each in marks), Trouble())
        subjects.append(
            ComparedSubject(
                str(folder), result.subject, result.privileged, marks, score, difference, trouble
            )
        )
    return Comparison(first.seed, subjects, max(counts) - shared)


def _identity(played: ExerciseResult) -> tuple[float, ...]:
    return played.seed, played.cells, played.complexity, played.quota
