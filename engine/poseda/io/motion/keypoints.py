"""2D keypoints as OpenPose, AlphaPose, YOLO, DeepLabCut and SLEAP write them.

These files hold everyone who was found in each frame. One person is followed through them. OpenPose and YOLO write a
file for each frame: such a *series* is one recording, which is known by its first file.
"""

import io
import json
import math
import pickle
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np

from poseda.core import presets
from poseda.core.skeleton import Skeleton
from poseda.core.spelling import natural_key
from poseda.core.text import counted
from poseda.errors import DataError, PosedaError
from poseda.io.video.following import Sighting, follow_main_person
from poseda.io.video.reader import VideoReader, video_beside
from poseda.prepare.capture import LEAST_CONFIDENCE, Capture, check_size

if TYPE_CHECKING:
    import h5py

# By the number of points. The whole-body models list the body first, and then the face and hands.
_SKELETONS = {
    17: presets.COCO_17,
    18: presets.OPENPOSE_18,
    25: presets.OPENPOSE_25,
    26: presets.HALPE_26,
    133: presets.COCO_17,
    136: presets.HALPE_26,
}
_MIN_JOINTS_SEEN = 3
# Only for judging how far someone can move between frames, where no video gives the rate.
_USUAL_RATE = 30.0
_USUAL_PICTURE_SIZE = (1920, 1080)
_HEAD_BYTES = 4096

_FRAME_FILE = re.compile(r"(?P<series>.*?)(?P<number>\d+)(?P<ending>(?:_keypoints)?\.json|\.txt)", re.IGNORECASE)
_NUMBERED_IMAGE = re.compile(r"(?P<series>.*?)(?P<number>\d+)(?:\.[a-z]+)?", re.IGNORECASE)
_OPENPOSE_HEAD = re.compile(r'\s*\{\s*(?:"version"[^,]*,\s*)?"people"\s*:')
_ALPHAPOSE_HEAD = re.compile(r'\s*\[\s*\{[^{}]*"image_id"')
# DeepLabCut adds its model's name to the video's, and SLEAP puts the project's name before it.
_VIDEO_IN_NAME = re.compile(r"(?:.*\.\d{3}_)?(?P<video>.+?)(?:DLC_.*|DeepCut_.*|\.analysis)?")


class _Person(NamedTuple):
    """Someone in one frame: (joints, 3) of x, y and confidence, and the identity that the file gives them, if any."""

    points: np.ndarray
    identity: object = None


# Series of files


def group_frame_files(files: Iterable[Path]) -> list[Path]:
    """The same files in the same order, but with only the first of each series."""
    files = list(files)
    numbered = defaultdict(list)
    for file in files:
        if parts := _FRAME_FILE.fullmatch(file.name):
            numbered[file.parent, parts["series"], parts["ending"]].append(file)
    later_frames = set()
    for series in numbered.values():
        first, *later = sorted(series, key=_frame_number)
        if later and is_frame_file(first):
            later_frames.update(later)
    return [file for file in files if file not in later_frames]


def is_frame_file(path: Path) -> bool:
    """Whether a file holds one frame of a series."""
    if path.suffix.lower() == ".json":
        return is_openpose(path)
    return path.suffix.lower() == ".txt" and is_yolo(path)


def series_of(path: Path) -> list[Path]:
    """All the files of the series that a file belongs to, in order. Any other file stands alone."""
    parts = _FRAME_FILE.fullmatch(path.name)
    if parts is None or not is_frame_file(path):
        return [path]
    names = ((file, _FRAME_FILE.fullmatch(file.name)) for file in path.parent.iterdir())
    same = [
        file for file, other in names if other and other.group("series", "ending") == parts.group("series", "ending")
    ]
    return sorted(same, key=_frame_number)


def series_name(path: Path) -> str:
    """ "walk" for walk_000000000012_keypoints.json, or the folder's name if the files have only numbers."""
    parts = _FRAME_FILE.fullmatch(path.name)
    name = parts["series"].rstrip("_-. ") if parts else path.stem
    return name or path.parent.name


def _frame_number(path: Path) -> int:
    parts = _FRAME_FILE.fullmatch(path.name)
    return int(parts["number"]) if parts else 0


class _Timing(NamedTuple):
    """Where each picture lies in the recording, and how many of the video's frames make one of the recording's."""

    frames: list[int]
    step: int = 1


