import numpy as np
import pytest

from sage_eval.complexity.measure import STATED, Complexity
from sage_eval.transfer.measures import TransferEffect
from sage_eval.transfer.relation import GainRelation
from sage_eval.transfer.trials import orders


def relation(sizes, per_task=0.0, per_doubling=0.0, quirks=0.0, seeds=8, seed=0, learned=range(8)):
    """`quirks` is the spread of what each task gives the later ones, apart from its size."""
    random, effects = np.random.default_rng(seed), []
    worths = per_doubling * np.log2(sizes) + random.normal(0, quirks, len(sizes))
    levels, luck = random.normal(size=len(sizes)), random.normal(0, 0.1, seeds)
    for order in orders(len(sizes)):
        for place, task in list(enumerate(order))[1:]:
            gain = levels[task] + per_task * place + worths[list(order[:place])].mean()
            by_seed = dict(enumerate(gain + luck + random.normal(0, 0.05, seeds)))
            effects.append(TransferEffect(order, task, by_seed if task in learned else {}))
    return GainRelation(effects, [Complexity(size, "laws") for size in sizes])


def test_both_slopes_are_recovered():
    found = relation([50, 100, 300, 400, 900], per_task=0.1, per_doubling=-0.2)
    assert found.per_task.value == pytest.approx(0.1, abs=0.01)
    assert found.per_doubling.value == pytest.approx(-0.2, abs=0.01)
    assert "gain rises" in found.summary()[0] and "it falls" in found.summary()[1]
    assert list(found.by_number) == [1, 2, 3, 4]


@pytest.mark.parametrize("sizes", [[50, 100, 300, 400], [50, 60, 90, 100, 300, 900]])
def test_tasks_that_differ_for_other_reasons_seldom_show_a_trend(sizes):
    found = [relation(sizes, quirks=0.3, seeds=4, seed=seed) for seed in range(150)]
    assert np.mean([each.per_doubling.side() != 0 for each in found]) < 0.1
    assert np.mean([each.per_task.side() != 0 for each in found]) < 0.1


@pytest.mark.parametrize(
    ("sizes", "keys", "by_number", "by_complexity"),
    [
        ([50, 100], {}, "takes 3 tasks", "takes 4 tasks"),
        ([50, 100, 200], {}, "per task", "takes 4 tasks"),
        ([50, 100, 200, 400], {"seeds": 2}, "3 whole seeds", "3 whole seeds"),
        ([50, 100, 200, 400], {"learned": []}, "a task that was learned", "that was learned"),
        ([50, 100, 200, 400], {"learned": [0]}, "per task", "too few of the tasks"),
        ([100, 101, 104, 110], {}, "per task", "by less than 25%"),
    ],
)
def test_too_few_points_make_no_claim(sizes, keys, by_number, by_complexity):
    found = relation(sizes, 0.1, 0.5, **keys)
    assert by_number in found.summary()[0] and by_complexity in found.summary()[1]
    assert found.per_doubling is None


def test_stated_and_measured_complexities_are_not_mixed():
    effects = [TransferEffect(o, t, {0: 0, 1: 1, 2: 2}) for o in orders(4) for t in o[1:]]
    sizes = [Complexity(9000, STATED), *(Complexity(n, "laws") for n in (50, 100, 200))]
    assert "not on one scale" in GainRelation(effects, sizes).summary()[1]
