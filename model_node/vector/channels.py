"""Write each stage of a channel into a kernel. To compile a new kind of stage, add it here."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from model_node.vector.code import Code
from model_node.vector.spans import NotCompilable
from model_node.world import noise, stages
from model_node.world.seat import RewardDelay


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
        paid, delay = code.number(0), reward_delay.delay
        if reward_delay.mode == "delayed" and delay < self._longest:
            ring = code.columns((reward_delay, "queue"), delay + 1)
            code.store(f"{ring} + {step} % {delay + 1}", reward)
            due = code.load(f"{ring} + ({step} + 1) % {delay + 1}")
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

    def _lock(self, stage: stages.Lock) -> None:
        for place, fixed in stage.fixed.items():
            self._code.set(self._values[place], self._code.number(fixed))

    def _add_noise(self, stage: noise.Gaussian) -> None:
        code, number = self._code, self._code.number
        for place, name, _, mean, std in stage.rows:
            stream, value = f"{stage.stream}/{name}", self._values[place]
            if isinstance(stage, noise.Uniform):
                unit = f"(({code.draw(stream)} - 0.5) * {number(noise.UNIFORM_WIDTH)})"
            else:
                unit = code.variable(code.draw_normal(stream))
            if isinstance(stage, noise.Drifting):
                column, kept = code.columns((stage, place)), stage.kept
                fresh = number(math.sqrt(1 - kept * kept))
                drifted = f"{number(kept)} * {code.load(column)} + {fresh} * {unit}"
                code.set(unit, f"where({self._step} == 0, {unit}, {drifted})")
                code.store(column, unit)
            code.set(value, f"{value} + ({number(mean)} + {number(std)} * {unit})")

    def _lose(self, stage: noise.Dropout) -> None:
        code = self._code
        for place, name, _, _, chance in stage.rows:
            lost = f"({code.draw(f'{stage.stream}/{name}')} < {code.number(chance)})"
            if isinstance(stage, noise.Stuck):
                self._hold(stage, place, f"{lost} & ({self._step} > 0)")
            else:
                code.set(self._values[place], f"where({lost}, 0.0, {self._values[place]})")

    def _hold(self, stage: stages.Stage, place: int, condition: str) -> None:
        code, value = self._code, self._values[place]
        column = code.columns((stage, place))
        code.set(value, f"where({condition}, {code.load(column)}, {value})")
        code.store(column, value)

    def _quantize(self, stage: stages.Quantize) -> None:
        code, number = self._code, self._code.number
        for place, _, span in stage.columns:
            if span and span[1] > span[0]:
                value, low = self._values[place], number(span[0])
                width = number((span[1] - span[0]) / stage.bins)
                within = f"greatest(0.0, ({value} - {low}) / {width})"
                index = f"floor(least({number(stage.bins - 1)}, {within}))"
                code.set(value, f"{low} + ({index} + 0.5) * {width}")

    def _delay(self, stage: stages.Delay) -> None:
        code, step = self._code, self._step
        length = int(min(stage.ticks + stage.jitter, self._longest)) + 1
        lag = str(stage.ticks)
        if stage.jitter:
            shift = f"integer({code.draw(stage.stream)} * {2 * stage.jitter + 1})"
            lag = code.variable(f"greatest(0, {shift} + {stage.ticks - stage.jitter})")
        now = code.variable(f"{step} % {length}")
        then = code.variable(f"greatest(0, {step} - {lag}) % {length}")
        for place, _, _ in stage.columns:
            ring, value = code.columns((stage, place), length), self._values[place]
            code.store(f"{ring} + {now}", value)
            old = code.load(f"{ring} + {then}")
            if self._primed is not None:
                old = f"where({step} < {lag}, {code.number(self._primed[place])}, {old})"
            code.set(value, old)


_FORMS: dict[type[stages.Stage], Callable[[Channel, Any], None]] = {
    noise.Gaussian: Channel._add_noise,
    noise.Uniform: Channel._add_noise,
    noise.Drifting: Channel._add_noise,
    noise.Bias: Channel._add_noise,
    noise.Dropout: Channel._lose,
    noise.Stuck: Channel._lose,
    stages.Delay: Channel._delay,
    stages.Quantize: Channel._quantize,
    stages.Sample: Channel._sample,
    stages.Invert: Channel._invert,
    stages.Permute: Channel._permute,
    stages.Substitute: Channel._substitute,
    stages.Snap: Channel._snap,
    stages.Lock: Channel._lock,
}
