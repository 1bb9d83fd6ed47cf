"""A finished profile, as a program or a notebook sees it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from sage_eval.pages.page import framed
from sage_eval.profile.baseline import Comparison
from sage_eval.profile.findings import Findings
from sage_eval.profile.json_summary import json_summary
from sage_eval.profile.record import Profile
from sage_eval.profile.running import ProfileTally
from sage_eval.profile.verdict import notes, opening


@dataclass(frozen=True, repr=False)
class ProfileResult:
    """`report` is its page. It has `failed` where the command would exit with 1.

    `verdict`, `dimensions`, `combinations` and `training` are the first agent's.
    """

    profile: Profile
    found: list[Findings]
    report: Path
    failed: bool = False
    compared: dict[str, Comparison] = field(default_factory=dict)
    tally: ProfileTally | None = None

    @property
    def verdict(self) -> str:
        """What was found, in a few sentences."""
        return " ".join(opening(self.found[0], self.profile.terms))

    @property
    def dimensions(self) -> dict[str, dict[str, Any]]:
        """The breaking point along each dimension, as in `--json`."""
        return dict(self._first()["dimensions"])

    @property
    def combinations(self) -> list[dict[str, Any]]:
        """The failures that need several stresses, each with its `doses`, `experiment` and
        `command`."""
        return list(self._first().get("combinations", ()))

    @property
    def training(self) -> str | None:
        """The experiment whose draws cover what was found."""
        return self.found[0].record.training or None

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        summary = {
            "terms": self.profile.terms,
            "agents": {each.name: json_summary(each, self.profile) for each in self.found},
            "skipped": self.profile.skipped,
            "scales": self.profile.scales,
            "baseline": self.compared or None,
            "search": self.tally,
            "out": str(self.report.parent),
            "report": str(self.report),
        }
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(summary))
        return plain

    def __repr__(self) -> str:
        return "\n".join(
            [self.verdict, *notes(self.found[0], self.profile), f"Report: {self.report}"]
        )

    def _repr_html_(self) -> str:
        return framed(self.report.read_text(encoding="utf-8"))

    def _first(self) -> dict[str, Any]:
        return dict(self.to_dict()["agents"][self.found[0].name])
