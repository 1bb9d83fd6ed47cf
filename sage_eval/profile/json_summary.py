"""An agent's findings for `--json`. msgspec writes an undefined or endless number as null.

A policy has `summary`, `notes`, `dimensions`, `training` and `combinations`. Each combination has
its `doses` by dimension, its `experiment` and its `command`. What went wrong is under `trouble`.
With `--score NAME`, `mean_NAME` stands in place of `return`.
"""

import math
from typing import Any

from sage_eval.profile import live
from sage_eval.profile.findings import DimensionResult, Findings, trouble_of
from sage_eval.profile.record import Profile
from sage_eval.profile.sentences import result
from sage_eval.profile.verdict import notes, opening
from sage_eval.statistics import mean_estimate, median_wait
from sage_eval.study.results import mean_of


def json_summary(found: Findings, profile: Profile) -> dict[str, Any]:
    margin, terms = found.margin, profile.terms
    return {
        "summary": opening(found, terms),
        "notes": notes(found, profile),
        "clean": {
            "verdict": margin.verdict,
            mean_of(terms.measure) if terms.measure else "return": margin.clean,
            "trouble": trouble_of(found.record.references[""].clean),
        },
        "random": margin.random,
        "dimensions": {name: _limit(found, limit) for name, limit in found.limits.items()},
        "sensors": {
            name: {
                "verdict": each.as_sensor,
                "drop": each.drop,
                "trouble": trouble_of(each.samples),
            }
            for name, each in found.sensors.items()
        },
        "novelties": {
            name: {
                "verdict": each.as_novelty,
                "drop": each.drop,
                "recovered": sum(map(math.isfinite, each.recoveries)),
                "recovery_episodes": median_wait(each.recoveries),
                "final_level": each.final_level,
                "retention": each.retention,
                "rise": each.rise,
                "trouble": trouble_of(each.samples),
            }
            for name, each in found.novelties.items()
        },
        "crashes": [
            {"in": crash.section, "name": crash.name, "cause": crash.cause, "trials": crash.count}
            for crash in found.crashes
        ],
        "trouble": found.trouble,
        **({} if found.record.learns else _of_a_policy(found)),
    }


def _of_a_policy(found: Findings) -> dict[str, Any]:
    record, search = found.record, found.record.combinations
    return {
        "combinations": [
            {
                "doses": each.doses,
                "experiment": record.experiments.get(each.key),
                "text": each.title,
                "trials": len(each.samples),
                "score": mean_estimate(
                    [s.score for s in each.samples if s.score is not None]
                ).value,
                "command": live.command_of(found, each.key) or None,
                "trouble": trouble_of(each.samples),
            }
            for each in found.combinations
        ],
        "combination_search": search and {"ending": search.ending, "trials": len(search.samples)},
        "training": record.training or None,
    }


def _limit(found: Findings, limit: DimensionResult) -> dict[str, Any]:
    return {
        "verdict": limit.verdict,
        "text": result(limit),
        "point": limit.point,
        "holds_at": limit.held,
        "broken_at": limit.broken,
        "trials": len(limit.curve.samples),
        "command": live.failure_command(found, limit) or None,
        "trouble": trouble_of(limit.curve.samples),
    }
