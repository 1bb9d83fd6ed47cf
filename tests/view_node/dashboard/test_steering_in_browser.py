"""Each control of the dashboard, in Chromium. The tests share one run and one page."""

import re

import pytest
from playwright.sync_api import expect
from support import eventually

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def served(shared_launcher):
    return shared_launcher.run("""
        task: cartpole
        clock: {mode: realtime, speed: 0.5}
        agents: [{name: steady, use: balance}]
    """)


@pytest.fixture(scope="module")
def shared_page(served, shared_visit):
    return shared_visit(served.url)


@pytest.fixture
def page(shared_page, served):
    """Running, and afterwards left with nothing in force."""
    expect(shared_page.locator("#state")).to_have_text("Running")
    yield shared_page
    if shared_page.locator("#pause").inner_text() == "Resume":
        shared_page.locator("#pause").click()
    status = served.wait_for(lambda status: status["state"] == "running")
    for line in [*status["events"], *status["to_come"]]:
        if line["entry"] is not None:
            inject(shared_page, f"cancel: {line['entry']}")
    expect(shared_page.locator("#timeline button:visible")).to_have_count(0)


def inject(page, entry):
    page.locator("#entry").fill(entry)
    page.get_by_role("button", name="Inject").click()


def pause(page):
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#state")).to_have_text("Paused")


def let_ticks_pass(served, ticks=5):
    now = served.status()["ticks"]
    served.wait_for(lambda status: status["ticks"] > now + ticks)


def test_a_switch_is_logged_as_it_is_after_another_entry_inverted_the_action(page):
    switch, last = page.get_by_role("switch", name="Invert push"), page.locator("#last")
    inject(page, "invert: [push]")
    expect(switch).to_be_checked()
    switch.click()
    expect(last).to_have_text("undone: invert push")
    expect(switch).not_to_be_checked()
    switch.click()
    expect(last).to_have_text("invert push")
    expect(page.locator('.lane[data-name="push"] .badge')).to_have_text("inverted")


def test_what_is_taken_back_while_paused_never_fires(page, served):
    pause(page)
    fired = served.fired()
    slider, switch = page.get_by_role("slider").first, page.get_by_role("switch", name="Hide x")
    slider.fill("30")
    switch.click()
    expect(page.locator("#switch-verdict")).to_contain_text("on the next tick")
    page.reload()
    expect(slider).to_have_value("30")
    expect(switch).to_be_checked()
    slider.fill("0")
    switch.click()
    page.get_by_role("switch", name="Lock push").dblclick()
    page.get_by_role("button", name="Resume").click()
    let_ticks_pass(served)
    assert served.fired() == fired
    expect(page.get_by_role("switch", checked=True)).to_have_count(0)


def test_while_paused_an_entry_says_when_it_will_fire_and_can_be_cancelled(page, served):
    pause(page)
    verdict, changes = page.locator("#entry-verdict"), page.locator("#timeline .change")
    count = changes.count()
    inject(page, "{at: {tick: 9999999}, hide: [v]}")
    expect(verdict).to_contain_text("at tick 9999999")
    inject(page, "{at: {tick: 0}, hide: [x]}")
    expect(verdict).to_contain_text("on the next tick")
    for name in ("Cancel hide x", "Cancel hide v"):
        page.get_by_role("button", name=name).click()
    page.get_by_role("button", name="Resume").click()
    expect(verdict).to_contain_text("Cancelled")
    expect(page.locator("#timeline .coming")).to_have_count(0)
    assert changes.count() == count


def test_an_error_stays_while_an_earlier_entry_fires(page):
    pause(page)
    inject(page, "hide: [omega]")
    inject(page, "hide: [omegga]")
    expect(page.locator("#entry-verdict")).to_contain_text("no variable")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#last")).to_have_text("hide omega")
    expect(page.locator("#entry-verdict")).to_contain_text("no variable")


