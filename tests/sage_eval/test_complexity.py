import json
import random
import re

import pytest
import yaml
from support import ROOT, write

from model_node.loading.experiments import load
from sage_core.errors import InputError
from sage_eval.adjusted_score import factor
from sage_eval.complexity.measure import task_complexity
from sage_eval.complexity.model_text import model_text
from sage_eval.item_response.answers import answers
from sage_eval.study import Results, load_study, run_study
from sage_sim.commands.complexity import command

ENVIRONMENT = """
import gymnasium
from {module} import slope

LIMIT = 5


class Hill(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Discrete(9)

    def reset(self, seed=None, options=None):
        self.place = 0
        return 0, {{}}

    def step(self, action):
        self.place += int(action)
        return self.place % 9, slope(self.place), self.place >= LIMIT, False, {{}}
"""
RACE = {
    "variables": {
        "a": {"manipulable": {"choices": [0, 1]}},
        "b": {"manipulable": {"choices": [0, 1]}},
    },
    "max_steps": 20,
}


def of(task, **params):
    return task_complexity(load(task, params)[0])


@pytest.mark.parametrize("name", ["cartpole", "tides", "puzzle_box", "diff_drive", "led_colours"])
def test_names_order_comments_looks_and_path_do_not_count(tmp_path, name):
    file, chance = ROOT / "tasks" / f"{name}.yaml", random.Random(0)
    keys = yaml.safe_load(file.read_text())
    for key in ("scene", "description", "measures", "name"):
        keys.pop(key, None)
    keys["variables"]["never_read"] = {"next": "never_read * 3.14159 + 2.71828"}
    for attempt in range(4):
        for key in keys.keys() & {"variables", "goals"}:
            keys[key] = dict(chance.sample(list(keys[key].items()), len(keys[key])))
        text = yaml.safe_dump(keys, sort_keys=False, width=1000).replace(" + ", "   +  ")
        text = re.sub(r"\b(theta|motor|pointer|heading|key)\b", r"a_longer_\1_name", text)
        other = write(tmp_path / str(attempt) / "other.yaml", f"# Another comment.\n{text}")
        assert of(other) == of(file)


def test_more_rules_are_longer_and_repeated_ones_hardly():
    def chain(laws):
        variables = {f"x{n}": {"next": law, "observable": True} for n, law in enumerate(laws)}
        return of({"variables": variables}).value

    chance = random.Random(0)
    varied = [f"sin({chance.random():.4f} * time) + {chance.random():.4f}" for _ in range(20)]
    assert chain(varied[:1]) < chain(varied[:1] * 20) < chain(varied[:5]) < chain(varied)


def test_a_stated_complexity_stands():
    found = of("lambda", cells=3)
    assert (
        found.is_stated
        and found.value == load("lambda", {"cells": 3})[0].task.spec.facts["complexity"]
    )


def test_code_counts_with_what_it_calls_and_without_its_form(tmp_path):
    def measured(name, slope, edit=lambda text: text):
        write(tmp_path / name / f"{name}_slope.py", f"def slope(x):\n    return {slope}")
        file = write(
            tmp_path / name / f"{name}.py", edit(ENVIRONMENT.format(module=f"{name}_slope"))
        )
        return of(f"env:{file}:Hill")

    def dressed(text):
        text = text.replace("place", "position_on_the_hill").replace(
            "(self, action)", "(self, action: int)"
        )
        text = text.replace(
            "Env):", 'Env):\n    """A long account of the hill."""  # And a comment.'
        )
        return (
            f"{text}\n    def render(self):\n        return [1, 2, 3]\n\ndef train(): return 42\n"
        )

    plain = measured("plain", "x / 2")
    assert plain == measured("dressed", "x / 2", dressed)
    assert (plain.counted, plain.left_out) == ("laws, code", "the libraries that its code calls")
    assert measured("steep", "x**3 / 7.25 - 11.5 * x if x % 3 else 0.125").value > plain.value + 10
    longer = measured("far", "x / 2", lambda text: text.replace("= 5", "= 5.3819274651"))
    assert longer.value > plain.value


