"""A stored trial is reused only if all that it read is unchanged."""

import os
import shutil
import sqlite3
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from study_support import read_csv
from support import sage, write

from model_node.loading.experiments import Sources, resolve
from sage_core.schema.experiment import Experiment
from sage_eval.batch import Batch, Job, Limits
from sage_eval.report import Report
from sage_eval.study import run_study

# An episode's return is the number that the agent claims.
TASK = """
variables:
  seen: {init: 0, observable: true}
  claim: {manipulable: {range: [-100, 100]}}
reward: claim
max_steps: 1
"""
AGENT = """
import ctypes, glob, importlib, os, sqlite3, subprocess, sys, tempfile
from pathlib import Path
import numpy as np

def run(*words):
    return subprocess.check_output(words)

def native(path):
    libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    libc.read(libc.open(path.encode(), 0), text, 8)
    return text.value

def optional(name):
    try:
        return importlib.import_module(name).N
    except ImportError:
        return 1

{}

def play(env, path=None):
    env.reset()
    env.step([float({})])
"""
# A worker that this is imported into has only the audit hook, as one on macOS has.
NO_SECCOMP = "import platform\nplatform.release = lambda: '4.4.0'\n"


def case(name, reads, before, after, needs_seccomp=False, top=""):
    """The agent's expression `reads` is 1 with the files `before`, and 2 once `after` are written.

    A name in capitals is an environment variable's.
    """
    return pytest.param(reads, before, after, needs_seccomp, top, id=name)


def edited(name, reads, needs_seccomp=False, others=None, top=""):
    before = {"w.txt": "1"} | (others or {})
    return case(name, reads, before, {"w.txt": "2"}, needs_seccomp, top)


PYTHON = "run(sys.executable, '-S', 's.py')"
CASES = [
    edited("open", "open('w.txt').read()"),
    edited("on import", "W", top="W = Path(__file__).with_name('w.txt').read_text()"),
    edited("mapped", "np.memmap('w.txt', 'u1', 'r')[0] - 48"),
    edited("for update", "open('w.txt', 'r+').read()"),
    edited("native, named in params", "native(path)"),
    edited("native", "native('w' + '.txt')", True),
    edited("a program's argument", "run('cat', 'w.txt')"),
    edited("a shell script's data", "run('sh', 's.sh')", True, {"s.sh": "cat < w.txt"}),
    edited("a Python script's data", PYTHON, True, {"s.py": "print(open('w.txt').read())"}),
    case("a script", "run('sh', 's.sh')", {"s.sh": "echo 1"}, {"s.sh": "echo 2"}),
    case(
        "a script's import",
        PYTHON,
        {"s.py": "import m; print(m.N)", "m.py": "N = 1"},
        {"m.py": "N = 1 + 1"},
        True,
    ),
    case(
        "a script's missing import",
        PYTHON,
        {"s.py": "try:\n    from m import N\nexcept ImportError:\n    N = 1\nprint(N)"},
        {"m.py": "N = 2"},
        True,
    ),
    case(
        "a script's glob",
        PYTHON,
        {
            "s.py": "import pathlib\nprint(max(p.read_text() for p in pathlib.Path().glob('*.w')))",
            "a.w": "1",
        },
        {"b.w": "2"},
        True,
    ),
    case("a late import", "optional('m')", {"m.py": "N = 1"}, {"m.py": "N = 1 + 1"}),
    case("a missing module", "optional('m')", {}, {"m.py": "N = 2"}),
    case("a listing", "len(glob.glob('d/*'))", {"d/a": ""}, {"d/b": ""}),
    case("a shell's listing", "run('sh', '-c', 'ls d | wc -l')", {"d/a": ""}, {"d/b": ""}, True),
    case("a missing file", "1 + os.path.exists('extra')", {}, {"extra": ""}),
    case("a size", "os.path.getsize('sized')", {"sized": "a"}, {"sized": "ab"}),
    case("a variable", "os.environ['G' + 'AIN']", {"GAIN": "1"}, {"GAIN": "2"}),
    case("an unset variable", "os.getenv('G' + 'AIN', 1)", {}, {"GAIN": "2"}),
    case("all variables", "1 + sum(n[1:] == 'AIN' for n in os.environ)", {}, {"GAIN": "2"}),
    case("a script's variable", "run('sh', 's.sh')", {"s.sh": "echo ${GAIN:-1}"}, {"GAIN": "2"}),
]


