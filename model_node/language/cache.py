"""Remember lowered laws, so that a rewrite checked ahead of its tick costs little within it."""

from collections import deque

from model_node.language.laws import Laws, SeatedTask
from model_node.language.lowering import lower


class LawsCache:
    """Laws that have been lowered already.

    `planned` are kept for the whole run. Of the rest, only the last few: they can be large.
    """

    def __init__(self) -> None:
        self.planned: list[Laws] = []
        self._recent: deque[Laws] = deque(maxlen=2)

    def __deepcopy__(self, memo: object) -> "LawsCache":
        return self

    def of(self, seated: SeatedTask) -> Laws:
        # Equal dictionaries may differ in order, and that of the variables is the state's.
        order = list(seated.task.variables)
        for laws in (*self.planned, *self._recent):
            if laws.seated == seated and list(laws.task.variables) == order:
                return laws
        self._recent.append(lower(seated))
        return self._recent[-1]
