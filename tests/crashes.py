"""Kill, stop or starve a run's processes at drawn moments, and see that no episode is lost.

    python -m tests.crashes --cases 200

A case is fixed by its seed, apart from the machine's timing. Each node is a real process that runs
the real command, but is forked from this one, since starting Python costs far more than a case.
"""

import argparse
import csv
import importlib
import importlib.util
import json
import multiprocessing
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from tests.support import episodes, eventually, is_running, write

PRELOADED = [
    *(f"sage_sim.commands.{c}" for c in ("run", "model", "controller", "view", "agent", "replay")),
    *("sage_sim.cli", "sage_core.transport.tcp", "view_node.learning_curve", "gymnasium"),
    "matplotlib.backends.backend_agg",
]
TASK = """
    dt: 4 ms
    variables:
      u: {manipulable: {choices: [0, 1]}}
      number: {observable: true, init: episode, next: episode}
    reward: 0.1 * episode + u
    max_steps: 10
"""
AGENT = """
    import os, time

    def play(env, at_speed):
        with open("seen.txt", "ab", buffering=0) as seen:
            while not os.path.exists("enough"):
                env.reset()
                ended, total = False, 0.0
                while not ended:
                    observation, reward, _, ended, _ = env.step(int(total) % 2)
                    total += reward
                seen.write(f"{observation[0]:.0f} {total}\\n".encode())
                if observation[0] > at_speed:
                    time.sleep(0.1)
"""
NODES = ("model", "controller", "view", "agent")


@dataclass(frozen=True)
class Case:
    """`fault` befalls `victim`, `delay` seconds after the agent has seen `after` episodes end.

    `start` is "run", "by hand", or "apart": by hand, with a Model that cannot reach the folder.
    """

    start: str
    transport: str
    clock: str
    fault: str
    victim: str
    after: int = 5
    delay: float = 0.0
    seconds: float = 0.0


def draw(seed):
    chance = random.Random(seed)
    transport = chance.choices(["zmq", "ros2", "inproc"], [16, 2, 2])[0]
    if transport == "ros2" and importlib.util.find_spec("rclpy") is None:
        transport = "zmq"
    start = chance.choice(["run", "run", "by hand", "apart"])
    victims = [*NODES, "model", "controller", "all", *(["supervisor"] if start == "run" else [])]
    if transport == "inproc":
        start, victims = "run", ["all"]
    clock = chance.choice(["lockstep", "realtime", "charged"])
    fault = chance.choices(["kill", "stop", "starve", "stop, then kill"], [4, 3, 1, 1])[0]
    seconds = chance.choice([0.5, 4, 13]) if fault != "kill" else 0
    after = chance.randint(1, 12 if clock == "realtime" else 60)
    delay = round(chance.uniform(0, 0.04), 4)
    return Case(start, transport, clock, fault, chance.choice(victims), after, delay, seconds)


def fork_command(words, environment=(), keep=(), prepare=lambda: None):
    """Run `sage-sim WORDS` in a session of its own, and return its process id."""
    if pid := os.fork():
        return pid
    status = 1
    try:
        os.setsid()
        for number in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2, *keep}:
            with suppress(OSError):
                os.close(number)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        os.environ.update(environment)
        sys.argv = ["sage-sim", *map(str, words)]
        prepare()
        sys.modules["sage_sim.cli"].main()
    except SystemExit as error:
        status = error.code
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


def fork_nodes():
    """In a supervisor: fork each node that it would start anew."""

    def start(words, env, pass_fds, **_):
        return SimpleNamespace(pid=fork_command(words[3:], env, pass_fds))

    stand_in = SimpleNamespace(Popen=start, DEVNULL=subprocess.DEVNULL)
    sys.modules["controller_node.processes"].subprocess = stand_in


def hide_folder():
    """In a Model: as on another machine, the Controller's folder is not there."""
    sys.modules["model_node.serving.episode_store"].identity_of = lambda path: None


