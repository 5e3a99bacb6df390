"""From files, or an array, to recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from poseda.core.paging import Spill
from poseda.core.poses import Space
from poseda.core.reading import Reading, TypeSettings
from poseda.core.recording import Recording
from poseda.errors import DataError
from poseda.io.motion import keypoints, mediapipe, people
from poseda.io.motion.arrays import EXPECTED_SHAPE
from poseda.io.motion.readers import read_captures, read_files
from poseda.io.motion.settings import ImportSettings, load_kept, load_settings
from poseda.prepare.capture import Capture, FileCapture, check_size, key_of_capture, with_dimensions
from poseda.prepare.standardise import ImportResult, standardise

# Called with the files done, and their number.
FileProgress = Callable[[int, int], None]
_ARRAY = Path("array")


def import_files(
    files: Sequence[Path],
    settings: ImportSettings | None = None,
    like: Sequence[Reading] = (),
    progress: FileProgress | None = None,
) -> ImportResult:
    """Read files, of which a bad one does not stop the rest.

    Args:
        settings: Replace those saved at or above each file.
        like: A model's readings. A file that is alike to one of them is read as that was.
    """
    saved_in = cache(load_settings)
    kept = load_kept(files)

    def settings_of(file: Path) -> TypeSettings:
        return (settings or saved_in(file.absolute().parent)).for_file(file)

    def read(file: Path) -> list[Capture]:
        answers = settings_of(file)
        captures = [with_dimensions(capture, answers.dimensions) for capture in read_captures(file, answers.format)]
        return [_with_videos_rate(capture, file) for capture in captures]

    found: list[FileCapture] = []
    problems = {}
    spill = Spill()
    for done, (file, captures) in enumerate(zip(files, read_files(files, read), strict=True)):
        if progress:
            progress(done, len(files))
        if isinstance(captures, DataError):
            problems[file] = str(captures)
            continue
        answers = settings_of(file)
        for capture in captures:
            key = key_of_capture(capture, answers)
            capture = replace(capture, positions=spill.keep(capture.positions))
            found.append(FileCapture(file, capture, answers, key, kept.get(key)))
    imported = standardise(found, like)
    return replace(imported, problems=problems | imported.problems)


def _with_videos_rate(capture: Capture, file: Path) -> Capture:
    """Points in a picture whose file states no rate would drift against the video that they were found in."""
    if capture.space == Space.PIXELS and capture.rate is None:
        return keypoints.timed_by_video(capture, file, capture.frame_step)
    return capture


def from_array(
    positions: ArrayLike,
    rate: float,
    joints: str | Sequence[str] | None = None,
    units: str | None = None,
    up: str | None = None,
    like: Sequence[Reading] = (),
) -> Recording:
    """A recording of an array, repaired and stood upright as a file would be.

    Args:
        positions: (frames, joints, 3), or points in a picture: (frames, joints, 2), or pixels with a confidence as
            their third value. NaN marks what was not tracked.
        rate: Frames a second.
        joints: A name for each joint, or a preset such as "smpl".
        units, up: Such as "mm" and "+y". They are worked out from the body if not given. In a picture, y points down
            unless `up` is "+y".
        like: A model's readings, as for `import_files`.
    """
    try:
        names = None if joints is None or isinstance(joints, str) else _checked_names(joints)
        settings = TypeSettings(units, up, _checked_rate(rate), joints=joints if isinstance(joints, str) else None)
        values = _checked_copy(positions, names)
        capture = mediapipe.with_visibility(Capture(values[..., :3], names), values)
        capture = people.of_one_person(with_dimensions(capture))
        imported = standardise([FileCapture(_ARRAY, capture, settings)], like)
        if imported.problems:
            raise DataError(imported.problems[_ARRAY])
    except DataError as error:
        raise DataError(f"The array cannot be used: {error}.") from None
    [recording] = imported.recordings[_ARRAY]
    return replace(recording, name="the array")


def _checked_rate(rate: float) -> float:
    try:
        return float(rate)
    except (TypeError, ValueError):
        raise DataError(f"its rate is {rate!r}, and must be the frames a second") from None


def _checked_names(joints: Sequence[str]) -> tuple[str, ...]:
    if not np.iterable(joints) or not all(isinstance(name, str) for name in joints):
        raise DataError("joints must be a list of names, or the name of a preset")
    return tuple(map(str, joints))


def _checked_copy(positions: ArrayLike, names: tuple[str, ...] | None) -> np.ndarray:
    try:
        array = np.asanyarray(positions)
    except ValueError:
        raise DataError(f"its frames differ in length; {EXPECTED_SHAPE}") from None
    if array.ndim != 3 or array.shape[2] not in (2, 3, 4) or array.dtype.kind not in "fiu":
        raise DataError(f"it holds {array.dtype} of shape {array.shape}; {EXPECTED_SHAPE}")
    if names is not None and len(names) != array.shape[1]:
        raise DataError(f"it has {array.shape[1]} joints, but {len(names)} joint names are given for it")
    # It is in memory already, so only the joints are limited.
    check_size(1, array.shape[1])
    return np.ma.filled(array.astype(np.float32, order="C"), np.nan)
