"""Files as people type them read as clean ones do, or are refused with file, line and cause."""

import pytest
from support import write

import sage_sim
from model_node.loading.experiments import load
from sage_core.document import Document
from sage_core.errors import InputError

CLEAN = """\
task: cartpole
agents: [{name: a, use: actor-critic, think: 0.035}]
schedule:
  - noise: {channel: observation, std: 10%}
  - hide: [v]
  - set: {gravity: 0.001}
"""


def loaded(tmp_path, raw):
    (tmp_path / "e.yaml").write_bytes(raw)
    return load(tmp_path / "e.yaml")[0].experiment


@pytest.mark.parametrize(
    "raw",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-16-le"),
        f"\ufeff{CLEAN}".encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.encode("utf-32-le"),
        CLEAN.encode("utf-32-be"),
        f"\ufeff{CLEAN}".encode("utf-32-be"),
        CLEAN.replace("0.001", "1e-3").encode(),
        CLEAN.replace("0.035", "35ms").encode(),
        CLEAN.replace("0.035", "35 ms").encode(),
        CLEAN.replace("10%", "10 %").encode(),
        CLEAN.replace("10%", "10\u00a0%").encode(),
        CLEAN.replace("[v]", "v").encode(),
        f"---\n{CLEAN}...\n".encode(),
    ],
)
def test_a_variation_reads_as_the_clean_file(tmp_path, raw):
    assert loaded(tmp_path, raw) == loaded(tmp_path, CLEAN.encode())


def test_on_off_yes_and_no_are_names_except_in_a_boolean_field(tmp_path):
    task = """
        variables:
          on: {init: 1, observable: yes}
          off: {init: 2, observable: no}
          no: {value: on + off, observable: on}
    """
    env = sage_sim.make(write(tmp_path / "t.yaml", task))
    assert env.observation_names == ["on", "no"]
    assert env.reset()[0].tolist() == [1, 3]


def test_numbers_in_an_agents_params_are_numbers():
    data = Document("{a: 1e-3, b: 010, c: '1e-3', d: 1:30, e: no, f: 1_000}", "params").data
    assert data == {"a": 0.001, "b": 10, "c": "1e-3", "d": "1:30", "e": "no", "f": 1000}


