"""An experiment file: a task, a clock, agents, and what the Controller does to them."""

import re
import shlex
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    WithJsonSchema,
    model_validator,
)

from sage_core.agent_messages import OBSERVATION_AGE
from sage_core.errors import ConfigError, suggestion
from sage_core.schema.entry import Entry, Moment, TaskChoice
from sage_core.schema.fields import (
    FORMAT_VERSION,
    Count,
    Name,
    Names,
    Number,
    Positive,
    PositiveCount,
    PositiveSeconds,
    Seconds,
    Text,
    Version,
    listed,
)
from sage_core.schema.node_topics import NodeTopics, usual_domain
from sage_core.schema.policy import Chunks, Inputs, Statistics, is_model_file, is_server
from sage_core.schema.record import Record, only_one
from sage_core.schema.task import Energy, Measure, Role
from sage_core.user_code import moved_reference

HOW_AN_AGENT_IS_STARTED = {
    *("use", "policy", "command", "external", "topics"),
    *("inputs", "normalize", "params", "chunks", "privileged", "step_cost"),
}
# The built-in agent that is privileged without saying so.
PLANNER = "planner"
ClockMode = Literal["realtime", "lockstep", "charged"]
Grant = Literal["feedback", "demonstrate", "hint", "intervene"]
Schedule = Annotated[tuple[Entry, ...], BeforeValidator(listed)]


class Clock(Record):
    """The clock that a run keeps. Its mode alone is enough."""

    mode: ClockMode = "realtime"
    """`realtime`, `lockstep` or `charged`."""
    speed: Positive = 1.0
    """Simulated seconds per second of the wall clock."""
    idle: Literal["hold", "default"] = "hold"
    """Between actions, actuators `hold` the last one, or return to their `default`."""
    reset: Literal["agent", "automatic"] = "agent"
    """A new episode starts when an `agent` calls `reset`, or it is `automatic`. An agent that then
    sleeps through whole episodes is told the end of its own, joins the newest, and gets the reward
    of those in between with its next step."""

    shorthand_types = ("string",)

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        return {"mode": data} if isinstance(data, str) else data


class Stop(Record):
    """The limits of a run, which ends at the first."""

    episodes: PositiveCount | None = None
    """How many episodes."""
    ticks: PositiveCount | None = None
    """How many ticks."""
    seconds: PositiveSeconds | None = None
    """How much simulated time."""

    @property
    def limits(self) -> dict[str, float]:
        """Those that are set."""
        return {unit: float(limit) for unit, limit in self if limit is not None}


class Teaching(Record):
    """Makes an agent a teacher, which has no actuators and no score.

    Its `senses` may name hidden variables. To watch, it calls `reset` and then `step(0)`, which
    waits for the next tick; lockstep then waits for it too. One that never calls `reset` can still
    teach, and needs `awaited: false`. Every lesson is in the recording.
    """

    students: Names | None = None
    """Whom it teaches; by default every learner."""
    may: Annotated[tuple[Grant, ...], BeforeValidator(listed)] = ("feedback", "hint")
    """Any of `feedback`, `demonstrate`, `hint` and `intervene`. Anything else raises InputError."""


def marked(name: str, is_privileged: bool) -> str:
    """An agent's name, as results show it."""
    return f"{name} (privileged)" if is_privileged else name


def _agent_name(name: str) -> str:
    if not re.fullmatch(r"[^\x00-\x1f\x7f/]{1,100}", name) or name != name.strip():
        raise ConfigError("an agent's name is 1 to 100 characters on one line, with no slash")
    return name


