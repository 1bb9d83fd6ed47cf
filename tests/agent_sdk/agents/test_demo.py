import numpy as np
import pytest

from model_node.loading.experiments import load
from sage_eval.trial import run_trial


@pytest.mark.parametrize("think", [0.005, 0.025], ids=["keeping up", "missing every second tick"])
def test_the_demo_learns_falls_and_climbs_back_on_the_charged_clock(think):
    setup, _ = load("demo")
    experiment = setup.experiment
    trial = run_trial(
        setup.changed(
            clock=experiment.clock.model_copy(update={"mode": "charged"}),
            agents=(experiment.agents[0].model_copy(update={"think": think}),),
        )
    )
    (inversion,) = (event.episode for event in trial.events if event.kind == "fired")
    returns = [end.score for end in trial.episodes]
    assert np.mean(returns[inversion + 1 : inversion + 11]) < 30
    assert np.mean(returns[-10:]) > 150
