import pytest

import sage_sim

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("worlds", [None, 1])
def test_a_tensor_that_requires_a_gradient_is_explained_and_works_once_detached(worlds):
    torch = pytest.importorskip("torch")
    env = sage_sim.make_vec("cartpole", 1, target="numpy") if worlds else sage_sim.make("cartpole")
    env.reset(seed=0)
    action = torch.ones(1, requires_grad=True)
    with pytest.raises(RuntimeError, match=r"pass action\.detach\(\)\.cpu\(\)\.numpy\(\)"):
        env.step(action)
    assert "refused" not in env.step(action.detach().cpu().numpy())[4]
