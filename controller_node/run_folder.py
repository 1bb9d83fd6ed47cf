"""A run's folder: summary.json, episodes.csv and run.mcap, each readable at every moment."""

import os
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from sage_core.ending import ALL_KILLED
from sage_core.episode_rows import EPISODES_FILE
from sage_core.episode_totals import complete_summary
from sage_core.errors import InputError, RunError
from sage_core.setup import SETUP_FILE, Setup
from sage_core.summary import SUMMARY_FILE, read_summary

RECORDING, PLOT, CONTROL = "run.mcap", "returns.png", "control.address"
# How a supervisor tells the Controller the other processes' ids, for the summary.
PIDS_VARIABLE = "SAGE_PIDS"
_RESULTS = (SUMMARY_FILE, EPISODES_FILE, RECORDING, PLOT)
_RESERVE = ".reserve"
_RESERVE_BYTES = 128 * 1024


def claim_folder(wanted: Path | None, task: str) -> Path:
    """Make a new folder, or take an empty one. With none wanted, name one under runs/."""
    stem = "".join(c if c.isalnum() else "-" for c in task)[:40] + time.strftime("-%Y%m%d-%H%M%S")
    others = (Path("runs") / (f"{stem}-{n}" if n > 1 else stem) for n in count(1))
    for folder in others if wanted is None else [wanted]:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not any((folder / name).exists() for name in _RESULTS):
                (folder / SETUP_FILE).touch(exist_ok=False)
                return folder
        except FileExistsError:
            if not folder.is_dir():
                raise InputError(f"{folder}: this is a file, and a folder is needed") from None
        except OSError as error:
            raise InputError(f"{folder}: cannot write there: {error.strerror}") from None
    raise InputError(
        f"{wanted}: this already holds a run, which is never overwritten. Choose another folder."
    )


def release_folder(folder: Path) -> None:
    """Give up the claim of a run that never began, so that the same folder can be tried again."""
    with suppress(OSError):
        (folder / SETUP_FILE).unlink()


def write_setup(folder: Path, setup: Setup) -> None:
    try:
        (folder / SETUP_FILE).write_text(setup.to_json(), encoding="utf-8")
    except OSError as error:
        raise RunError(f"cannot write to {folder}: {error.strerror}") from None


def reserve_space(folder: Path) -> None:
    """Keep room to say, once the disk is full, that the run was cut short."""
    (folder / _RESERVE).write_bytes(os.urandom(_RESERVE_BYTES))


def remove_live_files(folder: Path) -> None:
    """Remove what only a live run needs."""
    for name in (_RESERVE, CONTROL):
        with suppress(OSError):
            (folder / name).unlink()


def recover(folder: Path) -> None:
    """Complete the summary of a run whose processes all died at once. Any other is left alone."""
    with suppress(OSError, ValueError):
        if '"trouble"' not in (folder / SUMMARY_FILE).read_text(encoding="utf-8"):
            return  # What version 0.1.0 stored stays as it is.
        summary = read_summary(folder)
        if summary.status == "running" and not any(map(_is_alive, summary.pids.values())):
            remove_live_files(folder)
            complete_summary(folder, ALL_KILLED)


def _is_alive(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def publish_control_address(folder: Path, address: str) -> None:
    """For `inject` and `view`. It holds the key, so only its owner may read it."""
    draft = folder / f".{CONTROL}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(address)
    draft.replace(folder / CONTROL)
