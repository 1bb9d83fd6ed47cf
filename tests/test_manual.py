"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys

import pytest
from support import ROOT, episodes, sage, write

import sage_sim
from model_node.loading.experiments import load
from sage_core.schema.experiment import Stop
from sage_eval.trial import run_trial

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """Each fenced block's language, tag and text."""
    return re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def tagged(*tags):
    return [
        pytest.param(language, text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (language, tag, text) in enumerate(blocks(page))
        if tag in tags
    ]


def short_trial(file):
    setup = load(file)[0]
    mode = "charged" if setup.experiment.clock.mode == "charged" else "lockstep"
    clock = setup.experiment.clock.model_copy(update={"mode": mode})
    return run_trial(setup.changed(stop=Stop(ticks=1500), clock=clock))


@pytest.mark.parametrize(("language", "text"), tagged("task", "experiment"))
def test_an_example_file_runs(tmp_path, language, text):
    trial = short_trial(
        write(tmp_path / f"example.{'py' if language == 'python' else 'yaml'}", text)
    )
    assert trial.ticks == 1500 and any(end.score for end in trial.episodes)
    assert not [event for event in trial.events if event.kind == "refused"]


def test_the_manual_turns_all_twelve_dimensions():
    assert len(tagged("dimension")) == 12


@pytest.mark.parametrize(("language", "text"), tagged("dimension"))
def test_a_dimensions_lines_change_what_the_agent_meets(tmp_path, language, text):
    file = write(tmp_path / "turned.yaml", f"task: cartpole\n{text}")
    turned = short_trial(file)
    assert turned.ticks == 1500 and not [e for e in turned.events if e.kind == "refused"]
    if "rival" in text:
        assert {end.agent for end in turned.episodes if end.decisions} == {"learner", "rival"}
        return

    def met(env):
        env.reset(seed=0)
        zero = {name: [0] if name == "gravity" else 0 for name in ("push", "gravity")}
        action = zero if len(env.seat.actuators) > 1 else 0
        return env.facts, [(step[0].tolist(), step[1]) for step in map(env.step, [action] * 12)]

    assert met(sage_sim.make(file)) != met(sage_sim.make("cartpole"))


@pytest.mark.heavy
def test_the_tutorial_can_be_followed(tmp_path):
    commands = []
    for language, tag, text in blocks(ROOT / "docs" / "tutorial.md"):
        if tag:
            write(tmp_path / tag, text)
        for line in text.splitlines() if language == "sh" else ():
            commands.append(shlex.split(line)[1:])
            done = sage(*commands[-1], cwd=tmp_path)
            assert done.returncode == 0, f"{line}\n{done.stderr}"
    assert len(episodes(tmp_path / "first")) == len(episodes(tmp_path / "second")) == 30
    assert (tmp_path / "results" / "report.html").exists()


@pytest.mark.parametrize("page", ["README.md", "docs/recording.md", "docs/environments.md"])
def test_the_python_examples_run(tmp_path, page):
    code = "\n".join(text for language, _, text in blocks(ROOT / page) if language == "python")
    assert "import" in code or "def " in code
    subprocess.run([sys.executable, write(tmp_path / "example.py", code)], check=True, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in slugs, f"{target}#{anchor}"
