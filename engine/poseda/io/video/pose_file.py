"""The .npz file that holds the poses of one video. docs/video.md lists its keys."""

import hashlib
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from poseda.core.frames import runs_of
from poseda.core.presets import MEDIAPIPE
from poseda.core.skeleton import Skeleton
from poseda.io.files import replacing
from poseda.io.video.searching import MIN_VISIBILITY, Click

_ID_SAMPLE_BYTES = 1 << 20
# A phone's or webcam's usual focal length, as a share of the picture's longer side.
_FOCAL_LENGTH = 0.85
_DEPTH_SMOOTHING_SECONDS = 0.5
# Frames further apart than this were dropped by the camera, and nothing is made up between them.
_MAX_FRAME_SECONDS = 0.5
_SAME_TIME = 0.1  # frames


@dataclass(frozen=True)
class Estimates:
    """One person's joints in the frames that were looked at.

    Attributes:
        times: (frames,), increasing, on the video's clock.
        pixels: (frames, joints, 2) in the upright picture. NaN while the person is away.
        world: (frames, joints, 3), as in `Body.world`. NaN while they are away.
        visibility: (frames, joints). 0 while they are away.
    """

    times: np.ndarray
    pixels: np.ndarray
    world: np.ndarray
    visibility: np.ndarray
    joint_names: tuple[str, ...]
    picture_size: tuple[int, int]


@dataclass(frozen=True)
class Provenance:
    """How a pose file was made.

    Attributes:
        video: The video, where it lay at the time.
        video_id: A hash of its content, which stays the same when the poses are estimated again.
        estimator: The estimator's name.
        clicks: Where the user pointed the person out, if they did.
        others_seen: Whether anyone else was in view.
    """

    video: Path
    video_id: str
    estimator: str
    clicks: tuple[Click, ...]
    others_seen: bool


@dataclass(frozen=True)
class Figure:
    """A recording's skeleton as it lies in the picture.

    Attributes:
        pixels: (frames, joints, 2), NaN where a joint was not seen.
        rate: Frames a second. The first frame is at the recording's time 0.
        picture_size: The width and height of the picture that the pixels refer to.
    """

    pixels: np.ndarray
    rate: float
    skeleton: Skeleton
    picture_size: tuple[int, int]


def video_id(video: Path) -> str:
    """A hash of a video's length, beginning, middle and end. Reading all of an hour's video would take minutes."""
    size = video.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with video.open("rb") as stream:
        for offset in (0, size // 2, max(size - _ID_SAMPLE_BYTES, 0)):
            stream.seek(offset)
            digest.update(stream.read(_ID_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def read_provenance(path: Path) -> Provenance | None:
    """None if the file does not exist, or was not written by `write_pose_file`."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as arrays:
            return Provenance(
                Path(os.path.normpath(path.parent / str(arrays["video"]))),
                str(arrays["video_id"]),
                str(arrays["estimator"]),
                tuple(Click(*click) for click in arrays["clicks"].tolist()),
                bool(arrays["others_seen"]),
            )
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):
        return None


def read_figure(path: Path) -> Figure | None:
    """None if the file was not written by `write_pose_file`."""
    if path.suffix.lower() != ".npz" or read_provenance(path) is None:
        return None
    with np.load(path) as arrays:
        pixels = np.where(arrays["visibility"][..., None] >= MIN_VISIBILITY, arrays["pixels"], np.nan)
        width, height = arrays["picture_size"].tolist()
        return Figure(pixels, float(arrays["rate"]), MEDIAPIPE, (width, height))


def write_pose_file(path: Path, estimates: Estimates, rate: float, provenance: Provenance) -> None:
    """Write the estimates on an even clock of `rate` frames a second, which starts at their first time."""
    estimates = on_even_clock(estimates, rate)
    with replacing(path) as scratch:
        np.savez(
            scratch,
            positions=placed_in_room(estimates, rate),
            joint_names=estimates.joint_names,
            rate=rate,
            start=estimates.times[0],
            units="m",
            up="-y",
            pixels=estimates.pixels,
            visibility=estimates.visibility,
            picture_size=estimates.picture_size,
            video=_relative(provenance.video, path.parent),
            video_id=provenance.video_id,
            estimator=provenance.estimator,
            clicks=np.reshape(provenance.clicks, (-1, 3)),
            others_seen=provenance.others_seen,
        )


def on_even_clock(estimates: Estimates, rate: float) -> Estimates:
    """Interpolate between frames, whose times are uneven if the camera's rate varied."""
    times = estimates.times
    even = times[0] + np.arange(int((times[-1] - times[0]) * rate + _SAME_TIME) + 1) / rate
    before = np.searchsorted(times, even + _SAME_TIME / rate) - 1
    after = np.minimum(np.searchsorted(times, even - _SAME_TIME / rate), len(times) - 1)
    spans = times[after] - times[before]
    shares = np.divide(even - times[before], spans, out=np.zeros(len(even)), where=spans > 0)
    shares[spans > max(_MAX_FRAME_SECONDS, 2 / rate)] = np.nan
    shares = shares.astype(np.float32)[:, None, None]

    def blend(values: np.ndarray) -> np.ndarray:
        return values[before] + shares * (values[after] - values[before])

    pixels = blend(estimates.pixels)
    visibility = np.minimum(estimates.visibility[before], estimates.visibility[after])
    visibility[np.isnan(pixels[..., 0])] = 0
    return Estimates(even, pixels, blend(estimates.world), visibility, estimates.joint_names, estimates.picture_size)


def placed_in_room(estimates: Estimates, rate: float) -> np.ndarray:
    """(frames, joints, 3): metres from the camera, x to the right, y down and z ahead. NaN for joints not seen.

    The estimator's 3D points are centred on the hips, so walking and falling do not show in them. Where the body is in
    the picture, and how large, says where it is in the room.
    """
    from scipy.ndimage import gaussian_filter1d

    is_seen = estimates.visibility >= MIN_VISIBILITY
    focal_length = _FOCAL_LENGTH * max(estimates.picture_size)
    positions = np.full_like(estimates.world, np.nan)
    for first, end in runs_of(is_seen.sum(axis=1) >= 2):
        weights = is_seen[first:end, :, None] / is_seen[first:end].sum(axis=1, dtype=np.float32)[:, None, None]
        pixels = estimates.pixels[first:end] - np.array(estimates.picture_size, np.float32) / 2
        world = estimates.world[first:end]
        pixel_middle, pixel_spread = _middle_and_spread(pixels, weights)
        world_middle, world_spread = _middle_and_spread(world[..., :2], weights)
        metres_a_pixel = gaussian_filter1d(world_spread / pixel_spread, _DEPTH_SMOOTHING_SECONDS * rate, mode="nearest")
        hips = np.column_stack([pixel_middle * metres_a_pixel[:, None] - world_middle, focal_length * metres_a_pixel])
        positions[first:end] = world + hips[:, None]
    positions[~is_seen] = np.nan
    return positions


def _middle_and_spread(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's weighted mean (frames, 2), and the root mean square distance from it (frames,)."""
    middle = (points * weights).sum(axis=1)
    return middle, np.sqrt((np.square(points - middle[:, None]) * weights).sum(axis=(1, 2)))


def _relative(file: Path, folder: Path) -> str:
    file, folder = Path(os.path.normpath(file.absolute())), Path(os.path.normpath(folder.absolute()))
    if file.anchor != folder.anchor:
        return file.as_posix()
    return Path(os.path.relpath(file, folder)).as_posix()
