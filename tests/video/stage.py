"""Synthetic videos of coloured blocks, and an estimator that takes each block for a person."""

import numpy as np
from scipy import ndimage

from poseda.core.presets import MEDIAPIPE
from poseda.io.video.estimator import Body
from tests.video.clips import write_video

RED, BLUE = (230, 30, 30), (30, 30, 230)
WIDTH, HEIGHT = 320, 96
TALL = 1.6  # metres

# Half the width and the height below the hips, in body heights.
_PLACES = {"shoulder": (0.1, -0.3), "elbow": (0.1, -0.15), "wrist": (0.1, 0), "hip": (0.07, 0), "knee": (0.07, 0.22)}
_PLACES |= dict.fromkeys(("ankle", "heel", "foot_index"), (0.07, 0.45))
_PLACES |= dict.fromkeys(("pinky", "index", "thumb"), (0.1, 0.03))
SHAPE = np.array(
    [
        np.multiply(_PLACES.get(name.partition("_")[2], (0, -0.42)), (1 if name.startswith("left") else -1, 1))
        for name in MEDIAPIPE.names
    ],
    np.float32,
)
_DEPTHS = np.linspace(-0.1, 0.05, len(SHAPE), dtype=np.float32)


def scene(*blocks):
    """Each block is (colour, x of its middle, height), and later ones stand in front."""
    picture = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    for colour, x, height in blocks:
        left, right = max(round(x - height / 6), 0), max(round(x + height / 6), 0)
        picture[(HEIGHT - height) // 2 : (HEIGHT + height) // 2, left:right] = colour
    return picture


def walk(path, frames=50, colour=RED, **options):
    """One block that starts at x = 40, and moves two pixels a frame."""
    return write_video(path, (scene((colour, 40 + 2 * frame, 60)) for frame in range(frames)), **options)


class BlockEstimator:
    name = "blocks"
    joint_names = MEDIAPIPE.names

    def __init__(self):
        self.estimates = 0
        self.after_each = lambda: None

    def detect(self, picture, area):
        return [region for region in _regions(picture) if abs(region[0, 0] - area.x) < area.side / 2]

    def estimate(self, picture, region):
        self.estimates += 1
        self.after_each()
        found = min(_regions(picture), key=lambda found: abs(found[0, 0] - region[0, 0]), default=None)
        if found is None or abs(found[0, 0] - region[0, 0]) > (height := 2 * (found[0, 1] - found[1, 1])) / 2:
            return None
        world = np.column_stack([SHAPE * TALL, _DEPTHS])
        return Body(found[0] + SHAPE * height, world, np.ones(len(SHAPE), np.float32), found, 0.9)


def _regions(picture):
    pixels = np.asarray(picture)
    regions = []
    for channel in (0, 2):
        for (columns,) in ndimage.find_objects(ndimage.label(pixels[picture.height // 2, :, channel] > 190)[0]):
            x = (columns.start + columns.stop) / 2
            height = (pixels[:, int(x), channel] > 190).sum()
            if columns.stop - columns.start > height / 4:
                regions.append(np.float32([[x, picture.height / 2], [x, (picture.height - height) / 2]]))
    return regions
