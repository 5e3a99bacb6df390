"""What poseda needs from a pose estimator."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image


class Area(NamedTuple):
    """A square in a picture: its middle and its side, in pixels."""

    x: float
    y: float
    side: float


@dataclass(frozen=True)
class Body:
    """One person in one picture.

    Attributes:
        pixels: (joints, 2), from the picture's top left corner.
        world: (joints, 3) in metres from the middle of the hips: x to the right, y down, z away from the camera.
        visibility: (joints,), from 0 for a joint that is guessed to 1 for one in plain view.
        region: (2, 2) pixels: the middle of the body, and a point above its head. The estimator looks there next.
        fit: From 0 to 1, how clearly the picture shows the joints where they were put.
    """

    pixels: np.ndarray
    world: np.ndarray
    visibility: np.ndarray
    region: np.ndarray
    fit: float


class Estimator(Protocol):
    """Finds bodies in RGB pictures, and keeps nothing between calls. Each thread makes one for itself."""

    name: str
    joint_names: tuple[str, ...]

    def detect(self, picture: Image.Image, area: Area) -> list[np.ndarray]:
        """The regions, as in `Body.region`, that may hold a person in this part of the picture."""

    def estimate(self, picture: Image.Image, region: np.ndarray) -> Body | None:
        """The person in a region that was detected or comes from an earlier frame, or None if nobody is there."""
