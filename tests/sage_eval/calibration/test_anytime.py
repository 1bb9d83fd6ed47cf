import numpy as np
import pytest
from support import write

from sage_core.schema.experiment import Agent
from sage_core.trouble import Trouble
from sage_eval.anytime.program import ProgramSubject
from sage_eval.anytime.session import AnytimeResult, AnytimeSession, ExerciseResult
from sage_eval.statistics import mean_estimate

pytestmark = pytest.mark.heavy

QUITTER = """
    calls = []
    def play(env, how):
        'It knows how many actions an exercise has time for.'
        allowed, totals = int(20 * 1.5 ** (len(calls) % 6)), [0]
        calls.append(env.reset())
        while True:
            totals.append(totals[-1] + env.step(env.action_space.sample())[1])
            made = len(totals) - 1
            if how == "returns when the counted part is ahead" and totals[made**2 // allowed] > 0:
                return
            if how == "crashes when ahead" and totals[-1] > 0:
                raise ValueError
            if how == "crashes when behind" and totals[-1] < 0:
                raise ValueError
"""


def result_of(scores):
    marks = [ExerciseResult({}, 0, 4, 2, 10, 100, score, score) for score in scores]
    return AnytimeResult(subject="s", seed=0, privileged=False, marks=marks)


@pytest.mark.parametrize("exercises", [3, 7, 16])
def test_the_interval_of_v(rates, random, exercises):
    found = [result_of(each).estimate() for each in random.normal(0.4, 0.25, (500, exercises))]
    rates.covers(f"V, {exercises} exercises", found, 0.4)
    if exercises > 3:
        rates.at_least("V above chance", [each.side() > 0 for each in found], 0.8)


@pytest.mark.parametrize("first_quota", [4, 100])
def test_stopping_the_test_at_its_best_moment_does_not_beat_chance(rates, random, first_quota):
    scores = random.normal(0, 1, (300, 16)) / np.sqrt(first_quota * 1.5 ** np.arange(16))
    ever = [any(result_of(each).estimate(n).side() for n in range(3, 17)) for each in scores]
    rates.rare(f"ever told from chance, first quota {first_quota}", ever)


@pytest.mark.parametrize(
    "how", ["returns when the counted part is ahead", "crashes when ahead", "crashes when behind"]
)
def test_a_random_agent_gains_nothing_by_leaving(rates, tmp_path, how):
    use = f"{write(tmp_path / 'quitter.py', QUITTER)}:play"
    subject = ProgramSubject(Agent(use=use, think=0, params={"how": how}))
    results = [AnytimeResult(subject="s", seed=seed, privileged=False) for seed in range(12)]
    for result in results:
        session = subject.begin(result, 2)
        for _ in range(6):
            subject.play(session)
    assert sum(each.interactions < each.quota for r in results for each in r.marks) > 36
    rates.covers(how, [each.estimate() for each in results], 0)
    assert abs(np.mean([each.estimate().value for each in results])) < 0.03


@pytest.mark.parametrize("how", ["stalls when ahead", "slows after a gain", "acts last thing"])
def test_no_pacing_lifts_a_random_subject_even_if_rewards_come_in_runs(random, how):
    session = AnytimeSession(AnytimeResult(subject="s", seed=0, privileged=False), 10, 10)
    exercise, scores = session.next_exercise(), []
    flips = np.where(random.random((1000, 100)) < 0.3, -1, 1)
    for rewards in flips.cumprod(axis=1) * random.choice([-1, 1], (1000, 1)):
        ahead = np.r_[False, rewards.cumsum()[:-1] > 0]
        gaps = {
            "stalls when ahead": np.where(ahead, 10, 0.1),
            "slows after a gain": np.where(np.r_[False, rewards[:-1] > 0], 1, 0.1),
            "acts last thing": np.full(100, 0.1),
        }[how]
        made = int(np.searchsorted(gaps.cumsum(), 10))
        if how == "acts last thing":
            made = int(np.argmax(np.r_[ahead[:-1], True])) + 1
        scores.append(session.finish(exercise, rewards[:made].tolist(), 10, Trouble()).score)
    assert abs(mean_estimate(scores).value) < 0.02
