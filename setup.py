"""The data files, which pyproject.toml cannot list by folder. colcon builds through this too."""

from pathlib import Path

from setuptools import Distribution, setup

SHARE = "share/sage_sim"


def data_files() -> list[tuple[str, list[str]]]:
    files = [
        ("share/ament_index/resource_index/packages", ["resource/sage_sim"]),
        # `colcon build --symlink-install` builds from links to the data files, and needs these.
        (SHARE, ["package.xml", "pyproject.toml", "README.md"]),
    ]
    for folder in ("tasks", "config", "launch"):
        for file in sorted(Path(folder).rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                files.append((f"{SHARE}/{file.parent.as_posix()}", [file.as_posix()]))
    return files


class PlainlyNamed(Distribution):
    """A distribution that names itself without `packaging`.

    From 71 on, setuptools fails at that beside packaging 21, which Ubuntu 22.04 has.
    """

    def __init__(self, attrs: dict[str, object] | None = None) -> None:
        super().__init__(attrs)
        self.get_fullname = lambda: f"sage_sim-{self.get_version()}"


distribution = setup(data_files=data_files(), distclass=PlainlyNamed)
# colcon reads these back as Python literals, and setuptools makes them objects.
distribution.python_requires = str(distribution.python_requires)
distribution.metadata.python_requires = str(distribution.metadata.python_requires)
