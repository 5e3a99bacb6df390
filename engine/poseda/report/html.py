"""A run as one HTML file that needs nothing else."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from poseda.analysis.projection import pca
from poseda.core.palette import OTHER_COLOUR, class_colour
from poseda.core.text import counted, duration, timestamp
from poseda.core.timeline import OTHER, budget_of
from poseda.figures import Plot, caption_of, inline_svg
from poseda.figures.bouts import ethogram_plot
from poseda.figures.by_class import TIME_SHARE, Side, class_values, measures_for
from poseda.figures.curves import chart_of, curves_plot
from poseda.figures.embedding import embedding_plot
from poseda.learn.curves import SOURCE_STAGE
from poseda.report.tables import segment_rows
from poseda.runs.run import Role, Run
from poseda.runs.summary import MEASURES, REFIT, SOURCE_ONLY, Summary
from poseda.settings import format_setting

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2330; max-width: 980px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: .6em 0 } h2 { margin-top: 1.6em } .wide { overflow-x: auto }
td, th { padding: 3px 10px; text-align: right; border-bottom: 1px solid #e3e6ec }
td:first-child, th:first-child { text-align: left } .matrix td { padding: 3px 5px; font-size: 12px }
.matrix th { font-weight: normal; white-space: nowrap }
.matrix tr:first-child th { writing-mode: vertical-rl; padding: 5px 0; text-align: right }
figure { margin: 1em 0 } svg { width: 100%; height: auto } figcaption { color: #636c7c }
"""
_MOST_LANES, _MOST_POINTS, _MOST_CHANGES, _FIGURE_CM = 40, 1500, 10, 20


def render(run: Run) -> str:
    summary, title, colours = run.summary, escape(run.folder.name), _colours(run)
    parts = [
        f"<!doctype html><html lang=en><meta charset=utf-8><title>{title}</title>",
        f"<style>{_STYLE}</style><h1>{title}</h1>",
        _paragraphs(caption_of(summary), _models(summary), *summary.notes),
        _scores(summary) if summary.labelled else "",
        _paragraphs(*(f"{name.capitalize()}. {own.checked()}" for name, own in summary.results.items() if own.checks)),
        _changes(summary),
        _budget(run),
        _timelines(run, colours),
        _by_action(run) + _confusion(run) if len(run.windows.scored) else "",
        _embeddings(run, colours),
        "<h2>Training</h2>" + _figure(curves_plot({"": run.history})) if run.history else "",
        _settings(run),
    ]
    return "\n".join(parts) + "</html>\n"


def _colours(run: Run) -> dict[str, str]:
    actions = [action for action in run.summary.classes if action != OTHER]
    actions += [bout.action for result in run.bouts.values() for bouts in result.values() for bout in bouts]
    named = dict.fromkeys(action for action in actions if action != OTHER)
    return {action: class_colour(index) for index, action in enumerate(named)} | {OTHER: OTHER_COLOUR}


def _paragraphs(*lines: str) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines if line)


def _table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return "<div class=wide><table>" + line(header, "th") + "".join(line(row, "td") for row in rows) + "</table></div>"


def _figure(plot: Plot, remark: str = "") -> str:
    return (
        f"<figure>{inline_svg(plot, _FIGURE_CM)}<figcaption>{escape(f'{plot.title}. {remark}')}</figcaption></figure>"
    )


def _shown(summary: Summary, result: str) -> list[str]:
    """That result, after the one to judge it by."""
    return list(dict.fromkeys([SOURCE_ONLY, result]))


def _models(summary: Summary) -> str:
    kept = f"The run's model, whose bouts are listed here, is the {summary.kept} one."
    return f"{kept} It is not scored." if summary.kept == REFIT else kept


def _scores(summary: Summary) -> str:
    results = [name for name in summary.results if name != REFIT]
    measured = {measure.title: values for measure, values in summary.measures()}
    smoothed = {name: summary.results[name].smoothed_balanced_accuracy for name in results}
    if known := {name: value for name, value in smoothed.items() if value is not None}:
        measured["windows, per class, smoothed"] = known
    rows = []
    for title, values in measured.items():
        change = [f"{values[results[-1]] - values[SOURCE_ONLY]:+.3f}"] if len(results) > 1 else []
        rows.append([title, *(f"{values[name]:.3f}" for name in results), *change])
    remarks = [f"Window scores are of {counted(summary.scored_windows, 'single window')}."]
    if summary.final.frame_accuracy is None:
        remarks.append("This run stored no scores of its timeline.")
    else:
        lower = " and ".join(measure.title for measure in MEASURES if not measure.higher_is_better)
        remarks.append(f"The others are of the timeline, decoded alike for every model. A lower {lower} is better.")
    header = ["", *results, "change"] if len(results) > 1 else ["", *results]
    return "<h2>Scores</h2>" + _table(header, rows) + _paragraphs(" ".join(remarks))


def _changes(summary: Summary) -> str:
    lines = [summary.what_changed()]
    if not summary.labelled:
        lines.append(
            "The target has no labels to score, so nothing here proves that the timeline is right. "
            "Check the stretches that changed, and a few drawn at random, on the window's Label tab."
        )
    rows = [(before, after, timestamp(seconds, 1)) for before, after, seconds in summary.changes[:_MOST_CHANGES]]
    table = _table([SOURCE_ONLY, summary.scored, "time (mm:ss)"], rows) if rows else ""
    return "<h2>What changed</h2>" + _paragraphs(*lines) + table


