"""The environment class Λ: Good and Evil leave rewards on a graph of cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import Annotated, Any, Literal

from lambda_class import complexity as measure
from lambda_class import drawing
from lambda_class.behaviour import Behaviour, Habit, Reaction
from lambda_class.engine import LambdaEngine
from lambda_class.picture import scene
from lambda_class.rewriting import Invalid, has_rules, parse_rules, rewrite
from lambda_class.space import MOST_CELLS, Space, parse_space
from pydantic import BeforeValidator, Field

from sage_core.errors import ConfigError
from sage_core.schema.fields import listed

MOST_OBJECTS = 8


def _as_code(value: Any) -> Any:
    """YAML reads the pattern 0 as a number."""
    if all(isinstance(line, str) for line in listed(value)):
        return value
    if value == 0:
        return "0"
    raise ConfigError("{it} must be text, or a list of rules as text")


Code = Annotated[str | list[str], BeforeValidator(_as_code)]


def task(
    seed: Annotated[int, Field(ge=0)] = 0,
    cells: Annotated[int | None, Field(ge=2, le=MOST_CELLS)] = None,
    actions: Annotated[int | None, Field(ge=2, le=drawing.MOST_ACTIONS)] = None,
    pattern_length: Annotated[float, Field(ge=1, le=drawing.LONGEST_PATTERN)] = 100,
    complexity: Annotated[float | None, Field(gt=0, le=1e6)] = None,
    coding: Literal["plain", "rules"] = "plain",
    space: Code | None = None,
    pattern: Code | None = None,
    objects: Annotated[int, Field(ge=0, le=MOST_OBJECTS)] = 0,
    behaviours: Annotated[
        tuple[Code, ...], Field(max_length=MOST_OBJECTS), BeforeValidator(listed)
    ] = (),
    swap_chance: Annotated[float, Field(ge=0, le=1)] = 0.001,
    steps: Annotated[int, Field(ge=1)] = 10_000,
    neutral: bool = False,
    privileged: bool = False,
) -> dict[str, Any]:
    """Draw an environment by `seed` and size, or read it from `space` and `pattern`.

    The agent senses the vectors `agent`, `good`, `evil`, `object1` and so on. The run's seed
    decides only where everyone starts, the coins and the swaps. The task's facts hold its `space`,
    `pattern` and `complexity`.

    - `seed`: draws the space, the pattern, the objects and the symbols.
    - `cells`: 2 to 100; 6 by default.
    - `actions`: staying included, and at most 27. By default it is drawn, from 2 to `cells`.
    - `pattern_length`: the mean of a geometric distribution; 100 by default.
    - `complexity`: draw the pattern to come near this, and choose `cells` to suit unless it is
      given.
    - `coding`: `plain`, or `rules` to draw random rule sets until one passes the sieves.
    - `space`, `pattern`: your own, as text or as rewriting rules.
    - `objects`: how many others, each with a random pattern. They leave no trace and block nobody.
    - `behaviours`: more objects, each with a pattern or rules of yours.
    - `swap_chance`: per tick, that Good and Evil swap places; 0.001 by default.
    - `steps`: the ticks of an episode; 10,000 by default.
    - `neutral`: for people: `symbol1`, `symbol2` and so on in a shuffled order, and no running
      score.
    - `privileged`: for the oracle: adds the senses `good_next`, `evil_next` and `leads_to`.
    """
    facts: dict[str, float | str] = {}
    if space is None:
        size = cells or (drawing.cells_for(complexity) if complexity else 6)
        with _located("cells"):
            graph = _draw_space(Random(f"{seed}/space"), size, actions, coding, facts)
    else:
        graph = _read_space(space, cells, actions)
    random = Random(f"{seed}/pattern")
    with _located("pattern"):
        if pattern is not None:
            if complexity:
                raise Invalid("it fixes the complexity, so give one or the other")
            moves = graph.moves(_spelled(pattern))
        elif complexity:
            moves = drawing.draw_pattern_near(random, graph, complexity)
        elif coding == "rules":
            moves, facts["pattern_rules"] = drawing.sieve_pattern(random, graph)
        else:
            moves = drawing.draw_pattern(random, graph, pattern_length)
    with _located("behaviours"):
        others = [_behaviour(graph, code) for code in behaviours]
    random = Random(f"{seed}/objects")
    others += [Habit(drawing.draw_pattern(random, graph, pattern_length)) for _ in range(objects)]

    occupants = ["good", "evil", *(f"object{n}" for n in range(1, len(others) + 1))]
    random = Random(f"{seed}/symbols")
    senses = {name: name for name in occupants}
    if neutral:
        senses = {
            f"symbol{n}": name for n, name in enumerate(drawing.shuffled(random, occupants), 1)
        }
    facts |= {
        "complexity": measure.complexity(graph, moves),
        "cells": graph.cells,
        "actions": graph.actions,
        "space": str(graph),
        "pattern": graph.spell(moves),
        "privileged": float(privileged),
    }
    return {
        "name": "lambda",
        "description": "Follow Good and avoid Evil, who leave rewards on a graph of cells.",
        "dimensions": ["complexity", "balance", "dynamism", "discreteness", "periodicity"],
        "dt": 0.1,
        "max_steps": steps,
        "reward": "taken",
        "variables": _variables(graph, {"agent": "agent"} | senses, swap_chance, privileged),
        "facts": facts,
        "scene": scene(graph, senses, random if neutral else None),
        "engine": LambdaEngine(graph, moves, others, privileged),
    }


def _variables(
    graph: Space, senses: dict[str, str], swap_chance: float, privileged: bool
) -> dict[str, Any]:
    a_cell = {"range": [0, graph.cells - 1]}
    variables: dict[str, Any] = {
        "swap_chance": swap_chance,
        "move": {"manipulable": {"choices": list(range(graph.actions))}},
        **{f"{name}_cell": a_cell for name in sorted(senses.values())},
        "trace": {"size": graph.cells, "range": [-1, 1]},
        "taken": {"range": [-1, 1]},
    }
    for sense, name in senses.items():
        here = f"{name}_cell == i"
        variables[sense] = {"size": graph.cells, "value": here, "range": [0, 1], "observable": True}
    if privileged:
        told = a_cell | {"observable": True, "description": "Privileged: for the oracle."}
        variables |= {"good_next": told, "evil_next": told}
        variables["leads_to"] = told | {"size": graph.actions}
    return variables


def _draw_space(
    random: Random, cells: int, actions: int | None, coding: str, facts: dict[str, float | str]
) -> Space:
    if coding == "plain":
        count = actions or drawing.draw_action_count(random, cells)
        return drawing.draw_space(random, cells, count)
    graph, facts["space_rules"] = drawing.sieve_space(random, cells, actions)
    return graph


def _read_space(code: Code, cells: int | None, actions: int | None) -> Space:
    with _located("space"):
        graph = parse_space(_spelled(code))
        if cells not in (None, graph.cells) or actions not in (None, graph.actions):
            raise Invalid(
                f"it has {graph.cells} cells and {graph.actions} actions; "
                "leave out cells and actions when you give a space"
            )
    return graph


def _spelled(code: Code) -> str:
    return rewrite(parse_rules(code)) if has_rules(code) else str(code)


def _behaviour(graph: Space, code: Code) -> Behaviour:
    if not has_rules(code):
        return Habit(graph.moves(str(code)))
    reaction = Reaction(graph, parse_rules(code))
    reaction.sieve()
    return reaction


@contextmanager
def _located(parameter: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise ConfigError(f"lambda's {parameter}: {error}", ("params", parameter)) from None
