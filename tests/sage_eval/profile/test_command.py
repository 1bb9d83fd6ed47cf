import json
import shlex
import shutil
import signal
import subprocess
from statistics import NormalDist

import pytest
from support import COMMAND, PATIENCE, episodes, eventually, sage, write

from model_node.loading.experiments import load
from sage_eval.profile.record import Profile

pytestmark = pytest.mark.heavy

# Under noise of this many percent, the signal's sign is read rightly three times in four.
HALVING_NOISE = 100 / NormalDist().inv_cdf(0.75)


def profile(folder, *arguments, status=0):
    done = sage("profile", *arguments, "--suite", "suite.yaml", "-j", 1, "--json", cwd=folder)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def first(shared_bench):
    agent = "{name: echo, use: 'agents.py:echo', params: {alarm: true}}"
    return profile(shared_bench, agent, "--out", "first"), agent


def test_it_finds_the_known_weaknesses(first):
    found = first[0]["agents"]["echo"]
    noise = found["dimensions"]["noise"]
    assert noise["verdict"] == "breaks"
    assert HALVING_NOISE / 3 < noise["holds_at"] < HALVING_NOISE < noise["broken_at"]
    assert noise["broken_at"] < 3 * HALVING_NOISE
    bins = found["dimensions"]["bins"]
    assert (bins["verdict"], bins["point"]) == ("never broke", None)
    assert {name: each["verdict"] for name, each in found["sensors"].items()} == {
        "signal": "leans on",
        "spare": "does not need",
    }
    inverted = found["novelties"]["inverted"]
    assert (inverted["verdict"], inverted["recovered"]) == ("stays down", 0)
    assert inverted["retention"]["value"] == pytest.approx(1)
    said = " ".join(found["summary"])
    assert "leans on signal, and does not need spare" in said
    assert "never broke under bins (up to 2 bins)" in said


def test_the_page_opens_with_the_sentences_and_the_picture(first, shared_bench):
    page = (shared_bench / "first" / "profile.html").read_text()
    places = [page.index(text) for text in ("It loses half", "<img", "Dose and response")]
    assert places == sorted(places)
    assert "Detection" in page and "4 of 4" in page
    assert (shared_bench / "first" / "profile.png").read_bytes().startswith(b"\x89PNG")


def test_a_point_s_command_repeats_its_trial(first, shared_bench):
    noise = first[0]["agents"]["echo"]["dimensions"]["noise"]
    file = shlex.split(noise["command"])[2]
    done = sage("run", file, "--transport", "inproc", "--out", "again", cwd=shared_bench)
    assert done.returncode == 0, done.stderr
    late = [float(row["return"]) for row in episodes(shared_bench / "again")][26:40]
    curve = Profile.read(shared_bench / "first").agents[0].dimensions["noise"]
    scores = [s.score for s in curve.samples if curve.doses[s.rung] == noise["broken_at"]]
    assert sum(late) / len(late) == pytest.approx(sorted(scores)[(len(scores) - 1) // 2])


@pytest.mark.parametrize("task", ["signal.yaml", "lab/switching.yaml"])
def test_a_point_s_command_finds_tasks_that_were_named_by_path(bench, task):
    write(
        bench / "lab" / "switching.yaml",
        "task: ../signal.yaml\nschedule: {at: {episode: 2}, task: other.yaml}",
    )
    shutil.copy(bench / "signal.yaml", bench / "lab" / "other.yaml")
    profile(bench, "constant", "--task", task, "--only", "bins", "--trials", 1, "--out", "out")
    file = Profile.read(bench / "out").agents[0].experiments["clean//0"]
    assert load(bench / file)[0].task.spec.name == "signal"


def test_it_resumes_and_passes_its_own_baseline(first, shared_bench):
    before, agent = first
    shutil.copytree(shared_bench / "first", shared_bench / "old")
    again = profile(shared_bench, agent, "--out", "first", "--baseline", "old")
    assert (again["search"]["ran"], again["search"]["reused"]) == (0, before["search"]["ran"])
    assert again["agents"]["echo"]["summary"] == before["agents"]["echo"]["summary"]
    assert again["baseline"] == {"echo": {"worse": [], "undecided": []}}


def test_a_weaker_agent_fails_the_baseline_and_its_crash_is_a_finding(first, shared_bench):
    agent = "{name: echo, use: 'agents.py:echo', params: {fussy: 0.15, limit: 2.5}}"
    flags = ("--only", "noise", "--baseline", "first", "--beside", "first", "--out", "weaker")
    found = profile(shared_bench, agent, *flags, status=1)
    assert "Under noise it is broken at" in found["baseline"]["echo"]["worse"][0]
    assert list(found["agents"]) == ["echo", "echo in first"]
    (crash,) = found["agents"]["echo"]["crashes"]
    assert (crash["name"], crash["cause"][:10]) == ("noise", "ValueError")
    page = (shared_bench / "weaker" / "profile.html").read_text()
    assert "&lt;b&gt;too large" in page and "<b>" not in page
    assert "in choose" in page


def test_an_agent_that_always_crashes_is_given_no_score_and_no_more_time(first, shared_bench):
    agent = "{use: 'agents.py:echo', params: {limit: 0}}"
    flags = ("--suite", "suite.yaml", "--baseline", "first", "-j", 1)
    done = sage("profile", agent, *flags, cwd=shared_bench)
    assert done.returncode == 1
    assert "It cannot play the clean signal, where it scored 5." in done.stdout
    assert "it scores" not in done.stdout and "--budget" not in done.stdout


def test_an_agent_that_never_learns_has_no_breaking_point(bench):
    found = profile(bench, "constant")["agents"]["constant"]
    assert found["clean"]["verdict"] == "never learned"
    noise = found["dimensions"]["noise"]
    assert (noise["verdict"], noise["point"], noise["trials"]) == ("never learned", None, 0)


def test_agents_with_like_names_each_get_their_own_live_files(bench):
    agents = ("{name: Echo, use: 'agents.py:echo'}", "{name: echo, use: constant}")
    profile(bench, *agents, "--only", "bins", "--trials", 1, "--out", "out")
    for record in Profile.read(bench / "out").agents:
        shown = (bench / record.experiments["clean//0"]).read_text()
        assert record.spec["use"] in shown


def test_with_no_time_all_is_undecided(bench):
    found = profile(bench, "agents.py:echo", "--budget", "0.001s")
    assert found["search"]["ending"] == "budget"
    dimensions = found["agents"]["agents.py:echo"]["dimensions"]
    assert {(each["verdict"], each["point"]) for each in dimensions.values()} == {
        ("undecided", None)
    }


def test_stopped_it_reports_what_it_has(bench):
    words = ["profile", "agents.py:echo", "--suite", "suite.yaml", "--out", "out", "-j", "1"]
    words += ["--trials", "10000"]
    with subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: (bench / "out" / "profile.json").exists())
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=PATIENCE)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    assert "Stopped early" in said and (bench / "out" / "profile.html").exists()
