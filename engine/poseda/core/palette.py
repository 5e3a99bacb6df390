"""Colours for classes, shared by the window and the report."""

import colorsys
from collections import Counter
from collections.abc import Collection
from itertools import count

# Spread in lightness as well as hue, and visible on both white and near-black. Greys are kept for no action.
_DISTINCT = (
    "#2f6fe4 #f58a1f #23a347 #e0303c #9b59e0 #8f5b34 #f48fd0 #1cc8e0 "
    "#e6cf1d #0d7d78 #9bdc4f #d425a8 #a9bcff #858a12 #ffbf99"
).split(" ")
NO_CLASS, OTHER_COLOUR = "#b8bcc4", "#7d838e"
SOURCE_COLOUR = "#6f7f99"
TARGET_COLOUR = "#9334d6"
_GOLDEN_TURN = 0.618


def class_colour(index: int) -> str:
    if index < 0:
        return NO_CLASS
    if index < len(_DISTINCT):
        return _DISTINCT[index]
    red, green, blue = colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, (0.35, 0.72)[index % 2], 0.55)
    return f"#{int(255 * red):02x}{int(255 * green):02x}{int(255 * blue):02x}"


def free_colour(beside: Collection[str], elsewhere: Collection[str] = ()) -> str:
    """A colour that none of the actions shown `beside` it has, and that as few as possible have `elsewhere`."""
    if free := [colour for colour in _DISTINCT if colour not in beside]:
        return min(free, key=Counter(elsewhere).__getitem__)
    return next(colour for index in count() if (colour := class_colour(index)) not in beside or index > len(beside))
