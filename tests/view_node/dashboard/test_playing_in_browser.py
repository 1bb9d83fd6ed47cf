"""A person in a seat, in Chromium."""

import os
import signal
from itertools import groupby

import pytest
from playwright.sync_api import expect
from support import ROOT, episodes

from sage_core.journal import Frame, Layout
from sage_eval.replay import Replay

pytestmark = pytest.mark.heavy


def sit_and_begin(visit, served, **options):
    page = visit(f"{served.url}play", **options)
    page.get_by_role("button", name="Play as person").click()
    page.get_by_role("button", name="Start an episode").click()
    expect(page.locator("#game")).to_have_attribute("data-state", "playing")
    return page


def picture(page):
    return page.evaluate("document.getElementById('scene').toDataURL()")


def test_an_episode_goes_on_through_a_reload_a_closed_tab_and_a_stalled_server(run, visit):
    served = run((ROOT / "config" / "lambda-human.yaml").read_text())
    page = sit_and_begin(visit, served)
    expect(page.locator("#goal")).to_contain_text("Find out which moves are rewarded")

    def play_to(tick):
        for _ in range(10):
            page.keyboard.press("0")
        expect(page.locator("#moment")).to_have_text(f"episode 0 · tick {tick}")

    play_to(10)
    page.reload()
    expect(page.locator("#moment")).to_have_text("episode 0 · tick 10")
    play_to(20)
    page.close()
    page = visit(f"{served.url}play")
    page.get_by_role("button", name="Play as person").click()
    expect(page.locator("#moment")).to_have_text("episode 0 · tick 20")
    play_to(30)
    view = served.summary()["pids"]["view"]
    os.kill(view, signal.SIGSTOP)
    try:
        expect(page.locator("#state")).to_have_text("Disconnected")
        page.wait_for_timeout(2000)
    finally:
        os.kill(view, signal.SIGCONT)
    expect(page.locator("#state")).to_have_text("Running")
    play_to(40)
    assert served.process.wait(120) == 0
    assert [(row["ticks"], row["cut"]) for row in episodes(served.folder)] == [("40", "")]


def test_the_shortest_tap_lasts_a_tick_and_the_lever_is_drawn(run, visit):
    served = run("task: puzzle-box\nagents: [{name: person, external: true}]")
    page = sit_and_begin(visit, served)
    expect(page.locator("#goal")).to_contain_text("Open a lid")
    at_rest = picture(page)
    for _ in range(3):
        for _ in range(3):
            page.keyboard.press("l")
        taps = served.status()["agents"][0]["decisions"]
        served.wait_for(
            lambda status, taps=taps: status["agents"][0]["decisions"] >= taps // 6 * 6 + 6
        )
    page.keyboard.down("l")
    page.wait_for_function(
        "rest => document.getElementById('scene').toDataURL() != rest", arg=at_rest
    )
    served.stop()
    lines = list(Replay(served.folder).lines())
    layout = next(line for line in lines if isinstance(line, Layout))
    lever = [variable.name for variable in layout.variables].index("lever")
    pulled = [line.state[lever] for line in lines if isinstance(line, Frame)]
    assert sum(value for value, _ in groupby(pulled)) == 10


def test_the_picture_keys_and_goal_follow_a_change_of_task(run, visit):
    served = run("""
        task: cartpole
        clock: lockstep
        agents: [{name: person, external: true}]
        stop: {ticks: 5}
        schedule: [{at: {tick: 2}, task: coin}]
    """)
    page = sit_and_begin(visit, served, width=390, height=844)
    expect(page.locator("#goal")).to_contain_text("Balance a pole")
    expect(page.locator("#keys kbd")).to_have_text(["←", "→"])
    page.keyboard.press("ArrowRight")
    expect(page.locator("#keys .lasting")).to_contain_text("push = 1")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#goal")).to_contain_text("Toss a coin")
    expect(page.locator("#keys kbd")).to_have_text(["Space"])
    expect(page.locator(".gauge b")).to_have_text(["face", "ticks_left"])
    page.keyboard.press("Space")
    expect(page.locator(".gauge span").first).not_to_have_text("0")
    page.keyboard.press("Space")
    expect(page.locator("#trouble")).to_contain_text("1 episode cut short")
