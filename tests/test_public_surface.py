"""A line may be added to the public surface, or gain optional parts, and is never taken away."""

import pytest
from public_surface import surface
from support import FIXTURES, RELEASED


def parsed(line):
    """A line's name, and its flags or parameters. None stands for what is not called."""
    if line.startswith("sage-sim "):
        program, command, *flags = line.split()
        return f"{program} {command}", flags
    if not line.endswith(")"):
        return line, None
    name, _, parameters = line[:-1].rpartition("(")
    return name, parameters.split(", ") if parameters else []


def by_position(parameters):
    stars = [index for index, each in enumerate(parameters) if each.startswith("*")]
    return [each.rstrip("=") for each in parameters[: min(stars, default=None)]]


def still_offers(old_line, new_line):
    """Whether each use of the old line is a valid use of the new."""
    (name, old), (_, new) = parsed(old_line), parsed(new_line)
    if old is None or new is None:
        return old == new
    if name.startswith("sage-sim "):
        return set(old) <= set(new)
    kept = all(each in new or f"{each}=" in new for each in old)
    nothing_new_is_required = all(each in old or "=" in each or "*" in each for each in new)
    in_order = by_position(new)[: len(by_position(old))] == by_position(old)
    return kept and nothing_new_is_required and in_order


@pytest.fixture(scope="module")
def today():
    return surface()


def test_the_public_surface_is_the_listed_one(today):
    assert today == (FIXTURES / "public_surface.txt").read_text().splitlines()


def test_all_of_the_released_surface_is_still_offered(today):
    lines = {parsed(line)[0]: line for line in today}
    released = {
        parsed(line)[0]: line for line in (RELEASED / "public_surface.txt").read_text().splitlines()
    }
    assert [name for name in released if name not in lines] == []
    assert [line for name, line in released.items() if not still_offers(line, lines[name])] == []


@pytest.mark.parametrize(
    ("new", "is_compatible"),
    [
        ("make().f(a, b=, c=)", True),
        ("make().f(a=, b=, *, c=)", True),
        ("make().f(a, b)", False),
        ("make().f(a, c=, b=)", False),
        ("make().f(a, *, b=)", False),
        ("make().f(a, b=, *, c)", False),
        ("make().f", False),
    ],
)
def test_only_optional_parts_may_be_added(new, is_compatible):
    assert still_offers("make().f(a, b=)", new) == is_compatible
