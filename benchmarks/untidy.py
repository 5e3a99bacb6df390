"""Targets less tidy than Human3.6M's, rebuilt from its takes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from poseda.core.lab import Lab
from poseda.core.recording import Recording, actions_of, digest_of

Rebuild = Callable[[list[Recording], np.random.Generator], list[Recording]]


def _piece(take: Recording, start: int, frames: int) -> Recording:
    positions = take.positions[start : start + frames]
    return replace(
        take.with_poses(positions=positions).with_segments(((0, len(positions), take.actions[0]),)),
        digest=digest_of(positions),
    )


def _excerpt(take: Recording, seconds: float, random: np.random.Generator) -> Recording:
    frames = min(len(take), int(seconds * take.rate))
    return _piece(take, int(random.integers(len(take) - frames + 1)), frames)


def _heading(pose: np.ndarray) -> float:
    across = pose[6] - pose[1]
    return float(np.arctan2(across[1], across[0]))


def _join(takes: list[Recording], random: np.random.Generator, blend_seconds: float) -> Recording:
    pieces = []
    for take in takes:
        start = 0
        while len(take) - start >= 5 * take.rate:
            pieces.append(_piece(take, start, int(random.uniform(5, 20) * take.rate)))
            start += len(pieces[-1])
    parts: list[np.ndarray] = []
    segments = [(0, 0, "")]
    for index in random.permutation(len(pieces)):
        positions = pieces[index].positions
        if parts and blend_seconds:
            last = parts[-1][-1]
            angle = _heading(last) - _heading(positions[0])
            turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
            positions = (positions - positions[0, 0] * [1, 1, 0]) @ turn + last[0] * [1, 1, 0]
            fading = np.clip(1 - np.arange(len(positions)) / (blend_seconds * takes[0].rate), 0, 1)
            positions = (positions + fading[:, None, None] * (last - positions[0])).astype(np.float32)
        parts.append(positions)
        segments.append((segments[-1].end, segments[-1].end + len(positions), pieces[index].actions[0]))
    joined = np.concatenate(parts)
    return replace(takes[0].with_poses(positions=joined).with_segments(tuple(segments[1:])), digest=digest_of(joined))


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


def two_minutes(takes: list[Recording], random: np.random.Generator) -> list[Recording]:
    return [_excerpt(take, 120 / len(takes), random) for take in takes]


TARGETS: dict[str, Rebuild] = {
    "joined": joined(0),
    "joined-smoothly": joined(1),
    "five-actions": five_actions,
    "one-dominant": one_dominant,
    "two-minutes": two_minutes,
}


def rebuilt(lab: Lab, target: str, kind: str) -> Lab:
    random = np.random.default_rng(lab.subjects.index(target))
    others = [recording for recording in lab.recordings if recording.subject != target]
    return replace(lab, recordings=(*others, *TARGETS[kind](lab.of(target), random)))


def hip_centred(lab: Lab, target: str) -> Lab:
    """The target never travels, as in MediaPipe's world landmarks."""

    def centred(take: Recording) -> Recording:
        positions = take.positions - take.positions[:, :1]
        return replace(take.with_poses(positions=positions), digest=digest_of(positions))

    takes = [centred(take) if take.subject == target else take for take in lab.recordings]
    return replace(lab, recordings=tuple(takes))


def unknown_actions(lab: Lab, target: str, seed: int) -> tuple[Lab, list[str]]:
    """Three actions, drawn by target and seed, that only the target does."""
    unknown = np.random.default_rng([lab.subjects.index(target), seed]).choice(lab.actions, 3, replace=False)
    takes = [take for take in lab.recordings if take.subject == target or take.actions[0] not in unknown]
    return replace(lab, recordings=tuple(takes)), unknown.tolist()