def _command(value: Any) -> Any:
    try:
        return shlex.split(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ConfigError(f"cannot split the command into words: {error}") from None


Command = Annotated[
    tuple[Text, ...],
    BeforeValidator(_command),
    Field(min_length=1),
    WithJsonSchema({"type": ["string", "array"]}),
]


class Agent(Role):
    """An agent of an experiment: what runs it, and its part in the world.

    It also has the keys of a role, which replace those of its `role`. Its `energy` is its own, else
    the experiment's, else the role's, else the task's.
    """

    name: Annotated[Text, AfterValidator(_agent_name)] = "agent"
    """Its seat's name."""
    use: str | None = None
    """A built-in agent, `file.py:function` or `module:function`, which is called with the
    environment. A file's module is named by its stem, as if it were imported. So its classes can be
    pickled, loaded after an edit, and sent to a `spawn` pool."""
    policy: str | None = None
    """A trained policy: `file.py:name`, `module:name`, `FILE.onnx`, `FILE.zip`, `ws://HOST:PORT` or
    `wss://HOST:PORT`."""
    inputs: Inputs | None = None
    """Builds the policy's input from names of senses, `previous_action` (its own last output; zeros
    at an episode's start) and constant lists. A list gives one vector, and a mapping a dictionary.
    There, text that is no sense is constant; a word that is nearly a sense, or is a hidden
    variable, must be written as `{text: WORD}`."""
    normalize: Statistics | None = None
    """The file of the policy's VecNormalize statistics, or false for none."""
    params: dict[str, Any] = {}
    """Keywords for its `use` or its `policy`."""
    command: Command | None = None
    """A program, which is started in the experiment's folder with no shell. It finds SAGE_ADDRESS
    and SAGE_AGENT in its environment."""
    topics: NodeTopics | None = None
    """Makes it a ROS 2 node that knows nothing of sage-sim."""
    external: bool = False
    """The run prints an address, and waits for someone to connect."""
    think: Seconds | None = None
    """Simulated time for each decision."""
    privileged: bool = False
    """Lets its `use` call `env.unwrapped.copy_world()`, and marks its results. The `planner` is
    always privileged."""
    step_cost: Seconds | None = None
    """What each step in a copy of the world adds to its thinking. It stands for wall time, so the
    clock's `speed` multiplies it. With it, the charged clock measures nothing."""
    chunks: Chunks | None = None
    """When it plans its next chunk of actions."""
    role: str | None = None
    """A role of the task. By default that of its own name, else the next that is free."""
    told: Names = ()
    """The task's facts and parameters that it finds in `env.unwrapped.facts`. With
    `observation_age`, it is told how old each observation is."""
    teaches: Teaching | None = None
    """Makes it a teacher."""
    awaited: bool = True
    """Whether the clock waits for its first `reset` before it starts."""

    shorthand_types = ("string",)

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"name": data.rpartition(":")[2], "use": data}
        if isinstance(data, dict) and data.get("topics") and not data.get("command"):
            # Its node is outside the run, but our side of its topics is not.
            return {key: value for key, value in data.items() if key != "external"}
        return data

    @model_validator(mode="after")
    def _one_source(self) -> "Agent":
        needs_source = not (self.external or self.topics)
        source = only_one(self, "use", "policy", "command", required=needs_source)
        if source and self.external:
            raise ConfigError(f"external and {source} cannot be used together", ("external",))
        if self.params and source not in ("use", "policy"):
            raise ConfigError(
                "params are for an agent with use or policy", ("params",), on_key=True
            )
        for key in ("inputs", "normalize"):
            if getattr(self, key) is not None and source != "policy":
                raise ConfigError(f"{key} is for an agent with policy", (key,), on_key=True)
        return self

    @model_validator(mode="after")
    def _privilege_fits(self) -> "Agent":
        if self.privileged and not self.use:
            raise ConfigError("privileged is for an agent with use", ("privileged",), on_key=True)
        if self.use == PLANNER and "privileged" in self.model_fields_set and not self.privileged:
            raise ConfigError("the planner is always privileged", ("privileged",))
        if self.step_cost is not None and not self.is_privileged:
            raise ConfigError("step_cost is for a privileged agent", ("step_cost",), on_key=True)
        return self

    @model_validator(mode="after")
    def _topics_fit(self) -> "Agent":
        if self.topics is None:
            return self
        for key in ("use", "policy", "chunks", "teaches"):
            if getattr(self, key) is not None:
                raise ConfigError(f"topics and {key} cannot be used together", (key,), on_key=True)
        if not self.command and (self.topics.restart or self.topics.folder != "."):
            key = "restart" if self.topics.restart else "folder"
            cause = f"{key} is for a node that the run starts, with a command"
            raise ConfigError(cause, ("topics", key), on_key=True)
        if any("ROS_DOMAIN_ID=" in word for word in self.command or ()):
            hint = "Give the number as the domain of its topics."
            cause = "the command would take the node out of our ROS domain"
            raise ConfigError(cause, ("command",), "ROS_DOMAIN_ID", hint)
        return self

    @property
    def is_privileged(self) -> bool:
        return self.privileged or self.use == PLANNER

    @property
    def label(self) -> str:
        """Its name, as results show it."""
        return self.marked(self.name)

    def marked(self, name: str) -> str:
        return marked(name, self.is_privileged)

    @property
    def is_program(self) -> bool:
        """Whether its command speaks our protocol itself."""
        return self.command is not None and self.topics is None

    @property
    def is_frozen(self) -> bool:
        """Whether it is a trained policy or a ROS node, which a profile does not train."""
        return self.policy is not None or self.topics is not None

    @property
    def is_told_age(self) -> bool:
        """A node finds the age of an observation in its stamp."""
        return OBSERVATION_AGE in self.told or self.topics is not None

    @property
    def shared_domain(self) -> int | None:
        """The ROS domain of its `topics`, unless it gets one of its own."""
        if self.topics is None or (self.command and self.topics.domain is None):
            return None
        return usual_domain() if self.topics.domain is None else self.topics.domain

    @property
    def function(self) -> str | None:
        """What it has under `use` or `policy`. Either runs in a process of ours."""
        return self.use or self.policy

    def started_by(self, **keys: Any) -> "Agent":
        """The same part in the world, with only these keys to say what runs it."""
        kept = {key: getattr(self, key) for key in self.model_fields_set - HOW_AN_AGENT_IS_STARTED}
        return type(self).model_construct(None, **kept | {"name": self.name} | keys)

    def moved(self, move: Callable[[str], str]) -> "Agent":
        """With another path for each file that runs it, apart from a command's words."""
        keys = {key: getattr(self, key) for key in ("use", "policy", "normalize")}
        moved = {
            key: move(value)
            if key == "normalize" or is_model_file(value)
            else moved_reference(value, move)
            for key, value in keys.items()
            if isinstance(value, str) and not is_server(value)
        }
        if self.topics and self.command:
            topics = self.topics.model_copy(update={"folder": move(self.topics.folder)})
            return self.model_copy(update={"topics": topics})
        return self.model_copy(update=moved)


