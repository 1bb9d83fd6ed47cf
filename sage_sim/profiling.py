"""Make a profile, from its options to its page. The command and `sage_sim.profile` share this."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sage_core.errors import InputError, in_words
from sage_core.schema.experiment import Agent
from sage_core.setup import Setup
from sage_eval.batch import Batch
from sage_eval.profile import live, page
from sage_eval.profile.baseline import compare, counterpart
from sage_eval.profile.clean_world import load_world, own_policy
from sage_eval.profile.clips import ClipMaker, remove_clips
from sage_eval.profile.conditions import Choices, Conditions
from sage_eval.profile.findings import Findings
from sage_eval.profile.probes import TrialCounts
from sage_eval.profile.record import Profile
from sage_eval.profile.result import ProfileResult
from sage_eval.profile.running import Profiler, ProfileTally
from sage_eval.profile.threshold import read_threshold
from sage_eval.profile.training import TRAINING_FILE, write_training
from sage_eval.study.troubles import CLIPPING_HINT
from sage_sim import agent_arguments
from sage_sim.profile_output import ProgressPrinter

USUAL_CLIPS = 20
# Of a budget, the seconds that are kept for drawing the report, and the share for clips.
_TO_REPORT, _TO_FILM = 5.0, 0.15
_OF_A_SEARCH = ("task", "suite", "only", "budget", "ticks", "trials", "seed", "files")
_OTHER_SCALES = (
    "For {}, noise and the time of a push were scaled by other clean episodes than here, so those "
    "doses cannot be compared. To share the scales, run it with --beside."
)


@dataclass(frozen=True, kw_only=True)
class ProfileOptions:
    """As the command's flags. `policies` are agents' keys, to which the experiment's agent adds."""

    agents: Sequence[Agent] = ()
    policies: Sequence[Mapping[str, Any]] = ()
    task: Any = None
    suite: str | Path | None = None
    only: Sequence[str] = ()
    score: str | None = None
    threshold: Any = None
    combinations: int | None = None
    clips: int | None = None
    budget: float | None = None
    ticks: int | None = None
    trials: int | None = None
    seed: int = 0
    baseline: Path | None = None
    beside: Sequence[Path] = ()
    out: Path | None = None
    files: Sequence[str] = ()
    workers: int | None = None
    scheduler: str | None = None


def make_profile(
    options: ProfileOptions, say: Callable[[str], None], began: float
) -> ProfileResult:
    """`began` is when the budget started, on the monotonic clock."""
    earlier = [(folder, Profile.read(folder)) for folder in options.beside]
    conditions, profiler = _prepared(options)
    profile = profiler.profile if profiler else earlier.pop(0)[1]
    if options.score not in (None, profile.terms.score):
        cause = f"that profile is by {profile.terms.score}, not by {options.score}"
        raise InputError(f"{options.beside[0]}: {cause}")
    names = [agent.name for agent in profile.agents]
    out, others = options.out or _usual_folder(profile, options, profiler is None), [*earlier]
    if options.baseline:
        others.append((options.baseline, Profile.read(options.baseline)))
    for folder, other in others:
        if profiler and (folder.parent if folder.is_file() else folder).resolve() == out.resolve():
            raise InputError(f"{folder}: this profile would be overwritten. Give another --out.")
        profile.terms.check_same(other.terms, folder)
    before = {}
    if options.baseline:
        baseline = others[-1][1]
        if profiler is None and _scales_differ(profile, baseline):
            raise InputError(f"{options.baseline}: {_OTHER_SCALES.format('the baseline')}")
        before = {name: Findings(counterpart(baseline, name, options.baseline)) for name in names}

    if conditions and profiler:
        # Doses can be compared only on one scale.
        conditions.scales = next((each.scales for _, each in reversed(others) if each.scales), None)
        found, tally = _search(conditions, profiler, options, out, say, began)
    else:
        found, tally = [Findings(record) for record in profile.agents], None
        if unused := [f"--{name}" for name in _OF_A_SEARCH if getattr(options, name)]:
            say(f"With only --beside nothing runs, so this ignores {in_words(unused)}.")

    if any(each.trouble.refused_actions and each.record.learns for each in found):
        say(f"{CLIPPING_HINT} It goes in the suite, or in an experiment as --task.")
    compared = {each.name: compare(each, before[each.name]) for each in found if before}
    failed = any(each.worse for each in compared.values())
    failed |= profiler is not None and any(map(_fails_the_clean_task, found))
    remarks = [line for name, each in compared.items() for line in each.in_words(name)]
    for folder, other in earlier:
        for record in other.agents:
            if record.name in (each.name for each in found):
                record.name = f"{record.name} in {folder}"
            if _scales_differ(profile, other):
                record.notices.append(_OTHER_SCALES.format(record.name))
            found.append(Findings(record))
    report = page.write_report(profile, found, out, remarks)
    return ProfileResult(profile, found, report, failed, compared, tally)


