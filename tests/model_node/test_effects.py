"""An entry takes effect, is refused, or is warned of."""

import json
import warnings

import numpy as np
import pytest
from support import make, sage, write

import sage_sim
from model_node.env import armed_simulation
from model_node.loading.experiments import load
from model_node.simulation.checked_setup import CheckedSetup
from sage_core.errors import InputError, RunError
from sage_core.journal import Event
from sage_core.trouble import Trouble

TASK = """
max_steps: 5
reward: x
variables:
  unread: 1
  u: {manipulable: {range: [-3, 3]}}
  gear: {manipulable: {choices: [0, 1, 2]}}
  x: {observable: true, range: [-9, 9], next: x + u}
  y: {observable: true, range: [0, 7], next: 7 if gear == 2 else 0}
  secret: {next: secret + x}
"""
PICTURE = """
import numpy as np

class Camera:
    reads, writes = [], ["view"]
    def reset(self, seed):
        return [np.zeros((2, 2), np.uint8)]
    step = lambda self: self.reset(0)

def task():
    variables = {"view": {"image": [2, 2], "observable": True}, "depth": 3}
    return {"variables": variables, "engine": Camera()}
"""


def experiment(folder, task, schedule, more=""):
    write(folder / "task.yaml", TASK)
    return write(folder / "e.yaml", f"{{task: {task}, seed: 0, schedule: {schedule}, {more}}}")


def first_push(file):
    env = sage_sim.make(file)
    env.reset(options={"state": dict.fromkeys(["obs0", "obs1", "obs2", "obs3"], 0)})
    return env.step(1)[0][1]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("task", "schedule", "speed"),
    [
        ("gym:CartPole-v1", "[]", 0.195122),
        ("gym:CartPole-v1", "[{set: {masscart: 5}}]", 0.039801),
        ("{name: 'gym:CartPole-v1', params: {masscart: 5}}", "[]", 0.039801),
        ("gym:CartPole-v1", "[{set: {total_mass: 5.1}}]", 0.039801),
        ("gym:CartPole-v1", "[{name: m, set: {masscart: 5}}, {undo: m}]", 0.195122),
        # The pole's length cancels out, if its moment follows it.
        ("gym:CartPole-v1", "[{set: {length: 2}}]", 0.195122),
    ],
)
def test_gymnasiums_cartpole_follows_its_masses_and_length(tmp_path, task, schedule, speed):
    assert first_push(experiment(tmp_path, task, schedule)) == pytest.approx(speed, abs=1e-6)


@pytest.mark.parametrize(
    ("task", "schedule", "more"),
    [
        ("gym:CartPole-v1", "[{set: {gravity: 3, screen_width: 5}}]", ""),
        ("gym:CartPole-v1", "[{define: {obs0: {init: 1}}}]", ""),
        ("{name: 'gym:CartPole-v1', params: {screen_width: 5}}", "[]", ""),
        ("gym:CartPole-v1", "[]", "phases: {train: {gravity: 3}, test: {screen_width: 5}}"),
    ],
)
def test_what_an_outside_environment_ignores_is_found_by_running_it(tmp_path, task, schedule, more):
    with pytest.warns(UserWarning, match=r"has no effect: 500 ticks .* \((screen_width|obs0)\)"):
        sage_sim.make(experiment(tmp_path, task, schedule, more)).reset()


def test_check_gives_the_warnings_that_show_without_a_run(tmp_path):
    schedule = "[{set: {screen_width: 5}}, {at: {tick: 50}, hide: obs0}]"
    done = sage(
        "check", experiment(tmp_path, "gym:CartPole-v1", schedule, "stop: {ticks: 9}"), "--json"
    )
    ignored, late = json.loads(done.stdout)["warnings"]
    assert "screen_width to 5 has no effect" in ignored and "stops before it fires" in late


