"""Run the schedule on one model world, to see which channels each episode has."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from model_node.env import local_clock
from model_node.interventions.base import Intervention
from model_node.interventions.settings import settable
from model_node.simulation.action_queue import ActionTiming
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.conditions import Now
from model_node.simulation.scheduler import Scheduler
from model_node.world.seat import RewardDelay
from model_node.world.slots import as_actuator
from model_node.world.stages import Stage
from model_node.world.world import NEVER
from sage_core.agent_messages import OBSERVATION_AGE
from sage_core.entry_draws import EntryDraws
from sage_core.schema.entry import Entry, Moment
from sage_core.schema.quantities import Period

# What a kernel follows exactly. A key that is added to entries goes to `sync` until it is listed.
_KNOWN_KEYS = (
    *("name", "at", "until", "announce", "agents", "undo", "set", "feedback"),
    *("noise", "discretize", "delay", "invert", "remap", "hide", "reveal", "lock"),
    *("drop", "actuator", "unlock", "define", "remove", "goal", "task"),
)
_KNOWN_OPTIONS = {
    "noise": ("channel", "variables", "kind", "std", "mean", "probability", "correlation"),
    "discretize": ("channel", "variables", "bins"),
    "delay": ("channel", "variables", "ticks", "time", "jitter", "ordered"),
    "drop": ("channel", "variables", "probability", "burst"),
    "actuator": ("variables", "gain", "lag", "limit", "deadband"),
    "feedback": ("mode", "delay"),
}
_KNOWN_EXPERIMENT_KEYS = (
    *("version", "description", "task", "seed", "clock", "agents", "stop", "schedule"),
    *("spare_slots", "energy", "timeout", "record", "record_markers", "metrics", "clip_actions"),
    *("record_frames", "record_internals"),
)


class NotCompilable(Exception):
    """Why the worlds must be stepped one by one."""


@dataclass(frozen=True)
class Span:
    """The channels and pinned parameters from episode `first` until before `end`.

    Their numbers may be `Drawn`, and `draws` has the names of those.
    """

    first: int
    end: int
    action: tuple[Stage, ...]
    dynamics: tuple[Stage, ...]
    observation: tuple[Stage, ...]
    reward: tuple[Stage, ...]
    reward_delays: tuple[RewardDelay, ...]
    visible: frozenset[str]
    pins: dict[str, float]
    draws: frozenset[str]


@dataclass(frozen=True)
class Window:
    """Parameters that have these `values` from `start` of every episode, for `length` if given."""

    start: Period
    length: Period | None
    values: dict[str, float]


class ScheduleSpans:
    """A schedule as `spans` of episodes and `windows` within each, under one set of `laws`.

    It may raise NotCompilable.
    """

    def __init__(self, checked: CheckedSetup) -> None:
        _check_experiment(checked)
        self.checked, schedule = checked, checked.experiment.schedule
        self.world = checked.new_world({}, 0)
        (self.seat,) = self.world.seats
        scheduler = Scheduler(checked, self.world, _report, leaves_draws=True)
        taken: set[str] = set()
        self._draws = [(entry, EntryDraws(entry, taken).numbers) for entry in schedule]
        self.draws = {name: each for _, own in self._draws for name, each in own.items()}
        for number, entry in enumerate(schedule):
            if _is_window(entry, schedule):
                continue
            if reason := _beyond_spans(entry):
                raise NotCompilable(f"entry {number + 1} of the schedule {reason}")
            scheduler.arm(number, entry, Now(0, 0, 0.0), is_live=False)
        moments = [moment for entry in schedule for moment in (entry.at, entry.until) if moment]
        firsts = sorted({0, *(moment.episode or 0 for moment in moments)})
        self.spans: list[Span] = []
        for first, end in zip(firsts, [*firsts[1:], NEVER], strict=True):
            before = self.world.laws
            scheduler.run(Now(first, 0, 0.0), can_watch=False)
            if first and self.world.laws is not before:
                raise NotCompilable(f"the schedule rewrites the laws at episode {first}")
            self.spans.append(self._span(first, end))
        self.laws = self.world.laws
        self._check_laws()
        self.windows = [self._window(entry) for entry in schedule if entry.in_each_episode]
        counts = Counter(name for window in self.windows for name in window.values)
        counts.update({name for span in self.spans for name in span.pins})
        if shared := [name for name, count in counts.items() if count > 1]:
            raise NotCompilable(f'several entries set "{shared[0]}", and one within an episode')

    def _window(self, entry: Entry) -> Window:
        assert entry.at
        length = _period(entry.duration) if entry.duration else None
        return Window(_period(entry.at), length, settable(self.laws, entry.set or {}))

    def _span(self, first: int, end: int) -> Span:
        world, seat = self.world, self.seat
        channels = world.action_stages, world.dynamics_stages, seat.stages, seat.reward_stages
        action, dynamics, observation, reward = map(tuple, channels)
        delays, visible = tuple(seat.reward_delays), frozenset(seat.visible)
        parameters = (n for n, law in world.laws.variables.items() if law.kind == "parameter")
        pins = {name: world.pins[name] for name in parameters if name in world.pins}
        in_force = [
            id(change.written) for change in world.changes if isinstance(change, Intervention)
        ]
        in_force += [id(entry) for entry, _ in self._draws if entry.in_each_episode]
        draws = frozenset(n for entry, own in self._draws if id(entry) in in_force for n in own)
        return Span(first, end, action, dynamics, observation, reward, delays, visible, pins, draws)

    def _check_laws(self) -> None:
        laws = self.laws
        for entry in self.checked.experiment.schedule:
            if entry.set and any(
                name not in laws.groups and name not in laws.variables for name in entry.set
            ):
                raise NotCompilable("the schedule sets a variable that it also removes")
            for name in settable(laws, entry.set or {}):
                if laws.variables[name].kind != "parameter":
                    raise NotCompilable(f'the schedule sets "{name}", which is not a parameter')
        for law in laws.actuators(0):
            if as_actuator(law) not in self.seat.slots.actuators:
                raise NotCompilable(f'the schedule changes the values that "{law.name}" takes')


def _check_experiment(checked: CheckedSetup) -> None:
    if checked.has_engines and (len(checked.setup.tasks) > 1 or not checked.has_batch):
        raise NotCompilable("the task has an engine that steps one world at a time")
    if checked.slots[0].images:
        raise NotCompilable("the agent senses an image")
    if OBSERVATION_AGE in checked.agents[0].told:
        raise NotCompilable("the agent is told the age of its observation")
    for key, value in checked.experiment:
        if value and key not in _KNOWN_EXPERIMENT_KEYS:
            raise NotCompilable(f"the experiment has {key}")
    # A kernel has no action queue.
    if not ActionTiming(local_clock(checked), checked.agents[0].think, checked.dt).is_immediate:
        raise NotCompilable("the clock is charged")


def _is_window(entry: Entry, schedule: Sequence[Entry]) -> bool:
    """Whether it is a `set` in every episode, with no other timing, which nothing else can end."""
    if not entry.in_each_episode or entry.plain().keys() - {"name", "at", "for", "set"}:
        return False
    others = (other for other in schedule if other is not entry)
    may_be_ended = entry.name and any(entry.name in (other.name, other.undo) for other in others)
    may_be_ended = may_be_ended or any(other.task for other in schedule)
    return not (may_be_ended or (entry.duration and entry.duration.episode))


def _period(moment: Moment) -> Period:
    return Period(moment.amount, in_ticks=moment.unit.endswith("tick"))


def _beyond_spans(entry: Entry) -> str | None:
    if entry.announce:
        return "is announced"
    for key, field in Entry.model_fields.items():
        if key not in _KNOWN_KEYS and getattr(entry, key) is not None:
            return f'has "{field.alias or key}"'
    if entry.kind in _KNOWN_OPTIONS:
        given = getattr(entry, entry.kind).model_fields_set
        if unknown := given.difference(_KNOWN_OPTIONS[entry.kind]):
            return f'has "{min(unknown)}"'
    if entry.at and entry.at.episode is None and not _is_the_start(entry.at):
        return "starts within an episode"
    if entry.until and entry.until.episode is None:
        return "ends within an episode"
    return None


def _is_the_start(moment: Moment) -> bool:
    return moment.tick == 0 or moment.time == 0


def _report(kind: str, number: int, text: str) -> None:
    if kind == "no effect":
        warnings.warn(text, stacklevel=2)
    if kind == "refused":
        raise NotCompilable(f"entry {number + 1} of the schedule will be refused ({text})")
