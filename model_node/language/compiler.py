"""Write a task's laws as three Python functions of a world `w` and its state list `s`.

begin    start an episode: every init, then the senses
advance  one tick, in the order that the manual gives; returns the TERMINATED and TRUNCATED bits
reveal   all the true values, with each `value` computed afresh
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import TracebackType
from typing import Any

from model_node.language.laws import FALSE, Laws
from model_node.language.ordering import closure
from model_node.language.tick_order import TickOrder
from sage_core.errors import RunError
from sage_core.expressions.python_source import RUNTIME, Writer
from sage_core.expressions.tree import Node
from sage_core.streams import draw
from sage_core.user_code import describe_exception

SensorNames = tuple[tuple[str | None, ...], ...]
_FILE = "<task>"
_ENGINE = "the task's engine"
_SUM_LENGTH = 100
_NEVER_FAIL = ("sin", "cos", "tan", "atan", "tanh")


class CompiledLaws:
    """Laws as Python functions, for seats whose slots hold `sensors`. `streams` name `w.keys`."""

    def __init__(self, laws: Laws, sensors: SensorNames) -> None:
        self._laws, self._sensors = laws, sensors
        source = _Source(laws, sensors)
        self.streams = list(source.streams)
        self.disturbed = source.disturbed
        self._owners, self._locals = source.owners, source.locals
        namespace: dict[str, Any] = RUNTIME | {
            "draw": draw,
            "nan": math.nan,
            "NotFinite": FloatingPointError,
        }
        namespace["Undefined"] = (ArithmeticError, ValueError)
        exec(compile("\n".join(source.lines), _FILE, "exec"), namespace)
        self.begin: Callable[..., None] = namespace["begin"]
        self.advance: Callable[..., int] = namespace["advance"]
        self.reveal: Callable[..., list[float]] = namespace["reveal"]

    @classmethod
    def of(cls, laws: Laws, sensors: SensorNames) -> "CompiledLaws":
        if sensors not in laws.compiled:
            laws.compiled[sensors] = cls(laws, sensors)
        compiled: CompiledLaws = laws.compiled[sensors]
        return compiled

    def __deepcopy__(self, memo: Any) -> "CompiledLaws":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledLaws, (self._laws, self._sensors)

    def explain(self, error: Exception) -> str:
        """Which variable an exception from one of the functions came from, and why."""
        if isinstance(error, RunError):
            return str(error)
        trace: TracebackType | None = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != _FILE:
            trace = trace.tb_next
        owner = self._owners[trace.tb_lineno - 1] if trace else _ENGINE
        if trace is None or owner == _ENGINE:
            return f"{_ENGINE} failed: {describe_exception(error)}"
        values = trace.tb_frame.f_locals
        for local, label in self._locals.items():
            if not math.isfinite(values.get(local, 0.0)):
                return f"{label} is no longer finite: it is {values[local]}"
        if isinstance(error, ZeroDivisionError):
            return f"division by zero in {owner}"
        if isinstance(error, OverflowError):
            return f"{owner} is no longer finite: it overflowed"
        return f"{owner} has no value: {error}"


class _Source:
    def __init__(self, laws: Laws, sensors: SensorNames) -> None:
        self.lines: list[str] = []
        self.owners: list[str] = []
        self.streams: dict[str, int] = {}
        self._laws, self._sensors = laws, sensors
        self._local = {name: f"v{index}" for name, index in laws.index.items()}
        built_in = {"dt": repr(laws.task.dt), "tick": "tick", "episode": "float(w.episode)"}
        built_in["time"] = f"(tick * {laws.task.dt!r})"
        self._writer = Writer(self._local | built_in, self._draw)
        self._order = order = TickOrder(laws, (name for seat in sensors for name in seat))
        self._rules, self._values, self.disturbed = order.rules, order.values, order.disturbed
        # In the order of computing, so that the first one that is not finite is the cause.
        ordered = dict.fromkeys([*self._values, *laws.variables])
        self.locals = {self._local[name]: f'"{name}"' for name in ordered}
        self.locals |= {f"r{seat}": "the reward" for seat in range(len(sensors))}
        self._begin()
        self._advance()
        self._reveal()

    def _begin(self) -> None:
        laws = self._laws
        self._open("begin(w, s, keep, tick, engine_seed)")
        order, starts = self._order, self._order.starts
        if laws.seated.engine_writes:
            self._start(closure(laws.engine_reads, order.start_reads), starts)
            self._add("if engine_seed is not None:")
            self._call_engine("reset(engine_seed, ", "    ")
            for name in filter(self._local.__contains__, sorted(laws.engine_writes)):
                index = laws.index[name]
                self._add(f"if {index} in keep: v{index} = s[{index}]")
            self._derive("keep")
        self._start(set(order.begun) - laws.engine_writes, starts)
        self._finish(order.begun, order.stored_at_start)

    def _start(self, names: set[str], starts: dict[str, Node]) -> None:
        for name in filter(names.__contains__, starts):
            index = self._laws.index[name]
            guard = (
                "" if self._laws.variables[name].kind == "value" else f"if {index} not in keep: "
            )
            self._add(f"{guard}v{index} = {self._writer.number(starts[name])}", f'"{name}"')

    def _advance(self) -> None:
        laws, local = self._laws, self._local
        self._open("advance(w, s, actions, tick)")
        actuators = [law.name for law in laws.manipulables]
        if actuators:
            self._add(f"{self._listed(actuators)} = actions")
        for seat, meter in laws.meters.items():
            if meter.locks_at:
                empty = f"{local[meter.spent]} >= {meter.locks_at!r}"
                for law in laws.actuators(seat):
                    self._add(f"if {empty}: {local[law.name]} = {law.default!r}")
        moved = self._order.moved
        self._share_calls(self._rules[name] for name in (*self._values, *moved))
        self._compute(self._values)
        for name in moved:
            self._add(f"n{local[name]} = {self._writer.number(self._rules[name])}", f'"{name}"')
        self._writer.known.clear()
        if laws.seated.engine_writes:
            self._call_engine("step(", "")
        for name in moved:
            self._add(f"{local[name]} = n{local[name]}")
        if self.disturbed:
            both = self._listed(self.disturbed)
            self._add(f"if w.dynamics_stages: {both} = w.disturb([{both}])")
            self._derive("w.dynamics_stages")

        self._add("tick += 1.0")
        self._compute(self._order.afresh)
        for seat, reward in enumerate(laws.rewards):
            self._add(f"r{seat} = {self._writer.number(reward)}", "the reward")
        self._add(f"ended = 1 if {self._writer.truth(laws.terminate)} else 0", "terminate")
        if laws.truncate != FALSE:
            self._add(f"if {self._writer.truth(laws.truncate)}: ended += 2", "truncate")

        self._finish(self._order.checked, self._order.stored, laws.rewards)
        self._add("return ended")

    def _reveal(self) -> None:
        self._open("reveal(w, s, tick)")
        for name in self._values:
            self._add(f"try: {self._local[name]} = {self._writer.number(self._rules[name])}")
            self._add(f"except Undefined: {self._local[name]} = nan")
        self._add(f"return [{self._listed(self._local)}]")

    def _open(self, signature: str) -> None:
        self.lines.append(f"def {signature}:")
        self.owners.append("")
        if self._local:
            self._add(f"{self._listed(self._local)} = s")

    def _share_calls(self, trees: Iterable[Node]) -> None:
        """Make once each repeated call that cannot fail, such as the sine of a state."""
        variables = self._laws.variables
        calls = Counter(
            node
            for tree in trees
            for node in tree.walk()
            if node.op in _NEVER_FAIL and node.args[0].op == "name"
            if (law := variables.get(node.args[0].value)) and law.kind == "state"
        )
        for number, call in enumerate(call for call in calls if calls[call] > 1):
            self._add(f"c{number} = {self._writer.number(call)}", f'"{call.args[0].value}"')
            self._writer.known[call] = f"c{number}"

    def _compute(self, names: Iterable[str]) -> None:
        for name in names:
            self._add(
                f"{self._local[name]} = {self._writer.number(self._rules[name])}", f'"{name}"'
            )

    def _call_engine(self, call: str, indent: str) -> None:
        seated = self._laws.seated
        if seated.engine_parameters:
            values = f"({self._listed(seated.engine_parameters)})"
            self._add(f"{indent}if {values} != w.passed: w.pass_parameters({values})", _ENGINE)
        self._take_writes(f"w.engine.{call}{self._targets(seated.engine_reads)})", indent)

    def _derive(self, changed: str) -> None:
        """Let the engine catch up with its own variables, if they may have been `changed`."""
        if self._laws.engine_writes - self._laws.engine_owned:
            call = f"w.engine.derive({self._targets(self._laws.seated.engine_reads)})"
            self._add(f"if {changed} and (derived := {call}) is not None:", _ENGINE)
            self._take_writes("derived", "    ")

    def _take_writes(self, result: str, indent: str) -> None:
        local = self._local
        self._add(f"{indent}{self._targets(self._laws.seated.engine_writes)}= {result}", _ENGINE)
        if self._laws.seated.engine_returns_floats:
            return
        for name in filter(local.__contains__, sorted(self._laws.engine_writes)):
            self._add(f"{indent}{local[name]} = float({local[name]})", _ENGINE)

    def _targets(self, names: Iterable[str]) -> str:
        targets = []
        for name in names:
            scalars = self._laws.groups.get(name, (name,))
            if not scalars:
                targets.append(f"w.images[{name!r}]")
            else:
                is_scalar = scalars == (name,)
                targets.append(self._local[name] if is_scalar else f"({self._listed(scalars)})")
        return "".join(f"{target}, " for target in targets)

    def _finish(
        self, checked: Sequence[str], stored: Iterable[str], rewards: Sequence[Node] = ()
    ) -> None:
        # An environment's own values are passed on as they are, as a range finder's infinity is.
        exempt = self._laws.engine_writes if self._laws.seated.native else ()
        terms = [self._local[name] for name in checked if name not in exempt]
        terms += [f"r{seat}" for seat, reward in enumerate(rewards) if reward.op != "number"]
        for start in range(0, len(terms), _SUM_LENGTH):
            part = terms[start : start + _SUM_LENGTH]
            # One sum tests them all; the second test is for a sum that overflowed by itself.
            exact = " + ".join(f"{term} * 0.0" for term in part)
            self._add(f"if ({' + '.join(part)}) * 0.0 and ({exact}): raise NotFinite")
        for name in stored:
            self._add(f"s[{self._laws.index[name]}] = {self._local[name]}")
        for seat, slots in enumerate(self._sensors):
            sensed = ", ".join(self._local.get(name or "", "0.0") for name in slots)
            self._add(f"seat = w.seats[{seat}]; seat.sensed = [{sensed}]")
            if rewards:
                self._add(f"seat.reward = seat.feedback = r{seat}; seat.score += r{seat}")

    def _draw(self, stream: str) -> str:
        return f"draw(w.keys[{self.streams.setdefault(stream, len(self.streams))}] + w.position)"

    def _listed(self, names: Iterable[str]) -> str:
        return "".join(f"{self._local[name]}, " for name in names).rstrip()

    def _add(self, line: str, owner: str = "") -> None:
        self.lines.append(f"    {line}")
        self.owners.append(owner)
