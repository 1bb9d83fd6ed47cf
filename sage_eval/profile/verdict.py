"""Say what a policy's profile found: a verdict in three sentences, and the notes that follow it."""

from sage_core.errors import in_words
from sage_core.variable_names import title_of
from sage_eval.profile import sentences
from sage_eval.profile.findings import DimensionResult, Failure, Findings, with_its_trouble
from sage_eval.profile.margin import Margin, is_far_below
from sage_eval.profile.record import Profile, Sample, Terms
from sage_eval.profile.scales import DEVIATIONS, constant_sensors
from sage_eval.statistics import mean_estimate, rounded

_MOST_NAMED = 4
_HOW_TO_GO_ON = "--trials gives it more episodes, and --threshold another level to pass."


def opening(found: Findings, terms: Terms) -> list[str]:
    """What a page, and the terminal, begin with."""
    if found.record.learns:
        return sentences.summary(found, terms)
    margin, task = found.margin, terms.task
    if margin.verdict == "crashed":
        return [sentences.always_crashed(found, task), "Nothing was searched."]
    clean = _clean(found, terms)
    if margin.verdict == "learned":
        return [f"On the clean {task}, {found.name} {clean}.", _alone(found), _together(found)]
    if margin.verdict == "undecided":
        question = f"It is undecided whether {found.name} passes the clean {task}"
        so_far = f": it {clean}" if margin.clean.n else ""
        return [f"{question}{so_far}.", "Nothing was searched.", _HOW_TO_GO_ON]
    searched = "Nothing was searched."
    if margin.basis == "margin" and not _shortfall(found):
        searched = "That is hardly better than random, so nothing was searched."
    return [f"{found.name} fails the clean {task}: it {clean}.", searched]


def notes(found: Findings, profile: Profile) -> list[str]:
    """What must be known to read the opening rightly."""
    record, said = found.record, list(found.record.notices)
    if not record.learns:
        if found.margin.verdict == "learned":
            said.append(f"Broken means that {criterion_in_words(found.margin, profile.terms)}.")
        is_poor = found.margin.verdict == "never learned" or _shortfall(found)
        if is_poor and record.causes:
            said += [
                "Likely causes:" if len(record.causes) > 1 else "A likely cause:",
                *record.causes,
            ]
        elif is_poor and not record.notices:
            said.append("No cause can be seen. Was it trained on this very task?")
        if found.margin.verdict == "never learned":
            said.append("To profile it all the same, give a --threshold that it passes.")
        said += sentences.caveats(found)
    uses_ranges = any(each.uses_ranges for each in record.dimensions.values())
    if (
        uses_ranges
        and profile.scales
        and profile.scales.ranges
        and found.margin.verdict == "learned"
    ):
        scales = profile.scales
        names = dict.fromkeys(title_of(name) for name in scales.ranges)
        said.append(
            f"There is no range for {in_words(names, 6, 'or')}, so noise there is scaled by the "
            f"spread in the clean episodes of {scales.agent}: 100% is {DEVIATIONS} standard "
            "deviations."
        )
        if constant := constant_sensors(scales):
            said.append(f"{in_words(constant, 6)} never varied, and so got no noise.")
    return said


def criterion_in_words(margin: Margin, terms: Terms) -> str:
    level = margin.floor + margin.criterion.threshold * margin.lead
    side = "or less" if margin.lead > 0 else "or more"
    if margin.basis == "rate" and terms.score == "success":
        return f"it succeeds in {level:.0%} of episodes {side}"
    mean = f"its mean {terms.score} is {rounded(level)} {side}"
    if margin.basis != "margin":
        return mean
    return f"{mean}, which keeps {margin.criterion.threshold:.0%} of its margin over random"


