"""What a profile says of trials whose scores are given."""

import math
from contextlib import nullcontext

import msgspec
import pytest

from sage_core.errors import InputError
from sage_core.journal import EpisodeEnd
from sage_eval.batch import Outcome
from sage_eval.profile import page
from sage_eval.profile.baseline import compare
from sage_eval.profile.findings import ChangeResult, Findings
from sage_eval.profile.json_summary import json_summary
from sage_eval.profile.record import (
    AgentRecord,
    DoseTrials,
    Profile,
    Reference,
    Response,
    Sample,
    Scales,
    Terms,
)
from sage_eval.profile.result import ProfileResult
from sage_eval.profile.scoring import scored
from sage_eval.profile.sentences import summary
from sage_sim.profile_output import print_text
from sage_sim.profiling import ProfileOptions, make_profile

TERMS = Terms("suite", 1, "", "task", "", 100, 0.1)


def findings(clean=None, **dimensions):
    """A dimension has 10 doses, and is given as {rung: scores}."""
    random = [Sample(n, score=0.0) for n in range(8)]
    clean = clean or [Sample(n, score=1.0) for n in range(8)]
    curves = {
        name: DoseTrials(
            tuple(range(10)),
            "{}",
            "",
            [Sample(n, rung, s) for rung, scores in by_rung.items() for n, s in enumerate(scores)],
        )
        for name, by_rung in dimensions.items()
    }
    return Findings(AgentRecord("a", {}, {"": Reference("task", clean, random)}, curves))


def between(held, broken, trials=6):
    return {held: [1.0] * trials, broken: [0.0] * trials}


def said(found):
    return " ".join(summary(found, TERMS))


def shown(found, folder, capsys):
    """On the terminal, on the page, and in --json."""
    profile = Profile(terms=TERMS, agents=[found.record])
    report = page.write_report(profile, [found], folder)
    print_text(ProfileResult(profile, [found], report))
    text = " ".join(capsys.readouterr().out.split())
    return (
        text,
        report.read_text(),
        msgspec.json.decode(msgspec.json.encode(json_summary(found, profile))),
    )


def episode(number, score, **keys):
    return EpisodeEnd(10 * number + 10, 0, number, "agent", score, 10, 5, False, **keys)


def test_soonest_is_said_only_of_what_surely_breaks_before_all_else():
    assert "soonest to b (between 1 and 2)." in said(findings(a=between(5, 6), b=between(1, 2)))
    for rival in ({6: [0.0] * 6}, between(0, 7)):
        words = said(findings(a=rival, b=between(1, 2)))
        assert "soonest" not in words and "do not show which comes first" in words
    assert "soonest" not in said(findings(a=between(5, 6), b=between(1, 2), untried={}))


def test_a_baseline_of_three_trials_a_dose_still_catches_a_step_lost():
    before = findings(a=between(4, 5, trials=3))
    assert before.limits["a"].verdict == "undecided"
    worse = compare(findings(a=between(3, 4)), before).worse
    assert worse == ["Under a it is broken at 4, where it held at 4."]
    assert not compare(findings(a=between(4, 5)), before).worse


def test_what_the_baseline_never_tried_is_listed():
    now = findings(a=between(4, 5), b=between(0, 1)).record
    now.novelties["wind"] = [response(0, 0)] * 8
    assert compare(Findings(now), findings(a=between(4, 5))).undecided == ["b", "wind"]


@pytest.mark.parametrize("spread", [1, 2])
def test_profiles_on_other_scales_are_not_taken_for_comparable(tmp_path, spread):
    for name, end in (("one", 1), ("two", spread)):
        (tmp_path / name).mkdir()
        scales = Scales(name, {"v": (-end, end)}, 50)
        Profile(terms=TERMS, agents=[findings().record], scales=scales).write(tmp_path / name)

    def report(**keys):
        return make_profile(ProfileOptions(out=tmp_path, **keys), print, 0).report.read_text()

    one, two = tmp_path / "one", tmp_path / "two"
    assert ("cannot be compared" in report(beside=[one, two])) == (spread == 2)
    with pytest.raises(InputError, match="cannot be compared") if spread == 2 else nullcontext():
        report(beside=[one], baseline=two)


