"""The LED tasks' corners, the puzzle box, the tides and the causal chains."""

import itertools
import math

import pytest

from model_node.loading.experiments import load
from sage_core.errors import InputError
from sage_core.schema.experiment import Agent, Clock
from sage_eval.trial import run_trial
from sage_sim import make


def press(env, ticks=1, **values):
    env.send({actuator.name: values.get(actuator.name, 0) for actuator in env.seat.actuators})
    return env.latest() if ticks == 1 else press(env, ticks - 1, **values)


def test_the_colours_come_in_all_six_orders():
    env = make("led-colours")
    env.reset()
    assert {tuple(env.step(0)[0]) for _ in range(99)} == set(itertools.permutations([-1, 0, 1]))


def test_the_bounded_prize_halves_from_a_half():
    env = make("led-bounded")
    lamps, _ = env.reset()
    for step in range(1, 6):
        lamps, reward, *_ = env.step(lamps.argmax())
        assert reward == 0.5**step


def test_the_boxs_controls_do_nothing_before_their_stage():
    env = make("puzzle-box")
    env.reset()
    assert not any(press(env, 50, lever=1, dial=1, key=1).values.values())
    assert press(env, 20, button=1, lever=1).values["lid_open"] == 0
    assert press(env, 4, lever=1).values["lid_open"] == 0
    assert press(env, 3, lever=1).values["lid_open"] == 1
    assert press(env, 1, dial=1).values["pointer"] == 1


def test_the_bolt_moves_by_itself_and_three_slams_break_the_lock():
    env = make("puzzle-box")
    open_so_far = {"lid_open": 1, "drawer_open": 1, "bolt_phase": 1.55}
    env.reset(options={"state": open_so_far})
    hums = [press(env).values["hum"] for _ in range(80)]
    assert sum(hums) == 20 and hums[:40] == hums[40:]
    assert press(env, key=1).values["drawer_open"] == 0
    for slams, opens in ((2, True), (3, False)):
        env.reset(options={"state": open_so_far | {"bolt_phase": 0, "slams": slams}})
        assert press(env, key=1).terminated == opens


def test_the_tide_repeats_and_the_motor_alone_runs_out_of_energy():
    env = make("tides")
    env.reset(options={"state": {"phase": 0}})
    assert press(env, 50).values["x"] == pytest.approx(3 * 20 / math.pi, rel=0.01)
    assert press(env, 50).values["x"] == pytest.approx(0, abs=1e-9)
    env = make("tides", tide_speed=0)
    env.reset()
    assert press(env, 200, motor=1).values == pytest.approx(
        env.latest().values | {"x": 20, "energy": 0, "east_reached": 0}
    )


def chain_task(**params):
    return load("causal-chain", params)[0].task.spec


def test_a_seed_fixes_a_chain_task_and_another_gives_another():
    shape = {"chains": 2, "depth": 5, "delay": 3, "hidden": 0.5, "switches": 2, "distractors": 3}
    assert chain_task(seed=1, **shape) == chain_task(seed=1, **shape) != chain_task(seed=2, **shape)


@pytest.mark.parametrize(("hidden", "senses"), [(0, 19), ("50 %", 13), (1, 7)])
def test_the_hidden_share_is_of_the_inner_links_and_switches(hidden, senses):
    env = make("causal-chain", chains=2, depth=5, switches=2, distractors=3, hidden=hidden)
    assert len(env.observation_names) == senses


def test_turning_one_dimension_leaves_the_others_draws_alone():
    plain, busy = (
        chain_task(depth=6, delay=2),
        chain_task(depth=6, delay=2, distractors=4, hidden=1),
    )
    assert all(busy.variables[name].next == law.next for name, law in plain.variables.items())


def test_a_levers_sign_takes_the_stated_latency_to_reach_the_end():
    params = {"seed": 3, "depth": 4, "delay": 3}
    latency = int(chain_task(**params).facts["latency"])
    env = make("causal-chain", **params)
    env.reset()
    ends = [abs(press(env, lever1=1).values["end1"]) for _ in range(latency)]
    assert latency > 4 and ends == [0] * (latency - 1) + [1]


def test_more_switches_than_links_are_refused():
    with pytest.raises(InputError, match="room for 3 switches"):
        chain_task(switches=4)


def test_the_boxs_experiment_unlocks_each_control_on_the_way():
    setup, _ = load("puzzle-human")
    solver = Agent(name="solver", use="puzzle-solver")
    trial = run_trial(setup.changed(agents=(solver,), clock=Clock(mode="lockstep")))
    unlocked = [(event.episode, event.number) for event in trial.events if event.kind == "undone"]
    assert unlocked == [(episode, entry) for episode in range(3) for entry in (1, 2)]
    assert [end.score for end in trial.episodes] == [1, 1, 1]
