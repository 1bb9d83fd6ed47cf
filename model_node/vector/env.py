"""Many compiled worlds, as a Gymnasium vector environment."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from model_node.env import picture
from model_node.simulation.layout import seat_spec
from model_node.simulation.simulation import DIVERGED, agent_seed
from model_node.vector import arguments
from model_node.vector.arguments import Values
from model_node.vector.code import Fault, Mask, Worlds
from model_node.vector.kernel import Kernel
from model_node.vector.spans import ScheduleSpans
from model_node.world.world import World
from sage_core.agent_messages import News
from sage_core.errors import InputError, RunError
from sage_core.phrases import describe_draws
from sage_core.seat_env import action_space, action_values, observation_space
from sage_core.streams import STRIDE, episode_start, stream_key

Info = dict[str, Any]


class CompiledVectorEnv(VectorEnv[Any, Any, Any]):
    """A vector environment that one compiled kernel steps. `observation_names` are its columns.

    `info` has `tick` and `skipped`, each with Gymnasium's mask. Its arrays may be read-only.
    SameStep adds `final_obs` and `final_info`.

    A bad action is refused in its own world only, whose last action holds, and `info["refused"]`
    says why. A law with no value raises RunError, but only in a branch that the world takes. Every
    world must then be reset.
    """

    def __init__(
        self,
        schedule: ScheduleSpans,
        kernel: Kernel,
        target: str,
        parameters: Values,
        mode: AutoresetMode,
        render_mode: str | None,
    ) -> None:
        checked, spec = schedule.checked, seat_spec(schedule.checked, schedule.seat, True)
        self._schedule, self._kernel, self._actuators = schedule, kernel, spec.actuators
        self._worlds, count = self._allocate(), kernel.code.count
        self._engine = kernel.code.engine
        self.num_envs, self.target, self.render_mode = count, target, render_mode
        self.metadata = {
            "autoreset_mode": mode,
            "render_modes": ["rgb_array"],
            "render_fps": max(1, round(1 / checked.dt)),
        }
        self.observation_names = [sensor.name for sensor in spec.sensors]
        self.single_observation_space = observation_space(spec)
        self.single_action_space = action_space(spec.actuators)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self.action_space.seed(agent_seed(checked.experiment.seed, 0))

        self._mode, self._next_step = mode, mode is AutoresetMode.NEXT_STEP
        self._ready = self._warned = False
        laws = schedule.laws.variables.values()
        usual = {law.name: np.full(count, law.constant) for law in laws if law.kind == "parameter"}
        self._parameters = usual | parameters
        self._seeds = [0] * count
        self._restart({world: checked.world_seed + world for world in range(count)})
        self._link()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_run"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._worlds = self._allocate()  # a copy of an array loses its layout
        for own, copied in zip(self._worlds, state["_worlds"], strict=True):
            own[...] = copied
        self._link()

    @property
    def state(self) -> Values:
        """A copy of the true values, by name. It visits each world, so it is slow beside `step`."""
        states = [world.true_state() for world in self._visit()]
        return {name: np.array([state[name] for state in states]) for name in states[0]}

    @property
    def draws(self) -> Values:
        """What the schedule has drawn for each world's episode, by name. NaN where it has not."""
        table = self._worlds.s
        episodes = table[:, self._kernel.episode]
        draws = {name: np.full(self.num_envs, np.nan) for name in self._kernel.drawn}
        for span in self._schedule.spans:
            is_within = (episodes >= span.first) & (episodes < span.end)
            for name in span.draws:
                draws[name][is_within] = table[is_within, self._kernel.drawn[name]]
        return draws

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        """A world that is given a seed starts its run again, and any other its next episode.

        `seed` is one number, or a list such as `[5, None, 9]`. The option `reset_mask`, a boolean
        array, resets only the worlds that it picks. The option `state` gives variables a first
        value, the same for all worlds or one each; a parameter keeps it until the next seed.
        """
        count, laws, worlds = self.num_envs, self._schedule.laws, self._worlds
        options = options or {}
        seeds = arguments.seeds_by_world(seed, count)
        mask = arguments.reset_mask(options, count, self._ready)
        given = arguments.values_by_world(laws, options.get("state") or {}, count, shared=True)
        super().reset(seed=seeds[0] if mask[0] else None)
        self._restart({k: seed for k, seed in enumerate(seeds) if seed is not None and mask[k]})
        for name, values in given.items():
            self._write(name, mask, values)
            worlds.keep[laws.index[name]] = True
        try:
            self._begin(mask)
        finally:
            worlds.keep[:] = False
        self._ready = True
        return worlds.sensed.copy(), self._info_of(mask)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        _, _, _, sensed, feedback, terminated, truncated, ended, _, ticks = self._worlds
        if not self._ready:
            raise ResetNeeded("call reset before the first step, and after a failure")
        if not self._next_step:
            arguments.check_none_ended(ended)
        inbox = self._inbox
        if type(actions) is np.ndarray and (actions.shape, actions.dtype.kind) in self._plain:
            inbox[...] = actions
        else:
            self._actions[...] = arguments.action_table(self._actuators, actions, self.num_envs)
        try:
            refusals = self._run(ended, True)
        except (Fault, RunError) as fault:
            raise self._failure(fault) from None
        info = self._usual_info.copy()
        info["tick"] = ticks.copy()
        if refusals:
            self._note_refusals(info)
        if self._engine and len(self._engine.diverged):
            self._note_divergence(info, self._engine.diverged)
        result = sensed.copy(), feedback.copy(), terminated.copy(), truncated.copy(), info
        if self._next_step or self._mode is AutoresetMode.DISABLED or not ended.any():
            return result
        info = self._begin_at_once(result[0], info)
        return sensed.copy(), *result[1:4], info

    def render(self) -> Any:
        if self.render_mode and self._engine:
            return tuple(map(self._engine.batch.draw, range(self.num_envs)))
        return tuple(picture(world) for world in self._visit()) if self.render_mode else None

    def close_extras(self, **keywords: Any) -> None:
        if self._engine:
            self._engine.batch.close()

    def _allocate(self) -> Worlds:
        code = self._kernel.code
        try:
            return code.allocate()
        except (MemoryError, ValueError):
            size = f"{code.count:,} worlds need {code.count * code.width * 8 / 1e9:,.0f} GB"
            raise InputError(f"{size}. Use fewer, or a shorter delay") from None

    def _link(self) -> None:
        """Make all that a copy of this environment cannot carry: code, views and shared arrays."""
        count, first = self.num_envs, self._kernel.actions
        self._run = self._kernel.code.bind(self._worlds)
        self._actions = self._worlds.s[:, first : first + len(self._actuators)]
        shape = self.action_space.shape if self._actuators else None
        self._inbox = self._actions[:, 0] if shape == (count,) else self._actions
        self._plain = {(shape, kind) for kind in "biuf"}
        everyone, zeros = np.ones(count, np.bool_), np.zeros(count, np.int64)
        everyone.flags.writeable = zeros.flags.writeable = False
        self._usual_info = {
            "tick": zeros,
            "_tick": everyone,
            "skipped": zeros,
            "_skipped": everyone,
        }

    def _restart(self, seeds: Mapping[int, int]) -> None:
        if not seeds:
            return
        chosen, streams = np.array(list(seeds)), self._kernel.code.streams
        for world, seed in seeds.items():
            self._seeds[world] = seed
        keys = [[stream_key(seed, stream) for stream in streams] for seed in seeds.values()]
        self._worlds.keys[chosen] = np.array(keys, np.uint64)
        self._worlds.s[chosen, self._kernel.episode] = -1
        for name, values in self._parameters.items():
            self._write(name, chosen, values)

    def _write(self, name: str, chosen: Any, values: Any) -> None:
        index = self._schedule.laws.index[name]
        for column in {index, self._kernel.unpinned.get(name, index)}:
            self._worlds.s[chosen, column] = values[chosen]

    def _begin(self, mask: Mask) -> None:
        try:
            self._run(mask, False)
        except (Fault, RunError) as fault:
            raise self._failure(fault) from None

    def _begin_at_once(self, observations: Any, info: Info) -> Info:
        """Same-step autoreset: what the ended worlds last saw moves into the info."""
        ended = self._worlds.ended.copy()
        final = np.full(self.num_envs, None, object)
        for world in np.flatnonzero(ended).tolist():
            final[world] = observations[world]
        self._begin(ended)
        fresh: Info = self._usual_info | {"tick": self._worlds.ticks.copy()}
        fresh |= {"final_obs": final, "_final_obs": ended, "_final_info": ended.copy()}
        fresh["final_info"] = last = self._info_of(ended) | {"tick": info["tick"] * ended}
        if "news" in info:
            last |= {"news": info["news"], "_news": info["_news"]}
        if "refused" not in info:
            return fresh
        for part, mask in ((last, ended), (fresh, ~ended)):
            if (refused := info["_refused"] & mask).any():
                part |= {"refused": np.where(refused, info["refused"], None), "_refused": refused}
        return fresh

    def _info_of(self, mask: Mask) -> Info:
        return self._usual_info | {"_tick": mask.copy(), "_skipped": mask.copy()}

    def _note_refusals(self, info: Info) -> None:
        refused = self._worlds.refused & (info["tick"] > 0)
        reasons = np.full(self.num_envs, None, object)
        for world in np.flatnonzero(refused):
            try:
                values = action_values(self._actuators, self._actions[world])
                reasons[world] = self._schedule.seat.refusal(values)
            except ValueError as error:
                reasons[world] = str(error)
        info["refused"], info["_refused"] = reasons, refused
        if not self._warned:
            self._warned, first = True, refused.argmax()
            warnings.warn(f"an action was refused in world {first}: {reasons[first]}", stacklevel=3)

    def _note_divergence(self, info: Info, worlds: Any) -> None:
        info["news"] = np.full(self.num_envs, None)
        info["_news"] = np.zeros(self.num_envs, np.bool_)
        for world in worlds:
            info["news"][world], info["_news"][world] = (News("announcement", DIVERGED),), True
        warnings.warn(f"in world {worlds[0]}, {DIVERGED}", stacklevel=3)

    def _failure(self, fault: Fault | RunError) -> RunError:
        self._ready = False
        if isinstance(fault, RunError):
            return fault
        cause = self._kernel.code.causes[fault.number - 1].format(fault.value)
        episode = int(self._worlds.s[fault.world, self._kernel.episode])
        where = f"world {fault.world}, tick {fault.tick} of episode {episode}"
        own = {name: values[fault.world] for name, values in self.draws.items()}
        cause += describe_draws({name: value for name, value in own.items() if not np.isnan(value)})
        return RunError(f"{self._schedule.laws.task.name}, {where}: {cause}")

    def _visit(self) -> Iterator[World]:
        """The model world, made to stand for each world in turn."""
        world, worlds = self._schedule.world, self._worlds
        for seed, row, step in zip(self._seeds, worlds.s, worlds.ticks.tolist(), strict=True):
            world.state = row[: len(world.state)].tolist()
            world.episode, world.step = int(row[self._kernel.episode]), step
            world.position = episode_start(world.episode) + step * STRIDE
            world.keys = [stream_key(seed, stream) for stream in world.compiled.streams]
            yield world
