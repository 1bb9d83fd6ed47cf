import csv
import gc
import json
import random
import shutil
import struct
from collections import Counter
from random import Random

import pytest
from mcap.reader import make_reader
from mcap.records import ChunkIndex
from mcap.writer import Writer
from rosbags.highlevel import AnyReader
from simulated import SimulatedTime, serve_simulated, setup_of
from support import FIXTURES, episodes, run, sage, write

from controller_node.recording.topics import INPUTS, RECORDING_VERSION
from controller_node.recording.writer import Recorder
from model_node.loading.experiments import load
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from sage_core.journal import Abandoned, Frame
from sage_core.setup import read_entry
from sage_eval.replay import Replay
from sage_eval.replay.export import export_csv
from sage_eval.replay.forking import fork

LOCKSTEP = """
    task: cartpole
    clock: lockstep
    agents: [{name: "=the agent", use: random}]
    stop: {episodes: 6}
    schedule:
      - noise: {std: 10%}
      - {at: {tick: 30}, define: {wind: {next: "normal(0, 1)"}, force: {value: 10 * push + wind}}}
      - {at: {tick: 70}, hide: x}
"""
IRREGULAR = """
    import random, time
    def train(env):
        while True:
            seen, ended = env.reset()[0], False
            while not ended:
                time.sleep(random.SystemRandom().choice([0, 0.003, 0.02]))
                seen, _, fell, timed_out, _ = env.step(int(seen[2] + seen[3] > 0))
                ended = fell or timed_out
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    home = tmp_path_factory.mktemp("recorded")
    run(home, LOCKSTEP, "--transport", "inproc")
    return home / "out"


def messages(folder):
    with (folder / "run.mcap").open("rb") as file:
        return list(make_reader(file).iter_messages(log_time_order=False))


def rewritten(folder, target, change):
    """A valid recording in which `change(topic, number on that topic, data)` edited messages."""
    target.mkdir()
    with (target / "run.mcap").open("wb") as file:
        writer, channels, counts = Writer(file), {}, {}
        writer.start("ros2")
        for schema, channel, message in messages(folder):
            topic = channel.topic
            if topic not in channels:
                kind = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[topic] = writer.register_channel(topic, "cdr", kind)
            counts[topic] = counts.get(topic, 0) + 1
            data = change(topic, counts[topic], message.data)
            writer.add_message(channels[topic], message.log_time, data, message.log_time)
        writer.finish()
    return target


@pytest.mark.parametrize("transport", ["zmq", pytest.param("ros2", marks=pytest.mark.ros2)])
@pytest.mark.heavy
def test_a_real_time_run_with_live_injections_verifies(tmp_path, live, transport):
    agent = write(tmp_path / "irregular.py", IRREGULAR)
    channels = ("observation", "action", "dynamics")
    noise = ", ".join(f"{{noise: {{channel: {channel}, std: 2%}}}}" for channel in channels)
    text = f"task: cartpole\nclock: {{speed: 3}}\nagents: {{use: '{agent}:train'}}\n"
    started = live(f"{text}schedule: [{noise}]", "--transport", transport)
    started.wait_for_ticks(50)

    hidden = json.loads(sage("inject", "hide: [v]", "--run", started.folder, "--json").stdout)
    refused = sage("inject", "hide: [velocty]", "--run", started.folder)
    second = sage("inject", "set: {gravity: 5}", "--run", started.folder)
    assert refused.returncode == 2 and 'no variable "velocty"' in refused.stderr
    assert second.returncode == 0 and "at tick" in second.stdout
    started.wait_for_ticks(started.summary["ticks"] + 200)
    assert started.interrupt() == 0

    fired = {e["text"]: e["tick"] for e in started.summary["events"] if e["kind"] == "fired"}
    assert hidden["status"] in ("fired", "armed") and "set gravity to 5" in fired
    assert hidden["status"] == "armed" or fired["hide v"] == hidden["tick"]
    assert started.summary["agents"]["agent"]["skipped"] > 0
    verified = json.loads(sage("replay", started.folder, "--verify", "--json").stdout)
    assert verified["verified"] and verified["ticks"] == started.summary["ticks"]


def test_one_changed_action_fails_at_its_tick(recorded, tmp_path):
    def flip(topic, number, data):
        if not topic.endswith("/action") or number != 25:
            return data
        (push,) = struct.unpack_from("<d", data, len(data) - 24)
        return data[:-24] + struct.pack("<d", -push) + data[-16:]

    intact = rewritten(recorded, tmp_path / "intact", lambda topic, number, data: data)
    assert sage("replay", intact, "--verify").returncode == 0
    done = sage("replay", rewritten(recorded, tmp_path / "changed", flip), "--verify")
    assert done.returncode == 1 and "at tick 25: push" in done.stderr


def test_one_changed_bit_of_an_observation_fails(recorded, tmp_path):
    def nudge(topic, number, data):
        if not topic.endswith("/observation") or number != 4:
            return data
        return data[:-64] + bytes([data[-64] ^ 1]) + data[-63:]

    replay = Replay(rewritten(recorded, tmp_path / "changed", nudge))
    list(replay.lines(verify=True))
    assert replay.difference.tick == 3 and "omega" in replay.difference.what


def test_a_damaged_file_does_not_verify(recorded, tmp_path):
    raw = bytearray((recorded / "run.mcap").read_bytes())
    raw[len(raw) // 2] ^= 0xFF
    (tmp_path / "run.mcap").write_bytes(raw)
    done = sage("replay", tmp_path, "--verify")
    assert done.returncode == 1 and "damaged" in done.stderr
    (tmp_path / "run.mcap").write_bytes(random.Random(0).randbytes(500))
    assert sage("replay", tmp_path).returncode == 2


def test_rosbags_reads_the_recording(recorded):
    by_topic = {}
    with AnyReader([recorded / "run.mcap"]) as reader:
        for connection, _, raw in reader.messages():
            message = reader.deserialize(raw, connection.msgtype)
            by_topic.setdefault(connection.topic, []).append(message)
    rows = episodes(recorded)
    ticks = sum(int(row["ticks"]) for row in rows)
    assert len(by_topic["/sage/agents/the_agent/action"]) == ticks
    assert len(by_topic["/sage/state"]) == ticks + len(rows)
    assert "wind" in by_topic["/sage/state"][-1].name
    last = by_topic["/sage/agents/the_agent/observation"][-1]
    assert dict(zip(last.name, last.position, strict=True))["return"] == float(rows[-1]["return"])
    assert last.header.stamp.sec + last.header.stamp.nanosec / 1e9 == pytest.approx(ticks * 0.02)
    setup = json.loads(by_topic["/sage/setup"][0].data)["setup"]
    assert "theta" in setup["tasks"]["cartpole"]["spec"]["variables"]


def test_a_run_folder_is_a_ros_bag(recorded):
    with AnyReader([recorded]) as bag:
        listed = {each.topic: each.msgcount for each in bag.connections if each.msgcount}
        read = [(each.topic, time) for each, time, _ in bag.messages()]
        assert listed == Counter(topic for topic, _ in read) and bag.message_count == len(read)
        assert bag.start_time == 0 and bag.end_time - 1 == read[-1][1] > 0
    with (recorded / "run.mcap").open("rb") as file:
        summary = make_reader(file).get_summary()
    assert summary.statistics.message_count == len(read) == len(messages(recorded))


def test_a_recording_exports_and_plays(recorded, tmp_path):
    done = sage("replay", recorded, "--csv", tmp_path / "t.csv", "--view", "--speed", "1000")
    assert done.returncode == 0 and "fired: hide x" in done.stdout
    with (tmp_path / "t.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["wind"] == "" and float(rows[-1]["wind"]) != 0
    assert float(rows[-1]["'=the agent senses x"]) == 0 != float(rows[-1]["x"])
    assert episodes(recorded)[0]["agent"] == "'=the agent"


def test_an_export_that_is_interrupted_leaves_no_file(recorded, tmp_path):
    class Interrupted(Replay):
        def lines(self):
            for line in super().lines():
                if self.ticks > 20 and any(tmp_path.iterdir()):
                    raise KeyboardInterrupt
                yield line

    with pytest.raises(KeyboardInterrupt):
        export_csv(Interrupted(recorded), tmp_path / "t.csv")
    assert not any(tmp_path.iterdir())


def frames(folder):
    return [line for line in Replay(folder).lines(verify=True) if type(line).__name__ == "Frame"]


@pytest.mark.heavy
def test_a_fork_shares_the_past_and_goes_its_own_way(recorded, tmp_path):
    schedule = write(tmp_path / "s.yaml", "- {at: {tick: 45}, reveal: force}")
    flags = ["--fork", 40, "--agent", "balance", "--schedule", schedule, "--out", tmp_path / "fork"]
    done = sage("replay", recorded, *flags, "--json")
    assert done.returncode == 0, done.stderr
    summary, old, new = json.loads(done.stdout), frames(recorded), frames(tmp_path / "fork")
    shared = sum(frame.tick <= 40 for frame in old)
    assert [frame.state for frame in old[:shared]] == [frame.state for frame in new[:shared]]
    assert new[shared].episode == old[shared].episode
    assert new[-1].tick == summary["ticks"] > old[-1].tick
    fired = [
        (event["tick"], event["text"]) for event in summary["events"] if event["kind"] == "fired"
    ]
    assert fired[1:] == [(30, "define wind and force"), (45, "reveal force")]
    stored = load(tmp_path / "fork" / "setup.json")[0].experiment.schedule
    assert len(stored) == len(fired)


def test_a_fork_refuses_the_flags_that_it_would_ignore(recorded, tmp_path):
    done = sage("replay", recorded, "--fork", 40, "--verify", "--out", tmp_path / "fork")
    assert done.returncode == 2 and "--fork goes without --verify" in done.stderr
    assert not (tmp_path / "fork").exists()


@pytest.mark.parametrize("version", range(1, RECORDING_VERSION + 1))
def test_what_each_version_stored_still_opens_and_verifies(tmp_path, version):
    stored = shutil.copytree(FIXTURES / f"run-v{version}", tmp_path / "run")
    replay = Replay(stored)
    ends = [line for line in replay.lines(verify=True) if type(line).__name__ == "EpisodeEnd"]
    assert replay.difference is None and replay.recording.whole
    assert [end.score for end in ends] == [float(row["return"]) for row in episodes(stored)]
    assert json.loads((stored / "summary.json").read_text())["ticks"] == replay.ticks
    typed = load(stored / "experiment.yaml")[0]
    assert (typed.experiment.schedule, typed.tasks) == (
        replay.setup.experiment.schedule,
        replay.setup.tasks,
    )
    rules = {1: 1, 2: 2, 3: 2}[version]
    assert load(stored / "setup.json")[0].model_copy(update={"rules": rules}) == replay.setup


def test_a_long_recording_keeps_its_index_out_of_memory_and_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("controller_node.recording.writer._FLUSH_SECONDS", 0)
    recorder = Recorder(tmp_path / "run.mcap", load("cartpole")[0])
    for tick in range(200):
        recorder.write([Abandoned(tick, tick / 50)])
        recorder.flush_if_due()
    assert sum(isinstance(each, ChunkIndex) for each in gc.get_objects()) < 200
    recorder.finish()
    with (tmp_path / "run.mcap").open("rb") as file:
        reader = make_reader(file)
        assert len(reader.get_summary().chunk_indexes) == 201
        assert len(list(reader.iter_messages(topics=[INPUTS]))) == 200


@pytest.mark.parametrize("kept", [4000, -20])
def test_a_complete_runs_recording_does_not_verify_once_it_is_cut(recorded, tmp_path, kept):
    folder = shutil.copytree(recorded, tmp_path / "cut")
    (folder / "run.mcap").write_bytes((recorded / "run.mcap").read_bytes()[:kept])
    done = sage("replay", folder, "--verify")
    assert done.returncode == 1 and "Verified" not in done.stdout
    assert ("shorter than its summary says" if kept > 0 else "end of its file") in done.stderr


@pytest.mark.heavy
def test_a_task_that_has_changed_is_neither_exported_in_silence_nor_forked(tmp_path):
    source = """
        class Steady:
            reads, writes = [], ["x"]
            reset = lambda self, seed: [0]
            step = lambda self: [1]

        def task():
            return {"variables": {"x": {"observable": True}}, "engine": Steady()}
    """
    write(tmp_path / "t.py", source)
    run(tmp_path, "{task: t.py, clock: lockstep, stop: {ticks: 9}}", "--transport", "inproc")
    write(tmp_path / "t.py", source.replace("[1]", "[22]"))
    for flags in (["--csv", tmp_path / "t.csv"], ["--fork", 5, "--out", tmp_path / "fork"]):
        done = sage("replay", tmp_path / "out", *flags)
        assert done.returncode and "first differs from the recording at tick 1" in done.stderr


def test_an_entry_that_arrives_between_episodes_of_real_time_replays(tmp_path):
    setup = load("cartpole")[0]
    simulation = Simulation(CheckedSetup(setup), 0, [], detailed=True)
    for _ in range(7):
        simulation.pass_time()
    simulation.arm(read_entry("{every: {seconds: 0.06}, invert: [push]}")[0], "live: test")
    simulation.pass_time()
    simulation.begin_episode()
    simulation.act(simulation.seats[0], {"push": 1.0})
    while not simulation.tick():
        pass
    recorder = Recorder(tmp_path / "run.mcap", setup)
    recorder.write(simulation.journal)
    recorder.finish()
    replay = Replay(tmp_path)
    assert list(replay.lines(verify=True)) and replay.difference is None


def test_a_forks_past_is_sent_on_in_small_parts(tmp_path):
    setup = setup_of(tmp_path, task="cartpole", clock="lockstep", stop={"ticks": 3000})
    simulation = Simulation(CheckedSetup(setup), 0, [], detailed=True)
    while not simulation.over:
        simulation.begin_episode()
        while not simulation.tick():
            pass
    recorder = Recorder(tmp_path / "run.mcap", setup)
    recorder.write(simulation.journal)
    recorder.finish()
    forked, prelude, *_ = fork(Replay(tmp_path), 2990, setup.experiment.agents, None)
    longest = 0

    def slowly(simulation):
        nonlocal longest
        for _ in prelude(simulation):
            longest = max(longest, len(simulation.journal))
            time.seconds += 0.001
            yield

    time = SimulatedTime()
    served = serve_simulated(forked, [], Random(0), tmp_path / "fork", slowly, time)
    assert served.stop.status == "complete" and longest < 100
    assert [line.tick for line in served.lines if isinstance(line, Frame)][-1] == 3000
