"""Load the policy that an agent names, check it against its seat, and play it."""

import copy
import math
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from agent_sdk.policies.function_policy import FunctionPolicy
from agent_sdk.policies.inputs import InputBuilder
from agent_sdk.policies.interface import Misfit, NoAnswer, Policy, shape_in_words
from agent_sdk.policies.onnx_policy import OnnxPolicy
from agent_sdk.policies.sb3_files import statistics_beside
from agent_sdk.policies.sb3_policy import Sb3Policy
from sage_core.agent_messages import ChunkRule, SeatSpec
from sage_core.chunks import actions_in
from sage_core.errors import ConfigError, UserCodeError
from sage_core.native_spaces import Parts, resting_value
from sage_core.schema.experiment import Agent
from sage_core.schema.policy import ONNX, SB3, is_model_file, is_server
from sage_core.seat_env import SeatEnv, seat_spaces
from sage_core.user_code import moved_reference, search_from

_KINDS = f"A policy is FILE{ONNX}, FILE{SB3}, file.py:name, module:name or ws://HOST:PORT."
_RETRY_SECONDS = 0.25
_NOT_INTEGERS = (float, np.floating, np.bool_)
_OF_AN_ENVIRONMENT = ("reset", "step", "unwrapped", "action_space", "observation_space")


def policy_files(agent: Agent, folder: Path) -> list[Path]:
    """Its model and any statistics, if it has them. A ConfigError if one is not there."""
    if not agent.policy or not is_model_file(agent.policy):
        return []
    files = [_existing(agent.policy, folder, "policy")]
    if agent.normalize:
        files.append(_existing(agent.normalize, folder, "normalize"))
    elif agent.normalize is None and files[0].suffix.lower() == SB3:
        files += filter(None, statistics_beside(files[0])[:1])
    return files


