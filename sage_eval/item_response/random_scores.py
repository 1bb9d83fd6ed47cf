"""What the random agent scores under each condition of a study, which is the zero of W."""

import math
from contextlib import suppress

from sage_core.errors import ConfigError, InputError
from sage_eval.batch import Batch, Job
from sage_eval.study.design import RANDOM_SEEDS, at_random
from sage_eval.study.results import Results, TrialResult

FOLDER = "random"


def random_scores(results: Results, score: str) -> dict[str, list[float]]:
    """By condition. Trials that the study lacks are run now, and kept in a folder within its own.

    A condition has none if its trials cannot run here, as when the task's code has been moved.
    """
    trials = {each: list(results.random_trials(each)) for each in results.conditions}
    jobs = []
    for condition in (each for each, found in trials.items() if not found):
        arm = results.arm(results.agents[-1], condition)
        with suppress(ConfigError, InputError):
            job = Job.of(at_random(arm.parsed_setup, arm.seats), discount=results.manifest.discount)
            jobs += [((arm, seed), job.with_seed(seed)) for seed in range(RANDOM_SEEDS)]
    if jobs:
        with Batch(results.folder / FOLDER) as batch:
            for (arm, seed), outcome, _ in batch.run(jobs):
                if not outcome.failed:
                    trials[arm.condition].append(TrialResult(arm, seed, outcome))
    return {
        condition: sorted(filter(math.isfinite, (trial.scores()[score] for trial in found)))
        for condition, found in trials.items()
    }
