"""Expand a study file into its arms, each checked and ready to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from model_node.loading.experiments import Sources
from sage_core.document import Document
from sage_core.errors import ConfigError, in_words, suggestion, under
from sage_core.installed import data_folder
from sage_core.schema.fields import listed
from sage_core.setup import ResolvedTask, Setup
from sage_eval.batch.code_files import matching_files
from sage_eval.batch.job import Job
from sage_eval.study.arms import ArmBuilder, Choice, may_change
from sage_eval.study.csv_files import FIXED_COLUMNS
from sage_eval.study.manifest import Arm, Manifest, RandomTrials, current_versions
from sage_eval.study.objects import with_objects_stored
from sage_eval.study.requirement_plan import planned_requirements
from sage_eval.study.requirements import requirements_of
from sage_eval.study.results import mean_of
from sage_eval.study.schema import Condition, Setting, Study, StudyAgent
from sage_eval.study.sweeps import MAX_VARIANTS, Variant, find_sweeps, labelled, variants
from sage_eval.temporary_imports import temporary_imports

RANDOM_SEEDS = 3


@dataclass(frozen=True)
class Design:
    """A study that can run. `jobs` has one for each family of the manifest's arms and floors."""

    manifest: Manifest
    jobs: dict[str, Job]
    record_frames: bool = True

    def describe(self) -> str:
        manifest = self.manifest
        agents = dict.fromkeys(arm.agent for arm in manifest.arms)
        conditions = dict.fromkeys(arm.condition for arm in manifest.arms)
        trials = len(manifest.arms) * len(manifest.seeds)
        return (
            f"{manifest.name} is a study of {trials:,} trials.\n"
            f"  agents ({len(agents)}): {in_words(agents)}\n"
            f"  conditions ({len(conditions)}): {in_words(conditions)}\n"
            f"  seeds ({len(manifest.seeds)}): {in_words(map(str, manifest.seeds), most=10)}"
        ) + "".join(f"\n  {line}" for line in planned_requirements(manifest))


def is_study(data: Any) -> bool:
    """Whether a file's parsed YAML is meant as a study, and not as an experiment or a task."""
    if not isinstance(data, dict) or "variables" in data:
        return False
    return bool(data.keys() & {"seeds", "conditions", "require"}) or any(find_sweeps(data))


def load_study(
    path: Path | str | Mapping[str, Any],
    seeds: int | Sequence[int] | None = None,
    objects: Path | str = "sage-objects",
) -> Design:
    """Read and check a study: a path, a name in config/ or a dictionary. `seeds` replaces its own.

    The functions, classes and models in a dictionary are kept as files, in the folder `objects`.
    """
    if isinstance(path, Mapping):
        with Document.of(path, "study").locate():
            document = Document.of(with_objects_stored(path, Path(objects)), "study")
        path = Path("study")
    else:
        shipped = data_folder("config") / f"{path}.yaml"
        path = shipped if not Path(path).exists() and shipped.is_file() else Path(path)
        document = Document.read(path)
    sources = Sources(document)
    with sources.locate():
        if not isinstance(document.data, dict):
            raise ConfigError("a study is a mapping with keys such as task, agents and conditions")
        data = document.data if seeds is None else document.data | {"seeds": _plain(seeds)}
        with temporary_imports(path.parent):
            return _design(data, path, sources)


def _design(data: dict[str, Any], path: Path, sources: Sources) -> Design:
    data = data | {"agents": listed(data["agents"])} if "agents" in data else data
    _refuse_misplaced_sweeps(data)
    shared = variants(
        {k: v for k, v in data.items() if k in Setting.model_fields}, (), FIXED_COLUMNS
    )
    taken = {*FIXED_COLUMNS, *shared[0].labels}
    written = data.get("conditions") or {}
    bodies = written if isinstance(written, dict) else {}
    conditions = {
        name: variants(body, ("conditions", name), taken) for name, body in bodies.items()
    }
    taken.update(*(each[0].labels for each in conditions.values()))
    agents = [variants(a, ("agents", n), taken) for n, a in enumerate(data.get("agents", ()))]
    arms = len(shared) * max(1, sum(map(len, conditions.values()))) * sum(map(len, agents))
    if arms > MAX_VARIANTS:
        raise ConfigError(
            f"{arms:,} pairs of agent and condition pass the limit of {MAX_VARIANTS:,}"
        )

    first = data | shared[0].data | ({"agents": [a[0].data for a in agents]} if agents else {})
    if isinstance(written, dict):
        first["conditions"] = {name: each[0].data for name, each in conditions.items()}
    firsts = [each[0] for each in [shared, *agents, *conditions.values()]]
    with Variant(first, tuple(pair for each in firsts for pair in each.chosen)).locate():
        study = Study.parse(first)
    for index, pattern in enumerate(study.files):
        with under("files", index):
            matching_files(pattern, path.parent)
    chosen_agents = [
        _parsed(StudyAgent, variant, "agents", index)
        for index, each in enumerate(agents)
        for variant in each
    ]
    settings = [_parsed(Setting, variant) for variant in shared]
    chosen_conditions = [
        (name, _parsed(Condition, variant, "conditions", name))
        for name, each in conditions.items()
        for variant in each
    ] or [("" if shared[0].labels else "clean", Choice(Condition(), Variant({}, ()), ()))]
    builders: dict[str, tuple[str, ArmBuilder]] = {}
    environments: dict[str, ResolvedTask] = {}
    for setting in settings:
        for name, condition in chosen_conditions:
            label = labelled(name, setting.variant.labels | condition.variant.labels)
            if label in builders:
                raise ConfigError(
                    f'two conditions are called "{label}"', condition.path, on_key=True
                )
            builder = ArmBuilder(setting, condition, path.parent, sources, environments)
            builders[label] = name, builder
    return _assemble(study, path.stem, _named(chosen_agents), builders)


