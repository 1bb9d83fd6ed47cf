"""A policy in an ONNX file.

The observation feeds the input whose name starts with `obs`, else the first. A dictionary's keys
feed the inputs of their names. Leading axes of 1 are added, and the dtype is converted. Any other
input is a recurrent state: zeros at an episode's start, and then the output of like name (`h_in`
and `h_out`), or else the next of its shape.

The action is the output that the parameter `output` names, else the one called `action` or
`actions`, else the first that is no state. For a Discrete space, one score for each choice gives
the highest, also for each action of a chunk.
"""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from agent_sdk.policies.interface import Misfit, Policy, shape_in_words
from sage_core.errors import ConfigError, in_words, require, suggestion
from sage_core.user_code import check_parameter_names

_TYPES = {"float": "float32", "double": "float64", "string": "object"}
# What is left of a state's name without these is the same going in and coming out.
_DIRECTION = re.compile(r"(^|_)(in|out|input|output|next|new|prev)(?=_|$)")
_GUESSED_STATE = (
    'The input "{}" is taken as a recurrent state, fed by the output "{}". To feed it from the '
    "task, give the agent inputs."
)


class OnnxPolicy(Policy):
    """A session of onnxruntime, with its recurrent state."""

    def __init__(self, path: Path, params: Mapping[str, Any]) -> None:
        runtime = require("onnxruntime", "onnx")
        check_parameter_names(params, ["output"], "an ONNX policy")
        options = runtime.SessionOptions()
        # Idle threads would otherwise spin, and take a core from the world.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A batch asks for one thread a trial in this way, which onnxruntime does not read itself.
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") == "1")
        try:
            self._session = runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
        except Exception as error:  # Its own classes, which share no base.
            raise ConfigError(f"onnxruntime cannot load {path}: {error}", ("policy",)) from None
        self._inputs = {node.name: node for node in self._session.get_inputs()}
        self._dtypes = {name: np.dtype(_dtype(node)) for name, node in self._inputs.items()}
        self._outputs = {node.name: node for node in self._session.get_outputs()}
        self._chosen = params.get("output")
        if self._chosen not in (None, *self._outputs):
            hint = suggestion(str(self._chosen), self._outputs, "Its outputs are")
            raise ConfigError(f'it has no output "{self._chosen}"', ("params", "output"), hint=hint)

    def check(self, given: Any, actions: spaces.Space[Any]) -> None:
        self._keys, self._actions = self._fed_inputs(given), actions
        self._shapes = {}
        for name, key in self._keys.items():
            shape = _fitted(
                self._inputs[name].shape, np.shape(given if key is None else given[key])
            )
            if shape is None:
                raise self._misfit(given)
            self._shapes[name] = shape
        self.notices = ()
        self._states = self._paired_states(given)
        others = [name for name in self._outputs if name not in self._states.values()]
        named = [name for name in others if re.fullmatch(r"(\w*_)?actions?", name.lower())]
        self._action = self._chosen or (named or others)[0]
        if self._chosen is None and len(others) > 1:
            which = f'Of the outputs {in_words(others)}, "{self._action}" is taken as the action.'
            self.notices += (f"{which} For another, give params: {{output: NAME}}.",)

    def reset(self) -> None:
        self._memory = {name: _zeros(self._inputs[name]) for name in self._states}

    def act(self, given: Any, masks: Any) -> Any:
        feed = dict(self._memory)
        for name, key in self._keys.items():
            array = np.asarray(given if key is None else given[key], self._dtypes[name])
            feed[name] = array.reshape(self._shapes[name])
        output, *states = self._session.run([self._action, *self._states.values()], feed)
        self._memory = dict(zip(self._states, states, strict=True))
        actions = self._actions
        if isinstance(actions, spaces.Discrete) and actions.n > 1:
            if output.size == actions.n:
                scores = output.ravel()
                allowed = scores if masks is None else np.where(masks, scores, -np.inf)
                return int(actions.start + allowed.argmax())
            if output.ndim > 1 and output.dtype.kind == "f" and output.shape[-1] == actions.n:
                output = actions.start + output.argmax(-1)  # For each action of a chunk.
        while output.ndim > len(actions.shape or ()) and output.shape[0] == 1:
            output = output[0]
        return output

    def _fed_inputs(self, given: Any) -> dict[str, Any]:
        """For each input that is fed, its key in a dictionary, or None for the whole value."""
        if isinstance(given, Mapping):
            fed = {name: name for name in self._inputs if name in given}
        elif isinstance(given, tuple):
            fed = dict(zip(self._inputs, range(len(given)), strict=False))
        else:
            named = [name for name in self._inputs if name.lower().startswith("obs")]
            fed = dict.fromkeys((named or [*self._inputs])[:1])
        if not fed:
            raise self._misfit(given)
        return fed

    def _paired_states(self, given: Any) -> dict[str, str]:
        """By name where that tells, else in order. The first output is never a state by order."""
        waiting = [name for name in self._inputs if name not in self._keys]
        free = [name for name in self._outputs if name != self._chosen]
        first = next(iter(self._outputs))

        def has_its_shape(name: str, output: str) -> bool:
            shapes = _zeros(self._inputs[name]).shape, _zeros(self._outputs[output]).shape
            return output != first and shapes[0] == shapes[1]

        states: dict[str, str] = {}
        for is_pair in (_have_one_stem, _are_first_and_last, has_its_shape):
            for name in (name for name in waiting if name not in states):
                if output := next((each for each in free if is_pair(name, each)), None):
                    states[name] = output
                    free.remove(output)
                    if is_pair is has_its_shape:
                        self.notices += (_GUESSED_STATE.format(name, output),)
        if len(states) < len(waiting) or len(states) == len(self._outputs):
            raise self._misfit(given)
        return states

    def _misfit(self, given: Any) -> Misfit:
        shapes = (f"{name} of the shape {tuple(node.shape)}" for name, node in self._inputs.items())
        return Misfit("input", in_words(shapes), shape_in_words(given))


def _fitted(declared: list[Any], shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The shape with as many leading axes of 1 as the input has, or None if it cannot fit."""
    fitted = (1,) * (len(declared) - len(shape)) + shape
    if math.prod(shape) == 1:
        fitted = (1,) * len(declared)
    pairs = zip(declared, fitted, strict=False)
    fits = all(not isinstance(wanted, int) or wanted == size for wanted, size in pairs)
    return fitted if fits and len(fitted) == len(declared) else None


def _have_one_stem(name: str, output: str) -> bool:
    return len({_DIRECTION.sub("", each.lower()).strip("_") for each in (name, output)}) == 1


def _are_first_and_last(name: str, output: str) -> bool:
    """As PyTorch's h0 and hn are."""
    return name.rstrip("_0") == output.removesuffix("n").rstrip("_")


def _dtype(node: Any) -> str:
    name = node.type.removeprefix("tensor(").removesuffix(")")
    return str(_TYPES.get(name, name))


def _zeros(node: Any) -> np.ndarray:
    return np.zeros([size if isinstance(size, int) else 1 for size in node.shape], _dtype(node))
