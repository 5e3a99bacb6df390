"""Complete the import settings for a capture from what a model remembers, and from the presets that fit its bones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from poseda.core.frames import spread
from poseda.core.presets import preset
from poseda.core.reading import Reading, alike
from poseda.core.skeleton import Skeleton, infer_skeleton, numbered_names
from poseda.core.text import counted
from poseda.io.motion.settings import TypeSettings
from poseda.prepare.capture import Capture
from poseda.prepare.proportions import checked_anatomy, could_be, fitting_preset
from poseda.prepare.repair import own_names

_MOST_FILES, _POSES_PER_FILE = 60, 40


@dataclass(eq=False)
class Source:
    """A capture on its way to being a recording."""

    path: Path
    capture: Capture
    settings: TypeSettings
    like: tuple[Reading, ...] = ()
    joints_guessed: bool = False

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_answered(self) -> bool:
        """Whether its settings say what its joints are."""
        return bool(self.settings.joints) or not set(self.settings.roles.values()).isdisjoint(own_names(self.capture))


def complete(sources: Sequence[Source], like: Sequence[Reading]) -> list[str]:
    """Fill in each source's settings and its like readings, and return notes on the guesses."""
    groups: dict[tuple[object, ...], list[Source]] = defaultdict(list)
    for source in sources:
        groups[source.suffix, own_names(source.capture), source.settings.joints, source.is_answered].append(source)
    notes = []
    for group in groups.values():
        first = group[0]
        remembered = tuple(reading for reading in like if _is_like(first, reading))
        if remembered and not first.is_answered:
            remembered = _recall_names(group, remembered)
        if not (remembered or first.capture.joints or first.is_answered):
            notes += _guess_names(group)
        for source in group:
            source.like = remembered
            if remembered and not (source.settings.rate or source.capture.rate):
                rate = Counter(reading.rate for reading in remembered).most_common(1)[0][0]
                source.settings = replace(source.settings, rate=rate)
    return notes


def _is_like(source: Source, reading: Reading) -> bool:
    if source.suffix and reading.suffix and source.suffix != reading.suffix:
        return False
    own = own_names(source.capture)
    if source.suffix and own == reading.joints:
        return True
    given = names_given(source.settings.joints, own)
    return alike(given, reading.joints) or alike(given, names_given(reading.named, reading.joints))


def names_given(named: str | tuple[str, ...] | None, own: tuple[str, ...]) -> tuple[str, ...]:
    return preset(named, len(own)).names if isinstance(named, str) else named or own


def _recall_names(group: Sequence[Source], like: tuple[Reading, ...]) -> tuple[Reading, ...]:
    """Name the joints as the model's own files were. Unnamed arrays whose bones do not fit are not alike after all."""
    own = own_names(group[0].capture)
    answers = Counter((reading.named if reading.joints == own else None, reading.roles) for reading in like)
    named, roles = answers.most_common(1)[0][0]
    if (named or roles) and own == numbered_names(len(own)) and len(poses := _complete_poses(group)):
        names = names_given(named, own)
        skeleton: Skeleton
        if isinstance(named, str):
            skeleton = preset(named, len(own))
        else:
            skeleton = infer_skeleton(names, poses, checked_anatomy(names, poses, dict(roles))[0])
        if not could_be(poses, skeleton):
            return ()
    for source in group:
        source.settings = replace(source.settings, joints=named, roles=source.settings.roles or dict(roles))
    return like


def _guess_names(group: Sequence[Source]) -> list[str]:
    poses = _complete_poses(group)
    name, is_clear = fitting_preset(poses) if len(poses) else (None, False)
    if name is None:
        return []
    files = f"{counted(len(group), group[0].suffix + ' file')} with {poses.shape[1]} unnamed joints"
    if not is_clear:
        return [f"The bones of {files} could be those of the preset {name}: if so, choose it in the import settings."]
    for source in group:
        source.settings, source.joints_guessed = replace(source.settings, joints=name), True
    return [f"The bones of {files} fit the preset {name}, so its names are used."]


def _complete_poses(group: Sequence[Source]) -> np.ndarray:
    arrays = [group[index].capture.positions for index in spread(len(group), _MOST_FILES)]
    poses = np.concatenate([array[spread(len(array), _POSES_PER_FILE)] for array in arrays]).astype(float)
    # One joint at zero is the root of a centred body; more are lost.
    return poses[(np.abs(poses) < 1e9).all(axis=(1, 2)) & ((poses == 0).all(axis=2).sum(axis=1) <= 1)]
