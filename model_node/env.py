"""A world in the caller's own process, as a Gymnasium environment."""

import copy
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from msgspec.structs import replace

from model_node.engines.engine_set import EngineSet
from model_node.language.box_actions import BoxReader
from model_node.loading.dictionaries import as_file_data
from model_node.simulation.action_queue import ActionQueue, Chunk, Plan
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.layout import seat_spec
from model_node.simulation.observation import image_copies, native_engine, observe, own_info
from model_node.simulation.simulation import Simulation, agent_seed
from model_node.world.world import World
from sage_core.agent_messages import OBSERVATION_AGE, ReportKind, SeatSpec
from sage_core.chunks import chunk_rule
from sage_core.document import Document
from sage_core.errors import InputError, RunOver
from sage_core.journal import TERMINATED, TRUNCATED, Line
from sage_core.scene import clock_values, render
from sage_core.scene.raster import HEIGHT, WIDTH
from sage_core.schema.entry import Entry
from sage_core.schema.experiment import ClockMode
from sage_core.seat_env import TOO_LATE, Reading, SeatEnv, Step, action_values
from sage_core.setup import read_entry

_array = np.array
_FROM_PROGRAM = "live: intervene"


def armed_simulation(
    checked: CheckedSetup,
    seed: int,
    journal: list[Line] | None = None,
    engines: EngineSet | None = None,
) -> Simulation:
    """With the experiment's schedule armed. It may take over the `engines` of an earlier one."""
    simulation = Simulation(checked, seed, journal, engines=engines)
    for entry in checked.experiment.schedule:
        simulation.arm(entry)
    return simulation


def local_clock(checked: CheckedSetup) -> ClockMode:
    """In the caller's process nothing can tick by itself, so real time becomes lockstep."""
    return "charged" if checked.experiment.clock.mode == "charged" else "lockstep"


def next_episode(simulation: Simulation, state: Mapping[str, float] | None) -> None:
    """One that is running is abandoned."""
    if simulation.world.running:
        simulation.abandon_episode()
    if simulation.over:
        raise RunOver(simulation.over)
    simulation.begin_episode(state)


def check_one_agent(checked: CheckedSetup) -> None:
    if len(checked.agents) != 1:
        raise InputError(f"this has {len(checked.agents)} agents, so it needs make_parallel")


def given_state(options: Mapping[str, Any]) -> Any:
    """The `state` among a reset's options, checked as a `set` is."""
    plain = {
        name: np.asarray(value).tolist() for name, value in (options.get("state") or {}).items()
    }
    return Entry.parse({"set": plain}).set if plain else None


def check_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise InputError(f'render_mode is "rgb_array" or None, not "{render_mode}"')
    return render_mode


def picture(world: World, size: tuple[int, int] = (WIDTH, HEIGHT)) -> Any:
    """`size` is the width and height of a scene or of gauges."""
    laws = world.laws
    if world.engine and world.episode >= 0 and (own := world.engine.draw()) is not None:
        return own
    for name, image in laws.images.items():
        if world.images.get(name) is not None and image.dtype == "uint8":
            return _array(world.images[name], np.uint8)
    ranges = {name: law.range for name, law in laws.variables.items()}
    clock = clock_values(laws.task.dt, world.step, world.episode)
    return render(laws.task.scene, world.true_state() | clock, ranges, size)


