import json
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import own_environments
import psutil
import pytest
from study_support import AGENTS, noted, read_csv, start_sage_sim, write_study
from support import eventually, is_running, write

from sage_core.errors import InputError
from sage_core.installed import data_folder
from sage_eval.batch import Batch, dask_pool
from sage_eval.study import load_study, run_study

pytest.importorskip("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
STUDY = """
task: ../pole.yaml
stop: {{episodes: 12}}
seeds: 3
files: [slip.txt]
agents:
  - {{name: own, use: "agents.py:own", params: {{notes: {0}/notes, gate: {0}/gate, after: 3}}}}
  - {{name: ac, use: actor-critic}}
conditions:
  clean: []
  noisy: [noise: {{std: 30%}}]
  inverted: [{{at: {{episode: 6}}, invert: [push]}}]
"""
OWN = """
import neighbour

def own(env, **keys):
    lean(env, neighbour.read_slip(), **keys)
"""


class Cluster:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self._file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0")
        eventually(lambda: self._file.exists() and self._file.read_text().endswith("}"))
        self.address = json.loads(self._file.read_text())["address"]

    def add_worker(self):
        scratch = ["--local-directory", self._folder / "scratch"]
        return self._start("worker", "--no-nanny", "--nthreads", "1", *scratch)

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = subprocess.Popen([*command, "--scheduler-file", self._file], cwd=self._folder)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path):
    (tmp_path / "cluster").mkdir()
    with ExitStack() as stack:
        yield Cluster(tmp_path / "cluster", stack)


@pytest.mark.heavy
def test_workers_are_sent_an_environments_source_and_a_programs_objects(
    cluster, tmp_path, monkeypatch
):
    lab = tmp_path / "lab"
    write(lab / "worlds" / "walking.py", own_environments.OWN.read_text())
    write(lab / "worlds" / "mine.py", "from walking import Walk as Mine")
    monkeypatch.chdir(lab)
    study = {"task": "env:worlds/mine.py:Mine", "stop": {"episodes": 1}, "seeds": 2}
    design = load_study(study | {"agents": {"name": "right", "policy": lambda seen: [1.0]}})
    assert {file.name for job in design.jobs.values() for file in job.files} > {
        "walking.py",
        "mine.py",
    }
    cluster.add_worker()
    run_study(design, tmp_path / "out", scheduler=cluster.address)
    assert [row["mean_success"] for row in read_csv(tmp_path / "out" / "results.csv")] == [
        "1.0"
    ] * 2


def write_project(folder, signals):
    study = write_study(folder / "lab", STUDY.format(signals), AGENTS + OWN)
    shutil.copy(data_folder("tasks") / "cartpole.yaml", folder / "pole.yaml")
    (study.parent / "neighbour.py").write_text("read_slip = lambda: float(open('slip.txt').read())")
    (study.parent / "slip.txt").write_text("0.2")
    return study


@pytest.mark.heavy
def test_one_process_two_and_a_cluster_that_loses_a_worker_agree(cluster, tmp_path):
    workers = {worker.pid: worker for worker in (cluster.add_worker(), cluster.add_worker())}
    study, notes, gate = (
        write_project(tmp_path / "a", tmp_path),
        tmp_path / "notes",
        tmp_path / "gate",
    )
    out = tmp_path / "dask"
    with start_sage_sim("batch", study, "--out", out, "--scheduler", cluster.address) as batch:
        try:
            # The fourth and fifth trials to begin wait at the gate, one on each worker.
            waiting = eventually(lambda: noted(notes)[3:] and noted(notes)[4:] and noted(notes)[3:])
            shutil.rmtree(tmp_path / "a")
            victim = next(p.pid for p in psutil.Process(waiting[1]).parents() if p.pid in workers)
            workers[victim].kill()
            eventually(lambda: not is_running(waiting[1]))
        finally:
            gate.touch()
        errors = batch.communicate()[1]
    assert batch.returncode == 0, errors
    assert len(read_csv(out / "results.csv")) == 18

    study = write_project(tmp_path / "b", tmp_path)
    for count in (1, 2):
        assert run_study(study, tmp_path / str(count), workers=count).ran == 18
        for name in ("results.csv", "episodes.csv", "events.csv"):
            assert (tmp_path / str(count) / name).read_bytes() == (out / name).read_bytes()


@pytest.mark.heavy
def test_what_a_trial_read_on_a_cluster_decides_whether_it_is_reused(cluster, tmp_path):
    cluster.add_worker()
    agent = """
def own(env, sent):
    slips = [open(sent).read(), open({shared!r}).read()]
    if os.path.exists("unsent.txt"):
        slips.append(open("unsent.txt").read())
    lean(env, sum(map(float, slips)))
"""
    text = "task: cartpole\nstop: {episodes: 2}\nseeds: 1\n"
    text += "agents: [{use: 'agents.py:own', params: {sent: sent.txt}}]"
    shared, lab = tmp_path / "shared.txt", tmp_path / "lab"
    study = write_study(lab, text, AGENTS + agent.format(shared=str(shared)))

    def run():
        tally = run_study(study, tmp_path / "out", scheduler=cluster.address)
        (row,) = read_csv(tmp_path / "out" / "results.csv")
        return tally.ran, row["error"] or float(row["mean_return"]) > 100

    for file in (shared, lab / "sent.txt"):
        file.write_text("0")
    assert [run(), run()] == [(1, True), (0, True)]
    for file in (shared, lab / "sent.txt"):
        file.write_text("1")
        assert run() == (1, False)
        file.write_text("0.0")
        assert run() == (1, True)
    (lab / "unsent.txt").write_text("1")
    assert "unsent.txt, which the cluster was not sent" in run()[1]


@pytest.mark.heavy
def test_losing_the_scheduler_stops_the_batch_with_a_message(cluster, tmp_path):
    study = write_study(tmp_path, "task: cartpole\nstop: {episodes: 1}\nagents: [random]")
    out = tmp_path / "out"
    with start_sage_sim("batch", study, "--out", out, "--scheduler", cluster.address) as batch:
        assert "once a worker joins" in batch.stderr.readline()
        cluster.scheduler.kill()
        errors = batch.stderr.read()
    assert batch.returncode == 1
    assert cluster.address in errors
    assert "Traceback" not in errors


@pytest.mark.heavy
def test_transfer_says_that_it_waits_and_runs_once_a_worker_joins(cluster, tmp_path):
    flags = ("--episodes", 20, "--seeds", 1, "--out", tmp_path / "out", "--json")
    words = ("transfer", "random", "cartpole", "led-match", "--scheduler", cluster.address)
    with start_sage_sim(*words, *flags) as transfer:
        try:
            assert "Waiting for a worker" in transfer.stderr.readline()
        finally:
            cluster.add_worker()
        said, errors = transfer.communicate()
    assert transfer.returncode == 0, errors
    assert json.loads(said)["failed"] == 0


def test_a_scheduler_that_is_not_there_is_bad_input(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_pool, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
            Batch(tmp_path / "out", scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert not (tmp_path / "out").exists()
