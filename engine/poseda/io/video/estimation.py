"""From videos to pose files: which need doing, following the person through each, and using every core."""

import math
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from poseda.core.recording import key_of
from poseda.core.spelling import natural_key
from poseda.core.text import counted, duration
from poseda.errors import Cancelled, ConfigError, DataError, PosedaError
from poseda.io.files import cache_folder, write_bytes
from poseda.io.video.blazepose import BlazePose
from poseda.io.video.estimator import Estimator
from poseda.io.video.following import Follower
from poseda.io.video.journal import Journal, Step, person_rows
from poseda.io.video.overlay import is_overlay
from poseda.io.video.pose_file import Estimates, Provenance, read_provenance, video_id, write_pose_file
from poseda.io.video.reader import SUFFIXES, Frame, VideoReader, is_video
from poseda.io.video.searching import LONGEST_SIDE, Click, Searcher, Start
from poseda.io.video.weights import get_weights

# Faster video is thinned to every second frame, or third, and so on.
MAX_RATE = 31
_REPORT_SECONDS = 0.2
_SECONDS_BEFORE_FORECAST = 2.0
_NOBODY = "nobody"


class VideoPair(NamedTuple):
    video: Path
    pose_file: Path


@dataclass(frozen=True)
class PoseProgress:
    """How far the work has come. `share` runs from 0 to 1, and `seconds_left` is None until it can be told."""

    share: float
    videos_done: int
    videos: int
    seconds_left: float | None

    def describe(self) -> str:
        """As in "3 of 27 videos done, about 4 min left"."""
        done = f"{self.videos_done} of {counted(self.videos, 'video')} done"
        if self.seconds_left is None:
            return done
        step = 5 if self.seconds_left < 60 else 60
        return f"{done}, about {duration(step * math.ceil(self.seconds_left / step))} left"


@dataclass
class PoseResult:
    """What became of the videos.

    Attributes:
        written: The pose files that were written now.
        already_done: Those that were there already.
        with_others: Those of `written` in whose video other people were in view. Check who was followed.
        problems: A sentence for each video that was left out.
    """

    written: list[Path] = field(default_factory=list)
    already_done: list[Path] = field(default_factory=list)
    with_others: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class _Task:
    video: Path
    pose_file: Path
    video_id: str
    clicks: tuple[Click, ...]
    seconds: float
    # Seconds of video, written by the task's thread.
    seconds_done: float = 0.0
    seconds_resumed: float = 0.0

    @property
    def workspace(self) -> Path:
        return cache_folder() / "pose-estimation" / key_of((self.video_id, str(self.pose_file.absolute())))


def estimate_poses(
    videos: str | Path,
    out: str | Path | None = None,
    *,
    download: bool = False,
    weights: str | Path | None = None,
    person: ArrayLike = (),
    again: bool = False,
    progress: Callable[[PoseProgress], None] | None = None,
) -> PoseResult:
    """Estimate one person's poses in each video, and write them as a recording: P1/a.mp4 gives P1/a.npz.

    Videos that are done are passed over, and one that was interrupted goes on from where it stopped.

    Args:
        videos: A video, or a folder with videos at any depth.
        out: A folder for the pose files, which gets the same subfolders. By default each lies beside its video.
        download: Whether pip may download the estimator's weights, if they are not on this computer yet.
        weights: A folder that holds the weights, in place of a download.
        person: For a single video, whom to follow, as (time, x, y) or a list of those: seconds, and a point on them in
            shares of the picture's width and height from its top left. It is kept for later runs. By default, whoever
            is most in view is followed.
        again: Whether to estimate videos that are done, too.
        progress: Called a few times a second on the calling thread. It may raise to cancel the work.

    Returns:
        The files that were written, and the videos that were left out, with the cause.

    Example:
        >>> result = poseda.estimate_poses("videos", download=True)
        >>> lab = poseda.load("videos")
    """
    location = Path(videos).expanduser()
    clicks = [Click(*click) for click in np.reshape(person, (-1, 3)).astype(float).tolist()]
    if clicks and location.is_dir():
        raise ConfigError("A person is chosen in one video at a time. Name the video, not its folder.")
    if not all(math.isfinite(click.time) and 0 <= click.x <= 1 and 0 <= click.y <= 1 for click in clicks):
        raise ConfigError("The point on the person is given as shares of the picture's width and height, from 0 to 1.")
    found = find_videos(location)
    if not found:
        cause = f"is no video, and holds none ({' '.join(SUFFIXES)})" if location.exists() else "does not exist"
        raise DataError(f"{location} {cause}.")
    root = location if location.is_dir() else location.parent
    folder = root if out is None else Path(out).expanduser()
    pairs = [VideoPair(video, folder / video.relative_to(root).with_suffix(".npz")) for video in found]
    weights_folder = None if weights is None else Path(weights).expanduser()
    return estimate_videos(pairs, download, weights_folder, clicks, again, progress)