def _timing(numbers: Sequence[int], first_number: int | None) -> _Timing:
    """From the pictures' increasing numbers. `first_number` is that of the video's first frame, if it is known."""
    steps = np.diff(numbers)
    step = math.gcd(*steps.tolist()) or 1
    if len(steps) and np.median(steps) > 2 * step:
        # They are times of day, not frame numbers.
        return _Timing(list(range(len(numbers))))
    first = numbers[0] if first_number is None else min(first_number, numbers[0])
    return _Timing([(number - first) // step for number in numbers], step)


# The video that the points came from


class _Footage(NamedTuple):
    path: Path
    rate: float
    start: float
    size: tuple[int, int]


def video_of(path: Path) -> Path | None:
    """The video that a keypoint file is named after: in its folder or, for a series, in the one above."""
    if is_frame_file(path):
        places = [folder / series_name(path) for folder in (path.parent, path.parent.parent)]
    else:
        parts = _VIDEO_IN_NAME.fullmatch(path.stem)
        places = [path.with_name(name) for name in (path.stem, parts["video"] if parts else path.stem)]
    videos = (video_beside(place.with_name(place.name + path.suffix)) for place in places)
    return next(filter(None, videos), None)


def _footage_of(path: Path) -> _Footage | None:
    if (video := video_of(path)) is not None:
        # The points are of use without their video.
        with suppress(PosedaError), VideoReader(video, threads=1) as reader:
            return _Footage(video.absolute(), reader.rate, reader.start, reader.size)
    return None


def timed_by_video(capture: Capture, path: Path, step: int = 1) -> Capture:
    """Keypoint files state no rate. This gives them that of their video, of which they hold every `step`th frame."""
    footage = _footage_of(path)
    if footage is None:
        return capture
    return replace(capture, rate=footage.rate / step, start=footage.start, video=footage.path)


# OpenPose


@dataclass
class _OpenPosePerson:
    pose_keypoints_2d: list[float | None] = field(default_factory=list)
    pose_keypoints: list[float | None] = field(default_factory=list)  # before version 1.3


@dataclass
class _OpenPoseFrame:
    people: list[_OpenPosePerson]


def is_openpose(path: Path) -> bool:
    return _OPENPOSE_HEAD.match(_head(path)) is not None


def read_openpose(path: Path) -> list[Capture]:
    """The series that this JSON file belongs to. Pose2Sim and Sports2D write the same form."""
    files = series_of(path)
    pictures = []
    damaged = []
    for file in files:
        try:
            people = msgspec.convert(_json(file), _OpenPoseFrame, strict=False).people
        except (ValueError, msgspec.ValidationError) as error:
            people = []
            damaged.append(f"{file.name}: {error}")
        values = [person.pose_keypoints_2d or person.pose_keypoints for person in people]
        pictures.append([_Person(_triples(numbers, file.name)) for numbers in values if numbers])
    if len(damaged) == len(files):
        raise DataError(f"none of its frames can be read ({damaged[0]})")
    capture = _capture(path, pictures, _timing([_frame_number(file) for file in files], first_number=0))
    if damaged:
        capture = capture.with_notes(f"{counted(len(damaged), 'damaged frame')} stayed blank ({damaged[0]})")
    return [capture]


# AlphaPose


@dataclass
class _AlphaPosePerson:
    image_id: str | int
    keypoints: list[float | None]
    idx: Any = None  # a number from 1 if tracking was on


def is_alphapose(path: Path) -> bool:
    return _ALPHAPOSE_HEAD.match(_head(path)) is not None


def read_alphapose(path: Path) -> list[Capture]:
    """alphapose-results.json, which lists the people of all pictures as COCO's results do."""
    by_image = defaultdict(list)
    for person in msgspec.convert(_json(path), list[_AlphaPosePerson], strict=False):
        identity = person.idx if isinstance(person.idx, int) and person.idx > 0 else None
        image = str(person.image_id)
        by_image[image].append(_Person(_triples(person.keypoints, image), identity))
    images = sorted(by_image, key=natural_key)
    names = [parts for image in images if (parts := _NUMBERED_IMAGE.fullmatch(image))]
    if len(names) == len(images) and len({parts["series"] for parts in names}) == 1:
        # A video's frames are called 0.jpg, 1.jpg and so on.
        timing = _timing([int(parts["number"]) for parts in names], None if names[0]["series"] else 0)
    else:
        timing = _Timing(list(range(len(images))))
    return [_capture(path, [by_image[image] for image in images], timing)]


# YOLO


def is_yolo(path: Path) -> bool:
    try:
        _yolo_person(_head(path).lstrip().partition("\n")[0])
    except ValueError:
        return False
    return True


def read_yolo(path: Path) -> list[Capture]:
    """The series that Ultralytics writes with `save_txt`. It counts frames from 1, and skips those with nobody."""
    files = series_of(path)
    pictures = []
    for file in files:
        try:
            pictures.append([_yolo_person(line) for line in _text(file).splitlines() if line.strip()])
        except ValueError as error:
            raise DataError(f"{file.name} has a line that is not a YOLO pose: {error}") from error
    capture = _capture(path, pictures, _timing([_frame_number(file) for file in files], first_number=1))
    if footage := _footage_of(path):
        return [replace(capture, positions=capture.positions * footage.size)]
    note = "the picture was taken to be 16:9, as YOLO does not say; put the video beside the folder of .txt files"
    return [replace(capture, positions=capture.positions * _USUAL_PICTURE_SIZE).with_notes(note)]


def _yolo_person(line: str) -> _Person:
    """A class, a box and 17 points in shares of the picture; then perhaps a confidence, and perhaps a track."""
    words = line.split()
    joints = len(presets.COCO_17)
    for width in (3, 2):
        end = 5 + width * joints
        if end <= len(words) <= end + 2 and words[0].isdigit():
            points = np.ones((joints, 3))
            points[:, :width] = np.array(words[5:end], float).reshape(joints, width)
            if np.abs(points[:, :2]).max() > 2:
                raise ValueError("its points are not shares of the picture")
            has_track = len(words) == end + 2 or (len(words) == end + 1 and words[-1].isdigit())
            return _Person(points, words[-1] if has_track else None)
    raise ValueError(f"it has {len(words)} values, where a class, a box and {joints} points make {5 + 3 * joints}")


# DeepLabCut and SLEAP


def is_deeplabcut_h5(path: Path) -> bool:
    import h5py

    with suppress(OSError), h5py.File(path) as file:
        return _deeplabcut_table(file) is not None
    return False


def read_deeplabcut_h5(path: Path) -> list[Capture]:
    """The table that pandas wrote, for one individual or several, or triangulated to 3D."""
    import h5py

    columns: dict[tuple[str, ...], np.ndarray] = {}
    with h5py.File(path) as file:
        table = _deeplabcut_table(file)
        if table is None:
            raise DataError("it holds no DeepLabCut table; export it as CSV")
        frames = table["index"].tolist()
        for block in (name for name in table.dtype.names if name != "index"):
            headings = _PlainUnpickler(io.BytesIO(table.attrs[f"{block}_kind"])).load()
            columns.update(zip(headings, table[block].T, strict=True))

    # A heading is (scorer, part, coordinate), or (scorer, individual, part, coordinate).
    individuals: dict[tuple[str, ...], dict[str, dict[str, np.ndarray]]] = defaultdict(lambda: defaultdict(dict))
    for (*individual, part, coordinate), values in columns.items():
        individuals[tuple(individual)][part][coordinate] = values
    first, *_ = individuals.values()
    parts = tuple(first)
    third = "z" if "z" in first[parts[0]] else "likelihood"
    # The individual called "single" has other parts, such as the arena's corners.
    tracks = np.array(
        [
            [[individual[part][coordinate] for coordinate in ("x", "y", third)] for part in parts]
            for individual in individuals.values()
            if tuple(individual) == parts
        ]
    ).transpose(3, 0, 1, 2)
    if third == "z":
        return [Capture(tracks[:, 0], parts)]
    return [_capture(path, _people_of(tracks), _timing(frames, first_number=0), parts)]


def _deeplabcut_table(file: "h5py.File") -> "h5py.Dataset | None":
    tables = (file.get(f"{key}/table") for key in file)
    return next((table for table in tables if table is not None and "values_block_0_kind" in table.attrs), None)


class _PlainUnpickler(pickle.Unpickler):
    """pandas pickles a table's headings, and its own reader would run any code that a file hid among them."""

    def find_class(self, module: str, name: str) -> Any:
        raise DataError("its headings are not plain text; export it as CSV")


def is_sleap_analysis(path: Path) -> bool:
    import h5py

    with suppress(OSError), h5py.File(path) as file:
        return "tracks" in file and "node_names" in file
    return False


def read_sleap_analysis(path: Path) -> list[Capture]:
    """SLEAP's "Analysis HDF5" export."""
    import h5py

    with h5py.File(path) as file:
        nodes = tuple(name.decode() for name in file["node_names"])
        shape = file["tracks"].shape
        if len(shape) != 4 or shape[1:3] != (2, len(nodes)):
            raise DataError(f"its tracks have the shape {shape}; expected (tracks, 2, {len(nodes)} nodes, frames)")
        check_size(shape[0] * shape[3], len(nodes))
        points = file["tracks"][:].T
        # Older files have no scores, and nor do points that a person placed.
        scores = file["point_scores"][:].T if "point_scores" in file else np.ones_like(points[:, :, 0])
    tracks = np.concatenate([points, np.nan_to_num(scores, nan=1)[:, :, None]], axis=2).transpose(0, 3, 1, 2)
    return [_capture(path, _people_of(tracks), _Timing(list(range(len(tracks)))), nodes)]


def _people_of(tracks: np.ndarray) -> list[list[_Person]]:
    """From (frames, tracks, joints, 3), with NaN where a track is absent."""
    is_present = np.isfinite(tracks[..., 0]).any(axis=2)
    return [
        [_Person(tracks[frame, track], track) for track in np.flatnonzero(present).tolist()]
        for frame, present in enumerate(is_present)
    ]


# From everyone's points to one person's


def _capture(
    path: Path, pictures: Sequence[Sequence[_Person]], timing: _Timing, names: tuple[str, ...] | None = None
) -> Capture:
    counts = {len(person.points) for people in pictures for person in people}
    if not counts:
        raise DataError("nobody was found in any of its frames")
    if len(counts) > 1:
        raise DataError(f"its people have different numbers of points: {', '.join(map(str, sorted(counts)))}")
    (count,) = counts
    joints: Skeleton | tuple[str, ...] | None = names or _SKELETONS.get(count)
    count = len(joints) if joints else count
    length = timing.frames[-1] + 1
    check_size(length, count)

    candidates: list[list[np.ndarray]] = [[] for _ in range(length)]
    sightings: list[list[Sighting]] = [[] for _ in range(length)]
    for frame, people in zip(timing.frames, pictures, strict=True):
        for person in people:
            if (sighting := _sighting(person.points[:count], person.identity)) is not None:
                candidates[frame].append(person.points[:count])
                sightings[frame].append(sighting)
    footage = _footage_of(path)
    chosen = follow_main_person(sightings, (footage.rate if footage else _USUAL_RATE) / timing.step)

    points = np.full((length, count, 3), np.nan)
    for frame, index in enumerate(chosen):
        if index is not None:
            points[frame] = candidates[frame][index]
    points[~points[..., :2].any(axis=2) | ~np.isfinite(points[..., :2]).all(axis=2)] = np.nan
    capture = Capture(points[..., :2], joints, confidence=np.nan_to_num(points[..., 2]))
    if any(len(people) > 1 for people in sightings):
        capture = capture.with_notes("several people are in view; whoever is most in view is followed")
    return timed_by_video(capture, path, timing.step)


def _sighting(points: np.ndarray, identity: object) -> Sighting | None:
    """None for a scrap of a person."""
    pixels = points[:, :2]
    is_seen = (points[:, 2] >= LEAST_CONFIDENCE) & pixels.any(axis=1) & np.isfinite(pixels).all(axis=1)
    if is_seen.sum() < min(_MIN_JOINTS_SEEN, len(points)):
        return None
    size = float(np.ptp(pixels[is_seen], axis=0).max())
    return Sighting(np.where(is_seen[:, None], pixels, np.nan), size or 1.0, identity=identity)


def _triples(numbers: Sequence[float | None], place: str) -> np.ndarray:
    if len(numbers) % 3:
        raise DataError(f"a person in {place} has {len(numbers)} values, where each point has x, y and a confidence")
    return np.array(numbers, float).reshape(-1, 3)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def _json(path: Path) -> object:
    """Unlike msgspec, the standard library reads the NaN that Python scripts write for a lost point."""
    return json.loads(_text(path))


def _head(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(_HEAD_BYTES)
    except OSError:
        return ""
