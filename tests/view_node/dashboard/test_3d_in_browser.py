"""The 3-D view and the list of variables, in Chromium with software WebGL."""

import io
import math
import re

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect
from sled import sled
from support import PATIENCE, eventually

pytestmark = pytest.mark.heavy
pytest.importorskip("mujoco")

SMALL = {"width": 700, "height": 600}


@pytest.fixture(scope="module")
def served(shared_launcher, tmp_path_factory):
    """The world waits for a person, who moves it on one tick at a time."""
    return shared_launcher.run(f"""
        task: {sled(tmp_path_factory.mktemp("sled"))}
        clock: lockstep
        agents: [{{name: person, external: true}}]
    """)


@pytest.fixture(scope="module")
def player(served, shared_visit):
    page = shared_visit(f"{served.url}play?seat=person", **SMALL)
    page.get_by_role("button", name="Start an episode").click()
    return page


@pytest.fixture(scope="module")
def shared_page(served, player, shared_visit):
    page = shared_visit(served.url, **SMALL)
    expect(page.locator("#view3d canvas")).to_have_attribute("data-tick", "0")
    return page


@pytest.fixture
def page(shared_page):
    shared_page.get_by_role("button", name="Reset view").click()
    return shared_page


@pytest.fixture
def tick(served, player, page):
    def move_on(ticks=1):
        now = int(page.locator("#view3d canvas").get_attribute("data-tick"))
        for step in range(now + 1, now + ticks + 1):
            player.locator("#keys button").first.click()
            expect(player.locator("#moment")).to_contain_text(f"tick {step}")
        page.locator("#view3d").scroll_into_view_if_needed()
        expect(page.locator("#view3d canvas")).to_have_attribute("data-tick", str(now + ticks))

    return move_on


def pixels(page, channel):
    """The columns and rows of the canvas at which red, green or blue is by far the strongest."""
    shot = page.locator("#view3d canvas").screenshot(style=".view3d > div {display: none}")
    image = np.array(Image.open(io.BytesIO(shot)).convert("RGB"), int)
    others = np.delete(image, channel, axis=2).max(axis=2)
    return np.argwhere(image[..., channel] > 1.8 * others + 10)[:, ::-1]


def value(page, name):
    page.locator("#variable-search").fill(name)
    return page.locator(f'.variable[data-name="{name}"] output')


def inject(page, entry):
    page.locator("#entry").fill(entry)
    page.get_by_role("button", name="Inject").click()
    expect(page.locator("#entry-verdict")).to_contain_text("Armed")


def drag(page, start, way, button="left"):
    box = page.locator("#view3d canvas").bounding_box()
    x, y = box["x"] + start[0], box["y"] + start[1]
    page.mouse.move(x, y)
    page.mouse.down(button=button)
    page.mouse.move(x + way[0], y + way[1], steps=2)


def test_the_robot_is_drawn_and_orbited_with_no_process_that_draws(page, served):
    sled, arm = pixels(page, 2), pixels(page, 1)
    assert len(sled) > 1000 and arm[:, 0].mean() > sled[:, 0].mean() + 30
    drag(page, (20, 100), (page.locator("#view3d").bounding_box()["height"] / 2, 0))
    page.mouse.up()
    eventually(lambda: pixels(page, 1)[:, 0].mean() < pixels(page, 2)[:, 0].mean() - 30)
    expect(page.locator("#own")).to_be_hidden()
    assert not psutil.Process(eventually(served.summary)["pids"]["model"]).children()


def test_a_scroll_zooms_a_right_drag_pans_and_a_lost_context_is_drawn_again(page):
    page.locator("#view3d canvas").hover()
    before = pixels(page, 2)
    page.mouse.wheel(0, 1400)
    eventually(lambda: len(pixels(page, 2)) == pytest.approx(len(before) / 4, rel=0.2))
    x, y = pixels(page, 2).mean(axis=0)
    page.get_by_role("button", name="Follow").click()
    drag(page, (20, 100), (50, 30), button="right")
    page.mouse.up(button="right")

    def has_moved():
        sled = pixels(page, 2)
        return len(sled) and sled.mean(axis=0) == pytest.approx((x + 50, y + 30), abs=4)

    eventually(has_moved)
    page.locator("#view3d canvas").evaluate("""async (canvas) => {
        const next = (event) => new Promise((heard) => canvas.addEventListener(event, heard));
        const context = canvas.getContext("webgl2").getExtension("WEBGL_lose_context");
        context.loseContext();
        await next("webglcontextlost");
        setTimeout(() => context.restoreContext());
        await next("webglcontextrestored");
    }""")
    eventually(has_moved)


