"""`sage-sim profile`: find where an agent breaks."""

import time
from typing import Any

import click

from sage_core.errors import InputError
from sage_core.schema.policy import Chunks
from sage_sim import agent_arguments, options


@click.command("profile")
@click.argument("uses", metavar="USE...", nargs=-1)
@click.option(
    "--policy",
    "policies",
    multiple=True,
    metavar="POLICY",
    help="A trained policy: FILE.zip, FILE.onnx, file.py:name, ws://HOST:PORT. Repeatable.",
)
@options.normalize_option
@options.chunks_option
@click.option("--task", metavar="TASK", help="A task or an experiment, in place of the suite's.")
@click.option(
    "--suite", metavar="FILE", help="What to try. Default: standard, or deployment for a policy."
)
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="A dimension or a novelty; or sensors, motors, parameters or parts. Repeatable.",
)
@click.option(
    "--score",
    metavar="NAME",
    help="Judge by this measure, and not the return. More is taken as better, so for a cost, "
    "measure its negative. Parts of the suite with a task of their own are then left out.",
)
@click.option(
    "--threshold", metavar="LEVEL", help="Where a policy is broken: 90%, 3000 or 'at most 3'."
)
@click.option(
    "--combinations",
    type=click.IntRange(0, 100),
    metavar="N",
    help="The most combinations of stresses to find for a policy; 0 for no search. Default: 8.",
)
@click.option(
    "--clips", type=click.IntRange(0), metavar="N", help="The failures to film. Default: 20."
)
@click.option(
    "--budget",
    type=agent_arguments.DURATION,
    help="Search for this long, as in 90s or 1h30m, up to 25 times the suite's trials.",
)
@click.option(
    "--ticks",
    type=click.IntRange(100),
    help="How long the agent has to learn a trial, or the longest episode of a policy.",
)
@click.option(
    "--trials",
    type=click.IntRange(1, 10_000),
    help="The most trials of a dimension; novelties and sensors get theirs in proportion. "
    "Default: the suite's, and more for a threshold far from 50%.",
)
@click.option("--seed", type=click.IntRange(0, 10**6), default=0, help="For an independent repeat.")
@click.option(
    "--baseline", type=options.PATH, metavar="DIR", help="Exit 1 if less robust than this profile."
)
@click.option(
    "--beside",
    type=options.PATH,
    metavar="DIR",
    multiple=True,
    help="Show this earlier profile too. Repeatable. With no agent, nothing runs.",
)
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="Default: under profiles/. It resumes."
)
@agent_arguments.files_option
@agent_arguments.workers_option
@agent_arguments.scheduler_option
@options.json_option
def command(
    uses: tuple[str, ...],
    policies: tuple[str, ...],
    normalize: str | None,
    chunks: Chunks | None,
    as_json: bool,
    **others: Any,
) -> int:
    """Find where a learner or a trained policy breaks.

    USE is a learner: a built-in agent, file.py:function, or an agent in YAML, such as '{name: fast,
    use: q-learning, params: {epsilon: 0.2}}'. With neither USE nor --policy, --task names an
    experiment whose agent is the policy.

    Ctrl-C, SIGTERM and the end of the budget all stop it with a report. It exits 1 if a policy
    fails the clean task, if a learner crashes in every clean trial, or if it is less robust than
    --baseline.
    """
    began = time.monotonic()
    # Here, so that listing the commands loads neither scipy nor matplotlib.
    from sage_eval.batch.progress import printable_lines
    from sage_sim import profile_output
    from sage_sim.profiling import ProfileOptions, make_profile

    if normalize and len(policies) > 1:
        hint = "Give each as USE, in the form '{policy: FILE, normalize: FILE}'."
        raise InputError(f"--normalize is for one policy. {hint}")
    own = {key: value for key, value in (("normalize", normalize), ("chunks", chunks)) if value}
    given = [{"policy": policy, **own} for policy in policies] or ([own] if own else [])
    chosen = ProfileOptions(agents=agent_arguments.read_agents(uses), policies=given, **others)
    with agent_arguments.stoppable():
        result = make_profile(
            chosen, lambda line: click.echo(printable_lines(line), err=True), began
        )
    (profile_output.print_json if as_json else profile_output.print_text)(result)
    return int(result.failed)
