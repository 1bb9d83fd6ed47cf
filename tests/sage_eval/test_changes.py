"""The report's measures of a change, in a real study with several changes close together."""

import pytest
from study_support import write_study

from sage_eval.report import Report
from sage_eval.study import run_study

TASK = """
variables: {pay: 1, fine: 0, work: {manipulable: {choices: [0, 1]}}}
reward: work * (pay - fine)
max_steps: 20
"""
STUDY = """
task: task.yaml
stop: {episodes: 40}
seeds: 3
agents: [{use: constant, params: {action: 1}}]
conditions:
  close:
    - {at: {episode: 10}, until: {episode: 15}, set: {pay: 0.5}}
    - {at: {episode: 20}, until: {episode: 25}, set: {fine: 0.25}}
    - {at: {tick: 610}, set: {pay: 0}}
"""


def test_each_change_is_measured_apart_from_its_neighbours(tmp_path):
    (tmp_path / "task.yaml").write_text(TASK)
    assert run_study(write_study(tmp_path, STUDY, ""), tmp_path / "out", workers=1).failed == 0
    rows = Report(tmp_path / "out").tables["adaptations"].records()
    # The random agent earns about half, so a loss of pay is twice that share of the margin.
    assert [row["drop"] for row in rows] == pytest.approx([1, 0.5, 2], rel=0.15)
    assert [row["retention"] for row in rows[:2]] == pytest.approx([1, 1])
    assert rows[2]["drop"] == pytest.approx(1 - rows[2]["final level"])
