"""A sample of the drawn runs. `make test-generated` has many more."""

import pytest
from generated_runs import check_case

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    "first", [0, 20, *(pytest.param(n, marks=pytest.mark.heavy) for n in range(40, 400, 20))]
)
def test_drawn_runs_survive_replay_and_fork(first):
    for seed in range(first, first + 20):
        check_case(seed)
