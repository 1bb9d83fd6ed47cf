"""Run a profile's inquiries on the batch engine, until they are answered or time is up."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sage_core.errors import ConfigError, InputError, RunError
from sage_core.schema.experiment import Agent
from sage_eval.batch import Batch, Job, Outcome
from sage_eval.profile.conditions import Conditions
from sage_eval.profile.inquiries import Effort, Inquiry, inquiries
from sage_eval.profile.record import AgentRecord, Profile, Terms
from sage_eval.study.agent_check import check_agents
from sage_eval.study.manifest import current_versions

_SAVE_EVERY = 5.0
_LOOK_EVERY = 0.5
# Trials that were under way when an earlier run stopped leave gaps among its seeds.
_WIDEST_GAP = 8


@dataclass
class Tally:
    ran: int = 0
    reused: int = 0
    failed: int = 0
    seconds: float = 0.0
    ending: Literal["answered", "budget", "interrupted"] = "answered"


class _Question(NamedTuple):
    record: AgentRecord
    inquiry: Inquiry
    rung: int
    seed: int


class Profiler:
    """Checks the agents, on building. `profile` then fills as `run` goes on."""

    def __init__(self, conditions: Conditions, agents: Sequence[Agent], effort: Effort) -> None:
        self._limits = conditions.suite.limits
        self._jobs: dict[tuple[int, int, str], Job] = {}
        self.profile = Profile(
            terms=terms_of(conditions), skipped=conditions.skipped, versions=current_versions()
        )
        self.asked: list[tuple[AgentRecord, Inquiry]] = []
        for agent in agents:
            try:
                check_agents(conditions.clean(agent))
            except ConfigError as problem:
                raise InputError(f"{agent.name}: {problem}") from None
            record, own = inquiries(conditions, agent, effort)
            self.profile.agents.append(record)
            self.asked += [(record, inquiry) for inquiry in own]

    def run(
        self,
        batch: Batch,
        deadline: float = math.inf,
        observe: Callable[[Tally], None] = lambda tally: None,
    ) -> Tally:
        """`deadline` is on the monotonic clock. Ctrl-C ends it as the deadline does."""
        tally, began = Tally(), time.monotonic()
        saved = began
        self._recall(batch, tally)
        try:
            while (now := time.monotonic()) < deadline:
                # One more than can run, so that no worker waits for the search to think.
                while batch.pending <= batch.slots and self._start_one(batch):
                    pass
                if not batch.pending:
                    break
                if finished := batch.take(min(_LOOK_EVERY, deadline - now)):
                    self._note(finished.tag, finished.outcome, finished.cached, tally)
                tally.seconds = time.monotonic() - began
                observe(tally)
                if now - saved > _SAVE_EVERY:
                    saved = now
                    self.profile.write(batch.folder)
            else:
                tally.ending = "budget"
        except KeyboardInterrupt:
            tally.ending = "interrupted"
        self.profile.write(batch.folder)
        return tally

    def _start_one(self, batch: Batch) -> bool:
        for record, inquiry in sorted(self.asked, key=lambda pair: pair[1].progress):
            if inquiry.started < inquiry.most and (rung := inquiry.wanted()) is not None:
                seed = inquiry.free_seed(rung)
                inquiry.running.add((rung, seed))
                batch.submit(self._job(inquiry, rung, seed), _Question(record, inquiry, rung, seed))
                return True
        return False

    def _recall(self, batch: Batch, tally: Tally) -> None:
        """Take in every trial that the folder holds, whatever search led to it."""
        for record, inquiry in self.asked:
            # Until a clean trial has worked, a failure's cause may lie outside the agent's code.
            doubtful = not record.references[""].clean
            for rung in range(inquiry.rungs):
                missing = 0
                for seed in inquiry.seeds(rung):
                    outcome = batch.store.get(self._job(inquiry, rung, seed).fingerprint)
                    if outcome and not (outcome.blameless or (outcome.failed and doubtful)):
                        self._note(_Question(record, inquiry, rung, seed), outcome, True, tally)
                        missing = 0
                    elif (missing := missing + 1) > _WIDEST_GAP:
                        break

    def _note(self, question: _Question, outcome: Outcome, cached: bool, tally: Tally) -> None:
        record, inquiry, rung, seed = question
        if outcome.blameless:
            raise RunError(f"{outcome.error}. What had finished is kept: run the command again.")
        for event in (event for event in outcome.events if event.kind == "refused"):
            raise RunError(f"{inquiry.title} cannot be measured, as this was refused: {event.text}")
        inquiry.add(rung, seed, outcome)
        record.cpu_seconds += outcome.cpu_seconds
        tally.reused += cached
        tally.ran += not cached
        tally.failed += inquiry.samples[-1].error is not None

    def _job(self, inquiry: Inquiry, rung: int, seed: int) -> Job:
        setup = inquiry.setup(rung, seed) if inquiry.own_setup_each_seed else None
        key = id(inquiry), rung, str(setup and setup.experiment.plain())
        if key not in self._jobs:
            self._jobs[key] = Job.of(setup or inquiry.setup(rung, seed), self._limits)
        return self._jobs[key].with_seed(seed)


def terms_of(conditions: Conditions) -> Terms:
    suite = conditions.suite
    world = hashlib.sha256(json.dumps(conditions.world, sort_keys=True).encode()).hexdigest()[:12]
    return Terms(
        suite.name, suite.edition, suite.digest, conditions.task, world, conditions.ticks,
        conditions.dt,
    )  # fmt: skip