class PolicyPlayer:
    """An agent function that plays a policy. A ConfigError's path starts at the agent's keys."""

    def __init__(self, agent: Agent, folder: Path) -> None:
        self._agent, self._policy = agent, _loaded(agent, folder)

    def __call__(self, env: SeatEnv) -> None:
        self._policy.report = env.record_event
        with closing(self._policy):
            self._start(env.seat)
            if is_model_file(str(self._agent.policy)):
                # Before the clock starts, for a first inference is slow.
                blank = resting_value(copy.deepcopy(env.observation_space))
                self._check_first(blank, np.ones(spaces.flatdim(env.action_space), bool))
            self._is_checked = False
            while True:
                observation, ended, self._begins = env.reset()[0], False, True
                while not ended:
                    observation, _, terminated, truncated, _ = self._play(env, observation)
                    ended = terminated or truncated

    def check(
        self, seat: SeatSpec, observation: Any, masks: Any, hidden: Collection[str]
    ) -> tuple[str, ...]:
        """Try it on one observation. Returns what its user should be told."""
        try:
            with closing(self._policy):
                self._start(seat, hidden)
                output = self._check_first(observation, masks)
        except UserCodeError as error:
            given = f"given {shape_in_words(self._inputs(observation))}"
            cause = f"{given}, {error}"
            if getattr(error.__cause__, "name", None) in _OF_AN_ENVIRONMENT:
                cause += "\nA policy gets an observation. To get the environment, give it as "
                cause += "--agent, or under use."
            raise ConfigError(cause, ("policy",)) from None
        except NoAnswer as error:
            raise ConfigError(str(error), ("policy",)) from None
        return tuple(dict.fromkeys([*self._policy.notices, *self._chunk_notices(output)]))

    def _start(self, seat: SeatSpec, hidden: Collection[str] = ()) -> None:
        self._seat, own = seat, self._agent.chunks
        self._rule = self._given_rule = own.rule(seat.dt) if own else seat.chunks
        self._inputs = InputBuilder(self._agent.inputs, seat, hidden)
        self._actions = Parts(seat_spaces(seat)[1], "action", set())
        space = self._actions.space
        is_a_vector = (
            isinstance(space, spaces.Box) and space.dtype.kind == "f" and len(space.shape) == 1
        )
        self._box = space.shape if is_a_vector else None
        self._is_discrete = isinstance(space, spaces.Discrete)
        self._policy.start()

    def _play(self, env: SeatEnv, observation: Any) -> tuple[Any, ...]:
        try:
            decide = self._decide if self._is_checked else self._check_first
            output = decide(observation, env.action_masks())
        except NoAnswer:
            # A clock that waits would give a score for a policy that never played.
            if self._seat.clock != "realtime":
                raise
            return env.send_chunk(None, math.ceil(_RETRY_SECONDS / self._seat.dt), False)
        if self._policy.internals:
            env.report_internals(**self._policy.internals)
        rule = self._rule
        step = env.send_chunk(output, rule.every, rule.wait) if rule else env.step(output)
        if self._agent.inputs is not None:
            played = self._last_played(output, rule, step[4]) if rule else output
            is_floats = type(played) is np.ndarray and played.dtype.kind == "f"
            if is_floats and played.shape == self._box:
                self._inputs.previous = played.astype(float)
            elif self._fits(played):
                self._inputs.previous = np.array(self._actions.numbers(played))
        return step

    def _check_first(self, observation: Any, masks: Any) -> Any:
        space, self._begins, hint = self._actions.space, True, ""
        try:
            self._policy.check(self._inputs(observation), space)
            output = self._decide(observation, masks)
            if self._rule is None and not self._fits(output) and self._looks_like_a_chunk(output):
                self._rule = ChunkRule()
            if self._rule and not self._is_a_chunk(output):
                wanted = f"a chunk of actions, each of {shape_in_words(space)}"
                raise Misfit("output", shape_in_words(output), wanted)
            if self._rule is None and not self._fits(output):
                if self._is_a_chunk(output):
                    hint = "If that is a chunk of actions, give the agent chunks."
                raise Misfit("output", shape_in_words(output), shape_in_words(space))
        except Misfit as misfit:
            if misfit.side == "input":
                hint = "To build another input, give the agent inputs."
            raise ConfigError(f"{self._agent.policy} {misfit}", ("policy",), hint=hint) from None
        self._is_checked = True
        return output

    def _decide(self, observation: Any, masks: Any) -> Any:
        if self._begins:
            self._begins, self._inputs.previous = False, np.zeros(len(self._actions.scalars))
            self._policy.reset()
        output = _plain(self._policy.act(self._inputs(observation), masks))
        if self._rule is None and isinstance(output, np.ndarray) and output.size == 1:
            output = output.item() if self._is_discrete else output
        if self._is_discrete and isinstance(output, _NOT_INTEGERS) and float(output).is_integer():
            return int(output)  # The space holds neither numpy's True nor 1.0.
        # For `send_chunk`, None is no mistake.
        return () if output is None and self._rule else output

    def _last_played(self, chunk: Any, rule: ChunkRule, info: dict[str, Any]) -> Any:
        """The chunk's action for the tick that has just passed, or its last."""
        try:
            actions = actions_in(chunk)
        except ValueError:
            return None
        count = rule.every if rule.wait else info["skipped"] + 1
        return actions[min(count, len(actions)) - 1]

    def _chunk_notices(self, output: Any) -> Iterator[str]:
        if self._rule is None:
            return
        length, every = len(actions_in(output)), self._rule.every
        gives = f"{self._agent.policy} gives chunks of {length} actions"
        if self._given_rule is None:
            yield f"{gives}, and plans again as soon as it can. For another way, give it chunks."
        elif length < every:
            then = "so it plans again after those" if self._rule.wait else "so some ticks have none"
            yield f"{gives}, fewer than the {every} ticks of every, {then}."

    def _looks_like_a_chunk(self, output: Any) -> bool:
        """Without `chunks`, a vector is more likely a mistake than many single numbers."""
        if not self._is_a_chunk(output):
            return False
        first, parts = actions_in(output)[0], self._actions.numeric
        has_axes = isinstance(first, Mapping) or all(part.shape for part in parts)
        return has_axes and all(np.shape(part.of(first)) == part.shape for part in parts)

    def _is_a_chunk(self, output: Any) -> bool:
        try:
            return all(map(self._fits, actions_in(output)))
        except ValueError:
            return False

    def _fits(self, action: Any) -> bool:
        try:
            for part, numbers in self._actions.divided(self._actions.numbers(action)):
                low, high = part.ends
                is_choice = np.all(
                    (np.round(numbers) == numbers) & (low <= numbers) & (numbers <= high)
                )
                if part.is_whole and not is_choice:
                    return False
        except ValueError:
            return False
        return True


def _loaded(agent: Agent, folder: Path) -> Policy:
    policy, files = str(agent.policy), policy_files(agent, folder)
    if agent.normalize is not None and not policy.lower().endswith(SB3):
        cause = "normalize is for a model of Stable-Baselines3"
        raise ConfigError(cause, ("normalize",), on_key=True)
    if is_server(policy):
        from agent_sdk.policies.server_policy import ServerPolicy  # Its library is slow to import.

        return ServerPolicy(policy, agent.params)
    search_from(folder)
    if policy.lower().endswith(ONNX):
        return OnnxPolicy(files[0], agent.params)
    if files:
        return Sb3Policy(files[0], agent.params, files[1] if agent.normalize else agent.normalize)
    if ":" not in policy:
        raise ConfigError(f'"{policy[:80]}" is not a policy', ("policy",), hint=_KINDS)
    located = moved_reference(policy, lambda file: str(folder / os.path.expanduser(file)))
    return FunctionPolicy(located, agent.params)


def _existing(name: str, folder: Path, key: str) -> Path:
    path = folder / os.path.expanduser(name)
    if not os.path.isfile(path):
        raise ConfigError(f"there is no file {path}", (key,))
    return Path(os.path.abspath(path))


def _plain(action: Any) -> Any:
    """With each tensor as an array."""
    if isinstance(action, Mapping):
        return {key: _plain(inner) for key, inner in action.items()}
    return action.detach().cpu().numpy() if hasattr(action, "detach") else action
