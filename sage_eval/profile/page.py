"""profile.html: the sentences and the picture, and then all that is behind them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from sage_core.errors import in_words
from sage_eval.pages.page import PageImage, Section, write_page
from sage_eval.pages.table import Cell, Table
from sage_eval.pages.trouble_column import with_trouble_column
from sage_eval.profile import figures, live, policy_figure
from sage_eval.profile.failure_sections import failure_sections
from sage_eval.profile.findings import (
    LEANING,
    ChangeResult,
    DimensionResult,
    Findings,
    trouble_beside,
    trouble_of_score,
)
from sage_eval.profile.record import Profile, Sample, Terms
from sage_eval.profile.sentences import crash_in_words, result
from sage_eval.profile.verdict import notes, opening
from sage_eval.statistics import MedianWait, mean_estimate, rounded

PAGE_FILE = "profile.html"
OVERVIEW = "profile"
_OF_A_POLICY = {"learned": "passes", "never learned": "fails"}


def write_report(
    profile: Profile, agents: Sequence[Findings], folder: Path, against_baseline: Sequence[str] = ()
) -> Path:
    terms, learn = profile.terms, agents[0].record.learns
    sections = [
        Section(paragraphs=[" ".join(opening(each, terms)) for each in agents], lead=not learn)
    ]
    said = [
        " ".join(filter(None, [each.name + ":" if len(agents) > 1 else "", *lines]))
        for each in agents
        if (lines := notes(each, profile))
    ]
    if has_picture(agents):
        draw = figures.overview if learn else policy_figure.overview
        overview = PageImage.drawn(OVERVIEW, "Where each agent breaks", lambda: draw(agents))
        sections.append(Section(picture=overview))
    else:
        (folder / f"{OVERVIEW}.png").unlink(missing_ok=True)
    sections.append(Section(paragraphs=said, note=_terms(profile, agents)))
    if against_baseline:
        sections.append(Section("Against the baseline", against_baseline))
    sections += failure_sections(agents, terms)
    sections += [*_crashes(agents), *_dimensions(agents, terms), *_changes(agents)]
    sections.append(_clean(agents, terms.score))
    if profile.skipped:
        by_reason: dict[str, list[str]] = {}
        for name, reason in profile.skipped.items():
            by_reason.setdefault(reason, []).append(name)
        table = Table(["part", "why"], [[", ".join(n), why] for why, n in by_reason.items()])
        sections.append(Section(f"What does not apply to {terms.task}", table=table, labels=2))
    sections += _points(agents) if learn else []
    versions = ", ".join(f"{name} {version}" for name, version in profile.versions.items())
    sections.append(Section("Versions", note=f"{versions}. Every trial is in profile.json."))
    names = in_words((each.name for each in agents), 6)
    title = f"Where {names} break{'s' * (len(agents) == 1)}"
    return write_page(folder / PAGE_FILE, title, sections)


def has_picture(agents: Sequence[Findings]) -> bool:
    """A policy that failed the clean task has none, since nothing was searched."""
    tried = (limit.curve.samples for each in agents for limit in each.limits.values())
    return agents[0].record.learns or any(tried)


def _terms(profile: Profile, agents: Sequence[Findings]) -> str:
    terms, trials = profile.terms, sum(len(each.record.samples) for each in agents)
    trial = f"A trial is one episode, of at most {terms.ticks:,} ticks."
    if agents[0].record.learns:
        trial = f"Under a dose, the agent learns from scratch for {terms.ticks:,} ticks "
        trial += "and is scored on the last third."
    return (
        f"Suite {terms.suite}, edition {terms.edition} ({terms.suite_digest}), on {terms.task}: "
        f"{trials:,} trials, not counting the random agent's. {trial} All intervals are 95%."
    )


def _dimensions(agents: Sequence[Findings], terms: Terms) -> Iterator[Section]:
    dt = terms.dt
    names = dict.fromkeys(name for each in agents for name in each.limits)
    if not names or not has_picture(agents):
        return
    rows: list[list[Cell]] = [
        [name, *(_limit(a.limits[name]) if name in a.limits else "not tried" for a in agents)]
        for name in names
    ]
    table, curves = Table(["breaking point", *(each.name for each in agents)], rows), None
    if shown := figures.graded_names(agents):
        draw = partial(figures.dose_responses, agents, shown)
        curves = PageImage.drawn("curves", "The score by dose", draw)
    yield Section(
        "Dose and response",
        picture=curves,
        note="A dot is a trial, and a cross one that crashed, which counts as keeping nothing. "
        "The line is the nearest curve that never rises, and the bar beneath is the interval.",
        table=table,
    )
    paces = [
        f"{each.name} {rounded(each.decision_seconds / dt)}"
        for each in agents
        if math.isfinite(each.decision_seconds)
    ]
    if paces:
        note = f"A tick is {dt * 1000:g} ms. The ticks that one decision really took here, counting"
        yield Section(note=f"{note} the simulator's time: {in_words(paces)}.")


def _limit(limit: DimensionResult) -> str:
    return "; ".join(filter(None, [result(limit), trouble_beside(limit.curve.samples)]))


def _with_trouble(table: Table, trials: Sequence[list[Sample]]) -> Table:
    return with_trouble_column(table, [trouble_of_score(each) for each in trials])


def _changes(agents: Sequence[Findings]) -> Iterator[Section]:
    sensors: list[list[Cell]] = [
        [name, each.name, change.as_sensor, _defined(change), change.drop]
        for name, each, change in _by_name(agents, "sensors")
    ]
    if sensors:
        yield Section(
            "Sensors leaned on",
            note="The agent learns with every sensor, and then one reads 0. The drop is the share "
            f"of its margin that the next 10 episodes lose. Above {LEANING:g}, it leans on it.",
            table=_with_trouble(
                Table(["sensor", "agent", "verdict", "trials", "drop"], sensors),
                [change.samples for _, _, change in _by_name(agents, "sensors")],
            ),
            labels=4,
        )
    novelties = list(_by_name(agents, "novelties"))
    if novelties:
        columns = ["novelty", "agent", "verdict", "trials", "drop", "recovery, episodes"]
        columns += ["recovery, ticks", "relearning ratio", "final level", "rise", "retention"]
        yield Section(
            "Novelties",
            note="The agent learns undisturbed, has as long again with the novelty, and then a "
            "while without it. Levels put the random agent at 0, and the plateau before the change "
            "at 1. Recovery is the median wait until the level is back at 0.9, and stays there.",
            table=_with_trouble(
                Table(columns, [[n, each.name, *_measures(r)] for n, each, r in novelties]),
                [change.samples for _, _, change in novelties],
            ),
            labels=4,
        )
    detections = [
        [name, each.name, *_detection(r)] for name, each, r in novelties if _reports(each)
    ]
    if detections:
        columns = ["novelty", "agent", "detected", "delay, ticks", "false alarms a trial"]
        yield Section("Detection", table=Table(columns, detections), labels=3)


def _by_name(agents: Sequence[Findings], part: str) -> Iterator[tuple[str, Findings, ChangeResult]]:
    for name in dict.fromkeys(name for each in agents for name in getattr(each, part)):
        for each in agents:
            if (change := getattr(each, part).get(name)) and change.samples:
                yield name, each, change


def _defined(change: ChangeResult) -> str:
    reasons = Counter(s.undefined or "it crashed" for s in change.samples if not s.response)
    left_out = "".join(f"; {count} more where {why}" for why, count in reasons.items())
    return f"{len(change.responses)}{left_out}"


def _measures(change: ChangeResult) -> list[Cell]:
    runs = change.responses
    episodes, ticks = (min((getattr(r, u) for r in runs), default=0) for u in ("episodes", "ticks"))
    return [
        *(change.as_novelty, _defined(change), change.drop),
        MedianWait.of(change.recoveries, f"not within {episodes:,}"),
        MedianWait.of(change.recovery_ticks, f"not within {ticks:,}"),
        MedianWait.of(change.relearning_ratios, "not recovered"),
        *(change.final_level, change.rise, change.retention),
    ]


def _reports(agent: Findings) -> bool:
    return any(sample.reports for each in agent.novelties.values() for sample in each.samples)


def _detection(change: ChangeResult) -> list[Cell]:
    reports = [sample.reports for sample in change.samples if sample.error is None]
    delays = [math.inf if not r or r.delay_ticks is None else r.delay_ticks for r in reports]
    return [
        f"{sum(map(math.isfinite, delays))} of {len(delays)}",
        MedianWait.of(delays, "not detected"),
        mean_estimate([each.false_alarms if each else 0 for each in reports]).value,
    ]


def _clean(agents: Sequence[Findings], score: str) -> Section:
    parts = [
        (each, key, trials) for each in agents for key, trials in each.record.references.items()
    ]
    parts.sort(key=lambda part: part[2].task)
    rows: list[list[Cell]] = []
    for each, key, trials in parts:
        margin = each.margins[key]
        own = margin.clean if margin.clean.n else "none"
        words = {} if each.record.learns else _OF_A_POLICY
        verdict = words.get(margin.verdict, margin.verdict)
        rows.append([trials.task, each.name, verdict, len(trials.clean), own, margin.random])
    columns = ["task", "agent", "verdict", "trials", f"mean {score}", "the random agent's"]
    table = _with_trouble(Table(columns, rows), [trials.clean for _, _, trials in parts])
    return Section("The clean task", table=table, labels=3)


def _crashes(agents: Sequence[Findings]) -> Iterator[Section]:
    crashes = [(each, crash) for each in agents for crash in each.crashes]
    if crashes:
        yield Section("Crashes")
    for each, crash in crashes:
        command = live.crash_command(each, crash)
        yield Section(
            f"{each.name}: {crash_in_words(each, crash)}",
            verbatim=f"{command}\n\n{crash.first.log or crash.first.error}".strip(),
            folded=True,
        )


def _points(agents: Sequence[Findings]) -> Iterator[Section]:
    yield Section(
        "Every point",
        note="Each command shows the median trial of a point live; run it from where the profile "
        "was run. Without its flags, it repeats that trial exactly, at full speed.",
    )
    for each in agents:
        rows: list[list[Cell]] = []
        trials: list[list[Sample]] = []
        for name, limit in each.limits.items():
            shares = limit.margin.shares(limit.curve.samples) if limit.bracket else {}
            for rung, kept in sorted(shares.items()):
                dose, command = limit.curve.doses[rung], live.command(each, "dimension", name, rung)
                rows.append(
                    [name, limit.label(dose), len(kept), f"{sum(kept) / len(kept):.0%}", command]
                )
                trials.append([s for s in limit.curve.samples if s.rung == rung])
        for section, part in (("novelty", each.novelties), ("sensor", each.sensors)):
            for name, change in part.items():
                kept_text = f"{1 - change.drop.value:.0%}" if change.responses else ""
                if command := live.command(each, section, name):
                    rows.append([section, name, len(change.samples), kept_text, command])
                    trials.append(change.samples)
        table = _with_trouble(
            Table(["condition", "dose", "trials", "kept", "command"], rows), trials
        )
        yield Section(f"{each.name}: {len(rows)} points", table=table, labels=2, folded=True)
