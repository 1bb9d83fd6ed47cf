"""Run a profile's probes on the batch engine, until they are answered or time is up."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sage_core.errors import ConfigError, InputError, RunError
from sage_core.schema.experiment import Agent, Experiment
from sage_core.setup import ResolvedTask, Setup
from sage_eval.batch import Batch, Job, Outcome
from sage_eval.profile.conditions import Conditions
from sage_eval.profile.diagnosis import known_score, likely_causes, normalisation_notices
from sage_eval.profile.margin import FEWEST_TRIALS
from sage_eval.profile.probe_kinds import CleanProbe, Probe
from sage_eval.profile.probes import TrialCounts, probes
from sage_eval.profile.record import RECORD_FILE, AgentRecord, Profile
from sage_eval.profile.scales import measured_scales, pooled_spreads
from sage_eval.profile.terms import terms_of
from sage_eval.study.agent_check import check_agents
from sage_eval.study.manifest import current_versions

_SAVE_EVERY = 5.0
_LOOK_EVERY = 0.5
# Trials that were under way when an earlier run stopped leave gaps among its seeds.
_WIDEST_GAP = 8


@dataclass
class ProfileTally:
    """A profile's counts of trials, and why it ended."""

    ran: int = 0
    reused: int = 0
    failed: int = 0
    seconds: float = 0.0
    ending: Literal["answered", "budget", "interrupted"] = "answered"


class _TrialTag(NamedTuple):
    record: AgentRecord
    probe: Probe
    rung: int
    seed: int


