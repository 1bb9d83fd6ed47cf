"""What the figure and the findings need of a finished study."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sage_core.errors import InputError
from sage_eval.study import Results


@dataclass(frozen=True)
class StudyReturns:
    """Returns by (agent, condition): one row a seed, the same seeds in the same order for all.

    `changes` are the episodes at which the push was inverted or put right.
    """

    returns: dict[tuple[str, str], np.ndarray]
    changes: tuple[int, ...] = ()

    @property
    def seeds(self) -> int:
        return len(next(iter(self.returns.values())))

    @property
    def learners(self) -> list[str]:
        """The study's agents in its order, without the random one."""
        return [agent for agent in dict(self.returns.keys()) if agent != "random"]

    @property
    def floor(self) -> float:
        """The random agent's mean return, in a study of an inversion."""
        return float(self.runs("random").mean())

    @property
    def inversion(self) -> tuple[int, int]:
        """The episodes at which the push was inverted, and put right."""
        if len(self.changes) < 2:
            raise InputError("its findings need a change, and the end of that change")
        return self.changes[0], self.changes[1]

    def runs(self, agent: str, condition: str = "inverted") -> np.ndarray:
        if (agent, condition) not in self.returns:
            raise InputError(f'its findings need the agent "{agent}" under "{condition}"')
        return self.returns[agent, condition]

    def score(self, agent: str, condition: str) -> np.ndarray:
        """Each seed's mean return over all its episodes."""
        return np.asarray(self.runs(agent, condition).mean(axis=1))


def read_returns(folder: Path) -> StudyReturns:
    """Read a study whose trials have all succeeded, and whose changes come at fixed episodes."""
    with Results(folder) as results:
        arms = [(agent, condition) for agent in results.agents for condition in results.conditions]
        changes = next(results.trials(*arms[0])).changes
        return StudyReturns(
            {arm: results.returns(*arm) for arm in arms}, tuple(event.episode for event in changes)
        )
