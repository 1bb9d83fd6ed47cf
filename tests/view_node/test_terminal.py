import io

from rich.console import Console

from sage_core.control_messages import Health, History, Journal
from sage_core.journal import EpisodeEnd, Event
from view_node import learning_curve
from view_node.progress import RunProgress
from view_node.terminal import LivePanel

NAME = "[red]$\\x$"


def watched(episodes):
    progress = RunProgress()
    progress.take(History("pole", "realtime", "", "", {"episodes": 99.0}, []))
    ends = [EpisodeEnd(n, 0.0, n, NAME, float(n), 1, 1, True) for n in range(episodes)]
    progress.take(Journal(0.0, [*ends, Event(7, 0.0, 3, "fired", "invert \x1b[2J$\\x$", 0)]))
    progress.take(Health("running", 5, 1234, 0, 1.0, 1.0, 1.0, 49.9, 50.0, 0, True, {}, 0, ()))
    return progress


def test_the_panel_shows_episode_return_rate_and_interventions_with_names_as_text():
    screen = io.StringIO()
    panel = LivePanel(Console(file=screen, force_terminal=True, width=90, color_system=None))
    panel.show(watched(20), [])
    panel.close()
    for expected in ("episode 20 of 99", "50 ticks/s", NAME, "14.5", "tick 7: fired: invert"):
        assert expected in screen.getvalue()
    assert "\x1b[2J" not in screen.getvalue()


def test_the_plot_marks_interventions_with_names_as_text(tmp_path):
    learning_curve.plot(watched(20), tmp_path / "plot.svg")
    assert "invert" in (drawn := (tmp_path / "plot.svg").read_text()) and NAME in drawn


def test_a_long_run_is_thinned_evenly():
    points = watched(100_000).curves[NAME].points
    assert len(points) <= 20_000 and points[0][0] == 0 and points[-1][0] > 99_900
