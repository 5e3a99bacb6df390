"""A run as one HTML file that needs nothing else."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from html import escape

import numpy as np

from poseda.config import format_setting
from poseda.metrics import class_scores
from poseda.palette import NO_CLASS, class_colour
from poseda.projection import pca
from poseda.runs.run import SOURCE_VALIDATION, TARGET_WATCHED, Role, Run

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2330; max-width: 980px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse } td, th { padding: 3px 10px; text-align: right; border-bottom: 1px solid #e3e6ec }
td:first-child, th:first-child { text-align: left } .matrix td { padding: 3px 5px; font-size: 12px }
.matrix tr:first-child th { writing-mode: vertical-rl; padding: 5px 0; text-align: right }
figure { display: inline-block; margin: 0 1em 1em 0 } svg { border: 1px solid #e3e6ec } h2 { margin-top: 1.6em }
"""


def render(run: Run) -> str:
    summary, title = run.summary, escape(run.folder.name)
    scores = [[name, f"{before:.3f}", f"{after:.3f}"] for name, before, after in summary.comparison()]
    parts = [
        f"<!doctype html><html lang=en><meta charset=utf-8><title>{title}</title>",
        f"<style>{_STYLE}</style><h1>{title}</h1>",
        *(f"<p>{escape(line)}</p>" for line in (summary.conditions, *summary.notes)),
        _table(["", "source only", summary.config.method], scores),
        "<h2>By action</h2>" + _by_action(run),
        "<h2>Confusion</h2><p>Percent of each true action (row).</p>" + _confusion(run) if summary.labelled else "",
        "<h2>Embeddings</h2>" + _scatter(run, baseline=True) + _scatter(run, baseline=False) + _legend(summary.classes),
        "<h2>Training</h2>" + "".join(_curve(run, name) for name in dict.fromkeys(point.name for point in run.history)),
        "<h2>Settings</h2>"
        + _table(["", ""], [[name, format_setting(value)] for name, value in asdict(summary.config).items()]),
    ]
    return "\n".join(parts) + "</html>\n"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "<table>" + line(header, "th") + "".join(line(row, "td") for row in rows) + "</table>"


def _by_action(run: Run) -> str:
    columns: dict[str, Sequence[float]] = {"predicted share": run.summary.adapted.predicted_shares}
    if run.summary.labelled:
        before, after = (class_scores(run.windows.confusion(baseline)) for baseline in (True, False))
        scores = {
            "recall, source only": before.recall,
            "recall": after.recall,
            "gain": after.recall - before.recall,
            "precision": after.precision,
        }
        columns |= {name: values.tolist() for name, values in scores.items()}
    rows = zip(run.summary.classes, *columns.values(), strict=True)
    return _table(
        ["", *columns],
        [[action, *("" if np.isnan(value) else f"{value:.2f}" for value in values)] for action, *values in rows],
    )


def _confusion(run: Run) -> str:
    counts, names = run.windows.confusion(), [escape(action) for action in run.summary.classes]
    lines = ["<tr><th>" + "".join(f"<th>{name}" for name in names)]
    for name, shares in zip(names, counts / counts.sum(axis=1, keepdims=True).clip(1), strict=True):
        cells = (
            f'<td style="background:rgba(47,111,228,{0.7 * share:.2f})">{round(100 * share) or ""}' for share in shares
        )
        lines.append(f"<tr><th>{name}" + "".join(cells))
    return "<table class=matrix>" + "".join(lines) + "</table>"


def _fit(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return low + (high - low) * (values - values.min()) / (np.ptp(values) or 1)


def _figure(width: int, height: int, shapes: str, caption: str) -> str:
    return (
        f"<figure><svg width={width} height={height}>{shapes}</svg><figcaption>{escape(caption)}</figcaption></figure>"
    )


def _scatter(run: Run, baseline: bool) -> str:
    table = run.windows
    rows = np.flatnonzero(table.role != Role.TARGET)
    rows = rows[:: len(rows) // 2000 + 1]
    points = pca(table.embeddings_of(baseline)[rows])
    classes = (table.label if run.summary.labelled else table.predicted(baseline))[rows]
    colours = [
        NO_CLASS if role == Role.SOURCE else class_colour(label)
        for role, label in zip(table.role[rows], classes, strict=True)
    ]
    dots = zip(_fit(points[:, 0], 8, 442), _fit(points[:, 1], 372, 8), colours, strict=True)
    shapes = "".join(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="2.5" fill="{colour}"/>' for x, y, colour in dots)
    kind = "true" if run.summary.labelled else "predicted"
    model = "Source only" if baseline else "Adapted"
    return _figure(450, 380, shapes, f"{model}: PCA, by {kind} action; sources in pale grey")


def _legend(classes: Sequence[str]) -> str:
    return (
        "<p>"
        + " ".join(
            f'<span style="color:{class_colour(index)}">●</span>&nbsp;{escape(action)}'
            for index, action in enumerate(classes)
        )
        + "</p>"
    )


def _curve(run: Run, name: str) -> str:
    steps, values = np.array([(point.step, point.value) for point in run.history if point.name == name]).T
    line = " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(_fit(steps, 6, 284), _fit(values, 134, 6), strict=True))
    kind = "accuracy" if name in (SOURCE_VALIDATION, TARGET_WATCHED) else "loss"
    shapes = f'<polyline points="{line}" fill="none" stroke="{class_colour(0)}" stroke-width="2"/>'
    return _figure(290, 140, shapes, f"{name} {kind}: {values[0]:.2f} to {values[-1]:.2f}")
