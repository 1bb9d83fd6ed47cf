"""`sage-sim anytime`: the adaptive test on Λ, and its fixed set of exercises."""

import secrets
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from sage_core.errors import InputError
from sage_core.posix import require_posix
from sage_sim import agent_arguments, options

if TYPE_CHECKING:
    from sage_eval.anytime.session import AnytimeResult, ExerciseResult

PERSON = "person"
# With each half as long again as the last, no budget gets this far.
_MOST_EXERCISES = 60
_HEADING = "exercise  complexity  seconds  interactions       V       W  estimate of V"


@click.command("anytime")
@click.argument("arguments", nargs=-1, required=True, metavar="USE")
@click.option("--fixed", is_flag=True, help="Seven exercises that are the same for everyone.")
@click.option("--compare", is_flag=True, help="Set --fixed results side by side: USE is folders.")
@click.option("--budget", type=agent_arguments.DURATION, help="Go on for this long, as in 2m.")
@click.option(
    "--exercises",
    type=click.IntRange(1, _MOST_EXERCISES),
    help="Stop after this many. Default: 16, or 7 for a person or with --fixed.",
)
@click.option(
    "--first",
    type=agent_arguments.DURATION,
    help="The first exercise's length. Default: 10s, or 40s for a person.",
)
@click.option(
    "--think", type=agent_arguments.DURATION, help="A program's time a decision. Default: measured."
)
@click.option("--privileged", is_flag=True, help="Tell it where Good and Evil will be.")
@click.option("--factor", metavar="FILE.py:FUNCTION", help="f(n, h, complexity), for W.")
@click.option(
    "--seed", type=click.IntRange(0), help="Default: 0, or a new one for a person's adaptive test."
)
@click.option("--dashboard", metavar="PORT", help="Where a person's page is. Default: a free port.")
@click.option("--out", type=options.PATH, metavar="DIR", help="Default: a new folder under runs/.")
@options.json_option
def command(
    arguments: tuple[str, ...],
    fixed: bool,
    compare: bool,
    budget: float | None,
    exercises: int | None,
    first: float | None,
    think: float | None,
    privileged: bool,
    factor: str | None,
    seed: int | None,
    dashboard: str | None,
    out: Path | None,
    as_json: bool,
) -> int:
    """Test an agent for as long as there is. USE `person` tests you, in a browser."""
    if compare:
        _compare(arguments, as_json)
        return 0
    if len(arguments) > 1:
        raise InputError("a test has one subject. To set results side by side, give --compare")
    # Here, so that listing the commands loads neither the simulator nor a web server.
    from sage_eval.adjusted_score import load_factor
    from sage_eval.anytime import page, person, program
    from sage_eval.anytime.fixed import EXERCISES, FixedSession
    from sage_eval.anytime.session import AnytimeResult, AnytimeSession, Session
    from view_node.dashboard.access import Endpoint

    use = arguments[0]
    is_person, adjust = use == PERSON, load_factor(factor)
    if first is not None and not 0.1 <= first <= 1e6:
        raise InputError("--first must be from 0.1 s, which is one tick, to a million seconds")
    if is_person and (think is not None or privileged):
        raise InputError("--think and --privileged are for programs")
    if dashboard and not is_person:
        raise InputError(f"--dashboard is for a person: sage-sim anytime {PERSON}")
    if fixed and (exercises or 0) > EXERCISES:
        raise InputError(f"--exercises: a fixed set has {EXERCISES}")
    if is_person:
        Endpoint.parse(dashboard or "0")
        if seed is None and not fixed:
            seed = secrets.randbelow(2**31)
        name = PERSON
    else:
        agent = agent_arguments.read_agents([use])[0]
        agent = agent if think is None else agent.model_copy(update={"think": think})
        with redirect_stdout(sys.stderr):
            subject = program.ProgramSubject(agent)
        # The follower must be told which symbol is Good, and a fixed set hides that.
        privileged |= agent.use == "oracle" or (fixed and agent.use == "follower")
        name, think = agent.name, agent.think
    if fixed and (first is not None or think is not None):
        raise InputError(
            "a fixed set counts moves and has no clock, so it takes no --first or --think"
        )

    result = AnytimeResult(subject=name, seed=seed or 0, privileged=privileged)
    session: Session
    if fixed:
        session, usual = FixedSession(result, adjust), EXERCISES
    elif is_person:
        seconds, usual = first or person.FIRST_SECONDS, person.EXERCISES
        session = AnytimeSession(result, seconds, person.FIRST_PACE, neutral=True, adjust=adjust)
    else:
        session = subject.begin(result, first or program.FIRST_SECONDS, adjust)
        usual = program.EXERCISES if budget is None else _MOST_EXERCISES
    exercises = exercises or usual

    if budget is not None:
        require_posix("--budget", "Or give --exercises.")
    folder = _claim(out, result)
    note, failure = _noting(result, folder), None
    with agent_arguments.stoppable(), suppress(KeyboardInterrupt), _interrupted_after(budget):
        if is_person:
            human = person.HumanSession(session, exercises, note)
            with closing(person.open_site(human, dashboard or "0")) as site:
                click.echo(f"The test: {site.access.url(play=True)}", err=True)
                try:
                    while not human.finished:
                        time.sleep(0.02)
                        human.keep_time()
                finally:
                    human.stop()
        else:
            with redirect_stdout(sys.stderr):
                while len(result.marks) < exercises:
                    note(subject.play(session))
    if not is_person and subject.crashes:
        number = min(subject.crashes)
        failure = f"In exercise {number}, {subject.crashes[number]}"
    result.write(folder)
    _print(result, page.write_report(result, folder), failure, as_json)
    return int(failure is not None)


