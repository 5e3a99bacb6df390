"""Choose the up axis for files of one system, so that floor exercises stay lying and nobody is tipped over."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from poseda.core.reading import Reading, nearest_axis
from poseda.prepare.posture import Posture

# In metres: joints of somebody on the floor are this near to its height.
_ON_FLOOR = 0.15
_MOST, _MANY = 0.6, 0.25
_PERSON = re.compile(r"(p|s|sub|subj|subject|participant|person|patient|actor)[ _-]?\d+")
_WORD = re.compile(rf"(?<![a-z]){_PERSON.pattern}|[^\W_]+")


def choose_up(
    postures: Sequence[Posture], paths: Sequence[Path], stated: str | None, like: Sequence[Reading]
) -> list[str]:
    """One axis for all, or the file's or the remembered one, except where the motion shows another."""
    if like and not stated:
        expected = [_remembered(posture, like) for posture in postures]
    else:
        expected = [stated or _usual(postures)] * len(postures)
    if all(posture.is_upright(up) for posture, up in zip(postures, expected, strict=True)):
        return expected
    proven = [posture.contradicts(up) for posture, up in zip(postures, expected, strict=True)]
    floors = [posture.floor(up) for posture, up in zip(postures, expected, strict=True) if posture.is_upright(up)]
    floors += [reading.floor for reading in like if reading.floor is not None]
    chosen = {index: postures[index].axis for index in np.flatnonzero(proven).tolist()}
    # Somebody who waves while standing looks like somebody lying, so ask the files that belong with theirs.
    for is_person, members in _kindred(paths):
        axis, count = Counter(postures[index].axis for index in members).most_common(1)[0]
        if count < _MOST * len(members):
            continue
        tipped = [index for index in members if not postures[index].is_upright(expected[index])]
        if len(tipped) < count:
            if is_person:
                chosen = {index: expected[index] for index in members} | chosen
            continue
        if any(postures[index].walks and postures[index].axis != axis for index in members):
            continue
        if any(proven[index] for index in tipped):
            chosen = dict.fromkeys(members if is_person else tipped, axis) | chosen
        elif is_person and floors:
            floor = float(np.median(floors))
            standing = [_feet_on_floor(postures[index], expected[index], floor) for index in tipped]
            if np.mean(standing) >= 0.5:
                chosen = dict.fromkeys(members, axis) | chosen
    return [chosen.get(index, up) for index, up in enumerate(expected)]


def _usual(postures: Sequence[Posture]) -> str:
    if walking := Counter(posture.axis for posture in postures if posture.walks):
        return walking.most_common(1)[0][0]
    axis = nearest_axis(np.mean([posture.line for posture in postures], axis=0))
    if not any(posture.is_known for posture in postures):
        return axis if sum(posture.head_votes(axis) for posture in postures) >= 0 else "-" + axis[1]
    # Where many lie, the true floor is the one that the standing and the lying share.
    counts = Counter(posture.axis for posture in postures)
    common = [up for up, count in counts.items() if count >= _MANY * len(postures)] or [axis]
    return max(common, key=lambda up: (_supported(postures, up), up == axis))


def _supported(postures: Sequence[Posture], up: str) -> int:
    """How many would be upright, or lying on the floor of those who are."""
    standing = [posture.floor(up) for posture in postures if posture.is_upright(up)]
    if not standing:
        return 0
    floor = np.median(standing)
    lying = [posture.floor(up) for posture in postures if not posture.is_upright(up)]
    return len(standing) + sum(bool(abs(height - floor) < _ON_FLOOR) for height in lying)


def _remembered(posture: Posture, like: Sequence[Reading]) -> str:
    """Of the axes that a model's own files had, the one that puts this body on their floor."""
    counts = Counter(reading.up for reading in like)
    heights = {up: posture.floor(up) for up in counts}
    on_floor = {
        reading.up
        for reading in like
        if reading.floor is not None and abs(heights[reading.up] - reading.floor) < _ON_FLOOR
    }
    up = max(counts, key=lambda up: (up in on_floor, posture.is_upright(up), counts[up]))
    if posture.is_upright(up) or up in on_floor or any(reading.lying for reading in like):
        return up
    floors = {0.0} | {reading.floor for reading in like if reading.floor is not None}
    return posture.axis if any(_feet_on_floor(posture, up, floor) for floor in floors) else up


def _feet_on_floor(posture: Posture, up: str, floor: float) -> bool:
    """Whether the floor is under the feet, and not under the back. No system has X up."""
    under_feet = abs(posture.floor(posture.axis) - floor) < _ON_FLOOR
    return posture.axis[1] != "x" and under_feet and abs(posture.floor(up) - floor) > _ON_FLOOR


def _kindred(paths: Sequence[Path]) -> list[tuple[bool, list[int]]]:
    """Sets of files that share a folder or a word, and whether each looks like one person's. People come first."""
    by_word: dict[str, list[int]] = defaultdict(list)
    by_folder: dict[Path, list[int]] = defaultdict(list)
    for index, path in enumerate(paths):
        for word in {match.group() for match in _WORD.finditer(path.with_suffix("").as_posix().casefold())}:
            by_word[word].append(index)
        by_folder[path.parent].append(index)
    sets = [(bool(_PERSON.fullmatch(word)), members) for word, members in sorted(by_word.items())]
    for members in by_folder.values():
        stems = [paths[index].stem.casefold() for index in members]
        has_many_actions = len({re.sub(r"[\W\d_]", "", stem) for stem in stems}) > 1
        names_people = any(_PERSON.fullmatch(match.group()) for stem in stems for match in _WORD.finditer(stem))
        sets.append((len(by_folder) > 1 and has_many_actions and not names_people, members))
    return sorted(sets, key=lambda found: (not found[0], len(found[1])))
