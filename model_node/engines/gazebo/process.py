"""The process that holds a Gazebo server: start it, ask it, and make sure that it ends."""

import json
import os
import re
import select
import subprocess
import tempfile
import uuid
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from sage_core.countdown import Countdown
from sage_core.errors import RunError

_LOAD_SECONDS, _STEP_SECONDS = 120.0, 20.0
_WORKER = Path(__file__).with_name("worker.py")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_ERROR = re.compile(r"\[(?:error|Err)\] (?:\[[\w.]+:\d+\] )?(.+)")
_LOG_BYTES, _LOG_LINES = 64_000, 4


class GazeboProcess:
    """A running worker. `folder` is where the world's own meshes and models are looked for."""

    def __init__(self, python: Path, folder: Path | None) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the process)
        places = [str(folder or ""), os.environ.get("GZ_SIM_RESOURCE_PATH", "")]
        inherited = {key: value for key, value in os.environ.items() if key != "GZ_RELAY"}
        if python.parents[1].joinpath("conda-meta").is_dir():
            # A sourced ROS 2 would put its own libraries before Gazebo's.
            for key in ("LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME"):
                inherited.pop(key, None)
        own = {
            # Gazebo's own transport stays on loopback, and apart from every other run's.
            "GZ_IP": "127.0.0.1",
            "GZ_PARTITION": f"sage_{uuid.uuid4().hex}",
            "GZ_SIM_RESOURCE_PATH": os.pathsep.join(filter(None, places)),
        }
        try:
            self._process = subprocess.Popen(
                [python, _WORKER, str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=inherited | own,
                start_new_session=True,  # Ctrl-C is for the run, which then ends Gazebo.
            )
        except OSError as error:
            raise RunError(f"cannot start Gazebo with {python}: {error.strerror}") from None
        self._reply_owed = False
        self.close = weakref.finalize(self, _end, self._process, self._log, os.getpid())

    def load(self, sdf: str, joints: list[str]) -> None:
        """Gazebo would go on with whatever part of a bad world it could load. We do not."""
        self.ask({"load": sdf, "joints": joints}, _LOAD_SECONDS)
        if _ERROR.search(self._output()):
            raise self._failure("Gazebo found errors in the world")

    def ask(self, request: dict[str, Any], seconds: float = _STEP_SECONDS) -> Any:
        """The worker's reply. After a RunError, the process has ended."""
        requests = self._process.stdin
        assert requests
        if not self.close.alive:
            raise RunError("Gazebo is no longer running")
        if self._reply_owed:  # Ctrl-C broke off the last call.
            self._reply(seconds)
        with suppress(BrokenPipeError):
            requests.write(json.dumps(request).encode() + b"\n")
            requests.flush()
        self._reply_owed = True
        return self._reply(seconds)

    def _reply(self, seconds: float) -> Any:
        replies, waiting = self._process.stdout, select.poll()
        assert replies
        waiting.register(replies, select.POLLIN)
        limit = Countdown(seconds)
        while not waiting.poll(1000 * min(seconds, 0.5)):
            if limit.expired():
                raise self._failure(f"Gazebo did not answer within {seconds:g} s")
        line, self._reply_owed = replies.readline(), False
        reply = json.loads(line) if line.endswith(b"\n") else {"error": "Gazebo has died"}
        if "error" in reply:
            raise self._failure(reply["error"])
        return reply["result"]

    def _failure(self, cause: str) -> RunError:
        output = self._output()
        errors = list(dict.fromkeys(_ERROR.findall(output)))
        said = errors[:_LOG_LINES] or output.strip().splitlines()[-_LOG_LINES:]
        self.close()
        return RunError("\n  ".join([cause, *said]))

    def _output(self) -> str:
        start = max(0, os.fstat(self._log.fileno()).st_size - _LOG_BYTES)
        text = os.pread(self._log.fileno(), _LOG_BYTES, start).decode(errors="replace")
        return _COLOURS.sub("", text)


def _end(process: "subprocess.Popen[bytes]", log: IO[bytes], owner: int) -> None:
    if os.getpid() != owner:  # A forked child inherits this, but not the right to use it.
        return
    process.kill()
    process.wait()
    for file in (process.stdin, process.stdout, log):
        with suppress(OSError):
            assert file
            file.close()
