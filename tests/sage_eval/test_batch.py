import os
import shutil
import signal
import sqlite3
from pathlib import Path

import psutil
import pytest
from study_support import AGENTS, noted
from support import eventually, is_running

from model_node.loading.experiments import Sources, resolve
from sage_core.cores import usable_cores
from sage_core.errors import InputError
from sage_core.schema.experiment import Experiment
from sage_eval.batch import Batch, Job, Limits
from sage_eval.batch.store import STORE_FILE, Store

PYTHON_TASK = """
class Counter:
    reads, writes = (), ("n",)
    def reset(self, seed): return (0,)
    def step(self): return (1,)

def task():
    variables = {"n": {"observable": True}, "a": {"manipulable": {"choices": [0, 1]}}}
    return {"variables": variables, "max_steps": 2, "engine": Counter()}
"""


def job_in(folder, use="agents.py:lean", params=None, limits=None, files=(), **keys):
    if not (folder / "agents.py").exists():
        (folder / "agents.py").write_text(AGENTS)
    agents = [{"use": use, "params": params or {}}]
    defaults = {"task": "cartpole", "clock": "lockstep", "stop": {"episodes": 2}, "agents": agents}
    setup = resolve(Experiment.parse(defaults | keys), folder, Sources())
    return Job.of(setup, Limits.parse(limits or {}), files)


@pytest.fixture(scope="module")
def shared_batch(tmp_path_factory):
    with Batch(tmp_path_factory.mktemp("batch"), workers=1) as batch:
        yield batch


def run_one(batch, job):
    batch.submit(job)
    return batch.take().outcome


@pytest.mark.parametrize(
    ("fault", "limits", "cause"),
    [
        ("raise", {}, "ValueError: =<b>bad</b>"),
        ("exit", {}, "exited with status 3"),
        ("crash", {}, "Segmentation fault"),
        ("hog", {"memory": "300 MB"}, "out of memory"),
        ("dawdle", {"time": 1.5}, "out of time"),
    ],
)
def test_a_faulty_agent_fails_its_own_trial_only(shared_batch, tmp_path, fault, limits, cause):
    job = job_in(tmp_path, "agents.py:faulty", {"fault": fault}, limits, stop={"episodes": 10**9})
    outcome = run_one(shared_batch, job)
    assert cause in outcome.error
    assert "Traceback" not in outcome.error
    assert f"about to {fault}" in outcome.log
    following = job_in(tmp_path, params={"notes": str(tmp_path / "notes")})
    assert len(run_one(shared_batch, following).episodes) == 2


def test_a_hung_agent_is_ended_with_all_that_it_started(shared_batch, tmp_path):
    job = job_in(tmp_path, "agents.py:faulty", {"fault": "hang"}, {"silence": 2})
    assert "it hung" in run_one(shared_batch, job).error
    eventually(lambda: not is_running(int((tmp_path / "grandchild").read_text())))


def test_a_long_trial_that_keeps_stepping_has_not_hung(shared_batch, tmp_path):
    limits, stop = {"silence": 1.5, "time": 2}, {"episodes": 10**9}
    assert "out of time" in run_one(shared_batch, job_in(tmp_path, limits=limits, stop=stop)).error


def test_no_trial_sees_what_an_earlier_one_left_behind(shared_batch, tmp_path):
    body = "import os\ndef train(env):\n    assert not hasattr(os, 'seen')\n    os.seen = True\n"
    (tmp_path / "leaky.py").write_text(body)
    job = job_in(tmp_path, "leaky.py:train")
    assert [run_one(shared_batch, job.with_seed(seed)).error for seed in (0, 1)] == [None, None]


def test_code_edited_during_a_batch_is_not_run_under_the_old_fingerprint(shared_batch, tmp_path):
    job = job_in(tmp_path, params={"slip": 0.11})
    (tmp_path / "agents.py").write_text(AGENTS + "\nedited = True\n")
    outcome = run_one(shared_batch, job)
    assert "agents.py changed after the batch began" in outcome.error
    assert outcome.blameless


def test_a_job_submitted_twice_runs_once(shared_batch, tmp_path):
    job = job_in(tmp_path, params={"notes": str(tmp_path / "notes")})
    finished = list(shared_batch.run([("a", job), ("b", job), ("c", job)]))
    assert sorted((each.tag, each.cached) for each in finished) == [
        ("a", False),
        ("b", True),
        ("c", True),
    ]
    assert len(noted(tmp_path / "notes")) == 1
    assert shared_batch.take() is None


