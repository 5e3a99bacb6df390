"""Following one person among several, from frame to frame. Videos and keypoint files both use this.

Everyone in view gets a track, which lasts while they are seen near where they were heading. Whoever is seen together
with the followed person is someone else for as long as that track lasts. When the person's track ends, another that is
not someone else's takes over if it looks like them. Until one does, the person is away.

`Follower` decides this frame by frame, because a video's estimator must be told where to look next. A keypoint file
shows everyone at all times, so `follow_main_person` decides with the whole tracks in hand.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

# Distances are in body sizes.
_MIN_REACH = 0.35
_MAX_REACH = 1.0
_TOP_SPEED = 2.0  # a second
_MEMORY_SECONDS = 2.0
_UNBROKEN_SECONDS = 0.3
_COAST_SECONDS = 0.5
_VELOCITY_SECONDS = 0.2
_COLOUR_SECONDS = 1.0
_MAX_SIZE_RATIO = 2.0

# A track is someone else's if it shares more time than this with the person's, or more than this share of its own.
_MAX_SHARED_SECONDS = 0.5
_MAX_SHARED_SHARE = 0.3

# Differences in colour, as `colour_difference` measures them. One person's frames typically differ by 0.1 to 0.4.
_USUAL_COLOUR_CHANGE = 0.25
ALIKE = 0.5
_UNLIKE = 0.9
_REMEMBERED_COLOURS = 60
_MIN_STRANGER_FRAMES = 4


@dataclass(frozen=True, eq=False)
class Sighting:
    """Someone in one frame.

    Attributes:
        points: (joints, 2) in pixels. NaN where a joint is not seen, but at least one is.
        size: About the body's height, in pixels.
        colours: (parts, 3): the colours of the body's parts, if there is a picture. NaN for a part out of view.
        identity: The name or number that another tracker gave them, if any.
    """

    points: np.ndarray
    size: float
    colours: np.ndarray | None = None
    identity: object = None

    @cached_property
    def share_seen(self) -> float:
        """Of the joints."""
        return float(np.isfinite(self.points[:, 0]).mean())


@dataclass(eq=False)
class Track:
    """Someone who was seen lately. `velocity` is in pixels a second, and `colours` are a running average."""

    last: Sighting
    time: float
    colours: np.ndarray | None
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    is_someone_else: bool = False

    def expected_shift(self, time: float) -> np.ndarray:
        """How far they have probably moved by this time, in pixels."""
        return self.velocity * min(time - self.time, _COAST_SECONDS)

    def distance_to(self, sighting: Sighting, time: float) -> float:
        """From where they are expected at this time, in body sizes."""
        return distance(self.last, sighting, self.expected_shift(time))

    def cost_of(self, sighting: Sighting, time: float) -> float:
        """How badly a sighting would continue this track. Infinite if it cannot."""
        reach = min(_MIN_REACH + _TOP_SPEED * (time - self.time), _MAX_REACH)
        travel = self.distance_to(sighting, time) / reach
        growth = abs(math.log(sighting.size / self.last.size, _MAX_SIZE_RATIO))
        change = colour_difference(self.colours, sighting.colours)
        # Estimators find scraps of people in furniture. A whole body may shrink suddenly, as when it falls.
        is_scrap = growth > 1 and min(sighting.share_seen, self.last.share_seen) < 0.5
        if travel > 1 or is_scrap or change > (_UNLIKE if time - self.time <= _UNBROKEN_SECONDS else ALIKE):
            return math.inf
        # The last term favours the track that was seen most recently.
        return (3 * travel) ** 2 + (2 * growth) ** 2 + (change / _USUAL_COLOUR_CHANGE) ** 2 + 4 * math.log(reach)

    def extend(self, sighting: Sighting, time: float) -> None:
        elapsed = time - self.time
        velocity = _offsets(self.last, sighting).mean(axis=0) / elapsed
        self.velocity += (velocity - self.velocity) * min(elapsed / _VELOCITY_SECONDS, 1)
        if self.colours is not None and sighting.colours is not None:
            blend = self.colours + (sighting.colours - self.colours) * min(elapsed / _COLOUR_SECONDS, 0.5)
            self.colours = np.where(np.isnan(blend), np.fmax(self.colours, sighting.colours), blend)
        self.last = sighting
        self.time = time


class Tracker:
    """Keeps a track for everyone in view. Times must increase."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(self, time: float, sightings: Sequence[Sighting]) -> list[Track]:
        """Continue the tracks with a frame's sightings, and return the track of each."""
        self.tracks = [track for track in self.tracks if time - track.time <= _MEMORY_SECONDS]
        pairs = [(track, index) for track in self.tracks for index in range(len(sightings))]
        costs = [track.cost_of(sightings[index], time) for track, index in pairs]
        assigned: dict[int, Track] = {}
        for pair in np.argsort(costs, kind="stable"):
            track, index = pairs[pair]
            if costs[pair] < math.inf and index not in assigned and track.time < time:
                track.extend(sightings[index], time)
                assigned[index] = track
        for index, sighting in enumerate(sightings):
            if index not in assigned:
                assigned[index] = Track(sighting, time, sighting.colours)
                self.tracks.append(assigned[index])
        return [assigned[index] for index in range(len(sightings))]