class AgentEnv(SeatEnv):
    """The only seat of a run, giving exactly what a connection to it would.

    The clock is charged if the experiment says so, and otherwise lockstep.
    """

    _names_everything = False

    def __init__(self, simulation: Simulation) -> None:
        checked = simulation.checked
        check_one_agent(checked)
        self._adopt(simulation)
        super().__init__(self.seat, simulation.agent_seed(0))
        if self._native:  # Its own objects, which may be of its own classes.
            simulation.start()
            env = native_engine(simulation).env
            self.observation_space = copy.deepcopy(env.observation_space)
            self.action_space = copy.deepcopy(env.action_space)
            self._seed_actions(self.agent_seed)
        self._table = self._choice_table()
        needs_checks = self._native or checked.experiment.clip_actions
        self._box = BoxReader(() if needs_checks else self._actuators)
        self._chunk_rule, self._told_age = self.seat.chunks, self.seat.told_age
        is_plain = self._chunk_rule is None and not (self._told_age or self._actions.copier)
        self._queues_actions = not (self._actions.timing.is_immediate and is_plain)
        self._thought = self._actions.timing.charge(0.0)[0]
        self._speed = checked.experiment.clock.speed
        self._observed_at = 0.0
        self._unread = 0.0

    @property
    def seat(self) -> SeatSpec:
        spec = seat_spec(self._simulation.checked, self._seat, self._names_everything)
        return replace(spec, clock=self._actions.timing.mode)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """The world's seed is not the agent's to choose, so `seed` seeds only `np_random`."""
        super().reset(seed=seed)
        if self._native:
            self._refuse_options(options)
        if self._world.running and self._world.step == 0:
            return self._observe(), self._info(0)
        return self._begin(None)

    def step(self, action: Any) -> Step:
        try:
            values = self._table[action] if self._table else self._box.read(action)
        except (KeyError, TypeError):
            values = None
        world = self._world
        if values is None or self._queues_actions or not world.running:
            return self._step_slowly(action)
        seat, simulation = self._seat, self._simulation
        simulation.act(seat, values, self._thought)
        ended = simulation.tick()
        info = {"tick": world.step, "skipped": 0}
        if seat.news:
            self._add_news(info)
        observation = self._observe() if seat.images else _array(seat.sensed)
        if not ended:
            return observation, seat.feedback, False, False, info
        return observation, seat.feedback, ended & TERMINATED > 0, ended >= TRUNCATED, info

    def send(self, values: Mapping[str, float]) -> None:
        """With no clock of its own, the world moves on by one decision."""
        self._unread += self._decide({name: float(values[name]) for name in values}, None)[1]

    def send_chunk(
        self, actions: Any, every: int | str | None = None, wait: bool | None = None
    ) -> Step:
        rule = chunk_rule(every, wait, self._chunk_rule, self._world.dt)
        values, form, refusal = self._read_chunk(actions)
        self._queues_actions = True
        if not self._world.running and actions is not None:
            self._actions.refuse_stale_chunk()
            refusal = TOO_LATE
        step = self._decide({}, refusal, form, Chunk(values, self._world.step, rule))
        if self._seat.news:
            self._add_news(step[4])
        return step

    def latest(self) -> Reading:
        if not self._world.running and not self._unread:
            self._check_open()
        return self.shown()

    def decide(self, values: dict[str, float] | None, thought: float) -> None:
        self._observed_at, self._threads = time.perf_counter() - thought, None
        if values is None:
            self._unread += self.send_chunk(None, 1, False)[1]
        else:
            self.send(values)

    def shown(self) -> Reading:
        seat, world, ended = self._seat, self._world, self._simulation.ended
        values = dict(zip(self.observation_names, seat.sensed, strict=True))
        reward, self._unread = self._unread, 0.0
        news = tuple(seat.news)
        seat.news.clear()
        flags = ended & TERMINATED > 0, ended >= TRUNCATED
        images, age = image_copies(seat), seat.age if self._told_age else None
        ages = seat.ages if self._told_age else {}
        return Reading(values, world.episode, world.step, reward, *flags, news, images, age, ages)

    def action_masks(self) -> Any:
        return native_engine(self._simulation).action_masks() if self._native else None

    def begin_test(self) -> None:
        self._simulation.choose_test()

    def request_timeout(self, seconds: float) -> float | None:
        return None

    def report_novelty(self, text: str = "") -> None:
        self._simulation.event("novelty", text, self._seat.name)

    def record_event(self, kind: ReportKind, text: str) -> None:
        self._simulation.event(kind, text, self._seat.name)

    def close(self) -> None:
        self._simulation.close()

    def _adopt(self, simulation: Simulation) -> None:
        self._simulation, self._world = simulation, simulation.world
        self._seat = simulation.seats[0]
        self._actions = ActionQueue(simulation, self._seat, local_clock(simulation.checked))
        self._copy_world = self._actions.copier.copy if self._actions.copier else None

    def _begin(self, state: Mapping[str, float] | None) -> tuple[Any, dict[str, Any]]:
        next_episode(self._simulation, state)
        info = self._info(0)
        if self._seat.news:
            self._add_news(info)
        self._unread, self._observed_at = 0.0, time.perf_counter()
        return self._observe(), info

    def _observe(self) -> Any:
        return observe(self._simulation, self._seat)

    def _info(self, skipped: int) -> dict[str, Any]:
        info: dict[str, Any] = {"tick": self._world.step, "skipped": skipped}
        if self._told_age:
            info[OBSERVATION_AGE] = self._seat.age
        return info | own_info(self._simulation, self._seat) if self._native else info

    def _seed_actions(self, seed: int) -> None:
        self.action_space.seed(seed)

    def _step_slowly(self, action: Any) -> Step:
        try:
            values, refusal = action_values(self._actuators, action, self._native), None
        except ValueError as error:
            values, refusal = {}, str(error)
        step = self._decide(values, refusal, action if self._native else None)
        if self._seat.news:
            self._add_news(step[4])
        return step

    def _decide(
        self,
        values: dict[str, float],
        refusal: str | None,
        form: Any = None,
        chunk: Chunk | None = None,
    ) -> Step:
        simulation, world, seat = self._simulation, self._world, self._seat
        actions, first, reward = self._actions, world.step, 0.0
        if world.running:
            measured = (time.perf_counter() - self._observed_at) * self._speed
            refusal = actions.put(
                values, measured, refusal=refusal, form=form, chunk=chunk, speed=self._speed
            )
            if self._threads:
                self._watch_threads()
        else:
            self._check_open()
            refusal = refusal or seat.refusal(values)
        while actions.pending or actions.unanswered:
            actions.deliver()
            if simulation.tick():
                actions.clear()
            reward += seat.feedback
        info = self._info(max(0, world.step - first - 1))
        if refusal:
            self._note_refusal(info, refusal)
        self._observed_at, ended = time.perf_counter(), simulation.ended
        return self._observe(), reward, ended & TERMINATED > 0, ended >= TRUNCATED, info

    def _check_open(self) -> None:
        if self._simulation.over:
            raise RunOver(self._simulation.over)
        if self._world.episode < 0:
            raise ResetNeeded("call reset before the first step")

    def _add_news(self, info: dict[str, Any]) -> None:
        info["news"] = tuple(self._seat.news)
        self._seat.news.clear()


