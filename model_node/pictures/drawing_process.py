"""The program that draws: it holds an engine of its own, and restores it to each snapshot."""

import ctypes.util
import io
import os
import pickle
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

import numpy as np
from PIL import Image

from model_node.engines.interface import Engine
from model_node.loading.tasks import new_engine
from sage_core.errors import InputError, RunError
from sage_core.setup import Setup
from sage_core.user_code import describe_exception

_LARGEST = (800, 600)
_NO_OPENGL = "Without a screen, MuJoCo needs Debian's libosmesa6 or its like."


class _Renderer:
    def __init__(self, setup: Setup, stack: ExitStack) -> None:
        self._setup, self._stack = setup, stack
        self._engines: dict[str, Engine] = {}
        self._restored: tuple[str, bytes] | None = None
        self._calls_made = 0

    def jpeg(self, task: str, snapshot: bytes, calls: Sequence[bytes]) -> bytes:
        engine = self._engines.get(task) or self._started(task)
        if self._restored != (task, snapshot) or len(calls) < self._calls_made:
            self._restored, self._calls_made = None, 0
            engine.restore(pickle.loads(snapshot))
        for call in calls[self._calls_made :]:
            method, arguments = pickle.loads(call)
            getattr(engine, method)(*arguments)
        self._restored, self._calls_made = (task, snapshot), len(calls)
        pixels = engine.draw()
        if pixels is None:
            raise RunError("its render gave nothing")
        picture, file = Image.fromarray(np.asarray(pixels, np.uint8)).convert("RGB"), io.BytesIO()
        picture.thumbnail(_LARGEST)
        picture.save(file, "JPEG", quality=85, subsampling=0)
        return file.getvalue()

    def _started(self, task: str) -> Engine:
        engine = new_engine(self._setup.tasks[task], self._setup.base)
        assert engine
        engine.rules = self._setup.rules
        engine.prepare_to_draw()
        engine.start()
        self._stack.callback(engine.close)
        self._engines[task] = engine
        return engine


def _draw_off_screen() -> bool:
    """Returns whether MuJoCo has a way to."""
    os.environ |= {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "MPLBACKEND": "agg"}
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"}:
        return True
    # EGL's library may be there with no driver behind it.
    for library in ("OSMesa", "EGL"):
        if ctypes.util.find_library(library):
            os.environ["MUJOCO_GL"] = library.lower()
            return library == "OSMesa"
    os.environ["MUJOCO_GL"] = "disable"
    return False


def serve(pipe: Connection) -> None:
    has_opengl = _draw_off_screen()
    with ExitStack() as stack:
        while True:
            setup, *request = pipe.recv()
            if setup:
                renderer = _Renderer(Setup.from_json(setup), stack)
            try:
                answer = renderer.jpeg(*request), ""
            except Exception as error:  # The user's own code draws.
                is_ours = isinstance(error, InputError | RunError)
                problem = str(error) if is_ours else describe_exception(error)
                lacks_opengl = "mujoco" in sys.modules and not has_opengl and not is_ours
                answer = b"", f"{problem} {_NO_OPENGL}" if lacks_opengl else problem
            pipe.send(answer)


if __name__ == "__main__":
    with suppress(EOFError, OSError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))