def test_code_that_cannot_be_read_is_said_to_be_left_out(tmp_path):
    code = """
        def task():
            methods = dict.fromkeys(["reset", "step"], lambda self, *_: [0])
            made = type("Made", (), methods | {"reads": [], "writes": ["n"]})
            return {"variables": {"n": {}}, "engine": made()}
    """
    found = of(write(tmp_path / "made.py", code))
    assert found.counted == "laws" and found.left_out.startswith("all of its code")


def test_a_model_counts_without_its_form():
    plain = b'<m><body name="a" pos="0 1"><geom size=".5"/></body><motor body="a"/></m>'
    dressed = b"""<m> <!-- An arm. --> <light/>
        <body pos="0.0  1.0" name="arm"> <geom rgba="1 0 0 1" size="0.50" file="/x/y.stl"/> </body>
        <motor body="arm"/></m>"""
    assert model_text(plain) == model_text(dressed) != model_text(plain.replace(b".5", b".6"))
    pytest.importorskip("mujoco")
    assert of("quadruped").counted == "laws, model"


def test_a_model_counts_alike_whether_or_not_it_declares_its_prefixes():
    undeclared = b'\n<?xml version="1.0"?><sdf><sensor gz:type="lidar"/></sdf>'
    declared = b'<sdf xmlns:gz="urn:gz"><sensor gz:type="lidar"/></sdf>'
    assert model_text(undeclared) == model_text(declared) == "sdf(sensor(gz:type=lidar))"


@pytest.mark.parametrize(("reward", "side"), [("a", 0), ("a - 0.2 * b", 1), ("a + 0.2 * b", -1)])
def test_company_matters_only_where_it_changes_what_is_earned(reward, side):
    other = reward.translate(str.maketrans("ab", "ba"))
    roles = {"p": {"actuators": "a", "reward": reward}, "q": {"actuators": "b", "reward": other}}
    found = of(RACE | {"roles": roles})
    assert found.company.side(1) == side and (side or found.company.value == 1)
    assert found.value == found.length * found.company.value


def test_the_factor_is_the_ratio_of_the_waits_alone_and_together(tmp_path):
    code = """
        def task(players: int = 2):
            roles = {f"p{n}": {} for n in range(players)}
            chance = 0.09 / (2 * players - 1)
            keys = {"variables": {}, "reward": -1, "terminate": f"bernoulli({chance})"}
            return keys | {"roles": roles, "facts": {"alone": "{players: 1}"}}
    """
    company = of(write(tmp_path / "wait.py", code)).company
    # The error of 200 episodes a side is about 12%.
    assert company.value == pytest.approx(3, rel=0.36) and company.low > 2
    for alone in ("{players: 2}", "{player: 1}", "one"):
        with pytest.raises(InputError, match="must be parameters that leave one role"):
            of(write(tmp_path / f"bad{len(alone)}.py", code.replace("{players: 1}", alone)))


def test_the_command_gives_each_task_a_row(capsys):
    command.main(["coin", "{name: tides, params: {reach: 20}}", "--json"], standalone_mode=False)
    coin, tides = json.loads(capsys.readouterr().out)["tasks"]
    assert coin["complexity"] == of("coin").value < tides["complexity"] == tides["bytes"]
    assert tides["task"] == "tides (reach 20)"


@pytest.mark.heavy
def test_w_uses_it_and_a_study_opens_without_its_tasks_code(tmp_path):
    write(tmp_path / "study_slope.py", "def slope(x): return x")
    file = write(tmp_path / "hill.py", ENVIRONMENT.format(module="study_slope"))
    conditions = {"hill": {"task": f"env:{file}:Hill"}, "lamps": {"task": "led-match"}}
    study = {"stop": {"episodes": 1}, "seeds": 1, "agents": "random", "conditions": conditions}
    run_study(load_study(study), tmp_path / "out", workers=1)
    file.unlink()
    with Results(tmp_path / "out") as results:
        found = answers(results, "mean_return")
    assert found.factors["random", "lamps"] == [factor(100, 1, of("led-match").value)]
    assert found.scores["random", "hill"] and str(found.adjusted("random", "hill")) == "undefined"
    assert "has no complexity here" in found.remarks[0]