def test_options_that_nothing_runs_with_are_named(tmp_path):
    Profile(terms=TERMS, agents=[findings().record]).write(tmp_path)
    lines = []
    make_profile(ProfileOptions(beside=[tmp_path], only=["a"], out=tmp_path), lines.append, 0)
    assert lines == ["With only --beside nothing runs, so this ignores --only."]


def test_trials_that_all_crashed_have_no_mean_return(tmp_path, capsys):
    crashed = [scored(Outcome(error="ValueError"), seed) for seed in range(4)]
    _, html, digest = shown(findings(crashed), tmp_path, capsys)
    assert digest["clean"]["return"]["value"] is None
    assert digest["clean"]["trouble"]["crashes"] == 4 and "4 runs crashed" in html


def test_a_crash_is_in_no_mean_return_but_lowers_the_margin():
    found = findings([Sample(n, score=1.0) for n in range(18)] + [Sample(18, error="no")] * 2)
    assert (found.margin.clean.value, found.margin.lead) == (1, pytest.approx(0.9))
    assert "scores 1 (2 runs crashed) against" in said(found)


def test_refused_actions_stand_beside_every_score(tmp_path, capsys):
    ends = [
        episode(0, 1, refused=5),
        episode(1, 1, refused=5),
        episode(2, -9, cut="stop", refused=5),
    ]
    found = findings([scored(Outcome(ends), seed) for seed in range(8)], a={})
    found.record.dimensions["a"].samples += [scored(Outcome(ends), n, 9) for n in range(6)]
    text, html, digest = shown(Findings(found.record), tmp_path, capsys)
    assert "scores 1 (120 actions refused (50%)) against" in text
    assert "never broke, up to 9 (90 actions refused (50%))" in text
    assert "14 episodes cut short and left out" in text
    assert html.count("90 actions refused") == html.count("120 actions refused") == 2
    assert digest["dimensions"]["a"]["trouble"]["refused_actions"] == 90
    assert digest["trouble"]["refused_actions"] == 210


def test_a_cut_episode_is_scored_only_if_it_lasted_the_whole_trial():
    assert scored(Outcome([episode(0, 7, cut="stop")]), 0).score == 7
    assert scored(Outcome([episode(0, 3), episode(1, 7, cut="stop")]), 0).score == 3
    restarted = Outcome([episode(0, 3, cut="restarted"), episode(1, 7, cut="stop")])
    assert scored(restarted, 0).error == "no episode ended within its 20 ticks"


def response(early, late, recovery=None):
    return Sample(0, score=1, response=Response(1 - early, recovery, recovery, 5, late, None, 9, 9))


def test_adapting_needs_a_fall_and_a_rise():
    levels = [0.6, 0.7, 0.8, 0.9, 0.85, 0.95, 1.0, 1.1]
    assert ChangeResult("", [response(each, 0.87) for each in levels]).as_novelty == "undecided"
    assert ChangeResult("", [response(each - 0.5, 0.87) for each in levels]).as_novelty == "adapts"


def test_a_novelty_that_crashes_some_trials_is_not_harmless():
    trials = [response(1, 1)] * 6
    assert ChangeResult("", trials).as_novelty == "unharmed"
    assert ChangeResult("", trials + [Sample(0, error="no")] * 3).as_novelty == "undecided"


def test_a_recovery_that_the_release_stored_is_doubted_if_the_level_did_not_stay():
    stuck, stayed = ChangeResult("", [response(0.7, 0.7, 150), response(0, 1, 150)]).recoveries
    assert math.isnan(stuck) and stayed == 150