class Follower:
    """Follows the person of one sighting through later frames. To go backwards, `restart` and count the time back.

    Attributes:
        person: Their track, which ends where they were last seen.
        others_seen: Whether anyone else has been in view together with them.
        frames_with_strangers: In how many frames the person was away while someone was in view.
    """

    def __init__(self, time: float, person: Sighting, others: Iterable[Sighting] = ()) -> None:
        self.others_seen = False
        self.frames_with_strangers = 0
        self._person_colours: deque[np.ndarray] = deque(maxlen=_REMEMBERED_COLOURS)
        self._other_colours: deque[np.ndarray] = deque(maxlen=_REMEMBERED_COLOURS)
        self._first_frame = [person, *others]
        self.restart(time)

    @property
    def others(self) -> list[Track]:
        """The tracks of everyone else who was seen lately."""
        return [track for track in self._tracker.tracks if track is not self.person]

    @property
    def needs_checking(self) -> bool:
        """Whether there was anyone else to follow, who may also have been the person in other clothes."""
        return self.others_seen or self.frames_with_strangers >= _MIN_STRANGER_FRAMES

    def recognise(self, person: Sighting) -> None:
        """Take note of how the person looks at another moment."""
        _remember(self._person_colours, person.colours)

    def restart(self, time: float) -> None:
        """Return to the first sighting, and keep what has been learned about how everyone looks."""
        self._tracker = Tracker()
        self.person, *others = self._tracker.update(time, self._first_frame)
        self._learn(others)

    def update(self, time: float, sightings: Sequence[Sighting]) -> int | None:
        """Take the next frame's sightings, and return which is the person, or None if they are away."""
        tracks = self._tracker.update(time, sightings)
        if self.person not in tracks:
            candidates = [track for track in tracks if self._could_be_person(track, time)]
            if not candidates:
                self.frames_with_strangers += bool(tracks)
                return None
            if self.person in self._tracker.tracks:
                self._tracker.tracks.remove(self.person)
            self.person = min(candidates, key=lambda track: _least_difference(self._person_colours, track.colours))
        self._learn([track for track in tracks if track is not self.person])
        return tracks.index(self.person)

    def _learn(self, others: Sequence[Track]) -> None:
        """Remember the looks of the person, and of those in view with them now."""
        _remember(self._person_colours, self.person.colours)
        for track in others:
            if distance(self.person.last, track.last) > _MIN_REACH:
                track.is_someone_else = True
                self.others_seen = True
                _remember(self._other_colours, track.colours)

    def _could_be_person(self, track: Track, time: float) -> bool:
        if track.is_someone_else:
            return False
        # With nobody else about, a sudden change of place is a cut in the video.
        reach = _MIN_REACH + _TOP_SPEED * (time - self.person.time)
        if self.others_seen and self.person.distance_to(track.last, time) > reach:
            track.is_someone_else = True
            return False
        difference = _least_difference(self._person_colours, track.colours)
        return difference <= min(ALIKE, _least_difference(self._other_colours, track.colours))


