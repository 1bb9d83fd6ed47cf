"""This process's ROS nodes. They share a context of their own, so a user's rclpy is untouched."""

import atexit
import re
import sys
import threading
from collections import Counter
from typing import Any

from rclpy.context import Context
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

from sage_core.errors import InputError
from sage_core.stop_signal import spin_guard
from sage_core.transport.ros2.discovery import prepare_discovery
from sage_core.transport.ros2.names import is_private

_lock = threading.RLock()
_nodes: dict[tuple[str, str], Node] = {}
_users: Counter[tuple[str, str]] = Counter()


def latched(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class SharedNode:
    """One user's hold on a node, and the endpoints that it made there.

    Names are relative to `namespace` even if --ros-args moves the node; other remapping applies.
    """

    def __init__(self, namespace: str, name: str) -> None:
        self.namespace = namespace
        self._key = (namespace, name)
        self._made: dict[Any, Any] = {}
        self._closed = False
        with _lock:
            if self._key not in _nodes:
                _nodes[self._key] = new_node(namespace, name, _shared_context(namespace))
            self.node = _nodes[self._key]
            _users[self._key] += 1
            _drop_idle_nodes()

    def publisher(self, kind: type, topic: str, qos: QoSProfile | int = 10) -> Any:
        made: Any = self.node.create_publisher(kind, self._absolute(topic), qos)
        self._made[made] = self.node.destroy_publisher
        return made

    def publishers(self, kind: type, topics: list[str]) -> list[Any]:
        """One for each topic, where remapping has not made two of them the same."""
        by_name = {self.node.resolve_topic_name(self._absolute(topic)): topic for topic in topics}
        return [self.publisher(kind, topic) for topic in by_name.values()]

    def subscription(self, kind: type, topic: str, qos: QoSProfile | int = 10) -> Any:
        """To be read through a Poller."""
        made = self.node.create_subscription(kind, self._absolute(topic), lambda _: None, qos)
        self._made[made] = self.node.destroy_subscription
        return made

    def service(self, kind: type, name: str) -> Any:
        """To be served through a Poller."""
        made: Any = self.node.create_service(
            kind, self._absolute(name), lambda _, response: response
        )
        self._made[made] = self.node.destroy_service
        return made

    def destroy(self, endpoint: Any) -> None:
        self._made.pop(endpoint)(endpoint)

    def close(self) -> None:
        with _lock:
            if self._closed or self._key not in _nodes:
                return
            self._closed = True
            for endpoint in list(self._made):
                self.destroy(endpoint)
            _users[self._key] -= 1
            _drop_idle_nodes()

    def _absolute(self, name: str) -> str:
        return name if name.startswith("/") else f"{self.namespace}/{name}"


def new_node(namespace: str, name: str, context: Context) -> Node:
    return Node(
        name,
        namespace=namespace,
        context=context,
        enable_rosout=False,
        # Nothing spins these nodes, and a service that never answers hangs its caller.
        start_parameter_services=False,
        parameter_overrides=[Parameter("start_type_description_service", value=False)],
        automatically_declare_parameters_from_overrides=True,
    )


def take_given_parameters(node: Node) -> dict[str, Any]:
    """The Parameters that --ros-args gave this node. They are left undeclared, for its owner."""
    given = node.get_parameters_by_prefix("")
    for name in ("use_sim_time", "start_type_description_service"):
        given.pop(name, None)
    for name in given:
        node.undeclare_parameter(name)
    return given


def new_context(arguments: list[str], logs: bool = False) -> Context:
    """Made without rclpy.init, which would take the process's signal handlers."""
    context = Context()
    try:
        context.init(arguments, initialize_logging=logs)
    except RuntimeError as error:
        cause = re.sub(r",? at \S+:\d+", "", str(error))
        raise InputError(f"ROS 2 could not start: {cause}") from None
    return context


def _shared_context(namespace: str) -> Context:
    if _nodes:
        return next(iter(_nodes.values())).context
    prepare_discovery(is_private(namespace))
    return new_context(sys.argv, logs="--ros-args" in sys.argv)


def _drop_idle_nodes() -> None:
    """All but the process's last node, which waits for `_leave`."""
    for key in [key for key in _nodes if not _users[key]]:
        if len(_nodes) > 1:
            _nodes.pop(key).destroy_node()


@atexit.register
def _leave() -> None:
    """A process that exits without this is believed alive by the others for 20 seconds.

    With its last node, the pip build of Fast DDS 3.2.3 spins for ever if a discovery callback is
    running at that moment. So this is left until the program's work is done, and guarded.
    """
    if not _nodes:
        return
    with _lock, spin_guard():
        while _nodes:
            node = _nodes.popitem()[1]
            node.destroy_node()
        node.context.try_shutdown()
        node.context.destroy()
