import errno
import os

from controller_node import run_folder
from controller_node.run_writer import RunWriter
from controller_node.summary_builder import blank_summary
from model_node.loading.experiments import load
from sage_core.control_messages import Stop
from sage_core.summary import read_summary


def test_a_disk_too_full_for_the_control_address_fails_the_run_with_the_cause(
    tmp_path, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(run_folder, "publish_control_address", full)
    setup = load("cartpole")[0]
    writer = RunWriter(tmp_path, setup, blank_summary(setup, "zmq", tmp_path), "tcp://127.0.0.1:1")
    writer.close(Stop("complete", "reached 1 episodes"))
    summary = read_summary(tmp_path)
    assert summary.status == "failed" and os.strerror(errno.ENOSPC) in summary.reason