def score_in_words(margin: Margin, samples: list[Sample], terms: Terms) -> str:
    """As in "succeeds in 0 of 8 episodes"."""
    scores = [sample.score for sample in samples if sample.score is not None]
    if not scores:
        return f"crashes, or the physics blows up, in all {len(samples)} episodes"
    if margin.basis == "rate":
        verb = "succeeds" if terms.score == "success" else f"has {terms.score}"
        return f"{verb} in {sum(scores):g} of {len(samples)} episodes"
    mean = rounded(mean_estimate(scores).value)
    return f"has a mean {terms.score} of {mean} over {len(scores)} episodes"


def evidence(found: Findings, failure: Failure, terms: Terms) -> str:
    """A sentence on the trials behind a failure."""
    limits = [found.limits[name] for name in failure.point]
    score = score_in_words(limits[0].margin, failure.samples, terms)
    score = with_its_trouble(score, failure.samples)
    if len(limits) > 1:
        return f"On fresh seeds it {score}. Alone, it holds {in_words(map(_held, limits))}."
    (limit,) = limits
    held = "" if limit.held is None else f" It holds at {limit.label(limit.held)}."
    return f"It {score}.{held}"


def _held(limit: DimensionResult) -> str:
    assert limit.bracket
    return f"with {limit.at(limit.bracket.held)}"


def _clean(found: Findings, terms: Terms) -> str:
    margin, reference = found.margin, found.record.references[""]
    text = score_in_words(margin, reference.clean, terms)
    if margin.basis == "margin" and margin.random.n:
        text += f", against the random agent's {rounded(margin.random.value)}{_shortfall(found)}"
    elif margin.verdict != "learned":
        text += f", and the threshold is {reference.threshold}"
    return with_its_trouble(text, reference.clean)


def _shortfall(found: Findings) -> str:
    known, margin = found.record.references[""].known, found.margin
    if known is None or not is_far_below(known, margin.clean, margin.random):
        return ""
    return f", and far below {known.words.replace('{}', rounded(known.value))}"


def _alone(found: Findings) -> str:
    count, breaking = len(found.limits), sentences.weakest_first(found)
    if not count:
        return "No stress of the suite applies to this task."
    if not breaking:
        if open_count := sum(each.verdict != "never broke" for each in found.limits.values()):
            return (
                f"No stress alone is known to break it, and {open_count} of {count} are undecided."
            )
        return f"No stress alone breaks it, of {count} tried up to their harshest doses."
    losses = [each for each in breaking if each.is_on_or_off]
    graded = sorted((e for e in breaking if not e.is_on_or_off), key=lambda e: bool(e.curve.kind))
    named = [*graded[: _MOST_NAMED - 1], *losses[:1], *graded[_MOST_NAMED - 1 :], *losses[1:]]
    doses = in_words(each.at(each.bracket.broken) for each in named[:_MOST_NAMED] if each.bracket)
    how = ", such as" if len(breaking) > _MOST_NAMED else ":"
    verb = "breaks" if len(breaking) == 1 else "break"
    return f"One at a time, {len(breaking)} of {count} stresses {verb} it{how} {doses}."


def _together(found: Findings) -> str:
    search, combinations = found.record.combinations, found.combinations
    if search is None:
        return "Stresses were not tried together."
    if combinations:
        count = f"{'at least ' * (search.ending != 'every pair')}{len(combinations)}"
        which = (
            f"{count} combinations, such as" if len(combinations) > 1 else f"{count} combination:"
        )
        return f"Doses that hold alone break it in {which} {combinations[0].title}."
    if search.ending == "unfinished" and not search.samples:
        return "Stresses have not yet been tried together."
    episodes = f"{len(search.samples):,} episodes"
    if search.ending == "every pair" and search.stresses > 1:
        return f"No combination of the {search.stresses} stresses was found to fail, in {episodes}."
    if search.ending == "every pair":
        return "Fewer than two stresses are known to hold alone, so none were combined."
    return (
        f"Combinations are undecided: none was found in {episodes}, and the search is unfinished."
    )
