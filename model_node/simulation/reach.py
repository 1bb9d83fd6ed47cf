"""Find the goals that nothing an agent does can influence."""

from collections.abc import Iterable, Iterator

from model_node.language.laws import Laws
from model_node.language.ordering import closure
from model_node.simulation.checked_setup import CheckedSetup


def unreachable_goals(checked: CheckedSetup) -> list[str]:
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
