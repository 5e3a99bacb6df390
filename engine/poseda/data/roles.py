"""What a joint's name says about the body: its side and its anatomical role."""

import re
from collections.abc import Sequence

# Best name first. Order matters twice over: rigs call the shoulder "Arm" and the collarbone
# "Shoulder", and call the wrist "Hand" only when they have no "Wrist".
_LIMB_NAMES = {
    "shoulder": ("upperarm", "uparm", "arm", "shoulder", "shldr", "humerus"),
    "elbow": ("elbow", "forearm", "lowerarm", "lowarm", "radius"),
    "wrist": ("wrist", "hand"),
    "hip": ("upleg", "upperleg", "thigh", "femur", "hip", "hjc"),
    "knee": ("knee", "lowerleg", "lowleg", "shin", "calf", "tibia", "leg"),
    "ankle": ("ankle", "foot"),
}
_CENTRE_NAMES = {
    "pelvis": ("hips", "pelvis", "midhip", "hipcenter", "spinebase", "hip"),
    "spine": ("spine1", "spinemid", "spine"),
    "neck": ("neck", "shouldercenter", "spineshoulder", "thorax"),
    "head": ("head", "nose"),
}
LIMB_ROLES = tuple(f"{side}_{part}" for side in ("left", "right") for part in _LIMB_NAMES)
_SIDES = {"l": "left", "left": "left", "r": "right", "right": "right"}


def side_and_part(name: str) -> tuple[str, str]:
    """Split "LeftUpLeg", "UpperLeg_L" or "rig:lfemur" into a side ("" for none) and the rest."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name.split(":")[-1])]
    for index, word in enumerate(words):
        if word in _SIDES:
            return _SIDES[word], "".join(words[:index] + words[index + 1 :])
    joined = "".join(words)
    for prefix, side in _SIDES.items():
        if joined.startswith(prefix) and any(joined[len(prefix) :] in known for known in _LIMB_NAMES.values()):
            return side, joined[len(prefix) :]
    return "", joined


def find_roles(names: Sequence[str]) -> dict[str, int]:
    """Map roles such as "left_knee" or "pelvis" to joint indices; unknown roles are absent."""
    index_of = {side_and_part(name): index for index, name in reversed(list(enumerate(names)))}
    wanted = [(role, "", parts) for role, parts in _CENTRE_NAMES.items()]
    wanted += [(f"{side}_{role}", side, parts) for side in ("left", "right") for role, parts in _LIMB_NAMES.items()]
    roles = {}
    for role, side, parts in wanted:
        found = [index_of[side, part] for part in parts if (side, part) in index_of]
        if found:
            roles[role] = found[0]
    return roles
