"""What the names of joints say about the body: their sides and their anatomical roles."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from poseda.core.joint_names import LIMB_NAMES, PELVIS_BACK_MIDDLE, PELVIS_BACK_PAIRS, TRUNK_NAMES, Place

SIDES = ("left", "right")
LIMB_ROLES = tuple(f"{side}_{part}" for side in SIDES for part in LIMB_NAMES)
ROLES = (*LIMB_ROLES, *TRUNK_NAMES)
_SIDE_WORDS = {"l": "left", "lt": "left", "left": "left", "r": "right", "rt": "right", "right": "right"}
OTHER_SIDE = {"left": "right", "right": "left"}

_MOST_AFFIX_WORDS = 5
_MOST_AFFIXES = 12
_FEWEST_WITH_A_PREFIX = 4

Words = tuple[str, ...]
# A side ("" for none) and the rest of the name: "Actor:LeftUpLeg" is ("left", "upleg").
Key = tuple[str, str]


class _Recipe(NamedTuple):
    """One way to find a part of a limb. The lower its rank, the better."""

    rank: int
    part: str
    place: Place
    names: list[str]


def _recipes_by_first_name() -> dict[str, list[_Recipe]]:
    recipes: dict[str, list[_Recipe]] = defaultdict(list)
    listed = [(part, place, name) for part, rows in LIMB_NAMES.items() for place, row in rows for name in row.split()]
    for rank, (part, place, recipe) in enumerate(listed):
        names = recipe.split("+")
        recipes[names[0]].append(_Recipe(rank, part, place, names))
    return dict(recipes)


_RECIPES = _recipes_by_first_name()
_LIMB_PARTS = {name for recipes in _RECIPES.values() for recipe in recipes for name in recipe.names}


class Landmark(NamedTuple):
    """The joints whose mean shows where a role is. The first stands for it."""

    role: str
    joints: tuple[int, ...]
    place: Place = Place.CENTRE


@dataclass(frozen=True)
class Anatomy:
    landmarks: tuple[Landmark, ...]
    sides: tuple[str, ...]
    # The permutation that swaps left and right, if every sided joint has a twin.
    mirror: tuple[int, ...] | None
    pelvis_back: tuple[int, ...] = ()


def words_of(name: str) -> Words:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name.split(":")[-1]))


@lru_cache(maxsize=256)
def keys_of(names: tuple[str, ...]) -> tuple[Key, ...]:
    """Without what a file adds to its names, as in "body_", "Anna_" or "_study", if more limbs are found so."""
    words = [words_of(name) for name in names]
    best = _keys(words)
    if _limbs_found(best) == len(LIMB_ROLES):
        return best
    lengths = range(1, _MOST_AFFIX_WORDS + 1)
    starts = Counter(name[:length] for name in words for length in lengths if length < len(name))
    ends = Counter(name[-length:] for name in words for length in lengths if length < len(name))
    prefixes = [start for start, count in starts.most_common(_MOST_AFFIXES) if count >= _FEWEST_WITH_A_PREFIX]
    suffixes = [end for end, count in ends.most_common(_MOST_AFFIXES) if count > len(names) / 2]
    options = [
        _keys([_stripped(name, prefix, suffix) for name in words])
        for prefix in ((), *prefixes)
        for suffix in ((), *suffixes)
    ]
    return max(options, key=_limbs_found)


def bare_names(names: tuple[str, ...]) -> list[str]:
    """One spelling for "Anna_LTHI", "Bob:L_THI" and "left thi", whether or not a file has the right one too."""
    return [side[:1] + part for side, part in keys_of(names)]


def _stripped(name: Words, prefix: Words, suffix: Words) -> Words:
    if name[: len(prefix)] == prefix:
        name = name[len(prefix) :]
    if suffix and name[-len(suffix) :] == suffix:
        name = name[: -len(suffix)]
    return name


def _keys(names: Sequence[Words]) -> tuple[Key, ...]:
    joined = {"".join(words) for words in names}
    return tuple(_key(words, joined) for words in names)


def _key(words: Words, all_names: set[str]) -> Key:
    name = "".join(words)
    for index, word in enumerate(words):
        if word in _SIDE_WORDS:
            rest = "".join(words[:index] + words[index + 1 :])
            is_vertebra = word == "l" and rest.isdecimal() and f"r{rest}" not in all_names
            if not is_vertebra:
                return _SIDE_WORDS[word], rest
    for mark, other in (("left", "right"), ("right", "left"), ("l", "r"), ("r", "l")):
        rest = name.removeprefix(mark)
        if rest != name and (rest in _LIMB_PARTS or other + rest in all_names):
            return _SIDE_WORDS[mark], rest
        rest = name.removesuffix(mark)
        if rest != name and rest + other in all_names:
            return _SIDE_WORDS[mark], rest
    return "", name


def _limbs_found(keys: Sequence[Key]) -> int:
    options = landmark_options(keys)
    return sum(role in options for role in LIMB_ROLES)


def _index(keys: Sequence[Key]) -> dict[Key, int]:
    return {key: joint for joint, key in reversed(list(enumerate(keys)))}


def landmark_options(keys: Sequence[Key]) -> dict[str, list[Landmark]]:
    """For each role that the names can fill, every way to fill it, best first."""
    index = _index(keys)
    options = {
        role: [Landmark(role, (index["", name],)) for name in row.split() if ("", name) in index]
        for role, row in TRUNK_NAMES.items()
    }
    for side in SIDES:
        present = {name for its_side, name in index if its_side == side}
        for _, part, place, names in sorted(recipe for name in present for recipe in _RECIPES.get(name, ())):
            if present.issuperset(names):
                joints = tuple(index[side, name] for name in names)
                options.setdefault(f"{side}_{part}", []).append(Landmark(f"{side}_{part}", joints, place))
    return {role: found for role, found in options.items() if found}


def find_anatomy(names: tuple[str, ...], landmarks: Mapping[str, Landmark] | None = None) -> Anatomy:
    """By the names alone, unless the landmarks are given."""
    keys = list(keys_of(names))
    if landmarks is None:
        landmarks = {role: found[0] for role, found in landmark_options(keys).items()}
    for role, landmark in landmarks.items():
        side, _, part = role.rpartition("_")
        if keys[landmark.joints[0]][0] != side:
            keys[landmark.joints[0]] = side, f"chosen {part}"
    sides = tuple(side for side, _ in keys)
    # Once chosen, a bone's start is a centre like any other.
    placed = [Landmark(*found[:2]) if found.place == Place.BONE else found for found in landmarks.values()]
    return Anatomy(tuple(placed), sides, _mirror(keys, landmarks), _pelvis_back(_index(keys)))


def _mirror(keys: Sequence[Key], landmarks: Mapping[str, Landmark]) -> tuple[int, ...] | None:
    index = _index(keys)
    twins = [index.get((OTHER_SIDE[side], part), -1) if side else joint for joint, (side, part) in enumerate(keys)]
    if not any(side for side, _ in keys) or sorted(twins) != list(range(len(keys))):
        return None
    # Where only some joints have a side, the rest may be limbs that nobody named.
    if any(keys[landmark.joints[0]][1].startswith("chosen ") for landmark in landmarks.values()):
        placed = {landmark.joints[0] for landmark in landmarks.values()}
        if any(not side and joint not in placed for joint, (side, _) in enumerate(keys)):
            return None
    return tuple(twins)


def _pelvis_back(index: Mapping[Key, int]) -> tuple[int, ...]:
    options = [[(side, name) for side in SIDES] for name in PELVIS_BACK_PAIRS.split()]
    options += [[("", name)] for name in PELVIS_BACK_MIDDLE.split()]
    return next((tuple(index[key] for key in keys) for keys in options if all(key in index for key in keys)), ())
