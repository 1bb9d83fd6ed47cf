"""Find out whether a change reaches an outside environment, by running that with and without it."""

import math
from collections.abc import Generator, Mapping
from contextlib import closing
from itertools import islice
from random import Random
from typing import Any, NamedTuple

from model_node.simulation.checked_setup import CheckedSetup
from sage_core.errors import InputError, RunError, in_words
from sage_core.packing import pack
from sage_core.schema.entry import Entry

_TICKS, _TICKS_FOR_SENSES = 500, 200
_SAME = f"{_TICKS} ticks of random play went the same with and without it"
_LAW_KEYS = {"parameter", "init", "next", "value", "timer"}


def why_engine_ignores(checked: CheckedSetup, entry: Entry) -> str | None:
    """Why a change to what the first task's engine is given does nothing, if so."""
    if checked.probed is None:
        return None
    if _blurs_choices(checked, entry):
        alone = Entry.parse({entry.kind: entry.plain()[entry.kind]})
        return None if _has_effect(checked, alone, str(alone.plain())) else _SAME
    if entry.kind not in ("set", "define"):
        return None
    laws, ignored = checked.laws, []
    for name, value in getattr(entry, entry.kind).items():
        if (verdict := _verdict(checked, name, value, entry)) is not None:
            if verdict:
                return verdict
            continue
        law = laws.variables.get(name)
        if law is None or name not in laws.engine_reads:
            continue
        if entry.set is not None and (law.kind != "parameter" or value == law.constant):
            continue
        if entry.define is not None and not value.model_fields_set & _LAW_KEYS:
            continue
        if not _has_effect(checked, Entry.parse({entry.kind: {name: value}}), name):
            ignored.append(name)
    if not ignored:
        return None
    return f"{_SAME} ({in_words(ignored)})"


def _verdict(checked: CheckedSetup, name: str, value: Any, entry: Entry | None) -> str | None:
    """What the engine itself says of a change, without a trial. A law or a draw may be anything."""
    engine, variables = checked.first_engine, checked.laws.variables
    assert engine
    scalars = [each for each in checked.laws.existing([name]) if each in engine.parameters]
    if not scalars:
        return None
    entries = [*checked.experiment.schedule, *([entry] if entry else [])]
    varied = {name for each in entries for name in each.set or each.define or ()}
    for own, built in engine.parameters.items():
        if own in variables and variables[own].constant != built:
            varied.add(own)
    return engine.judge_change(scalars[0], value if isinstance(value, float) else math.inf, varied)


def _blurs_choices(checked: CheckedSetup, entry: Entry) -> bool:
    """An engine may round a noisy action back to the choice that it was."""
    noise = entry.noise
    if noise and not (noise.std and noise.std.amount) and not noise.mean.amount:
        return False
    body = noise or entry.discretize
    on_choices = all(law.choices for law in checked.laws.manipulables)
    return body is not None and body.channel == "action" and on_choices


def ignored_parameters(checked: CheckedSetup) -> list[str]:
    """Warnings for the values that the task, or a variant of it, gives its engine in vain."""
    variables = checked.laws.variables
    given = [
        (name, built)
        for name, built in (checked.probed or {}).items()
        if name in variables and variables[name].kind == "parameter"
        if variables[name].constant != built
    ]
    as_built = len(given)
    if phases := checked.experiment.phases:
        given += [pair for variant in (*phases.train, *phases.test) for pair in variant.items()]
    found = {}
    for number, (name, value) in enumerate(given):
        asked = variables[name].constant if number < as_built else value
        reason = None if checked.probed is None else _verdict(checked, name, asked, None)
        if reason is None:
            reason = why_engine_ignores(checked, Entry.parse({"set": {name: value}}))
        if reason:
            found[name] = f"changing {name} has no effect: {reason}"
    return list(found.values())


def moves_senses(checked: CheckedSetup, values: Mapping[str, Any]) -> bool:
    """Whether to set these changes what an agent senses, and not only its reward or its ending.

    The engine says so if it can. Else random play shows it, where that can be run.
    """
    entry = Entry.parse({"set": values})
    if checked.first_engine and not any(isinstance(value, list) for value in values.values()):
        verdicts = [_verdict(checked, name, value, entry) for name, value in values.items()]
        if None not in verdicts:
            return "" in verdicts
    if checked.has_engines and checked.probed is None:
        return True
    with closing(_play(checked, None)) as without, closing(_play(checked, entry)) as changed:
        try:
            for usual, other in islice(zip(without, changed, strict=True), _TICKS_FOR_SENSES):
                if usual.senses != other.senses or usual.ended != other.ended:
                    return usual.senses != other.senses
        except (InputError, RunError):
            return True
    return False


def _has_effect(checked: CheckedSetup, entry: Entry, name: str) -> bool:
    """A name that has had one is not tried again, so that a slider costs one trial in all."""
    known, whole = checked.effects, entry.model_dump_json(exclude_unset=True)
    if known.get(f"{entry.kind} {name}"):
        return True
    if whole not in known:
        with closing(_play(checked, None)) as without, closing(_play(checked, entry)) as changed:
            try:
                known[whole] = any(a != b for a, b in zip(without, changed, strict=True))
            except (InputError, RunError):
                return True  # The run itself will say what is wrong.
        known[f"{entry.kind} {name}"] = known[whole]
    return known[whole]


class _Noticed(NamedTuple):
    ended: int
    senses: list[Any]
    rest: list[Any]


def _play(checked: CheckedSetup, entry: Entry | None) -> Generator[_Noticed, None, None]:
    """All that an agent could notice, tick by tick."""
    with closing(checked.new_engines()) as engines:
        engines.start()
        world, random = checked.new_world(engines.by_task, 0), Random(0)
        seats = world.seats
        if entry:
            intervention = checked.intervention(entry)
            intervention.prepare(world)
            world.apply([intervention])
            intervention.advance(world, 1.0)
        ended = 1
        for _ in range(_TICKS):
            if ended:
                world.begin(world.episode + 1, {})
                world.sense()
            for place, law in enumerate(world.laws.manipulables):
                assert law.manipulable
                choices, span = law.choices, law.manipulable.span
                world.held[place] = random.choice(choices) if choices else random.uniform(*span)
            ended = world.tick()
            images = [image.tobytes() for image in world.images.values() if image is not None]
            rest: list[Any] = [seat.reward for seat in seats]
            if world.engine and (own := world.engine.native):
                rest.append(pack([own.observation, own.info], or_text=True))
            yield _Noticed(ended, [images, [seat.sensed for seat in seats]], rest)
