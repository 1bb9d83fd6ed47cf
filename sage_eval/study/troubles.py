"""The trouble of a study's trials, added up by arm."""

from collections import Counter, defaultdict

from sage_core.trouble import Trouble
from sage_eval.study.results import TrialResult

CLIPPING_HINT = (
    "A refused action has no effect. If an agent leaves it to the task to keep its actions in "
    "range, set clip_actions: true."
)


class StudyTrouble:
    """The sum of the trials' trouble, `by_arm` under (agent, condition).

    `unscored` counts the trials that ran to their end with no episode that counts.
    """

    def __init__(self) -> None:
        self.by_arm: defaultdict[tuple[str, str], Trouble] = defaultdict(Trouble)
        self.unscored = Counter[tuple[str, str]]()
        self._privileged: set[tuple[str, str]] = set()

    def add(self, trial: TrialResult) -> None:
        arm = trial.arm.agent, trial.arm.condition
        self.by_arm[arm] += trial.outcome.trouble
        self.unscored[arm] += is_unscored(trial)
        if has_privileged_senses(trial):
            self._privileged.add(arm)

    @property
    def total(self) -> Trouble:
        return sum(self.by_arm.values(), Trouble())

    def in_words(self, arms: list[tuple[str, str]] | None = None) -> str:
        """Of these arms together, or of all. It is empty if they had none."""
        arms = list(self.by_arm) if arms is None else arms
        trouble = sum((self.by_arm.get(arm, Trouble()) for arm in arms), Trouble())
        unscored = sum(self.unscored[arm] for arm in arms)
        return trouble_in_words(trouble, unscored, not self._privileged.isdisjoint(arms))


def is_unscored(trial: TrialResult) -> bool:
    return not trial.outcome.failed and not trial.returns.size


def has_privileged_senses(trial: TrialResult) -> bool:
    """Whether a task of it says so, as `lambda` does for its oracle."""
    return any(task.spec.facts.get("privileged") for task in trial.arm.parsed_setup.tasks.values())


def trouble_of_trial(trial: TrialResult) -> str:
    return trouble_in_words(trial.outcome.trouble, is_unscored(trial), has_privileged_senses(trial))


def trouble_in_words(trouble: Trouble, unscored: int, is_privileged: bool = False) -> str:
    phrases = trouble.phrases()
    if unscored:
        phrases.append(f"{unscored:,} run{'s' * (unscored > 1)} finished no episode")
    if is_privileged:
        phrases.append("privileged senses")
    return "; ".join(phrases)
