"""The shape that every intervention has."""

from collections.abc import Callable, Iterable, Sequence

from model_node.language.laws import Laws, SeatedTask
from model_node.world.seat import Seat
from model_node.world.slots import Slots
from model_node.world.world import World
from sage_core.errors import ConfigError, in_words
from sage_core.schema.entry import Entry, TaskChoice
from sage_core.variable_names import title_of


class Intervention:
    """One firing of an entry. A subclass overrides only the steps that it needs.

    `stream` names its random streams, and `find_task` finds another task. A ConfigError's path is
    from the intervention's own key. The entry as `written` may have draws; once it has fired, its
    `entry` has this episode's numbers in their place.
    """

    rewrites_laws = False
    # Whether it leaves the channels alone, so that only `pin` need be called.
    only_pins = False
    # Whether a repeat undoes it, as a second inversion would.
    alternates = False

    def __init__(
        self, entry: Entry, stream: str, find_task: Callable[[TaskChoice], SeatedTask]
    ) -> None:
        self.entry, self.stream, self.find_task = entry, stream, find_task
        self.written = entry

    def redraw(self, entry: Entry) -> None:
        """Take another episode's numbers. If it is in force, `install` and `resume` follow."""
        self.entry = entry

    def resume(self, world: World, progress: float) -> None:
        """Take effect with new draws, as an episode is about to begin."""
        self.advance(world, progress)

    def amend(self, seated: SeatedTask) -> SeatedTask:
        """The task as this rewrites it."""
        return seated

    def check(self, laws: Laws, slots: Sequence[Slots]) -> None:
        """Raise a ConfigError if it cannot apply. `laws` are as amended, and `slots` its seats'."""

    def reveals(self, laws: Laws) -> list[str]:
        """Hidden variables for which its seats need a slot."""
        return []

    def prepare(self, world: World) -> None:
        """Look at the world just before firing."""

    def install(self, world: World) -> None:
        """Add itself to the world's channels. Called again whenever anything changes."""

    def pin(self, world: World) -> None:
        """Add itself to the world's `pins`. Called again whenever anything changes."""

    def advance(self, world: World, progress: float) -> None:
        """Take effect: `progress` is 1 on firing, or goes from 0 to 1 along a ramp."""

    def lasts(self, laws: Laws) -> bool:
        """False if nothing remains in force after it has fired."""
        return True

    def touches_laws(self, laws: Laws) -> bool:
        """False if it changes only what agents are shown, so that no tick can fail by it."""
        return True

    def why_no_effect(self, world: World) -> str | None:
        """Why it changes nothing in the world as that is now, if so. It has been installed.

        A dose of nothing, such as a delay of 0 ticks, is what was asked for, and gives None.
        """
        return None

    def misses(self, world: World) -> str | None:
        """What it was meant to reach and does not, with the reason, if it does only a part."""
        return None

    def seats(self, world: World) -> list[Seat]:
        teachers = world.laws.seated.teachers
        return [seat for seat in world.seats if self.reaches(seat.name, seat.number in teachers)]

    def reaches(self, agent: str, is_teacher: bool) -> bool:
        """A teacher's senses stay true unless the entry names it."""
        return not is_teacher if self.entry.agents is None else agent in self.entry.agents


def manipulables(laws: Laws, names: Sequence[str]) -> list[str]:
    """The scalars of these names, which must all be manipulable."""
    scalars = laws.scalars(names)
    for scalar in scalars:
        if not laws.law(scalar).manipulable:
            hint = f"The manipulables are {in_words(law.name for law in laws.manipulables)}."
            raise ConfigError(f'"{scalar}" is not manipulable', token=title_of(scalar), hint=hint)
    return scalars


def why_unused(world: World, scalars: Iterable[str]) -> str | None:
    used = world.laws.read.union(*(seat.visible for seat in world.seats))
    unused = [name for name in scalars if name not in used]
    return f"no law reads {in_words(unused)}, and no agent senses it" if unused else None