def test_a_killed_worker_is_replaced_and_its_trial_run_again(shared_batch, tmp_path):
    notes, gate = tmp_path / "notes", tmp_path / "gate"
    shared_batch.submit(job_in(tmp_path, params={"notes": str(notes), "gate": str(gate)}))
    trial = eventually(lambda: noted(notes))[0]
    assert shared_batch.take(timeout=0) is None
    os.kill(psutil.Process(trial).ppid(), signal.SIGKILL)
    eventually(lambda: not is_running(trial))
    gate.touch()
    assert len(shared_batch.take().outcome.episodes) == 2


def test_two_batches_cannot_write_one_folder(shared_batch):
    with pytest.raises(InputError, match="another batch is writing"):
        Batch(shared_batch.folder)


def test_closing_a_batch_ends_the_trial_in_flight_and_frees_the_folder(tmp_path):
    notes = tmp_path / "notes"
    job = job_in(tmp_path, params={"notes": str(notes), "gate": "never"})
    with Batch(tmp_path / "out", workers=1) as batch:
        batch.submit(job)
        trial = eventually(lambda: noted(notes))[0]
    assert not is_running(trial)
    with Batch(tmp_path / "out") as batch:
        assert batch.store.get(job.fingerprint) is None


def test_a_run_ends_at_its_deadline_and_draws_no_more_jobs(shared_batch, tmp_path):
    jobs = iter([("a", job_in(tmp_path))])
    assert list(shared_batch.run(jobs, deadline=0)) == []
    assert next(jobs)[0] == "a"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it needs CPU affinity")
def test_real_time_trials_are_never_packed_beyond_the_cores(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # away from the claims of other batches
    notes, gate, cores = tmp_path / "notes", tmp_path / "gate", os.sched_getaffinity(0)
    params = {"notes": str(notes), "gate": str(gate)}
    timed = job_in(tmp_path, params=params, clock="realtime", stop={"ticks": 5})
    os.sched_setaffinity(0, usable_cores()[:1])
    try:
        with Batch(tmp_path / "out", workers=2) as batch:
            # Both workers are up, and idle, before the real-time trials are given out.
            list(batch.run((seed, job_in(tmp_path, seed=seed)) for seed in (0, 1)))
            batch.submit(timed), batch.submit(timed.with_seed(1))
            eventually(lambda: noted(notes))
            assert batch.take(timeout=0.5) is None
            assert len(noted(notes)) == 1
            gate.touch()
            assert [batch.take().outcome.error for _ in range(2)] == [None, None]
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize(
    "edited", ["agents.py", "nets/__init__.py", "nets/deep.py", "nets/layer.py", "w.txt", "own.py"]
)
def test_the_fingerprint_follows_imports_data_and_a_tasks_code(tmp_path, edited):
    (tmp_path / "nets").mkdir()
    files = {
        "agents.py": "def lean(env):\n    from nets import deep\n",
        "nets/__init__.py": "",
        "nets/deep.py": "from .layer import *\n",
        "nets/layer.py": "",
        "w.txt": "1",
        "own.py": PYTHON_TASK,
        "unrelated.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    def family_after_editing(name):
        (tmp_path / name).write_text(files[name] + "\nchange = 1\n")
        return job_in(tmp_path, task="own.py", files=["*.txt"]).family

    before = job_in(tmp_path, task="own.py", files=["*.txt"]).family
    assert family_after_editing("unrelated.py") == before
    assert family_after_editing(edited) != before


def test_the_fingerprint_ignores_where_the_files_are_and_the_limits(tmp_path):
    here = tmp_path / "here"
    here.mkdir()
    (here / "own.py").write_text(PYTHON_TASK)
    job = job_in(here, task="own.py")
    moved = Path(shutil.copytree(here, tmp_path / "there"))
    assert job_in(moved, task="own.py", limits={"time": 5}).fingerprint == job.fingerprint
    assert job_in(moved, task="own.py", seed=4).fingerprint == job.with_seed(4).fingerprint
    assert job_in(moved, task="own.py", params={"slip": 0}).family != job.family


def test_a_built_in_agents_source_and_packages_are_in_its_fingerprint(tmp_path):
    job = job_in(tmp_path, "actor-critic")
    assert {"module agent_sdk/agents/actor_critic.py", "numpy"} <= job.spec.stamps.keys()
    assert job.files == ()


def test_a_store_that_is_damaged_or_newer_is_refused(tmp_path):
    database = sqlite3.connect(tmp_path / STORE_FILE)
    database.execute("PRAGMA user_version = 3")
    database.close()
    with pytest.raises(InputError, match="reads version 2, not 3"):
        Store(tmp_path)
    (tmp_path / STORE_FILE).write_text("not a database, by any reading of it")
    with pytest.raises(InputError, match="cannot read it"):
        Store(tmp_path)