def find_videos(location: Path) -> list[Path]:
    """The video at `location`, or those in that folder at any depth, leaving out hidden ones."""
    if not location.is_dir():
        return [location] if is_video(location) and location.exists() else []
    videos = []
    visited = set()
    for folder, subfolders, names in os.walk(location, followlinks=True):
        visited.add(Path(folder).resolve())
        subfolders[:] = [
            name for name in subfolders if not name.startswith(".") and Path(folder, name).resolve() not in visited
        ]
        videos += [Path(folder, name) for name in names if is_video(Path(name))]
    return sorted(videos, key=lambda video: natural_key(video.as_posix()))


def estimate_videos(
    pairs: Sequence[VideoPair],
    download: bool = False,
    weights: Path | None = None,
    clicks: Iterable[Click] = (),
    again: bool = False,
    progress: Callable[[PoseProgress], None] | None = None,
) -> PoseResult:
    """`estimate_poses` for pairs of a video and its pose file."""
    report = progress or (lambda progress: None)
    clicks = tuple(sorted(clicks))
    result = PoseResult()
    tasks: dict[Path, _Task] = {}
    for video, pose_file in pairs:
        report(PoseProgress(0.0, 0, len(pairs), None))
        try:
            if pose_file in tasks:
                raise DataError(f"{video} would share {pose_file.name} with {tasks[pose_file].video.name}. Rename one.")
            if _is_done(video, pose_file, clicks, again):
                result.already_done.append(pose_file)
            elif (task := _plan(video, pose_file, clicks)) is not None:
                tasks[pose_file] = task
        except (PosedaError, OSError) as error:
            result.problems.append(str(error))
    if tasks:
        loaded = get_weights(weights, download, lambda: report(PoseProgress(0.0, 0, len(tasks), None)))
        _run(list(tasks.values()), partial(BlazePose, loaded), result, report)
    return result


def _is_done(video: Path, pose_file: Path, clicks: tuple[Click, ...], again: bool) -> bool:
    """Raises DataError if the pose file's place is taken by something that must not be replaced."""
    if not pose_file.exists():
        return False
    earlier = read_provenance(pose_file)
    if earlier is None:
        raise DataError(
            f"{video} was left out: {pose_file} was not made by poseda, and is never replaced. "
            "Choose another folder with --out."
        )
    if earlier.video_id == video_id(video):
        return not again and clicks in ((), earlier.clicks)
    if earlier.video.exists() and not earlier.video.samefile(video):
        raise DataError(f"{video} was left out: {pose_file} holds the poses of {earlier.video}. Rename one video.")
    if not again:
        raise DataError(
            f"{video} was left out: {pose_file} holds the poses of another video, or of this one before it was edited. "
            "Delete it, or replace it with --again."
        )
    return False


def _plan(video: Path, pose_file: Path, clicks: tuple[Click, ...]) -> _Task | None:
    """None for a video that poseda exported itself."""
    if is_overlay(video):
        return None
    with VideoReader(video, threads=1) as reader:
        seconds = max(reader.end - reader.start, 1 / reader.rate)
    identity = video_id(video)
    earlier = read_provenance(pose_file)
    if not clicks and earlier is not None and earlier.video_id == identity:
        clicks = earlier.clicks
    return _Task(video, pose_file, identity, clicks, seconds)


