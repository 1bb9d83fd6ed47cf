"""Write an episode's start and a tick, channels and all, for any target."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from model_node.language.laws import FALSE
from model_node.language.ordering import closure
from model_node.language.tick_order import TickOrder
from model_node.simulation.conditions import SLACK
from model_node.vector import doses
from model_node.vector.channels import Channel
from model_node.vector.code import Code
from model_node.vector.expressions import Expression
from model_node.vector.spans import ScheduleSpans, Span, Window
from model_node.world.seat import ROUNDING
from sage_core.agent_messages import Actuator
from sage_core.schema.draws import Drawn
from sage_core.schema.quantities import Period

_SUM_LENGTH = 100


class Kernel:
    """The code that starts an episode and makes a tick, for many worlds.

    Its attributes are the columns that the environment reads and writes.

    `unpinned` has the value that each parameter goes back to when the schedule lets go of it.
    """

    def __init__(self, schedule: ScheduleSpans, code: Code) -> None:
        self.code, self._schedule, self._laws = code, schedule, schedule.laws
        self._order = TickOrder(schedule.laws, schedule.seat.slots.sensor_names)
        self._longest = schedule.laws.task.max_steps or math.inf
        self._now: dict[str, str] = {}
        self.episode = code.columns("episode")
        self.actions = code.columns("actions", len(schedule.seat.slots.actuators))
        self._held = code.columns("held", len(schedule.laws.manipulables))
        self._pinned = sorted({name for span in schedule.spans for name in span.pins})
        windowed = [name for window in schedule.windows for name in window.values]
        self.unpinned = {name: code.columns(("unpinned", name)) for name in self._pinned + windowed}
        self._written = [name for name in self._laws.index if name in self._laws.engine_writes]
        self._engine_only = self._known_only_to_engine()
        self.drawn: dict[str, int] = {}
        self._begin()
        self._advance()

    def _known_only_to_engine(self) -> set[str]:
        """A model has hundreds of variables, and a tick need not touch these."""
        laws, schedule = self._laws, self._schedule
        constants = (n for n in laws.seated.engine_parameters if not laws.variables[n].init)
        names = {*self._written, *(n for n in constants if not laws.variables[n].rule)}
        if any(span.dynamics for span in schedule.spans):
            names -= {*self._order.disturbed}
        return names - laws.read_by_laws - {*schedule.seat.slots.sensor_names}

    def _begin(self) -> None:
        code, laws, order = self.code, self._laws, self._order
        code.open("begin")
        code.add(f"episode = {code.load(self.episode)} + {code.number(1)}")
        code.store(self.episode, "episode")
        code.add("step = integer(0)")
        code.start_draws()
        self._draw_and_pin()
        self._load(code.number(0), self._engine_only - laws.engine_writes)
        if code.engine:
            first = closure(laws.engine_reads, order.start_reads)
            self._start(name for name in order.starts if name in first)
            self._store(name for name in laws.engine_reads if name in order.starts)
            code.add("engine.reset(s, each)")
            self._reload(self._written)
        self._start(name for name in order.begun if name not in laws.engine_writes)
        self._check_finite(self._labelled(order.begun))
        self._store(order.stored_at_start)
        for place, law in enumerate(laws.manipulables):
            code.store(self._held + place, code.number(law.default))
        self._sense("step")
        code.add("feedback[k] = 0.0; ticks[k] = 0")
        code.add("terminated[k] = truncated[k] = ended[k] = False")

    def _start(self, names: Iterable[str]) -> None:
        code, starts = self.code, self._order.starts
        for name in names:
            expression = self._expression(f'"{name}"')
            if self._laws.variables[name].kind == "value":
                self._now[name] = expression.number(starts[name])
                continue
            # A new local, since what has been computed from the old one is remembered.
            self._now[name] = code.variable(self._now[name]) if code.engine else self._now[name]
            with code.when_for_all(f"not keep[{self._laws.index[name]}]"):
                code.set(self._now[name], expression.number(starts[name]))

    def _draw_and_pin(self) -> None:
        code = self.code
        for name, number in self._schedule.draws.items():
            self.drawn[name] = doses.write_draw(code, name, number)
        for span in self._schedule.spans:
            for name in self._pinned:
                index, own, pin = self._laws.index[name], self.unpinned[name], span.pins.get(name)
                due = f"(episode == {span.first})"
                if isinstance(pin, Drawn):
                    due = f"(episode >= {span.first}) & (episode < {code.number(span.end)})"
                with code.when(f"{due} & ~keep[{index}]"):
                    code.store(index, code.load(own) if pin is None else doses.number(code, pin))
        for window in self._schedule.windows:
            is_open = code.variable(f"{self._ticks(window.start)} == 0.0")
            for name in window.values:
                with code.when_for_all(f"not keep[{self._laws.index[name]}]"):
                    self._pin_if(is_open, window, name)

    def _move_windows(self) -> None:
        """Set the parameters of those that open or close before this tick."""
        code = self.code
        for window in self._schedule.windows:
            start = self._ticks(window.start)
            opens = moves = code.variable(f"(step == {start}) & (step > 0)")
            if window.length:
                end = f"{start} + greatest(1.0, {self._ticks(window.length)})"
                moves = code.variable(f"{opens} | (step == {end})")
            with code.when(moves):
                for name in window.values:
                    self._pin_if(opens, window, name)
                if code.engine:
                    code.add(f"engine.pass_parameters(s, each[{moves} & live])")

    def _pin_if(self, is_open: str, window: Window, name: str) -> None:
        code = self.code
        value, usual = doses.number(code, window.values[name]), code.load(self.unpinned[name])
        code.store(self._laws.index[name], f"where({is_open}, {value}, {usual})")

    def _ticks(self, period: Period) -> str:
        """The whole ticks until it has passed, as the scheduler counts them."""
        code = self.code
        ticks = doses.number(code, period.amount)
        if not period.in_ticks:
            ticks = f"ceil(({ticks} - {SLACK!r}) / {code.number(self._schedule.checked.dt)})"
        return code.variable(ticks)

    def _advance(self) -> None:
        code, laws, order = self.code, self._laws, self._order
        code.open("advance")
        code.add(f"episode = {code.load(self.episode)}")
        code.add("step = ticks[k]")
        self._move_windows()
        self._load(code.variable("step * 1.0"), self._engine_only)
        self._act()
        self._compute(order.values)
        following = {name: self._rule(name) for name in order.moved}
        diverged = self._step_engine() if code.engine else None
        self._now |= following
        disturbed = self._disturb()
        # At once, so that the error does not name whatever reads them next.
        self._check_finite(self._labelled(order.moved), self._labelled(order.values))

        code.add("after = step + 1")
        self._now["tick"] = code.variable("after * 1.0")
        self._compute(order.afresh)
        reward = self._expression("the reward").number(laws.rewards[0])
        terminated = self._expression("terminate").truth(laws.terminate)
        truncated = code.once(f"after >= {min(self._longest, 2**62)}")
        if laws.truncate != FALSE:
            own = self._expression("truncate").truth(laws.truncate)
            truncated = code.once(f"{own} | {truncated}")
        if diverged:
            reward = code.variable(f"where({diverged}, 0.0, {reward})")
            terminated = code.variable(f"{terminated} & ~{diverged}")
            truncated = code.variable(f"{truncated} | {diverged}")
        ended, moved = code.once(f"{terminated} | {truncated}"), set(order.moved)
        checked_already = moved | laws.engine_writes
        rest = self._labelled(name for name in order.checked if name not in checked_already)
        self._check_finite(rest | {"the reward": reward})
        stored = order.stored if disturbed else self._undisturbed()
        self._store(name for name in stored if name not in laws.engine_writes)

        self._sense("after")
        feedback = code.variable(reward)
        for span in self._spans():
            for stage in span.reward:
                Channel(code, [feedback], "step", self._longest).apply(stage)
            for reward_delay in span.reward_delays:
                Channel(code, [feedback], "step", self._longest).delay_reward(reward_delay, ended)
        code.add(f"feedback[k] = {feedback}; ticks[k] = after; ended[k] = {ended}")
        code.add(f"terminated[k] = {terminated}; truncated[k] = {truncated}")

    def _step_engine(self) -> str:
        """Returns the local that says which worlds have diverged."""
        laws = self._laws
        given = (laws.variables[name] for name in laws.engine_reads)
        self._store(law.name for law in given if law.kind == "value" or law.manipulable)
        diverged = self.code.variable("engine.step(s, each[live])")
        self._reload(name for name in self._written if name not in self._engine_only)
        return diverged

    def _act(self) -> None:
        """An action that does not fit is refused whole, and the last one holds."""
        code, laws, seat = self.code, self._laws, self._schedule.seat
        defaults = [law.default for law in laws.manipulables]
        holds = self._schedule.checked.experiment.clock.idle == "hold"

        def last(place: int) -> str:
            given = code.cell("s", self._held + place) if holds else code.number(defaults[place])
            return code.variable(given)

        fits, chosen = "", {}
        for slot, actuator in enumerate(seat.slots.actuators):
            value, valid = self._decode(actuator, code.load(self.actions + slot))
            fits = code.variable(f"{fits} & {valid}" if fits else valid)
            if actuator.name in seat.places:
                chosen[seat.places[actuator.name]] = value
        values = [chosen.get(place) or last(place) for place in range(len(defaults))]
        fits = fits or code.variable("step >= 0")
        refused = code.variable(f"~{fits}")
        code.add(f"refused[k] = {refused}")
        with code.when(refused):
            code.count_refusals(refused)
            for place, value in chosen.items():
                code.set(value, last(place))
        for place, value in chosen.items():
            code.store(self._held + place, value)

        meter = laws.meters.get(0)
        for span in self._spans():
            if meter:
                thought = self._schedule.checked.agents[0].think or 0.0
                cost = laws.decision_cost(meter, span.visible, thought)
                due = self._now[meter.due]
                code.set(due, f"where({fits}, {due} + {code.number(cost)}, {due})")
            for stage in span.action:
                Channel(code, values, "step", self._longest, defaults).apply(stage)
        self._now |= {law.name: value for law, value in zip(laws.manipulables, values, strict=True)}
        if meter and meter.locks_at:
            with code.when(f"{self._now[meter.spent]} >= {code.number(meter.locks_at)}"):
                for law in laws.actuators(0):
                    code.set(self._now[law.name], code.number(law.default))

    def _decode(self, actuator: Actuator, given: str) -> tuple[str, str]:
        """An action's value, and whether it is one."""
        code, number = self.code, self.code.number
        if actuator.range:
            low, high = actuator.range
            slack = ROUNDING * max(abs(low), abs(high)) if actuator.bounds == "kept" else 0.0
            if self._schedule.checked.experiment.clip_actions and actuator.bounds != "none":
                given = code.variable(given)
                code.set(given, f"where({given} < {number(low - slack)}, {number(low)}, {given})")
                code.set(given, f"where({given} > {number(high + slack)}, {number(high)}, {given})")
            if actuator.bounds != "kept":
                return given, f"isfinite({given})"
            is_within = f"({given} >= {number(low - slack)}) & ({given} <= {number(high + slack)})"
            return given, is_within
        return code.choice(given, [*map(float, actuator.choices or ())])

    def _disturb(self) -> bool:
        if not any(span.dynamics for span in self._schedule.spans):
            return False
        values = {name: self.code.variable(self._now[name]) for name in self._order.disturbed}
        for span in self._spans():
            for stage in span.dynamics:
                Channel(self.code, [*values.values()], "step", self._longest).apply(stage)
        self._now |= values
        if self.code.engine:
            self._store(name for name in self._written if name in values)
            self.code.add("engine.derive(s, each[live])")
            self._reload(name for name in self._written if name not in self._engine_only)
        return True

    def _undisturbed(self) -> list[str]:
        """Those that a tick changes by their own laws."""
        variables = self._laws.variables
        return [n for n in self._order.stored if variables[n].rule or variables[n].manipulable]

    def _sense(self, step: str) -> None:
        code, zero = self.code, self.code.number(0)
        names = [name or "" for name in self._schedule.seat.slots.sensor_names]
        values = [code.variable(self._now[n] if n in self._laws.index else zero) for n in names]
        for span in self._spans():
            hidden = [
                value for n, value in zip(names, values, strict=True) if n not in span.visible
            ]
            # Before the stages too, so that none can carry a hidden value into another slot.
            if span.observation:
                for value in hidden:
                    code.set(value, zero)
            for stage in span.observation:
                Channel(code, values, step, self._longest).apply(stage)
            for value in hidden:
                code.set(value, zero)
        for place, value in enumerate(values):
            code.add(f"{code.cell('sensed', place)} = {value}")

    def _spans(self) -> Iterator[Span]:
        """Each span, with what is written meanwhile confined to the worlds that are in it."""
        spans = self._schedule.spans
        if len(spans) == 1:
            yield spans[0]
            return
        for span in spans:
            first, end = map(self.code.number, (span.first, span.end))
            with self.code.when(f"(episode >= {first}) & (episode < {end})"):
                yield span

    def _load(self, tick: str, unused: set[str]) -> None:
        laws = self._laws
        self._now = {"dt": self.code.number(laws.task.dt), "episode": "episode", "tick": tick}
        self._reload(
            n for n, law in laws.variables.items() if law.kind != "value" and n not in unused
        )

    def _reload(self, names: Iterable[str]) -> None:
        self._now |= {name: self.code.load(self._laws.index[name]) for name in names}

    def _store(self, names: Iterable[str]) -> None:
        for name in names:
            self.code.store(self._laws.index[name], self._now[name])

    def _read(self, name: str) -> str:
        if name == "time":
            return self.code.once(f"{self._now['tick']} * {self._now['dt']}")
        return self._now[name]

    def _expression(self, owner: str) -> Expression:
        return Expression(self.code, self._read, owner)

    def _rule(self, name: str) -> str:
        return self._expression(f'"{name}"').number(self._order.rules[name])

    def _compute(self, names: Sequence[str]) -> None:
        for name in names:
            self._now[name] = self._rule(name)

    def _labelled(self, names: Iterable[str]) -> dict[str, str]:
        return {f'"{name}"': self._now[name] for name in names}

    def _check_finite(
        self, values: Mapping[str, str], earlier: Mapping[str, str] | None = None
    ) -> None:
        """One sum tests many. If one fails, so may some `earlier` value, which is the cause."""
        code, labels = self.code, list(values)
        for start in range(0, len(labels), _SUM_LENGTH):
            part = {label: values[label] for label in labels[start : start + _SUM_LENGTH]}
            with code.when_not_finite(" + ".join(part.values())):
                exact = " + ".join(f"{value} * 0.0" for value in part.values())
                with code.when(f"isnan({exact})"):
                    for label, value in {**(earlier or {}), **part}.items():
                        cause = f"{label} is no longer finite: it is {{}}"
                        code.fail_if(f"~isfinite({value})", cause, value)