@pytest.fixture(scope="module", params=["seccomp", "audit hook"])
def batch(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    if request.param == "seccomp" and sys.platform != "linux":
        pytest.skip("it needs Linux")
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "audit hook":
            write(folder / "site" / "sitecustomize.py", NO_SECCOMP)
            patch.syspath_prepend(folder / "site")
        with Batch(folder / "out", workers=1) as batch:
            batch.has_seccomp = request.param == "seccomp"
            yield batch


def job_in(folder, reads, top="", path=None, limits=None):
    write(folder / "task.yaml", TASK)
    # Each test has a fingerprint of its own.
    (folder / "agent.py").write_text(AGENT.format(f"{top}\n# {folder}", reads))
    agents = [{"use": "agent.py:play", "params": {"path": path}}]
    keys = {"task": "task.yaml", "clock": "lockstep", "stop": {"episodes": 1}, "agents": agents}
    return Job.of(resolve(Experiment.parse(keys), folder, Sources()), Limits.parse(limits or {}))


def claimed(batch, job):
    """What the trial scored, and whether it was reused."""
    batch.submit(job)
    _, outcome, cached = batch.take()
    return outcome.error or outcome.episodes[0].score, cached


@pytest.mark.parametrize(("reads", "before", "after", "needs_seccomp", "top"), CASES)
@pytest.mark.heavy
def test_a_trial_runs_again_once_what_it_read_changes(
    batch, tmp_path, monkeypatch, reads, before, after, needs_seccomp, top
):
    def change(files):
        for name, text in files.items():
            monkeypatch.setenv(name, text) if name.isupper() else write(tmp_path / name, text)

    if needs_seccomp and not batch.has_seccomp:
        pytest.skip("an audit hook cannot see this")
    change(before)
    job = job_in(tmp_path, reads, top, "w.txt" if reads.endswith("(path)") else None)
    assert claimed(batch, job) == (1, False)
    change({"unrelated.txt": "", "unrelated.py": ""})
    assert claimed(batch, job) == (1, True)
    change(after)
    assert claimed(batch, job) == (2, False)


def test_every_trial_of_a_worker_depends_on_the_file_and_old_results_come_back(batch, tmp_path):
    job = job_in(tmp_path, "W", "W = np.load('w.npy', mmap_mode='r')[0]")
    for weight, reused in ((1, False), (2, False), (1, True), (2, True)):
        np.save(tmp_path / "w.npy", [weight])
        os.utime(tmp_path / "w.npy", (0, 0))
        assert [claimed(batch, job.with_seed(seed)) for seed in (0, 1)] == [(weight, reused)] * 2


def test_what_a_trial_wrote_for_itself_is_no_input(batch, tmp_path):
    body = """
    def keep():
        with tempfile.TemporaryDirectory() as scratch:
            for path in (Path("saved"), Path(scratch, "saved")):
                path.write_bytes(os.urandom(9))
                path.read_bytes()
        cache = Path("../.cache/library")
        cache.mkdir(parents=True, exist_ok=True)
        with open(cache / "uses", "a+") as uses:
            uses.write("once more")
        with open("log.csv", "a") as log:
            log.write("row" if os.path.getsize("log.csv") else "heading")
        return 1
    """
    job = job_in(tmp_path / "lab", "keep()", textwrap.dedent(body), "log.csv")
    assert [claimed(batch, job.with_seed(seed)) for seed in (0, 1, 2)] == [(1, False)] * 3
    assert [claimed(batch, job.with_seed(seed)) for seed in (0, 1, 2)] == [(1, True)] * 3


def test_a_trial_that_rewrites_what_it_read_is_never_reused(batch, tmp_path):
    top = "N = int(Path('n').read_text())\nPath('n').write_text(str(N + 1))"
    write(tmp_path / "n", "1")
    job = job_in(tmp_path, "N", top)
    assert [claimed(batch, job) for _ in range(2)] == [(1, False), (2, False)]
    assert batch.reuse.fail_outdated().keys().isdisjoint([job.fingerprint])


def test_a_link_that_is_moved_counts_as_a_change(batch, tmp_path):
    write(tmp_path / "a" / "w", "1"), write(tmp_path / "b" / "w", "2")
    job = job_in(tmp_path, "Path('latest/w').resolve().read_text()")
    for target, expected in (("a", 1), ("b", 2)):
        (tmp_path / "latest").unlink(missing_ok=True)
        (tmp_path / "latest").symlink_to(target)
        assert claimed(batch, job) == (expected, False)


def test_a_failure_is_stored_only_for_its_inputs_and_its_limits(batch, tmp_path):
    reads = "open('w.txt').read() or os._exit(3)"
    write(tmp_path / "w.txt", "")
    job = job_in(tmp_path, reads)
    assert "status 3" in claimed(batch, job)[0]
    assert batch.reuse.stored(job).failed
    assert batch.reuse.stored(job_in(tmp_path, reads, limits={"time": 999})) is None
    write(tmp_path / "w.txt", "2")
    assert batch.reuse.stored(job) is None


def test_a_package_that_is_installed_again_under_one_version_is_a_change(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"

    def install(number):
        shutil.rmtree(site / "policy-1.dist-info", ignore_errors=True)
        write(site / "policy.py", f"N = {number}" + " " * number)
        write(site / "policy-1.dist-info" / "RECORD", f"policy.py,sha256={number},6")

    install(1)
    monkeypatch.syspath_prepend(site)
    job = job_in(tmp_path / "lab", "optional('policy')")
    with Batch(tmp_path / "out", workers=1) as batch:
        assert [claimed(batch, job) for _ in range(2)] == [(1, False), (1, True)]
        install(2)
        assert claimed(batch, job) == (2, False)


def write_study(folder, reads="open('w.txt').read()", top=""):
    write(folder / "task.yaml", TASK), write(folder / "w.txt", "1")
    (folder / "agent.py").write_text(AGENT.format(top, reads))
    text = "task: task.yaml\nstop: {episodes: 1}\nseeds: 2\nagents: ['agent.py:play']"
    return write(folder / "study.yaml", text)


def returns(out):
    return [row["mean_return"] for row in read_csv(out / "results.csv")]


def test_a_copied_study_is_judged_by_its_own_files_and_says_what_changed(tmp_path):
    run_study(write_study(tmp_path / "a"), tmp_path / "a" / "out", workers=1)
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert run_study(copy / "study.yaml", copy / "out", workers=1).reused == 2
    write(copy / "w.txt", "2")
    tally = run_study(copy / "study.yaml", copy / "out", workers=1)
    assert tally.notices == ["2 earlier results are left out, because w.txt changed."]
    assert returns(copy / "out") == ["2.0", "2.0"]


def test_no_mean_mixes_two_versions_of_a_file(tmp_path):
    def edit(tally, trial):
        if tally.ran == 1:
            write(tmp_path / "w.txt", "2")

    study = write_study(tmp_path)
    assert run_study(study, tmp_path / "out", workers=1, observer=edit).failed >= 1
    rows = read_csv(tmp_path / "out" / "results.csv")
    assert rows[0]["error"] == "w.txt changed after the batch began"
    assert "1.0" not in returns(tmp_path / "out")
    assert run_study(study, tmp_path / "out", workers=1).failed == 0
    assert returns(tmp_path / "out") == ["2.0", "2.0"]


@pytest.mark.heavy
@pytest.mark.parametrize("uses", ["'reward': W", "'reward': 'n', 'engine': Paying()"])
def test_a_python_tasks_own_data_is_an_input(tmp_path, uses):
    task = f"""
    from pathlib import Path
    W = float(Path(__file__).with_name("w.txt").read_text())

    class Paying:
        reads, writes = (), ("n",)
        def reset(self, seed): return (0,)
        def step(self): return (W,)

    def task():
        n = {{"observable": True}} | ({{}} if {"engine" in uses} else {{"init": 0}})
        variables = {{"n": n, "claim": {{"manipulable": {{"range": [0, 1]}}}}}}
        return {{"variables": variables, "max_steps": 1, {uses}}}
    """
    study = write_study(tmp_path, "0")
    write(tmp_path / "own.py", task)
    study.write_text(study.read_text().replace("task.yaml", "own.py"))
    for pay in ("1.0", "2.0"):
        write(tmp_path / "w.txt", pay)
        run_study(study, tmp_path / "out", workers=1)
        assert returns(tmp_path / "out") == [pay] * 2


def test_trials_of_the_first_release_are_kept_and_run_again(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "study-v1", tmp_path / "old")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert "run by sage-sim 0.1.0" in Report(folder).html()
    tally = run_study(folder / "study.yaml", folder, workers=1)
    assert (tally.reused, tally.ran) == (0, 4)
    assert "0.1.0 are not reused" in tally.notices[0]
    for name in ("trials.sqlite", "study.json", "episodes.csv"):
        assert (folder / "0.1.0" / name).read_bytes() == before[name]
    assert Report(folder / "0.1.0").done == 4
    assert run_study(folder / "study.yaml", folder, workers=1).reused == 4


BALANCER = """
import numpy as np

def play(env):
    weights = np.load("w.npy")
    while True:
        seen, over = env.reset()[0], False
        while not over:
            seen, _, terminated, truncated, _ = env.step(int(weights @ seen > 0))
            over = terminated or truncated
"""


@pytest.mark.heavy
def test_a_broken_checkpoint_fails_the_profiles_gate(tmp_path):
    write(tmp_path / "agent.py", BALANCER), write(tmp_path / "listed.txt", "a")
    write(tmp_path / "suites" / "s.yaml", "files: ../listed.txt\nticks: 1000\nrepeats: 3")

    def profile(*flags):
        words = ("agent.py:play", "--suite", "suites/s.yaml", "--trials", 8, "--out", "now")
        done = sage("profile", *words, "-j", 1, *flags, cwd=tmp_path)
        return done.returncode, done.stdout + done.stderr

    np.save(tmp_path / "w.npy", [0.1, 0.5, 3, 1])
    assert profile()[0] == 0
    shutil.copytree(tmp_path / "now", tmp_path / "good")
    status, said = profile("--baseline", "good")
    assert status == 0 and "0 trials ran" in said
    np.save(tmp_path / "w.npy", [0, 0, -3, -1])
    status, said = profile("--baseline", "good")
    assert status == 1 and "because w.npy changed" in said
    write(tmp_path / "listed.txt", "b")
    assert "0 were reused" in profile()[1]
    assert 'no file matches "absent"' in profile("--files", "absent")[1]
    assert "0 were reused" in profile("--files", "w.npy")[1]


@pytest.mark.heavy
def test_a_transfer_runs_again_when_its_data_changes(tmp_path):
    write(tmp_path / "agent.py", BALANCER), write(tmp_path / "listed.txt", "a")

    def stored_trials():
        tasks = ("cartpole", "{name: cartpole, params: {gravity: 20}}")
        flags = ("--episodes", 20, "--seeds", 1, "-j", 1, "--out", "out", "--files", "listed.txt")
        done = sage("transfer", "agent.py:play", *tasks, *flags, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        with closing(sqlite3.connect(tmp_path / "out" / "trials.sqlite")) as store:
            return store.execute("SELECT count(*) FROM trials").fetchone()[0], done.stderr

    np.save(tmp_path / "w.npy", [0, 0, -1, 0])
    assert stored_trials()[0] == 4
    np.save(tmp_path / "w.npy", [0, 0, -1, -1])
    assert "2 earlier results are left out, because w.npy changed" in stored_trials()[1]
    write(tmp_path / "listed.txt", "b")
    assert stored_trials()[0] == 8
