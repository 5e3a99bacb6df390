"""Keeping a figure's text whole, inside the page and apart."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# In inches: the least side of a plot that can still be read, and how far two texts' boxes may touch.
_LEAST_SIDE = 0.35
_SLACK = 0.004
_MOST_LEGEND_COLUMNS = 8
_NAME_CHARACTERS = 44
_PAGE_CHARACTERS = 105
_LINE_CM = 0.36


def wrapped(name: str, characters: int = 34) -> str:
    """All of a name, on as few lines as it needs, of about equal length."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    lines = textwrap.wrap(name, characters)
    even = textwrap.wrap(name, min(characters, len(name) // max(1, len(lines)) + 6))
    return "\n".join(even if len(even) == len(lines) else lines)


def name_rows(axes: "Axes", names: Sequence[str], kind: str) -> None:
    """Row 0 is at the top."""
    axes.set_yticks(range(len(names)), [wrapped(name, _NAME_CHARACTERS) for name in names])
    axes.set(ylim=(max(1, len(names)) - 0.5, -0.5), ylabel=kind)
    axes.tick_params(axis="y", length=0)


def rows_height(names: Sequence[str]) -> float:
    """The centimetres that `name_rows` needs."""
    lines = max((wrapped(name, _NAME_CHARACTERS).count("\n") + 1 for name in names), default=1)
    return len(names) * (lines + 0.4) * _LINE_CM


def legend_height(names: Sequence[str]) -> float:
    """About the centimetres that `add_legend` needs on a page of the usual width."""
    longest = max(map(len, names), default=0)
    columns = _PAGE_CHARACTERS // (min(longest, _NAME_CHARACTERS) + 6)
    return -(-len(names) // columns) * (1 + longest // _NAME_CHARACTERS) * _LINE_CM


def add_legend(figure: "Figure", marks: Mapping[str, Any]) -> None:
    """Above the plots, in as many columns as fit. A mark is a colour, or the keywords of a line."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    handles = [Patch(color=mark) if isinstance(mark, str) else Line2D([], [], **mark) for mark in marks.values()]
    length = 1.0 if all(isinstance(mark, str) for mark in marks.values()) else 2.4
    for columns in range(min(len(marks), _MOST_LEGEND_COLUMNS), 0, -1):
        # The names are set afterwards, as matplotlib passes over any that starts with an underscore.
        legend = figure.legend(handles, "x" * len(marks), loc="outside upper left", ncols=columns, handlelength=length)
        for text, name in zip(legend.get_texts(), marks, strict=True):
            text.set_text(wrapped(name, _NAME_CHARACTERS))
        if columns == 1 or legend.get_window_extent().x1 < figure.bbox.width:
            return
        legend.remove()


def add_caption(figure: "Figure", caption: str) -> float:
    """Along the bottom. Returns the share of the page's height that it takes."""
    caption = wrapped(caption, len(caption))
    margin = 0.04 * figure.dpi
    room = figure.bbox.width - 2 * margin
    text = figure.text(margin / figure.bbox.width, margin / figure.bbox.height, caption)
    text.set(verticalalignment="bottom", fontsize="small", in_layout=False)
    characters = len(caption)
    while (width := text.get_window_extent().width) > room and characters > 1:
        characters = max(1, min(characters - 1, int(characters * room / width)))
        text.set_text(textwrap.fill(caption, characters, break_on_hyphens=False))
    return (text.get_window_extent().y1 + margin) / figure.bbox.height


def is_crowded(figure: "Figure") -> bool:
    """Whether, once it is laid out, any text leaves the page or lies on another, or leaves a plot no room."""
    plots = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    if any(min(axes.bbox.size) < _LEAST_SIDE * figure.dpi for axes in plots):
        return True
    boxes = _text_boxes(figure)
    low, high = boxes[:, :2] + _SLACK * figure.dpi, boxes[:, 2:] - _SLACK * figure.dpi
    if (low < 0).any() or (high > figure.bbox.size).any():
        return True
    meeting = ((low[:, None] < high) & (low < high[:, None])).all(axis=2)
    return bool(np.triu(meeting, 1).any())


def _text_boxes(figure: "Figure") -> np.ndarray:
    from matplotlib.text import Text

    undrawn: set[Any] = set()
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            for tick in (*axis.get_major_ticks(), *axis.get_minor_ticks()):
                if not (axes.axison and low - 1e-9 <= tick.get_loc() <= high + 1e-9):
                    undrawn |= {tick.label1, tick.label2}
    texts = [text for text in set(figure.findobj(Text)) - undrawn if text.get_visible() and text.get_text().strip()]
    return np.array([text.get_window_extent().extents for text in texts]).reshape(-1, 4)
