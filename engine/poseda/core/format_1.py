"""What joint names mean to a format-1 checkpoint, which stores names and no anatomy. The tables are fixed."""

from collections.abc import Sequence

from poseda.core.roles import OTHER_SIDE, SIDES, Anatomy, Key, Landmark, words_of

_SIDE_WORDS = {"l": "left", "left": "left", "r": "right", "right": "right"}
_LIMB_NAMES = {
    "shoulder": ("upperarm", "uparm", "arm", "shoulder", "shldr", "humerus"),
    "elbow": ("elbow", "forearm", "lowerarm", "lowarm", "radius"),
    "wrist": ("wrist", "hand"),
    "hip": ("upleg", "upperleg", "thigh", "femur", "hip", "hjc"),
    "knee": ("knee", "lowerleg", "lowleg", "shin", "calf", "tibia", "leg"),
    "ankle": ("ankle", "foot"),
}
_TRUNK_NAMES = {
    "pelvis": ("hips", "pelvis", "midhip", "hipcenter", "spinebase", "hip"),
    "spine": ("spine1", "spinemid", "spine"),
    "neck": ("neck", "shouldercenter", "spineshoulder", "thorax"),
    "head": ("head", "nose"),
}


def format_1_anatomy(names: Sequence[str]) -> Anatomy:
    keys = [_key(name) for name in names]
    wanted = [(role, "", parts) for role, parts in _TRUNK_NAMES.items()]
    wanted += [(f"{side}_{role}", side, parts) for side in SIDES for role, parts in _LIMB_NAMES.items()]
    landmarks = []
    for role, side, parts in wanted:
        if found := [keys.index((side, part)) for part in parts if (side, part) in keys]:
            landmarks.append(Landmark(role, (found[0],)))
    sides, mirror = tuple(side for side, _ in keys), None
    if any(sides) and all((OTHER_SIDE[side], part) in keys for side, part in keys if side):
        mirror = tuple(
            keys.index((OTHER_SIDE[side], part)) if side else joint for joint, (side, part) in enumerate(keys)
        )
    return Anatomy(tuple(landmarks), sides, mirror)


def _key(name: str) -> Key:
    words = words_of(name)
    for index, word in enumerate(words):
        if word in _SIDE_WORDS:
            return _SIDE_WORDS[word], "".join(words[:index] + words[index + 1 :])
    joined = "".join(words)
    for prefix, side in _SIDE_WORDS.items():
        if joined.startswith(prefix) and any(joined[len(prefix) :] in known for known in _LIMB_NAMES.values()):
            return side, joined[len(prefix) :]
    return "", joined
