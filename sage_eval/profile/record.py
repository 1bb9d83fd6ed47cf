"""profile.json: the score of every trial, from which all that a profile says is worked out."""

from pathlib import Path

from msgspec import Struct

from sage_core.errors import InputError
from sage_core.trouble import Trouble
from sage_eval.files import read_json, write_json

RECORD_FILE = "profile.json"
RECORD_VERSION = 1


class Response(Struct, frozen=True):
    """One trial's measures, as `sage_eval.adaptation` defines them.

    A recovery of None did not come within `episodes`, or is not known if `recovery_decided` is
    False. In a profile of 0.1.0 that is None, and a lucky stretch may pass for a recovery.
    """

    drop: float
    recovery_episodes: float | None
    recovery_ticks: float | None
    first_learning_episodes: float | None
    final_level: float
    retention: float | None
    episodes: int
    ticks: int
    recovery_decided: bool | None = None


class Reports(Struct, frozen=True):
    """For an agent that reports novelty. A delay of None means that it missed this one."""

    delay_ticks: float | None
    false_alarms: int


class Sample(Struct, frozen=True, omit_defaults=True):
    """One trial. It has a `score`, or an `error` with the end of its output in `log`.

    `ticks` is how long the agent played, and `decision_seconds` the trial's CPU time a decision.
    `undefined` is why a trial of a change has no `response`. A profile of 0.1.0 has no `trouble`.
    `is_rate` means that the score is the mean of a measure that was always 0 or 1.
    """

    seed: int
    rung: int = 0
    score: float | None = None
    error: str | None = None
    ticks: int = 0
    decision_seconds: float = 0.0
    episode_spread: float = 0.0
    response: Response | None = None
    undefined: str | None = None
    reports: Reports | None = None
    log: str = ""
    trouble: Trouble | None = None
    is_rate: bool = False


class Reference(Struct):
    """The agent and the random agent on an unharmed task."""

    task: str
    clean: list[Sample] = []
    random: list[Sample] = []


class DoseTrials(Struct):
    """One dimension. `label` has `{}` for a dose, and `reference` is a key of the references."""

    doses: tuple[float, ...]
    label: str
    reference: str
    samples: list[Sample] = []


class AgentRecord(Struct):
    """`spec` is the agent as an experiment has it. The profile's own task is the reference "".

    `experiments` has the file that shows each point, as a path from where the profile was run.
    """

    name: str
    spec: dict[str, object]
    references: dict[str, Reference] = {}
    dimensions: dict[str, DoseTrials] = {}
    novelties: dict[str, list[Sample]] = {}
    sensors: dict[str, list[Sample]] = {}
    experiments: dict[str, str] = {}
    cpu_seconds: float = 0.0

    @property
    def samples(self) -> list[Sample]:
        """All of the agent's own trials."""
        groups = [each.clean for each in self.references.values()]
        groups += [each.samples for each in self.dimensions.values()]
        return [
            s
            for group in (*groups, *self.novelties.values(), *self.sensors.values())
            for s in group
        ]


class Terms(Struct, frozen=True):
    """Profiles can be compared if all of these agree. The digests are of the files' content.

    `score` is the measure that trials are judged by, or "return".
    """

    suite: str
    edition: int
    suite_digest: str
    task: str
    task_digest: str
    ticks: int
    dt: float
    score: str = "return"

    @property
    def measure(self) -> str | None:
        return None if self.score == "return" else self.score

    def check_same(self, other: "Terms", where: Path) -> None:
        words = {"suite_digest": "suite's content", "task_digest": "task's content"}
        for field in ("score", *self.__struct_fields__):
            if (ours := getattr(self, field)) != (theirs := getattr(other, field)):
                cause = f"its {words.get(field, field)} is {theirs}, and this one's is {ours}"
                raise InputError(f"{where}: that profile cannot be compared with this one: {cause}")


class Profile(Struct, kw_only=True):
    """`skipped` has the parts of the suite that do not fit the task, with the reason."""

    version: int = RECORD_VERSION
    terms: Terms
    skipped: dict[str, str] = {}
    versions: dict[str, str] = {}
    agents: list[AgentRecord] = []

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD_FILE, self, indent=-1)

    @classmethod
    def read(cls, where: Path | str) -> "Profile":
        """From a profile's folder, or from the file itself."""
        path = Path(where) if Path(where).is_file() else Path(where) / RECORD_FILE
        hint = "Make one with: sage-sim profile AGENT --out FOLDER"
        missing = f"{where}: this is not a profile's folder. {hint}"
        profile = read_json(path, cls, RECORD_VERSION, missing)
        if not profile.agents or not all(map(_is_whole, profile.agents)):
            raise InputError(f"{path}: cannot read it: its parts do not fit together")
        return profile


def _is_whole(agent: AgentRecord) -> bool:
    return "" in agent.references and all(
        curve.doses
        and curve.reference in agent.references
        and all(0 <= sample.rung < len(curve.doses) for sample in curve.samples)
        for curve in agent.dimensions.values()
    )
