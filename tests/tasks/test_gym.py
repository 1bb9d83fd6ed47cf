import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils import EzPickle

from model_node.engines.gymnasium.opening import restart
from sage_core.errors import InputError
from sage_core.streams import derived_seed
from sage_sim import make


class Echo(gymnasium.Env):
    """Observes the action that it was given, which must be in its space."""

    def __init__(self, space):
        self.observation_space = self.action_space = space
        self.ticks = 0

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.ticks += 1
        return action, 0.0, False, False, {}


class Walk(gymnasium.Env, EzPickle):
    """Like Box2D's and MuJoCo's environments, a copy of this is a new one."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)

    def __init__(self):
        EzPickle.__init__(self)
        self.stride = 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._x = np.zeros(1, np.float32)
        return self._x, {}

    def step(self, action):
        self._x = self._x + np.float32(action * self.stride + self.np_random.random())
        return self._x, 0.0, False, False, {}


@pytest.fixture(autouse=True)
def registered():
    gymnasium.register("Echo-v0", Echo)
    gymnasium.register("Walk-v0", Walk)
    yield
    del gymnasium.registry["Echo-v0"], gymnasium.registry["Walk-v0"]


def experiment(tmp_path, task, *entries):
    file = tmp_path / "experiment.yaml"
    file.write_text(f"task: {task}\nschedule: [{', '.join(entries)}]\n")
    return make(file)


def beside(ours, env_id, steps=250, prepare=lambda bare: None):
    """Both take the same actions from the same seed, and must give the same steps."""
    bare = gymnasium.make(env_id)
    prepare(bare.unwrapped)
    bare.action_space.seed(0)
    bare.reset()
    first = restart(bare.unwrapped, derived_seed(0, "engine/0"))
    assert ours.reset(seed=0)[0].tolist() == np.ravel(first).tolist()
    for count in range(1, steps + 1):
        action = bare.action_space.sample()
        theirs, mine = bare.step(action), ours.step(action)
        assert (mine[0].tolist(), *mine[1:4]) == (np.ravel(theirs[0]).tolist(), *theirs[1:4])
        if any(theirs[2:4]):
            return count
    return steps


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Acrobot-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_an_episode_is_the_bare_environments(env_id):
    assert beside(make(f"gym:{env_id}"), env_id) >= 1


@pytest.mark.parametrize("env_id", ["Pendulum-v1", "MountainCar-v0"])
def test_the_time_limit_is_kept(env_id):
    assert beside(make(f"gym:{env_id}"), env_id) == 200


def test_episodes_start_anywhere_and_a_seed_fixes_them():
    env = make("gym:CartPole-v1")
    first = env.reset(seed=1)[0]
    starts = np.array([env.reset()[0] for _ in range(1000)])
    assert (env.reset(seed=1)[0] == first).all() and (env.reset(seed=2)[0] != first).all()
    assert starts.std(axis=0) == pytest.approx([0.1 / 12**0.5] * 4, rel=0.06)
    assert np.corrcoef(np.hstack([starts[1:], starts[:-1]]).T) == pytest.approx(np.eye(8), abs=0.12)


def test_set_reaches_the_environments_attributes(tmp_path):
    heavy = experiment(tmp_path, "gym:CartPole-v1", "{set: {gravity: 30}}")
    beside(heavy, "CartPole-v1", prepare=lambda bare: setattr(bare, "gravity", 30))
    beside(
        make("gym:CartPole-v1", tau=0.01), "CartPole-v1", prepare=lambda e: setattr(e, "tau", 0.01)
    )


def test_undoing_a_set_restores_the_attribute(tmp_path):
    env = experiment(tmp_path, "gym:Walk-v0", "{set: {stride: 10}, until: {tick: 1}}")
    env.reset()
    assert [int(env.step(1)[0][0]) // 10 for _ in range(3)] == [1, 1, 1]


def test_other_parameters_go_to_the_constructor():
    env = make("gym:FrozenLake", is_slippery=False, names=["cell"], dt="50 ms")
    env.reset()
    assert [env.step(2)[0][0] for _ in range(3)] == [1, 2, 3]
    assert (env.observation_names, env.seat.dt) == (["cell"], 0.05)


def test_a_state_that_is_observed_can_be_set_and_disturbed(tmp_path):
    env = make("gym:CartPole-v1")
    env.reset(options={"state": {"obs0": 2.0}})
    assert env.step(0)[0][0] == pytest.approx(2.0, abs=0.01)
    env = experiment(
        tmp_path, "gym:CartPole-v1", "{noise: {channel: dynamics, variables: obs0, std: 0.1}}"
    )
    env.reset()
    assert np.ptp([env.step(n % 2)[0][0] for n in range(10)]) > 0.1


def test_channel_interventions_apply(tmp_path):
    env = experiment(tmp_path, "gym:CartPole-v1", "{hide: obs0}", "{invert: action}")
    env.reset()
    x, v, _, _ = env.step(0)[0]
    assert x == 0 and v > 0.1


@pytest.mark.parametrize(
    ("space", "action", "seen"),
    [
        (spaces.Discrete(3, start=-1), 0, [-1]),
        (spaces.MultiDiscrete([2, 5]), [1, 4], [1, 4]),
        (spaces.MultiBinary(2), [0, 1], [0, 1]),
        (spaces.Box(1, 3, (2, 1)), [1.5, 3], [1.5, 3]),
        (spaces.Tuple([spaces.Discrete(2), spaces.Dict(a=spaces.Discrete(4))]), [1, 2], [1, 2]),
    ],
)
def test_spaces_become_numbers_and_back(space, action, seen):
    env = make("gym:Echo-v0", space=space)
    env.reset()
    assert env.step(action)[0].tolist() == seen


def test_a_noisy_action_stays_in_the_space(tmp_path):
    for task in ("gym:CartPole-v1", "gym:Pendulum-v1"):
        env = experiment(tmp_path, task, "{noise: {channel: action, std: 500%}}")
        env.reset()
        assert all(np.isfinite(env.step(env.action_space.sample())[0]).all() for _ in range(5))


@pytest.mark.parametrize("task", ["gym:Walk-v0", "gym:Acrobot-v1"])
def test_a_saved_world_goes_on_as_the_first_did(task):
    env = make(task)
    env.reset()
    env.step(1)
    saved = env.save()
    first = [env.step(n % 2)[0].tolist() for n in range(5)]
    env.restore(saved)
    assert [env.step(n % 2)[0].tolist() for n in range(5)] == first


@pytest.mark.parametrize(
    ("task", "params", "message"),
    [
        ("gym:CartPol-v1", {}, 'Did you mean "CartPole-v1"'),
        ("gym:", {}, "as in gym:CartPole-v1"),
        ("gym:no_such_module:X-v0", {}, "cannot import no_such_module"),
        ("gym:CartPole-v1", {"gravty": 1}, 'Did you mean "gravity"'),
        ("gym:CartPole-v1", {"gravity": "high"}, "gravity"),
        ("gym:CartPole-v1", {"names": ["x"]}, "has 4 numbers"),
        ("gym:FrozenLake-v1", {"map_name": "3x3"}, "cannot make FrozenLake-v1"),
        ("gym:Echo-v0", {"space": spaces.Text(5)}, "not supported. What works is Box"),
        ("gym:Echo-v0", {"space": spaces.Box(-np.inf, np.inf, (1,))}, "needs bounds"),
    ],
)
def test_a_bad_request_says_what_would_work(task, params, message):
    with pytest.raises(InputError, match=message):
        make(task, **params)


@pytest.mark.parametrize(
    ("entry", "message"), [("{set: {obs0: 1}}", "engine"), ("{set: {gravity: 1}}", "Its variables")]
)
def test_an_intervention_that_the_environment_cannot_take_is_refused(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        experiment(tmp_path, "gym:Pendulum-v1", entry)


def test_atari_follows_the_protocol_and_can_be_saved():
    pytest.importorskip("ale_py")
    env = make("atari", game="h.e.r.o.", minutes=0.02)
    assert (env.action_space.n, env.seat.dt) == (18, pytest.approx(5 / 60))
    screen, _ = env.reset()
    assert (screen.shape, screen.dtype) == ((210, 160, 3), np.uint8)
    env.step(3)
    saved = env.save()
    steps = [env.step(3) for _ in range(14)]
    assert [step[3] for step in steps] == [False] * 13 + [True]
    assert (steps[5][0] != screen).any()
    env.restore(saved)
    assert all((env.step(3)[0] == step[0]).all() for step in steps)
    with pytest.raises(InputError, match='Did you mean "Seaquest"'):
        make("atari", game="seaqest")
