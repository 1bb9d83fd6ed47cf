"""A batch's progress on standard error: a bar on a terminal, and a line now and then in a log."""

import time
from datetime import timedelta

from rich import progress
from rich.console import Console

from sage_core.errors import printable

_FIRST_LOG_AFTER = 2.0
_LOG_EVERY = 10.0


def printable_lines(text: str) -> str:
    """Names and errors come from users' code, and must not be able to drive the terminal."""
    return "\n".join(map(printable, text.split("\n")))


class ProgressBar:
    """A count of finished trials, with the time that is left."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._total = self._before = self._done = 0
        self._began = self._logged = 0.0

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar.tasks and not self._bar.disable:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(printable_lines(text), soft_wrap=True)

    def start(self, total: int, done: int = 0) -> None:
        """The `done` trials took no time now, so the estimate leaves them out."""
        self._total, self._before, self._done = total, done, done
        self._began = time.monotonic()
        self._logged = self._began - _LOG_EVERY + _FIRST_LOG_AFTER
        if done < total:
            self._bar.add_task(f"{done:,}/{total:,} trials", total=total, completed=done)
            self._bar.start()

    def advance(self, failed: int = 0) -> None:
        """Another trial has ended, and `failed` have failed in all."""
        self._done += 1
        now, left = time.monotonic(), self._total - self._done
        text = f"{self._done:,}/{self._total:,} trials" + (f", {failed:,} failed" if failed else "")
        if left:
            seconds = (now - self._began) / (self._done - self._before) * left
            text += f", about {timedelta(seconds=round(seconds))} left"
        self._bar.update(self._bar.task_ids[0], completed=self._done, description=text)
        if self._bar.disable and left and now - self._logged >= _LOG_EVERY:
            self._logged = now
            self.say(text)
