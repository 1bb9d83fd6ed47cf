"""Whole runs, seen and steered in Chromium. `visit` checks for errors and foreign requests."""

import json
import os
import re
import shutil
import signal

import pytest
from playwright.sync_api import expect
from support import FIXTURES, episodes, eventually, sage

from sage_core.journal import Event, Frame, Layout
from sage_eval.replay import Replay

pytestmark = pytest.mark.heavy

BALANCED = """
task: cartpole
agents: [{name: steady, use: balance}]
schedule: [{at: {episode: 9999}, set: {gravity: 1}}]
"""
MARKUP = "<img src=x onerror=alert(1)>"


def picture(page):
    return page.evaluate("document.getElementById('scene').toDataURL()")


def inject(page, entry):
    page.locator("#entry").fill(entry)
    page.get_by_role("button", name="Inject").click()


def test_a_live_run_is_watched_steered_and_recorded(run, visit):
    served = run(BALANCED)
    page = visit(served.url)
    expect(page.locator("#state")).to_have_text("Running")
    expect(page.locator(".agent")).to_contain_text("Connected")
    expect(page.locator("#timeline .coming")).to_contain_text("set gravity to 1")
    pictures = set()
    eventually(lambda: pictures.add(picture(page)) or len(pictures) > 3)

    page.get_by_role("switch", name="Hide v", exact=True).click()
    lane = page.locator('.lane[data-name="v"]')
    expect(lane.locator(".badge")).to_have_text("hidden")
    expect(lane.locator(".believed output")).to_have_text("0")
    expect(page.locator("#last")).to_have_text("hide v")

    inject(page, "hide: [velocty]")
    expect(page.locator("#entry-verdict")).to_contain_text('cartpole has no variable "velocty"')
    expect(page.locator("#entry-verdict")).to_contain_text("^^^^^^^")
    inject(page, "define: {wind: {value: sin(time)}, force: {value: 10 * push + wind}}")
    expect(page.locator("#entry-verdict")).to_contain_text("Fired")
    expect(page.locator(".node.new text")).to_have_text("wind")

    page.get_by_role("slider", name="Noise on actions").fill("20")
    expect(page.locator("#last")).to_contain_text("std 20%")
    page.get_by_role("switch", name="Invert push").click()
    expect(page.locator('.lane[data-name="push"] .badge')).to_have_text("inverted")
    page.get_by_label("Speed", exact=True).select_option("2")
    served.wait_for(lambda status: status["speed"] == 2 and status["episode"] > 1)

    page.get_by_role("button", name="Pause").click()
    paused = served.wait_for(lambda status: status["state"] == "paused")
    page.get_by_role("button", name="Step").click()
    stepped = served.wait_for(lambda status: status["time"] > paused["time"])
    assert round((stepped["time"] - paused["time"]) / 0.02) == 1

    page.reload()
    expect(page.locator("#state")).to_have_text("Paused")
    expect(page.locator("#timeline .change")).to_have_count(4)
    expect(page.locator("#level")).to_have_text(re.compile(r"\d"))
    expect(page.get_by_role("slider", name="Noise on actions")).to_have_value("20")
    expect(page.get_by_role("switch", name="Hide v", exact=True)).to_be_checked()

    served.stop()
    expect(page.locator("#state")).to_have_text("Stopped")
    lines = list(Replay(served.folder).lines(verify=True))
    hidden = next(n for n, e in enumerate(lines) if isinstance(e, Event) and e.text == "hide v")
    assert all(e.seats[0].hidden == ("v",) for e in lines[hidden:] if isinstance(e, Layout))
    before, after = (
        [frame.sensed[0][1] for frame in part if isinstance(frame, Frame)]
        for part in (lines[:hidden], lines[hidden:])
    )
    assert all(before) and after and not any(after)
    assert {"paused", "speed", "refused"} <= {e.kind for e in lines if isinstance(e, Event)}