def test_a_slider_changes_the_physics_and_the_view_shows_it(page, tick):
    page.locator("#variable-search").fill("elbow motor")
    expect(page.locator(".variable")).to_have_count(1)
    page.get_by_role("slider", name="elbow_strength").fill("0")
    page.locator("#variable-search").fill("sled mass")
    page.get_by_role("slider", name="sled_mass").fill("100")
    expect(page.locator("#timeline .coming")).to_have_count(2)
    tick()
    expect(page.locator("#view3d .label")).to_have_text(["sled +16 kg", "elbow limp"])
    assert len(pixels(page, 0)) > 100 and not len(pixels(page, 1))
    for name in ("sled_mass", "elbow_strength"):
        value(page, name)
        page.get_by_role("button", name=f"Undo the slider of {name}").click()
    expect(page.locator("#timeline .coming")).to_have_count(2)
    tick()
    expect(value(page, "sled_mass")).to_have_text("4 kg")
    expect(page.locator("#view3d .label")).to_have_count(0)


def test_a_drag_on_the_robot_shoves_it_that_way_for_200_ms(page, served, tick):
    page.locator("#view3d").scroll_into_view_if_needed()
    before = pixels(page, 2).mean(axis=0)
    drag(page, before, (60, 0))
    expect(page.locator("#view3d .label")).to_contain_text(" N")
    page.keyboard.press("Escape")
    page.mouse.up()
    page.get_by_role("button", name="Follow").click()
    drag(page, before, (-60, 0))
    page.mouse.up()
    (shove,) = served.wait_for(lambda status: status["to_come"])["to_come"]
    x, y, z = map(float, re.findall(r"-?[\d.]+", shove["text"].partition("sled_force")[2]))
    assert z == 0 and 10 < math.hypot(x, y) < 50 and shove["for"] == {"time": 0.2}
    tick(12)
    assert pixels(page, 2)[:, 0].mean() < before[0] - 10
    assert pixels(page, 2)[:, 1].mean() == pytest.approx(before[1], abs=8)
    expect(value(page, "sled_force[0]")).to_have_text("0 N")


def test_a_player_sees_it_only_while_the_senses_are_true(page, player, tick):
    expect(player.locator("#view3d canvas[data-tick]")).to_be_visible()
    inject(page, "noise: {std: 0.1}")
    tick()
    expect(player.locator("#view3d")).to_be_hidden()


def test_a_replay_has_it_or_says_what_the_browser_lacks(run, launch, visit, tmp_path):
    experiment = f"""
        task: {sled(tmp_path)}
        clock: lockstep
        stop: {{ticks: 60}}
        schedule: [{{at: {{tick: 5}}, for: 200 ms, set: {{sled_force: [0, 20, 0]}}}}]
    """
    recorder = run(experiment, dashboard=())
    assert recorder.process.wait(PATIENCE) == 0
    page = visit(launch("replay", recorder.folder, "--dashboard", 0).url, **SMALL)
    for position, labels in ((8, ["20 N"]), (60, []), (2, [])):
        page.locator("#position").fill(str(position))
        expect(page.locator("#view3d canvas")).to_have_attribute("data-tick", str(position))
        expect(page.locator("#view3d .label")).to_have_text(labels)
    expect(page.locator("#view3d .hint")).not_to_contain_text("shove")
    expect(page.locator(".variable input")).to_have_count(0)

    page.add_init_script("""
        const getContext = HTMLCanvasElement.prototype.getContext;
        HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
            return kind.startsWith("webgl") ? null : getContext.call(this, kind, ...rest);
        };
    """)
    page.reload()
    expect(page.locator("#view3d .problem")).to_contain_text("needs WebGL")
    expect(page.locator(".lane").first).to_be_visible()
