"""No live entry can end a run, and one that is undone or refused leaves no trace."""

import pytest
from simulated import setup_of
from support import make

from model_node.env import armed_simulation
from model_node.simulation.checked_setup import CheckedSetup
from sage_core.errors import RunError
from sage_core.journal import EpisodeEnd, Event
from sage_core.setup import read_entry


class Run:
    def __init__(self, folder, task="cartpole", **keys):
        self.journal = []
        checked = CheckedSetup(setup_of(folder, task=task, **keys))
        self.simulation = armed_simulation(checked, 0, self.journal)

    def inject(self, *texts):
        return [self.simulation.arm(read_entry(text)[0], "live: test") for text in texts][-1]

    def tick(self, count=1):
        simulation, seen = self.simulation, []
        for _ in range(count):
            if not simulation.world.running:
                simulation.begin_episode()
            simulation.tick()
            seen.append(simulation.seats[0].sensed)
        return seen

    @property
    def events(self):
        return [(line.kind, line.number) for line in self.journal if isinstance(line, Event)]

    @property
    def cuts(self):
        return [line.cut for line in self.journal if isinstance(line, EpisodeEnd)]


@pytest.mark.parametrize("ticks_before", [0, 3])
@pytest.mark.parametrize(
    "entry",
    [
        "set: {half_length: 0}",
        "goal: {reward: log(x - 1)}",
        "define: {force: {value: 1 / (push - push)}}",
        "{name: a, every: {ticks: 2}, set: {half_length: 0}}",
    ],
)
def test_an_entry_that_leaves_the_next_tick_no_value_is_refused(tmp_path, entry, ticks_before):
    run, untouched = Run(tmp_path), Run(tmp_path)
    run.tick(ticks_before)
    run.inject(entry)
    assert run.tick(60) == untouched.tick(ticks_before + 60)[ticks_before:]
    assert run.events == [("refused", 0)]


def test_an_outside_environment_is_not_stepped_to_try_an_entry(tmp_path):
    run, untouched = (Run(tmp_path, "gym:CartPole-v1") for _ in range(2))
    run.tick(2)
    run.inject("goal: {reward: log(obs0 - 1)}")
    assert run.tick(20) == untouched.tick(22)[2:] and run.events == [("refused", 0)]


def test_an_entry_that_fails_later_is_taken_back_alone_and_its_episode_is_marked(tmp_path):
    run = Run(tmp_path, schedule=[{"hide": "v"}])
    run.tick()
    run.inject("set: {gravity: 1}", "goal: {reward: sqrt(4 - tick)}", "set: {cart_mass: 5}")
    assert all(seen[1] == 0 for seen in run.tick(8))
    assert run.events[4:] == [("refused", 2)] and run.cuts == ["entry"]
    assert len(run.simulation.world.changes) == 3


def test_a_return_that_overflowed_before_its_entry_was_taken_back_ends_no_run(tmp_path):
    run = Run(tmp_path)
    run.tick()
    run.inject("goal: {reward: 9e307 + sqrt(5 - tick)}")
    run.tick(200)
    assert run.events == [("fired", 0), ("refused", 0)] and run.cuts[:2] == ["entry", ""]


def test_an_entry_that_breaks_a_later_episodes_start_is_taken_back(tmp_path):
    run = Run(tmp_path)
    run.tick()
    run.inject("define: {x: {init: 1 / (1 - episode)}}")
    run.tick(200)
    assert run.events == [("fired", 0), ("refused", 0)] and set(run.cuts) == {""}


def test_an_engine_that_an_entry_breaks_goes_on_without_it(tmp_path):
    run = Run(tmp_path, "gym:CartPole-v1")
    run.tick()
    run.inject("set: {length: 0}")
    run.tick(40)
    assert run.events == [("fired", 0), ("refused", 0)] and run.cuts[:2] == ["entry", ""]


