"""Putting a plot on a page of a chosen size, as PDF, SVG or PNG."""

import base64
import io
import math
import re
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from poseda.errors import PosedaError
from poseda.figures.labels import add_caption, is_crowded
from poseda.io.files import write_bytes
from poseda.io.outputs import check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("pdf", "svg", "png")
UNITS = {"cm": 1 / 2.54, "in": 1.0}  # in inches
USUAL_WIDTH_CM = 16.0
_TEXT_POINTS = (8.0, 7.0, 6.0, 5.0)
_LARGEST_INCHES = 200
_MOST_PIXELS = 100_000_000
_LAYOUT_DPI = 144
_GROWTH = 1.25
_MOST_GROWTHS = 8
# matplotlib brings the first. The others supply the scripts that it lacks, where they are installed.
_FONTS = (
    "DejaVu Sans,Noto Sans CJK JP,Noto Sans CJK SC,Droid Sans Fallback,Microsoft YaHei,Yu Gothic,Malgun Gothic,"
    "Nirmala UI,Leelawadee UI,Arial Unicode MS"
).split(",")
_STYLE = {
    "text.parse_math": False,
    # Without hinting, text measures the same in every format.
    "text.hinting": "no_hinting",
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "poseda",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.titlesize": "medium",
    "axes.formatter.useoffset": False,
    "grid.color": "#e3e6ec",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.3,
    "legend.handletextpad": 0.5,
}
# Without a date, the same figure gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {
    "pdf": {"Creator": "poseda", "CreationDate": None},
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "png": {"Software": "poseda"},
}
# matplotlib's settings are global, and figures are drawn on worker threads.
_DRAWING = threading.RLock()


class Plot(NamedTuple):
    """`draw` fills an empty matplotlib Figure. It may be called again with smaller text, so it sets no font size."""

    title: str
    draw: Callable[["Figure"], None]
    height_cm: float = 9.0  # that suits it at the usual width


@dataclass(frozen=True)
class Page:
    width: float
    height: float
    unit: str = "cm"
    dpi: int = 300  # of a PNG

    def __post_init__(self) -> None:
        if self.unit not in UNITS:
            raise PosedaError(f"A figure is measured in {' or '.join(UNITS)}, not {self.unit!r}.")
        if not all(0 < side <= _LARGEST_INCHES for side in self.inches) or self.dpi < 1:
            raise PosedaError(f"A figure cannot be {self} at {self.dpi} dpi.")

    @property
    def inches(self) -> tuple[float, float]:
        return self.width * UNITS[self.unit], self.height * UNITS[self.unit]

    def __str__(self) -> str:
        return f"{self.width:g} × {self.height:g} {self.unit}"


def save_figure(
    path: Path | str,
    plot: Plot,
    page: Page | None = None,
    caption: str = "",
    *,
    inputs: Iterable[Path | str] = (),
    confirmed: bool = False,
) -> None:
    """Draw a plot into a file, as in `save_figure("bouts.pdf", plot, Page(8.5, 4))`.

    Args:
        path: Its suffix says the format: .pdf, .svg or .png.
        page: By default 16 cm wide, or as large as the labels need. A page too small for whole labels is refused.
        caption: Printed under the plot, after its title.
        inputs: Files that must not be replaced.
        confirmed: Whether the user agreed to replace a file that poseda did not write.
    """
    path = Path(path)
    kind = path.suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise PosedaError(f"{path.name} must end in .pdf, .svg or .png.")
    check_output(path, inputs, confirmed=confirmed)
    with _style():
        figure = _fitted(plot, page, f"{plot.title}. {caption}" if caption and plot.title else caption)
        content = _encoded(figure, kind, page.dpi if page else Page.dpi)
        write_bytes(path, _standalone(content.decode()).encode() if kind == "svg" else content)