@dataclass(frozen=True)
class SavedWorld:
    """What `save` returns. It lives in memory; a recording is the form to keep."""

    _simulation: Simulation
    _engines: dict[str, Any]
    _plan: Plan | None = None


class LocalEnv(AgentEnv):
    """The researcher's view: an agent's, with the seed and the true state as well.

    `reset(seed=...)` starts the whole run again, schedule included; `reset()` its next episode.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}
    _names_everything = True

    def __init__(self, checked: CheckedSetup, render_mode: str | None = None) -> None:
        super().__init__(self._first_simulation(checked, render_mode))
        self._seed_actions(agent_seed(checked.experiment.seed, 0))
        # From `intervene`: those that came before any episode, and those that no tick has followed.
        self._lasting: list[Entry] = []
        self._newest: tuple[int, list[Entry]] = 0, []

    def _first_simulation(self, checked: CheckedSetup, render_mode: str | None) -> Simulation:
        self.render_mode = check_render_mode(render_mode)
        self.metadata = self.metadata | {"render_fps": max(1, round(1 / checked.dt))}
        return armed_simulation(checked, checked.world_seed)

    @property
    def state(self) -> dict[str, float]:
        """A copy of the true values, by name."""
        return self._world.true_state()

    @property
    def draws(self) -> dict[str, float]:
        """What the schedule has drawn for this episode, by name."""
        return dict(self._simulation.draws)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start the next episode or, with a seed, the run. `options={"state": {...}}` sets
        variables."""
        if seed is not None:
            SeatEnv.reset(self, seed=seed)
            self._restart(int(seed))
        return self._begin(given_state(options) if options else None)

    def intervene(self, entry: Mapping[str, Any] | str) -> None:
        """Add one entry to the schedule, as a dictionary or in YAML. It fires now, or as it says.

        One that comes before the first reset is a part of the schedule, which a seed starts again.
        A later one is dropped, with a warning, by a `reset(seed=N)` that follows a step.
        """
        if isinstance(entry, str):
            parsed, document = read_entry(entry)
        else:
            document = Document.of(as_file_data(entry), "entry")
            parsed = document.parse(Entry)
        simulation = self._simulation
        with document.locate():
            simulation.arm(parsed, _FROM_PROGRAM)
        if self._world.episode < 0:
            self._lasting.append(parsed)
        else:
            self._newest = simulation.ticks, [*self._since_last_tick(), parsed]

    def _since_last_tick(self) -> list[Entry]:
        ticks, entries = self._newest
        return entries if ticks == self._simulation.ticks else []

    def _restart(self, seed: int) -> None:
        """An entry that no tick has followed is meant for the new run."""
        last, newest = self._simulation, self._since_last_tick()
        if any(entry not in (*self._lasting, *newest) for entry in last.live_entries):
            warnings.warn(
                "reset(seed=...) starts the run again, without what intervene() added in mid-run",
                stacklevel=3,
            )
        self._adopt(armed_simulation(last.checked, seed, engines=last.engines))
        self.agent_seed = self._simulation.agent_seed(0)
        for entry in (*self._lasting, *newest):
            self._simulation.arm(entry, _FROM_PROGRAM)
        self._newest = 0, newest

    def save(self) -> SavedWorld:
        """The world, its channels and its schedule, as they are now."""
        engines = self._simulation.engines
        snapshots = engines.snapshot()
        return SavedWorld(self._simulation.copy_with(engines), snapshots, self._actions.plan)

    def restore(self, saved: SavedWorld) -> Any:
        """Go back to a saved world, any number of times. Returns its observation."""
        engines = self._simulation.engines
        engines.restore(saved._engines)
        self._adopt(saved._simulation.copy_with(engines))
        self._actions.plan = saved._plan
        self._queues_actions |= saved._plan is not None
        self._observed_at = time.perf_counter()
        return self._observe()

    def render(self) -> Any:
        return picture(self._world) if self.render_mode else None
