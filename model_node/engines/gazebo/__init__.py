"""Gazebo as a task's engine. It runs in a process of its own, under its own Python."""

from model_node.engines.gazebo.engine import GazeboEngine

__all__ = ["GazeboEngine"]
