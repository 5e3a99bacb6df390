"""Which joint is which: check what names claim against the body, and find names for joints that have none."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from statistics import mode

import numpy as np
from msgspec.structs import replace

from poseda.core.frames import spread
from poseda.core.joint_names import Place
from poseda.core.poses import Space
from poseda.core.presets import KNOWN_SKELETONS, preset
from poseda.core.reading import Reading, alike, names_given
from poseda.core.roles import LIMB_ROLES, SIDES, Anatomy, Landmark, find_anatomy, keys_of, landmark_options
from poseda.core.skeleton import Skeleton, infer_skeleton, numbered_names
from poseda.core.text import counted
from poseda.prepare.capture import FileCapture

# An adult's, in metres.
LIMB_METRES = {
    ("shoulder", "elbow"): 0.28,
    ("elbow", "wrist"): 0.25,
    ("hip", "knee"): 0.43,
    ("knee", "ankle"): 0.41,
    ("shoulder", "hip"): 0.50,
}
_WIDTH_METRES = {"shoulder": 0.34, "hip": 0.2}
# Each limb's parts, and the usual length of its upper bone over its lower.
_LIMBS = {("shoulder", "elbow", "wrist"): 1.15, ("hip", "knee", "ankle"): 1.05}
# As factors either way: beyond the first another name is tried, and beyond the second the name is wrong.
_UNUSUAL = 1.45
_IMPOSSIBLE = 1.9
_ON_THE_SKIN = (Place.ACROMION, Place.WAIST, Place.OUTER)
# Trackers disagree about widths more than about lengths.
_WIDTH_WEIGHT = 0.4
_LONGEST_MINOR_BONE_METRES = 0.4
_CLEAR_MISFIT = 0.3
_POSSIBLE_MISFIT = 0.4
_CLEAR_MARGIN = 1.5
# In a picture, the bones' mean length over the mean distance between any two joints: about 1 for the wrong order.
_CLEAR_BONE_SHARE = 0.6
_MOST_FILES = 60
_POSES_PER_FILE = 40


def name_joints(files: Sequence[FileCapture], like: Sequence[Reading]) -> list[str]:
    """Complete each file's settings from the model's readings `like` and from the presets. Returns notes on guesses."""
    groups: dict[tuple[object, ...], list[FileCapture]] = defaultdict(list)
    for file in files:
        groups[file.suffix, file.capture.names, file.capture.space, file.settings.joints, _is_named(file)].append(file)
    notes = []
    for group in groups.values():
        first = group[0]
        remembered = tuple(reading for reading in like if _is_like(first, reading))
        if remembered and not _is_named(first):
            remembered = _recall_names(group, remembered)
        if not (remembered or first.capture.joints or _is_named(first)):
            notes += _guess_preset(group)
        for file in group:
            file.like = remembered
            if remembered and not (file.settings.rate or file.capture.rate):
                file.settings = replace(file.settings, rate=mode([reading.rate for reading in remembered]))
    return notes


def _is_named(file: FileCapture) -> bool:
    """Whether its settings say what its joints are."""
    return bool(file.settings.joints) or not set(file.settings.roles.values()).isdisjoint(file.capture.names)


def _is_like(file: FileCapture, reading: Reading) -> bool:
    if file.capture.space != reading.space or (file.suffix and reading.suffix and file.suffix != reading.suffix):
        return False
    if file.suffix and file.capture.names == reading.joints:
        return True
    given = names_given(file.settings.joints, file.capture.names)
    return alike(given, reading.joints) or alike(given, names_given(reading.named, reading.joints))


def _recall_names(group: Sequence[FileCapture], like: tuple[Reading, ...]) -> tuple[Reading, ...]:
    """Name the joints as the model's files were. Unnamed arrays whose bones do not fit are not alike after all."""
    capture = group[0].capture
    named, roles = mode([(past.named if past.joints == capture.names else None, past.roles) for past in like])
    is_unnamed = capture.names == numbered_names(len(capture.names))
    if (named or roles) and is_unnamed and capture.space == Space.METRES and len(poses := _complete(_sample(group))):
        names = names_given(named, capture.names)
        anatomy, _ = checked_anatomy(names, poses, dict(roles))
        skeleton = preset(named, len(names)) if isinstance(named, str) else infer_skeleton(names, poses, anatomy)
        if not misfit(poses, skeleton) < _POSSIBLE_MISFIT:
            return ()
    for file in group:
        file.settings = replace(file.settings, joints=named, roles=file.settings.roles or dict(roles))
    return like


def _guess_preset(group: Sequence[FileCapture]) -> list[str]:
    poses = _sample(group)
    if group[0].capture.space == Space.PIXELS:
        name, is_clear = _preset_in_picture(poses), True
    else:
        name, is_clear = fitting_preset(_complete(poses))
    for file in group:
        if file.kept:
            file.guessed_preset = file.kept.preset
        elif is_clear:
            file.guessed_preset = name
        file.settings = replace(file.settings, joints=file.guessed_preset)
    used = Counter(file.guessed_preset for file in group)
    notes = []
    for chosen, count in used.items():
        files = f"{counted(count, group[0].suffix + ' file')} with {poses.shape[1]} unnamed joints"
        if chosen:
            notes.append(f"The bones of {files} fit the preset {chosen}, so its names are used.")
        elif name:
            notes.append(
                f"The bones of {files} could be those of the preset {name}: if so, choose it in the import settings."
            )
    return notes


