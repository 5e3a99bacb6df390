"""Where to look for people in a video's pictures, and whom to follow."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from poseda.io.video.estimator import Area, Body, Estimator
from poseda.io.video.following import ALIKE, Follower, Sighting, Track, colour_difference, distance
from poseda.io.video.reader import VideoReader

# Larger pictures are shrunk first. The estimator sees a person 256 pixels high at most.
LONGEST_SIDE = 1920
MIN_VISIBILITY = 0.5

_SEARCH_SECONDS = 0.25
_CALM_SEARCH_SECONDS = 0.5
_AREAS_WHILE_AWAY = 3
_RETRY_SECONDS = 0.5
_CLOSE_UP_SECONDS = 2.0
_MAX_OTHERS_FOLLOWED = 3
# In body sizes. Others are followed at every search when near the person, and in every frame when about to cross.
_NEAR = 2.0
_CROSSING = 0.6

# Of `Body.fit`. A clear view gives 0.7 to 0.9, a small or blurred one 0.5, and a bush that was taken for a person 0.35.
_GOOD_FIT = 0.65
_MIN_FIT_TO_FIND = 0.45
_MIN_FIT_TO_FOLLOW = 0.3
# In body sizes.
_SAME_JOINTS = 0.12
_SAME_PLACE = 0.3

_SURVEY_SECONDS = 4.0
_MAX_SURVEY_FRAMES = 15
_SCAN_SECONDS = 0.5
_CLICK_DELAYS = (0.0, 0.1, -0.1)
_CLICK_REACH = 0.2  # body sizes

_TRUNK = ("left_shoulder", "right_shoulder", "left_hip", "right_hip")
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
COLOURED_PARTS = 2 + len(_LIMBS)
_MIN_COLOUR_SAMPLES = 4


class Click(NamedTuple):
    """A point on the person to follow.

    Attributes:
        time: Seconds on the video's clock.
        x: From 0 at the upright picture's left edge to 1 at its right.
        y: From 0 at its top to 1 at its bottom.
    """

    time: float
    x: float
    y: float


@dataclass(frozen=True, eq=False)
class BodySighting(Sighting):
    """A sighting with the estimate that it comes from."""

    body: Body = field(kw_only=True)

    @classmethod
    def of(cls, body: Body, colours: np.ndarray) -> "BodySighting":
        points = np.where(body.visibility[:, None] >= MIN_VISIBILITY, body.pixels, np.nan)
        return cls(points, 2 * math.dist(*body.region), colours, body=body)


class Start(NamedTuple):
    """The frame from which following starts. The person comes first among its sightings."""

    time: float
    sightings: list[BodySighting]


class Searcher:
    """Runs an estimator on the parts of a picture that matter."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._trunk = [estimator.joint_names.index(name) for name in _TRUNK]
        self._colour_weights = _colour_weights(estimator.joint_names)

    def look(self, picture: Image.Image, follower: Follower, time: float, previous: float) -> list[BodySighting]:
        """The sightings that the follower needs in the frame at `time`, which comes after that at `previous`."""
        person = follower.person
        found: list[BodySighting] = []
        if time - person.time <= _RETRY_SECONDS or person.time == previous:
            self._add(found, picture, _expected_region(person, time), _MIN_FIT_TO_FOLLOW)
        is_clear = bool(found) and found[0].body.fit >= _GOOD_FIT
        is_away = not found or person.time < previous
        interval = _CALM_SEARCH_SECONDS if is_clear and not follower.others_seen else _SEARCH_SECONDS
        search_number = math.floor(time / interval)

        if search_number == math.floor(previous / interval):
            if time - person.time <= _RETRY_SECONDS:
                self._follow_others(found, picture, follower, time, _CROSSING)
            return found

        self._follow_others(found, picture, follower, time, math.inf if is_away else _NEAR)
        # The parts of the picture take turns, so that searching costs little.
        everywhere = _areas_for(picture.size, person.last.size)
        count = min(_AREAS_WHILE_AWAY, len(everywhere)) if is_away else 1
        areas = [everywhere[(search_number * count + turn) % len(everywhere)] for turn in range(count)]
        # The estimator can settle on a wrong pose, such as one upside down. A fresh detection ends that.
        if not is_clear and time - person.time <= _CLOSE_UP_SECONDS:
            (x, y), _ = _expected_region(person, time)
            areas.append(Area(x, y, 2 * person.last.size))
        self._search(found, picture, areas)
        return found

    def _follow_others(
        self, found: list[BodySighting], picture: Image.Image, follower: Follower, time: float, reach: float
    ) -> None:
        """Add the few who are nearest to the person, within `reach` body sizes."""
        distances = {track: follower.person.distance_to(track.last, time) for track in follower.others}
        for track in sorted(distances, key=distances.__getitem__)[:_MAX_OTHERS_FOLLOWED]:
            if distances[track] < reach:
                self._add(found, picture, _expected_region(track, time), _MIN_FIT_TO_FIND)

    def start_at_click(self, video: VideoReader, click: Click) -> Start | None:
        """Find the person under a click, or None if nobody is there."""
        for delay in _CLICK_DELAYS:
            if (frame := video.frame_at(click.time + delay)) is None:
                continue
            picture = frame.picture(LONGEST_SIDE)
            x, y = point = np.array([click.x, click.y]) * picture.size
            close_ups = [Area(x, y, min(picture.size) * share) for share in (1, 0.6, 0.35, 0.2)]
            found: list[BodySighting] = []
            self._search(found, picture, [*close_ups, *_areas_for(picture.size, math.inf)])
            misses = {sighting: self._miss(sighting, point) for sighting in found}
            found.sort(key=misses.__getitem__)
            if found and misses[found[0]] <= _CLICK_REACH:
                return Start(frame.time, found)
        return None

    def start_at_main_person(self, video: VideoReader, check: Callable[[], None]) -> Start | None:
        """Find whoever is largest in view most often, or None if there is nobody. `check` may raise to cancel."""
        seconds = video.end - video.start
        count = min(2 + int(seconds / _SURVEY_SECONDS), _MAX_SURVEY_FRAMES)
        survey = list(self._views(video, video.start + (np.arange(count) + 0.5) / count * seconds, check))
        if not survey:
            scan = self._views(video, np.arange(video.start, video.end, _SCAN_SECONDS), check, small_people=True)
            if (first := next(scan, None)) is None:
                return None
            survey = [first]

        def prominence(sighting: BodySighting) -> float:
            views = sum(
                any(colour_difference(sighting.colours, other.colours) < ALIKE for other in view.sightings)
                for view in survey
            )
            return views * math.sqrt(sighting.size) * sighting.body.fit

        for view in survey:
            view.sightings.sort(key=prominence, reverse=True)
        # Of the views that are about as good take the earliest, because decoding backwards is slow.
        best = max(prominence(view.sightings[0]) for view in survey)
        return next(view for view in survey if prominence(view.sightings[0]) >= 0.9 * best)

    def _views(
        self, video: VideoReader, times: Iterable[float], check: Callable[[], None], small_people: bool = False
    ) -> Iterator[Start]:
        """Everyone who is found at each of these times, leaving out the times with nobody."""
        for time in times:
            check()
            if (frame := video.frame_at(time)) is not None:
                picture = frame.picture(LONGEST_SIDE)
                found: list[BodySighting] = []
                self._search(found, picture, _areas_for(picture.size, 0 if small_people else math.inf))
                if found:
                    yield Start(frame.time, found)

    def _search(self, found: list[BodySighting], picture: Image.Image, areas: Iterable[Area]) -> None:
        """Add the people in these areas who are not among those found already."""
        for area in areas:
            for region in self._estimator.detect(picture, area):
                clear = [known for known in found if known.body.fit >= _GOOD_FIT]
                if any(math.dist(region[0], known.body.region[0]) < known.size * _SAME_PLACE for known in clear):
                    continue
                # A detected region is rough. A second look improves the joints, and exposes most false alarms.
                if (rough := self._estimator.estimate(picture, region)) is not None:
                    self._add(found, picture, rough.region, _MIN_FIT_TO_FIND)

    def _add(self, found: list[BodySighting], picture: Image.Image, region: np.ndarray, min_fit: float) -> None:
        """Add the person in this region, if there is one. Of two estimates of one body, the better stays."""
        body = self._estimator.estimate(picture, region)
        if body is None or body.fit < min_fit:
            return
        # Joints outside the picture are invented, however sure the estimator is.
        is_inside = ((body.pixels >= 0) & (body.pixels < picture.size)).all(axis=1)
        body = replace(body, visibility=body.visibility * is_inside)
        if (body.visibility[self._trunk] >= MIN_VISIBILITY).sum() < 2:
            return
        sighting = BodySighting.of(body, self._colours(picture, body))
        twins = [known for known in found if _is_same_body(sighting, known)]
        if all(twin.body.fit < body.fit for twin in twins):
            found[:] = [*(known for known in found if known not in twins), sighting]

    def _colours(self, picture: Image.Image, body: Body) -> np.ndarray:
        """(parts, 3): each part's median colour, relative to the picture's so that the light matters less."""
        points = self._colour_weights @ body.pixels
        is_seen = self._colour_weights @ body.visibility > MIN_VISIBILITY
        is_seen &= ((points >= 0) & (points < picture.size)).all(axis=2)
        colours = np.full((COLOURED_PARTS, 3), np.nan, np.float32)
        pixels = picture.load()
        assert pixels is not None
        for part in np.flatnonzero(is_seen.sum(axis=1) >= _MIN_COLOUR_SAMPLES):
            samples = [pixels[x, y] for x, y in points[part, is_seen[part]].astype(int).tolist()]
            colours[part] = np.sort(np.array(samples), axis=0)[len(samples) // 2]
        light = np.asarray(picture.resize((24, 24), Image.Resampling.NEAREST)).mean(axis=(0, 1), dtype=np.float32)
        logs = np.log(colours / (light + 1) + 0.25)
        # Shade changes brightness more than hue, so hue counts twice.
        return 2 * logs - logs.mean(axis=1, keepdims=True) * (2 - 1 / math.sqrt(3))

    def _miss(self, sighting: BodySighting, point: np.ndarray) -> float:
        """How far a point is from the body, in body sizes."""
        on_body = np.concatenate([sighting.body.pixels, *(self._colour_weights @ sighting.body.pixels)])
        return float(np.linalg.norm(on_body - point, axis=1).min()) / sighting.size


def _is_same_body(first: BodySighting, second: BodySighting) -> bool:
    """Two clear estimates in one place are two people who cross, unless their joints coincide as well."""
    if min(first.body.fit, second.body.fit) >= _GOOD_FIT:
        return distance(first, second) < _SAME_JOINTS
    return math.dist(first.body.region[0], second.body.region[0]) < _SAME_PLACE * max(first.size, second.size)


def _expected_region(track: Track, time: float) -> np.ndarray:
    assert isinstance(track.last, BodySighting)
    return track.last.body.region + track.expected_shift(time)


def _areas_for(picture_size: tuple[int, int], body_size: float) -> list[Area]:
    """The whole picture, and overlapping squares of it in which a body of this size is large enough to detect."""
    width, height = picture_size
    whole = Area(width / 2, height / 2, max(picture_size))
    side = min(max(4 * body_size, 0.55 * min(picture_size)), min(picture_size))
    if side == whole.side:
        return [whole]

    def middles(length: int) -> np.ndarray:
        return np.linspace(side / 2, length - side / 2, math.ceil((length - side) / (0.85 * side)) + 1)

    return [whole, *(Area(x, y, side) for y in middles(height) for x in middles(width))]


def _colour_weights(joint_names: Sequence[str]) -> np.ndarray:
    """(parts, 12, joints): twelve points on the chest, the belly and each pair of limbs, as blends of joints."""
    joint = dict(zip(joint_names, np.eye(len(joint_names)), strict=True))
    shoulders = np.linspace(joint["left_shoulder"], joint["right_shoulder"], 6)[1:-1]
    hips = np.linspace(joint["left_hip"], joint["right_hip"], 6)[1:-1]
    trunk = np.linspace(shoulders, hips, 8)[1:-1].reshape(2, 12, -1)
    limbs = [
        np.concatenate(
            [np.linspace(joint[f"{side}_{near}"], joint[f"{side}_{far}"], 10)[2:-2] for side in ("left", "right")]
        )
        for near, far in _LIMBS
    ]
    return np.concatenate([trunk, limbs])
