"""Run one experiment as ROS 2 nodes: a Model, a Controller, a View and each agent.

ros2 launch sage_sim experiment.launch.py experiment:=demo speed:=5
"""

import time
from typing import Any

from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    OpaqueFunction,
    RegisterEventHandler,
    TimerAction,
)
from launch.event_handlers import OnProcessExit
from launch.events.process import ShutdownProcess
from launch.utilities.type_utils import coerce_to_type
from launch_ros.actions import Node
from launch_ros.substitutions import ExecutableInPackage

from controller_node.run_folder import PLOT
from launch import Action, LaunchContext, LaunchDescription
from model_node.loading.experiments import load
from sage_core.ending import PLOT_SECONDS
from sage_core.errors import InputError
from sage_core.transport.ros2.names import namespace_of, topic_token
from sage_sim.launcher import agent_command
from sage_sim.options import with_agent, with_outside_learners

ARGUMENTS = {
    "experiment": ("demo", "An experiment or a task, by name or path."),
    "namespace": ("sage", "The run's namespace."),
    "out": ("", "The run's folder. By default, a new one under runs/."),
    "clock": ("", "realtime, lockstep or charged, in place of the experiment's."),
    "speed": ("", "Times the wall clock, in place of the experiment's."),
    "seed": ("", "In place of the experiment's."),
    "agent": ("", "Play every learner with this agent."),
    "learners": ("true", "If false, every learner's seat waits for an outside agent."),
    "dashboard": ("", "Serve the web dashboard on this port."),
    "params_file": ("", "A ROS parameter file, for every node."),
    "global_clock": ("true", "Publish /clock as well as the namespace's clock."),
}
# After the Controller, the View draws its plot and agents save what they have learnt.
TIDY_SECONDS = PLOT_SECONDS
# A run that is ending by itself needs a moment, after its first node has left.
ENDING_SECONDS = 3.0


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=about)
        for name, (default, about) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start_run)])


def start_run(context: LaunchContext) -> list[Action]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    setup, _ = load(given["experiment"])
    namespace = namespace_of(f"ros2://{given['namespace']}")
    out = given["out"] or f"runs{namespace}-{time.strftime('%Y%m%d-%H%M%S')}"
    overrides = [f"--{name}={given[name]}" for name in ("clock", "speed", "seed") if given[name]]
    world = [given["experiment"], *overrides]

    def node(name: str, arguments: list[str], **more: Any) -> Node:
        return Node(
            package="sage_sim",
            executable="sage-sim",
            name=name,
            exec_name=f"{namespace[1:]}/{name}",
            namespace=namespace,
            arguments=arguments,
            parameters=[given["params_file"]] if given["params_file"] else None,
            output="screen",
            additional_env={"PYTHONUNBUFFERED": "1"},
            **more,
        )

    # The Controller writes setup.json, so it must know who really plays.
    agents, players = setup.experiment.agents, []
    if not coerce_to_type(given["learners"], bool):
        if given["agent"]:
            raise InputError("agent:= has no effect when the learners' seats are left free")
        agents, players = with_outside_learners(agents), ["--outside-learners"]
    elif given["agent"]:
        agents, players = with_agent(agents, given["agent"]), [f"--agent={given['agent']}"]

    own_clock = [] if coerce_to_type(given["global_clock"], bool) else [("/clock", "clock")]
    recording = [*world, *players, f"--out={out}", "--views=1"]
    controller = node("controller", ["controller", *recording], remappings=own_clock)
    dashboard = [f"--dashboard={given['dashboard']}"] if given["dashboard"] else []
    view = node("view", ["view", f"--plot={out}/{PLOT}", *dashboard])
    processes = [node("model", ["model", *world]), controller, view]

    learners = []
    for agent in agents:
        if agent.external:
            continue
        command, *rest = agent_command(agent, setup)
        arguments = [command, f"--name={agent.name}", *rest]
        if agent.command:  # Any program, which may not understand --ros-args.
            program = ExecutableInPackage("sage-sim", "sage_sim")
            address = {"SAGE_ADDRESS": f"ros2:/{namespace}"}
            process = ExecuteProcess(
                cmd=[program, *arguments], additional_env=address, output="screen"
            )
        else:
            process = node(f"agent_{topic_token(agent.name)}", arguments)
        processes.append(process)
        learners += [] if agent.teaches else [process]
    awaits_others = any(agent.external and not agent.teaches for agent in agents)
    return [
        end_together(processes, controller, view, [] if awaits_others else learners),
        *processes,
    ]


def end_together(processes: list[Any], controller: Node, view: Node, learners: list[Any]) -> Action:
    """Stop this run's nodes, and no others, when one fails or the run has nothing left to do."""
    alive = set(processes)
    timers: list[TimerAction] = []

    def stop_later(targets: list[Any], seconds: float) -> TimerAction:
        event = ShutdownProcess(process_matcher=lambda each: each in alive and each in targets)
        timers.append(TimerAction(period=seconds, actions=[EmitEvent(event=event)]))
        return timers[-1]

    def on_exit(event: Any, context: LaunchContext) -> Action | None:
        alive.discard(event.action)
        if not alive or context.is_shutdown:
            for timer in timers:
                timer.cancel()
        elif event.returncode and event.action is not view:
            return stop_later(processes, ENDING_SECONDS)
        elif event.action is controller:
            return stop_later(processes, TIDY_SECONDS)
        elif event.action in learners and alive.isdisjoint(learners):
            return stop_later([controller], ENDING_SECONDS)
        return None

    return RegisterEventHandler(
        OnProcessExit(target_action=lambda process: process in processes, on_exit=on_exit)
    )
