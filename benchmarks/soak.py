"""A long real-time run, with agents joining and dying and interventions arriving throughout.

Exits 1 unless it holds its rate and its memory, refuses only the one bad entry, and verifies.
"""

import argparse
import json
import random
import socket
import subprocess
import sys
import time
from typing import NamedTuple

import psutil
from runs import COMMAND, own_megabytes, progress, started

from controller_node.injection import control_address, inject

ENTRIES = (
    "{name: noise, noise: {std: 5%}}",
    "{name: senses, delay: {ticks: 1, jitter: 1}}",
    "{name: senses, drop: {channel: action, probability: 10%, burst: 2}}",
    "{name: world, set: {gravity: 12}}",
)
BAD_ENTRY = "hide: [nothing]"


class Subject(NamedTuple):
    """A task's agent that stays, the arguments of the one that visits, and its own entries."""

    steady: str
    visitor: tuple[str, ...]
    entries: tuple[str, ...]


SUBJECTS = {
    "quadruped": Subject(
        "policy: 'sage_sim.trained:quadruped'",
        ("--policy", "sage_sim.trained:quadruped"),
        (
            "{name: senses, hide: [velocity]}",
            "{name: shove, for: 200 ms, set: {trunk_force: [0, 120, 0]}}",
            "{name: world, set: {trunk_mass: 'uniform(5, 9)'}}",
            "{name: world, set: {friction_scale: 0.5}}",
            "{name: world, set: {front_right_knee_strength: 0}}",
            "{name: motors, actuator: {gain: 0.8, lag: 30 ms}}",
        ),
    ),
    "cartpole": Subject(
        "use: balance",
        ("random",),
        (
            "{name: noise, noise: {channel: dynamics, kind: drifting, std: 0.2%}}",
            "{name: senses, hide: [x]}",
            "{name: world, define: {w: {next: 'normal(0, 1)'}, force: {value: 10 * push + w}}}",
        ),
    ),
}


def soak(task: str, minutes: float) -> bool:
    subject = SUBJECTS[task]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    experiment = f"""
        task: {task}
        clock: {{reset: automatic}}
        agents:
          - {{name: steady, {subject.steady}}}
          - {{name: visitor, external: true, awaited: false}}
        stop: {{seconds: {60 * minutes}}}
    """
    visit = [*COMMAND, "agent", *subject.visitor, "--connect", address, "--name", "visitor"]
    chance, sizes, injected = random.Random(0), [], 0
    misjudged: set[str] = set()
    with started(experiment, "--listen", address) as (process, folder):
        while not progress(folder).get("ticks"):
            time.sleep(0.2)
        nodes = psutil.Process(process.pid).children()
        while progress(folder)["simulated_seconds"] < 60 * minutes - 15:
            visitor = subprocess.Popen(visit)
            for _ in range(4):
                time.sleep(chance.uniform(1, 3))
                entry = chance.choice([*ENTRIES, *subject.entries, BAD_ENTRY])
                is_refused = inject(control_address(folder), entry).status == "refused"
                injected += not is_refused
                if is_refused != (entry == BAD_ENTRY):
                    misjudged.add(entry)
            visitor.kill()
            visitor.wait()
            sizes.append({node.cmdline()[3]: own_megabytes(node) for node in nodes})
        summary = json.loads(process.communicate()[0])
        verified = subprocess.call([*COMMAND, "replay", str(folder), "--verify"]) == 0
    early, late = sizes[len(sizes) // 10], sizes[-1]
    joins = summary["agents"]["visitor"]["joins"]
    extent = f"{minutes:g} min, {summary['ticks']:,} ticks, {summary['episodes']} episodes"
    print(f"{task}: {extent}, {joins} joins, {injected} interventions")
    for entry in misjudged:
        print(f"wrongly refused or accepted: {entry}")
    print(f"{summary['late_ticks']} ticks late; lateness in ms: {summary['lateness_ms']}")
    for node in early:
        course = ", ".join(f"{sizes[len(sizes) * n // 10][node]:.1f}" for n in range(1, 10))
        print(f"{node}, in MB after each tenth of the run: {course}, {late[node]:.1f}")
    flat = sum(late.values()) < 1.05 * sum(early.values())
    return bool(verified and summary["held_rate"] and flat and joins and not misjudged)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", choices=SUBJECTS, default="quadruped")
    parser.add_argument("--minutes", type=float, default=20)
    arguments = parser.parse_args()
    sys.exit(0 if soak(arguments.task, arguments.minutes) else 1)
