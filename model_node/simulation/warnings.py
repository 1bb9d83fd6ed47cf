"""What is valid in an experiment, but cannot do what its author meant.

An entry gets a warning that it "has no effect" if it:

- changes nothing in the world as that is, such as `hide` of what is hidden, noise on a locked
  actuator, or `set` of what nothing reads;
- does only a part, such as relative noise on a sense with no range, or choices that the action
  space lacks;
- never fires, because its `at` lies past the stop or its `when` never holds; or
- does not reach a Gymnasium environment: 500 ticks of random play go the same with and without a
  `set`, a `define`, or noise on discrete actions. This test can miss a rare effect, and cannot tell
  a partial one.

A dose of nothing, such as `std: 0`, is taken as meant. `check` gives the warnings that it can.
Under `make` they are Python warnings.
"""

import math
from collections.abc import Iterable, Iterator

from model_node.engines.interface import NativeEngine
from model_node.language.laws import Laws
from model_node.language.ordering import closure
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.engine_probe import ignored_parameters, why_engine_ignores
from sage_core.expressions.tree import constant
from sage_core.phrases import describe


def all_warnings(checked: CheckedSetup) -> list[str]:
    """Those that show without a run."""
    return [*_unreachable_goals(checked), *task_warnings(checked), *_schedule_warnings(checked)]


def task_warnings(checked: CheckedSetup) -> list[str]:
    """Found once, since every seeded reset asks."""
    if checked.task_warnings is None:
        checked.task_warnings = _task_warnings(checked)
    return checked.task_warnings


def info_warnings(laws: Laws, engine: NativeEngine, sensed: set[str], is_scored: bool) -> list[str]:
    """At a run's end: where a variable for an `info` key or an attribute has misled.

    Unless the run `is_scored`, nobody sees its measures.
    """
    measured = {name for name in laws.variables if name.startswith("_measure_")}
    trees = [law.rule for n, law in laws.variables.items() if is_scored or n not in measured]
    read = {
        name for tree in (*trees, *laws.rewards, laws.terminate) if tree for name in tree.reads()
    }
    unseen = sorted(engine.never_given & (read | sensed))
    found = [f"{name} was 0 throughout: the environment's info never had it" for name in unseen]
    found += [
        f"{name} was taken for a constant, but the environment changed it. Give it in info"
        for name in sorted(engine.moved_parameters & (read | sensed))
    ]
    if not is_scored:
        return found
    for title, measure in laws.task.measures.items():
        rule = laws.variables[f"_measure_{title}"].rule
        held = sorted(engine.sometimes_missing.intersection(rule.reads() if rule else ()))
        if held and measure.reduction in ("sum", "mean"):
            found.append(
                f"the measure {title} counts {held[0]} again on each tick whose info lacks it. "
                "Have the environment give it on every step"
            )
    return found


def _task_warnings(checked: CheckedSetup) -> list[str]:
    overwritten = [
        f"the law of {name} has no effect: an agent sets it every tick"
        for task in checked.setup.tasks.values()
        for name, variable in task.spec.variables.items()
        if variable.law_is_overwritten and not variable.observable
    ]
    return [
        *overwritten,
        *_overwritten_by_engine(checked.laws),
        *checked.not_carried,
        *_fixed_variants(checked),
        *ignored_parameters(checked),
    ]


def _overwritten_by_engine(laws: Laws) -> Iterator[str]:
    for title, variable in laws.task.variables.items():
        for key in ("init", "manipulable", "period"):
            if variable.image and getattr(variable, key) is not None:
                yield f"the {key} of {title} has no effect: the task's engine draws it"
        scalars = laws.groups[title]
        # An init of zeros only gives a vector its size.
        has_init = any(laws.variables[name].init != constant(0) for name in scalars)
        if (has_init or variable.manipulable) and not laws.engine_owned.isdisjoint(scalars):
            key = "manipulable" if variable.manipulable else "init"
            yield f"the {key} of {title} has no effect: only the task's engine can move it"


def _fixed_variants(checked: CheckedSetup) -> list[str]:
    phases, schedule = checked.experiment.phases, checked.experiment.schedule
    if phases is None:
        return []
    varied = {name for variant in (*phases.train, *phases.test) for name in variant}
    lasting = [e for e in schedule if not (e.until or e.duration or e.in_each_episode)]
    fixed = {name for entry in lasting for name in entry.set or entry.define or ()}
    return [
        f"varying {name} in the phases has no effect once the schedule has set it"
        for name in sorted(varied & fixed)
    ]


def _schedule_warnings(checked: CheckedSetup) -> Iterator[str]:
    stop = checked.experiment.stop
    limits = {"episode": stop.episodes, "tick": stop.ticks, "time": stop.seconds}
    longest = max(laws.task.max_steps or math.inf for laws in checked.versions)
    lengths = {"episode_tick": longest, "episode_time": (longest - 1 + 1e-6) * checked.dt}
    for entry in checked.experiment.schedule:
        if entry.at and entry.at.amount >= lengths.get(entry.at.unit, math.inf):
            yield f"{describe(entry)} has no effect: no episode lasts so long"
        elif entry.at and entry.at.amount >= (limits.get(entry.at.unit) or math.inf):
            yield f"{describe(entry)} has no effect: the run stops before it fires"
        elif reason := why_engine_ignores(checked, entry):
            yield f"{describe(entry)} has no effect: {reason}"


def _unreachable_goals(checked: CheckedSetup) -> list[str]:
    """One warning for each goal, of the task or the schedule, that no manipulable ever reaches."""
    reached: dict[tuple[object, ...], bool] = {}
    for laws in checked.versions:
        for goal, within_reach in _goals(laws):
            reached[goal] = reached.get(goal, False) or within_reach
    titles = dict.fromkeys(str(goal[0]) for goal in reached if not reached[goal])
    return [f"no manipulable can reach {title}" for title in titles]


def _goals(laws: Laws) -> Iterator[tuple[tuple[object, ...], bool]]:
    reads = {name: law.rule.reads() for name, law in laws.variables.items() if law.rule}
    reads |= dict.fromkeys(laws.engine_writes, laws.engine_reads)
    actuators = {law.name for law in laws.manipulables}

    def reachable(names: Iterable[str]) -> bool:
        return not actuators.isdisjoint(closure(names, reads))

    for title, variable in laws.goals.items():
        yield (f'the goal "{title}"',), reachable([variable])
    for seat, reward in enumerate(laws.rewards):
        if seat not in laws.seated.teachers:
            read = [name for name in reward.reads() if name in laws.variables]
            # A constant reward is earned by lasting, so it is the ending that must be in reach.
            within_reach = reachable(read or laws.terminate.reads())
            formula = laws.seated.parts[seat].reward or laws.task.reward
            shown = f"{formula:g}" if isinstance(formula, float) else " ".join(formula.split())
            yield (f"the reward, {shown}", laws.task.terminate), within_reach