def follow_main_person(frames: Sequence[Sequence[Sighting]], rate: float) -> list[int | None]:
    """Follow whoever is most in view: large, whole and for long.

    Args:
        frames: Each frame's sightings.
        rate: Frames a second.

    Returns:
        For each frame, which of its sightings is that person, or None while they are away.
    """
    tracker = Tracker()
    # For each track, the index of its sighting by frame.
    appearances: dict[object, dict[int, int]] = defaultdict(dict)
    for frame, sightings in enumerate(frames):
        if all(sighting.identity is not None for sighting in sightings):
            owners: list[object] = [sighting.identity for sighting in sightings]
        else:
            owners = list(tracker.update(frame / rate, sightings))
        for index, owner in enumerate(owners):
            appearances[owner][frame] = index

    def prominence(frame: int, index: int) -> float:
        return frames[frame][index].size * frames[frame][index].share_seen

    def area_in_view(track: dict[int, int]) -> float:
        return sum(prominence(frame, index) ** 2 for frame, index in track.items())

    chosen: list[int | None] = [None] * len(frames)
    if not appearances:
        return chosen
    tracks = sorted(appearances.values(), key=area_in_view, reverse=True)
    least_prominence = np.median([prominence(*seen) for seen in tracks[0].items()]) / _MAX_SIZE_RATIO
    # The frames in which the person is clearly seen. Elsewhere their track may have strayed onto a scrap.
    settled: set[int] = set()
    for track in tracks:
        clear = {frame for frame, index in track.items() if prominence(frame, index) >= least_prominence}
        shared = len(track.keys() & settled)
        if clear and shared <= min(_MAX_SHARED_SECONDS * rate, _MAX_SHARED_SHARE * len(track)):
            for frame, index in track.items():
                if chosen[frame] is None or (frame in clear and frame not in settled):
                    chosen[frame] = index
            settled |= clear
    return chosen


def distance(first: Sighting, second: Sighting, shift: np.ndarray | float = 0) -> float:
    """The mean distance between two sightings' joints, in body sizes, after moving the first by `shift` pixels."""
    offsets = _offsets(first, second) - shift
    return float(np.hypot(*offsets.T).mean()) / max(first.size, second.size)


def colour_difference(first: np.ndarray | None, second: np.ndarray | None) -> float:
    """The root mean square distance between the colours of the body parts that both show; 0 if there are none."""
    if first is None or second is None:
        return 0.0
    squares = np.square(first - second).sum(axis=1)
    squares = squares[~np.isnan(squares)]
    return math.sqrt(squares.mean()) if len(squares) else 0.0


def _offsets(first: Sighting, second: Sighting) -> np.ndarray:
    """(n, 2): between the joints that both have, or else between their middles."""
    offsets = second.points - first.points
    offsets = offsets[~np.isnan(offsets[:, 0])]
    if len(offsets):
        return offsets
    return np.nanmean(second.points, axis=0, keepdims=True) - np.nanmean(first.points, axis=0)


def _least_difference(remembered: Iterable[np.ndarray], colours: np.ndarray | None) -> float:
    return min((colour_difference(earlier, colours) for earlier in remembered), default=math.inf)


def _remember(remembered: deque[np.ndarray], colours: np.ndarray | None) -> None:
    """Keep colours that show most of a body, and differ from those kept already."""
    if colours is None or (remembered and np.isnan(colours).mean() > 0.5):
        return
    if all(colour_difference(earlier, colours) > _USUAL_COLOUR_CHANGE / 2 for earlier in reversed(remembered)):
        remembered.append(colours)
