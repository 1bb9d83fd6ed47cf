import jsonschema
import pytest
from study_support import write_study

from sage_core.document import Document
from sage_core.errors import InputError
from sage_core.installed import data_folder
from sage_eval.study import is_study, load_study, run_study
from sage_eval.study.schema import Study, allow_sweeps

HEAD = "task: cartpole\nstop: {episodes: 2}\n"
RANDOM = "agents: [random]\n"


def arms_of(tmp_path, text):
    arms = load_study(write_study(tmp_path, text)).manifest.arms
    return {(arm.agent, arm.condition): arm for arm in arms}


def test_sweeps_multiply_the_agent_or_condition_that_holds_them(tmp_path):
    arms = arms_of(
        tmp_path,
        """
        task: {name: cartpole, params: {gravity: {sweep: [9.8, 1.6]}}}
        stop: {episodes: 2}
        agents:
          - {use: "agents.py:lean", params: {slip: {sweep: [1e-3, 0.1]}}}
          - random
        conditions:
          clean:
          noisy: {noise: {std: {sweep: {from: 10%, to: 30%, steps: 3}}}}
        """,
    )
    assert len(arms) == 3 * 2 * (1 + 3)
    arm = arms["lean (slip=0.001)", "noisy (gravity=1.6, std=20%)"]
    assert arm.swept == {"gravity": 1.6, "std": "20%", "slip": 0.001}
    experiment = arm.setup["experiment"]
    assert experiment["agents"][0]["params"] == {"slip": 0.001}
    assert experiment["schedule"] == [{"noise": {"std": "20.0%"}}]
    assert experiment["task"]["params"] == {"gravity": 1.6}
    assert len({arm.family for arm in arms.values()}) == len(arms)


def test_sweeps_with_one_name_move_together_and_can_label_their_values(tmp_path):
    text = """conditions:
      lag:
        - delay: {ticks: {sweep: {short: 1, long: 5}, as: lag}}
        - delay: {channel: action, ticks: {sweep: [2, 6], as: lag}}
    """
    arms = arms_of(tmp_path, HEAD + RANDOM + text)
    assert [condition for _, condition in arms] == ["lag (lag=short)", "lag (lag=long)"]
    schedule = arms["random", "lag (lag=long)"].setup["experiment"]["schedule"]
    assert [entry["delay"]["ticks"] for entry in schedule] == [5, 6]


def test_a_sweep_is_not_named_as_a_column_of_the_results_is(tmp_path):
    text = "task: cartpole\nstop: {episodes: {sweep: {from: 1, to: 100, steps: 3, log: true}}}\n"
    conditions = [condition for _, condition in arms_of(tmp_path, text + RANDOM)]
    assert conditions == ["stop.episodes=1", "stop.episodes=10", "stop.episodes=100"]


def test_a_condition_replaces_keys_and_adds_to_the_schedule(tmp_path):
    text = "schedule: [hide: x]\nconditions:\n  late: {stop: {ticks: 9}, schedule: [hide: v]}\n"
    experiment = arms_of(tmp_path, HEAD + RANDOM + text)["random", "late"].setup["experiment"]
    assert experiment["stop"] == {"ticks": 9}
    assert experiment["schedule"] == [{"hide": ["x"]}, {"hide": ["v"]}]
    assert experiment["clock"] == {"mode": "lockstep"}


def test_an_agent_plays_every_role_that_the_others_leave(tmp_path):
    text = "task: {name: hunter-prey, params: {hunters: 3}}\nstop: {episodes: 1}\n" + RANDOM
    arms = arms_of(tmp_path, text + "conditions: {alone: [], helped: {others: [constant]}}")
    assert [len(arm.seats) for arm in arms.values()] == [3, 2]


def test_the_random_agent_is_added_only_where_a_floor_is_needed(tmp_path):
    text = "conditions: {clean: [], flipped: {at: {episode: 1}, invert: push}}"
    manifest = load_study(write_study(tmp_path, HEAD + "agents: [balance]\n" + text)).manifest
    assert list(manifest.floors) == ["flipped"]
    assert manifest.floors["flipped"].family not in {arm.family for arm in manifest.arms}


def test_a_batch_says_why_a_normalised_score_will_be_missing(tmp_path):
    variables = {"x": {"init": 1, "observable": True}, "u": {"manipulable": {"choices": [1, 0]}}}
    study = {
        "task": {"variables": variables, "max_steps": 30, "reward": "x / u"},
        "agents": [{"name": "safe", "policy": lambda seen: 0}],
        "stop": {"episodes": 1},
        "seeds": 1,
        "baselines": "safe",
        "human": 40,
    }
    tally = run_study(study, tmp_path, workers=1)
    one_baseline, no_floor = tally.notices
    assert tally.passed and one_baseline.startswith("baselines has no effect")
    assert no_floor.startswith("The random agent") and "failed under clean" in no_floor


def test_an_experiments_timeout_also_bounds_a_hang(tmp_path):
    (job,) = load_study(write_study(tmp_path, HEAD + RANDOM + "timeout: 2 s")).jobs.values()
    assert job.spec.limits["silence"] == 12