Variants = Annotated[tuple[dict[str, Number], ...], BeforeValidator(listed), Field(min_length=1)]


class Phases(Record):
    """Training, then a test on other variants of the task. A variant is parameter values.

    Each episode draws one of its phase's variants. The test begins with the first episode after
    `switch`, or after the agent calls `begin_test()`, and that cannot be undone.
    """

    train: Variants
    """The variants of the training."""
    test: Variants
    """Those of the test. The two lists must not share one."""
    switch: Moment | None = None
    """When the test begins, as in `{episode: 200}`."""
    agent_may_switch: bool | None = None
    """Whether the agent may begin the test. By default it may if there is no `switch`."""
    test_episodes: PositiveCount | None = None
    """The run ends after so many episodes of the test."""

    @model_validator(mode="after")
    def _can_switch(self) -> "Phases":
        if self.switch is None and self.agent_may_switch is False:
            raise ConfigError("the test would never begin", hint="Give a switch, or let the agent.")
        return self

    @property
    def agent_chooses(self) -> bool:
        return self.switch is None if self.agent_may_switch is None else self.agent_may_switch


class Timeout(Record):
    """Wall-clock time that an agent may stay silent.

    After that it loses its seat for the rest of the run. With no learner left, the run fails.
    """

    default: PositiveSeconds
    """The time that each agent has."""
    max: PositiveSeconds | None = None
    """The most that `request_timeout` grants."""

    shorthand_types = ("string", "number")

    @classmethod
    def from_shorthand(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"default": data}

    @model_validator(mode="after")
    def _ordered(self) -> "Timeout":
        if self.max is not None and self.max < self.default:
            raise ConfigError("max cannot be below default", ("max",))
        return self

    def grant(self, asked: float) -> float:
        return min(asked, self.max or self.default) if asked > 0 else self.default


