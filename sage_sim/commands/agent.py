"""sage-sim agent"""

import math
import os
import signal
from contextlib import suppress
from pathlib import Path

import click

from agent_sdk import node
from controller_node.processes import telling_supervisor
from sage_core.document import Document
from sage_core.errors import InputError
from sage_core.schema.experiment import Agent
from sage_core.schema.node_topics import NodeTopics
from sage_core.schema.policy import Chunks
from sage_core.stop_signal import StopSignal
from sage_core.transport.absence import print_absence_notices
from sage_sim.output import survive_closed_output


@click.command("agent")
@click.argument("use", nargs=-1)
@click.option(
    "--policy", help="In place of USE: FILE.zip, FILE.onnx, file.py:name or ws://HOST:PORT."
)
@click.option("--inputs", metavar="YAML", help="What the policy's input is built from.")
@click.option("--normalize", metavar="FILE", help="Its VecNormalize statistics, or false for none.")
@click.option("--chunks", metavar="N", help="It plans every N ticks; or '{every: N, wait: true}'.")
@click.option("--topics", metavar="YAML", help="It is a ROS 2 node: running, or with --program.")
@click.option(
    "--connect",
    "address",
    envvar="SAGE_ADDRESS",
    help="The world's address. Default: SAGE_ADDRESS.",
)
@click.option("--name", envvar="SAGE_AGENT", help="The seat to take; by default the first free.")
@click.option("--params", default="{}", metavar="YAML", help="Keywords for the agent's function.")
@click.option("--program", is_flag=True, help="USE is a program and its arguments.")
@click.option("--folder", type=click.Path(path_type=Path), default=".", help="Where paths start.")
@click.option(
    "--wait", type=float, default=math.inf, metavar="S", help="Give up on a silent world."
)
def command(
    use: tuple[str, ...],
    policy: str | None,
    inputs: str | None,
    normalize: str | None,
    chunks: str | None,
    topics: str | None,
    address: str | None,
    name: str | None,
    params: str,
    program: bool,
    folder: Path,
    wait: float,
) -> int:
    """Start only an agent.

    USE is a built-in name, file.py:function or module:function. For a ROS 2 node, give its seat
    `external: true` and `told: [observation_age]`, and use --topics. Add `--program -- COMMAND` to
    start the node too.
    """
    survive_closed_output()
    stop_signal = StopSignal(on_stop=lambda: os.kill(os.getpid(), signal.SIGINT))
    if not stop_signal.watch_supervisor().supervised:
        print_absence_notices()
    keywords = Document(params, "--params").data or {}
    if not isinstance(keywords, dict):
        raise InputError("--params is a mapping, such as {rate: 0.1}")
    if len(use) > 1 and not program:
        raise InputError("give one agent, or --program before a command and its arguments")
    if topics is not None:
        if policy or inputs or normalize or chunks or keywords or bool(use) != program:
            raise click.UsageError("--topics goes alone, or with --program and the node's command")
        mapping = Document(topics, "--topics").parse(NodeTopics)
        agent = Agent.parse({"topics": mapping, "command": use or None})
        # The node must be stopped before we end, however we are asked to.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt), telling_supervisor():
            node.serve_function(agent, folder, address, name, wait)
        return 0
    if bool(use) == bool(policy) or (program and not use):
        raise click.UsageError("give either USE or --policy")
    keys = {"use": next(iter(use), None), "policy": policy, "normalize": normalize}
    if chunks is not None and not policy:
        raise InputError("--chunks goes with --policy. An agent function gives it to send_chunk.")
    rule = None if chunks is None else Document(chunks, "--chunks").parse(Chunks)
    built = inputs and Document(inputs, "--inputs").data
    agent = Agent.parse(keys | {"inputs": built, "chunks": rule})
    try:
        if program:
            if keywords:
                click.echo("Warning: --params has no effect with --program.", err=True)
            return node.serve_program(use, folder, address, name, wait)
        agent = agent.model_copy(update={"params": keywords})
        node.serve_function(agent, folder, address, name, wait)
    except KeyboardInterrupt:
        pass
    return 0
