"""Colours for classes, shared by the window and the report."""

import colorsys

# Spread in lightness as well as hue, and visible on both white and near-black.
_DISTINCT = (
    "#2f6fe4 #f58a1f #23a347 #e0303c #9b59e0 #8f5b34 #f48fd0 #8c929b "
    "#e6cf1d #1cc8e0 #9bdc4f #d425a8 #0d7d78 #a9bcff #858a12"
).split(" ")
NO_CLASS = "#b8bcc4"


def class_colour(index: int) -> str:
    if index < 0:
        return NO_CLASS
    if index < len(_DISTINCT):
        return _DISTINCT[index]
    red, green, blue = colorsys.hls_to_rgb(index * 0.618 % 1, (0.35, 0.72)[index % 2], 0.55)
    return f"#{int(255 * red):02x}{int(255 * green):02x}{int(255 * blue):02x}"
