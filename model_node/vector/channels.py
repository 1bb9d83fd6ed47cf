"""Write each stage of a channel into a kernel. To compile a new kind of stage, add it here."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from model_node.vector import doses
from model_node.vector.code import Code
from model_node.vector.spans import NotCompilable
from model_node.world import lateness, noise, stages
from model_node.world.seat import RewardDelay
from sage_core.schema.draws import Drawn


class Channel:
    """A channel in a kernel, whose stages change the locals in `values`.

    They first run at `step` 0, and so need no restart. `longest` is the most ticks in an episode.
    `primed` is what was carried before the first.
    """

    def __init__(
        self,
        code: Code,
        values: Sequence[str],
        step: str,
        longest: float,
        primed: Sequence[float] | None = None,
    ) -> None:
        self._code, self._values, self._step = code, values, step
        self._longest, self._primed = longest, primed

    def apply(self, stage: stages.Stage) -> None:
        # By exact class: a subclass may do anything, so its parent's form cannot stand for it.
        write = _FORMS.get(type(stage))
        if write is None:
            raise NotCompilable(f"the stage {type(stage).__name__} has no vector form")
        write(self, stage)

    def delay_reward(self, reward_delay: RewardDelay, ended: str) -> None:
        """For a channel that carries the one value of the feedback."""
        if type(reward_delay) is not RewardDelay:
            raise NotCompilable(f"{type(reward_delay).__name__} has no vector form")
        code, step, (reward,) = self._code, self._step, self._values
        if reward_delay.mode == "none":
            code.set(reward, code.number(0))
            return
        paid, period = code.number(0), reward_delay.given.delay
        is_drawn = isinstance(period.amount, Drawn)
        if reward_delay.mode == "delayed" and (is_drawn or reward_delay.delay < self._longest):
            delay, length = str(reward_delay.delay), int(min(reward_delay.delay, self._longest)) + 1
            if is_drawn:
                delay = code.variable(
                    f"integer(ceil({doses.ticks(code, period, reward_delay.dt)}))"
                )
            ring = code.columns((reward_delay, "queue"), length)
            code.store(f"{ring} + {step} % {length}", reward)
            due = code.load(f"{ring} + greatest(0, {step} - {delay}) % {length}")
            paid = code.variable(f"where({step} >= {delay}, {due}, 0.0)")
        column = code.columns(reward_delay)
        held = code.variable(f"where({step} == 0, 0.0, {code.load(column)}) + {reward}")
        code.store(column, f"{held} - {paid}")
        code.set(reward, f"where({ended}, {held}, {paid})")

    def _sample(self, stage: stages.Sample) -> None:
        for place, _, _ in stage.columns:
            self._hold(stage, place, f"{self._step} % {stage.period} != 0")

    def _invert(self, stage: stages.Invert) -> None:
        for place, _, span in stage.columns:
            value = self._values[place]
            self._code.set(value, f"{self._code.number(sum(span or ()))} - {value}")

    def _permute(self, stage: stages.Permute) -> None:
        code, values = self._code, self._values
        moves = [(code.variable(values[source]), to) for source, to in stage.moves]
        for value, destination in moves:
            code.set(values[destination], value)

    def _substitute(self, stage: stages.Substitute) -> None:
        code, number = self._code, self._code.number
        for place, _, _ in stage.columns:
            value, given = self._values[place], code.variable(self._values[place])
            if stage.mirror is None:
                nearest = self._nearest(given, list(stage.table))
                for old, new in stage.table.items():
                    moved = f"{number(new)} + ({given} - {number(old)})"
                    code.set(value, f"where({nearest} == {number(old)}, {moved}, {value})")
            else:
                code.set(value, f"{number(stage.mirror)} - {given}")
            for old, new in stage.table.items():
                code.set(value, f"where({given} == {number(old)}, {number(new)}, {value})")

    def _snap(self, stage: stages.Snap) -> None:
        for place, allowed in stage.allowed.items():
            self._code.set(self._values[place], self._nearest(self._values[place], allowed))

    def _nearest(self, value: str, candidates: Sequence[float]) -> str:
        code = self._code
        first, *others = map(code.number, candidates)
        best = code.variable(first)
        for other in others:
            code.set(
                best, f"where(abs({value} - {other}) < abs({value} - {best}), {other}, {best})"
            )
        return best

    def _within_range(self, stage: stages.WithinRange) -> None:
        code, values = self._code, self._values
        before = {place: code.variable(values[place]) for place in stage.spans}
        self.apply(stage.stage)
        for place, span in stage.spans.items():
            low, high = map(code.number, span)
            low, high = f"least({low}, {before[place]})", f"greatest({high}, {before[place]})"
            code.set(values[place], f"least(greatest({values[place]}, {low}), {high})")

    def _lock(self, stage: stages.Lock) -> None:
        for place, fixed in stage.fixed.items():
            self._code.set(self._values[place], self._code.number(fixed))

    def _add_noise(self, stage: noise.Gaussian) -> None:
        code, given = self._code, stage.given
        spans = {column.place: column.range for column in stage.columns}
        for place, name, _, _, _ in stage.rows:
            stream, value = f"{stage.stream}/{name}", self._values[place]
            if isinstance(stage, noise.Uniform):
                unit = f"(({code.draw(stream)} - 0.5) * {code.number(noise.UNIFORM_WIDTH)})"
            else:
                unit = code.variable(code.draw_normal(stream))
            if isinstance(stage, noise.Drifting):
                column, (kept, fresh) = code.columns((stage, place)), self._memory_of(stage)
                drifted = f"{kept} * {code.load(column)} + {fresh} * {unit}"
                code.set(unit, f"where({self._step} == 0, {unit}, {drifted})")
                code.store(column, unit)
            mean, std = (doses.within(code, size, spans[place]) for size in (given.mean, given.std))
            code.set(value, f"{value} + ({mean} + {std} * {unit})")

    def _memory_of(self, stage: noise.Drifting) -> tuple[str, str]:
        """The weights of its last offset and of a new one."""
        code, correlation = self._code, stage.given.correlation
        if isinstance(stage, noise.Bias) or not isinstance(correlation.amount, Drawn):
            return code.number(stage.kept), code.number(math.sqrt(1 - stage.kept * stage.kept))
        kept = code.variable(f"exp(-1.0 / {doses.ticks(code, correlation, stage.dt)})")
        return kept, code.variable(f"sqrt(1.0 - {kept} * {kept})")

    def _replace(self, stage: noise.Dropout) -> None:
        code = self._code
        chance = doses.fraction(code, stage.given.how_often)
        for place, name, span in stage.columns:
            value = self._values[place]
            happens = f"({code.draw(f'{stage.stream}/{name}')} < {chance})"
            if isinstance(stage, noise.Stuck):
                self._hold(stage, place, f"{happens} & ({self._step} > 0)")
            elif isinstance(stage, noise.Slip):
                code.set(value, f"where({happens}, {self._slipped(stage, name, span)}, {value})")
            else:
                code.set(value, f"where({happens}, 0.0, {value})")

    def _slipped(self, stage: noise.Slip, name: str, span: tuple[float, float] | None) -> str:
        code = self._code
        pick = code.variable(code.draw(stage.stream_of_values(name)))
        if choices := stage.choices.get(name):
            return doses.one_of(code, tuple(choices), pick)
        assert span
        if name not in stage.discrete:
            return f"{code.number(span[0])} + {code.number(span[1] - span[0])} * {pick}"
        low, high = math.ceil(span[0]), math.floor(span[1])
        return f"{code.number(low)} + floor({pick} * {code.number(high - low + 1)})"

    def _hold(self, stage: stages.Stage, place: int, condition: str) -> None:
        code, value = self._code, self._values[place]
        column = code.columns((stage, place))
        held = self._or_primed(place, f"{self._step} == 0", code.load(column))
        code.set(value, f"where({condition}, {held}, {value})")
        code.store(column, value)

    def _quantize(self, stage: stages.Quantize) -> None:
        code, number = self._code, self._code.number
        bins = doses.number(code, stage.bins)
        for place, _, span in stage.columns:
            if span and span[1] > span[0]:
                value, low = self._values[place], number(span[0])
                width = code.variable(f"{number(span[1] - span[0])} / {bins}")
                within = f"greatest(0.0, ({value} - {low}) / {width})"
                index = f"floor(least({bins} - 1.0, {within}))"
                code.set(value, f"{low} + ({index} + 0.5) * {width}")

    def _delay(self, stage: lateness.Delay) -> None:
        code, step, given = self._code, self._step, stage.given
        length = int(min(stage.longest, self._longest)) + 1
        now, lag = code.variable(f"{step} % {length}"), self._lag_of(stage)
        # The ticks ago of the older value, and of the newer one if it may lie between two.
        agos = [lag if lag.isdigit() else code.variable(f"integer(ceil({lag}))")]
        if not lag.isdigit() and (given.time or not given.jitter.in_ticks):
            agos.append(code.variable(f"integer(floor({lag}))"))
        thens = [code.variable(f"greatest(0, {step} - {ago}) % {length}") for ago in agos]
        for place, name, _ in stage.columns:
            ring, value = code.columns((stage, place), length), self._values[place]
            code.store(f"{ring} + {now}", value)
            older, *newer = (
                self._or_primed(place, f"{step} < {ago}", code.load(f"{ring} + {then}"))
                for ago, then in zip(agos, thens, strict=True)
            )
            if newer and name not in stage.discrete:
                part = f"({lag} - {agos[1]})"
                older = self._between(newer[0], older, part, stage.angles.get(name))
            code.set(value, older)

    def _between(self, newer: str, older: str, part: str, low: float | None) -> str:
        """With `low`, of an angle that wraps there."""
        straight = f"{newer} + ({older} - {newer}) * {part}"
        if low is None:
            return straight
        code = self._code
        gap, turn = code.variable(f"{older} - {newer}"), code.number(math.tau)
        shorter = f"{newer} + ({gap} - sign({gap}) * {turn}) * {part}"
        wrapped = f"{code.number(low)} + ({shorter} - {code.number(low)}) % {turn}"
        return f"where(abs({gap}) > {code.number(math.pi)}, {wrapped}, {straight})"

    def _lag_of(self, stage: lateness.Delay) -> str:
        """This tick's delay. One that is fixed and whole is digits."""
        code, given = self._code, stage.given
        ticks, is_fixed = given.length.exact_ticks(stage.dt), given.jitter.amount == 0
        if is_fixed and not (ticks % 1 or given.ordered or isinstance(given.length.amount, Drawn)):
            return str(stage.longest)
        lag = code.variable(doses.ticks(code, given.length, stage.dt))
        if not is_fixed:
            chance = code.variable(code.draw(stage.stream))
            jitter = doses.ticks(code, given.jitter, stage.dt)
            shift = f"floor({chance} * (2.0 * {jitter} + 1.0)) - {jitter}"
            if not given.jitter.in_ticks:
                even = f"(2.0 * {chance} - 1.0) * {jitter}"
                shift = f"where({jitter} == floor({jitter}), {shift}, {even})"
            code.set(lag, f"greatest(0.0, {lag} + ({shift}))")
        if given.ordered:
            column = code.columns((stage, "lag"))
            before = f"where({self._step} == 0, 0.0, {code.load(column)})"
            code.set(lag, f"least({lag}, {before} + 1.0)")
            code.store(column, lag)
        return lag

    def _drop(self, stage: lateness.Drop) -> None:
        code, step, given = self._code, self._step, stage.given
        share, first = doses.fraction(code, given.probability), int(given.channel == "observation")
        chance, column = share, code.columns((stage, "lost"))
        if given.burst:
            burst = doses.ticks(code, given.burst, stage.dt)
            stays, starts = f"1.0 - 1.0 / {burst}", f"{share} / ({burst} * (1.0 - {share}))"
            later = f"where({code.load(column)} > 0.0, {stays}, {starts})"
            chance = f"where({step} == {first}, {share}, {later})"
        lost = code.variable(f"({code.draw(stage.stream)} < {chance}) & ({step} >= {first})")
        code.store(column, f"where({lost}, 1.0, 0.0)")
        for place, _, _ in stage.columns:
            self._hold(stage, place, lost)

    def _respond(self, stage: stages.FaultyActuator) -> None:
        code, given = self._code, stage.given
        for place, _, span in stage.columns:
            value = self._values[place]
            if given.deadband:
                deadband = doses.within(code, given.deadband, span)
                code.set(value, f"where(abs({value}) < {deadband}, 0.0, {value})")
            if given.gain is not None:
                code.set(value, f"{value} * {doses.number(code, given.gain)}")
            if given.limit:
                limit = doses.within(code, given.limit, span)
                code.set(value, f"least(greatest({value}, -{limit}), {limit})")
            if given.lag:
                kept = f"exp(-1.0 / greatest({doses.ticks(code, given.lag, stage.dt)}, 1e-9))"
                column = code.columns((stage, place))
                before = self._or_primed(place, f"{self._step} == 0", code.load(column))
                code.set(value, f"{value} + {code.once(kept)} * ({before} - {value})")
                code.store(column, value)

    def _or_primed(self, place: int, is_too_early: str, value: str) -> str:
        if self._primed is None:
            return value
        primed = self._code.number(self._primed[place])
        return self._code.variable(f"where({is_too_early}, {primed}, {value})")


_FORMS: dict[type[stages.Stage], Callable[[Channel, Any], None]] = {
    noise.Gaussian: Channel._add_noise,
    noise.Uniform: Channel._add_noise,
    noise.Drifting: Channel._add_noise,
    noise.Bias: Channel._add_noise,
    noise.Dropout: Channel._replace,
    noise.Stuck: Channel._replace,
    noise.Slip: Channel._replace,
    lateness.Drop: Channel._drop,
    stages.FaultyActuator: Channel._respond,
    lateness.Delay: Channel._delay,
    stages.Quantize: Channel._quantize,
    stages.Sample: Channel._sample,
    stages.Invert: Channel._invert,
    stages.Permute: Channel._permute,
    stages.Substitute: Channel._substitute,
    stages.Snap: Channel._snap,
    stages.WithinRange: Channel._within_range,
    stages.Lock: Channel._lock,
}
