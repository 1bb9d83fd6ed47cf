"""Keep a run's folder up to date, and survive a full disk."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from controller_node import run_folder
from controller_node.recording.writer import Recorder
from controller_node.summary import Summary
from sage_core.control_messages import Stop
from sage_core.episode_rows import EpisodeFile
from sage_core.journal import EpisodeEnd, Event, Line
from sage_core.setup import Setup

_SUMMARY_SECONDS = 1.0


class RunWriter:
    """The writer of a run's folder. `failure` says why writing has stopped, if it has."""

    def __init__(self, folder: Path, setup: Setup, summary: Summary, control_address: str) -> None:
        self.failure: str | None = None
        self._folder, self.summary = folder, summary
        self._summary_due = 0.0
        self._recorder: Recorder | None = None
        self._episodes: EpisodeFile | None = None
        with self._noting_failure():
            run_folder.write_summary(folder, summary.plain())
            self._episodes = EpisodeFile(folder / run_folder.EPISODES, setup, create=True)
            if setup.experiment.record:
                self._recorder = Recorder(folder / run_folder.RECORDING, setup)
            run_folder.publish_control_address(folder, control_address)
            with suppress(OSError):
                run_folder.reserve_space(folder)

    def write(self, lines: list[Line]) -> None:
        if self.failure or self._episodes is None:
            return
        notable = [line for line in lines if type(line) in (EpisodeEnd, Event)]
        with self._noting_failure():
            if ends := [line for line in notable if isinstance(line, EpisodeEnd)]:
                self._episodes.write(ends)
            for line in notable:
                self.summary.add(line)
            if self._recorder:
                self._recorder.write(lines)

    def save(self) -> None:
        """Bring the recording and the summary up to date on disk, if either is due."""
        with self._noting_failure():
            if self._recorder:
                self._recorder.flush_if_due()
        if time.monotonic() >= self._summary_due:
            self._summary_due = time.monotonic() + _SUMMARY_SECONDS
            self._save_summary()

    def close(self, outcome: Stop) -> None:
        """A failure to write overrides the `outcome`."""
        with self._noting_failure():
            if self._recorder:
                self._recorder.finish()
        if self._episodes:
            self._episodes.close()
        run_folder.remove_live_files(self._folder)
        self.summary.outcome = Stop("failed", self.failure) if self.failure else outcome
        self._save_summary()

    def _save_summary(self) -> None:
        with self._noting_failure():
            run_folder.write_summary(self._folder, self.summary.plain())

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or f"cannot write to {self._folder}: {error.strerror}"
            if self._recorder:
                self._recorder.abandon()
                self._recorder = None
