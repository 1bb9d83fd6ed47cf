"""Try entries on the laws alone, so that a bad one is refused before it can touch the world."""

from model_node.interventions.base import Intervention
from model_node.language.cache import LawsCache
from model_node.language.laws import Laws
from model_node.world.slots import Slots
from sage_core.errors import ConfigError, suggestion, under
from sage_core.expressions.checker import Scope, check
from sage_core.expressions.tree import Node


def condition_tree(formula: float | str, laws: Laws) -> Node:
    return check(formula, Scope(laws.task.name, laws.groups, history=True))


class DryRun:
    """A check of entries against the laws, which touches no world.

    An entry passes if it suits the laws as they are, or as any admitted entry would leave them.

    Admitting an entry keeps slots for the variables that it makes appear.
    """

    def __init__(
        self,
        laws: Laws,
        slots: list[Slots],
        agents: list[str],
        names: set[str],
        cache: LawsCache,
    ) -> None:
        self.versions = [laws]
        self._slots, self._agents, self._names, self._cache = slots, agents, names, cache

    def admit(self, intervention: Intervention, timing: bool = True) -> None:
        entry = intervention.entry
        for agent in entry.agents or ():
            if agent not in self._agents:
                hint = suggestion(agent, self._agents, "The agents are")
                raise ConfigError(f'there is no agent "{agent}"', ("agents",), agent, hint)
        if entry.undo is not None and entry.undo not in self._names:
            hint = suggestion(entry.undo, sorted(self._names), "The named entries are")
            raise ConfigError(f'no entry is named "{entry.undo}"', ("undo",), hint=hint)
        problems = []
        for laws in reversed(self.versions):
            try:
                return self._try(intervention, laws, timing)
            except ConfigError as problem:
                problems.append(problem)
        raise problems[0]

    def _try(self, intervention: Intervention, before: Laws, timing: bool) -> None:
        entry, laws = intervention.entry, before
        slots = [each.copy() for each in self._slots]
        teachers = before.seated.teachers
        reached = [n for n, a in enumerate(self._agents) if intervention.reaches(a, n in teachers)]
        with under(entry.kind):
            if intervention.rewrites_laws:
                laws = _amended(intervention, before, self._cache)
                _check_engine_shapes(before, laws)
                for seat, own in enumerate(slots):
                    own.keep_for(laws, laws.senses(seat), laws.actuators(seat))
            for seat in reached:
                slots[seat].keep_for(laws, intervention.reveals(laws), [])
            intervention.check(laws, [slots[seat] for seat in reached])
        if timing and entry.when is not None:
            with under("when"):
                condition_tree(entry.when, before)
        if timing and entry.until and entry.until.when is not None:
            with under("until", "when"):
                condition_tree(entry.until.when, laws)
        for own, grown in zip(self._slots, slots, strict=True):
            own.sensors, own.actuators, own.images = grown.sensors, grown.actuators, grown.images
        if laws is not before:
            self.versions.append(laws)


def _check_engine_shapes(before: Laws, after: Laws) -> None:
    seated = after.seated
    if seated.key != before.seated.key:
        return
    for name in (*seated.engine_reads, *seated.engine_writes):
        if before.groups.get(name) != after.groups.get(name):
            raise ConfigError(
                f'the task\'s engine fixes the size of "{name}"', (name,), on_key=True
            )


def _amended(intervention: Intervention, laws: Laws, cache: LawsCache) -> Laws:
    seated = intervention.amend(laws.seated)
    try:
        return cache.of(seated)
    except ConfigError as problem:
        entry, path = intervention.entry, problem.path
        if entry.remove and problem.token in entry.remove:
            user = f'"{path[1]}"' if path[:1] == ("variables",) else "the task"
            cause = f'"{problem.token}" cannot be removed, because {user} still reads it'
            raise ConfigError(cause, token=problem.token) from None
        problem.path = path[1:] if path[:1] == ("variables",) else path
        raise
