"""MediaPipe's image landmarks, whose three axes each have a unit of their own."""

import numpy as np

from poseda.data.known_skeletons import MEDIAPIPE

# Typical adult lengths in metres, between MediaPipe's landmarks.
_LENGTHS = {
    (11, 12): 0.33,
    (23, 24): 0.21,
    **dict.fromkeys([(11, 23), (12, 24)], 0.50),
    **dict.fromkeys([(11, 13), (12, 14)], 0.26),
    **dict.fromkeys([(13, 15), (14, 16)], 0.24),
    **dict.fromkeys([(23, 25), (24, 26), (25, 27), (26, 28)], 0.39),
}
NOTE = "landmarks are in image units, and were rescaled to human proportions (world landmarks are more accurate)"


def in_image_units(positions: np.ndarray) -> bool:
    """World landmarks are centred on the hips; image landmarks put them between 0 and 1."""
    hips = np.nanmedian(positions[:, MEDIAPIPE.joints_of("left_hip", "right_hip")].mean(axis=1), axis=0)
    return bool(0.02 < hips[0] < 1.2 and 0.02 < hips[1] < 1.5 and abs(hips[2]) < 0.02)


def to_metres(positions: np.ndarray) -> np.ndarray:
    """Scale each axis so that the bones come nearest to an adult's."""
    first, second = np.array(list(_LENGTHS)).T
    sample = positions[:: len(positions) // 200 + 1]
    squares = np.square((sample[:, first] - sample[:, second]) / np.array(list(_LENGTHS.values()))[:, None])
    squares = squares[np.isfinite(squares).all(axis=2) & squares.any(axis=2)]
    # Relative to height: the video's aspect ratio for x, and less for z, which MediaPipe exaggerates.
    shapes = np.array(
        [(wide, 1, wide * deep) for wide in (9 / 16, 3 / 4, 1, 4 / 3, 16 / 9) for deep in (0.25, 0.4, 0.6, 1)]
    )
    errors = np.log(squares @ np.square(shapes).T) / 2
    best = errors.var(axis=0).argmin()
    return positions * shapes[best] / np.exp(errors[:, best].mean())
