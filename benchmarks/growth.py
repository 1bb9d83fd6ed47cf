"""How cost grows: memory with a run's length, time and memory with a task's size, and refusals."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from comparison import verdict
from runs import own_megabytes, progress, started

from model_node.loading.experiments import load
from sage_core.errors import InputError

LONG_RUN = "task: cartpole\nclock: charged\nagents: {use: balance, think: 60 ms}\n"
MEASURE_TASK = """
import sys, time, psutil, sage_sim
sage_sim.make("cartpole")
before, began = psutil.Process().memory_info().rss, time.process_time()
env = sage_sim.make(sys.argv[1])
built = time.process_time()
env.reset()
for _ in range(200): env.step(0)
grown = psutil.Process().memory_info().rss - before
print(built - began, (time.process_time() - built) / 200 * 1000, grown / 1e6)
"""


def memory_over_a_long_run() -> None:
    sizes: dict[int, dict[str, float]] = {}
    with started(LONG_RUN, "--transport", "zmq") as (process, folder):
        for mark in (100_000, 1_000_000):
            while progress(folder).get("ticks", 0) < mark:
                time.sleep(0.2)
            nodes = psutil.Process(process.pid).children()
            sizes[mark] = {node.cmdline()[3]: own_megabytes(node) for node in nodes}
    for node, early in sizes[100_000].items():
        late = sizes[1_000_000][node]
        figures = f"{early:.1f} MB at 100,000 ticks, {late:.1f} MB at 1,000,000"
        print(f"{node}: {figures}, ratio {late / early:.2f}{verdict(late / early, at_most=1.1)}")


def chain(variables: int) -> str:
    law = "  x{}: {{init: 1, next: 0.5 * x{} + sin(x{}), observable: true}}\n"
    return "variables:\n" + "".join(law.format(n, n, n // 2) for n in range(variables))


def cost_by_size(folder: Path) -> None:
    costs = []
    for variables in (1000, 10_000):
        (folder / "task.yaml").write_text(chain(variables))
        words = [sys.executable, "-c", MEASURE_TASK, str(folder / "task.yaml")]
        costs.append([float(figure) for figure in subprocess.check_output(words).split()])
    for what, small, large in zip(("s to build", "ms a tick", "MB"), *costs, strict=True):
        print(
            f"1,000 and 10,000 variables: {small:.3g} and {large:.3g} {what}, "
            f"ratio {large / small:.1f}"
        )


def refusals(folder: Path) -> None:
    aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    files = {
        "file size": "#" * 50_000_000,
        "nesting": "a: " + "[" * 1_000_000,
        "aliases": f"a0: &a0 1\n{aliases}",
        "values": "a: [" + "1," * 1_000_000,
        "variables": chain(20_001),
    }
    for limit, text in files.items():
        (folder / "task.yaml").write_text(text)
        began = time.perf_counter()
        with suppress(InputError):
            load(folder / "task.yaml")
            raise AssertionError(f"the limit on {limit} did not hold")
        seconds = time.perf_counter() - began
        print(f"refusing past the limit on {limit}: {seconds:.2f} s{verdict(seconds, at_most=1)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        refusals(Path(scratch))
        cost_by_size(Path(scratch))
    memory_over_a_long_run()
