"""profile.json: the score of every trial, from which all that a profile says is worked out."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from sage_core.errors import InputError
from sage_core.trouble import Trouble
from sage_eval.files import read_json, write_json

RECORD_FILE = "profile.json"
RECORD_VERSION = 1
# What a dimension is one of many of. A part is one body, joint, geom or motor of a robot.
Kind = Literal["", "sensor", "motor", "parameter", "part"]
# The rung of each of several dimensions.
Point = dict[str, int]
Section = Literal["clean", "dimension", "novelty", "sensor", "combination"]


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


class Threshold(Struct, frozen=True):
    """Where a policy counts as broken. A percentage is held as a share, such as 0.5.

    It is a level of the score, but for a percentage of a score that is no rate: that is a share of
    the clean margin over random. With `at_most`, less is better.
    """

    value: float = 0.5
    is_percentage: bool = True
    at_most: bool = False

    def __str__(self) -> str:
        level = f"{100 * self.value:g}%" if self.is_percentage else f"{self.value:g}"
        return f"{'at most' if self.at_most else 'at least'} {level}"


class KnownScore(Struct, frozen=True):
    """A return that a policy might be expected to have, and `words` for it, with `{}` for that.

    If it `binds`, a policy that is far below it fails the clean task.
    """

    value: float
    words: str
    binds: bool = False


class Reference(Struct):
    """The agent and the random agent on an unharmed task. Only a policy has a `threshold`."""

    task: str
    clean: list[Sample] = []
    random: list[Sample] = []
    threshold: Threshold | None = None
    known: KnownScore | None = None


class DoseTrials(Struct):
    """One dimension. `label` has `{}` for a dose, and `reference` is a key of the references.

    If it `uses_ranges`, its doses may be relative to the ranges of the profile's Scales.
    """

    doses: tuple[float, ...]
    label: str
    reference: str
    samples: list[Sample] = []
    kind: Kind = ""
    uses_ranges: bool = True


class Combination(Struct):
    """Doses that fail together, with the trials on fresh seeds that confirmed it."""

    point: Point
    samples: list[Sample]


class CombinationTrials(Struct):
    """The search for those. A sample's rung is the index of its point.

    It ends when it has tried every pair, has found as many as were wanted, or is out of trials.
    `stresses` is how many it combined.
    """

    points: list[Point] = []
    samples: list[Sample] = []
    found: list[Combination] = []
    stresses: int = 0
    ending: Literal["unfinished", "every pair", "enough", "trials"] = "unfinished"


class View(Struct):
    """How to see a policy's failure: the second to watch from, and a clip or why there is none."""

    start: float
    clip: str = ""
    problem: str = ""


class AgentRecord(Struct):
    """`spec` is the agent as an experiment has it. The profile's own task is the reference "".

    `experiments` has the file that shows each point, as a path from where the profile was run.
    `views` has the same keys. `notices` are what its user should know of how a policy was loaded,
    and `causes` what may explain a poor clean score. `training` is the file of its draws.
    """

    name: str
    spec: dict[str, object]
    references: dict[str, Reference] = {}
    dimensions: dict[str, DoseTrials] = {}
    novelties: dict[str, list[Sample]] = {}
    sensors: dict[str, list[Sample]] = {}
    experiments: dict[str, str] = {}
    cpu_seconds: float = 0.0
    combinations: CombinationTrials | None = None
    views: dict[str, View] = {}
    notices: list[str] = []
    causes: list[str] = []
    training: str = ""

    @property
    def learns(self) -> bool:
        """Otherwise it was profiled as a trained policy, an episode a trial."""
        return self.references[""].threshold is None

    @property
    def parts(self) -> dict[tuple[Section, str], list[Sample]]:
        """The agent's own trials, by section and name."""
        parts: dict[tuple[Section, str], list[Sample]] = {}
        parts |= {("clean", key): each.clean for key, each in self.references.items()}
        parts |= {("dimension", name): each.samples for name, each in self.dimensions.items()}
        parts |= {("novelty", name): each for name, each in self.novelties.items()}
        parts |= {("sensor", name): each for name, each in self.sensors.items()}
        if self.combinations:
            parts["combination", ""] = self.combinations.samples
        return parts

    @property
    def samples(self) -> list[Sample]:
        return [sample for part in self.parts.values() for sample in part]


class Terms(Struct, frozen=True):
    """Profiles can be compared if all of these agree. The digests are of the files' content.

    `score` is the measure that trials are judged by, or "return". A policy's has a `threshold`.
    """

    suite: str
    edition: int
    suite_digest: str
    task: str
    task_digest: str
    ticks: int
    dt: float
    score: str = "return"
    threshold: str = ""

    @property
    def measure(self) -> str | None:
        return None if self.score == "return" else self.score

    def check_same(self, other: "Terms", where: Path) -> None:
        words = {"suite_digest": "suite's content", "task_digest": "task's content"}
        for field in ("suite", "score", *self.__struct_fields__):
            if (ours := getattr(self, field)) != (theirs := getattr(other, field)):
                cause = f"its {words.get(field, field)} is {theirs}, and this one's is {ours}"
                raise InputError(f"{where}: that profile cannot be compared with this one: {cause}")


class Scales(Struct, frozen=True):
    """What some doses are measured by, from the clean episodes of `agent`.

    `ranges` stand in for those of the sensors that have none. `episode_ticks` is a short episode's.
    """

    agent: str
    ranges: dict[str, tuple[float, float]]
    episode_ticks: int


class Profile(Struct, kw_only=True):
    """`skipped` has the parts of the suite that do not fit the task, with the reason."""

    version: int = RECORD_VERSION
    terms: Terms
    skipped: dict[str, str] = {}
    versions: dict[str, str] = {}
    agents: list[AgentRecord] = []
    scales: Scales | None = None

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
    search = agent.combinations or CombinationTrials()
    points = [*search.points, *(each.point for each in search.found)]
    doses = {name: range(len(curve.doses)) for name, curve in agent.dimensions.items()}
    if not all(rung in doses.get(name, ()) for point in points for name, rung in point.items()):
        return False
    if not all(each.samples for each in search.found):
        return False
    if not all(0 <= sample.rung < len(search.points) for sample in search.samples):
        return False
    return "" in agent.references and all(
        curve.doses
        and curve.reference in agent.references
        and all(0 <= sample.rung < len(curve.doses) for sample in curve.samples)
        for curve in agent.dimensions.values()
    )
