from types import SimpleNamespace

import numpy as np
import pytest

from sage_eval.transfer.measures import TransferMeasures, overall
from sage_eval.transfer.trials import TaskSequence, orders

pytestmark = pytest.mark.heavy

EPISODES = 20


def measures(random, seeds, gain, loss, skill_spread):
    """The margin is 1 on average. The second task gains `gain`, and a revisit loses `loss`."""
    skill = random.normal(1, skill_spread, (seeds, 1))
    effects = np.repeat([0, gain, -loss], [EPISODES, EPISODES, 10])
    returns = {
        TaskSequence(order, order[0]): dict(enumerate(skill + effects + noise))
        for order, noise in zip(orders(2), random.normal(0, 0.1, (2, seeds, 50)), strict=True)
    }
    floors = {task: dict(enumerate(random.normal(0, 0.1, (seeds, EPISODES)))) for task in (0, 1)}
    return TransferMeasures(
        SimpleNamespace(tasks=(0, 1), episodes=EPISODES, returns=returns, random=floors)
    )


@pytest.mark.parametrize(("seeds", "skill_spread"), [(3, 0.1), (8, 0.25)])
@pytest.mark.parametrize("effect", [0, 0.5])
def test_forward_transfer_and_forgetting(rates, random, seeds, skill_spread, effect):
    found = [measures(random, seeds, effect, effect, skill_spread) for _ in range(500)]
    for name in ("forward", "forgetting"):
        estimates = [overall(getattr(each, name)) for each in found]
        rates.covers(f"{name} of {effect}, {seeds} seeds", estimates, effect)
        if effect:
            rates.at_least(f"{name} found", [each.side() > 0 for each in estimates], 0.95)
