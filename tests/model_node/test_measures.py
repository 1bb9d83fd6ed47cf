"""Figures of an episode other than its return."""

import pytest
from simulated import setup_of
from support import make, write

import sage_sim
from model_node.env import armed_simulation
from model_node.simulation.checked_setup import CheckedSetup
from sage_core.episode_rows import check_measure_name
from sage_core.errors import ConfigError, InputError
from sage_core.journal import EpisodeEnd, Event
from sage_core.setup import read_entry
from sage_eval.study.results import SCORES

# After each tick, x is 5, 3, 3 and 5. It starts from 9, which no measure may count.
TASK = """
    max_steps: 4
    variables:
      u: {manipulable: {choices: [0, 1]}}
      slope: -4
      x: {observable: true, init: 9, next: x + slope + 2 * tick}
      spare: {next: spare + 1}
    measures:
      end: {last: x}
      all: {sum: x}
      usual: {mean: x}
      least: {min: x}
      most: {max: x}
"""
RIGHT = {"end": 5, "all": 16, "usual": 4, "least": 3, "most": 5}


def started(folder, **keys):
    write(folder / "t.yaml", TASK)
    checked = CheckedSetup(setup_of(folder, task="t.yaml", **keys))
    simulation = armed_simulation(checked, 0, [])
    simulation.begin_episode()
    return simulation


def finished(simulation):
    while not simulation.tick():
        pass
    return last(simulation, EpisodeEnd).measures


def last(simulation, kind):
    return [line for line in simulation.journal if isinstance(line, kind)][-1]


def test_each_reduction_is_over_the_state_after_each_tick_of_one_episode(tmp_path):
    simulation = started(tmp_path)
    assert finished(simulation) == RIGHT
    simulation.begin_episode()
    assert finished(simulation) == RIGHT
    assert len(simulation.frame().state) == 4


def test_an_experiment_adds_measures_and_replaces_the_tasks(tmp_path):
    simulation = started(tmp_path, measures={"end": {"last": "x > 4"}, "n": {"sum": 1}})
    assert finished(simulation) == RIGHT | {"end": 1, "n": 4}


@pytest.mark.parametrize(
    "entry",
    [{"noise": {"std": 9}}, {"hide": "x"}, {"at": {"tick": 2}, "define": {"wind": {"next": 1}}}],
)
def test_a_measure_is_of_the_true_state_and_outlasts_a_change_of_laws(tmp_path, entry):
    assert finished(started(tmp_path, schedule=[entry])) == RIGHT


def test_an_abandoned_episode_is_measured_as_played_out(tmp_path):
    simulation = started(tmp_path)
    simulation.tick()
    simulation.abandon_episode()
    assert last(simulation, EpisodeEnd).measures == RIGHT


def test_a_variable_that_is_measured_cannot_be_removed(tmp_path):
    simulation = started(tmp_path, measures={"kept": {"last": "spare"}})
    with pytest.raises(ConfigError, match="spare"):
        simulation.arm(read_entry("remove: [spare]")[0], "live: test")
    assert finished(simulation)["kept"] == 4
    assert not any(isinstance(line, Event) for line in simulation.journal)


def test_another_task_has_only_the_measures_that_fit_it(tmp_path):
    simulation = started(
        tmp_path,
        measures={"n": {"sum": 1}, "kept": {"last": "spare"}},
        schedule=[{"at": {"episode": 1}, "task": "cartpole"}],
    )
    assert "the measure kept has no value in cartpole" in " ".join(simulation.checked.not_carried)
    finished(simulation)
    simulation.begin_episode()
    assert finished(simulation) == {"n": last(simulation, EpisodeEnd).ticks}


@pytest.mark.parametrize("target", ["sync", "numpy"])
def test_many_worlds_run_a_task_that_has_measures(tmp_path, target):
    env = sage_sim.make_vec(write(tmp_path / "t.yaml", TASK), 2, target=target)
    env.reset()
    assert env.step([0, 1])[0].tolist() == [[5], [5]]


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ("{far: {max: y}}", r"experiment.yaml:2.*y"),
        ("{far: {max: x, min: x}}", r"experiment.yaml:2.*(max|min)"),
        ("{far: {median: x}}", r"experiment.yaml:2.*median"),
        ("{far: {}}", r"experiment.yaml:2"),
        ("{far: x}", r"experiment.yaml:2"),
        ("{ticks: {sum: x}}", r'experiment.yaml:2.*cannot be called "ticks"'),
    ],
)
def test_a_bad_measure_is_refused_at_its_line(tmp_path, measures, message):
    with pytest.raises(InputError, match=message):
        make(tmp_path, TASK, f"measures: {measures}")


@pytest.mark.parametrize("name", [*SCORES, "seed", "condition", "seat", "cut", "goal_far"])
def test_no_measure_can_be_mistaken_for_another_column_or_score(name):
    with pytest.raises(ConfigError):
        check_measure_name(name)