def _run(
    tasks: list[_Task],
    make_estimator: Callable[[int], Estimator],
    result: PoseResult,
    report: Callable[[PoseProgress], None],
) -> None:
    """Threads suffice, because decoding and the networks release Python's lock."""
    from joblib import cpu_count

    cores = cpu_count()
    workers = min(cores, len(tasks))
    threads = cores // workers
    idle_estimators = [make_estimator(threads) for _ in range(workers)]
    stopping = threading.Event()

    def check() -> None:
        if stopping.is_set():
            raise Cancelled

    def work(task: _Task) -> Provenance:
        estimator = idle_estimators.pop()
        try:
            return _estimate(task, estimator, threads, check)
        finally:
            task.seconds_done = task.seconds
            idle_estimators.append(estimator)

    forecast = _Forecast(tasks)
    pool = ThreadPoolExecutor(workers, "pose")
    try:
        # The longest go first, so that the cores finish together.
        futures = {task.pose_file: pool.submit(work, task) for task in sorted(tasks, key=lambda task: -task.seconds)}
        running = set(futures.values())
        while running:
            running = wait(running, _REPORT_SECONDS).not_done
            report(forecast.progress(len(tasks) - len(running), time.monotonic()))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)

    for task in tasks:
        error = futures[task.pose_file].exception()
        if error is None:
            result.written.append(task.pose_file)
            if futures[task.pose_file].result().others_seen and not task.clicks:
                result.with_others.append(task.pose_file)
        elif isinstance(error, PosedaError):
            result.problems.append(str(error))
        else:
            result.problems.append(f"{task.video} was left out after an unexpected error: {error!r}")


class _Forecast:
    """Tells the time left from the speed so far. Starting up and resumed work are left out of that speed."""

    def __init__(self, tasks: Sequence[_Task]) -> None:
        self._tasks = tasks
        self._first_time = 0.0
        self._first_work = 0.0

    def progress(self, videos_done: int, now: float) -> PoseProgress:
        total = sum(task.seconds for task in self._tasks)
        done = sum(min(task.seconds_done, task.seconds) for task in self._tasks)
        work = done - sum(task.seconds_resumed for task in self._tasks)
        if self._first_work <= 0:
            self._first_time = now
            self._first_work = work
        elapsed = now - self._first_time
        seconds_left = None
        if work > self._first_work and elapsed >= _SECONDS_BEFORE_FORECAST:
            seconds_left = (total - done) * elapsed / (work - self._first_work)
        return PoseProgress(done / total, videos_done, len(self._tasks), seconds_left)


def _estimate(task: _Task, estimator: Estimator, threads: int, check: Callable[[], None]) -> Provenance:
    """Each click, or else the main person's clearest view, starts a walk through the time that is nearest to it."""
    workspace = task.workspace / key_of((estimator.name, task.clicks))
    searcher = Searcher(estimator)
    with VideoReader(task.video, threads) as video:
        starts = _starts(task, video, searcher, check)
        edges = [-math.inf, *((one.time + other.time) / 2 for one, other in pairwise(starts)), math.inf]
        walks = [
            _Walk(video, searcher, Journal(workspace / str(start.time), len(estimator.joint_names)), start, span)
            for start, span in zip(starts, pairwise(edges), strict=True)
        ]
        for walk in walks:
            for start in starts:
                walk.follower.recognise(start.sightings[0])
            walk.resume(check)
        task.seconds_done = task.seconds_resumed = sum(walk.seconds_done for walk in walks)
        for walk in walks:
            try:
                for _ in walk.steps():
                    task.seconds_done = sum(walk.seconds_done for walk in walks)
                    check()
            finally:
                walk.journal.save()

    rows = person_rows([walk.journal for walk in walks])
    pixels = rows["pixels"] * np.float32(max(1, max(video.size) / LONGEST_SIDE))
    estimates = Estimates(rows["time"], pixels, rows["world"], rows["visibility"], estimator.joint_names, video.size)
    others_seen = any(walk.follower.needs_checking for walk in walks)
    provenance = Provenance(task.video, task.video_id, estimator.name, task.clicks, others_seen)
    if task.pose_file.exists() and read_provenance(task.pose_file) is None:
        raise DataError(f"{task.pose_file} appeared meanwhile. It was not made by poseda, and is never replaced.")
    write_pose_file(task.pose_file, estimates, _pose_rate(video), provenance)
    shutil.rmtree(task.workspace, ignore_errors=True)
    return provenance