def journal_of(file):
    journal = []
    simulation = armed_simulation(CheckedSetup(load(file)[0]), 0, journal)
    while not simulation.over:
        simulation.begin_episode()
        while not simulation.tick():
            pass
    return journal


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        ("{hide: secret}", "no agent senses that"),
        ("{hide: x}, {hide: x}", "no agent senses that"),
        ("{reveal: x}", "sensed already"),
        ("{lock: u}, {lock: u}", "locked already"),
        ("{unlock: u}", "nothing that it names is locked"),
        ("{lock: u}, {invert: u}", "its actuators are locked"),
        ("{lock: [u, gear]}, {delay: {channel: action, ticks: 1}}", "its actuators are locked"),
        ("{hide: x}, {noise: {variables: x, std: 1}}", "no agent senses what it changes"),
        ("{noise: {channel: dynamics, variables: u, std: 1}}", "again every tick"),
        ("{noise: {std: 1, correlation: 2}}", "does not use its correlation"),
        ("{noise: {kind: dropout, probability: 0.5, mean: 2}}", "does not use its mean"),
        ("{noise: {channel: action, variables: gear, std: 0.01}}", "too small"),
        ("{discretize: {channel: action, variables: gear, bins: 3}}", "a bin of its own"),
        ("{feedback: none}, {feedback: episode}", "holds the feedback back already"),
        ("{hide: x, name: a}, {undo: a, until: {tick: 3}}", "the until of"),
        ("{noise: {std: 9%}}, {at: {tick: 2}, reveal: secret}", "on secret, which has no range"),
        ("{define: {gear: {manipulable: {choices: [0, 5]}}}}", "only env.send can give gear"),
        ("{remap: {gear: [0, 1, 2]}}", "leaves everything in its place"),
        ("{set: {unread: 2}}", "no law reads unread"),
        ("{define: {secrett: {value: 2 * x}}}", 'Did you mean "secret"?'),
        ("{goal: {reward: x}}", "like that already"),
        ("{name: a, set: {x: 1}}, {at: {tick: 2}, undo: a}", "neither in force nor still to come"),
        ("{at: {tick: 99}, hide: x}", "the run ended before it fired"),
        ("{when: x > 99, hide: x}", "the run ended before it fired"),
        ("{at: {episode: 1}, until: {tick: 2}, hide: x}", "its until came before it fired"),
    ],
)
def test_an_entry_that_changes_nothing_is_warned_of(tmp_path, schedule, reason):
    journal = journal_of(experiment(tmp_path, "task.yaml", f"[{schedule}]", "stop: {ticks: 10}"))
    (warning,) = (e.text for e in journal if isinstance(e, Event) and e.kind == "no effect")
    assert "has no effect" in warning and reason in warning
    trouble = Trouble()
    for line in journal:
        trouble.count(line)
    assert trouble.phrases() == ["1 entry had no effect"]


@pytest.mark.parametrize(
    "schedule",
    [
        "{hide: x, until: {tick: 3}}, {noise: {variables: x, std: 1}}",
        "{lock: u}, {invert: u}, {at: {tick: 4}, unlock: u}",
        "{name: a, ramp: {ticks: 9}, set: {x: 1}}, {at: {tick: 2}, undo: a}",
        "{set: {unread: 2}}, {when: unread > 1, hide: x}",
        "{define: {secret2: {value: 2}}}, {when: secret2 > 1, hide: x}",
        "{define: {secret2: {value: 2}}}, {at: {tick: 2}, goal: {reward: secret2}}",
        "{define: {to_plot: {value: 2 * x}}}",
        "{noise: {std: 0}}, {delay: {ticks: 0}}, {feedback: dense}",
    ],
)
def test_an_entry_that_acts_later_or_asks_for_nothing_is_not(tmp_path, schedule):
    journal = journal_of(experiment(tmp_path, "task.yaml", f"[{schedule}]", "stop: {ticks: 10}"))
    assert not [e.text for e in journal if isinstance(e, Event) and e.kind == "no effect"]


@pytest.mark.parametrize(
    ("task", "schedule", "error"),
    [
        ("task.yaml", "{define: {u: {next: 0.25}}}", 'an agent sets "u" every tick'),
        ("gym:Pendulum-v1", "{define: {obs0: {init: 1}}}", "only the task's engine can move"),
        ("puzzle-box", "{noise: {channel: dynamics, variables: box_open, std: 1}}", "is discrete"),
        ("gym:CartPole-v1", "{define: {gravity: {size: 2}}}", "must be one number"),
        ("gym:Pendulum-v1", "{define: {obs0: {manipulable: {range: [0, 1]}}}}", "only the task's"),
        ("task.yaml", "{cancel: 0}", "only a live entry can cancel"),
    ],
)
def test_an_entry_that_could_not_take_effect_is_refused(tmp_path, task, schedule, error):
    with pytest.raises(InputError, match=f"e.yaml:1: .*{error}"):
        sage_sim.make(experiment(tmp_path, task, f"[{schedule}]"))


