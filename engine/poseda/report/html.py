"""The parts of a report: one HTML file that needs nothing else and prints well. All text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape

from poseda.figures import Plot, inline_svg

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2330; max-width: 980px; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.6em }
table { border-collapse: collapse; margin: .6em 0; font-variant-numeric: tabular-nums }
td, th { padding: 3px 10px; text-align: right; border-bottom: 1px solid #e3e6ec }
td:first-child, th:first-child { text-align: left; overflow-wrap: anywhere; min-width: 10em }
.wide { overflow-x: auto }
.matrix td { padding: 3px 5px; font-size: 12px }
.matrix th { font-weight: normal; white-space: nowrap }
.matrix thead th { writing-mode: vertical-rl; padding: 5px 0; text-align: right; min-width: 0 }
figure { margin: 1em 0 }
svg { width: 100%; height: auto }
figcaption { color: #636c7c }
@page { margin: 16mm }
@media print {
  body { font-size: 9pt; max-width: none; margin: 0; padding: 0; print-color-adjust: exact }
  td, th { padding: 1px 4px; font-size: 7.5pt; vertical-align: top }
  .wide { overflow: visible }
  svg { max-height: 23cm }
  h2, h3 { break-after: avoid }
  tr, figure { break-inside: avoid }
}
"""
_FIGURE_CM = 20


def document(title: str, parts: Iterable[str]) -> str:
    """A whole page. `parts` come from the other functions here."""
    head = f"<!doctype html><html lang=en><meta charset=utf-8><title>{escape(title)}</title><style>{_STYLE}</style>"
    return "\n".join([head, f"<h1>{escape(title)}</h1>", *parts, "</html>\n"])


def section(title: str, *parts: str, level: int = 2) -> str:
    return f"<h{level}>{escape(title)}</h{level}>" + "".join(parts)


def paragraphs(*texts: str) -> str:
    """Empty texts are left out."""
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def folded_away(summary: str, part: str) -> str:
    return f"<details><summary>{escape(summary)}</summary>{part}</details>"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    return _table(header, (_cells(row, "td") for row in rows))


def shaded_matrix(names: Sequence[str], shares: Iterable[Iterable[float]]) -> str:
    """A square of shares from 0 to 1, shown in percent."""

    def cell(share: float) -> str:
        return f'<td style="background:rgba(47,111,228,{0.7 * share:.2f})">{round(100 * share) or ""}</td>'

    rows = (_cells([name], "th") + "".join(map(cell, row)) for name, row in zip(names, shares, strict=True))
    return _table(["", *names], rows, " class=matrix")


def figure(plot: Plot, remark: str = "") -> str:
    caption = escape(f"{plot.title}. {remark}")
    return f"<figure>{inline_svg(plot, _FIGURE_CM)}<figcaption>{caption}</figcaption></figure>"


def _table(header: Sequence[object], rows: Iterable[str], attributes: str = "") -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f"<div class=wide><table{attributes}><thead><tr>{_cells(header, 'th')}</tr></thead>{body}</table></div>"


def _cells(values: Sequence[object], tag: str) -> str:
    return "".join(f"<{tag}>{escape(str(value))}</{tag}>" for value in values)
