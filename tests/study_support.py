"""Small studies, agents that misbehave on request, and processes to run them with."""

import csv
import subprocess

from support import COMMAND, write

AGENTS = """\
import ctypes, os, pathlib, random, subprocess, sys, time

def play(env, choose):
    while True:
        observation, over = env.reset()[0], False
        while not over:
            observation, _, terminated, truncated, _ = env.step(choose(observation))
            over = terminated or truncated

def lean(env, slip=0.3, notes=None, gate=None, after=0):
    '''Each trial notes its process. Once `after` are noted, they wait for the file `gate`.'''
    if notes:
        with open(notes, "ab", buffering=0) as file:
            file.write(b"%9d\\n" % os.getpid())
            place = file.tell() // 10  # To read the file would make it one of the trial's inputs.
        while gate and place > after and not os.path.exists(gate):
            time.sleep(0.01)
    play(env, lambda seen: int(seen[2] + seen[3] > 0) ^ (random.random() < slip))

def faulty(env, fault):
    env.reset()
    print("about to", fault)
    if fault == "raise":
        raise ValueError("=<b>bad</b>")
    if fault == "exit":
        os._exit(3)
    if fault == "crash":
        ctypes.string_at(0)
    if fault == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        pathlib.Path("grandchild").write_text(str(child.pid))
        ctypes.PyDLL(None).pause()
    if fault == "hog":
        hoard = b"x" * 400_000_000
        time.sleep(600)
    while fault == "dawdle":
        env.reset()
"""


def write_study(folder, text, agents=AGENTS):
    write(folder / "agents.py", agents)
    return write(folder / "study.yaml", text)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def start_sage_sim(*arguments):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def noted(notes):
    """The process of each trial that has begun."""
    return [int(line) for line in notes.read_text().split()] if notes.exists() else []