def test_a_double_click_injects_once_and_undoes_once(page, served):
    fired, undo = served.fired(), page.get_by_role("button", name="Undo delay")
    inject(page, "feedback: none")
    page.locator("#entry").fill("delay: {ticks: 5}")
    page.get_by_role("button", name="Inject").dblclick()
    expect(undo).to_have_count(1)
    let_ticks_pass(served)
    assert served.fired() == fired + 2
    undo.dblclick()
    expect(page.locator("#last")).to_have_text(re.compile("undone: delay"))
    expect(page.locator("#entry-verdict")).to_contain_text("Undone")
    expect(page.locator("#timeline button:visible")).to_have_count(1)


def test_twenty_key_presses_on_a_slider_are_one_move_to_twenty(page, served):
    fired, slider = served.fired(), page.get_by_role("slider", name="Noise on senses")
    # With the page's timers held, a busy machine cannot put a pause between two presses.
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
    for _ in range(20):
        slider.press("ArrowRight")
    page.clock.resume()
    expect(page.locator("#last")).to_contain_text("std 20%")
    expect(slider).to_have_value("20")
    assert served.fired() == fired + 1
    page.get_by_role("button", name="Undo gaussian noise").click()
    expect(slider).to_have_value("0")


def test_a_slider_works_on_a_variable_that_has_no_range(page):
    inject(page, "define: {drift: {next: 0.9 * drift + push}}")
    page.get_by_label("Variables for noise on dynamics").select_option("drift")
    page.get_by_role("slider", name="Noise on dynamics").fill("10")
    expect(page.locator("#last")).to_contain_text("the dynamics of drift, std 10%")
    page.get_by_role("slider", name="Noise on dynamics").fill("0")
    expect(page.locator("#last")).to_contain_text("undone")


def test_fifty_steps_are_one_line_of_the_schedule(page, served):
    pause(page)
    time = served.status()["time"]
    page.get_by_role("button", name="Step").click(click_count=50)
    expect(page.locator("#timeline li", has_text="step 1")).to_have_text(re.compile("50 times"))
    served.wait_for(lambda status: status["time"] == pytest.approx(time + 50 * 0.02))


def test_an_entry_that_breaks_the_laws_or_changes_nothing_is_shown_as_trouble(page):
    inject(page, "set: {half_length: 0}")
    expect(page.locator("#entry-verdict.refused")).to_contain_text("half_length")
    expect(page.locator("#trouble")).to_contain_text(re.compile("entr(y|ies) refused"))
    inject(page, "reveal: [x]")
    expect(page.locator("#entry-verdict.warned")).to_contain_text("no effect")
    expect(page.locator("#trouble")).to_contain_text("had no effect")
    expect(page.locator("#last-note")).to_contain_text("had no effect")


def test_lanes_and_a_draft_survive_a_reload_and_an_unknown_lane_is_refused(page):
    field = page.get_by_label("Plot another variable")
    for name in ("force", "forse"):
        field.fill(name)
        field.press("Enter")
    expect(page.locator("#lane-verdict")).to_contain_text('no variable "forse"')
    page.locator("#entry").fill("hide: [the")
    page.reload()
    expect(page.locator('.lane[data-name="force"]')).to_be_visible()
    expect(page.locator("#entry")).to_have_value("hide: [the")


def test_on_a_phone_names_and_the_graph_are_whole(page):
    inject(page, "define: {a_long_variable_name: {value: sin(time), unit: rad/s}}")
    for name in ("Invert push", "Lock push", "Hide omega"):
        page.get_by_role("switch", name=name).click()
    expect(page.locator('.lane[data-name="push"] .badge')).to_have_count(2)
    page.set_viewport_size({"width": 390, "height": 844})
    is_cut = "names => names.filter(name => name.scrollWidth > name.clientWidth).length"
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth") <= 390)
    assert page.locator(".lane b").evaluate_all(is_cut) == 0
    boxes = [node.bounding_box() for node in page.locator(".node rect").all()]
    assert all(box["x"] > 0 and box["x"] + box["width"] < 390 for box in boxes)
    assert min(box["height"] for box in boxes) > 18
    page.set_viewport_size({"width": 1440, "height": 900})
