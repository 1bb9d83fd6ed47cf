"""Feed a recording's inputs to a new simulation, and compare what follows from them."""

import json
import struct
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from pathlib import Path

from msgspec import MsgspecError
from msgspec.structs import replace

from controller_node.recording import topics
from controller_node.recording.checksums import decode_checksums, locate_difference
from controller_node.recording.messages import decode_joint_state, decode_string
from controller_node.recording.reader import Given, Recording
from controller_node.run_folder import RECORDING, read_summary
from model_node.engines.call_log import OutputsEnded, PlaybackEngine
from model_node.engines.engine_set import EngineSet
from model_node.language.laws import COMPENSATED_RULES
from model_node.simulation.checked_setup import CheckedSetup
from model_node.simulation.simulation import Simulation
from model_node.world.world import World
from sage_core import journal
from sage_core.errors import InputError, RunError
from sage_core.packing import unpack
from sage_core.schema.entry import Entry
from sage_core.setup import Setup

_DESCRIPTIVE = (topics.SETUP, topics.LAYOUT, topics.EVENTS, *topics.DRAWN_TOPICS)
_MADE_BY_THE_WORLD = ("fired", "undone", "phase", "no effect", "diverged")
_MOVES = (
    journal.Acted,
    journal.Planned,
    journal.Formed,
    journal.Unused,
    journal.Began,
    journal.Abandoned,
)
_BROKEN = (
    InputError,
    RunError,
    struct.error,
    MsgspecError,
    ValueError,
    KeyError,
    IndexError,
    TypeError,
)


@dataclass(frozen=True)
class Difference:
    """The first place where a replay differs from its recording."""

    tick: int
    what: str

    def __str__(self) -> str:
        return f"the replay first differs from the recording at tick {self.tick}: {self.what}"


class Replay:
    """A recorded run, simulated again.

    After `lines` has run out, `difference` is the first one found, or None.
    """

    world: World
    """While `lines` gives a Frame, the world is at that frame."""

    def __init__(self, where: Path) -> None:
        self.recording = Recording(where)
        self.setup = self.recording.setup
        self.difference: Difference | None = None
        self.ticks = self.episodes = 0

    def lines(self, verify: bool = False) -> Generator[journal.Line, None, None]:
        """The whole journal. With `verify`, it stops where it differs from the recording."""
        return self.lines_with(verify, lambda engines: None)

    def lines_with(
        self, verify: bool, adapt: Callable[[EngineSet], None]
    ) -> Generator[journal.Line, None, None]:
        """`adapt` is given the engines before they start."""
        given = 0
        with closing(self._simulate(self.setup, verify, adapt)) as lines:
            for line in lines:
                given += 1
                yield line
        if not (verify and self.setup.rules == 1 and (first := self.difference)):
            return
        # The first release's sums depended on the version of Python, which it did not record.
        setup, self.difference = self.setup.model_copy(update={"rules": COMPENSATED_RULES}), None
        with closing(self._simulate(setup, verify, adapt)) as lines:
            yield from islice(lines, given, None)
        self.difference = self.difference and max(first, self.difference, key=attrgetter("tick"))

    def _simulate(
        self, setup: Setup, verify: bool, adapt: Callable[[EngineSet], None]
    ) -> Generator[journal.Line, None, None]:
        made: list[journal.Line] = []
        encoder = topics.Encoder(self.setup)
        # Each message, with those that it stands for if it is a frame's checksums.
        expected: deque[tuple[topics.Message, dict[str, bytes]]] = deque()
        checked, seed = CheckedSetup(setup), setup.experiment.seed
        engines, outputs = checked.new_engines(), self._outputs()
        for key in checked.unrepeatable:
            engines.by_task[key] = PlaybackEngine(engines.by_task[key], outputs)
        adapt(engines)
        with closing(Simulation(checked, seed, made, True, engines)) as simulation:
            self.world = simulation.world
            for message in self.recording.messages():
                try:
                    _feed(simulation, message, self.recording.line(message))
                except _BROKEN as error:
                    is_cut = isinstance(error.__cause__, OutputsEnded) and not self.recording.whole
                    if not is_cut:
                        self.difference = Difference(simulation.ticks + 1, str(error))
                    return
                self.ticks, self.episodes = simulation.ticks, simulation.episodes_done
                if verify:
                    encoded = (each for line in made for each in encoder.encode(line))
                    expected += ((each, encoder.summed) for each in encoded if _is_compared(each))
                if verify and _is_compared(message):
                    mine, summed = expected.popleft() if expected else (None, {})
                    if not _agree(message, mine):
                        what = _contrast(message, mine, summed)
                        self.difference = Difference(simulation.ticks, what)
                        return
                yield from made
                made.clear()
        if verify and expected and self.recording.whole:
            (topic, _, _), _ = expected[0]
            self.difference = Difference(self.ticks, f"the recording lacks a message on {topic}")
        elif verify and not self.recording.damage:
            self.difference = self._against_summary()

    def moments(self) -> Iterator[tuple[int, int, float]]:
        """Each recorded state's episode, tick of that episode and time, with nothing simulated."""
        for message in self.recording.messages():
            if message[0] in topics.FRAME_TOPICS:
                yield *_episode_and_tick(message), message[1] / 1e9

    def _outputs(self) -> Iterator[journal.Returned]:
        """They are read ahead, since an episode's first follows the input that calls for it."""
        for message in self.recording.messages():
            line = self.recording.line(message) if message[0] == topics.INPUTS else None
            if isinstance(line, journal.Returned):
                yield line

    def _against_summary(self) -> Difference | None:
        """A run that ended in good order recorded all that its summary counts."""
        try:
            summary = read_summary(self.recording.path.parent)
        except (OSError, ValueError):
            return None
        if self.recording.path.name != RECORDING or summary.status in ("running", "failed"):
            return None
        counts = f"{summary.ticks} ticks and {summary.episodes} episodes"
        if self.ticks < summary.ticks or self.episodes < summary.episodes:
            return Difference(self.ticks + 1, f"it is shorter than its summary says ({counts})")
        is_longer = summary.status == "complete" and self.ticks > summary.ticks
        if is_longer or summary.seed != self.setup.experiment.seed:
            return Difference(1, f"it is not the run that its summary describes ({counts})")
        if summary.status == "complete" and not self.recording.whole:
            return Difference(self.ticks + 1, "the end of its file is missing")
        return None

    def run_until(self, simulation: Simulation, tick: int) -> Iterator[None]:
        """Bring another simulation of this run to `tick`, short of the actions taken there."""
        for message in self.recording.messages():
            line = self.recording.line(message)
            moves_on = isinstance(line, _MOVES) or message[0] in topics.FRAME_TOPICS
            if simulation.ticks >= tick and moves_on:
                return
            _feed(simulation, message, line)
            yield


