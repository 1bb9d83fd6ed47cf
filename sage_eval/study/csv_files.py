"""A study's tidy tables. Only costs.csv depends on where and when the trials ran.

Every table starts with `agent`, `condition` and `seed`. episodes.csv has a run's columns, for each
episode and seat. events.csv has what fired, was undone or was refused, and agents' reports of
novelty. costs.csv has each trial's CPU time, wall time, peak memory and host.

results.csv has a row for each trial. It grows as the batch runs, and is put in the study's order at
the end. Its further columns are:

- One for each sweep: its value in this arm.
- `status`, `error`: `ok`, or `failed` and why. A failed trial has no figures.
- `mean_return`, `final_return`, `test_return`: over all episodes that count, their last tenth, and
  the test phase; empty if none counts.
- `total`, `average`, `discounted`, `diminishing`: the payoffs.
- `episodes`: how many count.
- `ticks`, `decisions`, `energy`: totals, with a cut episode's.
- `held_rate`: False if a real-time trial could not keep up.
- `fingerprint`: under which it is stored.
- `unrepeatable`: why its seed may give other episodes another time.
- `trouble`: what went wrong, in words. A column for each count follows.
- `mean_NAME`: each measure, over the episodes that count. These come last.
"""

import csv
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from sage_core.csv_cells import cell
from sage_core.episode_rows import episode_cells, episode_columns
from sage_core.journal import EpisodeEnd
from sage_core.trouble import Trouble
from sage_eval.batch.job import fingerprint
from sage_eval.files import replacing, writing
from sage_eval.study.manifest import Manifest
from sage_eval.study.results import SCORES, Results, TrialResult, mean_of
from sage_eval.study.troubles import StudyTrouble, trouble_of_trial

RESULTS_FILE = "results.csv"
_KEYS = ("agent", "condition", "seed")
_FIGURES = ("status", *SCORES, "episodes", "ticks", "decisions", "energy", "held_rate", "error")
_COUNTS = tuple(name for name in Trouble.__struct_fields__ if name != "actions")
_MARKS = ("fingerprint", "trouble", *_COUNTS, "unrepeatable")
_EPISODE_COLUMNS = (
    *("seat", "episode", "return", "ticks", "decisions", "terminated"),
    *("energy", "phase", "variant"),
)
_EVENT_COLUMNS = ("episode", "tick", "time", "kind", "text", "seat")
_COST_COLUMNS = ("cpu_seconds", "wall_seconds", "peak_memory_mb", "host")
_DETAILS = ("episodes.csv", "events.csv", "costs.csv")
FIXED_COLUMNS = (*_KEYS, *_FIGURES, *_MARKS)
CSV_FILES = (RESULTS_FILE, *_DETAILS)


class ResultRows:
    """The writer of results.csv, a row at a time."""

    def __init__(self, file: TextIO, manifest: Manifest) -> None:
        self._file, self._writer = file, csv.writer(file, lineterminator="\n")
        self._swept = list(dict.fromkeys(name for arm in manifest.arms for name in arm.swept))
        self._means = [mean_of(name) for name in manifest.measures]
        self._writer.writerow(map(cell, [*_KEYS, *self._swept, *_FIGURES, *_MARKS, *self._means]))

    def add(self, trial: TrialResult) -> None:
        arm, outcome, trouble = trial.arm, trial.outcome, trial.outcome.trouble
        totals = [trial.total(key) for key in ("ticks", "decisions", "energy")]
        counts = [trial.returns.size, *(int(n) if n.is_integer() else n for n in totals)]
        scores = trial.scores()
        row = [
            *(arm.agent, arm.condition, trial.seed),
            *(arm.swept.get(name) for name in self._swept),
            "failed" if outcome.failed else "ok",
            *(scores[name] for name in SCORES),
            *([None] * 5 if outcome.failed else [*counts, outcome.held_rate]),
            outcome.error,
            fingerprint(arm.family, trial.seed),
            trouble_of_trial(trial),
            *(getattr(trouble, name) for name in _COUNTS),
            outcome.unrepeatable,
            *map(scores.get, self._means),
        ]
        self._writer.writerow(_cells(row))

    def flush(self) -> None:
        self._file.flush()


@contextmanager
def growing_results(results: Results) -> Iterator[ResultRows]:
    """A results.csv that has the trials done so far, and takes the rest as they come."""
    path = results.folder / RESULTS_FILE
    with writing(path), ExitStack() as stack:
        for name in _DETAILS:
            (results.folder / name).unlink(missing_ok=True)
        with replacing(path) as draft:
            rows = ResultRows(stack.enter_context(_open(draft)), results.manifest)
            for trial in results:
                if not trial.outcome.failed:
                    rows.add(trial)
            rows.flush()
        yield rows


def write_csv_files(results: Results) -> StudyTrouble:
    """Write all of them in the study's order, each whole or not at all. Gives their trouble."""
    setups = [arm.parsed_setup for arm in results.manifest.arms]
    by_episode, trouble = episode_columns(_EPISODE_COLUMNS, setups), StudyTrouble()
    with ExitStack() as stack:
        drafts = [stack.enter_context(replacing(results.folder / name)) for name in CSV_FILES]
        files = [stack.enter_context(_open(draft)) for draft in drafts]
        rows = ResultRows(files[0], results.manifest)
        writers = [csv.writer(file, lineterminator="\n") for file in files[1:]]
        for writer, columns in zip(
            writers, (by_episode, _EVENT_COLUMNS, _COST_COLUMNS), strict=True
        ):
            writer.writerow([*_KEYS, *columns])
        for trial in results:
            rows.add(trial)
            trouble.add(trial)
            key = _cells([trial.arm.agent, trial.arm.condition, trial.seed])
            for writer, details in zip(writers, _details(trial, by_episode), strict=True):
                writer.writerows((*key, *row) for row in details)
    return trouble


def _details(trial: TrialResult, by_episode: list[str]) -> tuple[Iterable[Iterable[Any]], ...]:
    def row(end: EpisodeEnd) -> Iterable[Any]:
        cells = episode_cells(end, by_episode)
        cells |= {"seat": cell(end.agent), "terminated": end.terminated}
        return map(cells.get, by_episode)

    outcome = trial.outcome
    episodes = (row(end) for end in outcome.episodes if end.agent in trial.arm.seats)
    events = (_cells([e.episode, e.tick, e.time, e.kind, e.text, e.agent]) for e in outcome.events)
    seconds = round(outcome.cpu_seconds, 4), round(outcome.wall_seconds, 4)
    return episodes, events, [_cells([*seconds, round(outcome.peak_memory / 1e6), outcome.host])]


def _cells(values: Iterable[Any]) -> list[Any]:
    return [
        cell(v) if isinstance(v, str) else None if isinstance(v, float) and math.isnan(v) else v
        for v in values
    ]


def _open(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="")