class Experiment(Record):
    """A sage-sim experiment."""

    version: Version = FORMAT_VERSION
    """Of the file's format: 1."""
    description: Text = ""
    """Text, for people."""
    task: TaskChoice
    """A library name, `env:SPEC`, `gym:ID`, a path from this file, or `{name, params}`."""
    seed: Count = 0
    """Fixes every draw, and each agent's own seed. If it is left out, `make` draws one."""
    clock: Clock = Clock()
    """By default, real time."""
    agents: Annotated[tuple[Agent, ...], BeforeValidator(listed), Field(max_length=256)] = ()
    """Without them, a random agent takes each role."""
    stop: Stop = Stop()
    """Without it, the run goes on until Ctrl-C, or until every learner has returned."""
    schedule: Schedule = ()
    """A list of entries."""
    spare_slots: Annotated[Count, Field(le=10_000)] = 0
    """Observation slots for variables that live entries make observable."""
    energy: Energy | None = None
    """Replaces the task's."""
    measures: dict[Name, Measure] = {}
    """They are added to the task's, and replace those of the same name."""
    phases: Phases | None = None
    """Training, and then a test."""
    timeout: Timeout | None = None
    """How long an agent may stay silent."""
    info: Names | None = None
    """The keys of an `env:` task's `info` that agents get; by default all."""
    record: bool = True
    """Whether to write run.mcap."""
    record_frames: bool = True
    """Whether it holds the state and the senses of each tick. Otherwise it holds their checksums,
    which for 1,000 variables takes under a tenth of the space, and replay computes them again.
    Foxglove, RViz and `rosbags` then have no values to show, and the values are lost if the run no
    longer replays, as after a change to its engine. Actions, internals and an engine's recorded
    outputs are kept in full."""
    record_images: bool = False
    """Whether it holds each image that is sensed. Otherwise it holds a checksum, and replay draws
    the image again."""
    record_outputs: bool = False
    """Whether it holds all that the engine returns, for one that fails to repeat itself too rarely
    to be found out."""
    record_internals: bool = True
    """Whether it holds what agents give to `report_internals`. A dashboard shows that anyway."""
    record_markers: Literal["auto", "all", "none"] = "auto"
    """What it holds for Foxglove and RViz. `all` draws up to 30 frames per simulated second, and
    the run's last; a fast run waits for that. `auto` leaves frames out once that takes 3% of the
    wall clock, or about 1 MB per second before compression. `none` draws nothing, and so does
    `auto` if `record_frames` is false."""
    metrics: Names = ()
    """Variables whose newest true value the dashboard serves to Prometheus."""
    clip_actions: bool = False
    """Bring an action that is out of its range to the nearer end, and do not refuse it."""

    @property
    def privileged_agents(self) -> list[Agent]:
        return [agent for agent in self.agents if agent.is_privileged]

    @property
    def has_end(self) -> bool:
        return bool(self.stop.limits or (self.phases and self.phases.test_episodes))

    @model_validator(mode="after")
    def _has_a_recording(self) -> "Experiment":
        for key in ("record_frames", "record_images", "record_outputs", "record_internals"):
            if key in self.model_fields_set and getattr(self, key) and not self.record:
                raise ConfigError(f"{key} needs the recording, and record is false", (key,))
        if self.record_markers == "all" and not self.record:
            cause = "record_markers needs the recording, and record is false"
            raise ConfigError(cause, ("record_markers",))
        return self

    @model_validator(mode="after")
    def _agents_fit(self) -> "Experiment":
        names = [agent.name for agent in self.agents]
        learners = [agent.name for agent in self.agents if agent.teaches is None]
        if names and not learners:
            raise ConfigError("every agent is a teacher, so nobody can act", ("agents",))
        for index, agent in enumerate(self.agents):
            if agent.name in names[:index]:
                raise ConfigError(
                    f'two agents are called "{agent.name}"', ("agents", index, "name")
                )
            if agent.teaches is None:
                continue
            for student in agent.teaches.students or ():
                if student not in learners:
                    path = ("agents", index, "teaches", "students")
                    hint = suggestion(student, learners, "The learners are")
                    raise ConfigError(f'no learner is called "{student}"', path, student, hint)
        return self
