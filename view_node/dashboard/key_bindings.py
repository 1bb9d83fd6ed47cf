"""Which key sends which action, for a person in a seat."""

from collections.abc import Mapping

from msgspec import Struct

from sage_core.agent_messages import Actuator

_PAIRS = (("left", "right"), ("down", "up"), ("a", "d"), ("s", "w"), ("j", "l"), ("k", "i"))
_SINGLES = "1234567890qertyuopfghzxcvbnm"


class Binding(Struct, frozen=True):
    """A key or button, and its actions.

    `press` is sent when the key goes down and, in real time, `release` when it comes up.
    `key` is empty for an action that has a button only.
    """

    key: str
    label: str
    press: dict[str, float]
    release: dict[str, float]


def key_bindings(
    actuators: tuple[Actuator, ...], declared: Mapping[str, Mapping[str, float]]
) -> list[Binding]:
    """The task's own keys, then free ones for each actuator that those leave out."""
    own = {actuator.name: actuator for actuator in actuators}
    presses = [
        (key, {name: value for name, value in action.items() if name in own})
        for key, action in declared.items()
    ]
    presses = [(key, action) for key, action in presses if action]
    taken = {key for key, _ in presses}
    covered = {name for _, action in presses for name in action}
    for actuator in (each for each in actuators if each.name not in covered):
        keys = _free_keys(actuator, taken)
        taken |= keys.keys()
        presses += [(key, {actuator.name: value}) for key, value in keys.items()]
        unbound = [value for value in _offered(actuator) if value not in keys.values()]
        presses += [("", {actuator.name: value}) for value in unbound]
    return [
        Binding(
            key,
            ", ".join(f"{name} = {value:g}" for name, value in action.items()),
            action,
            {name: own[name].default for name in action if _springs_back(own[name])},
        )
        for key, action in presses
    ]


def _offered(actuator: Actuator) -> tuple[float, ...]:
    if actuator.choices:
        return actuator.choices
    low, high = actuator.range or (0.0, 0.0)
    return (low, actuator.default, high) if low < actuator.default < high else (low, high)


def _free_keys(actuator: Actuator, taken: set[str]) -> dict[str, float]:
    """A pair of directions for values either side of the default, else a key for each value."""
    values = _offered(actuator)
    pair = next((pair for pair in _PAIRS if not taken & set(pair)), None)
    if pair and len(values) <= 3 and min(values) < actuator.default < max(values):
        keys = {pair[0]: min(values), pair[1]: max(values)}
        middle = [value for value in values if value not in keys.values()]
        return keys | ({"space": middle[0]} if middle and "space" not in taken else {})
    return dict(zip((key for key in _SINGLES if key not in taken), values, strict=False))


def _springs_back(actuator: Actuator) -> bool:
    return actuator.choices is None or actuator.default in actuator.choices