def _budget(run: Run) -> str:
    results = _shown(run.summary, run.summary.kept)
    budgets = [{line.action: line for line in budget_of(run.bouts[result].values())} for result in results]
    rows = []
    for action in budgets[-1] | budgets[0]:
        cells = [action]
        for line in (budget.get(action) for budget in budgets):
            cells += [f"{line.seconds:.1f}", f"{line.share:.1%}", str(line.bouts)] if line else ["0.0", "0.0%", "0"]
        rows.append(cells)
    header = ["action", *(f"{heading}, {result}" for result in results for heading in ("seconds", "share", "bouts"))]
    total = duration(sum(line.seconds for line in budgets[-1].values()))
    about = f"Of {counted(len(run.targets), 'recording')} of {run.summary.target}, with {total} of tracked time."
    return "<h2>Time budget</h2>" + _paragraphs(about) + _table(header, rows)


def _timelines(run: Run, colours: dict[str, str]) -> str:
    kept, targets = run.summary.kept, run.targets
    results = _shown(run.summary, kept) if 2 * len(targets) <= _MOST_LANES else [kept]
    lanes = [
        (f"{run.recordings[index].name}, {result}", run.bouts[result][index])
        for index in targets[:_MOST_LANES]
        for result in results
    ]
    remark = f"The first {_MOST_LANES} recordings are drawn." if len(targets) > _MOST_LANES else ""
    header, *rows = segment_rows((run.recordings[index], run.timeline(index)) for index in targets)
    listed = f"<details><summary>All {counted(len(rows), 'bout')} of the {escape(kept)} model, in seconds</summary>"
    figure = _figure(ethogram_plot(lanes, colours), f"Tracking gaps are blank. {remark}")
    return "<h2>Timelines</h2>" + figure + listed + _table(header, rows) + "</details>"


def _by_action(run: Run) -> str:
    sides = [Side(run, result) for result in _shown(run.summary, run.summary.scored)]
    measures = [measure for measure in measures_for(*sides) if measure != TIME_SHARE]
    columns = {f"{measure}, {side.result}": class_values(side, measure) for measure in measures for side in sides}
    rows = [
        [action, *(f"{own[action]:.2f}" if action in own else "" for own in columns.values())]
        for action in run.summary.classes
    ]
    return "<h2>By action</h2>" + _table(["action", *columns], rows)


def _confusion(run: Run) -> str:
    counts, names = run.windows.confusion(run.summary.scored), [escape(action) for action in run.summary.classes]
    lines = ["<tr><th>" + "".join(f"<th>{name}" for name in names)]
    for name, shares in zip(names, counts / counts.sum(axis=1, keepdims=True).clip(1), strict=True):
        cells = (
            f'<td style="background:rgba(47,111,228,{0.7 * share:.2f})">{round(100 * share) or ""}' for share in shares
        )
        lines.append(f"<tr><th>{name}" + "".join(cells))
    about = _paragraphs(f"The {run.summary.scored} model's single windows, in percent of each true action (row).")
    return f"<h2>Confusion</h2>{about}<div class=wide><table class=matrix>{''.join(lines)}</table></div>"


def _embeddings(run: Run, colours: dict[str, str]) -> str:
    table, labelled = run.windows, len(run.windows.scored) > 0
    rows = np.flatnonzero((table.role != Role.TARGET) & ((table.label >= 0) | (not labelled)))
    if not len(rows):
        return ""
    rows = rows[:: len(rows) // _MOST_POINTS + 1]
    legend, figures = [(action, colours[action]) for action in run.summary.classes], []
    for result in _shown(run.summary, run.summary.scored):
        groups = (table.label if labelled else table.predicted(result))[rows]
        title = (
            f"{result.capitalize()}: {counted(len(rows), 'window')}, by {'true' if labelled else 'predicted'} action"
        )
        points = pca(table.embeddings[result][rows])
        figures.append(_figure(embedding_plot(points, groups, legend, table.role[rows] == Role.SOURCE, "PCA", title)))
    return "<h2>Embeddings</h2>" + "".join(figures)


def _steps_taken(run: Run) -> dict[str, int]:
    """For a run of format 1, which did not store them."""
    stages = chart_of({"": run.history}).stages
    source = stages.pop(SOURCE_STAGE, (0, 0))
    adaptation = [*stages.values()][-1] if stages and run.summary.value("method") != "none" else (0, 0)
    return {"steps": source[1] - source[0], "adapt_steps": adaptation[1] - adaptation[0]}


def _settings(run: Run) -> str:
    summary = run.summary
    used = summary.settings | _steps_taken(run) | summary.used | {"sources": list(summary.sources)}
    rows = []
    for name, value in used.items():
        shown = f"{value:g}" if isinstance(value, float) else format_setting(value)
        rows.append([name, shown, "" if summary.settings.get(name) == value else "poseda"])
    return "<h2>Settings, as they were used</h2>" + _table(["setting", "value", "worked out by"], rows)
