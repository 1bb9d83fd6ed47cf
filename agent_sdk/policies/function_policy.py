"""A policy that is the user's own function or class."""

import copy
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

from agent_sdk.policies.interface import Policy
from sage_core.errors import ConfigError, under
from sage_core.user_code import call_user_code, check_keywords, load_function

_call_policy = partial(call_user_code, "the policy")


class FunctionPolicy(Policy):
    """A class is made once, with `params`. A function is given them at each call."""

    def __init__(self, reference: str, params: Mapping[str, Any]) -> None:
        with under("policy"):
            self._given = load_function(reference)
        self._params, self._is_class = params, inspect.isclass(self._given)
        self._is_started = False
        if params:
            check_keywords(self._given, params, reference, positional=int(not self._is_class))

    def start(self) -> None:
        if self._is_started:
            return
        params = copy.deepcopy(self._params)
        self._object = _call_policy(self._given, **params) if self._is_class else self._given
        if not callable(self._object):
            cause = f"{self._given.__name__} needs a __call__, from an observation to an action"
            raise ConfigError(cause, ("policy",))
        self._call = self._object if self._is_class else partial(self._object, **params)
        self._is_started = True

    def reset(self) -> None:
        if hasattr(self._object, "reset"):
            _call_policy(self._object.reset)

    def act(self, given: Any, masks: Any) -> Any:
        return _call_policy(self._call, given)