def _compare(folders: tuple[str, ...], as_json: bool) -> None:
    from sage_eval.anytime.comparison import compare

    for option in click.get_current_context().command.params:
        given = options.is_typed(option.name or "")
        if given and option.name not in ("arguments", "compare", "fixed", "as_json"):
            raise InputError(f"--compare reads finished tests, so it takes no {option.opts[0]}")
    found = compare([Path(folder).expanduser() for folder in folders])
    click.echo(msgspec.json.encode(found).decode() if as_json else found.text())


def _claim(out: Path | None, result: "AnytimeResult") -> Path:
    from sage_eval.anytime.session import RESULT_FILE

    name = agent_arguments.folder_name("anytime", result.subject)
    folder = out or Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (folder / RESULT_FILE).touch(exist_ok=False)
            result.write(folder)
            return folder
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None
    raise InputError(f"{folder}: this already holds a test, which is never overwritten")


def _noting(result: "AnytimeResult", folder: Path) -> Callable[["ExerciseResult"], None]:
    def note(played: "ExerciseResult") -> None:
        result.write(folder)
        number, estimate = len(result.marks), result.estimate()
        interval = f"{estimate.value:.2f} [{estimate.low:.2f}, {estimate.high:.2f}]"
        line = (
            f"{number:8}  {played.complexity:10,.0f}  {played.seconds:7,.0f}  "
            f"{played.interactions:12,}  {played.score:6.2f}  {played.adjusted:6.2f}  "
            f"{interval if estimate.n > 2 else 'undecided'}"
        )
        if played.trouble:
            line += f"  ({', '.join(played.trouble.phrases())})"
        click.echo(f"{_HEADING}\n{line}" if number == 1 else line, err=True)

    return note


@contextmanager
def _interrupted_after(budget: float | None) -> Iterator[None]:
    """As if by Ctrl-C, so that even an agent that hangs keeps to the budget."""
    if budget is None:
        yield
        return
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, min(max(budget, 1e-3), 1e8))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def _print(result: "AnytimeResult", report: Path, failure: str | None, as_json: bool) -> None:
    if failure:
        click.echo(failure, err=True)
    if not as_json:
        click.echo(f"{result.in_words()}\nReport: {report}")
        return
    summary = {
        "subject": result.subject,
        "privileged": result.privileged,
        "fixed": result.fixed,
        "seed": result.seed,
        "score": result.estimate(),
        "adjusted": result.adjusted,
        "complexity": result.complexity,
        "trouble": result.trouble,
        "exercises": result.marks,
        "report": str(report),
    }
    click.echo(msgspec.json.encode(summary | ({"error": failure} if failure else {})).decode())
