"""A replay as a table, with a row for each tick."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sage_core.csv_cells import cell
from sage_core.journal import Frame, Layout, Line
from sage_eval.files import creating
from sage_eval.replay.replay import Replay


def export_csv(replay: Replay, path: Path) -> None:
    """One row a tick. A variable's cells are empty while it does not exist."""
    with creating(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        columns: dict[str, None] = {}
        for row in _rows(replay.lines()):
            if not columns.keys() >= row.keys():
                columns |= dict.fromkeys(row)
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(cell, columns))
        writer.writerows(map(row.get, columns) for row in _rows(replay.lines()))


def _rows(lines: Iterable[Line]) -> Iterator[dict[str, Any]]:
    layout = None
    for line in lines:
        if isinstance(line, Layout):
            layout = line
        elif isinstance(line, Frame) and layout:
            row: dict[str, Any] = {"tick": line.tick, "time": line.time, "episode": line.episode}
            row["episode tick"] = line.step
            row |= zip((variable.name for variable in layout.variables), line.state, strict=True)
            row |= zip((f"sent {each.name}" for each in layout.actuators), line.sent, strict=True)
            for number, seat in enumerate(layout.seats):
                agent, sensed = seat.spec.name, line.sensed[number]
                names = (f"{agent} senses {sensor.name}" for sensor in seat.spec.sensors)
                row |= zip(names, sensed, strict=True)
                row[f"{agent} reward"] = line.rewards[number]
                row[f"{agent} feedback"] = line.feedback[number]
            yield row