class Run:
    """A case's processes, started in the working folder."""

    def __init__(self, case):
        self.case, self.folder = case, Path("out")
        write(Path("task.yaml"), TASK)
        write(Path("player.py"), AGENT)
        params = json.dumps({"at_speed": case.after + 40})
        agents = f"{{use: 'player.py:play', params: {params}}}"
        write(Path("e.yaml"), f"{{task: task.yaml, clock: {case.clock}, agents: {agents}}}")
        Path("seen.txt").touch()
        if case.start == "run":
            words = ["run", "e.yaml", "--out", "out", "--transport", case.transport]
            self.pids = {"supervisor": fork_command(words, prepare=fork_nodes)}
            return
        self._ports = [socket.socket() for _ in range(2)]
        control, agents = map(self._address, self._ports)
        commands = {
            "controller": ["e.yaml", "--control", control, "--out", "out", "--views", 1],
            "model": ["e.yaml", "--control", control, "--listen", agents],
            "view": ["--control", control],
            "agent": ["player.py:play", "--params", params, "--connect", agents],
        }
        prepare = hide_folder if case.start == "apart" else lambda: None
        self.pids = {n: fork_command([n, *words], prepare=prepare) for n, words in commands.items()}

    def _address(self, holder):
        if self.case.transport == "ros2":
            return f"ros2://sage_private_{os.getpid()}"
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{holder.getsockname()[1]}"

    def seen(self):
        """The return of each episode that the agent saw end, by its number."""
        lines = Path("seen.txt").read_text().split("\n")[:-1]
        return {int(number): float(total) for number, total in map(str.split, lines)}

    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    def wait_for_episodes(self, count):
        def reached():
            assert any(map(is_running, self.pids.values())), "the run has ended"
            return len(self.seen()) >= count

        eventually(reached, f"{count} episodes")

    def signal(self, victim, number):
        for pid in set(self.pids.values()) if victim == "all" else [self.pids[victim]]:
            if is_running(pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def wait_for_end(self):
        eventually(lambda: not any(map(is_running, self.pids.values())), "every process to end")


def inflict(run):
    case = run.case
    run.wait_for_episodes(case.after)
    run.pids = run.summary()["pids"] | run.pids
    time.sleep(case.delay)
    if case.fault == "starve":
        # A hundredth of the time, in slices, as on a machine that is swapping.
        for _ in range(int(case.seconds * 2)):
            run.signal(case.victim, signal.SIGSTOP)
            time.sleep(0.5)
            run.signal(case.victim, signal.SIGCONT)
            time.sleep(0.005)
    elif case.fault != "kill":
        run.signal(case.victim, signal.SIGSTOP)
        time.sleep(case.seconds)
        if case.clock == "realtime" and case.victim in ("controller", "view", "supervisor"):
            run.wait_for_episodes(len(run.seen()) + 3)
        if case.fault == "stop":
            run.signal(case.victim, signal.SIGCONT)
    if "kill" in case.fault:
        run.signal(case.victim, signal.SIGKILL)


def finish(run):
    """See the run to its end, and return the status that it must have."""
    case = run.case
    killed = case.victim if "kill" in case.fault else None
    if killed in (None, "view"):
        run.wait_for_episodes(len(run.seen()) + 3)
        Path("enough").touch()
        status = "complete"
    else:
        status = "interrupted" if killed == "supervisor" else "failed"
    if case.start != "run" and killed in (None, "view", "agent"):
        # Started by hand, a world waits for another agent.
        eventually(lambda: not is_running(run.pids["agent"]), "the agent to end")
        run.signal("controller", signal.SIGINT)
        status = "interrupted"
    run.wait_for_end()
    return status


def assert_agrees(summary, rows):
    assert summary["episodes"] == len(rows), f"{summary['episodes']} episodes, {len(rows)} rows"
    returns = [float(row["return"]) for row in rows if row["cut"] in ("", "abandoned")]
    if returns:
        assert abs(summary["mean_return"] - sum(returns) / len(returns)) < 1e-9, "the mean differs"
        assert summary["ticks"] >= int(rows[-1]["end_tick"]), "the summary has too few ticks"


def check(run, status):
    case, seen, rows = run.case, run.seen(), episodes(run.folder)
    killed = case.victim if "kill" in case.fault else None
    assert [int(row["episode"]) for row in rows] == list(range(len(rows))), "rows are out of order"
    kept = list(rows)
    for file in Path().glob("unconfirmed-episodes-*.csv"):
        assert case.start == "apart" and killed, "a Model left rows of its own"
        kept += csv.DictReader(file.read_text().splitlines())
    returns = {int(row["episode"]): float(row["return"]) for row in kept}
    lost = [n for n, total in seen.items() if not abs(returns.get(n, -1) - total) < 1e-6]
    assert not lost, f"the agent saw {len(seen)} episodes end, and these have no row: {lost}"

    if killed == "all" or (killed == "controller" and case.start == "apart"):
        # Nothing that can reach the folder was left to count the last rows. Replay does it.
        assert_agrees(run.summary(), rows[: run.summary()["episodes"]])
    else:
        assert_agrees(run.summary(), rows)
        assert run.summary()["status"] == status, run.summary()["reason"]
    verified = os.waitpid(fork_command(["replay", "out", "--verify"]), 0)[1]
    assert_agrees(run.summary(), rows)
    assert run.summary()["status"] == status, run.summary()["reason"]
    log = Path("log.txt").read_text()
    assert verified == 0, "the recording does not verify"
    assert killed or f"ticks, {len(rows)} episodes." in log, "the recording lacks episodes"
    assert "Traceback" not in log
    return len(seen)


def try_case(case):
    """In a process of its own. Returns the case, the episodes seen, and what went wrong."""
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        log = os.open("log.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        run = Run(case)
        try:
            inflict(run)
            return case, check(run, finish(run)), ""
        except Exception:
            return case, 0, traceback.format_exc() + Path("log.txt").read_text()[-2000:]
        finally:
            run.signal("all", signal.SIGKILL)


def try_cases(cases, at_once):
    """Print each failure and a total. Returns the number of failures."""
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", OPENBLAS_NUM_THREADS="1")
    for name in PRELOADED:
        importlib.import_module(name)
    failures, total, faults = 0, 0, Counter()
    with multiprocessing.get_context("fork").Pool(at_once, maxtasksperchild=1) as pool:
        for case, seen, failure in pool.imap_unordered(try_case, cases):
            failures, total = failures + bool(failure), total + seen
            faults[case.fault] += 1
            print(f"FAILED {case}\n{failure}" if failure else f"ok {case}", flush=True)
    print(f"{len(cases)} cases {dict(faults)}: {total:,} episodes seen, {failures} failed.")
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--at-once", type=int, default=6, help="a case mostly waits")
    parser.add_argument("--case", action="append", help="a Case's fields as a JSON list")
    flags = parser.parse_args()
    drawn = [draw(seed) for seed in range(flags.first, flags.first + flags.cases)]
    given = [Case(*json.loads(fields)) for fields in flags.case or ()]
    sys.exit(bool(try_cases(given or drawn, flags.at_once)))