class Profiler:
    """The search that fills a profile.

    It checks the agents when it is built. `profile` then fills as `run` goes on.
    """

    def __init__(
        self, conditions: Conditions, agents: Sequence[Agent], counts: TrialCounts
    ) -> None:
        self._conditions, self._agents = conditions, agents
        self._jobs: dict[tuple[int, int, str], Job] = {}
        self._groups: list[tuple[Agent, dict[str, ResolvedTask], Job]] = []
        self.profile = Profile(
            terms=terms_of(conditions), skipped=conditions.skipped, versions=current_versions()
        )
        self.asked: list[tuple[AgentRecord, Probe]] = []
        for agent in agents:
            record, own = probes(conditions, agent, counts)
            try:
                record.notices = check_agents(conditions.clean(agent))
                record.notices += normalisation_notices(agent)
                if conditions.threshold and conditions.measure is None:
                    known = known_score(agent, conditions.task, not conditions.has_own_threshold)
                    record.references[""].known = known
            except ConfigError as problem:
                raise InputError(f"{agent.name}: {problem}") from None
            self.profile.agents.append(record)
            self.asked += [(record, probe) for probe in own]
        measuring = (probe for _, probe in self.asked if isinstance(probe, CleanProbe))
        self._measuring = [probe for probe in measuring if probe.measures_scales]

    def run(
        self,
        batch: Batch,
        deadline: float = math.inf,
        observe: Callable[[ProfileTally], None] = lambda tally: None,
    ) -> ProfileTally:
        """`deadline` is on the monotonic clock. Ctrl-C ends it as the deadline does."""
        tally, began = ProfileTally(), time.monotonic()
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
        try:
            batch.check_unchanged()
        except RunError:
            (batch.folder / RECORD_FILE).unlink(missing_ok=True)  # It must not become a baseline.
            raise
        self._diagnose()
        self.profile.write(batch.folder)
        return tally

    def job(self, setup: Setup) -> Job:
        """A policy's trials are so short that they share a process."""
        conditions = self._conditions
        if conditions.suite.learning:
            return Job.of(setup, conditions.suite.limits, conditions.files)
        agent = setup.experiment.agents[0].model_copy(update={"think": None})
        for own, tasks, job in self._groups:
            if (own, tasks) == (agent, setup.tasks):
                return job.in_group(setup)
        # The same whichever trial comes first, since each fingerprint is made from it.
        plain = Experiment(task=setup.experiment.task, agents=(agent,))
        named = tuple(entry for entry in setup.experiment.schedule if entry.task)
        first = setup.model_copy(
            update={"experiment": plain.model_copy(update={"schedule": named})}
        )
        job = Job.of(first, conditions.suite.limits, conditions.files)
        self._groups.append((agent, setup.tasks, job))
        return job.in_group(setup)

    def _start_one(self, batch: Batch) -> bool:
        for record, probe in sorted(self.asked, key=lambda pair: pair[1].progress):
            if probe.started < probe.most and (rung := probe.wanted()) is not None:
                seed = probe.free_seed(rung)
                probe.running.add((rung, seed))
                batch.submit(self._job(probe, rung, seed), _TrialTag(record, probe, rung, seed))
                return True
        return False

    def _recall(self, batch: Batch, tally: ProfileTally) -> None:
        """Take in every trial that the folder holds, whatever search led to it."""
        for record, probe in self.asked:
            if probe.title in record.dimensions and not self._has_scales:
                continue  # Each is found in the store as it is asked for.
            # Until a clean trial has worked, a failure's cause may lie outside the agent's code.
            doubtful = not record.references[""].clean
            for rung in range(probe.rungs):
                missing = 0
                for seed in probe.seeds(rung):
                    outcome = batch.reuse.stored(self._job(probe, rung, seed))
                    if outcome and not (outcome.failed and doubtful):
                        self._note(_TrialTag(record, probe, rung, seed), outcome, True, tally)
                        missing = 0
                    elif (missing := missing + 1) > _WIDEST_GAP:
                        break

    def _note(self, tag: _TrialTag, outcome: Outcome, cached: bool, tally: ProfileTally) -> None:
        record, probe, rung, seed = tag
        if outcome.blameless:
            raise RunError(f"{outcome.error}. What had finished is kept: run the command again.")
        if refused := [event.text for event in outcome.events if event.kind == "refused"]:
            raise RunError(f"{probe.title} cannot be measured, as this was refused: {refused[0]}")
        probe.add(rung, seed, outcome, self.profile.terms.measure)
        if isinstance(probe, CleanProbe) and self._measuring:
            self._measure_scales()
        record.cpu_seconds += outcome.cpu_seconds
        tally.reused += cached
        tally.ran += not cached
        tally.failed += probe.samples[-1].error is not None

    def _job(self, probe: Probe, rung: int, seed: int) -> Job:
        setup = probe.setup(rung, seed) if probe.own_setup_each_seed else None
        key = id(probe), rung, str(setup and setup.experiment.plain())
        if key not in self._jobs:
            job = self.job(setup or probe.setup(rung, seed))
            self._jobs[key] = job.with_spreads() if probe in self._measuring else job
        return self._jobs[key].with_seed(seed)

    @property
    def _has_scales(self) -> bool:
        return self._conditions.scales is not None or not self._conditions.needs_scales

    def _measure_scales(self) -> None:
        """All agents get the same doses, from the first that plays the clean task, or passes it."""
        conditions = self._conditions
        for agent, probe in zip(self._agents, self._measuring, strict=True):
            if conditions.scales is not None or len(probe.first_outcomes) < FEWEST_TRIALS:
                break
            if not conditions.suite.learning and not probe.is_settled:
                break
            if not conditions.suite.learning and probe.reference.margin.verdict != "learned":
                continue
            outcomes = [probe.first_outcomes[seed] for seed in sorted(probe.first_outcomes)]
            conditions.scales = measured_scales(agent.name, outcomes, conditions.unranged)
        self.profile.scales = conditions.scales

    def _diagnose(self) -> None:
        conditions = self._conditions
        if conditions.suite.learning:
            return
        for agent, record, probe in zip(
            self._agents, self.profile.agents, self._measuring, strict=True
        ):
            spreads = pooled_spreads(list(probe.first_outcomes.values()))
            record.causes = likely_causes(agent, probe.samples, spreads, conditions.schedule)
