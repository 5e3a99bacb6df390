"""Recordings less tidy than the public datasets', rebuilt from their takes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from poseda.core.lab import Lab
from poseda.core.recording import FrameSpan, Recording, actions_of, digest_of
from poseda.core.timeline import OTHER
from poseda.io.labels.completeness import with_assumed_review

Rebuild = Callable[[list[Recording], np.random.Generator], list[Recording]]
_SWAY_METRES = 0.004


def _with_motion(take: Recording, positions: np.ndarray, segments: Sequence[FrameSpan]) -> Recording:
    positions = positions.astype(np.float32)
    moved = take.with_poses(positions=positions, gaps=(), states=None).with_segments(segments)
    return replace(moved, digest=digest_of(positions))


def _piece(take: Recording, start: int, frames: int, action: str = "") -> Recording:
    positions = take.positions[start : start + frames]
    return _with_motion(take, positions, [(0, len(positions), action or take.actions[0])])


def _excerpt(take: Recording, seconds: float, random: np.random.Generator) -> Recording:
    frames = min(len(take), int(seconds * take.rate))
    return _piece(take, int(random.integers(len(take) - frames + 1)), frames)


def _following(last: np.ndarray, piece: Recording, blend_seconds: float) -> np.ndarray:
    """The piece's positions, turned and moved to begin at the pose `last`, from which they fade in."""
    hips = list(piece.skeleton.joints_of("left_hip", "right_hip"))

    def heading(pose: np.ndarray) -> float:
        left, right = pose[hips]
        return float(np.arctan2(left[1] - right[1], left[0] - right[0]))

    def place(pose: np.ndarray) -> np.ndarray:
        return pose[hips].mean(axis=0) * [1, 1, 0]

    angle = heading(last) - heading(piece.positions[0])
    turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    positions = (piece.positions - place(piece.positions[0])) @ turn + place(last)
    fading = np.clip(1 - np.arange(len(positions)) / (blend_seconds * piece.rate), 0, 1)
    return positions + fading[:, None, None] * (last - positions[0])


def _shuffled(pieces: Sequence[Recording], random: np.random.Generator, blend_seconds: float) -> Recording:
    parts: list[np.ndarray] = []
    segments = []
    start = 0
    for piece in (pieces[index] for index in random.permutation(len(pieces))):
        parts.append(_following(parts[-1][-1], piece, blend_seconds) if parts and blend_seconds else piece.positions)
        segments.append((start, start + len(piece), piece.actions[0]))
        start += len(piece)
    return _with_motion(pieces[0], np.concatenate(parts), segments)


def _join(takes: list[Recording], random: np.random.Generator, blend_seconds: float) -> Recording:
    pieces = []
    for take in takes:
        start = 0
        while len(take) - start >= 5 * take.rate:
            pieces.append(_piece(take, start, int(random.uniform(5, 20) * take.rate)))
            start += len(pieces[-1])
    return _shuffled(pieces, random, blend_seconds)


def reordered(takes: list[Recording], random: np.random.Generator) -> list[Recording]:
    """Each recording's bouts in a random order, each fading in over 0.3 s, so that no script helps."""
    bouts = [[_piece(take, start, end - start, action) for start, end, action in take.segments] for take in takes]
    return [_shuffled(pieces, random, 0.3) for pieces in bouts]


def with_pauses(takes: list[Recording], random: np.random.Generator) -> list[Recording]:
    """A synthetic pause of 1 to 3 s before each labelled repetition, in which the body only sways a little."""
    paused = []
    for take in takes:
        parts, segments = [], []
        frames = 0
        for start, end, action in take.segments:
            pause = round(random.uniform(1, 3) * take.rate)
            sway = gaussian_filter1d(random.normal(size=(pause, *take.positions.shape[1:])), 0.3 * take.rate, axis=0)
            sway *= _SWAY_METRES / sway.std() * np.sin(np.linspace(0, np.pi, pause))[:, None, None]
            parts += [take.positions[start] + sway, take.positions[start:end]]
            segments.append((frames + pause, frames + pause + end - start, action))
            frames += pause + end - start
        paused.append(with_assumed_review(_with_motion(take, np.concatenate(parts), segments)))
    return paused


def joined(blend_seconds: float) -> Rebuild:
    """Two long recordings, one from each set of takes."""
    return lambda takes, random: [_join(takes[first::2], random, blend_seconds) for first in (0, 1)]


def five_actions(takes: list[Recording], random: np.random.Generator) -> list[Recording]:
    kept = random.choice(actions_of(takes), 5, replace=False)
    return [take for take in takes if take.actions[0] in kept]


def one_dominant(takes: list[Recording], random: np.random.Generator) -> list[Recording]:
    """One action stays whole, and the others are cut to share as much time between them."""
    action = random.choice(actions_of(takes))
    main = [take for take in takes if take.actions[0] == action]
    each = sum(take.seconds for take in main) / (len(takes) - len(main))
    return main + [_excerpt(take, each, random) for take in takes if take not in main]


def uneven(takes: list[Recording], random: np.random.Generator) -> list[Recording]:
    """Each action keeps between a seventh and all of its time, and the takes are then joined smoothly."""
    kept = {action: 7 ** -random.random() for action in actions_of(takes)}
    return joined(1)([_excerpt(take, kept[take.actions[0]] * take.seconds, random) for take in takes], random)


def noisy_pose(take: Recording, metres: float, random: np.random.Generator) -> Recording:
    """One of the take's poses for 30 s, with white noise."""
    pose = take.positions[random.choice(np.flatnonzero(take.tracked))]
    return _with_motion(take, pose + random.normal(0, metres, (round(30 * take.rate), *pose.shape)), [])


def two_minutes(takes: list[Recording], random: np.random.Generator) -> list[Recording]:
    return [_excerpt(take, 120 / len(takes), random) for take in takes]


def hip_centred(takes: list[Recording], random: np.random.Generator) -> list[Recording]:
    """The person never travels, as in MediaPipe's world landmarks."""
    return [_with_motion(take, take.positions - take.positions[:, :1], take.segments) for take in takes]


def rebuilt(lab: Lab, people: Sequence[str], rebuild: Rebuild) -> Lab:
    """With these people's recordings rebuilt, the same way every time."""
    recordings = [recording for recording in lab.recordings if recording.subject not in people]
    for person in people:
        recordings += rebuild(lab.of(person), np.random.default_rng(lab.subjects.index(person)))
    return replace(lab, recordings=tuple(recordings))


def unknown_actions(lab: Lab, target: str, seed: int) -> Lab:
    """Three actions, drawn by target and seed, that only the target does. Their true label becomes `other`."""
    unknown = np.random.default_rng([lab.subjects.index(target), seed]).choice(lab.actions, 3, replace=False)
    known = [take for take in lab.recordings if take.actions[0] not in unknown]
    novel = [take.with_segments([(0, len(take), OTHER)]) for take in lab.of(target) if take.actions[0] in unknown]
    return replace(lab, recordings=(*known, *novel))
