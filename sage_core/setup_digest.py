"""Tell whether a Model and a Controller were given the same experiment.

The Controller records its own, so a Model with another would make the run's folder false.
"""

import hashlib
import json
from typing import Any

from sage_core.schema.experiment import HOW_AN_AGENT_IS_STARTED
from sage_core.setup import Setup

# The Controller alone acts on these, or they hold paths that differ between machines.
_NOT_THE_MODELS = {
    "task",
    "description",
    "schedule",
    "record",
    "record_frames",
    "record_markers",
    "metrics",
}


def setup_digest(setup: Setup) -> dict[str, str]:
    """A hash of each key of the experiment that the Model acts on."""
    left_out: dict[str, Any] = dict.fromkeys(_NOT_THE_MODELS, True)
    left_out["agents"] = {"__all__": HOW_AN_AGENT_IS_STARTED}
    keys = setup.experiment.model_dump(mode="json", exclude=left_out)
    keys["task"] = setup.task.spec.model_dump(mode="json", exclude={"engine"})
    if files := (setup.task.spec.engine or {}).get("files"):
        keys["task"]["files"] = files
    return {
        key: hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
        for key, value in keys.items()
    }
