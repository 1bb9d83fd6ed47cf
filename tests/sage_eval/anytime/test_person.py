import json
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright
from support import PATIENCE, sage

from sage_eval.anytime.person import HumanSession, open_site
from sage_eval.anytime.session import AnytimeResult, AnytimeSession


@pytest.mark.heavy
def test_a_person_takes_the_test_in_a_browser():
    result, now, complaints = AnytimeResult(subject="person", seed=5, privileged=False), [0.0], []
    human = HumanSession(
        AnytimeSession(result, 40, 1, neutral=True), 3, lambda played: None, lambda: now[0]
    )
    patient = {"timeout": PATIENCE * 1000}
    with closing(open_site(human, "0")) as site, sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("console", lambda m: m.type == "error" and complaints.append(m.text))
        page.goto(site.access.url(play=True))
        for number, seconds in enumerate((40, 60, 90), 1):
            expect(page.locator("#coming")).to_contain_text(f"Exercise {number} of 3", **patient)
            page.keyboard.press("Enter")
            expect(page.locator("#game")).to_be_visible(**patient)
            if number == 2:
                page.reload()
                expect(page.locator("#estimate")).to_have_text("Undecided", **patient)
            now[0] += seconds - 1
            page.keyboard.press("1")
            page.keyboard.press("0")
            page.locator("#keys button").last.click()
            expect(page.locator("#reward")).to_contain_text("Move 3", **patient)
            assert not any(word in json.dumps(human.view(), default=str) for word in ("good", "⊕"))
            now[0] += 1
            human.press(0)
            human.keep_time()
        expect(page.locator("#banner")).to_contain_text("over", **patient)
        shown = page.locator("#estimate").inner_text()
    estimate = result.estimate()
    assert [played.interactions for played in result.marks] == [3, 3, 3]
    assert shown == f"{estimate.value:.2f} [{estimate.low:.2f}, {estimate.high:.2f}]"
    assert not complaints


@pytest.mark.heavy
def test_a_person_who_never_starts_is_undecided(tmp_path):
    done = sage("anytime", "person", "--budget", "2s", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "person is undecided" in done.stdout
    assert json.loads((tmp_path / "out" / "anytime.json").read_text())["marks"] == []
