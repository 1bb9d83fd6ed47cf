"""What the anytime test makes of the reference agents, and of the random agent at each speed."""

import numpy as np

from sage_core.schema.experiment import Agent
from sage_eval.anytime.program import FIRST_SECONDS, ProgramSubject
from sage_eval.anytime.session import AnytimeResult
from sage_eval.statistics import mean_estimate

EXERCISES = 14
SEEDS = 40


def take_test(use: str, exercises: int, seed: int = 0, think: float = 0.0) -> AnytimeResult:
    result = AnytimeResult(subject=use, seed=seed, privileged=use == "oracle")
    program = ProgramSubject(Agent(use=use, think=think))
    session = program.begin(result, FIRST_SECONDS)
    for _ in range(exercises):
        program.play(session)
    return result


def main() -> None:
    for think in (0.0, 0.3, 2.0):
        estimates = [take_test("random", 7, seed, think).estimate() for seed in range(SEEDS)]
        mean = mean_estimate([each.value for each in estimates])
        held = sum(each.holds(0) for each in estimates)
        print(f"random, {think:g} s a decision: V {mean}; {held} of {SEEDS} intervals hold 0")
    for use in ("oracle", "q-learning", "random"):
        result = take_test(use, EXERCISES)
        widths = [each.high - each.low for each in map(result.estimate, (4, 8, EXERCISES))]
        print(f"{result.in_words()} Widths after 4, 8 and {EXERCISES}: {np.round(widths, 2)}")


if __name__ == "__main__":
    main()
