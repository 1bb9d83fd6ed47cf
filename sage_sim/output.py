"""Standard output and error for a run, which must not end because nobody reads them."""

import errno
import io
import os
import sys
from typing import Any


class _ForgivingFile(io.FileIO):
    """A file that drops what cannot be written. `lost` is set if a reader may still want it."""

    lost = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.lost |= error.errno not in (errno.EPIPE, errno.EIO)
            return len(data)


def survive_closed_output() -> None:
    """From now on a closed pipe, a closed terminal or a full disk loses only what is printed."""
    for number, name in ((1, "stdout"), (2, "stderr")):
        stream = getattr(sys, name)
        if stream is None:
            # Otherwise the next file to be opened would take this number, and the nodes' output.
            os.dup2(os.open(os.devnull, os.O_WRONLY), number)
            os.set_inheritable(number, True)
            setattr(sys, name, open(number, "w", closefd=False))  # noqa: SIM115
        elif stream is getattr(sys, f"__{name}__"):
            stream.flush()
            file = io.BufferedWriter(_ForgivingFile(number, "w", closefd=False))
            by_line = stream.line_buffering or stream.write_through
            text = io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=by_line)
            setattr(sys, name, text)


def output_was_lost() -> bool:
    """Whether something printed to standard output is missing from the file that it goes to."""
    sys.stdout.flush()
    file = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return isinstance(file, _ForgivingFile) and file.lost