@pytest.mark.parametrize("entry", ["{reveal: depth}", "{define: {w: {observable: true, init: 3}}}"])
def test_a_number_joins_an_image_if_it_is_scheduled_and_is_refused_live(tmp_path, entry):
    write(tmp_path / "picture.py", PICTURE)
    seen = sage_sim.make(experiment(tmp_path, "picture.py", f"[{entry}]")).reset()[0]
    assert seen["numbers"].tolist() == [3] and seen["view"].shape == (2, 2)
    with pytest.raises(InputError, match="the observation has no place for"):
        sage_sim.make(experiment(tmp_path, "picture.py", "[]", "spare_slots: 1")).intervene(entry)


def test_a_law_that_the_action_overwrites_is_warned_of(tmp_path):
    env = make(tmp_path, "variables: {u: {manipulable: {range: [0, 1]}, next: 0.25}}")
    with pytest.warns(UserWarning, match="the law of u has no effect"):
        env.reset()


@pytest.mark.parametrize(
    ("spec", "applied"), [("{range: [-0.001, 0.001]}", 0.001), ("{choices: [-1, 2]}", 2)]
)
def test_a_narrowed_actuator_limits_what_the_action_space_still_offers(tmp_path, spec, applied):
    entry = f"{{at: {{tick: 1}}, until: {{tick: 2}}, define: {{u: {{manipulable: {spec}}}}}}}"
    env = make(tmp_path, TASK, f"schedule: [{entry}]")
    env.reset()
    seen = [env.step({"u": 3, "gear": 0})[0][0] for _ in range(3)]
    assert np.diff([0, *seen]) == pytest.approx([3, applied, 3])


@pytest.mark.parametrize("target", ["sync", "numpy"])
@pytest.mark.parametrize(
    ("choices", "order", "applied"),
    [([-1, 1], [1, -1], [1, -1]), ([1, 2, 3], [2, 3, 1], [2, 3, 1])],
)
def test_a_remap_reaches_a_noisy_action(tmp_path, target, choices, order, applied):
    write(
        tmp_path / "t.yaml",
        f"variables: {{u: {{observable: true, manipulable: {{choices: {choices}}}}}}}",
    )
    schedule = f"[{{noise: {{channel: action, std: 0.001}}}}, {{remap: {{u: {order}}}}}]"
    env = sage_sim.make_vec(experiment(tmp_path, "t.yaml", schedule), len(choices), target=target)
    env.reset()
    seen = env.step(np.arange(len(choices)))[0].ravel()
    assert seen == pytest.approx(applied, abs=0.01) and (seen != applied).all()


@pytest.mark.filterwarnings("ignore:.*has no effect")
@pytest.mark.parametrize("narrowed", ["range: [-0.001, 0.001]", "choices: [-1, 0]"])
def test_a_remap_gives_no_choice_that_an_actuator_has_lost(tmp_path, narrowed):
    write(tmp_path / "t.yaml", "variables: {u: {manipulable: {choices: [-1, 0, 1]}}}")
    narrow = (
        f"{{at: {{tick: 1}}, until: {{tick: 2}}, define: {{u: {{manipulable: {{{narrowed}}}}}}}}}"
    )
    env = sage_sim.make(experiment(tmp_path, "t.yaml", f"[{{remap: {{u: [0, 1, -1]}}}}, {narrow}]"))
    env.reset()
    applied = []
    for _ in range(3):
        env.send({"u": 0})
        applied.append(env.state["u"])
    assert applied == [1, 0, 1]


@pytest.mark.parametrize("target", ["sync", "numpy"])
def test_noise_leaves_a_choice_exact_where_the_laws_test_it_exactly(tmp_path, target):
    gear, y = "{manipulable: {choices: [0, 1, 2]}}", "{observable: true, next: gear == 2}"
    write(tmp_path / "t.yaml", f"variables: {{gear: {gear}, y: {y}}}")
    file = experiment(tmp_path, "t.yaml", "[{noise: {channel: action, std: 0.5}}]")
    env = sage_sim.make_vec(file, 20, target=target)
    env.reset()
    hits = np.mean([env.step(np.full(20, 2))[0] for _ in range(50)])
    assert hits == pytest.approx(0.8413, abs=0.04)  # The normal distribution at 1.


