"""What `sage-sim profile` prints."""

import textwrap
from pathlib import Path

import click
import msgspec

from sage_core.errors import in_words
from sage_eval.batch import Batch
from sage_eval.batch.progress import printable
from sage_eval.profile import page, sentences
from sage_eval.profile.baseline import Comparison
from sage_eval.profile.findings import Findings, trouble_beside
from sage_eval.profile.json_summary import failure_command, json_summary
from sage_eval.profile.record import Profile
from sage_eval.profile.running import Profiler, ProfileTally

_SAY_EVERY = 15.0


class ProgressPrinter:
    """A line now and then, on standard error."""

    def __init__(self, profiler: Profiler, batch: Batch) -> None:
        self._profiler, self._batch, self._said = profiler, batch, 0.0

    def __call__(self, tally: ProfileTally) -> None:
        if tally.seconds - self._said >= _SAY_EVERY:
            self._said = tally.seconds
            busy = dict.fromkeys(each.title for _, each in self._profiler.asked if each.running)
            doing = f"Now: {in_words(busy, 3)}." if busy else ""
            doing = doing if self._batch.slots else "Waiting for a worker to join."
            minutes, seconds = divmod(round(tally.seconds), 60)
            done = f"{tally.ran + tally.reused:,} trials"
            click.echo(f"{minutes}:{seconds:02} {done}. {doing}".strip(), err=True)


def print_json(
    profile: Profile,
    found: list[Findings],
    compared: dict[str, Comparison],
    tally: ProfileTally | None,
    report: Path,
) -> None:
    summary = {
        "terms": profile.terms,
        "agents": {each.name: json_summary(each, profile.terms) for each in found},
        "skipped": profile.skipped,
        "baseline": compared or None,
        "search": tally,
        "out": str(report.parent),
        "report": str(report),
    }
    click.echo(msgspec.json.encode(summary).decode())


def print_text(
    profile: Profile,
    found: list[Findings],
    verdicts: list[str],
    tally: ProfileTally | None,
    report: Path,
) -> None:
    lines = []
    for each in found:
        lines += ["", textwrap.fill(" ".join(sentences.summary(each, profile.terms)), 100)]
        shown = {n: limit for n, limit in each.limits.items() if limit.curve.samples}
        width = max(map(len, shown), default=0)
        if shown:
            lines.append("")
        for name, limit in shown.items():
            trouble = trouble_beside(limit.curve.samples)
            beside = f"  ({trouble})" if trouble else ""
            lines.append(f"  {name:{width}}  {sentences.result(limit)}{beside}")
        lines += _troubled_changes(each)
        breaking = sentences.weakest_first(each)
        if breaking and (watch := failure_command(each, breaking[0])):
            lines += ["", f"Watch it fail: {watch}"]
    if profile.skipped:
        lines += ["", f"Left out on {profile.terms.task}: {in_words(profile.skipped)}."]
    if verdicts:
        lines += ["", *verdicts]
    lines.append("")
    if tally:
        counts = (
            f"{tally.ran:,} trials ran in {tally.seconds:.0f} s, and {tally.reused:,} were reused."
        )
        lines.append(f"{counts} {_next_step(tally, found)}".strip())
    lines.append(f"Report: {report}\nPicture: {report.parent / page.OVERVIEW}.png")
    click.echo(printable("\n".join(lines).strip()))


def _troubled_changes(found: Findings) -> list[str]:
    """The sentences give these verdicts, but not the trouble behind each."""
    verdicts = [
        *((name, each.as_novelty, each) for name, each in found.novelties.items()),
        *((f"sensor {name}", each.as_sensor, each) for name, each in found.sensors.items()),
    ]
    return [
        f"  {name}: {verdict}  ({trouble})"
        for name, verdict, each in verdicts
        if (trouble := trouble_beside(each.samples))
    ]


def _next_step(tally: ProfileTally, found: list[Findings]) -> str:
    goes_on = "goes on from here, to narrow the intervals."
    if stopped := {"budget": "The budget is spent", "interrupted": "Stopped early"}.get(
        tally.ending
    ):
        return f"{stopped}. The same command {goes_on}"
    can_narrow = any(each.margin.verdict in ("learned", "undecided") for each in found)
    return f"--budget {goes_on}" if can_narrow else ""