def test_anchors_and_merges_work():
    assert Document("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}", "f").data["b"] == {"p": 1, "q": 3}


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))
MANY = "variables:\n" + "".join(f"  x{n}: 1\n" for n in range(20_001))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("variables:\n  x: 1\n  x: 2\n", 3, "on line 2 and line 3"),
        ("variables:\n\tx: 1\n", 2, "tab"),
        ("dt:50 ms\nvariables:\n  x: 1\n", 1, "colon needs a space"),
        ("variables:\n  x: 1\ndt:50 ms\n\nreward: x\n", 3, "colon needs a space"),
        ("task: CartPole-v1\n", 1, 'Did you mean "env:CartPole-v1"'),
        ("variables:\n  x: 0,5\n", 2, "decimal comma"),
        ("variables:\n  x: {init: 0,5}\n", 2, "decimal comma"),
        ("variables:\n  x:\n    next: 0,5 * x\n", 3, "decimal comma"),
        ("variables:\n  x:\n    next: x^2\n", 3, "x**2"),
        ("variables:\n  x: {next: max(x, 1)}\n", 2, "quotes"),
        ("variables:\n  x: {nxt: 1}\n", 2, 'Did you mean "next"'),
        ("variables:\n  speed: 1\n  x:\n    next: >\n      x +\n      sped\n", 6, '"speed"?'),
        ("variables:\n  a: {value: b}\n  b: {value: a}\n", 2, "cycle: a -> b -> a"),
        ("variables:\n  a: {init: a}\n", 2, "cycle"),
        ("variables:\n  a: {next: 1, value: 2}\n", 2, "cannot be used together"),
        ("variables:\n  a: {range: [2, 1]}\n", 2, "not below"),
        ("variables:\n  tick: 1\n", 2, "already has a meaning"),
        ("variables:\n  a: .nan\n", 2, "must be a number"),
        ("variables: {a: 1}\ndt: 0\n", 2, "more than 0"),
        ("variables: {a: 1}\nversion: 2\n", 2, "newer"),
        ("variables: {a: 1}\nreward: __import__('os')\n", 2, "no function"),
        ("variables: {a: 1}\nreward: !!python/name:os.system\n", 2, "tags"),
        ("variables: [a\nreward: 1\n", 2, "broken YAML"),
        ("variables: {a: 1}\n---\nreward: 1\n", 3, "second"),
        ("", 1, "empty"),
        ("task: cartpol\n", 1, 'Did you mean "cartpole"'),
        ("task:\n", 1, "must be a name, a path or {name, params}"),
        ("```yaml\ntask: cartpole\n```\n", 1, "Markdown fence"),
        ("task: cartpole\nschedule: {feedback: 5}\n", 2, "{delay: TICKS}"),
        ("task: cartpole\nschedule: {feedback: {delay: 3, ticks: 5}}\n", 2, 'unknown key "ticks"'),
        ("task: gone.yaml\n", 1, "no file"),
        ("task: cartpole\nclock: {mode: realtim}\n", 2, 'Did you mean "realtime"'),
        ("task: cartpole\nschedule:\n  - hide: [velocty]\n", 3, 'no variable "velocty"'),
        ("task: cartpole\nschedule:\n  - {hide: v, invert: push}\n", 3, "one intervention"),
        ("task: cartpole\nschedule:\n  - invert: x\n", 3, "not manipulable"),
        ("task: cartpole\nschedule:\n  - set: {force: 1}\n", 3, "computed"),
        ("task: cartpole\nschedule:\n  - remove: gravity\n", 3, '"alpha" still reads it'),
        ("task: cartpole\nschedule:\n  - when: y > 1\n    hide: v\n", 3, 'no variable "y"'),
        ("task: cartpole\nschedule:\n  - define:\n      w: {next: q}\n", 4, 'no variable "q"'),
        ("task: {name: cartpole, params: {gravty: 1}}\n", 1, 'Did you mean "gravity"'),
        pytest.param(BOMB, 16, "limit of 200,000 values", id="aliases"),
        pytest.param("a: " + "[" * 10_000, 1, "limit of 50", id="nesting"),
        pytest.param("#" * 4_000_001, 1, "limit of 4,000,000 bytes", id="size"),
        pytest.param(MANY, 1, "limit of 20,000", id="variables"),
        ("variables:\n  x: {size: 1000000000}\n", 2, "limit of 20,000"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, text, line, cause):
    (tmp_path / "f.yaml").write_text(text)
    with pytest.raises(InputError) as caught:
        sage_sim.make(tmp_path / "f.yaml")
    assert str(caught.value).startswith(f"{tmp_path / 'f.yaml'}:{line}: ")
    assert cause in str(caught.value)


def test_the_error_underlines_the_name_and_lists_the_known_ones(tmp_path):
    file = write(tmp_path / "e.yaml", "task: cartpole\nschedule:\n  - hide: [x, velocty]\n")
    with pytest.raises(InputError) as caught:
        sage_sim.make(file)
    _, shown, carets, hint = str(caught.value).split("\n")
    assert shown[carets.index("^") :][: carets.count("^")] == "velocty"
    assert "theta and omega" in hint


def test_a_key_missing_from_the_top_underlines_nothing(tmp_path):
    with pytest.raises(InputError, match=r'e\.yaml:1: "task" is missing$'):
        load(write(tmp_path / "e.yaml", "# A comment.\nseed: 1\n"))


def test_a_mistake_in_the_task_blames_the_task_and_not_the_experiment(tmp_path):
    write(tmp_path / "t.yaml", "variables: {x: 1}\nreward: y\n")
    with pytest.raises(InputError, match=r"t\.yaml:2: "):
        sage_sim.make(write(tmp_path / "e.yaml", "task: t.yaml\n"))


def test_text_that_is_not_unicode_is_named(tmp_path):
    (tmp_path / "f.yaml").write_bytes("variables: {x: 1}\nname: café\n".encode("latin-1"))
    with pytest.raises(InputError, match=r"f\.yaml:2: this is not UTF-8"):
        sage_sim.make(tmp_path / "f.yaml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "setup.json:1: broken JSON"),
        ('{"task": "cartpole"}', 'setup.json: this is not a run\'s setup: unknown key "task"'),
        ('{"experiment": {"task": "cartpole"}, "tasks": {}}', 'the task "cartpole" is missing'),
    ],
)
def test_a_broken_setup_file_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(write(tmp_path / "setup.json", text))


def test_a_runs_setup_refuses_parameters_that_it_would_ignore(tmp_path):
    file = write(tmp_path / "setup.json", load("cartpole")[0].to_json())
    assert load(file)[0].task.spec.name == "cartpole"
    with pytest.raises(InputError, match="takes no parameters"):
        load(file, {"gravity": 1})
