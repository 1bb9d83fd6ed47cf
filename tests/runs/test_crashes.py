"""No episode whose end an agent saw is lost, whatever befalls the run."""

import json
import os
import socket
import subprocess
import sys

import pytest
from support import COMMAND, PATIENCE, ROOT, episodes, run, sage, write

heavy = pytest.mark.heavy
COUNTING = """
    import os

    def play(env, then=""):
        with open("seen.txt", "wb", buffering=0) as seen:
            exec(then)
            while True:
                env.reset()
                while not any(env.step(0)[2:4]):
                    pass
                seen.write(b".")
                print("an episode has ended", flush=True)
"""


def experiment(folder, rest, then=""):
    write(folder / "mine.py", COUNTING)
    agent = {"use": "mine.py:play", "params": {"then": then}}
    write(
        folder / "e.yaml", f"task: cartpole\nclock: lockstep\nagents: {json.dumps(agent)}\n{rest}"
    )


def counted(folder):
    """The summary, once it is seen to agree with the rows and with the agent."""
    summary = json.loads((folder / "out" / "summary.json").read_text())
    rows = episodes(folder / "out")
    assert len(rows) >= len((folder / "seen.txt").read_text()) > 0
    assert summary["episodes"] == len(rows)
    mean = sum(float(row["return"]) for row in rows) / len(rows)
    assert summary["mean_return"] == pytest.approx(mean)
    return summary


def crash(*flags):
    words = [sys.executable, "-m", "tests.crashes", *flags]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and " 0 failed" in done.stdout, done.stdout + done.stderr


def cases(*rows):
    return [f"--case={json.dumps(row)}" for row in rows]


@pytest.mark.heavy
def test_a_kill_loses_no_episode():
    crash(
        *cases(
            ["run", "zmq", "lockstep", "kill", "model", 20],
            ["by hand", "zmq", "lockstep", "kill", "controller", 20],
            ["apart", "zmq", "lockstep", "kill", "model", 20],
        )
    )


@heavy
def test_a_long_pause_fails_nothing():
    victims = ["model", "controller", "view", "agent", "supervisor", "all"]
    rows = [["run", "zmq", "realtime", "stop", victim, 3, 0, 13] for victim in victims]
    rows += [["apart", "zmq", "realtime", "stop", "controller", 3, 0, 13]]
    crash(*cases(*rows), "--at-once=7")


@heavy
def test_drawn_crashes_lose_no_episode():
    crash("--cases=8", "--at-once=8")


@pytest.mark.parametrize("transport", ["inproc", pytest.param("zmq", marks=heavy)])
@pytest.mark.parametrize("redirection", ["2>&1", pytest.param(">&- 2>&-", marks=heavy)])
def test_a_run_goes_on_when_nobody_reads_its_output(tmp_path, transport, redirection):
    experiment(tmp_path, "stop: {episodes: 5}")
    reader, writer = os.pipe()
    os.close(reader)
    words = [*COMMAND, "run", "e.yaml", "--out", "out", "--transport", transport]
    words = ["sh", "-c", f'exec "$@" {redirection}', "sh", *words]
    status = subprocess.call(words, cwd=tmp_path, stdout=writer, timeout=PATIENCE)
    os.close(writer)
    summary = counted(tmp_path)
    assert (status, summary["status"], summary["episodes"]) == (0, "complete", 5)
    assert (tmp_path / "out" / "returns.png").exists()


@heavy
def test_json_that_cannot_be_printed_fails_the_command_and_not_the_run(tmp_path):
    experiment(tmp_path, "stop: {episodes: 5}")
    words = [*COMMAND, "run", "e.yaml", "--out", "out", "--transport", "inproc", "--json"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(words, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "cannot write the summary" in done.stderr
    assert counted(tmp_path)["status"] == "complete"


def test_an_agent_in_the_same_process_may_change_the_working_folder(tmp_path):
    experiment(tmp_path, "stop: {episodes: 5}", "os.mkdir('away'); os.chdir('away')")
    done = sage("run", "e.yaml", "--out", "out", "--transport", "inproc", cwd=tmp_path)
    assert done.returncode == 0 and "Plot: out/returns.png" in done.stdout
    assert counted(tmp_path)["status"] == "complete" and not os.listdir(tmp_path / "away")


@pytest.mark.parametrize("record", [False, pytest.param(True, marks=heavy)])
def test_on_a_full_disk_the_agent_sees_no_end_that_has_no_row(tmp_path, record):
    experiment(tmp_path, f"record: {record}")
    # A limit on file size fails a write in the middle, as a full disk does.
    start = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2)\n"
    start += "from sage_sim.cli import main; main()"
    words = [sys.executable, "-c", start, "run", "e.yaml", "--out", "out", "--transport", "inproc"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "cannot write" in counted(tmp_path)["reason"]
    assert (tmp_path / "out" / "episodes.csv").read_text().endswith("\n")


@heavy
def test_a_cut_episode_and_refused_actions_are_shown_beside_the_score(tmp_path):
    agent = """
        def play(env):
            while True:
                env.reset()
                env.step(7)
                while not any(env.step(0)[2:4]):
                    pass
    """
    write(tmp_path / "mine.py", agent)
    task = "{reward: 1, max_steps: 10, variables: {u: {manipulable: {choices: [0, 1]}}}}"
    write(tmp_path / "t.yaml", task)
    text = "{task: t.yaml, clock: lockstep, agents: 'mine.py:play', stop: {ticks: 23}}"
    summary = run(tmp_path, text, "--transport", "inproc")
    rows = [(row["return"], row["cut"], row["refused"]) for row in episodes(tmp_path / "out")]
    assert rows == [("10.0", "", "1"), ("10.0", "", "1"), ("3.0", "stop", "1")]
    trouble = summary["trouble"]
    assert (summary["mean_return"], trouble["cut_episodes"], trouble["refused_actions"]) == (
        10,
        1,
        3,
    )


@heavy
@pytest.mark.parametrize("victim", ["model", "controller"])
def test_ctrl_c_ends_a_run_whose_node_is_stopped(live, victim):
    started = live("task: cartpole\nclock: {speed: 5}")
    started.wait_for_ticks(100)
    started.node(victim).suspend()
    assert started.interrupt() == 0
    assert started.summary["status"] == "interrupted"
    assert started.summary["episodes"] == len(episodes(started.folder))


def test_a_program_waits_for_its_world_as_long_as_it_is_told(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = ["--connect", f"tcp://127.0.0.1:{silent.getsockname()[1]}", "--wait", "0.3"]
        program = [sys.executable, "-c", "import agent_sdk; agent_sdk.connect()"]
        done = sage("agent", *flags, "--program", "--", *program, cwd=tmp_path)
    assert done.returncode == 1 and "within 0.3 s" in done.stderr
