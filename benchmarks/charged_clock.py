"""Return against thinking time, on the charged and real-time clocks. Give a path for the plot."""

import sys
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

from model_node.loading.experiments import load
from sage_core.schema.scene import COLOURS
from sage_eval.statistics import Estimate, mean_estimate
from sage_eval.trial import run_trial

THINK_MS = (0, 10, 30, 50, 70, 90, 100)
EPISODES = 20
EXPERIMENT = """
task: cartpole
seed: {seed}
clock: {{mode: {mode}, speed: 10}}
agents: {{use: balance, think: {think} ms}}
stop: {{episodes: {episodes}}}
"""


def mean_return(mode: str, think: int) -> Estimate:
    """The clocks get different seeds, so that the two intervals are independent."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "experiment.yaml"
        file.write_text(
            EXPERIMENT.format(mode=mode, think=think, seed=len(mode), episodes=EPISODES)
        )
        return mean_estimate([end.score for end in run_trial(load(file)[0]).episodes])


def plot(curves: dict[str, list[Estimate]], path: str) -> None:
    figure = Figure(figsize=(6, 3.4), dpi=130, layout="constrained")
    axes = figure.subplots()
    styles = ((-0.7, "blue", "o-"), (0.7, "orange", "s--"))
    for (mode, points), (shift, colour, line) in zip(curves.items(), styles, strict=True):
        spread = [[p.value - p.low for p in points], [p.high - p.value for p in points]]
        places, means = [think + shift for think in THINK_MS], [p.value for p in points]
        axes.errorbar(places, means, spread, fmt=line, color=COLOURS[colour], capsize=3, label=mode)
    axes.set(
        xlabel="think (ms); a tick is 20 ms", ylabel="return, with 95% interval", ylim=(0, 530)
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path)


if __name__ == "__main__":
    found = {
        mode: [mean_return(mode, think) for think in THINK_MS] for mode in ("charged", "realtime")
    }
    for think, charged, real in zip(THINK_MS, *found.values(), strict=True):
        agree = charged.low <= real.high and real.low <= charged.high
        outcome = "agree" if agree else "DIFFER"
        print(f"think {think} ms: charged {charged}, realtime {real}: {outcome}")
    if len(sys.argv) > 1:
        plot(found, sys.argv[1])
