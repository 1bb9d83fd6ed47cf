"""check, schema, doctor, and what `run` refuses before any process starts."""

import json
import socket
import subprocess
import sys

import jsonschema
import pytest
from click.testing import CliRunner
from support import COMMAND, ROOT, episodes, sage, write

import sage_sim
from sage_core.document import Document
from sage_core.schema.experiment import Agent
from sage_sim.commands import check, doctor, replay
from sage_sim.commands.schema import json_schema
from sage_sim.options import load_experiment, with_agent

EXPERIMENT = """
    task: cartpole
    clock: lockstep
    stop: {episodes: 2}
    schedule:
      - {at: {episode: 20}, until: {episode: 40}, hide: [v]}
      - {when: mean_return(10) > 150, ramp: {seconds: 2}, set: {gravity: 20}}
"""


def test_check_says_the_schedule_in_words_and_draws_the_graph(tmp_path):
    file = write(tmp_path / "e.yaml", EXPERIMENT.replace("episodes: 2}", "episodes: 50}"))
    done = sage("check", file, "--graph", tmp_path / "g.svg")
    assert done.returncode == 0 and "Warning" not in done.stdout
    assert "at episode 20: hide v, until episode 40" in done.stdout
    assert "when mean_return(10) > 150: set gravity to 20, ramping over 2 s" in done.stdout
    assert "force       <- push" in done.stdout
    assert "half_length" in (tmp_path / "g.svg").read_text()


def test_check_names_every_limit_that_ends_the_run(tmp_path):
    text = "task: cartpole\nstop: {ticks: 1234567}\n"
    text += "phases: {train: {gravity: 9}, test: {gravity: 20}, test_episodes: 5}"
    done = sage("check", write(tmp_path / "e.yaml", text))
    assert "stops after 1234567 ticks or 5 test episodes" in done.stdout


def test_check_warns_of_goals_out_of_reach(tmp_path):
    task = """
        variables:
          lever: {manipulable: {choices: [0, 1]}}
          door: {next: lever}
          weather: {next: "normal(0, 1)"}
        goals: {inside: {when: door}, sunny: {when: weather > 1}}
    """
    write(tmp_path / "t.yaml", task)
    file = write(tmp_path / "e.yaml", "task: t.yaml\nschedule: {goal: {reward: weather}}")
    warnings = json.loads(sage("check", file, "--json").stdout)["warnings"]
    assert warnings[0] == 'no manipulable can reach the goal "sunny"'
    assert warnings[1:] == ["no manipulable can reach the reward, weather"]


def test_an_editor_is_told_what_a_key_means_under_its_name_in_a_file():
    records = json_schema("experiment")["$defs"]
    assert records["Entry"]["properties"]["for"]["description"].startswith("Undoes it so long")
    inherited = records["Agent"]["properties"]["senses"]
    assert inherited["description"] == "The observables that it senses."


def keys_in(schema):
    """Other details vary with the release of pydantic."""
    records = {"": schema} | schema["$defs"]
    return {name: sorted(record.get("properties", ())) for name, record in records.items()}