@pytest.mark.parametrize(
    "entry", ["noise: {channel: dynamics, std: 1%}", "discretize: {channel: dynamics, bins: 50}"]
)
def test_a_blur_of_the_dynamics_does_not_open_the_puzzle_box(tmp_path, entry):
    env = sage_sim.make(experiment(tmp_path, "puzzle-box", f"[{{{entry}}}]"))
    env.reset()
    assert not any(env.step([0, 0, 1, 0])[2] for _ in range(50))
    assert env.state["lid_open"] == env.state["box_open"] == 0 != env.state["rested"]


@pytest.mark.parametrize(
    ("law", "use", "is_discrete"),
    [
        ("{next: s or x > 1}", "s", True),
        ("{next: x > 1}", "s > 0", True),
        ("{next: s + (x > 1)}", "s >= 3", True),
        ("{next: (s + 1) % 4}", "s == 3", True),
        ('{next: "max(s, tick % 2)"}', "s > 0", True),
        ("{next: s + x}", "s == 0", False),
        ("{next: s}", "s > 5", False),
        ("{next: round(s) + 1}", "round(s) == 3", False),
    ],
)
def test_which_states_count_as_discrete(tmp_path, law, use, is_discrete):
    file = write(
        tmp_path / "t.yaml", f"terminate: {use}\nvariables: {{x: {{next: x + 0.5}}, s: {law}}}"
    )
    assert CheckedSetup(load(file)[0]).laws.discrete_states == ({"s"} if is_discrete else set())


def test_dynamics_noise_on_a_task_with_only_discrete_state_says_so(tmp_path):
    task = "variables: {on: {observable: true, range: [0, 1], next: not on}}"
    env = make(tmp_path, task, "schedule: [{noise: {channel: dynamics, std: 1%}}]")
    with pytest.warns(UserWarning, match="no continuous state"):
        env.reset()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert [env.step(0)[0][0] for _ in range(3)] == [1, 0, 1]


@pytest.mark.parametrize(
    ("task", "schedule", "more", "warning"),
    [
        ("gym:CartPole-v1", "{noise: {channel: action, std: 10%}}", "", "500 ticks"),
        ("gym:CartPole-v1", "{discretize: {channel: action, bins: 4}}", "", "500 ticks"),
        ("cartpole", "{hide: force}, {at: {tick: 99}, set: {x: 0}}", "", "no agent senses"),
        (
            "cartpole",
            "{at: {tick: 9}, task: coin}",
            "agents: [{use: random, senses: x}]",
            "in coin",
        ),
        (
            "cartpole",
            "{set: {gravity: 1}}",
            "phases: {train: {gravity: 2}, test: {gravity: 3}}",
            "varying gravity",
        ),
        (
            "{name: hunter-prey, params: {hunters: 2, senses: nearest}}",
            "{remap: [hunter1_dx, hunter2_dx]}",
            "",
            "no one agent has all",
        ),
    ],
)
def test_the_warning_comes_by_the_first_reset(tmp_path, task, schedule, more, warning):
    with pytest.warns(UserWarning, match=warning):
        sage_sim.make_parallel(experiment(tmp_path, task, f"[{schedule}]", more)).reset()


def test_an_agents_own_keys_hold_in_another_task_that_they_suit(tmp_path):
    schedule = "[{task: {name: cartpole, params: {gravity: 5}}}]"
    more = "agents: [{use: random, senses: x}], energy: {action: 1, penalty: 0.25}"
    env = sage_sim.make(experiment(tmp_path, "cartpole", schedule, more))
    env.reset()
    seen, reward, *_ = env.step(0)
    assert (len(seen), reward, env.state["gravity"]) == (1, 0.75, 5)


def test_an_unlocked_parameter_starts_from_the_value_that_it_was_set_to(tmp_path):
    schedule = "[{set: {gravity: 2}}, {unlock: {gravity: {range: [0, 20]}}}]"
    env = sage_sim.make(experiment(tmp_path, "cartpole", schedule))
    env.reset()
    env.send({"push": 1})
    assert env.state["gravity"] == 2


def test_a_second_unlock_keeps_the_default(tmp_path):
    schedule = "[{unlock: {gravity: {range: [0, 20]}}}, {unlock: {gravity: {range: [0, 15]}}}]"
    env = sage_sim.make(experiment(tmp_path, "cartpole", schedule))
    env.reset()
    env.send({"push": 1})
    assert env.state["gravity"] == 9.8