def inline_svg(plot: Plot, width_cm: float = USUAL_WIDTH_CM) -> str:
    """An element for a web page."""
    with _style():
        figure, _ = _grown(plot, Page(width_cm, plot.height_cm), "", _TEXT_POINTS[:2])
        svg = _encoded(figure, "svg", _LAYOUT_DPI).decode()
    return re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg[svg.index("<svg") :], count=2)


@contextmanager
def _style() -> Iterator[None]:
    from matplotlib import font_manager, style

    installed = font_manager.get_font_names()
    fonts = {"font.family": [*(name for name in _FONTS if name in installed), "sans-serif"]}
    with _DRAWING, style.context(["default", _STYLE | fonts]), warnings.catch_warnings():
        # `is_crowded` notices this too, and the layout is then tried again.
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        yield


def _fitted(plot: Plot, page: Page | None, caption: str) -> "Figure":
    if page is None:
        figure, _ = _grown(plot, Page(USUAL_WIDTH_CM, plot.height_cm + bool(caption)), caption, _TEXT_POINTS[:2])
        return figure
    figure, needed = _grown(plot, page, caption, _TEXT_POINTS)
    if needed != page:
        raise PosedaError(f"The labels of this figure do not fit on {page}. They fit on {needed}. Nothing was written.")
    return figure


def _grown(plot: Plot, page: Page, caption: str, sizes: tuple[float, ...]) -> tuple["Figure", Page]:
    """On the page with the largest text that fits; or else with the smallest, on a page made larger."""
    for _ in range(_MOST_GROWTHS):
        for points in sizes:
            if figure := _laid_out(plot, page, caption, points):
                return figure, page
        # A page far lower than the plot asks for is raised before it is widened.
        if page.inches[1] < plot.height_cm * UNITS["cm"] / 2:
            page = replace(page, height=math.ceil(page.height * _GROWTH**2))
        else:
            page = replace(page, width=math.ceil(page.width * _GROWTH), height=math.ceil(page.height * _GROWTH))
        sizes = sizes[-1:]
    raise PosedaError(f"The labels of this figure do not fit, even on {page}. Show fewer things in it.")


def _laid_out(plot: Plot, page: Page, caption: str, points: float) -> "Figure | None":
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    matplotlib.rcParams["font.size"] = points
    figure = Figure(page.inches, _LAYOUT_DPI)
    FigureCanvasAgg(figure)
    taken = add_caption(figure, caption) if caption else 0.0
    if taken >= 1:
        return None
    figure.set_layout_engine("constrained", rect=(0, taken, 1, 1 - taken))
    plot.draw(figure)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    return None if is_crowded(figure) else figure


def _encoded(figure: "Figure", kind: str, dpi: int) -> bytes:
    if kind == "png" and figure.get_size_inches().prod() * dpi**2 > _MOST_PIXELS:
        raise PosedaError(f"At {dpi} dpi this figure has over {_MOST_PIXELS:,} pixels. Lower that, or save it as PDF.")
    figure.savefig(stream := io.BytesIO(), format=kind, dpi=dpi, metadata=_METADATA[kind])
    return stream.getvalue()


def _standalone(svg: str) -> str:
    """With the letters of the font that it uses."""
    from fontTools import subset, ttLib
    from matplotlib import font_manager

    font = ttLib.TTFont(font_manager.findfont(_FONTS[0]), recalcTimestamp=False)
    subsetter = subset.Subsetter(subset.Options(hinting=False, drop_tables=["FFTM", "MATH"]))
    subsetter.populate(text="".join(set(svg)) + "&")
    subsetter.subset(font)
    font.save(stream := io.BytesIO())
    source = f"url(data:font/ttf;base64,{base64.b64encode(stream.getvalue()).decode()})"
    opened = svg.index(">", svg.index("<svg")) + 1
    added = f"\n <style>@font-face {{font-family: '{_FONTS[0]}'; src: {source}}}</style>"
    return svg[:opened] + added + svg[opened:]