def test_agents_in_two_folders_each_import_their_own_neighbour(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "net.py").write_text(f"{name} = 1")
        (tmp_path / name / "me.py").write_text(f"from net import {name}\ndef {name}(env): pass")
    arms = arms_of(tmp_path, HEAD + "agents: ['a/me.py:a', 'b/me.py:b']")
    assert "b/net.py" in arms["b", "clean"].code


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (HEAD, 1, '"agents" is missing'),
        (HEAD + "agents: []", 3, "at least one agent"),
        ("stop: {ticks: 1}\n" + RANDOM, 1, '"task" is missing'),
        ("task: cartpole\n" + RANDOM, 1, "needs a stop"),
        ("seeds: 2\ntask: cartpol\nstop: {ticks: 1}\n" + RANDOM, 2, 'no task "cartpol"'),
        (HEAD + RANDOM + "seed: 3", 4, '"seeds", not "seed"'),
        (HEAD + RANDOM + "seeds: 0", 4, "more than 0"),
        (HEAD + RANDOM + "seeds: 1e12", 4, "pass the limit"),
        (HEAD + RANDOM + "seeds:\n - 1\n - 1", 6, "seed 1 is repeated"),
        (HEAD + RANDOM + "seeds: {sweep: [1, 2]}", 4, "seeds cannot be swept"),
        (HEAD + RANDOM + "condition: {}", 4, 'Did you mean "conditions"'),
        (HEAD + RANDOM + "conditions: [a, b]", 4, "must be a mapping"),
        (HEAD + RANDOM + "limits: {memory: 2}", 4, '"500 MB"'),
        (HEAD + RANDOM + "files: [absent.npy]", 4, "no file matches"),
        (HEAD + RANDOM + "baselines: [randm]", 4, 'no agent is called "randm"'),
        (HEAD + RANDOM + "human: {noisy: 3}", 4, 'no condition is called "noisy"'),
        (HEAD + "agents:\n - random\n - random", 5, 'two agents are called "random"'),
        (HEAD + "agents:\n - random\n - use: randon", 5, 'no agent "randon"'),
        (HEAD + "agents:\n - random\n - use: agents.py:absent", 5, 'no function "absent"'),
        (HEAD + "agents:\n - random\n - command: absent-program", 5, "no program"),
        (HEAD + "agents:\n - random\n - external: true", 5, "none can be external"),
        (HEAD + "agents:\n - use: constant\n   params: {actoin: 1}", 5, 'parameter "actoin"'),
        (HEAD + "agents:\n - use: constant\n   params: {action: 7}", 5, "from 0 to 1, not 7"),
        (HEAD + RANDOM + "others:\n - use: absent.py:f", 5, "there is no file"),
        (HEAD + RANDOM + "conditions:\n a: []\n b:\n  - hide: x\n  - hide: vv", 8, '"vv"'),
        (HEAD + RANDOM + "schedule: [hide: x]\nconditions:\n b:\n  - hide: vv", 7, '"vv"'),
        (HEAD + RANDOM + "conditions:\n b:\n  stop: {ticks: 1}\n  task: absent", 7, '"absent"'),
        (HEAD + RANDOM + "conditions:\n b:\n  hide:\n   sweep:\n    - v\n    - vv", 9, '"vv"'),
        (HEAD + "agents:\n - use: random\n   think:\n    sweep:\n     - 1\n     - x", 8, "a time"),
        (HEAD + RANDOM + "spare_slots: {sweep: []}", 4, "one or more values"),
        (HEAD + RANDOM + "spare_slots: {sweep: [1, 1]}", 4, "twice"),
        (HEAD + RANDOM + "spare_slots: {sweep: [{sweep: [1]}]}", 4, "cannot hold another"),
        (HEAD + RANDOM + "spare_slots: {sweep: [1], as: seed}", 4, "it is taken"),
    ],
)
def test_a_bad_study_is_refused_with_its_line(tmp_path, text, line, cause):
    with pytest.raises(InputError) as refusal:
        load_study(write_study(tmp_path, text))
    assert f"study.yaml:{line}: " in str(refusal.value)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("name", ["study", "study-sweep", "planners"])
def test_the_shipped_studies_load_and_fit_the_json_schema(name):
    data = Document.read(data_folder("config") / f"{name}.yaml").data
    assert is_study(data)
    assert f"{name} is a study of" in load_study(name).describe()
    jsonschema.validate(data, allow_sweeps(Study.model_json_schema()))


@pytest.mark.heavy
def test_the_json_schema_allows_a_sweep_only_where_one_may_stand():
    schema, sweep = allow_sweeps(Study.model_json_schema()), {"sweep": [1, 2]}
    conditions = {"a": None, "b": {"set": {"gravity": sweep}}, "c": {"stop": {"ticks": sweep}}}
    jsonschema.validate({"agents": [{"think": sweep}], "conditions": conditions}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"agents": [], "conditions": {"a": [{"hid": "v"}]}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"agents": [], "seeds": sweep}, schema)


def test_an_experiment_or_a_task_is_not_a_study():
    assert not is_study({"task": "cartpole", "seed": 1})
    assert not is_study(Document.read(data_folder("tasks") / "cartpole.yaml").data)
