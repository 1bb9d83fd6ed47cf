"""What Windows lacks is taken away here. Whatever cannot work without it must say so."""

import shutil
import subprocess
import sys

import pytest
from support import RELEASED, episodes, write

WITHOUT_POSIX = """
import os, select, signal, socket, sys
# These choose their own code by the platform's name, which stays as it is.
import asyncio, multiprocessing.connection, multiprocessing.synchronize, subprocess, uuid, psutil

sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "grp", "pty", "tty"]))
for module, names in {
    os: "fork killpg setsid setpgid getpgid wait4 WNOHANG getuid sched_getaffinity nice pread "
        "O_ACCMODE O_PATH O_DIRECTORY O_NONBLOCK register_at_fork",
    signal: "SIGHUP SIGKILL SIGSTOP SIGCONT SIGALRM SIGVTALRM SIGXCPU SIGCHLD SIGPIPE SIGUSR1 "
            "alarm setitimer pthread_kill pthread_sigmask",
    select: "poll",
}.items():
    for name in names.split():
        delattr(module, name)

from sage_sim.cli import main
main()
"""


@pytest.fixture
def sage(tmp_path):
    shutil.copytree(RELEASED / "results", tmp_path, dirs_exist_ok=True)
    write(tmp_path / "e.yaml", "{task: boat.yaml, clock: lockstep, stop: {episodes: 2}}")

    def run(line):
        words = [sys.executable, "-c", WITHOUT_POSIX, *line.split()]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_help_lists_every_command(sage):
    done = sage("--help")
    assert done.returncode == 0 and "batch" in done.stdout, done.stderr


@pytest.mark.heavy
def test_a_run_says_to_stay_in_one_process_and_then_works(sage, tmp_path):
    refused = sage("run e.yaml --out out")
    assert refused.returncode == 2 and "--transport inproc" in refused.stderr
    done = sage("run e.yaml --out out --transport inproc")
    assert done.returncode == 0 and len(episodes(tmp_path / "out")) == 2, done.stderr


@pytest.mark.heavy
@pytest.mark.parametrize(
    "line",
    [
        "check study.yaml",
        "check suite.yaml",
        "tasks",
        "report study",
        "profile --beside profile",
        "anytime random --exercises 1 --think 50ms --first 1s",
        f"replay {RELEASED.name} --verify",
    ],
)
def test_what_starts_no_process_works(sage, tmp_path, line):
    shutil.copytree(RELEASED / "runs" / "phases", tmp_path / RELEASED.name)
    done = sage(line)
    assert done.returncode == 0, done.stderr


@pytest.mark.heavy
@pytest.mark.parametrize(
    "line",
    [
        "batch study.yaml --out new",
        "profile random --out new",
        "transfer random boat.yaml cartpole --out new",
        "anytime random --budget 5s --out new",
        "run cartpole-gazebo --transport inproc --out new",
    ],
)
def test_what_needs_posix_says_so(sage, tmp_path, line):
    done = sage(line)
    assert done.returncode == 2 and "On Windows, use WSL" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr and not (tmp_path / "new").exists()
