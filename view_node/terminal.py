"""The run in a terminal: a live panel, or plain lines where there is no terminal."""

import time
from collections.abc import Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from sage_core.errors import printable
from sage_core.journal import Event
from sage_core.measure_totals import measures_in_words
from sage_core.return_curve import RECENT, ReturnCurve
from view_node.progress import RunProgress

_BLOCKS = "▁▂▃▄▅▆▇█"
_EVENTS_SHOWN = 6
_LIVE_SECONDS, _PLAIN_SECONDS = 0.25, 2.0
_PROBLEMS = ("refused", "fault", "server", "uncharged", "diverged", "safe", "plant")
_STYLES = {"fired": "bold yellow", "undone": "cyan", "no effect": "yellow"}
_STYLES |= dict.fromkeys(_PROBLEMS, "red")


def _event_line(event: Event, times: int = 1) -> str:
    who = f"{event.agent} " if event.agent else ""
    kind, text = event.kind, event.text.partition("\n")[0]
    if kind == f"{text}d":  # Paused, or resumed.
        text = kind
    elif not text.startswith(f"{kind} "):
        text = f"{kind}: {text}"
    repeats = f", {times} times" if times > 1 else ""
    return printable(f"episode {event.episode}, tick {event.tick}: {who}{text}{repeats}")


def _status(progress: RunProgress) -> str:
    health, header = progress.health, progress.header
    goal = f" of {header.stop['episodes']:.0f}" if header and "episodes" in header.stop else ""
    if health is None or health.state == "waiting":
        return "waiting for the agents"
    rate = f"{health.tick_rate:,.0f} ticks/s"
    rate += f" (target {health.target_rate:,.0f})" if health.target_rate else ""
    rate = rate if health.state == "running" else health.state
    return f"episode {progress.scores.episodes}{goal}   tick {health.ticks:,}   {rate}"


def _trouble(progress: RunProgress) -> str:
    return f"Trouble: {'; '.join(progress.trouble.phrases())}"


class PlainLines:
    """The display for a pipe or a log: each event, and the status every few seconds."""

    def __init__(self, console: Console, seconds: float = _PLAIN_SECONDS) -> None:
        self._file, self._seconds = console.file, seconds
        self._printed_at = time.monotonic()

    def show(self, progress: RunProgress, events: Sequence[Event]) -> None:
        lines = [_event_line(event) for event in events]
        if progress.summary or time.monotonic() - self._printed_at >= self._seconds:
            self._printed_at = time.monotonic()
            returns = (
                f"   {name}: return {curve.recent[-1]:.4g}, recent mean {curve.recent_mean:.4g}"
                for name, curve in progress.scores.curves.items()
            )
            trouble = f"   {_trouble(progress)}" if progress.trouble else ""
            lines.append(printable(_status(progress) + "".join(returns) + trouble))
        if lines:
            print("\n".join(lines), file=self._file, flush=True)

    def close(self) -> None:
        self._file.flush()


class LivePanel:
    """The display for a terminal: one panel, drawn again in place."""

    def __init__(self, console: Console) -> None:
        self._live = Live(console=console, auto_refresh=False)
        self._drawn_at = 0.0

    def show(self, progress: RunProgress, events: Sequence[Event]) -> None:
        due = progress.summary or time.monotonic() - self._drawn_at > _LIVE_SECONDS
        if due and progress.header and progress.health:
            self._drawn_at = time.monotonic()
            self._live.start()
            self._live.update(self._panel(progress), refresh=True)

    def close(self) -> None:
        self._live.stop()

    def _panel(self, progress: RunProgress) -> Panel:
        assert progress.header
        table = Table(box=None, pad_edge=False, header_style="dim")
        table.add_column("agent", max_width=16, no_wrap=True)
        table.add_column("return", justify="right", min_width=7)
        table.add_column(f"mean of {RECENT}", justify="right")
        table.add_column("all episodes", no_wrap=True)
        width = max(8, self._live.console.width - 44)
        marked = progress.timeline.changed_episodes()
        for name, curve in progress.scores.curves.items():
            last, mean = f"{curve.recent[-1]:.4g}", f"{curve.recent_mean:.4g}"
            table.add_row(Text(printable(name)), last, mean, _sparkline(curve, width, marked))
        parts: list[Text | Table] = [Text(_status(progress), "bold"), Text(), table]
        if measures := measures_in_words(progress.scores.measures.means()):
            parts.append(Text(f"Measures: {measures}"))
        if progress.trouble:
            parts.append(Text(_trouble(progress), "red"))
        parts.append(Text())
        logged = [each for each in progress.timeline.events() if each.event.kind != "taught"]
        for each in logged[-_EVENTS_SHOWN:]:
            line, style = _event_line(each.event, each.times), _STYLES.get(each.event.kind, "dim")
            parts.append(Text(line, style, no_wrap=True, overflow="ellipsis"))
        title = Text(printable(f"{progress.header.task}, {progress.header.clock}"))
        return Panel(Group(*parts), title=title)


def _sparkline(curve: ReturnCurve, width: int, marked: list[int]) -> Text:
    """Columns in which an intervention fell are yellow."""
    points = curve.thinned(width).points
    means = [point.mean for point in points]
    low, high = min([0.0, *means]), max(means, default=0.0)
    line = Text()
    for point in points:
        level = (point.mean - low) / (high - low) if high > low else 0.0
        hit = any(point.first <= episode <= point.last for episode in marked)
        line.append(_BLOCKS[round(level * (len(_BLOCKS) - 1))], "yellow" if hit else "blue")
    return line


def open_display() -> LivePanel | PlainLines:
    console = Console(highlight=False)
    return LivePanel(console) if console.is_terminal else PlainLines(console)
