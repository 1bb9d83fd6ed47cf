"""A program plays an exercise.

The environment answers each action at once, and never moves by itself. The exercise's clock is
simulated: a decision takes one tick, and one more for each whole tick that the agent thought.
An exercise of a fixed set has no clock, and ends with its last move.
"""

import time
from array import array
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from agent_sdk.loading import agent_function, run_agent
from model_node.env import AgentEnv, armed_simulation
from model_node.simulation.action_queue import ActionTiming, whole_ticks
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from sage_core.errors import ConfigError, InputError, RunError, RunOver
from sage_core.schema.experiment import Agent
from sage_core.seat_env import Step
from sage_core.trouble import Trouble
from sage_eval.adjusted_score import Factor, factor
from sage_eval.anytime.session import (
    AnytimeResult,
    AnytimeSession,
    Exercise,
    ExerciseResult,
    Session,
)

FIRST_SECONDS = 10.0
EXERCISES = 16
_TICK_SECONDS = 0.1


class ProgramSubject:
    """An agent function that takes the test.

    Loading it checks it. Each exercise calls its function anew, since the spaces differ.
    `crashes` has the message of each crash, by the exercise's number.
    """

    def __init__(self, agent: Agent) -> None:
        if not agent.use:
            raise InputError(
                "the anytime test takes an agent with use, and not a command or a policy"
            )
        if agent.is_privileged:
            raise InputError("the anytime test gives no copy of the world, so it takes no planner")
        try:
            agent_function(agent, Path())
        except ConfigError as problem:
            raise InputError(f"{agent.name}: {problem}") from None
        self._agent = agent
        self.crashes: dict[int, str] = {}

    def begin(
        self, result: AnytimeResult, seconds: float, adjust: Factor = factor
    ) -> AnytimeSession:
        """A test whose first exercise lasts `seconds`."""
        think = self._agent.think
        _, thinking_ticks = ActionTiming("charged", think, _TICK_SECONDS).charge(0.0)
        pace = 1 / (_TICK_SECONDS * (1 + thinking_ticks))
        return AnytimeSession(result, seconds, pace, declared=think is not None, adjust=adjust)

    def play(self, session: Session) -> ExerciseResult:
        """The next exercise. A crash only ends it, so that no agent can crash to escape a score."""
        exercise = session.next_exercise()
        checked = CheckedSetup(exercise.setup)
        with closing(armed_simulation(checked, exercise.setup.experiment.seed)) as simulation:
            env = _TimedEnv(simulation, exercise, self._agent.think)
            try:
                run_agent(agent_function(self._agent, Path()), env)
            except RunError as error:
                self.crashes[exercise.number] = str(error)
        crashed = exercise.number in self.crashes
        left = not (crashed or simulation.over) and len(env.rewards) < exercise.quota
        trouble = Trouble(
            len(env.rewards), env.refused, crashes=int(crashed), early_exits=int(left)
        )
        return session.finish(exercise, env.rewards, env.last_action, trouble)


class _TimedEnv(AgentEnv):
    def __init__(self, simulation: Simulation, exercise: Exercise, think: float | None) -> None:
        super().__init__(simulation)
        self.rewards = array("d")
        self._ticks_used = self.refused = 0
        dt, self._has_clock = simulation.checked.dt, exercise.seconds is not None
        if exercise.seconds is None:
            # Thinking is free, so each move takes one tick.
            think, self._ticks_allowed = 0.0, exercise.quota
        else:
            self._ticks_allowed = whole_ticks(exercise.seconds, dt)
        self._timing = ActionTiming("charged", think, dt)
        self._began = self._answered_at = 0.0

    @property
    def last_action(self) -> float:
        """In seconds of the exercise's clock, or of the wall clock if it has none."""
        if self._has_clock:
            return self._ticks_used * self._world.dt
        return self._answered_at - self._began

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Only the first starts anything, so that no agent can draw new places until they suit."""
        if self._world.running:
            if self._simulation.over:
                raise RunOver(self._simulation.over)
            return self._observe(), self._info(0)
        first = super().reset(seed=seed)
        self._began = self._answered_at = time.perf_counter()
        return first

    def step(self, action: Any) -> Step:
        self._spend()
        step = super().step(action)
        self._note_reward()
        return step

    def send(self, values: Mapping[str, float]) -> None:
        self._spend()
        super().send(values)
        self._note_reward()

    def send_chunk(
        self, actions: Any, every: int | str | None = None, wait: bool | None = None
    ) -> Step:
        raise InputError("the anytime test scores each decision, so it takes no chunks")

    def _spend(self) -> None:
        if not self._world.running:
            return
        measured = time.perf_counter() - self._answered_at
        ticks = 1 + self._timing.charge(measured)[1]
        if self._simulation.over or self._ticks_used + ticks > self._ticks_allowed:
            self._simulation.over = "the exercise's time is up"
            raise RunOver(self._simulation.over)
        self._ticks_used += ticks

    def _note_refusal(self, info: dict[str, Any], reason: str) -> None:
        self.refused += 1
        super()._note_refusal(info, reason)

    def _note_reward(self) -> None:
        self.rewards.append(self._seat.reward)
        self._answered_at = time.perf_counter()