def test_a_person_plays_by_keyboard_sees_only_their_senses_and_is_scored(run, visit):
    served = run("""
        task: cartpole
        clock: lockstep
        agents: [{name: person, external: true}]
        stop: {episodes: 2}
        schedule: [{hide: [v]}, {set: {gravity: 9.87654}}]
    """)
    page = visit(f"{served.url}play", 390, 844)
    received = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda t: received.append(t)))
    page.reload()
    page.get_by_role("button", name="Play as person").click()
    expect(page.locator("#game")).to_have_attribute("data-state", "ready")
    page.keyboard.press("Enter")
    expect(page.locator("#game")).to_have_attribute("data-state", "playing")
    start, presses = picture(page), 0
    while page.locator("#game").get_attribute("data-state") == "playing":
        page.keyboard.press("ArrowRight")
        presses += 1
        expect(page.locator("#moment")).to_have_text(f"episode 0 · tick {presses}")
    assert picture(page) != start
    expect(page.locator("#score")).to_have_text(f"Return {presses}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    served.wait_for(lambda status: status["agents"][0]["last_return"] == presses)
    served.stop()
    row = episodes(served.folder)[0]
    assert (row["agent"], float(row["return"]), int(row["decisions"])) == (
        "person",
        presses,
        presses,
    )
    views = [update["player"] for update in map(json.loads, received) if "player" in update]
    senses = [{sensor["name"]: value for sensor, value in v.get("senses", ())} for v in views]
    assert senses[-1]["x"] > 0 and senses[-1]["omega"] < -1 and senses[-1]["v"] == 0
    assert not re.search(r"gravity|9\.87654|force|alpha|hide", "".join(received))


@pytest.mark.parametrize("transport", ["zmq", pytest.param("ros2", marks=pytest.mark.ros2)])
def test_in_real_time_a_held_key_acts_and_springs_back(run, visit, tmp_path, transport):
    (tmp_path / "slide.yaml").write_text("""
        variables:
          drive: {manipulable: {range: [-1, 1]}}
          speed: {observable: true, next: drive}
        reward: 1
        scene: {grid: [3, 1], shapes: [{shape: box, x: speed + 1}], show_score: false}
    """)
    served = run("task: slide.yaml\nagents: [{name: person, external: true}]", transport=transport)
    page = visit(f"{served.url}play?seat=person")
    page.get_by_role("button", name="Start an episode").click()
    speed = page.locator(".gauge span")
    expect(speed).to_have_text("0")
    page.keyboard.down("ArrowLeft")
    expect(speed).to_have_text("−1")
    expect(page.locator("#score")).to_contain_text("Reward")
    page.keyboard.up("ArrowLeft")
    expect(speed).to_have_text("0")

    rival = visit(f"{served.url}play?seat=person")
    expect(rival.locator("#banner")).to_contain_text("taken")
    page.close()
    rival.get_by_role("button", name="Play as person").click()
    expect(rival.locator("#game")).to_have_attribute("data-state", "playing")


def test_a_recording_is_scrubbed_back_and_forth(run, launch, visit):
    recorder = run(
        """
        task: cartpole
        clock: lockstep
        stop: {episodes: 30}
        schedule: [{at: {episode: 20}, hide: [theta]}]
        """,
        dashboard=(),
    )
    assert recorder.process.wait(120) == 0
    page = visit(launch("replay", recorder.folder, "--dashboard", 0).url)
    moment, scrubber = page.locator("#moment"), page.get_by_role("slider", name="Place in")
    expect(moment).to_contain_text("episode 0 · tick 0 ")
    expect(page.locator("#steer")).to_be_hidden()
    start = picture(page)

    scrubber.press("End")
    expect(moment).to_contain_text(f"episode 29 · tick {recorder.summary()['ticks']:,} ")
    expect(page.locator('.lane[data-name="theta"] .badge')).to_have_text("hidden")
    assert picture(page) != start
    page.get_by_role("button", name="Go to hide theta").click()
    expect(moment).to_contain_text("episode 20 ")
    scrubber.press("Home")
    expect(page.locator("#timeline .coming")).to_contain_text("hide theta")
    expect(page.locator(".lane .badge")).to_have_count(0)
    eventually(lambda: picture(page) == start)
    page.get_by_role("button", name="Play", exact=True).click()
    expect(moment).not_to_contain_text("episode 0 ")


def test_names_stay_text_on_a_phone_and_a_dead_run_looks_dead(run, launch, visit, tmp_path):
    task = {
        "name": MARKUP,
        "max_steps": 5,
        "reward": 1,
        "variables": {
            "a": {"manipulable": {"choices": [0, 1]}},
            "b": {"observable": True, "next": "a", "unit": MARKUP},
        },
    }
    (tmp_path / "marked.yaml").write_text(json.dumps(task))
    experiment = {"task": "marked.yaml", "agents": [{"name": MARKUP, "use": "random"}]}
    running = run(json.dumps(experiment), dashboard=())
    eventually(lambda: running.summary().get("episodes"))
    view = launch("view", "--run", running.folder, "--dashboard", 0)
    page = visit(view.url, 390, 844, server_will_die=True)
    expect(page.locator("#task")).to_have_text(MARKUP)
    for place in (".agent", "#agents-key", "#gauges", "#lanes", "#timeline"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    inject(page, f'hide: ["{MARKUP}"]')
    expect(page.locator("#entry-verdict")).to_contain_text(MARKUP)
    assert page.locator("img:not(#own)").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    os.kill(running.summary()["pids"]["controller"], signal.SIGKILL)
    page.locator("#health").scroll_into_view_if_needed()
    expect(page.locator("#state")).to_have_text("Dead")
    banner, bar = (page.locator(part).bounding_box() for part in ("#banner", ".bar"))
    assert bar["y"] == 0 and bar["height"] <= banner["y"] < 200
    expect(page.locator("#rate")).to_have_text("–")
    expect(page.get_by_role("button", name="Pause")).to_be_disabled()
    assert view.status()["alive"] is False


def test_the_world_outlives_a_crashed_view_and_the_page_says_that_it_is_cut_off(run, visit):
    served = run(BALANCED)
    page = visit(served.url, server_will_die=True)
    expect(page.locator("#state")).to_have_text("Running")
    os.kill(eventually(lambda: served.summary()["pids"].get("view")), signal.SIGKILL)
    expect(page.locator("#state")).to_have_text("Disconnected")
    ticks = served.summary()["ticks"]
    eventually(lambda: served.summary()["ticks"] > ticks + 75)


def test_on_a_phone_a_reports_figures_keep_their_size_and_scroll(visit, tmp_path):
    study = shutil.copytree(FIXTURES / "study-v1", tmp_path / "study")
    assert sage("report", study).returncode == 0
    page = visit((study / "report.html").as_uri(), 390, 844)
    figure = page.locator("img").first
    assert figure.bounding_box()["width"] >= 0.7 * int(figure.get_attribute("width")) > 390
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
