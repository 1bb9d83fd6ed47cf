"""Recordings, in Chromium."""

import re
from statistics import fmean

import pytest
from playwright.sync_api import expect
from support import episodes

pytestmark = pytest.mark.heavy


def replayed(run, launch, visit, experiment):
    recorder = run(experiment, dashboard=(), transport="inproc")
    assert recorder.process.wait(120) == 0
    page = visit(launch("replay", recorder.folder, "--dashboard", 0).url)
    expect(page.locator("#moment")).to_contain_text("episode 0 ")
    return page, [float(row["return"]) for row in episodes(recorder.folder)]


def test_the_last_frame_has_the_runs_means_and_each_change_its_own_episodes(run, launch, visit):
    experiment = """
        task: cartpole
        clock: lockstep
        agents: [{name: pilot, use: balance}]
        stop: {episodes: 21}
        schedule:
          - {goal: {terminate: tick >= 60 or abs(theta) > 0.2}}
          - {at: {episode: 3}, until: {episode: 8}, invert: [push]}
          - {at: {episode: 13}, until: {episode: 18}, delay: {channel: action, ticks: 12}}
          - {at: {episode: 20}, lock: [push]}
    """
    page, returns = replayed(run, launch, visit, experiment)
    page.get_by_role("slider", name="Place in").press("End")
    delay = page.locator("#timeline .change", has_text=re.compile("^delay"))
    expect(delay).to_contain_text(f"60 → {fmean(returns[13:18]):.3g}")
    expect(delay).to_contain_text("▼")
    expect(delay).to_contain_text("5 episodes before, 5 after")
    expect(page.locator("#last-note")).to_contain_text("too few episodes to judge")
    expect(page.locator("#level")).to_have_text(re.compile(f"{fmean(returns[-10:]):.3g}"))
    expect(page.locator("#overall")).to_contain_text(f"{fmean(returns):.3g}")
    expect(page.locator("#timeline button:visible")).to_have_count(0)


def test_hundreds_of_marks_and_the_place_are_kept_through_a_reload(run, launch, visit):
    experiment = """
        task: cartpole
        clock: lockstep
        stop: {ticks: 1200}
        schedule: [{every: {ticks: 2}, invert: [push]}]
    """
    page, _ = replayed(run, launch, visit, experiment)
    expect(page.locator("#replay-marks button")).to_have_count(600)
    page.get_by_role("slider", name="Place in").press("End")
    expect(page.locator("#trouble")).to_contain_text("1 episode cut short")
    page.get_by_role("slider", name="Place in").fill("700")
    expect(page.locator("#trouble")).to_be_hidden()
    moment = page.locator("#moment").inner_text()
    page.reload()
    expect(page.locator("#moment")).to_have_text(moment)
    expect(page.get_by_role("slider", name="Place in")).to_have_value("700")


def test_each_measure_has_a_tile_that_follows_the_replay(run, launch, visit):
    experiment = """
        task: cartpole
        clock: lockstep
        stop: {episodes: 8}
        measures: {success: {last: episode % 4 > 0}, twice: {last: 2 * episode}}
    """
    page, _ = replayed(run, launch, visit, experiment)
    tiles = page.locator("#measures .tile")
    expect(tiles).to_have_count(0)
    page.get_by_role("slider", name="Place in").press("End")
    expect(tiles).to_have_text(
        ["success75%6 of 8 episodes; 95% interval 35.5% to 95.6%", "twice7mean of 8 episodes"]
    )


def test_a_browser_that_refuses_storage_still_shows_the_page(run, launch, visit):
    page, _ = replayed(run, launch, visit, "{task: cartpole, clock: lockstep, stop: {ticks: 5}}")
    page.add_init_script("""for (const name of ["localStorage", "sessionStorage"]) {
        Object.defineProperty(window, name, { get() { throw new DOMException("refused"); } });
    }""")
    page.reload()
    expect(page.locator("#moment")).to_contain_text("episode 0 ")