def _scales_differ(one: Profile, other: Profile) -> bool:
    if one.scales is None or other.scales is None:
        return False
    return replace(one.scales, agent="") != replace(other.scales, agent="")


def _usual_folder(profile: Profile, options: ProfileOptions, only_compares: bool) -> Path:
    words = [*(agent.name for agent in profile.agents), profile.terms.task]
    if options.score and profile.terms.measure:
        words.append(profile.terms.measure)
    if only_compares:
        words.append("compared")
    return Path("profiles", agent_arguments.folder_name(*words))


def _prepared(options: ProfileOptions) -> tuple[Conditions, Profiler] | tuple[None, None]:
    """Nothing, if earlier profiles are only to be shown side by side."""
    world = None if options.task is None else load_world(options.task)
    agents = _agents(options, world[0] if world else None)
    if not agents:
        if not options.beside:
            raise InputError(
                "name an agent, as in: sage-sim profile my_agent.py:train. For a trained policy, "
                "give --policy, or as --task an experiment whose one agent has a policy or topics."
            )
        if (options.threshold, options.combinations, options.clips) != (None, None, None):
            raise InputError(
                "with only --beside nothing runs, so each profile stays as it was made"
            )
        return None, None
    suite = options.suite or ("deployment" if all(a.is_frozen for a in agents) else "standard")
    threshold = None if options.threshold is None else read_threshold(options.threshold)
    choices = Choices(
        world, options.ticks, options.only, options.files, options.score, threshold,
        options.combinations,
    )  # fmt: skip
    conditions = Conditions(suite, choices)
    if options.clips and conditions.suite.learning:
        raise InputError(
            f"clips are for a trained policy, and {conditions.suite.name} is for learners"
        )
    has_budget = options.budget is not None
    counts = TrialCounts.of(
        conditions.suite, options.trials, has_budget, options.seed, conditions.threshold
    )
    return conditions, Profiler(conditions, agents, counts)


def _agents(options: ProfileOptions, world: Setup | None) -> list[Agent]:
    own, agents = world and own_policy(world), list(options.agents)
    policies = options.policies or ([{}] if own and not agents else [])
    for given in policies:
        keys = own.plain() if own else {}
        if "policy" in given:
            # Another policy takes the same inputs, and has its own name and statistics.
            own_keys = {"name", "normalize", "params", "command", "topics"}
            keys = {key: keys[key] for key in keys.keys() - own_keys}
            keys["name"] = os.path.basename(given["policy"])[-100:].strip() or "policy"
        elif not own:
            raise InputError("--normalize and --chunks go with a policy")
        agents.append(Agent.parse(keys | dict(given)))
    return agent_arguments.named_apart(agents)


def _search(
    conditions: Conditions,
    profiler: Profiler,
    options: ProfileOptions,
    out: Path,
    say: Callable[[str], None],
    began: float,
) -> tuple[list[Findings], ProfileTally]:
    budget, profile, learning = options.budget, profiler.profile, conditions.suite.learning
    clips = 0 if learning else USUAL_CLIPS if options.clips is None else options.clips
    to_report = began + (math.inf if budget is None else budget - min(_TO_REPORT, budget / 10))
    to_film = to_report - (_TO_FILM * budget if budget and clips else 0)
    with Batch(out, options.workers, options.scheduler) as batch:
        say(f"Profiling into {out}. Ctrl-C stops early, and reports.")
        tally = profiler.run(batch, to_film, ProgressPrinter(profiler, batch, say))
        for notice in batch.notices():
            say(notice)
    found = [Findings(record) for record in profile.agents]
    live.write_experiments(conditions, found, out)
    if not learning:
        _write_trainings(conditions, found, out)
        if tally.ran:
            remove_clips(out)
        makers = {each.name: ClipMaker(conditions, each, profiler.job, out) for each in found}
        with suppress(KeyboardInterrupt):
            for each in found:
                if clips and each.record.views and tally.ending != "interrupted":
                    say(f"Filming the failures of {each.name}. Ctrl-C skips that.")
                    makers[each.name].film(clips, to_report)
    profile.write(out)
    return found, tally


def _write_trainings(conditions: Conditions, agents: list[Findings], out: Path) -> None:
    stems: set[str] = set()
    for found in agents:
        own = "" if len(agents) == 1 else f"{live.new_slug(found.name, stems)}-"
        path = out / f"{own}{TRAINING_FILE}"
        path.unlink(missing_ok=True)
        found.record.training = str(path) if write_training(conditions, found, path) else ""


def _fails_the_clean_task(found: Findings) -> bool:
    """A learner that never learns is a finding. A policy that never plays is a mistake."""
    verdict = found.margin.verdict
    return verdict == "crashed" or (verdict == "never learned" and not found.record.learns)