def _feed(simulation: Simulation, message: topics.Message, line: Given | None) -> None:
    if isinstance(line, journal.Returned):
        return
    if line is not None and not simulation.world.running:
        # In real time the clock runs on between episodes, and an entry may count from its arrival.
        simulation.idle = round(line.time / simulation.checked.dt) - simulation.ticks
    if isinstance(line, journal.Acted):
        simulation.act(simulation.seats[line.seat], line.values, line.thought)
    elif isinstance(line, journal.Planned):
        simulation.plan(line)
    elif isinstance(line, journal.Formed):
        simulation.set_form(simulation.seats[line.seat], line.form and unpack(line.form))
    elif isinstance(line, journal.Unused):
        simulation.count_unused(simulation.seats[line.seat], line.refused, line.dropped)
    elif isinstance(line, journal.Began):
        simulation.idle = line.idle
        simulation.begin_episode()
    elif isinstance(line, journal.Abandoned):
        simulation.abandon_episode()
    elif isinstance(line, journal.Armed):
        simulation.arm(Entry.parse(line.entry), line.source)
    elif isinstance(line, journal.Disarmed):
        simulation.disarm()
    elif isinstance(line, journal.TestChosen):
        simulation.choose_test()
    elif isinstance(line, journal.Internals):
        simulation.note_internals(replace(line, tick=simulation.ticks, time=simulation.time))
    elif isinstance(line, journal.Event):
        if line.number is None and line.kind not in _MADE_BY_THE_WORLD:
            simulation.event(line.kind, line.text, line.agent)
    elif message[0] in topics.FRAME_TOPICS and _episode_and_tick(message)[1] > 0:
        simulation.tick()


def _episode_and_tick(frame: topics.Message) -> tuple[int, int]:
    topic, _, data = frame
    if topic == topics.CHECKSUMS:
        checksums = decode_checksums(data)
        return checksums.episode, checksums.tick
    # A state's last two positions; the 8 bytes after them are the empty velocity and effort.
    episode, tick = struct.unpack_from("<2d", data, len(data) - 24)
    return int(episode), int(tick)


def _is_compared(message: topics.Message) -> bool:
    """Inputs and internals are taken as given, and wording may change between releases."""
    topic = message[0]
    is_given = topic.split("/")[4:] in (["action"], ["internals"])
    return not is_given and topic not in (*_DESCRIPTIVE, topics.INPUTS)


def _agree(recorded: topics.Message, replayed: topics.Message | None) -> bool:
    """An older recording has fewer keys for an episode."""
    if recorded == replayed:
        return True
    if replayed is None or recorded[:2] != replayed[:2] or recorded[0] != topics.EPISODES:
        return False
    old, new = (json.loads(decode_string(message[2])) for message in (recorded, replayed))
    return bool(old.items() <= new.items())


def _contrast(
    recorded: topics.Message, replayed: topics.Message | None, summed: dict[str, bytes]
) -> str:
    topic = recorded[0]
    if replayed is None or replayed[0] != topic:
        return f"the recording has a message on {topic} that the replay does not"
    if topic == topics.CHECKSUMS:
        stored, made = (decode_checksums(each[2]).topics for each in (recorded, replayed))
        for name, data in summed.items():
            if name in stored and stored[name] != made[name]:
                return locate_difference(stored[name], name, data)
    if topic == topics.STATE or topic.split("/")[4:] == ["observation"]:
        (names, theirs), (_, ours) = (
            decode_joint_state(recorded[2]),
            decode_joint_state(replayed[2]),
        )
        for name, old, new in zip(names, theirs, ours, strict=False):
            if repr(old) != repr(new):
                return f"{name} on {topic} was recorded as {old!r}, and replays as {new!r}"
    return f"the message on {topic} is not the same"