def _starts(task: _Task, video: VideoReader, searcher: Searcher, check: Callable[[], None]) -> list[Start]:
    starts = {}
    for click in task.clicks:
        if (start := searcher.start_at_click(video, click)) is None:
            raise DataError(
                f"Nobody was found at that point of {task.video}, at {click.time:.1f} s. "
                "Choose a moment when their face and trunk are in plain view."
            )
        starts[start.time] = start
    if starts:
        return [starts[time] for time in sorted(starts)]

    # Searching a long video in vain takes minutes, so that result is kept.
    note = task.workspace / _NOBODY
    if note.exists() or (start := searcher.start_at_main_person(video, check)) is None:
        with suppress(PosedaError):
            write_bytes(note, b"")
        raise DataError(f"Nobody was found in {task.video}. If they are small in the picture, point them out.")
    return [start]


def _pose_rate(video: VideoReader) -> float:
    return video.rate / math.ceil(video.rate / MAX_RATE)


class _Walk:
    """Follows the person from a start to the end of a span of time, and then from the start back to its beginning."""

    def __init__(
        self, video: VideoReader, searcher: Searcher, journal: Journal, start: Start, span: tuple[float, float]
    ) -> None:
        self.journal = journal
        self.follower = Follower(0.0, start.sightings[0], start.sightings[1:])
        self._video = video
        self._searcher = searcher
        self._start = start
        self._span_start, self._span_end = span
        self._earliest = self._latest = start.time

    @property
    def seconds_done(self) -> float:
        return self._latest - self._earliest

    def resume(self, check: Callable[[], None]) -> None:
        """Show the follower the saved steps again, which puts it in the state that it had."""
        saved = self.journal.replay()
        if next(saved, None) is None:
            self.journal.add(Step(self._start.time, self._start.sightings, 0))
        for step in saved:
            check()
            self.follower.update(self._advance_to(step.time), step.sightings)

    def steps(self) -> Iterator[None]:
        """Look at each frame that is still to do, and yield after it."""
        if self._earliest == self._start.time:
            yield from self._look_at(self._video.frames(self._latest, self._span_end), self._latest)
        earlier = self._video.frames_backwards(self._earliest)
        yield from self._look_at(takewhile(lambda frame: frame.time >= self._span_start, earlier), self._earliest)

    def _look_at(self, frames: Iterable[Frame], previous: float) -> Iterator[None]:
        for frame in frames:
            if self._is_wanted(frame.time, previous):
                now = self._advance_to(frame.time)
                before = abs(previous - self._start.time)
                sightings = self._searcher.look(frame.picture(LONGEST_SIDE), self.follower, now, before)
                self.journal.add(Step(frame.time, sightings, self.follower.update(now, sightings)))
                previous = frame.time
                yield

    def _is_wanted(self, time: float, previous: float) -> bool:
        """Whether a frame is the first, in the direction of travel, to reach a tick of the pose file's clock."""
        rate = _pose_rate(self._video)
        if rate == self._video.rate:
            return time != previous
        ticks = (np.array([previous, time]) - self._video.start) * math.copysign(rate, time - previous)
        previous_tick, tick = np.floor(ticks + 0.45 * rate / self._video.rate)
        return bool(tick > previous_tick)

    def _advance_to(self, time: float) -> float:
        """Returns the time on the follower's clock, which counts away from the start in either direction."""
        if time < self._start.time == self._earliest:
            self.follower.restart(0.0)
        self._earliest = min(self._earliest, time)
        self._latest = max(self._latest, time)
        return abs(time - self._start.time)
