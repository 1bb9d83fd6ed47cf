"""A task's complexity ξ, which W and `transfer` use."""

import json
import lzma
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from xml.parsers.expat import ExpatError

from model_node.engines.interface import Definition
from model_node.loading.experiments import Sources, resolve
from model_node.simulation.checked_setup import CheckedSetup
from sage_core.document import Document
from sage_core.errors import ConfigError, InputError, RunError
from sage_core.schema.entry import TaskChoice
from sage_core.schema.experiment import Experiment
from sage_core.setup import ResolvedTask, Setup
from sage_eval.complexity.code_text import code_text
from sage_eval.complexity.company import company_factor
from sage_eval.complexity.laws_text import laws_text
from sage_eval.complexity.model_text import model_text
from sage_eval.statistics import Estimate

STATED = "stated by the task"
DIFFERENT_SCALES = "laws, code, models and stated figures are not on one scale"
# With no header, which would be much of a small task's length.
_COMPRESSION = [{"id": lzma.FILTER_LZMA2, "preset": 6}]


@dataclass(frozen=True)
class Complexity:
    """A task's complexity, with its parts.

    `length` is that of the compressed description, in bytes, unless the task states its own.
    `counted` says what the description holds, and `left_out` which of the rules it lacks. `company`
    is the factor of a task with several roles.
    """

    length: float
    counted: str
    left_out: str = ""
    company: Estimate | None = None

    @property
    def value(self) -> float:
        return self.length * (self.company.value if self.company else 1.0)

    @property
    def is_stated(self) -> bool:
        return self.counted == STATED


def task_complexity(setup: Setup) -> Complexity:
    """Of its first task with all its roles, whatever the experiment's agents and schedule.

    It raises an InputError or a RunError if that task cannot be built or played here.
    """
    task, choice = setup.task, setup.experiment.task
    stated = task.spec.facts.get("complexity")
    if isinstance(stated, int | float) and stated >= 0:
        return Complexity(float(stated), STATED)
    with Sources().locate():
        checked = _checked(choice, setup, {choice.key: task})
    with closing(checked.new_engines()) as engines:
        engine = engines.by_task.get(choice.key)
        definition = engine.definition() if engine else Definition()
    parts = {"laws": laws_text(checked.laws, engine.parameters if engine else {}).encode()}
    own_parts, left_out = _engine_parts(definition, task.params)
    parts |= own_parts
    length = len(lzma.compress(b"\n".join(parts.values()), lzma.FORMAT_RAW, filters=_COMPRESSION))
    company = None
    if len(checked.agents) > 1 and not checked.has_plant:
        company = company_factor(checked, _form_for_one(setup))
    return Complexity(float(length), ", ".join(parts), left_out, company)


def complexity_if_known(setup: Setup) -> tuple[Complexity | None, str]:
    """Or None, and why: a stored study may have lost its task's code."""
    try:
        return task_complexity(setup), ""
    except (InputError, RunError) as error:
        return None, str(error).partition("\n")[0]


def _checked(choice: TaskChoice, setup: Setup, known: Mapping[str, ResolvedTask]) -> CheckedSetup:
    plain = resolve(Experiment(task=choice), setup.base, Sources(), known)
    return CheckedSetup(plain, must_run=False)


def _form_for_one(setup: Setup) -> CheckedSetup | None:
    """A task's fact `alone` has the parameters that leave it one role."""
    choice, written = setup.experiment.task, setup.task.spec.facts.get("alone")
    if written is None:
        return None
    cause = f'{setup.task.spec.name}: the fact "alone" must be parameters that leave one role'
    params = Document(str(written), "alone").data
    if not isinstance(params, dict):
        raise InputError(f'{cause}, such as "{{hunters: 1}}"')
    try:
        alone = _checked(TaskChoice(name=choice.name, params=choice.params | params), setup, {})
    except ConfigError as problem:
        raise InputError(f"{cause}: {problem}") from None
    if len(alone.agents) > 1:
        raise InputError(f"{cause}, and it leaves {len(alone.agents)}")
    return alone


def _engine_parts(
    definition: Definition, params: Mapping[str, Any]
) -> tuple[dict[str, bytes], str]:
    """By what they are; and what is left out."""
    parts, left_out = {}, definition.left_out
    if definition.classes:
        given = sorted((definition.keywords or params).items())
        values = [value for _, value in given if not (isinstance(value, str) and "/" in value)]
        try:
            code = code_text(definition.classes)
        except OSError:
            left_out = "all of its code, whose source cannot be read"
        else:
            parts["code"] = (code + json.dumps(values, default=_plain)).encode()
    if definition.models:
        try:
            parts["model"] = "\n".join(sorted(map(model_text, definition.models))).encode()
        except ExpatError as error:
            left_out = f"all of its model, which is not strict XML ({error})"
    if definition.program:
        parts["program"] = definition.program
    return parts, left_out


def _plain(value: Any) -> Any:
    """The text of any other object may hold its address."""
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__
