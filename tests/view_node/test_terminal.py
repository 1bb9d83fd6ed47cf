import io

from msgspec.structs import replace
from rich.console import Console
from support import ROOT

from sage_core.control_messages import Health, History, Journal
from sage_core.journal import EpisodeEnd, Event
from sage_core.stop_signal import StopSignal
from sage_eval.replay import Replay
from sage_eval.replay.feed import ReplayFeed
from view_node import learning_curve, node
from view_node.progress import RunProgress
from view_node.terminal import LivePanel, PlainLines, _event_line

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


def test_trouble_stands_beside_the_returns_and_a_cut_episode_is_in_no_mean(tmp_path):
    progress = watched(20)
    stump = EpisodeEnd(20, 0.0, 20, NAME, -999.0, 1, 1, False, cut="stop", refused=21)
    progress.take(Journal(0.0, [stump]))
    progress.take(replace(progress.health, held_rate=False))
    panel, lines = io.StringIO(), io.StringIO()
    display = LivePanel(Console(file=panel, force_terminal=True, width=200, color_system=None))
    display.show(progress, [])
    display.close()
    PlainLines(Console(file=lines), seconds=0).show(progress, [])
    learning_curve.plot(progress, tmp_path / "plot.svg")
    phrases = ("21 actions refused (50%)", "1 episode cut short", "missed the real-time rate")
    for shown in (panel.getvalue(), lines.getvalue(), (tmp_path / "plot.svg").read_text()):
        assert all(phrase in shown for phrase in phrases)
    assert "14.5" in panel.getvalue() and "recent mean 14.5" in lines.getvalue()
    assert progress.scores.curves[NAME].points[-1].last == 19


def test_a_run_with_no_whole_episode_is_plotted(tmp_path):
    progress = watched(0)
    progress.take(Journal(0.0, [EpisodeEnd(9, 0.0, 0, NAME, 9.0, 9, 9, False, cut="stop")]))
    learning_curve.plot(progress, tmp_path / "plot.svg")
    assert "No whole episode" in (tmp_path / "plot.svg").read_text()


def test_a_view_that_comes_late_takes_the_scores_of_the_whole_run():
    whole, late = watched(5000).scores, RunProgress()
    last = EpisodeEnd(4999, 0.0, 4999, NAME, 4999.0, 1, 1, True)
    late.take(History("pole", "realtime", "", "", {}, [last], whole))
    curve = late.scores.curves[NAME]
    assert (curve.count, curve.mean, curve.recent_mean) == (5000, 2499.5, 4994.5)
    late.take(Journal(0.0, [replace(last, episode=5000)]))
    assert (late.scores.episodes, whole.episodes) == (5001, 5000)


def test_a_plot_of_an_unknown_format_is_an_error_with_no_traceback(tmp_path, capsys):
    feed = ReplayFeed(Replay(ROOT / "tests" / "fixtures" / "run-v3"), 1e6)
    assert node.serve(feed, StopSignal(), tmp_path / "returns.xyz")
    assert "returns.xyz: Format 'xyz' is not supported" in capsys.readouterr().err


def test_an_event_is_not_named_twice():
    events = {"resumed": "resume", "forked": "forked from a", "paused": "step 2"}
    lines = [_event_line(Event(7, 0.0, 3, kind, text)) for kind, text in events.items()]
    expected = ["resumed", "forked from a", "paused: step 2"]
    assert [line.partition("tick 7: ")[2] for line in lines] == expected
