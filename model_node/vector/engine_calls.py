"""The calls that a kernel makes to an engine. Values pass through the variables' own columns."""

from typing import Any

import numpy as np

from model_node.engines.interface import EngineBatch
from model_node.language.laws import Laws


class EngineCalls:
    """A kernel's engine. Each call takes the table `s`, and the numbers of the worlds it is for."""

    def __init__(self, batch: EngineBatch, laws: Laws) -> None:
        self.batch, seated = batch, laws.seated
        self.diverged = np.zeros(0, np.int64)
        self._parameters, self._reads, self._writes = (
            np.array([laws.index[name] for name in laws.existing(names) if name in laws.index])
            for names in (seated.engine_parameters, seated.engine_reads, seated.engine_writes)
        )
        self._has_laws_for_parameters = any(
            laws.variables[name].kind != "parameter" for name in seated.engine_parameters
        )

    def pass_parameters(self, s: Any, worlds: Any) -> None:
        if len(worlds):
            self.batch.set_parameters(worlds, s[worlds[:, None], self._parameters])

    def reset(self, s: Any, worlds: Any) -> None:
        rows = worlds[:, None]
        self.pass_parameters(s, worlds)
        s[rows, self._writes] = self.batch.reset(worlds, s[rows, self._reads])

    def step(self, s: Any, worlds: Any) -> Any:
        """Returns, for every world, whether it has diverged."""
        failed = np.zeros(len(s), np.bool_)
        rows = slice(None) if len(worlds) == len(s) else worlds[:, None]  # A slice is quicker.
        if len(worlds):
            if self._has_laws_for_parameters:  # The kernel passes the others as they change.
                self.pass_parameters(s, worlds)
            s[rows, self._writes], failed[worlds] = self.batch.step(worlds, s[rows, self._reads])
        self.diverged = failed.nonzero()[0]
        return failed

    def derive(self, s: Any, worlds: Any) -> None:
        if len(worlds):
            rows = worlds[:, None]
            s[rows, self._writes] = self.batch.derive(worlds, s[rows, self._reads])