def _sample(group: Sequence[FileCapture]) -> np.ndarray:
    arrays = [group[index].positions for index in spread(len(group), _MOST_FILES)]
    return np.concatenate([array[spread(len(array), _POSES_PER_FILE)] for array in arrays]).astype(float)


def _complete(poses: np.ndarray) -> np.ndarray:
    # One joint at zero is the root of a centred body; more are lost.
    return poses[(np.abs(poses) < 1e9).all(axis=(1, 2)) & ((poses == 0).all(axis=2).sum(axis=1) <= 1)]


def _presets_of(joints: int) -> dict[str, Skeleton]:
    skeletons = {name: preset(name, joints) for name in KNOWN_SKELETONS}
    return {name: skeleton for name, skeleton in skeletons.items() if len(skeleton) == joints}


def fitting_preset(poses: np.ndarray) -> tuple[str | None, bool]:
    """The preset that complete 3D poses fit best, if any could be theirs, and whether the fit is clear."""
    if not len(poses):
        return None, False
    ranked = sorted((misfit(poses, skeleton), name) for name, skeleton in _presets_of(poses.shape[1]).items())
    if not ranked:
        return None, False
    (best, name), *others = ranked
    if not best < _POSSIBLE_MISFIT:
        return None, False
    return name, best < _CLEAR_MISFIT and all(other > _CLEAR_MARGIN * best for other, _ in others)


def _preset_in_picture(poses: np.ndarray) -> str | None:
    """A picture keeps no proportions and often lacks the legs, but linked joints are still near each other."""
    poses = np.where((np.abs(poses) < 1e9).all(axis=2, keepdims=True) & poses.any(axis=2, keepdims=True), poses, np.nan)

    def mean_length(bones: Sequence[Sequence[int]]) -> float:
        lengths = _lengths(poses, bones)
        return float(np.nansum(lengths) / np.isfinite(lengths).sum()) if np.isfinite(lengths).any() else np.inf

    lengths = {name: mean_length(skeleton.bones) for name, skeleton in _presets_of(poses.shape[1]).items()}
    if not lengths:
        return None
    name = min(lengths, key=lengths.__getitem__)
    return name if lengths[name] < _CLEAR_BONE_SHARE * mean_length([*combinations(range(poses.shape[1]), 2)]) else None


def misfit(poses: np.ndarray, skeleton: Skeleton) -> float:
    """How far complete 3D poses are from a human with these joints: about 0.15 if right, and over 0.4 if not."""
    bones = {
        tuple(skeleton.joints_of(f"{side}_{first}", f"{side}_{second}")): (metres, 1.0)
        for side in SIDES
        for (first, second), metres in LIMB_METRES.items()
    }
    for part, metres in _WIDTH_METRES.items():
        bones[tuple(skeleton.joints_of(f"left_{part}", f"right_{part}"))] = metres, _WIDTH_WEIGHT
    bones.pop((), None)
    if not bones:
        return 0.0
    expected, weights = np.array(list(bones.values())).T
    logs = np.log(_lengths(poses, list(bones)) / expected + 1e-9)
    typical = np.median(logs, axis=0)
    scale = np.median(typical)
    proportions = np.sqrt(np.mean(np.square((typical - scale) * weights)))
    stretch = np.mean(np.abs(logs - typical))
    asymmetry = 0.0
    if skeleton.joints_of(*LIMB_ROLES):
        left, right = typical[: 2 * len(LIMB_METRES)].reshape(2, -1)
        asymmetry = np.abs(left - right).mean() / 2 + _twisted_share(poses, skeleton)
    limbs = {joint for bone in bones for joint in bone}
    minor = [bone for bone in skeleton.bones if not limbs.issuperset(bone) and bone[1] != skeleton.roles.get("neck")]
    excess = 0.0
    if minor:
        longest = np.median(_lengths(poses, minor), axis=0).max() / np.exp(scale)
        excess = max(0.0, longest / _LONGEST_MINOR_BONE_METRES - 1)
    return float(proportions + stretch + asymmetry + excess)


def _twisted_share(poses: np.ndarray, skeleton: Skeleton) -> float:
    """Some orders swap the left and right legs but not the arms."""
    joints = poses[:, skeleton.joints_of("left_hip", "left_shoulder", "right_hip", "right_shoulder")]
    hips, shoulders = (joints[:, :2] - joints[:, 2:]).transpose(1, 0, 2)
    return float(np.mean((hips * shoulders).sum(axis=1) < 0))


