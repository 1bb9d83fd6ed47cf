"""What `sage-sim profile` prints."""

import json
import textwrap
from collections.abc import Callable

import click

from sage_core.errors import in_words
from sage_eval.batch import Batch
from sage_eval.batch.progress import printable_lines
from sage_eval.profile import live, page, sentences
from sage_eval.profile.failures import failures
from sage_eval.profile.findings import Findings, trouble_beside
from sage_eval.profile.record import Profile
from sage_eval.profile.result import ProfileResult
from sage_eval.profile.running import Profiler, ProfileTally
from sage_eval.profile.verdict import notes, opening, score_in_words

_SAY_EVERY = 15.0


class ProgressPrinter:
    """Says a line now and then."""

    def __init__(self, profiler: Profiler, batch: Batch, say: Callable[[str], None]) -> None:
        self._profiler, self._batch, self._say, self._said = profiler, batch, say, 0.0

    def __call__(self, tally: ProfileTally) -> None:
        if tally.seconds - self._said >= _SAY_EVERY:
            self._said = tally.seconds
            busy = dict.fromkeys(each.title for _, each in self._profiler.asked if each.running)
            doing = f"Now: {in_words(busy, 3)}." if busy else ""
            doing = doing if self._batch.slots else "Waiting for a worker to join."
            minutes, seconds = divmod(round(tally.seconds), 60)
            done = f"{tally.ran + tally.reused:,} trials"
            self._say(f"{minutes}:{seconds:02} {done}. {doing}".strip())


def print_json(result: ProfileResult) -> None:
    click.echo(json.dumps(result.to_dict(), ensure_ascii=False, separators=(",", ":")))


def print_text(result: ProfileResult) -> None:
    profile, tally, report = result.profile, result.tally, result.report
    lines = [line for each in result.found for line in _of_an_agent(each, profile)]
    if profile.skipped:
        left_out = f"Left out on {profile.terms.task}: {in_words(profile.skipped, 8)}."
        lines += ["", textwrap.fill(left_out, 100)]
    for name, comparison in result.compared.items():
        lines += ["", *comparison.in_words(name)]
    lines.append("")
    if tally:
        counts = (
            f"{tally.ran:,} trials ran in {tally.seconds:.0f} s, and {tally.reused:,} were reused."
        )
        lines.append(f"{counts} {_next_step(tally, result.found)}".strip())
    lines += [
        f"To train on: {each.record.training}" for each in result.found if each.record.training
    ]
    lines.append(f"Report: {report}")
    if page.has_picture(result.found):
        lines.append(f"Picture: {report.parent / page.OVERVIEW}.png")
    click.echo(printable_lines("\n".join(lines).strip()))


def _of_an_agent(found: Findings, profile: Profile) -> list[str]:
    lines = ["", textwrap.fill(" ".join(opening(found, profile.terms)), 100)]
    if said := notes(found, profile):
        lines += ["", textwrap.fill(" ".join(said), 100)]
    rows = _limits(found)
    width = max(map(len, rows), default=0)
    lines += ["", *(f"  {name:{width}}  {text}" for name, text in rows.items())] if rows else []
    if found.combinations:
        lines += ["", "Together:"]
    for each in found.combinations:
        lines.append(f"  {each.title}: {score_in_words(found.margin, each.samples, profile.terms)}")
    lines += _troubled_changes(found)
    if found.record.learns:
        commands = [live.failure_command(found, each) for each in sentences.weakest_first(found)]
    else:
        commands = [live.command_of(found, each.key) for each in failures(found)]
    return lines + (["", f"Watch it fail: {commands[0]}"] if commands and commands[0] else [])


def _limits(found: Findings) -> dict[str, str]:
    """Sensors, motors and a robot's parts are many, so each kind has one line."""
    rows, tried = {}, [each for each in found.limits.values() if each.curve.samples]
    for limit in tried:
        if limit.curve.kind != "part" and not limit.is_on_or_off:
            trouble = trouble_beside(limit.curve.samples)
            rows[limit.name] = sentences.result(limit) + (f"  ({trouble})" if trouble else "")
    for kind in ("sensor", "motor", "part"):
        own = [each for each in tried if each.curve.kind == kind and each.name not in rows]
        broken = [each.name for each in own if each.verdict == "breaks"]
        names = f": {in_words(broken, 3)}" if broken else ""
        rows |= {f"{kind}s": f"{len(broken)} of {len(own)} break it{names}"} if own else {}
    return rows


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
