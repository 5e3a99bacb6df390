"""One pose, to scale."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from poseda.core.palette import OTHER_COLOUR, class_colour
from poseda.figures.labels import add_legend
from poseda.figures.page import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIDES = {"left": class_colour(0), "right": class_colour(1)}


def pose_plot(
    pose: np.ndarray, bones: Sequence[tuple[int, int]], sides: Sequence[str], yaw: float, title: str, unit: str = "m"
) -> Plot:
    """`pose` is (joints, 3) in `unit`, with Z above the floor, and is seen from `yaw` radians around the vertical."""
    depth = pose @ (np.cos(yaw), np.sin(yaw), 0)
    across = pose @ (-np.sin(yaw), np.cos(yaw), 0)
    across = across - across.mean()

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for bone in sorted(map(list, bones), key=lambda bone: depth[bone].sum()):
            colour = _SIDES.get(sides[bone[1]], OTHER_COLOUR)
            axes.plot(across[bone], pose[bone, 2], color=colour, linewidth=3, solid_capstyle="round")
        axes.plot(across, pose[:, 2], "k.", markersize=3)
        axes.set(xlabel=f"across the view ({unit})", ylabel=f"height ({unit})")
        axes.set_aspect("equal", "datalim")
        add_legend(figure, _SIDES)

    return Plot(title, draw, 10)