@pytest.mark.parametrize("kind", ["task", "experiment", "study"])
def test_the_shipped_schema_is_current_and_accepts_the_shipped_files(kind):
    schema = json.loads((ROOT / "config" / "schemas" / f"{kind}.json").read_text())
    assert keys_in(schema) == keys_in(json_schema(kind)), "run: make schemas"
    files = [*(ROOT / "tasks").glob("*.yaml"), *(ROOT / "config").glob("*.yaml")]
    marker = {"task": "variables", "experiment": "task", "study": "seeds"}[kind]
    chosen = [data for data in (Document.read(file).data for file in files) if marker in data]
    chosen = [data for data in chosen if kind != "experiment" or "seeds" not in data]
    assert chosen
    for data in chosen:
        jsonschema.validate(data, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(chosen[0] | {"misspelt": 1}, schema)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (None, [], "e.yaml: no such file"),
        ("task: cartpole\nstop: {episode: 3}", [], 'e.yaml:2: unknown key "episode"'),
        ("task: cartpole\nagents: [{use: actor-critc}]", [], 'Did you mean "actor-critic"'),
        ("task: cartpole\nagents: [{use: 'gone.py:f'}]", [], "e.yaml:2: there is no file"),
        ("task: cartpole\nagents: [{use: 'gone:f'}]", [], 'e.yaml:2: there is no module "gone"'),
        ("task: cartpole\nagents: [{use: random, params: {x: 1}}]", [], 'no parameter "x"'),
        ("task: cartpole\nagents: [{command: ./gone}]", [], "e.yaml:2: there is no program"),
        ("task: cartpole", ["--speed", "nan"], "above 0"),
        ("task: cartpole", ["--listen", "localhost:1"], "not an address"),
    ],
)
def test_bad_input_exits_2_and_starts_nothing(tmp_path, text, flags, message):
    if text:
        write(tmp_path / "e.yaml", text)
    done = sage("run", "e.yaml", "--json", *flags, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
    assert message in json.loads(done.stdout)["error"]
    assert not (tmp_path / "runs").exists()


@pytest.mark.heavy
def test_without_ros_auto_says_that_it_takes_zeromq_and_a_run_is_never_overwritten(tmp_path):
    write(tmp_path / "e.yaml", EXPERIMENT)
    code = "import sys; sys.modules['rclpy'] = None; from sage_sim.cli import main; main()"
    words = [sys.executable, "-c", code, "run", "e.yaml", "--out", "out"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "ZeroMQ" in done.stderr and "not installed" in done.stderr
    assert done.stdout.endswith("Plot: out/returns.png\n") and "\x1b" not in done.stdout
    before = episodes(tmp_path / "out")
    again = sage("run", "e.yaml", "--out", "out", "--seed", 9, cwd=tmp_path)
    assert again.returncode == 2 and episodes(tmp_path / "out") == before
    asked = subprocess.run([*words, "--transport", "ros2"], cwd=tmp_path, capture_output=True)
    assert asked.returncode == 2 and b'pip install ".[ros2]"' in asked.stderr


@pytest.mark.parametrize(
    ("command", "words", "flag"),
    [
        (check, ["config/study.yaml", "--graph", "g.png"], "--graph"),
        (check, ["config/study.yaml", "--properties"], "--properties"),
        (replay, ["tests/fixtures/run-v3", "--speed", "3"], "--speed"),
    ],
)
def test_a_flag_that_has_no_effect_says_so(monkeypatch, command, words, flag):
    monkeypatch.chdir(ROOT)
    done = CliRunner().invoke(command.command, words)
    assert done.exit_code == 0 and f"Warning: {flag} has no effect" in done.output


@pytest.mark.parametrize(
    ("words", "flag"), [(["inject", "hide: v"], "--run"), (["view"], "--control")]
)
def test_of_two_ways_to_name_a_run_the_unused_one_is_named(tmp_path, words, flag):
    done = sage(*words, "--run", "nowhere", "--control", "nonsense", cwd=tmp_path)
    assert done.returncode == 2 and f"Warning: {flag} has no effect" in done.stderr
    assert ("nonsense" if flag == "--run" else "nowhere") in done.stderr


@pytest.mark.parametrize("clock", ["lockstep", "charged", "realtime"])
def test_a_speed_is_said_to_have_no_effect_only_in_lockstep(capsys, clock):
    load_experiment("cartpole", clock, 5.0, None)
    assert ("--speed has no effect" in capsys.readouterr().err) == (clock == "lockstep")


def test_the_doctor_takes_no_folder_of_the_users_for_a_package(tmp_path, monkeypatch):
    (tmp_path / "absent").mkdir()
    monkeypatch.chdir(tmp_path)
    assert 'pip install ".[mujoco]"' in doctor._remedy("mujoco", "absent")


def test_wrap_refuses_a_second_task():
    with pytest.raises(sage_sim.InputError, match='no "task"'):
        sage_sim.wrap(sage_sim.make("cartpole"), task="coin")


def test_the_agent_flag_names_a_file_in_the_working_folder(tmp_path, monkeypatch):
    file = write(tmp_path / "mine.py", "def train(env, rate): pass")
    monkeypatch.chdir(tmp_path)
    (agent,) = with_agent((Agent(use="mine.py:train", params={"rate": 1}),), "mine.py:train")
    assert (agent.use, agent.params) == (f"{file.resolve()}:train", {"rate": 1})


def test_a_controller_that_cannot_listen_leaves_its_folder_free(tmp_path):
    done = sage("controller", "cartpole", "--control", "nowhere", "--out", tmp_path)
    assert done.returncode == 2 and "not an address" in done.stderr
    assert not list(tmp_path.iterdir())


def test_nodes_started_by_hand_find_each_other(tmp_path):
    write(tmp_path / "e.yaml", EXPERIMENT)
    with socket.socket() as first, socket.socket() as second:
        for holder in (first, second):
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
        control, agents = (f"tcp://127.0.0.1:{s.getsockname()[1]}" for s in (first, second))
        lines = [
            f"agent random --connect {agents}",
            f"model e.yaml --control {control} --listen {agents}",
            f"controller e.yaml --control {control} --out out",
        ]
        nodes = [subprocess.Popen([*COMMAND, *line.split()], cwd=tmp_path) for line in lines]
        try:
            assert [node.wait(200) for node in nodes] == [0, 0, 0]
        finally:
            for node in nodes:
                node.kill()
    assert len(episodes(tmp_path / "out")) == 2


def test_the_sdk_loads_no_simulator_plotting_or_web_code():
    code = "import sys, agent_sdk; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "gymnasium" in loaded
    assert loaded.isdisjoint({"model_node", "matplotlib", "aiohttp", "rich", "mcap", "pydantic"})


def test_a_study_is_known_by_check_and_sent_to_batch_by_run(tmp_path):
    study = "task: cartpole\nstop: {episodes: 1}\nagents: [random]\nseeds: 2\n"
    file = write(tmp_path / "study.YAML", study)
    assert sage("check", file).returncode == 0
    refused = sage("run", file)
    assert refused.returncode == 2
    assert "study.YAML:4" in refused.stderr and "sage-sim batch" in refused.stderr


@pytest.mark.heavy
def test_an_agent_that_takes_no_environment_is_refused_before_a_search(tmp_path):
    write(tmp_path / "mine.py", "def train(): pass")
    refused = sage("profile", "mine.py:train", cwd=tmp_path)
    assert refused.returncode == 2
    assert "def train(env)" in refused.stderr


def test_make_tells_its_agent_the_clock_that_it_really_has():
    assert sage_sim.make("coin").seat.clock == "lockstep"
