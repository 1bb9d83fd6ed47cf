"""The shell of OpenNARS for Applications, as a child process."""

import contextlib
import re
import subprocess
from pathlib import Path

from sage_core.errors import RunError, require

MOST_OPERATIONS = 10
# The reasoner relates events up to 20 of its cycles apart.
PAUSE = 100
EXECUTED = re.compile(rb"\^a(\d+) executed")


class Reasoner:
    """An OpenNARS process. It ends when its input closes, so it never outlives the agent."""

    def __init__(self, operations: int) -> None:
        program = Path(require("ona.NAR", extra="ona").NARPKG_PATH) / "NARexe"
        self.operations = operations
        self._process = subprocess.Popen(
            [program, "shell"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._time = 0
        self._unsent = ["*volume=0", "*motorbabbling=false"]
        self._unsent += [f"*setopname {index + 1} ^a{index}" for index in range(operations)]
        # Starting takes seconds: wait now, before the first episode does.
        self.think(0)

    def tell(self, narsese: str) -> None:
        """Queue one input, which takes the reasoner one cycle."""
        self._unsent.append(narsese)
        self._time += 1
        # Each input is echoed, and a full pipe in both directions would stop both processes.
        if len(self._unsent) > 32:
            self.think(0)

    def tell_done(self, operation: int) -> None:
        """Report an operation that the reasoner did not choose itself."""
        self.tell(f"^a{operation}. :|:")

    def pause(self) -> None:
        """Move the reasoner's clock on, so that it relates nothing before to anything after."""
        self._time += PAUSE
        self._unsent.append(f"*currenttime={self._time}")

    def think(self, cycles: int) -> int | None:
        """Send what is queued and run more cycles. Returns the last operation executed, if any."""
        lines, self._unsent = [*self._unsent, f"{cycles}\n"], []
        self._time += cycles
        with contextlib.suppress(BrokenPipeError):
            self._input.write("\n".join(lines).encode())
            self._input.flush()
        operation, line = None, b""
        for line in self._output:
            if line.startswith(b"done with"):
                return operation
            if executed := EXECUTED.match(line):
                operation = int(executed[1])
        last_words = line.decode(errors="replace").strip()
        raise RunError(f"OpenNARS ended with status {self._process.wait()}. {last_words}")

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)
