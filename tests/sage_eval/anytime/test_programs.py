import json
import math

import msgspec
import numpy as np
import pytest
from support import FIXTURES, sage, write

from sage_core.errors import InputError
from sage_core.schema.experiment import Agent
from sage_core.trouble import Trouble
from sage_eval.anytime.program import ProgramSubject
from sage_eval.anytime.session import LOWEST_COMPLEXITY, AnytimeResult, AnytimeSession
from sage_eval.statistics import mean_estimate
from sage_sim.commands.anytime import command


def take_test(use, exercises=10, seed=0, think=0.0, first=10.0, **params):
    result = AnytimeResult(subject=use, seed=seed, privileged=use == "oracle")
    program = ProgramSubject(Agent(use=use, think=think, params=params))
    session = program.begin(result, first)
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


@pytest.mark.heavy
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
    session = AnytimeSession(AnytimeResult(subject="s", seed=1, privileged=False), 10, 0.6)
    seen, aims = set(), []
    for number, reward in enumerate([1, 1, -1, -1, -1, 0, 0, 0]):
        exercise = session.next_exercise()
        assert exercise.seconds == 10 * 1.5**number
        seen.add(tuple(exercise.setup.task.spec.facts[key] for key in ("space", "pattern")))
        played = session.finish(exercise, [reward] * exercise.quota, exercise.seconds, Trouble())
        weight = math.log2(1 + played.complexity) / math.log2(2 + exercise.quota)
        assert played.adjusted == pytest.approx(reward * weight**reward)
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


@pytest.mark.heavy
def test_a_crash_ends_one_exercise_and_a_hang_keeps_to_the_budget(tmp_path):
    agent = """
        import time
        calls = []
        def play(env, hang):
            calls.append(print("chatter"))
            if hang or len(calls) == 3:
                time.sleep(1000) if hang else 1 / 0
            env.reset()
            while True:
                env.step(0)
    """
    write(tmp_path / "frail.py", agent)
    write(tmp_path / "f.py", "def f(n, h, complexity): return 2")
    flags = ("--out", "out", "--json", "--exercises", 4, "--factor", "f.py:f")
    done = sage("anytime", "{use: 'frail.py:play', params: {hang: false}}", *flags, cwd=tmp_path)
    found = json.loads(done.stdout)
    assert done.returncode == 1 and "ZeroDivisionError" in found["error"]
    assert found["score"]["n"] == 4 and found["exercises"][2]["score"] == 0
    assert found["trouble"]["crashes"] == 1 and "(1 run crashed)" in done.stderr
    assert "1 run crashed" in (tmp_path / "out" / "anytime.html").read_text()
    score = found["score"]["value"]
    assert found["adjusted"]["value"] == pytest.approx(2 * score if score > 0 else score / 2)
    assert found["complexity"] == max(
        each["complexity"] for each in found["exercises"] if each["interactions"]
    )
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


def test_a_stored_result_of_version_1_has_the_scores_that_the_same_test_gives_now():
    stored = (FIXTURES / "anytime" / "version-1" / "anytime.json").read_bytes()
    before, now = (
        [(each.task, each.interactions, pytest.approx(each.score)) for each in result.marks]
        for result in (msgspec.json.decode(stored, type=AnytimeResult), take_test("random", 3))
    )
    assert before == now


def test_the_complexity_reached_is_one_that_was_played():
    result = take_test("oracle", 4)
    hardest = max(each.complexity for each in result.marks)
    assert result.aim > hardest and f"reached complexity {hardest:g}." in result.in_words()


def test_a_slow_subject_is_scored_at_its_own_pace_from_the_second_exercise_on():
    session = AnytimeSession(AnytimeResult(subject="s", seed=1, privileged=False), 100, 10)
    for _ in range(3):
        exercise = session.next_exercise()
        session.finish(exercise, [1.0] * int(exercise.seconds), exercise.seconds, Trouble())
    assert [each.score for each in session.result.marks] == [0.1, 1, 1]


@pytest.mark.filterwarnings("ignore:an action was refused")
def test_refused_actions_and_an_early_return_are_told(tmp_path):
    agent = "def play(env):\n    env.reset(), env.step(0), env.step(99)"
    words = take_test(f"{write(tmp_path / 'clumsy.py', agent)}:play", 3).in_words()
    assert "3 actions refused (50%), 3 runs left early" in words


def test_a_subject_that_always_crashes_has_no_score(tmp_path):
    result = take_test(f"{write(tmp_path / 'broken.py', 'def play(env): 1 / 0')}:play", 3)
    assert math.isnan(result.estimate().value) and math.isnan(result.adjusted.value)
    assert "has no score" in result.in_words() and "3 runs crashed" in result.in_words()
