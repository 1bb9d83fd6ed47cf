"""How the other objects of a Λ environment move: by a pattern, or by rules on what they see."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from random import Random

from lambda_class.rewriting import Rule, rewrite
from lambda_class.space import Space

AGENT, GOOD, EVIL, OTHER = "π⊕⊖○"
_HERE = "@"
_SIEVE_VIEWS = 300
_MOST_REMEMBERED = 10_000

Occupant = tuple[str, int]


@dataclass(frozen=True)
class Habit:
    """The same moves, over and over."""

    moves: tuple[int, ...]

    def plan(self, cell: int, others: Iterable[Occupant]) -> tuple[int, ...]:
        return self.moves


@dataclass(frozen=True)
class Reaction:
    """A behaviour made of rewriting rules.

    Rules rewrite the object's view, and the actions left in the result are its next moves.
    """

    space: Space
    rules: Sequence[Rule]
    _plans: dict[str, tuple[int, ...]] = field(default_factory=dict, compare=False)

    def plan(self, cell: int, others: Iterable[Occupant]) -> tuple[int, ...]:
        seen = view(self.space, cell, others)
        if seen not in self._plans:
            if len(self._plans) == _MOST_REMEMBERED:
                self._plans.clear()
            letters = self.space.letters
            result = rewrite(self.rules, seen)
            self._plans[seen] = tuple(letters.index(c) for c in result if c in letters) or (0,)
        return self._plans[seen]

    def sieve(self) -> None:
        """Raise NeverStops if the rules do not stop on a sample of views."""
        draw, cells = Random(0).randrange, self.space.cells
        self.plan(0, ())
        for _ in range(_SIEVE_VIEWS):
            self.plan(draw(cells), [(symbol, draw(cells)) for symbol in (AGENT, GOOD, EVIL, OTHER)])


Behaviour = Habit | Reaction


def view(space: Space, cell: int, others: Iterable[Occupant]) -> str:
    """Who is within one move: `π[⊙]L` if action l leads to the agent, `π[⊙]@` if it is here."""
    ways = list(zip(_HERE + space.letters[1:].upper(), space.arrows[cell], strict=True))
    return "".join(
        f"{symbol}[⊙]{way}" for symbol, place in others for way, target in ways if target == place
    )
