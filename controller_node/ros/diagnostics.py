"""A run's health as diagnostic_msgs: one status for the world, and one for each agent."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from msgspec.structs import asdict

from sage_core.control_messages import AgentHealth, Health
from sage_core.transport.ros2.joint_states import nanoseconds, set_stamp
from sage_core.transport.ros2.nodes import SharedNode


class Diagnostics:
    """The publisher of a run's health. A `named` run also uses /diagnostics, for monitors."""

    def __init__(self, share: SharedNode, named: bool) -> None:
        topics = ["diagnostics", "/diagnostics"] if named else ["diagnostics"]
        self._publishers = share.publishers(DiagnosticArray, topics)
        self._run = share.namespace.strip("/")

    def publish(self, health: Health) -> None:
        for publisher in self._publishers:
            if publisher.get_subscription_count():
                statuses = [self._world(health), *map(self._agent, health.agents)]
                report = DiagnosticArray(status=statuses)
                set_stamp(report.header.stamp, nanoseconds(health.time))
                publisher.publish(report)

    def _world(self, health: Health) -> DiagnosticStatus:
        values = asdict(health)
        del values["agents"]
        values |= {f"lateness_{name}_ms": ms for name, ms in values.pop("lateness_ms").items()}
        warning = (
            "" if health.held_rate else f"not holding its rate: {health.late_ticks} late ticks"
        )
        return self._status("model", health.state, warning, values)

    def _agent(self, agent: AgentHealth) -> DiagnosticStatus:
        values = asdict(agent)
        warning = f"{agent.refused} of its messages were refused" if agent.refused else ""
        warning = warning if agent.connected else "not connected"
        return self._status(f"agent {values.pop('name')}", "connected", warning, values)

    def _status(
        self, name: str, state: str, warning: str, values: dict[str, Any]
    ) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=DiagnosticStatus.WARN if warning else DiagnosticStatus.OK,
            name=f"{self._run}: {name}",
            message=warning or state,
            hardware_id=self._run,
            values=[KeyValue(key=k, value=str(v)) for k, v in values.items() if v is not None],
        )
