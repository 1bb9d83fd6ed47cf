"""The types of sensor that a task can read, and the fields of their messages."""

from typing import NamedTuple


class Reading(NamedTuple):
    """One of a sensor's keys in a task: its unit, and the path of each of its numbers."""

    unit: str
    paths: tuple[str, ...] = ()


class Kind(NamedTuple):
    """A type of sensor: the Gazebo system that runs it, its message, and its keys.

    Its usual topic is its scoped name, and then the `ending`.
    """

    system: str
    message: str
    ending: str
    readings: dict[str, Reading]

    @property
    def is_rendered(self) -> bool:
        return self.system == "Sensors"


def _vector(unit: str, field: str, axes: str = "xyz") -> Reading:
    return Reading(unit, tuple(f"{field}.{axis}" for axis in axes))


KINDS = {
    "gpu_lidar": Kind("Sensors", "LaserScan", "scan", {"ranges": Reading("m", ("ranges",))}),
    "camera": Kind("Sensors", "Image", "image", {"image": Reading("", ("data",))}),
    "contact": Kind(
        "Contact", "Contacts", "contact", {"touching": Reading(""), "force": Reading("N")}
    ),
    "imu": Kind(
        "Imu",
        "IMU",
        "imu",
        {
            "acceleration": _vector("m/s²", "linear_acceleration"),
            "angular_velocity": _vector("rad/s", "angular_velocity"),
            "quaternion": _vector("", "orientation", "wxyz"),
        },
    ),
    "force_torque": Kind(
        "ForceTorque",
        "Wrench",
        "forcetorque",
        {"force": _vector("N", "force"), "torque": _vector("N m", "torque")},
    ),
    "altimeter": Kind(
        "Altimeter",
        "Altimeter",
        "altimeter",
        {
            "height": Reading("m", ("vertical_position",)),
            "velocity": Reading("m/s", ("vertical_velocity",)),
        },
    ),
    "air_pressure": Kind(
        "AirPressure", "FluidPressure", "air_pressure", {"pressure": Reading("Pa", ("pressure",))}
    ),
}
