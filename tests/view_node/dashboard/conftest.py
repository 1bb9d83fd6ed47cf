"""Real runs, and real Chromium to look at them."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from support import COMMAND, PATIENCE, eventually, write

from model_node.loading.experiments import load
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation

expect.set_options(timeout=PATIENCE * 500)


class Served:
    """A sage-sim command that serves a dashboard."""

    def __init__(self, folder, number, arguments, env):
        self.folder, self._log = folder / "run", folder / f"stderr-{number}"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | env,
            )

    @property
    def log(self):
        return self._log.read_text()

    @property
    def url(self):
        def printed():
            found = re.search(r"Dashboard: (\S+)\n", self.log)
            assert found or self.process.poll() is None, self.log
            return found and found[1]

        return eventually(printed)

    def status(self):
        with urllib.request.urlopen(f"{self.url}api/status") as response:
            return json.load(response)

    def fired(self):
        """How many entries have fired."""
        with urllib.request.urlopen(f"{self.url}metrics") as response:
            metrics = response.read().decode()
        return float(re.search(r"^sage_interventions_total (.+)", metrics, re.M)[1])

    def wait_for(self, condition):
        return eventually(lambda: (status := self.status()) and condition(status) and status)

    def summary(self):
        file = self.folder / "summary.json"
        return json.loads(file.read_text()) if file.exists() else {}

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.process.wait(PATIENCE)


class Launcher:
    """Starts commands in a folder. None of them may end in a traceback."""

    def __init__(self, folder):
        self._folder, self._started = folder, []

    def launch(self, *arguments, env=None):
        self._started.append(Served(self._folder, len(self._started), arguments, env or {}))
        return self._started[-1]

    def run(self, experiment, *more, env=None, dashboard=("--dashboard", 0), transport="zmq"):
        file = write(self._folder / "experiment.yaml", experiment)
        options = ("--transport", transport, "--out", self._folder / "run", *dashboard, *more)
        return self.launch("run", file, *options, env=env)

    def close(self):
        for served in self._started:
            served.stop()
        for served in self._started:
            assert "Traceback" not in served.log, served.log


@pytest.fixture
def launcher(tmp_path):
    with closing(Launcher(tmp_path)) as started:
        yield started


@pytest.fixture(scope="module")
def shared_launcher(tmp_path_factory):
    with closing(Launcher(tmp_path_factory.mktemp("shared"))) as started:
        yield started


@pytest.fixture
def launch(launcher):
    return launcher.launch


@pytest.fixture
def run(launcher):
    return launcher.run


@pytest.fixture
def journal(tmp_path):
    """The lines of a whole run of the cart-pole, always pushed to the right."""

    def simulate(experiment):
        setup, lines = load(write(tmp_path / "simulated.yaml", experiment))[0], []
        simulation = Simulation(CheckedSetup(setup), 1, lines, detailed=True)
        for entry in setup.experiment.schedule:
            simulation.arm(entry)
        while not simulation.over:
            simulation.begin_episode()
            simulation.act(simulation.seats[0], {"push": 1.0})
            while not simulation.tick():
                pass
        return lines

    return simulate


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need Chromium on PATH: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    with visiting(browser) as open_page:
        yield open_page


@pytest.fixture(scope="module")
def shared_visit(browser):
    with visiting(browser) as open_page:
        yield open_page


@contextmanager
def visiting(browser):
    """Opens pages. The test fails if one logs an error or asks another host for anything."""
    contexts, complaints = [], []

    def open_page(url, width=1440, height=900, server_will_die=False):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 500)

        def requested(request):
            if urlsplit(request.url).netloc not in (urlsplit(url).netloc, ""):
                complaints.append(f"a request to {request.url}")

        def logged(message):
            excused = server_will_die and "WebSocket connection" in message.text
            if message.type == "error" and not excused:
                complaints.append(message.text)

        page.on("request", requested)
        page.on("websocket", requested)
        page.on("console", logged)
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not complaints
