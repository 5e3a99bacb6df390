"""Reading a video's frames, upright and at the times when a media player shows them."""

import glob
import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image

from poseda.errors import DataError, PosedaError

if TYPE_CHECKING:
    import av

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv", ".mts", ".m2ts", ".3gp")
INSTALL_ADVICE = 'install the video extra: pip install "poseda[video]"'

# These containers store no presentation times, and those that FFmpeg makes up for reordered frames are wrong.
_CONTAINERS_WITHOUT_PRESENTATION_TIMES = ("avi", "asf")
# In an MPEG program stream, FFmpeg guesses the times of the first frames after a seek, often wrongly.
_UNSETTLED_FRAMES = 20
# Further ahead than this, seeking is quicker than decoding every frame on the way.
_SEEK_SECONDS = 1.5
_ROUNDING_SECONDS = 1e-3
_MAX_BELIEVABLE_RATE = 300
_BACKWARDS_BUFFER_PIXELS = 64_000_000

# By the signs of a, b, c and d in the display matrix, which shows the stored (x, y) at (ax + cy, bx + dy).
_TRANSPOSES = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}


def is_video(file: Path) -> bool:
    """Whether the file's name is that of a video."""
    return file.suffix.lower() in SUFFIXES and not file.name.startswith(".")


def video_beside(recording_file: Path) -> Path | None:
    """The video with the recording's name in the recording's folder, if there is one."""
    namesakes = sorted(recording_file.parent.glob(glob.escape(recording_file.stem) + ".*"))
    return next((file for file in namesakes if file.stem == recording_file.stem and is_video(file)), None)


class _Display:
    """Turns frames as they are stored into pictures as they are shown."""

    def __init__(self, first: "av.VideoFrame", pixel_aspect: float) -> None:
        from av.video.reformatter import VideoReformatter

        self._reformatter = VideoReformatter()
        self._stored_size = (round(first.width * pixel_aspect), first.height)
        self._transpose = None
        self.size = self._stored_size
        # Phones store the picture as the sensor saw it, with a matrix that turns or mirrors it.
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
            a, b, c, d = np.rint(turn / max(1, np.abs(turn).max())).astype(int).tolist()
            self._transpose = _TRANSPOSES.get((a, b, c, d))
            if self._transpose is not None and a == 0:
                self.size = (self._stored_size[1], self._stored_size[0])

    def picture(self, frame: "av.VideoFrame", longest_side: int | None) -> Image.Image:
        scale = min(1.0, (longest_side or math.inf) / max(self.size))
        width, height = (max(2, round(side * scale)) for side in self._stored_size)
        plane = self._reformatter.reformat(frame, width, height, "rgb24", threads=1).planes[0]
        picture = Image.frombytes("RGB", (width, height), memoryview(plane), "raw", "RGB", plane.line_size)
        return picture if self._transpose is None else picture.transpose(self._transpose)


@dataclass(frozen=True)
class Frame:
    """A decoded frame. Converting it to a picture takes time, so that waits until it is asked for."""

    time: float
    _display: _Display
    _stored: "av.VideoFrame"

    def picture(self, longest_side: int | None = None) -> Image.Image:
        """The upright RGB picture, shrunk if need be so that no side is longer than `longest_side` pixels."""
        return self._display.picture(self._stored, longest_side)