def test_the_ramp_of_a_state_leaves_it_alone_once_it_is_a_parameter_again(tmp_path):
    schedule = """[
        {until: {tick: 2}, define: {gravity: {next: gravity + 1}}},
        {at: {tick: 1}, ramp: {ticks: 3}, set: {gravity: 2}}]"""
    env = sage_sim.make(experiment(tmp_path, "cartpole", schedule))
    env.reset()
    for _ in range(5):
        env.send({"push": 1})
    assert env.state["gravity"] == 9.8


def test_a_set_that_replaces_a_law_holds_when_another_entry_fires(tmp_path):
    schedule = """[
        {name: g, define: {gravity: {next: gravity + 1}}},
        {name: g, at: {tick: 1}, set: {gravity: 2}},
        {at: {tick: 2}, hide: v}]"""
    env = sage_sim.make(experiment(tmp_path, "cartpole", schedule))
    env.reset()
    for _ in range(4):
        env.send({"push": 1})
    assert env.state["gravity"] == 2


@pytest.mark.filterwarnings("ignore:.*too small", "ignore:.*no continuous state")
@pytest.mark.parametrize("channel", ["action", "dynamics"])
def test_noise_does_not_close_a_latch(tmp_path, channel):
    task = """
        terminate: shut > 0
        variables:
          press: {manipulable: {choices: [0, 1]}}
          shut: {range: [0, 1], next: "max(shut, press)"}
    """
    env = make(tmp_path, task, f"schedule: [{{noise: {{channel: {channel}, std: 1%}}}}]")
    env.reset()
    assert not any(env.step(0)[2] for _ in range(30)) and env.step(1)[2]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"gravty": 3}, 'no parameter "gravty"'),
        ({"gravty": {"value": "9 + time"}}, 'no parameter "gravty"'),
        ({"gravity": {"value": [1, 2]}}, "must be one number"),
        ({"obs0": {"size": 2}}, "must be one number"),
        ({"obs2": {"init": 0.1}}, "takes no init"),
    ],
)
def test_a_variable_that_does_not_suit_its_engine_is_refused(variables, cause):
    with pytest.raises(InputError, match=cause):
        sage_sim.make(
            {"engine": {"name": "gymnasium", "id": "CartPole-v1"}, "variables": variables}
        )


@pytest.mark.parametrize("keys", [{"init": 1}, {"manipulable": {"range": [0, 1]}}])
def test_a_task_that_moves_what_only_its_engine_can_is_warned_of(tmp_path, keys):
    depth = PICTURE.replace('["view"]', '["depth"]').replace("np.zeros((2, 2), np.uint8)", "4")
    depth = depth.replace('"image": [2, 2], ', "").replace('"depth": 3', f'"depth": {keys}')
    with pytest.warns(UserWarning, match=f"the {min(keys)} of depth has no effect"):
        sage_sim.make(write(tmp_path / "depth.py", depth)).reset()


def test_an_image_holds_for_its_sense_period(tmp_path):
    counting = PICTURE.replace("self.reset(0)", "[np.full((2, 2), next(frames), np.uint8)]")
    task = write(tmp_path / "counting.py", f"frames = iter(range(1, 99))\n{counting}")
    schedule = [{"define": {"view": {"sense_period": "3 ticks"}}}]
    env = sage_sim.make({"task": task, "schedule": schedule})
    env.reset()
    assert [env.step(0)[0][0, 0] for _ in range(7)] == [0, 0, 3, 3, 3, 6, 6]
    with pytest.raises(InputError, match="only the task's engine"):
        env.intervene({"define": {"view": {"init": 1}}})


def test_an_image_with_an_init_and_fractions_still_runs_with_a_warning(tmp_path):
    task = PICTURE.replace("np.zeros((2, 2), np.uint8)", "np.full((2, 2), 127.5)")
    task = task.replace('"image": [2, 2], ', '"image": [2, 2], "init": 0, ')
    with pytest.warns(UserWarning, match="the init of view has no effect"):
        assert sage_sim.make(write(tmp_path / "grey.py", task)).reset()[0][0, 0] == 127


@pytest.mark.parametrize(
    ("drawn", "cause"),
    [
        ("np.zeros((1, 4), np.uint8)", "in the shape"),
        ("np.full((2, 2), 0.7)", "would be black"),
        ("np.full((2, 2), 300)", "outside 0 to 255"),
    ],
)
def test_an_image_that_is_not_as_the_task_says_is_an_error(tmp_path, drawn, cause):
    task = write(tmp_path / "bad.py", PICTURE.replace("np.zeros((2, 2), np.uint8)", drawn))
    with pytest.raises(RunError, match=cause):
        sage_sim.make(task).reset()
