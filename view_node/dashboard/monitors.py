"""The run as other programs read it: /api/status and /metrics.

`GET /api/status` is one JSON object, of `version` 1:

- `state`: `connecting`, `waiting`, `running`, `paused`, `stalled`, `dead`, `complete`,
  `interrupted` or `failed`. `alive` is true for `waiting`, `running` and `paused`.
- `task`, `clock`, `folder`, `stop`: what is being run.
- `episode`, `ticks`, `time`, `speed`, `tick_rate`, `target_rate`, `lateness_ms`, `late_ticks`,
  `held_rate`: progress and timing, once the Model has reported.
- `is_held`: true while `--watch-from` has paused the run, and it has not moved on.
- `agents`: for each, `name`, `connected`, `mean_return` (of the last 10 episodes), `last_return`,
  `decisions`, `skipped`, `think_ms`, `energy`, `chunks` and `no_action_share`.
- `measures`, `trouble`: as in summary.json, so far.
- `events`, `to_come`: the schedule. `times` counts an event's repeats, and `entry` is the number to
  `cancel`.
- `summary`: summary.json, once the run has ended.

`GET /metrics` has the same figures, but for the measures, for Prometheus: as `sage_*` and
`sage_agent_*{agent}`, in seconds. A run that is not alive reports only `sage_up 0` and
`sage_state`. With a token, give Prometheus `authorization: {credentials: TOKEN}`.

An experiment's `metrics: [theta, qpos, "qvel[0]"]` adds `sage_variable{variable="theta"}`, with one
series for each element of a vector. A variable that the schedule defines or removes is there while
it exists, and a name that it never has is refused. A scrape sees one tick, so use the recording for
anything fast.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from view_node.dashboard.run_state import RunState
from view_node.timeline import covers

STATUS_VERSION = 1
CONDITIONS = (
    *("connecting", "waiting", "running", "paused", "stalled", "dead"),
    *("complete", "interrupted", "failed"),
)
_ALIVE = ("waiting", "running", "paused")


def status(state: RunState) -> dict[str, Any]:
    """Figures that the Model has not yet reported are left out."""
    condition = state.condition
    alive = condition in _ALIVE
    header = state.header
    health = msgspec.to_builtins(state.health) if state.health else {"agents": ()}
    health.pop("type", None)
    for agent in health["agents"]:
        curve = state.scores.curves.get(agent["name"])
        agent["connected"] &= alive
        agent["mean_return"] = curve.recent_mean if curve else None
        agent["last_return"] = curve.recent[-1] if curve else None
    return (
        {"version": STATUS_VERSION}
        | health
        | ({} if alive else {"tick_rate": 0.0})
        | {
            "state": condition,
            "alive": alive,
            "silent_seconds": round(state.silence, 1),
            "task": state.reader.layout.task if state.reader else header and header.task,
            "clock": header and header.clock,
            "folder": header and header.folder,
            "stop": header.stop if header else {},
            "measures": state.scores.measures.means(),
            "trouble": state.trouble,
            "reason": state.summary.reason if state.summary else "",
        }
    )


# Each is a metric's name after "sage_", its help, and its key in the status.
_OF_THE_RUN = (
    ("episode", "The current episode, from 0", "episode"),
    ("ticks_total", "Ticks since the run began", "ticks"),
    ("late_ticks_total", "Ticks that missed their deadline", "late_ticks"),
    ("faults_total", "Messages that the Model refused", "faults"),
    ("simulated_seconds_total", "Simulated time", "time"),
    ("tick_rate_hertz", "Recent ticks a second of wall time", "tick_rate"),
    ("target_rate_hertz", "The tick rate that real time asks for", "target_rate"),
    ("held_rate", "1 unless the run has failed to hold its rate", "held_rate"),
)
_OF_EACH_AGENT = (
    ("connected", "1 while the agent holds its seat", "connected"),
    ("mean_return", "Mean true return of the last 10 episodes", "mean_return"),
    ("last_return", "True return of the last episode", "last_return"),
    ("decisions_total", "Actions taken", "decisions"),
    ("skipped_ticks_total", "Ticks that passed unseen", "skipped"),
    ("refused_actions_total", "Actions refused as invalid", "refused"),
    ("dropped_actions_total", "Actions that came after their episode", "dropped"),
    ("think_seconds", "Wall time that a decision takes", "think_ms"),
    ("chunks_total", "Chunks of actions sent", "chunks"),
    ("no_action_ratio", "Share of ticks with no action ready", "no_action_share"),
    ("energy", "Energy spent", "energy"),
)


class RunCollector(Collector):
    """The run's figures for Prometheus.

    A run that is not alive reports only that, so that no graph shows its last figures as new.
    """

    def __init__(self, state: RunState) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        now = status(self._state)
        yield _single("up", "1 while the run is alive", now["alive"])
        states = {condition: condition == now["state"] for condition in CONDITIONS}
        yield _labelled("state", "1 for the run's state", "state", states)
        if not now["alive"]:
            return
        for name, text, key in _OF_THE_RUN:
            if now.get(key) is not None:
                yield _single(name, text, now[key])
        lateness = {statistic: ms / 1000 for statistic, ms in now.get("lateness_ms", {}).items()}
        yield _labelled("lateness_seconds", "How late ticks are", "statistic", lateness)
        fired = self._state.timeline.fired
        yield _single("interventions_total", "Interventions that have fired", fired)
        trouble = msgspec.structs.asdict(self._state.trouble)
        del trouble["actions"]
        yield _labelled("trouble", "What makes the returns less than they seem", "kind", trouble)
        for name, text, key in _OF_EACH_AGENT:
            factor = 1e-3 if key.endswith("_ms") else 1
            known = [agent for agent in now["agents"] if agent[key] is not None]
            values = {agent["name"]: agent[key] * factor for agent in known}
            yield _labelled(f"agent_{name}", text, "agent", values)
        yield _labelled("variable", "The true value of a variable", "variable", self._variables())

    def _variables(self) -> dict[str, float]:
        """The newest true values of those that the experiment chose, and that exist now."""
        state = self._state
        if not (state.header and state.frames):
            return {}
        frame, reader = state.frames[-1]
        pairs = zip(reader.names, frame.state, strict=False)
        return {name: value for name, value in pairs if covers(state.header.metrics, name)}


def _kind(name: str) -> type[CounterMetricFamily | GaugeMetricFamily]:
    return CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily


def _single(name: str, text: str, value: float) -> Metric:
    return _kind(name)(f"sage_{name}", text, float(value))


def _labelled(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    family = _kind(name)(f"sage_{name}", text, labels=[label])
    for labelled_as, value in values.items():
        family.add_metric([labelled_as], float(value))
    return family
