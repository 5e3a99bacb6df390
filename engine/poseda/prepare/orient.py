"""Bring motion to metres, Z up and right-handed axes, asking the body where the file is silent."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from poseda.core.reading import Reading, axes_matrix, nearest_axis
from poseda.core.roles import LIMB_ROLES
from poseda.io.motion.settings import METRES_PER_UNIT, TypeSettings
from poseda.prepare.level import find_tilts
from poseda.prepare.posture import SHOULDER_HEIGHT_METRES, Posture, shoulder_heights
from poseda.prepare.repair import Repaired, own_names
from poseda.prepare.upright import choose_up

# Shoulder heights in metres that could be a person's, and that a header's units must give to be believed.
_HUMAN, _CONCEIVABLE = (0.5, 2.8), (0.2, 7.0)
# In metres of `Posture.forwardness`: enough to mirror a file, and to overrule what a model remembers.
_BACKWARDS, _CLEARLY = 0.04, 0.2


def likely_scale(motion: Repaired, settings: TypeSettings, like: Sequence[Reading]) -> float | None:
    """Metres per unit: as set, stated or remembered, or what makes the body human. None if no unit does."""
    if settings.units:
        return METRES_PER_UNIT[settings.units]
    size = _size([motion])
    if stated := METRES_PER_UNIT.get(motion.capture.units or ""):
        is_whole_body = bool(motion.skeleton.joints_of(*LIMB_ROLES))
        if not is_whole_body or _CONCEIVABLE[0] < size * stated < _CONCEIVABLE[1]:
            return stated
    remembered = [scale for scale, _ in Counter(reading.metres_per_unit for reading in like).most_common()]
    scales = [*remembered, *(METRES_PER_UNIT[name] for name in ("m", "cm", "mm"))]
    return next((scale for scale in scales if _HUMAN[0] < size * scale < _HUMAN[1]), None)


def _size(group: Sequence[Repaired]) -> float:
    heights = np.concatenate([shoulder_heights(motion) for motion in group[:: max(1, len(group) // 200)]])
    return float(np.quantile(heights, 0.9)) or 1.0


def orient(
    group: Sequence[Repaired],
    paths: Sequence[Path],
    scale: float | None,
    settings: TypeSettings,
    like: Sequence[Reading],
) -> list[Reading]:
    """How to read each file of one type, system and unit. The readings say nothing yet of how joints were named."""
    scale = scale or SHOULDER_HEIGHT_METRES / _size(group)
    if not any(reading.lying or reading.metres_per_unit == scale for reading in like):
        # Other units mean another system, whose bodies can speak for themselves if nobody lies down.
        like = ()
    postures = [Posture(motion, scale) for motion in group]
    stated_up = group[0].capture.up
    ups = [settings.up] * len(group) if settings.up else choose_up(postures, paths, stated_up, like)
    mirrored = dict.fromkeys(ups, bool(settings.mirrored))
    guessed = [] if settings.up or stated_up else ["up"]
    # Formats that fix their axes also fix their handedness.
    if settings.mirrored is None and stated_up is None:
        guessed.append("mirrored")
        for up in mirrored:
            own = [posture for posture, its_up in zip(postures, ups, strict=True) if its_up == up]
            mirrored[up] = _is_mirrored(own, [reading for reading in like if reading.up == up])
    longest_axis = nearest_axis(np.mean([posture.extent for posture in postures], axis=0))
    readings = [
        Reading(
            path.suffix.lower(),
            own_names(motion.capture),
            scale,
            up,
            mirrored[up],
            motion.rate,
            floor=round(posture.floor(up), 1) + 0.0,
            lying=not posture.is_upright(up),
            guessed=tuple(guessed),
            longest_axis=longest_axis,
            at_zero=motion.at_zero,
        )
        for path, motion, posture, up in zip(paths, group, postures, ups, strict=True)
    ]
    if not settings.level:
        return readings
    axes = {up: axes_matrix(up, mirrored[up]) for up in mirrored}
    tilts = find_tilts(postures, [axes[up] for up in ups], [reading for reading in like if reading.up in axes])
    return [replace(reading, tilt=tilt) for reading, tilt in zip(readings, tilts, strict=True)]


def _is_mirrored(postures: Sequence[Posture], like: Sequence[Reading]) -> bool:
    """In left-handed axes, knees and feet point against the forward that left and up imply."""
    measured = np.concatenate([posture.forwardness() for posture in postures[:: max(1, len(postures) // 200)]])
    forwardness = float(np.median(measured)) if len(measured) else 0.0
    enough = _BACKWARDS if any(posture.walks for posture in postures) else _CLEARLY
    if like and abs(forwardness) < enough:
        return Counter(reading.mirrored for reading in like).most_common(1)[0][0]
    return forwardness < -_BACKWARDS


def describe(reading: Reading) -> str:
    units = next((name for name, size in METRES_PER_UNIT.items() if size == reading.metres_per_unit), None)
    words = [units or "scaled to an adult", f"{reading.up.upper()} up"]
    if reading.mirrored:
        words.append("mirrored")
    return ", ".join(words)