def test_a_schedule_that_breaks_the_laws_fails_the_run_and_names_the_variable(tmp_path):
    with pytest.raises(RunError, match="division by zero in"):
        Run(tmp_path, schedule=[{"set": {"half_length": 0}}]).tick()


def test_an_entry_may_undo_its_own_name(tmp_path):
    run = Run(tmp_path)
    run.inject("{name: fog, hide: v}")
    assert run.tick()[0][1] == 0
    run.inject("{name: fog, undo: fog}")
    assert run.tick()[0][1] != 0


@pytest.mark.parametrize("variables", ["variables: [push], ", ""])
def test_a_delay_keeps_its_past_while_actuators_come_and_go(tmp_path, variables):
    delay = f"{{delay: {{channel: action, {variables}ticks: 2}}}}"
    brake = "{define: {brake: {manipulable: {choices: [0, 1]}}}, until: {tick: 2}}"
    env = make(tmp_path, experiment=f"schedule: [{delay}, {brake}]")
    env.reset()
    applied = []
    for push in (1, 0, 0, 1, 1):
        env.step([push, 0])
        applied.append(env.state["push"])
    assert applied == [0, 0, 1, -1, -1]


def test_cancel_undoes_any_entry_or_keeps_it_from_firing(tmp_path):
    run, untouched = Run(tmp_path, schedule=[{"delay": {"ticks": 5}}]), Run(tmp_path)
    run.tick(2)
    run.inject("cancel: 0", "hide: x", "cancel: 2")
    assert run.tick(3) == untouched.tick(5)[2:]
    assert run.events[1:] == [("undone", 2), ("fired", 3), ("undone", 0), ("fired", 1)]


def test_an_undo_that_is_refused_can_be_tried_again(tmp_path):
    run = Run(tmp_path)
    run.inject("{name: wind, until: {tick: 3}, define: {wind: 1}}")
    run.tick()
    run.inject("{name: pay, goal: {reward: wind}}")
    run.tick(3)
    assert run.events[-1] == ("refused", 0)
    run.inject("undo: pay", "undo: wind")
    run.tick()
    assert run.simulation.world.changes == []


@pytest.mark.parametrize("timing", ["every: {seconds: 1e-320}", "at: {time: 9e11}"])
def test_odd_times_are_only_times(tmp_path, timing):
    run = Run(tmp_path)
    run.inject(f"{{{timing}, set: {{x: 0}}}}")
    run.tick(5)
    assert run.events.count(("fired", 0)) == (5 if "every" in timing else 0)


def test_a_repeat_that_fails_as_it_fires_is_taken_back(tmp_path):
    run = Run(tmp_path)
    law = "define: {z: {init: 1 / (1 - episode), next: z}}"
    run.inject(f"{{at: {{tick: 3}}, until: {{tick: 5}}, every: {{ticks: 7}}, {law}}}")
    run.tick(150)
    assert run.events[-1] == ("refused", 0) and run.simulation.world.changes == []


def test_a_scheduled_entry_that_a_live_one_breaks_fires_once_that_is_taken_back(tmp_path):
    run = Run(tmp_path, schedule=[{"at": {"tick": 5}, "define": {"z": {"init": "1 / gravity"}}}])
    run.tick()
    run.inject("set: {gravity: 0}")
    run.tick(9)
    assert run.events == [("fired", 1), ("refused", 1), ("fired", 0)]


def test_cancelling_what_the_schedule_relies_on_does_not_end_the_run(tmp_path):
    later = [
        {"at": {"episode": 1}, "set": {"k": 1}},
        {"at": {"episode": 2}, "goal": {"reward": "1/k"}},
    ]
    run = Run(tmp_path, schedule=[{"define": {"k": 0}}, *later])
    run.inject("cancel: 1")
    run.tick(250)
    assert run.events[-1] == ("refused", 2) and run.cuts[:4] == ["", "", "entry", ""]
