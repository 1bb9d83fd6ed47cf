"""Learners join, leave and come back."""

import time

import pytest
from support import episodes, sage

import agent_sdk
from agent_sdk import InputError, RunError, RunOver, connection

ALONE = """
task: counter.yaml
clock: {mode}
agents: [{{name: a, external: true, actuators: [lever]}}]
"""
LOCKSTEP, REALTIME = ALONE.format(mode="lockstep"), ALONE.format(mode="realtime")
PLAY_AND_WAIT = """
import time, agent_sdk
env = agent_sdk.connect(address)
env.reset()
for _ in range(5):
    env.step(1)
print(flush=True)
time.sleep(600)
"""


def test_a_learner_leaves_and_comes_back_to_its_seat(serve):
    world = serve(LOCKSTEP)
    for _ in range(2):
        (env,) = world.start(None)
        assert env.seat.name == "a"
        assert env.step(1)[0].tolist() == [1, 0, 1]
        env.close()
        with pytest.raises(RunOver, match="closed"):
            env.step(1)
    assert [event["text"] for event in world.events("joined")] == [
        "it took its seat",
        "it came back to its seat",
    ]
    assert world.finish()["faults"] == 0


@pytest.mark.heavy
def test_the_seat_of_a_killed_learner_is_free_and_the_run_verifies(serve):
    world = serve(REALTIME)
    world.spawn(PLAY_AND_WAIT).kill()
    world.wait_for_event("left", "connection was lost")
    (env,) = world.start(None)
    assert env.step(1)[1] >= 1
    assert world.finish()["agents"]["a"]["joins"] == 2
    assert int(episodes(world.folder)[0]["decisions"]) == 5
    assert sage("replay", world.folder, "--verify").returncode == 0


def test_a_taken_seat_is_refused_and_its_holder_plays_on(serve, monkeypatch):
    monkeypatch.setattr(connection, "_SEAT_TAKEN_SECONDS", 0.3)
    world = serve(LOCKSTEP)
    (holder,) = world.start("a")
    with pytest.raises(InputError, match="the seat of a is taken"):
        world.connect("a")
    with pytest.raises(InputError, match='no seat "b"; there is a'):
        world.connect("b")
    assert holder.step(0)[0][0] == 1
    # The refused agent asks again, which is on record once in each second that it touches.
    faults = {event["text"] for event in world.events("fault")}
    assert faults == {"the seat of a is taken", 'there is no seat "b"; there is a'}


def test_a_learner_with_no_name_is_never_given_a_teachers_seat(serve):
    world = serve("""
        task: counter.yaml
        agents:
          - {name: teacher, external: true, senses: [secret], teaches: {}}
          - {name: student, external: true}
    """)
    assert world.raw().join()["spec"]["name"] == "student"
    second = world.raw()
    second.send("hello", version=1)
    assert second.expect("refused")["code"] == "seat taken"


@pytest.mark.heavy
def test_a_long_pause_is_no_disconnection_and_loses_no_reward(serve, later):
    """Thousands of streamed observations pile up, for longer than a dead link is given."""
    world = serve("""
        task: counter.yaml
        clock: {speed: 10}
        agents: [{name: pauser, external: true}, {name: watch, external: true}]
    """)
    pauser, watch = world.start("pauser", "watch")
    earned = pauser.latest().reward
    while watch.step({"dial": 0, "lever": 0})[4]["tick"] < 7000:
        pass
    _, reward, _, _, info = pauser.step({"dial": 0, "lever": 0})
    assert earned + reward == info["tick"] > 7000
    assert world.finish()["agents"]["pauser"]["longest_pause_s"] > 6
    assert not [event for event in world.events("left") if "lost" in event["text"]]


def test_a_repeated_request_is_answered_and_not_carried_out(serve):
    agent = serve(LOCKSTEP).raw()
    agent.join()
    agent.send("reset", seq=1)
    agent.expect("observation")
    replies = []
    for seq in (2, 2, 3):
        agent.send("action", seq=seq, values={"lever": 1})
        replies.append(agent.expect("observation"))
    assert replies[0] == replies[1]
    assert [reply["tick"] for reply in replies] == [1, 1, 2]


def test_the_end_of_the_run_reaches_the_learner(serve):
    world = serve(f"{LOCKSTEP}stop: {{ticks: 2}}")
    (env,) = world.start(None)
    assert [env.step(0)[3] for _ in range(2)] == [False, True]
    with pytest.raises(RunOver, match="reached 2 ticks"):
        env.reset()


def test_a_learner_that_is_silent_beyond_its_timeout_is_told_so(serve):
    world = serve(f"{LOCKSTEP}timeout: {{default: 60 s, max: 100 s}}")
    (env,) = world.start(None)
    assert env.request_timeout(1000) == 100
    assert env.request_timeout(0.01) == 0.01
    with pytest.raises(RunOver, match="longer than its timeout"):
        while True:
            env.report_novelty()
            env.latest()


@pytest.mark.heavy
def test_a_learner_whose_world_is_killed_gets_an_error(live, later):
    run = live("task: cartpole\nagents: [{name: a, external: true}, {name: b, external: true}]")
    waiting, polling = (agent_sdk.connect(run.address, name, 120) for name in "ab")
    for reset in [later(env.reset) for env in (waiting, polling)]:
        reset()
    run.node("model").kill()

    def play():
        while True:
            waiting.reset()

    blocked = later(play)
    with pytest.raises(RunError, match="silent for 6 s: it has died"):
        while True:
            polling.latest()
            time.sleep(0.01)
    with pytest.raises(RunError, match="silent for 6 s: it has died"):
        blocked()
    assert run.wait() == 1


def test_a_forked_child_that_exits_leaves_its_parent_the_seat(serve):
    forks = """
import os, sys, agent_sdk
env = agent_sdk.connect(address)
env.reset()
if not (child := os.fork()):
    sys.exit()
os.waitpid(child, 0)
print([env.step(1)[4]["tick"] for _ in range(3)], flush=True)
"""
    assert serve(LOCKSTEP).spawn(forks).wait() == 0