def _lengths(poses: np.ndarray, bones: Sequence[Sequence[int]]) -> np.ndarray:
    first, second = np.array(bones).T
    return np.linalg.norm(poses[:, first] - poses[:, second], axis=-1)


def checked_anatomy(names: tuple[str, ...], poses: np.ndarray, chosen: Mapping[str, str]) -> tuple[Anatomy, list[str]]:
    """The anatomy, and notes on names that do not fit the poses. `chosen` maps roles to names, and is never doubted."""
    given = {role: names.index(name) for role, name in chosen.items() if name in names}
    named = landmark_options(keys_of(names))
    options = {
        role: [option for option in found if option.joints[0] not in given.values()] for role, found in named.items()
    }
    for side in SIDES:
        options[f"{side}_shoulder"] = [
            option for option in options.get(f"{side}_shoulder", []) if not _is_on_the_shank(poses, option, named, side)
        ]
    for role, joint in given.items():
        # A known marker still leads to its joint's centre.
        known = [option for option in named.get(role, []) if option.joints[0] == joint and option.place != Place.BONE]
        options[role] = known[:1] or [Landmark(role, (joint,))]
    landmarks = {role: found[0] for role, found in options.items() if found}
    notes = []
    for side, (parts, usual_ratio) in product(SIDES, _LIMBS.items()):
        roles = [f"{side}_{part}" for part in parts]
        top, middle, _ = roles
        if top not in landmarks or middle not in landmarks:
            continue
        misfits = [_top_misfit(poses, option, landmarks, side, parts, usual_ratio) for option in options[top]]
        best = int(np.argmin(misfits)) if misfits[0] > _UNUSUAL > min(misfits) else 0
        landmarks[top] = options[top][best]
        if misfits[best] > (_UNUSUAL if _may_be_mid_limb(landmarks[top], landmarks) else _IMPOSSIBLE):
            present = {part: landmarks[role] for part, role in zip(parts, roles, strict=True) if role in landmarks}
            listed = ", ".join(names[landmark.joints[0]] for landmark in present.values())
            notes.append(f"{listed} are not spaced like a {', '.join(present)}: check them in the import settings")
            for landmark in present.values():
                if landmark.place == Place.BONE:
                    del landmarks[landmark.role]
    return find_anatomy(names, landmarks), notes


def _is_on_the_shank(poses: np.ndarray, shoulder: Landmark, named: Mapping[str, list[Landmark]], side: str) -> bool:
    """LSH is the shoulder to one lab and the shank to another."""
    knees, ankles = named.get(f"{side}_knee"), named.get(f"{side}_ankle")
    if not knees or not ankles:
        return False
    return _length(poses, shoulder, ankles[0]) < _length(poses, knees[0], ankles[0])


def _may_be_mid_limb(landmark: Landmark, landmarks: Mapping[str, Landmark]) -> bool:
    """Among markers on the skin, a bone's name usually means the middle of the bone."""
    return landmark.place == Place.BONE and any(other.place in _ON_THE_SKIN for other in landmarks.values())


def _top_misfit(
    poses: np.ndarray,
    top: Landmark,
    landmarks: Mapping[str, Landmark],
    side: str,
    parts: tuple[str, str, str],
    usual_ratio: float,
) -> float:
    """By what factor a shoulder or hip is out of proportion: to its limb or, where that cannot tell, to the body."""
    middle, end = landmarks[f"{side}_{parts[1]}"], landmarks.get(f"{side}_{parts[2]}")
    factors = []
    if end:
        factors.append(_factor(_length(poses, top, middle), usual_ratio * _length(poses, middle, end)))
    if top.place == Place.BONE and (not end or _may_be_mid_limb(top, landmarks)):
        scale = _body_scale(poses, landmarks)
        for (first, second), metres in LIMB_METRES.items():
            if first == parts[0] and (other := landmarks.get(f"{side}_{second}")):
                factors.append(_factor(_length(poses, top, other), scale * metres))
    return max((factor for factor in factors if np.isfinite(factor)), default=1.0)


def _body_scale(poses: np.ndarray, landmarks: Mapping[str, Landmark]) -> float:
    """The file's units in an adult's metre, from the bones whose names are beyond doubt; NaN without any."""
    scales = []
    for side, ((first, second), metres) in product(SIDES, LIMB_METRES.items()):
        one, other = landmarks.get(f"{side}_{first}"), landmarks.get(f"{side}_{second}")
        if one and other and Place.BONE not in (one.place, other.place):
            scales.append(_length(poses, one, other) / metres)
    return _median(np.array(scales))


def _length(poses: np.ndarray, first: Landmark, second: Landmark) -> float:
    line = poses[:, list(first.joints)].mean(axis=1) - poses[:, list(second.joints)].mean(axis=1)
    return _median(np.linalg.norm(line, axis=1))


def _median(values: np.ndarray) -> float:
    """Of the finite values; NaN without any."""
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else np.nan


def _factor(length: float, expected: float) -> float:
    return float(np.exp(abs(np.log((length + 1e-9) / (expected + 1e-9)))))
