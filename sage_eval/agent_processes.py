"""Give each agent of a trial a process of its own, so that none draws another's random numbers."""

import math
import multiprocessing
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection as Pipe
from multiprocessing.connection import wait

from agent_sdk import agents, task_agents
from agent_sdk.connection import Connection
from agent_sdk.loading import agent_function, run_agent, seed_global_generators
from agent_sdk.remote_env import RemoteEnv
from sage_core.errors import InputError, RunError, RunOver
from sage_core.schema.experiment import Agent
from sage_core.seat_env import Reading
from sage_core.setup import Setup
from sage_core.streams import derived_seed


def agents_to_fork(setup: Setup) -> list[Agent]:
    """None if only our own code would share the process, since it uses no global generator.

    A privileged agent stays, since its copies of the world cannot leave the process.
    """
    functions = [agent for agent in setup.experiment.agents if agent.function or agent.topics]
    ours = agents.BUILT_IN | task_agents.BUILT_IN
    own_task = any(t.found or str(t.code).endswith(".py") for t in setup.tasks.values())
    is_shared = len(functions) > 1 and (own_task or any(a.use not in ours for a in functions))
    return [agent for agent in functions if is_shared and not agent.is_privileged]


class AgentProcess:
    """One agent in a forked child. Make it before any thread starts, and close it.

    `read_without_waiting` says afterwards whether it called `latest`, whose answer is a race.
    """

    def __init__(self, setup: Setup, agent: Agent) -> None:
        self.read_without_waiting = False
        self._name = agent.name
        self._pipe, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        self._process = context.Process(target=_serve, args=(setup, agent, theirs, self._pipe))
        with theirs:
            self._process.start()

    def play(self, address: str) -> None:
        """Returns when the agent does. Its failure is raised here, as RunError."""
        try:
            self._pipe.send(address)
            # Its own children may hold the pipe open after it has died.
            while not wait([self._pipe], 1.0):
                if not self._process.is_alive():
                    raise EOFError
            error, self.read_without_waiting = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(1.0)
            error = f'the agent "{self._name}" died, with status {self._process.exitcode}'
        if error:
            raise RunError(error)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


class _WatchedEnv(RemoteEnv):
    read_without_waiting = False

    def latest(self) -> Reading:
        self.read_without_waiting = True
        return super().latest()


def _serve(setup: Setup, agent: Agent, pipe: Pipe, other_end: Pipe) -> None:
    other_end.close()
    seed_global_generators(derived_seed(setup.experiment.seed, f"imports/{agent.name}"))
    env, error = None, ""
    try:
        function = agent_function(agent, setup.base)
        with suppress(RunOver, EOFError):
            env = _WatchedEnv(Connection(pipe.recv(), agent.name, math.inf))
            with closing(env):
                run_agent(function, env)
    except (InputError, RunError) as failure:
        error = str(failure)
    sys.stdout.flush()
    pipe.send((error, bool(env and env.read_without_waiting)))
    # It lives until it is closed, so that the address can be sent to it even if it has failed.
    with suppress(EOFError):
        while True:
            pipe.recv()
