import pytest

from model_node.engines.gazebo.installation import gazebo_python
from sage_core.errors import InputError


def installed(prefix, module, monkeypatch):
    package = prefix / "lib" / "python3.12" / "site-packages" / "gz"
    for file in (package / f"{module}.cpython-312-x86_64-linux-gnu.so", prefix / "bin" / "python3"):
        file.parent.mkdir(parents=True)
        file.touch()
    monkeypatch.setenv("SAGE_GAZEBO", str(prefix))


@pytest.mark.parametrize("module", ["sim8", "sim9", "sim"])
def test_each_release_of_gazebo_is_found(tmp_path, monkeypatch, module):
    installed(tmp_path, module, monkeypatch)
    assert gazebo_python() == tmp_path / "bin" / "python3"


def test_another_of_its_libraries_is_not_gazebo(tmp_path, monkeypatch):
    installed(tmp_path, "math7", monkeypatch)
    with pytest.raises(InputError, match="has no Gazebo"):
        gazebo_python()
