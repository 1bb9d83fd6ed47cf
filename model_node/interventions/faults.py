"""The faults of real machines: noise, late and lost messages, and poor actuators."""

import math
from collections.abc import Sequence
from itertools import pairwise

from model_node.interventions.channels import InChannel
from model_node.language.laws import Law, Laws
from model_node.world import lateness, noise, stages
from model_node.world.slots import Slots
from model_node.world.stages import Column, Stage
from model_node.world.world import World
from sage_core.errors import ConfigError, in_words
from sage_core.schema.draws import Drawn, lowest
from sage_core.schema.fields import MAX_DELAY, Size
from sage_core.schema.quantities import Period
from sage_core.variable_names import title_of

# In standard deviations: about one draw in a billion is wider.
_WIDEST_DRAW = 6
# The one column of the channel that carries it.
_REWARD = "reward"


class AddNoise(InChannel):
    """`noise`: a stage of one of the kinds in world/noise.py."""

    def needs_range(self) -> bool:
        given = self.entry.noise
        assert given
        relative = given.mean.relative or (given.std is not None and given.std.relative)
        return given.kind == "slip" or (relative and self.blurs())

    def blurs(self) -> bool:
        assert self.entry.noise
        return self.entry.noise.is_added

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        if self.channel(laws) != _REWARD:
            super().check(laws, slots)
        elif strange := self.ranges.keys() - {_REWARD}:
            raise ConfigError("this channel carries only the reward", ("ranges", min(strange)))
        elif self.needs_range() and not self.ranges:
            hint = "Give it one, as in ranges: {reward: [0, 1]}."
            raise ConfigError("this needs a range, and the reward has none", hint=hint)

    def install(self, world: World) -> None:
        if self.channel(world.laws) != _REWARD:
            super().install(world)
            return
        for seat in self.seats(world):
            columns = [Column(0, _REWARD, None)]
            seat.reward_stages.append(self.bound(world, seat.number, columns, None))

    def fit(self, stage: Stage, laws: Laws, columns: Sequence[Column]) -> None:
        if isinstance(stage, noise.Slip) and self.channel(laws) != _REWARD:
            stage.discrete = laws.discrete_variables
            stage.choices = {
                law.name: law.choices
                for law in laws.manipulables
                if law.choices and not self.given_range(law.name)
            }
        stage.bind(columns)

    def why_no_effect(self, world: World) -> str | None:
        given = self.entry.noise
        assert given
        unused = {"correlation"} if given.kind != "drifting" else set()
        unused |= set() if self.blurs() else {"mean"}
        if ignored := unused & given.model_fields_set:
            return f"{given.kind} noise does not use its {in_words(sorted(ignored))}"
        if given.channel == "action" and self.blurs() and self._never_leaves_choice(world.laws):
            return "it is too small ever to turn one choice into another"
        if given.channel == _REWARD:
            if given.kind == "stuck" and self._meets_a_constant_reward(world):
                return "the reward is the same in every tick"
            is_told = (all(d.mode != "none" for d in s.reward_delays) for s in self.seats(world))
            return None if any(is_told) else "no agent is told its reward"
        return super().why_no_effect(world)

    def _meets_a_constant_reward(self, world: World) -> bool:
        return all(
            world.laws.rewards[seat.number].op == "number" and len(seat.reward_stages) == 1
            for seat in self.seats(world)
        )

    def _never_leaves_choice(self, laws: Laws) -> bool:
        given, exact = self.written.noise, self.exact_choices(laws)
        assert given
        if not exact or len(exact) < len(self.columns):
            return False
        for place, _, span in self.columns.values():
            std = given.std.within(span) if given.std else 0.0
            means = given.mean, Size(lowest(given.mean.amount), given.mean.relative)
            reach = max(abs(mean.within(span) or 0.0) for mean in means)
            reach += _WIDEST_DRAW * (std or 0.0)
            gaps = [high - low for low, high in pairwise(sorted(set(exact[place])))]
            if not 0 < reach < min(gaps, default=math.inf) / 2:
                return False
        return True

    def new_stage(self, world: World, stream: str) -> Stage:
        assert self.entry.noise
        return noise.KINDS[self.entry.noise.kind](self.entry.noise, world.seed, stream, world.dt)


