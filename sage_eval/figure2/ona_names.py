"""What an agent's name in panel f says of it, as in `ONA lean` and `lean 3 bins`."""

import re


def encoding_of(agent: str) -> str | None:
    """None for a rival of ONA."""
    return agent.removeprefix("ONA").strip() if agent.startswith("ONA") else None


def binning_of(agent: str) -> tuple[str, int | None]:
    """Its encoding and its 2 or 3 bins. Any other name is an encoding of its own."""
    found = re.fullmatch(r"(.*?) ?([23]) bins", agent)
    return (found[1], int(found[2])) if found else (agent, None)
