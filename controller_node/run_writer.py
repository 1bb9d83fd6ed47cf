"""Keep a run's folder up to date, and survive a full disk."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import astuple

from controller_node import run_folder
from controller_node.recording.writer import Recorder
from controller_node.summary_builder import SummaryBuilder
from sage_core.control_messages import Journal, Stop
from sage_core.ending import AGENTS_FINISHED
from sage_core.episode_rows import EPISODES_FILE, EpisodeFile
from sage_core.episode_totals import match_rows
from sage_core.journal import EpisodeEnd, Event
from sage_core.setup import Setup
from sage_core.summary import Summary, write_summary

_SUMMARY_SECONDS = 1.0
# Sooner after a new row, since nobody is left to count the rows if every process is killed.
_SUMMARY_AFTER_ROW_SECONDS = 0.1


class RunWriter:
    """The writer of a run's folder. `failure` says why writing has stopped, if it has."""

    def __init__(self, folder: Path, setup: Setup, blank: Summary, control_address: str) -> None:
        self.failure: Stop | None = None
        self.summary = SummaryBuilder(blank)
        self._folder, self._has_end = folder, setup.experiment.has_end
        self._saved_at, self._has_new_rows = -math.inf, False
        self._recorder: Recorder | None = None
        self._episodes: EpisodeFile | None = None
        with self._noting_failure():
            # Whoever finds a summary can then read the rows.
            self._episodes = EpisodeFile(folder / EPISODES_FILE, setup, create=True)
            write_summary(folder, blank)
            if setup.experiment.record:
                self._recorder = Recorder(folder / run_folder.RECORDING, setup)
            run_folder.publish_control_address(folder, control_address)
            with suppress(OSError):
                run_folder.reserve_space(folder)

    def write_rows(self, journal: Journal) -> bool:
        """Returns whether the journal's rows are all on disk."""
        notable = [
            line for line in journal.lines if type(line) is EpisodeEnd or type(line) is Event
        ]
        ends = [line for line in notable if isinstance(line, EpisodeEnd)]
        if ends and not journal.rows_written and self._episodes and not self.failure:
            with self._noting_failure():
                self._episodes.write(ends)
        if self.failure and not journal.rows_written:
            return False
        for line in notable:
            self.summary.add(line)
        self._has_new_rows |= bool(ends)
        return True

    def record(self, journal: Journal) -> None:
        if self._recorder:
            with self._noting_failure():
                self._recorder.write(journal.lines)

    def save(self) -> None:
        """Bring the recording and the summary up to date on disk, if either is due."""
        if self._recorder:
            with self._noting_failure():
                self._recorder.flush_if_due()
        interval = _SUMMARY_AFTER_ROW_SECONDS if self._has_new_rows else _SUMMARY_SECONDS
        if time.monotonic() - self._saved_at >= interval:
            self._saved_at, self._has_new_rows = time.monotonic(), False
            with self._noting_failure():
                write_summary(self._folder, self.summary.current())

    def close(self, outcome: Stop) -> Summary:
        with self._noting_failure():
            if self._recorder:
                self._recorder.finish()
        if self._episodes:
            self._episodes.close()
        run_folder.remove_live_files(self._folder)
        summary = self.summary.current()
        summary.trouble.early_exits = int(outcome == AGENTS_FINISHED and self._has_end)
        match_rows(summary, self._folder)
        with self._noting_failure():
            summary.end(*astuple(self.failure or outcome))
            write_summary(self._folder, summary)
        summary.end(*astuple(self.failure or outcome))
        return summary

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = f"cannot write to {self._folder}: {error.strerror}"
            self.failure = self.failure or Stop("failed", reason)
            if self._recorder:
                self._recorder.abandon()
                self._recorder = None
