"""A Λ space: cells, and the arrows between them that are the actions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lambda_class.rewriting import Invalid

STAY = "0"
MOST_CELLS = 100
_ARROW_OR_BAR = re.compile(r"(\++|-+)([a-z])|\|")


@dataclass(frozen=True)
class Space:
    """A directed graph of cells.

    Action `a` leads from `cell` to `arrows[cell][a]`, and is written `letters[a]`.

    Action 0 stays.
    """

    arrows: tuple[tuple[int, ...], ...]
    letters: str

    @property
    def cells(self) -> int:
        return len(self.arrows)

    @property
    def actions(self) -> int:
        return len(self.letters)

    def __str__(self) -> str:
        """The description that `parse_space` reads, each arrow going the shorter way round."""
        return "|".join(self._describe(cell) for cell in range(self.cells))

    def _describe(self, cell: int) -> str:
        text = ""
        for letter, target in zip(self.letters, self.arrows[cell], strict=True):
            ahead, behind = (target - cell) % self.cells, (cell - target) % self.cells
            if ahead:
                text += ("+" * ahead if ahead <= behind else "-" * behind) + letter
        return text

    def moves(self, text: str) -> tuple[int, ...]:
        """The actions that a pattern spells."""
        text = "".join(text.split())
        stray = next((letter for letter in text if letter not in self.letters), None)
        if stray or not text:
            cause = f'"{stray}" is no action' if stray else "it is empty"
            raise Invalid(f"{cause}; this space's actions are {', '.join(self.letters)}")
        return tuple(map(self.letters.index, text))

    def spell(self, moves: Sequence[int]) -> str:
        return "".join(self.letters[move] for move in moves)

    def missing_path(self) -> tuple[int, int] | None:
        """Two cells with no way from the first to the second, if there are any."""
        sources: list[list[int]] = [[] for _ in self.arrows]
        for cell, targets in enumerate(self.arrows):
            for target in targets:
                sources[target].append(cell)
        if (cell_after := _first_unreached(self.arrows)) is not None:
            return 0, cell_after
        cell_before = _first_unreached(sources)
        return None if cell_before is None else (cell_before, 0)


def parse_space(text: str) -> Space:
    """Read a description such as `+r-l|+r-l|+r-l`.

    `++r` says that action r leads two cells on, wrapping round. A cell ends at a bar, or where one
    of its letters comes again. An action that a cell does not mention stays there.
    """
    text = "".join(text.replace("−", "-").split())
    if stray := _ARROW_OR_BAR.sub("", text):
        raise Invalid(f'"{stray[0]}" is not part of an arrow, such as "+r" or "--l"')
    offsets: list[dict[str, int]] = [{}]
    for signs, letter in _ARROW_OR_BAR.findall(text.removesuffix("|")):
        if not letter or letter in offsets[-1]:
            offsets.append({})
        if letter:
            offsets[-1][letter] = len(signs) if signs[0] == "+" else -len(signs)
    if not 2 <= len(offsets) <= MOST_CELLS:
        raise Invalid(f"a space has 2 to {MOST_CELLS} cells, and this has {len(offsets)}")
    letters = STAY + "".join(dict.fromkeys(letter for cell in offsets for letter in cell))
    arrows = tuple(
        tuple((cell + offset.get(letter, 0)) % len(offsets) for letter in letters)
        for cell, offset in enumerate(offsets)
    )
    space = Space(arrows, letters)
    if path := space.missing_path():
        raise Invalid(f"no way leads from cell {path[0]} to cell {path[1]}, and one must")
    return space


def _first_unreached(neighbours: Sequence[Sequence[int]]) -> int | None:
    seen, frontier = {0}, [0]
    while frontier:
        fresh = set(neighbours[frontier.pop()]) - seen
        seen |= fresh
        frontier += fresh
    return next((cell for cell in range(len(neighbours)) if cell not in seen), None)
