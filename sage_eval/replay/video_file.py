"""Encode frames as MP4, GIF or WebP, one at a time."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

from PIL import Image

from sage_core.errors import InputError, RunError, require
from sage_eval.files import check_new_file, creating

_USUAL_SIZES = {".mp4": (960, 540), ".gif": (640, 360), ".webp": (640, 360)}
_SMALLEST, _LARGEST = (160, 120), (3840, 2160)
# Browsers slow down a GIF whose frames are less than 20 ms apart.
_MOST_FPS = {".mp4": 240, ".gif": 50, ".webp": 50}
_GIF_COLOURS = 128
_BT709 = 1
_WEBP_QUALITY, _WEBP_EFFORT = 35, 4
# They are held in memory, at 4 bytes each.
_MOST_WEBP_PIXELS = 250e6


def check_video_file(path: Path, size: tuple[int, int] | None, fps: float | None) -> None:
    """Raise an InputError unless such a file can be begun."""
    kind = path.suffix.lower()
    if kind not in _USUAL_SIZES:
        raise InputError(f"{path}: a video's name must end in .mp4, .gif or .webp")
    check_new_file(path)
    width, height = size or _USUAL_SIZES[kind]
    if not (_SMALLEST[0] <= width <= _LARGEST[0] and _SMALLEST[1] <= height <= _LARGEST[1]):
        sizes = "{}x{} to {}x{}".format(*_SMALLEST, *_LARGEST)
        raise InputError(f"a video's size must be from {sizes}, not {width}x{height}")
    if kind == ".mp4" and (width % 2 or height % 2):
        raise InputError(f"the width and height of an MP4 must be even, not {width}x{height}")
    if fps is not None and not 1 <= fps <= _MOST_FPS[kind]:
        raise InputError(f"{path}: it can have 1 to {_MOST_FPS[kind]} frames a second, not {fps:g}")
    if kind != ".webp":
        require("av", extra="video")


def new_video_file(
    path: Path, size: tuple[int, int] | None, fps: float, pictures: float
) -> "VideoFile":
    """Of the kind that its name says, for about so many different `pictures`."""
    check_video_file(path, size, fps)
    kind = path.suffix.lower()
    size = size or _USUAL_SIZES[kind]
    if kind != ".webp":
        return _FfmpegFile(path, size, fps)
    if pictures > (most := _MOST_WEBP_PIXELS // (size[0] * size[1])):
        cause = f"a WebP of this size can have {most:,.0f} pictures, not {pictures:,.0f}"
        raise InputError(f"{path}: {cause}. Choose a part of the run, or write an MP4.")
    return _WebpFile(path, size, fps)


class VideoFile(ABC):
    """A new video, which appears at `path` only when its `with` block ends well.

    Until then it is in files that have no name, so that not even `kill -9` leaves one behind.
    """

    _errors: tuple[type[OSError], ...] = (OSError,)

    def __init__(self, path: Path, size: tuple[int, int], fps: float) -> None:
        self._path, self.size, self.frames = path, size, 0
        self._rate = Fraction(fps).limit_denominator(1001)
        self._stack = ExitStack()

    def __enter__(self) -> "VideoFile":
        try:
            self._draft = self._nameless_file()
        except OSError as error:
            raise InputError(f"{self._path}: cannot write it: {error.strerror}") from None
        self._begin()
        return self

    @abstractmethod
    def add(self, image: Image.Image, count: int) -> None:
        """Show it for so many frames."""

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                with self._encoding():
                    self._publish(self._finished())
        finally:
            with suppress(*self._errors):
                self._stack.close()

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _finished(self) -> IO[bytes]: ...

    def _publish(self, finished: IO[bytes]) -> None:
        finished.seek(0)
        with creating(self._path) as draft, draft.open("wb") as file:
            shutil.copyfileobj(finished, file)

    def _nameless_file(self) -> IO[bytes]:
        """Beside the video, since the usual temporary folder may be in memory."""
        return self._stack.enter_context(tempfile.TemporaryFile(dir=self._path.parent))

    @contextmanager
    def _encoding(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            raise RunError(f"cannot write {self._path}: {error.strerror or error}") from None


class _WebpFile(VideoFile):
    """Pillow takes all its pictures at once."""

    def _begin(self) -> None:
        self._images: list[Image.Image] = []
        self._milliseconds: list[int] = []

    def add(self, image: Image.Image, count: int) -> None:
        start, self.frames = self.frames, self.frames + count
        self._images.append(image)
        self._milliseconds.append(
            round(1000 * self.frames / self._rate) - round(1000 * start / self._rate)
        )

    def _finished(self) -> IO[bytes]:
        self._images[0].save(
            self._draft,
            "WEBP",
            save_all=True,
            append_images=self._images[1:],
            duration=self._milliseconds,
            quality=_WEBP_QUALITY,
            method=_WEBP_EFFORT,
            kmax=0,  # No key frames: nothing seeks in an image, and they take time and space.
        )
        return self._draft


class _FfmpegFile(VideoFile):
    """An MP4, or a GIF. Its palette depends on all its frames, so they are first stored whole."""

    def _begin(self) -> None:
        self._av = require("av", extra="video")
        self._errors = OSError, self._av.FFmpegError
        self._is_gif = self._path.suffix.lower() == ".gif"
        if self._is_gif:
            self._stream = self._open(self._draft, "nut", "ffv1", "bgr0")
            self._colours = self._av.filter.Graph()
            count = self._colours.add("palettegen", f"max_colors={_GIF_COLOURS}")
            sink = self._colours.add("buffersink")
            self._colours.link_nodes(self._source(self._colours), count, sink)
        else:
            self._stream = self._open(self._draft, "mp4", "libx264", "yuv420p", crf="20")
            # Players guess the colours of a file that does not name them.
            codec = self._stream.codec_context
            codec.colorspace = codec.color_primaries = codec.color_trc = _BT709

    def add(self, image: Image.Image, count: int) -> None:
        with self._encoding():
            frame = self._av.VideoFrame.from_image(image)
            if self._is_gif:
                self._colours.push(frame.reformat(format="bgra"))
                # The graph keeps a frame until it is asked for a result, which comes only last.
                with suppress(BlockingIOError):
                    self._colours.pull()
            else:
                frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709")
            for _ in range(count):
                frame.pts, frame.time_base = self.frames, 1 / self._rate
                self._stream.container.mux(self._stream.encode(frame))
                self.frames += 1

    def _finished(self) -> IO[bytes]:
        _finish(self._stream)
        return self._as_gif() if self._is_gif else self._draft

    def _as_gif(self) -> IO[bytes]:
        self._colours.push(None)
        graph = self._av.filter.Graph()
        pictures, palette = self._source(graph), self._source(graph, (16, 16))
        # Dithering would make the file several times as large.
        use = graph.add("paletteuse", "dither=none")
        palette.link_to(use, 0, 1)
        graph.link_nodes(pictures, use, graph.add("buffersink")).configure()
        colours = self._colours.pull()
        colours.pts = 0
        palette.push(colours)
        palette.push(None)
        gif = self._nameless_file()
        stream = self._open(gif, "gif", "gif", "pal8")
        self._draft.seek(0)
        with self._av.open(self._draft, "r", format="nut") as stored:
            for number, frame in enumerate(stored.decode(video=0)):
                frame = frame.reformat(format="bgra")
                frame.pts, frame.time_base = number, 1 / self._rate
                pictures.push(frame)
                stream.container.mux(stream.encode(graph.pull()))
        _finish(stream)
        return gif

    def _open(self, file: IO[bytes], form: str, codec: str, pixels: str, **options: str) -> Any:
        container = self._stack.enter_context(self._av.open(file, "w", format=form))
        width, height = self.size
        picture = {"width": width, "height": height, "pix_fmt": pixels}
        return container.add_stream(codec, self._rate, options, **picture)

    def _source(self, graph: Any, size: tuple[int, int] | None = None) -> Any:
        width, height = size or self.size
        return graph.add_buffer(width=width, height=height, format="bgra", time_base=1 / self._rate)


def _finish(stream: Any) -> None:
    stream.container.mux(stream.encode(None))
    stream.container.close()