class VideoReader:
    """An open video file. Use it from one thread at a time.

    Times are seconds on the clock that media players, BORIS and ELAN show. The first frame is usually at 0, but it
    comes later if the sound starts before the picture.

    Args:
        path: The video file.
        threads: How many threads may decode. 0 means one for each core.

    Attributes:
        size: Width and height of the upright picture, in square pixels.
        rate: The average number of frames a second.
        start: The time of the first frame.
        end: The time at which the last frame ends, as the file states it.

    Raises:
        DataError: If the file holds no readable picture.

    Example:
        >>> with VideoReader(Path("P1/walk.mp4")) as video:
        ...     video.frame_at(2.5).picture(640).save("walk.png")
    """

    def __init__(self, path: Path, threads: int = 0) -> None:
        if find_spec("av") is None:
            raise PosedaError(f"To read {path.name}, {INSTALL_ADVICE}")
        import av

        self.path = path
        try:
            # An absolute path cannot be mistaken for an address such as "rtsp:...".
            self._container = av.open(str(path.absolute()), metadata_errors="replace")
        except (av.FFmpegError, OSError) as error:
            raise self._unreadable(error.strerror) from error
        try:
            self._read_header(threads)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._upcoming: Iterator[Frame] = iter(())
        self._container.close()

    @property
    def comment(self) -> str:
        """The comment in the file's metadata, or an empty string."""
        return self._container.metadata.get("comment", "")

    def frame_at(self, seconds: float) -> Frame | None:
        """The frame that shows at this time, or None before the first frame and after the last."""
        time = seconds + _ROUNDING_SECONDS
        if time < self.start:
            return None
        self._move_to(time)
        if self._next is None and time >= self._current.time + 1 / self.rate:
            return None
        return self._current

    def frames(self, start: float = -math.inf, stop: float = math.inf) -> Iterator[Frame]:
        """Every frame whose time is at least `start` and less than `stop`, in order."""
        self._move_to(max(start, self.start))
        while self._current.time < stop:
            if self._current.time >= start:
                yield self._current
            if self._next is None:
                return
            self._advance()

    def frames_backwards(self, stop: float) -> Iterator[Frame]:
        """Every frame before the time `stop`, latest first. Only a short block of them is in memory at once."""
        block_seconds = _BACKWARDS_BUFFER_PIXELS / math.prod(self.size) / self.rate
        while stop > self.start:
            block = list(self.frames(stop - block_seconds, stop))
            while block:
                yield block.pop()
            stop -= block_seconds

    def _unreadable(self, cause: str | None) -> DataError:
        return DataError(f"{self.path} cannot be read as a video: {cause}.")

    def _read_header(self, threads: int) -> None:
        import av

        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None or stream.time_base is None:
            raise self._unreadable("it holds no picture")
        self._stream = stream
        self._tick = float(stream.time_base)
        stream.thread_type = "AUTO"
        stream.thread_count = threads

        self._clock_zero = max(self._container.start_time or 0, 0) / av.time_base
        self._by_decoding_time = self._container.format.name in _CONTAINERS_WITHOUT_PRESENTATION_TIMES
        track_start = (stream.start_time or 0) * self._tick - self._clock_zero
        decoded = self._decode()
        first = next(decoded, None)
        if first is None:
            raise self._unreadable("none of its frames can be decoded")
        first_stamp = self._stamp(first)
        if self._by_decoding_time and first_stamp is not None:
            # A decoder that reorders frames hands each over a constant number of frames late.
            self._clock_zero = first_stamp - track_start
        self.start = track_start if first_stamp is None else first_stamp - self._clock_zero
        self._display = _Display(first, float(stream.sample_aspect_ratio or 1))
        self.size = self._display.size

        self.rate = float(stream.average_rate or stream.guessed_rate or 0)
        self._current = Frame(self.start, self._display, first)
        if stream.duration and 0 < self.rate <= _MAX_BELIEVABLE_RATE:
            self.end = track_start + stream.duration * self._tick
        elif self._container.duration and 0 < self.rate <= _MAX_BELIEVABLE_RATE:
            self.end = self._container.duration / av.time_base
        else:
            self._measure_length()
            self._seek(self.start)
            return
        self._upcoming = self._with_times(decoded, self.start)
        self._next = next(self._upcoming, None)

    def _measure_length(self) -> None:
        """Count the frames of a file that states no length or rate, as a browser's recordings do."""
        self._container.seek(0)
        stamps = [packet.pts for packet in self._packets() if packet.pts is not None]
        if len(set(stamps)) < 2:
            raise self._unreadable("it holds a single picture")
        seconds = (max(stamps) - min(stamps)) * self._tick
        self.rate = (len(stamps) - 1) / seconds
        self.end = self.start + seconds + 1 / self.rate

    def _packets(self) -> Iterator["av.Packet"]:
        import av

        try:
            yield from self._container.demux(self._stream)
        except av.FFmpegError as error:
            raise self._unreadable(error.strerror) from error

    def _decode(self) -> Iterator["av.VideoFrame"]:
        import av

        for packet in self._packets():
            try:
                yield from self._stream.decode(packet)
            except av.FFmpegError:
                # Like a media player, pass over a damaged frame.
                continue

    def _stamp(self, frame: "av.VideoFrame") -> float | None:
        ticks = frame.dts if self._by_decoding_time else frame.pts
        return None if ticks is None else ticks * self._tick

    def _with_times(self, decoded: Iterator["av.VideoFrame"], time: float | None) -> Iterator[Frame]:
        """`time` is that of the frame before, if it is known. A frame without a stamp follows at the usual rate."""
        for frame in decoded:
            stamp = self._stamp(frame)
            if stamp is not None and (time is None or stamp - self._clock_zero > time):
                time = stamp - self._clock_zero
            elif time is not None:
                time += 1 / self.rate
            else:
                continue
            yield Frame(time, self._display, frame)

    def _advance(self) -> None:
        assert self._next is not None
        self._current = self._next
        self._next = next(self._upcoming, None)

    def _move_to(self, time: float) -> None:
        is_far_ahead = self._next is not None and time > self._next.time + _SEEK_SECONDS
        if time < self._current.time or is_far_ahead:
            self._seek(time)
        while self._next is not None and self._next.time <= time:
            self._advance()

    def _seek(self, time: float) -> None:
        """Some containers land after the time asked for, so ask earlier until one does not."""
        import av

        for earlier in (0.0, 2.0, 20.0, time + 1):
            try:
                ticks = max(round((self._clock_zero + time - earlier) / self._tick), 0)
                self._container.seek(ticks, stream=self._stream)
            except av.FFmpegError:
                continue
            is_unsettled = self._container.format.name == "mpeg" and earlier < time
            self._upcoming = self._with_times(islice(self._decode(), _UNSETTLED_FRAMES * is_unsettled, None), None)
            if (found := next(self._upcoming, None)) is not None:
                self._current = found
                self._next = next(self._upcoming, None)
                if found.time <= time:
                    return
