import json
import math

import msgspec
import numpy as np
import pytest
from support import FIXTURES, sage, write

from sage_core.errors import InputError
from sage_core.schema.experiment import Agent
from sage_eval.anytime.program import ProgramSubject
from sage_eval.anytime.session import LOWEST_COMPLEXITY, AnytimeResult, AnytimeSession
from sage_eval.statistics import mean_estimate
from sage_sim.commands.anytime import command


def take_test(use, exercises=10, seed=0, think=0.0, first=10.0, **params):
    result = AnytimeResult(subject=use, seed=seed, privileged=use == "oracle")
    session, program = (
        AnytimeSession(result, first),
        ProgramSubject(Agent(use=use, think=think, params=params)),
    )
    for _ in range(exercises):
        program.play(session)
    return result


def test_the_oracle_beats_q_learning_which_beats_random():
    oracle, learner, random = (take_test(use) for use in ("oracle", "q-learning", "random"))
    assert oracle.estimate().value > learner.estimate().high
    assert learner.estimate().low > random.estimate().high
    assert oracle.aim > learner.aim > random.aim
    assert oracle.estimate(4).low < 0.8
    assert "(privileged)" in oracle.in_words()


@pytest.mark.parametrize(("think", "interactions"), [(0, 100), (0.25, 33), (1, 9)])
def test_random_stays_at_zero_whatever_its_speed(think, interactions):
    results = [take_test("random", 4, seed, think) for seed in range(10)]
    assert results[0].marks[0].interactions == interactions
    overall = mean_estimate([result.estimate().value for result in results])
    assert overall.holds(0) and overall.high - overall.low < 0.25


def test_the_interval_narrows_with_time():
    result = take_test("random", 12, first=3)
    early, middle, late = (result.estimate(n) for n in (3, 6, 12))
    assert early.high - early.low > middle.high - middle.low > late.high - late.low
    assert math.isnan(result.estimate(2).low)


def test_each_exercise_is_unseen_longer_and_aimed_by_the_last_score():
    session = AnytimeSession(AnytimeResult(subject="s", seed=1, privileged=False), 10)
    seen, aims = set(), []
    for number, reward in enumerate([1, 1, -1, -1, -1, 0, 0, 0]):
        exercise = session.next_exercise()
        assert exercise.seconds == 10 * 1.5**number
        seen.add(tuple(exercise.setup.task.spec.facts[key] for key in ("space", "pattern")))
        played = session.finish(exercise, [reward] * 6, exercise.seconds)
        assert played.adjusted == pytest.approx(reward * math.log2(1 + played.complexity) / 3)
        aims.append(session.result.aim)
    assert aims == [6, 9, 4.5, *[LOWEST_COMPLEXITY] * 5] and len(seen) == 8


def test_stopping_while_ahead_earns_nothing(tmp_path):
    agent = """
        def play(env):
            env.reset()
            total = 0
            while total < 1:
                total += env.step(env.action_space.sample())[1]
    """
    use = f"{write(tmp_path / 'quitter.py', agent)}:play"
    marks = [played for seed in range(5) for played in take_test(use, 6, seed).marks]
    assert sum(played.interactions < played.seconds for played in marks) > 10
    assert np.mean([played.score for played in marks]) < 0.05


def test_a_crash_and_a_hang_both_leave_what_was_finished(tmp_path):
    agent = """
        import time
        calls = []
        def play(env, hang):
            calls.append(print("chatter"))
            if hang or len(calls) == 4:
                time.sleep(1000) if hang else 1 / 0
            env.reset()
            while True:
                env.step(0)
    """
    write(tmp_path / "frail.py", agent)
    write(tmp_path / "f.py", "def f(n, h, complexity): return 2")
    flags = ("--out", "out", "--json", "--factor", "f.py:f")
    done = sage("anytime", "{use: 'frail.py:play', params: {hang: false}}", *flags, cwd=tmp_path)
    found = json.loads(done.stdout)
    assert done.returncode == 1 and "ZeroDivisionError" in found["error"]
    assert found["score"]["n"] == 3
    assert found["adjusted"]["value"] == pytest.approx(2 * found["score"]["value"])
    hanging = "{use: 'frail.py:play', params: {hang: true}}"
    done = sage("anytime", hanging, "--budget", "1s", cwd=tmp_path)
    assert done.returncode == 0 and "Report: runs/anytime-" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nobody"], 'no agent "nobody"'),
        (["random", "--first", "0"], "--first"),
        (["random", "--dashboard", "0"], "for a person"),
        (["person", "--think", "1s"], "for programs"),
        (["person", "--dashboard", "here"], "cannot listen"),
        (["random", "--factor", "math:sqrt"], "failed"),
        (["random", "--out", str(FIXTURES / "anytime" / "version-1")], "never overwritten"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        command.main(arguments, standalone_mode=False)


def test_a_stored_result_of_version_1_is_what_the_same_test_gives_now():
    stored = (FIXTURES / "anytime" / "version-1" / "anytime.json").read_bytes()
    assert msgspec.json.decode(stored, type=AnytimeResult) == take_test("random", 3)
