import json

import click
import pytest
from support import FIXTURES, write

from sage_core.errors import InputError
from sage_eval.profile.clean_world import RANDOM
from sage_eval.profile.conditions import Choices, Conditions
from sage_eval.profile.findings import Findings
from sage_eval.profile.record import Profile
from sage_eval.profile.sentences import result
from sage_sim.agent_arguments import DURATION
from sage_sim.commands.profile import command


def refusal(*arguments):
    with pytest.raises(InputError) as caught:
        command.main([*map(str, arguments)], standalone_mode=False)
    return str(caught.value)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        ("nobody", 'there is no agent "nobody"'),
        ("missing.py:train", "there is no file"),
        ("agents.py", "name the function too"),
        ("agents.py:train", 'has no function "train"'),
        ("broken.py:train", "no_such_module"),
        ("{use: 'agents.py:echo', params: {limt: 1}}", 'Did you mean "limit"'),
        ("balance", "balance: "),
        ("{external: true}", "give use, policy or command"),
    ],
)
def test_an_agent_that_cannot_load_is_refused_before_any_trial(bench, use, cause):
    write(bench / "broken.py", "import no_such_module\ndef train(env): pass")
    assert cause in refusal(use, "--suite", "suite.yaml", "--out", "out")
    assert not (bench / "out").exists()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("version: 2", 1, "reads version 1, not 2"),
        ("dimensions:\n  a:\n    doses: [1, 3, 2]", 3, "only rise or only fall"),
        ("dimensions:\n  a:\n    doses: [1]\n    schedule: {hide: x}", 2, "depends on the dose"),
        ("dimensions:\n  a:\n    doses: [1]\n    think: $dose\n    clean: 1", 2, "go together"),
        ("dimensions:\n  a:\n    doses: [1]\n    think: $dose $unit", 4, "no placeholder $unit"),
        ("dimensions:\n  a:\n    doses: [1]\n    schedule:\n    - set: {g: $dose}", 5, '"g"'),
        ("dimensions:\n  a:\n    doses: [0.5]\n    schedule: {delay: {ticks: $dose}}", 4, "whole"),
        ("novelties:\n  a:\n    hide: x\n    at: {tick: 3}", 4, "times a novelty itself"),
        ("novelties:\n  a:\n  - hide: x\n  - hide: y", 4, 'no variable "y"'),
        ("ticks: 100\ntask: nothing", 2, 'no task "nothing"'),
    ],
)  # fmt: skip
def test_a_suite_s_mistake_is_placed(bench, text, line, cause):
    message = refusal("random", "--suite", write(bench / "mine.yaml", text))
    assert f"mine.yaml:{line}: " in message and cause in message


def test_what_does_not_fit_another_task_is_listed_with_its_reason():
    conditions = Conditions("standard", Choices("led-match"))
    assert "half_length" in conditions.skipped["a longer pole"]
    assert {"observation noise", "energy", "distractors"} <= conditions.dimensions.keys()
    assert max(conditions.dimensions["hidden sensors"].doses) == len(conditions.sensors) == 3


def test_the_standard_suite_fits_the_cart_pole_and_changes_only_with_its_edition():
    conditions = Conditions("standard", Choices())
    assert not conditions.skipped
    assert "coarse sensors: from 128 bins to 2 bins" in conditions.describe()
    assert (conditions.suite.edition, conditions.suite.digest) == (1, "857b141ca6f2")
    thinker = conditions.dosed(RANDOM, "thinking time", 3).experiment
    assert (thinker.clock.mode, thinker.agents[0].think) == ("charged", pytest.approx(0.06))
    hidden = {
        conditions.dosed(RANDOM, "hidden sensors", 2, seed).experiment.schedule[0].hide
        for seed in range(40)
    }
    assert len(hidden) == 6 and {len(names) for names in hidden} == {2}


def test_a_novelty_s_task_is_found_from_the_suite_s_folder(bench):
    suite = write(bench / "lab" / "mine.yaml", "novelties:\n  moved: {task: ../signal.yaml}")
    setup = Conditions(suite, Choices()).novel(RANDOM, "moved")
    assert {task.spec.name for task in setup.tasks.values()} == {"cartpole", "signal"}


def test_profiles_on_other_terms_are_not_compared(bench):
    stored = FIXTURES / "profile" / "version-1"
    message = refusal("random", "--suite", "suite.yaml", "--ticks", 300, "--baseline", stored)
    assert "cannot be compared" in message and "ticks is 200" in message
    assert "overwritten" in refusal("random", "--baseline", stored, "--out", stored)
    assert "not a profile's folder" in refusal("random", "--baseline", bench)
    assert "has 2 roles" in refusal("random", "--task", "hunting-pair")
    assert 'Did you mean "energy"' in refusal("random", "--only", "enrgy")


def test_a_stored_profile_of_version_1_is_read_and_a_later_one_refused(tmp_path):
    stored = FIXTURES / "profile" / "version-1"
    found = Findings(Profile.read(stored).agents[0])
    assert found.margin.verdict == "learned"
    # It has three trials at the harshest dose, which the release took for enough.
    assert result(found.limits["bins"]) == "undecided"
    data = json.loads((stored / "profile.json").read_text())
    write(tmp_path / "profile.json", json.dumps(data | {"version": 2}))
    assert "reads version 1, not 2" in refusal("--beside", tmp_path)
    write(tmp_path / "profile.json", json.dumps(data)[:-9])
    assert "cannot read it" in refusal("--beside", tmp_path)


def test_budgets_are_read_as_people_write_them():
    written = ("90", "90s", "1.5m", "1m30s", "1 min 30 s", "0.025h")
    assert {DURATION.convert(each, None, None) for each in written} == {90}
    with pytest.raises(click.BadParameter, match="not a time"):
        DURATION.convert("soon", None, None)
