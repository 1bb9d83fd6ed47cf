"""The part of a profile's page that shows each failure, and how to watch it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sage_eval.pages.page import Card, Section
from sage_eval.pages.table import Cell, Table
from sage_eval.profile import live
from sage_eval.profile.failures import failures
from sage_eval.profile.findings import Failure, Findings
from sage_eval.profile.record import Terms
from sage_eval.profile.sentences import weakest_first
from sage_eval.profile.verdict import evidence

_FEWEST_CARDS = 6


def failure_sections(agents: Sequence[Findings], terms: Terms) -> Iterator[Section]:
    for each in agents:
        whose = f": {each.name}" if len(agents) > 1 else ""
        yield from (
            _of_a_learner(each, whose) if each.record.learns else _of_a_policy(each, whose, terms)
        )


def _of_a_learner(found: Findings, whose: str) -> Iterator[Section]:
    rows: list[list[Cell]] = [
        [limit.at(limit.bracket.broken), command]
        for limit in weakest_first(found)
        if limit.bracket and (command := live.failure_command(found, limit))
    ]
    if rows:
        note = "Run a command from where the profile was run."
        yield Section(f"Watch it fail{whose}", note=note, table=Table(["failure", "command"], rows))


def _of_a_policy(found: Findings, whose: str, terms: Terms) -> Iterator[Section]:
    every, views = failures(found), found.record.views
    if not every:
        return
    filmed = [
        n for n, each in enumerate(every, 1) if (v := views.get(each.key)) and (v.clip or v.problem)
    ]
    count = max([_FEWEST_CARDS, len(found.combinations), *filmed])
    yield Section(
        f"The failures{whose}",
        note="Run a command from where the profile was run. It plays that very episode, and waits "
        "in the dashboard just before the failure.",
        cards=[_card(found, each, terms) for each in every[:count]],
    )
    rows: list[list[Cell]] = [
        [each.title, evidence(found, each, terms), live.command_of(found, each.key)]
        for each in every[count:]
    ]
    if rows:
        note = f"{len(rows)} more. --clips {len(every)} films them all."
        yield Section(note=note, table=Table(["failure", "trials", "command"], rows))
    if found.record.training:
        yield Section(
            f"Train it away{whose}",
            ["This experiment draws doses for each episode, up to those at which it failed."],
            verbatim=f"env = sage_sim.make({found.record.training!r})",
        )


def _card(found: Findings, failure: Failure, terms: Terms) -> Card:
    view, text, clip = found.record.views.get(failure.key), evidence(found, failure, terms), b""
    if view and view.clip:
        with suppress(OSError):  # The profile may have been made elsewhere.
            clip = Path(view.clip).read_bytes()
    if view and view.problem:
        text += f" There is no clip: {view.problem}."
    number = f"{found.combinations.index(failure) + 1}. " if len(failure.point) > 1 else ""
    return Card(number + failure.title, text, live.command_of(found, failure.key), clip)