class AddDelay(InChannel):
    """`delay`: a stage that gives older values."""

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        assert self.entry.delay
        check_length(self.entry.delay.length, laws, "time")
        check_length(self.entry.delay.jitter, laws, "jitter")
        super().check(laws, slots)

    def new_stage(self, world: World, stream: str) -> Stage:
        assert self.entry.delay
        return lateness.Delay(self.entry.delay, world.seed, stream, world.dt, world.laws.corrected)

    def fit(self, stage: Stage, laws: Laws, columns: Sequence[Column]) -> None:
        assert isinstance(stage, lateness.Delay)
        if stage.given.time or not stage.given.jitter.in_ticks:
            stage.discrete, stage.angles = laws.discrete_variables, laws.angles
        stage.bind(columns)


class DropMessages(InChannel):
    """`drop`: a stage that loses whole messages."""

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        super().check(laws, slots)
        drop = self.entry.drop
        assert drop
        if drop.burst is None:
            return
        check_length(drop.burst, laws, "burst")
        burst = Period(lowest(drop.burst.amount), drop.burst.in_ticks).exact_ticks(laws.task.dt)
        if burst < 1:
            cause = f"a burst is at least 1 tick long ({laws.task.dt:g} s), not {burst:g}"
            raise ConfigError(cause, ("burst",))
        if drop.probability.fraction > (most := burst / (burst + 1)):
            cause = f"bursts of {burst:g} can lose at most {most:.0%} of the messages"
            hint = "One arrives after each burst. Make them longer, or leave burst out."
            raise ConfigError(cause, ("probability",), hint=hint)

    def new_stage(self, world: World, stream: str) -> Stage:
        assert self.entry.drop
        return lateness.Drop(self.entry.drop, world.seed, stream, world.dt)

    def install(self, world: World) -> None:
        is_new = not self.stages
        super().install(world)
        if is_new and world.running and self.channel(world.laws) == "observation":
            # What the agent has now is what it keeps, if the very next message is lost.
            for seat in self.seats(world):
                stage = self.stages[seat.number]
                assert isinstance(stage, lateness.Drop)
                stage.prime(seat.sensed)
                slots = enumerate(seat.slots.images)
                stage.prime_images({n: seat.images[s.name] for n, s in slots if seat.images})


class BreakActuators(InChannel):
    """`actuator`: a stage that makes continuous actuators answer poorly."""

    def channel(self, laws: Laws) -> str:
        return "action"

    def blurs(self) -> bool:
        return True

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        super().check(laws, slots)
        given = self.entry.actuator
        assert given
        meant = laws.scalars(given.variables or [law.name for law in laws.manipulables])
        exact = [name for name in meant if _has_only_choices(laws.variables[name], laws)]
        if exact and (given.variables or exact == meant):
            cause = f'"{exact[0]}" takes only its choices, so it cannot answer in part'
            hint = "It can slip (noise: {channel: action, kind: slip}), be delayed or be dropped."
            path = ("variables",) if given.variables else ()
            raise ConfigError(cause, path, title_of(exact[0]), hint)
        for key, size in (("deadband", given.deadband), ("limit", given.limit)):
            unranged = [name for name in meant if laws.variables[name].range is None]
            if size and size.relative and unranged:
                cause = f'a percentage needs a range, and "{unranged[0]}" has none'
                raise ConfigError(cause, (key,))

    def new_stage(self, world: World, stream: str) -> Stage:
        assert self.entry.actuator
        return stages.FaultyActuator(self.entry.actuator, world.dt)

    def fit(self, stage: Stage, laws: Laws, columns: Sequence[Column]) -> None:
        stage.bind([c for c in columns if not _has_only_choices(laws.variables[c.name], laws)])

    def why_no_effect(self, world: World) -> str | None:
        stage, given = self.stages[0], self.written.actuator
        assert given and isinstance(stage, stages.FaultyActuator)
        if not stage.columns:
            return "its actuators are gone, or take only their choices"
        only_limits = (
            given.limit and len(given.faults) == 1 and not isinstance(given.limit.amount, Drawn)
        )
        if only_limits and not stage.can_limit:
            return "no action is beyond that limit"
        return super().why_no_effect(world)

    def misses(self, world: World) -> str | None:
        left_out = self.columns.keys() - {column.name for column in self.stages[0].columns}
        return f"{in_words(sorted(left_out))}, which takes only its choices" if left_out else None


def check_length(length: Period, laws: Laws, key: str) -> None:
    if (ticks := length.exact_ticks(laws.task.dt)) > MAX_DELAY:
        raise ConfigError(f"that is {ticks:g} ticks, and the most is {MAX_DELAY}", (key,))


def _has_only_choices(law: Law, laws: Laws) -> bool:
    """A law such as `10 * push` takes any number; an engine or an exact test does not."""
    return bool(law.choices) and (law.name in laws.tested_exactly or law.name in laws.engine_reads)