def _assemble(
    study: Study,
    name: str,
    agents: dict[str, Choice[StudyAgent]],
    builders: dict[str, tuple[str, ArmBuilder]],
) -> Design:
    jobs: dict[str, Job] = {}

    def family_of(setup: Setup) -> str:
        job = Job.of(setup, study.limits, study.files, study.discount)
        return jobs.setdefault(job.family, job).family

    arms: list[Arm] = []
    floors: dict[str, RandomTrials] = {}
    human = _human_scores(study, {label: base for label, (base, _) in builders.items()})
    tasks: set[str] = set()
    setups: dict[str, Setup] = {}
    for condition, (_, builder) in builders.items():
        is_first, is_new_task = not tasks, builder.task not in tasks
        tasks.add(builder.task)
        for label, agent in agents.items():
            try_agent = is_first or (is_new_task and agent.record.is_frozen)
            setup, seats = builder.build(agent, try_agent)
            family = family_of(setup)
            swept, code = builder.labels | agent.variant.labels, jobs[family].spec.stamps
            arms.append(Arm(label, condition, swept, seats, family, code, setup.plain()))
            if agent.record.use == "random":
                floors.setdefault(condition, RandomTrials(family, study.seeds))
        setups[condition] = setup
        if condition not in floors and (condition in human or may_change(setup)):
            floors[condition] = RandomTrials(
                family_of(at_random(setup, seats)), study.seeds[:RANDOM_SEEDS]
            )
    order = {label: index for index, label in enumerate(agents)}
    manifest = Manifest(
        name=name,
        description=study.description,
        seeds=study.seeds,
        discount=study.discount,
        baselines=_baselines(study, agents),
        human=human,
        floors=floors,
        versions=current_versions(),
        arms=tuple(sorted(arms, key=lambda arm: order[arm.agent])),
        require=requirements_of(study.require, setups),
    )
    for measure in manifest.measures:
        if any(mean_of(measure) in arm.swept for arm in arms):
            raise ConfigError(f'a sweep is called "{mean_of(measure)}", as a measure\'s column is')
    return Design(manifest, jobs, study.record_frames)


def at_random(setup: Setup, seats: Sequence[str]) -> Setup:
    """The same trial with the random agent in those seats, and with nobody waiting for time."""
    plain: dict[str, Any] = {"use": "random", "params": {}, "command": None, "think": None}
    agents = [a.started_by(**plain) if a.name in seats else a for a in setup.experiment.agents]
    return setup.changed(agents=tuple(agents), clock=Setting().clock)


def _named(agents: list[Choice[StudyAgent]]) -> dict[str, Choice[StudyAgent]]:
    named: dict[str, Choice[StudyAgent]] = {}
    for agent in agents:
        label = agent.record.marked(labelled(agent.record.name, agent.variant.labels))
        if named.setdefault(label, agent) is not agent:
            raise ConfigError(f'two agents are called "{label}"', (*agent.path, "name"))
    return named


def _baselines(study: Study, agents: dict[str, Choice[StudyAgent]]) -> tuple[str, ...]:
    """A swept agent's own name stands for all of its variants."""
    known = dict.fromkeys([*(agent.record.name for agent in agents.values()), *agents])
    for index, name in enumerate(study.baselines):
        if name not in known:
            hint = suggestion(name, known, "The agents are")
            raise ConfigError(f'no agent is called "{name}"', ("baselines", index), hint=hint)
    return tuple(
        label for label, agent in agents.items() if {label, agent.record.name} & {*study.baselines}
    )


def _human_scores(study: Study, conditions: dict[str, str]) -> dict[str, float]:
    known = dict.fromkeys([*filter(None, conditions.values()), *conditions])
    for name in study.human:
        if name != "*" and name not in known:
            hint = suggestion(name, known, "The conditions are")
            raise ConfigError(f'no condition is called "{name}"', ("human", name), "", hint, True)
    return {
        label: study.human[key]
        for label, base in conditions.items()
        for key in ("*", base, label)
        if key in study.human
    }


def _refuse_misplaced_sweeps(data: dict[str, Any]) -> None:
    for path, _ in find_sweeps(data):
        key = path[0] if path else ""
        within = key in ("agents", "conditions") and len(path) > 1
        if (
            not within
            and key not in Setting.model_fields
            and (not key or key in Study.model_fields)
        ):
            hint = "Sweep a value of the task, clock, stop, schedule, an agent or a condition."
            raise ConfigError(f"{key or 'a whole study'} cannot be swept", path, hint=hint)


def _parsed(kind: Any, variant: Variant, *path: str | int) -> Choice[Any]:
    with variant.locate(*path):
        return Choice(kind.parse(variant.data), variant, path)


def _plain(seeds: int | Sequence[int]) -> int | list[int]:
    return seeds if isinstance(seeds, int) else list(seeds)
