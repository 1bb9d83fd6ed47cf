"""sage-sim generate"""

import json
import shlex
from pathlib import Path
from typing import Any

import click
import yaml

from model_node.loading.experiments import load
from sage_core.errors import InputError
from sage_core.schema.fields import FORMAT_VERSION
from sage_sim import options

_GENERATOR = "causal-chain"


@click.command("generate")
@click.option("--seed", type=int, default=0, show_default=True, help="Of the first task.")
@click.option("--chains", type=int, help="Chains side by side, each with its lever.")
@click.option("--depth", type=int, help="Links from a lever to its chain's end.")
@click.option("--hidden", metavar="SHARE", help="Of inner links and switches, as 0.5 or 50%.")
@click.option("--delay", type=int, help="The most ticks by which a link is late.")
@click.option("--switches", type=int, help="Links in a chain that flip anew each episode.")
@click.option("--distractors", type=int, help="Senses that lead nowhere.")
@click.option(
    "--count", type=click.IntRange(1, 100_000), help="Fill the folder OUT with this many."
)
@click.option("--out", type=options.PATH, help="Without it, the task is printed.")
@options.json_option
def command(seed: int, count: int | None, out: Path | None, as_json: bool, **shape: Any) -> None:
    """Write causal-chain task files.

    The agent chain-solver solves them. No file is overwritten.
    """
    params = {key: value for key, value in shape.items() if value is not None}
    if out is None:
        if count or as_json:
            raise click.UsageError("--count and --json need --out")
        click.echo(_task_file(seed, params), nl=False)
        return
    if count is None and out.suffix in (".yaml", ".yml"):
        seeds = {out: seed}
    else:
        seeds = {out / f"{_GENERATOR}-{n}.yaml": n for n in range(seed, seed + (count or 1))}
    if existing := next((path for path in seeds if path.exists()), None):
        raise InputError(f"{existing}: this exists already, and is never overwritten")
    for path, own_seed in seeds.items():
        _write(path, _task_file(own_seed, params))
    if as_json:
        click.echo(json.dumps({"files": [*map(str, seeds)], "solver": "chain-solver"}))
    else:
        first = shlex.quote(str(next(iter(seeds))))
        click.echo("\n".join(map(str, seeds)))
        click.echo(f"Next: sage-sim run {first} --agent chain-solver", err=True)


def _task_file(seed: int, params: dict[str, Any]) -> str:
    params = {"seed": seed} | params
    task = load(_GENERATOR, params)[0].task.spec.plain()
    flags = " ".join(f"--{key} {shlex.quote(str(value))}" for key, value in params.items())
    keys = {"version": FORMAT_VERSION} | task | {"name": f"{_GENERATOR}-{seed}"}
    text = yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, width=100)
    return f"# sage-sim generate {' '.join(flags.split())}\n{text}"


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None
