"""Load the policy that an agent names, check it against its seat, and play it."""

import copy
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from agent_sdk.policies.function_policy import FunctionPolicy
from agent_sdk.policies.inputs import InputBuilder
from agent_sdk.policies.interface import Misfit, Policy, shape_in_words
from agent_sdk.policies.onnx_policy import OnnxPolicy
from agent_sdk.policies.sb3_files import statistics_beside
from agent_sdk.policies.sb3_policy import Sb3Policy
from sage_core.agent_messages import SeatSpec
from sage_core.errors import ConfigError, UserCodeError
from sage_core.native_spaces import Parts, resting_value
from sage_core.schema.experiment import Agent
from sage_core.schema.policy import ONNX, SB3, is_model_file
from sage_core.seat_env import SeatEnv, seat_spaces
from sage_core.user_code import moved_reference, search_from

_KINDS = f"A policy is FILE{ONNX}, FILE{SB3}, file.py:name or module:name."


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
        self._start(env.seat)
        if is_model_file(str(self._agent.policy)):
            # Before the clock starts, for a first inference is slow.
            blank = resting_value(copy.deepcopy(env.observation_space))
            self._check_first(blank, np.ones(spaces.flatdim(env.action_space), bool))
        is_first = True
        while True:
            observation, ended = env.reset()[0], False
            while not ended:
                if is_first:
                    action, is_first = self._check_first(observation, env.action_masks()), False
                else:
                    action = self._decide(observation, env.action_masks())
                observation, _, terminated, truncated, _ = env.step(action)
                ended = terminated or truncated
            self._begins = True

    def check(
        self, seat: SeatSpec, observation: Any, masks: Any, hidden: Collection[str]
    ) -> tuple[str, ...]:
        """Try it on one observation. Returns what its user should be told."""
        try:
            self._start(seat, hidden)
            self._check_first(observation, masks)
        except UserCodeError as error:
            given = f"given {shape_in_words(self._inputs(observation))}"
            raise ConfigError(f"{given}, {error}", ("policy",)) from None
        return tuple(dict.fromkeys(self._policy.notices))

    def _start(self, seat: SeatSpec, hidden: Collection[str] = ()) -> None:
        self._inputs = InputBuilder(self._agent.inputs, seat, hidden)
        self._actions = Parts(seat_spaces(seat)[1], "action", set())
        self._policy.start()

    def _check_first(self, observation: Any, masks: Any) -> Any:
        space, self._begins = self._actions.space, True
        try:
            self._policy.check(self._inputs(observation), space)
            action = self._decide(observation, masks)
            if not self._fits(action):
                raise Misfit("output", shape_in_words(action), shape_in_words(space))
        except Misfit as misfit:
            hint = (
                "To build another input, give the agent inputs." if misfit.side == "input" else ""
            )
            raise ConfigError(f"{self._agent.policy} {misfit}", ("policy",), hint=hint) from None
        return action

    def _decide(self, observation: Any, masks: Any) -> Any:
        inputs = self._inputs
        if self._begins:
            self._begins, inputs.previous = False, np.zeros(len(self._actions.scalars))
            self._policy.reset()
        action = _plain(self._policy.act(inputs(observation), masks))
        if isinstance(action, np.ndarray) and action.size == 1:
            is_choice = isinstance(self._actions.space, spaces.Discrete)
            action = action.item() if is_choice else action
        if self._agent.inputs is not None and self._fits(action):
            inputs.previous = np.array(self._actions.numbers(action))
        return action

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
